"""Numbers the rows and columns of ruled tables, from the detector's map of cell interiors."""

import math
from collections import defaultdict
from itertools import groupby
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from inkdigit.reading.detection.regions import Region

_LEAST_FILLED = 0.03  # the share of a table's cells with writing


class Cell(NamedTuple):
    """A cell's place, counted from 1. One that spans several takes the first row and column of them."""

    table: int
    row: int
    column: int
    region: Region


def find_cells(cell_map: NDArray[np.bool_], scale: float, tilt_rad: float) -> list[Cell]:
    """Return the cells of every table with two or more rows and columns. `scale` is the map's, to the view."""
    found: tuple[Any, ...] = cv2.connectedComponentsWithStats(cell_map.astype(np.uint8), connectivity=4)
    _, labels, boxes, middles = found
    areas = boxes[1:, cv2.CC_STAT_AREA]
    if len(areas) < 4:
        return []
    labels[(boxes[:, cv2.CC_STAT_AREA] < max(3, 0.08 * np.median(areas)))[labels]] = 0
    reach = 3 + 0.7 * float(np.median(boxes[1:, 2:4].min(axis=1)))
    beside, below = _neighbours(labels, reach), _neighbours(labels.T, reach)
    cells: list[Cell] = []
    tables = 0
    for members in sorted(_groups(beside | below), key=lambda group: middles[group, 1].min()):
        rows = _ranks(members, below, beside, middles[:, 1], boxes[:, 3])
        columns = _ranks(members, beside, below, middles[:, 0], boxes[:, 2])
        row_count, column_count = max(rows.values()), max(columns.values())
        # Boxes that merely lie near each other leave most places of their grid unfilled.
        if min(row_count, column_count) > 1 and len(members) > 0.55 * row_count * column_count:
            tables += 1
            for label in members:
                region = _outline(labels, label, boxes[label].tolist(), scale, tilt_rad)
                cells.append(Cell(tables, rows[label], columns[label], region))
    return cells


def without_squared_paper(cells: list[Cell], writing: list[Region]) -> list[Cell]:
    """Keep the tables whose cells are written in and not over, and number them afresh."""
    kept: list[Cell] = []
    for _, group in groupby(cells, key=lambda cell: cell.table):
        table = list(group)
        homes = (
            (region, next((cell.region for cell in table if cell.region.covers(region)), None)) for region in writing
        )
        fits = [one.height < 1.05 * home.height and one.width < 1.3 * home.width for one, home in homes if home]
        if sum(fits) > max(0.7 * len(fits), _LEAST_FILLED * len(table)):
            number = kept[-1].table + 1 if kept else 1
            kept += [cell._replace(table=number) for cell in table]
    return kept


def _neighbours(labels: NDArray[np.int32], reach: float) -> set[tuple[int, int]]:
    """Return the pairs of cells in which the second comes next to the right, along most of their shared side."""
    ys, xs = np.nonzero(labels)
    found = labels[ys, xs].astype(np.int64)
    steps = np.flatnonzero((np.diff(ys) == 0) & (np.diff(found) != 0) & (np.diff(xs) <= reach))
    base = int(labels.max()) + 1
    pairs, contacts = np.unique(found[steps] * base + found[steps + 1], return_counts=True)
    firsts, seconds = np.divmod(pairs, base)
    # On a tilted page a cell also grazes its neighbour's neighbour, over a few pixels only.
    most_out, most_in = np.zeros(base, int), np.zeros(base, int)
    np.maximum.at(most_out, firsts, contacts)
    np.maximum.at(most_in, seconds, contacts)
    solid = contacts >= 0.6 * np.minimum(most_out[firsts], most_in[seconds])
    return set(zip(firsts[solid].tolist(), seconds[solid].tolist(), strict=True))


def _groups(pairs: set[tuple[int, int]]) -> list[list[int]]:
    """Return the sets of cells that the pairs connect."""
    group_of: dict[int, list[int]] = {}
    for first, second in sorted(pairs):
        one, other = group_of.setdefault(first, [first]), group_of.setdefault(second, [second])
        if one is not other:
            one += other
            group_of |= dict.fromkeys(other, one)
    return list({id(group): group for group in group_of.values()}.values())


def _ranks(
    members: list[int],
    after: set[tuple[int, int]],
    level: set[tuple[int, int]],
    places: NDArray[np.float64],
    sizes: NDArray[np.int32],
) -> dict[int, int]:
    """Number cells along one axis by counting neighbours, which perspective and curled paper do not upset."""
    own = set(members)
    # Level cells of like size share a number, even where one's earlier neighbours were missed.
    alike = {(a, b) for a, b in level if a in own and 0.67 < sizes[a] / sizes[b] < 1.5}
    bands = _groups(alike | {(label, label) for label in members})
    earlier = defaultdict(list)
    for first, second in after:
        earlier[second].append(first)
    ranks: dict[int, int] = {}
    for band in sorted(bands, key=lambda labels: places[labels].mean()):
        rank = 1 + max((ranks.get(first, 0) for label in band for first in earlier[label]), default=0)
        ranks |= dict.fromkeys(band, rank)
    return ranks


def _outline(labels: NDArray[np.int32], label: int, box: list[int], scale: float, tilt_rad: float) -> Region:
    """Return a cell's rectangle, with the inset that the map leaves around it put back."""
    left, top, columns, rows, _ = box
    ys, xs = np.nonzero(labels[top : top + rows, left : left + columns] == label)
    cos, sin = math.cos(tilt_rad), math.sin(tilt_rad)
    width, height = float(np.ptp(xs * cos + ys * sin)) + 1, float(np.ptp(ys * cos - xs * sin)) + 1
    inset = max(0.8, 0.17 * min(width, height))
    x, y = left + float(xs.mean()) + 0.5, top + float(ys.mean()) + 0.5
    return Region(x / scale, y / scale, (width + 2 * inset) / scale, (height + 2 * inset) / scale, tilt_rad)
