"""Sums over the ways in which a run of frames can spell a text.

A track is a list with a probability for each frame. The first is the gap's, and then each of the text's symbols has
one. Fields have few frames once `squeezed`, so plain Python beats NumPy.
"""

from collections.abc import Sequence
from itertools import accumulate
from operator import add, mul

import numpy as np
from numpy.typing import NDArray

Tracks = Sequence[Sequence[float]]
_SURE_GAP = 0.998


def squeezed(look: NDArray[np.float32]) -> NDArray[np.float32]:
    """Merge each run of frames that are all but surely gaps into one, keeping the little that they give to symbols."""
    is_gap = look[:, 0] > _SURE_GAP
    starts = np.ones(len(look), bool)
    starts[1:] = ~(is_gap[1:] & is_gap[:-1])
    merged: NDArray[np.float32] = np.add.reduceat(look, starts.nonzero()[0])
    merged[:, 0] = np.maximum(0, 1 - merged[:, 1:].sum(axis=1))
    return merged


def best_path(look: NDArray[np.float32]) -> list[int]:
    """Return the label numbers that the likeliest column of each frame spells."""
    columns = look.argmax(axis=1).tolist()
    return [column - 1 for before, column in zip([0, *columns], columns, strict=False) if column and column != before]


def probability(tracks: Tracks, symbols: Sequence[object]) -> float:
    """Return the probability that the frames spell `symbols`."""
    on_symbol, in_gap = _forward(tracks, symbols)[-1]
    return on_symbol[-1] + in_gap[-1]


def symbol_probabilities(tracks: Tracks, symbols: Sequence[object]) -> list[float]:
    """Return for each symbol the probability that its own stretch of the frames spells it and nothing else."""
    table, end = _forward(tracks, symbols), len(tracks[0])
    if not any(masses[-1] for masses in table[-1]):
        return [0.0] * len(symbols)
    probabilities = []
    for place in range(len(symbols), 0, -1):
        # Walk back the likelier way: through the gap after the symbol, and then through the symbol.
        (on_symbol, in_gap), start = table[place], end
        start -= _repeats(symbols, place + 1)
        while in_gap[start] > on_symbol[start]:
            start -= 1
        arriving = _arriving(*table[place - 1], _repeats(symbols, place))
        start -= 1
        while on_symbol[start] > arriving[start]:
            start -= 1
        probabilities.append(probability((tracks[0][start:end], tracks[place][start:end]), "x"))
        end = start
    return probabilities[::-1]


def _forward(tracks: Tracks, symbols: Sequence[object]) -> list[tuple[list[float], list[float]]]:
    """For each prefix, the chance of having spelt it after 0, 1, 2... frames: on its last symbol, and in a gap."""
    gaps = tracks[0]
    table = [([0.0] * (len(gaps) + 1), list(accumulate(gaps, mul, initial=1.0)))]
    for place in range(1, len(symbols) + 1):
        on, off = 0.0, 0.0
        on_symbol, in_gap = [on], [off]
        for new, symbol, gap in zip(_arriving(*table[-1], _repeats(symbols, place)), tracks[place], gaps, strict=False):
            on, off = (on + new) * symbol, (on + off) * gap
            on_symbol.append(on)
            in_gap.append(off)
        table.append((on_symbol, in_gap))
    return table


def _arriving(on_symbol: list[float], in_gap: list[float], repeats: bool) -> list[float]:
    """Only a repeated symbol needs a gap before it."""
    return in_gap if repeats else list(map(add, on_symbol, in_gap))


def _repeats(symbols: Sequence[object], place: int) -> bool:
    """Say whether symbol number `place`, counted from 1, is the same as the one before."""
    return 1 < place <= len(symbols) and symbols[place - 1] == symbols[place - 2]
