"""Finds the tables that have rules between their columns. Rows come from rules, or else from lines."""

from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise
from statistics import median_low

import numpy as np

from inkdigit.reading.layout.items import Placed
from inkdigit.reading.layout.lines import Line, columns_of, lines_of, row_lines
from inkdigit.reading.layout.rulings import Rule, boundaries
from inkdigit.reading.layout.tables import Table, TableRow, groups_of, rows_of, walls_between
from inkdigit.reading.thresholds import (
    COLUMN_RULE_SHARE,
    MOST_BOXES,
    NARROWEST_CELL,
    ROW_RULE_SHARE,
    SAME_RULE,
    TALL_BAND,
)

_TOUCHING = 0.8  # heights of the writing between two rules that meet
_BESIDE = 8.0  # and between two rules of like extent that part the columns of one table


def ruled_tables(across: list[Rule], down: list[Rule], items: list[Placed], unit: float) -> list[Table]:
    """Return the tables that hold a number. No item is in two of them."""
    tables, free = [], set(items)
    frames = sorted(
        _frames(across, down, unit), key=lambda frame: max(r.end for r in frame[1]) - min(r.start for r in frame[1])
    )
    for level, plumb in frames:  # the smallest first, since a border around the page holds everything
        for edges in _sections(level, plumb, unit):
            table = _table(edges, level, plumb, [item for item in items if item in free], unit)
            if table:
                tables.append(table)
                free -= {item for row in table.rows for item in row.items}
    return tables


def _frames(across: list[Rule], down: list[Rule], unit: float) -> Iterator[tuple[list[Rule], list[Rule]]]:
    """Yield the sets of rules that meet, or that run side by side."""
    (y, left, right), (x, top, bottom) = (np.array(rules).reshape(-1, 3).T for rules in (across, down))
    slack = _TOUCHING * unit
    meet = (
        (left - slack < x[:, None])
        & (x[:, None] < right + slack)
        & (top[:, None] - slack < y)
        & (y < bottom[:, None] + slack)
    )
    shared = np.minimum(bottom, bottom[:, None]) - np.maximum(top, top[:, None])
    longer = np.maximum(bottom - top, (bottom - top)[:, None])
    beside = (shared > 0.7 * longer) & (shared > 3 * unit) & (abs(x - x[:, None]) < _BESIDE * unit)
    pairs = [*(np.argwhere(meet) + np.array((0, len(down)))).tolist(), *np.argwhere(beside).tolist()]
    for group in groups_of(len(down) + len(across), pairs):
        if plumb := [down[index] for index in group if index < len(down)]:
            yield [across[index - len(down)] for index in group if index >= len(down)], plumb


def _sides(level: list[Rule], plumb: list[Rule]) -> tuple[float, float]:
    places = [rule.at for rule in plumb] + [end for rule in level for end in rule[1:]]
    return min(places), max(places)


def _sections(level: list[Rule], plumb: list[Rule], unit: float) -> list[list[float]]:
    """Cut a frame where its columns change, and return the edges of the bands of each part."""
    left, right = _sides(level, plumb)
    nearest = NARROWEST_CELL * unit
    ends = [Rule(y, left, right) for y in (min(rule.start for rule in plumb), max(rule.end for rule in plumb))]
    sections: list[list[float]] = []
    known: list[float] = []
    for top, bottom in pairwise(boundaries([*level, *ends], left, right + 1, ROW_RULE_SHARE, nearest)):
        walls = [x for x in boundaries(plumb, top, bottom, 0.5, nearest) if left + nearest < x < right - nearest]
        if not walls:
            continue
        shared = sum(any(abs(x - other) < 1.5 * SAME_RULE * unit for other in known) for x in walls)
        # A heading or a total may span columns, but a tall band that has lost most of them is something else.
        is_alike = shared > 0.6 * min(len(walls), len(known)) and (
            3 * len(walls) > len(known) or bottom - top < 5 * unit
        )
        if sections and is_alike and top - sections[-1][-1] < 3 * unit:
            sections[-1] += [top, bottom] if top > sections[-1][-1] else [bottom]
            known = max(known, walls, key=len)
        else:
            sections.append([top, bottom])
            known = walls
    return sections


def _table(edges: list[float], level: list[Rule], plumb: list[Rule], items: list[Placed], unit: float) -> Table | None:
    top, bottom, nearest = edges[0], edges[-1], NARROWEST_CELL * unit
    level = [rule for rule in level if top - nearest < rule.at < bottom + nearest]
    walls = boundaries(plumb, top, bottom, COLUMN_RULE_SHARE, nearest)
    if not walls:
        return None
    items = [item for item in items if top < item.y < bottom]
    walls = _with_open_sides(walls, level, items, unit)
    bands: list[Line] = [[] for _ in edges[1:]]
    for item in items:
        if walls[0] < item.x < walls[-1]:
            bands[bisect(edges, item.y) - 1].append(item)
    usual = median_low(lower - upper for upper, lower in pairwise(edges))
    rows: list[TableRow] = []
    for band, (upper, lower) in zip(bands, pairwise(edges), strict=True):
        lines = row_lines(band)
        numbered = [line for line in lines if any(item.is_number for item in line)]
        is_crowded = sum(len({bisect(walls, item.x) for item in line if item.is_number}) > 2 for line in numbered) > 1
        is_tall = is_crowded or len(bands) < 4 or lower - upper > TALL_BAND * usual
        if is_tall and len(numbered) > (1 if any(item.is_handwritten for item in band) else 2):
            rows += rows_of(lines, upper, lower, unit)
        elif band or lower - upper > 0.5 * usual:  # not the gap between two boxes
            rows.append(TableRow(upper, lower, sorted(band, key=lambda item: item.x)))
    table = Table(rows, walls)
    table = Table(rows, sorted([*walls, *_unruled_walls(table)]))
    has_a_number = any(item.is_number for row in rows for item in row.items)
    return table if has_a_number and len(rows) > 1 and len(table.walls) > 2 and not _is_squared_paper(table) else None


def _is_squared_paper(table: Table) -> bool:
    """Many equal squares, most of them empty, with nothing in them but handwritten numbers."""
    widths, heights = np.diff(table.walls), [row.bottom - row.top for row in table.rows]
    side = np.median(widths)
    if min(len(widths), len(heights)) <= 2 * MOST_BOXES or abs(side / np.median(heights) - 1) > 0.15:
        return False
    items = [item for row in table.rows for item in row.items if item.is_solid]
    is_filled = sum(item.is_lone_digit for item in items) > 0.7 * len(widths) * len(heights)
    return not is_filled and sum(not (item.is_handwritten and item.is_number) for item in items) <= 0.15 * len(items)


def _with_open_sides(walls: list[float], level: list[Rule], items: list[Placed], unit: float) -> list[float]:
    """Add an outer column where the rows' rules run on, or where a ledger has its text beside the amounts."""
    if len(level) > 2:
        left, right = (float(np.median([rule[end] for rule in level])) for end in (1, 2))
    else:
        inside = len(lines_of(item for item in items if walls[0] - 3 * unit < item.x < walls[-1] + 3 * unit))
        before, after = [item for item in items if item.x < walls[0]], [item for item in items if item.x > walls[-1]]
        left = min(item.left for item in before) - 0.3 * unit if len(before) > max(1, inside / 2) else walls[0]
        right = max(item.right for item in after) + 0.3 * unit if len(after) > max(1, inside / 2) else walls[-1]
    return [left] * (left < walls[0] - 1.2 * unit) + walls + [right] * (right > walls[-1] + 1.2 * unit)


def _unruled_walls(table: Table) -> Iterator[float]:
    """Yield the gutters within ruled columns, where most rows have several values that stand under each other."""
    for cells in zip(*map(table.cells, table.rows), strict=True):
        filled = [
            [item for item in cell if item.is_handwritten]
            for cell in cells
            if any(item.is_number and item.is_handwritten for item in cell)
        ]
        several = [
            cell
            for cell in filled
            if len(cell) > 1 and max(item.left for item in cell) > min(item.right for item in cell)
        ]
        are_spaced_digits = all(len(cell) <= MOST_BOXES for cell in several) and sum(
            any(item.is_lone_digit for item in cell) for cell in several
        ) > 0.5 * len(several)
        if len(several) >= max(3, 0.3 * len(filled)) and not are_spaced_digits:
            columns = columns_of(item for cell in several for item in cell)
            yield from walls_between([column for column in columns if len(column) >= 0.6 * len(several)])
