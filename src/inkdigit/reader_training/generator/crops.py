"""Cuts fields from a generated page as the reader would, with the rules and neighbours that really surround them."""

import math
from collections.abc import Iterator
from random import Random

import numpy as np

from inkdigit.reader_training.generator.fields import Field
from inkdigit.reader_training.generator.pages import Page
from inkdigit.reading.detection.regions import Region, View
from inkdigit.reading.recognition.alphabet import NOT_A_DIGIT

_LEGIBLE_PX = {False: 13, True: 8}  # for handwriting and for print
_OTHERS_SHARE = 0.2  # of words and print, which a page has many of


def crops(page: Page, rng: Random) -> Iterator[Field]:
    """Yield the page's legible items in random order."""
    view = View(page.picture)
    corners = np.array([item.corners[:, 0] + 1j * item.corners[:, 1] for item in page.items]).reshape(-1, 4)
    for index in rng.sample(range(len(corners)), len(corners)):
        item, own = page.items[index], corners[index]
        label = NOT_A_DIGIT if item.kind == "word" else item.label
        width, height = abs(own[1] - own[0]), abs(own[3] - own[0])
        is_whole = item.corners[:, :2].min() > 2 and item.corners[:, :2].max() < len(page.picture) - 2
        if not (label and is_whole and _LEGIBLE_PX[item.is_printed] < height > width / 12):
            continue
        if (item.is_printed or item.kind == "word") and rng.random() > _OTHERS_SHARE:
            continue
        heading = (own[1] - own[0]) / width
        others = (np.delete(corners, index, axis=0) - own.mean()) / heading
        level = others[abs(others.imag.mean(axis=1)) < 0.7 * height].real
        margins = []
        for side in (-level, level):
            gap = side[side.mean(axis=1) > 0].min(initial=math.inf) - width / 2
            margins.append(
                min(height * rng.triangular(0.05, 0.9, 0.3), max(0.08 * height, gap * rng.uniform(0.3, 1.1)))
            )
        above, below = (height * rng.triangular(0, 0.5, 0.2) for _ in range(2))
        middle = own.mean() + heading * complex(margins[1] - margins[0], below - above) / 2
        angle = np.angle(heading) + rng.gauss(0, 0.05) * min(1, 2 * height / width)
        picture = view.cut(Region(middle.real, middle.imag, width + sum(margins), height + above + below, angle))
        yield Field(picture, label, (margins[0], above, margins[0] + width, above + height), item.is_printed)
