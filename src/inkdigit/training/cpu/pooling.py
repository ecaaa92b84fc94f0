"""Pools that cannot be joined to a convolution: averages, other sizes, and those behind a batch norm."""

import numpy as np

from inkdigit.training.cpu import routines
from inkdigit.training.cpu.layer import Layer, Maps
from inkdigit.training.cpu.operations import Subsample
from inkdigit.training.cpu.program import Floats, Offsets, Program, zeros
from inkdigit.training.cpu.updates import Updater
from inkdigit.training.cpu.vectors import WIDTH, if_greater, load, splat, store


class Pooling(Layer):
    """The largest or the mean value of each window."""

    def __init__(self, program: Program, updater: Updater, source: Maps, pool: Subsample) -> None:
        super().__init__(program, updater, source)
        side = source.values.shape[1]
        starts = np.arange(0, min(side, side - pool.size + (pool.stride if pool.round_up else 1)), pool.stride)
        # A window that hangs over the edge repeats its last line, which cannot change its maximum.
        lines = np.minimum(starts[:, None] + np.arange(pool.size), side - 1)
        self.cells = (lines[:, None, :, None] * side + lines[None, :, None, :]).ravel() * source.width
        self.out = Maps.blank(self.batch, len(starts), source.channels)
        self.winners = zeros(*self.out.values.shape)
        self.sizes = source.values[0].size, len(starts) ** 2, pool.size**2, source.width, pool.average

    def forward(self) -> None:
        for lane, samples in self.samples:
            operands = self.out.values[samples], self.winners[samples], self.source.values[samples], self.cells
            self.program.add(lane, pool, *operands, samples.stop - samples.start, *self.sizes)

    def backward(self) -> None:
        for lane, samples in self.samples:
            self.program.add(lane, routines.clear, self.source.grad[samples], self.source.grad[samples].size)
            operands = self.source.grad[samples], self.winners[samples], self.out.grad[samples], self.cells
            self.program.add(lane, pool_back, *operands, samples.stop - samples.start, *self.sizes)


# fmt: off
def pool(
    out: Floats, winners: Floats, source: Floats, cells: Offsets,
    samples: int, size: int, windows: int, area: int, width: int, average: int,
) -> None:
    """Pool `samples` of `size` values. Each window has `area` `cells`, and `winners` notes which was largest."""
    for sample in range(samples):
        for window in range(windows):
            for column in range(0, width, WIDTH):
                start, at = sample * size + column, (sample * windows + window) * width + column
                best, winner = load(source, start + cells[window * area]), splat(0.0)
                summed = best
                for cell in range(1, area):
                    other = load(source, start + cells[window * area + cell])
                    winner = if_greater(other, best, splat(np.float32(cell)), winner)
                    best, summed = if_greater(other, best, other, best), summed + other
                store(out, at, summed * splat(1 / area) if average else best)
                store(winners, at, winner)


def pool_back(
    gradient: Floats, winners: Floats, upstream: Floats, cells: Offsets,
    samples: int, size: int, windows: int, area: int, width: int, average: int,
) -> None:
    """Add each window's gradient to its winner, or in equal shares to all its cells."""
    for sample in range(samples):
        for window in range(windows):
            for column in range(0, width, WIDTH):
                start, at = sample * size + column, (sample * windows + window) * width + column
                passed, winner = load(upstream, at), load(winners, at)
                for cell in range(area):
                    miss, target = winner - splat(np.float32(cell)), start + cells[window * area + cell]
                    won = if_greater(miss * miss, splat(0.5), splat(0.0), passed)
                    store(gradient, target, load(gradient, target) + (passed * splat(1 / area) if average else won))
# fmt: on
