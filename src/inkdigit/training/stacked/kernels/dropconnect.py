"""DropConnect with a mask for each example. A mask is one bit a weight, hashed afresh wherever it is needed."""

import torch
import triton.language as tl
from torch import Tensor
from triton import cdiv, next_power_of_2

from inkdigit.augment.fused import draw, kernel
from inkdigit.training.stacked import layers
from inkdigit.training.stacked.kernels.shared import descend

WORD_BITS = tl.constexpr(layers.WORD_BITS)


class DropConnect:
    """The buffers and launches of a DropConnect layer with its ReLU."""

    def __init__(self, layer: layers.Layer, step: layers.SgdStep) -> None:
        self.layer, self.momentum = layer, step.sgd.momentum
        self.runs, self.batch = step.runs, step.batch
        self.shape = (self.batch, layer.fan_in, layer.units, layer.real_units)
        self.outputs = step.buffer(layer.units)
        self.gradient = torch.empty_like(self.outputs)  # of the loss, by the sums before the ReLU
        # One warp a program keeps every sum inside a warp, with no barrier in the loops.
        self.tiles = {
            "forward": {"SAMPLES": 2, "NEURONS": 38, "TAPS": next_power_of_2(layer.fan_in), "num_warps": 1},
            "input_gradient": {"SAMPLES": 8, "TAPS": 256, "num_warps": 1},
            "update": {"NEURONS": 8, "TAPS": 256, "num_warps": 1},
        }

    def forward(self, inputs: Tensor, keys: Tensor) -> None:
        """Fill `outputs`."""
        tile = self.tiles["forward"]
        grid = (cdiv(self.batch, tile["SAMPLES"]), cdiv(self.layer.units, tile["NEURONS"]), self.runs)
        _forward[grid](inputs, self.layer.values, self.outputs, keys, *self.shape, **tile)

    def backward(self, inputs: Tensor, input_gradient: Tensor | None, keys: Tensor, rates: Tensor) -> None:
        """Pass `gradient` down to `input_gradient`, and update the weights."""
        layer, tile = self.layer, self.tiles["input_gradient"]
        grid = (cdiv(self.batch, tile["SAMPLES"]), cdiv(layer.fan_in, tile["TAPS"]), self.runs)
        _input_gradient[grid](self.gradient, layer.values, input_gradient, keys, *self.shape, **tile)
        tile = self.tiles["update"]
        grid = (cdiv(layer.units, tile["NEURONS"]), cdiv(layer.fan_in, tile["TAPS"]) + 1, self.runs)
        buffers = (inputs, self.gradient, layer.values, layer.velocity, rates, keys)
        _update[grid](*buffers, *self.shape, self.momentum, **tile)


@kernel
def _keys(keys: tl.tensor, samples: tl.tensor, BATCH: tl.constexpr) -> tl.tensor:
    """Return the samples' keys for this layer, which is the first of its network to draw masks."""
    return draw(tl.load(keys + tl.program_id(2) * BATCH + samples, samples < BATCH, 0), 0)


@kernel
def _kept(key: tl.tensor, unit: tl.tensor, tap: tl.tensor, REAL_UNITS: tl.constexpr) -> tl.tensor:
    """Return whether a sample keeps a weight. The tap `FAN_IN` is the bias."""
    word = draw(key, tap // WORD_BITS * REAL_UNITS + unit)
    return (word & (1 << (tap % WORD_BITS)).to(tl.uint32)) != 0


@kernel
def _forward(
    inputs: tl.tensor, values: tl.tensor, outputs: tl.tensor, keys: tl.tensor,
    BATCH: tl.constexpr, FAN_IN: tl.constexpr, UNITS: tl.constexpr, REAL_UNITS: tl.constexpr,
    SAMPLES: tl.constexpr, NEURONS: tl.constexpr, TAPS: tl.constexpr,
) -> None:  # fmt: skip
    run = tl.program_id(2).to(tl.int64)
    samples, taps = tl.program_id(0) * SAMPLES + tl.arange(0, SAMPLES)[:, None], tl.arange(0, TAPS)[None, :]
    slots, key = run * BATCH + samples, _keys(keys, samples, BATCH)
    seen = tl.load(inputs + slots * FAN_IN + taps, (samples < BATCH) & (taps < FAN_IN), 0.0).to(tl.float32)
    values += run * (UNITS * (FAN_IN + 1))
    for unit in range(tl.program_id(1) * NEURONS, tl.minimum((tl.program_id(1) + 1) * NEURONS, UNITS)):
        terms = seen * tl.load(values + unit * FAN_IN + taps, taps < FAN_IN, 0.0)
        total = tl.sum(tl.where(_kept(key, unit, taps, REAL_UNITS), terms, 0.0), 1, keep_dims=True)
        keeps_bias = _kept(key, unit, tl.full((), FAN_IN, tl.int32), REAL_UNITS)
        total += tl.where(keeps_bias, tl.load(values + UNITS * FAN_IN + unit), 0.0)
        tl.store(outputs + slots * UNITS + unit, tl.maximum(total, 0.0), samples < BATCH)


@kernel
def _input_gradient(
    gradient: tl.tensor, values: tl.tensor, out: tl.tensor, keys: tl.tensor,
    BATCH: tl.constexpr, FAN_IN: tl.constexpr, UNITS: tl.constexpr, REAL_UNITS: tl.constexpr,
    SAMPLES: tl.constexpr, TAPS: tl.constexpr,
) -> None:  # fmt: skip
    run = tl.program_id(2).to(tl.int64)
    samples = tl.program_id(0) * SAMPLES + tl.arange(0, SAMPLES)[:, None]
    taps = tl.program_id(1) * TAPS + tl.arange(0, TAPS)[None, :]
    slots, key = run * BATCH + samples, _keys(keys, samples, BATCH)
    values += run * (UNITS * (FAN_IN + 1))
    total = tl.zeros((SAMPLES, TAPS), tl.float32)
    for unit in range(UNITS):
        slopes = tl.load(gradient + slots * UNITS + unit, samples < BATCH, 0.0).to(tl.float32)
        weights = tl.load(values + unit * FAN_IN + taps, taps < FAN_IN, 0.0)
        total = tl.where(_kept(key, unit, taps, REAL_UNITS), total + slopes * weights, total)
    tl.store(out + slots * FAN_IN + taps, total, (samples < BATCH) & (taps < FAN_IN))


@kernel
def _update(
    inputs: tl.tensor, gradient: tl.tensor, values: tl.tensor, velocity: tl.tensor, rates: tl.tensor, keys: tl.tensor,
    BATCH: tl.constexpr, FAN_IN: tl.constexpr, UNITS: tl.constexpr, REAL_UNITS: tl.constexpr, MOMENTUM: tl.constexpr,
    NEURONS: tl.constexpr, TAPS: tl.constexpr,
) -> None:  # fmt: skip
    run = tl.program_id(2).to(tl.int64)
    units = tl.program_id(0) * NEURONS + tl.arange(0, NEURONS)[:, None]
    inputs += run * (BATCH * FAN_IN)
    gradient += run * (BATCH * UNITS)
    values += run * (UNITS * (FAN_IN + 1))
    velocity += run * (UNITS * (FAN_IN + 1))
    if tl.program_id(1) == 0:
        bias_total = tl.zeros((NEURONS, 1), tl.float32)
        for start in range(0, BATCH, 32):
            samples = start + tl.arange(0, 32)[None, :]
            keeps_bias = _kept(_keys(keys, samples, BATCH), units, tl.full((), FAN_IN, tl.int32), REAL_UNITS)
            kept = tl.load(gradient + samples * UNITS + units, keeps_bias & (samples < BATCH) & (units < UNITS), 0.0)
            bias_total += tl.sum(kept.to(tl.float32), 1, keep_dims=True)
        biases = tl.load(values + UNITS * FAN_IN + units, units < UNITS, 0.0)
        descend(values, velocity, UNITS * FAN_IN + units, units < UNITS, biases, bias_total, rates + 2, MOMENTUM)
    else:
        taps = (tl.program_id(1) - 1) * TAPS + tl.arange(0, TAPS)[None, :]
        total = tl.zeros((NEURONS, TAPS), tl.float32)
        for sample in range(BATCH):
            slopes = tl.load(gradient + sample * UNITS + units, units < UNITS, 0.0).to(tl.float32)
            seen = tl.load(inputs + sample * FAN_IN + taps, taps < FAN_IN, 0.0).to(tl.float32)
            kept_weights = _kept(_keys(keys, sample, BATCH), units, taps, REAL_UNITS)
            total = tl.where(kept_weights, total + slopes * seen, total)
        at, real = units * FAN_IN + taps, (units < UNITS) & (taps < FAN_IN)
        descend(values, velocity, at, real, tl.load(values + at, real, 0.0), total, rates, MOMENTUM)
