"""Finds writing and rules with the detector network, at whatever scales the writing needs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.model_file import Model
from inkdigit.reading import thresholds
from inkdigit.reading.detection.cores import Floats, chances, regions_of
from inkdigit.reading.detection.maps import SIDE_MULTIPLE_PX, STRIDE_PX, Map
from inkdigit.reading.detection.regions import Region, View
from inkdigit.reading.framing import page_input
from inkdigit.reading.thresholds import BEST_PX, CLEAR_PRESENCE, LARGEST_PX, SMALLEST_PX


@dataclass(frozen=True)
class Findings:
    """The writing in a view, in the view's pixels, and the chances of a core and of the two kinds of rule."""

    view: View
    regions: list[Region]
    maps: Floats  # `Map.CORE`, `Map.ACROSS` and `Map.DOWN`
    scale: float  # of the picture that the detector saw; the maps have a pixel for every `STRIDE_PX` of that
    uprightness: float = 1.0  # the mean vote of the cores' pixels that the writing runs to the right, from -1 to 1

    def along(self, line: Region, which: Map) -> tuple[NDArray[np.float64], Floats]:
        """Return places from the left to the right of `line`, and the strength of a map near its middle at each."""
        step, strengths = STRIDE_PX / self.scale, self.maps[which]
        xs = np.arange(line.left, max(line.right, line.left + step / 2), step / 2)
        ys = line.y + math.tan(line.angle_rad) * (xs - line.x) + line.height * np.array([[-0.25], [0], [0.25]])
        rows, columns = (
            (places / step).astype(int).clip(0, side - 1)
            for places, side in zip((ys, xs), strengths.shape, strict=True)
        )
        return xs, strengths[rows, columns].max(axis=0)

    def strongest(self, cell: Region) -> float:
        """Return the greatest strength of a core well inside a cell."""
        step, core = STRIDE_PX / self.scale, self.maps[Map.CORE]
        top, bottom = (max(0, round((cell.y + side * cell.height) / step)) for side in (-0.3, 0.3))
        left, right = (max(0, round((cell.x + side * cell.width) / step)) for side in (-0.4, 0.4))
        return float(core[top:bottom, left:right].max(initial=0))


class Detector:
    """The one way of finding numbers. It may be called from several threads at once."""

    def __init__(self, open_model: Callable[[], Model]) -> None:
        """The model is asked for only when it is needed, since reading small fields never needs it."""
        self._open_model = open_model

    def find(self, view: View) -> Findings:
        """Return all the writing in a view of dark ink on light paper."""
        area, short_side = view.width * view.height, min(view.width, view.height)
        most = min(math.sqrt(thresholds.MOST_PIXELS / area), thresholds.LONGEST_SIDE_PX / max(view.width, view.height))
        found = self.find_at(view, min(math.sqrt(thresholds.FIRST_PASS_PIXELS / area), max(1.0, 64 / short_side), most))
        thumbnail = thresholds.THUMBNAIL_PX / short_side
        if thumbnail < 0.6 * found.scale and sum(one.presence > 0.9 for one in found.regions) < 30:
            giants = self.find_at(view, thumbnail)
            if _are_real(giants, found):
                found = giants
        for _ in range(2):  # writing that is far too large or small is measured badly, so measure again
            height = _usual_height(found.regions)
            # With nothing found, the writing may be too small to see.
            better = min(BEST_PX / height if height else min(1.0, 2 * found.scale), thresholds.MOST_ZOOM, most)
            if better * SMALLEST_PX < found.scale * BEST_PX and height * found.scale < 1.4 * BEST_PX:
                break
            found = _combined(self.find_at(view, better), found)
        return found

    def find_at(self, view: View, scale: float) -> Findings:
        """Return the writing that the detector finds when the view is shown to it at one scale."""
        levels = page_input(view.cut(view.whole, scale))
        height, width = levels.shape
        padded = np.pad(levels, ((0, -height % SIDE_MULTIPLE_PX), (0, -width % SIDE_MULTIPLE_PX)))
        maps = self._open_model().run(padded[None, None])[0][0][:, : -(-height // STRIDE_PX), : -(-width // STRIDE_PX)]
        votes = maps[Map.COS][maps[Map.CORE] > 0]
        return Findings(
            view, regions_of(maps, scale), chances(maps[: Map.DOWN + 1]), scale, float(votes.sum() / (len(votes) or 1))
        )


def _are_real(giants: Findings, found: Findings) -> bool:
    """From far enough, a whole sheet looks like large writing. Real writing has little clear writing within it."""
    large = [one for one in giants.regions if one.presence > CLEAR_PRESENCE and one.height * found.scale > LARGEST_PX]
    clear = [one for one in found.regions if one.presence > CLEAR_PRESENCE]
    small = [one for one in clear if all(one.height < 0.6 * giant.height for giant in large)]
    return bool(large) and len(small) <= sum(one.width / one.height + 1 for one in large)


def _usual_height(regions: list[Region]) -> float:
    """Return a height that most of the numbers exceed, going by handwriting where there is any, or 0 for none."""
    heights = np.array([one.height for one in regions if one.presence > 0.5])
    weights = np.array(
        [one.presence**2 * (0.02 + one.number) * (1.02 - one.printed) for one in regions if one.presence > 0.5]
    )
    return float(np.quantile(heights, 0.35, weights=weights, method="inverted_cdf")) if len(heights) else 0.0


def _combined(best: Findings, other: Findings) -> Findings:
    """Take from another pass the numbers that were too large or too small for the best one."""
    regions = best.regions
    for one in other.regions:
        there, here = (abs(math.log(one.height * found.scale / BEST_PX)) for found in (other, best))
        if one.presence > CLEAR_PRESENCE and one.number > 0.5 and there < here > math.log(LARGEST_PX / BEST_PX):
            rivals = [rival for rival in regions if rival.overlaps(one)]
            # Several numbers, seen from too far, look like one large one.
            if not any(rival.presence > CLEAR_PRESENCE and rival.height < 0.6 * one.height for rival in rivals):
                regions = [*(region for region in regions if region not in rivals), one]
    return replace(best, regions=regions)
