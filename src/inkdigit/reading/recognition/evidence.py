"""What a model saw in one field, and the calibrated chance of any reading of it."""

import re
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.calibration import Calibration
from inkdigit.reading.recognition import ctc

# A recogniser's label for each symbol that is no part of a number: a letter, a scribble or a crossed-out digit.
NOT_A_DIGIT = "?"
_MAY_MARK_THOUSANDS = re.compile(r"[.,]\d{3}(?!\d)")


@dataclass(frozen=True, eq=False)
class Evidence:
    """One or more looks at a field, each (frames, 1 + labels) probabilities in CTC form: column 0 is the gap."""

    looks: tuple[NDArray[np.float32], ...]
    labels: tuple[str, ...]
    calibration: Calibration
    belief: float = 1.0  # the chance that the crop holds one whole number in the first place
    _known: dict[str, float] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def text(self) -> str:
        """The likeliest of the looks' readings. It is empty for an empty field."""
        readings = ("".join(self.labels[label] for label in ctc.best_path(look)) for look in self.looks)
        return max(readings, key=self.probability)

    def probability(self, text: str) -> float:
        """Return the model's own probability of `text`, averaged over the looks."""
        if text not in self._known:
            symbols, looks = self._tracks(text)
            self._known[text] = sum(ctc.probability(tracks, symbols) for tracks in looks) / len(self.looks)
        return self._known[text]

    def chance(self, text: str) -> float:
        """Return the calibrated chance that the field says `text`."""
        return self.belief * self.calibration.chance(self.probability(text))

    def character_chances(self, text: str) -> list[float]:
        """Return the calibrated chance of each symbol of `text`."""
        symbols, looks = self._tracks(text)
        each = zip(*(ctc.symbol_probabilities(tracks, symbols) for tracks in looks), strict=True)
        whole = self.probability(text)  # no part is less likely than the whole
        return [self.calibration.chance(max(whole, sum(votes) / len(votes))) for votes in each]

    @staticmethod
    def same_reading(one: str, other: str) -> bool:
        """Say whether two texts stand for the same value, as 12.5 and 12,5 do, and 1.234 and 1,234 need not."""
        return one == other or (one.replace(",", ".") == other.replace(",", ".") and _either_mark_will_do(one))

    def _tracks(self, text: str) -> tuple[list[str], list[ctc.Tracks]]:
        """Split `text` into labels, and take from each look the columns that spell it."""
        symbols = _splitter(self.labels).findall(text)
        if "".join(symbols) != text:
            return symbols, []
        columns = [0, *(self.labels.index(symbol) + 1 for symbol in symbols)]
        marks = [place for place, symbol in enumerate(symbols, 1) if symbol in (".", ",")]
        looks: list[ctc.Tracks] = []
        for look in self.looks:
            frames = look[:, columns]
            if marks and _either_mark_will_do(text):
                frames[:, marks] = look[:, [False, *(label in (".", ",") for label in self.labels)]].sum(1)[:, None]
            looks.append(frames.T.tolist())
        return symbols, looks


def _either_mark_will_do(text: str) -> bool:
    return not _MAY_MARK_THOUSANDS.search(text)


@cache
def _splitter(labels: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(labels, key=len, reverse=True))))
