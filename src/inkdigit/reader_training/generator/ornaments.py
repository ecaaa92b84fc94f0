"""What else is on real paper, and must not be taken for writing: codes, logos, stamps, bubbles, holes and staples."""

import math
from itertools import accumulate

import numpy as np

from inkdigit.reader_training.generator import rulings, texts
from inkdigit.reader_training.generator.marks import scribble
from inkdigit.reader_training.generator.sheet import DrawnSheet, Piece
from inkdigit.reader_training.generator.strokes import OUTLINE, PEN, Ink, merge, moved, path, projected, rectangle, turn

_ROUND = np.linspace(0, 2 * math.pi, 25)
_TICK = ((0.1, 0.5), (0.4, 0.95), (0.7, 0.35), (1.25, -0.35))


def disc(x: float, y: float, radius: float, link: int = OUTLINE) -> Ink:
    """Return a filled circle, or with `PEN` its rim."""
    return path(np.c_[x + radius * np.cos(_ROUND), y + radius * np.sin(_ROUND)], link)


def add_ornaments(sheet: DrawnSheet, y: float) -> float:
    """Add a row of ornaments from `y` down, and return where it ends."""
    rng, x, bottom = sheet.rng, sheet.rng.uniform(0, 0.3) * sheet.width, y
    while x < 0.9 * sheet.width:
        draw = rng.choice(
            (
                _bar_code,
                _matrix_code,
                _logo,
                _logo,
                _stamp,
                _bubbles,
                _bubbles,
                _tick_boxes,
                _tick_boxes,
                _signature,
                _block,
                _symbols,
                _sideways,
            )
        )
        width, height = draw(sheet, x, y)
        x, bottom = x + width + rng.uniform(1, 8), max(bottom, y + height)
    return bottom


def add_binding(sheet: DrawnSheet, x: float) -> None:
    """Add punch holes or staples down the margin at `x`."""
    rng = sheet.rng
    radius, style = rng.uniform(0.25, 1.0), rng.random()
    for y in np.arange(rng.uniform(0, 5), sheet.height, radius * rng.uniform(3, 16)).tolist():
        if style < 0.55:
            sheet.layers["fills"].append(disc(x, y, radius))
        elif style < 0.8:  # white behind it, so that only its rim shows
            sheet.layers["rules"] += [
                disc(x, y, radius, PEN),
                disc(x + 0.04, y + 0.04, radius, PEN)[: rng.randint(2, 14)],
            ]
        else:
            sheet.layers["fills"].append(
                moved(projected(rectangle(0, 0, 0.12, 2.5 * radius, OUTLINE), turn(rng.gauss(0, 0.4))), x, y)
            )


def add_ghosts(sheet: DrawnSheet) -> None:
    """Add what is far too faint to be writing: a watermark, the microprint of a cheque, or the other side's text."""
    rng, style = sheet.rng, sheet.rng.random()
    size = rng.uniform(1.2, 4) if style < 0.25 else rng.uniform(0.4, 1.2)
    view = turn(rng.uniform(-0.9, 0.9) if style < 0.25 else 0) @ np.diag((size if style < 0.45 else -size, size, 1))
    for y in np.arange(0, sheet.height, size * rng.uniform(1.6, 5)).tolist():
        for _ in range(rng.randint(0, 3)):
            words = sheet.words(25, printed=style < 0.75, most=6).ink
            sheet.layers["ghosts"].append(moved(projected(words, view), rng.uniform(0, sheet.width), y))


def _symbols(sheet: DrawnSheet, x: float, y: float) -> tuple[float, float]:
    """A row of arrows, triangles or dice."""
    rng = sheet.rng
    size, count = rng.uniform(0.5, 1.5), rng.randint(1, 5)
    die = merge(
        [rectangle(0, 0, 1, 1), *(disc(rng.choice((0.25, 0.5, 0.75)), down, 0.09) for down in (0.25, 0.5, 0.75))]
    )
    triangle = path([(0, 0), (0.8, 0), (0.4, 0.9), (0, 0)], OUTLINE)
    arrow = merge([path([(0, 0.5), (1.1, 0.5)]), path([(0.7, 0.15), (1.1, 0.5), (0.7, 0.85)])])
    symbol = rng.choice((die, triangle, arrow))
    sheet.layers["print"] += [moved(symbol, x + 1.4 * size * place, y, size, size) for place in range(count)]
    return 1.4 * size * count, size


def _sideways(sheet: DrawnSheet, x: float, y: float) -> tuple[float, float]:
    """Print that runs up a margin or heads a narrow column."""
    size = sheet.print_size
    ink = sheet.words(8, printed=True).ink if sheet.rng.random() < 0.6 else sheet.type.write(texts.digits(sheet.rng, 6))
    length = size * float(ink[:, 0].max())
    sheet.layers["print"].append(moved(projected(ink, turn(-math.pi / 2)), x, y + length, size, size))
    return size, length


def _bar_code(sheet: DrawnSheet, x: float, y: float) -> tuple[float, float]:
    rng = sheet.rng
    edges, height = list(accumulate((rng.uniform(0.05, 0.28) for _ in range(50)), initial=x)), rng.uniform(0.7, 2.5)
    sheet.layers["print"] += [
        rectangle(a, y, b, y + height, OUTLINE) for a, b in zip(edges[::2], edges[1::2], strict=False)
    ]
    return edges[-1] - x, height


def _matrix_code(sheet: DrawnSheet, x: float, y: float) -> tuple[float, float]:
    rng = sheet.rng
    unit, count = rng.uniform(0.12, 0.3), rng.randint(12, 20)
    module = rectangle(0, 0, unit, unit, OUTLINE)
    places = [(i, j) for i in range(count) for j in range(count) if rng.random() < 0.45 and max(i, j) > 6]
    modules = [moved(module, x + unit * i, y + unit * j) for i, j in places]
    eye = [rectangle(x + unit * i, y + unit * i, x + unit * (7 - i), y + unit * (7 - i), OUTLINE) for i in range(3)]
    sheet.layers["print"] += [merge(modules), eye[0], path(eye[1][::-1, :2], OUTLINE), eye[2]]
    return unit * count, unit * count


def _logo(sheet: DrawnSheet, x: float, y: float) -> tuple[float, float]:
    rng = sheet.rng
    radius, layer = rng.uniform(0.5, 2.8), rng.choice(("print", "fills", "tints"))
    for _ in range(rng.randint(2, 9)):
        wavy = (
            radius
            * rng.uniform(0.15, 0.8)
            * (1 + rng.uniform(0, 0.6) * np.sin(rng.randint(2, 7) * _ROUND + rng.uniform(0, 6)))
        )
        middle = (x + radius * rng.uniform(0.7, 1.3), y + radius * rng.uniform(0.7, 1.3))
        outline = middle + np.c_[wavy * np.cos(_ROUND), wavy * np.sin(_ROUND)]
        sheet.layers[rng.choice((layer, "reversed", "rules"))].append(path(outline, rng.choice((PEN, OUTLINE))))
    return 2 * radius, 2 * radius


def _stamp(sheet: DrawnSheet, x: float, y: float) -> tuple[float, float]:
    """Letters around a ring, and a word askew across it."""
    rng = sheet.rng
    radius, layer = rng.uniform(1.5, 4), sheet.layers[rng.choice(("stamps", "stamps", "print"))]
    parts = [disc(0, 0, radius * share, PEN) for share in (1, 0.96, 0.65)]
    for angle in np.arange(0, 6, 0.27).tolist():
        letter = moved(
            sheet.display_type.glyph(rng.choice("ABCDEGILMNOPRSTU")), 0, -0.9 * radius, 0.2 * radius, 0.2 * radius
        )
        parts.append(projected(letter, turn(angle)))
    parts.append(
        moved(sheet.display_type.write(texts.word(rng).written[:5]), -0.5 * radius, 0, 0.25 * radius, 0.25 * radius)
    )
    layer.append(moved(projected(merge(parts), turn(rng.uniform(0, 6))), x + radius, y + radius))
    return 2 * radius, rng.uniform(0.6, 2) * radius


def _bubbles(sheet: DrawnSheet, x: float, y: float) -> tuple[float, float]:
    rng = sheet.rng
    radius, columns, rows = rng.uniform(0.25, 0.6), rng.randint(3, 11), rng.randint(1, 8)
    pitch, symbols = radius * rng.uniform(2.4, 3.6), rng.choice(("", "ABCDEFGHI", "012345678"))
    bubble = disc(0, 0, radius, PEN) if rng.random() < 0.65 else rectangle(-radius, -0.6 * radius, radius, 0.6 * radius)
    if rng.random() < 0.3:  # square brackets
        half = path(radius * np.array([(-0.7, -0.6), (-1, -0.6), (-1, 0.6), (-0.7, 0.6)]))
        bubble = merge([half, moved(half, x_scale=-1)])
    for row in range(rows):
        for column in range(columns):
            at = x + radius + column * pitch, y + radius + row * pitch
            sheet.layers["rules"].append(moved(bubble, *at))
            if symbols:
                letter = moved(
                    sheet.type.glyph(symbols[row]), at[0] - 0.35 * radius, at[1] - radius / 2, radius, radius
                )
                sheet.layers["print"].append(letter)
            if rng.random() < 0.15:
                sheet.layers["pen"].append(
                    moved(path(bubble[:, :2], OUTLINE), *at, rng.uniform(0.9, 1.3), rng.uniform(0.7, 1.1))
                )
    return columns * pitch, rows * pitch


def _tick_boxes(sheet: DrawnSheet, x: float, y: float) -> tuple[float, float]:
    rng = sheet.rng
    side, rows, end = rng.uniform(0.5, 1.4), rng.randint(1, 4), x
    box = rectangle(0, 0, 1, 1) if rng.random() < 0.6 else disc(0.5, 0.5, 0.5, PEN)
    for top in (y + 1.7 * side * row for row in range(rows)):
        sheet.layers["rules"].append(moved(box, x, top, side, side))
        if rng.random() < 0.5:
            tick = path(np.array(_TICK) + [(rng.gauss(0, 0.1), rng.gauss(0, 0.1)) for _ in _TICK])
            sheet.layers["pen"].append(moved(tick if rng.random() < 0.7 else sheet.hand.glyph("x"), x, top, side, side))
        label = sheet.words(10, printed=True, most=2)
        end = max(end, sheet.put(label, x + side + 0.6, top + (side - sheet.print_size) / 2, sheet.print_size))
    return end - x, 1.7 * side * rows


def _signature(sheet: DrawnSheet, x: float, y: float) -> tuple[float, float]:
    rng = sheet.rng
    name, size = sheet.words(5, most=1).ink, rng.uniform(0.9, 1.8)
    width = float(np.ptp(name[:, 0]))
    flourish = scribble(rng, 0, width)[: rng.randint(15, 80)]
    underline = rulings.lines([(0, 1.3)], 1.2 * width, -rng.uniform(0, 0.5))
    sheet.put(Piece(merge([name, flourish, underline]), "word"), x, y, size)
    return 1.2 * size * width, 1.5 * size


def _block(sheet: DrawnSheet, x: float, y: float) -> tuple[float, float]:
    """A timing mark, a colour bar, or a patch over something private."""
    rng = sheet.rng
    width, height = rng.choice((rng.uniform(0.4, 1.5), rng.uniform(2, 12))), rng.uniform(0.25, 2)
    count = rng.randint(1, 7) if width < 2 else 1
    block = rectangle(0, 0, width, height, OUTLINE)
    sheet.layers[rng.choice(("fills", "tints"))] += [moved(block, x + 2 * width * i, y) for i in range(count)]
    return (2 * count - 1) * width, height
