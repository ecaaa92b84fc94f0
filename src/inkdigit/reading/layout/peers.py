"""Lets the other cells of a table say what kind of writing a cell holds: a column is mostly of one kind."""

from dataclasses import replace
from statistics import fmean

from inkdigit.core.calibration import log_odds, logistic
from inkdigit.reading.layout.items import Placed
from inkdigit.reading.layout.tables import Table
from inkdigit.reading.thresholds import LETTER_COLUMN, NUMBER_AMONG_WORDS, PEERS_WEIGHT

_ALIKE = 1.35  # the ratio of heights within which two items may be in one hand or typeface
_STILL_READ = 0.35  # the least chance that a column of words leaves to a number in it
_NEAREST = 12  # rows up and down


def like_their_peers(table: Table) -> Table:
    """Return the table with each item's chances of being a number and of being print drawn towards its peers'."""
    grid = [table.cells(row) for row in table.rows]

    def drawn(item: Placed, row: int, column: int) -> Placed:
        above = [other for cells in grid[max(0, row - _NEAREST) : row] for other in cells[column]]
        below = [other for cells in grid[row + 1 : row + _NEAREST] for other in cells[column]]
        # The first of a column may be its heading, which is like its row and unlike its column.
        peers = [
            other
            for other in (above + below if above else table.rows[row].items)
            if other is not item and other.region.mark < 0.5
        ]
        alike = [other for other in peers if 1 / _ALIKE < other.height / item.height < _ALIKE]
        number = _drawn(item.region.number, [other.region.number for other in peers] if item.region.mark < 0.5 else [])
        number = max(number, _STILL_READ * item.is_number)
        if item.is_lone_digit and len(peers) > 2 and fmean(map(_is_a_letter, peers)) > LETTER_COLUMN:
            number = min(number, NUMBER_AMONG_WORDS)  # o, l and S are letters here
        printed = _drawn(item.region.printed, [other.region.printed for other in alike])
        return item._replace(region=replace(item.region, number=number, printed=printed))

    rows = [
        row._replace(items=[drawn(item, index, column) for column, cell in enumerate(cells) for item in cell])
        for index, (row, cells) in enumerate(zip(table.rows, grid, strict=True))
    ]
    return replace(table, rows=rows)


def _is_a_letter(item: Placed) -> bool:
    return not item.is_number and item.is_handwritten and item.width < 2 * item.height


def _drawn(chance: float, others: list[float]) -> float:
    return logistic(log_odds(chance) + PEERS_WEIGHT * (2 * fmean(others) - 1)) if len(others) > 2 else chance
