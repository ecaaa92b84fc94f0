"""Generated pages as training arrays for the detector. This runs in worker processes, so it leaves PyTorch alone."""

import math
from pathlib import Path
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray

from inkdigit.reader_training.generator.bank import GlyphBank
from inkdigit.reader_training.generator.fields import draw_field
from inkdigit.reader_training.generator.pages import draw_page
from inkdigit.reader_training.generator.sheet import Item, Kind
from inkdigit.reader_training.generator.strokes import moved, rectangle
from inkdigit.reader_training.samples import LEVELS, Chunk, bank_of
from inkdigit.reading.detection.maps import FARTHEST_END, HEIGHT_UNIT_PX, STRIDE_PX, Map
from inkdigit.reading.framing import dark_on_light, page_input, resized
from inkdigit.reading.recognition.alphabet import NOT_A_DIGIT, OPERATOR, SPACE

PAGE_SIDE_PX = 512
PAGES_A_CHUNK = 4
# Two maps follow the detector's own: the weight of each pixel of a core, and of each pixel's being a core or not.
INSIDE_WEIGHT, CORE_WEIGHT = len(Map), len(Map) + 1


def page_chunk(glyphs: Path, seed: str) -> Chunk:
    """Draw some pages, and return their pictures and target maps."""
    rng, rows = Random(seed), []
    for _ in range(PAGES_A_CHUNK):
        if rng.random() < 0.07:
            (levels, items), rules = _collage(bank_of(glyphs), rng), None
        else:
            picture, items, rules = draw_page(bank_of(glyphs), rng, PAGE_SIDE_PX)
            levels = page_input(~picture if rng.random() < 0.03 else picture)
        rows.append((np.rint(levels * LEVELS).clip(-127, 127).astype(np.int8), target_maps(items, rules, PAGE_SIDE_PX)))
    return {PAGE_SIDE_PX: tuple(map(np.stack, zip(*rows, strict=True)))}


def _collage(bank: GlyphBank, rng: Random) -> tuple[NDArray[np.float32], list[Item]]:
    """Cropped fields side by side, since the detector also decides whether a picture is one."""
    levels, items = np.zeros((PAGE_SIDE_PX, PAGE_SIDE_PX), np.float32), []
    y = 0
    while y + (height := rng.randint(36, 110)) <= PAGE_SIDE_PX:
        x = 0
        for _ in range(6):
            picture, label, extent, is_printed = draw_field(bank, rng)
            scale = height / len(picture)
            width = round(scale * picture.shape[1])
            if x + width <= PAGE_SIDE_PX and not {SPACE, OPERATOR} & set(label):
                levels[y : y + height, x : x + width] = page_input(resized(dark_on_light(picture), width, height))
                if label:
                    corners = moved(rectangle(*extent)[:4], x, y, scale, scale)
                    kind: Kind = "word" if label == NOT_A_DIGIT else "mark" if label in "-/" else "number"
                    items.append(Item(corners, kind, is_printed))
                x += width + 48
        y += height + 24
    return levels, items


def target_maps(items: list[Item], rules: NDArray[np.float32] | None, side_px: int) -> NDArray[np.float16]:
    """Return what the detector should output, and the two weights. Rules that are not known are NaN."""
    side = side_px // STRIDE_PX
    maps = np.zeros((len(Map) + 2, side, side), np.float32)
    maps[CORE_WEIGHT] = 1
    if rules is None:
        maps[Map.ACROSS : Map.DOWN + 1] = np.nan
    else:
        is_level = abs(rules[:, 2] - rules[:, 0]) > abs(rules[:, 3] - rules[:, 1])
        for index, chosen in ((Map.ACROSS, rules[is_level]), (Map.DOWN, rules[~is_level])):
            fine = np.zeros((side_px, side_px), np.uint8)
            cv2.polylines(fine, list(chosen.reshape(-1, 2, 2).astype(np.int32)), False, 255, 4)
            maps[index] = cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA) / 255
    for item in items:
        _paint_core(maps, item)
    return maps.astype(np.float16)


def _paint_core(maps: NDArray[np.float32], item: Item) -> None:
    corners = item.corners[:, :2]
    left, top = (corners.min(0) / STRIDE_PX - 3).clip(0, maps.shape[1]).astype(int)
    right, bottom = (corners.max(0) / STRIDE_PX + 4).clip(0, maps.shape[1]).astype(int)
    along = (corners[1] + corners[2] - corners[0] - corners[3]) / 2
    down = (corners[2] + corners[3] - corners[0] - corners[1]) / 2
    width, height = math.hypot(*along), max(4.0, math.hypot(*down))
    angle = math.atan2(along[1], along[0]) if width > height else math.atan2(-down[0], down[1])
    cos, sin = math.cos(angle), math.sin(angle)
    x, y = corners.mean(axis=0).tolist()
    dx, dy = (np.arange(left, right) + 0.5) * STRIDE_PX - x, (np.arange(top, bottom)[:, None] + 0.5) * STRIDE_PX - y
    u, v = dx * cos + dy * sin, dy * cos - dx * sin
    half_length, half_depth = max(width / 2 - 0.25 * height, 0.17 * height, 2.4), max(0.2 * height, 2.4)
    # A soft edge, so that the loss is spent on finding and parting things and not on which way a pixel rounds.
    cover = (0.5 + np.minimum(half_length - abs(u), half_depth - abs(v)) / STRIDE_PX).clip(0, 1)
    window = maps[:, top:bottom, left:right]
    np.maximum(window[Map.CORE], cover, out=window[Map.CORE])
    # Handwritten numbers matter most, and a lone small digit as much as a long word.
    is_wanted = item.kind == "number" and not item.is_printed
    weight = (
        min(4.0, 1 + 2 * height / max(width, 0.5 * height))
        * min(1.0, 18 / height)
        * (1 if item.kind == "number" else 0.55)
    )
    near = (abs(u) < half_length + 0.6 * height) & (abs(v) < half_depth + 3)
    window[CORE_WEIGHT][near] = np.maximum(window[CORE_WEIGHT][near], 1 + weight * is_wanted)
    core = cover > 0.3
    u, v = u[core], v[core]
    values = {
        Map.NUMBER: item.kind == "number",
        Map.MARK: item.kind == "mark",
        Map.PRINTED: item.is_printed,
        Map.LOG_HEIGHT: math.log(height / HEIGHT_UNIT_PX),
        Map.TO_MIDDLE: -v / height,
        Map.TO_START: np.minimum((width / 2 + u) / height, FARTHEST_END),
        Map.TO_END: np.minimum((width / 2 - u) / height, FARTHEST_END),
        Map.COS: cos,
        Map.SIN: sin,
        INSIDE_WEIGHT: weight,
    }
    for index, value in values.items():
        window[index][core] = value
