"""The last stage of a page: weighs the recogniser's evidence with the detector's, and with the rest of each column."""

from dataclasses import replace

from inkdigit.reading import thresholds
from inkdigit.reading.columns import Reading, with_columns_heard
from inkdigit.reading.detection.checking import chance_of_a_number, chance_of_print, pooled
from inkdigit.reading.detection.detector import Findings
from inkdigit.reading.detection.regions import Region
from inkdigit.reading.recognition.alphabet import NOT_A_DIGIT
from inkdigit.reading.recognition.evidence import Evidence
from inkdigit.reading.recognition.judge import ALTERNATIVES, judge
from inkdigit.reading.recognition.notation import has_value
from inkdigit.reading.results import Alternative, Result
from inkdigit.reading.rules import Rules


def verdicts(
    findings: Findings, readings: list[Reading], rules: Rules | None, max_error: float, *, knows_the_script: bool
) -> list[Result]:
    """Return the results of a page. Words and marks get a row only in a table."""
    view, results = findings.view, []
    lines: dict[int, int] = {}
    for reading in with_columns_heard(readings):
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
    number = pooled(writing.number, chance_of_a_number(evidence)) if evidence else writing.number
    printed = chance_of_print(writing, evidence) if evidence else writing.printed
    is_printed = printed > thresholds.SURE_PRINT
    needs_a_look = _fills_a_cell if spot.cell else _stands_alone
    if evidence is None or not needs_a_look(writing, evidence, number, printed):
        word = Result(status="word", confidence=1 - number, writing="printed" if is_printed else "handwritten")
        return word if spot.cell else None
    evidence = replace(evidence, printed=float(is_printed))
    for belief, doubt in _doubts(findings, reading, writing, number):
        evidence = evidence.doubted(belief, doubt)
    result = judge(evidence, rules, max_error)
    if not result.text:  # something is written there, whatever the recogniser makes of it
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


def _stands_alone(writing: Region, evidence: Evidence, number: float, printed: float) -> bool:
    """Say whether ink outside any table may be a number."""
    is_plain_to_see = writing.presence > thresholds.BEYOND_DOUBT and writing.number > 0.5
    if has_value(evidence.text):
        return is_plain_to_see or number >= thresholds.REPORTED
    return printed <= thresholds.SURE_PRINT and (
        is_plain_to_see or number * writing.presence >= thresholds.ILLEGIBLE_REPORTED
    )


def _fills_a_cell(writing: Region, evidence: Evidence, number: float, printed: float) -> bool:
    """Say whether the ink of a cell may be anything but a word."""
    if has_value(evidence.text):
        if evidence.probability(evidence.text) > 0.5:
            return True
    elif printed > thresholds.BEYOND_DOUBT:
        return False
    return 1 - max(number, writing.number / 2) - writing.mark <= thresholds.SURE_WORD


def _doubts(findings: Findings, reading: Reading, writing: Region, number: float) -> list[tuple[float, str]]:
    """The recogniser takes its crop on trust, so what is known of the ink around it must count too."""
    (height, width), box = findings.view.grey.shape, findings.view.box(writing.grown(0.1 * writing.height, 0))
    is_cut_off = min(box.x, box.y, width - box.x - box.width, height - box.y - box.height) <= 0
    return [
        (writing.presence / thresholds.SURE_PRESENCE, "it may be no writing at all"),
        (min(number, writing.number) / thresholds.SURE_NUMBER, "it may be a word or a stray mark"),
        (thresholds.DOUBTED if is_cut_off else 1, "it runs off the picture"),
        *(
            (1 - chance, "it may be more than one number" if " " in text else "it may be one number with its neighbour")
            for text, chance in reading.offers
        ),
    ]


def _empty_cell(findings: Findings, reading: Reading, rules: Rules | None, max_error: float) -> Result:
    """The detector saw nothing here. For a number to be lost, the recogniser must miss it too."""
    evidence = reading.evidence
    if evidence is None:
        return Result(status="blank", confidence=thresholds.BARE)
    has_ink = 1 - evidence.probability("")
    missed = has_ink * min(1.0, 0.005 + 2 * findings.strongest(reading.spot.crop))
    # Strokes that reach in from the next cell read as something too, but seldom as one clear thing.
    is_legible = bool(evidence.text) and evidence.probability(evidence.text) > thresholds.LEGIBLE
    if not is_legible and missed < 0.5:
        return Result(status="blank", confidence=min(thresholds.BARE, 1 - missed))
    if NOT_A_DIGIT in evidence.text and not has_value(evidence.text):
        return Result(status="word", confidence=has_ink, writing=evidence.writing)
    return judge(evidence.doubted(0.5, "it may be empty"), rules, min(max_error, 0.4))


def _no_number(findings: Findings) -> Result:
    words = [one for one in findings.regions if one.presence > thresholds.CLEAR_PRESENCE]
    doubt = max((one.presence * one.number for one in findings.regions), default=0.0)
    return Result(status="word" if words else "blank", confidence=min(thresholds.BARE, 1 - doubt))
