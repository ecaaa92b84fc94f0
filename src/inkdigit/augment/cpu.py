"""Draws samples on the CPU, with Numba. `device` draws the same ones with PyTorch."""

import math

import numpy as np
from numpy.typing import NDArray

from inkdigit.augment.draws import STAGE_STREAM, draw, mix, stream_key
from inkdigit.augment.sets import (
    AFFINE_DRAWS,
    ANGLE,
    CENTERED_MARGIN,
    CENTERED_SIDE,
    DOWN,
    MAX_ANGLE,
    MAX_SCALE,
    MAX_SHEAR,
    MAX_SHIFT,
    RIGHT,
    SIDE,
    STRENGTH,
    TO_PEAK,
    Augmentation,
)
from inkdigit.core.errors import UsageError
from inkdigit.core.jit import kernel, share

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]

MIDDLE = (SIDE - 1) / 2
# A frame of zeros (one pixel before, two after) lets the resampling read its four neighbours with no test.
FRAMED = SIDE + 3

share(mix, draw)


def samples(augmentation: Augmentation, images: Pixels, indices: NDArray[np.int64], seed: int) -> Pixels:
    """Return the samples at `indices` of the set made from `images` (n, 28, 28), as (len(indices), side, side)."""
    _check(images)
    drawn = images[indices % len(images)]
    first = augmentation.centered and augmentation.center_first
    if first:
        drawn = np.pad(center(drawn, augmentation.keep_aspect), ((0, 0), *[(CENTERED_MARGIN,) * 2] * 2))
    before = len(images)
    for number, stage in enumerate(augmentation.table()):
        warps = stage[indices // before % len(stage)]
        before *= len(stage)
        # In a fixed set, samples that share the stages so far share their draws, so later stages see one picture.
        keys = draw(stream_key(seed, STAGE_STREAM + number), indices if augmentation.redrawn else indices % before)
        _warp_all(drawn, warps, keys, augmentation.smoothing())
    if first:
        return drawn[:, CENTERED_MARGIN:-CENTERED_MARGIN, CENTERED_MARGIN:-CENTERED_MARGIN].copy()
    return center(drawn, augmentation.keep_aspect) if augmentation.centered else drawn


def center(images: Pixels, keep_aspect: bool = False) -> Pixels:
    """Crop each of `images` (n, 28, 28) to its ink, and stretch that to 20 x 20 by area averaging."""
    _check(images)
    centered = np.zeros((len(images), CENTERED_SIDE, CENTERED_SIDE), np.uint8)
    _center_all(np.ascontiguousarray(images), centered, keep_aspect)
    return centered


def _check(images: Pixels) -> None:
    if images.dtype != np.uint8 or images.shape[1:] != (SIDE, SIDE):
        raise UsageError(f"images must be uint8 and shaped (n, {SIDE}, {SIDE}), not {images.dtype} {images.shape}")


@kernel
def _warp_all(images: Pixels, warps: Floats, keys: NDArray[np.int64], smoothing: Floats) -> None:
    framed = np.zeros(FRAMED * FRAMED, np.float32)
    fields = np.empty((2, SIDE, SIDE), np.float32)
    scratch = np.empty((SIDE, SIDE), np.float32)
    corners = np.empty(SIDE * SIDE, np.uint32)
    for n in range(len(images)):
        warp, moves = warps[n], False
        for value in warp:
            moves |= value != 0
        if not moves:
            continue
        fields.fill(0)
        if warp[STRENGTH]:
            _add_noise(fields.reshape(2, -1), keys[n])
            for axis in range(2):
                np.dot(smoothing, fields[axis], scratch)
                np.dot(scratch, smoothing.T, fields[axis])
                _scale(fields[axis].reshape(-1), warp)
        _add_affine(fields, warp, keys[n])
        _resample(images[n], fields.reshape(2, -1), framed, corners)


@kernel
def _add_noise(fields: Floats, key: int) -> None:
    for pixel in range(SIDE * SIDE):
        word = draw(key, pixel)
        fields[0, pixel] = _signed(word >> 16)
        fields[1, pixel] = _signed(word & 0xFFFF)


@kernel
def _signed(half_word: int) -> np.float32:
    """Map 16 random bits to a uniform value in (-1, 1)."""
    return (np.float32(np.int32(half_word)) - np.float32(32767.5)) * np.float32(1 / 32768)


@kernel
def _scale(field: Floats, warp: Floats) -> None:
    gain = warp[STRENGTH]
    if warp[TO_PEAK]:
        peak = np.float32(1e-12)
        for pixel in range(SIDE * SIDE):
            peak = max(peak, abs(field[pixel]))
        gain /= peak
    for pixel in range(SIDE * SIDE):
        field[pixel] *= gain


@kernel
def _add_affine(fields: Floats, warp: Floats, key: int) -> None:
    """Turn displacements into the source row and column of each output pixel."""
    down = warp[DOWN] + warp[MAX_SHIFT] * _signed(draw(key, AFFINE_DRAWS) >> 16)
    right = warp[RIGHT] + warp[MAX_SHIFT] * _signed(draw(key, AFFINE_DRAWS + 1) >> 16)
    angle = warp[ANGLE] + warp[MAX_ANGLE] * _signed(draw(key, AFFINE_DRAWS + 2) >> 16)
    shear = math.tan(warp[MAX_SHEAR] * _signed(draw(key, AFFINE_DRAWS + 3) >> 16))
    scale = np.float32(1) + warp[MAX_SCALE] * _signed(draw(key, AFFINE_DRAWS + 4) >> 16)
    cos, sin, middle = math.cos(angle) / scale, math.sin(angle) / scale, np.float32(MIDDLE)
    for i in range(SIDE):
        y = np.float32(i) - middle - down
        for j in range(SIDE):
            x = np.float32(np.int32(j)) - middle - right
            source_y = cos * y + sin * x
            fields[0, i, j] += middle + source_y
            fields[1, i, j] += middle + cos * x - sin * y + shear * source_y


@kernel
def _resample(image: Pixels, sources: Floats, framed: Floats, corners: NDArray[np.uint32]) -> None:
    """Replace `image` by its bilinear samples at `sources` (2, pixels)."""
    for i in range(SIDE):
        for j in range(SIDE):
            framed[(i + 1) * FRAMED + j + 1] = image[i, j]
    # The arithmetic has a loop of its own, which vectorises where the look-ups below cannot.
    for pixel in range(SIDE * SIDE):
        y = min(max(sources[0, pixel] + np.float32(1), np.float32(0)), np.float32(SIDE + 1))
        x = min(max(sources[1, pixel] + np.float32(1), np.float32(0)), np.float32(SIDE + 1))
        top, left = np.int32(y), np.int32(x)
        corners[pixel] = top * FRAMED + left
        sources[0, pixel], sources[1, pixel] = y - np.float32(top), x - np.float32(left)
    flat = image.reshape(-1)
    for pixel in range(SIDE * SIDE):
        at, down, right = corners[pixel], sources[0, pixel], sources[1, pixel]
        upper = framed[at] + right * (framed[at + 1] - framed[at])
        lower = framed[at + FRAMED] + right * (framed[at + FRAMED + 1] - framed[at + FRAMED])
        flat[pixel] = np.int32(upper + down * (lower - upper) + np.float32(0.5))


@kernel
def _center_all(images: Pixels, centered: Pixels, keep_aspect: bool) -> None:
    rows = np.empty((SIDE, CENTERED_SIDE), np.int32)
    both = np.empty((CENTERED_SIDE, CENTERED_SIDE), np.int32)
    pixels = np.empty((SIDE, SIDE), np.int32)
    for n in range(len(images)):
        top, bottom, left, right = SIDE, 0, SIDE, 0
        for i in range(SIDE):
            for j in range(SIDE):
                pixels[i, j] = images[n, i, j]
                if pixels[i, j]:
                    top, bottom, left, right = min(top, i), i + 1, min(left, j), max(right, j + 1)
        if bottom:
            height, width = bottom - top, right - left
            if keep_aspect:
                side = max(height, width)
                top, left, height, width = top - (side - height) // 2, left - (side - width) // 2, side, side
            _stretch_and_turn(pixels, top, height, rows)
            _stretch_and_turn(rows, left, width, both)
            area = height * width
            for i in range(CENTERED_SIDE):
                for j in range(CENTERED_SIDE):
                    centered[n, i, j] = np.int32(both[i, j] / area + 0.5001)


@kernel
def _stretch_and_turn(picture: NDArray[np.int32], first: int, count: int, out: NDArray[np.int32]) -> None:
    """Spread `count` rows over the 20 columns of `out`, weighted by their overlap in twentieths of a row."""
    out.fill(0)
    for cell in range(CENTERED_SIDE):
        start, end = cell * count, (cell + 1) * count
        for row in range(start // CENTERED_SIDE, (end - 1) // CENTERED_SIDE + 1):
            overlap = min(end, (row + 1) * CENTERED_SIDE) - max(start, row * CENTERED_SIDE)
            for j in range(len(out) if 0 <= first + row < SIDE else 0):
                out[j, cell] += overlap * picture[first + row, j]
