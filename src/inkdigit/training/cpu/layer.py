"""What all layers of the CPU engine share: their activations, and the hooks through which they plan a step."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from inkdigit.training.cpu.program import ArrayView, Floats, Program, zeros
from inkdigit.training.cpu.updates import Updater
from inkdigit.training.cpu.vectors import WIDTH


def padded(count: int) -> int:
    """Round up to whole vectors."""
    return -(-count // WIDTH) * WIDTH


@dataclass(frozen=True, eq=False)
class Maps:
    """A batch of activations, (samples, side, side, width). Columns from `channels` up to the width are unused."""

    values: Floats
    gradient: Floats | None  # None for the input, which needs none
    channels: int

    @classmethod
    def blank(cls, samples: int, side: int, channels: int) -> Self:
        """Return activations with a gradient."""
        shape = samples, side, side, padded(channels)
        return cls(zeros(*shape), zeros(*shape), channels)

    @property
    def grad(self) -> Floats:
        """The gradient, of activations that have one."""
        assert self.gradient is not None
        return self.gradient

    @property
    def width(self) -> int:
        """The number of channels with their padding."""
        return int(self.values.shape[3])

    @property
    def features(self) -> int:
        """The number of values in a sample."""
        return int(self.values.shape[1] ** 2 * self.channels)

    def flattened(self, data: Floats) -> ArrayView:
        """View the values or the gradient with a row a sample, and a column a feature, channels last."""
        offsets = np.arange(data[0].size).reshape(data.shape[1:])[..., : self.channels]
        return ArrayView(data, np.arange(0, data.size, data[0].size), offsets.ravel())


class Layer:
    """Plans one layer's part of a step.

    Each lane has its own share of the samples. A hook may rely on that share being up to date in that lane, and must
    leave it so. A hook that shares the work out in another way puts barriers around it.
    """

    out: Maps

    def __init__(self, program: Program, updater: Updater, source: Maps) -> None:
        self.program, self.updater, self.source = program, updater, source
        self.batch = len(source.values)
        self.samples = program.shares(self.batch)

    def prepare(self) -> None:
        """Plan copies of the weights, before anything else in the step."""

    def forward(self) -> None:
        """Plan the values of `out`."""

    def backward(self) -> None:
        """Plan the gradient of `source`, and each lane's part of the weights' gradient."""

    def gather(self) -> None:
        """Plan adding up the lanes' parts. All of `backward` is over by then."""

    def update(self) -> None:
        """Plan the optimiser's step. All of `gather` is over by then."""
