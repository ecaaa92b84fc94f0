"""The one decoder: a path, an open file, bytes, an array or a PIL image becomes upright grey pages.

Everything here may be called from several threads at once. Light ink on dark stays as it is.

    for grey in pages("scan.pdf"):
        print(grey.shape)
"""

import io
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, ImageStat, UnidentifiedImageError

from inkdigit.core.errors import PictureError as PictureError
from inkdigit.core.frames import page_frames
from inkdigit.core.zips import member_bytes

Source = str | os.PathLike[str] | IO[bytes] | bytes | NDArray[Any] | Image.Image
Grey = NDArray[np.uint8]

MAX_PIXELS = 210_000_000
MAX_PAGES = 10_000

# The commonest first, since Pillow imports the other plug-ins only when it gets to them.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
# Under equal weights any saturated ink keeps a third of full contrast, on white or black. Luma all but erases yellow.
_EQUAL_WEIGHTS = (1 / 3, 1 / 3, 1 / 3, 0.0)
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_HUGE_PIXELS = 30_000_000
_ONE_HUGE_PICTURE = threading.Lock()  # Colour costs four bytes a pixel while it is decoded.

# Pillow's own guard would refuse the largest phone photos. Ours runs before any pixel is decoded.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Document:
    """An open picture or PDF, for use in a `with` block by one thread. `len` counts its pages."""

    def __init__(self, source: Source) -> None:
        self.name = name_of(source)
        self._image: Image.Image | None = None
        self._stream: BinaryIO | None = None
        with ExitStack() as stack, self._naming_the_cause():
            self._source = detached(source)
            self._frames = self._open(stack)
            if len(self) > MAX_PAGES:
                raise PictureError(f"it has more pages than the limit of {MAX_PAGES:,}; split the file")
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def __len__(self) -> int:
        return len(self._frames)

    def page(self, number: int) -> Grey:
        """Decode one page, counting from 1, as a (height, width) array. Treat it as read-only."""
        with self._naming_the_cause():
            if not 1 <= number <= len(self):
                raise PictureError(f"it has no page {number}")
            if isinstance(self._source, np.ndarray):
                return _array_to_grey(self._source)
            if self._image is None:
                from inkdigit.core.pdfs import render_page

                assert self._stream
                return np.asarray(_upright_grey(render_page(self._stream, number, _check_size)))
            if (frame := self._frames[number - 1]) is None:
                raise PictureError("the file is cut short; this page is lost, and so are any after it")
            if frame != self._image.tell():
                self._image.seek(frame)
            _check_size(*self._image.size)
            if self._stream is None or self._image.width * self._image.height <= _HUGE_PIXELS:
                return np.asarray(_upright_grey(self._image))
            with _ONE_HUGE_PICTURE:
                return np.asarray(_decode_and_let_go(self._stream, self._image))

    def colours(self) -> Grey | None:
        """Return the page that was last decoded as (height, width, 3), or None unless it is small, opaque colour."""
        image = self._image
        if image is None or image.width * image.height > _HUGE_PIXELS or Image.getmodebase(image.mode) == "L":
            return None
        is_clear = image.has_transparency_data and np.asarray(image.convert("RGBA").getchannel("A")).min() < 255
        return None if is_clear else np.asarray(ImageOps.exif_transpose(image).convert("RGB"))

    def _open(self, stack: ExitStack) -> Sequence[int | None]:
        """Return the frame that holds each page."""
        source = self._source
        if isinstance(source, np.ndarray):
            return [0]
        if isinstance(source, Image.Image):
            self._image = source
            return [source.tell()]
        if not isinstance(source, str | os.PathLike | bytes):
            raise PictureError(f"a picture is a path, file, bytes, array or PIL image, not {type(source).__name__}")
        content = source if isinstance(source, bytes) else member_bytes(self.name)
        self._stream = stack.enter_context(Path(self.name).open("rb")) if content is None else io.BytesIO(content)  # noqa: SIM115
        if not self._stream.seekable():  # a pipe
            self._stream = io.BytesIO(self._stream.read())
        head = self._stream.read(1024)
        if not head:
            raise PictureError("the file is empty")
        try:
            self._image = Image.open(self._stream, formats=_formats_for(head))
        except UnidentifiedImageError:
            if head.startswith(b"PK"):
                raise PictureError("it is a zip or an office file with no pictures to read, or is damaged") from None
            if b"%PDF-" not in head:
                raise
            from inkdigit.core.pdfs import count_pages  # PDFium is slow to load

            return range(count_pages(self._stream))
        stack.callback(self._image.close)
        return page_frames(self._image, self._stream, MAX_PAGES)

    @contextmanager
    def _naming_the_cause(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Decoders answer damaged bytes with errors of every type.
            raise PictureError(_cause(error), self.name) from error


def pages(source: Source) -> Iterator[Grey]:
    """Yield each page of `source`, decoding one at a time."""
    with Document(source) as document:
        for number in range(1, len(document) + 1):
            yield document.page(number)


def load_page(source: Source, number: int = 1) -> Grey:
    """Return one page of `source`, counting from 1."""
    with Document(source) as document:
        return document.page(number)


def detached(source: Source) -> Source:
    """Return all the bytes of an open file or a buffer, which its owner may then close. Other sources stay."""
    if isinstance(source, io.TextIOBase):
        raise PictureError('the file is open as text; open it with the mode "rb"')
    if hasattr(source, "read"):
        stream: Any = source
        with suppress(AttributeError, OSError):  # a pipe or a download has no start to go back to
            stream.seek(0)
        return bytes(stream.read())
    return bytes(source) if isinstance(source, bytearray | memoryview) else source


def name_of(source: Source) -> str:
    """Return the path of `source` as text, or "" if it is held in memory."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else ""


def _cause(error: Exception) -> str:
    if isinstance(error, PictureError):
        return error.cause
    if isinstance(error, UnidentifiedImageError):
        return "it is damaged, or is not a PNG, JPEG, JPEG 2000, TIFF, WebP, BMP, GIF, HEIC, AVIF or PDF file"
    if isinstance(error, Image.DecompressionBombError):
        return f"it has more pixels than the limit of {MAX_PIXELS:,}"
    if isinstance(error, MemoryError):
        return "there is not enough memory to decode it"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    if "password" in str(error).lower():
        return "it is encrypted; save a copy without the password"
    return f"it is damaged or cut short ({' '.join(str(error).split()) or type(error).__name__})"


def _formats_for(head: bytes) -> tuple[str, ...]:
    if head[4:8] != b"ftyp":
        return _FORMATS
    import pi_heif

    pi_heif.register_heif_opener()
    return ("AVIF", "HEIF")


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise PictureError(f"it has {width} x {height} pixels, more than the limit of {MAX_PIXELS:,}")
    if width * height == 0:
        raise PictureError("it has no pixels")


def _decode_and_let_go(stream: BinaryIO, opened: Image.Image) -> Image.Image:
    """Decode the page that `opened` is at through a second handle, so that its colour is not kept."""
    # Smaller blocks, once freed, stay with the thread that used them; blocks this large go back to the system.
    Image.core.set_block_size(max(Image.core.get_block_size(), 64 * 2**20))  # type: ignore[attr-defined]
    image = Image.open(stream, formats=(*_FORMATS, "HEIF") if opened.format == "HEIF" else _FORMATS)
    image.seek(opened.tell())
    return _upright_grey(image)


def _upright_grey(image: Image.Image) -> Image.Image:
    image.load()  # Before the orientation is read: Pillow turns a TIFF as it loads, and drops the tag.
    turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    if image.mode == "F" or image.mode.startswith("I"):
        grey = Image.fromarray(_to_eight_bits(np.asarray(image)))
    elif image.has_transparency_data:
        grey = _on_paper(image.convert("RGBA"))
    elif image.mode in ("L", "1"):
        grey = image if image.mode == "L" else image.convert("L")
    else:
        grey = (image if image.mode == "RGB" else image.convert("RGB")).convert("L", _EQUAL_WEIGHTS)
    return grey if turn is None else grey.transpose(turn)


def _on_paper(image: Image.Image) -> Image.Image:
    """Fill what is transparent with the paper's grey or, where no paper is opaque, with what shows the ink best."""
    grey, alpha = image.convert("RGB").convert("L", _EQUAL_WEIGHTS), image.getchannel("A")

    def on(paper: int) -> Image.Image:
        return Image.composite(grey, Image.new("L", image.size, paper), alpha)

    opaque = ImageStat.Stat(grey, alpha.point(lambda level: 255 * (level > 250)))
    darkest, lightest = opaque.extrema[0]
    # If all that is opaque has one colour, the picture lies in the transparency.
    if opaque.count[0] > 0.6 * image.width * image.height and lightest - darkest > 32:
        return on(opaque.median[0])
    on_white, on_black = on(255), on(0)
    return on_black if ImageStat.Stat(on_black).stddev[0] > 3 * ImageStat.Stat(on_white).stddev[0] else on_white


def _array_to_grey(array: NDArray[Any]) -> Grey:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.dtype.kind not in "buif" or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (2, 3, 4))):
        raise PictureError(
            f"an array holds numbers as (height, width) or (height, width, channels), not {array.dtype} {array.shape}"
        )
    _check_size(array.shape[1], array.shape[0])
    pixels = np.ascontiguousarray(_to_eight_bits(array))
    return pixels if pixels.ndim == 2 else np.asarray(_upright_grey(Image.fromarray(pixels)))


def _to_eight_bits(values: NDArray[Any]) -> Grey:
    """Scale by the narrowest usual range that holds the values: scanners put 10 to 14 bits in 16."""
    low, high = min(float(values.min()), 0.0), float(values.max())
    if not np.isfinite(high - low):
        raise PictureError("some of its pixels are not finite numbers")
    if values.dtype == np.uint8 and high > 1:
        return values
    full = next((top for top in (1, 255, 1023, 4095, 16383, 65535) if high <= 1.001 * top), high)
    span = (high - low if low < 0 else full) or 1.0
    scaled = (values.astype(np.float32) - np.float32(low)) * np.float32(255 / span) + np.float32(0.5)
    eight_bits: Grey = scaled.clip(0, 255).astype(np.uint8)
    return eight_bits
