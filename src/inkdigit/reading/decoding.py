"""CTC prefix beam search: the most probable readings of a field, among those that keep its rules."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from inkdigit.reading.evidence import NOT_A_DIGIT, Evidence
from inkdigit.reading.rules import Rules

# Rules can reject all the likely readings, so a search under them goes wider and deeper.
_FREE_WIDTH, _FREE_FLOOR = 6, 2e-3
_RULED_WIDTH, _RULED_FLOOR = 32, 2e-5


def best_readings(evidence: Evidence, rules: Rules | None, count: int) -> list[str]:
    """Return up to `count` readings that keep `rules`, the most probable first."""
    masses: dict[str, float] = {}
    for look in evidence.looks:
        if rules:
            found = search(look, evidence.labels, _RULED_WIDTH, _RULED_FLOOR, cache(rules.could_start))
        else:
            found = search(look, evidence.labels, _FREE_WIDTH, _FREE_FLOOR)
        for text, mass in found.items():
            masses[text] = masses.get(text, 0.0) + mass
    if rules:
        masses = {text: mass for text, mass in masses.items() if NOT_A_DIGIT not in text and not rules.objection(text)}
    return sorted(masses, key=masses.__getitem__, reverse=True)[:count]


def search(
    look: NDArray[np.float32],
    labels: Sequence[str],
    width: int,
    floor: float,
    could_start: Callable[[str], bool] | None = None,
) -> dict[str, float]:
    """Return readings with their probability, keeping `width` prefixes and skipping labels at or under `floor`."""
    # A state is a prefix and the column of its last frame: a repeated label needs a gap between.
    beam = {("", 0): 1.0}
    for options in _frames(look, floor):
        grown: dict[tuple[str, int], float] = {}
        for (prefix, last), mass in beam.items():
            for column, probability in options:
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


def _frames(look: NDArray[np.float32], floor: float) -> list[list[tuple[int, float]]]:
    """List each frame's (column, probability) options, with each run of plain gaps as one frame."""
    frames: list[list[tuple[int, float]]] = [[] for _ in look]
    likely = look > floor
    rows, columns = np.nonzero(likely)
    for row, column, probability in zip(rows.tolist(), columns.tolist(), look[likely].tolist(), strict=True):
        frames[row].append((column, probability))
    merged: list[list[tuple[int, float]]] = []
    after_gap = False
    for options in frames:
        is_gap = len(options) == 1 and options[0][0] == 0
        if is_gap and after_gap:
            merged[-1] = [(0, merged[-1][0][1] * options[0][1])]
        else:
            merged.append(options)
        after_gap = is_gap
    return merged
