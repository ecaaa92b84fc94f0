"""Kernels for small batch-normalised networks. A dense layer is a convolution of one pixel with many channels.

Batch norm needs two sums over the whole batch, going up and again going down. The product that makes the values
leaves each tile's share of them, and the next kernel adds the shares.
"""

import triton.language as tl

from inkdigit.augment.fused import kernel
from inkdigit.training.stacked.kernels.shared import product


@kernel
def _of_run(tensor: tl.tensor, LENGTH: tl.constexpr) -> tl.tensor:
    """Return this program's run's part of a tensor that has `LENGTH` values a run."""
    return tensor + tl.program_id(2).to(tl.int64) * LENGTH


@kernel
def _patches(
    inputs: tl.tensor, rows: tl.tensor, taps: tl.tensor,
    BATCH: tl.constexpr, SIDE: tl.constexpr, CHANNELS: tl.constexpr,
    KERNEL: tl.constexpr, STRIDE: tl.constexpr, PADDING: tl.constexpr, OUT: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """Return the inputs that a column of output pixels sees at a row of taps."""
    sample = rows // (OUT * OUT)
    y = rows // OUT % OUT * STRIDE - PADDING + taps // (KERNEL * CHANNELS)
    x = rows % OUT * STRIDE - PADDING + taps // CHANNELS % KERNEL
    inside = (sample < BATCH) & (taps < KERNEL * KERNEL * CHANNELS) & (y >= 0) & (y < SIDE) & (x >= 0) & (x < SIDE)
    at = ((sample * SIDE + y) * SIDE + x) * CHANNELS + taps % CHANNELS
    return tl.load(_of_run(inputs, BATCH * SIDE * SIDE * CHANNELS) + at, inside, 0.0)


@kernel
def _leave_shares(
    shares: tl.tensor, first: tl.tensor, second: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr
) -> None:
    """Store the column sums of two tiles in `shares` (runs, 2, row tiles, WIDTH)."""
    count = tl.num_programs(0) * WIDTH
    at = tl.program_id(2) * 2 * count + tl.program_id(0) * WIDTH + columns
    tl.store(shares + at, tl.sum(first, 0, keep_dims=True), columns < WIDTH)
    tl.store(shares + at + count, tl.sum(second, 0, keep_dims=True), columns < WIDTH)


@kernel
def _add_shares(
    shares: tl.tensor, units: tl.tensor, UNITS: tl.constexpr, SHARES: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    first = tl.zeros((128, units.shape[1]), tl.float32)
    second = first
    for start in tl.static_range(0, SHARES, 128):
        rows = start + tl.arange(0, 128)[:, None]
        at, valid = _of_run(shares, 2 * SHARES * UNITS) + rows * UNITS + units, (rows < SHARES) & (units < UNITS)
        first, second = first + tl.load(at, valid, 0.0), second + tl.load(at + SHARES * UNITS, valid, 0.0)
    return tl.sum(first, 0, keep_dims=True), tl.sum(second, 0, keep_dims=True)


@kernel
def convolve(
    inputs: tl.tensor, rounded: tl.tensor, sums: tl.tensor, shares: tl.tensor,
    BATCH: tl.constexpr, SIDE: tl.constexpr, CHANNELS: tl.constexpr,
    KERNEL: tl.constexpr, STRIDE: tl.constexpr, PADDING: tl.constexpr, OUT: tl.constexpr,
    UNITS: tl.constexpr, LENGTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr, TAPS: tl.constexpr,
) -> None:  # fmt: skip
    """Fill `sums`, and leave the shares of their total and of their squares'."""
    FAN_IN: tl.constexpr = KERNEL * KERNEL * CHANNELS
    COUNT: tl.constexpr = BATCH * OUT * OUT
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    units = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, FAN_IN, TAPS):
        taps = start + tl.arange(0, TAPS)
        seen = _patches(inputs, rows, taps[None, :], BATCH, SIDE, CHANNELS, KERNEL, STRIDE, PADDING, OUT)
        real = (units < UNITS) & (taps[:, None] < FAN_IN)
        total = product(seen, tl.load(_of_run(rounded, LENGTH) + (units * FAN_IN + taps[:, None]), real, 0.0), total)
    tl.store(_of_run(sums, COUNT * UNITS) + (rows * UNITS + units), total, (rows < COUNT) & (units < UNITS))
    _leave_shares(shares, total, total * total, units, UNITS)


@kernel
def normalise(
    sums: tl.tensor, shares: tl.tensor, values: tl.tensor, statistics: tl.tensor, outputs: tl.tensor,
    COUNT: tl.constexpr, UNITS: tl.constexpr, LENGTH: tl.constexpr, SHARES: tl.constexpr,
    EPSILON: tl.constexpr, MOMENTUM: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    """Apply batch norm and ReLU. `statistics` get the running mean and variance, then the batch's mean and scale."""
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    units = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    at, real = rows * UNITS + units, units < UNITS
    raw = tl.load(_of_run(sums, COUNT * UNITS) + at, real & (rows < COUNT), 0.0)
    gains = _of_run(values, LENGTH) + (LENGTH - 2 * UNITS + units)
    gain, bias = tl.load(gains, real, 0.0), tl.load(gains + UNITS, real, 0.0)
    kept, keeper = _of_run(statistics, 4 * UNITS) + units, real & (tl.program_id(0) == 0)
    old_mean, old_variance = tl.load(kept, keeper, 0.0), tl.load(kept + UNITS, keeper, 0.0)
    total, squares = _add_shares(shares, units, UNITS, SHARES)
    mean = total / COUNT
    variance = tl.maximum(squares / COUNT - mean * mean, 0.0)
    scale = tl.rsqrt(variance + EPSILON)
    active = tl.maximum((raw - mean) * (scale * gain) + bias, 0.0)
    tl.store(_of_run(outputs, COUNT * UNITS) + at, active, real & (rows < COUNT))
    tl.store(kept, old_mean + MOMENTUM * (mean - old_mean), keeper)
    tl.store(kept + UNITS, old_variance + MOMENTUM * (variance * (COUNT / (COUNT - 1)) - old_variance), keeper)
    tl.store(kept + 2 * UNITS, mean, keeper)
    tl.store(kept + 3 * UNITS, scale, keeper)


@kernel
def input_gradient(
    gradient: tl.tensor, rounded: tl.tensor, inputs: tl.tensor, sums_below: tl.tensor, out: tl.tensor,
    shares: tl.tensor, BATCH: tl.constexpr, SIDE: tl.constexpr, CHANNELS: tl.constexpr,
    KERNEL: tl.constexpr, STRIDE: tl.constexpr, PADDING: tl.constexpr, OUT: tl.constexpr,
    UNITS: tl.constexpr, LENGTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr, TAPS: tl.constexpr,
) -> None:  # fmt: skip
    """Pass `gradient` down through the ReLU below, and leave the shares that its batch norm needs."""
    COUNT: tl.constexpr = BATCH * SIDE * SIDE
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    channels = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    at, valid = rows * CHANNELS + channels, (rows < COUNT) & (channels < CHANNELS)
    active = tl.load(_of_run(inputs, COUNT * CHANNELS) + at, valid, 0.0) > 0
    raw = tl.load(_of_run(sums_below, COUNT * CHANNELS) + at, valid, 0.0)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, KERNEL * KERNEL * UNITS, TAPS):
        taps = start + tl.arange(0, TAPS)
        place, unit = taps // UNITS, taps % UNITS
        y = rows // SIDE % SIDE + PADDING - place[None, :] // KERNEL
        x = rows % SIDE + PADDING - place[None, :] % KERNEL
        hit = (rows < COUNT) & (place[None, :] < KERNEL * KERNEL) & (y % STRIDE == 0) & (x % STRIDE == 0)
        hit &= (y >= 0) & (y < OUT * STRIDE) & (x >= 0) & (x < OUT * STRIDE)
        source = ((rows // (SIDE * SIDE) * OUT + y // STRIDE) * OUT + x // STRIDE) * UNITS + unit[None, :]
        slopes = tl.load(_of_run(gradient, BATCH * OUT * OUT * UNITS) + source, hit, 0.0)
        weights = _of_run(rounded, LENGTH) + ((unit * (KERNEL * KERNEL) + place)[:, None] * CHANNELS + channels)
        real = (place[:, None] < KERNEL * KERNEL) & (channels < CHANNELS)
        total = product(slopes, tl.load(weights, real, 0.0), total)
    total = tl.where(active, total, 0.0)
    tl.store(_of_run(out, COUNT * CHANNELS) + at, total, valid)
    _leave_shares(shares, total, total * raw, channels, CHANNELS)


@kernel
def denormalise(
    gradient: tl.tensor, sums: tl.tensor, shares: tl.tensor, values: tl.tensor, statistics: tl.tensor,
    partial_sums: tl.tensor, COUNT: tl.constexpr, UNITS: tl.constexpr, LENGTH: tl.constexpr, SHARES: tl.constexpr,
    PARTS: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    """Pass `gradient` down through batch norm, in place, and store the gradients of its gain and bias."""
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    units = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    at, real, gains = rows * UNITS + units, units < UNITS, LENGTH - 2 * UNITS + units
    raw = tl.load(_of_run(sums, COUNT * UNITS) + at, real & (rows < COUNT), 0.0)
    slopes = tl.load(_of_run(gradient, COUNT * UNITS) + at, real & (rows < COUNT), 0.0)
    gain, kept = tl.load(_of_run(values, LENGTH) + gains, real, 0.0), _of_run(statistics, 4 * UNITS) + units
    mean, scale = tl.load(kept + 2 * UNITS, real, 0.0), tl.load(kept + 3 * UNITS, real, 0.0)
    by_bias, by_raw = _add_shares(shares, units, UNITS, SHARES)
    by_gain = (by_raw - mean * by_bias) * scale
    slopes = gain * scale * (slopes - (by_bias + (raw - mean) * scale * by_gain) / COUNT)
    tl.store(_of_run(gradient, COUNT * UNITS) + at, slopes, real & (rows < COUNT))
    tl.store(_of_run(partial_sums, PARTS * LENGTH) + gains, by_gain, real & (tl.program_id(0) == 0))
    tl.store(_of_run(partial_sums, PARTS * LENGTH) + gains + UNITS, by_bias, real & (tl.program_id(0) == 0))


@kernel
def weight_gradient(
    inputs: tl.tensor, gradient: tl.tensor, partial_sums: tl.tensor,
    BATCH: tl.constexpr, SIDE: tl.constexpr, CHANNELS: tl.constexpr,
    KERNEL: tl.constexpr, STRIDE: tl.constexpr, PADDING: tl.constexpr, OUT: tl.constexpr,
    UNITS: tl.constexpr, LENGTH: tl.constexpr, BIASED: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, TAPS: tl.constexpr,
) -> None:  # fmt: skip
    """Store what each tile of output pixels adds to the gradient, in `partial_sums` (runs, row tiles, LENGTH)."""
    FAN_IN: tl.constexpr = KERNEL * KERNEL * CHANNELS
    COUNT: tl.constexpr = BATCH * OUT * OUT
    TAP_TILES: tl.constexpr = (FAN_IN + TAPS - 1) // TAPS
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    taps = tl.program_id(1) % TAP_TILES * TAPS + tl.arange(0, TAPS)[None, :]
    units = tl.program_id(1) // TAP_TILES * COLUMNS + tl.arange(0, COLUMNS)[:, None]
    valid = (rows[None, :] < COUNT) & (units < UNITS)
    slopes = tl.load(_of_run(gradient, COUNT * UNITS) + (rows[None, :] * UNITS + units), valid, 0.0)
    seen = _patches(inputs, rows[:, None], taps, BATCH, SIDE, CHANNELS, KERNEL, STRIDE, PADDING, OUT)
    total = product(slopes, seen, tl.zeros((COLUMNS, TAPS), tl.float32))
    partial_sums += (tl.program_id(2).to(tl.int64) * tl.num_programs(0) + tl.program_id(0)) * LENGTH
    tl.store(partial_sums + (units * FAN_IN + taps), total, (units < UNITS) & (taps < FAN_IN))
    if BIASED:
        first = (units < UNITS) & (tl.program_id(1) % TAP_TILES == 0)
        tl.store(partial_sums + UNITS * FAN_IN + units, tl.sum(slopes.to(tl.float32), 1, keep_dims=True), first)


@kernel
def adamw(
    values: tl.tensor, moments: tl.tensor, rounded: tl.tensor, partial_sums: tl.tensor, settings: tl.tensor,
    LENGTH: tl.constexpr, WEIGHTS: tl.constexpr, PARTS: tl.constexpr,
    BETA1: tl.constexpr, BETA2: tl.constexpr, EPSILON: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    """Add up the gradient and apply it. `settings` are as `NormalisedStep.settings` gives them."""
    at = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    parts, real = tl.arange(0, ROWS)[:, None], at < LENGTH
    sources = _of_run(partial_sums, PARTS * LENGTH) + (parts * LENGTH + at[None, :])
    values, moments = _of_run(values, LENGTH) + at, _of_run(moments, 2 * LENGTH) + at
    old, mean, square = tl.load(values, real, 0.0), tl.load(moments, real, 0.0), tl.load(moments + LENGTH, real, 0.0)
    gradient = tl.sum(tl.load(sources, (parts < PARTS) & real[None, :], 0.0), 0)
    mean, square = BETA1 * mean + (1 - BETA1) * gradient, BETA2 * square + (1 - BETA2) * gradient * gradient
    change = tl.load(settings) * mean / (tl.sqrt(square * tl.load(settings + 1)) + EPSILON)
    new = old * tl.where(at < WEIGHTS, tl.load(settings + 2), tl.load(settings + 3)) - change
    tl.store(moments, mean, real)
    tl.store(moments + LENGTH, square, real)
    tl.store(values, new, real)
    tl.store(_of_run(rounded, LENGTH) + at, new, real)
