"""Chains writing into lines, and gathers it into columns, by its place on the flattened page alone."""

from collections.abc import Iterable
from statistics import fmean, median

from inkdigit.reading.layout.flattening import Placed
from inkdigit.reading.thresholds import SAME_LINE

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


def level_of(line: Line) -> float:
    """Return how far down the page a line is."""
    return fmean(item.y for item in line)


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
