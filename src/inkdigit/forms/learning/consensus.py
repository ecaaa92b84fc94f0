"""What sheets that have been laid on each other agree on: the print."""

from collections.abc import Sequence

import cv2
import numpy as np

from inkdigit.forms.handwriting import disc
from inkdigit.forms.ink import Picture
from inkdigit.forms.registration import Registered, pooled
from inkdigit.forms.rulings import FAINTEST_PRINT, level_lines, lines_of, pale_lines, print_of

_LONG_LINE = 0.1  # of the side; a shorter one may be the ghost of a row of digits
_NEAR_PX = 19
_ALIKE = 0.9  # correlation
_STEADY = 0.27  # the ink of a mark on the lighter sheets, as a share of that on the darker ones


def unpacked(sheet: Picture) -> Registered:
    """Return a sheet of a stack. Its places on the page are no longer known."""
    return Registered(np.where(sheet == 255, 0, sheet).astype(np.float32) / 254, np.zeros((0, 0, 2)), sheet < 255)


def packed(page: Registered) -> Picture:
    """Return a page's darkness as bytes, of which 255 is out of view."""
    return np.where(page.in_view, (254 * page.darkness.clip(0, 1)).round(), 255).astype(np.uint8)


def print_in(sheets: list[Picture]) -> Picture:
    """Return the median of the sheets, without the ghosts of values that many writers put in the same place.

    Print is about as dark on nearly every sheet, or else, if some are a sister form, closely alike on most of them.
    """
    sheets = _levelled(sheets)
    light, median, dark = quantiles(sheets, (0.2, 0.5, 0.8))
    nearby = cv2.morphologyEx(cv2.dilate(light, disc(3)), cv2.MORPH_CLOSE, np.ones((1, 9)))  # dots may be out of step
    common = np.minimum(median, 1.6 * nearby)
    # A line that is written over on most sheets shows only in parts, which the median joins up.
    in_line = cv2.dilate(common * level_lines(print_of(common)), np.ones((1, len(common[0]) // 5)))
    common = np.maximum(common, np.minimum(median, cv2.blur(in_line, (51, 1))) * level_lines(print_of(median)))
    lines = _long_lines(common)
    marks = _Marks(print_of(median), lines)
    is_alike, is_ghost = _compared(marks, sheets, light, median)
    is_steady = marks.spread(marks.total(light) > _STEADY * marks.total(dark))
    is_steady |= pooled(light, 5) > _STEADY * pooled(dark, 5)
    # Where a sister form's letters overlap these, they seem steady, but what the two share is only a part.
    is_steady &= ~marks.spread(is_alike & (marks.total(common) < 0.8 * marks.total(median)))
    # Print that is often written over, as a bubble is, shows truly only on the lighter sheets.
    steady = np.where(pooled(dark, 5) > 1.8 * pooled(median, 5), np.minimum(common, light), common)
    kept = np.where(is_steady, steady, median * marks.spread(is_alike)) * marks.spread(~is_ghost)
    blank: Picture = np.where(lines, common, kept)
    # Pale lines are made just dark enough to divide their cells.
    blank[pale_lines(median) & (nearby > 0.008) & (blank < 1.4 * FAINTEST_PRINT)] = 1.4 * FAINTEST_PRINT
    return blank


class _Marks:
    """The connected marks of a picture, other than its lines, each with a little of the paper around it."""

    def __init__(self, ink: Picture, lines: Picture) -> None:
        self._count, labels = cv2.connectedComponents(cv2.dilate((ink & ~lines).astype(np.uint8), disc(3)))
        labels = np.where(labels > 0, labels, cv2.dilate(labels.astype(np.float32), disc(7)).astype(np.int32))
        self._around = (labels > 0) & ~lines
        self._labels = labels[self._around].astype(np.intp)

    def total(self, picture: Picture) -> Picture:
        """Return the sum of a picture over each mark."""
        return np.bincount(self._labels, picture[self._around], self._count)

    def correlation(self, first: Picture, second: Picture) -> Picture:
        """Return how alike two pictures are at each mark."""
        area = np.maximum(np.bincount(self._labels, minlength=self._count), 1)
        one, other = (each[self._around] - (self.total(each) / area)[self._labels] for each in (first, second))
        shared, *own = (np.bincount(self._labels, each, self._count) for each in (one * other, one**2, other**2))
        return np.asarray(shared / np.sqrt(own[0] * own[1] + 1e-9))

    def spread(self, chosen: Picture) -> Picture:
        """Return the mask of the marks that are `chosen`."""
        mask = np.zeros(self._around.shape, bool)
        mask[self._around] = chosen[self._labels]
        return mask


def _long_lines(darkness: Picture) -> Picture:
    lines = cv2.dilate(lines_of(print_of(darkness)).astype(np.uint8), disc(5))
    _, pieces, sizes, _ = cv2.connectedComponentsWithStats(lines)
    is_long = sizes[:, 2:4].max(axis=1) > _LONG_LINE * darkness.size**0.5
    return np.asarray((pieces > 0) & is_long[pieces])


def _compared(marks: _Marks, sheets: list[Picture], light: Picture, median: Picture) -> tuple[Picture, Picture]:
    """Return for each mark whether most sheets have its close likeness, and whether most have other ink all over it."""
    ours, ink = cv2.GaussianBlur(median, (0, 0), 1), print_of(median)
    darkest = 1.3 * cv2.dilate(median, disc(3)) + 0.1
    likeness, writers = [], np.zeros(median.shape, np.uint8)
    for darkness in (unpacked(sheet).darkness for sheet in sheets):
        likeness.append(marks.correlation(ours, cv2.GaussianBlur(darkness, (0, 0), 1)))
        writers += cv2.dilate((darkness > darkest).astype(np.uint8), np.ones((_NEAR_PX, _NEAR_PX))).astype(np.uint8)
    is_written_over = marks.total(ink & (writers > 0.55 * len(sheets))) > 0.5 * marks.total(ink)
    is_on_all = marks.total(light) > 0.8 * marks.total(median)
    return np.quantile(likeness, 0.55, axis=0) > _ALIKE, is_written_over & ~is_on_all


def _levelled(sheets: list[Picture]) -> list[Picture]:
    """Return the sheets with their print equally dark."""
    printed = print_of(quantiles(sheets, (0.5,))[0])
    levels = [float(np.mean(sheet[printed & (sheet < 255)])) + 1 if printed.any() else 1 for sheet in sheets]
    gains = np.median(levels) / np.array(levels)
    return [
        cv2.LUT(sheet, np.append((np.arange(255) * gain).clip(0, 254), 255).astype(np.uint8))
        for sheet, gain in zip(sheets, gains, strict=True)
    ]


def quantiles(sheets: list[Picture], shares: Sequence[float]) -> Picture:
    """Return quantiles of each pixel's darkness over the sheets that show it, if enough of them do."""
    # Sorting whole pictures against each other is many times quicker than sorting each pixel's values.
    ranked: list[Picture] = []
    for sheet in sheets:
        for place, other in enumerate(ranked):
            ranked[place], sheet = np.minimum(other, sheet), np.maximum(other, sheet)
        ranked.append(sheet)
    shown = np.add.reduce([sheet < 255 for sheet in sheets], dtype=np.uint8)
    ranks = np.stack([(share * (shown - 0.5)).clip(0).astype(np.uint8) for share in shares])
    chosen = np.take_along_axis(np.stack(ranked), ranks, axis=0)
    found: Picture = np.where(shown >= max(3, len(sheets) // 3), chosen, 0).astype(np.float32) / 254
    return found
