"""CTC prefix beam search."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

# Search widths and floors. When rules reject the likeliest reading, a valid one may be far down the ranking.
NARROW = (4, 2e-3)
WIDE = (24, 1e-4)


def likeliest(
    outputs: Sequence[NDArray[np.float32]],
    labels: Sequence[str],
    width: int,
    floor: float,
    could_start: Callable[[str], bool] | None = None,
) -> list[str]:
    """Return the readings that a search of each output finds, the most probable over all of them first."""
    masses: dict[str, float] = {}
    for output in outputs:
        for text, mass in search(output, labels, width, floor, could_start).items():
            masses[text] = masses.get(text, 0.0) + mass
    return sorted(masses, key=masses.__getitem__, reverse=True)


def search(
    output: NDArray[np.float32],
    labels: Sequence[str],
    width: int,
    floor: float,
    could_start: Callable[[str], bool] | None = None,
) -> dict[str, float]:
    """Return readings with their probability, keeping about `width` prefixes and none under `floor` of the best."""
    # A state is a prefix and the column of its last frame: a repeated label needs a blank between.
    beam = {("", 0): 1.0}
    for options in _frames(output, floor):
        grown: dict[tuple[str, int], float] = {}
        least = floor * max(beam.values(), default=0.0)
        for (prefix, last), mass in beam.items():
            for probability, column in options:
                if mass * probability < least:
                    break
                text = prefix
                if column and column != last:
                    text += labels[column - 1]
                    if could_start and not could_start(text):
                        continue
                grown[text, column] = grown.get((text, column), 0.0) + mass * probability
        if len(grown) > 2 * width:
            grown = {state: grown[state] for state in sorted(grown, key=grown.__getitem__, reverse=True)[: 2 * width]}
        beam = grown
    readings: dict[str, float] = {}
    for (text, _), mass in beam.items():
        readings[text] = readings.get(text, 0.0) + mass
    return readings


def _frames(output: NDArray[np.float32], floor: float) -> list[list[tuple[float, int]]]:
    """List each frame's (probability, column) options above `floor`, the likeliest first."""
    frames: list[list[tuple[float, int]]] = [[] for _ in output]
    likely = output > floor
    rows, columns = np.nonzero(likely)
    for row, column, probability in zip(rows.tolist(), columns.tolist(), output[likely].tolist(), strict=True):
        frames[row].append((probability, column))
    return [sorted(options, reverse=True) for options in frames]
