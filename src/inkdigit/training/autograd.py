"""The engine that trains any network, on any device, with PyTorch's own gradients."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from inkdigit.augment import sample_indices
from inkdigit.augment.device import Augmenter
from inkdigit.augment.draws import MASK_STREAM, draw, stream_key
from inkdigit.models.masks import Masking, set_mask_keys
from inkdigit.training.engine import TrainingJob
from inkdigit.training.networks import in_quickest_layout, own_random_state
from inkdigit.training.precision import prefers_bfloat16
from inkdigit.training.updates import updates_for

# Samples are drawn this many at a time, which spreads the cost of the augmenter's many small operations.
BLOCK_SAMPLES = {"cpu": 4096, "cuda": 32768}


def engine_for(job: TrainingJob, eager: bool = False) -> "AutogradEngine | None":
    """Return the engine for a job of one run. It does not stack runs."""
    return AutogradEngine(job, eager=eager) if len(job.members) == 1 else None


class AutogradEngine:
    """Channels-last training of one network. On CUDA a step is one replayed graph, in bfloat16 where there is any."""

    name = "autograd"

    def __init__(self, job: TrainingJob, reason: str = "", eager: bool = False) -> None:
        """`reason` says why no quicker engine was taken. With `eager` there is no graph, and all is float32."""
        (self.member,) = job.members
        self.job, self.reason = (
            job,
            reason or ("the quicker engines failed their trial" if eager else "it takes any network"),
        )
        self.on_cuda = job.device.type == "cuda"
        self.mixed = self.on_cuda and not eager and prefers_bfloat16(job.device)
        self.network = in_quickest_layout(self.member.network.train().to(job.device), job.side_px)
        self.loss_weights = torch.tensor(job.loss_weights, device=job.device)
        self.average = copy.deepcopy(self.network) if job.recipe.average_decay else self.network
        self.weights, self.averages = _float_tensors(self.network), _float_tensors(self.average)
        self.updates = updates_for(job.recipe.optimiser, list(self.network.parameters()))
        self.sample = _sampler(job)
        self.masks = any(isinstance(layer, Masking) for layer in self.network.modules())

        # A step reads its inputs from row `cursor` of these, so that replaying it needs no copies from the host.
        batch = job.recipe.batch_size
        self.block_steps = min(job.total_steps, max(1, BLOCK_SAMPLES["cuda" if self.on_cuda else "cpu"] // batch))
        self.block_start: int | None = None
        with job.device:
            self.pixels = torch.zeros(self.block_steps, batch, job.side_px, job.side_px, dtype=torch.uint8)
            self.labels = torch.zeros(self.block_steps, batch, dtype=torch.int64)
            self.mask_keys = torch.zeros_like(self.labels)
            self.rates_and_shares = torch.zeros(self.block_steps, 2)
            self.cursor = torch.zeros(1, dtype=torch.int64)
            self.totals = torch.zeros(2)
        self.sample(np.arange(self.block_steps * batch if self.on_cuda else 1))  # compiles or loads its kernels
        self.step = self._captured_step() if self.on_cuda and not eager else self._step

    def advance(self, start: int, stop: int) -> NDArray[np.float64]:
        """Take steps `start` up to `stop`, and return their mean loss and accuracy."""
        generator = torch.cuda.default_generators[self.job.device.index] if self.on_cuda else torch.default_generator
        self.totals.zero_()
        with own_random_state(self.job.device), torch.enable_grad():
            for step in range(start, stop):
                if step == start or step % self.block_steps == 0:
                    self._go_to(step)
                # PyTorch's own random layers then also depend on the seed and the step alone.
                generator.manual_seed((self.member.seed * 0x9E3779B1 + step + 1) % 2**32)
                self.step()
        return np.array([(self.totals / (stop - start)).tolist()])

    def state(self) -> dict[str, Tensor]:
        """Return the live tensors of the network, its average and the optimiser."""
        state: dict[str, Tensor] = self.network.state_dict(prefix="network.")
        if self.average is not self.network:
            state |= self.average.state_dict(prefix="average.")
        moments = [moment for update in self.updates for moment in update.state]
        return state | {f"optimiser.{number}": moment for number, moment in enumerate(moments)}

    def load(self, state: dict[str, Tensor]) -> None:
        """Copy `state` in place, since a captured graph holds the tensors' addresses."""
        for name, live in self.state().items():
            live.copy_(state[name])

    def networks(self) -> list[nn.Module]:
        """Return the one network."""
        return [self.average]

    def _go_to(self, step: int) -> None:
        start = step - step % self.block_steps
        if start != self.block_start:
            stop, batch = start + self.block_steps, self.job.recipe.batch_size
            positions = np.arange(start * batch, stop * batch)
            pixels, labels = self.sample(positions)
            keys = draw(stream_key(self.member.seed, MASK_STREAM), positions)
            self.mask_keys.copy_(torch.from_numpy(keys).view_as(self.mask_keys))
            self.pixels.copy_(pixels.view_as(self.pixels))
            self.labels.copy_(labels.view_as(self.labels))
            stop = min(stop, self.job.total_steps)
            schedule = np.stack([self.job.rates(start, stop), self.job.average_shares(start, stop)], axis=1)
            self.rates_and_shares[: stop - start] = torch.from_numpy(schedule)
            self.block_start = start
        self.cursor.fill_(step - start)

    def _step(self) -> None:
        pixels = self.pixels.index_select(0, self.cursor)[0].unsqueeze(1).float()
        labels = self.labels.index_select(0, self.cursor)[0]
        rate, share = self.rates_and_shares.index_select(0, self.cursor)[0]
        if self.masks:
            set_mask_keys(self.network, self.mask_keys.index_select(0, self.cursor)[0])
        with torch.autocast("cuda" if self.on_cuda else "cpu", torch.bfloat16, self.mixed, cache_enabled=False):
            logits = self.network(pixels)
        set_mask_keys(self.network, None)
        smoothing = self.job.recipe.label_smoothing
        losses = functional.cross_entropy(logits.float(), labels, reduction="none", label_smoothing=smoothing)
        loss = (losses * self.loss_weights[labels]).mean()
        loss.backward()
        with torch.no_grad():
            for update in self.updates:
                update.step(rate)
            self.network.zero_grad()
            if self.average is not self.network:
                differences = torch._foreach_sub(self.weights, self.averages)
                torch._foreach_mul_(differences, share)
                torch._foreach_add_(self.averages, differences)
            self.totals += torch.stack([loss, (logits.argmax(1) == labels).float().mean()])
            self.cursor += 1

    def _captured_step(self) -> Callable[[], None]:
        """Capture `_step` as a CUDA graph, and undo the trial steps that must come before a capture."""
        initial = {name: tensor.clone() for name, tensor in self.state().items()}
        graph = torch.cuda.CUDAGraph()
        tuned = torch.backends.cudnn.flags(enabled=True, benchmark=True)
        with torch.cuda.device(self.job.device), own_random_state(self.job.device), torch.enable_grad(), tuned:
            stream = torch.cuda.Stream()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                for _ in range(3):
                    self._step()
                    self.cursor.zero_()
            with torch.cuda.graph(graph, stream=stream):
                self._step()
            self.load(initial)
            torch.cuda.synchronize()
        return graph.replay


def _float_tensors(network: nn.Module) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]


def _sampler(job: TrainingJob) -> Callable[[NDArray[np.int64]], tuple[Tensor, Tensor]]:
    """Return the function from positions in a run's stream of samples to their pixels and labels."""
    augmentation, seed = job.members[0].augmentation, job.members[0].seed
    originals = len(job.train)
    labels = torch.tensor(job.train.labels, device=job.device)
    if job.device.type == "cpu":
        from inkdigit.augment.cpu import samples

        def pixels_at(indices: Tensor) -> Tensor:
            return torch.from_numpy(samples(augmentation, job.train.images, indices.numpy(), seed))
    else:
        augmenter = Augmenter([augmentation], [seed], torch.tensor(job.train.images, device=job.device))

        def pixels_at(indices: Tensor) -> Tensor:
            return augmenter(indices[None])[0]

    def sample(positions: NDArray[np.int64]) -> tuple[Tensor, Tensor]:
        indices = torch.from_numpy(sample_indices(seed, positions, augmentation.size(originals))).to(job.device)
        return pixels_at(indices), labels[indices % originals]

    return sample
