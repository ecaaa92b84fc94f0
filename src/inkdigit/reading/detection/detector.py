"""Finds writing and table cells with the detector network, at whatever scales the writing needs."""

import cmath
import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from inkdigit.core.model_file import Model
from inkdigit.reading.detection.maps import FARTHEST_END, HEIGHT_UNIT_PX, SIDE_MULTIPLE_PX, STRIDE_PX, Map
from inkdigit.reading.detection.regions import LONG_ASPECT, Region, View
from inkdigit.reading.framing import page_input

USUAL_PIXELS = 420_000  # what a page is first reduced to
MOST_PIXELS = 6_000_000
THUMBNAIL_PX = 80
LONGEST_SIDE_PX = 8192
# The heights of writing, in the network's pixels, that it finds well.
SMALLEST_PX, BEST_PX, LARGEST_PX = 11.0, 22.0, 42.0


@dataclass(frozen=True)
class Findings:
    """The writing in a view, in its pixels, and the table cells as a map at `cell_scale` times its size."""

    regions: list[Region]
    cell_map: NDArray[np.bool_]
    cell_scale: float


class Detector:
    """The one way of finding numbers. It may be called from several threads at once."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def find(self, view: View) -> Findings:
        """Return all the writing in a view of dark ink on light paper."""
        area, short_side = view.width * view.height, min(view.width, view.height)
        largest_scale = min(math.sqrt(MOST_PIXELS / area), LONGEST_SIDE_PX / max(view.width, view.height))
        scale = min(math.sqrt(USUAL_PIXELS / area), max(1.0, 64 / short_side), largest_scale)
        passes = {scale: self._find_at(view, scale)}
        regions = passes[scale].regions
        heights = sorted(region.height for region in regions if region.numberness > 0.3 and region.presence > 0.7)
        # With nothing found, the writing may be too small to see.
        small_px = heights[len(heights) * 3 // 10] * scale if heights else BEST_PX / 2
        better = min(scale * BEST_PX / small_px, 2.0 if heights else 1.0, largest_scale)
        if (small_px < SMALLEST_PX and better > 1.3 * scale) or small_px > LARGEST_PX:
            passes[better] = self._find_at(view, better)
        cells = passes[max(passes)]
        thumbnail = THUMBNAIL_PX / short_side
        if thumbnail < 0.6 * min(passes):
            # It is there for writing that fills the picture. Whole sheets and shadows can look like that too.
            found = self._find_at(view, thumbnail)
            clear = [region for region in regions if region.presence > 0.8 and region.height * scale > BEST_PX]
            large = [
                region
                for region in found.regions
                if region.height * min(passes) > LARGEST_PX
                and sum(map(region.covers, clear)) <= region.width / region.height + 1
            ]
            passes[thumbnail] = replace(found, regions=[replace(one, presence=0.75 * one.presence**2) for one in large])
        return replace(cells, regions=_best_of(passes))

    def _find_at(self, view: View, scale: float) -> Findings:
        levels = page_input(view.cut(view.whole, scale))
        height, width = levels.shape
        padded = np.pad(levels, ((0, -height % SIDE_MULTIPLE_PX), (0, -width % SIDE_MULTIPLE_PX)))
        maps = self._model.run(padded[None, None])[0][0][:, : -(-height // STRIDE_PX), : -(-width // STRIDE_PX)]
        _, labels, boxes, _ = cv2.connectedComponentsWithStats((maps[Map.CORE] > -1.0).astype(np.uint8), connectivity=4)
        regions = []
        for label, (left, top, columns, rows, _) in enumerate(boxes.tolist()[1:], 1):
            ys, xs = np.nonzero(labels[top : top + rows, left : left + columns] == label)
            values = maps[:, ys + top, xs + left]
            if values[Map.CORE].max() > -0.5:
                regions.append(_region(values, (xs + left + 0.5 + 1j * (ys + top + 0.5)) * STRIDE_PX, scale))
        return Findings(regions, maps[Map.CELL] > 0, scale / STRIDE_PX)


def _region(values: NDArray[np.float32], points: NDArray[np.complex128], scale: float) -> Region:
    """Turn one core's pixels, as x + iy, and their predictions into a rectangle."""
    means = values.mean(axis=1).tolist()
    heights = HEIGHT_UNIT_PX * np.exp(values[Map.LOG_HEIGHT].clip(-2, 3))
    height = float(heights.mean())
    heading = cmath.rect(1, math.atan2(means[Map.SIN], means[Map.COS]))
    centre = complex(points.mean())
    offsets = points - centre
    axis = cmath.rect(1, cmath.phase(offsets @ offsets) / 2)
    # A long core shows its line better than any one pixel can.
    if np.ptp((offsets / axis).real) > (LONG_ASPECT - 0.5) * height:
        heading = axis if (heading / axis).real > 0 else -axis
    local = offsets / heading
    # Each end is placed by the pixels nearest to it.
    near_start, near_end = local.real < local.real.min() + 0.4 * height, local.real > local.real.max() - 0.4 * height
    start = float((local.real - heights * values[Map.TO_START].clip(0, FARTHEST_END / 2))[near_start].mean())
    end = float((local.real + heights * values[Map.TO_END].clip(0, FARTHEST_END / 2))[near_end].mean())
    middle = (centre + heading * complex((start + end) / 2, height * means[Map.TO_MIDDLE])) / scale
    width = max(end - start, 0.2 * height)
    presence, numberness = _chance(float(values[Map.CORE].max())), _chance(means[Map.NUMBER])
    return Region(middle.real, middle.imag, width / scale, height / scale, cmath.phase(heading), presence, numberness)


def _chance(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def _best_of(passes: dict[float, Findings]) -> list[Region]:
    """Where passes at different scales find the same writing, keep the one that saw it at a better size."""

    def fitness(entry: tuple[float, Region]) -> float:
        scale, region = entry
        return region.presence * math.exp(-0.5 * math.log(region.height * scale / BEST_PX) ** 2)

    kept: dict[float, list[Region]] = {scale: [] for scale in passes}
    entries = [(scale, region) for scale, found in passes.items() for region in found.regions]
    for scale, region in sorted(entries, key=fitness, reverse=True):
        if not any(region.overlaps(rival) for other in kept if other != scale for rival in kept[other]):
            kept[scale].append(region)
    return [region for regions in kept.values() for region in regions]
