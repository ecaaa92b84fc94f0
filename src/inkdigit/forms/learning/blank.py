"""Learns the blank form from filled sheets: laid on each other, they have only the print in common."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from statistics import mode
from typing import NamedTuple

import cv2
import numpy as np

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.pool import Pool
from inkdigit.forms.alignment import Aligner, Placement, WrongPageError
from inkdigit.forms.handwriting import separate
from inkdigit.forms.ink import Picture, Points, filled, moved, resized
from inkdigit.forms.learning.consensus import packed, print_in, quantiles, unpacked
from inkdigit.forms.learning.straightening import straightening
from inkdigit.forms.registration import register
from inkdigit.forms.wording import other_wording, wording_of

MIN_SHEETS = 5
_SIDES_PX = (900, 1400)  # of a square with the blank's area: the least, and the most
_ROUGH_SIDE_PX = 800
_SEEDS = 4
_ROUGH_SHEETS = 9
_MARGIN = 0.05  # of the side, around all that is printed


class NotOneFormError(InkdigitError):
    """The pages are too few, are not copies of one form, or have no numbers written in fixed places."""


class Stack(NamedTuple):
    """The blank form's darkness, and in its frame the darkness of the pages that are this form, by their number."""

    blank: Picture
    sheets: dict[int, Picture]  # as bytes, of which 255 is out of view
    usual_turns: int  # the quarter turns anticlockwise that show the form as most of the pages do

    def turned(self, turns: int) -> "Stack":
        """Return the stack after some quarter turns anticlockwise."""
        sheets = {number: np.rot90(sheet, turns).copy() for number, sheet in self.sheets.items()}
        return Stack(np.rot90(self.blank, turns).copy(), sheets, (self.usual_turns - turns) % 4)


def stack_pages(pages: Sequence[Picture], pool: Pool) -> Stack:
    """Return the form that most of `pages` are, flat and straight, though perhaps not the right way up."""
    rough = _rough_blank(pages, pool)
    side_px = float(np.clip(np.median([page.size for page in pages]) ** 0.5, *_SIDES_PX))
    blank = resized(rough, side_px / rough.size**0.5)[0].clip(0, 1)
    aligner = Aligner(as_grey(blank))
    placements = dict(enumerate(pool.map_in_order(partial(_placed, aligner), pages)))
    warps = {number: placement.warp.to_page for number, placement in placements.items() if placement}

    def laid_on(blank: Picture, number: int) -> Picture:
        return packed(register(pages[number], warps[number], blank.shape, blank))

    sheets = dict(zip(warps, pool.map_in_order(partial(laid_on, blank), warps), strict=True))
    _check_count(len(sheets), len(pages))
    blank = print_in(list(sheets.values()))
    wording = wording_of(blank)

    def is_this_form(sheet: Picture) -> bool:
        return not other_wording(separate(unpacked(sheet), blank), wording)

    kept = dict(compress(sheets.items(), pool.map_in_order(is_this_form, sheets.values())))
    if len(kept) < MIN_SHEETS - 1:  # one spoilt sheet need not spoil the least of piles
        _check_count(len(kept), len(pages))
    rightwards = [np.diff(warps[number](np.array([[0.0, 0], [99, 0]])), axis=0)[0] for number in kept]
    turns = mode(round(np.arctan2(-down, across) / (np.pi / 2)) % 4 for across, down in rightwards)
    return Stack(blank if len(kept) == len(sheets) else print_in(list(kept.values())), kept, turns)


def as_grey(darkness: Picture) -> Picture:
    """Return black print on white paper."""
    grey: Picture = (255 * (1 - darkness.clip(0, 1))).round().astype(np.uint8)
    return grey


def _placed(aligner: Aligner, page: Picture) -> Placement | None:
    with suppress(WrongPageError):
        return aligner.locate(page)
    return None


def _check_count(found: int, pages: int) -> None:
    if found < MIN_SHEETS:
        raise NotOneFormError(
            f"a template is learnt from {MIN_SHEETS} or more sheets of one form, and only {found} of these"
            f" {pages} pages are alike"
        )


def _rough_blank(pages: Sequence[Picture], pool: Pool) -> Picture:
    """Lay some pages on one of them, and return their median without that one's curl, slant and desk."""
    seed, aligner, placed = _seed(pages, pool)
    xs, ys = (np.linspace(0, size - 1, 25) for size in seed.shape[::-1])
    lattice = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    # Each page bends in its own way, so what all their bends share is the seed's.
    bends = [moved(np.linalg.inv(one.warp.matrix), one.warp.to_page(lattice)) - lattice for _, one in placed]
    curl = np.median(bends, axis=0).reshape(25, 25, 2).astype(np.float32)

    def median_in(to_flat: Callable[[Points], Points], shape: tuple[int, ...]) -> Picture:
        def to_seed(points: Points) -> Points:
            flat = to_flat(points)
            at = (flat / (xs[1], ys[1])).astype(np.float32)[None]
            return flat - cv2.remap(curl, at, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]  # type: ignore[no-any-return]

        def laid(pair: tuple[Picture, Placement]) -> Picture:
            return packed(register(pair[0], lambda points: pair[1].warp.to_page(to_seed(points)), shape))

        return np.asarray(quantiles(list(pool.map_in_order(laid, placed)), (0.5,))[0])

    median = median_in(lambda points: points, seed.shape) * filled(aligner.sheet, seed.shape)
    to_straight = straightening(median)
    printed = np.argwhere(cv2.blur(median, (3, 3)) > 0.08)[:, ::-1]
    if not len(printed):
        raise NotOneFormError("the pages have no print in common")
    low, high = np.quantile(moved(to_straight, printed), (0.0005, 0.9995), axis=0)
    margin = _MARGIN * float(np.prod(high - low)) ** 0.5
    from_frame = np.linalg.inv(to_straight) @ np.array([[1, 0, low[0] - margin], [0, 1, low[1] - margin], [0, 0, 1]])
    width, height = (high - low + 2 * margin).astype(int).tolist()
    return median_in(partial(moved, from_frame), (height, width))


def _seed(pages: Sequence[Picture], pool: Pool) -> tuple[Picture, Aligner, list[tuple[Picture, Placement]]]:
    """Return a page on which many others can be laid, its aligner, and those pages with their placements."""
    best: tuple[Picture, Aligner, list[tuple[Picture, Placement]]] | None = None
    typical = np.median([page.size for page in pages])
    untried = sorted(range(len(pages)), key=lambda number: pages[number].size < typical)
    for _ in range(_SEEDS):
        if not untried or (best and len(best[2]) > min(len(pages), _ROUGH_SHEETS * 2) // 2):
            break
        first = untried.pop(0)
        seed = resized(pages[first], _ROUGH_SIDE_PX / pages[first].size ** 0.5)[0]
        try:
            aligner = Aligner(seed)
        except UsageError:
            continue
        step = -(-len(pages) // (2 * _ROUGH_SHEETS))
        others = range(first % step, len(pages), step)
        found = dict(zip(others, pool.map_in_order(lambda n, a=aligner: _placed(a, pages[n]), others), strict=True))  # type: ignore[misc]
        placed = [(pages[number], placement) for number, placement in found.items() if placement]
        untried = [number for number in untried if not found.get(number)] + [n for n in untried if found.get(n)]
        if not best or len(placed) > len(best[2]):
            best = seed, aligner, placed
    if not best or len(best[2]) < 3:
        raise NotOneFormError("the pages are not copies of one form")
    return best
