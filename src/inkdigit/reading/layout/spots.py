"""Arranges what the detector found into spots to read: in reading order, each with its cell and its crops."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from inkdigit.reading import thresholds
from inkdigit.reading.detection.detector import Findings
from inkdigit.reading.detection.maps import Map
from inkdigit.reading.detection.regions import Region
from inkdigit.reading.detection.tilt import tilt_of
from inkdigit.reading.layout.flattening import Flattening
from inkdigit.reading.layout.grouping import joined_neighbours, other_groupings, regrouped
from inkdigit.reading.layout.items import Grouping, Placed
from inkdigit.reading.layout.lines import Line, level_of, lines_of
from inkdigit.reading.layout.peers import like_their_peers
from inkdigit.reading.layout.ruled import ruled_tables
from inkdigit.reading.layout.rulings import joined, trace
from inkdigit.reading.layout.tables import Table
from inkdigit.reading.layout.unruled import unruled_tables


class Cell(NamedTuple):
    """A place in a table, counted from 1, and its rectangle."""

    table: int
    row: int
    column: int
    region: Region


@dataclass(frozen=True)
class Spot:
    """A place to read: some writing, or a cell in which none was found."""

    writing: Region | None
    crop: Region  # the writing with a margin
    context: Region  # with as much more as its neighbours and walls leave
    line: int
    cell: Cell | None = None
    groupings: tuple[Grouping, ...] = ()  # other ways in which its ink may form numbers


def arrange(findings: Findings) -> list[Spot]:
    """Return the spots of an upright page, line by line. A row of a table is a line."""
    regions = findings.regions
    if not regions:
        return []
    unit = median([one.height for one in regions if one.number > 0.5 > one.printed] or [one.height for one in regions])
    flattening = Flattening(findings.view, tilt_of(regions), unit)
    across, down = trace(findings, Map.ACROSS, unit), trace(findings, Map.DOWN, unit)
    rough = [line for line in lines_of(flattening.place(regions)) if len(line) > 2]
    flattening.fit(across, down, [np.array([complex(item.region.x, item.region.y) for item in line]) for line in rough])
    items = flattening.place(regions)
    level = joined((flattening.rule(points, is_down=False) for points in across), unit)
    plumb = joined((flattening.rule(points, is_down=True) for points in down), unit)
    ruled = ruled_tables(level, plumb, items, unit)
    items = [item for line in lines_of(_outside(ruled, items)) for item in joined_neighbours(findings, line)]
    unruled = unruled_tables(items, unit)
    tables = [regrouped(like_their_peers(table), is_ruled=table in ruled) for table in ruled + unruled]
    tables.sort(key=lambda table: (round(table.rows[0].top / unit / 3), table.walls[0]))

    lines: list[tuple[float, list[Spot]]] = []
    loose = _outside(unruled, items)
    for number, table in enumerate(tables, 1):
        for row, spots in zip(table.rows, _table_rows(findings, flattening, number, table), strict=True):
            # What stands beside a row is read with it. Tables that stand side by side are read one after the other.
            beside = [item for item in loose if row.top < item.y < row.bottom]
            loose = [item for item in loose if not row.top < item.y < row.bottom]
            others = [
                (item.x, spot)
                for line in lines_of(beside)
                for item, spot in zip(line, _spots(findings, line), strict=True)
            ]
            before, after = (
                [spot for x, spot in others if (x < table.walls[0]) == is_before] for is_before in (True, False)
            )
            lines.append((table.rows[0].top, before + spots + after))
    lines += [(level_of(line), list(_spots(findings, line))) for line in lines_of(loose)]
    ordered = sorted(lines, key=lambda entry: entry[0])
    return [replace(spot, line=number) for number, (_, spots) in enumerate(ordered, 1) for spot in spots]


def _outside(tables: list[Table], items: list[Placed]) -> list[Placed]:
    taken = {item for table in tables for row in table.rows for item in row.items}
    return [item for item in items if item not in taken]


def _table_rows(findings: Findings, flattening: Flattening, number: int, table: Table) -> Iterator[list[Spot]]:
    bounds = [(left, row.top, right, row.bottom) for row in table.rows for left, right in pairwise(table.walls)]
    rectangles = iter(flattening.regions(bounds))
    for row_number, row in enumerate(table.rows, 1):
        read = {
            item: spot
            for line in lines_of(row.items)
            for item, spot in zip(line, _spots(findings, line, table), strict=True)
        }
        spots = []
        for column, items in enumerate(table.cells(row), 1):
            cell = Cell(number, row_number, column, next(rectangles))
            for item in (item for line in lines_of(items) for item in line):
                spots.append(replace(read[item], cell=cell))
            start, end = table.walls[column - 1] + cell.region.width / 4, table.walls[column] - cell.region.width / 4
            if not items and not any(item.left < end and item.right > start for item in row.items):
                spots.append(Spot(None, cell.region, cell.region, 0, cell))
        yield spots


def _spots(findings: Findings, line: Line, table: Table | None = None) -> Iterator[Spot]:
    """Leave room around each item for a stroke that the detector cut off, but stop short of the neighbours."""
    for before, item, after in zip([None, *line], line, [*line[1:], None], strict=False):
        region, height = item.region, item.height
        gaps = [item.left - before.right if before else np.inf, after.left - item.right if after else np.inf]
        rooms = [0.6 * gap for gap in gaps]
        if table:
            column = table.column_at(item.x)
            to_walls = item.left - table.walls[column], table.walls[column + 1] - item.right
            rooms = [min(room, max(wall, 0) + 0.2 * height) for room, wall in zip(rooms, to_walls, strict=True)]
        crop = _with_margins(region, rooms, thresholds.MARGIN, thresholds.TOP_MARGIN)
        context = _with_margins(region, rooms, thresholds.CONTEXT, thresholds.TOP_CONTEXT)
        yield Spot(
            region,
            crop,
            context,
            0,
            groupings=other_groupings(findings, before, item, after, table),
        )


def _with_margins(region: Region, rooms: list[float], beside: float, above: float) -> Region:
    before, after = (min(beside * region.height, max(thresholds.LEAST_MARGIN * region.height, room)) for room in rooms)
    return region.between(region.left - before, region.right + after).grown(0, above * region.height)
