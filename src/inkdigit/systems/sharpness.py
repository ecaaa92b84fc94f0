"""Temperature scaling: one factor on the class scores, fitted so that their softmax is a probability."""

import math

import numpy as np
from numpy.typing import NDArray


def fit_sharpness(scores: NDArray[np.float32], truth: NDArray[np.int64]) -> float:
    """Return the factor with the least cross-entropy on `scores` (images, classes). It never changes a prediction."""
    gaps = scores.astype(np.float64) - scores.max(1, keepdims=True)
    # Platt's soft targets keep the factor finite when every image is already right.
    doubt = 1 / (len(truth) + 2)
    target = (1 - doubt) * gaps[np.arange(len(truth)), truth].mean() + doubt * gaps.mean()
    # The loss is least where the expected score equals the target's, and the expected score rises with the factor.
    low, high = -12.0, 6.0
    while high - low > 1e-4:
        middle = (low + high) / 2
        weights = np.exp(gaps * math.exp(middle))
        low, high = (middle, high) if ((weights * gaps).sum(1) / weights.sum(1)).mean() < target else (low, middle)
    return math.exp(low)
