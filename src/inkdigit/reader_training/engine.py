"""Takes the training loop's steps for a reader's network."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from inkdigit.models.recipe import Progress
from inkdigit.training.loop import Course, run_loop


class ReaderEngine:
    """AdamW on whatever loss `step_loss` returns next."""

    def __init__(self, network: nn.Module, step_loss: Callable[[], Tensor], rate: Callable[[int], float]) -> None:
        self._network, self._step_loss, self._rate = network.train(), step_loss, rate
        self._parameters = list(network.parameters())
        groups = [
            {"params": [p for p in self._parameters if p.ndim > 1], "weight_decay": 0.05},
            {"params": [p for p in self._parameters if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self._adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)

    def advance(self, start: int, stop: int) -> NDArray[np.float64]:
        """Take steps, and return their mean loss in the loop's form."""
        losses = []
        for step in range(start, stop):
            for group in self._adam.param_groups:
                group["lr"] = self._rate(step)
            self._adam.zero_grad()
            loss = self._step_loss()
            loss.backward()
            nn.utils.clip_grad_norm_(self._parameters, 5.0)
            self._adam.step()
            losses.append(loss.detach())
        return np.array([[torch.stack(losses).mean().item(), 0.0]])

    def state(self) -> dict[str, Tensor]:
        """Return the weights. Adam's moments build up again within a hundred steps, so they are not kept."""
        return dict(self._network.state_dict())

    def load(self, state: dict[str, Tensor]) -> None:
        """Go on from what `state` returned."""
        self._network.load_state_dict(state)

    def networks(self) -> list[nn.Module]:
        """Return the network as trained so far."""
        return [self._network]


def rise_and_fall(done: float) -> float:
    """Return the share of the peak learning rate, when this share of the training is done."""
    return min(0.02 + done / 0.04, 1.0, max(0.0, 1 - done) / 0.7)


def fit(
    network: nn.Module,
    step_loss: Callable[[], Tensor],
    *,
    name: str,
    steps: int,
    peak_rate: float,
    progress: Progress,
    checkpoint: Path | None = None,
) -> nn.Module:
    """Train `network` through the one loop, and return a copy of it on the CPU."""
    engine = ReaderEngine(network, step_loss, lambda step: peak_rate * rise_and_fall(step / steps))
    course = Course(name, steps, epochs_per_step=(0.0,))  # the samples never run out
    outcome = run_loop(
        course, engine, keep_steps={steps}, point_count=1, measure=None, checkpoint=checkpoint, progress=progress
    )
    return outcome.network(network, 0, steps)
