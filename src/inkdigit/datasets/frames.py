"""Brings arrays of pictures in any size, scale and polarity to MNIST's form: 28 x 28 bytes, white ink on black."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inkdigit.core.errors import InkdigitError
from inkdigit.datasets.dataset import SIDE_PX

MIN_SIDE_PX = 4
_WORKING_PX = 64
_LEAST_CONTRAST = 0.4  # of the best channel's, which grey must keep
_CLEAN_LEVELS = 8  # a ground this near to black or white was cleaned by whoever made the data set


@dataclass(frozen=True, eq=False)
class Framing:
    """How the values of one set of pictures map to grey levels, and what its background is."""

    low: NDArray[np.float32]  # one value, or one a pixel
    span: NDArray[np.float32]
    ground: float = 0.0  # how far the grey level of a corner usually is from black or white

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
        corners = sample[:, [0, 0, -1, -1], [0, -1, 0, -1]]
        return cls(scale.low, scale.span, float(np.median(np.minimum(corners, ~corners))))

    def suited_to(self, images: NDArray[Any]) -> Self:
        """Return this framing or, if `images` are in quite another scale, their own."""
        low, high = float(self.low.min()), float(np.max(self.low + self.span, where=self.span < np.inf, initial=0))
        reach = float(images.max()) - float(images.min())
        # Pixel by pixel, a rare value may lie many deviations out.
        is_usual = self.span.ndim > 0 or not reach or (high - low) / 8 < reach < 1.5 * (high - low)
        return self if is_usual else type(self).of(images)

    def apply(self, images: NDArray[Any]) -> NDArray[np.uint8]:
        """Return pictures (N, height, width) as frames. At 28 x 28 on a clean ground they keep their layout."""
        grey = self._grey(images)
        if self.ground > _CLEAN_LEVELS:
            return frame_pictures(grey)
        # Each picture has its own polarity, which most of its border shows.
        border = np.concatenate([grey[:, 0], grey[:, -1], grey[:, :, 0], grey[:, :, -1]], axis=1)
        light = (border > 127).mean(1)
        inverted = np.where(np.abs(light - 0.5) > 0.4, light, np.median(light)) > 0.5
        ink = np.where(inverted[:, None, None], ~grey, grey) if inverted.any() else grey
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


def most_contrast(greys: NDArray[Any], colours: NDArray[Any]) -> NDArray[Any]:
    """Return `greys` (N, height, width), with a channel of `colours` in place of each in which the ink fades.

    Red ink on green paper has the paper's own grey.
    """
    chosen = greys.copy()
    for at in range(0, len(greys), 256):
        grey, colour = chosen[at : at + 256], colours[at : at + 256]
        contrasts = colour.std((1, 2), dtype=np.float32)
        faded = np.flatnonzero(grey.std((1, 2), dtype=np.float32) < _LEAST_CONTRAST * contrasts.max(1))
        grey[faded] = colour[faded, :, :, contrasts[faded].argmax(1)]
    return chosen


def as_frames(values: ArrayLike) -> NDArray[np.uint8]:
    """Return pictures of any size, scale and polarity as frames."""
    array = np.asarray(values)
    pictures = as_pictures(array[None] if array.shape in ((SIDE_PX, SIDE_PX), (SIDE_PX**2,)) else array)
    return Framing.of(pictures).apply(pictures)


def as_pictures(values: NDArray[Any]) -> NDArray[Any]:
    """Return (N, height, width) from flat squares, or from pictures with channels first or last."""
    shape = values.shape
    if values.dtype.kind not in "buif":
        raise InkdigitError(f"pixels must be numbers, not {values.dtype}")
    if values.ndim == 2 and math.isqrt(shape[1]) ** 2 == shape[1]:
        values = values.reshape(shape[0], math.isqrt(shape[1]), math.isqrt(shape[1]))
    elif values.ndim == 4 and values.size and {shape[1], shape[3]} & {1, 3}:
        colours = values if shape[3] in (1, 3) else np.moveaxis(values, 1, 3)
        values = colours[..., 0] if colours.shape[3] == 1 else most_contrast(colours.mean(3, dtype=np.float32), colours)
    if values.ndim != 3 or min(values.shape[1:]) < MIN_SIDE_PX or not len(values):
        raise InkdigitError(f"images must be (N, height, width) or flat squares such as (N, 784), not {shape}")
    if values.dtype.kind == "f" and not max(-float(values.min()), float(values.max())) < 1e30:
        raise InkdigitError("some pixels are not finite numbers")
    return values
