"""Layers with random masks. A mask is a hash of its example's key, so every engine draws the very same one."""

import torch
from torch import Tensor, nn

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
