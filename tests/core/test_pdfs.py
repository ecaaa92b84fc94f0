"""A page is rendered finely enough for all that is on it, and a damaged scan never passes for a whole one."""

import io
import zlib

import numpy as np
import pytest
from PIL import Image

from inkdigit.core.images import PictureError, load_page
from inkdigit.datasets import load_test_set

SCAN = Image.fromarray(255 - np.hstack(load_test_set().test.images[:4])).resize((400, 100))
GREY = "/Width 400/Height 100/ColorSpace/DeviceGray/BitsPerComponent 8"
TINY = ("/Width 4/Height 1/ColorSpace/DeviceGray/BitsPerComponent 8", b"\xff" * 4)


def pdf(*pictures, page="", size=(144, 36), drawing=""):
    """One page that the first picture covers. The pictures are the objects 5, 6 and so on."""
    width, height = size
    streams = [("", f"q {width} 0 0 {height} 0 0 cm /I Do Q {drawing}".encode())]
    streams += [(f"/Subtype/Image{keys}", content) for keys, content in pictures]
    resources = "/Resources<</XObject<</I 5 0 R>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/MediaBox[0 0 {width} {height}]/Contents 4 0 R{resources}{page}>>".encode(),
        *(b"<<%s/Length %d>>stream\n%s\nendstream" % (keys.encode(), len(data), data) for keys, data in streams),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % numbered for numbered in enumerate(objects, 1))
    return b"%PDF-1.7\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF"


def saved(picture, format, **options):
    stream = io.BytesIO()
    picture.save(stream, format, **options)
    return stream.getvalue()


def is_the_scan(grey):
    return grey.shape == (100, 400) and np.abs(grey.astype(int) - np.asarray(SCAN)).mean() < 15


CODECS = {
    "": SCAN.tobytes(),
    "/Filter/FlateDecode": zlib.compress(SCAN.tobytes()),
    "/Filter/ASCIIHexDecode": SCAN.tobytes().hex().encode(),
    "/Filter/DCTDecode": saved(SCAN, "JPEG"),
    "/Filter[/FlateDecode/DCTDecode]": zlib.compress(saved(SCAN, "JPEG", progressive=True)),
    "/Filter/JPXDecode": saved(SCAN, "JPEG2000"),
}


@pytest.mark.parametrize("drawing", ["", "0 0 1 1 re f"], ids=["alone", "under a stamp"])
@pytest.mark.parametrize("codec", CODECS)
def test_a_scan_is_read_whole_or_not_at_all(codec, drawing):
    content = CODECS[codec]
    assert is_the_scan(load_page(pdf((GREY + codec, content), drawing=drawing)))
    damaged = [content[: len(content) * 3 // 5], b""]
    if "Hex" not in codec and codec:  # plain pixels may hold any bytes
        damaged += [bytes(len(content)), content[: len(content) // 3].ljust(len(content), b"\0")]
    for rest in damaged:
        with pytest.raises(PictureError, match="damaged"):
            load_page(pdf((GREY + codec, rest), drawing=drawing))


@pytest.mark.parametrize("mode", ["1", "P", "CMYK", "RGBA", "LA"])
def test_no_kind_of_sound_scan_is_refused(mode):
    assert is_the_scan(load_page(saved(SCAN.convert(mode), "PDF")))


def test_a_scan_of_four_bits_is_not_taken_for_half_a_scan():
    levels = np.asarray(SCAN) >> 4
    assert is_the_scan(
        load_page(pdf((GREY.replace("nt 8", "nt 4"), (levels[:, ::2] << 4 | levels[:, 1::2]).tobytes())))
    )


def test_a_page_that_has_lost_its_scan_is_not_blank():
    with pytest.raises(PictureError, match="missing"):
        load_page(pdf())
    assert load_page(pdf().replace(b"/I Do", b"     ")).min() == 255


@pytest.mark.parametrize("kind", ["Mask", "SMask"])
def test_writing_in_a_mask_is_rendered_sharply(kind):
    stencil = ("/Width 400/Height 100/ImageMask true", SCAN.convert("1", dither=Image.Dither.NONE).tobytes())
    mask = stencil if kind == "Mask" else (f"{GREY}/Decode[1 0]", SCAN.tobytes())
    assert is_the_scan(load_page(pdf((f"{TINY[0]}/{kind} 6 0 R", bytes(4)), mask)))


def test_ink_over_a_tiny_background_is_rendered_sharply():
    ink = "/Annots[<</Subtype/Ink/Rect[0 0 144 36]/C[0 0 0]/F 4/InkList[[20 5 20 30]]>>]"
    grey = load_page(pdf(TINY, page=ink))
    assert grey.shape == (100, 400) and grey.min() < 50


def test_a_page_in_larger_units_gets_its_full_size():
    page = pdf((GREY, SCAN.tobytes()), page="/UserUnit 12", size=(12, 3), drawing="0 0 0.1 0.1 re f")
    assert is_the_scan(load_page(page))
