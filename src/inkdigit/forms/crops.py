"""Cuts a field's writing out of a page, without the form's print or the writing of other fields, and examines it."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from inkdigit.forms.handwriting import Separation, disc
from inkdigit.forms.ink import Picture, Points, resized
from inkdigit.forms.strokes import Place, Writing, bounds_of
from inkdigit.reading.recognition.evidence import NOT_A_DIGIT, Evidence

Examine = Callable[[Picture], Evidence]

_TALLEST_PX = 64  # more detail is lost on the recogniser
# As shares of the writing's height:
_MARGINS = (0.35, 0.24)
_WORD_GAP = 0.25


class Crop(NamedTuple):
    """A part of a field's own frame: its darkness, the mask of the field's writing, and where it starts."""

    darkness: Picture
    writing: Picture
    left: int
    top: int

    def grey(self) -> Picture:
        """Return dark ink on light paper, as the recogniser takes it."""
        grey = (235 * (1 - self.darkness.clip(0, 1))).astype(np.uint8)
        return resized(grey, _TALLEST_PX / len(grey))[0] if len(grey) > _TALLEST_PX else grey

    def around_writing(self, start: int = 0, end: int | None = None) -> "Crop":
        """Return the writing between two columns, with the margins that the recogniser reads best."""
        left, top, width, height = cv2.boundingRect(self.writing[:, start:end].astype(np.uint8))
        height_px = max(height, 0.12 * width, 10)
        across, down = round(_MARGINS[0] * height_px), round((height_px - height) / 2 + _MARGINS[1] * height_px)
        window = np.s_[top : top + height + 2 * down, left : left + width + 2 * across]
        darkness, writing = (np.pad(each[:, start:end], ((down, down), (across, across)))[window] for each in self[:2])
        return Crop(darkness, writing, self.left + start + left - across, self.top + top - down)


def cut(page: Separation, place: Place, writing: Writing, *, keeps_print: bool = False) -> Crop:
    """Return a field's box, widened to take in all of its writing."""
    pixels = np.concatenate([np.zeros((0, 2), int), *writing.strokes])
    box = np.array([[0, 0], [place.width - 1, place.height - 1]])
    spread = np.concatenate([place.local(pixels) + step for step in (-3, 3)]) if len(pixels) else box
    left, top, right, bottom = bounds_of(np.concatenate([box, spread])).round().astype(int).tolist()
    to_form = place.to_form @ np.array([[1, 0, left], [0, 1, top], [0, 0, 1]])
    size = max(right - left, 1), max(bottom - top, 1)

    def seen(picture: Picture, method: int = cv2.INTER_NEAREST) -> Picture:
        return cv2.warpPerspective(picture, to_form, size, flags=method | cv2.WARP_INVERSE_MAP)

    darkness, own = seen(page.sharp, cv2.INTER_LINEAR), np.zeros(size[::-1], np.uint8)
    if len(pixels):
        x, y = (place.local(pixels) - (left, top)).round().astype(int).clip(0, np.array(size) - 1).T
        own[y, x] = 1
    if not keeps_print:
        others = cv2.dilate(seen(page.handwriting.view(np.uint8)), disc(5)) | seen(page.printed.view(np.uint8))
        darkness *= cv2.GaussianBlur(np.maximum(cv2.dilate(own, disc(3)), 1 - others).astype(np.float32), (3, 3), 0.6)
    return Crop(darkness, own > 0, left, top)


def number_among_words(crop: Crop, examine: Examine, gaps_tried: int = 3) -> tuple[Crop, Evidence, bool] | None:
    """Return the number that follows or leads some letters, its evidence, and whether it stands clearly apart."""
    inked = np.flatnonzero(crop.writing.any(axis=0))
    height = np.ptp(np.flatnonzero(crop.writing.any(axis=1))) + 1
    gaps = np.diff(inked)
    found = []
    for rank, gap in enumerate(np.argsort(-gaps)[:gaps_tried]):
        if gaps[gap] < _WORD_GAP * height:
            break
        middle = int(inked[gap] + gaps[gap] // 2)
        parts = crop.around_writing(0, middle), crop.around_writing(middle)
        first, last = (examine(part.grey()) for part in parts)
        for part, number, word, next_symbol in ((parts[1], last, first, -1), (parts[0], first, last, 0)):
            if is_numeric(number.text) and word.text:
                is_word = 1 if NOT_A_DIGIT in word.text else 1 - word.chance(word.text)
                is_apart = rank == 0 and word.text[next_symbol] == NOT_A_DIGIT
                likelihood = number.chance(number.text) * is_word * len(number.text) * gaps[gap]
                found.append((likelihood, part, number, is_apart))
    return max(found, key=lambda one: one[0])[1:] if found else None


def is_numeric(text: str) -> bool:
    """Return whether a reading has a digit, and no ink that is not part of a number."""
    return NOT_A_DIGIT not in text and any(map(str.isnumeric, text))


def is_stroke(place: Place, writing: Writing) -> bool:
    """Return whether a field holds only a straight stroke across it, such as no one would write for a 1."""
    if not writing.strokes:
        return False
    points: Points = place.local(np.concatenate(writing.strokes))
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1]
    aside, along = (centred @ axes).T
    length = float(np.ptp(along)) + 1
    # Few strokes are dead straight, so allow a gentle bow.
    bow = np.linalg.lstsq(powers := np.vander(along / length, 3), aside, rcond=None)[0]
    pen_px = len(points) / length
    is_straight = np.abs(aside - powers @ bow).max() < 0.6 * pen_px + 0.05 * length and abs(bow[0]) < 0.5 * length
    across, down = axes[:, 1] * np.sign(axes[0, 1] or 1)
    slope_deg = float(np.degrees(np.arctan2(down, across)))  # positive if it falls to the right
    is_long = length > 0.8 * place.height
    is_no_digit = -25 < slope_deg < 60 or (is_long and -52 < slope_deg < 68)
    return bool(is_straight and is_no_digit and length > max(4 * pen_px, 0.2 * place.height))
