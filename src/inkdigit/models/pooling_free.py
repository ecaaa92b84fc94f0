"""`pooling-free`: the kind of network that holds the MNIST records. It needs a GPU."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from inkdigit.augment.sets import SIDE
from inkdigit.core.errors import UsageError
from inkdigit.models.optimisers import AdamW, Triangle
from inkdigit.models.recipe import BuiltIn, NetworkRecipe
from inkdigit.models.registry import register

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class PoolingFreeNet(BuiltIn):
    """Unpadded convolutions with batch norm, after An et al. (2020). The maps shrink only by losing their borders."""

    kernel_px: int = 5
    widths: tuple[int, ...] = (32, 64, 96, 128, 160)

    def build(self, side_px: int, class_count: int) -> nn.Sequential:
        from torch import nn

        from inkdigit.models.layers import PixelScale, named_layers

        last_px = SIDE - len(self.widths) * (self.kernel_px - 1)
        if last_px < 1:
            raise UsageError(f"{len(self.widths)} convolutions of {self.kernel_px} px do not fit {SIDE} px images")
        layers: dict[str, nn.Module] = {}
        for number, (inputs, outputs) in enumerate(zip((1, *self.widths), self.widths, strict=False), start=1):
            layers[f"conv{number}"] = nn.Conv2d(inputs, outputs, self.kernel_px, bias=False)
            layers[f"norm{number}"] = nn.BatchNorm2d(outputs)
            layers[f"relu{number}"] = nn.ReLU()
        return named_layers(
            scale=PixelScale(255),
            pad=nn.ZeroPad2d((SIDE - side_px) // 2) if side_px < SIDE else None,
            **layers,
            flatten=nn.Flatten(),
            output=nn.Linear(self.widths[-1] * last_px**2, class_count, bias=False),
            output_norm=nn.BatchNorm1d(class_count),
        )


register(
    NetworkRecipe(
        name="pooling-free",
        summary="a large pooling-free network with averaged weights, for a GPU",
        network=PoolingFreeNet(),
        augment="affine-wide",
        optimiser=AdamW(0.003, weight_decay=0.05),
        schedule=Triangle(0.05),
        batch_size=256,
        epochs=100,
        average_decay=0.999,
    )
)
