"""Reads a field with a classifier of single digits."""

from dataclasses import replace

import numpy as np

from inkdigit.core.calibration import Calibration
from inkdigit.core.images import Grey
from inkdigit.core.model_file import Model
from inkdigit.reading.recognition.alphabet import DIGITS, LABELS, NOT_A_DIGIT
from inkdigit.reading.recognition.evidence import Evidence
from inkdigit.reading.recognition.recogniser import Recogniser
from inkdigit.reading.recognition.segments import split_field

_UNCHECKED = 0.9  # belief in a cut that the recogniser cannot confirm


class DigitwiseReader:
    """The classifier names every digit. The recogniser only says how many there are, and which marks."""

    def __init__(self, classifier: Model, recogniser: Recogniser) -> None:
        self._classifier, self._recogniser = classifier, recogniser
        self._calibration = Calibration.of(classifier)
        self._labels = tuple(dict.fromkeys((*classifier.info.labels, *LABELS[len(DIGITS) :])))
        # A classifier that learned from other data may know another script, which the shipped networks take for words.
        self.knows_only_digits = bool(classifier.info.origin.get("western_digits"))

    def examine(self, grey: Grey, context: Grey | None = None) -> Evidence:
        """Return the evidence for an upright field of dark ink on light paper."""
        whole = self._recogniser.examine(grey, context)
        count, is_number = sum(map(str.isdigit, whole.text)), NOT_A_DIGIT not in whole.text
        guides = is_number and (self.knows_only_digits or whole.chance(whole.text) > 0.9)
        if self.knows_only_digits and not count:
            return whole
        parts = split_field(grey, count if guides else None)
        pictures = [part for part in parts if not isinstance(part, str)]
        agrees = guides and len(pictures) == count
        if agrees:
            remaining = iter(pictures)
            parts = [next(remaining) if symbol.isdigit() else symbol for symbol in whole.text]
        scores = iter(self._classifier.run(np.array(pictures, np.float32))[0] if pictures else ())
        output = np.zeros((2 * len(parts) + 1, 1 + len(self._labels)), np.float32)
        output[::2, 0] = 1
        for frame, part in zip(output[1::2], parts, strict=True):
            if isinstance(part, str):
                frame[1 + self._labels.index(part)] = 1
                continue
            raw = next(scores) + 1e-12
            best = int(raw.argmax())
            chance = max(0.501, self._calibration.chance(float(raw[best])))  # the best class stays the best
            raw[best] = 1e-12
            frame[1 : 1 + len(raw)] = raw * (1 - chance) / raw.sum()
            frame[1 + best] = chance
        evidence = Evidence((output,), self._labels, Calibration())
        # A classifier is sure even of a badly cut digit, so its word alone is not enough.
        belief = max(0.5, whole.chance(evidence.text)) if self.knows_only_digits else 1.0 if agrees else _UNCHECKED
        return replace(evidence, belief=belief, printed=whole.printed, split=whole.split)
