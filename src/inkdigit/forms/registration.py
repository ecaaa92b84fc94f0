"""Lays a page on the form pixel for pixel, so that the two can be compared."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from inkdigit.forms.ink import Picture, Points, resized
from inkdigit.reading.framing import dark_on_light

_LATTICE_PX = 24  # paper bends so smoothly that a warp need only be worked out this often
_WIDEST_STROKE = 0.022  # of the form's side; anything dark and wider is a shadow or a tint
_REFINEMENTS = (4, 4, 2, 2)  # by how much the pictures are reduced in each step


class Registered(NamedTuple):
    """A page in the form's frame."""

    darkness: Picture  # 0 for paper and where the page does not reach, up to 1 for black
    places: Picture  # (height, width, 2): where each pixel lies on the page
    in_view: Picture


def darkness_of(grey: Picture) -> Picture:
    """Return how much darker each pixel is than the paper around it, whatever the light."""
    grey = dark_on_light(grey)
    return _darkness(grey, _paper_of(grey))


def register(
    grey: Picture, to_page: Callable[[Points], Points], shape: tuple[int, ...], blank: Picture | None = None
) -> Registered:
    """Return a page in a frame of `shape`. Given the `blank` form's darkness, bend it until the print coincides."""
    places = _dense(to_page, shape)
    reduced, to_reduced = resized(grey, min(1.0, 1.2 / pixel_size(places)))

    def seen() -> Picture:
        on_reduced = cv2.transform(places, to_reduced[:2])
        return cv2.remap(reduced, on_reduced, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    first = seen()
    if dark_on_light(first) is not first:
        first, reduced = ~first, ~reduced
    paper = _paper_of(first)
    darkness = _darkness(first, paper)
    if blank is not None:
        places = _followed(places, _flow(blank, darkness))
        darkness = _darkness(seen(), paper)
    in_view = cv2.inRange(places, (0, 0), (grey.shape[1] - 1, grey.shape[0] - 1)) > 0
    return Registered(darkness * in_view, places, in_view)


def pixel_size(places: Picture) -> float:
    """Return how many of the page's pixels span one pixel of the frame, at its middle."""
    y, x = len(places) // 2, places.shape[1] // 2
    steps = np.stack([places[y, x + 1] - places[y, x], places[y + 1, x] - places[y, x]])
    return max(float(abs(np.linalg.det(steps))) ** 0.5, 1e-3)


def pooled(picture: Picture, window_px: float) -> Picture:
    """Return a Gaussian average over wide windows, quickly."""
    height, width = picture.shape[:2]
    step = max(1, int(window_px / 1.5))
    small = cv2.resize(picture, (max(width // step, 1), max(height // step, 1)), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), window_px / step), (width, height))


def _dense(to_page: Callable[[Points], Points], shape: tuple[int, ...]) -> Picture:
    step = _LATTICE_PX
    xs, ys = (step * np.arange(-1, size // step + 2) + (step - 1) / 2 for size in shape[::-1])
    lattice = to_page(np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)).reshape(len(ys), len(xs), 2)
    places = cv2.resize(lattice.astype(np.float32), None, fx=step, fy=step)
    return np.ascontiguousarray(places[step : step + shape[0], step : step + shape[1]])


def _paper_of(grey: Picture) -> Picture:
    small = resized(grey, 1 / 4)[0]
    reach = max(3, round(_WIDEST_STROKE * small.size**0.5)) | 1
    closed = cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((reach, reach), np.uint8))
    return cv2.resize(cv2.blur(closed.astype(np.float32), (3, 3)), grey.shape[::-1])


def _darkness(grey: Picture, paper: Picture) -> Picture:
    darkness: Picture = (paper - grey) / (paper + np.float32(8))
    darkness -= np.median(darkness[::5, ::5])  # the brightest grain of the paper is no measure of all of it
    return np.maximum(darkness, 0, out=darkness)


def _flow(blank: Picture, darkness: Picture) -> Picture:
    """Return how far the page's print lies from the blank's, by Lucas and Kanade's method over wide windows.

    Only the blank's gradients count, so handwriting on bare paper pulls at nothing.
    """
    flow: Picture = np.zeros((2, 2, 2), np.float32)
    for factor in dict.fromkeys(_REFINEMENTS):
        ours, theirs = (cv2.GaussianBlur(resized(each, 1 / factor)[0], (0, 0), 1.0) for each in (blank, darkness))
        window = 0.025 * ours.size**0.5
        # A bold pen beside a faint line must not outweigh it.
        level = cv2.dilate(ours, np.ones((7, 7)))
        contrast = max(float(np.sum(theirs * (level > 0.05)) / (ours.sum() + 1e-9)), 0.2)
        theirs = np.minimum(theirs, contrast * level + np.float32(0.01))
        # Levelling the contrast lets a faint rule count beside a bold title.
        ours = ours / (level + np.float32(0.05))
        theirs = theirs / (cv2.dilate(theirs, np.ones((7, 7))) + np.float32(0.05))
        across, down = (cv2.Sobel(ours, cv2.CV_32F, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
        xx, xy, yy = cv2.split(pooled(cv2.merge([across * across, across * down, down * down]), window))
        xx, yy = xx + np.float32(2e-4), yy + np.float32(2e-4)  # bare paper stays where the landmarks put it
        flow = cv2.resize(flow, ours.shape[::-1])
        for _ in range(_REFINEMENTS.count(factor)):
            error = ours - _followed(theirs, flow / factor)
            x, y = cv2.split(pooled(cv2.merge([across * error, down * error]), window))
            step = cv2.merge([yy * x - xy * y, xx * y - xy * x]) / (xx * yy - xy * xy)[..., None]
            flow += factor * step.clip(-1.5, 1.5)
    return cv2.resize(flow, blank.shape[::-1])


def _followed(picture: Picture, flow: Picture) -> Picture:
    """Return `picture` with each pixel taken from where `flow` points."""
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(picture, flow, None, flags, borderMode=cv2.BORDER_REPLICATE)
