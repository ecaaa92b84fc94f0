"""Renders the pages of a PDF. PDFium draws what it can of a damaged scan and reports nothing, so scans are checked."""

import io
import re
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import pypdfium2
from PIL import Image
from pypdfium2 import raw

from inkdigit.core.errors import PictureError

DPI = 200
MAX_SIDE_PX = 4700
_AMPLE_DPI, _AMPLE_SIDE_PX = 140, 1600  # either is enough for whatever else is drawn through or over a scan
_SMALLEST_SCAN = 0.02  # of the page. A damaged logo loses no number.
_PDFIUM = threading.Lock()  # PDFium is not thread-safe, even across documents.
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")


def count_pages(stream: BinaryIO) -> int:
    """Return how many pages a PDF has."""
    with _opened(stream) as pdf:
        return len(pdf)


def render_page(stream: BinaryIO, number: int, check_size: Callable[[int, int], None]) -> Image.Image:
    """Return one page, counting from 1. `check_size` sees the size of each picture on it before that is decoded."""
    with _opened(stream) as pdf:
        pdf.init_forms()
        page = pdf[number - 1]
        objects = list(page.get_objects())
        for picture in (found for found in objects if isinstance(found, pypdfium2.PdfImage)):
            check_size(*picture.get_px_size())
            # The bounds of a picture inside a group are in the group's own units.
            if (picture.level or _share(picture, page) > _SMALLEST_SCAN) and not _is_whole(picture):
                raise PictureError("a picture on this page is damaged or cut short")
        if not objects and _draws_a_picture(_source_of(pdf, number)):
            raise PictureError("the picture of this page is missing; the file is damaged or cut short")
        # A hair under, or rounding up would add a row and resample the whole scan.
        scale = min(_pixels_per_unit(pdf, number, page, objects), MAX_SIDE_PX / max(page.get_size())) * (1 - 1e-6)
        bitmap = page.render(scale=scale, rev_byteorder=True)
        rendered: Image.Image = bitmap.to_pil().convert("RGB")
        bitmap.close()
        return rendered


@contextmanager
def _opened(stream: BinaryIO) -> Iterator[Any]:
    # Opened anew for each page: PDFium keeps whatever it has parsed until the document closes.
    with _PDFIUM, pypdfium2.PdfDocument(stream) as pdf:
        yield pdf


def _share(picture: Any, page: Any) -> float:
    left, bottom, right, top = picture.get_bounds()
    return float((right - left) * (top - bottom) / (page.get_width() * page.get_height()))


def _pixels_per_unit(pdf: Any, number: int, page: Any, objects: list[Any]) -> float:
    """Return the resolution of a page that is nothing but a scan. Any other gets at least the usual one."""
    own = 0.0
    if len(objects) == 1 and isinstance(scan := objects[0], pypdfium2.PdfImage) and _share(scan, page) > 0.5:
        left, bottom, right, top = scan.get_bounds()
        side_px, side = max(scan.get_px_size()), max(right - left, top - bottom)
        own = float(side_px / side)
        if own * 72 >= _AMPLE_DPI or side_px >= _AMPLE_SIDE_PX:
            return own
        # Looking for a mask draws the picture at a pixel a unit, which a vast one cannot afford.
        if not (raw.FPDFPage_GetAnnotCount(page) or side > MAX_SIDE_PX or _is_masked(scan)):
            return own
    # A page may count in larger units than points, which PDFium ignores.
    source = _source_of(pdf, number)
    unit = re.search(rb"/UserUnit\s+(\d*\.?\d+)( 0 R)?", source)
    if unit and unit[2]:
        unit = re.search(rb"\b%s 0 obj\s*(\d*\.?\d+)" % unit[1], source)
    return max(own, DPI / 72 * max(float(unit[1]) if unit else 1, 1))


def _is_masked(picture: Any) -> bool:
    """Compact scans keep the writing in a sharp mask, and only its colour in the picture."""
    drawn = picture.get_bitmap(render=True, scale_to_original=False).to_numpy()
    return bool(drawn[1:-1, 1:-1, 3:].min(initial=255) < 255)  # the rim is partly covered even without a mask


def _source_of(pdf: Any, number: int) -> bytes:
    """Return one page as a file of its own, in which PDFium spells out every dictionary as plain text."""
    with pypdfium2.PdfDocument.new() as copy, io.BytesIO() as stream, suppress(pypdfium2.PdfiumError):
        copy.import_pages(pdf, [number - 1])
        copy.save(stream)
        return stream.getvalue()
    return b""


def _draws_a_picture(source: bytes) -> bool:
    for content in re.findall(rb"(?s)>>stream\r?\n(.{0,2000}?)endstream", source):
        with suppress(zlib.error):
            content = zlib.decompressobj().decompress(content, 10_000)
        if re.search(rb"/\S+\s+Do\b", content):
            return True
    return False


def _is_whole(picture: Any) -> bool:
    filters = picture.get_filters()
    metadata = picture.get_metadata()
    if not metadata.bits_per_pixel:  # its decoder did not even start
        return False
    codec = filters[-1] if filters else ""
    if codec in ("DCTDecode", "DCT"):
        return _is_whole_jpeg(bytes(picture.get_data(decode_simple=True)))
    if codec == "JPXDecode":
        return b"\xff\xd9" in bytes(picture.get_data(decode_simple=True))[-4096:]  # the end of its code stream
    if codec in ("JBIG2Decode", "CCITTFaxDecode", "CCF"):
        with suppress(pypdfium2.PdfiumError):
            return picture.get_bitmap() is not None
        return False
    width, height = picture.get_px_size()
    if filters == ["FlateDecode"]:
        size_bytes = _inflated_size(bytes(picture.get_data()), 9 * width * height)
    else:
        size_bytes = len(picture.get_data(decode_simple=True))
    # PDFium gives the depth of its own bitmap, and the file's may be less. A row may start with an extra byte.
    spare = {bits: size_bytes - height * -(-width * bits // 8) for bits in (1, 2, 4, 8, 16, metadata.bits_per_pixel)}
    return spare[metadata.bits_per_pixel] >= 0 or any(0 <= extra <= height + 2 for extra in spare.values())


def _is_whole_jpeg(content: bytes) -> bool:
    """Follow the markers to the end of the picture. Damaged data holds markers of no known kind, or lacks the last."""
    place = content.find(b"\xff\xd8") + 2
    while found := _JPEG_MARKER.search(content, place):
        kind = found[0][1]
        if kind == 0xD9:
            return True
        if kind < 0xC0 or kind == 0xD8:
            return False
        place = found.end() + int.from_bytes(content[found.end() : found.end() + 2])
    return False


def _inflated_size(content: bytes, enough_bytes: int) -> int:
    """Return how many bytes a zlib stream gives, or 0 if it fails its own checks."""
    inflater, size_bytes = zlib.decompressobj(), 0
    try:
        for start in range(0, len(content), 65_536):
            size_bytes += len(inflater.decompress(content[start : start + 65_536]))
            if size_bytes > enough_bytes:
                break
    except zlib.error:
        return 0
    return size_bytes
