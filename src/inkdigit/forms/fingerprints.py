"""A sketch of where and how a field was written, by which two scans of one sheet are told from two sheets."""

import base64
from collections.abc import Sequence

import cv2
import numpy as np

from inkdigit.forms.ink import Picture
from inkdigit.reading.results import Result

_SIZE = (16, 10)
_LEAST_DIGITS = 4  # fewer may look alike by chance
_SAME_PLACE = 0.2  # of the writing's height
_SAME_SHAPE = 0.9  # correlation
_SAME_SHARE = 0.75  # of the written fields; a fold or a shadow may spoil the others


def fingerprint_of(ink: Picture, left: int, top: int) -> str:
    """Return the fingerprint of a field's handwriting, a picture whose corner lies at `left`, `top` on the form."""
    moments = cv2.moments(ink.astype(np.float32))
    if moments["m00"] <= 0:
        return ""
    # Moments, unlike bounds, hardly move when one scan shows a faint tail and the other does not.
    x, y = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    width, height = (4 * (moments[name] / moments["m00"]) ** 0.5 + 2 for name in ("mu20", "mu02"))
    patch = cv2.getRectSubPix(
        cv2.copyMakeBorder(ink.astype(np.float32), 1, 1, 1, 1, cv2.BORDER_CONSTANT),
        (round(width), round(height)),
        (x + 1, y + 1),
    )
    sketch = cv2.resize(patch, _SIZE, interpolation=cv2.INTER_AREA)
    place = np.array([left + x, top + y, height], "<f4").tobytes()
    return base64.b64encode(place + (255 * sketch / (sketch.max() + 1e-9)).astype(np.uint8).tobytes()).decode()


def are_one_sheet(first: Sequence[Result], second: Sequence[Result]) -> bool:
    """Return whether two pages of one form bear the very same handwriting."""
    pairs = [(one, other) for one, other in zip(first, second, strict=False) if one.fingerprint or other.fingerprint]
    alike = [one for one, other in pairs if _are_alike(one.fingerprint, other.fingerprint)]
    # Two sheets of a class may hold the same marks in the same hand, but not two clearly different values.
    differs = any(one.status == other.status == "ok" and one.text != other.text for one, other in pairs)
    digits = sum(len(result.text) for result in alike)
    return len(alike) >= _SAME_SHARE * len(pairs) and digits >= _LEAST_DIGITS and not differs


def _are_alike(first: str, second: str) -> bool:
    if not (first and second):
        return False
    stored = [base64.b64decode(one) for one in (first, second)]
    places = [np.frombuffer(one[:12], "<f4") for one in stored]
    if np.abs(places[0] - places[1]).max() > _SAME_PLACE * places[0][2]:
        return False
    sketches = [cv2.GaussianBlur(np.frombuffer(one[12:], np.uint8).reshape(_SIZE[::-1]), (3, 3), 0.6) for one in stored]
    return bool(cv2.matchTemplate(sketches[0], sketches[1], cv2.TM_CCOEFF_NORMED)[0, 0] >= _SAME_SHAPE)
