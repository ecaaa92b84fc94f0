"""Photographs a composed sheet: tilted, turned, curled, on a desk, in uneven light."""

import math
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from inkdigit.reader_training.generator import paper
from inkdigit.reader_training.generator.bank import GlyphBank
from inkdigit.reader_training.generator.blocks import compose
from inkdigit.reader_training.generator.ink import Canvas, Pen
from inkdigit.reader_training.generator.sheet import DrawnSheet, Item
from inkdigit.reader_training.generator.strokes import (
    OUTLINE,
    PEN,
    Ink,
    bounds,
    merge,
    moved,
    path,
    projected,
    rectangle,
    turn,
)


class Page(NamedTuple):
    """A picture with its items, and its rules as rows of x0, y0, x1, y1, all in pixels."""

    picture: NDArray[np.uint8]
    items: list[Item]
    rules: NDArray[np.float32]


class _Camera:
    """Takes a sheet's ink to pixels, through a perspective and the curl of the paper."""

    def __init__(self, rng: Random, sheet: DrawnSheet, digit_px: float, side_px: int) -> None:
        self.shape = (side_px, side_px)
        self._view = _viewpoint(rng, sheet.width, sheet.height, digit_px, side_px)
        self._curl = [(rng.uniform(0, 0.012) * side_px, rng.uniform(2, 7) / side_px, rng.uniform(0, 6)) for _ in "xy"]
        self._is_curled = rng.random() < 0.35

    def placed(self, ink: Ink) -> Ink:
        """Return the ink in pixels."""
        ink = projected(ink, self._view)
        if self._is_curled:
            # Long lines need points along them if they are to bend.
            steps = np.hypot(*np.diff(ink[:, :2], axis=0, prepend=ink[:1, :2]).T) * (ink[:, 2] > 0)
            repeats = 1 + (steps // 40).astype(int).clip(0, 40)
            index = np.repeat(np.arange(len(ink)), repeats)
            back = (np.repeat(repeats.cumsum(), repeats) - 1 - np.arange(len(index))) / repeats[index]
            before, ink = ink[index - 1], ink[index]
            ink[:, :2] += back[:, None] * (before - ink)[:, :2]
            ink = self.curled(ink)
        return ink

    def curled(self, ink: Ink) -> Ink:
        """Bend ink that is in pixels, in place."""
        for axis, (depth, rate, phase) in enumerate(self._curl if self._is_curled else ()):
            ink[:, axis] += depth * np.sin(rate * ink[:, 1 - axis] + phase)
        return ink

    def item(self, item: Item) -> Item:
        """Return the item in pixels."""
        return item._replace(corners=self.curled(projected(item.corners, self._view)))

    def inked(self, pen: Pen, parts: list[Ink]) -> Canvas:
        """Return how dark the parts make each pixel."""
        canvas = np.zeros(self.shape, np.float32)
        if len(ink := merge(parts)):
            pen.draw(canvas, self.placed(ink))
        return canvas


def draw_page(bank: GlyphBank, rng: Random, side_px: int) -> Page:
    """Return a random square picture of a sheet or a part of one."""
    digit_px = min(80.0, max(8.5, rng.lognormvariate(math.log(19), 0.38)))
    on_desk = rng.random() < 0.3
    width, height = (side_px / digit_px * rng.uniform(*((0.5, 1) if on_desk else (1.05, 1.2))) for _ in range(2))
    sheet = DrawnSheet(bank, rng, width, height, 4.5 / digit_px)
    compose(sheet)
    camera = _Camera(rng, sheet, digit_px, side_px)
    contrast = rng.uniform(0.45, 0.95) if rng.random() < 0.72 else rng.uniform(0.22, 0.45)
    pen = Pen.random(rng, digit_px * rng.uniform(0.65, 1.35))
    if rng.random() < 0.15:  # a felt pen, as bold and even as print
        pen = Pen(digit_px * sheet.hand.room * rng.uniform(0.05, 0.09))
    visible = contrast * min(1.0, 0.25 + 0.6 * pen.radius_px)
    reflectance = _reflectance(rng, sheet, camera, pen, contrast, visible, digit_px)
    items, rules = [camera.item(item) for item in sheet.items], camera.placed(merge([*sheet.walls, path([(0, 0)])]))
    segments = np.hstack([rules[:-1, :2], rules[1:, :2]])[rules[1:, 2] == PEN]
    if on_desk:
        # The paper takes in whatever ran off the sheet, so that every label stays true.
        left, top, right, bottom = bounds(
            merge([rectangle(0, 0, width, height), *sheet.walls, *(item.corners for item in sheet.items)])
        )
        inside = camera.inked(Pen(1), [rectangle(left - 0.3, top - 0.3, right + 0.3, bottom + 0.3, OUTLINE)])
        reflectance = reflectance * inside + _desk(rng, camera.shape) * (1 - inside)
    picture = paper.photograph(rng, reflectance * paper.lighting(rng, camera.shape, 0.6), visible, min(digit_px, 20))
    if visible > 0.4 and not on_desk and rng.random() < 0.12:  # a scanner that makes the paper white
        paper_level = cv2.blur(cv2.dilate(picture, np.ones((9, 9))), (31, 31)) + np.float32(1)
        picture = (
            (255 * (picture / paper_level - rng.uniform(0.3, 0.55)) * rng.uniform(2.4, 4)).clip(0, 255).astype(np.uint8)
        )
    return Page(picture, items, segments)


def _reflectance(
    rng: Random, sheet: DrawnSheet, camera: _Camera, pen: Pen, contrast: float, visible: float, digit_px: float
) -> Canvas:
    """Lay the sheet's layers over each other."""
    layers, rule_px = sheet.layers, max(0.3, digit_px * rng.uniform(0.01, 0.055))
    darkness = rng.uniform(0.35, 0.95)
    printing = np.maximum(
        camera.inked(Pen(rule_px, darkness * rng.uniform(0.6, 1)), layers["rules"]),
        _spread(rng, camera.inked(Pen(rule_px, darkness), layers["print"]), darkness),
    )
    if layers["fills"]:
        fills = camera.inked(Pen(1, rng.uniform(0.5, 0.95)), layers["fills"])
        printing = np.maximum(printing, fills) * (1 - camera.inked(Pen(rule_px), layers["reversed"]))
    reflectance = 1 - printing
    pens = {
        "fine rules": Pen(max(0.25, 0.5 * rule_px), darkness * rng.uniform(0.25, 0.7)),
        "paper lines": Pen(pen.radius_px * rng.uniform(0.5, 1), visible * rng.uniform(0.12, 0.75)),
        "tints": Pen(1, rng.uniform(0.07, 0.35)),
        "ghosts": Pen(1.4 * pen.radius_px, min(0.13, visible * rng.uniform(0.05, 0.27))),
    }
    for name, ruler in pens.items():
        if layers[name]:
            tone = camera.inked(ruler, layers[name])
            if rng.random() < 0.3:  # broken up by a scanner's threshold, or printed as a halftone
                tone *= (
                    1 + (0.25 if name == "tints" else 0.8) * paper.noise(rng, camera.shape, rng.choice((1, 1.5, 6)))
                ).clip(0, 1.5)
            reflectance *= 1 - tone
    second = Pen.random(rng, digit_px * rng.uniform(0.65, 1.2))
    inks = (("pen", pen, contrast), ("second pen", second, max(0.2, contrast * rng.uniform(0.5, 1.05))))
    for name, tool, strength in (*inks, ("stamps", Pen(1.5 * rule_px), rng.uniform(0.2, 0.7))):
        if layers[name]:
            writing = _spread(rng, camera.inked(tool, layers[name]), 1.0)
            paper.weather(rng, writing, tool.radius_px)
            reflectance *= 1 - strength * writing
    if rng.random() < 0.25:  # the other side shows through
        behind = cv2.blur(np.roll(reflectance[:, ::-1], rng.randrange(len(reflectance)), axis=0), (3, 3))
        reflectance *= 1 - visible * rng.uniform(0.05, 0.25) * (1 - behind)
    if rng.random() < 0.25:  # creases
        folds = np.abs(paper.noise(rng, camera.shape, digit_px * rng.uniform(3, 12), rng.choice((0.3, 1, 4))))
        reflectance *= 1 - min(0.3, visible) * rng.uniform(0.15, 0.6) * np.exp(-rng.uniform(4, 30) * folds)
    surface = paper.surface(rng, camera.shape, digit_px, 0.75 * visible, patterned=rng.random() < 0.08)
    return np.asarray(reflectance * surface)


def _spread(rng: Random, ink: Canvas, darkness: float) -> Canvas:
    """Let some ink spread, as it does on cheap paper and in copies."""
    if rng.random() < 0.68:
        return ink
    spread = cv2.GaussianBlur(ink, (0, 0), rng.uniform(0.5, 0.9))
    return np.asarray(np.minimum(darkness, spread * rng.uniform(1.1, 1.9)), np.float32)


def _viewpoint(rng: Random, width: float, height: float, digit_px: float, side_px: int) -> NDArray[np.float64]:
    """Return the homography from the sheet to the picture."""
    angle = rng.gauss(0, rng.choice((0.01, 0.02, 0.04, 0.13)))
    if rng.random() < 0.3:  # with fewer, the detector would learn to call every page upright
        angle += rng.choice((1, 2, 2, 2, 2, 2, 3)) * math.pi / 2 if rng.random() < 0.92 else rng.uniform(0, 2 * math.pi)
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
