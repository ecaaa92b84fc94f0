"""Reads a list of valid numbers, such as a class list. Every entry is kept, or a message names what is unclear."""

import re
from collections import defaultdict
from itertools import islice
from pathlib import Path

from inkdigit.core.errors import InkdigitError
from inkdigit.core.tables import MAX_LIST_ROWS, MAX_SETTINGS_BYTES, Row, heading_key, records, rows

_NUMBER = re.compile(r"-?[.,]?[0-9½¼¾][0-9½¼¾.,/:' -]*")
# An ID with letters cannot be read, but its column may still be the one that was meant.
_CODE = re.compile(r"[^\s@]{0,6}?[0-9]{3}[^\s@]{0,20}|[0-9][.,][0-9]+[Ee][+-][0-9]+")
_YEAR = r"(?:19|20)[0-9]{2}"
_DATE = re.compile(rf"{_YEAR}(?:[-/.][0-9]{{1,4}}){{0,2}}|(?:[0-9]{{1,2}}[-/.]){{1,2}}{_YEAR}")
_HEADING = re.compile(r"(?i)id\b|\bn[or°º]\b|n[uú]m|code|roll|matri|student|mark|value|#")
_WITH_DECIMAL_COMMA = re.compile(r"-?(?:0|[1-9][0-9]*),[0-9]{1,2}")
_NO_ENTRY = frozenset({"", "-", "--", "?", "none", "n/a", "na", "#n/a", "null", "nan", "absent", "unknown", "tbd"})
_AS_TYPED = str.maketrans("\u2212\u2010\u2011\u2013\u2014\u00a0\u2009\u202f\u2019", "-----   '", "\u200b\u200e\u200f")


def read_list(path: Path, column: str | None = None) -> list[str]:
    """Return the numbers of a list, each once: those of the named column, or else of the only column of numbers."""
    if column is None:
        cells = _only_column_of_numbers(path)
    else:
        found = records(path, {column: [heading_key(column)]}, MAX_SETTINGS_BYTES)
        cells = [(line, as_typed(row[column])) for line, row in islice(found, MAX_LIST_ROWS + 1)]
        _check_length(path, len(cells))
    entries = [(line, text) for line, text in cells if text.casefold() not in _NO_ENTRY]
    for line, text in entries:
        if not _NUMBER.fullmatch(text):
            advice = "mend it" if column or re.search("[0-9]", text) else "remove it or, if it is the heading, name it"
            raise InkdigitError(f"{path}, line {line}: {text!r} is not a number as it is written by hand; {advice}")
        if " " in text and (len(entries) == 1 or re.search("[0-9]{5}", text)):
            raise _several_in_one(path, line, text)
    if not entries:
        raise InkdigitError(f"{path} lists no numbers")
    return list(dict.fromkeys(text.replace(" ", "") for _, text in entries))


def as_typed(cell: str) -> str:
    """Undo the minus signs, spaces and apostrophes that word processors and spreadsheets set."""
    return cell if cell.isascii() else cell.translate(_AS_TYPED)


def _only_column_of_numbers(path: Path) -> list[tuple[int, str]]:
    """Return the line and the text of each cell below the titles."""
    table = _table(path)
    if len(table) == 1 and len(table[0].cells) > 2:  # typed on one line
        return [(table[0].line, cell) for cell in table[0].cells]
    start = _first_row_of_entries(table)
    head = table[:start]
    body = [row for row in table[start:] if not head or row.cells != head[-1].cells]  # tables pasted together
    if (index := _choose_column(path, head, body)) is None:
        return []
    above, entries = ([(line, _at(cells, index)) for line, cells in part] for part in (head, body))
    is_headed = bool(above and _HEADING.search(above[-1][1]))  # or else the word may be a remark between entries
    is_under_heading = True
    for line, text in reversed(above):
        is_under_heading = is_under_heading and (not text or bool(re.search("[0-9]", text)))
        if (is_under_heading and text and not _is_title(text)) or (not is_headed and _DATE.fullmatch(text)):
            raise InkdigitError(f"{path}, line {line}: {text!r} may be a title or an entry; name the column")
    if not head and all(len(row.cells) == 1 for row in body):
        for line, text in entries:
            if " " in text and _NUMBER.fullmatch(text):
                raise _several_in_one(path, line, text)
    return entries


def _table(path: Path) -> list[Row]:
    """Return the rows, with each decimal comma of a plain column of numbers back in its number."""
    table = list(islice(rows(path, MAX_SETTINGS_BYTES), MAX_LIST_ROWS + 1))
    _check_length(path, len(table))
    for _, cells in table:
        cells[:] = map(as_typed, cells)
    wide = [",".join(cells) for _, cells in table if len(cells) > 1]
    is_one_column = all(map(_WITH_DECIMAL_COMMA.fullmatch, wide)) and any(
        len(cells) == 1 and _NUMBER.fullmatch(cells[0]) and not _DATE.fullmatch(cells[0]) for _, cells in table
    )
    return [Row(line, [",".join(cells)]) for line, cells in table] if is_one_column else table


def _first_row_of_entries(table: list[Row]) -> int:
    """Titles and headings come first. A year or a date counts as a title only if a row of words follows it."""
    start = 0
    for place, (_, cells) in enumerate(table):
        numbers = [cell for cell in cells if _may_be_entry(cell)]
        if not all(map(_DATE.fullmatch, numbers)) or place > start + 2:
            break
        if not numbers and (place == start or not _NO_ENTRY & {cell.casefold() for cell in cells if cell}):
            start = place + 1
    return start


def _choose_column(path: Path, head: list[Row], body: list[Row]) -> int | None:
    found = defaultdict(list)
    for _, cells in body:
        for index, cell in enumerate(cells):
            if _may_be_entry(cell):
                found[index].append(cell)
    # One code in every row, such as that of the course, is not a list of IDs.
    same = {at for at, cells in found.items() if len(cells) > 1 == len({*cells}) and not _NUMBER.fullmatch(cells[0])}
    columns = sorted(found.keys() - same)
    if len(columns) > 1:
        names = ", ".join(repr((head and _at(head[-1].cells, at)) or found[at][0]) for at in columns[:5])
        raise InkdigitError(
            f"{path} has {len(columns)} columns of numbers ({names}); name the one to use by its heading, or keep only"
            " that one, with a point for any decimal comma"
        )
    return columns[0] if columns else None


def _may_be_entry(cell: str) -> bool:
    return bool(cell.isdecimal() or _NUMBER.fullmatch(cell) or _CODE.fullmatch(cell))


def _is_title(text: str) -> bool:
    """Return whether a text with digits is like "Class 7B, 2027", and so cannot be a mistyped entry."""
    return bool(re.match(r"[^\W\d]{3}", text)) and not re.search("[0-9]{3}", re.sub(rf"\b{_YEAR}\b", "", text))


def _at(cells: list[str], index: int) -> str:
    return cells[index] if index < len(cells) else ""


def _check_length(path: Path, count: int) -> None:
    if count > MAX_LIST_ROWS:
        raise InkdigitError(f"{path} has more rows than the limit of {MAX_LIST_ROWS:,}")


def _several_in_one(path: Path, line: int, text: str) -> InkdigitError:
    return InkdigitError(
        f"{path}, line {line}: {text[:60]!r} may be one number or several; put each on its own line, without spaces"
    )
