"""Writes results as text, CSV, TSV, JSON or XLSX, as they arrive."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, Literal, TextIO, get_args

from inkdigit.core.errors import UsageError
from inkdigit.core.files import replacing
from inkdigit.reading.arrangement import Arrangement, Cell, Rows, arrange, by_page, cell_text
from inkdigit.reading.recognition.judge import PLAIN_DOUBT
from inkdigit.reading.results import Result
from inkdigit.reading.results_file import to_object

Format = Literal["text", "csv", "tsv", "json", "xlsx"]

_FORMAT_OF_SUFFIX: dict[str, Format] = {".csv": "csv", ".tsv": "tsv", ".json": "json", ".xlsx": "xlsx", ".txt": "text"}
_FORMULA_START = frozenset("=+-@' \t\r\n")
_NEGATIVE_NUMBER = re.compile(r"-[0-9.,]*")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def format_for(path: Path | None) -> Format:
    """Return the format that a file's suffix stands for. Without a file it is text."""
    if path and path.suffix.lower() not in _FORMAT_OF_SUFFIX:
        raise UsageError(f"the name of a results file ends in .csv, .tsv, .xlsx, .json or .txt, unlike {path}")
    return _FORMAT_OF_SUFFIX[path.suffix.lower()] if path else "text"


def write_results(
    results: Iterable[Result], path: Path | str, format: Format | None = None, rows: Rows = "field"
) -> None:
    """Write all of `results` to `path`, or leave it as it was. The format defaults to that of its suffix."""
    path = Path(path)
    format = format or format_for(path)
    _check_names(format, rows)
    if format == "xlsx":
        write_table(arrange(results, rows), path, format)
        return
    with _replacing_text(path) as stream:
        write_stream(results, stream, format, rows)


def write_table(table: Arrangement, path: Path, format: Format) -> None:
    """Write all of a table that has been arranged already to `path`, or leave it as it was."""
    if format == "xlsx":
        from inkdigit.reading.workbook import write_workbook

        with replacing(path.resolve()) as scratch:
            write_workbook(table, scratch)
        return
    with _replacing_text(path) as stream:
        _write_table(table, stream, format)


def write_stream(results: Iterable[Result], stream: TextIO, format: Format = "text", rows: Rows = "field") -> None:
    """Write `results` to an open text stream."""
    _check_names(format, rows)
    if format == "xlsx":
        raise UsageError("a workbook is written to a file: add --output results.xlsx")
    if rows != "field" or format in ("csv", "tsv"):
        _write_table(arrange(results, rows), stream, format)
    elif format == "json":
        _write_json(map(to_object, results), stream)
    else:
        stream.writelines(f"{line}\n" for line in _text_lines(results))


def marked(result: Result) -> str:
    """Return a result as plain text shows it: 12, 12? when unsure, (blank), (word) or (failed)."""
    if result.status in ("blank", "word", "failed"):
        return f"({result.status})"
    return result.text if result.status == "ok" or result.text.endswith("?") else f"{result.text}?"


def printable(text: str) -> str:
    """Escape the control characters with which a file's name could forge a line or drive a terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def _check_names(format: str, rows: str) -> None:
    if format not in get_args(Format) or rows not in get_args(Rows):
        raise UsageError(f"the format is one of {get_args(Format)}, and the rows one of {get_args(Rows)}")


@contextmanager
def _replacing_text(path: Path) -> Iterator[TextIO]:
    with (
        replacing(path.resolve()) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        yield stream


def _write_table(table: Arrangement, stream: TextIO, format: Format) -> None:
    if format in ("csv", "tsv"):
        _write_csv(table, stream, "," if format == "csv" else "\t")
    elif format == "json":
        _write_json(_objects(table), stream)
    else:
        stream.writelines(f"{line}\n" for line in _tabbed_lines(table))


def _write_csv(table: Arrangement, stream: TextIO, delimiter: str) -> None:
    plain = csv.writer(stream, delimiter=delimiter, lineterminator="\n")
    # Spreadsheets in many countries also split at semicolons, which could bare a formula inside a name.
    quoted = csv.writer(stream, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in chain([table.header], table.rows):
        cells = [_inert(cell) if isinstance(cell, str) else cell for cell in map(_value, row)]
        could_split = any(";" in cell or "\t" in cell or "\r" in cell for cell in cells if isinstance(cell, str))
        (quoted if could_split else plain).writerow(cells)


def _inert(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula. Loading takes it off again."""
    return f"'{text}" if text[:1] in _FORMULA_START and not _NEGATIVE_NUMBER.fullmatch(text) else text


def _value(cell: Cell) -> str | float | None:
    return cell_text(cell) if isinstance(cell, Result) else cell


def _objects(table: Arrangement) -> Iterator[dict[str, Any]]:
    return (dict(zip(table.header, map(_value, row), strict=True)) for row in table.rows)


def _write_json(objects: Iterable[dict[str, Any]], stream: TextIO) -> None:
    stream.write("[")
    for index, plain in enumerate(objects):
        stream.write(f"{',' if index else ''}\n{json.dumps(plain)}")
    stream.write("\n]\n")


def _text_lines(results: Iterable[Result]) -> Iterator[str]:
    """Yield a line for each line of writing or named field, led by its file if there is more than one page."""
    pages = by_page(results)
    opening = list(islice(pages, 2))
    for page in chain(opening, pages):
        place = page[0].file + (f", page {page[0].page}" if page[0].page > 1 else "")
        lead = f"{place}: " if len(opening) > 1 else ""
        if all(result.status == "failed" and result.reason == page[0].reason for result in page):
            yield printable(f"{lead}(failed: {page[0].reason})")
            continue
        for (field, _), group in groupby(page, key=lambda result: (result.field, result.line)):
            line = list(group)
            reasons = dict.fromkeys(result.reason for result in line if result.reason not in ("", PLAIN_DOUBT))
            notes = "".join(f"  ({reason})" for reason in reasons)
            yield printable(f"{lead}{field and f'{field}: '}{' '.join(map(marked, line))}{notes}")


def _tabbed_lines(table: Arrangement) -> Iterator[str]:
    for row in chain([table.header], table.rows):
        shown = (marked(cell) if isinstance(cell, Result) else "" if cell is None else str(cell) for cell in row)
        yield "\t".join(map(printable, shown))
