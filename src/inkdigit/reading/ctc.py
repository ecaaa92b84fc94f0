"""Sums over the ways in which a run of frames can spell a text.

A frame here is a list: the probability of a gap, then of each of the text's symbols in turn. Fields have few frames
once `squeezed`, so plain Python beats NumPy.
"""

from collections.abc import Callable, Sequence
from operator import add

import numpy as np
from numpy.typing import NDArray

Frames = Sequence[Sequence[float]]
_SURE_GAP = 0.9995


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


def probability(frames: Frames, symbols: Sequence[object]) -> float:
    """Return the probability that the frames spell `symbols`."""
    return sum(_table(frames, symbols, add)[-1][-2:])


def symbol_probabilities(frames: Frames, symbols: Sequence[object]) -> list[float]:
    """Return for each symbol the probability that its own stretch of the frames spells it and nothing else."""
    table = _table(frames, symbols, max)
    if not symbols or not any(table[-1][-2:]):
        return [0.0] * len(symbols)
    stretches: list[list[Sequence[float]]] = [[] for _ in symbols]
    state = 2 * len(symbols) - (table[-1][-2] > table[-1][-1])
    for time in reversed(range(len(frames))):
        place = max(0, state - 1) // 2  # a gap belongs to the symbol before it
        stretches[place].append((frames[time][0], frames[time][place + 1]))
        earliest = state - 2 if _may_skip(symbols, state) else max(0, state - 1)
        state = max(range(earliest, state + 1), key=table[time].__getitem__)
    return [probability(stretch, "x") for stretch in stretches]


def _may_skip(symbols: Sequence[object], state: int) -> bool:
    """Odd states are symbols, even ones the gaps around them. Only a repeated symbol needs its gap."""
    return state % 2 == 1 and state > 1 and symbols[state // 2] != symbols[state // 2 - 1]


def _table(frames: Frames, symbols: Sequence[object], combine: Callable[[float, float], float]) -> list[list[float]]:
    """Return the probability of each state before the first frame and after each one."""
    skips = [_may_skip(symbols, 2 * place + 1) for place in range(len(symbols))]
    table = [[1.0] + [0.0] * (2 * len(symbols))]
    for frame in frames:
        before, gap = table[-1], frame[0]
        row = [before[0] * gap]
        for place, skip in enumerate(skips):
            state = 2 * place + 1
            arriving = combine(before[state], before[state - 1])
            row.append((combine(arriving, before[state - 2]) if skip else arriving) * frame[place + 1])
            row.append(combine(before[state + 1], before[state]) * gap)
        table.append(row)
    return table
