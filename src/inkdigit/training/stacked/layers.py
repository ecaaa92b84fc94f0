"""The networks of Tabik et al. as a step sees them: layers whose parameters hold every run, side by side.

Channels come last, and every width is padded to a multiple of 8, which a GPU's tensor cores need. A padded
unit has zero weights in and out. Its gradients are then zero too, and it never changes the result.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from inkdigit.augment.draws import draw
from inkdigit.models.masks import DropConnectLayer, HalfDropout
from inkdigit.training.engine import TrainingJob

ALIGNMENT = 8
WORD_BITS = 32


@dataclass(eq=False, kw_only=True)
class StackedLayer:
    """A convolution with its pooling, or a dense layer, which is a convolution over all of its input."""

    name: str
    side: int  # of the input
    kernel: int
    channels: int  # of the input, padded
    units: int  # filters or neurons, padded
    real_units: int
    mask_number: int  # how many layers below this one draw masks
    pooled: bool
    drops_weights: bool
    relu: bool
    dropout: float = 0.0
    kept_gain: float = 1.0  # what dropout multiplies the survivors by
    values: Tensor  # (runs, units * fan_in + units): a run's weights, then its biases
    velocity: Tensor  # like `values`, but with no columns if there is no momentum

    @property
    def fan_in(self) -> int:
        return self.kernel**2 * self.channels

    @property
    def convolved_side(self) -> int:
        return self.side - self.kernel + 1

    @property
    def output_side(self) -> int:
        return math.ceil(self.convolved_side / 2)

    @property
    def drop_below(self) -> int:
        """The least random word that keeps a unit."""
        return int(self.dropout * (1 << WORD_BITS))

    def split(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Return views of the weights (runs, units, fan_in) and the biases (runs, units) in a tensor like `values`."""
        return values[:, : -self.units].unflatten(1, (self.units, self.fan_in)), values[:, -self.units :]


def empty_layers(job: TrainingJob, momentum: bool) -> list[StackedLayer]:
    """Return the layers of the job's network, with room for every run and all values zero."""
    layers: list[StackedLayer] = []
    side, channels = job.side_px, 1
    for name, module in job.members[0].network.named_children():
        if isinstance(module, nn.Conv2d | nn.Linear):
            kernel = module.kernel_size[0] if isinstance(module, nn.Conv2d) else side
            units = math.ceil(len(module.weight) / ALIGNMENT) * ALIGNMENT
            values = torch.zeros(len(job.members), units * (kernel**2 * channels + 1), device=job.device)
            layer = StackedLayer(
                name=name,
                side=side,
                kernel=kernel,
                channels=channels,
                units=units,
                real_units=len(module.weight),
                mask_number=sum(below.drops_weights or below.dropout > 0 for below in layers),
                pooled=isinstance(module, nn.Conv2d),
                drops_weights=isinstance(module, DropConnectLayer),
                relu=isinstance(module, DropConnectLayer),
                values=values,
                velocity=torch.zeros_like(values if momentum else values[:, :0]),
            )
            layers.append(layer)
            side, channels = layer.output_side, units
        elif isinstance(module, nn.ReLU):
            layers[-1].relu = True
        elif isinstance(module, nn.Dropout):
            layers[-1].dropout, layers[-1].kept_gain = module.p, 1 / (1 - module.p)
        elif isinstance(module, HalfDropout):
            layers[-1].dropout = 0.5
    return layers


def forward(layer: StackedLayer, values: Tensor, inputs: Tensor, keys: Tensor) -> Tensor:
    """Return a layer's training outputs (runs, batch, side * side * units) for the parameters `values`."""
    runs, batch = inputs.shape[:2]
    weights, biases = layer.split(values)
    if layer.drops_weights:
        keep = weight_masks(layer, keys)
        terms = weights[:, None] * keep[..., : layer.fan_in]
        outputs = (terms @ inputs[..., None])[..., 0] + biases[:, None] * keep[..., layer.fan_in]
    else:
        pictures = inputs.reshape(runs, batch, layer.side, layer.side, layer.channels)
        patches = pictures.unfold(2, layer.kernel, 1).unfold(3, layer.kernel, 1).movedim(4, 6)
        outputs = torch.baddbmm(biases[:, None], patches.reshape(runs, -1, layer.fan_in), weights.mT)
    if layer.pooled:
        maps = outputs.view(runs * batch, layer.convolved_side, layer.convolved_side, layer.units).movedim(3, 1)
        outputs = functional.max_pool2d(maps, 2, ceil_mode=True).movedim(1, 3).reshape(runs, batch, -1)
    if layer.relu:
        outputs = outputs.relu()
    if layer.dropout:
        outputs = outputs * unit_masks(layer, keys) * layer.kept_gain
    return outputs


def unit_masks(layer: StackedLayer, keys: Tensor) -> Tensor:
    """Return the units that dropout keeps for each example, (runs, batch, units)."""
    words: Tensor = draw(draw(keys, layer.mask_number)[..., None], torch.arange(layer.units, device=keys.device))
    return words >= layer.drop_below


def weight_masks(layer: StackedLayer, keys: Tensor) -> Tensor:
    """Return each example's DropConnect mask, (runs, batch, units, bits). The bit after the weights' is the bias's."""
    with keys.device:
        counters = torch.arange(layer.fan_in // WORD_BITS + 1) * layer.real_units + torch.arange(layer.units)[:, None]
        words: Tensor = draw(draw(keys, layer.mask_number)[..., None, None], counters).to(torch.int32)
        return ((words[..., None] >> torch.arange(WORD_BITS, dtype=torch.int32)) & 1).flatten(3).bool()
