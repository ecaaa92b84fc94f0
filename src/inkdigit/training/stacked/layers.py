"""The networks of Tabik et al. as a step sees them: layers whose parameters hold every run, side by side.

Channels come last, and every width is padded to a multiple of 8, so that kernels move 16 bytes at a time. A padded
unit has zero weights in and out. Its gradients are then zero too, and it never changes the result.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from inkdigit.models.dropconnect import DropConnectLayer
from inkdigit.models.masks import HalfDropout
from inkdigit.models.optimisers import Sgd
from inkdigit.training.engine import Job
from inkdigit.training.stacked.step import Step

ALIGNMENT = 8
WORD_BITS = 32


@dataclass(eq=False, kw_only=True)
class Layer:
    """A convolution with its pooling, or a dense layer, which is a convolution over all of its input."""

    name: str
    side: int  # of the input
    kernel: int
    channels: int  # of the input, padded
    units: int  # filters or neurons, padded
    real_units: int
    mask_number: int  # how many layers below this one draw masks
    pooled: bool
    drops_weights: bool
    relu: bool
    dropout: float = 0.0
    kept_gain: float = 1.0  # what dropout multiplies the survivors by
    values: Tensor  # (runs, units * fan_in + units): a run's weights, then its biases
    velocity: Tensor  # like `values`, but with no columns if there is no momentum

    @property
    def fan_in(self) -> int:
        return self.kernel**2 * self.channels

    @property
    def convolved_side(self) -> int:
        return self.side - self.kernel + 1

    @property
    def output_side(self) -> int:
        return math.ceil(self.convolved_side / 2)

    @property
    def drop_below(self) -> int:
        """The least random word that keeps a unit."""
        return int(self.dropout * (1 << WORD_BITS))

    def split(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Return views of the weights (runs, units, fan_in) and the biases (runs, units) in a tensor like `values`."""
        return values[:, : -self.units].unflatten(1, (self.units, self.fan_in)), values[:, -self.units :]


class SgdStep(Step):
    """A step of LeNets, Network3s or DropConnects, short of the arithmetic."""

    def __init__(self, job: Job, dtype: torch.dtype) -> None:
        super().__init__(job, dtype)
        assert isinstance(job.recipe.optimiser, Sgd)
        self.sgd = job.recipe.optimiser
        self.layers = _empty_layers(job, self.sgd.momentum > 0)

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
        """Return the weights and biases without their padding."""
        views, real_channels = {}, 1
        for layer in self.layers:
            weights, biases = layer.split(layer.values)
            weights = weights.unflatten(2, (layer.kernel, layer.kernel, layer.channels)).movedim(4, 2)
            views[f"{layer.name}.weight"] = weights[:, : layer.real_units, :real_channels]
            views[f"{layer.name}.bias"] = biases[:, : layer.real_units]
            real_channels = layer.real_units
        return views


def aligned(width: int) -> int:
    """Return `width` with its padding."""
    return math.ceil(width / ALIGNMENT) * ALIGNMENT


def _empty_layers(job: Job, momentum: bool) -> list[Layer]:
    layers: list[Layer] = []
    side, channels = job.side_px, 1
    for name, module in job.members[0].network.named_children():
        if isinstance(module, nn.Conv2d | nn.Linear):
            kernel = module.kernel_size[0] if isinstance(module, nn.Conv2d) else side
            units = aligned(len(module.weight))
            values = torch.zeros(len(job.members), units * (kernel**2 * channels + 1), device=job.device)
            layer = Layer(
                name=name,
                side=side,
                kernel=kernel,
                channels=channels,
                units=units,
                real_units=len(module.weight),
                mask_number=sum(below.drops_weights or below.dropout > 0 for below in layers),
                pooled=isinstance(module, nn.Conv2d),
                drops_weights=isinstance(module, DropConnectLayer),
                relu=isinstance(module, DropConnectLayer),
                values=values,
                velocity=torch.zeros_like(values if momentum else values[:, :0]),
            )
            layers.append(layer)
            side, channels = layer.output_side, units
        elif isinstance(module, nn.ReLU):
            layers[-1].relu = True
        elif isinstance(module, nn.Dropout):
            layers[-1].dropout, layers[-1].kept_gain = module.p, 1 / (1 - module.p)
        elif isinstance(module, HalfDropout):
            layers[-1].dropout = 0.5
    return layers
