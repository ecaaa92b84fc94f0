"""What an optimiser and a schedule do, as plain descriptions. Each engine carries them out in its own way."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.errors import UsageError


@dataclass(frozen=True)
class Sgd:
    """Caffe's SGD, whose rate sits inside the velocity: `v = momentum v + rate (grad + decay w)`, then `w -= v`.

    A bias here is any parameter with one dimension.
    """

    rate: float
    momentum: float = 0.0
    weight_decay: float = 0.0
    bias_rate_factor: float = 1.0
    decay_biases: bool = True


@dataclass(frozen=True)
class AdamW:
    """PyTorch's AdamW, with no decay on parameters of one dimension. Without decay it is Adam."""

    rate: float
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    weight_decay: float = 0.0


@dataclass(frozen=True)
class Muon:
    """Jordan et al.'s Muon for the hidden layers' weights, and AdamW for the output layer, gains and biases.

    Nesterov's direction, as a matrix X with a column for each output, is scaled to norm 1. Each round of
    `X = X (a + b A + c A A)`, where `A = X^T X`, then lifts its small singular values towards 1. So rare features
    are learnt as fast as common ones, which matters in a short run. The step is `w -= rate (X + weight_decay w)`.
    """

    POLYNOMIAL: ClassVar = (3.4445, -4.775, 2.0315)  # a, b and c

    rate: float
    momentum: float = 0.85
    weight_decay: float = 0.0
    rounds: int = 3
    adam_rate_factor: float = 1 / 6

    def __post_init__(self) -> None:
        if not (0 <= self.momentum < 1 and 0 <= self.rounds <= 20 and self.adam_rate_factor > 0):
            raise UsageError("momentum must be from 0 to below 1, rounds from 0 to 20, and adam_rate_factor above 0")

    def adam(self) -> AdamW:
        """Return the optimiser of the other parameters, whose weights shrink as much in a step as the hidden ones."""
        decay = self.weight_decay / self.adam_rate_factor
        return AdamW(self.rate * self.adam_rate_factor, beta1=self.momentum, beta2=0.98, weight_decay=decay)


@dataclass(frozen=True)
class Constant:
    """The rate never changes."""

    def factors(self, steps: NDArray[np.int64], total_steps: int) -> NDArray[np.float64]:
        """Return what the rate is multiplied by at each of `steps`, which count from 0."""
        return np.ones(len(steps))


@dataclass(frozen=True)
class InverseDecay:
    """Caffe's `inv` policy: `(1 + gamma step) ** -power`."""

    gamma: float = 1e-4
    power: float = 0.75

    def factors(self, steps: NDArray[np.int64], total_steps: int) -> NDArray[np.float64]:
        """Return what the rate is multiplied by at each of `steps`, which count from 0."""
        return (1 + self.gamma * steps.astype(np.float64)) ** -self.power


@dataclass(frozen=True)
class Triangle:
    """A straight rise over the first `warm_up_share` of the run, then a straight fall towards zero."""

    warm_up_share: float = 0.1

    def factors(self, steps: NDArray[np.int64], total_steps: int) -> NDArray[np.float64]:
        """Return what the rate is multiplied by at each of `steps`, which count from 0."""
        peak = max(1.0, self.warm_up_share * total_steps)
        rising, falling = (steps + 1) / peak, (total_steps - steps) / max(1.0, total_steps - peak)
        return np.asarray(np.minimum(np.minimum(rising, falling), 1.0))


@dataclass(frozen=True)
class Stages:
    """Constant stretches, each a (length, factor). The lengths are scaled together to fill the run."""

    stages: tuple[tuple[int, float], ...]

    def factors(self, steps: NDArray[np.int64], total_steps: int) -> NDArray[np.float64]:
        """Return what the rate is multiplied by at each of `steps`, which count from 0."""
        ends = np.cumsum([length for length, _ in self.stages])
        stage = np.searchsorted(ends * total_steps, steps * ends[-1], side="right")
        return np.asarray(np.take([factor for _, factor in self.stages], stage), np.float64)


Optimiser = Sgd | AdamW | Muon
Schedule = Constant | InverseDecay | Triangle | Stages
