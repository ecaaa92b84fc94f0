"""The glyphs that the generator writes with, by source and symbol."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from inkdigit.core.files import replacing
from inkdigit.reader_training.generator.shapes import shape_glyphs
from inkdigit.reader_training.generator.strokes import Ink

STORED_UNIT = 200  # steps a digit's height, in a bank file
# A font's source is named after it, behind one of these: outlines of print, outlines or centre lines of handwriting.
# Fonts of other scripts have their one symbol in front of that.
PRINT, SCRIPT, TRACED = "print:", "script:", "traced:"
# How often each source writes a digit. The shapes lead, since they hold the forms that the public sets lack.
DIGIT_SHARES = {"shapes": 36, "swiss": 10, "swiss-unsorted": 14, "mnist": 14, "pen": 10, "bhmsds": 3, "fonts": 5}
DIGIT_SHARES |= {"squared": 1, "old-strings": 12, "modern-strings": 12}
INKED = "inked"  # outlines of real ink, blots and all
WHOLE = "whole"  # real words and numbers in one piece, under these symbols
WORD, NUMBER, CROSSED_OUT = "word", "number", "crossed-out"


class Glyph(NamedTuple):
    """One way of writing a symbol."""

    source: str
    symbol: str
    ink: Ink


class GlyphBank:
    """The given glyphs, and the package's own shapes."""

    def __init__(self, glyphs: Iterable[Glyph], shape_copies: int = 100) -> None:
        self._glyphs: dict[tuple[str, str], list[Ink]] = defaultdict(list)
        for source, symbol, ink in chain(glyphs, shape_glyphs(shape_copies, np.random.default_rng(0))):
            self._glyphs[source, symbol].append(ink)
            if source.startswith(TRACED):
                self._glyphs["fonts", symbol].append(ink)
        self._sources = sorted({source for source, _ in self._glyphs})
        self._fonts: dict[str, list[str]] = defaultdict(list)
        for source in self._sources:
            self._fonts[source[: source.find(":") + 1]].append(source)
        self._shares = {
            symbol: {source: share for source, share in DIGIT_SHARES.items() if (source, symbol) in self._glyphs}
            for _, symbol in self._glyphs
        }

    def pick(self, rng: Random, symbol: str, source: str = "") -> Ink:
        """Return a glyph from `source` if it has the symbol, else from any handwriting that does."""
        if (source, symbol) not in self._glyphs:
            shares = self._shares.get(symbol)
            if not shares:
                return self.pick(rng, "?", "shapes")
            source = rng.choices(list(shares), list(shares.values()))[0]
        return rng.choice(self._glyphs[source, symbol])

    def has(self, symbol: str, source: str) -> bool:
        """Say whether `source` has a glyph for the symbol."""
        return (source, symbol) in self._glyphs

    def font(self, rng: Random, kind: str) -> str:
        """Return the source name of a font of this kind, or "" if the bank has none."""
        return rng.choice(self._fonts[kind] or [""])


def save_glyphs(path: Path, glyphs: list[Glyph]) -> None:
    """Store traced glyphs, as differences between points, which compress well."""
    points = (np.concatenate([glyph.ink[:, :3] for glyph in glyphs]) * (STORED_UNIT, STORED_UNIT, 1)).round()
    with replacing(path) as scratch:
        np.savez_compressed(
            scratch,
            sources=[glyph.source for glyph in glyphs],
            symbols=[glyph.symbol for glyph in glyphs],
            lengths=[len(glyph.ink) for glyph in glyphs],
            steps=np.diff(points, axis=0, prepend=0).astype(np.int16).T.copy(),
        )


def load_glyphs(path: Path) -> list[Glyph]:
    """Load what `save_glyphs` stored."""
    with np.load(path) as stored:
        points = stored["steps"].T.cumsum(axis=0) / (STORED_UNIT, STORED_UNIT, 1)
        inks = np.split(np.c_[points, np.ones(len(points))].astype(np.float32), stored["lengths"].cumsum()[:-1])
        return list(map(Glyph, stored["sources"].tolist(), stored["symbols"].tolist(), inks))
