"""Traces public handwriting sets and fonts into glyphs. docs/model-card.md names each source."""

import gzip
import json
import string
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from inkdigit.reader_training.generator.bank import INKED, PRINT, SCRIPT, TRACED, Glyph
from inkdigit.reader_training.generator.strokes import STEP, bounds, merge, moved, path, resample
from inkdigit.reader_training.generator.texts import FOREIGN
from inkdigit.reader_training.generator.tracing import centre_line, outline, trace

FONT_PX = 110
FONT_SYMBOLS = string.digits + string.ascii_letters + ".,-/:$#%()&'=+°"
# Some letters of other scripts, by the end of a font file's name. Those that look like digits are left out.
OTHER_SCRIPTS = {
    "arabic": "بتجحدرسشصضطعفقكلمنهي",
    "chinese-simplified": "的是在不有大中人上为我以要他时来用们生到作地出就分对成会可主发年动同工也能下过号量电数度",
    "devanagari": "अआईएकखगघचछजझणतथधनपफबभमयलवशषसह",
    "korean": "가나다라마바사아자차한국어름번호학년반점수",
    "malayalam": "അആഇകഖഗചജടണതദനപബമയലവശസഹള",
    "tamil": "அஆஇகஙசஞணதநபமயலவழளறன",
    "thai": "กขคงจฉชญฒณดตถทนบปผพฟมยลวสหอ",
}
ASCENDING, DESCENDING = "bdfhklt" + string.ascii_uppercase + string.digits, "gjpqy"


def picture_glyphs(source: str, pictures: NDArray[np.uint8], labels: Iterable[object]) -> Iterator[Glyph]:
    """Trace white-on-black pictures."""
    for picture, label in zip(pictures, labels, strict=True):
        if (ink := centre_line(picture)) is not None:
            yield Glyph(source, str(label), ink)


def inked_glyphs(pictures: NDArray[np.uint8], labels: Iterable[object]) -> Iterator[Glyph]:
    """Outline white-on-black pictures, which keeps the blots and filled loops that a centre line cannot show."""
    for picture, label in zip(pictures, labels, strict=True):
        ink = outline((cv2.resize(picture, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC) > 127).astype(np.uint8))
        left, top, _, bottom = bounds(ink)
        unit = 1 / (bottom - top)
        yield Glyph(INKED, str(label), moved(ink, -left * unit, -top * unit, unit, unit))


def public_glyphs(folder: Path) -> Iterator[Glyph]:
    """Trace the public sets in `folder`."""
    sets = {}
    for name in ("swiss", "swiss-more-writers", "swiss-unsorted", "bhmsds"):
        with np.load(folder / f"{name}.npz") as stored:
            sets[name] = stored["images"], stored["labels"].astype(int)
    yield from picture_glyphs("swiss", *sets["swiss"])
    yield from picture_glyphs("swiss", *sets["swiss-more-writers"])
    pictures, labels = sets["swiss-unsorted"]
    trusted = labels_supported(pictures, labels)
    yield from picture_glyphs("swiss-unsorted", pictures[trusted], labels[trusted])
    pictures, labels = sets["bhmsds"]
    yield from picture_glyphs("bhmsds", 255 - pictures[labels < 10], labels[labels < 10])
    for name in ("pendigits", "uji", "omniglot-latin"):
        with gzip.open(folder / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
            yield from (_pen_glyph(sample["label"], sample["strokes"]) for sample in map(json.loads, lines))


def font_glyphs(folder: Path) -> Iterator[Glyph]:
    """Trace the fonts in `folder`'s sub-folders, print/ and script/."""
    for kind in (PRINT, SCRIPT):
        for file in sorted((folder / kind.rstrip(":")).iterdir()):
            font = ImageFont.truetype(file, FONT_PX)
            letters = next((letters for name, letters in OTHER_SCRIPTS.items() if file.stem.endswith(name)), "")
            for source, symbol, ink in _traced_font(font, kind, file.stem, letters or FONT_SYMBOLS):
                yield Glyph(FOREIGN + source, FOREIGN, ink) if letters else Glyph(source, symbol, ink)


def bundled_glyphs(pictures: NDArray[np.uint8], labels: Iterable[object]) -> Iterator[Glyph]:
    """Trace what every installation has: some MNIST digits, and the font that comes with Pillow."""
    yield from picture_glyphs("mnist", pictures, labels)
    font = ImageFont.load_default(FONT_PX)
    assert isinstance(font, ImageFont.FreeTypeFont)
    for kind in (PRINT, SCRIPT):
        yield from _traced_font(font, kind, "default", FONT_SYMBOLS)


def _traced_font(font: ImageFont.FreeTypeFont, kind: str, name: str, symbols: str) -> Iterator[Glyph]:
    height_px = -min(font.getbbox(symbols[8], anchor="ls")[1], 0.9 * font.getbbox(symbols[10:18], anchor="ls")[1])
    for symbol in symbols:
        canvas = Image.new("L", (360, 320))
        ImageDraw.Draw(canvas).text((80, 200), symbol, fill=255, font=font, anchor="ls")
        solid = np.pad(np.asarray(canvas)[1:-1, 1:-1] > 100, 1).astype(np.uint8)
        inks = {kind: outline(solid)}
        if kind == SCRIPT and symbol.isalnum():
            inks[TRACED] = trace(solid, STEP * height_px)
        for prefix, ink in inks.items():
            if len(ink) < 3:
                continue
            left, top, _, bottom = bounds(ink)
            if kind == PRINT or not symbol.isdigit():
                top, bottom = 200 - height_px, 200
            unit = 1 / (bottom - top)
            yield Glyph(prefix + name, symbol, moved(ink, -left * unit, -top * unit, unit, unit))


def line_extent(letters: str) -> tuple[float, float]:
    """Return how high and how low these letters reach, on a line where digits run from 0 down to 1."""
    return 0.0 if set(letters) & set(ASCENDING) else 0.45, 1.4 if set(letters) & set(DESCENDING) else 1.0


def _pen_glyph(symbol: str, strokes: list[list[list[int]]]) -> Glyph:
    """Tablets store every symbol at one size, so letters get back their place on the line."""
    every = np.vstack(strokes)
    top, bottom = line_extent(symbol)
    unit = (bottom - top) / max(np.ptp(every[:, 1]), 0.5 * np.ptp(every[:, 0]), 1)
    placed = [(np.array(stroke) - every.min(axis=0)) * unit + (0, top) for stroke in strokes]
    return Glyph("pen", symbol, merge([path(resample(stroke)) for stroke in placed]))


def labels_supported(pictures: NDArray[np.uint8], labels: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Keep a glyph if 2 of its 12 nearest neighbours share its label: that drops mistakes but not odd hands."""
    features = np.zeros((len(pictures), 144), np.float32)
    for row, picture in zip(features, pictures, strict=True):
        left, top, width, height = cv2.boundingRect((picture > 60).astype(np.uint8))
        if height:
            small = cv2.resize(picture[top : top + height, left : left + width], (12, 12), interpolation=cv2.INTER_AREA)
            row[:] = cv2.GaussianBlur(small.astype(np.float32), (0, 0), 0.8).ravel()
    features /= np.linalg.norm(features, axis=1, keepdims=True) + 1e-6
    blocks = np.array_split(features, len(features) // 1000 + 1)
    nearest = np.vstack([np.argpartition(-block @ features.T, 13, axis=1)[:, :13].copy() for block in blocks])
    supported: NDArray[np.bool_] = (labels[nearest] == labels[:, None]).sum(axis=1) >= 3  # itself among them
    return supported
