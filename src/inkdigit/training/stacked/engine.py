"""Feeds the stacked step: each run's samples, masks and rates, a block of steps at a time."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from inkdigit.augment import sample_indices
from inkdigit.augment.draws import MASK_STREAM, draw, stream_key
from inkdigit.models.dropconnect import DropConnect
from inkdigit.models.layers import PixelScale, SubtractMean
from inkdigit.models.lenet import LeNet
from inkdigit.models.network3 import Network3
from inkdigit.models.optimisers import Sgd
from inkdigit.training.engine import Job
from inkdigit.training.gpu import augmenter_for, has_triton
from inkdigit.training.stacked.layers import Stack, Step, stack_layers, unstack_layers
from inkdigit.training.stacked.plain import PlainStep

# The kernels hold a whole batch, and all of a sample's logits, in one tile.
MAX_FUSED_BATCH, MAX_FUSED_CLASSES = 256, 128
# One graph draws about this many samples a run, and takes the steps on them.
BLOCK_SAMPLES, MAX_BLOCK_STEPS = 1024, 32
# Shuffling takes hundreds of small operations, so it is done for this many samples at once.
PLANNED_SAMPLES = 2**21


def engine_for(job: Job) -> "StackedEngine | None":
    """Return the engine for a job, or None unless it trains one of the three networks of Tabik et al. by SGD."""
    recipe, network = job.recipe, job.recipe.network
    known = network == Network3("printed") or (isinstance(network, LeNet | DropConnect) and not network.stride3)
    if not known or not isinstance(recipe.optimiser, Sgd) or recipe.average_decay:
        return None
    if has_triton(job.device) and recipe.batch_size <= MAX_FUSED_BATCH and job.class_count <= MAX_FUSED_CLASSES:
        from inkdigit.training.stacked.kernels.step import FusedStep

        return StackedEngine(job, FusedStep)
    return StackedEngine(job, PlainStep)


class StackedEngine:
    """Takes every member's steps together. On CUDA a block of steps, with its augmentation, is one replayed graph."""

    def __init__(self, job: Job, make_step: Callable[[Stack], Step]) -> None:
        recipe, members = job.recipe, job.members
        assert isinstance(recipe.optimiser, Sgd)
        self.job, self.optimiser = job, recipe.optimiser
        runs, batch = len(members), recipe.batch_size
        self.block_steps = int(np.clip(BLOCK_SAMPLES // batch, 1, MAX_BLOCK_STEPS))
        layers = stack_layers([each.network for each in members], job.side_px, self.optimiser.momentum > 0, job.device)
        self.gain, self.offset = (each.to(job.device) for each in _input_scaling(members[0].network))
        with job.device:
            self.stack = Stack(
                layers=layers,
                batch_size=batch,
                class_count=job.class_count,
                label_smoothing=recipe.label_smoothing,
                momentum=self.optimiser.momentum,
                tallies=torch.zeros(runs, batch, 2),
            )
            self.step = make_step(self.stack)
            self.labels = torch.tensor(job.train.labels)
            self.seeds = torch.tensor([[each.seed] for each in members])
            self.sizes = torch.tensor([[each.augmentation.size(len(job.train))] for each in members])
            augmentations, seeds = [each.augmentation for each in members], [each.seed for each in members]
            self.augmenter = augmenter_for(augmentations, seeds, torch.tensor(job.train.images))
            # A graph holds these addresses. While the rates are zero, a trial step changes no weight.
            self.indices = torch.zeros(self.block_steps, runs, batch, dtype=torch.int64)
            self.keys = torch.zeros_like(self.indices)
            self.rates = torch.zeros(self.block_steps, 4)
        with self._on_device():
            self.blocks = {steps: self._replayable(steps) for steps in {self.block_steps, 1}}
            self._plan(0, 1)  # loads the kernels that planning uses

    def advance(self, start: int, stop: int) -> NDArray[np.float64]:
        """Take steps `start` up to `stop`, and return each member's mean loss and accuracy on them."""
        planned_steps = self.block_steps * max(1, PLANNED_SAMPLES // self.indices.numel())
        with self._on_device():
            self.stack.tallies.zero_()
            rates = torch.tensor(self._rates(start, stop), dtype=torch.float32, device=self.job.device)
            for first in range(start, stop, planned_steps):
                indices, keys = self._plan(first, min(first + planned_steps, stop))
                done = 0
                while left := len(indices) - done:
                    steps = self.block_steps if left >= self.block_steps else 1
                    self.indices[:steps] = indices[done : done + steps]
                    self.keys[:steps] = keys[done : done + steps]
                    self.rates[:steps] = rates[first - start + done :][:steps]
                    self.blocks[steps]()
                    done += steps
            return self.stack.tallies.cpu().double().mean(1).numpy() / (stop - start)

    def state(self) -> dict[str, Tensor]:
        """Return the live weights and velocities."""
        state = {f"{layer.name}.values": layer.values for layer in self.stack.layers}
        return state | {f"{layer.name}.velocity": layer.velocity for layer in self.stack.layers if self.stack.momentum}

    def load(self, state: dict[str, Tensor]) -> None:
        """Copy `state` in place, since a captured graph holds the tensors' addresses."""
        for name, live in self.state().items():
            live.copy_(state[name])
        self.step.refresh()

    def networks(self) -> list[nn.Module]:
        """Return the members' own networks, with their present weights written in."""
        networks = [member.network for member in self.job.members]
        unstack_layers(self.stack.layers, networks)
        return networks

    def _rates(self, start: int, stop: int) -> NDArray[np.float64]:
        """Return each step's rate and decay for the weights, then for the biases."""
        sgd, rates = self.optimiser, self.job.rates(start, stop)
        columns = (rates, sgd.weight_decay, rates * sgd.bias_rate_factor, sgd.weight_decay * sgd.decay_biases)
        return np.stack(np.broadcast_arrays(*columns), axis=1)

    def _plan(self, start: int, stop: int) -> tuple[Tensor, Tensor]:
        """Return each example's index in its set and the key of its masks, both (steps, runs, batch)."""
        batch = self.stack.batch_size
        positions = torch.arange(start * batch, stop * batch, device=self.job.device).view(-1, 1, batch)
        return sample_indices(self.seeds, positions, self.sizes), draw(stream_key(self.seeds, MASK_STREAM), positions)

    def _take(self, steps: int) -> None:
        indices = self.indices[:steps]
        pixels = self.augmenter(indices.transpose(0, 1).flatten(1)).unflatten(1, (steps, -1)).transpose(0, 1)
        images = torch.empty(pixels.shape, dtype=self.step.dtype, device=pixels.device)
        torch.addcmul(self.offset, pixels, self.gain, out=images)
        labels = self.labels[indices % len(self.labels)]
        for step in range(steps):
            self.step(images[step], labels[step], self.keys[step], self.rates[step])

    def _replayable(self, steps: int) -> Callable[[], None]:
        if self.job.device.type != "cuda":
            return partial(self._take, steps)
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._take(steps)  # Nothing can be compiled during a capture.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            self._take(steps)
        return graph.replay

    def _on_device(self) -> AbstractContextManager[object]:
        """Triton and graphs launch on the current GPU, whichever one holds the tensors."""
        return torch.cuda.device(self.job.device) if self.job.device.type == "cuda" else nullcontext()


def _input_scaling(network: nn.Module) -> tuple[Tensor, Tensor]:
    """Return the gain and the offset that a network's first layers apply to its pixels."""
    gain, offset = torch.ones(1), torch.zeros(1)
    for layer in network.children():
        if isinstance(layer, SubtractMean):
            offset = offset - layer.mean
        elif isinstance(layer, PixelScale):
            gain, offset = gain / layer.divisor, offset / layer.divisor
    return gain, offset
