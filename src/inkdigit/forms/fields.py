"""A template's fields: where each lies on the reference, and what it may hold. A grid is expanded into its cells."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from inkdigit.core.errors import UsageError
from inkdigit.forms import template_keys as keys
from inkdigit.forms.class_lists import ClassList, load_class_list
from inkdigit.forms.ink import Points, corners_of, matrix_between, moved
from inkdigit.reading.results import Box
from inkdigit.reading.rules import Rules

MAX_FIELDS = 10_000
MIN_BOX_PX = 4
_KEYS = (
    *("name", "box", "corners", "rows", "columns", "row_heights", "column_widths", "gap"),
    *("type", "step", "digits", "decimals", "date_order", "pattern", "range", "choices", "choices_column", "luhn"),
    *("unique", "stroke_is_blank", "ignore_words"),
)

ListReader = Callable[[str, str | None], tuple[Path, list[str]]]  # from a file's name and a column


@dataclass(frozen=True)
class Field:
    """One box to read, in the reference's pixels. A grid's cell knows its place, counted from 1."""

    name: str
    box: Box
    rules: Rules
    table: int | None = None
    row: int | None = None
    column: int | None = None
    corners: tuple[tuple[float, float], ...] | None = None  # if it is tilted; `box` is then their upright bounds
    unique: bool = False
    class_list: ClassList | None = None  # of a unique field with choices
    stroke_is_blank: bool = False
    ignore_words: bool = False

    @property
    def outline(self) -> Points:
        """The outer corners, clockwise from the top left."""
        return np.array(self.corners) - 0.5 if self.corners else corners_of(*self.box)


class Grid(NamedTuple):
    """The names of a grid's rows and columns, and of its cells row by row. A lone row or column is named ""."""

    rows: list[str]
    columns: list[str]
    cells: list[list[str]]


def fields_from(stored: keys.Table, table: int, read_list: ListReader) -> tuple[str, list[Field], Grid | None]:
    """Return the name of one [[field]], the fields that it stands for, and its grid if it is one."""
    entry = keys.known_keys(stored, _KEYS)
    name = keys.name_from(keys.typed(entry, "name", str) or "")
    rules, class_list = _rules(entry, read_list)
    whole = Field(
        name,
        Box(0, 0, 0, 0),
        rules,
        unique=bool(keys.typed(entry, "unique", bool)),
        class_list=class_list,
        stroke_is_blank=bool(keys.typed(entry, "stroke_is_blank", bool)),
        ignore_words=bool(keys.typed(entry, "ignore_words", bool)),
    )
    rows, columns = _axis(entry, "rows"), _axis(entry, "columns")
    if len(rows) * len(columns) > MAX_FIELDS:
        raise UsageError(f"it has more cells than the limit of {MAX_FIELDS:,}")
    placed = _placed(whole, entry, len(rows), len(columns))
    if "rows" not in entry and "columns" not in entry:
        return name, placed[0], None
    names = [[".".join(filter(None, (name, row, column))) for column in columns] for row in rows]
    cells = [
        replace(cell, name=names[down][across], table=table, row=down + 1, column=across + 1)
        for down, line in enumerate(placed)
        for across, cell in enumerate(line)
    ]
    return name, cells, Grid(rows, columns, names)


def box_from(entry: keys.Table, key: str) -> Box:
    """Return the box under `key`."""
    numbers = keys.numbers(entry, key, "x, y, width, height")
    if not numbers or not all(0 <= number < 1e6 for number in numbers) or min(numbers[2:]) < MIN_BOX_PX:
        raise UsageError(f"it needs {key} = [x, y, width, height] in pixels, at least {MIN_BOX_PX} wide and high")
    return Box(*map(round, numbers))


def _rules(entry: keys.Table, read_list: ListReader) -> tuple[Rules, ClassList | None]:
    choices, path = entry.get("choices"), None
    if isinstance(choices, str | Path):
        path, choices = read_list(str(choices), keys.typed(entry, "choices_column", str))
    elif keys.typed(entry, "choices", list):
        choices = [str(choice) if type(choice) is int else choice for choice in entry["choices"]]
    if "step" in entry and not keys.is_number(entry["step"]):
        raise UsageError(f"step is a number, such as 0.5, not {entry['step']!r}")
    ends = keys.numbers(entry, "range", "lowest, highest")
    rules = Rules(
        pattern=keys.typed(entry, "pattern", str),
        range=(ends[0], ends[1]) if ends else None,
        choices=choices,
        luhn=bool(keys.typed(entry, "luhn", bool)),
        type=keys.keyword(entry, "type"),
        step=entry.get("step"),
        digits=keys.count(entry, "digits"),
        decimals=keys.count(entry, "decimals"),
        date_order=keys.keyword(entry, "date_order"),
    )
    if not (choices and entry.get("unique")):
        return rules, None
    bare = ClassList((), dict.fromkeys(map(rules.key, choices), ()))
    return rules, load_class_list(path, choices, rules) if path else bare


def _placed(whole: Field, entry: keys.Table, rows: int, columns: int) -> list[list[Field]]:
    """Divide the entry's box, or the rectangle that its corners show in perspective, into cells."""
    corners = _corners(entry) if "corners" in entry else None
    if corners is None:
        x, y, width, height = map(float, box_from(entry, "box"))
    else:
        top, right, bottom, left = np.linalg.norm(corners - np.roll(corners, -1, axis=0), axis=1).tolist()
        x, y, width, height = 0, 0, (top + bottom) / 2, (left + right) / 2
        to_corners = matrix_between(corners_of(0, 0, width, height) + 0.5, corners)
    gap_x, gap_y = keys.numbers(entry, "gap", "across, down") or (0, 0)

    def cell(left: float, top: float, across: float, down: float) -> Field:
        if corners is None:
            return replace(whole, box=Box(*map(round, (left, top, across, down))))
        outline = moved(to_corners, corners_of(left, top, across, down) + 0.5)
        bounds = Box(*map(round, (*outline.min(axis=0), *np.ptp(outline, axis=0))))
        return replace(whole, box=bounds, corners=tuple(map(tuple, outline.round(2).tolist())))

    spans = _spans(entry, "column_widths", columns, x, width, gap_x)
    return [
        [cell(left, top, across, down) for left, across in spans]
        for top, down in _spans(entry, "row_heights", rows, y, height, gap_y)
    ]


def _spans(entry: keys.Table, key: str, count: int, start: float, size: float, gap: float) -> list[tuple[float, float]]:
    """Return where each row or column starts, and its size."""
    shares = keys.typed(entry, key, list) or [1] * count
    if len(shares) != count or not all(keys.is_number(share) and 0 < share < math.inf for share in shares):
        raise UsageError(f"{key} is a list of {count} sizes, one for each {key.partition('_')[0]}")
    spans, room = [], (size - (count - 1) * gap) / sum(shares)
    if not (gap >= 0 and min(shares) * room >= MIN_BOX_PX):
        raise UsageError(f"its box, which spans the whole grid, leaves cells under {MIN_BOX_PX} pixels")
    for share in shares:
        spans.append((start, share * room))
        start += share * room + gap
    return spans


def _corners(entry: keys.Table) -> Points:
    listed = keys.typed(entry, "corners", list)
    points = np.array([keys.numbers({"a corner": point}, "a corner", "x, y") for point in listed], np.float32)
    if "box" in entry:
        raise UsageError("it has both a box and corners; keep one")
    is_in_range = points.shape == (4, 2) and ((points >= 0) & (points < 1e6)).all()
    if not (is_in_range and cv2.isContourConvex(points) and cv2.contourArea(points, oriented=True) > 0):
        raise UsageError("corners are four points [x, y] in pixels, clockwise from the top left")
    return points


def _axis(entry: keys.Table, key: str) -> list[str]:
    """Return the names of a grid's rows or columns. A lone one adds nothing to its cells' names."""
    value = entry.get(key, 1)
    if type(value) is int and 1 <= value <= MAX_FIELDS:
        lone = value == 1 and (key == "columns" or entry.get("columns", 1) != 1)
        return [""] if lone else [str(number) for number in range(1, value + 1)]
    if isinstance(value, list) and value and all(type(name) in (str, int) for name in value):
        return [keys.name_from(str(name)) for name in value]
    raise UsageError(f"{key} is a count from 1 to the limit of {MAX_FIELDS:,}, or a list of names")
