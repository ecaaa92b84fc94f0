"""A results file together with its corrections. The results file itself is never changed.

job = Job(Path("results.csv"))
job.correct(0, "0042")
corrected = job.rows()
"""

import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from PIL import Image

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.folders import SUFFIXES
from inkdigit.reading.results import Alternative, Result, Status
from inkdigit.reading.results_file import load_results
from inkdigit.review.files import PictureFiles, sha256_of
from inkdigit.review.matching import Matcher
from inkdigit.review.pictures import PageCache
from inkdigit.review.store import NO_PICTURE, Correction, Store

MAX_TEXT_LENGTH = 200
ILLEGIBLE = "?"


class Job:
    """One edition of a results file, and what has been decided about its rows. Positions count from 0."""

    def __init__(self, path: Path, *, corrections: Path | None = None, pictures: Path | None = None) -> None:
        """`corrections` defaults to a file beside `path`. Relative picture names start at the folder `pictures`."""
        if path.is_dir() or path.suffix.lower() in SUFFIXES:
            raise UsageError(f"{path} holds no results; read it first, with `inkdigit read` and --output results.csv")
        if pictures and not pictures.is_dir():
            raise UsageError(f"{pictures} is not a folder")
        self.path = path
        self._pictures = pictures
        self._stamp = _stamp(path)
        self.results = load_results(path)
        self.edition = sha256_of(path)
        self.store = Store(corrections or path.with_suffix(".corrections.sqlite"))
        self.files = PictureFiles(list(dict.fromkeys(result.file for result in self.results)), path, pictures)
        self._pages = PageCache()
        self._lock = threading.Lock()
        self._corrections = self.store.load()
        self._ids_by_position: dict[int, list[int]] = {}  # oldest first; the last one decides
        self._applied: dict[int, int] = {}  # id -> position, oldest first
        self.set_aside = self._place_corrections()

    def reopened(self) -> "Job":
        """Return the job as its files now stand."""
        return Job(self.path, corrections=self.store.path, pictures=self._pictures)

    def is_outdated(self) -> bool:
        """Return whether the results file has been written since it was opened."""
        return _stamp(self.path) not in (self._stamp, None)

    def correct(self, position: int, text: str) -> None:
        """Store what the row says: a value, "" if it is empty, or "?" if it holds no legible number."""
        text = text.strip()
        if not 0 <= position < len(self.results):
            raise UsageError(f"{self.path} has no row {position}")
        if len(text) > MAX_TEXT_LENGTH or not text.isprintable():
            raise UsageError(f"a correction is one line, within the limit of {MAX_TEXT_LENGTH} characters")
        row = self.results[position]
        picture = self.files.fingerprint(row.file) if row.file else NO_PICTURE
        correction = Correction(self.edition, position, row.file, picture, row.page, row.field, row.box, row.text, text)
        with self._lock:
            id_ = self.store.add(correction)
            self._corrections[id_] = correction
            self._applied[id_] = position
            self._ids_by_position.setdefault(position, []).append(id_)

    def undo(self) -> int | None:
        """Take back the latest correction, and return the position of its row. Return None if there is none."""
        with self._lock:
            if not self._applied:
                return None
            id_ = next(reversed(self._applied))
            self.store.undo(id_)
            position = self._applied.pop(id_)
            self._ids_by_position[position].remove(id_)
            return position

    def correction(self, position: int) -> Correction | None:
        """Return the correction that stands for a row."""
        ids = self._ids_by_position.get(position)
        return self._corrections[ids[-1]] if ids and ids[-1] in self._applied else None

    def unchecked_row(self, position: int) -> Result:
        """Return a row as it was read, but unsure if it may contradict a correction of earlier results."""
        row = self.results[position]
        ids = self._ids_by_position.get(position)
        if not ids or ids[-1] in self._applied or (earlier := self._corrections[ids[-1]].text) == row.text:
            return row
        return replace(
            row,
            status="failed" if row.status == "failed" else "unsure",
            reason=f"this was corrected to {earlier or 'empty'} before its box or picture changed",
            alternatives=(Alternative(earlier, 0.0), *(other for other in row.alternatives if other.text != earlier)),
        )

    def row(self, position: int) -> Result:
        """Return a row with its correction applied."""
        row, correction = self.unchecked_row(position), self.correction(position)
        if correction is None:
            return row
        row = replace(row, character_confidences=(), alternatives=())
        if ILLEGIBLE in correction.text:
            return replace(row, text=correction.text, confidence=0.0, status="unsure", reason="illegible in review")
        status: Status = "ok" if correction.text else "blank"
        is_confirmed = correction.text == row.text
        reason = "confirmed in review" if is_confirmed else f"corrected in review from {row.text or 'empty'}"
        return replace(row, text=correction.text, confidence=1.0, status=status, reason=reason)

    def rows(self) -> list[Result]:
        """Return the corrected table, in the order of the results."""
        return [self.row(position) for position in range(len(self.results))]

    def page(self, position: int) -> Image.Image:
        """Return the page that a row was read from."""
        row = self.results[position]
        return self._pages.page(self.files.path(row.file), row.page)

    def decode_first_page(self) -> None:
        """Have the first page to check ready before it is asked for. Any error comes again when it is."""
        with suppress(InkdigitError, OSError, StopIteration):
            self.page(next(self.to_check()))

    def to_check(self) -> Iterator[int]:
        """Yield the positions of the rows that are unsure or failed and have no correction."""
        unchecked = (position for position in range(len(self.results)) if self.correction(position) is None)
        return (position for position in unchecked if self.unchecked_row(position).status in ("unsure", "failed"))

    def _place_corrections(self) -> list[Correction]:
        """Attach the stored corrections to their rows, and return the latest of each place that has no row."""
        matcher = Matcher(self.results, self.edition, self.files)
        set_aside = {}
        for id_, correction in self._corrections.items():
            positions, is_certain = matcher.match(correction)
            for position in positions:
                self._ids_by_position.setdefault(position, []).append(id_)
            if is_certain:
                self._applied[id_] = positions[0]
            elif not positions:
                place = (correction.file, correction.picture.sha256, correction.page, correction.field, correction.box)
                set_aside[place] = correction
        return list(set_aside.values())


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
