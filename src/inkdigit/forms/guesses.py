"""Rough guesses at where the reference lies on a page. Forms repeat themselves, so one guess is never enough."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from inkdigit.forms.ink import Matrix, Picture, Points, corners_of, filled, ink_of, matrix_between, moved, resized

_MAX_KEYPOINTS = 1200
_NEIGHBOURS = 3  # a repeated block matches each of its copies equally well
_MAX_MATCHES = 900
_SEEDS = 120
_GUESSES = 3
_MIN_MATCHES = 6
_REPEATS = 3
_ALIKE = 0.15  # the correlation with itself from which a form may be mistaken


class Keypoints(NamedTuple):
    """SIFT points. `places` and `poses` (size and angle) are complex numbers, which make similarities simple."""

    places: Picture
    poses: Picture
    descriptors: Picture
    pixel: float  # the size of a pixel of the picture in which they were found


def keypoints_of(grey: Picture, side_px: int, sheet: Points | None = None) -> Keypoints:
    """Find keypoints on `grey` scaled to the area of a square of `side_px`; places are in its own pixels."""
    scale = side_px / grey.size**0.5
    small, to_small = resized(grey, scale)
    sift = cv2.SIFT.create(nfeatures=_MAX_KEYPOINTS, contrastThreshold=0.03)
    mask = None if sheet is None else filled(moved(to_small, sheet), small.shape).astype(np.uint8)
    found, descriptors = sift.detectAndCompute((255 * ink_of(small)).astype(np.uint8), mask)
    if len(found) < _MIN_MATCHES:
        return Keypoints(np.zeros(0, complex), np.zeros(0, complex), np.zeros((0, 128), np.float32), 1 / scale)
    places = moved(np.linalg.inv(to_small), np.array([point.pt for point in found])) @ np.array([1, 1j])
    poses = np.array([point.size / scale * np.exp(1j * np.radians(point.angle)) for point in found])
    rooted = np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6))  # RootSIFT
    return Keypoints(places.astype(np.complex64), poses.astype(np.complex64), rooted, 1 / scale)


def from_keypoints(reference: Keypoints, page: Keypoints) -> Iterator[Matrix]:
    """Yield the perspectives that the largest groups of matching keypoints agree on."""
    if not len(reference.places) or not len(page.places):
        return
    ours, theirs = _matches(reference.descriptors, page.descriptors)
    sources, targets, turns = reference.places[ours], page.places[theirs], page.poses[theirs] / reference.poses[ours]
    for _ in range(_GUESSES):
        if len(sources) < _MIN_MATCHES:
            return
        group = _largest_group(sources, targets, turns, page.pixel)
        if len(group) < _MIN_MATCHES:
            return
        pairs = _as_points(sources[group]), _as_points(targets[group])
        # Few matches, or ones in a cluster, pin down an affine map well and a perspective badly.
        affine, agreeing = cv2.estimateAffine2D(*pairs, ransacReprojThreshold=5 * page.pixel, maxIters=500)
        if affine is None:
            return
        yield np.vstack([affine, [0, 0, 1]])
        perspective, more = cv2.findHomography(*pairs, cv2.USAC_FAST, 3 * page.pixel, maxIters=500)
        if perspective is not None and more.sum() >= 2 * _MIN_MATCHES:
            yield perspective
            agreeing = np.maximum(agreeing, more)
        sources, targets, turns = (np.delete(each, group[agreeing.ravel() > 0]) for each in (sources, targets, turns))


def from_outlines(reference: Picture, page: Picture) -> Iterator[Matrix]:
    """Yield the guesses that lay the reference's frame or print on the page's, at each quarter turn.

    They serve forms of bare lines and blurred pictures, which have few keypoints worth the name.
    """
    frames = corners_of(0, 0, *reference.shape[::-1]), corners_of(0, 0, *page.shape[::-1])
    for ours, theirs in (frames, (_printed_outline(reference), _printed_outline(page))):
        if ours is not None and theirs is not None:
            for turns in range(4):
                yield matrix_between(ours, np.roll(theirs, turns, axis=0))


def repeats_of(pattern: Picture) -> list[Matrix]:
    """Return the shifts and the half turn that lay a zero-mean `pattern` most nearly on itself."""
    height, width = pattern.shape
    spectrum = np.fft.rfft2(pattern, (2 * height, 2 * width))
    energy = float(np.sum(pattern * pattern)) + 1e-9
    shifted = np.fft.fftshift(np.fft.irfft2(spectrum * spectrum.conj())).astype(np.float32) / energy
    peaks = (shifted == cv2.dilate(shifted, np.ones((7, 7), np.uint8))) & (shifted > _ALIKE)
    peaks[:height] = peaks[height, : width + 1] = False  # the rest mirror these, or do not move
    repeats = []
    for y, x in sorted(np.argwhere(peaks).tolist(), key=lambda peak: -shifted[peak[0], peak[1]])[:_REPEATS]:
        for sign in (1, -1):
            repeats.append(np.array([[1, 0, sign * (x - width)], [0, 1, sign * (y - height)], [0, 0, 1.0]]))
    _, likeness, _, (x, y) = cv2.minMaxLoc(np.fft.irfft2(spectrum * spectrum) / energy)
    return [*repeats, np.array([[-1, 0, x], [0, -1, y], [0, 0, 1.0]])] if likeness > _ALIKE else repeats


def _matches(ours: Picture, theirs: Picture) -> tuple[Picture, Picture]:
    """Return the numbers of like keypoints on each side, the most distinctive pair first."""
    likeness, every = ours @ theirs.T, np.arange(len(ours))
    nearest, distances = [], []
    for _ in range(_NEIGHBOURS + 1):
        nearest.append(likeness.argmax(axis=1))
        distances.append(np.sqrt(np.maximum(2 - 2 * likeness[every, nearest[-1]], 1e-6)))
        likeness[every, nearest[-1]] = -1
    ratios = (np.stack(distances[:-1]) / distances[-1]).ravel()
    order = np.argsort(ratios, kind="stable")[:_MAX_MATCHES]
    return order % len(ours), np.concatenate(nearest[:-1])[order]


def _largest_group(sources: Picture, targets: Picture, turns: Picture, pixel: float) -> Picture:
    """Each match implies a similarity. Return the matches that agree with the best one, loosely for perspective."""
    seeds = slice(0, _SEEDS)
    expected = (sources - sources[seeds, None]) * turns[seeds, None]
    near = np.abs(targets - targets[seeds, None] - expected) < 0.25 * np.abs(expected) + 4 * pixel
    agrees = near & (np.abs(turns / turns[seeds, None] - 1) < 0.45)
    return np.flatnonzero(agrees[agrees.sum(axis=1).argmax()])


def _as_points(places: Picture) -> Points:
    return np.stack([places.real, places.imag], axis=1).astype(np.float32)


def _printed_outline(grey: Picture) -> Points | None:
    """Return the four corners of the largest connected print, clockwise."""
    small, to_small = resized(grey, 400 / grey.size**0.5)
    contours, _ = cv2.findContours((ink_of(small) > 0.3).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = max((cv2.convexHull(contour) for contour in contours), key=cv2.contourArea, default=None)
    if hull is None or len(hull) < 4 or cv2.contourArea(hull) < 0.02 * small.size:
        return None
    corners = cv2.approxPolyN(hull, 4).reshape(-1, 2)
    return moved(np.linalg.inv(to_small), corners) if len(corners) == 4 else None
