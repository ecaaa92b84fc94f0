"""One-against-all linear SVMs with hinge loss, over features that may be far larger than memory.

scikit-learn's LinearSVC solves the same problem, but first copies 54,210 x 4,096 features into 5 GB of its own, and
then reads them once for each class. Here a row is read from the cache file once a pass, and serves every class.
"""

import math

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.jit import kernel

TOLERANCE = 1e-3
SGD_BATCH = 10
BLOCK_ROWS = 4096

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]


def fit_dual(
    features: Floats, rows: Indices, truth: Indices, classes: int, cost: float, passes: int, rng: np.random.Generator
) -> Floats:
    """Return (classes, features + 1) weights, the bias last, by shuffled dual coordinate descent.

    `truth` has the class of each of `rows`. Stops after `passes`, or sooner once no margin is off by `TOLERANCE`.
    """
    weights = np.zeros((classes, features.shape[1]), np.float32)
    biases = np.zeros(classes, np.float32)
    multipliers = np.zeros((len(rows), classes))
    for _ in range(passes):
        if (
            _dual_pass(features, rows, truth, rng.permutation(len(rows)), cost, multipliers, weights, biases)
            < TOLERANCE
        ):
            break
    return np.column_stack([weights, biases])


def compile_solver() -> None:
    """Compile the dual solver for the cache's read-only features, so that no timing has to include it."""
    nothing = np.zeros(0, np.int64)
    fit_dual(np.frombuffer(bytes(16), np.float32).reshape(2, 2), nothing, nothing, 2, 1.0, 1, np.random.default_rng(0))


@kernel
def _dual_pass(
    features: Floats,
    rows: Indices,
    truth: Indices,
    order: Indices,
    cost: float,
    multipliers: NDArray[np.float64],
    weights: Floats,
    biases: Floats,
) -> float:
    """Set each multiplier to its best value given the others, and return the worst margin error on the way."""
    worst = 0.0
    for sample in order:
        row = features[rows[sample]]
        length_squared = np.float32(1)  # the bias is the weight of a constant feature
        for column in range(len(row)):
            length_squared += row[column] * row[column]
        for label in range(len(biases)):
            plane, score = weights[label], biases[label]
            for column in range(len(row)):
                score += plane[column] * row[column]
            sign = 1.0 if truth[sample] == label else -1.0
            old = multipliers[sample, label]
            new = min(max(old + (1 - sign * score) / length_squared, 0.0), cost)
            if new != old:
                multipliers[sample, label] = new
                worst = max(worst, abs(new - old) * length_squared)
                step = np.float32(sign * (new - old))
                biases[label] += step
                for column in range(len(row)):
                    plane[column] += step * row[column]
    return worst


def fit_sgd(
    features: Floats, rows: Indices, truth: Indices, classes: int, cost: float, passes: int, rng: np.random.Generator
) -> Floats:
    """Return weights for the same problem as `fit_dual`, by primal SGD in batches of ten."""
    weights = np.zeros((classes, features.shape[1] + 1), np.float32)
    penalty = 1 / (cost * len(rows))
    first_rate = 1 / math.sqrt(1 + max(float(features[row] @ features[row]) for row in rows))
    order = np.concatenate([rng.permutation(len(rows)) for _ in range(passes)])
    for step, start in enumerate(range(0, len(order), SGD_BATCH)):
        batch = order[start : start + SGD_BATCH]
        inputs = np.column_stack([features[rows[batch]], np.ones(len(batch), np.float32)])
        signs = np.where(truth[batch, None] == np.arange(classes), np.float32(1), np.float32(-1))
        inside_margin = signs * (inputs @ weights.T) < 1
        rate = first_rate / (1 + penalty * first_rate * step)
        weights -= rate * (penalty * weights - (signs * inside_margin).T @ inputs / len(batch))
    return weights


def margins(features: Floats, weights: Floats) -> Floats:
    """Return each row's score for each class, reading a block of rows at a time."""
    scores = np.empty((len(features), len(weights)), np.float32)
    for start in range(0, len(features), BLOCK_ROWS):
        scores[start : start + BLOCK_ROWS] = features[start : start + BLOCK_ROWS] @ weights[:, :-1].T + weights[:, -1]
    return scores
