"""Decides which ink is one number, and keeps the other grouping wherever that is in doubt."""

import math
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from inkdigit.reading.detection.detector import Findings
from inkdigit.reading.detection.regions import Region
from inkdigit.reading.layout.flattening import Placed
from inkdigit.reading.layout.lines import Line
from inkdigit.reading.layout.tables import Table
from inkdigit.reading.thresholds import (
    CLEAR_PRESENCE,
    CORE,
    DOUBTFUL_JOIN,
    DOUBTFUL_SPLIT,
    FARTHEST_PART,
    OVERLAP,
    SAME_LINE,
)

_INSIDE = 0.45  # heights of the writing from a region's end to where its core is at full strength
_OUTVOTED = 0.25  # the chance that is left to a grouping when the other rows of its table go against it


class Grouping(NamedTuple):
    """Another way to take a number's ink: as these regions, which are its parts, or it and its neighbour as one."""

    regions: tuple[Region, ...]
    chance: float


def tidied(regions: list[Region]) -> list[Region]:
    """Join the pieces of level writing whose core came out broken, and drop doubles and specks."""
    numbers = [one for one in regions if one.presence > CLEAR_PRESENCE and one.number > 0.5]
    usual = fmean([one.height for one in numbers], [one.width for one in numbers]) if numbers else 0
    regions = [one for one in regions if one.presence > CLEAR_PRESENCE or max(one.height, one.width) > 0.3 * usual]
    regions.sort(key=lambda one: -(one.presence**2) * one.width)
    x, y, width, height = np.array([(one.x, one.y, one.width, one.height) for one in regions]).reshape(-1, 4).T
    is_kept = np.ones(len(regions), bool)
    for index, one in enumerate(regions):
        if is_kept[index]:
            is_near = (2 * abs(x - one.x) < width + one.width) & (2 * abs(y - one.y) < height + one.height) & is_kept
            for other in (np.flatnonzero(is_near[index + 1 :]) + index + 1).tolist():
                if united := _united(regions[index], regions[other]):
                    regions[index], is_kept[other] = united, False
    return [one for one, kept in zip(regions, is_kept, strict=True) if kept]


def _united(main: Region, other: Region) -> Region | None:
    """Return one region for two that overlap, unless they are two things."""
    step = abs(other.y - main.y - math.tan(main.angle_rad) * (other.x - main.x))
    across = min(main.right, other.right) - max(main.left, other.left)
    down = min((main.height + other.height) / 2 - step, main.height, other.height)
    covered = across * down / min(main.width * main.height, other.width * other.height)
    is_alike = (main.number > 0.5) == (other.number > 0.5) and (main.printed > 0.5) == (other.printed > 0.5)
    is_level = step < 0.4 * main.height and other.height > 0.6 * main.height
    if is_alike and is_level and other.presence > CORE and (covered > 0.5 or across > OVERLAP * main.height):
        return main.joined(other)
    is_weak = other.presence < min(CLEAR_PRESENCE, main.presence - 0.15)
    return main if covered > (0.25 if is_weak else 0.6 if is_alike else 1) else None


def other_groupings(
    findings: Findings, before: Placed | None, item: Placed, after: Placed | None
) -> tuple[Grouping, ...]:
    """Return the groupings that are nearly as likely, for a weak place in the core or a bridge to a neighbour."""
    region, groupings = item.region, []
    if not item.is_number:
        return ()
    if region.width > 1.2 * region.height:
        strength, x = findings.weakest(region.grown(-_INSIDE * region.height, 0))
        if strength < DOUBTFUL_JOIN * region.presence:
            groupings.append(Grouping((region.between(region.left, x), region.between(x, region.right)), 1 - strength))
    for first, second in ((before, item), (item, after)):
        if (
            first
            and second
            and first.is_number
            and second.is_number
            and second.left - first.right < FARTHEST_PART * item.height
        ):
            whole, inset = first.region.joined(second.region), _INSIDE * item.height
            gap = whole.between(
                max(first.region.x, first.region.right - inset), min(second.region.x, second.region.left + inset)
            )
            if (strength := findings.weakest(gap)[0]) > DOUBTFUL_SPLIT:
                groupings.append(Grouping((whole,), min(strength, 0.5)))
    return tuple(groupings)


def regrouped(table: Table) -> tuple[Table, dict[Placed, tuple[Grouping, ...]]]:
    """Make each row group its digits as most rows do. Also returns the grouping that each changed number had."""
    earlier: dict[Placed, tuple[Grouping, ...]] = {}
    rows, walls = [row.items for row in table.rows], list(table.walls)
    for wall in table.walls[1:-1]:
        crossing = sum(_crosses(item, wall) for row in rows for item in row)
        parted = sum(
            first.x < wall < second.x and _are_parts(first, second) for row in rows for first, second in pairwise(row)
        )
        if crossing > max(1, parted):  # it is a tooth of a comb
            walls.remove(wall)
        elif crossing < parted:
            rows = [[part for item in row for part in _parted(item, wall, earlier)] for row in rows]
    table = Table([row._replace(items=items) for row, items in zip(table.rows, rows, strict=True)], walls)
    columns = [_joined(cells, earlier) for cells in zip(*map(table.cells, table.rows), strict=True)]
    rows = [[item for cell in cells for item in cell] for cells in zip(*columns, strict=True)]
    return replace(
        table, rows=[row._replace(items=items) for row, items in zip(table.rows, rows, strict=True)]
    ), earlier


def _crosses(item: Placed, wall: float) -> bool:
    return item.is_number and item.left + 0.55 * item.height < wall < item.right - 0.55 * item.height


def _are_parts(first: Placed, second: Placed) -> bool:
    """Say whether two numbers stand so that they could be one."""
    is_level = abs(first.y - second.y) < SAME_LINE * first.height and first.is_handwritten == second.is_handwritten
    return (
        first.is_number and second.is_number and is_level and second.left - first.right < FARTHEST_PART * first.height
    )


def _parted(item: Placed, wall: float, earlier: dict[Placed, tuple[Grouping, ...]]) -> Line:
    if not _crosses(item, wall):
        return [item]
    shift, parts = item.region.x - item.x, []
    for left, right in ((item.left, wall - 0.08 * item.height), (wall + 0.08 * item.height, item.right)):
        parts.append(
            Placed(
                (left + right) / 2, item.y, right - left, item.height, item.region.between(left + shift, right + shift)
            )
        )
    earlier |= dict.fromkeys(parts, (Grouping((item.region,), _OUTVOTED),))
    return parts


def _joined(cells: tuple[Line, ...], earlier: dict[Placed, tuple[Grouping, ...]]) -> list[Line]:
    """Join the numbers of a cell, if together they are no wider than the single ones of their column."""
    widths = [cell[0].width for cell in cells if len(cell) == 1 and cell[0].is_number and cell[0].is_handwritten]
    joined = []
    for cell in cells:
        fits = (
            len(cell) > 1 and widths and cell[-1].right - cell[0].left < 1.3 * max(median(widths), 0.85 * max(widths))
        )
        if fits and all(map(_are_parts, cell, cell[1:])):
            region = reduce(Region.joined, (item.region for item in cell))
            whole = Placed((cell[0].left + cell[-1].right) / 2, cell[0].y, region.width, region.height, region)
            earlier[whole] = (Grouping(tuple(item.region for item in cell), _OUTVOTED),)
            cell = [whole]
        joined.append(cell)
    return joined
