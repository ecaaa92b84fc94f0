"""Chains writing into lines, and gathers it into columns, by its place on the flattened page alone."""

from collections.abc import Iterable
from itertools import pairwise
from statistics import fmean, median

import numpy as np

from inkdigit.reading.layout.items import Placed
from inkdigit.reading.thresholds import NEAREST_ROW, SAME_LINE

Line = list[Placed]
_REMEMBERED = 3  # a line goes on at the level of its last few items, so that one stray does not lead it off


def lines_of(items: Iterable[Placed]) -> list[Line]:
    """Return lines from the top down. Each item, from left to right, joins the line that it best continues."""
    lines: list[Line] = []
    levels: list[float] = []
    for item in sorted(items, key=lambda item: item.x):
        best, least = None, 1.0
        for index, level in enumerate(levels):
            last = lines[index][-1]
            if abs(item.y - level) < item.height + last.height:
                height, gap = (last.height + item.height) / 2, item.left - last.right
                allowed = SAME_LINE * height + min(0.04 * max(0.0, gap), 0.25 * height)
                is_stacked = gap < -0.4 * min(item.width, last.width)
                if (misfit := abs(item.y - level) / allowed + 0.6 * is_stacked) < least:
                    best, least = index, misfit
        if best is None:
            lines.append([item])
            levels.append(item.y)
        else:
            lines[best].append(item)
            levels[best] = fmean(one.y for one in lines[best][-_REMEMBERED:])
    return sorted(lines, key=level_of)


def row_lines(items: Iterable[Placed]) -> list[Line]:
    """Return the lines of a table. Faint ink starts none, and two that are much nearer than the rest are one."""
    items = list(items)
    lines = lines_of(item for item in items if item.is_solid) or [[]]
    if len(lines) > 3:
        pitch = float(np.quantile(np.diff([level_of(line) for line in lines]), 0.6))
        while len(lines) > 1:
            steps = [
                (level_of(lower) - level_of(upper)) * (1 + _clashes(upper, lower)) for upper, lower in pairwise(lines)
            ]
            if min(steps) > NEAREST_ROW * min(pitch, 2.5 * median(item.height for item in items)):
                break
            index = steps.index(min(steps))
            lines[index : index + 2] = [lines[index] + lines[index + 1]]
    levels = np.array([level_of(line) if line else 0 for line in lines])
    for item in items:
        if not item.is_solid:
            lines[abs(levels - item.y).argmin()].append(item)
    return [sorted(line, key=lambda item: item.x) for line in lines if line]


def _clashes(upper: Line, lower: Line) -> float:
    """Return the share of the longer line that has something of the other right above or below it."""
    return sum(any(one.left < other.x < one.right for other in lower) for one in upper) / max(len(upper), len(lower))


def level_of(line: Line) -> float:
    """Return how far down the page a line is."""
    return fmean([item.y for item in line], [0.01 + item.is_solid for item in line])


def span_of(column: list[Placed]) -> tuple[float, float]:
    """Return the usual left and right ends of a column's items."""
    return median(item.left for item in column), median(item.right for item in column)


def columns_of(items: Iterable[Placed]) -> list[list[Placed]]:
    """Return columns from left to right. Numbers set them out, the narrow ones first, and words come after."""
    columns: list[list[Placed]] = []
    spans: list[tuple[float, float]] = []
    for item in sorted(items, key=lambda item: (not item.is_number, item.width)):
        shares = [min(right, item.right) - max(left, item.left) for left, right in spans]
        if shares and max(shares) > -0.25 * item.height:
            index = shares.index(max(shares))
            columns[index].append(item)
            count, (left, right) = len(columns[index]), spans[index]
            spans[index] = left + (item.left - left) / count, right + (item.right - right) / count
        else:
            columns.append([item])
            spans.append((item.left, item.right))
    merged: list[list[Placed]] = []
    for column in sorted(columns, key=span_of):
        # Short numbers that stand to the left or the right start columns of their own, but never share a line.
        if merged and _are_one(merged[-1], column):
            merged[-1] += column
        else:
            merged.append(column)
    return merged


def _are_one(first: list[Placed], second: list[Placed]) -> bool:
    height = median(item.height for item in first + second)
    is_near = span_of(second)[0] - span_of(first)[1] < 0.8 * height
    side_by_side = sum(any(abs(one.y - other.y) < SAME_LINE * height for other in first) for one in second)
    return is_near and side_by_side < 0.3 * min(len(first), len(second))
