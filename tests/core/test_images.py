import io
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps, TiffImagePlugin

from inkdigit.core import images
from inkdigit.core.images import Document, PictureError, load_page, pages
from inkdigit.datasets import load_test_set

# HEIC files of `clean()`, kept whole since the decoder that we use cannot write them.
PICTURES = Path(__file__).parent / "pictures"


@cache
def clean():
    """Three digits, dark on white, not square, so that any turn or flip shows."""
    return Image.fromarray(255 - np.hstack(load_test_set().test.images[:3])).resize((168, 56))


def saved(picture, format, **options):
    stream = io.BytesIO()
    picture.save(stream, format, **options)
    return stream.getvalue()


def difference(grey, expected=None):
    return np.abs(grey.astype(int) - np.asarray(expected or clean())).mean()


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "AVIF", "JPEG2000", "PDF"])
def test_every_format_gives_the_same_page_whatever_its_name(format, tmp_path):
    (tmp_path / "misnamed.png").write_bytes(saved(clean().convert("RGB"), format))
    [grey] = pages(tmp_path / "misnamed.png")
    assert grey.dtype == np.uint8
    assert difference(grey) < 2


@pytest.mark.parametrize("format", ["TIFF", "PDF"])
def test_every_page_comes_in_order_from_any_thread(format):
    sheets = [clean(), ImageOps.mirror(clean()), ImageOps.flip(clean())]
    content = saved(sheets[0], format, save_all=True, append_images=sheets[1:])
    assert [difference(grey, sheet) < 2 for grey, sheet in zip(pages(content), sheets, strict=True)] == [True] * 3
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda turn: load_page(content, turn % 3 + 1), range(24)))
    assert all(difference(grey, sheets[turn % 3]) < 2 for turn, grey in enumerate(found))
    with pytest.raises(PictureError, match="no page 4"):
        load_page(content, 4)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(format, orientation):
    exif = Image.Exif()
    exif[274] = {6: 8, 8: 6}.get(orientation, orientation)  # the others undo themselves
    stored = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(clean(), "PNG", exif=exif))))
    exif[274] = orientation
    assert difference(load_page(saved(stored, format, exif=exif))) < 2


def tiff(*frames, **options):
    """Each frame is a picture and its NewSubfileType."""
    stream = io.BytesIO()
    with TiffImagePlugin.AppendingTiffWriter(stream) as writer:
        for picture, kind in frames:
            picture.copy().save(writer, "TIFF", tiffinfo={254: kind}, **options)
            writer.newFrame()
        return stream.getvalue()


def ink_on_glass(colour, least_alpha=0):
    picture = Image.new("RGBA", clean().size, colour)
    picture.putalpha(ImageOps.invert(clean()).point(lambda level: max(level, least_alpha)))
    return picture


ODDITIES = {
    "16 bits": lambda: saved(Image.fromarray(np.asarray(clean()).astype(np.uint16) * 257), "PNG"),
    "12 bits in 16": lambda: saved(Image.fromarray(np.asarray(clean()).astype(np.uint16) * 16), "TIFF"),
    "CMYK": lambda: saved(clean().convert("CMYK"), "JPEG", quality=95),
    "palette": lambda: saved(clean().convert("RGB").quantize(64), "PNG"),
    "transparent": lambda: saved(ink_on_glass("black"), "PNG"),
    "phone's MPO": lambda: saved(clean().convert("RGB"), "MPO", save_all=True, append_images=[clean().resize((8, 8))]),
    "graded transparency": lambda: saved(ink_on_glass("black", least_alpha=2), "PNG"),
    "HEIC": lambda: PICTURES / "one.heic",
    "spatial HEIC, whose main view is the second": lambda: PICTURES / "spatial.heic",
    "TIFF with a thumbnail": lambda: tiff((clean(), 0), (clean().reduce(4), 1)),
    "TIFF with a thumbnail first, and a mask": lambda: tiff((clean().reduce(4), 1), (clean(), 2), (clean(), 4)),
    "TIFF whose one page is called reduced": lambda: tiff((clean(), 1)),
    "BigTIFF": lambda: saved(clean(), "TIFF", big_tiff=True),
    "PIL image": clean,
    "floats to 1": lambda: np.asarray(clean()) / 255,
    "floats about 0": lambda: np.asarray(clean()) / 127.5 - 1,
    "wide integers": lambda: np.asarray(clean()).astype(np.int64),
    "one channel": lambda: np.asarray(clean())[:, :, None],
    "strided colour": lambda: np.asarray(clean().convert("RGB"))[:, :, ::-1],
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_oddities_give_the_clean_page(oddity):
    [grey] = pages(ODDITIES[oddity]())
    assert difference(grey) < 2


def test_white_ink_on_glass_gets_a_dark_ground():
    assert difference(load_page(ink_on_glass("white")), ImageOps.invert(clean())) < 2


@pytest.mark.parametrize("paper", ["white", "black"])
@pytest.mark.parametrize("ink", ["yellow", "cyan", "red", "blue", "lime"])
def test_coloured_ink_stays_visible(ink, paper):
    assert np.ptp(load_page(ImageOps.colorize(clean(), ink, paper))) > 80


def png_claiming(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    content = saved(clean(), "PNG")
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


def encrypted_pdf():
    lock = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O (%s) /U (%s) >> /Root" % (b"o" * 32, b"u" * 32)
    return saved(clean(), "PDF").replace(b"/Root", lock)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (lambda: b"", "empty"),
        (lambda: b"file,text\n", "is not a PNG"),
        (lambda: saved(clean(), "JPEG")[:-600], "cut short"),
        (lambda: saved(clean(), "PNG")[:-600], "cut short"),
        (lambda: saved(clean(), "PDF")[:300], "cut short"),
        (encrypted_pdf, "encrypted"),
        (lambda: png_claiming(16_000, 16_000), "limit of 210,000,000"),
        (lambda: png_claiming(90_000, 90_000), "limit of 210,000,000"),
        (lambda: "nowhere.png", "nowhere.png: no such file"),
        (lambda: np.zeros((5, 28, 28)), "height, width"),
        (lambda: np.zeros((0, 4)), "no pixels"),
        (lambda: np.full((4, 4), np.nan), "not finite"),
        (lambda: 7, "not int"),
    ],
)
def test_bad_input_names_its_cause(source, cause):
    with pytest.raises(PictureError, match=cause):
        load_page(source())


@pytest.mark.parametrize("format", ["TIFF", "HEIF"])
def test_huge_pages_decode_as_others_do(monkeypatch, format):
    monkeypatch.setattr(images, "_HUGE_PIXELS", 100)
    sheets = [clean(), ImageOps.flip(clean())]
    found = pages(tiff((sheets[0], 0), (sheets[1], 0)) if format == "TIFF" else PICTURES / "two-pages.heic")
    assert all(difference(grey, sheet) < 2 for grey, sheet in zip(found, sheets, strict=True))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("compression", ["raw", "group4", "tiff_lzw"])
def test_a_tiff_cut_anywhere_gives_its_whole_pages_and_then_fails(compression):
    sheet = clean().point(lambda level: 255 * (level > 128)).convert("1")
    content = tiff(*[(sheet, 2)] * 4, compression=compression)
    counts = []
    for length in range(len(content) // 4 + 20, len(content) - 40, 23):
        whole = []
        with pytest.raises(PictureError, match="cut short"):
            for grey in pages(content[:length]):
                whole.append(difference(grey, sheet.convert("L")) == 0)
        assert all(whole)
        counts.append(len(whole))
    assert counts == sorted(counts) and {1, 2, 3} <= set(counts)


def test_turned_paper_with_transparent_corners_gets_no_dark_corners():
    paper = clean().point(lambda level: level * 200 // 255).convert("RGBA")
    assert load_page(paper.rotate(5, expand=True))[0, 0] == 200


def test_too_many_pages_are_refused_before_any_is_decoded(monkeypatch):
    monkeypatch.setattr(images, "MAX_PAGES", 2)
    with pytest.raises(PictureError, match="limit of 2"):
        Document(saved(clean(), "PDF", save_all=True, append_images=[clean()] * 2))


@pytest.mark.filterwarnings("ignore")
@settings(derandomize=True, max_examples=120, deadline=None)
@given(
    st.sampled_from(["PNG", "JPEG", "GIF", "WEBP", "TIFF", "PDF"]),
    st.integers(0, 400),
    st.binary(min_size=1, max_size=2),
)
def test_damaged_bytes_give_a_page_or_one_line(format, place, damage):
    content = saved(clean(), format)
    try:
        assert load_page(content[:place] + damage + content[place + len(damage) :]).ndim == 2
    except PictureError as error:
        assert "\n" not in str(error)
