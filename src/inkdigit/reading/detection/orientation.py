"""Finds which way up a page is: the writing gives the tilt, and the recogniser the quarter turn."""

import math

import numpy as np

from inkdigit.core.images import Grey
from inkdigit.reading.detection.detector import Detector, Findings
from inkdigit.reading.detection.regions import View
from inkdigit.reading.detection.tilt import tilt_of
from inkdigit.reading.recognition.alphabet import NOT_A_DIGIT
from inkdigit.reading.recognition.recogniser import Recogniser
from inkdigit.reading.thresholds import LEVEL_RAD, NEEDS_NO_CHECK

_SAMPLE = 16


def upright(findings: Findings, detector: Detector, recogniser: Recogniser) -> Findings:
    """Return what is found in the view in which the writing runs left to right."""

    def turned(angle_rad: float) -> Findings:
        return detector.find(View(findings.view.grey, findings.view.angle_rad + angle_rad))

    if abs(tilt := tilt_of(findings.regions)) > LEVEL_RAD:
        findings = turned(tilt)
    quarters = _quarter_turns(findings, recogniser)
    return turned(quarters * math.pi / 2) if quarters else findings


def _quarter_turns(findings: Findings, recogniser: Recogniser) -> int:
    view, clear = findings.view, [one for one in findings.regions if one.presence > 0.6]
    # Letters tell nothing, since upside down they often read as digits.
    writing = [one for one in clear if one.number > NEEDS_NO_CHECK]
    writing = writing if len(writing) > _SAMPLE / 2 else [one for one in clear if one.number > 0.15]
    # An even sample, since upside down the likeliest numbers are just those that tell nothing.
    sample, tilt = writing[:: max(1, math.ceil(len(writing) / _SAMPLE))], tilt_of(findings.regions)
    crops = [view.cut(region.lying_at(tilt).grown(0.25 * region.height, 0.25 * region.height)) for region in sample]
    # 6, 9, 0, 1 and 8 read well upside down too, so a page is turned only on good grounds.
    doubts = {0: 0.9 * _doubt(crops, 0, recogniser, math.inf) - 2}
    for quarters in (2, 1, 3):
        doubts[quarters] = _doubt(crops, quarters, recogniser, min(doubts.values()))
    return min(doubts, key=doubts.__getitem__)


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
