"""Which frames of a picture file are pages. Thumbnails, masks and second views of one scene are not."""

import io
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, BinaryIO

from PIL import Image
from PIL.ExifTags import Base as Tag

_REDUCED, _MASK = 1, 4  # bits of a TIFF's NewSubfileType


@dataclass(frozen=True)
class _Frame:
    index: int | None  # None if its pixels are lost
    kind: int
    pixels: int


def page_frames(image: Image.Image, stream: BinaryIO, most: int) -> Sequence[int | None]:
    """Return the frame of each page, or None for a page that the file has lost. Counting may stop after `most`."""
    if image.format == "TIFF":
        return _tiff_frames(stream, most)
    count = int(getattr(image, "n_frames", 1))
    # A phone's MPO holds previews and depth maps after the photo.
    if image.format == "MPO" or (image.format == "HEIF" and count > 1 and _is_stereo(stream)):
        return [image.tell()]
    return range(count)


def _tiff_frames(stream: BinaryIO, most: int) -> list[int | None]:
    size_bytes = stream.seek(0, io.SEEK_END)
    found: list[_Frame] = []
    try:
        for index, tags in enumerate(islice(_directories(stream, size_bytes), 4 * most)):  # with their thumbnails
            starts = tags.get(Tag.StripOffsets) or tags.get(Tag.TileOffsets) or ()
            lengths = tags.get(Tag.StripByteCounts) or tags.get(Tag.TileByteCounts) or ()
            end = max(map(sum, zip(starts, lengths, strict=False)), default=0)
            # Uncompressed pixels fail by themselves if they are cut, and some scanners overstate their length.
            is_cut = end > size_bytes and tags.get(Tag.Compression, 1) != 1
            kind = tags.get(Tag.NewSubfileType) or (_REDUCED if tags.get(Tag.SubfileType) == 2 else 0)
            pixels = tags.get(Tag.ImageWidth, 0) * tags.get(Tag.ImageLength, 0)
            found.append(_Frame(None if is_cut else index, kind & (_REDUCED | _MASK), pixels))
    except struct.error:
        if not found or found[-1].index is not None or found[-1].kind:  # one failed page says it all
            found.append(_Frame(None, 0, 0))
    # Some programs call a whole page reduced, so a thumbnail must also be smaller than a page.
    largest = max((frame.pixels for frame in found if not frame.kind), default=0)
    extras = {frame for frame in found if largest and (frame.kind & _MASK or (frame.kind and frame.pixels < largest))}
    return [frame.index for frame in found if frame not in extras]


def _directories(stream: BinaryIO, size_bytes: int) -> Iterator[Mapping[int, Any]]:
    """Yield the tags of each frame. A broken chain raises `struct.error`, where Pillow would take it for the end."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    stream.seek(0)
    header = stream.read(16)
    is_big = 43 in header[2:4]  # the version number of BigTIFF
    order = "<" if header.startswith(b"II") else ">"
    count_code, entry_bytes, offset_code = ("Q", 20, "Q") if is_big else ("H", 12, "I")

    def number_at(place: int, code: str) -> int:
        stream.seek(min(place, size_bytes))
        return int(struct.unpack(order + code, stream.read(struct.calcsize(order + code)))[0])

    offset, seen = number_at(8 if is_big else 4, offset_code), {0}
    while offset not in seen:
        seen.add(offset)
        end = offset + struct.calcsize(count_code) + entry_bytes * number_at(offset, count_code)
        number_at(end - 1, "B")  # all of its entries must be there
        tags = ImageFileDirectory_v2(header if is_big else header[:8])
        stream.seek(offset)
        tags.load(stream)
        yield tags
        offset = number_at(end, offset_code)


def _is_stereo(stream: BinaryIO) -> bool:
    """Return whether a HEIF file groups two of its pictures as the views of two eyes, as a spatial photo does."""
    start, end = 0, stream.seek(0, io.SEEK_END)
    for name, skipped_bytes in ((b"meta", 4), (b"grpl", 0), (b"ster", 0)):
        box = next((box for box in _boxes(stream, start, end) if box[0] == name), None)
        if box is None:
            return False
        start, end = box[1] + skipped_bytes, box[2]
    return True


def _boxes(stream: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Yield the name of each box between two offsets, and where its content starts and ends."""
    while start + 8 <= end:
        stream.seek(start)
        header = stream.read(16)
        size_bytes = int.from_bytes(header[:4])
        header_bytes, size_bytes = (16, int.from_bytes(header[8:])) if size_bytes == 1 else (8, size_bytes)
        if size_bytes < header_bytes:
            return
        yield header[4:8], start + header_bytes, min(start + size_bytes, end)
        start += size_bytes
