"""The three kinds of layer of the highway network, and its blocks."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from inkdigit.models.layers import caffe_initialise, caffe_pool

CHANNELS = 16
GATE_BIAS = -3.0  # Gates start nearly shut, so that a layer starts by carrying.


class SameSizeConvolution(nn.Conv2d):
    """A convolution that keeps the size. An even kernel pads the right and the bottom."""

    def __init__(self, inputs: int, kernel_px: int, bias: bool = True) -> None:
        super().__init__(inputs, CHANNELS, kernel_px, padding=(kernel_px - 1) // 2, bias=bias)
        caffe_initialise(self)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input if self.kernel_size[0] % 2 else functional.pad(input, (0, 1, 0, 1)))


class TflearnLayer(nn.Module):
    """TFLearn's layer: one kernel feeds both gate and transform, and what is carried is the convolved value."""

    def __init__(self, inputs: int, kernel_px: int) -> None:
        super().__init__()
        self.transform = SameSizeConvolution(inputs, kernel_px, bias=False)
        self.bias = nn.Parameter(torch.zeros(CHANNELS))
        self.gate_scale = nn.Parameter(torch.empty(CHANNELS).uniform_(-math.sqrt(3), math.sqrt(3)))
        self.gate_bias = nn.Parameter(torch.full((CHANNELS,), GATE_BIAS))

    def forward(self, values: Tensor) -> Tensor:
        carried: Tensor = self.transform(values)
        vectors = (self.bias, self.gate_scale, self.gate_bias)
        bias, gate_scale, gate_bias = (vector.to(carried.dtype).view(-1, 1, 1) for vector in vectors)
        gate = torch.addcmul(gate_bias, carried, gate_scale).sigmoid()
        return carried.lerp(functional.elu(carried + bias), gate)


class HighwayLayer(nn.Module):
    """The layer as the paper defines it: a gate with its own kernel chooses between the transform and the input."""

    def __init__(self, inputs: int, kernel_px: int) -> None:
        super().__init__()
        self.transform = SameSizeConvolution(inputs, kernel_px)
        self.gate = SameSizeConvolution(inputs, kernel_px)
        self.gate.bias = nn.Parameter(torch.full((CHANNELS,), GATE_BIAS))

    def forward(self, values: Tensor) -> Tensor:
        transformed = functional.elu(self.transform(values))
        return values.to(transformed.dtype).lerp(transformed, self.gate(values).sigmoid())


class PlainLayer(nn.Module):
    """The baseline: a convolution and ELU."""

    def __init__(self, inputs: int, kernel_px: int) -> None:
        super().__init__()
        self.transform = SameSizeConvolution(inputs, kernel_px)

    def forward(self, values: Tensor) -> Tensor:
        return functional.elu(self.transform(values))


class HighwayBlock(nn.Sequential):
    """Layers with kernels of 3, 2 and 1 pixels, and a max-pool."""

    def __init__(self, layer: Callable[[int, int], nn.Module], inputs: int) -> None:
        super().__init__(layer(inputs, 3), layer(CHANNELS, 2), layer(CHANNELS, 1), caffe_pool())


def dense(inputs: int, outputs: int) -> nn.Linear:
    """Return a dense layer with TFLearn's initial weights."""
    layer = nn.Linear(inputs, outputs)
    nn.init.trunc_normal_(layer.weight, std=0.02, a=-0.04, b=0.04)
    nn.init.zeros_(layer.bias)
    return layer
