"""What a table is: rows of writing between column boundaries, on the flattened page."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from inkdigit.reading.layout.items import Placed
from inkdigit.reading.layout.lines import Line, level_of, span_of


class TableRow(NamedTuple):
    """A band of a table, and the writing in it."""

    top: float
    bottom: float
    items: Line


@dataclass(frozen=True)
class Table:
    """Rows, and the boundaries of the columns, with the outer ones."""

    rows: list[TableRow]
    walls: list[float]

    def column_at(self, x: float) -> int:
        """Return the column, counted from 0, that holds this place or is nearest to it."""
        return bisect(self.walls, x, 1, len(self.walls) - 1) - 1

    def cells(self, row: TableRow) -> list[Line]:
        """Return the writing in each cell of a row."""
        cells: list[Line] = [[] for _ in self.walls[1:]]
        for item in row.items:
            cells[self.column_at(item.x)].append(item)
        return cells


def rows_of(lines: list[Line], top: float, bottom: float, unit: float) -> list[TableRow]:
    """Return a row for each line. It reaches halfway to its neighbours, but not over empty paper."""
    levels = [level_of(line) for line in lines]
    edges = [top, *((upper + lower) / 2 for upper, lower in pairwise(levels)), bottom]
    return [
        TableRow(max(above, level - unit), min(below, level + unit), line)
        for line, level, (above, below) in zip(lines, levels, pairwise(edges), strict=True)
    ]


def walls_between(columns: list[list[Placed]]) -> list[float]:
    """Return the middles of the gutters between columns."""
    return sorted((before[1] + after[0]) / 2 for before, after in pairwise(map(span_of, columns)))


def groups_of(count: int, pairs: Iterable[Sequence[int]]) -> list[list[int]]:
    """Return the sets of numbers below `count` that the pairs connect."""
    group_of = [[member] for member in range(count)]
    for first, second in pairs:
        one, other = sorted((group_of[first], group_of[second]), key=len)
        if one is not other:
            other += one
            for member in one:
                group_of[member] = other
    return [sorted(group) for group in {id(group): group for group in group_of}.values()]
