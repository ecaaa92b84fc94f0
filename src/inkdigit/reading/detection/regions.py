"""A stretch of writing on a page, and the views of the page in which it is measured."""

import cmath
import math
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from inkdigit.core.images import Grey
from inkdigit.reading.framing import resized
from inkdigit.reading.results import Box

LONG_ASPECT = 2.0  # writing this many times as wide as it is high shows by its shape which way it runs
_CROP_HEIGHT_PX = 96  # more detail than the recogniser uses


@dataclass(frozen=True)
class Region:
    """A tilted rectangle around a number, a run of words, a mark or a cell, in the pixels of a `View`."""

    x: float  # of the middle
    y: float
    width: float
    height: float
    angle_rad: float = 0.0
    presence: float = 1.0  # how sure the detector is that this is writing
    number: float = 1.0  # the chance that it is a number, and not words or a mark
    mark: float = 0.0  # that it is a lone stroke, dash or cross
    printed: float = 0.0

    @property
    def left(self) -> float:
        return self.x - self.width / 2

    @property
    def right(self) -> float:
        return self.x + self.width / 2

    @property
    def corners(self) -> list[complex]:
        """The corners as x + iy, clockwise from the top left of the writing."""
        middle, heading = complex(self.x, self.y), cmath.rect(0.5, self.angle_rad)
        return [
            middle + heading * complex(x * self.width, y * self.height) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))
        ]

    def covers(self, other: "Region") -> bool:
        """Say whether the middle of `other` lies within this one."""
        dx, dy = other.x - self.x, other.y - self.y
        cos, sin = math.cos(self.angle_rad), math.sin(self.angle_rad)
        return abs(dx * cos + dy * sin) < self.width / 2 and abs(dy * cos - dx * sin) < self.height / 2

    def overlaps(self, other: "Region") -> bool:
        """Say whether the two share more than their fringes."""
        offset = complex(other.x - self.x, other.y - self.y) * cmath.rect(1, -self.angle_rad)
        reach = self.width + other.width - 0.4 * min(self.width, other.width)
        return abs(offset.real) < reach / 2 and abs(offset.imag) < 0.4 * (self.height + other.height)

    def grown(self, dx: float, dy: float) -> Self:
        """Add a margin on every side."""
        return self._with(self.x, self.y, self.width + 2 * dx, self.height + 2 * dy)

    def between(self, left: float, right: float) -> Self:
        """Return this line of writing from `left` to `right`, which may cut it short or run on."""
        x = (left + right) / 2
        return self._with(x, self.y + math.tan(self.angle_rad) * (x - self.x), right - left, self.height)

    def _with(self, x: float, y: float, width: float, height: float) -> Self:
        """A page takes thousands of these, and `replace` is five times slower."""
        return type(self)(x, y, width, height, self.angle_rad, self.presence, self.number, self.mark, self.printed)

    def lying_at(self, angle_rad: float) -> Self:
        """Return the same patch of paper as a rectangle at about this angle, whichever way it was thought to run."""
        if round((self.angle_rad - angle_rad) / (math.pi / 2)) % 2:
            return replace(self, width=self.height, height=self.width, angle_rad=angle_rad)
        return replace(self, angle_rad=angle_rad)

    def joined(self, other: Self) -> Self:
        """Return the region that runs from this one on over `other`."""
        left, right = min(self.left, other.left), max(self.right, other.right)
        slope = math.tan(self.angle_rad)
        middles = [part.y + slope * ((left + right) / 2 - part.x) for part in (self, other)]
        top = min(middles[0] - self.height / 2, middles[1] - other.height / 2)
        bottom = max(middles[0] + self.height / 2, middles[1] + other.height / 2)
        wider = max(self, other, key=lambda part: part.width)
        return replace(wider, x=(left + right) / 2, y=(top + bottom) / 2, width=right - left, height=bottom - top)


class View:
    """A page turned about its middle so that writing which ran at `angle_rad` (clockwise) runs left to right."""

    def __init__(self, grey: Grey, angle_rad: float = 0.0) -> None:
        self.grey, self.angle_rad = grey, angle_rad
        height, width = grey.shape
        cos, sin = math.cos(angle_rad), math.sin(angle_rad)
        self.width, self.height = abs(cos) * width + abs(sin) * height, abs(sin) * width + abs(cos) * height
        self.whole = Region(self.width / 2, self.height / 2, self.width, self.height)

    @property
    def turn_deg(self) -> int:
        """The quarter turn, clockwise, that comes nearest to setting the page upright."""
        return -90 * round(self.angle_rad / (math.pi / 2)) % 360

    def tilt_deg(self, region: Region) -> float:
        """Return how far the region slopes clockwise on the page, once the page has had its quarter turn."""
        return round((math.degrees(self.angle_rad + region.angle_rad) + self.turn_deg + 180) % 360 - 180, 1) + 0.0

    def cut(self, region: Region, scale: float | None = None) -> Grey:
        """Return the region's pixels, upright. By default large writing is reduced to what is needed."""
        scale = scale or min(1.0, _CROP_HEIGHT_PX / region.height)
        size = max(1, round(scale * region.width)), max(1, round(scale * region.height))
        x, y, width, height = self.box(region)
        patch = self.grey[y : y + height, x : x + width]
        if not self.angle_rad and region is self.whole:
            return resized(patch, *size)
        # Reduce first and turn after, since a warp that reduces drops thin strokes.
        small = resized(patch, max(1, round(scale * width)), max(1, round(scale * height))) if scale != 1 else patch
        first, second, _, fourth = (
            complex((at.real - x) * small.shape[1] / width, (at.imag - y) * small.shape[0] / height)
            for at in self._corners(region)
        )
        across, down = (second - first) / size[0], (fourth - first) / size[1]
        origin = first + (across + down - 1 - 1j) / 2
        matrix = np.array([(across.real, down.real, origin.real), (across.imag, down.imag, origin.imag)])
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
        return np.asarray(cv2.warpAffine(small, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE))

    def box(self, region: Region) -> Box:
        """Return the region's bounds in the page's own pixels."""
        corners, bounds = self._corners(region), []
        for places, side in zip(
            ([at.real for at in corners], [at.imag for at in corners]), self.grey.shape[::-1], strict=True
        ):
            first = min(max(math.floor(min(places) + 1e-6), 0), side - 1)
            bounds.append((first, min(max(math.ceil(max(places) - 1e-6), first + 1), side) - first))
        (x, width), (y, height) = bounds
        return Box(x, y, width, height)

    def _corners(self, region: Region) -> list[complex]:
        """Return the region's corners in the page's own pixels."""
        turn, middle = cmath.rect(1, self.angle_rad), complex(*self.grey.shape[::-1]) / 2
        return [middle + turn * (corner - complex(self.width, self.height) / 2) for corner in region.corners]
