"""`balanced` and `accurate`: the most accuracy that half a minute, and some minutes, on two cores can buy."""

from __future__ import annotations

from collections import OrderedDict
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from inkdigit.models.optimisers import Muon, Triangle
from inkdigit.models.recipe import BuiltIn, NetworkRecipe
from inkdigit.models.registry import register

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class BalancedNet(BuiltIn):
    """Three convolutions and a hidden layer, all with batch norm.

    Each pool comes before its batch norm, which leaves three-quarters of the convolution's gradient zero.
    """

    widths: tuple[int, int, int] = (24, 48, 96)
    hidden: int = 128
    shifts: bool = True  # a tenth fewer errors, for five times the work of recognising

    def build(self, side_px: int, class_count: int) -> nn.Sequential:
        from torch import nn

        from inkdigit.models.layers import PixelScale, ShiftAveraged, caffe_pool, named_layers, pooled_px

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


BALANCED = register(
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


register(
    replace(
        BALANCED,
        name="accurate",
        summary="a wider balanced, trained for some minutes",
        network=BalancedNet((32, 64, 128), 192),
        epochs=45,
        min_steps=4000,
    )
)
