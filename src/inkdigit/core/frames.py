"""Which frames of a picture file are pages. Thumbnails, masks and second views of one scene are not."""

import io
import struct
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag

_REDUCED, _MASK = 1, 4  # bits of a TIFF's NewSubfileType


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
    """Follow the chain of directories ourselves, since Pillow takes a broken chain for its end."""
    size_bytes = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    header = stream.read(16)
    is_big = 43 in header[2:4]
    order = "<" if header.startswith(b"II") else ">"
    count_code, entry_bytes, offset_code = ("Q", 20, "Q") if is_big else ("H", 12, "I")

    def number_at(place: int, code: str) -> int:
        stream.seek(min(place, size_bytes))
        return int(struct.unpack(order + code, stream.read(struct.calcsize(code)))[0])

    found: list[tuple[int | None, int, int]] = []  # the frame, its kind and its pixels
    seen: set[int] = set()
    try:
        offset = number_at(8 if is_big else 4, offset_code)
        while offset and offset not in seen and len(seen) <= 4 * most:
            end = offset + struct.calcsize(count_code) + entry_bytes * number_at(offset, count_code)
            number_at(end - 1, "B")
            tags = TiffImagePlugin.ImageFileDirectory_v2(header if is_big else header[:8])
            stream.seek(offset)
            tags.load(stream)
            starts = tags.get(Tag.StripOffsets) or tags.get(Tag.TileOffsets) or ()
            lengths = tags.get(Tag.StripByteCounts) or tags.get(Tag.TileByteCounts) or ()
            # Raw pixels show their own end, and some scanners overstate their length.
            is_cut = (
                tags.get(Tag.Compression, 1) != 1
                and max(map(sum, zip(starts, lengths, strict=False)), default=0) > size_bytes
            )
            kind = tags.get(Tag.NewSubfileType) or (_REDUCED if tags.get(Tag.SubfileType) == 2 else 0)
            found.append(
                (None if is_cut else len(seen), kind, tags.get(Tag.ImageWidth, 0) * tags.get(Tag.ImageLength, 0))
            )
            seen.add(offset)
            offset = number_at(end, offset_code)
    except struct.error:
        if not found or found[-1][0] is not None or found[-1][1] & (_REDUCED | _MASK):
            found.append((None, 0, 0))
    largest = max((pixels for _, kind, pixels in found if not kind & (_REDUCED | _MASK)), default=0)
    return [
        frame
        for frame, kind, pixels in found
        if not (largest and kind & _MASK) and not (kind & _REDUCED and pixels < largest)
    ]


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
