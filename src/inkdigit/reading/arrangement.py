"""Arranges results as a table: a row a field, a row a sheet, or each table as a grid."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from tempfile import TemporaryFile
from typing import Literal, NamedTuple

from inkdigit.core.errors import UsageError
from inkdigit.reading.results import Result, Status
from inkdigit.reading.results_file import COLUMNS, to_cells

Rows = Literal["field", "sheet", "grid"]
Cell = str | float | Result | None  # a Result stands for its text, which each format marks by its status

_GRAVITY: dict[Status, int] = {"blank": 0, "word": 1, "ok": 2, "unsure": 3, "failed": 4}
_TEXT_COLUMN = COLUMNS.index("text")
_VERDICT_COLUMNS = ("status", "unsure", "reason")


class Arrangement(NamedTuple):
    """Headings, and rows of as many cells."""

    header: Sequence[str]
    rows: Iterable[Sequence[Cell]]


def arrange(results: Iterable[Result], rows: Rows) -> Arrangement:
    """Return `results` as a table. Only a grid holds them all in memory, to learn its width."""
    if rows == "sheet":
        return _by_sheet(results)
    if rows == "grid":
        return _as_grids(results)
    return Arrangement(COLUMNS, map(_field_row, results))


def by_page(results: Iterable[Result]) -> Iterator[list[Result]]:
    """Yield the results of each page together."""
    page: list[Result] = []
    for result in results:
        if page and _starts_another(result, page[0]):
            yield page
            page = []
        page.append(result)
    if page:
        yield page


def cell_text(result: Result) -> str:
    """Return what a result shows in a cell of a table."""
    return "(word)" if result.status == "word" else result.text


def _starts_another(result: Result, first: Result) -> bool:
    """A file may be given twice, so a page's first row again is a new page."""
    is_repeat = result.field == first.field if result.field else result == first
    return is_repeat or (result.file, result.page) != (first.file, first.page)


def _field_row(result: Result) -> list[Cell]:
    cells: list[Cell] = list(to_cells(result))
    if result.status != "word":  # its status is in the next columns, and its text must load back as empty
        cells[_TEXT_COLUMN] = result
    return cells


def _by_sheet(results: Iterable[Result]) -> Arrangement:
    pages = by_page(results)
    opening = []  # up to the first page that names its fields: an unreadable file may not
    for page in pages:
        opening.append(page)
        if page[0].status != "failed" or page[0].field:
            break
    listed: dict[str, dict[str, None]] = {}  # for each field, the headings of its class list
    has_forms = bool(opening and opening[-1][0].form)
    pages = chain(opening, pages)
    if has_forms:  # a later page may bring other fields
        pages = _spooled(pages, listed)
    elif opening:
        _note_fields(opening[-1], listed)

    def row(page: list[Result]) -> list[Cell]:
        by_name = {result.field: result for result in page if result.field or result.status != "failed"}
        if by_name.keys() - listed.keys():
            raise UsageError("a row a sheet needs results that were all read with one template")
        cells: list[Cell] = [page[0].file, page[0].page, *[page[0].form] * has_forms]
        for name, beside in listed.items():
            cells += [by_name.get(name), *map(dict(by_name[name].listed if name in by_name else ()).get, beside)]
        return cells + _verdict(by_name or {"": page[0]})

    header = ["file", "page", *["form"] * has_forms]
    reserved = {*header, *_VERDICT_COLUMNS}
    for name, beside in listed.items():
        header.append(f"{name} (field)" if name in reserved else name)
        header += [f"{name}.{one}" if one in {*reserved, *listed, *header} else one for one in beside]
    return Arrangement([*header, *_VERDICT_COLUMNS], map(row, pages))


def _note_fields(page: list[Result], listed: dict[str, dict[str, None]]) -> None:
    for result in page:
        if result.field:
            listed.setdefault(result.field, {}).update(dict.fromkeys(dict(result.listed)))


def _spooled(pages: Iterable[list[Result]], listed: dict[str, dict[str, None]]) -> Iterator[list[Result]]:
    """Note the fields of all `pages` now, and return them again from a temporary file, so that memory stays flat."""
    spool = TemporaryFile("w+", encoding="ascii")  # noqa: SIM115 (the generator closes it)
    for page in pages:
        _note_fields(page, listed)
        print(json.dumps([result.to_dict() for result in page]), file=spool)

    def again() -> Iterator[list[Result]]:
        with spool:
            spool.seek(0)
            yield from (list(map(Result.from_dict, json.loads(line))) for line in spool)

    return again()


def _as_grids(results: Iterable[Result]) -> Arrangement:
    lines = [line for page in by_page(results) for line in _grid_lines(page)]
    columns = range(1, max((max(cells, default=0) for _, cells in lines), default=0) + 1)
    rows = (
        [*place, *map(cells.get, columns), *_verdict({str(column): cell for column, cell in cells.items()})]
        for place, cells in lines
    )
    return Arrangement(["file", "page", "table", "row", *map(str, columns), *_VERDICT_COLUMNS], rows)


def _grid_lines(page: list[Result]) -> Iterator[tuple[list[Cell], dict[int, Result]]]:
    """Yield each row of each table. Numbers outside tables follow, a row a line, so that none is dropped."""
    tables: dict[int, dict[int, dict[int, Result]]] = defaultdict(lambda: defaultdict(dict))
    outside: dict[int | None, list[Result]] = defaultdict(list)
    for result in page:
        if result.table and result.row and result.column:
            cells = tables[result.table][result.row]
            cells[result.column] = _joined(cells[result.column], result) if result.column in cells else result
        else:
            outside[result.line].append(result)
    for number, table in sorted(tables.items()):
        for row in range(1, max(table) + 1):
            yield [page[0].file, page[0].page, number, row], table[row]
    for line in outside.values():
        yield [page[0].file, page[0].page, None, None], dict(enumerate(line, 1))


def _joined(first: Result, second: Result) -> Result:
    """Stand for two numbers in one cell."""
    worse = max(first, second, key=lambda result: _GRAVITY[result.status])
    return replace(worse, text=f"{cell_text(first)} {cell_text(second)}".strip())


def _verdict(cells: dict[str, Result]) -> list[Cell]:
    """Return a row's worst status, the columns that are unsure, and why."""
    unsure = [name for name, result in cells.items() if result.status == "unsure"]
    reasons = dict.fromkeys(one for result in cells.values() for one in result.reason.split(" | ") if one)
    worst = max((result.status for result in cells.values()), key=_GRAVITY.__getitem__, default="blank")
    return [worst, ", ".join(unsure), " | ".join(reasons)]
