"""Cleans up the detector's regions before they are arranged."""

import math
from statistics import fmean

import numpy as np

from inkdigit.reading.detection.regions import Region
from inkdigit.reading.thresholds import CLEAR_PRESENCE, CORE, OVERLAP, SURE_KIND


def tidied(regions: list[Region]) -> list[Region]:
    """Join the pieces of level writing whose core came out broken, and drop doubles and specks."""
    numbers = [one for one in regions if one.presence > CLEAR_PRESENCE and one.number > 0.5]
    usual = fmean([one.height for one in numbers], [one.width for one in numbers]) if numbers else 0
    regions = [one for one in regions if one.presence > CLEAR_PRESENCE or max(one.height, one.width) > 0.3 * usual]
    regions.sort(key=lambda one: -(one.presence**2) * one.width)
    x, y, width, height = np.array([(one.x, one.y, one.width, one.height) for one in regions]).reshape(-1, 4).T
    is_kept = np.ones(len(regions), bool)
    for index, one in enumerate(regions):
        if is_kept[index]:
            is_near = (2 * abs(x - one.x) < width + one.width) & (2 * abs(y - one.y) < height + one.height) & is_kept
            for other in (np.flatnonzero(is_near[index + 1 :]) + index + 1).tolist():
                if united := _united(regions[index], regions[other]):
                    regions[index], is_kept[other] = united, False
    return [one for one, kept in zip(regions, is_kept, strict=True) if kept]


def _united(main: Region, other: Region) -> Region | None:
    """Return one region for two that overlap, unless they are two things."""
    step = abs(other.y - main.y - math.tan(main.angle_rad) * (other.x - main.x))
    across = min(main.right, other.right) - max(main.left, other.left)
    down = min((main.height + other.height) / 2 - step, main.height, other.height)
    covered = across * down / min(main.width * main.height, other.width * other.height)
    is_level = step < 0.4 * main.height and other.height > 0.6 * main.height
    is_weak = other.presence < min(CLEAR_PRESENCE, main.presence - 0.15)
    if main.number > 0.5 and other.number > 0.5 and is_level and other.presence > CORE:
        is_alike = abs(main.printed - other.printed) < SURE_KIND
        if covered > 0.5 or (is_alike and across > OVERLAP * main.height):
            return main.joined(other)
    # Words swallow no number, since the box of a long line may reach over one.
    if other.number > 0.5 > main.number and other.presence > CLEAR_PRESENCE:
        return None
    return main if covered > (0.25 if is_weak else 0.6) else None
