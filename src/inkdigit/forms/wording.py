"""Notices a sister form: one with the same layout, and another title or its rows in another order.

Writing only adds ink, and glare, tape or a thumb only takes it away. Other wording does both in one place.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from inkdigit.forms.handwriting import Separation, disc
from inkdigit.forms.ink import Picture
from inkdigit.forms.registration import pooled
from inkdigit.forms.rulings import lines_of, print_of

_HALF_WINDOW_PX = 14
_REACH_PX = 5  # how far a crease may have moved the print
_SOLID_PX = 13
_SUSPECTS = 12
_SUSPICIOUS = 0.001  # the share of pixels around a place that are both lost and gained
_LOST_SHARE = 0.14  # of the print in a window, at the shift that suits it best
_LEAST_LOST_PX = 30  # in all such windows: a letter of a title, or a word of small print


def wording_of(blank: Picture) -> Picture:
    """Return the mask of a blank form's print other than its lines."""
    ink = print_of(blank)
    solid = cv2.morphologyEx(ink.astype(np.uint8), cv2.MORPH_OPEN, disc(_SOLID_PX)) > 0  # such as a filled-in bubble
    wording: Picture = ink & (cv2.dilate((lines_of(ink) | solid).astype(np.uint8), disc(5)) == 0)
    return wording


def other_wording(page: Separation, wording: Picture) -> tuple[int, int] | None:
    """Return a place at which the page has other print than the form's `wording`, if there is one."""
    level = cv2.dilate(page.expected, np.ones((9, 9)))
    # Pale print may be lost to blur, or be the ghost of handwriting on a blank that was learnt.
    palest = max(0.4 * np.quantile(page.expected[wording], 0.9) if wording.any() else 0, 1.5 * page.least_ink)
    strokes = wording & (page.expected > np.maximum(0.6 * level, palest))
    darkness = _no_sharper(page.darkness, page.expected, wording)
    darkest = cv2.dilate(darkness, disc(3))
    lost = strokes & (darkest < 0.4 * page.expected)
    gained = (darkness > np.maximum(0.6 * level, page.least_ink)) & (
        cv2.dilate(page.expected, disc(3)) < 0.4 * darkness
    )
    altered = np.minimum(*(pooled(each.astype(np.float32), _HALF_WINDOW_PX / 1.5) for each in (lost, gained)))
    half, edge = _HALF_WINDOW_PX, _HALF_WINDOW_PX + _REACH_PX
    altered[:edge] = altered[-edge:] = altered[:, :edge] = altered[:, -edge:] = 0
    losses = {}
    for _ in range(_SUSPECTS):
        _, peak, _, (x, y) = cv2.minMaxLoc(altered)
        if peak < _SUSPICIOUS:
            break
        window = np.s_[y - half : y + half + 1, x - half : x + half + 1]
        altered[window] = 0
        ours = strokes[window]
        shifted = sliding_window_view(darkest[y - edge : y + edge + 1, x - edge : x + edge + 1], ours.shape)[:, :, ours]
        fewest = (shifted < 0.4 * page.expected[window][ours]).sum(axis=2).min()
        if fewest >= _LOST_SHARE * ours.sum():
            losses[x, y] = int(fewest)
    return max(losses, key=losses.__getitem__) if sum(losses.values()) >= _LEAST_LOST_PX else None


def _no_sharper(darkness: Picture, expected: Picture, wording: Picture) -> Picture:
    """Blur a page as much as the reference is blurred. Its finer letters would otherwise seem to lack ink."""
    around = cv2.dilate(wording.astype(np.uint8), disc(7)) > 0

    def likeness(blurred: Picture) -> float:
        return float(blurred[around] @ expected[around] / (np.linalg.norm(blurred[around]) + 1e-9))

    return max([darkness, *(cv2.GaussianBlur(darkness, (0, 0), blur_px) for blur_px in (1, 1.6, 2.4))], key=likeness)
