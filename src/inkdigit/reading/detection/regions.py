"""A stretch of writing on a page, and the views of the page in which it is measured."""

import cmath
import math
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from inkdigit.core.images import Grey
from inkdigit.reading.framing import resized
from inkdigit.reading.results import Box

LONG_ASPECT = 2.0  # writing this many times as wide as it is high shows by its shape which way it runs
_CROP_HEIGHT_PX = 96  # more detail than the recogniser uses


@dataclass(frozen=True)
class Region:
    """A tilted rectangle around a number, a word or a cell, in the pixels of a `View`."""

    x: float  # of the middle
    y: float
    width: float
    height: float
    angle_rad: float = 0.0
    presence: float = 1.0  # how sure the detector is that this is writing
    numberness: float = 1.0  # and that it is a number and not a word
    is_cut_off: bool = False  # by the edge of the picture

    @property
    def left(self) -> float:
        return self.x - self.width / 2

    @property
    def right(self) -> float:
        return self.x + self.width / 2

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
        return replace(self, width=self.width + 2 * dx, height=self.height + 2 * dy)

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
        wider = replace(wider, is_cut_off=self.is_cut_off or other.is_cut_off)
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

    def cut(self, region: Region, scale: float | None = None) -> Grey:
        """Return the region's pixels, upright. By default large writing is reduced to what is needed."""
        scale = scale or min(1.0, _CROP_HEIGHT_PX / region.height)
        size = max(1, round(scale * region.width)), max(1, round(scale * region.height))
        box = self.box(region)
        patch = self.grey[box.y : box.y + box.height, box.x : box.x + box.width]
        if not self.angle_rad and region is self.whole:
            return resized(patch, *size)
        # Reduce first and turn after, since a warp that reduces drops thin strokes.
        small = resized(patch, max(1, round(scale * box.width)), max(1, round(scale * box.height)))
        corners = (self._corners(region)[:3] - box[:2]) * small.shape[::-1] / box[2:] - 0.5
        upright = np.array([(0, 0), (size[0], 0), size]) - 0.5
        matrix = cv2.getAffineTransform(corners.astype(np.float32), upright.astype(np.float32))
        return np.asarray(cv2.warpAffine(small, matrix, size, borderMode=cv2.BORDER_REPLICATE))

    def box(self, region: Region) -> Box:
        """Return the region's bounds in the page's own pixels."""
        corners, size = self._corners(region), np.array(self.grey.shape[::-1])
        first = np.floor(corners.min(axis=0) + 1e-6).clip(0, size - 1)
        last = np.ceil(corners.max(axis=0) - 1e-6).clip(first + 1, size)
        return Box(*map(int, first), *map(int, last - first))

    def _corners(self, region: Region) -> NDArray[np.float64]:
        """Clockwise from the top left of the writing, in the page's own pixels."""
        spokes = np.array((-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j))
        in_view = (spokes.real * region.width + 1j * spokes.imag * region.height) / 2 * np.exp(1j * region.angle_rad)
        in_view += complex(region.x - self.width / 2, region.y - self.height / 2)
        on_page = in_view * np.exp(1j * self.angle_rad) + complex(*self.grey.shape[::-1]) / 2
        return np.stack([on_page.real, on_page.imag], axis=1)
