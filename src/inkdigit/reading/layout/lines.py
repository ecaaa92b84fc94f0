"""Arranges what the detector found: joins pieces, assigns cells, sets reading order, and tells crops from pages."""

import math
from dataclasses import replace
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from inkdigit.reading.detection.detector import Findings
from inkdigit.reading.detection.regions import Region, View
from inkdigit.reading.detection.tilt import tilt_of
from inkdigit.reading.layout.tables import Cell, find_cells, without_squared_paper

SURELY_A_WORD = 0.05  # numberness
# Gaps, in heights of the writing: within any number, within a spaced-out one, and too narrow to part two for sure.
_TIGHT_GAP, _SPACED_GAP, _DOUBTFUL_GAP = 0.35, 1.15, 0.6


class Spot(NamedTuple):
    """A place to read: some writing with a margin around it, or a cell in which none was found."""

    region: Region
    cell: Cell | None = None
    is_empty_cell: bool = False
    is_crowded: bool = False  # it may be a part of one number with its neighbour


def arrange(findings: Findings) -> list[list[Spot]]:
    """Return the spots of an upright view, line by line."""
    tilt = tilt_of(findings.regions)
    # One short number says little about its own tilt.
    regions = [
        region if region.width > 2.5 * region.height and abs(region.angle_rad - tilt) < 0.5 else region.lying_at(tilt)
        for region in without_specks(findings.regions)
    ]
    cells = without_squared_paper(find_cells(findings.cell_map, findings.cell_scale, tilt), regions)
    spots = [spot for region in regions for spot in _in_cells(region, cells)]
    used = {spot.cell for spot in spots}
    for cell in cells:
        if cell not in used and not any(region.covers(cell.region) for region in regions):
            spots.append(Spot(cell.region, cell, is_empty_cell=True))
    lines = _lines(spots, tilt)
    lines.sort(key=lambda line: fmean(spot.region.y - math.tan(tilt) * spot.region.x for spot in line))
    return [_with_margins(_joined(line)) for line in lines]


def mindful_of_edges(view: View, findings: Findings) -> Findings:
    """At the picture's edge, doubtful ink is most often clutter, and a number may have lost digits."""
    height, width = view.grey.shape
    regions = []
    for region in findings.regions:
        box = view.box(region)
        if box.x > 0 and box.y > 0 and box.x + box.width < width and box.y + box.height < height:
            regions.append(region)
        elif region.numberness > 0.85 or region.presence > 0.97:
            regions.append(replace(region, is_cut_off=True))
    return replace(findings, regions=regions)


def without_specks(regions: list[Region]) -> list[Region]:
    """Drop faint detections that lie on clear ones or are far smaller, and lone marks far smaller than the numbers."""
    clear = [region for region in regions if region.presence > 0.85]
    regions = [one for one in regions if one.presence > 0.6 or not any(map(one.overlaps, clear))]
    smallest = min((region.height for region in clear), default=0)
    numbers = [region for region in clear if region.numberness > 0.5]
    usual = fmean([one.height for one in numbers], [one.width for one in numbers]) if numbers else 0
    return [one for one in regions if one.height > 0.55 * smallest and max(one.height, one.width) > 0.3 * usual]


def _in_cells(region: Region, cells: list[Cell]) -> list[Spot]:
    """Give writing its cell. Digits that sit one to a cell are parted at the walls, however close they are."""
    reach = region.grown(0, 0.3 * region.height)
    spanned = [cell for cell in cells if reach.covers(cell.region) and cell.region.height > 0.9 * region.height]
    if len(spanned) < 2 or region.numberness < 0.3:
        return [Spot(region, next((cell for cell in cells if cell.region.covers(region)), None))]
    spots = []
    for cell in spanned:
        inside = cell.region.grown(-0.12 * cell.region.width, 0)
        left, right = max(region.left, inside.left), min(region.right, inside.right)
        y = region.y + math.tan(region.angle_rad) * (inside.x - region.x)
        spots.append(Spot(replace(region, x=(left + right) / 2, y=y, width=right - left), cell))
    return spots


def is_one_field(view: View, findings: Findings) -> bool:
    """Say whether a picture is a cropped field, which is best read whole."""
    if view.height > 300 and view.width < 2.5 * view.height:
        return False
    # Scraps of the lines above and below are no reason to call a crop a page.
    clear = [region for region in without_specks(findings.regions) if region.presence > 0.6]
    regions = [region for region in clear if 0.17 < region.y / view.height < 0.83]
    if not regions:
        return not clear or view.height < 64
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
    ends: list[Region] = []

    def misfit(last: Region, region: Region) -> float:
        step = abs(region.y - last.y - math.tan(tilt) * (region.x - last.x))
        height = (last.height + region.height) / 2
        return step / (0.6 * height + min(0.08 * max(0.0, region.left - last.right), 0.3 * height))

    for spot in sorted(spots, key=lambda spot: spot.region.x):
        place = spot.region
        if spot.cell:  # a row is a line, wherever in its cell each number sits
            place = replace(place, y=spot.cell.region.y, height=0.65 * spot.cell.region.height)
        fit, best = min(((misfit(last, place), number) for number, last in enumerate(ends)), default=(1, 0))
        if fit < 1:
            lines[best].append(spot)
            ends[best] = place
        else:
            lines.append([spot])
            ends.append(place)
    return lines


def _joined(line: list[Spot]) -> list[Spot]:
    """Join the pieces of a number whose core came out broken, or whose digits stand evenly apart."""
    spots, allowed = line[:1], _TIGHT_GAP
    for earlier, spot in pairwise(line):
        last, region = earlier.region, spot.region
        height = max(last.height, region.height)
        gap = (region.left - spots[-1].region.right) / height
        alike = spot.cell == earlier.cell and min(last.numberness, region.numberness) > 0.3
        alike = alike and abs(region.y - last.y - math.tan(last.angle_rad) * (region.x - last.x)) < 0.6 * height
        # Doubtful ink that runs off the picture, such as a thumb, must not take a clear number down with it.
        alike = alike and not any(part.is_cut_off and part.presence < 0.8 for part in (last, region))
        lone = sum(part.width < 1.05 * height for part in (last, region))
        if alike and gap < max(allowed, (_TIGHT_GAP, _DOUBTFUL_GAP, _SPACED_GAP)[lone]):
            spots[-1] = spots[-1]._replace(region=spots[-1].region.joined(region))
            allowed = min(_SPACED_GAP, max(allowed, 1.4 * gap))
            continue
        if alike and gap < (_SPACED_GAP if lone else _DOUBTFUL_GAP):
            spots[-1], spot = spots[-1]._replace(is_crowded=True), spot._replace(is_crowded=True)
        spots.append(spot)
        allowed = _TIGHT_GAP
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
