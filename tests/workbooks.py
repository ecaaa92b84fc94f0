"""Reads a workbook back, with each cell in its own type."""

import io

from python_calamine import CalamineWorkbook


def rows_of(path):
    return CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes())).get_sheet_by_index(0).to_python()
