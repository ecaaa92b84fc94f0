"""Draws the samples of `device.Augmenter` with one Triton kernel a stage. Import it only where Triton is installed."""

from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from inkdigit.augment import draws, sets
from inkdigit.augment.device import Augmenter

# Keys and labels arrive as slices at any offset, which must not cost a second compilation.
kernel: Callable[[Callable[..., Any]], Any] = triton.jit(do_not_specialize_on_alignment=["keys", "labels"])

SPREAD = tl.constexpr(draws.SPREAD)
SIDE, CENTERED_SIDE, TILE = tl.constexpr(sets.SIDE), tl.constexpr(sets.CENTERED_SIDE), tl.constexpr(32)
AFFINE_DRAWS, COLUMNS = tl.constexpr(sets.AFFINE_DRAWS), tl.constexpr(sets.TO_PEAK + 1)
DOWN, RIGHT, ANGLE = map(tl.constexpr, (sets.DOWN, sets.RIGHT, sets.ANGLE))
MAX_SHIFT, MAX_ANGLE = map(tl.constexpr, (sets.MAX_SHIFT, sets.MAX_ANGLE))
MAX_SHEAR, MAX_SCALE = map(tl.constexpr, (sets.MAX_SHEAR, sets.MAX_SCALE))
STRENGTH, TO_PEAK = map(tl.constexpr, (sets.STRENGTH, sets.TO_PEAK))


class FusedAugmenter(Augmenter):
    """An `Augmenter` that keeps each picture's fields in registers, and skips those that a sample does not use."""

    def __call__(self, indices: Tensor) -> Tensor:
        """Return the samples at `indices` (runs, batch), as uint8 (runs, batch, side, side)."""
        runs, batch = indices.shape
        _, stages, warps, _ = self.table.shape
        indices = indices.contiguous()
        drawn = self.images.contiguous() if stages else self.images[indices % len(self.images)]
        settings = (self.table, self.smoothing, self.choices, self.redrawn, self.keys, len(self.images))
        for stage in range(stages):
            sources, drawn = drawn, drawn.new_empty(runs, batch, sets.SIDE, sets.SIDE)
            _warp[batch, runs](sources, drawn, indices, *settings, stage, stages, warps)
        if self.centered:
            sources, drawn = drawn, drawn.new_empty(runs, batch, sets.CENTERED_SIDE, sets.CENTERED_SIDE)
            _center[(runs * batch,)](sources, drawn, num_warps=1)
        return drawn


@kernel
def draw(key: tl.tensor, counter: tl.tensor) -> tl.tensor:
    """`draws.draw`, in unsigned 32-bit arithmetic."""
    word = (tl.cast(counter, tl.uint32) * SPREAD) ^ key.to(tl.uint32)
    word = (word ^ (word >> 16)) * 0x7FEB352D
    word = (word ^ (word >> 15)) * 0x846CA68B
    return word ^ (word >> 16)


@kernel
def _signed(half_word: tl.tensor) -> tl.tensor:
    return (half_word.to(tl.float32) - 32767.5) * (1 / 32768)


@kernel
def _precise_product(left: tl.tensor, right: tl.tensor) -> tl.tensor:
    return tl.dot(left, right, input_precision="tf32x3")


@kernel
def _displacements(blur: tl.tensor, key: tl.tensor, warp: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """Return the two elastic fields. They are blurred one above the other, which fills a tensor core's 64 rows."""
    lines, across = tl.arange(0, 2 * TILE)[:, None], tl.arange(0, TILE)[None, :]
    words = draw(key, across * SIDE + lines % TILE)  # transposed, since the blurring transposes once
    fields = _precise_product(_signed(tl.where(lines < TILE, words >> 16, words & 0xFFFF)), blur)
    fields = _precise_product(fields.reshape(2, TILE, TILE).permute(0, 2, 1).reshape(2 * TILE, TILE), blur)
    fields = fields.reshape(2, TILE * TILE)
    peaks = tl.maximum(tl.max(tl.abs(fields), 1, keep_dims=True), 1e-12)
    fields *= tl.load(warp + STRENGTH) / tl.where(tl.load(warp + TO_PEAK) > 0, peaks, 1.0)
    down, right = fields.trans().reshape(TILE, TILE, 2).split()
    return down, right


@kernel
def _drawn(key: tl.tensor, number: tl.constexpr, bound: tl.tensor) -> tl.tensor:
    return tl.load(bound) * _signed(draw(key, AFFINE_DRAWS + number) >> 16)


@kernel
def _pixels(picture: tl.tensor, row: tl.tensor, column: tl.tensor) -> tl.tensor:
    inside = (row.to(tl.uint32) < SIDE) & (column.to(tl.uint32) < SIDE)
    return tl.load(picture + (row * SIDE + column), inside, 0).to(tl.float32)


@kernel
def _warp(
    sources: tl.tensor, out: tl.tensor, indices: tl.tensor,
    table: tl.tensor, smoothing: tl.tensor, choices: tl.tensor, redrawn: tl.tensor, keys: tl.tensor,
    originals: tl.tensor, STAGE: tl.constexpr, STAGES: tl.constexpr, WARPS: tl.constexpr,
) -> None:  # fmt: skip
    """Apply one stage to one sample. The first stage reads the originals, and later ones the stage before."""
    run = tl.program_id(1)
    slot = run.to(tl.int64) * tl.num_programs(0) + tl.program_id(0)
    index, count = tl.load(indices + slot), tl.load(choices + run)
    before = tl.cast(originals, tl.int64)
    for _ in tl.static_range(STAGE):
        before *= count
    warp = table + ((run * STAGES + STAGE) * WARPS + index // before % count) * COLUMNS
    key = draw(tl.load(keys + run * STAGES + STAGE), tl.where(tl.load(redrawn + run), index, index % (before * count)))

    row, column = tl.arange(0, TILE)[:, None], tl.arange(0, TILE)[None, :]
    pixel, inside = row * SIDE + column, (row < SIDE) & (column < SIDE)
    middle = (SIDE - 1) / 2
    y = row - middle - (tl.load(warp + DOWN) + _drawn(key, 0, warp + MAX_SHIFT))
    x = column - middle - (tl.load(warp + RIGHT) + _drawn(key, 1, warp + MAX_SHIFT))
    angle = tl.load(warp + ANGLE) + _drawn(key, 2, warp + MAX_ANGLE)
    slant, scale = _drawn(key, 3, warp + MAX_SHEAR), 1 + _drawn(key, 4, warp + MAX_SCALE)
    cos, sin = tl.cos(angle) / scale, tl.sin(angle) / scale
    source_y = cos * y + sin * x
    source_x = cos * x - sin * y + tl.sin(slant) / tl.cos(slant) * source_y + middle
    source_y += middle
    if tl.load(warp + STRENGTH) != 0:
        blur = tl.load(smoothing + run * SIDE * SIDE + (column * SIDE + row), inside, 0.0)
        bend_y, bend_x = _displacements(blur, key, warp)
        source_y, source_x = source_y + bend_y, source_x + bend_x

    picture = sources + (index % originals if STAGE == 0 else slot) * (SIDE * SIDE)
    top, left = tl.floor(source_y).to(tl.int32), tl.floor(source_x).to(tl.int32)
    down, right = source_y - top, source_x - left
    upper = (1 - right) * _pixels(picture, top, left) + right * _pixels(picture, top, left + 1)
    lower = (1 - right) * _pixels(picture, top + 1, left) + right * _pixels(picture, top + 1, left + 1)
    tl.store(out + slot * (SIDE * SIDE) + pixel, (upper + down * (lower - upper) + 0.5).to(tl.uint8), inside)


@kernel
def _overlaps(profile: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """Return how much of each output cell each source line covers, in twentieths of a line, and the inked length."""
    lines = tl.arange(0, TILE)
    first = tl.min(tl.where(profile > 0, lines, SIDE))
    count = tl.maximum(tl.max(tl.where(profile > 0, lines + 1, 0)) - first, 1)
    cells, starts = lines[:, None], (lines[None, :] - first) * CENTERED_SIDE
    overlaps = tl.minimum((cells + 1) * count, starts + CENTERED_SIDE) - tl.maximum(cells * count, starts)
    return tl.maximum(overlaps, 0).to(tl.float32), count.to(tl.float32)


@kernel
def _center(sources: tl.tensor, out: tl.tensor) -> None:
    slot = tl.program_id(0).to(tl.int64)
    row, column = tl.arange(0, TILE)[:, None], tl.arange(0, TILE)[None, :]
    picture = _pixels(sources + slot * (SIDE * SIDE), row, column)
    rows, height = _overlaps(tl.max(picture, 1))
    columns, width = _overlaps(tl.max(picture, 0))
    sums = _precise_product(_precise_product(rows, picture), tl.trans(columns))
    centered = tl.div_rn(sums, height * width) + 0.5001
    cell = (slot * CENTERED_SIDE + row) * CENTERED_SIDE + column
    tl.store(out + cell, centered.to(tl.uint8), (row < CENTERED_SIDE) & (column < CENTERED_SIDE))
