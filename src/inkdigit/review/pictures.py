"""Decoded pages, and the crops and previews that are made from them."""

import io
import threading
from bisect import bisect_left
from collections import OrderedDict
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from PIL import Image

from inkdigit.core.errors import InkdigitError
from inkdigit.core.images import load_page
from inkdigit.reading.results import Box

_CACHED_PIXELS = 300_000_000
_CACHED_PAGES = 32
_CROP_SIDE_PX = 1000
_LARGEST_GAIN = 3


@dataclass
class _Slot:
    decoding: threading.Lock = field(default_factory=threading.Lock)
    page: Image.Image | None = None


class PageCache:
    """Keeps the latest pages decoded, since the rows of one page are asked for together, from several threads."""

    def __init__(self) -> None:
        self._slots: OrderedDict[tuple[Path, int, int], _Slot] = OrderedDict()
        self._lock = threading.Lock()

    def page(self, path: Path, number: int) -> Image.Image:
        """Return one page of a picture or PDF, counting from 1."""
        if not path.is_file():
            raise InkdigitError(f"{path} is missing; --pictures names the folder in which `inkdigit read` ran")
        key = (path, path.stat().st_mtime_ns, number)
        with self._lock:
            slot = self._slots.pop(key, None) or _Slot()
            while len(self._slots) >= _CACHED_PAGES or self._pixels() > _CACHED_PIXELS:
                self._slots.popitem(last=False)
            self._slots[key] = slot
        with slot.decoding:
            if slot.page is None:
                slot.page = Image.fromarray(load_page(path, number))
            return slot.page

    def _pixels(self) -> int:
        return sum(slot.page.width * slot.page.height for slot in self._slots.values() if slot.page)


def cut(page: Image.Image, box: Box, turn_deg: int) -> Image.Image:
    """Return the pixels of `box`, upright."""
    return page.crop(_within(page, box)).rotate(-turn_deg, expand=True)


def cut_with_surroundings(page: Image.Image, box: Box, turn_deg: int) -> Image.Image:
    """Return `box` upright in a dimmed margin, which shows any digit that the box has missed."""
    height_px = box.width if turn_deg % 180 else box.height
    along_px, across_px = round(0.6 * height_px), round(0.15 * height_px)
    x_px, y_px = (across_px, along_px) if turn_deg % 180 else (along_px, across_px)
    inner = _within(page, box)
    outer = _within(page, Box(box.x - x_px, box.y - y_px, box.width + 2 * x_px, box.height + 2 * y_px))
    bright = brightened(page.crop(outer))
    place = (inner[0] - outer[0], inner[1] - outer[1], inner[2] - outer[0], inner[3] - outer[1])
    crop = bright.point(lambda grey: grey * 0.82)
    crop.paste(bright.crop(place), place)
    return shrunk(crop, _CROP_SIDE_PX).rotate(-turn_deg, expand=True)


def brightened(picture: Image.Image) -> Image.Image:
    """Make the paper of a dim photo white. A gain alone, unlike stretched contrast, turns no grain into ink."""
    running_counts = list(accumulate(picture.histogram()))
    paper = bisect_left(running_counts, 0.98 * running_counts[-1])
    gain = min(max(250 / max(paper, 1), 1), _LARGEST_GAIN)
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


def _within(page: Image.Image, box: Box) -> tuple[int, int, int, int]:
    left, top = max(box.x, 0), max(box.y, 0)
    right, bottom = min(box.x + box.width, page.width), min(box.y + box.height, page.height)
    if left >= right or top >= bottom:
        raise InkdigitError("the box lies outside the picture, which may have changed since it was read")
    return left, top, right, bottom
