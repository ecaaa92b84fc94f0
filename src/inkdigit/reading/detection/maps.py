"""The detector's output: one map of each of these, at a quarter of the picture's size."""

from enum import IntEnum

STRIDE_PX = 4
SIDE_MULTIPLE_PX = 32
FARTHEST_END = 2.0  # heights; an end that is farther away is reported as this far


class Map(IntEnum):
    """All but CORE and CELL have a meaning only inside a core."""

    CORE = 0  # log-odds of being on the middle band of a number or word
    CELL = 1  # log-odds of being well inside a table's cell
    NUMBER = 2  # log-odds that it is a number and not a word
    LOG_HEIGHT = 3  # of the writing, in units of 20 pixels
    TO_MIDDLE = 4  # down to the middle of the writing, in its heights
    TO_START = 5
    TO_END = 6
    COS = 7  # the direction of reading
    SIN = 8


HEIGHT_UNIT_PX = 20.0
