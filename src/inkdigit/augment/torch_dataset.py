"""The training sets for a training loop of your own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from inkdigit.augment.cpu import samples
from inkdigit.augment.sets import Augmentation, named
from inkdigit.datasets import Split


class AugmentedDataset(torch.utils.data.Dataset[tuple[Tensor, int]]):
    """A PyTorch `Dataset` of (image, label). An image is (1, side, side), from 0 to 1, as `ToTensor` gives it.

    Random warps are drawn afresh each time, from PyTorch's generator, so that every epoch and every worker of a
    `DataLoader` gets its own, and `torch.manual_seed` repeats them. With a `seed`, the samples never change.
    """

    def __init__(self, split: Split, augment: str | Augmentation = "original", seed: int | None = None) -> None:
        self.split, self.seed = split, seed
        chosen = named(augment) if isinstance(augment, str) else augment
        self.augmentation = replace(chosen, redrawn=True) if seed is None else chosen

    def __len__(self) -> int:
        return self.augmentation.size(len(self.split))

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[tuple[Tensor, int]]:
        """Return a whole batch in one call, as `DataLoader` asks for it."""
        places = np.array([range(len(self))[index] for index in indices], np.int64)
        seed = int(torch.randint(2**32, ())) if self.seed is None else self.seed
        images = torch.from_numpy(samples(self.augmentation, self.split.images, places, seed))[:, None] / 255
        return list(zip(images, self.split.labels[places % len(self.split)].tolist(), strict=True))
