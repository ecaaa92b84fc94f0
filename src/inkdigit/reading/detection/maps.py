"""The detector's output: one map of each of these, at a quarter of the picture's size."""

from enum import IntEnum

STRIDE_PX = 4
SIDE_MULTIPLE_PX = 32
HEIGHT_UNIT_PX = 20.0
FARTHEST_END = 2.0  # heights; an end that is farther away is reported as this far


class Map(IntEnum):
    """The first six are logits. All but the first three have a meaning only inside a core."""

    CORE = 0  # the middle band of a number, a run of words or a mark; it spans the gaps within a spaced number
    ACROSS = 1  # a rule that parts two rows
    DOWN = 2  # a rule that parts two columns, which the teeth of a comb and squared paper do not
    NUMBER = 3  # it is a number, and not words or a mark
    MARK = 4  # it is a lone stroke, dash or cross
    PRINTED = 5
    LOG_HEIGHT = 6  # of the writing, in units of `HEIGHT_UNIT_PX`
    TO_MIDDLE = 7  # down to the middle of the writing, in its heights
    TO_START = 8
    TO_END = 9
    COS = 10  # the direction of reading
    SIN = 11
