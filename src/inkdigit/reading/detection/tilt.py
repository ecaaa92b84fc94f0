"""How far the writing on a page slopes, up to a quarter turn."""

import cmath
import math

import numpy as np

from inkdigit.reading.detection.regions import LONG_ASPECT, Region

_MOST_PAIRS = 200


def tilt_of(regions: list[Region]) -> float:
    """Return the slope, within 45 degrees of level, by a vote of long numbers and of rows of short ones.

    A vote is a complex number at four times its angle, so that rows, columns and turned writing all agree.
    """
    long = [region for region in regions if region.width > LONG_ASPECT * region.height]
    short = [region for region in regions if region.width <= LONG_ASPECT * region.height and region.presence > 0.7]
    votes = sum(cmath.rect(one.presence * min(5.0, one.width / one.height) ** 1.5, 4 * one.angle_rad) for one in long)
    # A lone digit's own lean may be the writer's slant, so it counts little, and level is the first guess.
    votes += sum(cmath.rect(0.1, 4 * one.angle_rad) for one in short) + 0.5
    return cmath.phase(votes + 4 * _neighbours_vote(short)) / 4


def _neighbours_vote(regions: list[Region]) -> complex:
    """Vote by the way from each region to its nearest, less what scattered writing would give by chance."""
    if len(regions) < 3:
        return 0j
    places = np.array([complex(region.x, region.y) for region in regions])
    asked = np.arange(0, len(places), 1 + len(places) // _MOST_PAIRS)
    nearest = np.abs(places[asked, None] - places).argpartition(1, axis=1)[:, 1]
    first, second = np.unique(np.sort([asked, nearest], axis=0), axis=1)
    total = complex(np.exp(4j * np.angle(places[first] - places[second])).sum())
    return cmath.rect(max(0.0, abs(total) - 1.3 * math.sqrt(len(first))), cmath.phase(total))
