"""A piece of writing in its place on the flattened page."""

from typing import NamedTuple

from inkdigit.reading.detection.regions import Region
from inkdigit.reading.thresholds import LONE_DIGIT, SOLID_PRESENCE


class Grouping(NamedTuple):
    """Another way to take a number's ink: as these regions, which are its parts, or it and its neighbour as one."""

    regions: tuple[Region, ...]
    chance: float
    is_at_a_rule: bool = False


class Placed(NamedTuple):
    """A region, and its middle and size on the flattened page."""

    x: float
    y: float
    width: float
    height: float
    region: Region
    groupings: tuple[Grouping, ...] | None = None  # set once its grouping has been changed

    @property
    def left(self) -> float:
        return self.x - self.width / 2

    @property
    def right(self) -> float:
        return self.x + self.width / 2

    @property
    def is_number(self) -> bool:
        return self.region.number > 0.5

    @property
    def is_solid(self) -> bool:
        """Whether it is surely writing, and more than a stroke."""
        return self.region.presence > SOLID_PRESENCE and self.region.mark < 0.5

    @property
    def is_handwritten(self) -> bool:
        return self.region.printed < 0.5

    @property
    def is_lone_digit(self) -> bool:
        return self.is_number and self.width < LONE_DIGIT * self.height
