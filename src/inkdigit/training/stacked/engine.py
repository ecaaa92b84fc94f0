"""Feeds the stacked step: each run's samples, masks and rates, a block of steps at a time."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from operator import attrgetter

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from inkdigit.augment import sample_indices
from inkdigit.augment.device import Augmenter
from inkdigit.augment.draws import MASK_STREAM, draw, stream_key
from inkdigit.models.layers import PixelScale, SubtractMean
from inkdigit.training.stacked.step import SETTING_COUNT, Step

# One graph draws up to this many samples, and takes the steps on them.
BLOCK_SAMPLES, MAX_BLOCK_STEPS = 2**16, 32
# Shuffling takes hundreds of small operations, so it is done for this many samples at once.
PLANNED_SAMPLES = {"cuda": 2**20, "cpu": 2**12}


class StackedEngine:
    """Takes every member's steps together. On CUDA a block of steps, with its augmentation, is one replayed graph."""

    name, reason = "stacked", "small networks share their steps on a GPU"

    def __init__(self, step: Step) -> None:
        self.step, self.job = step, step.job
        job, members = step.job, step.job.members
        for name, view in step.views().items():
            view.copy_(torch.stack([_tensor(member.network, name) for member in members]).view(view.shape))
        augmentations, seeds = [each.augmentation for each in members], [each.seed for each in members]
        samples = step.runs * step.batch
        self.gain, self.offset = (each.to(job.device) for each in _input_scaling(members[0].network))
        self.planned = range(0)
        with job.device:
            self.augmenter = Augmenter(augmentations, seeds, torch.tensor(job.train.images))
            self.labels, self.seeds = torch.tensor(job.train.labels), torch.tensor(seeds)[:, None]
            self.sizes = torch.tensor([[each.size(len(job.train))] for each in augmentations])
            # Graphs hold these addresses. For each step, a plan has every example's index in its set and its key.
            planned_steps = min(job.total_steps, max(1, PLANNED_SAMPLES[job.device.type] // samples))
            self.first_planned = torch.zeros((), dtype=torch.int64)
            self.plan = torch.zeros(planned_steps, 2, step.runs, step.batch, dtype=torch.int64)
            self.block = torch.zeros_like(self.plan[: np.clip(BLOCK_SAMPLES // samples, 1, MAX_BLOCK_STEPS)])
            self.settings = torch.zeros(len(self.block), SETTING_COUNT)
        initial = {name: tensor.clone() for name, tensor in self.state().items()}
        with self._on_device():
            # No graph keeps anything between replays, so they can all use the same working memory.
            if job.device.type == "cuda":
                self.pool, self.stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
            self.replan = self._replayable(self._plan)
            self.takes = [self._replayable(partial(self._take, 2**bit)) for bit in range(len(self.block).bit_length())]
        self.load(initial)  # undoes the trial steps that come before a capture

    def advance(self, start: int, stop: int) -> NDArray[np.float64]:
        """Take steps `start` up to `stop`, and return each member's mean loss and accuracy on them."""
        settings = torch.tensor(self.step.settings(start, stop), dtype=torch.float32, device=self.job.device)
        self.step.tallies.zero_()
        now = start
        with self._on_device():
            while now < stop:
                if now not in self.planned:
                    self.planned = range(now, now + len(self.plan))
                    self.first_planned.fill_(now)
                    self.replan()
                bit = min(len(self.block), stop - now, self.planned.stop - now).bit_length() - 1
                steps = 1 << bit
                self.block[:steps] = self.plan.narrow(0, now - self.planned.start, steps)
                self.settings[:steps] = settings.narrow(0, now - start, steps)
                self.takes[bit]()
                now += steps
        return np.asarray(self.step.tallies.cpu().numpy().mean(1, dtype=np.float64) / (stop - start))

    def state(self) -> dict[str, Tensor]:
        """Return the live weights, and the optimiser's tensors."""
        return self.step.state()

    def load(self, state: dict[str, Tensor]) -> None:
        """Copy `state` in place, since a captured graph holds the tensors' addresses."""
        for name, live in self.state().items():
            live.copy_(state[name])

    def networks(self) -> list[nn.Module]:
        """Return the members' own networks, with their present weights written in."""
        for name, view in self.step.views().items():
            for member, values in zip(self.job.members, view.contiguous().cpu(), strict=True):
                own = _tensor(member.network, name)
                own.copy_(values.view(own.shape))
        return [member.network for member in self.job.members]

    def _plan(self) -> None:
        steps, _, _, batch = self.plan.shape
        positions = self.first_planned * batch + torch.arange(steps * batch, device=self.job.device).view(-1, 1, batch)
        self.plan[:, 0] = sample_indices(self.seeds, positions, self.sizes)
        self.plan[:, 1] = draw(stream_key(self.seeds, MASK_STREAM), positions)

    def _take(self, steps: int) -> None:
        indices, keys = self.block[:steps].unbind(1)
        pixels = self.augmenter(indices.transpose(0, 1).flatten(1)).unflatten(1, (steps, -1)).transpose(0, 1)
        images = torch.empty(pixels.shape, dtype=self.step.dtype, device=pixels.device)
        torch.addcmul(self.offset, pixels, self.gain, out=images)
        labels = self.labels[indices % len(self.labels)]
        for step in range(steps):
            self.step(images[step], labels[step], keys[step], self.settings[step])

    def _replayable(self, work: Callable[[], None]) -> Callable[[], None]:
        if self.job.device.type != "cuda":
            return work
        stream, graph = self.stream, torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            work()  # Libraries set themselves up on first use, which a capture does not allow.
        with torch.cuda.graph(graph, self.pool, stream, capture_error_mode="thread_local"):
            work()
        graph.replay()  # The first replay uploads the graph.
        return graph.replay

    def _on_device(self) -> AbstractContextManager[object]:
        """Graphs launch on the current GPU, whichever one holds the tensors."""
        return torch.cuda.device(self.job.device) if self.job.device.type == "cuda" else nullcontext()


def _tensor(network: nn.Module, name: str) -> Tensor:
    tensor: Tensor = attrgetter(name)(network)
    return tensor.detach()


def _input_scaling(network: nn.Module) -> tuple[Tensor, Tensor]:
    """Return the gain and the offset that a network's first layers apply to its pixels."""
    gain, offset = torch.ones(1), torch.zeros(1)
    for layer in network.children():
        if isinstance(layer, SubtractMean):
            offset = offset - layer.mean
        elif isinstance(layer, PixelScale):
            gain, offset = gain / layer.divisor, offset / layer.divisor
    return gain, offset
