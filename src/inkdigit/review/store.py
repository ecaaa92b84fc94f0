"""The corrections file: a SQLite log of what a person decided, and about which place on which picture.

Nothing is ever deleted from it. A later decision supersedes an earlier one, and undoing only marks a row.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from inkdigit.core.errors import InkdigitError, check_version
from inkdigit.reading.results import Box

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"inkd")

Kind = Literal["value", "add", "delete", "move", "heading"]

# The statements that bring a file from each version to the next. Version 0 is an empty file.
_MIGRATIONS = (
    (
        """CREATE TABLE corrections (
            id INTEGER PRIMARY KEY,
            edition TEXT NOT NULL, position INTEGER NOT NULL,
            file TEXT NOT NULL, sha256 TEXT NOT NULL, size_bytes INTEGER NOT NULL, modified_ns INTEGER NOT NULL,
            page INTEGER NOT NULL, field TEXT NOT NULL,
            x INTEGER, y INTEGER, width INTEGER, height INTEGER,
            read_text TEXT NOT NULL, text TEXT NOT NULL,
            made_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, undone_at TEXT
        )""",
        f"PRAGMA application_id = {APPLICATION_ID}",
    ),
    (
        *(f"ALTER TABLE corrections ADD {name} TEXT" for name in ("kind", "page_sha256", "added", "details")),
        "ALTER TABLE corrections ADD step INTEGER",
        "CREATE TABLE pages (sha256 TEXT, page INTEGER, page_sha256 TEXT NOT NULL, PRIMARY KEY (sha256, page))",
    ),
)
_COLUMNS = (
    *("edition", "position", "file", "sha256", "size_bytes", "modified_ns", "page", "field", *Box._fields),
    *("read_text", "text", "kind", "page_sha256", "added", "details", "step"),
)


class Fingerprint(NamedTuple):
    """Identifies a picture by its content. Size and time only spare hashing a file that has not been touched."""

    sha256: str
    size_bytes: int
    modified_ns: int


NO_PICTURE = Fingerprint("", 0, 0)


class Correction(NamedTuple):
    """One decision. The `text` of a value may equal `read_text`, which confirms the reading."""

    edition: str  # the SHA-256 of the results file
    position: int  # of the row in that file, from 0; for an added row or a heading, of the first row of its sheet
    file: str
    picture: Fingerprint
    page: int
    field: str
    box: Box | None
    read_text: str
    text: str
    kind: Kind
    page_sha256: str  # of the page's pixels, which stay the same when a PDF gains other pages
    added: str  # the key of the row, if it was added in review
    details: Mapping[str, Any]  # docs/formats.md lists those of each kind
    step: int = 0  # decisions that were made together are undone together

    def describe(self) -> str:
        """Say what was decided, and where."""
        page = f", page {self.page}" if self.page > 1 else ""
        where = f", {self.field}" if self.field else f", at {self.box.x}, {self.box.y}" if self.box else ""
        read, text = self.read_text or "empty", self.text or "empty"
        what = {
            "value": f"{read} was confirmed" if text == read else f"{read} was corrected to {text}",
            "add": f"{text} was added",
            "delete": f"{read} was deleted",
            "move": f"{read} was moved",
            "heading": f"a column was named {text}",
        }
        return f"{self.file}{page}{where * (self.kind != 'heading')}: {what[self.kind]}"


class Store:
    """A corrections file, which is made with the first correction. An older one is upgraded when it is written to."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def beside(cls, results: Path) -> Self:
        """Return the store that results have unless another is named."""
        return cls(results.with_suffix(".corrections.sqlite"))

    def load(self) -> dict[int, Correction]:
        """Return the corrections that stand, by their ids, oldest first."""
        rows = self._select("SELECT * FROM corrections WHERE undone_at IS NULL ORDER BY id", since_version=1)
        return {row["id"]: _correction(dict(row)) for row in rows}

    def checksum(self) -> tuple[int, int]:
        """Return the count and the sum of the ids that stand, which tell whether another program has written."""
        rows = self._select("SELECT count(*), total(id) FROM corrections WHERE undone_at IS NULL", since_version=1)
        return (rows[0][0], int(rows[0][1])) if rows else (0, 0)

    def add(self, corrections: Sequence[Correction], step: int | None = None) -> dict[int, Correction]:
        """Store corrections as a new step, or as part of `step`. Return them by their ids, once they are on disk."""
        insert = f"INSERT INTO corrections ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"
        with self._writing() as database:
            number = step or database.execute("SELECT coalesce(max(id), 0) + 1 FROM corrections").fetchone()[0]
            numbered = (correction._replace(step=number) for correction in corrections)
            return {database.execute(insert, _values(one)).lastrowid or 0: one for one in numbered}

    def mark_undone(self, ids: Iterable[int], is_undone: bool) -> None:
        """Mark corrections as taken back, or as standing again."""
        update = f"UPDATE corrections SET undone_at = {'CURRENT_TIMESTAMP' if is_undone else 'NULL'} WHERE id = ?"
        with self._writing() as database:
            database.executemany(update, ((id_,) for id_ in ids))

    def page_hashes(self) -> dict[tuple[str, int], str]:
        """Return the hashes of pages that had to be decoded to be recognised, by their file's hash and their number."""
        return {(row[0], row[1]): row[2] for row in self._select("SELECT * FROM pages", since_version=2)}

    def add_page_hashes(self, hashes: Mapping[tuple[str, int], str]) -> None:
        """Keep the hashes of pages, so that the next opening need not decode them."""
        with self._writing() as database:
            rows = ((*page, sha256) for page, sha256 in hashes.items())
            database.executemany("INSERT OR REPLACE INTO pages VALUES (?, ?, ?)", rows)

    def _select(self, query: str, since_version: int) -> list[sqlite3.Row]:
        if not self.path.exists():
            return []
        with self._connect() as database:
            return database.execute(query).fetchall() if self._version(database) >= since_version else []

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connect() as database:
            # A rollback journal, unlike WAL, leaves one complete file to copy, and works on network drives.
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("PRAGMA fullfsync = ON")
            database.execute("BEGIN IMMEDIATE")
            for version in range(self._version(database), FORMAT_VERSION):
                for statement in (*_MIGRATIONS[version], f"PRAGMA user_version = {version + 1}"):
                    database.execute(statement)
            yield database
            database.execute("COMMIT")

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, isolation_level=None)) as database:
                database.row_factory = sqlite3.Row
                yield database
        except sqlite3.Error as error:
            raise InkdigitError(f"{self.path}: {error}; --corrections chooses another file") from error

    def _version(self, database: sqlite3.Connection) -> int:
        application, version, tables = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not tables:
            return 0
        if application != APPLICATION_ID:
            raise InkdigitError(f"{self.path} is another program's database; --corrections chooses another file")
        check_version(self.path, version, FORMAT_VERSION)
        return int(version)


def _values(one: Correction) -> tuple[Any, ...]:
    # SQLite refuses a file name that is not Unicode. The fingerprint still finds the picture.
    file = one.file.encode(errors="backslashreplace").decode()
    place = (one.edition, one.position, file, *one.picture, one.page, one.field, *(one.box or (None,) * 4))
    return (*place, one.read_text, one.text, one.kind, one.page_sha256, one.added, json.dumps(one.details), one.step)


def _correction(row: dict[str, Any]) -> Correction:
    """Load a row of either version. In version 1 each is a value, and a step of its own."""
    sides = [row[side] for side in Box._fields]
    if row.get("details"):
        details = json.loads(row["details"])
    else:  # a note such as "absent" took a second Enter then too
        details = {"overruled": [f"{row['text']} is not a number"]} if any(map(str.isalpha, row["text"])) else {}
    return Correction(
        *(row["edition"], row["position"], row["file"]),
        picture=Fingerprint(row["sha256"], row["size_bytes"], row["modified_ns"]),
        page=row["page"],
        field=row["field"],
        box=None if None in sides else Box(*sides),
        read_text=row["read_text"],
        text=row["text"],
        kind=row.get("kind") or "value",
        page_sha256=row.get("page_sha256") or "",
        added=row.get("added") or "",
        details=details,
        step=row.get("step") or row["id"],
    )
