"""Finds which way up a page is: the writing gives the tilt, and the recogniser the quarter turn."""

import cmath
import math

import cv2
import numpy as np

from inkdigit.images import Grey
from inkdigit.reading.detector import Detector, Findings
from inkdigit.reading.evidence import NOT_A_DIGIT
from inkdigit.reading.layout import without_specks
from inkdigit.reading.recogniser import Recogniser
from inkdigit.reading.regions import View

_SAMPLE = 10
_LEVEL_RAD = 0.2  # writing this near to level is read without turning the page


def upright(view: View, findings: Findings, detector: Detector, recogniser: Recogniser) -> tuple[View, Findings]:
    """Return the view in which the writing runs left to right, with what is found in it."""
    tilt = _ink_tilt(view, findings) or math.remainder(cmath.phase(findings.direction), math.pi / 2)
    writing = [region for region in without_specks(findings.regions) if region.numberness > 0.3]
    likeliest = sorted(writing, key=lambda region: -region.presence * (0.5 + region.numberness))[:_SAMPLE]
    crops = [view.cut(region.lying_at(tilt).grown(0.25 * region.height, 0.25 * region.height)) for region in likeliest]
    scores = [_legibility(crops, recogniser)]
    if scores[0] < 0.75 * len(crops):
        # 6, 9, 0, 1 and 8 read well upside down too, so a page is turned only on good grounds.
        turned = ([np.ascontiguousarray(np.rot90(crop, quarters)) for crop in crops] for quarters in (1, 2, 3))
        scores += [_legibility(each, recogniser) / 1.25 - 0.6 for each in turned]
    angle = int(np.argmax(scores)) * math.pi / 2 + (tilt if abs(tilt) > _LEVEL_RAD else 0)
    if not angle:
        return view, findings
    view = View(view.grey, angle)
    return view, detector.find(view)


def _ink_tilt(view: View, findings: Findings) -> float:
    """Return the slope of the ink in the longest writing if it is steep, which the detector underrates, or else 0."""
    long = [region for region in findings.regions if region.width > 1.9 * region.height and region.presence > 0.9]
    slopes = []
    for region in sorted(long, key=lambda region: -region.width)[:_SAMPLE]:
        crop = view.cut(region.grown(0, 0.15 * region.height))
        moments = cv2.moments(cv2.threshold(crop, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1])
        slopes.append(region.angle_rad + math.atan2(moments["mu11"], moments["mu20"]))
    tilt = math.remainder(float(np.median(slopes)), math.pi / 2) if slopes else 0.0
    return tilt if abs(tilt) > _LEVEL_RAD else 0.0


def _legibility(crops: list[Grey], recogniser: Recogniser) -> float:
    """Count the crops that read well. Almost any ink reads as some lone digit, so longer numbers count more."""
    score = 0.0
    for crop in crops:
        seen = recogniser.glance(crop)
        if NOT_A_DIGIT not in seen.text:
            score += seen.chance(seen.text) * min(2.0, sum(map(str.isdigit, seen.text)) ** 0.5)
    return score
