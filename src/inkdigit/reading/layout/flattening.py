"""Undoes tilt, perspective and the curl of paper, so that rows are level and columns plumb."""

import cmath
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from inkdigit.reading.detection.regions import Region, View
from inkdigit.reading.layout.items import Placed
from inkdigit.reading.layout.rulings import Points, Rule

# The powers of (along, across) in the polynomial that straightens one direction, and how stiffly each is held at 0.
_TERMS = ((1, 0, 0.003), (1, 1, 0.03), (2, 0, 0.05), (2, 1, 0.1), (1, 2, 0.1), (3, 0, 0.1), (3, 1, 0.2), (4, 0, 0.2))
_ROUNDS = 3  # of reweighting, so that a stray rule or a sloping line bends nothing
_WRITING_WEIGHT = 0.25  # beside a rule's


class Flattening:
    """A smooth map from a view to the flat page, fitted to rules and lines of writing."""

    def __init__(self, view: View, tilt_rad: float, unit: float) -> None:
        """Start as a plain turn. `unit` is the height of the writing."""
        self._turn, self._unit = cmath.rect(1, -tilt_rad), unit
        self._middle, self._size = complex(view.width, view.height) / 2, max(view.width, view.height) / 2
        self._rows, self._columns = np.zeros(len(_TERMS)), np.zeros(len(_TERMS))

    def fit(self, across: Sequence[Points], down: Sequence[Points], lines: Sequence[Points]) -> None:
        """Bend the map until these rules and lines of writing are straight."""
        weights = [1.0] * len(across) + [_WRITING_WEIGHT] * len(lines)
        self._rows = self._fitted([self._turned(run) for run in (*across, *lines)], weights)
        self._columns = self._fitted([_swapped(self._turned(run)) for run in down], [1.0] * len(down))

    def flat(self, points: Points) -> Points:
        """Return where points of the view lie on the flat page."""
        turned = self._turned(points)
        return turned + self._terms(_swapped(turned)) @ self._columns + 1j * (self._terms(turned) @ self._rows)

    def place(self, regions: Sequence[Region]) -> list[Placed]:
        """Return the regions with their places on the flat page."""
        middles = self.flat(np.array([complex(one.x, one.y) for one in regions], complex)).tolist()
        return [Placed(at.real, at.imag, one.width, one.height, one) for at, one in zip(middles, regions, strict=True)]

    def rule(self, points: Points, *, is_down: bool) -> Rule:
        """Return a traced rule as it lies on the flat page."""
        flat = _swapped(self.flat(points)) if is_down else self.flat(points)
        return Rule(float(flat.imag.mean()), float(flat.real.min()), float(flat.real.max()))

    def regions(self, cells: Sequence[tuple[float, float, float, float]]) -> list[Region]:
        """Return the view's rectangles for some on the flat page, which are given as left, top, right and bottom."""
        left, top, right, bottom = np.array(cells).reshape(-1, 4).T
        start, end = self._bent(left + 0.5j * (top + bottom)), self._bent(right + 0.5j * (top + bottom))
        height = abs(self._bent((left + right) / 2 + 1j * bottom) - self._bent((left + right) / 2 + 1j * top))
        middle = (start + end) / 2
        rows = np.array([middle.real, middle.imag, abs(end - start), height, np.angle(end - start)]).T
        return [Region(*row) for row in rows.tolist()]

    def _bent(self, flat: Points) -> Points:
        points = flat / self._turn + self._middle
        for _ in range(4):
            points = points + (flat - self.flat(points)) / self._turn
        return points

    def _turned(self, points: Points) -> Points:
        return (points - self._middle) * self._turn

    def _terms(self, points: Points) -> NDArray[np.float64]:
        along, across = (points.real / self._size).clip(-1.2, 1.2), (points.imag / self._size).clip(-1.2, 1.2)
        return np.stack([along**i * across**j for i, j, _ in _TERMS], axis=-1)

    def _fitted(self, runs: list[Points], weights: list[float]) -> NDArray[np.float64]:
        """Return the coefficients that bring each run's points nearest to one level."""
        if not runs:
            return np.zeros(len(_TERMS))
        counts, points = np.array([len(run) for run in runs]), np.concatenate(runs)
        columns = np.c_[self._terms(points), -points.imag]
        columns -= np.repeat(np.add.reduceat(columns, counts.cumsum() - counts) / counts[:, None], counts, axis=0)
        terms, wanted, trust = columns[:, :-1], columns[:, -1], np.repeat(weights, counts)
        stiffness, weight = np.diag([held**2 for _, _, held in _TERMS]), trust
        for _ in range(_ROUNDS):
            fitted = np.linalg.solve((terms.T * weight) @ terms + stiffness, (terms.T * weight) @ wanted)
            weight = trust / (1 + ((terms @ fitted - wanted) / (0.2 * self._unit)) ** 2)
        return np.asarray(fitted)


def _swapped(points: Points) -> Points:
    return np.asarray(points.imag + 1j * points.real)
