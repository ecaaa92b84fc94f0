"""The one training loop. An engine takes the steps; this keeps time, curves, snapshots and checkpoints."""

import copy
import time
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from inkdigit.core.errors import InkdigitError
from inkdigit.core.progress import Progress
from inkdigit.models.recipe import Curves
from inkdigit.training.checkpoints import read_checkpoint, write_checkpoint
from inkdigit.training.engine import Engine

# The time between checkpoints: as short as keeps writing them under a hundredth of the run.
CHECKPOINT_SECONDS = (5.0, 30.0)
# Long enough to hide the cost of a call, short enough for the progress bar and Ctrl-C to answer.
CALL_SECONDS = 0.4


class DivergedError(InkdigitError):
    """The loss or the weights are no longer finite numbers."""


@dataclass(frozen=True)
class Budget:
    """How long an engine trains. It has one of `epochs_per_step` for each of its members."""

    name: str
    total_steps: int
    epochs_per_step: tuple[float, ...]


@dataclass
class History:
    """What has happened so far, as plain JSON values."""

    step: int = 0
    seconds: float = 0.0  # inside the engine: measuring and checkpoints are off the clock
    sums: list[list[float]] = field(default_factory=list)  # each member's loss and accuracy since the last point
    curves: list[Curves] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    """Finished training: its history, and every member's weights at each step where they were kept."""

    history: History
    weights: dict[str, Tensor]

    def has_diverged(self, member: int) -> bool:
        """Return whether one member's loss or kept weights have stopped being finite. The others are unharmed."""
        kept = (each for name, each in self.weights.items() if name.split("/")[1] == str(member))
        return not (
            np.isfinite(self.history.curves[member]["train_loss"]).all() and all(each.isfinite().all() for each in kept)
        )

    def network(self, blank: nn.Module, member: int, step: int) -> nn.Module:
        """Return a copy of `blank`, on the CPU, with the weights that one member had after `step` steps."""
        network = copy.deepcopy(blank).cpu().eval()
        network.load_state_dict(_under(f"{step}/{member}/", self.weights))
        return network


def run_loop(
    budget: Budget,
    engine: Engine,
    *,
    keep_steps: Collection[int],
    point_count: int,
    measure: Callable[[nn.Module], dict[str, float]] | None,
    checkpoint: Path | None,
    progress: Progress,
) -> Outcome:
    """Train to the end of `budget`, resuming from `checkpoint` if that file exists.

    The weights are kept at `keep_steps`. The curves get a point there and at `point_count` even steps,
    to which `measure` adds its figures for each network.
    """
    members = budget.epochs_per_step
    history = History(sums=[[0, 0] for _ in members], curves=[{} for _ in members])
    weights: dict[str, Tensor] = {}
    if checkpoint and checkpoint.exists():
        header, tensors = read_checkpoint(checkpoint)
        history, weights = History(**header), _under("kept/", tensors)
        engine.load(_under("engine/", tensors))
    activity = f"{budget.name}, resumed at step {history.step:,}" if history.step else budget.name
    progress(activity, history.step, budget.total_steps)

    point_count = min(point_count, budget.total_steps)
    points = {-(-budget.total_steps * point // point_count) for point in range(1, point_count + 1)} | set(keep_steps)
    call_steps, checkpoint_due = 8, time.monotonic() + CHECKPOINT_SECONDS[0]
    while history.step < budget.total_steps:
        start, point = history.step, min(point for point in points if point > history.step)
        stop = min(start + call_steps, point)
        began = time.perf_counter()
        means = engine.advance(start, stop)
        seconds = time.perf_counter() - began
        if not np.isfinite(means[:, 0]).any():
            raise DivergedError(f"{budget.name} diverged by step {stop:,}; try a lower rate")
        history.step, history.seconds = stop, history.seconds + seconds
        history.sums = (history.sums + means * (stop - start)).tolist()
        call_steps = max(1, round(CALL_SECONDS * (stop - start) / max(seconds, 1e-6)))

        if stop == point:
            _add_point(history, budget, [measure(network) for network in engine.networks()] if measure else None)
        if stop in keep_steps:
            for member, network in enumerate(engine.networks()):
                state = network.state_dict(prefix=f"{stop}/{member}/")
                weights |= {name: tensor.to("cpu", copy=True) for name, tensor in state.items()}
        if checkpoint and (now := time.monotonic()) >= checkpoint_due:
            tensors = _prefixed("engine/", engine.state()) | _prefixed("kept/", weights)
            write_checkpoint(checkpoint, asdict(history), tensors)
            checkpoint_due = time.monotonic() + float(np.clip(100 * (time.monotonic() - now), *CHECKPOINT_SECONDS))
        progress(activity, stop, budget.total_steps)
    return Outcome(history, weights)


def _add_point(history: History, budget: Budget, measured: list[dict[str, float]] | None) -> None:
    for number, curves in enumerate(history.curves):
        steps = history.step - curves.get("step", [0])[-1]
        loss, accuracy = history.sums[number]
        figures = {
            "step": history.step,
            "epoch": history.step * budget.epochs_per_step[number],
            "train_seconds": history.seconds,
            "train_loss": loss / steps,
            "train_accuracy": accuracy / steps,
        }
        for name, value in (figures | (measured[number] if measured else {})).items():
            curves.setdefault(name, []).append(round(value, 6))
        history.sums[number] = [0, 0]


def _prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
