"""DropConnect (Wan et al. 2013), as Tabik et al. (2017) train it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from inkdigit.models.optimisers import Sgd, Stages
from inkdigit.models.recipe import BuiltIn, NetworkRecipe
from inkdigit.models.registry import register

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class DropConnect(BuiltIn):
    """A wider LeNet whose 150 hidden units drop weights."""

    inference: Literal["gaussian", "mean"] = "gaussian"
    stride3: bool = False
    padded: bool = False

    def build(self, side_px: int, class_count: int) -> nn.Sequential:
        from torch import nn

        from inkdigit.models.layers import PixelScale, SubtractMean, caffe_initialise, caffe_trunk, named_layers
        from inkdigit.models.masks import DropConnectLayer

        trunk, flat = caffe_trunk(side_px, (32, 64), self.stride3, self.padded)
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
        summary="dropconnect with Wan's distortions and 700-200-100 schedule, 1,500 epochs",
        augment="affine-wan",
        schedule=Stages(((700, 1), (200, 0.5), (200, 0.1), (100, 0.05), (100, 0.01), (100, 0.005), (100, 0.001))),
        epochs=1500,
    )
)
