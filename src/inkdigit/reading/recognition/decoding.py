"""The most probable readings of a field, among those that keep its rules."""

from functools import cache
from itertools import islice

from inkdigit.reading.recognition.beam import NARROW, WIDE, likeliest
from inkdigit.reading.recognition.evidence import Evidence
from inkdigit.reading.recognition.notation import spelt
from inkdigit.reading.rules import Rules


def best_readings(evidence: Evidence, rules: Rules | None, count: int) -> list[str]:
    """Return up to `count` readings that keep `rules`, the most probable first."""
    if not rules:
        return evidence.ranked[:count]
    width, floor = WIDE if rules.objection(evidence.text) else NARROW
    found = likeliest(evidence.outputs, evidence.labels, width, floor, cache(rules.could_start))
    return list(islice((text for text in found if not (spelt(text).objection or rules.objection(text))), count))
