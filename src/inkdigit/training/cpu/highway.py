"""The layers of the highway network.

At the paper's batch of 1,000 a block's maps fill hundreds of megabytes. So a few samples at a time go through a whole
block inside the cache, and the backward pass computes their maps again, which is quicker than fetching them.
"""

from collections.abc import Iterator

import numpy as np
from torch import Tensor, nn

from inkdigit.models.highway.layers import CHANNELS, HighwayBlock, HighwayLayer, PlainLayer, TflearnLayer
from inkdigit.training.cpu import gates
from inkdigit.training.cpu.layer import Layer, Maps
from inkdigit.training.cpu.products import plan_move, plan_product
from inkdigit.training.cpu.program import ArrayView, Floats, Offsets, Program, blocks, zeros
from inkdigit.training.cpu.updates import Updater, plan_sum

GROUP_PIXELS = 800
ALL = slice(None)


class _Kernel:
    """One convolution between framed maps, with each lane's scratch for its sums and its gradient."""

    def __init__(self, updater: Updater, module: nn.Conv2d, source: Floats) -> None:
        size, line = module.kernel_size[0], source.shape[2]
        reach = np.arange(size) - (size - 1) // 2
        taps = (reach[:, None] * line + reach).reshape(-1, 1) * CHANNELS
        self.source, self.sums = source, zeros(*source.shape)
        self.patch = (taps + np.arange(module.in_channels)).ravel()
        self.mirrored_patch = (np.arange(CHANNELS) - taps).ravel()
        self.weights = updater.adopt(module.weight, CHANNELS, module.in_channels)
        self.transposed = zeros(len(self.mirrored_patch), CHANNELS)  # with each tap's inputs and outputs swapped
        self.parts = zeros(len(source), *self.weights.matrix.shape)


class _Stage:
    """One of a block's three layers."""

    def __init__(self, updater: Updater, module: nn.Module, source: Floats) -> None:
        vectors: list[Tensor | None]
        if isinstance(module, TflearnLayer):
            self.mode, convolutions = gates.TFLEARN, [module.transform]
            vectors = [module.bias, module.gate_bias, module.gate_scale]
        elif isinstance(module, HighwayLayer):
            self.mode, convolutions = gates.HIGHWAY, [module.transform, module.gate]
            vectors = [module.transform.bias, module.gate.bias]
        else:
            assert isinstance(module, PlainLayer)
            self.mode, convolutions, vectors = gates.PLAIN, [module.transform], [module.transform.bias]
        self.kernels = [_Kernel(updater, convolution, source) for convolution in convolutions]
        self.vectors = [updater.adopt(vector, CHANNELS) for vector in vectors if vector is not None]
        self.parts = zeros(len(source), 3, CHANNELS)
        self.out = zeros(*source.shape)
        transform, control = self.kernels[0].sums, self.kernels[-1].sums
        self._maps = transform, control, source if self.mode == gates.HIGHWAY else transform
        # A mode without a gate's bias or scale gets ones in their place.
        self._settings = [vector.matrix for vector in self.vectors] + [zeros(CHANNELS) + 1] * (3 - len(self.vectors))

    def operands(self, lane: int, pixels: Offsets) -> tuple[Floats | Offsets | int, ...]:
        """Return the arguments that `gates.gate` and `gates.gate_back` share."""
        return *(each[lane] for each in self._maps), pixels, len(pixels), self.mode, *self._settings


class Block(Layer):
    """Three size-keeping layers and a max-pool."""

    def __init__(self, program: Program, updater: Updater, source: Maps, module: HighwayBlock) -> None:
        super().__init__(program, updater, source)
        side = source.values.shape[1]
        self.group = max(1, GROUP_PIXELS // side**2)
        # Every map has a border of zeros that nothing writes to, which is the convolutions' padding.
        shape = program.lanes, self.group * (side + 2), side + 2, CHANNELS
        places = np.arange(self.group * (side + 2) ** 2).reshape(self.group, side + 2, -1)[:, 1:-1, 1:-1] * CHANNELS
        lines = np.minimum(np.arange(side + side % 2), side - 1).reshape(-1, 2)
        self.pixels = places.reshape(self.group, -1)
        self.corners = np.ascontiguousarray(places[:, lines[:, None, :, None], lines[None, :, None, :]])
        self.framed, self.gradient = zeros(*shape), zeros(*shape)
        self.stages: list[_Stage] = []
        for layer in list(module)[:-1]:
            self.stages.append(_Stage(updater, layer, self.stages[-1].out if self.stages else self.framed))
        self.out = Maps.blank(self.batch, len(lines), CHANNELS)
        self.winners = zeros(*self.out.values.shape)

    def prepare(self) -> None:
        for kernel in (kernel for stage in self._passing_back() for kernel in stage.kernels):
            taps = (
                kernel.transposed.reshape(-1, CHANNELS, CHANNELS),
                kernel.weights.matrix.reshape(-1, CHANNELS, CHANNELS),
            )
            for transposed, weights in zip(*taps, strict=True):
                plan_move(self.program, 0, ArrayView.of(transposed), ArrayView.of(weights).transposed)

    def forward(self) -> None:
        for lane, samples, pixels in self._groups():
            self._plan_maps(lane, samples, pixels)
            last, pooled = self.stages[-1], self.out.values[samples]
            self.program.add(lane, gates.gate, last.out[lane], *last.operands(lane, pixels))
            operands = pooled, self.winners[samples], last.out[lane], self.corners, pooled.size // CHANNELS
            self.program.add(lane, gates.pool, *operands)

    def backward(self) -> None:
        program, columns = self.program, np.arange(CHANNELS)
        for lane, samples, pixels in self._groups():
            self._plan_maps(lane, samples, pixels)
            gradient, pooled = self.gradient[lane], self.out.grad[samples]
            run = pooled.size // CHANNELS
            program.add(lane, gates.pool_back, gradient, pooled, self.winners[samples], self.corners, run)
            for stage in reversed(self.stages):
                program.add(lane, gates.gate_back, gradient, *stage.operands(lane, pixels), stage.parts[lane])
                for kernel in stage.kernels:
                    patches, upstream = ArrayView(kernel.source[lane], pixels, kernel.patch), kernel.sums[lane]
                    out = ArrayView.of(kernel.parts[lane])
                    plan_product(program, lane, out, patches.transposed, ArrayView(upstream, pixels, columns), add=True)
                    if stage in self._passing_back():
                        out, patches = (
                            ArrayView(gradient, pixels, columns),
                            ArrayView(upstream, pixels, kernel.mirrored_patch),
                        )
                        plan_product(
                            program, lane, out, patches, ArrayView.of(kernel.transposed), stage.mode == gates.HIGHWAY
                        )
            if self.source.gradient is not None:
                program.add(lane, gates.unframe, self.source.gradient[samples], gradient, pixels, len(pixels))

    def update(self) -> None:
        for number, stage in enumerate(self.stages):
            lane = number % self.program.lanes
            for kernel in stage.kernels:
                self.updater.plan(self.program, lane, kernel.weights, ALL, self._plan_total(lane, kernel.parts))
            for vector, gradient in zip(stage.vectors, self._plan_total(lane, stage.parts), strict=False):
                self.updater.plan(self.program, lane, vector, ALL, gradient)

    def _plan_total(self, lane: int, parts: Floats) -> Floats:
        """Return where the sum of the lanes' `parts` will be."""
        total = zeros(*parts.shape[1:])
        plan_sum(self.program, lane, total, parts)
        return total

    def _plan_maps(self, lane: int, samples: slice, pixels: Offsets) -> None:
        """Plan everything up to the last convolution."""
        program, columns = self.program, np.arange(CHANNELS)
        source = self.source.values[samples]
        program.add(lane, gates.frame, self.framed[lane], source, pixels, len(pixels), self.source.channels)
        for stage in self.stages:
            for kernel in stage.kernels:
                out, patches = (
                    ArrayView(kernel.sums[lane], pixels, columns),
                    ArrayView(kernel.source[lane], pixels, kernel.patch),
                )
                plan_product(program, lane, out, patches, ArrayView.of(kernel.weights.matrix))
            if stage is not self.stages[-1]:
                program.add(lane, gates.gate, stage.out[lane], *stage.operands(lane, pixels))

    def _passing_back(self) -> list[_Stage]:
        """Return the stages whose input needs a gradient."""
        return self.stages[1:] if self.source.gradient is None else self.stages

    def _groups(self) -> Iterator[tuple[int, slice, Offsets]]:
        """Yield each lane with a few of its samples at a time, and their pixels' places in the lane's frames."""
        for lane, share in self.samples:
            for samples in blocks(share, self.group):
                yield lane, samples, self.pixels[: samples.stop - samples.start].ravel()
