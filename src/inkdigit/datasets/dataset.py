"""A labelled data set, and the ways to split one."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

SIDE_PX = 28
# What is held out for testing where the data names no test images: MNIST's own proportion.
TEST_SHARE = 1 / 7
DIGEST_BYTES = 6
MNIST_FINGERPRINTS = "d18cfd466eb143ac", "a0863a96c44e5666"  # of its training and its test split

Digests = NDArray[np.uint64]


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

        Copies of one image stay together. The draw is the same for every run, so that runs can be compared and
        combined on the images held out.
        """
        if share == 0:
            return self, self.take(slice(0))
        _, firsts, which = np.unique(self.digests, return_index=True, return_inverse=True)
        originals, held = np.sort(firsts), np.zeros(len(self), bool)
        held[originals] = stratified_draw(self.labels[originals], share)
        held = held[firsts[which]]
        return self.take(~held), self.take(held)

    @cached_property
    def digests(self) -> Digests:
        """A hash of each image, the same on every machine: the top bits of a random weighted sum of its words."""
        words = np.ascontiguousarray(self.images, np.uint8).reshape(len(self), SIDE_PX**2).view("<u4")
        weights = np.random.RandomState(0).randint(2**64, size=words.shape[1], dtype=np.uint64)
        sums: Digests = np.einsum("iw,w->i", words, weights)
        return sums >> np.uint64(64 - 8 * DIGEST_BYTES)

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
    validation: Split | None = None  # if the data names none, a recipe holds its own out of `train`

    @property
    def learnt_from(self) -> list[Split]:
        """The splits that shape a model."""
        return [self.train] if self.validation is None else [self.train, self.validation]

    @property
    def is_mnist(self) -> bool:
        """Whether this is exactly MNIST, under whatever name."""
        return self.validation is None and (self.train.fingerprint, self.test.fingerprint) == MNIST_FINGERPRINTS


def stratified_draw(labels: NDArray[np.int64], share: float) -> NDArray[np.bool_]:
    """Return a mask that selects `share` of each class, and never all of one."""
    counts = np.bincount(labels)
    # Rounding the running total makes the classes' quotas add up to the rounded share of the whole.
    quotas = np.minimum(np.diff(np.rint(counts.cumsum() * share), prepend=0), counts - 1)
    # RandomState, unlike Generator, promises the same stream in every NumPy release.
    shuffled = np.random.RandomState(0).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    rank_in_class = np.arange(len(labels)) - np.repeat(counts.cumsum() - counts, counts)
    drawn = np.zeros(len(labels), bool)
    drawn[by_class] = rank_in_class < np.repeat(quotas, counts)
    return drawn
