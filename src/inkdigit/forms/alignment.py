"""Finds a template's boxes on a page, or refuses the page.

Rough guesses are each fitted by coarse landmarks. The best must then beat every other way of laying the form on the
page, such as one row lower or upside down. Fine landmarks confirm it, and bend it to follow folds and curls.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from inkdigit.errors import InkdigitError, UsageError
from inkdigit.forms.guesses import from_keypoints, from_outlines, keypoints_of, repeats_of
from inkdigit.forms.ink import Matrix, Picture, Points, corners_of, moved, resized
from inkdigit.forms.landmarks import FOUND, Landmarks, Pyramid, Sighting
from inkdigit.images import Grey
from inkdigit.reading.results import Box

_KEYPOINT_SIDES_PX = (400, 900)  # the second only when the first fails: a small form in a wide photo
_MAX_PAGE_SIDE_PX = 4000
_MIN_LANDMARKS = 8
_MIN_SHARE_FOUND = 0.45
_MIN_SHARE_NEAR_FIELD = 0.25
_MIN_SHARE_IN_VIEW = 0.3
_FITS = 4
_CLIMBS = 8
DEBUG = {}


class WrongPageError(InkdigitError):
    """The page is not the template's form, or cannot be laid on it in just one way."""


class _Fit(NamedTuple):
    matrix: Matrix
    likeness: Picture  # of each coarse landmark; 0 where it is not in its place

    @property
    def score(self) -> float:
        return float(np.sum(self.likeness**2))


class Aligner:
    """Holds what is known about one reference picture. `locate` may be called from several threads at once."""

    def __init__(self, reference: Grey, boxes: Sequence[Box]) -> None:
        self._reference = reference
        self._corners = np.stack([corners_of(*box) for box in boxes])
        self._coarse = Landmarks(reference, boxes, side_px=280, patch_px=25, cells=11)
        self._fine = Landmarks(reference, boxes, side_px=560, patch_px=37, cells=16)
        if min(len(self._coarse.places), len(self._fine.places)) < _MIN_LANDMARKS:
            raise UsageError("the reference picture has too little print outside the fields to align pages by")
        self._keypoints = keypoints_of(reference, _KEYPOINT_SIDES_PX[0])
        coarse = self._coarse
        self._repeats = [coarse.to_reference @ repeat @ coarse.to_small for repeat in repeats_of(coarse.pattern)]

    def locate(self, grey: Grey) -> list[Points | None]:
        """Return each box's corners on the page, clockwise from its top left; None where the print around it differs."""
        if min(grey.shape) < 48:
            raise WrongPageError("the picture is too small to be this form")
        small, to_small = resized(grey, min(_MAX_PAGE_SIDE_PX / max(grey.shape), 1))
        page = Pyramid(small)
        refusal = WrongPageError("the page is not this form")
        fits: list[_Fit] = []
        for side_px in _KEYPOINT_SIDES_PX:
            guesses = list(from_keypoints(self._keypoints, keypoints_of(small, side_px)))
            if side_px == _KEYPOINT_SIDES_PX[0]:
                guesses += from_outlines(self._reference, small)
            fits += self._fit_best(page, guesses)
            try:
                if fits:
                    placed = self._place(page, self._only_winner(page, fits))
                    return [None if corners is None else moved(np.linalg.inv(to_small), corners) for corners in placed]
            except WrongPageError as error:
                refusal = error
        raise refusal

    def _fit_best(self, page: Pyramid, guesses: Iterable[Matrix]) -> list[_Fit]:
        """Fit the most promising guesses that differ from each other."""
        sound = [guess for guess in guesses if self._is_sound(guess)]
        fits: list[_Fit] = []
        for guess in sorted(sound, key=lambda guess: -self._coarse.correlation(page, guess))[: 2 * _FITS]:
            if len(fits) < _FITS and not any(self._agree(guess, fit.matrix) for fit in fits):
                fits += self._fit(page, guess)
        return fits

    def _fit(self, page: Pyramid, matrix: Matrix) -> list[_Fit]:
        """Return the fit that `matrix` settles into, if it does."""
        coarse, best = self._coarse, []
        for _ in range(5):
            sighting = coarse.sight(page, matrix, reach_px=8)
            correction = _correction(coarse, sighting)
            if correction is None or not self._is_sound(matrix @ correction):
                break
            matrix = matrix @ correction
            in_place = np.linalg.norm(moved(correction, coarse.places) - sighting.places, axis=1) < 3.5 * coarse.pixel
            fit = _Fit(matrix, sighting.likeness * (in_place & (sighting.likeness > FOUND)))
            if best and fit.score < 1.03 * best[0].score:
                return [max(fit, best[0], key=lambda fit: fit.score)]
            best = [fit]
            if np.abs(moved(correction, coarse.places) - coarse.places).max() < 1.5 * coarse.pixel:
                break
        return best

    def _only_winner(self, page: Pyramid, fits: list[_Fit]) -> _Fit:
        """Return the best fit after trying the form's own repeats, unless another is about as good."""
        best = max(fits, key=lambda fit: fit.score)
        if np.count_nonzero(best.likeness) < 0.5 * _MIN_SHARE_IN_VIEW * len(best.likeness):
            raise WrongPageError("the page is not this form")
        for _ in range(_CLIMBS):
            for guess in (best.matrix @ repeat for repeat in self._repeats):
                if self._is_sound(guess) and not any(self._agree(guess, fit.matrix) for fit in fits):
                    fits += self._fit(page, guess)
            before, best = best, max(fits, key=lambda fit: fit.score)
            if best is before:
                break
        DEBUG["fits"] = len(fits)
        DEBUG["margin"] = 99
        for rival in fits:
            if not self._agree(rival.matrix, best.matrix, at_fields=True):
                lead = best.likeness - rival.likeness
                wins, losses = np.count_nonzero(lead > 0.2), np.count_nonzero(lead < -0.2)
                DEBUG["margin"] = min(DEBUG["margin"], round((wins - losses) / (wins + losses + 1) ** 0.5, 1))
                if wins - losses < 1.7 * (wins + losses + 1) ** 0.5:
                    self._place(page, best)  # another form altogether is the better reason
                    raise WrongPageError(
                        "the form fits the page in more than one way; show more of its edges and headings"
                    )
        return best

    def _place(self, page: Pyramid, fit: _Fit) -> list[Points | None]:
        """Confirm a fit with fine landmarks, and move each box as the landmarks around it have moved."""
        fine = self._fine
        sighting = fine.sight(page, fit.matrix, reach_px=9)
        shifts = sighting.places - fine.places
        weights = np.where(sighting.likeness > FOUND, sighting.likeness**4, 0)
        for tolerance_px in (5, 3, 2.5):
            # A landmark counts only if it has moved as its neighbours have: paper bends smoothly.
            errors = np.linalg.norm(shifts - _smoothed(fine, fine.places, shifts, weights, leave_out=True), axis=1)
            weights = np.where(sighting.likeness > FOUND, sighting.likeness**4, 0) * (
                errors < tolerance_px * fine.pixel
            )
        found, in_view = weights > 0, sighting.in_view
        DEBUG["share"] = round(found.sum() / max(in_view.sum(), 1), 2)
        DEBUG["seen"] = (sighting, found, fit)
        if found.sum() < max(_MIN_SHARE_FOUND * in_view.sum(), _MIN_LANDMARKS):
            raise WrongPageError("the page is not this form")
        if in_view.mean() < _MIN_SHARE_IN_VIEW:
            raise WrongPageError("too little of the form is in the picture")
        corners = self._corners.reshape(-1, 2)
        bent = moved(fit.matrix, corners + _smoothed(fine, corners, shifts, weights)).reshape(-1, 4, 2)
        nearness = _nearness(fine, self._corners.mean(axis=1))
        shares = (nearness @ found) / (nearness @ in_view + 1e-12)
        DEBUG["near"] = round(shares.min(), 2)
        return [box if share >= _MIN_SHARE_NEAR_FIELD else None for box, share in zip(bent, shares, strict=True)]

    def _is_sound(self, matrix: Matrix) -> bool:
        """Return whether a camera could see the form so: not mirrored, folded, crushed or past its horizon."""
        frame = corners_of(0, 0, *self._reference.shape[::-1])
        depths = frame @ matrix[2, :2] + matrix[2, 2]
        if not np.isfinite(matrix).all() or not (depths / (depths.sum() or 1)).min() > 0.1:
            return False
        seen = moved(matrix, frame)
        stretch = np.linalg.norm(seen - np.roll(seen, 1, 0), axis=1) / np.linalg.norm(
            frame - np.roll(frame, 1, 0), axis=1
        )
        area = cv2.contourArea(seen.astype(np.float32), oriented=True)
        return bool(
            area > max(64**2, 0.5 * stretch.mean() ** 2 * self._reference.size) and stretch.max() < 2.5 * stretch.min()
        )

    def _agree(self, first: Matrix, second: Matrix, *, at_fields: bool = False) -> bool:
        """Return whether two guesses are the same to within a few coarse pixels, or would read the same ink."""
        points = self._corners.mean(axis=1) if at_fields else self._coarse.places
        apart = np.abs(moved(np.linalg.inv(second) @ first, points) - points)
        if at_fields:
            return bool(np.median((apart / (self._corners[:, 2] - self._corners[:, 0])).max(axis=1)) < 0.5)
        return bool(np.median(apart.max(axis=1)) < 3 * self._coarse.pixel)


def _correction(landmarks: Landmarks, sighting: Sighting) -> Matrix | None:
    """Return the perspective, within the reference's frame, that most of the found landmarks agree on."""
    found = sighting.likeness > FOUND
    if found.sum() < max(0.75 * _MIN_LANDMARKS, 0.15 * sighting.in_view.sum()):
        return None
    pairs = landmarks.places[found], sighting.places[found]
    correction: Matrix | None = cv2.findHomography(*pairs, cv2.RANSAC, 2.5 * landmarks.pixel, maxIters=200)[0]
    return correction


def _nearness(landmarks: Landmarks, points: Points) -> Picture:
    """Weigh each landmark for each point. The long tail serves boxes that have no print close by."""
    apart = (points[:, None] - landmarks.places).astype(np.float32) / np.float32(60 * landmarks.pixel)
    nearness: Picture = 1 / (1 + apart[..., 0] ** 2 + apart[..., 1] ** 2) ** 3
    return nearness


def _smoothed(
    landmarks: Landmarks, points: Points, shifts: Points, weights: Picture, leave_out: bool = False
) -> Points:
    nearness = _nearness(landmarks, points) * weights
    if leave_out:
        np.fill_diagonal(nearness, 0)
    smoothed: Points = nearness @ shifts / (nearness.sum(axis=1, keepdims=True) + 1e-12)
    return smoothed
