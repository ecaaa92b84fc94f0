"""A network as the stacked engine sees it: layers whose parameters hold every run, side by side.

Channels come last, and every width is padded to a multiple of 8, so that kernels move 16 bytes at a time. A padded
unit has zero weights in and out. Its gradients are then zero too, and it never changes the result.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn

from inkdigit.models.dropconnect import DropConnectLayer
from inkdigit.models.masks import HalfDropout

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
        return math.ceil(self.dropout * 2**WORD_BITS)

    def split(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Return views of the weights (runs, units, fan_in) and the biases (runs, units) in a tensor like `values`."""
        return values[:, : -self.units].unflatten(1, (self.units, self.fan_in)), values[:, -self.units :]

    def unpadded(self, values: Tensor, module: nn.Module) -> tuple[Tensor, Tensor]:
        """Return views of the parts of `values` that stand for the weights and biases of `module`, channels first."""
        units, *inputs = module.get_parameter("weight").shape
        weights, biases = self.split(values)
        weights = weights.unflatten(2, (self.kernel, self.kernel, self.channels)).permute(0, 1, 4, 2, 3)
        return weights[:, :units, : math.prod(inputs) // self.kernel**2], biases[:, :units]


@dataclass(frozen=True, kw_only=True)
class Stack:
    """What stays the same from step to step."""

    layers: list[Layer]
    batch_size: int
    class_count: int
    label_smoothing: float
    momentum: float
    tallies: Tensor  # (runs, batch, 2): each step adds its losses and its right answers


class Step(Protocol):
    """One step of every run in a stack."""

    dtype: torch.dtype  # of the images that it takes

    def refresh(self) -> None:
        """Take note that the weights were changed from outside."""
        ...

    def __call__(self, images: Tensor, labels: Tensor, keys: Tensor, rates: Tensor) -> None:
        """Train on scaled `images` (runs, batch, side, side), whose `labels` and masks' `keys` are (runs, batch).

        `rates` holds the rate and the decay of the weights, then those of the biases.
        """
        ...


def stack_layers(networks: Sequence[nn.Module], side_px: int, momentum: bool, device: torch.device) -> list[Layer]:
    """Return the layers of LeNets, Network3s or DropConnects of one shape, holding their weights."""
    layers: list[Layer] = []
    side, channels = side_px, 1
    for name, module in networks[0].named_children():
        if isinstance(module, nn.Conv2d | nn.Linear):
            kernel = module.kernel_size[0] if isinstance(module, nn.Conv2d) else side
            units = math.ceil(len(module.weight) / ALIGNMENT) * ALIGNMENT
            values = torch.zeros(len(networks), units * (kernel**2 * channels + 1), device=device)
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
            for stacked, part in zip(layer.unpadded(values, module), ("weight", "bias"), strict=True):
                own = [network.get_parameter(f"{name}.{part}").detach() for network in networks]
                stacked.copy_(torch.stack(own).view(stacked.shape))
            layers.append(layer)
            side, channels = layer.output_side, units
        elif isinstance(module, nn.ReLU):
            layers[-1].relu = True
        elif isinstance(module, nn.Dropout):
            layers[-1].dropout, layers[-1].kept_gain = module.p, 1 / (1 - module.p)
        elif isinstance(module, HalfDropout):
            layers[-1].dropout = 0.5
    return layers


@torch.no_grad()
def unstack_layers(layers: Sequence[Layer], networks: Sequence[nn.Module]) -> None:
    """Write each run's weights into its network."""
    for layer in layers:
        parts = layer.unpadded(layer.values.cpu(), networks[0].get_submodule(layer.name))
        for stacked, part in zip(parts, ("weight", "bias"), strict=True):
            for own, network in zip(stacked, networks, strict=True):
                parameter = network.get_parameter(f"{layer.name}.{part}")
                parameter.copy_(own.reshape(parameter.shape))
