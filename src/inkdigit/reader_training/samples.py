"""Generated pictures as training arrays. This runs in worker processes, so it leaves PyTorch alone."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from inkdigit.reader_training.generator.bank import GlyphBank, load_glyphs
from inkdigit.reader_training.generator.fields import Field, draw_field
from inkdigit.reader_training.generator.pages import draw_page
from inkdigit.reader_training.generator.sheets import Item
from inkdigit.reader_training.generator.strokes import Ink, moved, rectangle
from inkdigit.reading.detection.maps import FARTHEST_END, HEIGHT_UNIT_PX, STRIDE_PX, Map
from inkdigit.reading.framing import (
    FIELD_HEIGHT_PX,
    dark_on_light,
    field_input,
    page_input,
    resized,
    rows_around,
    with_rows,
)
from inkdigit.reading.recognition.recogniser import LABELS

# Samples of one width, as arrays with a row a sample. The first array holds the pictures.
Chunk = dict[int, tuple[NDArray[Any], ...]]

LEVELS = 80  # pictures travel as int8, in steps of 1 / LEVELS
FIELD_WIDTHS_PX = (48, 64, 80, 96, 120, 152, 200, 288, 512)
LONGEST_LABEL = 40
PAGE_SIDE_PX = 448


@cache
def _bank(glyphs: Path) -> GlyphBank:
    cv2.setNumThreads(1)
    return GlyphBank(load_glyphs(glyphs))


def field_chunk(glyphs: Path, count: int, seed: str) -> Chunk:
    """Draw `count` fields."""
    rng = Random(seed)
    return pack_fields((draw_field(_bank(glyphs), rng) for _ in range(count)), rng)


def pack_fields(fields: Iterable[Field], rng: Random) -> Chunk:
    """Return pictures, labels (padded with 0) and the writing's top and bottom, grouped by width."""
    groups = defaultdict(list)
    for picture, label, (_, top, _, bottom) in fields:
        grey, rows = dark_on_light(picture), range(len(picture))
        if label and rng.random() < 0.25:  # as the reader's later looks frame it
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
        groups[width].append((padded, codes, (np.array((top, bottom), np.float32) - rows.start) / len(rows)))
    return {width: tuple(map(np.stack, zip(*group, strict=True))) for width, group in groups.items()}


def page_chunk(glyphs: Path, count: int, seed: str) -> Chunk:
    """Draw `count` pages, and return their pictures and target maps."""
    rng, rows = Random(seed), []
    for _ in range(count):
        if rng.random() < 0.14:
            levels, items = _collage(_bank(glyphs), rng)
            cells: list[Ink] = []
        else:
            picture, items, cells = draw_page(_bank(glyphs), rng, PAGE_SIDE_PX)
            levels = page_input(~picture if rng.random() < 0.06 else picture)
        rows.append((np.rint(levels * LEVELS).clip(-127, 127).astype(np.int8), target_maps(items, cells, PAGE_SIDE_PX)))
    return {PAGE_SIDE_PX: tuple(map(np.stack, zip(*rows, strict=True)))}


def _collage(bank: GlyphBank, rng: Random) -> tuple[NDArray[np.float32], list[Item]]:
    """Cropped fields side by side, since the detector also decides whether a picture is one."""
    levels, items = np.zeros((PAGE_SIDE_PX, PAGE_SIDE_PX), np.float32), []
    y = 0
    while y + (height := rng.randint(36, 110)) <= PAGE_SIDE_PX:
        x = 0
        for _ in range(6):
            picture, label, extent = draw_field(bank, rng)
            scale = height / len(picture)
            width = round(scale * picture.shape[1])
            if x + width <= PAGE_SIDE_PX:
                levels[y : y + height, x : x + width] = page_input(resized(dark_on_light(picture), width, height))
                if label:
                    corners = moved(rectangle(*extent)[:4], x, y, scale, scale)
                    items.append(Item(corners, bool(label.strip("?")) or rng.random() < 0.3))
                x += width + 48
        y += height + 24
    return levels, items


def target_maps(items: list[Item], cells: list[Ink], side_px: int) -> NDArray[np.float16]:
    """Return what the detector should output, and last, the weight of each pixel of a core."""
    side = side_px // STRIDE_PX
    maps = np.zeros((len(Map) + 1, side, side), np.float32)
    for cell in cells:
        corners = cell[:, :2] / STRIDE_PX - 0.5
        across, down = corners[1] - corners[0], corners[3] - corners[0]
        inset = max(0.8, 0.13 * min(np.hypot(*across), np.hypot(*down)))
        inwards = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]) @ [across / np.hypot(*across), down / np.hypot(*down)]
        cv2.fillConvexPoly(
            maps[Map.CELL], np.rint((corners + (inset + 0.35) * inwards) * 16).astype(np.int32), 1, shift=4
        )
    for item in items:
        _paint_core(maps, item)
    return maps.astype(np.float16)


def _paint_core(maps: NDArray[np.float32], item: Item) -> None:
    corners = item.corners[:, :2]
    left, top = (corners.min(0) / STRIDE_PX - 1).clip(0, maps.shape[1]).astype(int)
    right, bottom = (corners.max(0) / STRIDE_PX + 2).clip(0, maps.shape[1]).astype(int)
    ys, xs = np.mgrid[top:bottom, left:right]
    along = (corners[1] + corners[2] - corners[0] - corners[3]) / 2
    down = (corners[2] + corners[3] - corners[0] - corners[1]) / 2
    width, height = math.hypot(*along), max(4.0, math.hypot(*down))
    angle = math.atan2(along[1], along[0]) if width > height else math.atan2(-down[0], down[1])
    cos, sin = math.cos(angle), math.sin(angle)
    dx, dy = (xs + 0.5) * STRIDE_PX - corners[:, 0].mean(), (ys + 0.5) * STRIDE_PX - corners[:, 1].mean()
    u, v = dx * cos + dy * sin, dy * cos - dx * sin
    core = (abs(u) <= max(width / 2 - 0.2 * height, 0.17 * height, 2.4)) & (abs(v) <= max(0.2 * height, 2.4))
    ys, xs, u, v = ys[core], xs[core], u[core], v[core]
    values = {
        Map.CORE: 1,
        Map.NUMBER: item.is_number,
        Map.LOG_HEIGHT: math.log(height / HEIGHT_UNIT_PX),
        Map.TO_MIDDLE: -v / height,
        Map.TO_START: np.minimum((width / 2 + u) / height, FARTHEST_END),
        Map.TO_END: np.minimum((width / 2 - u) / height, FARTHEST_END),
        Map.COS: cos,
        Map.SIN: sin,
        len(Map): min(4.0, 1 + 2 * height / max(width, 0.5 * height))
        * min(1.0, 18 / height),  # so that a lone small digit counts beside a long word
    }
    for index, value in values.items():
        maps[index, ys, xs] = value
