"""Møller's scaled conjugate gradient: a full-batch optimiser with no line search and no learning rate."""

import math
from collections.abc import Callable, Iterator
from itertools import count
from typing import Protocol, Self, TypeVar

from torch import Tensor

PROBE_LENGTH = 5e-5
FIRST_DAMPING = 5e-7


class Point(Protocol):
    """A place on a loss surface. Points come from lines, so that those on one line can share their work."""

    @property
    def loss(self) -> float:
        """The loss here."""

    @property
    def gradient(self) -> Tensor:
        """The gradient here, as one flat vector."""

    def slope(self) -> float:
        """Return the gradient times the direction of the line that this point came from."""

    def line(self, direction: Tensor) -> Callable[[float], Self]:
        """Return the function from a step to the point that lies `step * direction` from here."""


P = TypeVar("P", bound=Point)


def descend(point: P) -> Iterator[P]:
    """Yield the point after each epoch, until the caller stops or no way leads down. A rejected step repeats it."""
    direction = -point.gradient
    damping, damping_added = FIRST_DAMPING, 0.0
    moved, curvature = True, 0.0
    for epoch in count(1):
        length_squared = float(direction @ direction)
        descent = -float(direction @ point.gradient)
        if descent**2 == 0:
            return
        if moved:
            along = point.line(direction)
            probe = PROBE_LENGTH / math.sqrt(length_squared)
            curvature = (along(probe).slope() + descent) / probe
        curvature += (damping - damping_added) * length_squared
        if curvature <= 0:
            raised = 2 * (damping - curvature / length_squared)
            curvature, damping = damping * length_squared - curvature, raised

        candidate = along(descent / curvature)
        # 1 where the loss fell just as a parabola foretold, and below 0 where it rose.
        agreement = 2 * curvature * (point.loss - candidate.loss) / descent**2
        moved = agreement >= 0
        if moved:
            restart = epoch % len(direction) == 0
            kept = 0.0 if restart else float(candidate.gradient @ (candidate.gradient - point.gradient)) / descent
            point, direction = candidate, kept * direction - candidate.gradient
        damping_added = 0.0 if moved else damping
        if agreement >= 0.75:
            damping /= 4
        elif agreement < 0.25:
            damping += curvature * (1 - agreement) / length_squared
        yield point
