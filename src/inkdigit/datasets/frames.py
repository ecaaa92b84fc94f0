"""Brings arrays of pictures in any size, scale and polarity to MNIST's form: 28 x 28 bytes, white ink on black."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.errors import InkdigitError
from inkdigit.datasets.dataset import SIDE_PX

MIN_SIDE_PX = 4
_WORKING_PX = 64
_CLEAN_LEVELS = 8  # a ground this near to black or white was cleaned by whoever made the data set


@dataclass(frozen=True, eq=False)
class Framing:
    """How the values of one set of pictures map to grey levels, and what its background is."""

    low: NDArray[np.float32]  # one value, or one a pixel
    span: NDArray[np.float32]
    ground: float = 0.0  # the usual grey level of a corner

    @classmethod
    def of(cls, images: NDArray[Any]) -> Self:
        """Learn the framing from pictures (N, height, width)."""
        lows, highs = images.min(0).astype(np.float32), images.max(0).astype(np.float32)
        low, high = min(float(lows.min()), 0.0), float(highs.max())
        if low < 0 and np.median(lows) > 0.9 * low and np.median(highs) < 0.9 * high:
            # Standardised pixel by pixel, as StandardScaler leaves them. Each pixel's own range undoes that.
            scale = cls(lows, np.where(highs > lows, highs - lows, np.float32(np.inf)))
        else:
            usual = [top for top in (1, 255) if low == 0 and top / 4 < high <= top]
            scale = cls(np.array(low, np.float32), np.array(usual[0] if usual else (high - low) or 1, np.float32))
        sample = scale._grey(images[:: 1 + len(images) // 1000])
        return cls(scale.low, scale.span, float(np.median(sample[:, [0, 0, -1, -1], [0, -1, 0, -1]])))

    def apply(self, images: NDArray[Any]) -> NDArray[np.uint8]:
        """Return pictures (N, height, width) as frames. At 28 x 28 on a clean ground they keep their layout."""
        grey = self._grey(images)
        if min(self.ground, 255 - self.ground) > _CLEAN_LEVELS:
            return frame_pictures(grey)
        ink = ~grey if self.ground > 127 else grey
        return np.ascontiguousarray(ink) if ink.shape[1:] == (SIDE_PX, SIDE_PX) else _frame_ink(ink)

    def _grey(self, images: NDArray[Any]) -> NDArray[np.uint8]:
        if images.dtype == np.uint8 and np.all(self.low == 0) and np.all(self.span == 255):
            return images
        grey = np.empty(images.shape, np.uint8)
        for at in range(0, len(images), 256):
            grey[at : at + 256] = ((images[at : at + 256] - self.low) * (255 / self.span) + 0.5).clip(0, 255)
        return grey


def frame_pictures(pictures: Iterable[NDArray[np.uint8]]) -> NDArray[np.uint8]:
    """Frame grey pictures of one character each, just as the reader does before it asks a classifier."""
    from inkdigit.reading.recognition.segments import frame_digit  # Brings in OpenCV, which MNIST does not need.

    return np.stack([frame_digit(picture) for picture in pictures])


def _frame_ink(ink: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Frame white ink on black, which has no lighting to flatten."""
    from inkdigit.reading.framing import resized
    from inkdigit.reading.recognition.segments import fitted, framed

    # In pictures smaller than MNIST's the greys carry much of the shape, and strokes are thick enough already.
    frame = fitted if max(ink.shape[1:]) < SIDE_PX else framed
    height, width = (max(1, round(side * _WORKING_PX / max(ink.shape[1:]))) for side in ink.shape[1:])
    scaled = (resized(each, width, height) for each in ink)
    return np.stack([frame(np.divide(each, max(1, each.max()), dtype=np.float32)) for each in scaled])


def as_pictures(values: NDArray[Any]) -> NDArray[Any]:
    """Return (N, height, width) from flat squares, or from pictures with channels first or last."""
    shape = values.shape
    if values.dtype.kind not in "buif":
        raise InkdigitError(f"pixels must be numbers, not {values.dtype}")
    if values.ndim == 2 and math.isqrt(shape[1]) ** 2 == shape[1]:
        values = values.reshape(shape[0], math.isqrt(shape[1]), math.isqrt(shape[1]))
    elif values.ndim == 4 and {shape[1], shape[3]} & {1, 3}:
        channels = np.moveaxis(values, 3 if shape[3] in (1, 3) else 1, 0)
        values = channels[0] if len(channels) == 1 else channels.mean(0, dtype=np.float32)
    if values.ndim != 3 or min(values.shape[1:]) < MIN_SIDE_PX or not len(values):
        raise InkdigitError(f"images must be (N, height, width) or flat squares such as (N, 784), not {shape}")
    if values.dtype.kind == "f" and not max(-float(values.min()), float(values.max())) < 1e30:
        raise InkdigitError("some pixels are not finite numbers")
    return values
