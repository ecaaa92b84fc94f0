"""Turns a model's raw probability for a reading into the chance that the reading is right."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from inkdigit.core.errors import InkdigitError
from inkdigit.core.model_file import Model

_EDGE = 1e-7  # float32 cannot tell probabilities nearer to 1 apart


@dataclass(frozen=True)
class Calibration:
    """A straight line in log-odds. The default changes nothing."""

    slope: float = 1.0
    offset: float = 0.0

    @classmethod
    def of(cls, model: Model) -> Self:
        """Return the calibration that a model file holds."""
        try:
            return cls(**{name: float(value) for name, value in model.info.calibration.items()})
        except (TypeError, ValueError, AttributeError) as error:
            raise InkdigitError(f"{model.name} has a damaged calibration") from error

    def chance(self, probability: float) -> float:
        """Return the calibrated chance for a raw probability."""
        held = min(max(probability, _EDGE), 1 - _EDGE)
        return 0.5 + 0.5 * math.tanh((self.slope * math.log(held / (1 - held)) + self.offset) / 2)

    def refitted(self, probabilities: ArrayLike, right: ArrayLike, wrong_labels: float = 0.0) -> Self:
        """Fit to held-out readings: their raw probabilities, and whether each matched its label.

        `wrong_labels` is the share of labels thought to be mistaken. With few readings the fit stays near `self`.
        """
        held = np.clip(np.asarray(probabilities, float), _EDGE, 1 - _EDGE)
        inputs, matched = np.c_[np.log(held / (1 - held)), np.ones(len(held))], np.asarray(right, float)
        start, stiffness = np.array([self.slope, self.offset]), np.diag([10.0, 1.0])
        line = start
        for _ in range(100):
            chance = 0.5 + 0.5 * np.tanh(inputs @ line / 2)
            # A mismatch on a sure reading may be the label's fault.
            truly_right = matched + (1 - matched) * wrong_labels * chance / (1 - (1 - wrong_labels) * chance + 1e-12)
            gradient = inputs.T @ (truly_right - chance) - stiffness @ (line - start)
            curvature = (inputs.T * (chance * (1 - chance) + 0.01)) @ inputs + stiffness
            line = line + 0.5 * np.linalg.solve(curvature, gradient)
        return type(self)(round(max(0.05, float(line[0])), 4), round(float(line[1]), 4))
