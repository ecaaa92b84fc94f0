"""Trains many runs of a small network at once, since one alone leaves a GPU almost idle."""

import torch

from inkdigit.models.dropconnect import DropConnect
from inkdigit.models.lenet import LeNet
from inkdigit.models.network3 import Network3
from inkdigit.models.optimisers import Sgd
from inkdigit.training.engine import TrainingJob
from inkdigit.training.precision import prefers_bfloat16
from inkdigit.training.stacked.engine import StackedEngine
from inkdigit.training.stacked.step import Step

__all__ = ["StackedEngine", "engine_for"]


def engine_for(job: TrainingJob) -> StackedEngine | None:
    """Return the engine for a job, or None unless it trains a network of Tabik et al. by SGD."""
    recipe, network = job.recipe, job.recipe.network
    tabik = network == Network3("printed") or (
        isinstance(network, LeNet | DropConnect) and not (network.stride3 or network.padded)
    )
    if not tabik or not isinstance(recipe.optimiser, Sgd) or recipe.average_decay or recipe.class_weights != "equal":
        return None
    mixed = job.device.type == "cuda" and prefers_bfloat16(job.device)
    return StackedEngine(Step(job, torch.bfloat16 if mixed else torch.float32))
