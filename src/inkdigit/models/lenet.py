"""Caffe's LeNet, as Tabik et al. (2017) train it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from inkdigit.models.optimisers import InverseDecay, Sgd
from inkdigit.models.recipe import BuiltIn, NetworkRecipe
from inkdigit.models.registry import register

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class LeNet(BuiltIn):
    """Two convolutions with no activation, each pooled, and one hidden layer."""

    hidden: int = 500
    dropout: float = 0.0
    stride3: bool = False
    padded: bool = False

    def build(self, side_px: int, class_count: int) -> nn.Sequential:
        from torch import nn

        from inkdigit.models.layers import PixelScale, caffe_initialise, caffe_trunk, named_layers
        from inkdigit.models.masks import Dropout

        trunk, flat = caffe_trunk(side_px, (20, 50), self.stride3, self.padded)
        network = named_layers(
            scale=PixelScale(256),
            **trunk,
            dense1=nn.Linear(flat, self.hidden),
            relu=nn.ReLU(),
            dropout=Dropout(self.dropout) if self.dropout else None,
            output=nn.Linear(self.hidden, class_count),
        )
        caffe_initialise(network)
        return network


LENET = register(
    NetworkRecipe(
        name="lenet",
        summary="Tabik et al.: Caffe's LeNet, 10,000 steps of 64",
        network=LeNet(),
        optimiser=Sgd(0.01, momentum=0.9, weight_decay=0.0005, bias_rate_factor=2),
        schedule=InverseDecay(),
        batch_size=64,
        steps=10_000,
    )
)
LONG = register(replace(LENET, name="lenet-long", summary="lenet, 50,000 steps of 256", batch_size=256, steps=50_000))
register(replace(LONG, name="lenet-1000", summary="lenet-long with 1,000 hidden units", network=LeNet(1000)))
register(replace(LONG, name="lenet-dropout", summary="lenet-1000 with dropout", network=LeNet(1000, dropout=0.5)))
