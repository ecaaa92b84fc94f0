"""Layers with random masks. A mask is a hash of its example's key, so every engine draws the very same one."""

import math
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from inkdigit.augment.draws import draw
from inkdigit.core.errors import UsageError


class Masking:
    """A layer that masks at random in training."""

    keys: Tensor | None = None  # one for each example of the next batch

    def mask_words(self, values: Tensor, count: int) -> Tensor:
        """Return `count` random 32-bit words for each example. Without keys, PyTorch's generator supplies some."""
        keys = torch.randint(2**32, (len(values),), device=values.device) if self.keys is None else self.keys
        words: Tensor = draw(keys[:, None], torch.arange(count, device=values.device))
        return words

    def kept(self, values: Tensor, drop_rate: float) -> Tensor:
        """Return which of `values` to keep."""
        return (self.mask_words(values, values[0].numel()) >= int(drop_rate * 2**32)).view(values.shape)


def set_mask_keys(network: nn.Module, example_keys: Tensor | None) -> None:
    """Fix the masks of the next batch. The n-th masking layer takes word n of each example's stream as its key."""
    for number, layer in enumerate(layer for layer in network.modules() if isinstance(layer, Masking)):
        layer.keys = None if example_keys is None else draw(example_keys, number)


class Dropout(Masking, nn.Dropout):
    """PyTorch's dropout, which scales up what it keeps."""

    def __init__(self, rate: float) -> None:
        if not 0 <= rate < 1:
            raise UsageError("dropout must be at least 0 and below 1")
        super().__init__(rate)

    def forward(self, input: Tensor) -> Tensor:
        return input * self.kept(input, self.p) / (1 - self.p) if self.training else input


class HalfDropout(Masking, nn.Module):
    """Dropout as first published: drop half of the values in training, and halve them all afterwards."""

    def forward(self, values: Tensor) -> Tensor:
        return values * (self.kept(values, 0.5) if self.training else 0.5)


class DropConnectLayer(Masking, nn.Linear):
    """A dense layer and its ReLU. In training each example keeps its own random half of the weights and biases."""

    def __init__(self, inputs: int, outputs: int, channels: int, inference: Literal["gaussian", "mean"]) -> None:
        super().__init__(inputs, outputs)
        self.channels = channels  # of the flattened maps that come in
        self.inference = inference

    def forward(self, values: Tensor) -> Tensor:
        if self.training:
            return self._masked(values)
        mean = 0.5 * functional.linear(values, self.weight, self.bias)
        if self.inference == "mean":
            return mean.relu()
        # The expected ReLU of a normal variable, which tends to ReLU(mean) as the deviation vanishes.
        deviation = (0.5 * functional.linear(values * values, self.weight * self.weight).sqrt()).clamp(min=1e-12)
        ratio = mean / deviation
        density = torch.exp(-0.5 * ratio * ratio) / math.sqrt(2 * math.pi)
        return mean * 0.5 * (1 + torch.erf(ratio / math.sqrt(2))) + deviation * density

    def _masked(self, values: Tensor) -> Tensor:
        """Weight [j, k] is kept if bit k % 32 of word (k // 32) * outputs + j is set.

        Here k counts the inputs channels last, as the engines store them, and the bias comes after them.
        """
        weight, values = (each.unflatten(1, (self.channels, -1)).mT.flatten(1) for each in (self.weight, values))
        word_count = self.in_features // 32 + 1
        spare = 32 * word_count - self.in_features - 1
        weights = functional.pad(torch.cat([weight, self.bias[:, None]], 1), (0, spare))
        inputs = functional.pad(values, (0, spare + 1), value=1.0)
        words = self.mask_words(values, word_count * self.out_features).unflatten(1, (word_count, -1))
        octets = words.int().mT.flatten().view(torch.uint8)
        # Looking eight bits up at a time is several times faster than shifting them out.
        places = torch.arange(256, device=values.device)
        bits = (places[:, None] >> places[:8] & 1).to(weights.dtype)
        keep = functional.embedding(octets.int(), bits).view(len(values), *weights.shape)
        return torch.bmm(keep * weights, inputs.unsqueeze(2)).squeeze(2).relu()
