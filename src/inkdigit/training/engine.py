"""The contract between the training loop and the engines that take its steps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from inkdigit.augment import Augmentation
from inkdigit.datasets import Split
from inkdigit.models.recipe import NetworkRecipe


@dataclass(frozen=True, eq=False)
class Member:
    """One run of a job: what sets it apart from the others, and its initial network, on the CPU."""

    seed: int
    augmentation: Augmentation
    network: torch.nn.Module


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingJob:
    """Runs that advance in step. They share everything but their seeds and augmentation sets."""

    recipe: NetworkRecipe  # Its set is the first member's: read each member's own.
    members: tuple[Member, ...]
    train: Split
    class_count: int
    side_px: int  # of the augmented images: 20 if they are centered, otherwise 28
    total_steps: int
    device: torch.device

    @cached_property
    def loss_weights(self) -> NDArray[np.float32]:
        """How much an image of each class counts in the loss."""
        return self.recipe.loss_weights(self.train.labels, self.class_count)

    def rates(self, start: int, stop: int) -> NDArray[np.float32]:
        """Return the learning rate of each step from `start` up to `stop`."""
        factors = self.recipe.schedule.factors(np.arange(start, stop, dtype=np.int64), self.total_steps)
        return (self.recipe.optimiser.rate * factors).astype(np.float32)

    def average_shares(self, start: int, stop: int) -> NDArray[np.float32]:
        """Return each step's `share` in `average += share (weights - average)`, which follows the update.

        Early steps take a larger share than the recipe's decay gives, so that a short run forgets its random start.
        """
        return np.maximum(1 - self.recipe.average_decay, 10 / (10 + np.arange(start, stop))).astype(np.float32)


class Engine(Protocol):
    """Takes the steps of a job. Making one counts as set-up (compiling, capturing graphs), so it must not train.

    Batches and masks depend only on a member's seed and the step. So the weights do not depend on how the loop
    cuts a run into calls, or on whether it was resumed.
    """

    def advance(self, start: int, stop: int) -> NDArray[np.float64]:
        """Take steps `start` up to `stop`, and return each member's mean loss and accuracy on them: (members, 2).

        The work is finished when this returns.
        """
        ...

    def state(self) -> dict[str, torch.Tensor]:
        """Return all that is needed to resume later, under any names. The loop stores it at once."""
        ...

    def load(self, state: dict[str, torch.Tensor]) -> None:
        """Resume from what `state` returned for the same job. The tensors arrive on the CPU."""
        ...

    def networks(self) -> list[torch.nn.Module]:
        """Return each member's network as trained so far (the average, if the recipe has one), on any device.

        The loop copies them, so they may be the job's own modules with fresh weights written in.
        """
        ...
