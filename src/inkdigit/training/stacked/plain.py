"""The stacked step in ordinary PyTorch. It runs anywhere, and defines what the Triton kernels must compute."""

import torch
from torch import Tensor
from torch.nn import functional

from inkdigit.augment.draws import draw
from inkdigit.training.stacked.layers import WORD_BITS, Layer, SgdStep

# Runs are taken in groups whose largest tensor has about this many values, so that a big stack fits a small GPU.
GROUP_VALUES = 2**27


class PlainStep(SgdStep):
    """One step of every run, by batched matrix products and autograd."""

    def __call__(self, images: Tensor, labels: Tensor, keys: Tensor, settings: Tensor) -> None:
        """Take one step."""
        widest = max(
            layer.fan_in * (layer.units if layer.drops_weights else layer.convolved_side**2) for layer in self.layers
        )
        count = max(1, GROUP_VALUES // (self.batch * widest))
        for first in range(0, self.runs, count):
            runs = slice(first, first + count)
            gradients = self._gradients(runs, images[runs], labels[runs], keys[runs])
            for layer, gradient in zip(self.layers, gradients, strict=True):
                values = layer.values[runs]
                parts = zip(layer.split(gradient), layer.split(values), settings.view(2, 2), strict=True)
                for change, old, (rate, decay) in parts:
                    change.addcmul_(old, decay).mul_(rate)
                values -= layer.velocity[runs].mul_(self.sgd.momentum).add_(gradient) if self.sgd.momentum else gradient

    def _gradients(self, runs: slice, flowing: Tensor, labels: Tensor, keys: Tensor) -> tuple[Tensor, ...]:
        leaves = [layer.values[runs].detach().requires_grad_() for layer in self.layers]
        smoothing = self.job.recipe.label_smoothing
        with torch.enable_grad():
            for layer, values in zip(self.layers, leaves, strict=True):
                flowing = forward(layer, values.to(self.dtype), flowing, keys)
            logits = flowing[..., : self.job.class_count].transpose(1, 2).float()
            losses = functional.cross_entropy(logits, labels, reduction="none", label_smoothing=smoothing)
            self.tallies[runs].add_(torch.stack([losses.detach(), logits.argmax(1) == labels], dim=2))
            return torch.autograd.grad(losses.mean(1).sum(), leaves)


def forward(layer: Layer, values: Tensor, inputs: Tensor, keys: Tensor) -> Tensor:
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


def unit_masks(layer: Layer, keys: Tensor) -> Tensor:
    """Return the units that dropout keeps for each example, (runs, batch, units)."""
    words: Tensor = draw(draw(keys, layer.mask_number)[..., None], torch.arange(layer.units, device=keys.device))
    return words >= layer.drop_below


def weight_masks(layer: Layer, keys: Tensor) -> Tensor:
    """Return each example's DropConnect mask, (runs, batch, units, bits). The bit after the weights' is the bias's."""
    with keys.device:
        counters = torch.arange(layer.fan_in // WORD_BITS + 1) * layer.real_units + torch.arange(layer.units)[:, None]
        words: Tensor = draw(draw(keys, layer.mask_number)[..., None, None], counters).to(torch.int32)
        return ((words[..., None] >> torch.arange(WORD_BITS, dtype=torch.int32)) & 1).flatten(3).bool()
