"""DropConnect (Wan et al. 2013), as Tabik et al. (2017) train it."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from inkdigit.models.layers import PixelScale, SubtractMean, caffe_initialise, caffe_trunk, named_layers
from inkdigit.models.masks import Masking
from inkdigit.models.optimisers import Sgd, Stages
from inkdigit.models.recipe import Architecture, NetworkRecipe
from inkdigit.models.registry import register

Inference = Literal["gaussian", "mean"]


class DropConnectLayer(Masking, nn.Linear):
    """A dense layer and its ReLU. In training each example keeps its own random half of the weights and biases."""

    def __init__(self, inputs: int, outputs: int, channels: int, inference: Inference) -> None:
        super().__init__(inputs, outputs)
        self.channels = channels  # of the flattened maps that come in
        self.inference = inference

    def forward(self, values: Tensor) -> Tensor:
        if self.training:
            return self._masked(values)
        mean = 0.5 * functional.linear(values, self.weight, self.bias)
        if self.inference == "mean":
            return mean.relu()
        # The expected ReLU of a normal variable, which tends to ReLU(mean) as the deviation vanishes.
        deviation = (0.5 * functional.linear(values * values, self.weight * self.weight).sqrt()).clamp(min=1e-12)
        ratio = mean / deviation
        density = torch.exp(-0.5 * ratio * ratio) / math.sqrt(2 * math.pi)
        return mean * 0.5 * (1 + torch.erf(ratio / math.sqrt(2))) + deviation * density

    def _masked(self, values: Tensor) -> Tensor:
        """Weight [j, k] is kept if bit k % 32 of word (k // 32) * outputs + j is set.

        Here k counts the inputs channels last, as the engines store them, and the bias comes after them.
        """
        weight, values = (each.unflatten(1, (self.channels, -1)).mT.flatten(1) for each in (self.weight, values))
        word_count = self.in_features // 32 + 1
        spare = 32 * word_count - self.in_features - 1
        weights = functional.pad(torch.cat([weight, self.bias[:, None]], 1), (0, spare))
        inputs = functional.pad(values, (0, spare + 1), value=1.0)
        words = self.mask_words(values, word_count * self.out_features).unflatten(1, (word_count, -1))
        octets = words.int().mT.flatten().view(torch.uint8)
        # Looking eight bits up at a time is several times faster than shifting them out.
        places = torch.arange(256, device=values.device)
        bits = (places[:, None] >> places[:8] & 1).to(weights.dtype)
        keep = functional.embedding(octets.int(), bits).view(len(values), *weights.shape)
        return torch.bmm(keep * weights, inputs.unsqueeze(2)).squeeze(2).relu()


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
            dense1=DropConnectLayer(flat, 150, 64, self.inference),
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
