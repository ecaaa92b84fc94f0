"""Finds the tables that have no rules between their columns, from numbers that stand under each other."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from inkdigit.reading.layout.items import Placed
from inkdigit.reading.layout.lines import Line, columns_of, level_of, lines_of, row_lines, span_of
from inkdigit.reading.layout.tables import Table, groups_of, rows_of, walls_between
from inkdigit.reading.thresholds import FARTHEST_ROW, FEWEST_CELLS, MOST_COLLISIONS, RAGGED, SOLID_PRESENCE

_LEAST_FILLED, _LEAST_COLUMN = 0.5, 0.12  # of the cells, and of the rows


def unruled_tables(items: list[Placed], unit: float) -> list[Table]:
    """Return the tables among writing that is in none yet. No item is in two of them."""
    faint = [item for item in items if item.region.presence <= SOLID_PRESENCE]
    items = [item for item in items if item.region.presence > SOLID_PRESENCE]
    lines = lines_of(items)
    line_of = {item: index for index, line in enumerate(lines) for item in line}
    stacks = _stacks(items)
    occupied = [{line_of[item] for item in stack} for stack in stacks]
    abreast = [
        (one, other)
        for one, other in combinations(range(len(stacks)), 2)
        if len(occupied[one] & occupied[other]) >= max(2, min(len(occupied[one]), len(occupied[other])) / 2)
    ]
    tables, taken = [], set[Placed]()
    for group in sorted(groups_of(len(stacks), abreast), key=lambda group: -sum(len(stacks[one]) for one in group)):
        numbers = [item for one in group for item in stacks[one] if item not in taken]
        indices = sorted({line_of[item] for item in numbers})
        # Two short columns line up by chance too often.
        if len(indices) >= (3 if len(group) < 3 else 2):
            free = [[item for item in line if item not in taken] for line in lines]
            table = _table(
                numbers, free[indices[0] : indices[-1] + 1], free[indices[0] - 1] if indices[0] else [], unit
            )
            if table:
                for row in table.rows:
                    row.items.extend(
                        one
                        for one in faint
                        if one not in taken
                        and row.top <= one.y < row.bottom
                        and table.walls[0] < one.x < table.walls[-1]
                    )
                    row.items.sort(key=lambda item: item.x)
                tables.append(table)
                taken |= {item for row in table.rows for item in row.items}
    return tables


def _stacks(items: list[Placed]) -> list[list[Placed]]:
    """Return the runs of two or more numbers in which each is the next thing under the one before."""
    x, y, width, height = np.array([item[:4] for item in items]).reshape(-1, 4).T

    def links() -> Iterator[tuple[int, int]]:
        for index, item in enumerate(items):
            if item.is_number:
                is_under = (y - item.y > 0.6 * item.height) & (abs(x - item.x) < (width + item.width) / 2)
                below = int(np.where(is_under, y, np.inf).argmin())
                is_near = y[below] - item.y < (FARTHEST_ROW + 1) * item.height and 0.5 < height[below] / item.height < 2
                other = items[below]
                if is_under[below] and is_near and other.is_number:
                    yield index, below

    return [[items[index] for index in group] for group in groups_of(len(items), links()) if len(group) > 1]


def _table(numbers: list[Placed], lines: list[Line], above: Line, unit: float) -> Table | None:
    left, right = min(item.left for item in numbers), max(item.right for item in numbers)
    everything = [item for line in lines for item in line]
    # Labels and remarks beside the numbers are columns too, if most lines have one.
    beside = [
        column
        for column in columns_of(item for item in everything if not left < item.x < right)
        if 2 * len(column) > len(lines)
    ]
    members = {item for column in beside for item in column} | {item for item in everything if left < item.x < right}
    body = row_lines(item for item in everything if item in members)
    columns = [
        column
        for column in columns_of(item for line in body for item in line)
        if len(column) > max(1, _LEAST_COLUMN * len(body)) or (len(body) < 5 and column[0].is_number)
    ]
    if len(columns) < (2 if len(numbers) < FEWEST_CELLS else 1):
        return None
    left, right = min(item.left for item in members) - 0.3 * unit, max(item.right for item in members) + 0.3 * unit
    heading = [item for item in above if left < item.x < right and not item.is_number]
    if 2 * len(heading) >= len(columns) and level_of(body[0]) - level_of(heading) < FARTHEST_ROW * unit:
        body.insert(0, heading)
    table = Table(rows_of(body, -np.inf, np.inf, unit), [left, *walls_between(columns), right])
    cells = [cell for row in table.rows for cell in table.cells(row)]
    collisions = sum(max(0, sum(item.is_number for item in cell) - 1) for cell in cells)
    spans = [span_of(column) for column in columns]
    collisions += sum(sum(item.left < (start + end) / 2 < item.right for start, end in spans) > 1 for item in numbers)
    is_regular = collisions <= MOST_COLLISIONS * len(numbers) and sum(map(bool, cells)) >= max(
        FEWEST_CELLS, _LEAST_FILLED * len(cells)
    )
    # A few lines of anything overlap somehow, so a short table must be well aligned.
    return table if is_regular and _raggedness(columns) < RAGGED * unit * min(2, len(body) / 3) else None


def _raggedness(columns: list[list[Placed]]) -> float:
    """Return how far numbers stray from their columns, each of which may be aligned to the left, middle or right."""
    edges = [np.array([(item.left, item.x, item.right) for item in column if item.is_number]) for column in columns]
    strays = [abs(each - each.mean(axis=0)).mean(axis=0).min() for each in edges if len(each) > 1]
    return float(np.median(strays)) if strays else np.inf
