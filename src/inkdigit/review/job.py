"""A results file together with its corrections. The results file itself is never changed.

job = Job(Path("results.csv"))
job.correct(0, "0042")
corrected = job.rows()
"""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from PIL import Image

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.folders import SUFFIXES
from inkdigit.reading.results import Result
from inkdigit.reading.results_file import load_results
from inkdigit.review.checks import Checker, as_meant
from inkdigit.review.files import PictureFiles, sha256_of
from inkdigit.review.ledger import Entry, Ledger
from inkdigit.review.matching import Match, Matcher
from inkdigit.review.rulebook import Rulebook
from inkdigit.review.sheets import cell_of, in_reading_order
from inkdigit.review.store import NO_PICTURE, Correction, Kind, Store

MAX_TEXT_LENGTH = 200
_OPEN = ("unsure", "failed", "disputed")


class Change(NamedTuple):
    """A decision that is about to be stored. With a key in `added`, it is about that row on the sheet of `position`."""

    kind: Kind
    position: int
    text: str = ""
    details: Mapping[str, Any] = MappingProxyType({})
    added: str = ""


class Job:
    """One edition of a results file, and what has been decided about its rows.

    Positions count from 0 through `results`, and go on through the rows that were added in review.
    """

    def __init__(
        self, path: Path, *, corrections: Path | None = None, pictures: Path | None = None, template: Path | None = None
    ) -> None:
        """`corrections` defaults to a file beside `path`. Relative picture names start at the folder `pictures`.

        Typed values are checked against `template`, by default the one that the results were read with.
        """
        if path.is_dir() or path.suffix.lower() in SUFFIXES:
            raise UsageError(f"{path} holds no results; read it first, with `inkdigit read` and --output results.csv")
        if pictures and not pictures.is_dir():
            raise UsageError(f"{pictures} is not a folder")
        self.path = path
        self._pictures, self._template = pictures, template
        self._stamp = _stamp(path)
        self.results = load_results(path)
        self.edition = sha256_of(path)
        self.store = Store(corrections) if corrections else Store.beside(path)
        self.files = PictureFiles(list(dict.fromkeys(result.file for result in self.results)), path, pictures)
        self.ledger = Ledger(self.results)
        self.rulebook = Rulebook(self.results, [self.files.folder, path.absolute().parent, Path.cwd()], template)
        self.checker = Checker(self.ledger, self.rulebook)
        self.history: list[int] = []  # the position of each row whose entry has changed, in order
        self._lock = threading.RLock()
        self._matcher = Matcher(self.results, self.edition, self.files)
        self._undone: list[dict[int, Correction]] = []
        self._load_corrections()

    def reopened(self) -> "Job":
        """Return the job as its files now stand."""
        job = Job(self.path, corrections=self.store.path, pictures=self._pictures, template=self._template)
        if job.ledger.corrections.keys() == self.ledger.corrections.keys():
            job._undone = list(self._undone)
        return job

    def is_outdated(self) -> bool:
        """Return whether the results or their template have been written, or another review has corrected them."""
        with self._lock:
            if (stamp := _stamp(self.path)) is None:
                return False
            ids = self.ledger.corrections
            return stamp != self._stamp or self.store.checksum() != (len(ids), sum(ids)) or self.rulebook.is_outdated()

    def correct(self, position: int, text: str, *, overrule: bool = False) -> None:
        """Store what the row says: a value, "" if it is empty, or "?" if it holds no legible number.

        A value that is no number, or that breaks a rule or a sum, leaves its row unsure unless you `overrule` that.
        """
        with self._lock:
            text, earlier = as_meant(text), self.correction(position)
            if not (overrule and earlier and earlier.text == text and earlier.step == self._last_step()):
                self.apply([Change("value", position, text)])
            if overrule and (entry := self.entry(position)).objections:
                details = {"overruled": [*entry.overruled, *entry.objections]}
                self.apply([Change("value", position, text, details)], step=self._last_step())

    def apply(self, changes: Sequence[Change], step: int | None = None) -> list[int]:
        """Store changes as one step, which is undone as a whole. Return the position of the row of each."""
        with self._lock:
            stored = self.store.add([self._correction_for(change) for change in changes], step)
            positions = [
                self.ledger.enter(id_, correction, Match([correction.position], is_certain=True))[0]
                for id_, correction in stored.items()
            ]
            self._undone.clear()
            self.history += self.checker.update(positions)
            return positions

    def undo(self) -> int | None:
        """Take back the latest step, and return the position of its first row. Return None if there is none."""
        with self._lock:
            if (step := self._last_step()) is None:
                return None
            undone = {id_: one for id_, one in self.ledger.corrections.items() if one.step == step}
            positions = [self.ledger.applied[id_] for id_ in undone if id_ in self.ledger.applied]
            self.store.mark_undone(undone, True)
            for id_ in undone:
                self.ledger.remove(id_)
            self._undone.append(undone)
            self.history += self.checker.update(positions)
            return positions[0]

    def redo(self) -> int | None:
        """Make the step that was last undone again, and return the position of its last row, if there is one."""
        with self._lock:
            if not self._undone:
                return None
            self.store.mark_undone(self._undone[-1], False)
            positions = self._enter(self._undone.pop())
            return positions[-1] if positions else None

    def entry(self, position: int) -> Entry:
        """Return a row with all that has been decided about it."""
        if not 0 <= position < len(self.ledger.rows):
            raise UsageError(f"{self.path} has no row {position}")
        return self.checker.entry(position)

    def sheet(self, position: int) -> dict[int, Entry]:
        """Return the rows on the sheet of `position` that have not been deleted."""
        entries = {other: self.entry(other) for other in self.ledger.sheets[self.ledger.sheet_of[position]]}
        return {other: entry for other, entry in entries.items() if not entry.is_deleted}

    def correction(self, position: int) -> Correction | None:
        """Return the value that stands for a row."""
        return self.entry(position).value

    def row(self, position: int) -> Result:
        """Return a row with its correction applied."""
        return self.entry(position).corrected()

    def rows(self) -> list[Result]:
        """Return the corrected table, in the order of the results, with added rows in their places."""
        return [row for sheet in self.ledger.sheets for row in self.sheet_rows(sheet)]

    def sheet_rows(self, sheet: int) -> list[Result]:
        """Return the corrected rows of one sheet, which are at least one."""
        read = self.ledger.rows
        rows = {position: entry.corrected() for position, entry in self.sheet(sheet).items()}
        placed = [at for at, row in rows.items() if at >= len(self.results) or cell_of(row) != cell_of(read[at])]
        if placed and read[sheet].field:
            order = {read[position].field: position for position in self.ledger.sheets[sheet]}
            return sorted(rows.values(), key=lambda row: order[row.field])
        if placed:
            others = [rows.pop(position) for position in placed]
            return in_reading_order(list(rows.values()), others)
        empty = Result(status="blank", confidence=1.0, reason="every number was deleted in review")
        return list(rows.values()) or [replace(empty, file=read[sheet].file, page=read[sheet].page)]

    def page(self, position: int) -> Image.Image:
        """Return the page that a row was read from."""
        row = self.ledger.rows[position]
        return self.files.page(row.file, row.page)

    def decode_first_page(self) -> None:
        """Have the first page to check ready before it is asked for. Any error comes again when it is."""
        with suppress(InkdigitError, OSError, StopIteration):
            self.page(next(self.to_check()))

    def to_check(self) -> Iterator[int]:
        """Yield the positions of the rows that are unsure or failed and unchecked, or that break a rule as typed."""
        return (position for position in range(len(self.ledger.rows)) if self.entry(position).state in _OPEN)

    def _load_corrections(self) -> None:
        known = self.store.page_hashes()
        self.files.page_hashes.update(known)
        self._enter(self.store.load())
        self.history.clear()
        if new := {page: sha256 for page, sha256 in self.files.page_hashes.items() if page not in known}:
            with suppress(InkdigitError):  # a file that cannot be written can still be exported from
                self.store.add_page_hashes(new)

    def _enter(self, corrections: dict[int, Correction]) -> list[int]:
        matches = (self.ledger.enter(id_, one, self._matcher.match(one)) for id_, one in corrections.items())
        positions = [position for match in matches for position in match]
        self.history += self.checker.update(positions)
        return positions

    def _last_step(self) -> int | None:
        id_ = next(reversed(self.ledger.applied), None)
        return None if id_ is None else self.ledger.corrections[id_].step

    def _correction_for(self, change: Change) -> Correction:
        kind, position, text, details, added = change
        self.entry(position)
        if len(text) > MAX_TEXT_LENGTH or not text.isprintable():
            raise UsageError(f"a correction is one line, within the limit of {MAX_TEXT_LENGTH} characters")
        row = Result.from_dict(details["row"]) if kind == "add" else self.ledger.rows[position]
        if kind != "heading":
            added = added or self.ledger.keys.get(position, "")
        if added or kind == "heading":
            position = self.ledger.sheet_of[position]
        file, page = self.results[position].file, self.results[position].page
        picture, page_sha256 = self.files.as_seen(file, page) if file else (NO_PICTURE, "")
        place = (self.edition, position, file, picture, page, row.field, row.box)
        return Correction(*place, row.text, text, kind, page_sha256, added, dict(details))


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
