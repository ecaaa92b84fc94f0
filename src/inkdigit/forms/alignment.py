"""Finds a template's boxes on a page, or refuses the page.

Rough guesses are each fitted by coarse landmarks. The best must then beat every other way of laying the form on the
page, such as one row lower or upside down. Fine landmarks confirm it, and bend it to follow folds and curls.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.images import Grey
from inkdigit.forms.guesses import from_keypoints, from_outlines, keypoints_of, repeats_of
from inkdigit.forms.ink import Matrix, Picture, Points, corners_of, moved, resized, sheet_around
from inkdigit.forms.landmarks import FOUND, Landmarks, Pyramid, Sighting
from inkdigit.reading.results import Box

_KEYPOINT_SIDES_PX = (320, 800)  # the second only when the first fails: a small form in a wide photo
_MAX_PAGE_SIDE_PX = 4000
_MIN_LANDMARKS = 8
_MIN_SHARE_FOUND = 0.45
# The handwriting on a filled reference is on no other page, so fewer of its landmarks can be asked for.
_SURE_SHARE_OF_BLANK, _SURE_SHARE_OF_FILLED = 0.8, 0.55
_MIN_SHARE_NEAR_FIELD = 0.25
_MIN_SHARE_IN_VIEW = 0.3
_MIDDLE = (0.325, 0.475, 0.625)
_FITS = 4
_CLIMBS = 8
_CLEAR_LEAD, _LEAST_LEAD = 3.0, 1.7  # by coarse landmarks, and failing that by fine ones
_NOT_THIS_FORM = "the page is not this form"


class WrongPageError(InkdigitError):
    """The page is not the template's form, or cannot be laid on it in just one way."""


class PageWarp(NamedTuple):
    """Takes points of the reference to the page: a perspective, bent as the landmarks around each point have moved."""

    matrix: Matrix
    landmarks: Landmarks
    shifts: Points
    weights: Picture

    def to_page(self, points: Points) -> Points:
        """Return where `points` of the reference lie on the page."""
        return moved(self.matrix, points + _average(self.shifts, _nearness(self.landmarks, points) * self.weights))


class Placement(NamedTuple):
    """Each box's corners on the page, clockwise from its top left; None where the print around the box differs."""

    corners: list[Points | None]
    is_sure: bool  # if not, this may be a sister form, or the form a row off
    share_found: float  # of the landmarks in view
    warp: PageWarp


class _Fit(NamedTuple):
    matrix: Matrix
    likeness: Picture  # of each landmark; 0 where it is not in its place
    in_view: Picture

    @property
    def score(self) -> float:
        """A landmark beyond the picture's edge costs less than one that should be there and is not."""
        seen = int(self.in_view.sum())
        return float(np.sum(self.likeness**2) * (1 + 0.5 * (len(self.in_view) - seen) / max(seen, 1)))

    def lead_over(self, rival: "_Fit") -> float:
        """Return by how many standard errors more landmarks speak for this fit than for `rival`."""
        # Handwriting on the reference matches a little by chance, which must not count as a vote.
        difference = np.maximum(self.likeness, FOUND - 0.1) - np.maximum(rival.likeness, FOUND - 0.1)
        votes = np.sign(difference) * (np.abs(difference) > 0.2)
        shared = self.in_view & rival.in_view
        # Print that the rival puts beyond the picture's edge says little, unless this fit accounts for the whole form.
        is_whole = self.in_view.mean() > 0.95 and _standard_errors(votes * shared) > -2
        return _standard_errors(votes if is_whole else votes * np.where(shared, 1, 0.25))


class _Bend(NamedTuple):
    """A fit by fine landmarks, with how far each lies from where the perspective alone puts it."""

    fit: _Fit
    shifts: Points


class Aligner:
    """Holds what is known about one reference picture. `locate` may be called from several threads at once."""

    def __init__(self, reference: Grey, boxes: Sequence[Box] = ()) -> None:
        """Without `boxes`, the reference is taken for a filled sheet whose fields lie somewhere near its middle."""
        self._reference = reference
        height, width = reference.shape
        middle = [(x * width, y * height, width / 20, height / 20) for x in _MIDDLE for y in _MIDDLE]
        self._corners = np.stack([corners_of(*box) for box in boxes or middle])
        self.sheet = sheet = sheet_around(reference, self._corners.mean(axis=1))
        self._coarse = Landmarks(reference, sheet, boxes, side_px=280, patch_px=25, cells=11)
        self._fine = Landmarks(reference, sheet, boxes, side_px=560, patch_px=37, cells=16)
        if min(len(self._coarse.places), len(self._fine.places)) < _MIN_LANDMARKS:
            raise UsageError("the reference picture has too little print outside the fields to align pages by")
        self._is_blank = bool(boxes) and self._fine.is_blank
        self._keypoints = keypoints_of(reference, _KEYPOINT_SIDES_PX[0], sheet)
        coarse = self._coarse
        self._repeats = [coarse.to_reference @ repeat @ coarse.to_small for repeat in repeats_of(coarse.pattern)]

    def locate(self, grey: Grey) -> Placement:
        """Return where the boxes are on a page, or raise `WrongPageError`."""
        if min(grey.shape) < 48:
            raise WrongPageError("the picture is too small to be this form")
        small, to_small = resized(grey, min(_MAX_PAGE_SIDE_PX / max(grey.shape), 1))
        page = Pyramid(small)
        outcome: Placement | WrongPageError = WrongPageError(_NOT_THIS_FORM)
        fits: list[_Fit] = []
        for guesses in self._rounds_of_guesses(small):
            before = _best_of(fits)
            promising = sorted(guesses, key=lambda guess: -self._coarse.correlation(page, guess))
            self._add_fits(page, promising[:_FITS], fits)
            if _best_of(fits) is not before:
                try:
                    outcome = self._placement(self._only_winner(page, fits), np.linalg.inv(to_small))
                except WrongPageError as error:
                    outcome = error
            if isinstance(outcome, Placement) and outcome.is_sure:
                break
        if isinstance(outcome, WrongPageError):
            raise outcome
        return outcome

    def _rounds_of_guesses(self, grey: Picture) -> Iterator[Iterable[Matrix]]:
        """Yield the cheap guesses first. Most pages need no others."""
        usual_px, closer_px = _KEYPOINT_SIDES_PX
        yield filter(self._is_sound, from_keypoints(self._keypoints, keypoints_of(grey, usual_px)))
        yield filter(self._is_sound, from_outlines(self._reference, grey))
        yield filter(self._is_sound, from_keypoints(self._keypoints, keypoints_of(grey, closer_px)))

    def _add_fits(self, page: Pyramid, guesses: Iterable[Matrix], fits: list[_Fit]) -> None:
        """Add to `fits` what each guess that is not among them yet settles into."""
        for guess in guesses:
            if not any(self._agree(guess, fit.matrix) for fit in fits):
                fits += self._settle(page, guess, to_beat=max((fit.score for fit in fits), default=0))

    def _settle(self, page: Pyramid, matrix: Matrix, to_beat: float) -> list[_Fit]:
        """Correct `matrix` by its landmarks for as long as that pays. Return the best fit on the way, if any."""
        coarse = self._coarse
        fits: list[_Fit] = []
        for _ in range(5):
            sighting = coarse.sight(page, matrix, reach_px=8)
            correction = _correction(coarse, sighting)
            if correction is None or not self._is_sound(matrix := matrix @ correction):
                break
            corrected = moved(correction, coarse.places)
            in_place = np.linalg.norm(corrected - sighting.places, axis=1) < 3.5 * coarse.pixel
            fits.append(_Fit(matrix, sighting.likeness * (in_place & (sighting.likeness > FOUND)), sighting.in_view))
            is_still = np.abs(corrected - coarse.places).max() < 2 * coarse.pixel
            has_stalled = len(fits) > 1 and fits[-1].score < 1.03 * fits[-2].score
            if is_still or has_stalled or fits[-1].score < min(0.4 * len(fits), 0.8) * to_beat:
                break
        return sorted(fits, key=lambda fit: fit.score)[-1:]

    def _only_winner(self, page: Pyramid, fits: list[_Fit]) -> _Bend:
        """Try the form's own repeats, then confirm the best fit, and that no other is about as good."""
        best = None
        for _ in range(_CLIMBS):
            if (leader := max(fits, key=lambda fit: fit.score)) is best:
                break
            best = leader
            if np.count_nonzero(best.likeness) < 0.7 * _MIN_SHARE_FOUND * best.in_view.sum():
                raise WrongPageError(_NOT_THIS_FORM)
            self._add_fits(page, filter(self._is_sound, [best.matrix @ repeat for repeat in self._repeats]), fits)
        best = max(fits, key=lambda fit: fit.score)
        close = [fit for fit in fits if fit is not best and best.lead_over(fit) < _CLEAR_LEAD]
        rivals = [fit for fit in close if not self._agree(fit.matrix, best.matrix, at_fields=True)]
        bends = [self._bend(page, fit.matrix) for fit in (best, *rivals)]
        winner = max(bends, key=lambda bend: bend.fit.score)
        found, in_view = np.count_nonzero(winner.fit.likeness), winner.fit.in_view
        if found < max(_MIN_SHARE_FOUND * in_view.sum(), _MIN_LANDMARKS):
            raise WrongPageError(_NOT_THIS_FORM)
        if in_view.mean() < _MIN_SHARE_IN_VIEW:
            raise WrongPageError("too little of the form is in the picture")
        others = [bend.fit for bend in bends if not self._agree(bend.fit.matrix, winner.fit.matrix, at_fields=True)]
        if any(winner.fit.lead_over(other) < _LEAST_LEAD for other in others):
            raise WrongPageError("the form fits the page in more than one way; show more of its edges and headings")
        return winner

    def _bend(self, page: Pyramid, matrix: Matrix) -> _Bend:
        """Find the fine landmarks. One counts only if it has moved as its neighbours have: paper bends smoothly."""
        fine = self._fine
        sighting = fine.sight(page, matrix, reach_px=9)
        shifts = sighting.places - fine.places
        kept = likeness = sighting.likeness * (sighting.likeness > FOUND)
        neighbours = _nearness(fine, fine.places) * (1 - np.eye(len(shifts)))
        for tolerance_px in (5, 3, 2.5):
            errors = np.linalg.norm(shifts - _average(shifts, neighbours * kept**4), axis=1)
            kept = likeness * (errors < tolerance_px * fine.pixel)
        return _Bend(_Fit(matrix, kept, sighting.in_view), shifts)

    def _placement(self, bend: _Bend, to_page: Matrix) -> Placement:
        """Move each corner as the landmarks around it have moved."""
        corners, (matrix, likeness, in_view) = self._corners.reshape(-1, 2), bend.fit
        nearness = _nearness(self._fine, corners)
        warp = PageWarp(to_page @ matrix, self._fine, bend.shifts, likeness**4)
        shares = _average(likeness[:, None] > 0, nearness * in_view).reshape(-1, 4).mean(axis=1)
        is_backed = shares >= _MIN_SHARE_NEAR_FIELD
        needed = _SURE_SHARE_OF_BLANK if self._is_blank else _SURE_SHARE_OF_FILLED
        share = float(np.count_nonzero(likeness) / in_view.sum())
        boxes = [
            box if backed else None
            for box, backed in zip(warp.to_page(corners).reshape(-1, 4, 2), is_backed, strict=True)
        ]
        return Placement(boxes, bool(is_backed.all() and share >= needed), share, warp)

    def _is_sound(self, matrix: Matrix) -> bool:
        """Return whether a camera could see the form so: not mirrored, folded, crushed or past its horizon."""
        frame = corners_of(0, 0, *self._reference.shape[::-1])
        depths = frame @ matrix[2, :2] + matrix[2, 2]
        if not np.isfinite(matrix).all() or not (depths / (depths.sum() or 1)).min() > 0.1:
            return False
        seen = moved(matrix, frame)
        seen_sides, sides = (np.linalg.norm(quad - np.roll(quad, 1, 0), axis=1) for quad in (seen, frame))
        stretch = seen_sides / sides
        least_area = max(64**2, 0.5 * stretch.mean() ** 2 * self._reference.size)
        area = cv2.contourArea(seen.astype(np.float32), oriented=True)
        return bool(area > least_area and stretch.max() < 2.5 * stretch.min())

    def _agree(self, first: Matrix, second: Matrix, *, at_fields: bool = False) -> bool:
        """Return whether two guesses are the same to within a few coarse pixels, or would read the same ink."""
        points = self._corners.mean(axis=1) if at_fields else self._coarse.places
        apart = np.abs(moved(np.linalg.inv(second) @ first, points) - points)
        if at_fields:
            return bool(np.median((apart / (self._corners[:, 2] - self._corners[:, 0])).max(axis=1)) < 0.5)
        return bool(np.quantile(apart.max(axis=1), 0.9) < 2 * self._coarse.pixel)


def _standard_errors(votes: Picture) -> float:
    return float(votes.sum() / np.sqrt(np.sum(votes**2) + 1))


def _best_of(fits: list[_Fit]) -> _Fit | None:
    return max(fits, key=lambda fit: fit.score, default=None)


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


def _average(values: Picture, weights: Picture) -> Picture:
    """Return an average of the landmarks' `values` for each row of `weights`."""
    average: Picture = weights @ values / (weights.sum(axis=1, keepdims=True) + 1e-12)
    return average
