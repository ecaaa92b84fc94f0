"""Dense layers. Moving weights is their cost, so a step reads them twice, writes them once and stores no gradient."""

import torch
import triton.language as tl
from torch import Tensor
from triton import cdiv, next_power_of_2

from inkdigit.augment.fused import draw, kernel
from inkdigit.training.stacked.kernels.shared import descend, product
from inkdigit.training.stacked.layers import Layer, SgdStep
from inkdigit.training.stacked.step import Step


class Dense:
    """The buffers and launches of a dense layer: a hidden one with its ReLU and dropout, or the output."""

    def __init__(self, layer: Layer, below: Layer, step: SgdStep) -> None:
        self.layer, self.below, self.momentum = layer, below, step.sgd.momentum
        self.runs, self.batch = step.runs, step.batch
        self.shape = (self.batch, layer.fan_in, layer.units)
        self.outputs = step.buffer(layer.units)
        self.gradient = torch.empty_like(self.outputs)  # of the loss, by the sums before the ReLU
        self.tiles = _tiles(layer, self.batch)

    def forward(self, inputs: Tensor, keys: Tensor) -> None:
        """Fill `outputs`."""
        layer, tile = self.layer, self.tiles["forward"]
        grid = (cdiv(self.batch, tile["SAMPLES"]), cdiv(layer.units, tile["NEURONS"]), self.runs)
        dropout = (layer.mask_number, layer.drop_below, layer.kept_gain)
        _hidden[grid](inputs, layer.values, self.outputs, keys, *self.shape, *dropout, **tile)

    def backward(self, inputs: Tensor, input_gradient: Tensor | None, keys: Tensor, rates: Tensor) -> None:
        """Pass `gradient` down through the ReLU and dropout below, and update the weights."""
        layer, below, tile = self.layer, self.below, self.tiles["backward"]
        buffers = (inputs, self.gradient, input_gradient, layer.values, layer.velocity, rates)
        grid = (cdiv(layer.fan_in, tile["TAPS"]) + 1, self.runs)
        _backward[grid](*buffers, *self.shape, below.relu, below.kept_gain, self.momentum, **tile)


def score(step: Step, inputs: Tensor, values: Tensor, labels: Tensor, gradient: Tensor) -> None:
    """Run the output layer, whose parameters are `values`. Tally its cross-entropy, and fill `gradient`."""
    fan_in, units = inputs.shape[2], gradient.shape[2]
    neurons = max(16, next_power_of_2(units))
    shape = (step.batch, fan_in, units, step.job.class_count, step.job.recipe.label_smoothing)
    tile = {"SAMPLES": 16, "NEURONS": neurons, "TAPS": min(max(16, next_power_of_2(fan_in)), 4096 // neurons)}
    _score[cdiv(step.batch, tile["SAMPLES"]), step.runs](inputs, values, labels, gradient, step.tallies, *shape, **tile)


def _tiles(layer: Layer, batch: int) -> dict[str, dict[str, int]]:
    """Return each kernel's tile sizes. `backward` holds the whole batch, in under 100 kB of shared memory."""
    samples, neurons = (max(16, next_power_of_2(count)) for count in (batch, layer.units))
    warps, neurons = (8, min(neurons, 32)) if batch > 128 else (4, min(neurons, 64))
    return {
        "forward": {"SAMPLES": min(samples, 128), "NEURONS": 64, "TAPS": 64, "num_warps": 4, "num_stages": 3},
        "backward": {"SAMPLES": samples, "NEURONS": neurons, "TAPS": 64, "num_warps": warps, "STAGES": 2},
    }


@kernel
def _sums(
    inputs: tl.tensor, values: tl.tensor, run: tl.tensor, samples: tl.tensor, units: tl.tensor,
    BATCH: tl.constexpr, FAN_IN: tl.constexpr, UNITS: tl.constexpr, TAPS: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """Return `weights @ inputs + biases` for a column of `units` and a row of `samples`."""
    inputs += run * (BATCH * FAN_IN)
    values += run * (UNITS * (FAN_IN + 1))
    total = tl.zeros((units.shape[0], samples.shape[1]), tl.float32)
    for start in range(0, FAN_IN, TAPS):
        taps = start + tl.arange(0, TAPS)
        weights = tl.load(values + (units * FAN_IN + taps[None, :]), (units < UNITS) & (taps[None, :] < FAN_IN), 0.0)
        seen = tl.load(inputs + (samples * FAN_IN + taps[:, None]), (samples < BATCH) & (taps[:, None] < FAN_IN), 0.0)
        total = product(weights.to(seen.dtype), seen, total)
    return total + tl.load(values + UNITS * FAN_IN + units, units < UNITS, 0.0)


@kernel
def _hidden(
    inputs: tl.tensor, values: tl.tensor, outputs: tl.tensor, keys: tl.tensor,
    BATCH: tl.constexpr, FAN_IN: tl.constexpr, UNITS: tl.constexpr,
    MASK_NUMBER: tl.constexpr, DROP_BELOW: tl.constexpr, KEPT_GAIN: tl.constexpr,
    SAMPLES: tl.constexpr, NEURONS: tl.constexpr, TAPS: tl.constexpr,
) -> None:  # fmt: skip
    run = tl.program_id(2).to(tl.int64)
    samples = tl.program_id(0) * SAMPLES + tl.arange(0, SAMPLES)[None, :]
    units = tl.program_id(1) * NEURONS + tl.arange(0, NEURONS)[:, None]
    active = tl.maximum(_sums(inputs, values, run, samples, units, BATCH, FAN_IN, UNITS, TAPS), 0.0)
    at = samples * UNITS + units
    if DROP_BELOW > 0:
        key = draw(tl.load(keys + run * BATCH + samples, samples < BATCH, 0), MASK_NUMBER)
        kept = draw(key, units) >= tl.full((), DROP_BELOW, tl.uint32)
        active = tl.where(kept, active * KEPT_GAIN, 0.0)
    tl.store(outputs + run * (BATCH * UNITS) + at, active, (samples < BATCH) & (units < UNITS))


@kernel
def _score(
    inputs: tl.tensor, values: tl.tensor, labels: tl.tensor, gradient: tl.tensor, tallies: tl.tensor,
    BATCH: tl.constexpr, FAN_IN: tl.constexpr, UNITS: tl.constexpr, CLASSES: tl.constexpr, SMOOTHING: tl.constexpr,
    SAMPLES: tl.constexpr, NEURONS: tl.constexpr, TAPS: tl.constexpr,
) -> None:  # fmt: skip
    run = tl.program_id(1).to(tl.int64)
    samples = tl.program_id(0) * SAMPLES + tl.arange(0, SAMPLES)[None, :]
    units = tl.arange(0, NEURONS)[:, None]
    slots, valid, real = run * BATCH + samples, samples < BATCH, units < CLASSES
    logits = tl.where(real, _sums(inputs, values, run, samples, units, BATCH, FAN_IN, UNITS, TAPS), -1e30)
    label = tl.load(labels + slots, valid, 0)
    shifted = logits - tl.max(logits, 0, keep_dims=True)
    log_chances = shifted - tl.log(tl.sum(tl.exp(shifted), 0, keep_dims=True))
    wanted = tl.where(units == label, 1.0 - SMOOTHING, 0.0) + tl.where(real, SMOOTHING / CLASSES, 0.0)
    tl.store(gradient + slots * UNITS + units, (tl.exp(log_chances) - wanted) / BATCH, valid & (units < UNITS))
    loss = -tl.sum(wanted * log_chances, 0, keep_dims=True)
    right = tl.min(tl.where(shifted == 0, units, NEURONS), 0, keep_dims=True) == label
    # Each slot has one writer. The additions are atomic only to save reading it first.
    tl.atomic_add(tallies + slots * 2, loss, valid, sem="relaxed")
    tl.atomic_add(tallies + slots * 2 + 1, right.to(tl.float32), valid, sem="relaxed")


@kernel
def _backward(
    inputs: tl.tensor, gradient: tl.tensor, out: tl.tensor, values: tl.tensor, velocity: tl.tensor, rates: tl.tensor,
    BATCH: tl.constexpr, FAN_IN: tl.constexpr, UNITS: tl.constexpr,
    RELU_BELOW: tl.constexpr, GAIN_BELOW: tl.constexpr, MOMENTUM: tl.constexpr,
    SAMPLES: tl.constexpr, NEURONS: tl.constexpr, TAPS: tl.constexpr, STAGES: tl.constexpr,
) -> None:  # fmt: skip
    """A program owns the weights of some inputs. It uses each for the input gradient, and then updates it."""
    run = tl.program_id(1).to(tl.int64)
    samples = tl.arange(0, SAMPLES)[:, None]
    gradient += run * (BATCH * UNITS)
    values += run * (UNITS * (FAN_IN + 1))
    velocity += run * (UNITS * (FAN_IN + 1))
    if tl.program_id(0) == 0:
        _update_biases(gradient, values + UNITS * FAN_IN, velocity + UNITS * FAN_IN, rates, BATCH, UNITS, MOMENTUM)
    else:
        taps = (tl.program_id(0) - 1) * TAPS + tl.arange(0, TAPS)[None, :]
        slots, valid = (run * BATCH + samples) * FAN_IN + taps, (samples < BATCH) & (taps < FAN_IN)
        seen = tl.load(inputs + slots, valid, 0.0)
        total = tl.zeros((SAMPLES, TAPS), tl.float32)
        for start in tl.range(0, UNITS, NEURONS, num_stages=STAGES):  # named here, it prefetches velocities too
            units = start + tl.arange(0, NEURONS)
            present = (samples < BATCH) & (units[None, :] < UNITS)
            slopes = tl.load(gradient + (samples * UNITS + units[None, :]), present, 0.0)
            at, real = units[:, None] * FAN_IN + taps, (units[:, None] < UNITS) & (taps < FAN_IN)
            weights = tl.load(values + at, real, 0.0)
            total = product(slopes, weights.to(seen.dtype), total)
            if NEURONS < 64 and SAMPLES > 64:  # The large tensor-core product needs 64 rows, which the taps have.
                summed = tl.trans(product(tl.trans(seen), slopes, tl.zeros((TAPS, NEURONS), tl.float32)))
            else:
                summed = product(tl.trans(slopes), seen, tl.zeros((NEURONS, TAPS), tl.float32))
            descend(values, velocity, at, real, weights, summed, rates, MOMENTUM)
        if RELU_BELOW:  # An input that is zero was stopped by the ReLU or dropped.
            total = tl.where(seen > 0, total * GAIN_BELOW, 0.0)
        tl.store(out + slots, total, valid)


@kernel
def _update_biases(
    gradient: tl.tensor, biases: tl.tensor, velocity: tl.tensor, rates: tl.tensor,
    BATCH: tl.constexpr, UNITS: tl.constexpr, MOMENTUM: tl.constexpr,
) -> None:  # fmt: skip
    for start in range(0, UNITS, 1024):
        units = start + tl.arange(0, 1024)
        total = tl.zeros((1024,), tl.float32)
        for sample in tl.range(BATCH, loop_unroll_factor=8):
            total += tl.load(gradient + sample * UNITS + units, units < UNITS, 0.0)
        old = tl.load(biases + units, units < UNITS, 0.0)
        descend(biases, velocity, units, units < UNITS, old, total, rates + 2, MOMENTUM)
