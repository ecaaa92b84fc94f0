"""Writes a table as an XLSX workbook, where doubtful cells are coloured.

Readings stay text, so that zeros survive, unless a template gives their field the type of a number or a date.
"""

from datetime import date
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from inkdigit.reading.arrangement import Arrangement, cell_text
from inkdigit.reading.results import Result
from inkdigit.reading.values import DateOrder, dates_of, decimals_of, plain, values_of

ROWS_A_SHEET = 1_048_575  # Excel's limit, less the header
_AS_TEXT = "@"  # so that a typed correction keeps its zeros too
_EXACT_DIGITS = 15  # a spreadsheet rounds longer numbers
_FIRST_DATE = date(1900, 3, 1)  # spreadsheets disagree about earlier ones
_FILLS = {"unsure": "#FFE699", "failed": "#F4B6B6"}
_WIDE_COLUMNS = {"file": 32, "reason": 44, "alternatives": 32, "unsure": 20}


def write_workbook(table: Arrangement, path: Path) -> None:
    """Write `table` in constant memory, going on to another sheet when one is full."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as spool:
        book = xlsxwriter.Workbook(str(path), {"constant_memory": True, "tmpdir": spool})

        @cache
        def style(number_format: str, fill: str | None = None) -> Any:
            return book.add_format({"num_format": number_format} | ({"bg_color": fill} if fill else {}))

        sheet, place = _add_sheet(book, table), 0
        for row in table.rows:
            if place == ROWS_A_SHEET:
                sheet, place = _add_sheet(book, table), 0
            place += 1
            for column, cell in enumerate(row):
                if isinstance(cell, Result):
                    value, number_format = _shown(cell)
                    write = sheet.write_string if isinstance(value, str) else sheet.write
                    write(place, column, value, style(number_format, _FILLS.get(cell.status)))
                elif isinstance(cell, int | float):
                    sheet.write_number(place, column, cell)
                elif cell:
                    sheet.write_string(place, column, _inert(cell), style(_AS_TEXT))
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from error  # the OSError beneath, such as a full disk


def _shown(result: Result) -> tuple[str | float | date | None, str]:
    """Return a cell's content and its number format. `value` only chooses among the meanings of the text."""
    if result.type in ("integer", "decimal"):
        if not result.text:
            return None, "General"
        values = values_of(result.text)
        values = [value for value in values if plain(value) == result.value] or values
        if len(values) == 1 and len(values[0].as_tuple().digits) <= _EXACT_DIGITS:
            decimals = decimals_of(values[0])
            return float(values[0]), f"0.{'0' * decimals}" if decimals else "General"
    if result.type == "date":
        possible = (day for order in get_args(DateOrder) for day in dates_of(result.text, order))
        days = [day for day in possible if day.isoformat() == result.value][:1] or dates_of(result.text)
        if len(days) == 1 and days[0] >= _FIRST_DATE:
            return days[0], "yyyy-mm-dd"
    return _inert(cell_text(result)), _AS_TEXT


def _add_sheet(book: Any, table: Arrangement) -> Any:
    sheet = book.add_worksheet(f"Results {len(book.worksheets()) + 1}" if book.worksheets() else "Results")
    bold = book.add_format({"bold": True, "bottom": 1, "num_format": "@"})
    for column, heading in enumerate(table.header):
        sheet.set_column(column, column, _WIDE_COLUMNS.get(heading, max(len(heading) + 4, 11)))
        sheet.write_string(0, column, _inert(heading), bold)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, ROWS_A_SHEET, len(table.header) - 1)
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    return sheet


def _inert(text: str) -> str:
    """Escape file names that are not Unicode. XlsxWriter would also copy <r>...</r> into the file as markup."""
    text = text.encode(errors="backslashreplace").decode()
    return f"{text} " if text.startswith("<r>") else text
