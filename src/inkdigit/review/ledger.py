"""Which corrections stand for which rows, and what each row comes to under them."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from inkdigit.reading.arrangement import by_page
from inkdigit.reading.results import Alternative, Result, Status
from inkdigit.review.geometry import Patch, overlaps
from inkdigit.review.matching import NO_MATCH, Match
from inkdigit.review.sheets import GridCell, cell_at, cell_of, in_cell
from inkdigit.review.store import Correction

ILLEGIBLE = "?"
State = Status | Literal["checked", "disputed", "deleted"]  # disputed: checked, but it breaks a rule


class Entry(NamedTuple):
    """A row under review."""

    read: Result  # as it was read, but in the cell to which it was moved
    value: Correction | None = None  # what a person says it holds
    is_deleted: bool = False
    objections: tuple[str, ...] = ()  # the rules and sums that it breaks
    overruled: tuple[str, ...] = ()  # those that a person has seen, and let pass

    @property
    def state(self) -> State:
        """What the page shows it as."""
        if self.is_deleted:
            return "deleted"
        if self.value:
            return "disputed" if self.objections else "checked"
        return "unsure" if self.objections else self.read.status

    def corrected(self) -> Result:
        """Return the row as it is exported."""
        row, reasons = self.read, [self.read.reason]
        if self.value:
            text = self.value.text
            row = replace(row, text=text, character_confidences=(), alternatives=())
            if ILLEGIBLE in text:
                return replace(row, confidence=0.0, status="unsure", reason="illegible in review")
            empty: Status = "word" if row.status == "word" else "blank"
            row = replace(row, confidence=1.0, status="ok" if text else empty)
            before = self.read.text or "empty"
            reasons = ["confirmed in review" if text == self.read.text else f"corrected in review from {before}"]
            reasons = ["added in review"] if self.value.added else reasons
        elif not (self.objections or self.overruled):
            return row
        reasons = [*self.objections, *reasons, *(f"kept in review although {one}" for one in self.overruled)]
        reason = " | ".join(dict.fromkeys(filter(None, reasons)))
        return replace(row, status="unsure" if self.objections else row.status, reason=reason)


class Ledger:
    """Rows count from 0, and added ones follow those that were read. A sheet is known by its first row's position."""

    def __init__(self, results: Sequence[Result]) -> None:
        self.rows = list(results)
        self.sheets: dict[int, list[int]] = {}
        self.sheet_of: list[int] = []
        for page in by_page(results):
            first = len(self.sheet_of)
            self.sheets[first] = list(range(first, first + len(page)))
            self.sheet_of += [first] * len(page)
        self.corrections: dict[int, Correction] = {}  # all that stand in the store, by id
        self.applied: dict[int, int] = {}  # id -> position, oldest first
        self.keys: dict[int, str] = {}  # of the added rows, by position
        self._added: dict[str, int] = {}
        self._ids: dict[int, list[int]] = {}  # that bear on each position, oldest first
        self._unplaced: set[int] = set()

    def enter(self, id_: int, correction: Correction, match: Match) -> list[int]:
        """Attach a correction to its rows, and return their positions."""
        if correction.kind == "add" and match.is_certain and correction.added not in self._added:
            self._append(correction, self.sheet_of[match.positions[0]])
        if correction.added:
            match = Match([self._added[correction.added]], True) if correction.added in self._added else NO_MATCH
        self.corrections[id_] = correction
        for position in match.positions:
            self._ids.setdefault(position, []).append(id_)
        if match.is_certain:
            self.applied[id_] = match.positions[0]
        elif not match.positions:
            self._unplaced.add(id_)
        return match.positions

    def remove(self, id_: int) -> None:
        """Forget a correction that has been undone."""
        del self.corrections[id_]
        self.applied.pop(id_, None)
        self._unplaced.discard(id_)
        for ids in self._ids.values():
            if id_ in ids:
                ids.remove(id_)

    def layout_of(self, sheet: int) -> int:
        """Return a checksum of the boxes and cells that were read on a sheet."""
        read = (self.rows[position] for position in self.sheets[sheet] if position not in self.keys)
        return zlib.crc32(repr([(row.box and [*row.box], row.table, row.row, row.column) for row in read]).encode())

    def entries(self, sheet: int) -> dict[int, Entry]:
        """Return the rows of a sheet by their positions."""
        entries = {position: self._entry(position) for position in self.sheets[sheet]}
        added = [position for position, entry in entries.items() if position in self.keys and not entry.is_deleted]
        layout = self.layout_of(sheet) if added else None
        for position in added:
            if self.corrections[self._ids[position][0]].details["layout"] != layout:
                entries |= self._reconciled(entries[position], entries)
        # The row that stands for an empty page gives way to a number.
        if added and entries[sheet].read.box is None and not entries[sheet].read.field:
            entries[sheet] = entries[sheet]._replace(is_deleted=entries[sheet].read.status == "blank")
        return entries

    def headings(self) -> Iterator[tuple[int, Correction]]:
        """Yield each name that was given to a column, with its sheet, oldest first."""
        for id_, position in self.applied.items():
            if self.corrections[id_].kind == "heading":
                yield self.sheet_of[position], self.corrections[id_]

    def unapplied(self) -> list[Correction]:
        """Return the corrections that have no row, or whose rows have not been checked since they changed."""
        doubted = {ids[-1] for ids in self._ids.values() if ids and ids[-1] not in self.applied}
        latest = {}
        for one in (self.corrections[id_] for id_ in sorted(self._unplaced | doubted)):
            column = (one.details["table"], one.details["column"]) if one.kind == "heading" else None
            latest[one.added or (one.file, one.picture.sha256, one.page, one.field, one.box, column)] = one
        return list(latest.values())

    def _append(self, correction: Correction, sheet: int) -> None:
        first = self.rows[sheet]
        row = replace(Result.from_dict(correction.details["row"]), file=first.file, page=first.page, form=first.form)
        if row.box and not row.field and correction.details["layout"] != self.layout_of(sheet):
            row = in_cell(row, cell_at(Patch.of(row), [self.rows[position] for position in self.sheets[sheet]]))
        self._added[correction.added], self.keys[len(self.rows)] = len(self.rows), correction.added
        self.sheets[sheet].append(len(self.rows))
        self.sheet_of.append(sheet)
        self.rows.append(row)

    def _entry(self, position: int) -> Entry:
        row, value, is_deleted = self.rows[position], None, position in self.keys
        doubted = None
        for id_ in self._ids.get(position, ()):
            correction = self.corrections[id_]
            if id_ not in self.applied:
                value, doubted = None, correction
            elif correction.kind == "value":
                value, doubted = correction, None
            elif correction.kind == "move":
                before, after = GridCell(*correction.details["from"]), GridCell(*correction.details["to"])
                if cell_of(row) == before:
                    row = in_cell(row, after)
                elif cell_of(row) != after:  # the table has been numbered differently since
                    value, doubted = None, correction
            elif correction.kind != "heading":
                is_deleted = correction.kind == "delete"
        return Entry(_doubting(row, doubted) if doubted else row, value, is_deleted)

    def _reconciled(self, added: Entry, entries: dict[int, Entry]) -> dict[int, Entry]:
        """The reader may since have found the number that was added. It must not be there twice, unremarked."""
        changed = {}
        for position, entry in entries.items():
            row = entry.read
            is_in_cell = row.table and cell_of(row) == cell_of(added.read)
            if position in self.keys or entry.is_deleted or not (is_in_cell or overlaps(row.box, added.read.box)):
                continue
            if not row.field and entry.corrected().text in ("", added.corrected().text):
                changed[position] = entry._replace(is_deleted=True)
            elif not entry.value:
                changed[position] = entry._replace(read=_unsure(row, "a number was added here in an earlier review"))
        return changed


def _doubting(row: Result, earlier: Correction) -> Result:
    """Return a row that may contradict a correction of earlier results."""
    if earlier.kind != "value":
        done = "deleted" if earlier.kind == "delete" else "moved"
        return _unsure(row, f"a number here was {done} before its box, table or picture changed")
    if earlier.text == row.text:
        return row
    others = (other for other in row.alternatives if other.text != earlier.text)
    row = replace(row, alternatives=(Alternative(earlier.text, 0.0), *others))
    return _unsure(row, f"this was corrected to {earlier.text or 'empty'} before its box or picture changed")


def _unsure(row: Result, reason: str) -> Result:
    return replace(row, status="failed" if row.status == "failed" else "unsure", reason=reason)
