"""Fits a number that was added or moved in among the others of its sheet: finds its cell and its line."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from inkdigit.reading.results import Result
from inkdigit.review.geometry import Patch

# A photographed table bends, so a neighbour that is far along its row or column says less than a near one.
_DRIFT = 0.05
_REACH = 0.6  # how far off a neighbour's middle may be, as a share of the larger of the two


class GridCell(NamedTuple):
    """What a value is filed under: a form's field, a place in a table, both or neither."""

    field: str = ""
    table: int | None = None
    row: int | None = None
    column: int | None = None


def cell_of(row: Result) -> GridCell:
    """Return what `row` is filed under."""
    return GridCell(row.field, row.table, row.row, row.column)


def in_cell(row: Result, cell: GridCell) -> Result:
    """Return `row` filed under `cell`."""
    if cell.field != row.field:  # what one field's type and list made of it does not hold in another
        row = replace(row, type="", value="", listed=())
    return replace(row, field=cell.field, table=cell.table, row=cell.row, column=cell.column)


def cell_at(patch: Patch, sheet: Sequence[Result]) -> GridCell:
    """Return the cell of a table in whose row and column `patch` lies, if there is one."""
    cells = [row for row in sheet if row.table and row.box]
    beside = _in_line(patch, cells)
    above = _nearest(patch, cells, lambda offset: offset, lambda one: one.width)
    if beside and above and beside.table == above.table:
        return GridCell("", beside.table, beside.row, above.column)
    return GridCell()


def in_reading_order(read: Sequence[Result], placed: Sequence[Result]) -> list[Result]:
    """Return the rows of a sheet without a template, with those that a person has `placed` among those `read`."""
    lines: list[list[Result]] = []
    for row in read:
        if not lines or row.line != lines[-1][0].line:
            lines.append([])
        lines[-1].append(row)
    for row in placed:
        line = _line_of(row, lines)
        if line is None:
            lines.insert(sum(_comes_before(others[0], row, downwards=True) for others in lines), line := [])
        line.insert(sum(_comes_before(other, row, downwards=False) for other in line), row)
    return [replace(row, line=number) for number, line in enumerate(lines, 1) for row in line]


def _line_of(row: Result, lines: list[list[Result]]) -> list[Result] | None:
    others = [other for line in lines for other in line]
    if row.table:
        neighbour = next((other for other in others if (other.table, other.row) == (row.table, row.row)), None)
    else:
        neighbour = row.box and _in_line(Patch.of(row), [other for other in others if other.box])
    return next((line for line in lines if any(other is neighbour for other in line)), None)


def _comes_before(one: Result, other: Result, *, downwards: bool) -> bool:
    if one.table and one.table == other.table:
        return (one.row or 0, one.column or 0) <= (other.row or 0, other.column or 0)
    if not (one.box and other.box):
        return True
    offset = Patch.of(one).offset_of(Patch.of(other).middle)
    return (offset.imag if downwards else offset.real) > 0


def _in_line(patch: Patch, rows: Sequence[Result]) -> Result | None:
    return _nearest(patch, rows, lambda offset: offset * 1j, lambda one: one.height)


def _nearest(
    patch: Patch, rows: Sequence[Result], turned: Callable[[complex], complex], size: Callable[[Patch], float]
) -> Result | None:
    """Return the row that is best lined up with `patch`. Once `turned`, an offset's real part is its misalignment."""
    misfits = {}
    for index, other in enumerate(map(Patch.of, rows)):
        offset = turned(patch.offset_of(other.middle))
        if abs(offset.real) < _REACH * max(size(patch), size(other)):
            misfits[index] = abs(offset.real) + _DRIFT * abs(offset.imag)
    return rows[min(misfits, key=misfits.__getitem__)] if misfits else None
