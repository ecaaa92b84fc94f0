"""A labelled data set, and the ways to split one."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

SIDE_PX = 28


@dataclass(frozen=True, eq=False)
class Split:
    """Images (N, 28, 28), white ink on black, and for each the index of its class."""

    images: NDArray[np.uint8]
    labels: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, which: slice | NDArray[np.integer] | NDArray[np.bool_]) -> Self:
        """Return the images that a slice, indices or a mask select."""
        return type(self)(self.images[which], self.labels[which])

    def hold_out(self, share: float) -> tuple[Self, Self]:
        """Return (kept, held out), with `share` of every class held out and at least one image of it kept.

        The draw is the same for every run, so that runs can be compared and combined on the images held out.
        """
        if share == 0:
            return self, self.take(slice(0))
        counts = np.bincount(self.labels)
        # Rounding the running total makes the classes' quotas add up to the rounded share of the whole.
        quotas = np.minimum(np.diff(np.rint(counts.cumsum() * share), prepend=0), counts - 1)
        # RandomState, unlike Generator, promises the same stream in every NumPy release.
        shuffled = np.random.RandomState(0).permutation(len(self))
        by_class = shuffled[np.argsort(self.labels[shuffled], kind="stable")]
        rank_in_class = np.arange(len(self)) - np.repeat(counts.cumsum() - counts, counts)
        held = np.zeros(len(self), bool)
        held[by_class] = rank_in_class < np.repeat(quotas, counts)
        return self.take(~held), self.take(held)

    @cached_property
    def fingerprint(self) -> str:
        """A short digest of the images and labels."""
        digest = hashlib.sha256(np.ascontiguousarray(self.images).data)
        digest.update(self.labels.astype("<i8").tobytes())
        return digest.hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training and test images. `classes[label]` is the name of a label."""

    name: str
    classes: tuple[str, ...]
    train: Split
    test: Split
    western_digits: bool = False  # known to hold the digits 0 to 9 as the shipped reader knows them
