"""A page as alignment sees it: its ink alone, whatever the light, the paper and the pen."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[Any]
Matrix = NDArray[Any]  # 3 x 3, from the reference's points to the page's unless named otherwise
Points = NDArray[Any]  # (n, 2) as x, y


def resized(grey: Picture, scale: float) -> tuple[Picture, Matrix]:
    """Return `grey` at about `scale`, and the matrix from its pixels to the new ones."""
    height, width = grey.shape
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    # Averaging areas is quick only for whole factors, so halve first.
    while min(grey.shape[1] / size[0], grey.shape[0] / size[1]) >= 2:
        grey = cv2.resize(grey, (grey.shape[1] // 2, grey.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    picture = cv2.resize(grey, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    return picture, scaling(size[0] / width, size[1] / height)


def scaling(across: float, down: float) -> Matrix:
    """Return the matrix of a resize, in which the edges of pixels, not their centres, stay in place."""
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def ink_of(grey: Picture) -> Picture:
    """Return how inked each pixel is, from 0 to 1. Faint print counts nearly as much as a bold pen."""
    height, width = grey.shape
    small = cv2.resize(grey, (max(width // 4, 1), max(height // 4, 1)), interpolation=cv2.INTER_AREA)
    paper = cv2.resize(cv2.medianBlur(small, 5), (width, height)).astype(np.float32)
    darker = paper - grey
    sample = darker[::3, ::3]
    # Counting the strongest pixels, not summing them, so that a sheet's bright corners cannot outvote thin print.
    if np.sign(sample[np.abs(sample) > np.quantile(np.abs(sample), 0.985)]).sum() < 0:  # light ink on dark
        darker, paper = -darker, 255 - paper
    ink = np.maximum(darker / (paper + 16), 0)
    strong = max(float(np.quantile(ink[::3, ::3], 0.97)), 0.02)
    softened: Picture = ink / (ink + np.float32(0.6 * strong))
    return softened


def sheet_around(grey: Picture, points: Points) -> Points:
    """Return the outline of the paper that holds `points`, a little inside its edge. A desk is no part of a form."""
    small, to_small = resized(grey, 240 / grey.size**0.5)
    paper = cv2.medianBlur(cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)), 5)
    steps = cv2.morphologyEx(paper, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0.07 * paper.astype(np.float32) + 2
    _, regions = cv2.connectedComponents((~steps).astype(np.uint8), connectivity=4)
    x, y = np.clip(moved(to_small, points).round().astype(int), 0, np.array(small.shape[::-1]) - 1).T
    held = np.isin(regions, regions[y, x]) & ~steps
    if held.mean() < 0.15 or min(small.shape) < 48:  # not paper on a desk, but chalk, say, or a shaded form
        return corners_of(0, 0, *grey.shape[::-1])
    inside = cv2.erode(filled(cv2.convexHull(cv2.findNonZero(held.astype(np.uint8))), small.shape), np.ones((7, 7)))
    return moved(np.linalg.inv(to_small), cv2.convexHull(cv2.findNonZero(inside)))


def filled(outline: Points, shape: tuple[int, ...]) -> Picture:
    """Return a picture of `shape` that is 1 inside a convex outline and 0 outside it."""
    return cv2.fillConvexPoly(np.zeros(shape, np.float32), outline.clip(-1e6, 1e6).round().astype(np.int32), 1)


def moved(matrix: Matrix, points: Points) -> Points:
    """Return where `matrix` takes `points`."""
    return cv2.perspectiveTransform(np.asarray(points, np.float64).reshape(-1, 1, 2), matrix).reshape(-1, 2)


def corners_of(x: float, y: float, width: float, height: float) -> Points:
    """Return the outer corners of a box of pixels, clockwise from its top left."""
    return np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]], np.float64) - 0.5


def matrix_between(corners: Points, targets: Points) -> Matrix:
    """Return the perspective that takes four corners to four targets."""
    return cv2.getPerspectiveTransform(corners.astype(np.float32), targets.astype(np.float32))


def are_alike(first: Picture, second: Picture, correlation: float) -> bool:
    """Return whether two patches of ink are about one size, and correlate so well at some small shift."""
    if np.abs(np.subtract(first.shape, second.shape)).max() > 4 or min(second.shape) < 12:
        return False
    return bool(cv2.matchTemplate(np.pad(first, 4), second[2:-2, 2:-2], cv2.TM_CCOEFF_NORMED).max() > correlation)
