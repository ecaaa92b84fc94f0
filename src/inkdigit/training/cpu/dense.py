"""Dense layers. Lanes share out the weights, not the samples, so that each weight is read once."""

from torch import Tensor

from inkdigit.training.cpu.layer import Layer, Maps, padded
from inkdigit.training.cpu.products import plan_move, plan_product
from inkdigit.training.cpu.program import ArrayView, Program, blocks, zeros
from inkdigit.training.cpu.updates import Updater, plan_sum

# The backward pass takes this many rows of weights at a time, and updates them while they are still in cache.
BLOCK_INPUTS = 24


class Dense(Layer):
    """A dense layer without its bias. It flattens its input."""

    def __init__(self, program: Program, updater: Updater, source: Maps, weight: Tensor) -> None:
        super().__init__(program, updater, source)
        outputs, inputs = weight.shape
        self.out = Maps.blank(self.batch, 1, outputs)
        self.weights = updater.adopt(weight, self.out.width, source.channels)
        self.inputs = source.flattened(source.values)
        self.input_shares = program.shares(inputs, BLOCK_INPUTS // 2)
        # The input's gradient, with a row for each input, so that lanes never write to the same cache line.
        self.transposed_gradient = zeros(inputs, padded(self.batch))

    def forward(self) -> None:
        program, weights = self.program, ArrayView.of(self.weights.matrix)
        parts = zeros(program.lanes, *self.out.values.shape)
        program.barrier()
        for lane, share in self.input_shares:
            # A small batch is bound by reading the weights, which is quickest a few whole rows at a time.
            for rows in blocks(share, max(16, 2 * self.batch)):
                plan_product(program, lane, ArrayView.of(parts[lane]), self.inputs[:, rows], weights[rows, :], add=True)
        program.barrier()
        for lane, samples in self.samples:
            plan_sum(program, lane, self.out.values, parts, samples)

    def backward(self) -> None:
        program, outputs = self.program, self.out.channels
        upstream, transposed_upstream = ArrayView.of(self.out.grad), ArrayView.of(zeros(outputs, padded(self.batch)))
        program.barrier()
        for lane, rows in program.shares(outputs):
            plan_move(program, lane, transposed_upstream[rows, : self.batch], upstream.transposed[rows, :])
        program.barrier()
        weights = ArrayView.of(self.weights.matrix)[:, :outputs]
        for lane, share in self.input_shares:
            scratch = zeros(BLOCK_INPUTS, self.out.width)
            for rows in blocks(share, BLOCK_INPUTS):
                gradient = scratch[: rows.stop - rows.start]
                plan_product(
                    program, lane, ArrayView.of(self.transposed_gradient[rows]), weights[rows, :], transposed_upstream
                )
                plan_product(program, lane, ArrayView.of(gradient), self.inputs.transposed[rows, :], upstream)
                self.updater.plan(program, lane, self.weights, rows, gradient)
        self._hand_back()

    def _hand_back(self) -> None:
        """Return the input's gradient to the lanes that own the samples."""
        self.program.barrier()
        if self.source.gradient is not None:
            out, gradient = self.source.flattened(self.source.gradient), ArrayView.of(self.transposed_gradient)
            for lane, samples in self.samples:
                plan_move(self.program, lane, out.transposed[:, samples], gradient[:, samples])
