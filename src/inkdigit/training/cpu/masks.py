"""Dropout and DropConnect. A mask is a hash of its sample's key, so the backward pass draws it again."""

import numpy as np
from torch import nn

from inkdigit.augment.draws import draw, mix
from inkdigit.core.jit import kernel, share
from inkdigit.training.cpu import routines
from inkdigit.training.cpu.dense import Dense
from inkdigit.training.cpu.layer import Layer, Maps
from inkdigit.training.cpu.operations import Drop
from inkdigit.training.cpu.program import ArrayView, Floats, Offsets, Program, Words, blocks, zeros
from inkdigit.training.cpu.updates import Updater, Weights
from inkdigit.training.cpu.vectors import WIDTH, if_bit, load, splat, store, total

# One random word holds the mask of an output's weights from this many inputs.
WORD_BITS = 32

share(mix, draw)


class MaskedValues(Layer):
    """Drops values or whole channels in place, and scales the rest."""

    def __init__(self, program: Program, updater: Updater, source: Maps, keys: Offsets, operation: Drop) -> None:
        super().__init__(program, updater, source)
        self.out, self.keys, self.channels = source, keys, operation.channels
        self.threshold, self.gain = int(operation.rate * 2**32), np.array([operation.gain], np.float32)

    def forward(self) -> None:
        self._plan(self.out.values)

    def backward(self) -> None:
        if self.out.gradient is not None:
            self._plan(self.out.gradient)

    def _plan(self, data: Floats) -> None:
        _, side, _, width = data.shape
        units = np.arange(data[0].size, dtype=np.int32).reshape(width, side * side).T.ravel()  # in `Flatten`'s order
        units = units // (side * side) if self.channels else units
        for lane, samples in self.samples:
            keys = self.keys[samples]
            self.program.add(lane, drop, data[samples], units, keys, self.gain, self.threshold, len(keys), len(units))


class MaskedDense(Dense):
    """A dense layer, with its bias, in which every sample keeps its own half of the weights."""

    def __init__(self, program: Program, updater: Updater, source: Maps, keys: Offsets, module: nn.Linear) -> None:
        super().__init__(program, updater, source, module.weight)
        self.keys = keys
        self.words = zeros(program.lanes, self.out.width, dtype=np.int32)
        # The bias is the weight of one more input, which is always 1.
        ones = ArrayView.of(np.ones((self.batch, 1), np.float32))
        bias = updater.adopt(module.bias, self.out.width)
        self.blocks: list[tuple[Weights, slice, ArrayView, int, Floats]] = [
            (self.weights, rows, self.inputs[:, rows], rows.start, self.transposed_gradient[rows])
            for rows in blocks(slice(0, module.in_features), WORD_BITS)
        ]
        self.blocks.append((bias, slice(0, 1), ones, module.in_features, zeros(*self.transposed_gradient[:1].shape)))

    def forward(self) -> None:
        for lane, samples in self.samples:
            out = self.out.values[samples]
            self.program.add(lane, routines.clear, out, out.size)
            for weights, rows, inputs, first, _ in self.blocks:
                masks = self.keys[samples], self.words[lane], first, self.out.channels
                matrix = weights.matrix[rows]
                self.program.add(lane, connect, out, inputs[samples, :], matrix, *masks, len(out), len(matrix))

    def backward(self) -> None:
        self.program.barrier()
        for lane, span in self.program.shares(len(self.blocks)):
            gradient = zeros(WORD_BITS, self.out.width)
            for weights, rows, inputs, first, transposed in self.blocks[span]:
                masks = self.keys, self.words[lane], first, self.out.channels
                operands = self.out.grad, inputs, weights.matrix[rows]
                self.program.add(lane, routines.clear, gradient, gradient.size)
                self.program.add(lane, connect_back, gradient, transposed, *operands, *masks, *inputs.shape)
                self.updater.plan(self.program, lane, weights, rows, gradient)
        self._hand_back()


def drop(values: Floats, units: Words, keys: Offsets, gain: Floats, threshold: int, samples: int, size: int) -> None:
    """Zero the values whose unit draws under `threshold`, and multiply the others by `gain`."""
    factor = gain[0]
    for sample in range(samples):
        key = keys[sample]
        for at in range(size):
            values[sample * size + at] *= factor * np.float32(draw(key, units[at]) >= threshold)


# fmt: off
def connect(
    out: Floats, inputs: Floats, input_rows: Offsets, input_columns: Offsets, weights: Floats,
    keys: Offsets, words: Words, first: int, outputs: int, samples: int, count: int,
) -> None:
    """Add to `out` what `count` inputs give through their masked weights. The first is input number `first`."""
    width = (outputs + WIDTH - 1) // WIDTH * WIDTH
    for sample in range(samples):
        _draw_words(words, keys[sample], first, outputs)
        for k in range(count):
            value = splat(inputs[input_rows[sample] + input_columns[k]])
            for j in range(0, width, WIDTH):
                kept = if_bit(load(words, j), first % WORD_BITS + k, load(weights, k * width + j))
                store(out, sample * width + j, load(out, sample * width + j) + value * kept)


def connect_back(
    gradient: Floats, transposed_gradient: Floats, upstream: Floats,
    inputs: Floats, input_rows: Offsets, input_columns: Offsets, weights: Floats,
    keys: Offsets, words: Words, first: int, outputs: int, samples: int, count: int,
) -> None:
    """Add to the weights' `gradient`, and set the inputs', for the same inputs and masks as `connect`."""
    width, stride = (outputs + WIDTH - 1) // WIDTH * WIDTH, (samples + WIDTH - 1) // WIDTH * WIDTH
    for sample in range(samples):
        _draw_words(words, keys[sample], first, outputs)
        for k in range(count):
            value, passed = splat(inputs[input_rows[sample] + input_columns[k]]), splat(0.0)
            for j in range(0, width, WIDTH):
                kept = if_bit(load(words, j), first % WORD_BITS + k, load(upstream, sample * width + j))
                store(gradient, k * width + j, load(gradient, k * width + j) + value * kept)
                passed += kept * load(weights, k * width + j)
            transposed_gradient[k * stride + sample] = total(passed)
# fmt: on


@kernel
def _draw_words(words: Words, key: int, first: int, outputs: int) -> None:
    for j in range(outputs):
        words[j] = draw(key, first // WORD_BITS * outputs + j)
