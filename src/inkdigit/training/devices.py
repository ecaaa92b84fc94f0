"""Chooses where to train, and with which engine."""

from collections.abc import Callable

import torch

from inkdigit.core.errors import UsageError
from inkdigit.training import autograd
from inkdigit.training.engine import Engine, TrainingJob

# Returns an engine for a job, or None if it cannot train that job.
EngineMaker = Callable[[TrainingJob], Engine | None]


def find_device(name: str | torch.device) -> torch.device:
    """Return the device for `auto`, `cpu`, `cuda` or `cuda:N`."""
    kind, _, index = str(name).lower().partition(":")
    if kind == "cpu" or (kind == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if kind not in ("auto", "cuda") or not (index or "0").isdecimal():
        raise UsageError(f"there is no device {str(name)!r}; choose auto, cpu, cuda or cuda:N")
    if int(index or 0) >= torch.cuda.device_count():
        raise UsageError(f"PyTorch {torch.__version__} sees no device {str(name)!r} here; choose cpu")
    return torch.device("cuda", int(index) if index else torch.cuda.current_device())


def fastest_engine(job: TrainingJob) -> Engine | None:
    """Return the quickest engine for `job`, or None if its runs must be trained one at a time."""
    if job.device.type == "cuda":
        from inkdigit.training import stacked

        return stacked.engine_for(job) or autograd.engine_for(job)
    from inkdigit.training import cpu

    return cpu.engine_for(job) or autograd.engine_for(job)
