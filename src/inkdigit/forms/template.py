"""A form's template: a reference picture, named fields on it, and their sums. docs/formats.md describes the file."""

import fnmatch
import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from inkdigit.core.errors import InkdigitError, UsageError, check_version
from inkdigit.core.lists import read_list
from inkdigit.core.tables import MAX_SETTINGS_BYTES, read_text
from inkdigit.forms import template_keys as keys
from inkdigit.forms.fields import MAX_FIELDS, Field, Grid, ListReader, box_from, fields_from
from inkdigit.forms.sums import Sum
from inkdigit.reading.results import Box
from inkdigit.reading.rules import Rules

__all__ = ["FORMAT_VERSION", "Field", "Template", "load_template", "parse_template", "template_from"]

FORMAT_VERSION = 2
MAX_SUMS = 1_000

_TEMPLATE_KEYS = ("format_version", "reference", "reference_page", "reference_is_blank", "ignore", "field", "sum")
_SUM_KEYS = ("parts", "equals", "at_most", "each_row_of", "each_column_of")

_Groups = dict[str, list[str]]  # the fields that each name of a field or grid stands for


@dataclass(frozen=True)
class Template:
    """A checked template, with its grids expanded into fields."""

    reference: Path
    fields: tuple[Field, ...]
    sums: tuple[Sum, ...] = ()
    reference_page: int = 1
    lists: tuple[Path, ...] = ()  # the files that choices came from
    reference_is_blank: bool | None = None  # None leaves it to be seen
    ignore: tuple[Box, ...] = ()  # where the print differs from sheet to sheet, as a serial number does
    name: str = ""  # that of its file, without the suffix

    @cached_property
    def by_name(self) -> dict[str, Field]:
        """The fields by name."""
        return {field.name: field for field in self.fields}

    @cached_property
    def rules(self) -> dict[str, Rules]:
        """Each field's rules by its name."""
        return {field.name: field.rules for field in self.fields}


def load_template(path: Path | str) -> Template:
    """Load and check a template file."""
    path = Path(path)
    try:
        text = read_text(path, MAX_SETTINGS_BYTES)
    except InkdigitError as error:
        raise UsageError(str(error)) from error
    try:
        return replace(parse_template(text, path.parent), name=path.stem)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error


def parse_template(text: str, folder: Path) -> Template:
    """Check a template's TOML. The files that it names are relative to `folder`."""
    try:
        stored = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; put a pattern or a Windows path in 'single quotes'" if "\\" in str(error) else ""
        raise UsageError(f"it is not valid TOML: {error}{hint}") from error
    return template_from(stored, folder)


def template_from(stored: Mapping[str, Any], folder: Path | str = ".") -> Template:
    """Check a template that is given as a dict with the keys of the file. Its files are relative to `folder`.

    template_from({"reference": "blank.png", "field": [{"name": "total", "box": [420, 640, 160, 70]}]})
    """
    # Before the keys are checked, since a newer template may have ones that are unknown here.
    check_version("it", keys.typed(stored, "format_version", int) or 1, FORMAT_VERSION, UsageError)
    table = keys.known_keys(stored, _TEMPLATE_KEYS)
    reference = table["reference"] if isinstance(table.get("reference"), Path) else keys.typed(table, "reference", str)
    if not reference:
        raise UsageError('it names no picture of the form: add reference = "blank.jpg" above the first field')
    lists: list[Path] = []

    @cache
    def listed(name: str, column: str | None) -> tuple[Path, list[str]]:
        lists.append(_beside(folder, name))
        return lists[-1], read_list(lists[-1], column)

    fields, groups, grids = _fields(keys.entries(table, "field", MAX_FIELDS), listed)
    sums: list[Sum] = []
    for number, entry in enumerate(keys.entries(table, "sum", MAX_SUMS), 1):
        try:
            sums += _sums(keys.known_keys(entry, _SUM_KEYS), groups, grids)
        except UsageError as error:
            raise UsageError(f"sum {number}: {error}") from error
        if len(sums) > MAX_SUMS:
            raise UsageError(f"it has more sums than the limit of {MAX_SUMS:,}")
    return Template(
        _beside(folder, str(reference)),
        fields,
        tuple(sums),
        keys.typed(table, "reference_page", int) or 1,
        tuple(lists),
        keys.typed(table, "reference_is_blank", bool),
        tuple(box_from({"ignore": box}, "ignore") for box in keys.typed(table, "ignore", list) or ()),
        Path(reference).stem,
    )


def _fields(entries: list[keys.Table], listed: ListReader) -> tuple[tuple[Field, ...], _Groups, dict[str, Grid]]:
    fields: list[Field] = []
    grids: list[tuple[str, Grid]] = []
    for number, stored in enumerate(entries, 1):
        try:
            name, found, grid = fields_from(stored, len(grids) + 1, listed)
        except InkdigitError as error:
            raise UsageError(f"field {stored.get('name', number)!r}: {error}") from error
        fields += found
        grids += [(name, grid)] if grid else []
        if len(fields) > MAX_FIELDS:
            raise UsageError(f"it has more fields than the limit of {MAX_FIELDS:,}")
    if not fields:
        raise UsageError("it has no [[field]]")
    groups = [(field.name, [field.name]) for field in fields]
    groups += [(name, [cell for row in grid.cells for cell in row]) for name, grid in grids]
    name, count = Counter(name for name, _ in groups).most_common(1)[0]
    if count > 1:
        raise UsageError(f"{count} fields are named {name!r}")
    return tuple(fields), dict(groups), dict(grids)


def _sums(entry: keys.Table, groups: _Groups, grids: dict[str, Grid]) -> list[Sum]:
    """Return the one sum that an entry states, or one for each row or column of a grid."""
    is_repeated = "each_row_of" in entry or "each_column_of" in entry
    if not (keys.typed(entry, "parts", list) or is_repeated) or ("equals" in entry) == ("at_most" in entry):
        raise UsageError("it needs parts, and one of equals and at_most")
    total = entry["equals" if "equals" in entry else "at_most"]
    if keys.is_number(total) and abs(total) < 1e100:
        total = Decimal(str(total))
    if is_repeated:
        stated = _along_a_grid(entry, total, groups, grids)
    else:
        totals = [total] if isinstance(total, Decimal) else _picked(total, groups)
        if len(totals) > 1:
            raise UsageError(f"its total, {total!r}, is more than one field")
        stated = [([name for part in entry["parts"] for name in _picked(part, groups)], totals[0])]
    sums = [
        Sum(tuple(name for name in dict.fromkeys(parts) if name != total), total, at_most="at_most" in entry)
        for parts, total in stated
    ]
    if not all(one.parts for one in sums):
        raise UsageError("its only part is its total")
    return sums


def _along_a_grid(
    entry: keys.Table, total: object, groups: _Groups, grids: dict[str, Grid]
) -> list[tuple[list[str], Any]]:
    """Return the parts and the total of each row, or of each column."""
    if "each_row_of" in entry and "each_column_of" in entry:
        raise UsageError("it has both each_row_of and each_column_of; make them two sums")
    key, along, across = (
        ("each_row_of", "row", "column") if "each_row_of" in entry else ("each_column_of", "column", "row")
    )
    if not (grid := grids.get(keys.name_from(keys.typed(entry, key, str)))):
        raise UsageError(f"no grid is named {entry[key]!r}")
    names = grid.columns if along == "row" else grid.rows
    lines = grid.cells if along == "row" else [list(column) for column in zip(*grid.cells, strict=True)]
    wanted = [keys.name_from(str(part)) for part in entry.get("parts", ())]
    if unknown := [part for part in wanted if part not in names]:
        raise UsageError(f"{entry[key]} has no {across} named {unknown[0]!r}")
    if isinstance(total, Decimal):
        totals: list[Any] = [total] * len(lines)
    elif isinstance(total, str) and keys.name_from(total) in names:
        totals = [line[names.index(keys.name_from(total))] for line in lines]
    elif len(totals := _picked(total, groups)) != len(lines):
        raise UsageError(f"its total is a {across} of {entry[key]}, or names one field for each {along}")
    places = [names.index(part) for part in wanted] or range(len(names))
    return [([line[place] for place in places], one) for line, one in zip(lines, totals, strict=True)]


def _picked(wanted: object, groups: _Groups) -> list[str]:
    if not isinstance(wanted, str):
        raise UsageError(f"{wanted!r} is not the name of a field")
    wanted = keys.name_from(wanted)
    names = groups.get(wanted) or [
        name for group, members in groups.items() if fnmatch.fnmatchcase(group, wanted) for name in members
    ]
    if not names:
        raise UsageError(f"no field is named {wanted!r}")
    return names


def _beside(folder: Path | str, name: str) -> Path:
    if "\0" in name:
        raise UsageError(f"{name!r} is not the name of a file")
    return Path(folder, name.replace("\\", "/"))
