"""Generated pictures as training arrays. This runs in worker processes, so it leaves PyTorch alone."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from inkdigit.reader_training.generator.bank import GlyphBank, load_glyphs
from inkdigit.reader_training.generator.crops import crops
from inkdigit.reader_training.generator.fields import LabelledCrop, draw_field
from inkdigit.reader_training.generator.pages import draw_page
from inkdigit.reader_training.generator.strings import load_strings
from inkdigit.reading.framing import (
    FIELD_HEIGHT_PX,
    dark_on_light,
    field_input,
    rows_around,
    with_rows,
)
from inkdigit.reading.recognition.alphabet import LABELS, NOT_A_DIGIT
from inkdigit.reading.recognition.segments import pieces_of_ink

# Samples of one width, as arrays with a row a sample. The first array holds the pictures.
Chunk = dict[int, tuple[NDArray[Any], ...]]

LEVELS = 80  # pictures travel as int8, in steps of 1 / LEVELS
FIELD_WIDTHS_PX = (48, 64, 80, 96, 120, 152, 200, 288, 512)
LONGEST_LABEL = 40
_CROPPED_PAGE_PX = 512
# In a chunk. Real numbers are few and their values narrow, so a greater share of them would be learnt by heart.
DRAWN_FIELDS, CROPS_OF_A_PAGE, REAL_NUMBERS, REAL_WORDS = 130, 40, 24, 4


@cache
def bank_of(glyphs: Path) -> GlyphBank:
    cv2.setNumThreads(1)
    return GlyphBank(load_glyphs(glyphs))


@cache
def _real_fields(folder: Path) -> tuple[list[LabelledCrop], list[LabelledCrop]]:
    """Return the real numbers with their extents, and the real words."""
    numbers: list[LabelledCrop] = []
    words: list[LabelledCrop] = []
    for picture, label, _, _ in load_strings(folder):
        pieces = pieces_of_ink(picture)[1] if label.isdecimal() else []
        if pieces:
            left, top, width, height = (
                np.array(cv2.boundingRect(np.any(pieces, axis=0).view(np.uint8))) * len(picture) / len(pieces[0])
            )
            numbers.append(LabelledCrop(picture, label, (left, top, left + width, top + height)))
        else:
            (words if label == NOT_A_DIGIT else numbers).append(LabelledCrop(picture, label))
    return numbers, words


def field_chunk(glyphs: Path, strings: Path, seed: str) -> Chunk:
    """Draw some fields, cut others from a page, and mix real numbers and words in."""
    rng = Random(seed)
    numbers, words = _real_fields(strings)
    fields = [varied(one, rng) for one in (*rng.sample(numbers, REAL_NUMBERS), *rng.sample(words, REAL_WORDS))]
    fields += islice(crops(draw_page(bank_of(glyphs), rng, _CROPPED_PAGE_PX), rng), CROPS_OF_A_PAGE)
    return pack_fields([*fields, *(draw_field(bank_of(glyphs), rng) for _ in range(DRAWN_FIELDS))], rng)


def varied(real: LabelledCrop, rng: Random) -> LabelledCrop:
    """Return a real crop that is framed, tilted and inked a little differently."""
    picture, label, (left, top, right, bottom), _ = real
    height, width = picture.shape
    above, below = (height * rng.uniform(-0.05, 0.14) for _ in range(2))
    before, after = (height * rng.uniform(0, 0.15) for _ in range(2))
    size = round(width + before + after), max(1, round(height + above + below))
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), rng.gauss(0, 2.5) * min(1, 2 * height / width), 1)
    matrix[:, 2] += before, above
    shifted = cv2.warpAffine(picture, matrix, size, borderValue=float(np.median(picture)))
    if rng.random() < 0.3:
        rework = rng.choice((cv2.erode, cv2.erode, cv2.dilate))
        shifted = cv2.addWeighted(shifted, 0.5, rework(shifted, np.ones((2, 2), np.uint8)), 0.5, 0)
    return LabelledCrop(np.asarray(shifted), label, (left + before, top + above, right + before, bottom + above))


def pack_fields(fields: Iterable[LabelledCrop], rng: Random) -> Chunk:
    """Return pictures, labels (padded with 0) and the writing's top, bottom and kind, grouped by width."""
    groups = defaultdict(list)
    for picture, label, (_, top, _, bottom), is_printed in fields:
        grey, rows = dark_on_light(picture), range(len(picture))
        if label and bottom > top and rng.random() < 0.36:  # as test-time augmentation frames it
            rows = rows_around(len(grey), top / len(grey), bottom / len(grey), rng.uniform(0.55, 0.85))
            grey = with_rows(grey, rows)
        # The reader guesses wrong about the ink's colour now and then, so the network must cope.
        levels = field_input(~grey if rng.random() < 0.02 else grey, rng.triangular(0.8, 1.45, 1))
        if levels.shape[1] > FIELD_WIDTHS_PX[-1]:
            levels = np.asarray(
                cv2.resize(levels, (FIELD_WIDTHS_PX[-1], FIELD_HEIGHT_PX), interpolation=cv2.INTER_AREA)
            )
        width = next(width for width in FIELD_WIDTHS_PX if width >= levels.shape[1])
        padded, start = np.zeros((FIELD_HEIGHT_PX, width), np.int8), rng.randint(0, width - levels.shape[1])
        padded[:, start : start + levels.shape[1]] = np.rint(levels * LEVELS)
        codes = np.zeros(LONGEST_LABEL, np.int8)
        codes[: len(label)] = [LABELS.index(symbol) + 1 for symbol in label]
        extras = (top - rows.start) / len(rows), (bottom - rows.start) / len(rows), is_printed
        groups[width].append((padded, codes, np.array(extras, np.float32)))
    return {width: tuple(map(np.stack, zip(*group, strict=True))) for width, group in groups.items()}
