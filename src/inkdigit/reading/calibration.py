"""Turns a model's raw probability for a reading into the chance that the reading is right."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Calibration:
    """A straight line in log-odds. The default changes nothing."""

    slope: float = 1.0
    offset: float = 0.0

    def chance(self, probability: float) -> float:
        """Return the calibrated chance for a raw probability."""
        held = min(max(probability, 1e-12), 1 - 1e-7)
        return 1 / (1 + math.exp(-self.slope * math.log(held / (1 - held)) - self.offset))
