"""A writer: one set of habits that turns text into ink along a line."""

import math
from random import Random

import numpy as np

from inkdigit.reader_training.generator import strokes
from inkdigit.reader_training.generator.bank import DIGIT_SHARES, INKED, PRINT, SCRIPT, TRACED, WHOLE, GlyphBank
from inkdigit.reader_training.generator.marks import MARKS, mark
from inkdigit.reader_training.generator.strokes import PEN, Ink, bounds, merge, moved, path
from inkdigit.reader_training.generator.texts import FOREIGN
from inkdigit.reading.recognition.alphabet import FRACTIONS, RAISED

_SET_IN_TYPE = {"_": "-", "|": "/", "\\": "/", "·": ".", "•": ".", "*": "x", "?": "&", '"': "'"}
_NOISE = np.random.default_rng(0).normal(size=1 << 16).astype(np.float32)
# Old-style figures stand at different heights: (top, bottom) on a line where a plain digit spans 0 to 1.
_OLD_STYLE: dict[str, tuple[float, float]] = {
    "0": (0.3, 1),
    "1": (0.25, 1),
    "2": (0.25, 1),
    "6": (-0.2, 1),
    "8": (-0.15, 1),
}
_OLD_STYLE |= dict.fromkeys("34579", (0.2, 1.35))
_ARC = np.linspace(0, 1, 6)


class Hand:
    """Writes with one slant, width and degree of haste, and tends to repeat its own forms."""

    def __init__(self, bank: GlyphBank, rng: Random, *, printed: bool = False, squared: bool = False) -> None:
        self._bank, self._rng = bank, rng
        self.font = bank.font(rng, PRINT) if printed else bank.font(rng, SCRIPT) if rng.random() < 0.035 else ""
        if not printed and rng.random() < 0.06:
            self.font = INKED
        self.printed = self.font.startswith(PRINT)
        self._source = rng.choices(list(DIGIT_SHARES), list(DIGIT_SHARES.values()))[0]
        self._loyalty = 0.5  # to that source
        self._letter_source = bank.font(rng, TRACED) if rng.random() < 0.6 else "pen"
        self._other_script = bank.font(rng, FOREIGN + (PRINT if printed else TRACED))
        self._forms: dict[str, Ink] = {}
        self._fraction_style = rng.choices(("joined", "slanted", "stacked"), (45, 40, 15))[0]
        self.slant = min(0.95, rng.gauss(0.06, 0.14) + (rng.uniform(0.1, 0.65) if rng.random() < 0.33 else 0))
        self._width = min(2.2, max(0.55, rng.lognormvariate(0.03, 0.27)))
        self._wobble = rng.uniform(0.005, 0.04)
        self._haste = rng.choice((0, 0, 0, 1, 1, 2, 3))
        self._unevenness = rng.uniform(0.03, 0.16)
        self.gap = rng.uniform(*rng.choices(((-0.1, 0), (0, 0.14), (0.1, 0.38), (0.35, 0.8)), (2, 24, 62, 12))[0])
        self._nestling = rng.random()
        self._joining = rng.choices((0, 0.3, 0.85), (72, 19, 9))[0]
        self._joins_zeros = rng.random() < 0.3
        self._zero_size = rng.uniform(0.45, 0.85) if rng.random() < 0.35 else 1.0
        self._old_style = rng.random() if rng.random() < 0.25 else 0.0
        self._shrinking = rng.gauss(-0.008, 0.025)
        self._first_size = rng.uniform(1.1, 1.45) if rng.random() < 0.12 else 1.0  # some start as if with a capital
        self._one_size = rng.choices((1.0, rng.uniform(1.1, 1.45), rng.uniform(0.55, 0.85)), (80, 12, 8))[0]
        self._fading = rng.uniform(0.1, 0.45) if rng.random() < 0.15 else 0.0  # from one glyph to the next
        self._room_for_points = rng.choice((0, 0, 0.15, 0.4))
        self._tails = rng.uniform(0.25, 0.7) if rng.random() < 0.17 else 0.0  # how far 7 and 9 hang below the line
        if rng.random() < 0.15:  # a neat hand, which must not pass for print
            self._wobble, self._haste, self._unevenness, self._shrinking, self._old_style = 0.005, 0, 0.02, 0.0, 0.0
            self._first_size = self._zero_size = self._one_size = 1.0
            self._joining, self._loyalty, self.gap = 0, 0.9, rng.uniform(0.08, 0.3)
        if self.printed:
            self.slant = 0.2 if rng.random() < 0.1 else 0.0
            self._width, self.gap = rng.uniform(0.8, 1.15), rng.choice((0.08, 0.12, 0.15, 0.2, rng.uniform(0.1, 0.5)))
        elif self.font:
            self.slant, self._joining = rng.gauss(0, 0.1), 0
        elif squared:
            self._source, self._loyalty, self._old_style, self.slant = "squared", 0.85, 0.0, rng.gauss(0.03, 0.06)
        self.room = min(1.0, 0.25 + 0.65 * self._width + 0.8 * self.gap)  # under 1, strokes crowd each other

    def write(self, text: str) -> Ink:
        """Return `text` from x = 0 rightwards."""
        rng = self._rng
        parts: list[Ink] = []
        last, last_symbol, right, size, baseline = strokes.NO_INK, "", 0.0, 1.0, 0.0
        raised = 0.0  # the size of raised digits, once they have begun
        for symbol in text:
            if symbol in " \t" + RAISED:
                clear = 0.85 + 1.5 * max(0.0, self.gap) + rng.expovariate(1.8)
                right += {" ": rng.uniform(0.2, 0.5), "\t": clear}.get(symbol, 0.03)
                last, last_symbol, raised = strokes.NO_INK, "", rng.uniform(0.42, 0.65) * (symbol == RAISED)
                continue
            ink = self.glyph(symbol, small=symbol == "0" and bool(parts))
            if raised:
                ink = moved(ink, 0, -0.4 * raised, raised, raised)
            gap = self.gap * (0.5 if symbol.isalpha() or raised else 1)
            if not self.printed:
                size = min(1.3, max(0.7, size + self._shrinking))
                baseline = 0.7 * baseline + rng.gauss(0, 0.45 * self._unevenness)
                grown = size * (self._first_size if symbol.isalnum() and not parts else 1)
                ink = moved(ink, 0, baseline + 1 - 0.8 * grown - 0.2 * size, grown, grown)
                ink[:, 3] *= 1 - self._fading * rng.random() * symbol.isalnum()
                gap += rng.gauss(0, 0.04 + 0.2 * abs(self.gap))
            left, _, glyph_right, _ = bounds(ink)
            shift = right - left
            if len(last) and not self.printed:
                nestling = 0.9 if "/" in (symbol, last_symbol) else self._nestling
                shift += nestling * max(-0.4, strokes.touching_shift(last, ink) - shift)
                # Bare strokes and marks vanish if they touch their neighbour.
                if symbol in MARKS + "1" or last_symbol in MARKS + "1":
                    gap = max(gap, rng.uniform(0.1, 0.26))
                if symbol in ".,·" or (last_symbol and last_symbol in ".,·"):
                    gap += self._room_for_points * rng.random()
            shift += gap if parts else 0
            ink = moved(ink, shift)
            parts += self._join(last, last_symbol, ink, symbol)
            parts.append(ink)
            last, last_symbol, right = ink, symbol, max(right, glyph_right + shift)
        return self.leaning(merge(parts))

    def copied(self, kind: str) -> Ink | None:
        """Return a real word, number or cancellation in one piece, if there are any and this is handwriting."""
        if self.font or not self._bank.has(kind, WHOLE):
            return None
        return moved(self._bank.pick(self._rng, kind, WHOLE), x_scale=self._rng.uniform(0.8, 1.25))

    def leaning(self, ink: Ink) -> Ink:
        """Give ink this hand's slant."""
        ink = ink.copy()
        ink[:, 0] += self.slant * (0.5 - ink[:, 1])
        return ink

    def glyph(self, symbol: str, *, small: bool = False) -> Ink:
        """Return one upright symbol."""
        rng = self._rng
        if symbol in FRACTIONS and (symbol != "½" or self.font or self._fraction_style != "joined"):
            return self._fraction(*{"½": "12", "¼": "14", "¾": "34"}[symbol])
        if self.printed:
            source = self._other_script if symbol == FOREIGN else self.font
            return moved(self._bank.pick(rng, _SET_IN_TYPE.get(symbol, symbol), source), x_scale=self._width)
        if symbol in MARKS:
            return mark(symbol, rng)
        start = rng.randrange(len(_NOISE) - 32)
        ink = strokes.vary(self._form(symbol), _NOISE[start : start + 32], self._wobble, self._haste, 1.0)
        height = rng.lognormvariate(0, self._unevenness)
        width = self._width * rng.lognormvariate(0, 0.1)
        if symbol == "½":
            height *= rng.uniform(0.75, 1.35)
            return moved(ink, 0, (1 - height) / 2 + rng.gauss(0, 0.1), min(width, 1.3) * height, height)
        if not symbol.isdigit():
            return moved(ink, 0, 1 - height, width * height, height)
        left, top, right, bottom = bounds(ink)
        new_top, new_bottom = _OLD_STYLE[symbol]
        new_top, new_bottom = self._old_style * new_top, 1 + self._old_style * (new_bottom - 1)
        if symbol in "79" and self._tails:
            new_bottom, width = 1 + self._tails, rng.uniform(0.5, 0.85) * width
        height *= new_bottom - new_top
        if small and self._zero_size < 1:
            height = self._zero_size * rng.uniform(0.9, 1.1)
            width *= 1.2
            new_bottom -= (1 - height) * (0.9 if self._zero_size % 0.01 < 0.0015 else 0.1)  # some hands raise them
        if symbol == "1":
            new_bottom += height * (self._one_size - 1) * rng.uniform(0.1, 0.7)
            height *= self._one_size
            width = min(width, 1.05)  # a flag stretched flat would make it a 7
        y_scale = height / (bottom - top)
        x_scale = min(width * height**0.6, 1.55 / (right - left + 1e-3))
        return moved(ink, 0, new_bottom - bottom * y_scale, x_scale, y_scale)

    def _fraction(self, above: str, below: str) -> Ink:
        rng = self._rng
        size = rng.uniform(0.4, 0.68)
        first, second = (moved(self.glyph(digit), x_scale=size, y_scale=size) for digit in (above, below))
        first, second = moved(first, -bounds(first)[2]), moved(second, -bounds(second)[0])
        if self._fraction_style == "stacked":
            half = max(-bounds(first)[0], bounds(second)[2]) / 2 + rng.uniform(0.03, 0.15)
            bar = path([(-half, 0.5 + rng.uniform(0, 0.1)), (half, 0.5 - rng.uniform(0, 0.1))])
            first, second = (
                moved(first, -bounds(first)[0] / 2, 0.38 - size),
                moved(second, -bounds(second)[2] / 2, 0.62),
            )
            return merge([first, bar, second])
        run, rise, apart = rng.uniform(0.15, 0.45), rng.uniform(0.4, 0.7), rng.uniform(0.03, 0.16)
        slash = path(np.c_[run * (1 - 2 * _ARC), 0.5 + rise * (2 * _ARC - 1)])
        return merge(
            [moved(first, -apart, rng.uniform(0.4, 0.6) - size), slash, moved(second, apart, rng.uniform(0.4, 0.6))]
        )

    def _form(self, symbol: str) -> Ink:
        rng = self._rng
        if symbol in self._forms and symbol != FOREIGN and rng.random() < 0.6:
            return self._forms[symbol]
        if symbol in "x$?%½":
            source = "shapes"
        elif symbol == FOREIGN:
            source = self._other_script
        elif symbol.isdigit():
            source = self.font or (self._source if rng.random() < self._loyalty else "")
        else:
            source = self.font if self.font.startswith(SCRIPT) else self._letter_source
        ink = self._bank.pick(rng, symbol, source).copy()
        if symbol.isdigit() and not self.font:
            # A glyph's own slant would add to the hand's; most of it is taken out.
            x, y = ink[:, 0] - ink[:, 0].mean(), ink[:, 1] - ink[:, 1].mean()
            own_slant = float(x @ y / (y @ y))
            if own_slant < 0 and self.slant - own_slant > 0.3:
                ink[:, 0] -= own_slant * y * (rng.uniform(0.5, 1) if self.slant > 0.3 else rng.uniform(0, 0.7))
            if rng.random() < 0.25 * self._joining and source in ("shapes", "pen"):
                ink[1:, 2] = PEN  # the pen is never lifted
        self._forms[symbol] = ink
        return ink

    def _join(self, last: Ink, last_symbol: str, ink: Ink, symbol: str) -> list[Ink]:
        """Return the stroke, if any, that runs on from one glyph into the next."""
        rng = self._rng
        if self.font or symbol in FRACTIONS or not (last_symbol.isalnum() and symbol.isalnum()):
            return []
        if symbol == "0" and last_symbol in "05" and self._joins_zeros:
            start = last[np.argmax(0.5 * last[:, 0] - last[:, 1]), :2]
            end = ink[np.argmin(ink[:, 1] - rng.uniform(-0.3, 0.4) * ink[:, 0]), :2]
            curve = start + _ARC[:, None] * (end - start)
            curve[:, 1] += rng.uniform(-0.05, 0.14) * np.sin(math.pi * _ARC)
            return [path(curve, pressure=rng.uniform(0.7, 1))]
        chance = max(self._joining, 0.6) if symbol.islower() else self._joining
        if rng.random() < chance and math.dist(last[-1, :2], ink[0, :2]) < 1.25 and ink[0, 0] > last[-1, 0]:
            steep = abs(last[-1, 1] - ink[0, 1]) > 0.6  # a long upstroke is made with the pen half lifted
            return [strokes.ligature(last, ink, rng.uniform(0.35, 0.75) if steep else rng.uniform(0.6, 1))]
        return []
