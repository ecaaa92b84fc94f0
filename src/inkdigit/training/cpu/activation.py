"""What follows a convolution or a dense layer: a bias or batch norm, and perhaps ReLU, in one pass."""

from collections.abc import Callable

import numpy as np
import torch

from inkdigit.training.cpu import gates, routines
from inkdigit.training.cpu.layer import Layer, Maps
from inkdigit.training.cpu.operations import Apply, Normalise
from inkdigit.training.cpu.products import plan_move
from inkdigit.training.cpu.program import ArrayView, Floats, Program, zeros
from inkdigit.training.cpu.updates import Updater, Weights, plan_sum

ALL = slice(None)


class Activation(Layer):
    """Adds a bias, if there is one, and applies ReLU if asked. The gradient changes in place."""

    def __init__(self, program: Program, updater: Updater, source: Maps, bias: torch.Tensor | None, relu: bool) -> None:
        super().__init__(program, updater, source)
        self.out = Maps(zeros(*source.values.shape), source.gradient, source.channels)
        self.bias = None if bias is None else updater.adopt(bias, source.width)
        self.floor = np.array([0 if relu else -np.inf], np.float32)
        self.line = zeros(2, source.width)  # each channel's scale and shift
        self.line[0] = 1
        self.sums, self.parts = zeros(2, source.width), zeros(program.lanes, 2, source.width)

    def prepare(self) -> None:
        if self.bias:
            plan_move(self.program, 0, ArrayView.of(self.line[1:]), ArrayView.of(self.bias.matrix))

    def forward(self) -> None:
        for lane, samples in self.samples:
            self._pass(lane, samples, routines.activate, self.out.values[samples], self.line, self.floor)

    def backward(self) -> None:
        for lane, samples in self.samples:
            upstream = self.out.grad[samples]
            self._pass(lane, samples, routines.activate_back, self.parts[lane], upstream, self.line, self.floor)

    def gather(self) -> None:
        plan_sum(self.program, 0, self.sums, self.parts)

    def update(self) -> None:
        if self.bias:
            self.updater.plan(self.program, 0, self.bias, ALL, self.sums[0])

    def _pass(self, lane: int, samples: slice, routine: Callable[..., None], *operands: Floats) -> None:
        """Plan a routine that takes `operands`, then these samples' input with its rows and width."""
        source = self.source.values[samples].reshape(-1, self.source.width)
        self.program.add(lane, routine, *operands, source, *source.shape)


class Pointwise(Layer):
    """Any other activation function. The gradient changes in place."""

    def __init__(self, program: Program, updater: Updater, source: Maps, operation: Apply) -> None:
        super().__init__(program, updater, source)
        self.out = Maps(zeros(*source.values.shape), source.gradient, source.channels)
        self.derivative = zeros(*source.values.shape)
        self.function = np.array([operation.leak], np.float32), gates.FUNCTIONS.index(operation.function)

    def forward(self) -> None:
        for lane, samples in self.samples:
            operands = self.out.values[samples], self.derivative[samples], self.source.values[samples]
            self.program.add(lane, gates.pointwise, *operands, *self.function, operands[0].size)

    def backward(self) -> None:
        for lane, samples in self.samples:
            derivative = self.derivative[samples]
            self.program.add(lane, gates.scale, self.out.grad[samples], derivative, derivative.size)


class BatchNorm(Activation):
    """Normalises each channel over the whole batch, for which the lanes must meet."""

    def __init__(self, program: Program, updater: Updater, source: Maps, norm: Normalise, relu: bool) -> None:
        super().__init__(program, updater, source, None, relu)
        self.tensors: list[Weights] = [updater.adopt(tensor, source.width) for tensor in norm.tensors]
        self.epsilon_and_momentum = np.array([norm.epsilon, norm.momentum], np.float32)
        self.moments = zeros(2, source.width)
        self.sizes = source.values.size // source.width, source.width

    def forward(self) -> None:
        for lane, samples in self.samples:
            self._pass(lane, samples, routines.add_moments, self.parts[lane])
        tensors = [weights.matrix for weights in self.tensors]
        self._meet(routines.fit_norm, self.line, self.moments, self.sums, *tensors, self.epsilon_and_momentum)
        super().forward()

    def backward(self) -> None:
        super().backward()
        plane = zeros(3, self.source.width)
        self._meet(routines.fit_norm_back, plane, self.sums, self.line, self.moments)
        for lane, samples in self.samples:
            self._pass(lane, samples, routines.norm_back, self.out.grad[samples], plane)

    def gather(self) -> None:
        """Nothing is left to add up."""

    def update(self) -> None:
        for weights, gradient in zip(self.tensors, (*self.sums, None, None), strict=True):
            self.updater.plan(self.program, 0, weights, ALL, gradient)

    def _meet(self, routine: Callable[..., None], *operands: Floats) -> None:
        """Plan adding up the lanes' sums, and one routine on them, while the other lanes wait."""
        self.program.barrier()
        plan_sum(self.program, 0, self.sums, self.parts)
        self.program.add(0, routine, *operands, *self.sizes)
        self.program.barrier()
