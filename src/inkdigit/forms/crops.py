"""Cuts a field's writing out of a page, without the form's print or the writing of other fields, and examines it."""

import re
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from inkdigit.forms.handwriting import Separation, disc
from inkdigit.forms.ink import Picture, Points, resized
from inkdigit.forms.strokes import Place, Writing, bounds_of
from inkdigit.reading.recognition.alphabet import NOT_A_DIGIT
from inkdigit.reading.recognition.evidence import Evidence
from inkdigit.reading.rules import Rules

Examine = Callable[[Picture], Evidence]

_TALLEST_PX = 64  # more detail is lost on the recogniser
# As shares of the writing's height:
_MARGINS = (0.35, 0.24)
_WORD_GAP = 0.2
_SURROUNDINGS = 2
_DOTS = 8  # pieces, from which a line counts as dotted
_RIVAL = 0.7  # the chance from which another view's reading casts doubt
_NUMERIC = re.compile(r"[0-9½¼¾.,/:'^()-]+")
_ALL = slice(None)


class Crop(NamedTuple):
    """A part of a field's own frame, and where in that frame it starts."""

    bare: Picture  # the darkness of the field's writing alone
    ruled: Picture  # the same with the form's lines, whose removal may take a stroke that runs along one
    writing: Picture  # a mask
    left: int
    top: int

    def around_writing(self, columns: slice = _ALL, rows: slice = _ALL) -> "Crop":
        """Return the writing in some columns and rows, with the margins that the recogniser reads best."""
        left, top, width, height = cv2.boundingRect(self.writing[rows, columns].astype(np.uint8))
        height_px = max(height, 0.12 * width, 10)
        across, down = round(_MARGINS[0] * height_px), round((height_px - height) / 2 + _MARGINS[1] * height_px)
        window = np.s_[top : top + height + 2 * down, left : left + width + 2 * across]
        bare, ruled, writing = (
            np.pad(each[rows, columns], ((down, down), (across, across)))[window]
            for each in (self.bare, self.ruled, self.writing)
        )
        corner = self.left + (columns.start or 0) + left - across, self.top + (rows.start or 0) + top - down
        return Crop(bare, ruled, writing, *corner)


def as_field(darkness: Picture) -> Picture:
    """Return dark ink on light paper, as the recogniser takes it."""
    grey = (235 * (1 - darkness.clip(0, 1))).astype(np.uint8)
    return resized(grey, _TALLEST_PX / len(grey))[0] if len(grey) > _TALLEST_PX else grey


def cut(page: Separation, wording: Picture, place: Place, writing: Writing) -> Crop:
    """Return a field's box, widened to take in all of its writing. `wording` masks the print that is not lines."""
    pixels = np.concatenate([np.zeros((0, 2), int), *writing.strokes])
    box = np.array([[0, 0], [place.width - 1, place.height - 1]])
    spread = np.concatenate([place.local(pixels) + step for step in (-3, 3)]) if len(pixels) else box
    left, top, right, bottom = bounds_of(np.concatenate([box, spread])).round().astype(int).tolist()
    to_form = place.to_form @ np.array([[1, 0, left], [0, 1, top], [0, 0, 1]])
    size = max(right - left, 1), max(bottom - top, 1)

    def seen(picture: Picture) -> Picture:
        is_mask = picture.dtype == bool
        flags = (cv2.INTER_NEAREST if is_mask else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(picture.view(np.uint8) if is_mask else picture, to_form, size, flags=flags)

    darkness, printed, own = seen(page.sharp), seen(page.printed), np.zeros(size[::-1], np.uint8)
    if len(pixels):
        x, y = (place.local(pixels) - (left, top)).round().astype(int).clip(0, np.array(size) - 1).T
        own[y, x] = 1
    words = printed & _grown(seen(wording), 9)
    own |= _separators(seen(wording), own, printed & ~words & 1)
    others = _grown(seen(page.handwriting), 5) & (1 - _grown(own, 5))
    # Beside a stroke, what is darker than the print may be the stroke's own foot or flank.
    beyond_print = (darkness - 1.2 * cv2.dilate(seen(page.expected), disc(3))).clip(0) * cv2.dilate(own, disc(9))

    def without(mask: Picture) -> Picture:
        kept = cv2.GaussianBlur(np.maximum(own, 1 - (mask | others)).astype(np.float32), (3, 3), 0.6)
        return np.maximum(darkness * kept, beyond_print * (1 - others))  # type: ignore[no-any-return]

    return Crop(without(printed), without(words), own > 0, left, top)


def _grown(mask: Picture, size_px: int) -> Picture:
    return cv2.dilate(mask, disc(size_px))


def _separators(wording: Picture, writing: Picture, lines: Picture) -> Picture:
    """Return the print that stands between the digits, such as a date's slashes or an amount's point. It is read."""
    is_inked = writing.max(axis=0)
    if not (is_inked.any() and wording.any()):
        return np.zeros_like(writing)
    start, upper, across, down = cv2.boundingRect(writing)
    count, labels, bounds, _ = cv2.connectedComponentsWithStats(wording)
    is_on_a_line = np.bincount(labels[_grown(lines, 7) > 0], minlength=count) > 0
    is_kept = np.zeros(count, np.uint8)
    for label, (left, top, width, height, _) in enumerate(bounds[1:].tolist(), 1):
        is_between = start < left and left + width < start + across and upper < top + height / 2 < upper + 1.2 * down
        is_tick = is_on_a_line[label] and width < 0.6 * height  # of a comb
        is_kept[label] = is_between and not is_tick and is_inked[left : left + width].mean() < 0.4
    return _grown(is_kept[labels.astype(int)], 3)


def best_view(crop: Crop, examine: Examine, rules: Rules) -> tuple[Evidence, str]:
    """Examine a field's writing in several ways. Return the best evidence, and another view's reading if it is clear.

    The writing alone is read most surely. But its wider surroundings may hold a digit too faint to have been found.
    """
    close = crop.around_writing()
    start, reach = close.left - crop.left, _SURROUNDINGS * len(close.writing)
    views = [close.bare, crop.ruled[:, max(start - reach, 0) : start + close.writing.shape[1] + reach]]
    lines = (close.ruled - close.bare > 0.1).astype(np.uint8)
    if lines.sum() > 5:
        views.append(close.ruled)
    bare, *ruled = (examine(as_field(view)) for view in views)
    # A dotted line reads as decimal points. But removing it may remove a true point, so that view can still doubt.
    is_dotted = cv2.connectedComponents(lines)[0] > _DOTS
    heard = [bare, *(one for one in ruled if not (is_dotted and _adds_only_marks(one.text, bare.text)))]
    heard += [one for one in ruled if one not in heard and rules.objection(bare.text)]

    def support(one: Evidence) -> tuple[float, float]:
        is_valid = is_numeric(one.text) and not rules.objection(one.text)
        # Only the wide view can see a faint digit, so where it finds more at either end it speaks for all.
        sees_more = one is ruled[0] and one.text != bare.text and bare.text in (one.text[1:], one.text[:-1])
        votes = 3 * one.chance(one.text) ** 2 if sees_more else sum(other.chance(one.text) for other in heard)
        return votes * (1 if is_valid else 0.3), one.chance(one.text)

    best = max(heard, key=support)
    rivals = (one for one in (bare, *ruled) if is_numeric(one.text) and not best.same_reading(one.text, best.text))
    clear = (one.text for one in rivals if one.chance(one.text) > _RIVAL)
    return best, next((text for text in clear if not (_adds_only_marks(text, best.text) and rules.objection(text))), "")


def number_among_lines(crop: Crop, examine: Examine) -> Evidence | None:
    """If a field holds one line of writing above another, as after a correction, return the likelier number."""
    inked = np.flatnonzero(crop.writing.any(axis=1))
    gaps = np.diff(inked)
    if not len(gaps) or gaps.max() < 2:
        return None
    middle = int(inked[gaps.argmax()] + 1)
    if not 0.3 < np.mean(inked < middle) < 0.7:  # an underline, or the bar of a 5
        return None
    lines = (examine(as_field(crop.around_writing(rows=rows).bare)) for rows in (slice(middle), slice(middle, None)))
    return max((one for one in lines if is_numeric(one.text)), key=lambda one: one.chance(one.text), default=None)


def _adds_only_marks(text: str, other: str) -> bool:
    return len(text) > len(other) and re.sub("[.,-]", "", text) == re.sub("[.,-]", "", other)


def number_among_words(crop: Crop, examine: Examine, gaps_tried: int = 3) -> tuple[Crop, Evidence, bool] | None:
    """Return the number that follows or leads some letters, its evidence, and whether it stands clearly apart."""
    _, top, _, height = cv2.boundingRect(crop.writing.astype(np.uint8))
    inked = np.flatnonzero(crop.writing[: top + max(round(0.75 * height), 1)].any(axis=0))  # above any dots of a line
    gaps = np.diff(inked)
    found = []
    for rank, gap in enumerate(np.argsort(-gaps)[:gaps_tried]):
        if gaps[gap] < _WORD_GAP * height:
            break
        middle = int(inked[gap] + gaps[gap] // 2)
        parts = crop.around_writing(slice(middle)), crop.around_writing(slice(middle, None))
        first, last = (examine(as_field(part.bare)) for part in parts)
        for part, number, word, next_symbol in ((parts[1], last, first, -1), (parts[0], first, last, 0)):
            if is_numeric(number.text) and word.text:
                is_word = 1 if NOT_A_DIGIT in word.text else 1 - word.chance(word.text)
                is_apart = rank == 0 and word.text[next_symbol] == NOT_A_DIGIT
                likelihood = number.chance(number.text) * is_word * len(number.text) * gaps[gap] ** 2
                found.append((likelihood, part, number, is_apart))
    return max(found, key=lambda one: one[0])[1:] if found else None


def has_letters(text: str) -> bool:
    """Return whether a reading has ink that is no part of a number."""
    return NOT_A_DIGIT in text


def without_letters(text: str) -> str:
    """Return a reading without the letters at its ends."""
    return text.strip(NOT_A_DIGIT)


def is_numeric(text: str) -> bool:
    """Return whether a reading has a digit, and no ink that is not part of a number."""
    return bool(_NUMERIC.fullmatch(text)) and any(map(str.isnumeric, text))


def is_stroke(place: Place, writing: Writing) -> bool:
    """Return whether a field holds only a straight stroke across it, such as no one would write for a 1."""
    if not 0 < len(writing.strokes) <= 3:  # print that it crosses may break it
        return False
    longest = max(writing.strokes, key=len)
    is_alone = len(longest) > 0.8 * sum(map(len, writing.strokes))  # but for the end of a neighbour's flourish
    points: Points = place.local(longest if is_alone else np.concatenate(writing.strokes))
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1]
    aside, along = (centred @ axes).T
    length = float(np.ptp(along)) + 1
    # Few strokes are dead straight, so allow a gentle bow.
    bow = np.linalg.lstsq(powers := np.vander(along / length, 3), aside, rcond=None)[0]
    pen_px = len(points) / length
    is_straight = (
        np.quantile(np.abs(aside - powers @ bow), 0.97) < 0.6 * pen_px + 0.05 * length and abs(bow[0]) < 0.5 * length
    )
    across, down = axes[:, 1] * np.sign(axes[0, 1] or 1)
    slope_deg = float(np.degrees(np.arctan2(down, across)))  # positive if it falls to the right
    is_long = length > 0.8 * place.height
    is_no_digit = -25 < slope_deg < 68 or (is_long and -52 < slope_deg < 74)
    is_thin = pen_px < min(0.15 * place.height, length / 4)
    return bool(is_straight and is_no_digit and is_thin and length > 0.2 * place.height)
