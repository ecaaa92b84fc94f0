"""Cuts fields from a generated page as the reader would, with the rules and neighbours that really surround them."""

import math
from collections.abc import Iterator
from itertools import islice
from random import Random

import numpy as np
from numpy.typing import NDArray

from inkdigit.reader_training.generator.fields import LabelledCrop
from inkdigit.reader_training.generator.pages import Page
from inkdigit.reading.detection.regions import Region, View
from inkdigit.reading.recognition.alphabet import NOT_A_DIGIT

_LEGIBLE_PX = {False: 14, True: 7}  # for handwriting and for print
_WORDS_SHARE = 0.2  # a page has many
_LEAST_CONTRAST = 22  # grey levels; what no one could read teaches the network to make things up
_TRIES_FOR_CLUTTER, _MOST_CLUTTER = 40, 5


def crops(page: Page, rng: Random) -> Iterator[LabelledCrop]:
    """Yield a few crops of clutter, and then the page's legible items in random order."""
    view = View(page.picture)
    corners = np.array([item.corners[:, 0] + 1j * item.corners[:, 1] for item in page.items]).reshape(-1, 4)
    yield from islice(_clutter(view, corners, rng), _MOST_CLUTTER)
    for index in rng.sample(range(len(corners)), len(corners)):
        item, own = page.items[index], corners[index]
        label = NOT_A_DIGIT if item.kind == "word" else item.label
        width, height = abs(own[1] - own[0]), abs(own[3] - own[0])
        is_whole = item.corners[:, :2].min() > 2 and item.corners[:, :2].max() < len(page.picture) - 2
        if not (label and is_whole and _LEGIBLE_PX[item.is_printed] < height > width / 12):
            continue
        if item.kind == "word" and rng.random() > _WORDS_SHARE:
            continue
        heading = (own[1] - own[0]) / width
        others = (np.delete(corners, index, axis=0) - own.mean()) / heading
        level = others[abs(others.imag.mean(axis=1)) < 0.7 * height].real
        margins = []
        for side in (-level, level):
            gap = side[side.mean(axis=1) > 0].min(initial=math.inf) - width / 2
            margins.append(min(height * rng.triangular(0.05, 0.9, 0.3), max(0.08 * height, gap * rng.uniform(0.3, 1))))
        above, below = (height * rng.triangular(0, 0.5, 0.2) for _ in range(2))
        middle = own.mean() + heading * complex(margins[1] - margins[0], below - above) / 2
        angle = np.angle(heading) + rng.gauss(0, 0.05) * min(1, 2 * height / width)
        picture = view.cut(Region(middle.real, middle.imag, width + sum(margins), height + above + below, angle))
        if np.median(picture) - np.quantile(picture, 0.04) > _LEAST_CONTRAST:
            yield LabelledCrop(picture, label, (margins[0], above, margins[0] + width, above + height), item.is_printed)


def _clutter(view: View, corners: NDArray[np.complex128], rng: Random) -> Iterator[LabelledCrop]:
    """Yield crops that hold something and no writing, since the recogniser must be able to overrule the detector."""
    for _ in range(_TRIES_FOR_CLUTTER):
        height = rng.uniform(14, 56)
        width = height * rng.uniform(0.7, 3)
        x, y = rng.uniform(width / 2, view.width - width / 2), rng.uniform(height / 2, view.height - height / 2)
        across = np.minimum(corners.real.max(axis=1), x + width / 2) - np.maximum(
            corners.real.min(axis=1), x - width / 2
        )
        down = np.minimum(corners.imag.max(axis=1), y + height / 2) - np.maximum(
            corners.imag.min(axis=1), y - height / 2
        )
        if not ((across > 2) & (down > 0.2 * np.ptp(corners.imag, axis=1))).any():
            picture = view.cut(Region(x, y, width, height))
            if picture.std() > rng.uniform(2, 24):
                yield LabelledCrop(picture, "")
