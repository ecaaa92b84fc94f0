"""The one reader of users' tables: label tables, class lists, pixel CSVs and results.

Cells stay text, so leading zeros survive. Commas, semicolons, tabs and bars all separate columns.
"""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile, islice
from pathlib import Path
from typing import NamedTuple

from inkdigit.core.errors import InkdigitError
from inkdigit.core.folders import is_hidden, picture_files

MAX_LIST_ROWS = 1_000_000
MAX_SETTINGS_BYTES = 100_000_000  # of a list or a template
_DELIMITERS = "\t;,|"  # on a tie the earlier wins: commas also stand inside names and decimals
_HEAD_ROWS = 50  # how far down a header may stand
_FILE_HEADINGS = ("file", "filename", "file name", "file_name", "image", "path")
_TEXT_HEADINGS = ("text", "label", "value")
_NUMBER = re.compile(r"-?[.,]?[0-9][0-9.,/: -]*")
# The two ways in which spreadsheet users keep a cell as text: ="007" and '007.
_KEPT_AS_TEXT = re.compile(r"""="(.*)"|'(['=+\-@\s].*|[0-9][0-9.,/:-]*)""", re.DOTALL)


class Row(NamedTuple):
    """The cells of one row, and the line of the file on which it ends."""

    line: int
    cells: list[str]


class Record(NamedTuple):
    """The cells of one row by heading, and the line of the file on which it ends."""

    line: int
    cells: dict[str, str]


def read_text(path: Path, max_bytes: float = math.inf) -> str:
    """Return a UTF-8 file's text, without a byte-order mark and with every line ending as a newline."""
    try:
        if path.stat().st_size > max_bytes:
            raise InkdigitError(f"{path} is larger than the limit of {max_bytes / 1e6:,.0f} MB")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InkdigitError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InkdigitError(f'{path} is not UTF-8 text; save it as UTF-8 (in a spreadsheet, "CSV UTF-8")') from error
    if "\0" in text:
        raise InkdigitError(f'{path} is not UTF-8 text; save it as UTF-8 (in a spreadsheet, "CSV UTF-8")')
    return text


def delimiter_of(text: str) -> str:
    """Return the character that splits the most of the first rows of `text` into equally many columns."""
    unquoted = re.sub(r'"[^"]*"', "", text[:200_000]).split("\n", 4 * _HEAD_ROWS)[: 4 * _HEAD_ROWS]

    def agreeing_rows(delimiter: str) -> int:
        widths = Counter(line.count(delimiter) for line in unquoted if delimiter in line)
        return max(widths.values(), default=0)

    return max(_DELIMITERS, key=agreeing_rows)


def rows(path: Path, max_bytes: float = math.inf) -> Iterator[Row]:
    """Yield every row that is not blank, with its cells trimmed."""
    text = read_text(path, max_bytes)
    has_guards = "'" in text or '="' in text
    reader = csv.reader(io.StringIO(text), delimiter=delimiter_of(text), skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            trimmed = list(map(str.strip, cells))
            if has_guards:
                trimmed = [_plain(cell) if cell[:1] in ("=", "'") else cell for cell in trimmed]
            if any(trimmed):
                yield Row(reader.line_num, trimmed)
    except csv.Error as error:
        raise InkdigitError(f"{path}, line {reader.line_num}: {error}; check its quotation marks") from error


def records(path: Path, required: Mapping[str, Sequence[str]], max_bytes: float = math.inf) -> Iterator[Record]:
    """Yield the rows under the header, keyed by lower-case heading. Titles above the header are skipped.

    `required` maps the key of each column that must be there to the headings that it may go by.
    """
    remaining = rows(path, max_bytes)
    for header in islice(remaining, _HEAD_ROWS):
        headings = [_composed(cell).casefold() for cell in header.cells]
        found = {key: next((name for name in names if name in headings), None) for key, names in required.items()}
        if all(found.values()):
            break
    else:
        raise InkdigitError(f"{path} has no header row with the columns {', '.join(required)}")
    if doubled := [name for name in found.values() if name and headings.count(name) > 1]:
        raise InkdigitError(f"{path}, line {header.line}: two columns are headed {doubled[0]!r}")
    key_of = {name: key for key, name in found.items()}
    keys = [key_of.get(heading, heading) for heading in headings]
    least_cells = 1 + max(map(keys.index, required))
    for line, cells in remaining:
        if cells == header.cells:  # tables that were pasted together
            continue
        if any(cells[len(keys) :]):
            raise InkdigitError(f"{path}, line {line}: more cells than headings; quote a value that holds a comma")
        if len(cells) < least_cells:
            raise InkdigitError(f"{path}, line {line}: the row ends before the column {keys[least_cells - 1]!r}")
        yield Record(line, dict(zip(keys, cells + [""] * len(keys), strict=False)))


def read_list(path: Path, column: str | None = None) -> list[str]:
    """Return the numbers of a list, such as a class list: the named column, or else the only one of numbers."""
    if column is not None:
        found = records(path, {column: [_composed(column).strip().casefold()]}, MAX_SETTINGS_BYTES)
        entries = [(line, cells[column]) for line, cells in found]
    else:
        entries = _only_column_of_numbers(path)
    for line, value in entries:
        if value and not _NUMBER.fullmatch(value):
            raise InkdigitError(f"{path}, line {line}: {value!r} is not a number as it would be written by hand")
    values = [value.replace(" ", "") for _, value in entries if value]
    if not values:
        raise InkdigitError(f"{path} lists no numbers")
    return list(dict.fromkeys(values))


def labelled_files(folder: Path) -> list[tuple[Path, str]]:
    """Return (picture, label) pairs from a folder with a labels.csv (`file,text`), or with a sub-folder a class."""
    if not folder.is_dir():
        raise InkdigitError(f"{folder} is not a folder")
    entries = sorted(folder.iterdir())
    table = next((entry for entry in entries if entry.name.casefold() == "labels.csv"), None)
    if table:
        pairs = list(_listed_files(table))
    else:
        classes = [entry for entry in entries if entry.is_dir() and not is_hidden(entry.name)]
        pairs = [(Path(picture), _composed(entry.name)) for entry in classes for picture in picture_files(entry)]
    if not pairs:
        raise InkdigitError(f"{folder} has no labelled pictures: it needs a labels.csv or one sub-folder a class")
    return pairs


def _plain(cell: str) -> str:
    kept = _KEPT_AS_TEXT.fullmatch(cell)
    return kept[1] or kept[2] or "" if kept else cell


def _only_column_of_numbers(path: Path) -> list[tuple[int, str]]:
    table = list(islice(rows(path, MAX_SETTINGS_BYTES), MAX_LIST_ROWS + 1))
    if len(table) > MAX_LIST_ROWS:
        raise InkdigitError(f"{path} has more rows than the limit of {MAX_LIST_ROWS:,}")
    if len(table) == 1 and len(table[0].cells) > 2:  # typed on one line
        return [(table[0].line, cell) for cell in table[0].cells]
    counts = Counter(index for row in table for index, cell in enumerate(row.cells) if _NUMBER.fullmatch(cell))
    columns = [index for index, count in counts.items() if 2 * count > max(counts.values())]
    if len(columns) > 1:
        raise InkdigitError(f"{path} has {len(columns)} columns of numbers; name the one to use, or keep only that one")
    entries = [(line, cells[index]) for line, cells in table for index in columns if index < len(cells)]
    # Titles and the heading come first. A title may hold a lone number, such as the year.
    words = [place for place, (_, value) in enumerate(entries[:3]) if value and not any(map(str.isdigit, value))]
    body = entries[words[-1] + 1 :] if words and not _NUMBER.fullmatch(table[0].cells[0]) else entries
    return list(dropwhile(lambda entry: not _NUMBER.match(entry[1]), body))


def _listed_files(table: Path) -> Iterator[tuple[Path, str]]:
    by_loose_name: dict[str, Path] = {}
    labels: dict[Path, str] = {}
    for line, cells in records(table, {"file": _FILE_HEADINGS, "text": _TEXT_HEADINGS}):
        picture = table.parent / cells["file"].replace("\\", "/")
        if not picture.is_file():
            # Tables made on macOS or Windows may spell a name's accents or letter case otherwise than the disk.
            by_loose_name = by_loose_name or {_loose(path): Path(path) for path in picture_files(table.parent)}
            if _loose(picture) not in by_loose_name:
                raise InkdigitError(f"{table}, line {line}: there is no picture {cells['file']!r}")
            picture = by_loose_name[_loose(picture)]
        label = _composed(cells["text"])
        if picture not in labels:
            labels[picture] = label
            yield picture, label
        elif labels[picture] != label:
            raise InkdigitError(f"{table}, line {line}: {cells['file']} is both {labels[picture]!r} and {label!r}")


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _loose(path: Path | str) -> str:
    return _composed(str(Path(path))).casefold()
