"""Finds the places outside any box where sheet after sheet is written on: printed lines, and bare paper."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from inkdigit.forms.ink import Picture
from inkdigit.forms.rulings import level_lines, print_of

# As shares of the writing's height:
_ABOVE, _BELOW = 1.9, 0.45  # the room around a line
_WORD_GAP = 1.2
_APART = 2.0  # two values on one line
_USUAL = 0.3  # the share of the sheets that must write on a spot of bare paper


def zones_of(
    blank: Picture, wording: Picture, marks: Sequence[Picture], cells: Picture, writing_px: float
) -> list[Picture]:
    """Return the bounds of each such place. `marks` holds the bounds of each sheet's strokes."""
    taken = np.zeros(blank.shape, bool)
    for left, top, right, bottom in cells.clip(0):
        taken[top : bottom + 2, left:right] = True
    phrases = [
        _phrases(sheet[~taken[_centres(sheet)[1], _centres(sheet)[0]]], blank.shape, writing_px) for sheet in marks
    ]
    spots, everything = _spots(phrases, blank.shape, writing_px), np.concatenate(phrases)
    zones = []
    for line in _rooms_on_lines(level_lines(print_of(blank)) & ~taken, wording, taken, writing_px):
        if _within(everything, line).any():
            own = sorted(spots[_within(spots, line)].tolist())
            cuts = [(one[2] + next_[0]) // 2 for one, next_ in pairwise(own) if next_[0] - one[2] > _APART * writing_px]
            zones += [np.array([start, line[1], end, line[3]]) for start, end in pairwise([line[0], *cuts, line[2]])]
            spots = spots[~_within(spots, line)]
    margins = np.round(writing_px * np.array([-0.5, -0.2, 0.5, 0.2])).astype(int)
    return [zone.clip(0, blank.shape[::-1] * 2) for zone in (*zones, *(spots + margins))]


def _centres(bounds: Picture) -> Picture:
    centres: Picture = ((bounds[:, :2] + bounds[:, 2:]) // 2).T
    return centres


def _within(bounds: Picture, zone: Picture) -> Picture:
    inside: Picture = ((zone[:2] <= _centres(bounds).T) & (zone[2:] > _centres(bounds).T)).all(axis=1)
    return inside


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
    whole = cv2.dilate(bridged, np.ones((3, 1))) & (lines | ~labelled)
    rooms = []
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(whole.astype(np.uint8))[2][1:].tolist():
        level, highest = top + height // 2, max(top + height // 2 - round(_ABOVE * writing_px), 0)
        ceiling = np.flatnonzero((lines | taken)[highest:top, left : left + width].mean(axis=1) > 0.5)
        start = highest + (ceiling[-1] + round(_BELOW * writing_px) if len(ceiling) else 0)
        if width >= 1.5 * writing_px and level - start >= 0.7 * writing_px:
            rooms.append(np.array([left, start, left + width, level + round(_BELOW * writing_px)]))
    return rooms
