"""Notices images that are stored with rows and columns swapped, as EMNIST's are."""

import numpy as np
from numpy.typing import NDArray

from inkdigit.datasets import mnist

SAMPLE = 2000
LEAST_DIGITS = 5
# Correlations with MNIST's mean digits. Western digits reach up to 0.9 the right way up, and 0.25 transposed.
LEAST_LIKENESS, LEAST_LEAD = 0.5, 0.15


def is_transposed(frames: NDArray[np.uint8], labels: NDArray[np.str_]) -> bool | None:
    """Return whether the digits among `frames` are transposed, or None if they resemble Western digits neither way."""
    digits = [digit for digit in mnist.DIGITS if digit in labels]
    if len(digits) < LEAST_DIGITS:
        return None
    known = mnist.test_images().take(slice(SAMPLE))
    usual = np.stack([known.images[known.labels == int(digit)].mean(0) for digit in digits])
    means = np.stack([frames[np.flatnonzero(labels == digit)[:SAMPLE]].mean(0) for digit in digits])
    upright, transposed = _likeness(means, usual), _likeness(means.swapaxes(1, 2), usual)
    if max(upright, transposed) < LEAST_LIKENESS or abs(upright - transposed) < LEAST_LEAD:
        return None
    return transposed > upright


def _likeness(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    """Return the correlation of what sets each class apart from the others."""
    first, second = first - first.mean(0), second - second.mean(0)
    return float((first * second).sum() / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))
