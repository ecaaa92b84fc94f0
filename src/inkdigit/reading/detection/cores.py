"""Turns the detector's maps into regions: a rectangle for each core, from what its pixels predict."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from inkdigit.core.errors import InkdigitError
from inkdigit.reading.detection.maps import FARTHEST_END, HEIGHT_UNIT_PX, STRIDE_PX, Map
from inkdigit.reading.detection.regions import LONG_ASPECT, Region
from inkdigit.reading.thresholds import CORE, FAINT_CORE, MAX_REGIONS, SURE_KIND

Floats = NDArray[np.float32]
_LEAST_PIECE = 5  # pixels of the maps


def chances(logits: Floats) -> Floats:
    """Return the chances that logits stand for."""
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2), np.float32)


def regions_of(maps: Floats, scale: float) -> list[Region]:
    """Return the regions in the maps of a picture that was shown at `scale`. All cores are worked on at once."""
    core = chances(maps[Map.CORE])
    labels = _parted_by_kind(_labelled(core), chances(np.minimum(maps[Map.NUMBER], -maps[Map.PRINTED])))
    ys, xs = np.nonzero(labels)
    if not len(ys):
        return []
    order = labels[ys, xs].argsort(kind="stable")
    ys, xs = ys[order], xs[order]
    _, starts, owner = np.unique(labels[ys, xs], return_index=True, return_inverse=True)
    if len(starts) > MAX_REGIONS:
        raise InkdigitError(f"the page has more than {MAX_REGIONS:,} numbers and words, which is the limit")
    values, weights = maps[:, ys, xs], core[ys, xs] ** 2

    def mean(of: NDArray[Any], weights: Floats = weights) -> NDArray[np.float64]:
        return np.asarray(np.add.reduceat(np.multiply(of, weights), starts, axis=-1) / np.add.reduceat(weights, starts))

    def ends(of: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return np.minimum.reduceat(of, starts), np.maximum.reduceat(of, starts)

    heights = HEIGHT_UNIT_PX * np.exp(values[Map.LOG_HEIGHT].clip(-2, 3))
    means, height, points = mean(values), mean(heights), (xs + 0.5 + 1j * (ys + 0.5)) * STRIDE_PX
    centre = mean(points)
    offsets = points - centre[owner]
    heading, axis = np.exp(1j * np.arctan2(means[Map.SIN], means[Map.COS])), np.exp(0.5j * np.angle(mean(offsets**2)))
    # A long core shows its line better than any one pixel can.
    first, last = ends((offsets / axis[owner]).real)
    heading = np.where(
        last - first > (LONG_ASPECT - 0.5) * height, axis * np.copysign(1, (heading / axis).real), heading
    )
    # Each end is placed by the pixels nearest to it.
    along = (offsets / heading[owner]).real
    (first, last), reach = ends(along), heights * values[Map.TO_START : Map.TO_END + 1].clip(0, FARTHEST_END / 2)
    start = mean(along - reach[0], weights * (along < (first + 0.4 * height)[owner]))
    end = mean(along + reach[1], weights * (along > (last - 0.4 * height)[owner]))
    middle = (centre + heading * ((start + end) / 2 + 1j * height * means[Map.TO_MIDDLE])) / scale
    geometry = (
        middle.real,
        middle.imag,
        np.maximum(end - start, 0.2 * height) / scale,
        height / scale,
        np.angle(heading),
    )
    kinds = mean(chances(values[Map.NUMBER : Map.PRINTED + 1]))
    return [Region(*row) for row in np.vstack([*geometry, ends(core[ys, xs])[1], *kinds]).T.tolist()]


def _labelled(core: Floats) -> NDArray[np.int32]:
    """Number the strong patches, and the faint ones that stand alone, so that weak writing is not lost."""
    count, faint = cv2.connectedComponents((core > FAINT_CORE).view(np.uint8), connectivity=4)
    is_strong = core > CORE
    stands_alone = np.bincount(faint[is_strong], minlength=count) == 0
    stands_alone[0] = False
    return np.asarray(
        cv2.connectedComponents((is_strong | stands_alone[np.asarray(faint)]).view(np.uint8), connectivity=4)[1]
    )


def _parted_by_kind(labels: NDArray[np.int32], is_wanted: Floats) -> NDArray[np.int32]:
    """Part a core that clearly runs from a handwritten number into something else, such as its printed label."""
    inside, parted = labels > 0, labels
    count = int(labels.max()) + 1
    has_both = inside
    for side in (is_wanted, 1 - is_wanted):
        found, pieces = cv2.connectedComponents((inside & (side > 0.5)).view(np.uint8), connectivity=4)
        parted = np.where(pieces > 0, pieces + count, parted)
        has_both = has_both & (np.bincount(labels[side > SURE_KIND], minlength=count) >= _LEAST_PIECE)[labels]
        count += found
    return np.where(has_both, parted, labels)
