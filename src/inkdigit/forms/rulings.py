"""Finds the printed lines of a form, whether solid, dashed or dotted."""

import cv2
import numpy as np

from inkdigit.forms.ink import Picture

FAINTEST_PRINT = 0.05
_PALEST_LINE = 0.015
# As shares of the form's side:
_THICKEST = 0.005  # small print, run together, is thicker than this
_WIDEST_GAP = 0.008
_SHORTEST, _SHORTEST_BOLD = 0.03, 0.08


def print_of(darkness: Picture) -> Picture:
    """Return the mask of ink, with each stroke as wide as it is at half its darkness."""
    mask: Picture = darkness > np.maximum(0.4 * cv2.dilate(darkness, np.ones((5, 5))), FAINTEST_PRINT)
    return mask


def level_lines(ink: Picture) -> Picture:
    """Return the mask of the horizontal lines in a mask of ink, with their gaps filled."""

    def shaped(mask: Picture, operation: int, height: float, width: float) -> Picture:
        return cv2.morphologyEx(mask, operation, np.ones((round(height) | 1, round(width) | 1), np.uint8))

    ink, side_px = ink.astype(np.uint8), ink.size**0.5
    thickest, gap = max(_THICKEST * side_px, 7), _WIDEST_GAP * side_px
    joined = shaped(ink, cv2.MORPH_CLOSE, 1, gap)
    thin = shaped(joined - shaped(joined, cv2.MORPH_OPEN, thickest, 1), cv2.MORPH_CLOSE, 1, gap)
    fine = shaped(shaped(thin, cv2.MORPH_DILATE, 3, 1), cv2.MORPH_OPEN, 1, _SHORTEST * side_px) & (thin | ink)
    lines: Picture = (fine | shaped(ink, cv2.MORPH_OPEN, 1, _SHORTEST_BOLD * side_px)) > 0
    return lines


def pale_lines(darkness: Picture) -> Picture:
    """Return the mask of long lines, including those that are too pale to be seen pixel by pixel."""
    length = round(_SHORTEST_BOLD * darkness.size**0.5) | 1
    found = np.zeros(darkness.shape, bool)
    for along in ((1, length), (length, 1)):
        ridges = cv2.morphologyEx(darkness, cv2.MORPH_TOPHAT, np.ones(np.minimum(along[::-1], 7)))
        smooth = cv2.blur(darkness, np.minimum(along[::-1], 7).tolist())
        seen: Picture = (ridges > _PALEST_LINE) & (
            smooth >= 0.8 * cv2.dilate(smooth, np.ones(np.minimum(along[::-1], 3)))
        )
        seen = cv2.morphologyEx(seen.astype(np.uint8), cv2.MORPH_CLOSE, np.ones(np.minimum(along, 9)))
        wobbly = cv2.dilate(seen, np.ones(np.minimum(along[::-1], 3)))
        found |= (cv2.morphologyEx(wobbly, cv2.MORPH_OPEN, np.ones(along)) > 0) & (seen > 0)
    return found


def lines_of(ink: Picture) -> Picture:
    """Return the mask of the horizontal and the vertical lines in a mask of ink."""
    side_px = ink.size**0.5
    wobbly = cv2.dilate(ink.astype(np.uint8), np.ones((1, 2)))
    plumb = cv2.morphologyEx(wobbly, cv2.MORPH_OPEN, np.ones((round(_SHORTEST * side_px) | 1, 1))) > 0
    lines = level_lines(ink) | (plumb & ink)
    # A short line that meets no other is the stem of a letter or a digit.
    _, labels, sizes, _ = cv2.connectedComponentsWithStats(cv2.dilate(lines.astype(np.uint8), np.ones((3, 3))))
    is_ruling = (sizes[:, 2] >= _SHORTEST * side_px) | (sizes[:, 3] >= _SHORTEST_BOLD * side_px)
    found: Picture = lines & is_ruling[labels]
    return found
