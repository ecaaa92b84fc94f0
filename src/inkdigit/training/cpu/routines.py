"""The routines that make one pass over their data: input, pooling, batch norm, ReLU and the loss.

Activations are channels-last, as (rows, width) with a row for each pixel of each sample.
"""

import math

import numpy as np

from inkdigit.training.cpu.program import Bytes, Floats, Offsets, Words
from inkdigit.training.cpu.vectors import WIDTH, if_greater, load, splat, store

# Column sums go this many rows at a time, which stay in the first-level cache and keep float32 sums short.
SUMMED_ROWS = 32


def fetch(record: Words, records: Words, cursor: Offsets, words: int) -> None:
    """Copy the next step's record to where the other routines read it."""
    start = cursor[0] * words
    for at in range(words):
        record[at] = records[start + at]
    cursor[0] += 1


def scale_pixels(out: Floats, pixels: Bytes, mean: Floats, divisor: Floats, samples: int, area: int) -> None:
    """Set `out` to `(pixels - mean) / divisor`."""
    factor = np.float32(1) / divisor[0]
    for sample in range(samples):
        for at in range(area):
            out[sample * area + at] = (np.float32(pixels[sample * area + at]) - mean[at]) * factor


def clear(out: Floats, count: int) -> None:
    """Fill `out` with zeros."""
    for at in range(count):
        out[at] = 0


def pool(out: Floats, routes: Words, source: Floats, origins: Offsets, windows: int, width: int) -> None:
    """Keep the largest of each four rows of `source`, and in `routes` the origin of the patch that gave it."""
    for window in range(windows):
        for column in range(0, width, WIDTH):
            at = 4 * window * width + column
            best, route = load(source, at), splat(origins[4 * window])
            for corner in range(1, 4):
                other = load(source, at + corner * width)
                route = if_greater(other, best, splat(origins[4 * window + corner]), route)
                best = if_greater(other, best, other, best)
            store(out, window * width + column, best)
            store(routes, window * width + column, route)


def activate(out: Floats, line: Floats, floor: Floats, source: Floats, rows: int, width: int) -> None:
    """Set `out` to `max(source * line[0] + line[1], floor)`: a bias or batch norm, and perhaps ReLU."""
    lowest = splat(floor[0])
    for row in range(rows):
        for column in range(0, width, WIDTH):
            value = load(source, row * width + column) * load(line, column) + load(line, width + column)
            store(out, row * width + column, if_greater(lowest, value, lowest, value))


def activate_back(
    sums: Floats, gradient: Floats, line: Floats, floor: Floats, source: Floats, rows: int, width: int
) -> None:
    """Zero `gradient` where `activate` hit its floor, and add the column sums of it, and of it times `source`."""
    lowest, zero = splat(floor[0]), splat(0.0)
    for first in range(0, rows, SUMMED_ROWS):
        for column in range(0, width, WIDTH):
            scale, shift, plain, weighted = load(line, column), load(line, width + column), zero, zero
            for row in range(first, min(first + SUMMED_ROWS, rows)):
                value = load(source, row * width + column)
                passed = if_greater(value * scale + shift, lowest, load(gradient, row * width + column), zero)
                store(gradient, row * width + column, passed)
                plain, weighted = plain + passed, weighted + passed * value
            store(sums, column, load(sums, column) + plain)
            store(sums, width + column, load(sums, width + column) + weighted)


def add_moments(sums: Floats, source: Floats, rows: int, width: int) -> None:
    """Add the column sums of `source`, and of its squares, to the two rows of `sums`."""
    for first in range(0, rows, SUMMED_ROWS):
        for column in range(0, width, WIDTH):
            plain = squared = splat(0.0)
            for row in range(first, min(first + SUMMED_ROWS, rows)):
                value = load(source, row * width + column)
                plain, squared = plain + value, squared + value * value
            store(sums, column, load(sums, column) + plain)
            store(sums, width + column, load(sums, width + column) + squared)


# fmt: off
def fit_norm(
    line: Floats, moments: Floats, sums: Floats, bias: Floats, gain: Floats,
    running_mean: Floats, running_variance: Floats, epsilon_and_momentum: Floats, rows: int, width: int,
) -> None:
    """From a batch's `sums`, set the `line` that normalises it, its mean and 1 / deviation, and the running ones."""
    epsilon, momentum = epsilon_and_momentum[0], epsilon_and_momentum[1]
    for column in range(width):
        mean = sums[column] / rows
        variance = max(sums[width + column] / rows - mean * mean, 0.0)
        moments[column], moments[width + column] = mean, 1 / math.sqrt(variance + epsilon)
        line[column] = gain[column] * moments[width + column]
        line[width + column] = bias[column] - mean * line[column]
        running_mean[column] += momentum * (mean - running_mean[column])
        running_variance[column] += momentum * (variance * rows / (rows - 1) - running_variance[column])


def fit_norm_back(plane: Floats, sums: Floats, line: Floats, moments: Floats, rows: int, width: int) -> None:
    """Turn the `sums` of `activate_back` into the gradients of bias and gain, and set the `plane` of `norm_back`."""
    for column in range(width):
        mean, inverse_deviation = moments[column], moments[width + column]
        sums[width + column] = (sums[width + column] - mean * sums[column]) * inverse_deviation
        plane[column] = line[column]
        plane[width + column] = -line[column] * sums[width + column] * inverse_deviation / rows
        plane[2 * width + column] = -line[column] * sums[column] / rows - mean * plane[width + column]
# fmt: on


def norm_back(gradient: Floats, plane: Floats, source: Floats, rows: int, width: int) -> None:
    """Take `gradient` back through batch norm, to `gradient * plane[0] + source * plane[1] + plane[2]`."""
    for row in range(rows):
        for column in range(0, width, WIDTH):
            at = row * width + column
            through_moments = load(source, at) * load(plane, width + column) + load(plane, 2 * width + column)
            store(gradient, at, load(gradient, at) * load(plane, column) + through_moments)


# fmt: off
def cross_entropy(
    gradient: Floats, scores: Floats, logits: Floats, labels: Words, smoothing: Floats, class_weights: Floats,
    samples: int, classes: int, width: int, batch: int,
) -> None:
    """Set the gradient of the batch-mean loss, and add each sample's loss and hit to its two `scores`."""
    for sample in range(samples):
        row, best = sample * width, 0
        for label in range(classes):
            if logits[row + label] > logits[row + best]:
                best = label
        peak, exponentials = logits[row + best], 0.0
        for label in range(classes):
            gradient[row + label] = math.exp(logits[row + label] - peak)
            exponentials += gradient[row + label]
        loss, weight = math.log(exponentials), class_weights[labels[sample]]
        for label in range(classes):
            target = smoothing[0] / classes + (1 - smoothing[0]) * (label == labels[sample])
            loss -= target * (logits[row + label] - peak)
            gradient[row + label] = (gradient[row + label] / exponentials - target) * weight / batch
        scores[2 * sample] += weight * loss
        scores[2 * sample + 1] += best == labels[sample]
# fmt: on
