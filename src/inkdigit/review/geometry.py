"""Where writing lies on a page that may be turned and tilted. Points are complex numbers, x + iy, in its pixels."""

import cmath
import math
from typing import NamedTuple, Self

from inkdigit.reading.results import Box, Result

_CHARACTER_ASPECT = 0.6


class Patch(NamedTuple):
    """A rectangle that runs along the writing. Turning the page by `upright_deg` clockwise sets it level."""

    middle: complex
    width: float
    height: float
    upright_deg: float

    @classmethod
    def of(cls, row: Result) -> Self:
        """Return the rectangle whose upright bounds are the row's box."""
        assert row.box
        x, y, across, down = row.box
        middle = complex(x + across / 2, y + down / 2)
        if row.turn_deg % 180:
            across, down = down, across
        cos, sin = math.cos(math.radians(row.tilt_deg)), abs(math.sin(math.radians(row.tilt_deg)))
        both = (across + down) / (cos + sin)
        # Near 45 degrees every rectangle has square bounds, so only the text can tell its shape.
        excess = (across - down) / (cos - sin) if abs(cos - sin) > 0.05 else math.inf
        if row.tilt_deg and abs(excess) > 0.95 * both:
            aspect = _CHARACTER_ASPECT * (len(row.text) + 1)
            excess = both * (aspect - 1) / (aspect + 1)
        return cls(middle, (both + excess) / 2, (both - excess) / 2, row.turn_deg - row.tilt_deg)

    @property
    def along(self) -> complex:
        """One pixel in the direction of the writing."""
        return cmath.rect(1, -math.radians(self.upright_deg))

    def at(self, right: float, down: float) -> complex:
        """Return the point that lies so far from the middle, as one reads."""
        return self.middle + complex(right, down) * self.along

    def offset_of(self, point: complex) -> complex:
        """Return how far right of and below the middle `point` lies, as one reads."""
        return (point - self.middle) / self.along

    def corners(self) -> list[complex]:
        """Return the corners, clockwise from the top left of the writing."""
        return [self.at(x * self.width / 2, y * self.height / 2) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]

    def bounds(self) -> Box:
        """Return the smallest upright box that holds the rectangle."""
        xs, ys = zip(*((round(corner.real), round(corner.imag)) for corner in self.corners()), strict=True)
        return Box(min(xs), min(ys), max(max(xs) - min(xs), 1), max(max(ys) - min(ys), 1))

    def split(self, share: float) -> tuple[Self, Self]:
        """Return the two sides of a cut that has `share` of the width on its left."""
        left, right = share * self.width, (1 - share) * self.width
        return (
            self._replace(middle=self.at(-right / 2, 0), width=left),
            self._replace(middle=self.at(left / 2, 0), width=right),
        )

    def joined(self, other: "Patch") -> Self:
        """Return the rectangle at this one's angle that holds both."""
        offsets = [self.offset_of(corner) for corner in (*self.corners(), *other.corners())]
        xs, ys = [offset.real for offset in offsets], [offset.imag for offset in offsets]
        middle = self.at((min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2)
        return self._replace(middle=middle, width=max(xs) - min(xs), height=max(ys) - min(ys))


def edges(box: Box) -> tuple[int, int, int, int]:
    """Return the left, top, right and bottom."""
    return box.x, box.y, box.x + box.width, box.y + box.height


def overlaps(one: Box | None, other: Box | None) -> bool:
    """Return whether a third of the smaller box lies in the other: neighbours' margins often touch."""
    if one is None or other is None:
        return False
    lefts, tops, rights, bottoms = zip(edges(one), edges(other), strict=True)
    shared = max(min(rights) - max(lefts), 0) * max(min(bottoms) - max(tops), 0)
    return 3 * shared > min(one.width * one.height, other.width * other.height)
