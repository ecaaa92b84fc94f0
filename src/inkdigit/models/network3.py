"""Nielsen's Network3, as Tabik et al. (2017) train it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from inkdigit.models.optimisers import Sgd
from inkdigit.models.recipe import BuiltIn, NetworkRecipe
from inkdigit.models.registry import register

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Network3(BuiltIn):
    """The `printed` head is the paper's 640-1000. Nielsen's is 1000-1000, with dropout on its input too."""

    head: Literal["printed", "nielsen"] = "printed"

    def build(self, side_px: int, class_count: int) -> nn.Sequential:
        from torch import nn

        from inkdigit.models.layers import PixelScale, caffe_pool, named_layers, nielsen_initialised, pooled_px
        from inkdigit.models.masks import HalfDropout

        kernels_px = (5, 5) if side_px == 28 else (3, 2)
        width = 640 if self.head == "printed" else 1000
        network = named_layers(
            scale=PixelScale(256),
            conv1=nielsen_initialised(nn.Conv2d(1, 20, kernels_px[0])),
            pool1=caffe_pool(),  # Pooling commutes with ReLU, and leaves it a quarter of the work.
            relu1=nn.ReLU(),
            conv2=nielsen_initialised(nn.Conv2d(20, 40, kernels_px[1])),
            pool2=caffe_pool(),
            relu2=nn.ReLU(),
            flatten=nn.Flatten(),
            dropout0=HalfDropout() if self.head == "nielsen" else None,
            dense1=nielsen_initialised(nn.Linear(40 * pooled_px(side_px, *kernels_px) ** 2, width)),
            relu3=nn.ReLU(),
            dropout1=HalfDropout(),
            dense2=nielsen_initialised(nn.Linear(width, 1000)),
            relu4=nn.ReLU(),
            dropout2=HalfDropout(),
            output=nn.Linear(1000, class_count),
        )
        for parameter in network[-1].parameters():
            nn.init.zeros_(parameter)
        return network


NETWORK3 = register(
    NetworkRecipe(
        name="network3",
        summary="Tabik et al.: Nielsen's Network3, 10 passes at batch 10",
        network=Network3(),
        # The paper's penalty, 0.0001 over the batches in an epoch, moves a weight by under 1e-9 of itself
        # a step on MNIST. Float32 rounds that to nothing, so it is left out.
        optimiser=Sgd(0.03, decay_biases=False),
        batch_size=10,
        epochs=10,
    )
)
register(replace(NETWORK3, name="network3-long", summary="network3, 20 passes", epochs=20))
