"""The highway CNN of Adate and Saxena, with the sizes of the TFLearn example that it follows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from inkdigit.models.optimisers import AdamW
from inkdigit.models.recipe import BuiltIn, NetworkRecipe
from inkdigit.models.registry import register

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Highway(BuiltIn):
    """Three blocks of three layers, then three dense layers. `plain` is the baseline without gates."""

    mode: Literal["tflearn", "highway", "plain"] = "tflearn"

    def build(self, side_px: int, class_count: int) -> nn.Sequential:
        from torch import nn

        from inkdigit.models.highway.layers import CHANNELS, HighwayBlock, HighwayLayer, PlainLayer, TflearnLayer, dense
        from inkdigit.models.layers import PixelScale, named_layers, pooled_px

        layer = {"tflearn": TflearnLayer, "highway": HighwayLayer, "plain": PlainLayer}[self.mode]
        return named_layers(
            scale=PixelScale(255),
            block1=HighwayBlock(layer, 1),
            norm1=nn.BatchNorm2d(CHANNELS),
            block2=HighwayBlock(layer, CHANNELS),
            norm2=nn.BatchNorm2d(CHANNELS),
            block3=HighwayBlock(layer, CHANNELS),
            norm3=nn.BatchNorm2d(CHANNELS),
            flatten=nn.Flatten(),
            dense1=dense(CHANNELS * pooled_px(side_px, 1, 1, 1) ** 2, 128),
            elu1=nn.ELU(),
            dense2=dense(128, 256),
            elu2=nn.ELU(),
            output=dense(256, class_count),
        )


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
