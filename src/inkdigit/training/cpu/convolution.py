"""Convolutions, alone or with the max-pool behind them. Patches are views, and are never copied out."""

import numpy as np

from inkdigit.training.cpu import routines
from inkdigit.training.cpu.layer import Layer, Maps, padded
from inkdigit.training.cpu.operations import Convolve
from inkdigit.training.cpu.products import multiply_routed, plan_move, plan_product, scatter_routed
from inkdigit.training.cpu.program import ArrayView, Floats, Offsets, Program, blocks, zeros
from inkdigit.training.cpu.updates import Updater, plan_sum


class Frame(Layer):
    """Puts a border of zeros around its input."""

    def __init__(self, program: Program, updater: Updater, source: Maps, border_px: int) -> None:
        super().__init__(program, updater, source)
        side = source.values.shape[1] + 2 * border_px
        shape = self.batch, side, side, source.width
        self.out = Maps(zeros(*shape), None if source.gradient is None else zeros(*shape), source.channels)
        self.inner = np.arange(self.batch * side).reshape(-1, side)[:, border_px:-border_px] * side + border_px

    def forward(self) -> None:
        for lane, samples in self.samples:
            plan_move(self.program, lane, *self._views(self.out.values, self.source.values, samples))

    def backward(self) -> None:
        if self.source.gradient is not None:
            for lane, samples in self.samples:
                plan_move(self.program, lane, *self._views(self.out.grad, self.source.grad, samples)[::-1])

    def _views(self, framed: Floats, bare: Floats, samples: slice) -> tuple[ArrayView, ArrayView]:
        lines = ArrayView.of(bare[samples].reshape(-1, bare[0, 0].size))
        return ArrayView(framed, self.inner[samples].ravel() * self.source.width, lines.columns), lines


class Convolution(Layer):
    """A square, unpadded convolution, without its bias."""

    # Products go this many output pixels at a time, so that their operands stay in cache.
    block_rows = 192

    def __init__(self, program: Program, updater: Updater, source: Maps, operation: Convolve) -> None:
        super().__init__(program, updater, source)
        _, side, _, width = source.values.shape
        outputs, _, kernel_px, _ = operation.weight.shape
        starts = self._starts(np.arange(0, side - kernel_px + 1, operation.stride))
        corners = (starts[:, None, :, None] * side + starts[None, :, None, :]).ravel()
        self.origins = (np.arange(self.batch)[:, None] * side * side + corners).ravel() * width
        self.out = Maps.blank(self.batch, len(starts), outputs)
        self.weights = updater.adopt(operation.weight, self.out.width, source.channels)
        self.gradient = zeros(*self.weights.matrix.shape)

        # Each line of a patch is a run of neighbours. Read as whole vectors, it includes some padding.
        run = padded(kernel_px * width)
        self.wide_patch = (np.arange(kernel_px)[:, None] * side * width + np.arange(run)).ravel()
        in_line = (np.arange(kernel_px)[:, None] * width + np.arange(source.channels)).ravel()
        self.real = (np.arange(kernel_px)[:, None] * run + in_line).ravel()
        self.patches = ArrayView(source.values, self.origins, self.wide_patch[self.real])
        self.filters = zeros(outputs, len(self.wide_patch))  # the weights, with a row for each output
        # Each lane adds to its own part of the weights' gradient, and the parts are summed afterwards.
        self.summed, self.parts = self.gradient, zeros(program.lanes, *self.gradient.shape)

    def forward(self) -> None:
        for lane, rows in self._blocks():
            out = ArrayView.of(self.out.values)[rows, :]
            plan_product(self.program, lane, out, self.patches[rows, :], ArrayView.of(self.weights.matrix))

    def backward(self) -> None:
        if self.source.gradient is not None:
            for lane, samples in self.samples:
                self.program.add(lane, routines.clear, self.source.grad[samples], self.source.grad[samples].size)
        for lane, rows in self._blocks():
            self._backward(lane, rows)

    def prepare(self) -> None:
        if self.source.gradient is not None:
            for lane, rows in self.program.shares(len(self.filters)):
                columns = ArrayView.of(self.weights.matrix).transposed
                plan_move(self.program, lane, self._unpadded(self.filters)[rows, :], columns[rows, :])

    def gather(self) -> None:
        for lane, rows in self.program.shares(len(self.summed)):
            plan_sum(self.program, lane, self.summed, self.parts, rows)

    def update(self) -> None:
        for lane, rows in self.program.shares(len(self.gradient)):
            self.updater.plan(self.program, lane, self.weights, rows, self.gradient[rows])

    def _starts(self, starts: Offsets) -> Offsets:
        """Return, for each line of the output, the lines of the input at which its patches start."""
        return starts[:, None]

    def _backward(self, lane: int, rows: slice) -> None:
        upstream = ArrayView.of(self.out.grad)[rows, :]
        plan_product(
            self.program, lane, ArrayView.of(self.parts[lane]), self.patches[rows, :].transposed, upstream, add=True
        )
        if self.source.gradient is not None:
            out = ArrayView(self.source.gradient, self.origins[rows], self.wide_patch)
            plan_product(
                self.program, lane, out, upstream[:, : self.out.channels], ArrayView.of(self.filters), add=True
            )

    def _blocks(self) -> list[tuple[int, slice]]:
        """Return each lane with blocks of its output pixels."""
        area = self.out.values.shape[1] ** 2
        spans = [(lane, slice(samples.start * area, samples.stop * area)) for lane, samples in self.samples]
        return [(lane, rows) for lane, span in spans for rows in blocks(span, self.block_rows)]

    def _unpadded(self, filters: Floats) -> ArrayView:
        return ArrayView(filters, ArrayView.of(filters).rows, self.real)


class PooledConvolution(Convolution):
    """A convolution and a 2x2 max-pool. Only one pixel in four gets a gradient, and the others cost nothing."""

    block_rows = 48

    def __init__(self, program: Program, updater: Updater, source: Maps, operation: Convolve, round_up: bool) -> None:
        self.round_up = round_up
        super().__init__(program, updater, source, operation)
        self.routes = zeros(*self.out.values.shape, dtype=np.int32)  # where each maximum's patch starts
        self.summed, self.parts = zeros(*self.filters.shape), zeros(program.lanes, *self.filters.shape)

    def forward(self) -> None:
        scratch = zeros(self.program.lanes, 4 * self.block_rows, self.out.width)
        values, routes = (each.reshape(-1, self.out.width) for each in (self.out.values, self.routes))
        for lane, rows in self._blocks():
            patches = self.patches[4 * rows.start : 4 * rows.stop, :]
            unpooled = scratch[lane, : len(patches.rows)]
            plan_product(self.program, lane, ArrayView.of(unpooled), patches, ArrayView.of(self.weights.matrix))
            operands = values[rows], routes[rows], unpooled, patches.rows
            self.program.add(lane, routines.pool, *operands, *values[rows].shape)

    def update(self) -> None:
        for lane, rows in self.program.shares(len(self.gradient)):
            out = ArrayView.of(self.gradient)[rows, : self.out.channels]
            plan_move(self.program, lane, out, self._unpadded(self.summed).transposed[rows, :])
        super().update()

    def _starts(self, starts: Offsets) -> Offsets:
        # A window that hangs over the edge repeats its last line, which cannot change its maximum.
        windows = (len(starts) + self.round_up) // 2
        return np.append(starts, starts[-1])[: 2 * windows].reshape(-1, 2)

    def _backward(self, lane: int, rows: slice) -> None:
        upstream = ArrayView.of(self.out.grad)[rows, : self.out.channels].transposed
        sizes = *upstream.shape, len(self.wide_patch)
        patches = self.source.values, self.routes, self.wide_patch
        self.program.add(lane, multiply_routed, ArrayView.of(self.parts[lane]), upstream, *patches, *sizes, True)
        if self.source.gradient is not None:
            targets = self.source.gradient, self.routes, self.wide_patch
            self.program.add(lane, scatter_routed, *targets, upstream, self.filters, *sizes)
