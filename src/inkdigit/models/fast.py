"""`fast`: 99% on MNIST in a second or two."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from inkdigit.models.optimisers import AdamW, Triangle
from inkdigit.models.recipe import BuiltIn, NetworkRecipe
from inkdigit.models.registry import register

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class FastNet(BuiltIn):
    """Two convolutions and a hidden layer, all with batch norm.

    Strides cost a quarter of what pooling does. Padding would double the work, for a border that is mostly blank.
    """

    widths: tuple[int, int] = (16, 32)
    hidden: int = 128

    def build(self, side_px: int, class_count: int) -> nn.Sequential:
        from torch import nn

        from inkdigit.models.layers import PixelScale, named_layers

        first, second = self.widths
        return named_layers(
            scale=PixelScale(255),
            conv1=nn.Conv2d(1, first, 5, stride=2, bias=False),
            norm1=nn.BatchNorm2d(first),
            relu1=nn.ReLU(),
            conv2=nn.Conv2d(first, second, 3, stride=2, bias=False),
            norm2=nn.BatchNorm2d(second),
            relu2=nn.ReLU(),
            flatten=nn.Flatten(),
            dense1=nn.Linear(second * (side_px // 4 - 2) ** 2, self.hidden, bias=False),
            norm3=nn.BatchNorm1d(self.hidden),
            relu3=nn.ReLU(),
            output=nn.Linear(self.hidden, class_count),
        )


register(
    NetworkRecipe(
        name="fast",
        summary="99% on MNIST in a second or two",
        network=FastNet(),
        optimiser=AdamW(0.015, beta1=0.8, beta2=0.95, weight_decay=0.15),
        schedule=Triangle(),
        batch_size=128,
        epochs=1.25,
        min_steps=400,
        label_smoothing=0.3,
    )
)
