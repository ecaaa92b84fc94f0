"""The strokes of a pen that are neither digits nor letters: punctuation, signs, fillers and cancellations."""

import math
from random import Random

import numpy as np

from inkdigit.reader_training.generator.strokes import Ink, bounds, merge, moved, path

MARKS = ".,-/:=_·|'\"()+*°•\\"
_ARC = np.linspace(0, 1, 6)
_RING = np.linspace(0, 2 * math.pi, 24)


def mark(symbol: str, rng: Random) -> Ink:
    """Draw one of `MARKS`, on a line where digits run from 0 down to 1."""
    match symbol:
        case ".":
            return _point(rng, rng.triangular(0.72, 1.25, 0.95))
        case "·":
            return _point(rng, rng.triangular(0.2, 0.75, 0.5))
        case ":":
            return merge([moved(_point(rng, rng.uniform(0.25, 0.5)), rng.gauss(0, 0.03)), _point(rng, 0.87)])
        case ",":
            return _tick(rng, rng.uniform(0.62, 1.15), rng.triangular(0.14, 0.85, 0.28))
        case "'":
            return _tick(rng, rng.uniform(-0.3, 0.02), rng.uniform(0.22, 0.42))
        case '"':
            tick = mark("'", rng)
            return merge([tick, moved(tick, rng.uniform(0.14, 0.24))])
        case "/" | "|" | "\\":
            upright = symbol == "|"  # only its length tells it from a 1
            top, bottom = (-rng.uniform(0.05, 0.35) - 0.13 * upright, rng.uniform(1.08, 1.4) + 0.2 * upright)
            run = rng.uniform(0, 0.25) if upright else rng.uniform(0.3, 0.75)
            return path(np.c_[run * (_ARC if symbol == "\\" else 1 - _ARC), top + (bottom - top) * _ARC])
        case "(" | ")":
            along, over = np.linspace(-1, 1, 12), rng.uniform(0.62, 0.85)
            return path(np.c_[rng.uniform(0.2, 0.4) * along**2 * (1 if symbol == "(" else -1), 0.5 + over * along])
        case "+" | "*":
            reach, y = rng.uniform(0.2, 0.42), rng.uniform(0.45, 0.68)
            turn = (math.pi / 4 if symbol == "*" else 0) + rng.gauss(0, 0.08)
            arms = [np.exp(1j * (turn + k * math.pi / 2 + rng.gauss(0, 0.08))) * (2 * _ARC - 1) * reach for k in (0, 1)]
            return merge([path(np.c_[arm.real + rng.gauss(0, 0.03), y + arm.imag]) for arm in arms])
        case "°":
            size = rng.uniform(0.09, 0.16)
            return ring(rng, 0, rng.uniform(-0.12, 0.1), size, size)
        case "•":
            turns, size = np.linspace(0, 1, 30), rng.uniform(0.15, 0.3)
            spiral = size * turns * np.exp(1j * rng.uniform(20, 32) * turns)
            return path(np.c_[spiral.real, rng.uniform(0.4, 0.7) + spiral.imag], pressure=1.6)
    return _dash(rng, symbol)


def _point(rng: Random, y: float) -> Ink:
    pressure = rng.uniform(1.05, 1.8) if rng.random() < 0.7 else rng.uniform(0.75, 1.05)
    return path([(0, y), (rng.gauss(0.025, 0.035), y + rng.gauss(0, 0.03))], pressure=pressure)


def _tick(rng: Random, top: float, length: float) -> Ink:
    x = rng.uniform(-0.1, 0.1) * np.sin(math.pi * _ARC) - rng.uniform(-0.25, 0.6) * length * _ARC
    return path(np.c_[x, top + length * _ARC])


def _dash(rng: Random, symbol: str) -> Ink:
    length = rng.uniform(0.2, 0.75)
    y = rng.uniform(0.38, 0.7)
    if symbol == "_":  # long or low, so that it cannot be a minus
        length, y = rng.choice(
            ((rng.uniform(1, 2.4), rng.uniform(0.3, 1)), (rng.uniform(0.3, 1), rng.uniform(0.8, 1.1)))
        )
    rise = rng.gauss(0.04, 0.07) + (rng.uniform(0.1, 0.45) * length if symbol != "-" and rng.random() < 0.2 else 0)
    dash = path(np.c_[length * _ARC, y - rise * (_ARC - 0.5) + rng.gauss(0, 0.03) * _ARC**2])
    if symbol != "=":
        return dash
    dash[:, 0] *= rng.uniform(0.6, 1.3)
    return moved(merge([dash, moved(dash, rng.gauss(0, 0.05), rng.uniform(0.14, 0.32))]), 0, rng.uniform(-0.35, 0.1))


def ring(rng: Random, x: float, y: float, half_width: float, half_height: float) -> Ink:
    """Return a loop as a hand draws it, not quite closed or overlapping."""
    angles = rng.uniform(0, 6) + _RING * rng.uniform(0.93, 1.15)
    swell = 1 + rng.gauss(0, 0.07) * np.linspace(-1, 1, len(angles))
    return path(np.c_[x + half_width * swell * np.cos(angles), y + half_height * swell * np.sin(angles)])


def circling(rng: Random, ink: Ink) -> Ink:
    """Return a ring around a value, as around a mark or the number of an item."""
    left, top, right, bottom = bounds(ink)
    half_height = (bottom - top) / 2 * rng.uniform(1.25, 1.8)
    half_width = max((right - left) / 2 * rng.uniform(1.25, 1.5) + 0.15, half_height * rng.uniform(0.85, 1.15))
    return ring(rng, (left + right) / 2 + rng.gauss(0, 0.06), (top + bottom) / 2, half_width, half_height)


def no_mark(rng: Random, width: float, height: float) -> Ink:
    """Return a stroke that says "nothing here", around the origin, for a cell of this size."""
    along = np.linspace(-0.5, 0.5, 20)
    style, bow = rng.random(), rng.gauss(0, 0.15) * (along**2 - 0.1)
    if style < 0.45:
        length = min(0.85 * width, rng.uniform(0.45, 2.4))
        return path(np.c_[length * along, rng.gauss(-0.06, 0.1) * length * along + bow])
    if style < 0.92:
        share = rng.uniform(0.6, 1.05)
        rise = share * height
        run = max(share * min(width, 3 * height), 0.9 * rise)  # flatter than any 1
        return path(np.c_[run * along, rng.choice((-1, -1, 1)) * rise * along + bow])
    return path(np.c_[0.9 * width * along, 0.15 * np.sin(along * rng.uniform(6, 18))])


def scribble(rng: Random, left: float, right: float) -> Ink:
    """Return a tangle or a zigzag over a stretch of the line."""
    t = np.linspace(0, 1, 120)
    turns = rng.uniform(2.5, 7) * max(1.0, right - left) ** 0.7 * 2 * math.pi
    phase = turns * t + 2 * np.sin(rng.uniform(3, 12) * t)
    if rng.random() < 0.3:  # side to side
        x, y = 0.5 + 0.5 * np.sin(0.6 * phase), 0.15 + 0.7 * t + 0.12 * np.sin(phase * rng.uniform(0.3, 1))
    else:
        x = t + rng.uniform(0, 0.35) / max(1.0, right - left) * np.cos(phase + rng.uniform(0, 3))
        y = 0.5 + (rng.uniform(0.3, 0.5) + 0.12 * np.sin(rng.uniform(5, 25) * t)) * np.sin(phase)
    return path(np.c_[left + (right - left) * x, y])


def crossing_out(rng: Random, ink: Ink) -> Ink:
    """Return the strokes that cancel a value, sometimes with a finer or paler pen."""
    left, _, right, _ = bounds(ink)
    style = rng.random()
    if style < 0.12:
        return scribble(rng, left - 0.1, right + 0.1)
    # One short line through a lone digit could be a 7's bar or a slashed zero.
    spare = 0.15 * (right - left < 1)
    left, right = left - spare - rng.uniform(0.05, 0.45), right + spare + rng.uniform(0.05, 0.45)
    if style < 0.4:
        rise = rng.uniform(0.3, 0.65) * rng.choice((1, 1, -1))
        strokes = [(0.5, rise)] if style < 0.3 else [(0.5, rise), (0.5, -rise)]
    else:
        count, middle, rise = rng.choice((1, 1, 1, 1, 1, 2, 3)), rng.uniform(0.38, 0.65), rng.gauss(0.04, 0.1)
        strokes = [(middle + (i - (count - 1) / 2) * rng.uniform(0.14, 0.28), rise) for i in range(count)]
    along, pressure = np.linspace(-1, 1, 10), rng.choice((1, 1, rng.uniform(0.45, 0.9), rng.uniform(0.15, 0.5)))
    xs = (left + right + (right - left) * along) / 2
    return merge(
        [path(np.c_[xs, y - rise * along + rng.gauss(0, 0.03) * along**2], pressure=pressure) for y, rise in strokes]
    )
