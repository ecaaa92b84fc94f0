"""What a model saw in one field, and the calibrated chance of any reading of it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from inkdigit.reading.calibration import Calibration

# A recogniser's label for ink that is no part of a number: letters, scribbles and crossed-out values.
NOT_A_DIGIT = "?"


@dataclass(frozen=True)
class Evidence:
    """One or more looks at a field, each (frames, 1 + labels) probabilities in CTC form: column 0 is the gap."""

    looks: tuple[NDArray[np.float32], ...]
    labels: tuple[str, ...]
    calibration: Calibration
