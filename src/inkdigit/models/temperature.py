"""Temperature scaling: one divisor of the logits, fitted so that their softmax is a probability."""

import math

import numpy as np
from numpy.typing import NDArray


def fit_temperature(logits: NDArray[np.float32], truth: NDArray[np.int64]) -> float:
    """Return the temperature with the least cross-entropy on `logits` (images, classes). It changes no prediction."""
    shifted = logits.astype(np.float64) - logits.max(1, keepdims=True)
    # Platt's soft targets keep the temperature above zero when every image is already right.
    smoothing = 1 / (len(truth) + 2)
    target = (1 - smoothing) * shifted[np.arange(len(truth)), truth].mean() + smoothing * shifted.mean()
    # The loss is least where the expected logit equals the target's, and it falls as the temperature rises.
    low, high = -6.0, 12.0
    while high - low > 1e-4:
        middle = (low + high) / 2
        weights = np.exp(shifted / math.exp(middle))
        low, high = (middle, high) if ((weights * shifted).sum(1) / weights.sum(1)).mean() > target else (low, middle)
    return math.exp(high)
