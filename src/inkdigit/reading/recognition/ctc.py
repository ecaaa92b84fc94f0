"""Sums over the ways in which a run of frames can spell a text.

A track is a list with a probability for each frame. The first is the blank's, and then each of the text's symbols has
one. Fields have few frames once `squeezed`, so plain Python beats NumPy.
"""

from collections.abc import Sequence
from itertools import accumulate
from operator import add, mul

import numpy as np
from numpy.typing import NDArray

Tracks = Sequence[Sequence[float]]
_SURE_BLANK = 0.97


def squeezed(output: NDArray[np.float32]) -> NDArray[np.float32]:
    """Merge each run of frames that are all but surely blanks into one, keeping the little that symbols get."""
    is_blank = output[:, 0] > _SURE_BLANK
    starts = np.ones(len(output), bool)
    starts[1:] = ~(is_blank[1:] & is_blank[:-1])
    merged: NDArray[np.float32] = np.add.reduceat(output, starts.nonzero()[0])
    merged[:, 0] = np.maximum(0, 1 - merged[:, 1:].sum(axis=1))
    return merged


def best_path(output: NDArray[np.float32]) -> list[int]:
    """Return the label numbers that the likeliest column of each frame spells."""
    columns = output.argmax(axis=1).tolist()
    return [column - 1 for before, column in zip([0, *columns], columns, strict=False) if column and column != before]


def probability(tracks: Tracks, symbols: Sequence[object]) -> float:
    """Return the probability that the frames spell `symbols`."""
    on_symbol, in_blank = _forward(tracks, symbols)[-1]
    return on_symbol[-1] + in_blank[-1]


def symbol_probabilities(tracks: Tracks, symbols: Sequence[object]) -> list[float]:
    """Return for each symbol the probability that its own stretch of the frames spells it and nothing else."""
    table, end = _forward(tracks, symbols), len(tracks[0])
    if not any(masses[-1] for masses in table[-1]):
        return [0.0] * len(symbols)
    probabilities = []
    for place in range(len(symbols), 0, -1):
        # Walk back the likelier way: through the blank after the symbol, and then through the symbol.
        (on_symbol, in_blank), start = table[place], end
        start -= _repeats(symbols, place + 1)
        while in_blank[start] > on_symbol[start]:
            start -= 1
        arriving = _arriving(*table[place - 1], _repeats(symbols, place))
        start -= 1
        while on_symbol[start] > arriving[start]:
            start -= 1
        probabilities.append(probability((tracks[0][start:end], tracks[place][start:end]), "x"))
        end = start
    return probabilities[::-1]


def _forward(tracks: Tracks, symbols: Sequence[object]) -> list[tuple[list[float], list[float]]]:
    """For each prefix, the chance of having spelt it after 0, 1, 2... frames: on its last symbol, and in a blank."""
    blanks = tracks[0]
    table = [([0.0] * (len(blanks) + 1), list(accumulate(blanks, mul, initial=1.0)))]
    for place in range(1, len(symbols) + 1):
        on, off = 0.0, 0.0
        on_symbol, in_blank = [on], [off]
        for new, symbol, blank in zip(
            _arriving(*table[-1], _repeats(symbols, place)), tracks[place], blanks, strict=False
        ):
            on, off = (on + new) * symbol, (on + off) * blank
            on_symbol.append(on)
            in_blank.append(off)
        table.append((on_symbol, in_blank))
    return table


def _arriving(on_symbol: list[float], in_blank: list[float], repeats: bool) -> list[float]:
    """Only a repeated symbol needs a blank before it."""
    return in_blank if repeats else list(map(add, on_symbol, in_blank))


def _repeats(symbols: Sequence[object], place: int) -> bool:
    """Say whether symbol number `place`, counted from 1, is the same as the one before."""
    return 1 < place <= len(symbols) and symbols[place - 1] == symbols[place - 2]
