"""What the stacked engine asks of a step."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from inkdigit.training.engine import Job

SETTING_COUNT = 4


class Step(ABC):
    """The weights of every run of a job, and how one batch each changes them."""

    def __init__(self, job: Job, dtype: torch.dtype) -> None:
        self.job = job
        self.dtype = dtype  # of the images, and of what passes between layers
        self.runs, self.batch = len(job.members), job.recipe.batch_size
        # Each step adds every example's loss, and whether it was classed rightly.
        self.tallies = torch.zeros(self.runs, self.batch, 2, device=job.device)

    def buffer(self, width: int) -> Tensor:
        """Return a tensor of `dtype` with `width` values for each example of each run."""
        return torch.zeros(self.runs, self.batch, width, dtype=self.dtype, device=self.job.device)

    @abstractmethod
    def settings(self, start: int, stop: int) -> NDArray[np.float64]:
        """Return what the optimiser needs to know at each step, as (steps, SETTING_COUNT)."""

    @abstractmethod
    def __call__(self, images: Tensor, labels: Tensor, keys: Tensor, settings: Tensor) -> None:
        """Train on scaled `images` (runs, batch, side, side), whose `labels` and masks' `keys` are (runs, batch)."""

    @abstractmethod
    def state(self) -> dict[str, Tensor]:
        """Return the live tensors that training changes."""

    @abstractmethod
    def views(self) -> dict[str, Tensor]:
        """Return a view of the state for each name in the networks' `state_dict`, with a row a run, channels first."""

    def refresh(self) -> None:  # noqa: B027
        """Take note that the state was changed from outside, if this step keeps a copy of any of it."""
