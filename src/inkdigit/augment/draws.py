"""Counter-based random numbers: a draw is a hash of what it is for, so there is no generator state to keep.

Only operators are used, so the same lines serve Python integers, int64 arrays, int64 tensors and Numba.
"""

from typing import Any, TypeVar

Integers = TypeVar("Integers", bound=Any)

WORD = 0xFFFFFFFF
# A prime near 2**32 / golden ratio. It spreads consecutive counters, and shares no factor with a smaller size.
SPREAD = 2654435761
SHUFFLE_ROUNDS = 10
# What a key is for. Stage k of an augmentation uses STAGE_STREAM + k.
ORDER_STREAM, MASK_STREAM, STAGE_STREAM = 0, 1, 2


def mix(word: Integers) -> Integers:
    """Scramble a 32-bit word, with the constants of Wellons's `lowbias32`."""
    word = ((word ^ (word >> 16)) * 0x7FEB352D) & WORD
    word = ((word ^ (word >> 15)) * 0x846CA68B) & WORD
    mixed: Integers = word ^ (word >> 16)
    return mixed


def draw(key: Any, counter: Any) -> Any:
    """Return random 32-bit word number `counter` of the stream that `key` names."""
    return mix(((counter * SPREAD) & WORD) ^ key)


def stream_key(seed: Any, stream: Any) -> Any:
    """Return the key for one use of a seed."""
    return draw(mix((seed + SPREAD) & WORD), stream + 1)


def sample_indices(seed: Any, positions: Integers, size: Any) -> Integers:
    """Return the samples that a run sees at `positions` (step * batch + place in the batch).

    Each pass visits all `size` samples once, in an order of its own. The result is `pass * size + sample`.

    >>> import numpy as np
    >>> sorted(sample_indices(7, np.arange(5, 10), 5).tolist())
    [5, 6, 7, 8, 9]
    """
    passes, place = positions // size, positions % size
    key = draw(stream_key(seed, ORDER_STREAM), passes)
    # A swap-or-not shuffle (Hoang, Morris and Rogaway, 2012) permutes any size, with no table and no retry loop.
    for turn in range(SHUFFLE_ROUNDS):
        pivot = draw(key, turn)
        place = place * SPREAD % size
        partner = (pivot - place) % size
        swap = mix((place * partner + pivot) & WORD) & 1
        place = place + swap * (partner - place)
    indices: Integers = passes * size + place
    return indices
