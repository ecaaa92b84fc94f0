"""Finds the places outside any box where sheet after sheet is written on: printed lines, and bare paper."""

from collections.abc import Iterator, Sequence
from itertools import compress, pairwise

import cv2
import numpy as np

from inkdigit.forms.ink import Picture
from inkdigit.forms.learning.boxes import Block, chains, is_above
from inkdigit.forms.rulings import level_lines, print_of

# As shares of the writing's height:
_ABOVE, _BELOW = 1.9, 0.45  # the room around a line
_WIDEST_RULING = 3.2  # up to a line this near, all the room belongs to the line below
_WORD_GAP = 1.2
_APART = 2.0  # two values on one line
_LINED = 3  # equal lines, one under another, make a table
_USUAL = 0.3  # the share of the sheets that must write on a spot of bare paper


def zones_of(
    blank: Picture, wording: Picture, marks: Sequence[Picture], cells: Picture, writing_px: float
) -> list[Block]:
    """Return each place as a block: of one cell, or of many on lined paper. `marks` bound each sheet's strokes."""
    taken = np.zeros(blank.shape, bool)
    for left, top, right, bottom in cells.clip(0):
        taken[top : bottom + 2, left:right] = True
    phrases = [
        _phrases(sheet[~taken[_centres(sheet)[1], _centres(sheet)[0]]], blank.shape, writing_px) for sheet in marks
    ]
    spots, everything = _spots(phrases, blank.shape, writing_px), np.concatenate(phrases)
    blocks = []
    rooms = _rooms_on_lines(level_lines(print_of(blank)) & ~taken, wording, taken, writing_px)
    for lines in _ruled_together(rooms, wording, spots, everything):
        is_own = np.any([_within(spots, line) for line in lines], axis=0)
        cuts = _cuts(spots[is_own], writing_px)
        blocks.append(
            np.array(
                [
                    [[start, top, end, bottom] for start, end in pairwise([left, *cuts, right])]
                    for left, top, right, bottom in lines
                ]
            )
        )
        spots = spots[~is_own]
    margins = np.round(writing_px * np.array([-0.5, -0.2, 0.5, 0.2])).astype(int)
    blocks += list((spots + margins).reshape(-1, 1, 1, 4))
    return [block.clip(0, blank.shape[::-1] * 2) for block in blocks]


def _ruled_together(
    rooms: list[Picture], wording: Picture, spots: Picture, phrases: Picture
) -> Iterator[list[Picture]]:
    """Yield each line that is written on, alone or, on lined paper, with all its like, used or not."""
    for stack in chains(rooms, is_above):
        own = spots[np.any([_within(spots, room) for room in stack], axis=0)]
        headings = [
            any(wording[top:bottom, spot[0] : spot[2]].sum() > 50 for spot in own) for _, top, _, bottom in stack
        ]
        is_used = [_within(phrases, room).any() for room in stack]
        lines = [room for room, heading, used in zip(stack, headings, is_used, strict=True) if used or not heading]
        if len(lines) >= _LINED and len(own) >= 2:
            yield from chains(lines, is_above)
        else:
            yield from ([room] for room in compress(stack, is_used))


def _cuts(spots: Picture, writing_px: float) -> list[int]:
    """Return where to divide lines between the columns that are written in."""
    ordered = spots[np.argsort(spots[:, 0])]
    ends, starts = np.maximum.accumulate(ordered[:-1, 2]), ordered[1:, 0]
    cuts: list[int] = ((ends + starts) // 2)[starts - ends > _APART * writing_px].tolist()
    return cuts


def _centres(bounds: Picture) -> Picture:
    centres: Picture = ((bounds[:, :2] + bounds[:, 2:]) // 2).T
    return centres


def _within(bounds: Picture, zone: Picture) -> Picture:
    centres = _centres(bounds).T
    return np.asarray(((centres >= zone[:2]) & (centres < zone[2:])).all(axis=1))


def _phrases(marks: Picture, shape: tuple[int, ...], writing_px: float) -> Picture:
    """Return the bounds of each run of strokes that stand side by side."""
    marks = marks[marks[:, 3] - marks[:, 1] < 3 * writing_px]
    _, labels = cv2.connectedComponents(_middles(marks, shape, round(_WORD_GAP * writing_px / 2)))
    owners = labels[_centres(marks)[1], _centres(marks)[0]]
    runs = [marks[owners == owner] for owner in np.unique(owners)]
    return np.array([[*run[:, :2].min(axis=0), *run[:, 2:].max(axis=0)] for run in runs], int).reshape(-1, 4)


def _middles(bounds: Picture, shape: tuple[int, ...], wider_px: int = 0) -> Picture:
    """Draw the middle band of each box, so that lines of writing stay apart."""
    bands = np.zeros(shape, np.uint8)
    for left, top, right, bottom in bounds:
        rim = (bottom - top) // 4
        bands[top + rim : bottom - rim, max(left - wider_px, 0) : right + wider_px] = 1
    return bands


def _spots(phrases: Sequence[Picture], shape: tuple[int, ...], writing_px: float) -> Picture:
    """Return the usual bounds of the writing at each spot that many sheets write on."""
    sheets = np.add.reduce([_middles(sheet, shape, round(writing_px / 2)) for sheet in phrases])
    count, labels = cv2.connectedComponents((sheets >= max(2, _USUAL * len(phrases))).astype(np.uint8))
    everything = np.concatenate(phrases)
    owners = labels[_centres(everything)[1], _centres(everything)[0]]
    groups = [everything[owners == label] for label in range(1, count)]
    spots = [
        [*np.quantile(group[:, :2], 0.1, axis=0), *np.quantile(group[:, 2:], 0.9, axis=0)]
        for group in groups
        if len(group) >= 2
    ]
    return np.array(spots, int).reshape(-1, 4)


def _rooms_on_lines(lines: Picture, wording: Picture, taken: Picture, writing_px: float) -> list[Picture]:
    """Return the room for writing on each line. A label between two lines keeps them apart."""
    labelled = cv2.dilate(wording.astype(np.uint8), np.ones((9, 3))) > 0
    bridged = cv2.morphologyEx(lines.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, round(1.5 * writing_px) | 1)))
    whole = (cv2.dilate(bridged, np.ones((3, 1))) > 0) & (lines | ~labelled)
    rooms = []
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(whole.astype(np.uint8))[2][1:].tolist():
        level, highest = top + height // 2, max(top + height // 2 - round(_ABOVE * writing_px), 0)
        farthest = max(level - round(_WIDEST_RULING * writing_px), 0)
        ceiling = np.flatnonzero((lines | taken)[farthest:top, left : left + width].mean(axis=1) > 0.5)
        start = farthest + ceiling[-1] + round(_BELOW * writing_px) if len(ceiling) else highest
        if width >= 1.5 * writing_px and level - start >= 0.7 * writing_px:
            rooms.append(np.array([left, start, left + width, level + round(_BELOW * writing_px)]))
    return rooms
