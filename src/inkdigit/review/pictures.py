"""Decoded pages, and the crops and previews that are made from them."""

import hashlib
import io
import math
import os
import stat
import threading
from bisect import bisect_left
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from PIL import Image

from inkdigit.core.errors import InkdigitError
from inkdigit.core.images import load_page
from inkdigit.core.zips import member_stamp
from inkdigit.review.geometry import Patch, edges

_CACHED_PIXELS = 300_000_000
_CACHED_PAGES = 32
_CROP_SIDE_PX = 1000
_LARGEST_GAIN = 3
_NO_SHIFT = 0.002  # of the longer side


class Decoded(NamedTuple):
    """A page, and the hash of its pixels."""

    page: Image.Image
    sha256: str


@dataclass
class _Slot:
    decoding: threading.Lock = field(default_factory=threading.Lock)
    decoded: Decoded | None = None


class PageCache:
    """Keeps the latest pages decoded, since the rows of one page are asked for together, from several threads."""

    def __init__(self) -> None:
        self._slots: OrderedDict[tuple[Path, tuple[int, int], int], _Slot] = OrderedDict()
        self._lock = threading.Lock()

    def page(self, path: Path, number: int) -> Decoded:
        """Return one page of a picture or PDF, counting from 1."""
        if (stamp := stamp_of(str(path))) is None:
            raise InkdigitError(f"{path} is missing; --pictures names the folder in which `inkdigit read` ran")
        key = (path, stamp, number)
        with self._lock:
            slot = self._slots.pop(key, None) or _Slot()
            while len(self._slots) >= _CACHED_PAGES or self._pixels() > _CACHED_PIXELS:
                self._slots.popitem(last=False)
            self._slots[key] = slot
        with slot.decoding:
            if slot.decoded is None:
                grey = load_page(path, number)
                slot.decoded = Decoded(Image.fromarray(grey), hashlib.sha256(grey.ravel().data).hexdigest())
            return slot.decoded

    def _pixels(self) -> int:
        return sum(math.prod(slot.decoded.page.size) for slot in self._slots.values() if slot.decoded)


def stamp_of(path: str) -> tuple[int, int] | None:
    """Return a file's size and when it was modified or, in a zip, its checksum. Return None if it is no file."""
    with suppress(OSError, ValueError, BadZipFile):
        if member := member_stamp(path):
            return member
        if stat.S_ISREG((status := os.stat(path)).st_mode):  # noqa: PTH116  Path doubles the time to open.
            return status.st_size, status.st_mtime_ns
    return None


def cut(page: Image.Image, patch: Patch) -> Image.Image:
    """Return the pixels of `patch`, level and upright. What lies off the page is filled with the paper's grey."""
    left, top, right, bottom = edges(patch.bounds())
    is_huge = max(patch.width, patch.height) > 3 * max(page.size)
    if is_huge or right <= 0 or bottom <= 0 or left >= page.width or top >= page.height:
        raise InkdigitError("the box lies outside the picture, which may have changed since it was read")
    left, top = max(left, 0), max(top, 0)
    near = page.crop((left, top, min(right, page.width), min(bottom, page.height)))
    origin, along = patch.corners()[0] - complex(left, top), patch.along
    matrix = (along.real, -along.imag, origin.real, along.imag, along.real, origin.imag)
    size = max(round(patch.width), 1), max(round(patch.height), 1)
    resampling = Image.Resampling.BICUBIC if patch.upright_deg % 90 else Image.Resampling.NEAREST
    return near.transform(size, Image.Transform.AFFINE, matrix, resampling, fillcolor=_grey_above(near, 0.5))


def cut_with_surroundings(page: Image.Image, patch: Patch) -> Image.Image:
    """Return `patch` upright in a dimmed margin, which shows any digit that the box has missed."""
    along_px, across_px = round(0.6 * patch.height), round(0.15 * patch.height)
    outer = patch._replace(width=patch.width + 2 * along_px, height=patch.height + 2 * across_px)
    bright = brightened(cut(page, outer))
    place = (along_px, across_px, bright.width - along_px, bright.height - across_px)
    crop = bright.point(lambda grey: grey * 0.82)
    crop.paste(bright.crop(place), place)
    return shrunk(crop, _CROP_SIDE_PX)


def straightened(page: Image.Image) -> Image.Image:
    """Return a photographed form with its rules level and plumb, so that upright boxes fit its cells."""
    import cv2

    from inkdigit.forms.learning.straightening import straightening
    from inkdigit.forms.registration import darkness_of

    grey, size = np.asarray(page), np.array(page.size)
    matrix = straightening(darkness_of(grey))
    corners = np.array([[(0, 0), (size[0], 0), size, (0, size[1])]], np.float64)
    moved = cv2.perspectiveTransform(corners, matrix)[0]
    shift_px = np.abs(moved - corners[0]).max()
    if not _NO_SHIFT * size.max() < shift_px < size.max() / 2:  # it is straight already, or its lines mislead
        return page
    low, high = np.floor(moved.min(axis=0)), np.ceil(moved.max(axis=0))
    matrix = np.array([[1, 0, -low[0]], [0, 1, -low[1]], [0, 0, 1]]) @ matrix
    paper = (_grey_above(page, 0.5),)
    whole = (high - low).astype(int).tolist()
    return Image.fromarray(cv2.warpPerspective(grey, matrix, whole, flags=cv2.INTER_CUBIC, borderValue=paper))


def brightened(picture: Image.Image) -> Image.Image:
    """Make the paper of a dim photo white. A gain alone, unlike stretched contrast, turns no grain into ink."""
    gain = min(max(250 / max(_grey_above(picture, 0.98), 1), 1), _LARGEST_GAIN)
    return picture.point(lambda grey: min(grey * gain, 255))


def shrunk(picture: Image.Image, side_px: int) -> Image.Image:
    """Return `picture` reduced by a whole factor, which is quick, until its longer side is at most `side_px`."""
    return picture.reduce(-(-max(picture.size) // side_px))


def as_jpeg(picture: Image.Image) -> bytes:
    """Encode a picture to be looked at."""
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=90)
    return encoded.getvalue()


def as_png(picture: Image.Image) -> bytes:
    """Encode a picture to be kept or read."""
    encoded = io.BytesIO()
    picture.save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()


def _grey_above(picture: Image.Image, share: float) -> int:
    """Return the grey that is as light as `share` of the pixels."""
    running_counts = list(accumulate(picture.histogram()))
    return bisect_left(running_counts, share * running_counts[-1])
