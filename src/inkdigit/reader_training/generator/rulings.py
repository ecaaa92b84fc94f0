"""What is printed around a field: boxes, cell borders, lined and squared paper."""

from random import Random

import numpy as np

from inkdigit.reader_training.generator.hand import Hand
from inkdigit.reader_training.generator.strokes import MOVE, PEN, Ink, bounds, merge, moved, path, rectangle

FILLERS = "x•"


def lines(starts: list[tuple[float, float]], dx: float, dy: float) -> Ink:
    """Return parallel straight lines."""
    ends = [point for x, y in starts for point in ((x, y, MOVE, 1), (x + dx, y + dy, PEN, 1))]
    return np.array(ends, np.float32).reshape(-1, 4)


def writing_line(rng: Random, left: float, right: float, y: float) -> Ink:
    """Return a solid, dashed or dotted line to write on."""
    if rng.random() < 0.62:
        return path([(left, y), (right, y)])
    pitch = rng.uniform(0.13, 0.4)
    return lines([(x, y) for x in np.arange(left, right, pitch).tolist()], pitch * rng.choice((0.02, 0.5)), 0)


def ruled_paper(rng: Random, box: tuple[float, float, float, float], pitch: float, *, squared: bool) -> Ink:
    """Return lines `pitch` apart that cover the box."""
    left, top, right, bottom = box
    ys = np.arange(top - rng.uniform(0, pitch), bottom, pitch).tolist()
    xs = np.arange(left - rng.uniform(0, pitch), right, pitch).tolist() if squared else []
    return merge([lines([(left, y) for y in ys], right - left, 0), lines([(x, top) for x in xs], 0, bottom - top)])


def comb(rng: Random, hand: Hand, cells: str) -> tuple[Ink, Ink, Ink, Ink]:
    """Write a symbol a box, where " " is an empty one. Returns the value, the `FILLERS`, the boxes and guides."""
    height = rng.uniform(1.1, 2.1)
    width = max(
        0.95, height * (rng.uniform(0.62, 1.1) if rng.random() < 0.85 or len(cells) > 4 else rng.uniform(1, 1.7))
    )
    style = rng.choices(("apart", "joined", "teeth", "dashes"), (35, 48, 11, 6))[0]
    pitch = width * (rng.uniform(1.07, 1.35) if style in ("apart", "dashes") else 1)
    top, bottom = 0.5 - height / 2, 0.5 + height / 2
    big_crosses = rng.random() < 0.45
    value: list[Ink] = []
    fillers: list[Ink] = []
    boxes, guides = [], []
    for i, symbol in enumerate(cells):
        left, right = i * pitch, i * pitch + width
        guides += [rectangle(left + 0.25 * width, y, right - 0.25 * width, y + 0.5) for y in (0, 0.5)]
        if style in ("apart", "joined"):
            boxes.append(rectangle(left, top, right, bottom))
        else:
            tooth = bottom - (0.3 * height if style == "teeth" else 0)
            boxes.append(path([(left, tooth), (left, bottom), (right, bottom), (right, tooth)]))
        if symbol == " ":
            continue
        ink = hand.glyph(symbol)
        ink = ink if abs(hand.slant) > 0.35 else hand.leaning(ink)
        x0, y0, x1, y1 = bounds(ink)
        x_scale, y_scale = min(1.0, 0.9 * width / (x1 - x0 + 1e-3)), 1.0
        if symbol == "x" and big_crosses:
            x_scale, y_scale = rng.uniform(0.85, 1.05) * width / (x1 - x0), rng.uniform(0.85, 1.05) * height / (y1 - y0)
        room = max(0.0, width - x_scale * (x1 - x0))
        x = (left + right - x_scale * (x0 + x1)) / 2 + room * min(0.36, max(-0.36, rng.gauss(0, 0.17)))
        y = 0.5 - y_scale * (y0 + y1) / 2 if symbol == "x" else rng.gauss(0, 0.12 * (height - 1))
        (fillers if symbol in FILLERS else value).append(moved(ink, x, y, x_scale, y_scale))
    if style == "apart" and rng.random() < 0.6:
        margin = rng.uniform(0.12, 0.5)
        side = rng.uniform(0.12, 0.6)
        boxes.append(rectangle(-side, top - margin, (len(cells) - 1) * pitch + width + side, bottom + margin * 1.3))
    return merge(value), merge(fillers), merge(boxes), merge(guides)
