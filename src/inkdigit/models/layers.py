"""Layers and initialisers that several families share."""

import math
from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional


class PixelScale(nn.Module):
    """`pixels / divisor`: the first layer of a network."""

    def __init__(self, divisor: float) -> None:
        super().__init__()
        self.divisor = divisor

    def forward(self, pixels: Tensor) -> Tensor:
        return pixels / self.divisor


class SubtractMean(nn.Module):
    """Subtracts the mean training image (0 to 255), which the training loop fills in before the first step."""

    mean: Tensor

    def __init__(self, side_px: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(side_px, side_px))

    def forward(self, pixels: Tensor) -> Tensor:
        return pixels - self.mean


def named_layers(**layers: nn.Module | None) -> nn.Sequential:
    """Return the layers in sequence under their names, leaving out any that is None."""
    return nn.Sequential(OrderedDict((name, layer) for name, layer in layers.items() if layer is not None))


def caffe_pool() -> nn.MaxPool2d:
    """Return 2x2 max pooling that rounds the size up, as Caffe's does."""
    return nn.MaxPool2d(2, ceil_mode=True)


def pooled_px(side_px: int, *kernels_px: int) -> int:
    """Return the side that is left after unpadded convolutions, each followed by `caffe_pool`."""
    for kernel_px in kernels_px:
        side_px = math.ceil((side_px - kernel_px + 1) / 2)
    return side_px


def caffe_initialise(network: nn.Module) -> None:
    """Draw weights uniformly from +-sqrt(3 / fan_in) and zero the biases: Caffe's `xavier` filler."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="linear")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def caffe_trunk(side_px: int, widths: tuple[int, int], stride3: bool, padded: bool) -> tuple[dict[str, nn.Module], int]:
    """Return the two convolutions and pools of LeNet and DropConnect, and the number of values that they yield.

    There are two other readings of the paper's 20-pixel network. `stride3` fits only with a padded second
    convolution, and with `padded` both convolutions keep the size of their input.
    """
    kernel_px = 5 if side_px == 28 else 7
    strided, padded = stride3 and side_px == 20, padded and side_px == 20
    layers: dict[str, nn.Module] = {
        "conv1": nn.Conv2d(1, widths[0], kernel_px, stride=3 if strided else 1, padding=3 if padded else 0),
        "pool1": caffe_pool(),
        "conv2": nn.Conv2d(*widths, 5, padding=2 if strided or padded else 0),
        "pool2": caffe_pool(),
        "flatten": nn.Flatten(),
    }
    return layers, widths[1] * (5 if padded and not strided else pooled_px(side_px, kernel_px, 5)) ** 2


class ShiftAveraged(nn.Sequential):
    """Trains as a plain sequence. Afterwards it averages its logits over a picture and its four one-pixel shifts."""

    def forward(self, input: Tensor) -> Tensor:
        if self.training:
            return self._logits(input)
        framed = functional.pad(input, (1, 1, 1, 1))
        lines = slice(0, -2), slice(1, -1), slice(2, None)
        views = [framed[:, :, lines[row], lines[column]] for row, column in ((1, 1), (0, 1), (2, 1), (1, 0), (1, 2))]
        return torch.stack([self._logits(view) for view in views]).mean(0)

    def _logits(self, values: Tensor) -> Tensor:
        for layer in self:
            values = layer(values)
        return values


def nielsen_initialised(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    """Nielsen scales the weights by the layer's outputs, and counts a convolution's after pooling."""
    fan_out = layer.weight[:, 0].numel() / (4 if isinstance(layer, nn.Conv2d) else 1)
    nn.init.normal_(layer.weight, std=fan_out**-0.5)
    assert layer.bias is not None
    nn.init.normal_(layer.bias)
    return layer
