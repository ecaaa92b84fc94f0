"""What the training sets are: warps, the stages that apply them, and the named sets."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.errors import UsageError

SIDE = 28
CENTERED_SIDE = 20
CENTERED_MARGIN = (SIDE - CENTERED_SIDE) // 2
# The columns of `Augmentation.table`.
DOWN, RIGHT, ANGLE, MAX_SHIFT, MAX_ANGLE, MAX_SHEAR, MAX_SCALE, STRENGTH, TO_PEAK = range(9)
# A sample's draws 0 to 783 are its elastic noise, one a pixel. Its affine draws follow.
AFFINE_DRAWS = SIDE * SIDE


@dataclass(frozen=True)
class Elastic:
    """A smooth random displacement: uniform noise in [-1, 1], blurred by a Gaussian, times `strength_px`."""

    strength_px: float
    sigma_px: float
    to_peak: bool = False  # scale each field so that its largest displacement is `strength_px`
    zero_padded: bool = False  # count noise outside the picture as 0, instead of averaging what is inside

    def __post_init__(self) -> None:
        if not self.sigma_px > 0:
            raise UsageError("sigma_px must be above 0")

    def smoothing(self) -> NDArray[np.float32]:
        """Return K, where the blur of the noise U is K U K^T."""
        reach = np.arange(-SIDE + 1, SIDE)
        bell = np.exp(-(reach**2) / (2 * self.sigma_px**2))
        kernel = bell[np.subtract.outer(np.arange(SIDE), np.arange(SIDE)) + SIDE - 1]
        return np.asarray(kernel / (bell.sum() if self.zero_padded else kernel.sum(1, keepdims=True)), np.float32)


ELASTIC_MODES = {
    "rescaled": Elastic(4, 6, to_peak=True),
    "literal": Elastic(4, 6),
    "simard": Elastic(34, 4, zero_padded=True),
}


@dataclass(frozen=True, kw_only=True)
class Warp:
    """One resampling of a picture. Each `max_` value bounds a uniform draw that every sample makes for itself."""

    down_px: float = 0
    right_px: float = 0
    angle_deg: float = 0  # anticlockwise, about the centre
    max_shift_px: float = 0
    max_angle_deg: float = 0
    max_shear_deg: float = 0
    max_scale: float = 0  # 0.1 scales by 0.9 to 1.1
    elastic: Elastic | None = None

    def __post_init__(self) -> None:
        if not (all(abs(value) <= 1e4 for value in self.row()) and abs(self.max_scale) < 1):
            raise UsageError("a warp's settings must be numbers of a sensible size, and max_scale must be below 1")

    def row(self) -> list[float]:
        """Return this warp's row of `Augmentation.table`, with angles in radians."""
        fixed = [self.down_px, self.right_px, math.radians(self.angle_deg)]
        drawn = [self.max_shift_px, math.radians(self.max_angle_deg), math.radians(self.max_shear_deg), self.max_scale]
        return fixed + drawn + ([self.elastic.strength_px, self.elastic.to_peak] if self.elastic else [0, 0])


@dataclass(frozen=True)
class Augmentation:
    """A training set made from n originals. Each stage turns every picture into one picture for each of its warps.

    Sample `index` comes from original `index % n`, and the digits of `index // n` choose its warp in each stage.
    """

    name: str
    stages: tuple[tuple[Warp, ...], ...] = ()
    centered: bool = False
    redrawn: bool = False  # new draws on every pass, instead of a fixed set
    keep_aspect: bool = False  # centering fits the ink's longer side to the frame, instead of stretching both
    center_first: bool = False  # centering comes before the stages, instead of after them

    def __post_init__(self) -> None:
        if len({len(stage) for stage in self.stages}) > 1 or len(self._elastics()) > 1:
            raise UsageError(f"the stages of {self.name!r} must have equally many warps, and one kind of elastic")

    @classmethod
    def random(cls, name: str, warp: Warp) -> Self:
        """Return the set that warps every sample afresh each time it is seen."""
        return cls(name, ((warp,),), redrawn=True)

    @property
    def side(self) -> int:
        """The height and width of a sample, in pixels."""
        return CENTERED_SIDE if self.centered else SIDE

    @property
    def copies(self) -> int:
        """How many samples each original gives."""
        return math.prod(len(stage) for stage in self.stages)

    def size(self, originals: int) -> int:
        """Return the number of samples in one pass."""
        return originals * self.copies

    def table(self) -> NDArray[np.float32]:
        """Return the warps as numbers, shaped (stage, warp, column). A row of zeros changes nothing."""
        rows = [[warp.row() for warp in stage] for stage in self.stages]
        return np.array(rows, np.float32) if rows else np.zeros((0, 1, TO_PEAK + 1), np.float32)

    def smoothing(self) -> NDArray[np.float32]:
        """Return the blur matrix of this set's elastic warps, or zeros if it has none."""
        elastics = self._elastics()
        return elastics.pop().smoothing() if elastics else np.zeros((SIDE, SIDE), np.float32)

    def _elastics(self) -> set[Elastic]:
        return {warp.elastic for stage in self.stages for warp in stage if warp.elastic}


# The twelve sets of Tabik et al. (2017). Stages run in the order of the name.
PAPER_SETS = (
    "original",
    "centered",
    "elastic",
    "translation",
    "rotation",
    "elastic-centered",
    "rotation-centered",
    "translation-elastic",
    "translation-rotation",
    "rotation-elastic",
    "rotation-elastic-centered",
    "elastic-elastic",
)
SET_NAMES = (*PAPER_SETS, "affine", "affine-elastic", "affine-wide", "affine-wan")


def named(name: str, elastic: str = "rescaled") -> Augmentation:
    """Return one of `SET_NAMES`, with its elastic warps in one of `ELASTIC_MODES`.

    >>> named("rotation-elastic").size(60_000)
    1500000
    """
    if name not in SET_NAMES:
        raise UsageError(f"there is no augmentation {name!r}; choose from {', '.join(SET_NAMES)}")
    if elastic not in ELASTIC_MODES:
        raise UsageError(f"there is no elastic mode {elastic!r}; choose from {', '.join(ELASTIC_MODES)}")
    if name == "affine-wide":
        return Augmentation.random(name, Warp(max_shift_px=5.6, max_angle_deg=20, max_scale=0.1))
    if name == "affine-wan":  # A random crop of 24 pixels is a shift of up to 2.
        return Augmentation.random(name, Warp(max_shift_px=2, max_angle_deg=15, max_scale=0.15))
    parts = name.split("-")
    if "affine" in parts:
        bend = ELASTIC_MODES[elastic] if "elastic" in parts else None
        warp = Warp(max_shift_px=2, max_angle_deg=10, max_shear_deg=10, max_scale=0.1, elastic=bend)
        return Augmentation.random(name, warp)
    copies = {
        "translation": [Warp(down_px=-3), Warp(down_px=3), Warp(right_px=-3), Warp(right_px=3)],
        "rotation": [Warp(angle_deg=angle) for angle in (-16, -8, 8, 16)],
        "elastic": [Warp(elastic=ELASTIC_MODES[elastic])] * 4,
    }
    stages = tuple((Warp(), *copies[part]) for part in parts if part in copies)
    return Augmentation(name, stages, centered="centered" in parts)
