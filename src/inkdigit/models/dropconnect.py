"""DropConnect (Wan et al. 2013), as Tabik et al. (2017) train it."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from inkdigit.models.layers import PixelScale, SubtractMean, caffe_initialise, caffe_trunk, named_layers
from inkdigit.models.optimisers import Sgd, Stages
from inkdigit.models.recipe import Architecture, NetworkRecipe
from inkdigit.models.registry import register

Inference = Literal["gaussian", "mean"]


class DropConnectLayer(nn.Linear):
    """A dense layer and its ReLU. In training each example keeps its own random half of the weights and biases."""

    def __init__(self, inputs: int, outputs: int, inference: Inference) -> None:
        super().__init__(inputs, outputs)
        self.inference = inference

    def forward(self, values: Tensor) -> Tensor:
        if self.training:
            shape = (len(values), self.out_features)
            return self.masked(values, _coins(*shape, self.in_features, like=values), _coins(*shape, like=values))
        mean = 0.5 * functional.linear(values, self.weight, self.bias)
        if self.inference == "mean":
            return mean.relu()
        # The expected ReLU of a normal variable, which tends to ReLU(mean) as the deviation vanishes.
        deviation = (0.5 * functional.linear(values * values, self.weight * self.weight).sqrt()).clamp(min=1e-12)
        ratio = mean / deviation
        density = torch.exp(-0.5 * ratio * ratio) / math.sqrt(2 * math.pi)
        return mean * 0.5 * (1 + torch.erf(ratio / math.sqrt(2))) + deviation * density

    def masked(self, values: Tensor, keep_weights: Tensor, keep_biases: Tensor) -> Tensor:
        """Return the training output under given masks, (N, outputs, inputs) and (N, outputs)."""
        sums = torch.bmm(self.weight * keep_weights, values.unsqueeze(2)).squeeze(2)
        return (sums + self.bias * keep_biases).relu()


def _coins(*shape: int, like: Tensor) -> Tensor:
    """Return fair zeros and ones, eight from each random byte, since drawing costs more than unpacking."""
    count = math.prod(shape)
    drawn = torch.randint(256, (1, -(-count // 8)), dtype=torch.uint8, device=like.device)
    shifts = torch.arange(8, dtype=torch.uint8, device=like.device).unsqueeze(1)
    return ((drawn >> shifts) & 1).flatten()[:count].view(shape)


@dataclass(frozen=True)
class DropConnect(Architecture):
    """A wider LeNet whose 150 hidden units drop weights."""

    inference: Inference = "gaussian"
    stride3: bool = False

    def build(self, side_px: int, class_count: int) -> nn.Sequential:
        trunk, flat = caffe_trunk(side_px, (32, 64), self.stride3)
        network = named_layers(
            subtract=SubtractMean(side_px),
            scale=PixelScale(256),
            **trunk,
            dense1=DropConnectLayer(flat, 150, self.inference),
            output=nn.Linear(150, class_count),
        )
        caffe_initialise(network)
        return network


DROPCONNECT = register(
    NetworkRecipe(
        name="dropconnect",
        summary="Tabik et al.: DropConnect with a mask for each example, 100 epochs of 60,000",
        network=DropConnect(),
        optimiser=Sgd(0.01, momentum=0.9, bias_rate_factor=2),
        batch_size=128,
        epochs=100,
        epoch_size=60_000,
    )
)
register(replace(DROPCONNECT, name="dropconnect-long", summary="dropconnect, 200 epochs", epochs=200))
register(
    replace(
        DROPCONNECT,
        name="dropconnect-wan",
        summary="dropconnect on Wan's 700-200-100 schedule, 1,500 epochs",
        schedule=Stages(((700, 1), (200, 0.5), (200, 0.1), (100, 0.05), (100, 0.01), (100, 0.005), (100, 0.001))),
        epochs=1500,
    )
)
