"""Photographs a composed sheet: tilted, turned, on a desk, in uneven light."""

import math
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from inkdigit.reader_training.generator import paper
from inkdigit.reader_training.generator.bank import GlyphBank
from inkdigit.reader_training.generator.ink import Canvas, Pen
from inkdigit.reader_training.generator.sheets import Composer, Item
from inkdigit.reader_training.generator.strokes import OUTLINE, Ink, merge, moved, path, projected, rectangle, turn


class Page(NamedTuple):
    """A picture with its numbers and words and the corners of its table cells, in pixels."""

    picture: NDArray[np.uint8]
    items: list[Item]
    cells: list[Ink]


def draw_page(bank: GlyphBank, rng: Random, side_px: int) -> Page:
    """Return a random square picture of a sheet or a part of one."""
    shape = (side_px, side_px)
    digit_px = min(80.0, max(8.0, rng.lognormvariate(math.log(20), 0.45)))
    on_desk = rng.random() < 0.4
    width, height = (side_px / digit_px * rng.uniform(*((0.5, 1.1) if on_desk else (1, 1.2))) for _ in range(2))
    sheet = Composer(bank, rng, width, height, 5.5 / digit_px).compose()
    view = _viewpoint(rng, width, height, digit_px, side_px)

    def inked(pen: Pen, parts: list[Ink]) -> Canvas:
        canvas = np.zeros(shape, np.float32)
        pen.draw(canvas, projected(merge(parts), view))
        return canvas

    pen = Pen.random(rng, digit_px * rng.uniform(0.5, 1))
    contrast = rng.uniform(0.45, 0.95) if rng.random() < 0.65 else rng.uniform(0.16, 0.45)
    visible = contrast * min(1.0, 0.25 + 0.6 * pen.radius_px)
    writing = inked(pen, sheet.writing)
    paper.weather(rng, writing, pen.radius_px)
    ruler = Pen(max(0.3, digit_px * rng.uniform(0.01, 0.06)), rng.uniform(0.3, 0.95))
    reflectance = (1 - contrast * writing) * (1 - inked(ruler, sheet.rules + sheet.printing))
    reflectance *= 1 - inked(Pen(pen.radius_px * rng.uniform(0.5, 1), visible * rng.uniform(0.12, 0.75)), sheet.faint)
    if rng.random() < 0.2:  # the other side shows through
        behind = cv2.blur(np.roll(reflectance[:, ::-1], rng.randrange(side_px), axis=0), (3, 3))
        reflectance *= 1 - visible * rng.uniform(0.05, 0.25) * (1 - behind)
    if sheet.cells and rng.random() < 0.25:  # shaded cells
        shaded = [path(np.vstack([cell, cell[:1]])[:, :2], OUTLINE) for cell in sheet.cells if rng.random() < 0.15]
        reflectance *= 1 - inked(Pen(1, rng.uniform(0.08, 0.35)), shaded)
    reflectance *= paper.surface(rng, shape, digit_px, 0.75 * visible, patterned=rng.random() < 0.08)
    if on_desk:
        inside = inked(Pen(1), [rectangle(-0.3, -0.3, width + 0.3, height + 0.3, OUTLINE)])
        reflectance = reflectance * inside + _desk(rng, shape) * (1 - inside)
    picture = paper.photograph(rng, reflectance * paper.lighting(rng, shape, 0.6), visible, min(digit_px, 22))
    items = [Item(projected(item.corners, view), item.is_number) for item in sheet.items]
    return Page(picture, items, [projected(cell, view) for cell in sheet.cells])


def _viewpoint(rng: Random, width: float, height: float, digit_px: float, side_px: int) -> NDArray[np.float64]:
    """Return the homography from the sheet to the picture."""
    angle = rng.gauss(0, rng.choice((0.01, 0.04, 0.15)))
    if rng.random() < 0.12:
        angle += rng.randint(1, 3) * math.pi / 2 if rng.random() < 0.75 else rng.uniform(0, 2 * math.pi)
    centred = np.array([[digit_px, 0, -digit_px * width / 2], [0, digit_px, -digit_px * height / 2], [0, 0, 1]])
    perspective = np.eye(3)
    perspective[2, :2] = rng.gauss(0, 0.07) / side_px, rng.gauss(0, 0.09) / side_px
    placed = np.eye(3)
    placed[:2, 2] = side_px * rng.uniform(0.42, 0.58), side_px * rng.uniform(0.42, 0.58)
    return np.asarray(placed @ perspective @ turn(angle) @ centred)


def _desk(rng: Random, shape: tuple[int, int]) -> Canvas:
    """Wood, cloth or stone, with the edges of things that lie on it."""
    grain = paper.noise(rng, shape, rng.uniform(1.2, 9), rng.choice((1, 1, 3, 25)))
    if rng.random() < 0.3:
        grain = np.abs(grain) - np.float32(0.8)
    desk = rng.uniform(0.08, 0.95) * (1 + rng.uniform(0, 0.22) * (grain if rng.random() < 0.5 else grain.T))
    if rng.random() < 0.2:
        desk *= 1 - rng.uniform(0.1, 0.6) * paper.security_pattern(rng, shape, rng.uniform(3, 30))
    for _ in range(rng.randint(0, 4)):
        size = shape[0] * rng.uniform(0.02, 0.4)
        ring = np.linspace(0, 2 * math.pi, rng.choice((5, 5, 24)))
        thing = path(np.c_[np.cos(ring), rng.uniform(0.05, 1) * np.sin(ring)], rng.choice((1, OUTLINE, OUTLINE)))
        placed = moved(
            projected(thing, turn(rng.uniform(0, 3))), rng.uniform(0, shape[1]), rng.uniform(0, shape[0]), size, size
        )
        cover = np.zeros(shape, np.float32)
        Pen(rng.uniform(0.5, 3)).draw(cover, placed)
        desk += cover * (rng.random() - desk)
    return desk.astype(np.float32)
