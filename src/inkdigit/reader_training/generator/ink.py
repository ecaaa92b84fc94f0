"""Lays vector ink on a canvas of darkness values, from 0 (bare paper) to 1."""

import math
from dataclasses import dataclass
from random import Random
from typing import Self

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.jit import kernel
from inkdigit.reader_training.generator.strokes import OUTLINE, PEN, Ink

Canvas = NDArray[np.float32]


@dataclass(frozen=True)
class Pen:
    """A ballpoint, pencil, marker or nib. The default rules even lines."""

    radius_px: float
    darkness: float = 1.0
    shading: float = 0.0  # how much thinner the thinnest direction is, as with a nib
    nib_angle_rad: float = 0.0
    unevenness: float = 0.0  # of pressure along a stroke
    phase: float = 0.0

    @classmethod
    def random(cls, rng: Random, digit_px: float) -> Self:
        """Return a pen that suits writing `digit_px` high."""
        radius = min(0.115, max(0.012, rng.lognormvariate(math.log(0.038), 0.42)))
        nib = rng.random() < 0.2
        return cls(
            radius_px=max(0.4, digit_px * min(0.115, radius * (1.4 if nib else 1))),
            shading=rng.uniform(0.4, 0.85) if nib else rng.uniform(0, 0.25),
            nib_angle_rad=rng.gauss(-0.6, 0.4),
            unevenness=rng.choice((0.05, 0.15, 0.3, 0.45)),
            phase=rng.uniform(0, 100),
        )

    def draw(self, canvas: Canvas, ink: Ink) -> None:
        """Draw ink that is given in pixels."""
        settings = self.radius_px, self.darkness, self.shading, self.nib_angle_rad, self.unevenness, self.phase
        _draw_strokes(canvas, ink, *map(float, settings))
        _fill_outlines(canvas, ink, float(self.darkness))


@kernel
def _draw_strokes(
    canvas: Canvas, ink: Ink, radius: float, darkness: float, shading: float, angle: float, uneven: float, phase: float
) -> None:
    height, width = canvas.shape
    nib_x, nib_y = math.cos(angle), math.sin(angle)
    for i in range(1, len(ink)):
        if ink[i, 2] != PEN:
            continue
        x0, y0, dx, dy = ink[i - 1, 0], ink[i - 1, 1], ink[i, 0] - ink[i - 1, 0], ink[i, 1] - ink[i - 1, 1]
        squared = dx * dx + dy * dy + 1e-6
        pressure = ink[i, 3] * (1 + uneven * (0.6 * math.sin(0.31 * i + phase) + 0.4 * math.sin(0.13 * i + 3 * phase)))
        across = abs(dx * nib_y - dy * nib_x) / math.sqrt(squared) if ink[i, 3] <= 1 else 1.0  # dots stay round
        reach = radius * (0.4 + 0.6 * pressure) * (1 - shading * (1 - across)) + 0.5
        tone = darkness * min(1.0, 0.15 + 0.85 * pressure / (1 + 0.5 * uneven))
        for y in range(max(0, int(y0 + min(dy, 0) - reach)), min(height, int(y0 + max(dy, 0) + reach) + 1)):
            # Only the part of the segment near this row matters, which keeps long ruled lines cheap.
            first, last = 0.0, 1.0
            if abs(dy) > 1:
                first = min(1.0, max(0.0, (y + 0.5 - reach - y0) / dy))
                last = min(1.0, max(0.0, (y + 0.5 + reach - y0) / dy))
            left, right = x0 + min(first * dx, last * dx) - reach, x0 + max(first * dx, last * dx) + reach
            for x in range(max(0, int(left)), min(width, int(right) + 1)):
                px, py = x + 0.5 - x0, y + 0.5 - y0
                along = min(1.0, max(0.0, (px * dx + py * dy) / squared))
                cover = reach - math.sqrt((px - along * dx) ** 2 + (py - along * dy) ** 2)
                canvas[y, x] = max(canvas[y, x], tone * min(1.0, cover))


@kernel
def _fill_outlines(canvas: Canvas, ink: Ink, darkness: float) -> None:
    """Sum each edge's crossings along four sample lines a row, which gives smooth coverage."""
    if not (ink[:, 2] == OUTLINE).any():
        return
    height, width = canvas.shape
    top, bottom = max(0, int(ink[:, 1].min())), min(height, int(ink[:, 1].max()) + 1)
    left, right = max(0, int(ink[:, 0].min())), min(width, int(ink[:, 0].max()) + 1)
    if top >= bottom or left >= right:
        return
    crossings = np.zeros((bottom - top, right - left + 2), np.float32)
    for i in range(1, len(ink)):
        x0, y0, x1, y1 = ink[i - 1, 0], ink[i - 1, 1], ink[i, 0], ink[i, 1]
        if ink[i, 2] != OUTLINE or y0 == y1:
            continue
        share = 0.25 if y1 > y0 else -0.25
        for line in range(max(4 * top, math.ceil(4 * min(y0, y1))), min(4 * bottom, math.ceil(4 * max(y0, y1)))):
            x = min(right, max(left, x0 + (x1 - x0) * (line / 4 - y0) / (y1 - y0))) - left
            crossings[line // 4 - top, int(x)] += share * (1 - x % 1)
            crossings[line // 4 - top, int(x) + 1] += share * (x % 1)
    for y in range(top, bottom):
        cover = 0.0
        for column in range(left, right):
            cover += crossings[y - top, column - left]
            canvas[y, column] = max(canvas[y, column], darkness * min(1.0, abs(cover)))
