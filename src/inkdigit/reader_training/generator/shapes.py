"""Glyphs drawn from the pen paths in shapes.txt, each time with its points moved a little."""

from collections.abc import Iterator
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

from inkdigit.reader_training.generator.strokes import MOVE, PEN, STEP, Ink


def shape_glyphs(copies: int, rng: np.random.Generator) -> Iterator[tuple[str, str, Ink]]:
    """Yield (source, symbol, glyph): `copies` times each shape's weight."""
    source = ""
    for line in files(__package__).joinpath("shapes.txt").read_text(encoding="utf-8").splitlines():
        if not line or line.startswith("#"):
            continue
        if line.startswith("["):
            source = line.strip("[]")
            continue
        symbol, weight, pen_path = line.split(maxsplit=2)
        controls, blend, links = _parse(pen_path)
        count = copies * int(weight)
        spread = rng.uniform(0.01, 0.05, (count, 1, 1))
        # Part of the error carries on from point to point, as a hand's does; that moves whole loops and tails.
        drift = np.cumsum(rng.normal(size=(count, *controls.shape)), axis=1)
        shaken = controls + spread * (0.7 * rng.normal(size=drift.shape) + 0.45 * drift)
        glyphs = np.ones((count, len(links), 4), np.float32)
        glyphs[:, :, :2], glyphs[:, :, 2] = blend @ shaken, links
        glyphs[:, :, :2] -= glyphs[:, :, :2].min(axis=1, keepdims=True)
        glyphs[:, :, :2] /= glyphs[:, :, 1].max(axis=1)[:, None, None]
        for glyph in glyphs:
            yield source, symbol, glyph


def _parse(pen_path: str) -> tuple[NDArray[np.float64], NDArray[np.float64], list[int]]:
    """Return the control points, the matrix that blends them into the curve's points, and those points' links."""
    controls = np.array([word.split(",") for word in pen_path.split() if "," in word], float) / 10
    each = np.eye(len(controls))
    blends, links, used = [], [], 0
    for stroke in pen_path.split("|"):
        for corners, run in enumerate(stroke.split(";")):
            start, used = used - bool(corners), used + len(run.split())
            along = np.r_[0, np.cumsum(np.hypot(*np.diff(controls[start:used], axis=0).T))]
            stops = np.linspace(0, along[-1], max(2, round(along[-1] / STEP) + 1))[bool(corners) :]
            blends.append(CubicSpline(along, each[start:used], bc_type="natural")(stops))
            links += [PEN if corners else MOVE] + [PEN] * (len(stops) - 1)
    return controls, np.vstack(blends), links
