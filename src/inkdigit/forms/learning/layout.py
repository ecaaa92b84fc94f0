"""Turns a stack of sheets into the entries of a template."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np

from inkdigit.core.pool import Pool
from inkdigit.forms.crops import Examine, as_field, cut, has_letters, is_numeric, is_stroke, number_among_words
from inkdigit.forms.handwriting import disc, separate
from inkdigit.forms.ink import Picture, corners_of
from inkdigit.forms.learning.blank import NotOneFormError, Stack
from inkdigit.forms.learning.boxes import Block, blocks_of
from inkdigit.forms.learning.consensus import unpacked
from inkdigit.forms.learning.suggestions import Entry, Kind, Sample, is_in_use, kind_of, rules_for, sums_for
from inkdigit.forms.learning.zones import zones_of
from inkdigit.forms.strokes import BESIDE, RUNS_OUT, Place, Writing, assign, bounds_of, strokes_of
from inkdigit.forms.template import template_from
from inkdigit.forms.wording import wording_of
from inkdigit.reading.recognition.evidence import Evidence
from inkdigit.reading.recognition.judge import judge
from inkdigit.reading.results import Result
from inkdigit.reading.values import values_of

_MOST_READINGS = 1500  # fewer sheets of a crowded form are read, so that learning it takes no longer
_FEWEST_SHEETS = 5
_TURN_SAMPLES = 48
_EVEN_PX = 3
_EMPTY = Result(status="blank", confidence=1)
_NAMES = {"number": "number", "labelled number": "code", "id": "id", "date": "date"}


class _Found(NamedTuple):
    """A field or grid: its cells, what it is for, and each cell's place in the list of all samples."""

    block: Block
    kind: Kind
    numbers: Picture


def upright(stack: Stack, examine: Examine) -> Stack:
    """Return the stack turned so that its handwriting reads best. In doubt, it stands as most of the pages do."""
    crops = []
    for sheet in list(stack.sheets.values())[:4]:
        page = separate(unpacked(sheet), stack.blank)
        size_px = _writing_height([_bounds(strokes_of(page.handwriting))], axis=None)
        words = cv2.dilate(page.handwriting.astype(np.uint8), disc(round(0.4 * size_px) | 1))
        ink = page.sharp * cv2.dilate(page.handwriting.astype(np.uint8), disc(3))
        for left, top, width, height, _ in cv2.connectedComponentsWithStats(words)[2][1:].tolist():
            if 0.8 * size_px < max(width, height) < 8 * size_px and min(width, height) < 3 * size_px:
                crops.append(ink[top : top + height, left : left + width])
    scores = np.zeros(4)
    for crop in crops[:: max(1, len(crops) // _TURN_SAMPLES)]:
        for turns in range(4):
            evidence = examine(as_field(np.ascontiguousarray(np.rot90(crop, turns))))
            if is_numeric(evidence.text):  # 0, 1, 6, 8 and 9 are digits upside down too
                scores[turns] += evidence.chance(evidence.text) * len(set(evidence.text) & set("23457"))
    scores[stack.usual_turns] = 1.3 * scores[stack.usual_turns] + 1
    return stack.turned(int(scores.argmax()))


def entries_for(stack: Stack, examine: Examine, pool: Pool) -> tuple[list[Entry], list[Entry]]:
    """Return the [[field]] and the [[sum]] entries of the form."""
    blank, sheets = stack.blank, list(stack.sheets.values())
    marks = list(pool.map_in_order(lambda one: _bounds(strokes_of(separate(unpacked(one), blank).handwriting)), sheets))
    writing_px = _writing_height(marks, axis=1)
    marks = [sheet[sheet[:, 3] - sheet[:, 1] >= 0.4 * writing_px] for sheet in marks]
    wording = wording_of(blank)
    blocks = blocks_of(blank, wording, marks, writing_px)
    cells = np.concatenate([np.zeros((0, 4), int), *(block.reshape(-1, 4) for block in blocks)])
    blocks += zones_of(blank, wording, marks, cells, writing_px)
    bounds = [cell for block in blocks for cell in block.reshape(-1, 4)]
    places = [Place.of(corners_of(*cell[:2], *(cell[2:] - cell[:2]))) for cell in bounds]
    count = max(_FEWEST_SHEETS, _MOST_READINGS // max(len(places), 1))
    read_samples = partial(_samples, blank, wording, places, examine)
    samples = list(pool.map_in_order(read_samples, sheets[:count] if places else []))
    found = _in_reading_order(_without_overlaps(_fields_among(blocks, samples)))
    if not found:
        raise NotOneFormError("the sheets are one form, but no place on it has a handwritten number on several of them")
    entries = _entries(found, samples)
    names = list(template_from({"reference": "blank.png", "field": entries}).by_name)
    numbers = [number for one in found for number in one.numbers.ravel()]
    read = [{name: sheet[number].result for name, number in zip(names, numbers, strict=True)} for sheet in samples]
    sums = sums_for(entries, read)
    totals = [(one, entry) for one in sums for entry in entries if one["equals"] == entry["name"]]
    if len(totals) == 1 and not any(totals[0][1]["name"] in one.get("parts", ()) for one in sums):
        totals[0][0]["equals"] = totals[0][1]["name"] = "total"
    return entries, sums


def _bounds(strokes: Sequence[Picture]) -> Picture:
    return np.array([bounds_of(stroke) for stroke in strokes], int).reshape(-1, 4)


def _writing_height(marks: Sequence[Picture], axis: int | None) -> float:
    """Return the usual size of a handwritten symbol along an axis, or along its longer one."""
    every = np.concatenate(marks)
    sizes = every[:, 2:] - every[:, :2]
    sizes = sizes.max(axis=1, initial=0) if axis is None else sizes[:, axis]
    return float(np.quantile(sizes[sizes >= 10], 0.6)) if (sizes >= 10).any() else 20.0


def _samples(blank: Picture, wording: Picture, places: list[Place], examine: Examine, sheet: Picture) -> list[Sample]:
    page = separate(unpacked(sheet), blank)

    def sample(place: Place, writing: Writing) -> Sample:
        if not writing.strokes or writing.doubt == BESIDE:
            return Sample(_EMPTY)
        if is_stroke(place, writing):
            return Sample(_EMPTY, is_stroke=True)
        crop = cut(page, wording, place, writing).around_writing()
        result = _result(examine(as_field(crop.bare)))
        if writing.doubt == RUNS_OUT:
            return Sample(replace(result, confidence=0))
        is_long = crop.writing.shape[1] > 2 * len(crop.writing)
        found = number_among_words(crop, examine, gaps_tried=1) if is_long and has_letters(result.text) else None
        return Sample(result, False, _result(found[1]) if found else None)

    return list(map(sample, places, assign(strokes_of(page.handwriting), places, wording)))


def _result(evidence: Evidence) -> Result:
    """Judge a number, with the alternatives that a sum may need. Any other reading need only be known as one."""
    if values_of(evidence.text):
        return judge(evidence, None, 0.01)
    chance = evidence.chance(evidence.text) if is_numeric(evidence.text) else 0
    return Result(text=evidence.text, confidence=chance, status="unsure")


def _fields_among(blocks: list[Block], samples: list[list[Sample]]) -> Iterator[_Found]:
    """Divide each block into runs of columns of one kind, and leave out those for words."""
    start = 0
    for block in blocks:
        numbers = start + np.arange(block[..., 0].size).reshape(block.shape[:2])
        start += numbers.size
        axis = 0 if block.shape[1] == 1 else 1  # a stack of boxes may be for unlike things
        kinds = [kind_of(_gathered(samples, line)) for line in np.moveaxis(numbers, axis, 0)]
        if axis and "number" in kinds:  # a column of marks stays in its grid, however badly it was read
            kinds = _without_lone_words(kinds, block)
        for place in (*range(1, len(kinds)), *range(len(kinds) - 2, -1, -1)):  # unused cells go with their neighbours
            if kinds[place] == "empty":
                beside = kinds[max(place - 1, 0) : place + 2]
                kinds[place] = next((kind for kind in beside if kind in _NAMES), "empty")
        for kind, run in groupby(range(len(kinds)), key=kinds.__getitem__):
            taken = list(run)
            if kind in _NAMES and is_in_use(kind, _gathered(samples, numbers.take(taken, axis)), len(samples)):
                yield _Found(block.take(taken, axis), kind, numbers.take(taken, axis))


def _without_lone_words(kinds: list[Kind], block: Block) -> list[Kind]:
    widths = block[0, :, 2] - block[0, :, 0]
    usual = np.median([width for width, kind in zip(widths, kinds, strict=True) if kind == "number"])
    is_mostly_numbers = kinds.count("number") > kinds.count("word")
    return [
        "number" if kind == "word" and is_mostly_numbers and abs(width - usual) < 0.15 * usual else kind
        for kind, width in zip(kinds, widths, strict=True)
    ]


def _gathered(samples: list[list[Sample]], numbers: Picture) -> list[Sample]:
    return [sheet[number] for sheet in samples for number in numbers.ravel()]


def _without_overlaps(found: Iterable[_Found]) -> list[_Found]:
    """Leave out each place that lies largely on an earlier one, so that no number is read twice."""
    kept: list[_Found] = []
    for one in found:
        cell = one.block[0, 0]
        taken = np.concatenate([np.zeros((0, 4)), *(other.block.reshape(-1, 4) for other in kept)])
        shared = (np.minimum(taken[:, 2:], cell[2:]) - np.maximum(taken[:, :2], cell[:2])).clip(0).prod(axis=1)
        if shared.sum() < 0.3 * np.prod(cell[2:] - cell[:2]):
            kept.append(one)
    return kept


def _in_reading_order(found: list[_Found]) -> list[_Found]:
    lines: list[list[_Found]] = []
    for one in sorted(found, key=lambda one: one.block[0, 0, 1]):
        if lines and one.block[0, 0, 1] < lines[-1][0].block[0, 0, 1::2].mean():
            lines[-1].append(one)
        else:
            lines.append([one])
    return [one for line in lines for one in sorted(line, key=lambda one: one.block[0, 0, 0])]


def _entries(found: list[_Found], samples: list[list[Sample]]) -> list[Entry]:
    stems = ["grid" if one.numbers.size > 1 else _NAMES[one.kind] for one in found]
    seen: Counter[str] = Counter()
    entries = []
    for one, stem in zip(found, stems, strict=True):
        seen[stem] += 1
        name = f"{stem}{seen[stem]}" if stems.count(stem) > 1 else stem
        entries.append({"name": name} | _geometry(one.block) | rules_for(one.kind, _gathered(samples, one.numbers)))
    return entries


def _geometry(block: Block) -> Entry:
    """Return the keys that lay a grid's cells on those of `block`."""
    lefts, rights = np.median(block[..., ::2], axis=0).T
    tops, bottoms = np.median(block[..., 1::2], axis=1).T
    x, y = max(round(lefts[0]), 0), max(round(tops[0]), 0)
    entry: Entry = {"box": [x, y, round(rights[-1]) - x, round(bottoms[-1]) - y]}
    gaps = []
    for key, sizes_key, starts, ends in (
        ("columns", "column_widths", lefts, rights),
        ("rows", "row_heights", tops, bottoms),
    ):
        gap = float(np.median(starts[1:] - ends[:-1])) if len(starts) > 1 else 0
        gaps.append(round(gap) if gap > 2 * _EVEN_PX else 0)
        edges = np.array([starts[0] - gaps[-1] / 2, *(starts[1:] + ends[:-1]) / 2, ends[-1] + gaps[-1] / 2])
        if len(starts) > 1:
            entry[key] = len(starts)
        if np.abs(edges - np.linspace(edges[0], edges[-1], len(edges))).max() > _EVEN_PX:
            entry[sizes_key] = [round(size) - gaps[-1] for size in np.diff(edges)]
    return entry | ({"gap": gaps} if any(gaps) else {})
