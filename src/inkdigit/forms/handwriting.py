"""Tells a page's handwriting from the form's print."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from inkdigit.forms.ink import Picture
from inkdigit.forms.registration import Registered, pooled

FAINTEST_INK = 0.06  # darkness; what shows through from the back of a sheet is fainter
_BLURS_PX = (0.6, 1.2, 2.0, 3.0)
_BRIDGE_PX = 13  # the widest print that a stroke is followed across
_SMALLEST_MARK_PX = 5  # in area
_DOTS_PX = 9  # apart at most, in a dotted line


class Separation(NamedTuple):
    """The ink of a page in the form's frame."""

    handwriting: Picture  # a mask
    printed: Picture  # a mask of all that the print may darken
    sharp: Picture  # the darkness of the page
    darkness: Picture  # the same, with its grain smoothed
    expected: Picture  # the darkness of the print alone, as this page would show it
    least_ink: float  # the darkness from which a pixel of this page is ink


def separate(page: Registered, blank: Picture) -> Separation:
    """Return what the page has that the `blank` form has not. Strokes that cross the print stay whole."""
    darkness = cv2.GaussianBlur(page.darkness, (0, 0), 0.6)
    expected = _as_on_page(blank, darkness)
    spread = cv2.dilate(expected, np.ones((3, 3)))
    bare = darkness[::3, ::3][(spread[::3, ::3] < 0.02) & page.in_view[::3, ::3]]
    least_ink = max(FAINTEST_INK, 4 * float(np.quantile(bare, 0.8)) if bare.size else 0)
    # The dots of a dotted line fall elsewhere in another print run, so the whole line counts.
    spread = cv2.morphologyEx(spread, cv2.MORPH_CLOSE, np.ones((1, _DOTS_PX), np.uint8))
    printed = cv2.dilate((spread > 0.6 * least_ink).astype(np.uint8), disc(3)) > 0
    # A pen that is much darker than the print shows even on top of it.
    excess = np.where(printed, darkness - 2 * cv2.dilate(spread, disc(3)) - least_ink, darkness)
    marks = _holding(excess > least_ink, excess > 1.6 * least_ink).astype(np.uint8)
    bridged = np.maximum.reduce([cv2.morphologyEx(marks, cv2.MORPH_CLOSE, line) for line in _lines()])
    handwriting = (marks > 0) | ((bridged > 0) & printed & (darkness > least_ink))
    return Separation(handwriting, printed, page.darkness, darkness, expected * page.in_view, least_ink)


@cache
def disc(size_px: int) -> Picture:
    """Return a round structuring element."""
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size_px, size_px))


def _as_on_page(blank: Picture, darkness: Picture) -> Picture:
    """Return the blank with the page's blur, and with its contrast from place to place."""
    sample = darkness[::2, ::2]

    def likeness(blurred: Picture) -> float:
        return float(np.sum(blurred[::2, ::2] * sample) / (np.linalg.norm(blurred[::2, ::2]) + 1e-9))

    blurred = max((cv2.GaussianBlur(blank, (0, 0), blur_px) for blur_px in _BLURS_PX), key=likeness)
    shared, own = sample * blurred[::2, ::2], blurred[::2, ::2] ** 2
    overall = float(shared.sum() / (own.sum() + 1e-9))
    window, prior = 0.04 * sample.size**0.5, 0.1 * float(own.mean()) + 1e-9
    gain = (pooled(shared, window) + prior * overall) / (pooled(own, window) + prior)
    as_on_page: Picture = blurred * cv2.resize(gain.clip(0.6 * overall, 2 * overall), blank.shape[::-1])
    return as_on_page


def _holding(faint: Picture, clear: Picture) -> Picture:
    """Return the connected parts of `faint` that hold some of `clear`."""
    count, labels = cv2.connectedComponents(faint.astype(np.uint8))
    held: Picture = np.bincount(labels[clear], minlength=count) >= _SMALLEST_MARK_PX
    held[0] = False
    return held.take(labels.astype(np.intp))


@cache
def _lines() -> list[Picture]:
    half, lines = _BRIDGE_PX // 2, []
    for angle in np.arange(8) * np.pi / 8:
        steps = np.arange(-half, half + 1)[:, None] * (np.sin(angle), np.cos(angle))
        lines.append(np.zeros((_BRIDGE_PX, _BRIDGE_PX), np.uint8))
        lines[-1][tuple((half + steps.round().astype(int)).T)] = 1
    return lines
