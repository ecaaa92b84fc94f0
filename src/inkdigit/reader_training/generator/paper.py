"""Paper, light and camera: what stands between ink and a picture of it."""

import math
from functools import cache
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray

from inkdigit.reader_training.generator.ink import Canvas


@cache
def _noise_sheet() -> Canvas:
    return np.random.default_rng(0).normal(size=(1400, 1400)).astype(np.float32)


def noise(rng: Random, shape: tuple[int, ...], grain_px: float = 1.0, stretch: float = 1.0) -> Canvas:
    """Return noise of about unit deviation, with blobs `grain_px` high and `stretch` times as wide."""
    sheet = _noise_sheet()
    smooth = grain_px != 1 or stretch != 1
    rows, columns = (int(shape[0] / grain_px) + 2, int(shape[1] / (grain_px * stretch)) + 2) if smooth else shape
    top, left = rng.randint(0, len(sheet) - rows), rng.randint(0, len(sheet) - columns)
    patch = sheet[top : top + rows, left : left + columns]
    return np.asarray(cv2.resize(patch, shape[::-1], interpolation=cv2.INTER_CUBIC)) if smooth else patch


def security_pattern(rng: Random, shape: tuple[int, ...], period_px: float) -> Canvas:
    """Return the fine waves, hatching or dots of cheques and certificates, from 0 to 1."""
    y, x = np.arange(shape[0], dtype=np.float32)[:, None], np.arange(shape[1], dtype=np.float32)
    layers = []
    for _ in range(rng.choice((1, 1, 2, 2))):
        angle = rng.gauss(0, 0.15) if rng.random() < 0.45 else rng.uniform(0, math.pi)
        across = y * math.cos(angle) + x * math.sin(angle)
        across += rng.uniform(0, 1.2) * period_px * np.sin(x / (period_px * rng.uniform(1.5, 8)) + rng.uniform(0, 6))
        if rng.random() < 0.5:
            across += rng.uniform(0, 2.5) * period_px * noise(rng, shape, 14 * period_px)
        layers.append(0.5 + 0.5 * np.sin(across * (2 * math.pi / (period_px * rng.uniform(0.85, 1.2)))))
    pattern: Canvas = (np.maximum if rng.random() < 0.6 else np.multiply)(layers[0], layers[-1])
    return pattern * pattern if rng.random() < 0.6 else pattern


def lighting(rng: Random, shape: tuple[int, ...], strength: float) -> Canvas:
    """Return uneven light of at most 1, sometimes with the edge of a shadow."""
    size = max(shape)
    light = 1 + strength * rng.uniform(0, 0.25) * noise(rng, shape, size * rng.uniform(0.4, 1.5))
    if rng.random() < 0.2:
        edge = noise(rng, shape, size * rng.uniform(0.5, 1)) * rng.uniform(1, 25)
        light *= 1 - strength * rng.uniform(0.2, 0.9) * np.clip(edge, 0, 1)
    return np.asarray(light / light.max())


def photograph(rng: Random, reflectance: Canvas, contrast: float, digit_px: float) -> NDArray[np.uint8]:
    """Expose, blur, sharpen and compress. Flaws are held to what leaves ink of this contrast and size legible."""
    white = rng.uniform(160, 265) if rng.random() < 0.83 else rng.uniform(75, 160)
    picture: NDArray[np.float32] = reflectance * white
    blur_px = max(0.3, digit_px * (rng.uniform(0.035, 0.065) if rng.random() < 0.14 else rng.uniform(0, 0.035)))
    shake = rng.uniform(0.7, 1.4)
    picture = np.asarray(cv2.GaussianBlur(picture, (0, 0), sigmaX=blur_px * shake, sigmaY=blur_px / shake))
    ink_levels = white * contrast
    grain = rng.choice((1.0, 1.0, rng.uniform(1.3, 3)))
    picture += noise(rng, picture.shape, grain) * min(9.0, ink_levels * rng.uniform(0, 0.26) ** 2)
    if rng.random() < 0.25:  # phones sharpen, which leaves halos
        picture += rng.uniform(0.4, 1.8) * (picture - cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.8, 2.2)))
    grey = np.clip(picture, 0, 255).astype(np.uint8)
    if rng.random() < 0.6:
        quality = rng.randint(25 if ink_levels > 60 and digit_px > 16 else 65, 95)
        grey = np.asarray(cv2.imdecode(cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, quality))[1], 0))
    return grey


def weather(rng: Random, writing: Canvas, pen_radius_px: float) -> None:
    """Give some writing the grain of pencil, or of ink that skips."""
    if rng.random() < 0.35:
        grain = noise(rng, writing.shape, max(1.0, pen_radius_px * rng.uniform(0.5, 2.5)))
        writing *= np.clip(0.9 + rng.uniform(0.08, 0.3) * grain, 0.15, 1.05)


def surface(rng: Random, shape: tuple[int, int], digit_px: float, visible: float, *, patterned: bool) -> Canvas:
    """Return bare paper around 1, marked more faintly than ink of contrast `visible`."""
    sheet = np.ones(shape, np.float32)
    if patterned:
        period_px = max(2.3, digit_px * rng.uniform(0.07, 0.26))
        sheet *= 1 - visible * rng.uniform(0.08, 0.48) * security_pattern(rng, shape, period_px)
    if rng.random() < 0.35:  # fibres and stains
        mottle = noise(rng, shape, max(1.2, digit_px * rng.uniform(0.04, 0.5)), rng.choice((1, 1, 4)))
        sheet *= 1 + visible * rng.uniform(0.01, 0.085) * mottle
    if rng.random() < 0.05:  # specks, fainter or finer than a decimal point
        sheet *= 1 - visible * rng.uniform(0.15, 0.45) * (noise(rng, shape) > rng.uniform(2.5, 3.3))
    return sheet
