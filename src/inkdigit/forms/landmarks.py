"""Small patches of the reference, each looked for near where a guess puts it on the page."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from inkdigit.forms.ink import Matrix, Picture, Points, corners_of, filled, ink_of, moved, resized
from inkdigit.reading.results import Box

FOUND = 0.55  # the correlation at which a patch counts as found


class Sighting(NamedTuple):
    """Where each landmark was seen, in the reference's frame; how well it matched; and whether the page covers it."""

    places: Points
    likeness: Picture
    in_view: Picture


class Pyramid:
    """A page at every halving of its size, so that a warp to any scale reads few pixels and does not alias."""

    def __init__(self, grey: Picture) -> None:
        self.shape = grey.shape
        self._levels = [(grey, np.eye(3))]
        while min(self._levels[-1][0].shape) >= 128:
            half, to_half = resized(self._levels[-1][0], 0.5)
            self._levels.append((half, to_half @ self._levels[-1][1]))

    def warped(self, matrix: Matrix, size: tuple[int, int]) -> Picture:
        """Return the picture of `size` whose pixels `matrix` takes to the page's."""
        area = abs(cv2.contourArea(moved(matrix, corners_of(0, 0, *size)).astype(np.float32)))
        halvings = np.log2(max(area / (size[0] * size[1]), 1)) / 2 + 0.35
        level, to_level = self._levels[min(int(halvings), len(self._levels) - 1)]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(level, to_level @ matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


class Landmarks:
    """The reference at one scale, with a patch at the most distinctive point of each cell of a grid."""

    def __init__(
        self, reference: Picture, sheet: Points, boxes: Sequence[Box], side_px: int, patch_px: int, cells: int
    ) -> None:
        small, self.to_small = resized(reference, side_px / reference.size**0.5)
        self.to_reference = np.linalg.inv(self.to_small)
        self.pixel = float(self.to_reference[0, 0])
        self._half = patch_px // 2
        self._size = small.shape[1], small.shape[0]
        # What is written in the fields differs from sheet to sheet, so neither picture shows it.
        shown = filled(moved(self.to_small, sheet), small.shape)
        ink = ink_of(small)
        self.is_blank = True
        for x, y, width, height in boxes:
            rim = 0.2 * min(width, height)
            inside = moved(self.to_small, corners_of(x + rim, y + rim, width - 2 * rim, height - 2 * rim))
            (left, top), (right, bottom) = inside[::2].round().astype(int).clip(0)
            shown[top : bottom + 1, left : right + 1] = 0
            self.is_blank = self.is_blank and not _holds_writing(ink[top : bottom + 1, left : right + 1])
        self._shown = cv2.blur(shown, (3, 3))
        self.pattern = self._pattern_of(small)
        self._centres = _distinctive_points(self.pattern, patch_px, round(side_px / cells))
        self.places = moved(self.to_reference, self._centres) if len(self._centres) else np.zeros((0, 2))
        padded = np.pad(self.pattern, self._half)
        self._patches = [padded[y : y + patch_px, x : x + patch_px].copy() for x, y in self._centres.tolist()]

    def correlation(self, page: Pyramid, matrix: Matrix) -> float:
        """Return how alike the whole reference and the page under `matrix` are, from -1 to 1."""
        seen = self._view(page, matrix)
        return float(np.sum(seen * self.pattern) / (np.sqrt(np.sum(seen**2) * np.sum(self.pattern**2)) + 1e-9))

    def sight(self, page: Pyramid, matrix: Matrix, reach_px: int) -> Sighting:
        """Look for each landmark within `reach_px` of where `matrix` puts it."""
        padded = np.pad(self._view(page, matrix), self._half + reach_px)
        span = 2 * (self._half + reach_px) + 1
        scores = np.stack(
            [
                cv2.matchTemplate(padded[y : y + span, x : x + span], patch, cv2.TM_CCORR_NORMED)
                for (x, y), patch in zip(self._centres.tolist(), self._patches, strict=True)
            ]
        )
        offsets = np.stack(np.meshgrid(*[np.arange(-reach_px, reach_px + 1)] * 2), axis=-1).reshape(-1, 2)
        scores = scores.reshape(len(scores), -1)
        # On squared paper several places fit as well; the nearest is the likeliest.
        best = (scores - 0.1 * np.linalg.norm(offsets, axis=1) / reach_px).argmax(axis=1)
        on_page = moved(matrix, self.places)
        in_view: Picture = np.minimum(on_page, page.shape[::-1] - on_page).min(axis=1) >= 0
        likeness = scores[np.arange(len(best)), best] * in_view
        return Sighting(moved(self.to_reference, self._centres + offsets[best]), likeness, in_view)

    def _view(self, page: Pyramid, matrix: Matrix) -> Picture:
        to_page = matrix @ self.to_reference
        seen = self._pattern_of(page.warped(to_page, self._size))
        outline = moved(np.linalg.inv(to_page), corners_of(0, 0, *page.shape[::-1]))
        if cv2.isContourConvex(outline.astype(np.float32)):  # or else the page reaches past the form's horizon
            seen *= filled(outline, seen.shape)
        return seen

    def _pattern_of(self, grey: Picture) -> Picture:
        """Return band-passed ink. Its mean is zero, so hiding the fields draws no shapes that could match."""
        ink = ink_of(grey)
        pattern: Picture = (cv2.GaussianBlur(ink, (0, 0), 1.0) - cv2.blur(ink, (11, 11))) * self._shown
        return pattern


def _holds_writing(ink: Picture) -> bool:
    """Return whether there is ink other than lines that run right across."""
    if not ink.size:
        return False
    ruling = np.maximum(np.median(ink, axis=0), np.median(ink, axis=1, keepdims=True))
    return bool(np.mean(ink - ruling > 0.3) > 0.01)


def _distinctive_points(pattern: Picture, patch_px: int, cell_px: int) -> Points:
    """Return each cell's point whose patch is best pinned down both ways; a bare line would slide along itself."""
    strength = cv2.GaussianBlur(cv2.cornerMinEigenVal(pattern, patch_px // 2), (0, 0), 2)
    weakest = max(0.06 * float(np.quantile(strength[::2, ::2], 0.98)), 1e-6)
    points = []
    for top in range(0, pattern.shape[0], cell_px):
        for left in range(0, pattern.shape[1], cell_px):
            _, peak, _, (x, y) = cv2.minMaxLoc(strength[top : top + cell_px, left : left + cell_px])
            if peak > weakest:
                points.append((left + x, top + y))
    return np.array(points, np.int64).reshape(-1, 2)
