"""Finds which way up a page is: the writing gives the tilt, and both networks the quarter turn."""

import math

import numpy as np

from inkdigit.core.images import Grey
from inkdigit.reading.detection.detector import Detector, Findings
from inkdigit.reading.detection.regions import LONG_ASPECT, Region, View
from inkdigit.reading.detection.tilt import tilt_of
from inkdigit.reading.recognition.alphabet import NOT_A_DIGIT
from inkdigit.reading.recognition.recogniser import Recogniser
from inkdigit.reading.thresholds import CLEARLY_UPRIGHT, LEVEL_RAD, NEEDS_NO_CHECK, VOTE_WEIGHT

_SAMPLE = 16


def upright(findings: Findings, detector: Detector, recogniser: Recogniser) -> Findings:
    """Return what is found in the view in which the writing runs left to right."""

    def turned(angle_rad: float) -> View:
        return View(findings.view.grey, findings.view.angle_rad + angle_rad)

    tilt = tilt_of(findings.regions)
    is_sideways = _is_sideways(findings.regions, tilt)
    if is_sideways or abs(tilt) > LEVEL_RAD:
        findings = detector.find(turned(tilt + is_sideways * math.pi / 2))
    doubts = _doubts(findings, recogniser)
    # 6, 9, 0, 1 and 8 read well upside down too, so a page that may be upright is turned only on good grounds.
    doubts[0] = doubts[0] if is_sideways else 0.9 * doubts[0] - 2
    if findings.regions and (is_sideways or findings.uprightness < CLEARLY_UPRIGHT or doubts[2] < doubts[0]):
        gain = detector.find_at(turned(math.pi), findings.scale).uprightness - findings.uprightness
        doubts[2] -= (
            gain * VOTE_WEIGHT * math.sqrt(sum(max(0.0, one.width / one.height - 1) for one in findings.regions))
        )
    quarters = min(doubts, key=doubts.__getitem__)
    return detector.find(turned(quarters * math.pi / 2)) if quarters else findings


def _is_sideways(regions: list[Region], tilt: float) -> bool:
    """Say whether most of the long writing runs up or down the page."""
    long = [one for one in regions if one.width > LONG_ASPECT * one.height and one.presence > 0.6]
    return sum(one.width * math.cos(2 * (one.angle_rad - tilt)) for one in long) < 0


def _doubts(findings: Findings, recogniser: Recogniser) -> dict[int, float]:
    """Return how badly the numbers read after each count of quarter turns."""
    view, clear = findings.view, [one for one in findings.regions if one.presence > 0.6]
    # Letters tell nothing, since upside down they often read as digits.
    writing = [one for one in clear if one.number > NEEDS_NO_CHECK]
    writing = writing if len(writing) > _SAMPLE / 2 else [one for one in clear if one.number > 0.15]
    # An even sample, since upside down the likeliest numbers are just those that tell nothing.
    sample, tilt = writing[:: max(1, math.ceil(len(writing) / _SAMPLE))], tilt_of(findings.regions)
    crops = [view.cut(region.lying_at(tilt).grown(0.25 * region.height, 0.25 * region.height)) for region in sample]
    doubts = {quarters: _doubt(crops, quarters, recogniser, math.inf) for quarters in (0, 2)}
    # Lone digits have no long axis to show that they lie on their sides.
    return doubts | {quarters: _doubt(crops, quarters, recogniser, doubts[0]) for quarters in (1, 3)}


def _doubt(crops: list[Grey], quarters: int, recogniser: Recogniser, enough: float) -> float:
    """Add up how badly the crops read when turned, and stop at `enough`."""
    doubt = 0.0
    for crop in crops:
        if doubt > enough:
            break
        seen = recogniser.glance(np.ascontiguousarray(np.rot90(crop, quarters)))
        # Almost any ink reads as some lone digit, so a reading must also fill its crop.
        digits = sum(map(str.isdigit, seen.text))
        is_number = NOT_A_DIGIT not in seen.text and 2.2 * digits > max(crop.shape) / min(crop.shape)
        doubt -= math.log(0.1 + 0.9 * is_number * seen.probability(seen.text) ** (1 / math.sqrt(digits or 1)))
    return doubt
