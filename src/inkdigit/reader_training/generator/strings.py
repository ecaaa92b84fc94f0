"""Real numbers and words from public transcriptions: as training fields, and traced into glyphs for the generator."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from inkdigit.core.images import Grey, load_page
from inkdigit.reader_training.generator.bank import CROSSED_OUT, NUMBER, WHOLE, WORD, Glyph
from inkdigit.reader_training.generator.sources import labels_supported, line_extent, picture_glyphs
from inkdigit.reader_training.generator.strokes import STEP, bounds, moved
from inkdigit.reader_training.generator.tracing import outline, trace
from inkdigit.reading.recognition.alphabet import CANCELLED, NOT_A_DIGIT
from inkdigit.reading.recognition.segments import pieces_of_ink

NUMBER_SETS = ("lectaurep-numbers", "lectaurep-inline-numbers", "copiste-numbers", "poilus-numbers")
# The registers of these notaries are kept out of training, to measure the reader on old hands that it has not met.
HELD_OUT_GROUPS = ("lectaurep-riant-4", "lectaurep-cm-sd")
_OTHER_LABELS = {"words": NOT_A_DIGIT, "crossed-out": CANCELLED, "paper": ""}
_GLYPH_PX = 64


class String(NamedTuple):
    """A crop, its label for the recogniser, the publisher's transcription, and the set that it is from."""

    picture: Grey
    label: str
    transcription: str
    source: str


def load_strings(folder: Path, *, held_out: bool = False) -> list[String]:
    """Load the crops that may be trained on, or else the register cells that are kept out."""
    with np.load(folder / f"{NUMBER_SETS[0]}.npz") as stored:
        held_pages = set(stored["page"][np.isin(stored["group"], HELD_OUT_GROUPS)])
    strings = []
    for name in NUMBER_SETS[:1] if held_out else (*NUMBER_SETS, *_OTHER_LABELS):
        with np.load(folder / f"{name}.npz") as stored:
            data, offsets, transcriptions = stored["data"], stored["offsets"], stored["labels"].tolist()
            labels = stored["text"].tolist() if name in NUMBER_SETS else [_OTHER_LABELS[name]] * len(transcriptions)
            for index, page in enumerate(stored["page"]):
                # Francs and centimes are joined across a rule there, and a closing dash may be a minus.
                is_misleading = name in NUMBER_SETS and (
                    " " in transcriptions[index] or transcriptions[index][-1] == "-"
                )
                if (page in held_pages) == held_out and (held_out or not is_misleading):
                    picture = load_page(data[offsets[index] : offsets[index + 1]].tobytes())
                    strings.append(String(picture, labels[index], transcriptions[index], name))
    return strings


def string_glyphs(strings: list[String]) -> Iterator[Glyph]:
    """Trace each string whole, and the digits of those whose digits stand apart."""
    digits: dict[str, list[tuple[Grey, int]]] = {"old-strings": [], "modern-strings": []}
    for number, string in enumerate(strings):
        ink, pieces = pieces_of_ink(string.picture) if string.label else (np.zeros(0), [])
        if not pieces:
            continue
        yield from _whole(string, np.any(pieces, axis=0).astype(np.uint8), as_outline=number % 2 == 0)
        boxes = [cv2.boundingRect(piece.view(np.uint8)) for piece in pieces]
        are_digits = all(16 < height > 0.75 * width for _, _, width, height in boxes)
        if string.label.isdecimal() and len(pieces) == len(string.label) and are_digits:
            ordered = sorted(zip(boxes, pieces, strict=True), key=lambda pair: pair[0][0] + pair[0][2] / 2)
            for ((left, top, width, height), piece), digit in zip(ordered, string.label, strict=True):
                patch = (255 * ink * cv2.dilate(piece.view(np.uint8), np.ones((3, 3))))[
                    top : top + height, left : left + width
                ]
                side = max(width, height)
                square = np.pad(patch.astype(np.uint8), ((2, side - height + 2), (2, side - width + 2)))
                source = "modern-strings" if string.source == "copiste-numbers" else "old-strings"
                digits[source].append((np.asarray(cv2.resize(square, (_GLYPH_PX, _GLYPH_PX))), int(digit)))
    for source, found in digits.items():
        pictures, labels = np.array([picture for picture, _ in found]), np.array([label for _, label in found])
        trusted = labels_supported(pictures, labels)
        yield from picture_glyphs(source, pictures[trusted], labels[trusted])


def _whole(string: String, solid: Grey, *, as_outline: bool) -> Iterator[Glyph]:
    kind = {NOT_A_DIGIT: WORD, CANCELLED: CROSSED_OUT}.get(string.label, NUMBER)
    top, bottom = line_extent(string.transcription) if kind == WORD else (0.0, 1.0)
    _, _, width, height = cv2.boundingRect(solid)
    unit = (bottom - top) / height
    # Far too wide or narrow for its text, it has kept a neighbour's ink or lost its own.
    if height < 20 or (kind != CROSSED_OUT and abs(math.log(width * unit / len(string.transcription) / 0.6)) > 0.75):
        return
    ink = outline(solid) if as_outline else trace(np.pad(solid, 1), STEP / unit)
    if len(ink) > 6:
        left, high, _, _ = bounds(ink)
        yield Glyph(WHOLE, kind, moved(ink, -left * unit, top - high * unit, unit, unit))
