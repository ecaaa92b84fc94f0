"""The highway CNN of Adate and Saxena, with the sizes of the TFLearn example that it follows."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from inkdigit.models.layers import PixelScale, caffe_initialise, caffe_pool, named_layers, pooled_px
from inkdigit.models.optimisers import AdamW
from inkdigit.models.recipe import Architecture, NetworkRecipe
from inkdigit.models.registry import register

CHANNELS = 16
GATE_BIAS = -3.0  # Gates start nearly shut, so that a layer starts by carrying.


def _convolution(inputs: int, kernel_px: int, bias: bool = True) -> nn.Module:
    """Return a convolution that keeps the size. The 2x2 kernel pads the right and the bottom."""
    layer = nn.Conv2d(inputs, CHANNELS, kernel_px, padding=(kernel_px - 1) // 2, bias=bias)
    caffe_initialise(layer)
    return layer if kernel_px % 2 else nn.Sequential(nn.ZeroPad2d((0, 1, 0, 1)), layer)


class TflearnLayer(nn.Module):
    """TFLearn's layer: one kernel feeds both gate and transform, and what is carried is the convolved value."""

    def __init__(self, inputs: int, kernel_px: int) -> None:
        super().__init__()
        self.convolve = _convolution(inputs, kernel_px, bias=False)
        self.bias = nn.Parameter(torch.zeros(CHANNELS))
        self.gate_scale = nn.Parameter(torch.empty(CHANNELS).uniform_(-math.sqrt(3), math.sqrt(3)))
        self.gate_bias = nn.Parameter(torch.full((CHANNELS,), GATE_BIAS))

    def forward(self, values: Tensor) -> Tensor:
        carried: Tensor = self.convolve(values)
        vectors = (self.bias, self.gate_scale, self.gate_bias)
        bias, gate_scale, gate_bias = (vector.to(carried.dtype).view(-1, 1, 1) for vector in vectors)
        gate = torch.addcmul(gate_bias, carried, gate_scale).sigmoid()
        return carried.lerp(functional.elu(carried + bias), gate)


class HighwayLayer(nn.Module):
    """The layer as the paper defines it: a gate with its own kernel chooses between the transform and the input."""

    def __init__(self, inputs: int, kernel_px: int) -> None:
        super().__init__()
        self.transform = _convolution(inputs, kernel_px)
        self.gate = _convolution(inputs, kernel_px)
        _, gate_bias = self.gate.parameters()
        nn.init.constant_(gate_bias, GATE_BIAS)

    def forward(self, values: Tensor) -> Tensor:
        transformed = functional.elu(self.transform(values))
        return values.to(transformed.dtype).lerp(transformed, self.gate(values).sigmoid())


def _plain_layer(inputs: int, kernel_px: int) -> nn.Module:
    return nn.Sequential(_convolution(inputs, kernel_px), nn.ELU())


@dataclass(frozen=True)
class Highway(Architecture):
    """Three blocks of three layers, then three dense layers. `plain` is the baseline without gates."""

    mode: Literal["tflearn", "highway", "plain"] = "tflearn"

    def build(self, side_px: int, class_count: int) -> nn.Sequential:
        layer = {"tflearn": TflearnLayer, "highway": HighwayLayer, "plain": _plain_layer}[self.mode]
        blocks = {
            f"block{number}": nn.Sequential(
                layer(inputs, 3), layer(CHANNELS, 2), layer(CHANNELS, 1), caffe_pool(), nn.BatchNorm2d(CHANNELS)
            )
            for number, inputs in enumerate((1, CHANNELS, CHANNELS), 1)
        }
        return named_layers(
            scale=PixelScale(255),
            **blocks,
            flatten=nn.Flatten(),
            dense1=_dense(CHANNELS * pooled_px(side_px, 1, 1, 1) ** 2, 128),
            elu1=nn.ELU(),
            dense2=_dense(128, 256),
            elu2=nn.ELU(),
            output=_dense(256, class_count),
        )


def _dense(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.trunc_normal_(layer.weight, std=0.02, a=-0.04, b=0.04)
    nn.init.zeros_(layer.bias)
    return layer


HIGHWAY = register(
    NetworkRecipe(
        name="highway",
        summary="Adate and Saxena: highway CNN, 14 epochs at batch 1,000",
        network=Highway(),
        optimiser=AdamW(0.0001),
        batch_size=1000,
        epochs=14,
        min_steps=700,
    )
)
register(
    replace(
        HIGHWAY,
        name="highway-example",
        summary="highway with the TFLearn example's own settings, 20 epochs at batch 64",
        optimiser=AdamW(0.01),
        batch_size=64,
        epochs=20,
    )
)
