"""`balanced`: the most accuracy that well under a minute on two cores can buy."""

from collections import OrderedDict
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from inkdigit.models.layers import PixelScale, caffe_pool, named_layers, pooled_px
from inkdigit.models.optimisers import Muon, Triangle
from inkdigit.models.recipe import Architecture, NetworkRecipe
from inkdigit.models.registry import register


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


@dataclass(frozen=True)
class BalancedNet(Architecture):
    """Three convolutions and a hidden layer, all with batch norm.

    Each pool comes before its batch norm, which leaves three-quarters of the convolution's gradient zero.
    """

    widths: tuple[int, int, int] = (24, 48, 96)
    hidden: int = 128
    shifts: bool = True  # a tenth fewer errors, for five times the work of recognising

    def build(self, side_px: int, class_count: int) -> nn.Sequential:
        first, second, third = self.widths
        layers = named_layers(
            scale=PixelScale(255),
            conv1=nn.Conv2d(1, first, 5, bias=False),
            pool1=caffe_pool(),
            norm1=nn.BatchNorm2d(first),
            relu1=nn.ReLU(),
            conv2=nn.Conv2d(first, second, 3, bias=False),
            pool2=caffe_pool(),
            norm2=nn.BatchNorm2d(second),
            relu2=nn.ReLU(),
            conv3=nn.Conv2d(second, third, 3, bias=False),
            norm3=nn.BatchNorm2d(third),
            relu3=nn.ReLU(),
            flatten=nn.Flatten(),
            dense1=nn.Linear(third * (pooled_px(side_px, 5, 3) - 2) ** 2, self.hidden, bias=False),
            norm4=nn.BatchNorm1d(self.hidden),
            relu4=nn.ReLU(),
            output=nn.Linear(self.hidden, class_count),
        )
        return ShiftAveraged(OrderedDict(layers.named_children())) if self.shifts else layers


register(
    NetworkRecipe(
        name="balanced",
        summary="about 99.6% on MNIST in under a minute",
        augment="affine",
        network=BalancedNet(),
        optimiser=Muon(0.06, weight_decay=0.02),
        schedule=Triangle(),
        batch_size=128,
        epochs=7,
        min_steps=1500,
        label_smoothing=0.2,
    )
)
