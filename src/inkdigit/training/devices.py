"""Chooses where to train, and with which engine. Nothing is trusted to a card before it has been tried there."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch
from torch import nn

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.progress import notify
from inkdigit.models.masks import set_mask_keys
from inkdigit.training import autograd
from inkdigit.training.engine import Engine, TrainingJob
from inkdigit.training.networks import own_random_state

# Returns an engine for a job, or None if it cannot train that job.
EngineMaker = Callable[[TrainingJob], Engine | None]

CPU = torch.device("cpu")
TRIAL_STEPS = 3
# Wide enough for bfloat16, whose rounding flips the sign of Adam's step wherever a gradient is near zero.
LOSS_TOLERANCE, SIZE_TOLERANCE, LEAST_COSINE = 0.1, 0.25, 0.6
_notify_once = cache(notify)  # A study would say the same of every run.


class DeviceError(InkdigitError):
    """No engine gives right results on the card."""


def find_device(name: str | torch.device) -> torch.device:
    """Return the device for `auto`, `cpu`, `cuda` or `cuda:N`. `auto` passes over a card that PyTorch cannot run."""
    kind, _, index = str(name).lower().partition(":")
    if kind == "cpu" or (kind == "auto" and not torch.cuda.is_available()):
        return CPU
    if kind not in ("auto", "cuda") or not (index or "0").isdecimal():
        raise UsageError(f"there is no device {str(name)!r}; choose auto, cpu, cuda or cuda:N")
    if int(index or 0) >= torch.cuda.device_count():
        raise UsageError(f"PyTorch {torch.__version__} sees no device {str(name)!r} here; choose cpu")
    try:
        device = torch.device("cuda", int(index) if index else torch.cuda.current_device())
        _try_a_convolution(device)
    except Exception as error:  # Drivers, cuDNN and PyTorch each have errors of their own.
        fault = f"PyTorch {torch.__version__} cannot use the GPU ({_first_line(error)})"
        if kind != "auto":
            raise DeviceError(f"{fault}; choose --device cpu") from error
        _notify_once(f"{fault}, so training runs on the CPU")
        return CPU
    return device


def fastest_engine(job: TrainingJob) -> Engine | None:
    """Return the quickest engine that is right for `job`, or None if its runs must be trained one at a time."""
    if job.device.type == "cuda":
        from inkdigit.training import stacked

        return first_sound_engine(
            job, [stacked.engine_for, autograd.engine_for, partial(autograd.engine_for, eager=True)]
        )
    from inkdigit.training.cpu import CpuEngine, UnsupportedError

    if len(job.members) > 1:
        return None
    try:
        return CpuEngine(job)
    except UnsupportedError as error:
        _notify_once(f"{job.recipe.name} trains with PyTorch's autograd, not the quicker CPU kernels: it {error}")
        return autograd.AutogradEngine(job, reason=f"the network {error}")


def first_sound_engine(job: TrainingJob, makers: list[EngineMaker]) -> Engine | None:
    """Return the first engine whose first steps follow those of the CPU, set back to its start."""
    for make in makers:
        try:
            if engine := make(replace(job, members=copy.deepcopy(job.members))):
                _compare_with_the_cpu(engine, job)
                return engine
        except Exception as error:  # As above, and a user's network may not allow its capture as a graph.
            _notify_once(
                f"an engine failed its trial of {job.recipe.name} on the GPU ({_first_line(error)}); trying a safer one"
            )
    if len(job.members) > 1:
        return None
    raise DeviceError(f"{job.recipe.name} cannot be trained on the GPU")


def _compare_with_the_cpu(engine: Engine, job: TrainingJob) -> None:
    steps, initial = min(TRIAL_STEPS, job.total_steps), {name: each.clone() for name, each in engine.state().items()}
    losses, trained = engine.advance(0, steps)[:, 0], engine.networks()
    for place in {0, len(job.members) - 1}:
        member = job.members[place]
        reference = autograd.AutogradEngine(replace(job, members=(copy.deepcopy(member),), device=CPU))
        expected_loss = reference.advance(0, steps)[0, 0]
        if not np.isfinite(expected_loss):
            continue  # The recipe diverges anywhere, which the loop reports.
        move, expected = (_flat(each) - _flat(member.network) for each in (trained[place], reference.networks()[0]))
        # PyTorch's own dropout draws other masks on a card, so there only the sizes can be compared.
        slack = 3 if _is_random(member.network, job.side_px) else 1
        if not abs(losses[place] - expected_loss) <= slack * LOSS_TOLERANCE * expected_loss:
            raise ValueError(f"its loss is {losses[place]:.3g}, and the CPU's {expected_loss:.3g}")
        sized = (move.norm() - expected.norm()).abs() <= slack * SIZE_TOLERANCE * expected.norm()
        if not (sized and (slack > 1 or move @ expected >= LEAST_COSINE * move.norm() * expected.norm())):
            raise ValueError("its steps differ from the CPU's")
    engine.load(initial)


def _flat(network: nn.Module) -> torch.Tensor:
    return torch.cat([each.detach().float().cpu().flatten() for each in network.parameters()])


def _is_random(network: nn.Module, side_px: int) -> bool:
    twin = copy.deepcopy(network).train()
    set_mask_keys(twin, torch.arange(2))
    with own_random_state(CPU), torch.no_grad():
        before = torch.get_rng_state()
        twin(torch.zeros(2, 1, side_px, side_px))
        return not torch.equal(before, torch.get_rng_state())


def _try_a_convolution(device: torch.device) -> None:
    values = torch.arange(512.0).view(8, 1, 8, 8).sin()
    here, there = (nn.functional.conv2d(each, each).flatten(1) @ each[:, 0, 0] for each in (values, values.to(device)))
    if not (there.cpu() - here).norm() <= 0.01 * here.norm():
        raise ValueError("its arithmetic differs from the CPU's")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
