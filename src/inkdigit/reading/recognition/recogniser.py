"""Reads one whole field with the CTC network, and looks again if the first look leaves doubt."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.calibration import Calibration
from inkdigit.core.errors import InkdigitError
from inkdigit.core.images import Grey
from inkdigit.core.model_file import Model
from inkdigit.reading.framing import FIELD_HEIGHT_PX, field_input, rows_around, with_rows
from inkdigit.reading.recognition import ctc
from inkdigit.reading.recognition.evidence import NOT_A_DIGIT, Evidence

LABELS = (*"0123456789.,-/:", NOT_A_DIGIT)
MAX_FIELD_ASPECT = 200
CLEAR = 0.95  # a first look this probable is not checked
SMALL_WRITING = 0.3  # of the field's height; a first look at such writing is always checked
# Later looks: the share of the height that the writing is brought to, and how much it is stretched sideways.
SECOND_LOOKS = ((0.68, 1.0), (0.55, 1.1))
_MARGIN_PX = 6


class Look(NamedTuple):
    """Frames in CTC form, and the top and bottom of the writing as shares of the picture's height."""

    frames: NDArray[np.float32]
    top: float
    bottom: float


class Recogniser:
    """The field reader. It may be called from several threads at once."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.calibration = Calibration.of(model)

    def examine(self, grey: Grey) -> Evidence:
        """Return the evidence for an upright field of dark ink on light paper."""
        if grey.shape[1] > MAX_FIELD_ASPECT * grey.shape[0]:
            raise InkdigitError(f"a field may be at most {MAX_FIELD_ASPECT} times as wide as it is high")
        first = self.look(grey)
        evidence = self._evidence(first)
        if evidence.probability(evidence.text) >= CLEAR and first.bottom - first.top >= SMALL_WRITING:
            return evidence
        later = (
            self.look(with_rows(grey, rows_around(len(grey), first.top, first.bottom, share)), stretch)
            for share, stretch in SECOND_LOOKS
        )
        return self._evidence(first, *later)

    def glance(self, grey: Grey) -> Evidence:
        """Return the evidence of one look only."""
        return self._evidence(self.look(grey))

    def _evidence(self, *looks: Look) -> Evidence:
        return Evidence(tuple(look.frames for look in looks), self._model.info.labels, self.calibration)

    def look(self, grey: Grey, stretch: float = 1.0) -> Look:
        """Run the network once."""
        levels = field_input(grey, stretch)
        padded = np.zeros((1, 1, FIELD_HEIGHT_PX, max(32, (levels.shape[1] + 2 * _MARGIN_PX) & ~3)), np.float32)
        padded[0, 0, :, _MARGIN_PX : _MARGIN_PX + levels.shape[1]] = levels
        out = self._model.run(padded)[0][0]
        frames = np.exp(out[:, :-2] - out[:, :-2].max(axis=1, keepdims=True))
        frames /= frames.sum(axis=1, keepdims=True)
        seen = 1 - frames[:, 0]
        top, bottom = (seen @ out[:, -2:] / seen.sum()).tolist() if seen.sum() > 0.3 else (0.15, 0.85)
        return Look(ctc.squeezed(frames), top, bottom)
