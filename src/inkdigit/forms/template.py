"""A form's template: a reference picture, named boxes on it, and their rules. docs/formats.md describes the file."""

import difflib
import fnmatch
import math
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

from inkdigit.core.errors import InkdigitError, UsageError, check_version
from inkdigit.core.tables import MAX_SETTINGS_BYTES, read_list, read_text
from inkdigit.forms.sums import Sum
from inkdigit.reading.results import Box
from inkdigit.reading.rules import Rules

FORMAT_VERSION = 1
MAX_FIELDS = 10_000
MAX_SUMS = 1_000
MIN_BOX_PX = 4

_TEMPLATE_KEYS = ("format_version", "reference", "reference_page", "field", "sum")
_FIELD_KEYS = ("name", "box", "rows", "columns", "gap", "pattern", "range", "choices", "choices_column", "luhn")
_SUM_KEYS = ("parts", "equals", "at_most")
_KIND_NAMES = {str: "text in quotes", int: "a whole number", bool: "true or false", list: "a list in brackets"}

_ListReader = Callable[[str, str | None], list[str]]


@dataclass(frozen=True)
class Field:
    """One box to read, in the reference's pixels. A grid's cell knows its place, counted from 1."""

    name: str
    box: Box
    rules: Rules
    table: int | None = None
    row: int | None = None
    column: int | None = None


@dataclass(frozen=True)
class Template:
    """A checked template, with its grids expanded into fields."""

    reference: Path
    fields: tuple[Field, ...]
    sums: tuple[Sum, ...] = ()
    reference_page: int = 1
    lists: tuple[Path, ...] = ()  # the files that choices came from


def load_template(path: Path | str) -> Template:
    """Load and check a template file."""
    path = Path(path)
    try:
        text = read_text(path, MAX_SETTINGS_BYTES)
    except InkdigitError as error:
        raise UsageError(str(error)) from error
    try:
        return parse_template(text, path.parent)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error


def parse_template(text: str, folder: Path) -> Template:
    """Check a template's TOML. The files that it names are relative to `folder`."""
    try:
        stored = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; put a pattern or a Windows path in 'single quotes'" if "\\" in str(error) else ""
        raise UsageError(f"it is not valid TOML: {error}{hint}") from error
    # Before the keys are checked, since a newer template may have ones that are unknown here.
    check_version("it", _typed(stored, "format_version", int) or 1, FORMAT_VERSION, UsageError)
    table = _known_keys(stored, _TEMPLATE_KEYS)
    if not (reference := _typed(table, "reference", str)):
        raise UsageError('it names no picture of the form: add reference = "blank.jpg" above the first field')
    lists: list[Path] = []

    @cache
    def listed(name: str, column: str | None) -> list[str]:
        lists.append(_beside(folder, name))
        return read_list(lists[-1], column)

    fields, groups = _fields(_entries(table, "field", MAX_FIELDS), listed)
    sums = tuple(_sum(entry, number, groups) for number, entry in enumerate(_entries(table, "sum", MAX_SUMS), 1))
    return Template(_beside(folder, reference), fields, sums, _typed(table, "reference_page", int) or 1, tuple(lists))


def _fields(entries: list[dict[str, Any]], listed: _ListReader) -> tuple[tuple[Field, ...], dict[str, list[str]]]:
    """Return every field, and the fields that each name of a field or grid stands for."""
    fields: list[Field] = []
    grids: list[tuple[str, list[str]]] = []
    for number, stored in enumerate(entries, 1):
        try:
            entry = _known_keys(stored, _FIELD_KEYS)
            name = _name(_typed(entry, "name", str) or "")
            whole = Field(name, _box(entry), _rules(entry, listed))
            if "rows" in entry or "columns" in entry:
                cells = _cells(whole, entry, table=len(grids) + 1)
                grids.append((name, [cell.name for cell in cells]))
                fields += cells
            else:
                fields.append(whole)
        except InkdigitError as error:
            raise UsageError(f"field {stored.get('name', number)!r}: {error}") from error
        if len(fields) > MAX_FIELDS:
            raise UsageError(f"it has more fields than the limit of {MAX_FIELDS:,}")
    if not fields:
        raise UsageError("it has no [[field]]")
    groups = [(field.name, [field.name]) for field in fields] + grids
    name, count = Counter(name for name, _ in groups).most_common(1)[0]
    if count > 1:
        raise UsageError(f"{count} fields are named {name!r}")
    return tuple(fields), dict(groups)


def _box(entry: dict[str, Any]) -> Box:
    numbers = _numbers(entry, "box", "x, y, width, height")
    if not numbers or not all(0 <= number < 1e6 for number in numbers) or min(numbers[2:]) < MIN_BOX_PX:
        raise UsageError(f"it needs box = [x, y, width, height] in pixels, at least {MIN_BOX_PX} wide and high")
    return Box(*map(round, numbers))


def _rules(entry: dict[str, Any], listed: _ListReader) -> Rules:
    choices = entry.get("choices")
    if isinstance(choices, str):
        choices = listed(choices, _typed(entry, "choices_column", str))
    elif _typed(entry, "choices", list):
        choices = [str(choice) if type(choice) is int else choice for choice in entry["choices"]]
    ends = _numbers(entry, "range", "lowest, highest")
    luhn = bool(_typed(entry, "luhn", bool))
    return Rules(_typed(entry, "pattern", str), (ends[0], ends[1]) if ends else None, choices, luhn)


def _cells(whole: Field, entry: dict[str, Any], table: int) -> list[Field]:
    rows, columns = _axis(entry, "rows"), _axis(entry, "columns")
    if len(rows) * len(columns) > MAX_FIELDS:
        raise UsageError(f"it has more cells than the limit of {MAX_FIELDS:,}")
    gap_x, gap_y = _numbers(entry, "gap", "across, down") or (0, 0)
    x, y, width, height = whole.box
    step_x, step_y = (width + gap_x) / len(columns), (height + gap_y) / len(rows)
    if not (gap_x >= 0 and gap_y >= 0 and step_x - gap_x >= MIN_BOX_PX and step_y - gap_y >= MIN_BOX_PX):
        raise UsageError(f"its box, which spans the whole grid, leaves cells under {MIN_BOX_PX} pixels")
    cells = []
    for down, row in enumerate(rows):
        for across, column in enumerate(columns):
            box = Box(*map(round, (x + across * step_x, y + down * step_y, step_x - gap_x, step_y - gap_y)))
            name = ".".join(part for part in (whole.name, row, column) if part)
            cells.append(Field(name, box, whole.rules, table, down + 1, across + 1))
    return cells


def _axis(entry: dict[str, Any], key: str) -> list[str]:
    """Return the names of a grid's rows or columns. A lone one adds nothing to its cells' names."""
    value = entry.get(key, 1)
    if type(value) is int and 1 <= value <= MAX_FIELDS:
        lone = value == 1 and (key == "columns" or entry.get("columns", 1) != 1)
        return [""] if lone else [str(number) for number in range(1, value + 1)]
    if isinstance(value, list) and value and all(type(name) in (str, int) for name in value):
        return [_name(str(name)) for name in value]
    raise UsageError(f"{key} is a count from 1 to the limit of {MAX_FIELDS:,}, or a list of names")


def _sum(stored: dict[str, Any], number: int, groups: dict[str, list[str]]) -> Sum:
    try:
        entry = _known_keys(stored, _SUM_KEYS)
        if not _typed(entry, "parts", list) or ("equals" in entry) == ("at_most" in entry):
            raise UsageError("it needs parts, and one of equals and at_most")
        total = entry["equals" if "equals" in entry else "at_most"]
        if type(total) in (int, float) and abs(total) < 1e100:
            total = Decimal(str(total))
        elif len(named := _picked(total, groups)) == 1:
            total = named[0]
        else:
            raise UsageError(f"its total, {total!r}, is more than one field")
        picked = dict.fromkeys(name for part in entry["parts"] for name in _picked(part, groups))
        if not (parts := tuple(name for name in picked if name != total)):
            raise UsageError("its only part is its total")
    except UsageError as error:
        raise UsageError(f"sum {number}: {error}") from error
    return Sum(parts, total, at_most="at_most" in entry)


def _picked(wanted: object, groups: dict[str, list[str]]) -> list[str]:
    if not isinstance(wanted, str):
        raise UsageError(f"{wanted!r} is not the name of a field")
    wanted = _name(wanted)
    names = groups.get(wanted) or [
        name for group, members in groups.items() if fnmatch.fnmatchcase(group, wanted) for name in members
    ]
    if not names:
        raise UsageError(f"no field is named {wanted!r}")
    return names


def _entries(table: dict[str, Any], key: str, limit: int) -> list[dict[str, Any]]:
    entries = table.get(key, [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UsageError(f"each {key} starts with a line [[{key}]], in double brackets")
    if len(entries) > limit:
        raise UsageError(f"it has more {key}s than the limit of {limit:,}")
    return entries


def _known_keys(stored: dict[str, Any], known: tuple[str, ...]) -> dict[str, Any]:
    """Return a table with lower-case keys. A misspelt rule must not be ignored."""
    table = {key.lower(): value for key, value in stored.items()}
    if len(table) < len(stored):
        raise UsageError("one key is spelt in two letter cases; spell it one way throughout")
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            advice = f"did you mean {close[0]!r}?" if close else f"the keys here are {', '.join(known)}"
            raise UsageError(f"{key!r} is not a key; {advice}")
    return table


def _typed(table: dict[str, Any], key: str, kind: type) -> Any:
    if key in table and type(table[key]) is not kind:
        raise UsageError(f"{key} is {_KIND_NAMES[kind]}, not {table[key]!r}")
    return table.get(key)


def _numbers(entry: dict[str, Any], key: str, meaning: str) -> list[float] | None:
    if key not in entry:
        return None
    numbers = entry[key]
    if not (
        isinstance(numbers, list)
        and len(numbers) == len(meaning.split(","))
        and all(type(number) in (int, float) and (abs(number) < 1e100 or abs(number) == math.inf) for number in numbers)
    ):
        raise UsageError(f"{key} is [{meaning}] in numbers, not {numbers!r}")
    return numbers


def _name(text: str) -> str:
    if not text.strip():
        raise UsageError("a name is missing")
    return unicodedata.normalize("NFC", text.strip())


def _beside(folder: Path, name: str) -> Path:
    if "\0" in name:
        raise UsageError(f"{name!r} is not the name of a file")
    return folder / name.replace("\\", "/")
