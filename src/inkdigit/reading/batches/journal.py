"""The results of a batch so far, kept beside its output until that is whole, so that a stopped batch can resume."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from inkdigit.core.errors import InkdigitError
from inkdigit.core.files import copy_permissions, fitted_name
from inkdigit.reading.batches.parts import Part
from inkdigit.reading.results import Result

_COMMIT_EVERY_S = 1.0


class Journal:
    """Results by part. A part is known only while its file and the batch's `fingerprint` stay as they were."""

    def __init__(self, database: sqlite3.Connection, fingerprint: str) -> None:
        self._database = database
        self._fingerprint = hashlib.sha256(fingerprint.encode(errors="backslashreplace")).hexdigest()
        self._committed_at = time.monotonic()
        self.has_given_readings = False
        # The one lock is held to the end, so a second batch with the same output stops at once.
        database.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;"
            "CREATE TABLE IF NOT EXISTS parts (key BLOB PRIMARY KEY, results TEXT, failed INTEGER);"
            "DELETE FROM parts WHERE failed; COMMIT;"  # the cause may have been mended since
        )

    def __contains__(self, part: Part) -> bool:
        return bool(self._database.execute("SELECT 1 FROM parts WHERE key = ?", [self._key(part)]).fetchone())

    def add(self, part: Part, results: list[Result]) -> None:
        """Store the results of a part. They are on disk by the next call that comes a second later."""
        stored = json.dumps([result.to_dict() for result in results])
        failed = any(result.status == "failed" for result in results)
        self._database.execute("INSERT OR REPLACE INTO parts VALUES (?, ?, ?)", [self._key(part), stored, failed])
        if time.monotonic() - self._committed_at > _COMMIT_EVERY_S:
            self._database.commit()
            self._committed_at = time.monotonic()

    def results_of(self, part: Part) -> list[Result]:
        """Return what was stored for a part."""
        query = "SELECT results, failed FROM parts WHERE key = ?"
        stored, failed = self._database.execute(query, [self._key(part)]).fetchone()
        self.has_given_readings |= not failed
        return [Result.from_dict(plain) for plain in json.loads(stored)]

    def holds_readings(self) -> bool:
        """Return whether any part, of this run or an earlier one, was read without a failure."""
        return bool(self._database.execute("SELECT 1 FROM parts WHERE NOT failed").fetchone())

    def _key(self, part: Part) -> bytes:
        return hashlib.blake2b(f"{self._fingerprint}{part[1:]!a}".encode(), digest_size=16).digest()


@contextmanager
def journal_for(output: Path, fingerprint: str, *, keep: bool = False) -> Iterator[Journal]:
    """Yield the journal of `output`. It is removed if the block ends without an error, or if it holds no reading.

    With `keep` it outlasts a block that ends well, so that a batch which gains files reads only those.
    """
    path = output.with_name(fitted_name(f".{output.name}", ".progress"))
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        copy_permissions(output, path)
    is_spent = False
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            journal = Journal(database, fingerprint)
            try:
                yield journal
                database.commit()
                # A run that read nothing, as after a mistyped folder, must not cost another run's progress.
                is_spent = not keep and (journal.has_given_readings or not journal.holds_readings())
            except BaseException:
                database.commit()
                is_spent = not journal.holds_readings()
                raise
    except sqlite3.Error as error:
        raise InkdigitError(_cause(error, output, path)) from error
    finally:
        if is_spent:
            path.unlink()


def _cause(error: sqlite3.Error, output: Path, path: Path) -> str:
    if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
        return f"another `inkdigit read` is writing {output}"
    if error.sqlite_errorcode in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
        return f"{path} is damaged; delete it to read from the start"
    return f"cannot write beside {output} ({error}); is the disk full, or the folder read-only?"
