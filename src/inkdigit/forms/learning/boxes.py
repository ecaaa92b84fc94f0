"""Finds the printed cells of a blank form, and groups those that are for writing in as grids and combs."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import cv2
import numpy as np

from inkdigit.forms.ink import Picture, are_alike
from inkdigit.forms.rulings import level_lines, lines_of, print_of

Block = Picture  # (rows, columns, 4): the left, top, right and bottom of each cell of a grid

_SMALLEST_PX = 14
_RECTANGULAR = 0.85  # the share of its bounds that a cell fills
_LINE_PX = 2  # half the width of a rule
_TALLEST = 5  # times the writing's height; anything taller is a frame around several things
# As shares of a cell's height:
_IN_LINE = 0.25
_ADJOINING = 0.45
_ONE_DIGIT_WIDE = 1.35
_LONGEST_UNHEADED_COMB = 6  # in a table; more cells side by side are more likely a grid


def blocks_of(blank: Picture, wording: Picture, marks: Sequence[Picture], writing_px: float) -> list[Block]:
    """Return the grids and lone boxes of a form. `marks` holds the bounds of each sheet's handwritten strokes."""
    cells = _cells(blank, writing_px)
    has_print = np.array([_inside(wording, cell).sum() > 12 for cell in cells], bool)
    is_written = np.array(
        [np.mean([len(_marks_in(cell, sheet)) > 0 for sheet in marks]) >= 0.4 for cell in cells], bool
    )
    # Print such as "/20" stands in cells that are for writing in, and in their like that nobody has used.
    models = [_inside(blank, cell) for cell in cells[has_print & is_written][:20]]
    is_open = ~has_print | is_written
    is_open |= np.array([any(are_alike(_inside(blank, cell), model, 0.8) for model in models) for cell in cells], bool)
    columns = [np.stack(stack)[:, None] for stack in chains(list(cells[is_open]), is_above)]
    blocks = [np.concatenate(row, axis=1) for row in chains(columns, _is_left_of)]
    return [_with_combs_joined(block, cells[~is_open], wording, marks) for block in blocks]


def _cells(blank: Picture, writing_px: float) -> Picture:
    ink = print_of(blank)
    walls = cv2.morphologyEx((ink | lines_of(ink)).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3)))
    contours, hierarchy = cv2.findContours(walls, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    underlines, cells = level_lines(ink), []
    for contour, (*_, parent) in zip(contours, hierarchy[0] if contours else (), strict=True):
        left, top, width, height = cv2.boundingRect(contour)
        is_cell = parent >= 0 and min(width, height) >= _SMALLEST_PX and 0.8 <= height / writing_px <= _TALLEST
        if is_cell and cv2.contourArea(contour) >= _RECTANGULAR * (width - 1) * (height - 1):
            cell = np.array([left, top, left + width, top + height]) + _LINE_PX * np.array([-1, -1, 1, 1])
            if width < 8 * height or _inside(underlines, cell).any(axis=0).mean() < 0.2:
                cells.append(cell)
    return np.array(sorted(cells, key=lambda cell: (cell[1], cell[0])), int).reshape(-1, 4)


def _inside(picture: Picture, cell: Picture) -> Picture:
    rim = 3 * _LINE_PX
    return picture[cell[1] + rim : cell[3] - rim, cell[0] + rim : cell[2] - rim]


def _marks_in(cell: Picture, marks: Picture) -> Picture:
    centres = (marks[:, :2] + marks[:, 2:]) / 2
    found: Picture = marks[((centres > cell[:2]) & (centres < cell[2:])).all(axis=1)]
    return found


def is_above(upper: Picture, lower: Picture) -> bool:
    """Return whether two cells have the same sides, and one lies right on top of the other."""
    height = min(upper[3] - upper[1], lower[3] - lower[1])
    is_in_line = max(abs(upper[0] - lower[0]), abs(upper[2] - lower[2])) < _IN_LINE * height
    return bool(is_in_line and abs(lower[1] - upper[3]) < _ADJOINING * height)


def _is_left_of(first: Block, second: Block) -> bool:
    height = np.median(first[..., 3] - first[..., 1])
    if len(first) != len(second) or abs(second[0, 0, 0] - first[0, 0, 2]) >= _ADJOINING * height:
        return False
    return bool(np.abs(first - second)[..., 1::2].max() < _IN_LINE * height)


def chains(items: list[Picture], precedes: Callable[[Picture, Picture], bool]) -> list[list[Picture]]:
    """Return runs of items of which each `precedes` the next."""
    runs: list[list[Picture]] = []
    for item in sorted(items, key=lambda item: item.reshape(-1, 4)[0, :2].sum()):
        chain = next((chain for chain in runs if precedes(chain[-1], item)), None)
        if chain is None:
            runs.append([item])
        else:
            chain.append(item)
    return runs


def _with_combs_joined(block: Block, headers: Picture, wording: Picture, marks: Sequence[Picture]) -> Block:
    """Join neighbouring columns that hold a digit each and have no headings of their own."""
    is_comb = [_holds_single_digits(block[:, column], marks) for column in range(block.shape[1])]
    sizes = block[0, :, 2] - block[0, :, 0]
    runs = [[0]]
    for column, (first, second) in enumerate(pairwise(block[0]), 1):
        is_even = abs(sizes[column] - sizes[column - 1]) < _IN_LINE * sizes[column]
        if (
            is_even
            and is_comb[column - 1]
            and is_comb[column]
            and not _are_headed_apart(first, second, headers, wording)
        ):
            runs[-1].append(column)
        else:
            runs.append([column])
    if len(block) > 2 and len(runs) == 1 and block.shape[1] > _LONGEST_UNHEADED_COMB:
        return block
    joined = [np.c_[block[:, run, :2].min(axis=1), block[:, run, 2:].max(axis=1)] for run in runs]
    return np.stack(joined, axis=1)


def _holds_single_digits(cells: Picture, marks: Sequence[Picture]) -> bool:
    if np.median((cells[:, 2] - cells[:, 0]) / (cells[:, 3] - cells[:, 1])) > _ONE_DIGIT_WIDE:
        return False
    several = []
    for found in (_marks_in(cell, sheet) for cell in cells for sheet in marks):
        if len(found):
            width, height = found[:, 2:].max(axis=0) - found[:, :2].min(axis=0)
            several.append(len(found) > 1 and width > 1.15 * height)
    return not several or bool(np.mean(several) <= 0.2)


def _are_headed_apart(first: Picture, second: Picture, headers: Picture, wording: Picture) -> bool:
    height = first[3] - first[1]
    above = headers[np.abs(headers[:, 3] - first[1]) < _ADJOINING * height]
    over = [
        (above[:, 0] < (cell[0] + cell[2]) / 2) & ((cell[0] + cell[2]) / 2 < above[:, 2]) for cell in (first, second)
    ]
    if over[0].any() or over[1].any():
        return not (over[0] & over[1]).any()
    # Unruled headings are centred on their cells, with bare paper at both sides of each.
    printed = wording[max(first[1] - round(0.8 * height), 0) : first[1]].sum(axis=0)
    for left, _, right, _ in (first, second):
        inked = np.flatnonzero(printed[left:right])
        margins = (inked[0], right - left - inked[-1]) if len(inked) else (0, 0)
        if min(margins) < max(0.1 * (right - left), 0.5 * max(margins)):
            return False
    return True
