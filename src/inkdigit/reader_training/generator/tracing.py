"""Turns pictures of glyphs into vector ink: a centre line for handwriting, an outline for print."""

import cv2
import numpy as np
from numpy.typing import NDArray

from inkdigit.core.jit import kernel
from inkdigit.reader_training.generator.strokes import OUTLINE, STEP, Ink, merge, path

TRACED_PX = 48


def centre_line(picture: NDArray[np.uint8]) -> Ink | None:
    """Trace a white-on-black glyph to one unit high, or return None if blots hide the pen's path."""
    left, top, width, height = cv2.boundingRect((picture > 0.3 * picture.max()).astype(np.uint8))
    if height < 8:
        return None
    scale = TRACED_PX / max(width, height)
    tight = np.pad(picture, 2)[top : top + height + 4, left : left + width + 4]
    glyph = cv2.GaussianBlur(cv2.resize(tight, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC), (0, 0), 0.8)
    solid = np.pad(glyph > 0.4 * glyph.max(), 1).astype(np.uint8)
    ink = trace(solid, STEP * TRACED_PX)
    if len(ink) < 6:
        return None
    radii = cv2.distanceTransform(solid, cv2.DIST_L2, 3)[ink[:, 1].astype(int), ink[:, 0].astype(int)]
    # A filled loop thins to a bare line, which would turn a 9 into a 1.
    if radii.max() > max(4.0, 1.75 * np.median(radii)) or radii.max() > 7.5 or np.ptp(ink[:, 1]) < 12:
        return None
    ink[:, :2] = (ink[:, :2] - ink[:, :2].min(axis=0)) / np.ptp(ink[:, 1])
    return ink


def trace(solid: NDArray[np.uint8], step_px: float) -> Ink:
    """Return the centre lines of a 0/1 picture with an empty border, in its pixels."""
    walked = _walk(_thin(solid.copy()))
    strokes = []
    for run in np.split(walked[:, :2], np.flatnonzero(walked[:, 2] == 0)[1:]):
        if len(run) > 4:  # shorter ones are whiskers that thinning leaves
            run[1:-1] = (run[:-2] + run[1:-1] + run[2:]) / 3
            kept = np.linspace(0, len(run) - 1, max(2, round(1.15 * len(run) / step_px) + 1)).round().astype(int)
            strokes.append(path(run[kept]))
    return merge(strokes)


def outline(solid: NDArray[np.uint8]) -> Ink:
    """Return the closed contours of a 0/1 picture, in its pixels."""
    contours, _ = cv2.findContours(solid, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    corners = [cv2.approxPolyDP(contour, 0.9, closed=True)[:, 0] for contour in contours]
    return merge([path(np.vstack([ring, ring[:1]]), OUTLINE) for ring in corners])


_RING = np.array([(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)])


@kernel
def _thin(solid: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Guo and Hall's thinning, which keeps diagonal strokes."""
    ring = np.zeros(8, np.uint8)
    idle = sweep = 0
    while idle < 2:
        before = solid.copy()
        idle += 1
        for y in range(1, solid.shape[0] - 1):
            for x in range(1, solid.shape[1] - 1):
                if not before[y, x]:
                    continue
                for k in range(8):
                    ring[k] = before[y + _RING[k, 0], x + _RING[k, 1]]
                crossings = pairs = other_pairs = 0
                for k in range(0, 8, 2):
                    crossings += (not ring[k]) and (ring[k + 1] | ring[(k + 2) % 8]) > 0
                    pairs += ring[k] | ring[(k + 7) % 8]
                    other_pairs += ring[k] | ring[k + 1]
                side = 4 * (sweep % 2)
                shielded = ring[side + 2] and (ring[side] or ring[side + 1] or not ring[side + 3])
                if crossings == 1 and 2 <= min(pairs, other_pairs) <= 3 and not shielded:
                    solid[y, x] = idle = 0
        sweep += 1
    return solid


@kernel
def _walk(thin: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Follow a one-pixel skeleton from its ends, straight on at each junction. Rows are x, y, link."""
    ys, xs = np.nonzero(thin)
    points = np.zeros((3 * len(ys) + 1, 3), np.float32)
    count = 0
    for most_neighbours in (1, 8):  # free ends first, then closed loops
        for start in range(len(ys)):
            y, x = ys[start], xs[start]
            if thin[y, x] != 1 or (thin[y - 1 : y + 2, x - 1 : x + 2] == 1).sum() - 1 > most_neighbours:
                continue
            first = count
            heading_y = heading_x = 0.0
            while True:
                thin[y, x] = 2
                points[count, 0], points[count, 1], points[count, 2] = x, y, count > first
                count += 1
                best, best_score = -1, -9.0
                for k in range(8):
                    dy, dx = _RING[k]
                    score = (heading_y * dy + heading_x * dx) / (1.4 if dx and dy else 1.0)
                    if thin[y + dy, x + dx] == 1 and score > best_score:
                        best, best_score = k, score
                if best < 0:
                    break
                dy, dx = _RING[best]
                y, x, heading_y, heading_x = y + dy, x + dx, 0.7 * heading_y + dy, 0.7 * heading_x + dx
    return points[:count]
