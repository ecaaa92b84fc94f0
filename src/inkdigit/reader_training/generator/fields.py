"""Draws one cropped field: a number, or something that the reader must not take for one."""

import math
from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from inkdigit.reader_training.generator import paper, rulings, texts
from inkdigit.reader_training.generator.bank import GlyphBank
from inkdigit.reader_training.generator.contents import content, line_bounds
from inkdigit.reader_training.generator.hand import Hand
from inkdigit.reader_training.generator.ink import Pen
from inkdigit.reader_training.generator.marks import no_mark
from inkdigit.reader_training.generator.strokes import (
    NO_INK,
    Ink,
    bounds,
    merge,
    moved,
    path,
    projected,
    rectangle,
    turn,
)


class LabelledCrop(NamedTuple):
    """A picture, its label, and the left, top, right and bottom of the writing in pixels, which are NaN if unknown."""

    picture: NDArray[np.uint8]
    label: str
    extent: tuple[float, float, float, float] = (math.nan,) * 4
    is_printed: bool = False


@dataclass
class _Scene:
    """A field in digit heights, before it has pixels."""

    label: str
    value: Ink
    crop: tuple[float, float, float, float]
    loose: bool = False
    boldness: float = 1.0
    strays: list[Ink] = field(default_factory=list)  # by the same pen, but not to be read
    rules: list[Ink] = field(default_factory=list)
    faint: list[Ink] = field(default_factory=list)  # lined and squared paper
    ghosts: list[Ink] = field(default_factory=list)  # guides, and what shows through from the back


def draw_field(bank: GlyphBank, rng: Random) -> LabelledCrop:
    """Return a random field."""
    setting = rng.choices((_cropped, _cell, _boxes), (60, 28, 12))[0]
    hand = Hand(bank, rng, printed=rng.random() < 0.1, squared=setting is _boxes and rng.random() < 0.35)
    scene = setting(rng, hand)
    _add_clutter(rng, bank, hand, scene)
    return _render(rng, scene, 1.0 if hand.printed else hand.room, hand.printed)


def _cropped(rng: Random, hand: Hand) -> _Scene:
    """A crop close around the writing, as a person or the detector makes it."""
    if rng.random() < 0.05:
        return _lone(rng, hand)
    ink, label = content(rng, hand, 14, 0.3 if hand.printed else 0.07)
    left, top, right, bottom = line_bounds(ink)
    above, below = (rng.triangular(-0.08, 0.5, 0.05) for _ in range(2))
    before, after = (rng.triangular(-0.02, 0.6, 0.1) if rng.random() < 0.92 else rng.uniform(0.5, 2) for _ in range(2))
    if len(label) < 3:
        before, after = before + 0.12, after + 0.12
    scene = _Scene(label, ink, (left - before, top - above, right + after, bottom + below))
    if rng.random() < 0.35:
        scene.rules.append(rulings.writing_line(rng, left - 3, right + 3, rng.uniform(0.82, 1.3)))
    elif rng.random() < 0.05:  # written across a rule, which unlike a cancelling stroke is straight and runs on
        scene.rules.append(path([(left - 3, y := rng.uniform(0.2, 0.85)), (right + 3, y + rng.gauss(0, 0.1))]))
        scene.crop = (min(scene.crop[0], left - 0.35), scene.crop[1], max(scene.crop[2], right + 0.35), scene.crop[3])
    if rng.random() < 0.14:
        scene.rules.append(rulings.writing_line(rng, left - 3, right + 3, rng.uniform(-0.3, 0.12)))
    if rng.random() < 0.22:  # the walls of a cell, which run on past the writing as a 1 does not
        walls = [(x, -2.0) for x in (left - rng.uniform(0.02, 0.5), right + rng.uniform(-0.05, 0.5))]
        scene.rules.append(rulings.lines(rng.sample(walls, rng.randint(1, 2)), 0, 5))
        scene.crop = (scene.crop[0], min(scene.crop[1], top - 0.18), scene.crop[2], max(scene.crop[3], bottom + 0.18))
    return scene


def _lone(rng: Random, hand: Hand) -> _Scene:
    """One digit that fills a square, as in data sets. A 1 then runs from edge to edge, like a ruled line."""
    label = rng.choice("0111123456789")
    ink = hand.glyph(label)
    left, top, right, bottom = bounds(ink)
    margin = rng.choice((0, 0, 0.05, 0.25))
    middle, half = (left + right) / 2, max(right - left, bottom - top) / 2 + margin
    return _Scene(label, ink, (middle - half, top - margin, middle + half, bottom + margin), boldness=rng.uniform(1, 2))


def _cell(rng: Random, hand: Hand) -> _Scene:
    """A table's cell, cut roughly along its borders, with the writing anywhere in it."""
    ink, label = content(rng, hand, 7)
    left, top, right, bottom = line_bounds(ink)
    height = max(bottom - top, rng.uniform(1.05, 2.6) if rng.random() < 0.94 else rng.uniform(2.8, 3.8))
    width = max(right - left + rng.uniform(0.1, 0.8), height * rng.uniform(1, 2.6))
    x = left - (width - right + left) * rng.betavariate(1.5, 1.5)
    y = top - (height - bottom + top) * rng.betavariate(1.5, 1.5) + rng.gauss(0, 0.07)
    slack = [height * rng.uniform(-0.05, 0.13) for _ in range(4)]
    crop = (
        min(x - slack[0], left - 0.03),
        min(y - slack[1], top + 0.05),
        max(x + width + slack[2], right + 0.03),
        max(y + height + slack[3], bottom - 0.05),
    )
    scene = _Scene(label, ink, crop, loose=True)
    if rng.random() < 0.3:
        scene.rules.append(rectangle(x, y, x + width, y + height))
    elif rng.random() < 0.85:
        scene.rules.append(rulings.lines([(x - 2, y), (x - 2, y + height)], width + 4, 0))
        scene.rules.append(rulings.lines([(x, y - 2), (x + width, y - 2)], 0, height + 4))
    if rng.random() < 0.25:  # a second, shifted border, as a crease or a neighbouring cell's leaves
        dx, dy = (height * rng.uniform(0.03, 0.12) * rng.choice((-1, 1)) for _ in range(2))
        scene.ghosts.append(rectangle(x + dx, y + dy, x + width + dx, y + height + dy))
    if rng.random() < 0.09:
        scene.label, scene.value = "", NO_INK
        scene.strays += [hand.write("x")] if rng.random() < 0.15 and not hand.font else []
    elif rng.random() < 0.05 and not hand.font:
        stroke = no_mark(rng, width, height)
        scene.value = moved(stroke, x + width / 2, y + height / 2)
        scene.label = "/" if np.ptp(stroke[:, 1]) > 0.6 * min(1.0, float(np.ptp(stroke[:, 0]))) else "-"
    return scene


def _boxes(rng: Random, hand: Hand) -> _Scene:
    """A symbol a box; unused boxes are empty or crossed."""
    count = rng.choice((1, 2, 2, 3, 3, 3, 3, 3, 3, 4, 4, 5, 6, 8, 11))
    label = texts.digits(rng, rng.randint(rng.random() > 0.15, count) if rng.random() < 0.65 else count)
    if len(label) > 2 and rng.random() < 0.08:
        place = rng.randrange(1, len(label) - 1)
        label = label[:place] + rng.choice(".,-/") + label[place + 1 :]
    filler = rng.choices("x• ", (50, 14, 36))[0]
    cells = label.rjust(count, filler) if rng.random() < 0.75 else label.ljust(count, filler)
    value, fillers, boxes, guides = rulings.comb(rng, hand, cells)
    left, top, right, bottom = bounds(merge([value, boxes, path([(0.3, 0)])]))
    margins = [rng.uniform(-0.14, 0.4) for _ in range(4)]
    crop = (left - margins[0], top - margins[1], right + margins[2], bottom + margins[3])
    if len(value) and rng.random() < 0.25:  # as the detector crops it: through the boxes, around the digits
        left, top, right, bottom = bounds(value)
        crop = (
            left - rng.uniform(0.1, 0.5),
            top - rng.uniform(0.15, 0.4),
            right + rng.uniform(0.1, 0.5),
            bottom + 0.25,
        )
    scene = _Scene(label, value, crop, loose=True, strays=[fillers], rules=[boxes])
    if count < 5 and rng.random() < 0.15:  # spaced out as if in boxes that the scan has lost
        scene.rules.clear()
    if rng.random() < 0.2:
        scene.ghosts.append(guides)
    if rng.random() < 0.2:  # the tops of the next row's bubbles or boxes
        ring = np.linspace(0, 2 * math.pi, 14)
        bubble = path(np.c_[0.4 * np.cos(ring), crop[3] + rng.uniform(0.15, 0.35) + 0.4 * np.sin(ring)])
        scene.rules += [moved(bubble, x) for x in np.arange(left + 0.8, right, rng.uniform(1.3, 2)).tolist()]
    return scene


def _add_clutter(rng: Random, bank: GlyphBank, hand: Hand, scene: _Scene) -> None:
    left, top, right, bottom = scene.crop
    if rng.random() < 0.12:
        around = (left - 2, top - 2, right + 2, bottom + 2)
        scene.faint.append(rulings.ruled_paper(rng, around, rng.uniform(0.45, 1.8), squared=rng.random() < 0.65))
    if rng.random() < 0.07:
        ghost = Hand(bank, rng).write(texts.digits(rng, 4))
        scene.ghosts.append(moved(ghost, right + rng.uniform(-1, 1), rng.uniform(top - 0.5, bottom - 0.5), -1))
    if rng.random() < 0.2:  # the lines above and below reach in
        writer = hand if rng.random() < 0.8 else Hand(bank, rng, printed=True)
        neighbour = writer.write((texts.word(rng) if rng.random() < 0.5 else texts.number(rng)).written)
        _, high, _, low = bounds(neighbour)
        depth = rng.uniform(0.03, 0.32)
        y = min(top + depth, 0.1) - low if rng.random() < 0.5 else max(bottom - depth, 1.0) - high
        scene.strays.append(moved(neighbour, rng.uniform(left - 1, right - 1), y))
    if len(scene.value) and rng.random() < 0.08:  # a sliver of the next cell's writing
        neighbour = hand.glyph(rng.choice("0235689emaR"))
        first, _, last, _ = bounds(neighbour)
        value_left, _, value_right, _ = bounds(scene.value)
        depth = rng.uniform(0, 0.2) * (last - first)
        if value_left - left > 0.35:
            scene.strays.append(moved(neighbour, left + depth - last, rng.gauss(0, 0.2)))
        elif right - value_right > 0.35:
            scene.strays.append(moved(neighbour, right - depth - first, rng.gauss(0, 0.2)))
    if len(scene.value) and not hand.printed and rng.random() < 0.05:  # an underline
        first, _, last, _ = bounds(scene.value)
        y = rng.uniform(1.1, 1.35)
        if last - first > 0.9:
            scene.strays.append(path([(first - 0.2, y + rng.gauss(0, 0.05)), (last + 0.2, y)]))


def _render(rng: Random, scene: _Scene, room: float, is_printed: bool) -> LabelledCrop:
    """Crowded writing gets a finer pen and a sharper camera, since what no one could read teaches only doubt."""
    left, top, right, bottom = scene.crop
    lowest_px = (8 if is_printed else 12 if scene.loose else 15) / room
    digit_px = min(lowest_px * rng.uniform(1, 1.8) ** 2, 56 / (bottom - top) + 4)
    # Tilt about the middle, then widen the crop so that the tilt clips nothing.
    tilt = rng.gauss(0, 0.04) * min(1.0, 4 / (right - left)) * (2.5 if rng.random() < 0.12 else 1)
    spare_y = 0.4 * abs(tilt) * (right - left)
    shape = (round((bottom - top + 2 * spare_y) * digit_px), max(6, round((right - left) * digit_px)))
    view = turn(tilt, rng.gauss(0, 0.03)) @ np.diag((digit_px, digit_px, 1))
    view[:2, 2] = (shape[1] / 2, shape[0] / 2) - view[:2, :2] @ ((left + right) / 2, (top + bottom) / 2)

    pen = Pen.random(rng, digit_px * scene.boldness * room)
    writing, printing = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    value = projected(scene.value, view)
    pen.draw(writing, value)
    if scene.strays:
        pen.draw(writing, projected(merge(scene.strays), view))
    if len(value) > 20 and rng.random() < 0.04:  # gone over twice
        start = rng.randrange(len(value) - 15)
        again = moved(value[start : start + 35], *(rng.gauss(0, 0.04 * digit_px) for _ in range(2)))
        again[:, 2] %= 2  # a part of an outline cannot be filled
        replace(pen, radius_px=1.3 * pen.radius_px).draw(writing, again)
    paper.weather(rng, writing, pen.radius_px)

    contrast = rng.uniform(0.45, 0.95) if rng.random() < 0.78 else rng.uniform(0.2, 0.45)
    visible = contrast * min(1.0, 0.25 + 0.6 * pen.radius_px)
    if scene.rules:
        ruler = Pen(max(0.35, digit_px * rng.uniform(0.01, 0.05)), min(0.95, contrast * rng.uniform(0.2, 1.7)))
        ruler.draw(printing, projected(merge(scene.rules), view))
    for parts, strongest in ((scene.faint, 0.65), (scene.ghosts, 0.27)):
        if parts:
            ruler = Pen(pen.radius_px * rng.uniform(0.5, 1), visible * rng.uniform(0.08, strongest))
            ruler.draw(printing, projected(merge(parts), view))
    surface = paper.surface(rng, shape, digit_px, visible, patterned=rng.random() < (0.05 if scene.loose else 0.45))
    is_scan = rng.random() < 0.04 and len(value) > 0 and not (scene.faint or scene.ghosts) and visible > 0.4
    light = paper.lighting(rng, shape, 0 if is_scan else 0.5 * visible)
    reflectance = (1 - contrast * writing) * (1 - printing) * surface * light
    picture = paper.photograph(rng, reflectance, visible, digit_px * room * 0.85)
    if is_scan and digit_px > 20:  # in black and white
        picture = np.asarray(cv2.threshold(picture, 0, 255, cv2.THRESH_OTSU)[1])
    return LabelledCrop(picture, scene.label, bounds(value) if len(value) else (0, 0, shape[1], shape[0]), is_printed)
