"""Cuts a field into single digits and frames each as MNIST does, so that any classifier reads real pictures."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from inkdigit.core.images import Grey
from inkdigit.reading.framing import FAINTEST_INK, dark_on_light, resized

Darkness = NDArray[np.float32]  # 0 is paper, 1 is ink
_WORKING_HEIGHT_PX = 96
_FIT_PX, _FRAME_PX, _STROKE_PX = 20, 28, 2.5  # MNIST's


def frame_digit(grey: Grey) -> Grey:
    """Return a picture of one character, in any lighting and polarity, as 28x28 white on black."""
    return framed(_without_specks(darkness(dark_on_light(grey))))


def darkness(grey: Grey) -> Darkness:
    """Flatten the lighting of dark ink on light paper, at a fixed height."""
    scale = _WORKING_HEIGHT_PX / max(grey.shape[0], grey.shape[1] / 60)
    small = resized(grey, max(1, round(scale * grey.shape[1])), max(1, round(scale * grey.shape[0])))
    small = np.asarray(cv2.GaussianBlur(small, (0, 0), 0.7))
    ink = cv2.morphologyEx(small, cv2.MORPH_BLACKHAT, np.ones((41, 41), np.uint8)).astype(np.float32)
    paper, darkest = np.percentile(ink, (40, 99.7))
    levels: Darkness = ((ink - paper) / max(2 * FAINTEST_INK, darkest - paper)).clip(0, 1).astype(np.float32)
    return levels


def framed(ink: Darkness) -> Grey:
    """Fit ink to 20 pixels, give it MNIST's stroke width, and centre it by mass."""
    solid = (ink > 0.35).astype(np.uint8)
    left, top, width, height = cv2.boundingRect(solid)
    if not width:
        return np.zeros((_FRAME_PX, _FRAME_PX), np.uint8)
    glyph = np.pad(((ink - 0.2) / 0.35).clip(0, 1)[top : top + height, left : left + width], 8)
    outlines, _ = cv2.findContours(solid, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    stroke_px = 2 * solid.sum() / max(1.0, sum(cv2.arcLength(outline, True) for outline in outlines))
    growth = min(8, round((_STROKE_PX * max(width, height) / (_FIT_PX - 2) - stroke_px) / 2))
    if growth > 0:
        glyph = cv2.dilate(glyph, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * growth + 1,) * 2))
    return fitted(glyph)


def fitted(glyph: NDArray[Any]) -> Grey:
    """Fit ink, from 0 to 1, to 20 pixels and centre it by mass, with its strokes and greys as they are."""
    frame = np.zeros((_FRAME_PX, _FRAME_PX), np.uint8)
    left, top, width, height = cv2.boundingRect((glyph > 0.2).astype(np.uint8))
    if not width:
        return frame
    scale = _FIT_PX / max(width, height)
    tight = (255 * glyph[top : top + height, left : left + width]).astype(np.uint8)
    small = resized(tight, max(1, round(scale * width)), max(1, round(scale * height)))
    moments = cv2.moments(small)
    x, y = (round(14 - moments[name] / max(moments["m00"], 1)) for name in ("m10", "m01"))
    x, y = min(max(x, 0), _FRAME_PX - small.shape[1]), min(max(y, 0), _FRAME_PX - small.shape[0])
    frame[y : y + small.shape[0], x : x + small.shape[1]] = small
    return frame


def pieces_of_ink(grey: Grey) -> tuple[Darkness, list[NDArray[np.bool_]]]:
    """Return a dark-on-light field's ink without rules and specks, and a mask of each connected piece of it."""
    ink = _without_specks(_without_rules(darkness(grey)))
    count, labels, boxes, _ = cv2.connectedComponentsWithStats((ink > 0.35).astype(np.uint8))
    return ink, [labels == label for label in range(1, count) if not _is_scrap(boxes[label], ink.shape)]


def split_field(grey: Grey, expected: int | None) -> list[Grey | str]:
    """Return a dark-on-light field's digits as frames and its marks as text, from left to right.

    `expected` is the number of digits, if it is known: pieces are then joined or cut to match.
    """
    ink, pieces = pieces_of_ink(grey)
    if not pieces:
        return []
    _, line_top, _, line_height = max(map(_box, pieces), key=lambda box: box[3])
    digits = [piece for piece in pieces if _box(piece)[3] > 0.45 * line_height]
    marks: list[tuple[float, Grey | str]] = []
    for piece in pieces:
        left, top, width, height = _box(piece)
        if height > 0.45 * line_height:
            continue
        nearest = max(digits, key=lambda digit: _overlap(digit, piece))
        depth = (top + height / 2 - line_top) / line_height
        if _overlap(nearest, piece) > 0.4 or depth < 0.3:  # such as the bar of a 5
            nearest |= piece
        elif depth > 0.7 and width < 2.5 * height:
            marks.append((left + width / 2, "."))
        elif width > 2 * height:
            marks.append((left + width / 2, "-"))
    digits = _recounted(sorted(digits, key=lambda digit: _box(digit)[0]), expected, line_height)
    fringed = (cv2.dilate(digit.astype(np.uint8), np.ones((3, 3), np.uint8)) for digit in digits)
    frames = [(_box(digit)[0] + _box(digit)[2] / 2, framed(ink * digit)) for digit in fringed]
    found = [part for _, part in sorted([*marks, *frames], key=lambda entry: entry[0])]
    while isinstance(found[-1], str):  # closing marks are no part of a value
        found.pop()
    return found


def _recounted(digits: list[NDArray[np.bool_]], expected: int | None, line_height: int) -> list[NDArray[np.bool_]]:
    """Join pieces that lie over each other, and cut wide ones where they are thinnest."""
    while len(digits) > 1:
        place = max(range(len(digits) - 1), key=lambda i: _overlap(digits[i], digits[i + 1]))
        if len(digits) <= expected if expected else _overlap(digits[place], digits[place + 1]) < 0.6:
            break
        digits[place : place + 2] = [digits[place] | digits[place + 1]]
    while True:
        place = max(range(len(digits)), key=lambda i: _box(digits[i])[2])
        left, _, width, _ = _box(digits[place])
        if (
            width < 0.5 * line_height
            or width < 8
            or (len(digits) >= expected if expected else width < 1.6 * line_height)
        ):
            return digits
        margin = width // 4
        cut = left + margin + int(digits[place][:, left + margin : left + width - margin].sum(axis=0).argmin())
        on_left = np.arange(digits[place].shape[1]) < cut
        digits[place : place + 1] = [digits[place] & on_left, digits[place] & ~on_left]


def _box(piece: NDArray[Any]) -> tuple[int, int, int, int]:
    left, top, width, height = cv2.boundingRect(piece.view(np.uint8))
    return left, top, width, height


def _overlap(one: NDArray[np.bool_], other: NDArray[np.bool_]) -> float:
    """Return the share of the narrower piece's width that both cover; negative if they are apart."""
    (left, _, width, _), (other_left, _, other_width, _) = _box(one), _box(other)
    return (min(left + width, other_left + other_width) - max(left, other_left)) / min(width, other_width)


def _is_scrap(box: NDArray[np.int32], shape: tuple[int, ...]) -> bool:
    """Say whether a piece is only the edge of something outside the field."""
    left, top, width, height, _ = box.tolist()
    at_the_side = (left == 0 or left + width == shape[1]) and width < 0.1 * shape[0]
    return bool(at_the_side or ((top == 0 or top + height == shape[0]) and height < 0.25 * shape[0]))


def _without_rules(ink: Darkness) -> Darkness:
    """Lift off lines that cross the whole field, and keep the strokes that cross them."""
    height, width = ink.shape
    for along, across in (((1, int(max(0.95 * height, 0.6 * width))), (7, 1)), ((int(0.97 * height) + 1, 1), (1, 7))):
        lines = cv2.morphologyEx(cv2.dilate(ink, np.ones(across, np.uint8)), cv2.MORPH_OPEN, np.ones(along, np.uint8))
        rest = np.maximum(ink - lines, 0)
        ink = np.minimum(ink, cv2.morphologyEx(rest, cv2.MORPH_CLOSE, np.ones([2 * n - 1 for n in across], np.uint8)))
    return ink


def _without_specks(ink: Darkness) -> Darkness:
    _, labels, boxes, _ = cv2.connectedComponentsWithStats((ink > 0.35).astype(np.uint8))
    areas = boxes[:, cv2.CC_STAT_AREA]
    areas[0] = 0
    kept = (areas > min(14, 0.05 * areas.max()))[np.asarray(labels)].astype(np.uint8)
    return np.asarray(ink * cv2.dilate(kept, np.ones((3, 3), np.uint8)))
