"""The corrections file: a SQLite log of what a person decided, and about which place on which picture.

Nothing is ever deleted from it. A later decision supersedes an earlier one, and undoing only marks a row.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from inkdigit.core.errors import InkdigitError, check_version
from inkdigit.reading.results import Box

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"inkd")

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS corrections (
    id INTEGER PRIMARY KEY,
    edition TEXT NOT NULL, position INTEGER NOT NULL,
    file TEXT NOT NULL, sha256 TEXT NOT NULL, size_bytes INTEGER NOT NULL, modified_ns INTEGER NOT NULL,
    page INTEGER NOT NULL, field TEXT NOT NULL,
    x INTEGER, y INTEGER, width INTEGER, height INTEGER,
    read_text TEXT NOT NULL, text TEXT NOT NULL,
    made_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, undone_at TEXT
);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_COLUMNS = "edition, position, file, sha256, size_bytes, modified_ns, page, field, x, y, width, height, read_text, text"


class Fingerprint(NamedTuple):
    """Identifies a picture by its content. Size and time only spare hashing a file that has not been touched."""

    sha256: str
    size_bytes: int
    modified_ns: int


NO_PICTURE = Fingerprint("", 0, 0)


class Correction(NamedTuple):
    """One decision. `text` may equal `read_text`, which confirms the reading."""

    edition: str  # the SHA-256 of the results file
    position: int  # of the row in that file, from 0
    file: str
    picture: Fingerprint
    page: int
    field: str
    box: Box | None
    read_text: str
    text: str


class Store:
    """A corrections file, which is made with the first correction."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def load(self) -> dict[int, Correction]:
        """Return the corrections that stand, by their ids, oldest first."""
        if not self.path.exists():
            return {}
        with self._connect() as database:
            rows = database.execute(f"SELECT id, {_COLUMNS} FROM corrections WHERE undone_at IS NULL ORDER BY id")
            return {row[0]: _correction(*row[1:]) for row in rows}

    def add(self, correction: Correction) -> int:
        """Return the id of the new correction, once it is on disk."""
        edition, position, file, picture, page, field, box, read_text, text = correction
        # SQLite refuses a file name that is not Unicode. The fingerprint still finds the picture.
        file = file.encode(errors="backslashreplace").decode()
        values = (edition, position, file, *picture, page, field, *(box or (None,) * 4), read_text, text)
        with self._connect() as database:
            added = database.execute(f"INSERT INTO corrections ({_COLUMNS}) VALUES ({', '.join('?' * 14)})", values)
            assert added.lastrowid is not None
            return added.lastrowid

    def undo(self, id_: int) -> None:
        """Mark a correction as taken back."""
        with self._connect() as database:
            database.execute("UPDATE corrections SET undone_at = CURRENT_TIMESTAMP WHERE id = ?", (id_,))

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path)) as database:
                # A rollback journal, unlike WAL, leaves one complete file to copy, and works on network drives.
                database.execute("PRAGMA synchronous = EXTRA")
                database.execute("PRAGMA fullfsync = ON")
                self._prepare(database)
                with database:
                    yield database
        except sqlite3.Error as error:
            raise InkdigitError(f"{self.path}: {error}; --corrections chooses another file") from error

    def _prepare(self, database: sqlite3.Connection) -> None:
        application, version, tables = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not tables:
            database.executescript(_SCHEMA)
        elif application != APPLICATION_ID:
            raise InkdigitError(f"{self.path} is another program's database; --corrections chooses another file")
        else:
            check_version(self.path, version, FORMAT_VERSION)


def _correction(*columns: Any) -> Correction:
    edition, position, file, sha256, size_bytes, modified_ns, page, field, *sides, read_text, text = columns
    picture = Fingerprint(sha256, size_bytes, modified_ns)
    return Correction(
        edition, position, file, picture, page, field, None if None in sides else Box(*sides), read_text, text
    )
