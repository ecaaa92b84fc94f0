"""A sheet as vector ink, measured in digit heights, with what the detector should find on it."""

from random import Random
from typing import Literal, NamedTuple

import numpy as np

from inkdigit.reader_training.generator import contents, rulings, texts
from inkdigit.reader_training.generator.bank import INKED, NUMBER, GlyphBank
from inkdigit.reader_training.generator.hand import Hand
from inkdigit.reader_training.generator.strokes import Ink, bounds, merge, moved, projected, rectangle, turn

Kind = Literal["number", "word", "mark"]
Bounds = tuple[float, float, float, float]
# Writing is by two pens. Fills lie under the print, which is white where it is reversed out of them.
LAYERS = (
    "pen",
    "second pen",
    "print",
    "rules",
    "fine rules",
    "paper lines",
    "tints",
    "fills",
    "reversed",
    "stamps",
    "ghosts",
)
_VOCABULARY = 16


class Piece(NamedTuple):
    """A number, a run of words or a mark, before it has a place. `label` is the recogniser's, if it is known."""

    ink: Ink
    kind: Kind
    is_printed: bool = False
    label: str | None = None


class Item(NamedTuple):
    """A piece's place, as corners clockwise from its top left."""

    corners: Ink
    kind: Kind
    is_printed: bool = False
    label: str | None = None


class DrawnSheet:
    """Holds the ink by what laid it down, the writers and typefaces of the sheet, and the places of its items."""

    def __init__(self, bank: GlyphBank, rng: Random, width: float, height: float, smallest: float) -> None:
        """`smallest` is the size below which print would be lost at the picture's resolution."""
        self.rng, self.width, self.height = rng, width, height
        self.layers: dict[str, list[Ink]] = {name: [] for name in LAYERS}
        self.items: list[Item] = []
        self.walls: list[Ink] = []  # the rules that part rows and columns, unlike underlines and the teeth of a comb
        self.hand, self.type = Hand(bank, rng), Hand(bank, rng, printed=True)
        if rng.random() < 0.08:
            self.hand.font = INKED if bank.has("0", INKED) else ""
        self.display_type = Hand(bank, rng, printed=True)
        self.print_size = max(smallest, rng.triangular(0.3, 1.1, 0.55))
        self.pen = "pen"
        self._foreign_share = rng.choices((0, 0.3, 0.9), (76, 9, 15))[0]
        self._real_share = rng.choice((0, 0.15, 0.4, 0.8))
        self._words: dict[tuple[bool, int], Ink] = {}

    def words(self, room: float, *, printed: bool = False, most: int = 4) -> Piece:
        """Return a run of words that is about `room` wide at most. Words recur, which saves most of the time."""
        rng, hand = self.rng, self.type if printed else self.hand
        parts: list[Ink] = []
        x = 0.0
        for _ in range(rng.randint(1, most)):
            key = printed, rng.randrange(_VOCABULARY if printed else 2 * _VOCABULARY)
            if key not in self._words:
                self._words[key] = contents.word(rng, hand, self._foreign_share)
            left, _, right, _ = bounds(self._words[key])
            if parts and x + right - left > room:
                break
            parts.append(moved(self._words[key], x - left))
            x += right - left + (0.3 + 1.5 * hand.gap if printed else rng.uniform(0.35, 0.9))
        return Piece(merge(parts), "word", printed)

    def number(self, text: texts.Text | None = None, *, printed: bool = False) -> Piece:
        """Return a number with this text, or any. Now and then a real one stands in for it."""
        rng = self.rng
        while text is None or len(text.written) > 12:
            text = texts.mixed(rng) if rng.random() < 0.07 and not printed else texts.number(rng)
        if not printed and rng.random() < self._real_share:
            for _ in range(5):
                real = self.hand.copied(NUMBER)
                if real is not None and len(text.written) > 4:  # the real ones are short
                    real = self._lengthened(real)
                if real is not None and abs(np.ptp(real[:, 0]) / len(text.written) - 0.65) < 0.3:
                    return Piece(real, "number")
        ink, label = contents.value(rng, self.type if printed else self.hand, text)
        return Piece(ink, "number", printed, label)

    def _lengthened(self, real: Ink) -> Ink:
        """Follow a real number with a mark and another, as in an amount or a date."""
        rng, parts = self.rng, [real]
        for _ in range(rng.choice((1, 1, 2))):
            for ink in (self.hand.write(rng.choice("..,,/|-")), self.hand.copied(NUMBER)):
                assert ink is not None
                parts.append(moved(ink, bounds(parts[-1])[2] - bounds(ink)[0] + rng.uniform(0.08, 0.3)))
        return merge(parts)

    def put(self, piece: Piece, x: float, y: float, size: float = 1.0, layer: str = "") -> float:
        """Place a piece with its top left near (x, y), and return its right edge. It may run off the sheet."""
        left, top, right, bottom = (
            bounds(piece.ink) if piece.is_printed and piece.kind == "word" else contents.line_bounds(piece.ink)
        )
        if x < self.width and y < self.height:
            tilt = 0 if piece.is_printed else self.rng.gauss(0, 0.09) / max(1.3, (right - left) ** 0.7)
            place = turn(tilt) @ np.diag((size, size, 1))
            place[:2, 2] = x - size * left, y
            self.layers[layer or ("print" if piece.is_printed else self.pen)].append(projected(piece.ink, place))
            self.items.append(Item(projected(rectangle(left, top, right, bottom)[:4], place), *piece[1:]))
        return x + size * (right - left)

    def put_in(self, piece: Piece, cell: Bounds, size: float, align: float, layer: str = "") -> None:
        """Place a piece in a cell, `align` of the way across it. Handwriting is squeezed to fit, and strays."""
        rng = self.rng
        left, top, right, bottom = cell
        width = size * float(np.ptp(piece.ink[:, 0])) + 1e-3
        squeeze = min(1.0, (right - left) * (0.88 if piece.is_printed else rng.uniform(0.8, 1.03)) / width)
        if squeeze < 0.45:
            return
        size *= squeeze**0.4
        room = right - left - squeeze * width
        across, down = align, 0.5
        if not piece.is_printed:
            across, down = min(1, max(0, align + rng.gauss(0, 0.25 / max(1, room) ** 0.6))), rng.betavariate(5, 4)
        ink = moved(piece.ink, x_scale=squeeze**0.6)
        self.put(piece._replace(ink=ink), left + room * across, top + (bottom - top - size) * down, size, layer)

    def put_spaced(self, symbols: str, x: float, y: float, pitch: float) -> None:
        """Write a symbol in the middle of each step of `pitch`, as in boxes or on squared paper."""
        parts: list[Ink] = []
        fillers: list[Ink] = []
        for place, symbol in enumerate(symbols):
            if symbol != " ":
                ink = self.hand.leaning(self.hand.glyph(symbol))
                left, _, right, _ = bounds(ink)
                scale = min(1.0, 0.9 * pitch / (right - left + 1e-3))
                middle = (place + 0.5 + self.rng.gauss(0, 0.06)) * pitch
                ink = moved(ink, x + middle - scale * (left + right) / 2, y + self.rng.gauss(0, 0.06), scale)
                (fillers if symbol in rulings.FILLERS else parts).append(ink)
        self.put_written(merge(parts), merge(fillers), symbols)

    def put_written(self, value: Ink, fillers: Ink, symbols: str) -> None:
        """Add ink that is already in its place, and was written as `symbols`."""
        self.layers[self.pen] += [value, fillers]
        if len(value):
            label = "".join(symbol for symbol in symbols if symbol not in rulings.FILLERS + " ")
            corners = rectangle(*bounds(value))[:4]
            self.items.append(Item(corners, "word") if label[0].isalpha() else Item(corners, "number", False, label))

    def rule(self, ink: Ink, layer: str = "rules") -> None:
        """Draw lines that part rows or columns."""
        self.layers[layer].append(ink)
        self.walls.append(ink)
