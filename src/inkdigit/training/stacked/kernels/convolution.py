"""Convolution with its 2x2 max pooling, as matrix products whose patches are gathered straight from the pictures."""

import torch
import triton.language as tl
from torch import Tensor
from triton import cdiv, next_power_of_2

from inkdigit.augment.fused import kernel
from inkdigit.training.stacked.kernels.shared import descend, product
from inkdigit.training.stacked.layers import Layer, SgdStep

# A window's winner is its corner, 0 to 3, unless the ReLU let nothing through.
NO_WINNER = tl.constexpr(4)


class Convolution:
    """The buffers and launches of one pooled convolution."""

    def __init__(self, layer: Layer, step: SgdStep) -> None:
        self.layer, self.momentum = layer, step.sgd.momentum
        self.runs, self.batch = step.runs, step.batch
        self.shape = (self.batch, layer.side, layer.kernel, layer.channels, layer.units)
        self.unit_tile = max(16, next_power_of_2(layer.units))
        self.outputs = step.buffer(layer.output_side**2 * layer.units)
        self.winners = torch.empty_like(self.outputs, dtype=torch.int8)
        self.gradient = torch.empty_like(self.outputs)  # of the loss, by `outputs`
        self.rounded = layer.values.to(step.dtype, copy=True)  # the weights as the tensor cores take them
        self.first = layer.channels == 1
        positions = layer.convolved_side**2
        self.unpooled = step.buffer(0 if self.first else positions * layer.units)
        self.tiles = _tiles(layer, self.batch)
        tile = self.tiles["weight_gradient"]
        self.parts = cdiv(positions, tile["POSITIONS"]) * cdiv(self.batch, tile["SAMPLES"])
        self.partial_sums = layer.values.new_empty(self.runs, self.parts, layer.values.shape[1])

    def refresh(self) -> None:
        """Take note that the weights were changed from outside."""
        self.rounded.copy_(self.layer.values)

    def forward(self, inputs: Tensor, keys: Tensor) -> None:
        """Fill `outputs`, and remember which corner of each window won."""
        layer, tile = self.layer, self.tiles["forward"]
        grid = (cdiv(self.batch * layer.output_side**2, tile["WINDOWS"]), self.runs)
        buffers = (inputs, self.rounded, layer.values, self.outputs, self.winners)
        _convolve_and_pool[grid](*buffers, *self.shape, self.unit_tile, layer.relu, **tile)

    def backward(self, inputs: Tensor, input_gradient: Tensor | None, keys: Tensor, rates: Tensor) -> None:
        """Pass `gradient` down to `input_gradient`, unless this is the first layer, and update the weights."""
        layer, shape = self.layer, (*self.shape, self.unit_tile)
        if not self.first:
            tile = self.tiles["unpool"]
            grid = (cdiv(self.batch * layer.convolved_side**2, tile["POSITIONS"]), self.runs)
            _unpool[grid](self.gradient, self.winners, self.unpooled, *shape, **tile)
            tile = self.tiles["input_gradient"]
            groups = cdiv(self.batch * cdiv(layer.side, tile["SPAN"]), tile["GROUPS"])
            width = next_power_of_2(tile["SPAN"] * layer.channels)
            buffers = (self.unpooled, self.rounded, input_gradient)
            _input_gradient[layer.side, groups, self.runs](*buffers, *shape, width, **tile)
        tile = self.tiles["weight_gradient"]
        # The first layer's unpooled gradient would be the largest tensor of the step, so it is never stored.
        sources = (inputs, self.gradient if self.first else self.unpooled, self.winners)
        blocks = cdiv(layer.fan_in, tile["TAPS"])
        _weight_gradient[blocks, self.parts, self.runs](*sources, self.partial_sums, *shape, self.first, **tile)
        tile = self.tiles["update"]
        state = (layer.values, layer.velocity, self.rounded, self.partial_sums, rates)
        grid = (cdiv(layer.values.shape[1], tile["VALUES"]), self.runs)
        _update[grid](*state, layer.fan_in, layer.units, self.parts, self.momentum, **tile)


def _tiles(layer: Layer, batch: int) -> dict[str, dict[str, int]]:
    """Return each kernel's tile sizes."""
    first = layer.channels == 1
    taps, positions = (max(16, next_power_of_2(count)) for count in (layer.fan_in, layer.convolved_side**2))
    return {
        "forward": {"WINDOWS": 64, "TAPS": min(taps, 32), "num_warps": 4, "num_stages": 1 if first else 3},
        "unpool": {"POSITIONS": 64},
        "input_gradient": {"GROUPS": 128 if batch > 16 else 64, "SPAN": 2, "num_warps": 4, "num_stages": 3},
        "weight_gradient": {"POSITIONS": min(positions, 64), "TAPS": min(taps, 128), "SAMPLES": 32, "num_warps": 4},
        "update": {"VALUES": 128 if first else 512},
    }


@kernel
def _tap_offsets(taps: tl.tensor, SIDE: tl.constexpr, KERNEL: tl.constexpr, CHANNELS: tl.constexpr) -> tl.tensor:
    """Return where each value of a patch lies, counted from the patch's first."""
    return taps // (KERNEL * CHANNELS) * (SIDE * CHANNELS) + taps % (KERNEL * CHANNELS)


@kernel
def _convolve_and_pool(
    inputs: tl.tensor, rounded: tl.tensor, values: tl.tensor, outputs: tl.tensor, winners: tl.tensor,
    BATCH: tl.constexpr, SIDE: tl.constexpr, KERNEL: tl.constexpr, CHANNELS: tl.constexpr, UNITS: tl.constexpr,
    UNIT_TILE: tl.constexpr, RELU: tl.constexpr, WINDOWS: tl.constexpr, TAPS: tl.constexpr,
) -> None:  # fmt: skip
    """Each corner of the pooling windows has a sum of its own, so pooling is an elementwise maximum."""
    FAN_IN: tl.constexpr = KERNEL * KERNEL * CHANNELS
    POOLED: tl.constexpr = (SIDE - KERNEL + 2) // 2
    COUNT: tl.constexpr = BATCH * POOLED * POOLED
    run = tl.program_id(1).to(tl.int64)
    windows = tl.program_id(0) * WINDOWS + tl.arange(0, WINDOWS)[:, None]
    units = tl.arange(0, UNIT_TILE)[None, :]
    sample = tl.minimum(windows // (POOLED * POOLED), BATCH - 1)
    row, column = windows // POOLED % POOLED * 2, windows % POOLED * 2
    origins = ((sample * SIDE + row) * SIDE + column) * CHANNELS
    right, below = CHANNELS, SIDE * CHANNELS
    if (SIDE - KERNEL) % 2 == 0:  # A window that hangs over the edge repeats the corners that it has.
        right, below = (column < SIDE - KERNEL) * right, (row < SIDE - KERNEL) * below
    inputs += run * (BATCH * SIDE * SIDE * CHANNELS)
    rounded += run * (UNITS * (FAN_IN + 1))
    upper_left = tl.zeros((WINDOWS, UNIT_TILE), tl.float32)
    upper_right, lower_left, lower_right = upper_left, upper_left, upper_left
    for start in range(0, FAN_IN, TAPS):
        taps = start + tl.arange(0, TAPS)
        weights = tl.load(rounded + (units * FAN_IN + taps[:, None]), (units < UNITS) & (taps[:, None] < FAN_IN), 0.0)
        patches, real = inputs + (origins + _tap_offsets(taps, SIDE, KERNEL, CHANNELS)[None, :]), taps[None, :] < FAN_IN
        upper_left = product(tl.load(patches, real, 0.0), weights, upper_left)
        upper_right = product(tl.load(patches + right, real, 0.0), weights, upper_right)
        lower_left = product(tl.load(patches + below, real, 0.0), weights, lower_left)
        lower_right = product(tl.load(patches + below + right, real, 0.0), weights, lower_right)
    upper, lower = tl.maximum(upper_left, upper_right), tl.maximum(lower_left, lower_right)
    winner = tl.where(lower > upper, tl.where(lower_right > lower_left, 3, 2), tl.where(upper_right > upper_left, 1, 0))
    biases = tl.load(values + (run * (FAN_IN + 1) + FAN_IN) * UNITS + units, units < UNITS, 0.0)
    best = tl.maximum(upper, lower) + biases
    if RELU:
        best, winner = tl.maximum(best, 0.0), tl.where(best > 0, winner, NO_WINNER)
    at, valid = run * (COUNT * UNITS) + (windows * UNITS + units), (windows < COUNT) & (units < UNITS)
    tl.store(outputs + at, best, valid)
    tl.store(winners + at, winner, valid)


@kernel
def _spread(
    gradient: tl.tensor, winners: tl.tensor, sample: tl.tensor, position: tl.tensor, units: tl.tensor, valid: tl.tensor,
    CONVOLVED: tl.constexpr, UNITS: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """Return the gradient before pooling: the window's at the corner that won, and zero elsewhere."""
    POOLED: tl.constexpr = (CONVOLVED + 1) // 2
    row, column = position // CONVOLVED, position % CONVOLVED
    start, at = sample * (POOLED * POOLED * UNITS), (row // 2 * POOLED + column // 2) * UNITS + units
    won = tl.load(winners + start + at, valid, 0) == (row % 2 * 2 + column % 2).to(tl.int8)
    pooled = tl.load(gradient + start + at, valid, 0.0)
    return tl.where(won, pooled, tl.zeros_like(pooled))


@kernel
def _unpool(
    gradient: tl.tensor, winners: tl.tensor, unpooled: tl.tensor,
    BATCH: tl.constexpr, SIDE: tl.constexpr, KERNEL: tl.constexpr, CHANNELS: tl.constexpr, UNITS: tl.constexpr,
    UNIT_TILE: tl.constexpr, POSITIONS: tl.constexpr,
) -> None:  # fmt: skip
    CONVOLVED: tl.constexpr = SIDE - KERNEL + 1
    AREA: tl.constexpr = CONVOLVED * CONVOLVED
    first_sample = tl.program_id(1).to(tl.int64) * BATCH
    places = tl.program_id(0) * POSITIONS + tl.arange(0, POSITIONS)[:, None]
    units = tl.arange(0, UNIT_TILE)[None, :]
    valid = (places < BATCH * AREA) & (units < UNITS)
    spread = _spread(gradient, winners, first_sample + places // AREA, places % AREA, units, valid, CONVOLVED, UNITS)
    tl.store(unpooled + (first_sample * AREA + places) * UNITS + units, spread, valid)


@kernel
def _input_gradient(
    unpooled: tl.tensor, rounded: tl.tensor, out: tl.tensor,
    BATCH: tl.constexpr, SIDE: tl.constexpr, KERNEL: tl.constexpr, CHANNELS: tl.constexpr, UNITS: tl.constexpr,
    UNIT_TILE: tl.constexpr, WIDTH: tl.constexpr, GROUPS: tl.constexpr, SPAN: tl.constexpr,
) -> None:  # fmt: skip
    """A program takes one row of many pictures, so it skips the kernel rows that fall outside.

    The channels alone make too narrow a product, so a group of `SPAN` neighbouring pixels shares each load.
    """
    CONVOLVED: tl.constexpr = SIDE - KERNEL + 1
    FAN_IN: tl.constexpr = KERNEL * KERNEL * CHANNELS
    ACROSS: tl.constexpr = (SIDE + SPAN - 1) // SPAN
    REACH: tl.constexpr = KERNEL + SPAN - 1
    row, run = tl.program_id(0), tl.program_id(2).to(tl.int64)
    groups = tl.program_id(1) * GROUPS + tl.arange(0, GROUPS)[:, None]
    sample, left = groups // ACROSS, groups % ACROSS * SPAN
    units, lanes = tl.arange(0, UNIT_TILE), tl.arange(0, WIDTH)[None, :]
    unpooled += run * (BATCH * CONVOLVED * CONVOLVED * UNITS)
    rounded += run * (UNITS * (FAN_IN + 1))
    total = tl.zeros((GROUPS, WIDTH), tl.float32)
    for turn in range(tl.maximum(row - CONVOLVED + 1, 0) * REACH, tl.minimum(row + 1, KERNEL) * REACH):
        down, across = turn // REACH, turn % REACH - (SPAN - 1)
        column, taps = left - across, across * CHANNELS + lanes
        at = ((sample * CONVOLVED + row - down) * CONVOLVED + column) * UNITS + units[None, :]
        inside = (sample < BATCH) & (column >= 0) & (column < CONVOLVED) & (units[None, :] < UNITS)
        real = (taps >= 0) & (taps < KERNEL * CHANNELS) & (units[:, None] < UNITS)
        weights = tl.load(rounded + (units[:, None] * FAN_IN + down * (KERNEL * CHANNELS) + taps), real, 0.0)
        total = product(tl.load(unpooled + at, inside, 0.0), weights, total)
    valid = (sample < BATCH) & (lanes < SPAN * CHANNELS) & (left * CHANNELS + lanes < SIDE * CHANNELS)
    out += run * (BATCH * SIDE * SIDE * CHANNELS)
    tl.store(out + (((sample * SIDE + row) * SIDE + left) * CHANNELS + lanes), total, valid)


@kernel
def _weight_gradient(
    inputs: tl.tensor, gradient: tl.tensor, winners: tl.tensor, partial_sums: tl.tensor,
    BATCH: tl.constexpr, SIDE: tl.constexpr, KERNEL: tl.constexpr, CHANNELS: tl.constexpr, UNITS: tl.constexpr,
    UNIT_TILE: tl.constexpr, STILL_POOLED: tl.constexpr,
    POSITIONS: tl.constexpr, TAPS: tl.constexpr, SAMPLES: tl.constexpr,
) -> None:  # fmt: skip
    """Sum over the same positions of several samples, so that no offset changes inside the loop."""
    CONVOLVED: tl.constexpr = SIDE - KERNEL + 1
    AREA: tl.constexpr = CONVOLVED * CONVOLVED
    FAN_IN: tl.constexpr = KERNEL * KERNEL * CHANNELS
    STRIPS: tl.constexpr = (AREA + POSITIONS - 1) // POSITIONS
    part, run = tl.program_id(1), tl.program_id(2).to(tl.int64)
    position = part % STRIPS * POSITIONS + tl.arange(0, POSITIONS)[:, None]
    taps = tl.program_id(0) * TAPS + tl.arange(0, TAPS)[None, :]
    units = tl.arange(0, UNIT_TILE)[None, :]
    origins = (position // CONVOLVED * SIDE + position % CONVOLVED) * CHANNELS
    patches = origins + _tap_offsets(taps, SIDE, KERNEL, CHANNELS)
    valid, real = (position < AREA) & (units < UNITS), (position < AREA) & (taps < FAN_IN)
    # A bias is a weight whose input is always 1. 16 columns make the narrowest product there is.
    ones = tl.full((POSITIONS, 16), 1, tl.float32).to(inputs.dtype.element_ty)
    weights, biases = tl.zeros((UNIT_TILE, TAPS), tl.float32), tl.zeros((UNIT_TILE, 16), tl.float32)
    for place in range(part // STRIPS * SAMPLES, tl.minimum((part // STRIPS + 1) * SAMPLES, BATCH)):
        sample = run * BATCH + place
        if STILL_POOLED:
            slopes = _spread(gradient, winners, sample, position, units, valid, CONVOLVED, UNITS)
        else:
            slopes = tl.load(gradient + sample * (AREA * UNITS) + (position * UNITS + units), valid, 0.0)
        seen = tl.load(inputs + sample * (SIDE * SIDE * CHANNELS) + patches, real, 0.0)
        weights, biases = product(tl.trans(slopes), seen, weights), product(tl.trans(slopes), ones, biases)
    partial_sums += (run * tl.num_programs(1) + part) * (UNITS * (FAN_IN + 1))
    filters = tl.arange(0, UNIT_TILE)
    tl.store(partial_sums + filters[:, None] * FAN_IN + taps, weights, (filters[:, None] < UNITS) & (taps < FAN_IN))
    tl.store(partial_sums + UNITS * FAN_IN + filters, tl.max(biases, 1), (filters < UNITS) & (tl.program_id(0) == 0))


@kernel
def _update(
    values: tl.tensor, velocity: tl.tensor, rounded: tl.tensor, partial_sums: tl.tensor, rates: tl.tensor,
    FAN_IN: tl.constexpr, UNITS: tl.constexpr, PARTS: tl.constexpr, MOMENTUM: tl.constexpr, VALUES: tl.constexpr,
) -> None:  # fmt: skip
    COUNT: tl.constexpr = UNITS * (FAN_IN + 1)
    run = tl.program_id(1).to(tl.int64)
    places = tl.program_id(0) * VALUES + tl.arange(0, VALUES)
    at, valid = run * COUNT + places, places < COUNT
    gradient = tl.zeros((VALUES,), tl.float32)
    for part in tl.range(PARTS, loop_unroll_factor=8):
        gradient += tl.load(partial_sums + (run * PARTS + part) * COUNT + places, valid, 0.0)
    rates += tl.where(places < UNITS * FAN_IN, 0, 2)
    new = descend(values, velocity, at, valid, tl.load(values + at, valid, 0.0), gradient, rates, MOMENTUM)
    tl.store(rounded + at, new, valid)
