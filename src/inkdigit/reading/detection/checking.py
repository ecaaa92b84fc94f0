"""Has the recogniser check the regions of which the detector is not sure, before they are arranged."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import median

import numpy as np

from inkdigit.core.calibration import log_odds, logistic
from inkdigit.reading import thresholds
from inkdigit.reading.detection.detector import Findings
from inkdigit.reading.detection.regions import Region, View
from inkdigit.reading.detection.tidying import tidied
from inkdigit.reading.detection.tilt import tilt_of
from inkdigit.reading.recognition.alphabet import CANCELLED, NOT_A_DIGIT, OPERATOR
from inkdigit.reading.recognition.evidence import Evidence
from inkdigit.reading.recognition.notation import has_value
from inkdigit.reading.recognition.recogniser import MAX_FIELD_ASPECT, Recogniser

_SAMPLE = 24


def checked(findings: Findings, recogniser: Recogniser | None) -> Findings:
    """Return an upright page's findings without clutter, and with the numbers that stood among words."""
    tilt = tilt_of(findings.regions)
    # One short number says little about its own tilt.
    regions = tidied(
        [
            one if one.width > 2.5 * one.height and abs(one.angle_rad - tilt) < 0.5 else one.lying_at(tilt)
            for one in findings.regions
        ]
    )
    if recogniser:
        regions = _beside_the_usual(findings.view, regions)
        regions = tidied([found for region in regions for found in _checked(findings.view, region, recogniser)])
    return replace(findings, regions=regions)


def pooled(detector: float, recogniser: float, detector_share: float = 0.5) -> float:
    """Pool the two networks' chances. They saw the same ink, so neither counts in full or is taken as certain."""
    first, second = (min(max(log_odds(chance), -6), 6) for chance in (detector, recogniser))
    return logistic(1.4 * (detector_share * first + (1 - detector_share) * second))


def chance_of_print(region: Region, evidence: Evidence) -> float:
    """The recogniser sees the strokes enlarged, so it has the greater say."""
    return (
        region.printed
        if evidence.printed is None
        else pooled(region.printed, evidence.printed, thresholds.DETECTOR_ON_PRINT)
    )


def chance_of_a_number(evidence: Evidence) -> float:
    """Return the recogniser's chance that a crop holds a value, whole or cancelled. Illegible ink spreads thinly."""
    if (own := evidence.probability(evidence.text)) > thresholds.CLEAR_READING:
        return own if has_value(evidence.text) or CANCELLED in evidence.text else 1 - own
    chance = 1 - sum(map(evidence.probability, ("", NOT_A_DIGIT, OPERATOR, "-", "/")))
    if has_value(evidence.text) or CANCELLED in evidence.text:
        return min(chance, 0.4 + own)
    return min(chance, 0.2)


def _beside_the_usual(view: View, regions: list[Region]) -> list[Region]:
    """Trust less whatever is far fainter or smaller than the page's handwriting, as watermarks and ditto marks are."""
    clear = [one for one in regions if one.presence > thresholds.CLEAR_PRESENCE and one.printed < 0.5]
    if len(clear) < 3:
        return regions
    sample = clear[:: 1 + len(clear) // _SAMPLE]
    usual_contrast = np.quantile([_contrast(view, one) for one in sample], 0.75) + 1e-3
    usual_height = median(one.height for one in sample)

    def trusted(one: Region) -> Region:
        if one.printed > 0.5 or one.presence > thresholds.BEYOND_DOUBT:
            return one
        faintness = _contrast(view, one) / usual_contrast / thresholds.FAINT
        smallness = max(one.height, one.width / 2) / usual_height / thresholds.TINY
        return replace(one, presence=one.presence * min(1.0, float(faintness), smallness) ** 2)

    return list(map(trusted, regions))


def _contrast(view: View, region: Region) -> float:
    x, y, width, height = view.box(region)
    below = np.bincount(view.grey[y : y + height, x : x + width].ravel(), minlength=256).cumsum()
    ink, paper = below.searchsorted((0.02 * below[-1], 0.7 * below[-1]))
    return float((paper - ink) / (paper + 10))


def _checked(view: View, region: Region, recogniser: Recogniser) -> Iterator[Region]:
    if region.presence + thresholds.LEGIBILITY_WEIGHT < thresholds.KEPT:
        return
    is_a_plain_number = min(region.presence, region.number, 1 - region.printed) > thresholds.NEEDS_NO_CHECK
    is_plain_print = region.printed > thresholds.NEEDS_NO_CHECK and region.number < thresholds.PRINTED_WORD
    if is_a_plain_number or is_plain_print or region.width > MAX_FIELD_ASPECT * region.height:
        yield region
        return
    crop = region.grown(thresholds.TOP_MARGIN * region.height, thresholds.TOP_MARGIN * region.height)
    evidence, spans = recogniser.numbers_in(view.cut(crop))
    printed = chance_of_print(region, evidence)
    parts = [region.between(crop.left + start * crop.width, crop.left + end * crop.width) for start, end in spans]
    if region.number < 0.5 and parts and region.width > sum(part.width for part in parts) + region.height:
        yield from (replace(part, number=thresholds.NUMBER_AMONG_WORDS, printed=printed) for part in parts)
        return
    number = pooled(region.number, chance_of_a_number(evidence))
    # Weak ink must read as something, and the weaker it is, the more clearly.
    legible = evidence.probability(evidence.text) if number > 0.5 and evidence.text else 1 - evidence.probability("")
    if region.presence + thresholds.LEGIBILITY_WEIGHT * legible**2 > thresholds.KEPT:
        yield replace(region, number=number, mark=min(region.mark, 1 - number), printed=printed)
