"""The LeNet-5 variant of Adate and Saxena."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from inkdigit.models.optimisers import AdamW
from inkdigit.models.recipe import BuiltIn, NetworkRecipe
from inkdigit.models.registry import register

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class LeNet5(BuiltIn):
    """LeNet-5 with ReLU, max pooling and dropout. `layer84` adds the 84 units of the 1998 network."""

    dropout: float = 0.5
    layer84: bool = False

    def build(self, side_px: int, class_count: int) -> nn.Sequential:
        from torch import nn

        from inkdigit.models.layers import PixelScale, named_layers
        from inkdigit.models.masks import Dropout

        return named_layers(
            scale=PixelScale(255),
            conv1=nn.Conv2d(1, 6, 5, padding=2),
            pool1=nn.MaxPool2d(2),
            relu1=nn.ReLU(),
            conv2=nn.Conv2d(6, 16, 5),
            pool2=nn.MaxPool2d(2),
            relu2=nn.ReLU(),
            flatten=nn.Flatten(),
            dense1=nn.Linear(16 * (side_px // 4 - 2) ** 2, 120),
            relu3=nn.ReLU(),
            dropout=Dropout(self.dropout) if self.dropout else None,
            dense2=nn.Linear(120, 84) if self.layer84 else None,
            relu4=nn.ReLU() if self.layer84 else None,
            output=nn.Linear(84 if self.layer84 else 120, class_count),
        )


register(
    NetworkRecipe(
        name="lenet5",
        summary="Adate and Saxena: LeNet-5 with affine distortion, 20 epochs",
        augment="affine",
        network=LeNet5(),
        optimiser=AdamW(0.001),
        batch_size=128,
        epochs=20,
        min_steps=1000,
    )
)
