"""The last stage of a page: weighs the recogniser's evidence with the detector's, and with the rest of each column."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from inkdigit.core.calibration import log_odds, logistic
from inkdigit.reading import thresholds
from inkdigit.reading.detection.detector import Findings
from inkdigit.reading.detection.regions import Region
from inkdigit.reading.layout.spots import Spot
from inkdigit.reading.recognition.alphabet import CANCELLED, NOT_A_DIGIT
from inkdigit.reading.recognition.evidence import Evidence
from inkdigit.reading.recognition.judge import ALTERNATIVES, judge
from inkdigit.reading.recognition.notation import has_value
from inkdigit.reading.results import Alternative, Result
from inkdigit.reading.rules import Rules

_DECIMAL = re.compile(r"-?(\d*)[.,](\d+)")


class Reading(NamedTuple):
    """A spot with its evidence, which bare paper and plain words go without, and what its other groupings say."""

    spot: Spot
    evidence: Evidence | None
    offers: tuple[Alternative, ...] = ()


def verdicts(
    findings: Findings, readings: list[Reading], rules: Rules | None, max_error: float, *, knows_the_script: bool
) -> list[Result]:
    """Return the results of a page. Words and marks get a row only in a table."""
    view, results = findings.view, []
    lines: dict[int, int] = {}
    for reading in _with_columns_heard(readings):
        spot = reading.spot
        if spot.writing is None:
            result: Result | None = _empty_cell(findings, reading, rules, max_error)
        else:
            writing = spot.writing if knows_the_script else replace(spot.writing, number=1.0, mark=0.0)
            result = _written(findings, reading, writing, rules, max_error)
        if result:
            table, row, column = spot.cell[:3] if spot.cell else (None, None, None)
            shown = spot.crop if spot.writing is None else _shown(spot.writing, spot.crop)
            place = replace(result, box=view.box(shown), turn_deg=view.turn_deg, tilt_deg=view.tilt_deg(shown))
            results.append(
                replace(place, line=lines.setdefault(spot.line, len(lines) + 1), table=table, row=row, column=column)
            )
    return results or [_no_number(findings)]


def offering(result: Result, offers: list[Alternative]) -> Result:
    """Put other readings at the head of an unsure result's alternatives."""
    if result.status != "unsure":
        return result
    known = {other.text: other for other in reversed([*offers, *result.alternatives]) if other.text != result.text}
    return replace(
        result, alternatives=tuple(sorted(known.values(), key=lambda other: -other.confidence))[:ALTERNATIVES]
    )


def _shown(writing: Region, crop: Region) -> Region:
    return writing.between(crop.left, crop.right).grown(0, thresholds.TOP_MARGIN * writing.height)


def _written(
    findings: Findings, reading: Reading, writing: Region, rules: Rules | None, max_error: float
) -> Result | None:
    spot, evidence, offers = reading
    number, printed = writing.number, writing.printed
    if evidence:
        no_value = sum(map(evidence.probability, ("", NOT_A_DIGIT, "-", "/")))
        number = _both(
            writing.number,
            1 - no_value if has_value(evidence.text) or CANCELLED in evidence.text else min(0.3, 1 - no_value),
        )
        printed = writing.printed if evidence.printed is None else _both(writing.printed, evidence.printed)
    is_printed = printed > thresholds.SURE_PRINT
    if evidence is None or number * writing.presence < thresholds.REPORTED:
        if spot.cell is None:
            return None
        is_a_mark = writing.mark > 0.5 and not is_printed
        if evidence is None or not (is_a_mark or (number > 1 - thresholds.SURE_WORD and not is_printed)):
            return Result(status="word", confidence=1 - number, writing="printed" if is_printed else "handwritten")
    evidence = replace(evidence, printed=float(is_printed))
    for belief, doubt in _doubts(findings, reading, writing, number):
        evidence = evidence.doubted(belief, doubt)
    result = judge(evidence, rules, max_error)
    if not result.text:  # something is written there, whatever the recogniser makes of it
        if spot.cell is None and writing.presence < thresholds.CLEAR_PRESENCE:
            return None
        reason = "there is a mark and no digit" if writing.mark > 0.5 else "it cannot be read"
        return replace(
            result,
            text=NOT_A_DIGIT,
            status="unsure",
            reason=reason,
            character_confidences=(result.confidence,),
            writing=evidence.writing,
        )
    return offering(
        result, [Alternative(text, chance * evidence.probability(evidence.text)) for text, chance in offers]
    )


def _both(detector: float, recogniser: float) -> float:
    """Pool the two networks' chances. They saw the same ink, so neither counts in full or is taken as certain."""
    return logistic(sum(0.7 * min(max(log_odds(chance), -6), 6) for chance in (detector, recogniser)))


def _doubts(findings: Findings, reading: Reading, writing: Region, number: float) -> list[tuple[float, str]]:
    """The recogniser takes its crop on trust, so what is known of the ink around it must count too."""
    (height, width), box = findings.view.grey.shape, findings.view.box(writing.grown(0.1 * writing.height, 0))
    is_cut_off = min(box.x, box.y, width - box.x - box.width, height - box.y - box.height) <= 0
    return [
        (writing.presence / thresholds.SURE_PRESENCE, "it may be no writing at all"),
        (min(number, 0.5 + writing.number) / thresholds.SURE_NUMBER, "it may be a word or a stray mark"),
        (thresholds.DOUBTED if is_cut_off else 1, "it runs off the picture"),
        *(
            (1 - chance, "it may be more than one number" if " " in text else "it may be one number with its neighbour")
            for text, chance in reading.offers
            if not _DECIMAL.fullmatch(text) or reading.spot.groupings
        ),
    ]


def _empty_cell(findings: Findings, reading: Reading, rules: Rules | None, max_error: float) -> Result:
    """The detector saw nothing here. For a number to be lost, the recogniser must miss it too."""
    evidence = reading.evidence
    if evidence is None:
        return Result(status="blank", confidence=thresholds.BARE)
    missed = (1 - evidence.probability("")) * min(1.0, 0.005 + 2 * findings.strongest(reading.spot.crop))
    if missed <= max(max_error, 1 - thresholds.BARE) or not has_value(evidence.text):
        return Result(status="blank", confidence=min(thresholds.BARE, 1 - missed))
    return judge(evidence.doubted(0.5, "it may be empty"), rules, min(max_error, 0.4))


def _no_number(findings: Findings) -> Result:
    words = [one for one in findings.regions if one.presence > thresholds.CLEAR_PRESENCE]
    doubt = max((one.presence * one.number for one in findings.regions), default=0.0)
    return Result(status="word" if words else "blank", confidence=min(thresholds.BARE, 1 - doubt))


def _with_columns_heard(readings: list[Reading]) -> list[Reading]:
    """Doubt a whole number that has just the digits of its column's decimals, since a faint point is easily lost."""
    columns = defaultdict(list)
    for index, (spot, evidence, _) in enumerate(readings):
        if spot.cell and evidence and has_value(evidence.text) and spot.writing and spot.writing.printed < 0.5:
            columns[spot.cell.table, spot.cell.column].append((index, evidence))
    readings = list(readings)
    for column in columns.values():
        shapes = Counter((len(found[1]), len(found[2])) for _, one in column if (found := _DECIMAL.fullmatch(one.text)))
        if shapes.total() < max(2, thresholds.DECIMAL_COLUMN * len(column)):
            continue
        for index, evidence in column:
            digits = evidence.text.removeprefix("-")
            places = next((after for (before, after), _ in shapes.most_common() if before + after == len(digits)), 0)
            if digits.isdecimal() and places:
                spot, _, offers = readings[index]
                offer = Alternative(f"{evidence.text[:-places]}.{evidence.text[-places:]}", 0.5)
                doubted = evidence.doubted(0.5, "the rest of its column has a decimal mark")
                readings[index] = Reading(spot, doubted, (*offers, offer))
    return readings
