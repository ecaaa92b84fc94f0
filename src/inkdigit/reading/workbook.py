"""Writes a table as an XLSX workbook, where readings stay text and doubtful cells are coloured."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from inkdigit.reading.arrangement import Arrangement, cell_text
from inkdigit.reading.results import Result

ROWS_A_SHEET = 1_048_575  # Excel's limit, less the header
_FILLS = {"unsure": "#FFE699", "failed": "#F4B6B6"}
_WIDE_COLUMNS = {"file": 32, "reason": 44, "alternatives": 32, "unsure": 20}


def write_workbook(table: Arrangement, path: Path) -> None:
    """Write `table` in constant memory, going on to another sheet when one is full."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as spool:
        book = xlsxwriter.Workbook(str(path), {"constant_memory": True, "tmpdir": spool})
        as_text = book.add_format({"num_format": "@"})  # so that a typed correction keeps its zeros too
        fills = {status: book.add_format({"num_format": "@", "bg_color": fill}) for status, fill in _FILLS.items()}
        sheet, place = _add_sheet(book, table), 0
        for row in table.rows:
            if place == ROWS_A_SHEET:
                sheet, place = _add_sheet(book, table), 0
            place += 1
            for column, cell in enumerate(row):
                if isinstance(cell, Result):
                    sheet.write_string(place, column, _inert(cell_text(cell)), fills.get(cell.status, as_text))
                elif isinstance(cell, int | float):
                    sheet.write_number(place, column, cell)
                elif cell:
                    sheet.write_string(place, column, _inert(cell), as_text)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from error  # the OSError beneath, such as a full disk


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
