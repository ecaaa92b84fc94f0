"""Turns a model's raw probability for a reading into the chance that the reading is right."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from inkdigit.core.errors import InkdigitError
from inkdigit.core.model_file import Model

_EDGE = 1e-7  # float32 cannot tell probabilities nearer to 1 apart
Signs = Mapping[str, float]


def log_odds(chance: float) -> float:
    """Return the logit of a chance, which stays finite."""
    held = min(max(chance, _EDGE), 1 - _EDGE)
    return math.log(held / (1 - held))


def logistic(logit: float) -> float:
    """Return the chance that a logit stands for."""
    return 0.5 + 0.5 * math.tanh(logit / 2)


@dataclass(frozen=True)
class Calibration:
    """Logistic regression on the log-odds of a reading and on named signs of doubt. The default changes nothing."""

    slope: float = 1.0
    offset: float = 0.0
    weights: Signs = field(default_factory=dict)

    @classmethod
    def of(cls, model: Model) -> Self:
        """Return the calibration that a model file holds."""
        try:
            stored = {name: float(value) for name, value in model.info.calibration.items()}
        except (TypeError, ValueError, AttributeError) as error:
            raise InkdigitError(f"{model.name} has a damaged calibration") from error
        return cls(stored.pop("slope", 1.0), stored.pop("offset", 0.0), stored)

    def to_dict(self) -> dict[str, float]:
        """Return the form in which a model file holds it."""
        return {"slope": self.slope, "offset": self.offset, **self.weights}

    def chance(self, probability: float, signs: Signs | None = None) -> float:
        """Return the calibrated chance for a raw probability."""
        weighed = sum(self.weights.get(name, 0.0) * value for name, value in signs.items()) if signs else 0.0
        return logistic(self.slope * log_odds(probability) + self.offset + weighed)

    def refitted(
        self, probabilities: Sequence[float], right: ArrayLike, wrong_labels: float = 0.0, signs: Sequence[Signs] = ()
    ) -> Self:
        """Fit to held-out readings: their raw probabilities, whether each matched its label, and their signs.

        `wrong_labels` is the share of labels thought to be mistaken. With few readings the fit stays near `self`.
        """
        names = list(signs[0]) if signs else []
        columns = [
            list(map(log_odds, probabilities)),
            [1.0] * len(probabilities),
            *([one[name] for one in signs] for name in names),
        ]
        inputs, matched = np.array(columns).T, np.asarray(right, float)
        start = np.array([self.slope, self.offset, *(self.weights.get(name, 0.0) for name in names)])
        stiffness = np.diag([10.0, 1.0, *[4.0] * len(names)])
        line = start
        for _ in range(100):
            chance = 0.5 + 0.5 * np.tanh(inputs @ line / 2)
            # A mismatch on a sure reading may be the label's fault.
            truly_right = matched + (1 - matched) * wrong_labels * chance / (1 - (1 - wrong_labels) * chance + 1e-12)
            gradient = inputs.T @ (truly_right - chance) - stiffness @ (line - start)
            curvature = (inputs.T * (chance * (1 - chance) + 0.01)) @ inputs + stiffness
            line = line + 0.5 * np.linalg.solve(curvature, gradient)
        slope, offset, *weights = line.round(4).tolist()
        return type(self)(max(0.05, slope), offset, dict(zip(names, weights, strict=True)))
