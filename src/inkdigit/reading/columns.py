"""Weighs each cell's readings by the other cells of its column, which mostly have one form, such as 99.9."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from inkdigit.reading import thresholds
from inkdigit.reading.layout.spots import Spot
from inkdigit.reading.recognition.evidence import Evidence
from inkdigit.reading.recognition.notation import has_value
from inkdigit.reading.results import Alternative

_FORM = str.maketrans("012345678,", "999999999.", "-")
_DECIMAL = re.compile(r"9*\.(9+)")


class Reading(NamedTuple):
    """A spot with its evidence, which bare paper and plain words go without, and what its other groupings say."""

    spot: Spot
    evidence: Evidence | None
    offers: tuple[Alternative, ...] = ()


def with_columns_heard(readings: list[Reading]) -> list[Reading]:
    """Return the readings with their columns' evidence. Only the form counts, and never the digits."""
    columns = defaultdict(list)
    for index, (spot, evidence, _) in enumerate(readings):
        if (
            spot.cell
            and spot.writing
            and spot.writing.number > 0.5 > spot.writing.printed
            and evidence
            and has_value(evidence.text)
        ):
            columns[spot.cell.table, spot.cell.column].append((index, evidence))
    readings = list(readings)
    for column in columns.values():
        forms = Counter(_form(evidence.text) for _, evidence in column)
        for index, evidence in column if len(column) > 2 else ():
            spot, _, offers = readings[index]
            others = forms - Counter([_form(evidence.text)])
            # A number of the usual form is not two numbers, unless a rule runs down the whole column.
            if others[_form(evidence.text)] > 1 and not any(one.is_at_a_rule for one in spot.groupings):
                offers = tuple(offer for offer in offers if " " not in offer.text)
            readings[index] = Reading(spot, _weighed(evidence, others), offers)
    return readings


def _form(text: str) -> str:
    return text.translate(_FORM)


def _weighed(evidence: Evidence, others: Counter[str]) -> Evidence:
    """Favour the readings that have a form which the other cells have, and doubt one that may have lost its point."""
    if evidence.probability(evidence.text) > thresholds.NEEDS_NO_COLUMN and others[_form(evidence.text)]:
        return evidence

    def weight(text: str) -> float:
        return 1 + (thresholds.USUAL_FORM - 1) * others[_form(text)] / (others.total() + 1)

    own = _form(evidence.text)
    decimals = [found for form, _ in others.most_common() if (found := _DECIMAL.fullmatch(form))]
    are_decimals = sum(others[found[0]] for found in decimals) >= thresholds.DECIMAL_COLUMN * others.total()
    places = next((len(found[1]) for found in decimals if are_decimals and found[0].replace(".", "") == own), 0)
    pointed = [f"{evidence.text[:-places]}.{evidence.text[-places:]}"] if places else []
    weights: dict[str, float] = {}
    for text in (evidence.text, *pointed, *evidence.ranked):
        if not any(evidence.same_reading(text, known) for known in weights):
            weights[text] = weight(text) ** (2 if text in pointed else 1)  # nothing is lost as easily as a faint point
    weighed = evidence.with_prior(weights)
    if pointed and weighed.text == evidence.text:
        return weighed.doubted(0.5, "the rest of its column has a decimal mark")
    return (
        weighed
        if _form(weighed.text) == own
        else weighed.doubted(thresholds.DOUBTED, "it is read as the rest of its column is written")
    )
