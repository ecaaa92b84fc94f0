"""The one reader of users' tables: label tables, class lists, pixel CSVs and results.

Cells stay text, so leading zeros survive. Commas, semicolons, tabs and bars all separate columns. A workbook
gives the rows of its one sheet.
"""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from inkdigit.core.errors import InkdigitError
from inkdigit.core.folders import is_hidden, picture_files

MAX_LIST_ROWS = 1_000_000
MAX_SETTINGS_BYTES = 100_000_000  # of a list or a template
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_DELIMITERS = "\t;,|"  # on a tie the earlier wins: commas also stand inside names and decimals
_HEAD_ROWS = 50  # how far down a header may stand
_FILE_HEADINGS = ("file", "filename", "file name", "file_name", "image", "path")
_TEXT_HEADINGS = ("text", "label", "value")
_LABEL_TABLES = ("labels.csv", "labels.tsv", "labels.xlsx")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # as Excel saves text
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
    """Return the text of a file in UTF-8, UTF-16 or Windows-1252, with every line ending as a newline."""
    from charset_normalizer import from_bytes

    # The library expects prose, and would rank "6Â½" above "6½". So it only says which encodings fit, and UTF-8 wins.
    fitting = from_bytes(_content(path, max_bytes), cp_isolation=_ENCODINGS, threshold=math.inf)
    decoded = max(fitting, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
    if decoded is None or "\0" in (text := str(decoded)):
        raise InkdigitError(f'{path} is not plain text; save it as UTF-8 (in a spreadsheet, "CSV UTF-8")')
    return text.replace("\r\n", "\n").replace("\r", "\n")


def delimiter_of(text: str) -> str:
    """Return the character that splits the most of the first rows of `text` into equally many columns."""
    unquoted = re.sub(r'"[^"]*"', "", text[:200_000]).split("\n", 4 * _HEAD_ROWS)[: 4 * _HEAD_ROWS]

    def agreeing_rows(delimiter: str) -> int:
        widths = Counter(line.count(delimiter) for line in unquoted if delimiter in line)
        return max(widths.values(), default=0)

    return max(_DELIMITERS, key=agreeing_rows)


def rows(path: Path, max_bytes: float = math.inf) -> Iterator[Row]:
    """Yield every row that is not blank, with its cells trimmed."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        yield from _workbook_rows(path, max_bytes)
        return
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
        headings = list(map(heading_key, header.cells))
        found = {key: next((name for name in names if name in headings), None) for key, names in required.items()}
        if all(found.values()):
            break
    else:
        raise InkdigitError(f"{path} has no header row with the columns {', '.join(required)}")
    if doubled := [name for name in found.values() if name and headings.count(name) > 1]:
        raise InkdigitError(f"{path}, line {header.line}: two columns are headed {doubled[0]!r}")
    for key, names in required.items():
        if key not in headings and len(present := [name for name in names if name in headings]) > 1:
            raise InkdigitError(f"{path}: the column {present[0]!r} or {present[1]!r} may be meant; head it {key!r}")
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


def heading_key(heading: str) -> str:
    """Return the form in which headings are compared."""
    return " ".join(_composed(heading).casefold().split())


def labelled_files(folder: Path) -> list[tuple[Path, str]]:
    """Return (picture, label) pairs from a folder with a labels.csv (`file,text`), or with a sub-folder a class."""
    return [(picture, label) for picture, label, _ in labelled_rows(folder)]


def label_table(folder: Path) -> Path | None:
    """Return the table of labels in a folder, if it has one."""
    entries = sorted(folder.iterdir())
    return next((entry for name in _LABEL_TABLES for entry in entries if entry.name.casefold() == name), None)


def labelled_rows(folder: Path) -> list[tuple[Path, str, dict[str, str]]]:
    """Return what `labelled_files` does, and for each picture the cells of its row in the table."""
    if not folder.is_dir():
        raise InkdigitError(f"{folder} is not a folder")
    if table := label_table(folder):
        pairs = list(_listed_files(table))
    else:
        classes = [entry for entry in sorted(folder.iterdir()) if entry.is_dir() and not is_hidden(entry.name)]
        pairs = [(Path(picture), _composed(entry.name), {}) for entry in classes for picture in picture_files(entry)]
    if not pairs:
        raise InkdigitError(f"{folder} has no labelled pictures: it needs a labels.csv or one sub-folder a class")
    return pairs


def _content(path: Path, max_bytes: float) -> bytes:
    try:
        if path.stat().st_size > max_bytes:
            raise InkdigitError(f"{path} is larger than the limit of {max_bytes / 1e6:,.0f} MB")
        return path.read_bytes()
    except OSError as error:
        raise InkdigitError(f"{path}: {error.strerror}") from error


def _workbook_rows(path: Path, max_bytes: float) -> Iterator[Row]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(_content(path, max_bytes)))
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = [sheet for name in shown if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height]
    except CalamineError as error:
        raise InkdigitError(f"{path} is damaged, has a password, or is not a workbook") from error
    if len(sheets) > 1:
        raise InkdigitError(f"{path} has the sheets {sheets[0].name!r} and {sheets[1].name!r}; hide all but one")
    for line, values in enumerate(sheets[0].to_python(skip_empty_area=False) if sheets else (), 1):
        if any(cells := list(map(_cell_text, values))):
            yield Row(line, cells)


def _cell_text(value: object) -> str:
    """Spell out a date, and show 16 digits with an exponent: what was typed is lost, so neither may pass for it."""
    if isinstance(value, date):
        return f"{value.day} {value:%B %Y}"
    return f"{value:.15g}" if isinstance(value, float) else str(value).strip()


def _plain(cell: str) -> str:
    kept = _KEPT_AS_TEXT.fullmatch(cell)
    return kept[1] or kept[2] or "" if kept else cell


def _listed_files(table: Path) -> Iterator[tuple[Path, str, dict[str, str]]]:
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
            yield picture, label, cells
        elif labels[picture] != label:
            raise InkdigitError(f"{table}, line {line}: {cells['file']} is both {labels[picture]!r} and {label!r}")


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _loose(path: Path | str) -> str:
    return _composed(str(Path(path))).casefold()
