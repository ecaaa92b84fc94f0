"""Generates the tables of bills, ledgers, logs, tallies and mark sheets, with any ruling."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from random import Random

import numpy as np

from inkdigit.reader_training.generator import rulings, texts
from inkdigit.reader_training.generator.marks import no_mark
from inkdigit.reader_training.generator.ornaments import disc
from inkdigit.reader_training.generator.sheet import Bounds, DrawnSheet, Piece
from inkdigit.reader_training.generator.strokes import OUTLINE, Ink, bounds, merge, moved, path, rectangle


@dataclass(frozen=True)
class _Column:
    kind: str
    width: float
    align: float
    format: texts.Format
    filled: float = 1.0
    boxes: int = 0  # of a column with a digit a box
    filler: str = " "


def add_table(sheet: DrawnSheet, y: float) -> float:
    """Add a table from `y` down, and return where it ends."""
    rng = sheet.rng
    ruling = rng.choices(("full", "boxes", "columns", "rows", "none"), (52, 5, 17, 7, 19))[0]
    row_height = rng.triangular(1.0, 2.4, 1.5) * (1.7 if rng.random() < 0.12 else 1)
    is_grid = ruling == "full" and rng.random() < 0.2
    if ruling in ("columns", "none"):
        row_height = max(row_height, 1.3)
    columns = _grid_columns(rng, row_height) if is_grid else _columns(sheet, ruling)
    indent = rng.uniform(-0.05, 0.15) * sheet.width
    xs = list(accumulate((column.width for column in columns), initial=indent))
    xs = xs[: max(6 if is_grid else 3, sum(x < sheet.width * rng.uniform(0.85, 1.25) for x in xs))]
    rows = max(2, min(rng.choice((2, 3, 5, 8, 14, 30, 30)), int((sheet.height - y) / row_height) + 1))
    has_heading = rows == 2 or rng.random() < 0.65
    heights = [row_height * rng.uniform(0.95, 1.06) for _ in range(rows)]
    heights[0] *= rng.choice((1, 1, 1.5)) if has_heading else 1
    ys = list(accumulate(heights, initial=y))
    by_hand = rng.random() < (0.75 if ruling == "none" else 0.12)
    _rule(sheet, ruling, xs, ys, by_hand=by_hand)
    if has_heading:
        _head(sheet, xs, ys[0], ys[1], by_hand=by_hand, numbered=is_grid)
    dividers = rng.choices(("fine rules", "rules", ""), (45, 25, 30))[0] if ruling != "none" else ""
    last_filled = rng.choice((rows, rows, rng.randint(1, rows)))
    drift = rng.uniform(-0.45, 0.45) * row_height if rng.random() < 0.14 else 0  # a carbon copy that has slipped
    size = min(1.0, row_height / rng.uniform(0.95, 1.15))
    for row, (top, bottom) in list(enumerate(pairwise(ys)))[has_heading:]:
        for column, (left, right) in zip(columns, pairwise(xs), strict=False):
            if column.boxes and dividers:
                teeth = [(left + column.width * box / column.boxes, top) for box in range(1, column.boxes)]
                sheet.layers[dividers].append(rulings.lines(teeth, 0, bottom - top))
            if column.kind.startswith("printed"):
                _fill(sheet, column, (left, top, right, bottom), sheet.print_size, row)
            elif (
                row <= last_filled
                and rng.random() < column.filled
                and not (is_grid and _given(sheet, left, top, right, bottom, has_heading))
            ):
                _fill(sheet, column, (left, top + drift, right, bottom + drift), size, row)
    sheet.pen = "pen"
    return ys[-1]


def _columns(sheet: DrawnSheet, ruling: str) -> list[_Column]:
    rng = sheet.rng
    is_walled = ruling in ("full", "boxes", "columns")
    spare = (
        rng.choice((0.15, 0.5, 1, 2.5))
        if is_walled
        else rng.choice((0.3, 0.55, 0.8, 1.2, 2, 4)) + 1.5 * max(0, sheet.hand.gap)
    )
    shared = texts.column_format(rng) if rng.random() < 0.4 else None
    columns: list[_Column] = []
    for place in range(24):
        kinds = ("numbers", "words", "grades", "printed words", "printed numbers", "comb", "empty")
        weights = (25, 20, 0, 35, 20, 0, 0) if place == 0 else (58, 9, 6, 5, 9, 9 if is_walled else 0, 5)
        kind = rng.choices(kinds, weights)[0]
        if kind == "comb" and columns[-1].boxes:
            kind = "words"
        form, boxes = shared or texts.column_format(rng), rng.choice((2, 2, 3, 3, 3, 3, 4, 6)) * (kind == "comb")
        if kind == "numbers":
            width = max(float(np.ptp(sheet.hand.write(form(rng).written)[:, 0])) for _ in range(2))
            width = max(1.2, width + spare * rng.uniform(0.8, 1.3))
        elif boxes:
            width = boxes * rng.triangular(1, 3.2 if boxes < 4 else 1.8, 1.4)
        else:
            width = rng.uniform(4, 12) if "words" in kind else rng.uniform(1.5, 3.5) + spare / 2
        align = 0.08 if "words" in kind else rng.choice((0.15, 0.5, 0.5, 0.85))
        filled = 0 if kind == "empty" else rng.choice((0.4, 0.9, 1, 1, 1))
        columns.append(_Column(kind, width, align, form, filled, boxes, rng.choice("x•00   ")))
    return columns


def _grid_columns(rng: Random, row_height: float) -> list[_Column]:
    """Return the many small cells of a score card, a mark sheet or a sudoku, whose digits are numbers of their own."""
    width, two_digits = max(1.1, min(row_height, 2.6) * rng.uniform(0.75, 1.25)), rng.choice((0, 0, 0.1, 0.3))

    def score(rng: Random) -> texts.Text:
        half = "½" * (rng.random() < two_digits and width > 1.7)
        return texts.plain(texts.digits(rng, 1 + (rng.random() < two_digits and not half)) + half)

    if rng.random() < 0.12:
        return [_Column("printed numbers", 1.3 * width, 0.5, texts.column_format(rng), 0.9)] * 18
    label = [_Column("printed words", rng.uniform(2, 6), 0.1, score)] * (rng.random() < 0.5)
    return label + [_Column("numbers", width, 0.5, score, rng.choice((0.5, 0.9, 1, 1)))] * rng.randint(6, 18)


def _given(sheet: DrawnSheet, left: float, top: float, right: float, bottom: float, has_heading: bool) -> bool:
    """Print a digit in some cells of a grid that has no heading, as a puzzle does."""
    is_given = not has_heading and sheet.rng.random() < 0.3
    if is_given:
        digit = sheet.number(texts.plain(texts.digits(sheet.rng, 1)), printed=True)
        sheet.put_in(digit, (left, top, right, bottom), min(1.0, 0.6 * (bottom - top)), 0.5)
    return is_given


def _rule(sheet: DrawnSheet, ruling: str, xs: list[float], ys: list[float], *, by_hand: bool) -> None:
    rng = sheet.rng
    layer = "pen" if by_hand else rng.choices(("rules", "fine rules"), (80, 20))[0]
    if ruling == "boxes":
        gap = rng.uniform(0.06, 0.22)
        for top, bottom in pairwise(ys):
            sheet.rule(merge([rectangle(a + gap, top + gap, b - gap, bottom - gap) for a, b in pairwise(xs)]), layer)
        return
    across = ys if ruling in ("full", "rows") else [y for y in (*ys[:2], *ys[-2:]) if rng.random() < 0.6]
    down = (xs[1:-1] if rng.random() < 0.15 else xs) if ruling in ("full", "columns") else []
    if ruling == "none":
        across = ys[1:2] * (rng.random() < 0.3)
    if down and rng.random() < 0.2:  # a double rule
        down = [*down, rng.choice(down) + rng.uniform(0.1, 0.2)]
    ends = [((xs[0], y), (xs[-1], y)) for y in across] + [((x, ys[0]), (x, ys[-1])) for x in down]
    sheet.rule(merge([_freehand(rng, *pair) if by_hand else path(pair) for pair in ends]), layer)
    if ruling == "full" and not by_hand and rng.random() < 0.3:  # a heavy frame
        sheet.layers["rules"] += [rectangle(xs[0] - d, ys[0] - d, xs[-1] + d, ys[-1] + d) for d in (0.04, 0.08)]
    if ruling != "none" and rng.random() < 0.25:
        shaded = [rectangle(xs[0], a, xs[-1], b, OUTLINE) for a, b in pairwise(ys) if rng.random() < 0.3]
        sheet.layers["tints"] += shaded or [rectangle(xs[0], ys[0], xs[1], ys[-1], OUTLINE)]


def _freehand(rng: Random, start: tuple[float, float], end: tuple[float, float]) -> Ink:
    points = np.linspace(start, end, 8)
    return path(points + np.cumsum([(rng.gauss(0, 0.035), rng.gauss(0, 0.035)) for _ in points], axis=0))


def _head(sheet: DrawnSheet, xs: list[float], top: float, bottom: float, *, by_hand: bool, numbered: bool) -> None:
    rng, layer = sheet.rng, ""
    if not by_hand and rng.random() < 0.3:
        layer = rng.choice(("", "reversed"))
        sheet.layers["fills" if layer else "tints"].append(rectangle(xs[0], top, xs[-1], bottom, OUTLINE))
    size = rng.uniform(0.7, 1) if by_hand else sheet.print_size
    lines = 2 if bottom - top > 3.4 * size and rng.random() < 0.6 else 1
    for number, (left, right) in enumerate(pairwise(xs), rng.choice((0, 1, 1, 7))):
        for line in range(1 if numbered else lines):
            if numbered:
                piece = sheet.number(texts.plain(str(number)), printed=not by_hand)
            else:
                piece = sheet.words((right - left) / size, printed=not by_hand, most=2)
            step = (bottom - top) / (1 if numbered else lines)
            sheet.put_in(piece, (left, top + line * step, right, top + (line + 1) * step), size, 0.5, layer)


def _fill(sheet: DrawnSheet, column: _Column, cell: Bounds, size: float, row: int) -> None:
    rng = sheet.rng
    left, top, right, bottom = cell
    if column.boxes:
        symbols = texts.digits(rng, rng.choice((column.boxes, rng.randint(1, column.boxes))))
        sheet.put_spaced(
            symbols.rjust(column.boxes, column.filler), left, (top + bottom - 1) / 2, column.width / column.boxes
        )
        return
    if "words" in column.kind:
        piece = sheet.words((right - left) / size, printed=column.kind != "words")
        if piece.is_printed and column.filler == "•":  # leader dots
            start = left + 0.1 * (right - left) + size * (bounds(piece.ink)[2] + 0.6)
            dots = np.arange(start, right - 0.2, size * (0.4 + column.width % 0.7)).tolist()
            sheet.layers["print"] += [disc(x, (top + bottom) / 2 + 0.4 * size, 0.11 * size) for x in dots]
    elif column.kind == "printed numbers":
        piece = sheet.number(texts.plain(str(row)) if column.filled == 1 else column.format(rng), printed=True)
    elif column.kind == "grades" or rng.random() < 0.015:
        piece = Piece(sheet.hand.write(texts.grade(rng).written), "word")
    elif rng.random() < 0.06:
        stroke = (
            no_mark(rng, right - left, bottom - top)
            if rng.random() < 0.8
            else moved(sheet.hand.write(rng.choice('x"')), 0, -0.5)
        )
        sheet.put(
            Piece(moved(stroke, 0, 0.5), "mark"), float(left + right - np.ptp(stroke[:, 0])) / 2, (top + bottom - 1) / 2
        )
        return
    else:
        piece, size = sheet.number(column.format(rng)), size * rng.uniform(0.85, 1.08)
        if bottom - top > 2.7 and rng.random() < 0.15 and bounds(piece.ink)[3] < 1.2:  # two marks, one under the other
            sheet.put_in(
                sheet.number(column.format(rng)), (left, top, right, top := (top + bottom) / 2), size, column.align
            )
            cell = (left, top, right, bottom)
    sheet.put_in(piece, cell, size, column.align)
