"""Mends what the reader found on a sheet: adds, deletes, splits, joins and moves numbers.

Each function stores one step, and returns the position of the row to look at next.
"""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from inkdigit.core.errors import UsageError
from inkdigit.reading.results import Result
from inkdigit.review.checks import as_meant
from inkdigit.review.geometry import Patch, overlaps
from inkdigit.review.job import Change, Job
from inkdigit.review.pictures import cut
from inkdigit.review.sheets import GridCell, cell_at, cell_of, in_cell

if TYPE_CHECKING:
    from inkdigit.reading.reader import Reader

MAX_CELL_NUMBER = 10_000
_SMALLEST_SIDE_PX = 4


def add(job: Job, position: int, patch: Patch, reader: "Reader") -> int:
    """Read a box that was drawn on the sheet of `position`. The new row is unsure until it has been checked."""
    others = [entry.corrected() for entry in job.sheet(position).values()]
    if not job.entry(position).read.field:
        return _replace(job, position, [], [(patch, cell_at(patch, others))], reader)
    if covered := next((row for row in others if overlaps(row.box, patch.bounds())), None):
        raise UsageError(f"this is the box of {covered.field}; click it, and type its value")
    names = (f"added {number}" for number in range(1, len(others) + 2))
    name = next(name for name in names if all(row.field != name for row in others))
    return _replace(job, position, [], [(patch, GridCell(name))], reader)


def delete(job: Job, position: int) -> int:
    """Delete a number that is none. A template's field stays, and is recorded as empty."""
    job.apply([Change("value" if _is_a_field(job, position) else "delete", position)])
    return position


def split(job: Job, position: int, share: float, reader: "Reader") -> int:
    """Cut a box in two, with `share` of its width on the left, and read both sides."""
    row = _loose_row(job, position)
    others = [entry.read for entry in job.sheet(position).values()]
    halves = [(half, cell_at(half, others)) for half in Patch.of(row).split(share)]
    halves = [(half, cell if cell.table else cell_of(row)) for half, cell in halves]
    return _replace(job, position, [position], halves, reader)


def join(job: Job, position: int, other: int, reader: "Reader") -> int:
    """Read two boxes as one number, in the cell of the first."""
    first, second = _loose_row(job, position), _loose_row(job, other)
    if other == position or other not in job.sheet(position):
        raise UsageError("choose another number on the same sheet")
    whole = Patch.of(first).joined(Patch.of(second))
    return _replace(job, position, [position, other], [(whole, cell_of(first if first.table else second))], reader)


def move(job: Job, position: int, target: GridCell) -> int:
    """File a value under another cell. A value that is there already takes its old place."""
    sheet, source = job.sheet(position), cell_of(job.entry(position).read)
    if not target.field:
        _check_cell(target)
    occupants = [other for other, entry in sheet.items() if cell_of(entry.read) == target and other != position]
    if target == source or (source.field and not occupants):
        raise UsageError("choose another field of this sheet" if source.field else "choose another cell")
    changes = [Change("move", position, details={"from": source, "to": target})]
    for other in occupants:
        if not source.field and sheet[other].corrected().status == "blank":
            changes.append(Change("delete", other))
        else:
            changes.append(Change("move", other, details={"from": target, "to": source}))
    job.apply(changes)
    return position


def cell_with(job: Job, position: int, other: int) -> GridCell:
    """Return the cell or field that holds `other`, a row on the sheet of `position`."""
    entry = job.sheet(position).get(other)
    if entry is None or not (entry.read.field or entry.read.table):
        raise UsageError("choose a cell of a table, or a field, on the same sheet")
    return cell_of(entry.read)


def fill(job: Job, position: int, cell: GridCell, text: str) -> int:
    """Type a value into a cell that has no row, on the sheet of `position`."""
    _check_cell(cell)
    if job.entry(position).read.field or any(cell_of(entry.read) == cell for entry in job.sheet(position).values()):
        raise UsageError("this cell has been filled meanwhile")
    addition = _addition(job, position, in_cell(Result(status="unsure"), cell))
    return job.apply([addition, Change("value", position, as_meant(text), added=addition.added)])[0]


def confirm(job: Job, positions: Sequence[int]) -> None:
    """Confirm the readings of many rows in one step. Those that have been checked meanwhile stay as they are."""
    entries = {position: job.entry(position) for position in positions}
    if changes := [Change("value", position, one.read.text) for position, one in entries.items() if not one.value]:
        job.apply(changes)


def _replace(job: Job, position: int, old: list[int], new: list[tuple[Patch, GridCell]], reader: "Reader") -> int:
    """Delete the rows `old` and any empty ones in the new cells, and add the `new` ones."""
    cells = {cell for _, cell in new if cell.table}
    sheet = job.sheet(position)
    empty = [other for other, entry in sheet.items() if cell_of(entry.read) in cells and not entry.corrected().text]
    deletions = [Change("delete", other) for other in dict.fromkeys(old + empty)]
    additions = [_addition(job, position, in_cell(_read(job, position, patch, reader), cell)) for patch, cell in new]
    return job.apply(deletions + additions)[len(deletions)]


def _read(job: Job, position: int, patch: Patch, reader: "Reader") -> Result:
    from inkdigit.reading.recognition.judge import judge

    if min(patch.width, patch.height) < _SMALLEST_SIDE_PX:
        raise UsageError("the box is too small to hold a number")
    evidence = reader.examine(np.asarray(cut(job.page(position), patch)))
    turn_deg = 90 * round(patch.upright_deg / 90)
    return replace(
        judge(evidence, None, max_error=0.0),
        status="unsure",
        reason="its box was drawn in review, and it has not been checked",
        box=patch.bounds(),
        turn_deg=turn_deg % 360,
        tilt_deg=round(turn_deg - patch.upright_deg, 2),
    )


def _addition(job: Job, position: int, row: Result) -> Change:
    details = {"row": row.to_dict(), "layout": job.ledger.layout_of(job.ledger.sheet_of[position])}
    return Change("add", position, row.text, details, added=secrets.token_hex(8))


def _is_a_field(job: Job, position: int) -> bool:
    return position < len(job.results) and bool(job.results[position].field)


def _loose_row(job: Job, position: int) -> Result:
    entry = job.entry(position)
    if entry.read.field:
        raise UsageError("a template's boxes are changed in the template; here, type the value of each field")
    if entry.is_deleted or entry.read.box is None:
        raise UsageError("this row has no box")
    return entry.read


def _check_cell(cell: GridCell) -> None:
    if cell.field or not all(type(number) is int and 1 <= number <= MAX_CELL_NUMBER for number in cell[1:]):
        raise UsageError(f"tables, rows and columns count from 1 to the limit of {MAX_CELL_NUMBER:,}")
