"""Gives each stroke of handwriting to the field that it was meant for, even where it leaves the box."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import cv2
import numpy as np

from inkdigit.forms.ink import Matrix, Picture, Points, corners_of, matrix_between, moved

RUNS_OVER = "its writing runs into another field"
RUNS_OUT = "its writing runs far outside the box"
BESIDE = "there is writing beside the box"

# As shares of a field's height:
_SPECK = 0.12
_DIGIT = 0.25  # the least height of one
_REACH = (2.5, 0.8)  # how far across and down from a box its writing is looked for
_CLINGING = 0.8  # of a stroke
_LEAST_INSIDE = 0.25  # of a stroke, for it to be the box's
# As shares of the writing's height:
_SAME_NUMBER, _MAYBE_SAME_NUMBER = 0.55, 1.0  # the gap to the next digit
_CROWDED = 0.3
_FLAT = 0.28
_TAIL = 0.3  # what is left of a flourish, since the foot of a 2 begins like one


@dataclass(frozen=True)
class Place:
    """A field's own upright frame, in which its box runs from (0, 0) to its size."""

    outline: Points
    width: float
    height: float
    to_form: Matrix

    @classmethod
    def of(cls, outline: Points) -> "Place":
        """Return the frame of the field with these corners on the form."""
        top, right, bottom, left = np.linalg.norm(outline - np.roll(outline, -1, axis=0), axis=1).tolist()
        width, height = (top + bottom) / 2, (left + right) / 2
        return cls(outline, width, height, matrix_between(corners_of(0, 0, width, height), outline))

    def local(self, pixels: Points) -> Points:
        """Return where pixels of the form lie in this frame."""
        return moved(np.linalg.inv(self.to_form), pixels)

    def holds(self, local: Points) -> Picture:
        """Return whether each point of this frame is inside the box."""
        return np.asarray(((local >= -0.5) & (local < (self.width - 0.5, self.height - 0.5))).all(axis=1))


@dataclass
class Writing:
    """One field's strokes, each as pixels of the form, and what casts doubt on their being the whole of it."""

    strokes: list[Points] = field(default_factory=list)
    doubt: str = ""


def strokes_of(handwriting: Picture) -> list[Points]:
    """Return the pixels of each connected part of a mask."""
    _, labels = cv2.connectedComponents(handwriting.astype(np.uint8))
    pixels = np.argwhere(labels)
    owners = labels[pixels[:, 0], pixels[:, 1]]
    ordered = pixels[np.argsort(owners, kind="stable"), ::-1]
    return np.split(ordered, np.cumsum(np.bincount(owners)[1:-1])) if len(pixels) else []


def bounds_of(points: Points) -> Picture:
    """Return the left, top, right and bottom of some pixels."""
    return np.concatenate([points.min(axis=0), points.max(axis=0) + 1])


def assign(strokes: Sequence[Points], places: Sequence[Place], wording: Picture) -> list[Writing]:
    """Return the writing of each field. `wording` masks the form's print other than its lines."""
    labelled = cv2.dilate(wording.astype(np.uint8), np.ones((11, 11)))
    writings = [Writing() for _ in places]
    boxes = np.array([bounds_of(place.outline) for place in places])
    reach = np.array([place.height for place in places])[:, None] * _REACH
    near: list[list[int]] = [[] for _ in places]
    loose = set()
    for number, stroke in enumerate(strokes):
        bounds = bounds_of(stroke)
        gaps = np.maximum(boxes[:, :2] - bounds[2:], bounds[:2] - boxes[:, 2:])
        touched = np.flatnonzero((gaps < 0).all(axis=1)).tolist()
        is_given = _give(stroke, [(places[index], writings[index]) for index in touched])
        # What clings to a label is more likely a trace of its print than a digit.
        if not is_given and labelled[stroke[:, 1], stroke[:, 0]].mean() < _CLINGING:
            loose.add(number)
            for index in np.flatnonzero((gaps < reach).all(axis=1)):
                near[index].append(number)
    for place, writing, numbers in zip(places, writings, near, strict=True):
        writing.strokes = _without_specks(writing.strokes, place)
        if writing.strokes:
            _follow(place, writing, strokes, numbers, loose)
    for number in loose:
        empty = [index for index, numbers in enumerate(near) if number in numbers and _is_unwritten(writings[index])]
        _offer(strokes[number], [(places[index], writings[index]) for index in empty])
    _doubt_crowding(places, writings, boxes)
    return writings


def _is_unwritten(writing: Writing) -> bool:
    return not writing.strokes or writing.doubt == BESIDE


def _give(stroke: Points, touched: list[tuple[Place, Writing]]) -> bool:
    """Give a stroke to the field that holds most of it, or share it out if it joins the digits of several."""
    shares = []
    for place, writing in touched:
        local = place.local(stroke)
        if (inside := place.holds(local)).any():
            width, height = np.ptp(local[inside], axis=0) + 1
            shares.append((place, writing, inside, height >= _DIGIT * place.height and width >= 0.15 * height))
    if not shares:
        return False
    shares.sort(key=lambda share: -share[2].sum())
    place, writing, most, is_sizeable = shares[0]
    sharers = [share for share in shares[1:] if share[3] and share[2].mean() > 0.15]
    rivals = [
        share for share in sharers if (share[2] & ~most).sum() > 0.5 * share[2].sum()
    ]  # and not boxes that overlap
    if rivals:
        pieces = [
            stroke[inside][_without_tails(own.local(stroke[inside]), own, both_sides=True)]
            for own, _, inside, _ in (shares[0], *rivals)
        ]
        bounds = np.array(sorted(bounds_of(piece).tolist() for piece in pieces))
        are_apart = (bounds[1:, 0] - bounds[:-1, 2]).min() > _CROWDED * (bounds[:, 3] - bounds[:, 1]).max()
        for (_, theirs, _, _), piece in zip((shares[0], *rivals), pieces, strict=True):
            theirs.strokes.append(piece)
            theirs.doubt = theirs.doubt if are_apart else RUNS_OVER
        return True
    local = place.local(stroke)
    is_huge = np.ptp(local[:, 1]) > 1.8 * place.height
    if is_huge or most.mean() < _LEAST_INSIDE or not -0.1 < local[:, 1].mean() / place.height < 1.1:
        if is_sizeable and (is_huge or np.ptp(local[most, 0]) > _DIGIT * place.height):
            writing.strokes.append(stroke[most])
            writing.doubt = RUNS_OUT
        return False
    writing.strokes.append(stroke[_without_tails(local, place)])
    for _, theirs, inside, _ in sharers:
        if inside.mean() > 0.8:
            theirs.strokes.append(stroke)
    return True


def _without_tails(local: Points, place: Place, *, both_sides: bool = False) -> Picture:
    """Return which pixels of a stroke are not a flat flourish that trails out of the box, and would read as a minus."""
    kept, height = np.ones(len(local), bool), np.ptp(local[:, 1]) + 1
    for inwards, edge in ((-local[:, 0], -place.width), (local[:, 0], 0))[: 1 + both_sides]:
        order = np.argsort(inwards)
        heights = np.maximum.accumulate(local[order, 1]) - np.minimum.accumulate(local[order, 1])
        if inwards.min() < edge + 3 and height >= _DIGIT * place.height:
            body = inwards[order[np.argmax(heights > _FLAT * height)]]
            kept &= inwards >= body - _TAIL * height
    return kept


def _without_specks(strokes: list[Points], place: Place) -> list[Points]:
    """Keep the strokes of some size, and the points and dashes that stand near them."""
    bounds = np.array([bounds_of(place.local(stroke)) for stroke in strokes]).reshape(-1, 4)
    # The tails of letters on the line above hang into the top of a box.
    hangs = (bounds[:, 1] < 2) & (bounds[:, 3] < 0.3 * place.height)
    hangs &= bounds[:, 3] < bounds[~hangs, 1].min(initial=place.height) + 2
    strokes, bounds = list(compress(strokes, ~hangs)), bounds[~hangs]
    sizes = bounds[:, 2:] - bounds[:, :2]
    large = sizes.max(axis=1, initial=0) >= min(max(_SPECK * place.height, 7), 14)
    if (tall := sizes[:, 1] >= max(0.4 * sizes[:, 1].max(initial=0), 8)).any():
        large = tall
    if not large.any():
        return []
    gaps = np.maximum(bounds[:, None, :2] - bounds[large, 2:], bounds[large, :2] - bounds[:, None, 2:])
    is_near = (gaps < sizes[large, 1].max() * np.array([0.9, 0.3])).all(axis=2).any(axis=1)
    is_stout = sizes.min(axis=1) >= 10
    return list(compress(strokes, is_near | is_stout))


def _follow(place: Place, writing: Writing, strokes: Sequence[Points], near: list[int], loose: set[int]) -> None:
    """Add the loose strokes that carry on from a field's writing."""
    left, top, right, bottom = bounds_of(place.local(np.concatenate(writing.strokes)))
    height = bottom - top
    others = {number: bounds_of(place.local(strokes[number])) for number in near if number in loose}
    while others:
        number = min(others, key=lambda other: max(others[other][0] - right, left - others[other][2]))
        start, upper, end, lower = others.pop(number)
        gap = max(start - right, left - end) / height
        is_level = min(lower, bottom + 0.15 * height) - max(upper, top) > 0.5 * (lower - upper)
        if not is_level or lower - upper > 1.7 * height or gap > _MAYBE_SAME_NUMBER:
            continue
        if gap <= _SAME_NUMBER:
            writing.strokes.append(strokes[number])
            loose.discard(number)
            left, right = min(left, start), max(right, end)
        elif lower - upper > 0.5 * height:
            writing.doubt = writing.doubt or RUNS_OUT
    if max(-left, right - place.width) > (_REACH[0] - 0.5) * place.height:
        writing.doubt = RUNS_OUT


def _offer(stroke: Points, empty: list[tuple[Place, Writing]]) -> None:
    """Give a loose stroke of a digit's size to the nearest empty field, as writing that may have missed its box."""
    offers = []
    for place, writing in empty:
        left, top, right, bottom = bounds_of(place.local(stroke))
        across, down = max(left - place.width, -right, 0), max(top - place.height, -bottom, 0)
        is_in_line = 0 < (top + bottom) / 2 < place.height or (0 < (left + right) / 2 < place.width)
        is_digit = _DIGIT * place.height <= bottom - top <= 1.5 * place.height and right - left < 5 * (bottom - top)
        if is_digit and is_in_line and down < 0.5 * place.height:
            offers.append((across + 2 * down, writing))
    if offers:
        writing = min(offers, key=lambda offer: offer[0])[1]
        writing.strokes.append(stroke)
        writing.doubt = BESIDE


def _doubt_crowding(places: Sequence[Place], writings: list[Writing], boxes: Picture) -> None:
    """Doubt two fields whose digits stand so close across their border that they may be one number."""
    written = [index for index, writing in enumerate(writings) if not _is_unwritten(writing)]
    inks = np.array([bounds_of(np.concatenate(writings[index].strokes)) for index in written]).reshape(-1, 4)
    for index, (_, top, right, bottom) in zip(written, inks, strict=True):
        height = bottom - top
        is_level = np.minimum(inks[:, 3], bottom) - np.maximum(inks[:, 1], top) > 0.5 * height
        is_close = (inks[:, 0] - right < _CROWDED * height) & (inks[:, 2] > right)
        for other in np.array(written)[is_level & is_close]:
            is_narrow = min(places[index].width, places[other].width) < 1.4 * height  # a box for each digit
            if boxes[other, 0] > boxes[index, 0] and not is_narrow:
                writings[index].doubt = writings[other].doubt = RUNS_OVER
