"""Lays out a sheet, in digit heights: notes, printed text, form fields and tables, one block under another."""

import math
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from random import Random
from typing import NamedTuple

import numpy as np

from inkdigit.reader_training.generator import rulings, texts
from inkdigit.reader_training.generator.bank import GlyphBank
from inkdigit.reader_training.generator.fields import content, line_bounds
from inkdigit.reader_training.generator.hand import Hand
from inkdigit.reader_training.generator.strokes import OUTLINE, Ink, bounds, moved, path, projected, rectangle, turn


class Item(NamedTuple):
    """A number or a word, with its corners clockwise from the top left."""

    corners: Ink
    is_number: bool


@dataclass
class Sheet:
    """The ink on a sheet, by what laid it down, and where its numbers, words and table cells are."""

    writing: list[Ink] = field(default_factory=list)
    printing: list[Ink] = field(default_factory=list)
    rules: list[Ink] = field(default_factory=list)
    faint: list[Ink] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    cells: list[Ink] = field(default_factory=list)


class Composer:
    """Fills one sheet."""

    def __init__(self, bank: GlyphBank, rng: Random, width: float, height: float, smallest: float) -> None:
        """`smallest` is the size below which print would be lost at the picture's resolution."""
        self._rng, self._width, self._height = rng, width, height
        self._hand, self._type = Hand(bank, rng), Hand(bank, rng, printed=True)
        self._print_size = max(smallest, rng.uniform(0.45, 1.05))
        self._word_share = rng.choice((0, 0, 0.15, 0.5, 0.85))
        self._vocabulary: dict[tuple[bool, int], Ink] = {}
        self._sheet = Sheet()

    def compose(self) -> Sheet:
        """Return the filled sheet."""
        rng = self._rng
        blocks = (self._notes, self._paragraph, self._form_line, self._table, self._ornament, self._space)
        weights = rng.choices(
            (
                (9, 0, 0, 0, 0, 1),
                (1, 2, 7, 1, 1.5, 1),
                (0.5, 1, 1, 7, 0.5, 0.5),
                (2, 2, 2, 2, 2, 2),
                (0, 0, 0, 0, 1, 9),
            ),
            (38, 16, 32, 11, 3),
        )[0]
        if rng.random() < (0.5 if weights[0] == 9 else 0.05):
            whole = (0, 0, self._width, self._height)
            self._sheet.faint.append(
                rulings.ruled_paper(rng, whole, rng.uniform(0.5, 2.2), squared=rng.random() < 0.55)
            )
        y = rng.uniform(0, 0.15) * self._height
        while y < self._height - 1.3:
            y = rng.choices(blocks, weights)[0](y) + rng.uniform(0.4, 1.5)
        return self._sheet

    def _pick(self, *, printed: bool, word_share: float, longest: int = 12) -> tuple[Ink, bool]:
        """Return a number or a word, and whether it is a number. Words recur, which saves most of the time."""
        rng, hand = self._rng, self._type if printed else self._hand
        if rng.random() < word_share:
            key = printed, rng.randrange(14)
            if key not in self._vocabulary:
                self._vocabulary[key] = hand.write(texts.word(rng).written)
            return self._vocabulary[key], False
        if longest == 1:
            return hand.write(texts.digits(rng, 1)), True
        ink, label = content(rng, hand, longest, word_share=0)
        return ink, label != "-"

    def _put(self, ink: Ink, is_number: bool, x: float, y: float, size: float = 1.0, *, printed: bool = False) -> float:
        """Place writing with its top left near (x, y), if it fits on the sheet. Returns its right edge."""
        left, top, right, bottom = line_bounds(ink)
        end = x + size * (right - left)
        if end < self._width and y + size * bottom < self._height:
            place = turn(0 if printed else self._rng.gauss(0, 0.07) / max(1, right - left)) @ np.diag((size, size, 1))
            place[:2, 2] = x - size * left, y
            (self._sheet.printing if printed else self._sheet.writing).append(projected(ink, place))
            self._sheet.items.append(Item(projected(rectangle(left, top, right, bottom)[:4], place), is_number))
        return end

    def _notes(self, y: float) -> float:
        rng = self._rng
        longest = rng.choice((1, 1, 1, 3, 6, 12, 12))
        apart = 0.75 + 1.3 * self._hand.gap + rng.choice((0, 0.3, 1, 3)) * rng.random()
        leading, size = rng.uniform(1.55, 3.3), rng.lognormvariate(0, 0.12)
        margin = rng.uniform(0.02, 0.3) * self._width
        for _ in range(rng.randint(1, 6)):
            x, stop, slope = margin + rng.uniform(0, 0.6), self._width * rng.uniform(0.4, 1.2), rng.gauss(0, 0.012)
            while x < stop:
                ink, is_number = self._pick(printed=False, word_share=self._word_share, longest=longest)
                x = self._put(ink, is_number, x, y + slope * (x - margin) + rng.gauss(0, 0.07), size)
                x += size * apart * rng.uniform(1, 1.4)
            y += leading * size
        return y - (leading - 1.3) * size

    def _paragraph(self, y: float) -> float:
        rng = self._rng
        size, word_share = self._print_size * rng.choice((1, 1, 1, 1.8)), rng.choice((0.95, 0.85, 0.3))
        for _ in range(rng.randint(1, 3)):
            x, stop = 0.04 * self._width, self._width * rng.uniform(0.3, 1)
            while x < stop:
                x = self._put(*self._pick(printed=True, word_share=word_share), x, y, size, printed=True)
                x += size * (0.3 + 1.8 * self._type.gap)
            y += 1.75 * size
        return y

    def _form_line(self, y: float) -> float:
        """Printed labels, each with a line, a box or a comb to fill in."""
        rng, sheet, size = self._rng, self._sheet, self._print_size
        x, above, style = rng.uniform(0.02, 0.15) * self._width, rng.random() < 0.3, rng.random()
        y += 1.4 * size * above + 0.4
        while x < 0.8 * self._width:
            label = self._pick(printed=True, word_share=0.8)
            if above:
                self._put(*label, x + 0.3, y - 0.65 - size, size, printed=True)
            elif rng.random() < 0.85:
                x = self._put(*label, x, y + 1 - size, size, printed=True) + rng.uniform(0.4, 1.2)
            x = (self._comb(x, y) if style < 0.4 else self._blank_to_fill(x, y, boxed=style < 0.7)) + rng.uniform(1, 4)
        if rng.random() < 0.2:
            sheet.rules.append(path([(0, y + 1.8), (self._width, y + 1.8)]))
        return y + 1.6

    def _comb(self, x: float, y: float) -> float:
        rng = self._rng
        count = rng.choice((2, 3, 3, 4, 6, 8, 10))
        text = texts.digits(rng, rng.randint(0, count) if rng.random() < 0.5 else count)
        cells = rng.choice((str.ljust, str.rjust))(text, count, rng.choice("x  "))
        value, fillers, boxes, _ = rulings.comb(rng, self._hand, cells)
        end = x + bounds(boxes)[2]
        if end < self._width and y + 2 < self._height:
            self._sheet.rules.append(moved(boxes, x, y))
            self._sheet.writing += [moved(fillers, x, y), moved(value, x, y)]
            if text:
                self._sheet.items.append(Item(moved(rectangle(*bounds(value))[:4], x, y), True))
        return end

    def _blank_to_fill(self, x: float, y: float, *, boxed: bool) -> float:
        rng, end = self._rng, x + 2
        if rng.random() < 0.85:
            end = self._put(*self._pick(printed=False, word_share=0.25), x + rng.uniform(0.1, 1.2), y)
        end += rng.uniform(0.1, 3)
        frame = rectangle(x, y - rng.uniform(0.1, 0.55), end, y + rng.uniform(1.1, 1.55))
        self._sheet.rules.append(frame if boxed else rulings.writing_line(rng, x, end, y + rng.uniform(0.85, 1.25)))
        return end

    def _table(self, y: float) -> float:
        rng, sheet = self._rng, self._sheet
        row_height, squares = rng.uniform(1.2, 2.2) * (1.6 if rng.random() < 0.15 else 1), rng.random() < 0.42
        room = self._width * rng.uniform(0.5, 0.96)
        widths = (
            [min(row_height, 2.3) * rng.uniform(0.75, 1.2)] * 14 if squares else [rng.uniform(2, 8) for _ in range(9)]
        )
        if squares and rng.random() < 0.4:
            widths[0] = rng.uniform(3, 7)
        xs = [x for x in accumulate(widths, initial=0.0) if x < room]
        rows = min(rng.randint(2, 14), int((self._height - y) / row_height))
        if len(xs) < 3 or rows < 2:
            return self._notes(y)
        indent = rng.uniform(0.1, 0.9) * (self._width - xs[-1])
        xs = [x + indent for x in xs]
        ys = list(accumulate((row_height * rng.uniform(0.95, 1.08) for _ in range(rows)), initial=y))
        layer = rng.choices((sheet.rules, sheet.writing, sheet.faint), (80, 13, 0 if sheet.faint else 7))[0]
        open_sides, heading, all_printed = rng.random() < 0.12, rng.random() < 0.6, rng.random() < 0.12
        filled = rng.choice((0.25, 0.7, 0.95, 1))
        kinds = [(rng.random() < 0.15, 0.9 if rng.random() < 0.15 else 0.02) for _ in xs]
        kinds[0] = (rng.random() < 0.6, rng.choice((0, 1)))
        layer.append(rulings.lines([(xs[0], line) for line in ys], xs[-1] - xs[0], 0))
        for row, (top, bottom) in enumerate(pairwise(ys)):
            spanning = row in (0, rows - 1) and len(xs) > 3 and rng.random() < 0.2
            walls = [xs[0], xs[rng.choice((1, -2))], xs[-1]] if spanning else xs
            layer.append(rulings.lines([(x, top) for x in (walls[1:-1] if open_sides else walls)], 0, bottom - top))
            for column, (left, right) in enumerate(pairwise(walls)):
                sheet.cells.append(rectangle(left, top, right, bottom)[:4])
                printed, word_share = (kinds[0][0], 0.9) if heading and row == 0 else kinds[column]
                if rng.random() < filled or printed:
                    printed = printed or all_printed or (squares and not heading and rng.random() < 0.25)
                    self._fill_cell((left, top, right, bottom), printed=printed, word_share=word_share)
        return float(ys[-1])

    def _fill_cell(self, cell: tuple[float, float, float, float], *, printed: bool, word_share: float) -> None:
        rng = self._rng
        left, top, right, bottom = cell
        longest = 1 if right - left < 2.2 else rng.choice((1, 2, int(right - left), int(right - left)))
        ink, is_number = self._pick(printed=printed, word_share=word_share, longest=longest)
        first, _, last, _ = bounds(ink)
        size = min(
            self._print_size if printed else rng.uniform(0.85, 1.1), 0.92 * (right - left) / (last - first + 1e-3)
        )
        if size > 0.55 or size == self._print_size:
            x = left + (right - left - size * (last - first)) * (0.5 if printed else rng.betavariate(2.5, 3))
            y = top + (bottom - top - size) * (0.5 if printed else rng.betavariate(3, 2.5))
            self._put(ink, is_number, x, y, size, printed=printed)

    def _ornament(self, y: float) -> float:
        """Marks that are not writing: bars, bubbles, tick boxes, bar codes and doodles."""
        rng = self._rng
        x = rng.uniform(0, 0.7) * self._width
        style, size = rng.random(), rng.uniform(0.5, 1.6)
        ring = np.linspace(0, 2 * math.pi, 16)
        if style < 0.2:
            self._sheet.printing.append(rectangle(x, y, x + rng.uniform(0.5, 15), y + size * rng.random(), OUTLINE))
        elif style < 0.5:
            mark = rectangle(0, 0, 1, 1) if style < 0.35 else path(0.5 + 0.5 * np.c_[np.cos(ring), np.sin(ring)])
            self._sheet.rules += [moved(mark, x + 1.7 * size * i, y, size, size) for i in range(rng.randint(2, 8))]
        elif style < 0.7:
            edges = list(accumulate((rng.uniform(0.05, 0.25) for _ in range(40)), initial=x))
            bars = zip(edges[::2], edges[1::2], strict=False)
            self._sheet.printing += [rectangle(left, y, right, y + size, OUTLINE) for left, right in bars]
        else:
            size *= 2
            wander = np.c_[np.cos(ring * rng.uniform(0.3, 2)) * rng.uniform(1, 3), np.sin(ring * rng.uniform(0.3, 2))]
            self._sheet.writing.append(path((x, y) + size * (wander + 1) / 2))
        return y + size

    def _space(self, y: float) -> float:
        return y + self._rng.uniform(0.1, 0.4) * self._height
