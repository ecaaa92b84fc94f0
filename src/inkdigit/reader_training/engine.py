"""Takes the training loop's steps for a reader's network."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from inkdigit.core.progress import Progress
from inkdigit.training.loop import Budget, run_loop
from inkdigit.training.precision import prefers_bfloat16
from inkdigit.training.updates import newton_schulz

MOMENTUM, WEIGHT_DECAY = 0.95, 0.05
# A batch holds fields of one width, so its statistics are unlike the running ones that reading uses. Below this share
# of the peak rate, near the end, the batch norms use the running ones too.
SETTLING_RATE = 0.12


class ReaderEngine:
    """Lowers whatever loss `step_loss` returns next: by Muon in the hidden convolutions, by Adam elsewhere."""

    def __init__(self, network: nn.Module, step_loss: Callable[[], Tensor], steps: int, peak_rate: float) -> None:
        self._network, self._step_loss, self._steps, self._peak_rate = network, step_loss, steps, peak_rate
        self._parameters = list(network.parameters())
        named = dict(network.named_parameters())
        hidden = [name for name, weight in named.items() if name.endswith("conv.weight") and weight.shape[1] > 1]
        self._velocities = {named.pop(name): torch.zeros_like(network.get_parameter(name)) for name in hidden}
        self._adam = torch.optim.Adam(named.values(), betas=(0.9, 0.98), fused=True)

    def advance(self, start: int, stop: int) -> NDArray[np.float64]:
        """Take steps, and return their mean loss in the loop's form."""
        losses = []
        for step in range(start, stop):
            share = rise_and_fall(step / self._steps)
            rate = self._adam.param_groups[0]["lr"] = share * self._peak_rate
            self._network.train(share > SETTLING_RATE or 2 * step < self._steps)
            self._network.zero_grad()
            loss = self._step_loss()
            loss.backward()
            nn.utils.clip_grad_norm_(self._parameters, 5.0)
            self._adam.step()
            self._muon_step(rate)
            losses.append(loss.detach())
        return np.array([[torch.stack(losses).mean().item(), 0.0]])

    @torch.no_grad()
    def _muon_step(self, rate: float) -> None:
        """Move each weight matrix equally far in every direction that its gradient spans, which needs fewer samples."""
        alike = defaultdict(list)
        for weight, velocity in self._velocities.items():
            assert weight.grad is not None
            velocity.lerp_(weight.grad, 1 - MOMENTUM)
            alike[weight.shape].append((weight, weight.grad.lerp(velocity, MOMENTUM).flatten(1)))
        for pairs in alike.values():
            directions = torch.stack([ahead for _, ahead in pairs])
            updates = newton_schulz(directions, rounds=5, bfloat16=prefers_bfloat16(directions.device))
            size = 0.2 * max(updates.shape[1:]) ** 0.5  # that of an Adam step, so that one rate serves both
            for (weight, _), update in zip(pairs, updates, strict=True):
                weight.mul_(1 - rate * WEIGHT_DECAY).sub_(update.view(weight.shape), alpha=rate * size)

    def state(self) -> dict[str, Tensor]:
        """Return the weights. The optimisers' averages build up again within a hundred steps, so they are not kept."""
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
    engine = ReaderEngine(network, step_loss, steps, peak_rate)
    budget = Budget(name, steps, epochs_per_step=(0.0,))  # the samples never run out
    outcome = run_loop(
        budget, engine, keep_steps={steps}, point_count=1, measure=None, checkpoint=checkpoint, progress=progress
    )
    return outcome.network(network, 0, steps)
