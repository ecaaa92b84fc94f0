"""Vector ink, and the geometry done on it.

Ink is a float32 array with a row a point: x, y (down), link, pressure. The link says how a point joins the one before.
A digit is one unit high, from y = 0 to the baseline at y = 1.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inkdigit.core.jit import kernel

Ink = NDArray[np.float32]
MOVE, PEN, OUTLINE = 0, 1, 2
NO_INK: Ink = np.zeros((0, 4), np.float32)
STEP = 0.075  # between a glyph's points: short enough for curves to look round


def path(points: ArrayLike, link: int = PEN, pressure: float = 1.0) -> Ink:
    """Return one unbroken stroke through (x, y) points."""
    xy = np.asarray(points)
    ink = np.empty((len(xy), 4), np.float32)
    ink[:, :2], ink[:, 2], ink[:, 3] = xy, link, pressure
    ink[0, 2] = MOVE
    return ink


def rectangle(left: float, top: float, right: float, bottom: float, link: int = PEN) -> Ink:
    """Return a frame, or with `OUTLINE` a filled block."""
    return path([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)], link)


def merge(parts: Sequence[Ink]) -> Ink:
    """Return several pieces of ink as one."""
    return np.concatenate(parts) if parts else NO_INK


def resample(xy: NDArray[Any], step: float = STEP) -> NDArray[np.float64]:
    """Return evenly spaced points along a polyline, with both its ends."""
    along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(xy, axis=0).T))])
    stops = np.linspace(0, along[-1], max(2, round(along[-1] / step) + 1))
    return np.stack([np.interp(stops, along, xy[:, 0]), np.interp(stops, along, xy[:, 1])], axis=1)


@kernel
def bounds(ink: Ink) -> tuple[float, float, float, float]:
    """Return left, top, right, bottom."""
    return float(ink[:, 0].min()), float(ink[:, 1].min()), float(ink[:, 0].max()), float(ink[:, 1].max())


def moved(ink: Ink, dx: float = 0.0, dy: float = 0.0, x_scale: float = 1.0, y_scale: float = 1.0) -> Ink:
    """Scale about the origin, then shift."""
    return ink * np.array((x_scale, y_scale, 1, 1), np.float32) + np.array((dx, dy, 0, 0), np.float32)


def projected(ink: Ink, matrix: NDArray[np.float64]) -> Ink:
    """Apply a 3x3 homography."""
    out = ink.copy()
    mapped = ink[:, :2] @ matrix[:, :2].T + matrix[:, 2]
    out[:, :2] = mapped[:, :2] / mapped[:, 2:]
    return out


def turn(angle_rad: float, slant: float = 0.0) -> NDArray[np.float64]:
    """Return the homography that leans writing to the right by `slant` (run over rise), then rotates it."""
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    return np.array([[cos, -slant * cos - sin, 0], [sin, cos - slant * sin, 0], [0, 0, 1]])


@kernel
def vary(glyph: Ink, noise: NDArray[np.float32], wobble: float, haste: int, flick: float) -> Ink:
    """Return the glyph as a hand might write it another time. `noise` is 32 or more standard normal values.

    `wobble` bends it, each pass of `haste` rounds its corners and shrinks its loops, and `flick` runs its stroke ends
    on or stops them short.
    """
    ink = glyph.copy()
    count = len(ink)
    for _ in range(haste):
        before = ink.copy()
        for i in range(1, count - 1):
            if ink[i, 2] == PEN and ink[i + 1, 2] == PEN:
                for axis in range(2):
                    ink[i, axis] = (before[i - 1, axis] + before[i, axis] + before[i + 1, axis]) / 3
    for i in range(count - 1):
        if ink[i, 2] == MOVE and ink[i + 1, 2] == PEN:
            end, inner = i, i + 1
        elif ink[i + 1, 2] == PEN and (i + 2 == count or ink[i + 2, 2] == MOVE):
            end, inner = i + 1, i
        else:
            continue
        reach = max(-0.9, flick * noise[20 + i % 12])
        for axis in range(2):
            ink[end, axis] += reach * (ink[end, axis] - ink[inner, axis])
        ink[end, 3] *= 1 - min(0.5, 0.2 * abs(reach))
    for i in range(count):
        x, y = ink[i, 0], ink[i, 1]
        for k in range(3):
            wave = noise[6 * k : 6 * k + 6]
            bend = wobble * math.sin(3 * (wave[0] * x + wave[1] * y) + 3 * wave[2])
            ink[i, 0] += bend * wave[3]
            ink[i, 1] += bend * wave[4]
        ink[i, 0] += 2 * wobble * (noise[18] * (0.5 - y) + noise[19] * (x - 0.3) * (y - 0.5))
        ink[i, 1] += 2 * wobble * noise[5] * (x - 0.3)
    return ink


@kernel
def touching_shift(earlier: Ink, later: Ink) -> float:
    """Return how far right `later` must move to only just touch `earlier`, as slanted neighbours do."""
    shift = -1e9
    for i in range(len(earlier)):
        for j in range(len(later)):
            if abs(earlier[i, 1] - later[j, 1]) < 0.12:
                shift = max(shift, earlier[i, 0] - later[j, 0])
    return shift


def ligature(earlier: Ink, later: Ink, pressure: float) -> Ink:
    """Return the curve that a pen leaves when it is not lifted between two glyphs."""
    start, end = earlier[-1, :2], later[0, :2]
    reach = min(4.0, 0.35 * math.dist(start, end) / STEP)
    controls = [start, start + reach * (start - earlier[-2, :2]), end - 0.5 * reach * (later[1, :2] - end), end]
    return path(_BEZIER @ np.array(controls), pressure=pressure)


_T = np.linspace(0, 1, 9)
_BEZIER = np.stack([(1 - _T) ** 3, 3 * _T * (1 - _T) ** 2, 3 * _T**2 * (1 - _T), _T**3], axis=1)
