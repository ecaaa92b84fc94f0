"""Trains many runs of a small network at once, since one alone leaves a GPU almost idle."""

import torch

from inkdigit.models.dropconnect import DropConnect
from inkdigit.models.fast import FastNet
from inkdigit.models.lenet import LeNet
from inkdigit.models.network3 import Network3
from inkdigit.models.optimisers import AdamW, Sgd
from inkdigit.training.engine import Job
from inkdigit.training.gpu import has_bfloat16, uses_triton
from inkdigit.training.stacked.engine import StackedEngine
from inkdigit.training.stacked.layers import ALIGNMENT
from inkdigit.training.stacked.plain import PlainStep

__all__ = ["StackedEngine", "engine_for"]

# The kernels hold a whole batch, and all of a sample's logits, in one tile.
MAX_FUSED_BATCH, MAX_FUSED_CLASSES = 256, 128


def engine_for(job: Job) -> StackedEngine | None:
    """Return the engine for a job, or None unless it trains a network of Tabik et al. or, with Triton, `fast`."""
    recipe, network = job.recipe, job.recipe.network
    if recipe.average_decay:
        return None
    fused = uses_triton(job.device) and recipe.batch_size <= MAX_FUSED_BATCH and job.class_count <= MAX_FUSED_CLASSES
    tabik = network == Network3("printed") or (isinstance(network, LeNet | DropConnect) and not network.stride3)
    if tabik and isinstance(recipe.optimiser, Sgd):
        if not fused:
            return StackedEngine(PlainStep(job, torch.bfloat16 if has_bfloat16(job.device) else torch.float32))
        from inkdigit.training.stacked.kernels.step import FusedStep

        return StackedEngine(FusedStep(job))
    fast = isinstance(network, FastNet) and not any(width % ALIGNMENT for width in (*network.widths, network.hidden))
    if fast and fused and isinstance(recipe.optimiser, AdamW):
        from inkdigit.training.stacked.kernels.normalised_step import NormalisedStep

        return StackedEngine(NormalisedStep(job))
    return None
