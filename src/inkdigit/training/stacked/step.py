"""One SGD step of every run in a stack, by batched matrix products and autograd."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from inkdigit.models.optimisers import Sgd
from inkdigit.training.engine import TrainingJob
from inkdigit.training.stacked.layers import empty_layers, forward

SETTING_COUNT = 4
# Runs are taken in groups whose largest tensor has about this many values, so that a big stack fits a small GPU.
GROUP_VALUES = 2**27


class Step:
    """The weights of every run of a job, and how one batch each changes them."""

    def __init__(self, job: TrainingJob, dtype: torch.dtype) -> None:
        assert isinstance(job.recipe.optimiser, Sgd)
        self.job, self.sgd = job, job.recipe.optimiser
        self.dtype = dtype  # of the images, and of what passes between layers
        self.runs, self.batch = len(job.members), job.recipe.batch_size
        self.layers = empty_layers(job, self.sgd.momentum > 0)
        # Each step adds every example's loss, and whether it was classed rightly.
        self.tallies = torch.zeros(self.runs, self.batch, 2, device=job.device)

    def settings(self, start: int, stop: int) -> NDArray[np.float64]:
        """Return each step's rate and decay for the weights, then for the biases."""
        sgd, rates = self.sgd, self.job.rates(start, stop)
        columns = (rates, sgd.weight_decay, rates * sgd.bias_rate_factor, sgd.weight_decay * sgd.decay_biases)
        return np.stack(np.broadcast_arrays(*columns), axis=1)

    def state(self) -> dict[str, Tensor]:
        """Return the weights and velocities."""
        state = {f"{layer.name}.values": layer.values for layer in self.layers}
        return state | {f"{layer.name}.velocity": layer.velocity for layer in self.layers if self.sgd.momentum}

    def views(self) -> dict[str, Tensor]:
        """Return a view for each name in the networks' `state_dict`: a row a run, channels first, no padding."""
        views, real_channels = {}, 1
        for layer in self.layers:
            weights, biases = layer.split(layer.values)
            weights = weights.unflatten(2, (layer.kernel, layer.kernel, layer.channels)).movedim(4, 2)
            views[f"{layer.name}.weight"] = weights[:, : layer.real_units, :real_channels]
            views[f"{layer.name}.bias"] = biases[:, : layer.real_units]
            real_channels = layer.real_units
        return views

    def __call__(self, images: Tensor, labels: Tensor, keys: Tensor, settings: Tensor) -> None:
        """Train on scaled `images` (runs, batch, side, side), whose `labels` and masks' `keys` are (runs, batch)."""
        widest = max(
            layer.fan_in * (layer.units if layer.drops_weights else layer.convolved_side**2) for layer in self.layers
        )
        count = max(1, GROUP_VALUES // (self.batch * widest))
        for first in range(0, self.runs, count):
            runs = slice(first, first + count)
            gradients = self._gradients(runs, images[runs], labels[runs], keys[runs])
            for layer, gradient in zip(self.layers, gradients, strict=True):
                values = layer.values[runs]
                parts = zip(layer.split(gradient), layer.split(values), settings.view(2, 2), strict=True)
                for change, old, (rate, decay) in parts:
                    change.addcmul_(old, decay).mul_(rate)
                values -= layer.velocity[runs].mul_(self.sgd.momentum).add_(gradient) if self.sgd.momentum else gradient

    def _gradients(self, runs: slice, flowing: Tensor, labels: Tensor, keys: Tensor) -> tuple[Tensor, ...]:
        leaves = [layer.values[runs].detach().requires_grad_() for layer in self.layers]
        smoothing = self.job.recipe.label_smoothing
        with torch.enable_grad():
            for layer, values in zip(self.layers, leaves, strict=True):
                flowing = forward(layer, values.to(self.dtype), flowing, keys)
            logits = flowing[..., : self.job.class_count].transpose(1, 2).float()
            losses = functional.cross_entropy(logits, labels, reduction="none", label_smoothing=smoothing)
            self.tallies[runs].add_(torch.stack([losses.detach(), logits.argmax(1) == labels], dim=2))
            return torch.autograd.grad(losses.mean(1).sum(), leaves)
