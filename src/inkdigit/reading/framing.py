"""Turns grey pictures into what the reader's networks take. Training uses these same functions."""

import cv2
import numpy as np
from numpy.typing import NDArray

from inkdigit.core.images import Grey

FIELD_HEIGHT_PX = 32
FAINTEST_INK = 9.0  # grey levels; contrast is stretched no further, so bare paper stays bare


def resized(grey: Grey, width: int, height: int) -> Grey:
    """Resize without losing thin strokes."""
    # Exact halving is several times faster than averaging over an uneven area.
    while grey.shape[0] >= 2 * height and grey.shape[1] >= 2 * width:
        even = grey[: grey.shape[0] & ~1, : grey.shape[1] & ~1]
        grey = np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    method = cv2.INTER_AREA if height < 0.8 * grey.shape[0] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(grey, (width, height), interpolation=method))


def dark_on_light(grey: Grey) -> Grey:
    """Invert a picture of light ink on a dark ground. Both networks cope with a wrong guess, if less well."""
    step = max(1, round((grey.size / 200_000) ** 0.5))
    sample = grey[::step, ::step].astype(np.float32)
    height, width = sample.shape
    is_page = min(height, width) >= 150
    window = 31 if is_page else max(9, min(height, width))
    detail = (sample - cv2.blur(sample, (window, window))).ravel()
    squares = detail * detail
    # Ink is the rare, strong departure from its surroundings, so it decides the sign of the skew.
    skew = squares @ detail / (squares.sum() * np.sqrt(squares.mean()) + 1e-6)
    if is_page:
        skew -= 1  # a white sheet on a dark desk leans that way too
    elif abs(skew) < 0.6 and width < 1.3 * height:  # one bold digit has as much ink as paper, but none in the corners
        skew = sample.mean() - sample[:: max(1, height - 1), :: max(1, width - 1)].mean()
    return ~grey if skew > 0 else grey


def is_bare(grey: Grey) -> bool:
    """Say whether a patch of paper has nothing on it that could be ink."""
    _, high, _, _ = cv2.minMaxLoc(cv2.absdiff(grey, cv2.blur(grey, grey.shape[::-1])))
    return high < 2 * FAINTEST_INK


def rows_around(height: int, top: float, bottom: float, share: float) -> range:
    """Return the rows of which writing would take `share`. It spans `top` to `bottom`, as shares of `height`."""
    half = height * min(1.0, max(0.2, bottom - top)) / share / 2
    middle = height * min(0.9, max(0.1, (top + bottom) / 2))
    return range(int(middle - half), int(middle + half) + 1)


def with_rows(grey: Grey, rows: range) -> Grey:
    """Cut a field to `rows`, or pad it with paper. No column goes, so no sign is lost."""
    kept = grey[max(0, rows.start) : rows.stop]
    above, below, paper = max(0, -rows.start), max(0, rows.stop - len(grey)), float(np.median(kept[::2, ::2]))
    return np.asarray(cv2.copyMakeBorder(kept, above, below, 0, 0, cv2.BORDER_CONSTANT, value=paper))


def field_input(grey: Grey, stretch: float = 1.0) -> NDArray[np.float32]:
    """Scale a dark-on-light field to the recogniser's height, with paper at 0 and ink near 1."""
    width = max(4, round(stretch * grey.shape[1] * FIELD_HEIGHT_PX / grey.shape[0]))
    small = resized(grey, width, FIELD_HEIGHT_PX)
    below = np.bincount(small.ravel(), minlength=256).cumsum()
    ink, paper = below.searchsorted((min(0.007 * small.size, 26), 0.6 * small.size))
    levels = (np.float32(paper) - small) / np.float32(max(FAINTEST_INK, paper - ink))
    clipped: NDArray[np.float32] = levels.clip(-1.5, 1.5)
    return clipped


_COMPRESSED = (np.arcsinh((np.arange(256) - 128) / 4) / 3).astype(np.float32)


def page_input(grey: Grey) -> NDArray[np.float32]:
    """Flatten the lighting, and compress contrast so that pencil and marker look alike."""
    detail = cv2.addWeighted(cv2.blur(grey, (41, 41)), 0.7, grey, -0.7, 128)
    return np.asarray(cv2.LUT(detail, _COMPRESSED))
