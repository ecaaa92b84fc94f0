"""Arranges what the detector found: joins pieces, assigns cells, sets reading order, and tells crops from pages."""

import cmath
import math
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from inkdigit.reading.detector import Findings
from inkdigit.reading.regions import Region, View
from inkdigit.reading.tables import Cell, find_cells

SURELY_A_WORD = 0.05  # numberness
_NO_GAP = 0.3  # heights; numbers this close are one


class Spot(NamedTuple):
    """A place to read: some writing with a margin around it, or a cell in which none was found."""

    region: Region
    cell: Cell | None = None
    is_empty_cell: bool = False


def arrange(findings: Findings) -> list[list[Spot]]:
    """Return the spots of an upright view, line by line."""
    tilt = cmath.phase(findings.direction)
    cells = find_cells(findings.cell_map, findings.cell_scale, tilt)
    # One short number says little about its own tilt.
    regions = [
        region
        if region.width > 2.5 * region.height and abs(region.angle_rad - tilt) < 0.5
        else replace(region, angle_rad=tilt)
        for region in findings.regions
    ]
    rows, loose, unused = defaultdict(list), [], set(cells)
    for region in regions:
        if cell := next((cell for cell in cells if cell.region.covers(region)), None):
            rows[cell.table, cell.row].append(Spot(region, cell))
            unused.discard(cell)
        else:
            loose.append(Spot(region))
    for cell in unused:
        rows[cell.table, cell.row].append(Spot(cell.region, cell, is_empty_cell=True))
    lines = [sorted(line, key=lambda spot: spot.region.x) for line in (*rows.values(), *_lines(loose, tilt))]
    lines.sort(key=lambda line: fmean(spot.region.y - math.tan(tilt) * spot.region.x for spot in line))
    return [_with_margins(_joined(line)) for line in lines]


def is_one_field(view: View, findings: Findings) -> bool:
    """Say whether a picture is a cropped field, which is best read whole."""
    if view.height > 300 and view.width < 2.5 * view.height:
        return False
    # Scraps of the lines above and below are no reason to call a crop a page.
    regions = [region for region in findings.regions if 0.17 < region.y / view.height < 0.83 and region.presence > 0.7]
    if not regions:
        return not findings.regions or view.height < 64
    tallest = max(region.height for region in regions)
    if tallest < 0.2 * view.height or len(_lines([Spot(region) for region in regions], 0.0)) > 1:
        return False
    if len(regions) == 1:
        return True
    regions.sort(key=lambda region: region.x)
    far_apart = any(later.left - earlier.right > 1.3 * tallest for earlier, later in pairwise(regions))
    only_lone_digits = all(region.width < 1.1 * region.height for region in regions)
    has_a_word = any(region.numberness < SURELY_A_WORD and region.width > tallest for region in regions)
    return not has_a_word and (only_lone_digits or not far_apart)


def _lines(spots: list[Spot], tilt: float) -> list[list[Spot]]:
    """Chain spots from left to right, each to the line whose end it best continues."""
    lines: list[list[Spot]] = []

    def misfit(line: list[Spot], region: Region) -> float:
        last = line[-1].region
        run = region.x - last.x
        step = abs(region.y - last.y - math.tan(tilt) * run)
        height = (last.height + region.height) / 2
        return step / (0.6 * height + min(0.08 * max(0.0, region.left - last.right), 0.3 * height))

    for spot in sorted(spots, key=lambda spot: spot.region.x):
        fit, best = min(((misfit(line, spot.region), number) for number, line in enumerate(lines)), default=(1, 0))
        if fit < 1:
            lines[best].append(spot)
        else:
            lines.append([spot])
    return lines


def _joined(line: list[Spot]) -> list[Spot]:
    """Join the pieces of a number whose core came out broken."""
    spots = line[:1]
    for spot in line[1:]:
        last, region = spots[-1].region, spot.region
        height = max(last.height, region.height)
        touching = region.left - last.right < _NO_GAP * height and abs(region.y - last.y) < 0.6 * height
        if touching and spot.cell == spots[-1].cell and min(last.numberness, region.numberness) > 0.3:
            spots[-1] = spot._replace(region=last.joined(region))
        else:
            spots.append(spot)
    return spots


def _with_margins(line: list[Spot]) -> list[Spot]:
    """Leave room for a sign or a stroke that the detector cut off, but stop short of the neighbours."""
    spots = []
    for place, spot in enumerate(line):
        region = spot.region
        if not spot.is_empty_cell:
            before = after = 0.4 * region.height
            if place > 0:
                before = min(before, max(0.12 * region.height, 0.6 * (region.left - line[place - 1].region.right)))
            if place + 1 < len(line):
                after = min(after, max(0.12 * region.height, 0.6 * (line[place + 1].region.left - region.right)))
            region = replace(
                region.grown((before + after) / 2, 0.22 * region.height), x=region.x + (after - before) / 2
            )
        spots.append(spot._replace(region=region))
    return spots
