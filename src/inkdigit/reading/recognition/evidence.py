"""What a model saw in one field, and the calibrated chance of any reading of it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from operator import mul
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.calibration import Calibration
from inkdigit.reading.recognition import ctc
from inkdigit.reading.recognition.alphabet import CANCELLED
from inkdigit.reading.recognition.beam import NARROW, likeliest
from inkdigit.reading.results import Writing

_RANKED = 5
_MAY_MARK_THOUSANDS = re.compile(r"[.,]\d{3}(?!\d)")


class Parting(NamedTuple):
    """A clear gap or a sign between two numbers in one crop, from `start` to `end` as shares of its width."""

    chance: float = 0.0
    start: float = 0.5
    end: float = 0.5
    is_a_sign: bool = False


@dataclass(frozen=True, eq=False)
class Evidence:
    """The network's output for a crop and for each test-time augmentation of it.

    Each is (frames, 1 + labels) probabilities in CTC form, with the blank in column 0. Texts here are the network's own
    symbols, which `notation` turns into those of a result.
    """

    outputs: tuple[NDArray[np.float32], ...]
    labels: tuple[str, ...]
    calibration: Calibration
    belief: float = 1.0  # the chance that the crop holds one whole number in the first place
    doubt: str = ""  # why the belief is low, if there is one cause
    printed: float | None = None  # the chance that it is print, if the model can tell
    split: Parting = field(default_factory=Parting)
    prior: Mapping[str, float] = field(default_factory=dict)  # what multiplies the probability of some readings
    _searched: list[str] = field(default_factory=list, repr=False)
    _known: dict[str, list[float]] = field(
        default_factory=dict, repr=False
    )  # each output's probability of a text; copies share it

    @property
    def writing(self) -> Writing | Literal[""]:
        """Whether it is handwritten or printed, if that is known."""
        return "" if self.printed is None else "printed" if self.printed > 0.5 else "handwritten"

    def doubted(self, belief: float, doubt: str = "") -> Self:
        """Return this evidence with less belief. The gravest doubt is the one that is named."""
        if belief >= 1:
            return self
        return replace(self, belief=self.belief * belief, doubt=doubt if belief < self.belief else self.doubt or doubt)

    def with_prior(self, weights: Mapping[str, float]) -> Self:
        """Return this evidence with some readings weighed anew. Together they keep the probability that they had."""
        before = [self.probability(text) for text in weights]
        scale = sum(before) / max(sum(map(mul, before, weights.values())), 1e-12)
        return replace(self, prior={_canonical(text): weight * scale for text, weight in weights.items()})

    def without(self, ignored: str) -> Self:
        """Return the evidence for the other labels alone, as if these were blanks."""
        keep = np.eye(len(self.labels) + 1, dtype=np.float32)
        keep[[False, *(label in ignored for label in self.labels)]] = keep[0]
        return replace(self, outputs=tuple(output @ keep for output in self.outputs), _known={}, _searched=[])

    @cached_property
    def text(self) -> str:
        """The likeliest of the outputs' readings. It is empty for an empty field."""
        readings = ("".join(self.labels[label] for label in ctc.best_path(output)) for output in self.outputs)
        return max((*readings, *self.prior), key=self.probability)

    @cached_property
    def ranked(self) -> list[str]:
        """The few likeliest readings that differ in value, the best first. Unless one is certain, it searches."""
        if not self._searched and self.probability(self.text) < 1 - NARROW[1]:
            self._searched.extend(likeliest(self.outputs, self.labels, *NARROW)[:_RANKED])
        distinct: dict[str, str] = {}
        for text in (self.text, *self._searched, *self.prior):
            distinct.setdefault(_canonical(text), text)
        return sorted(distinct.values(), key=self.probability, reverse=True)

    @cached_property
    def signs(self) -> dict[str, float]:
        """What the calibration weighs beside the best reading's probability.

        Doubt that falls on one rival reading is more often real than doubt that is spread thinly over many.
        """
        best, *rivals = self.ranked
        share = self.probability(rivals[0]) / max(1 - self.probability(best), 1e-7) if rivals else 0.0
        return {"rival": math.log(1e-3 + share), "length": math.log(len(best) or 1)}

    def probability(self, text: str) -> float:
        """Return the model's own probability of `text`, averaged over its outputs."""
        weight = self.prior.get(_canonical(text), 1.0) if self.prior else 1.0
        return weight * sum(self._each(text)) / len(self.outputs)

    def chance(self, text: str) -> float:
        """Return the calibrated chance that the field says `text`. The other readings share what the best leaves."""
        if self.same_reading(self.ranked[0], text):
            return self.belief * self._best_chance
        share = self.probability(text) / max(1 - self.probability(self.ranked[0]), 1e-7)
        return self.belief * (1 - self._best_chance) * min(1.0, share)

    def character_chances(self, text: str) -> list[float]:
        """Return the calibrated chance of each character of `text`."""
        symbols, outputs = self._tracks(text)
        each = zip(*(ctc.symbol_probabilities(tracks, symbols) for tracks in outputs), strict=True)
        whole = self.chance(text) / (self.belief or 1)  # no part is less likely than the whole
        chances = (max(whole, self.calibration.chance(sum(votes) / len(votes))) for votes in each)
        return [chance for symbol, chance in zip(symbols, chances, strict=False) for _ in symbol]

    @cached_property
    def _best_chance(self) -> float:
        best, *rivals = self.ranked
        # The calibration has seen few cancelled values and lost points, so it may not talk those doubts down.
        grave = [one for one in rivals if CANCELLED in one or _canonical(one).replace(".", "") == best]
        return min(self.calibration.chance(self.probability(best), self.signs), 1 - sum(map(self.probability, grave)))

    def _each(self, text: str) -> list[float]:
        if text not in self._known:
            symbols, outputs = self._tracks(text)
            self._known[text] = [ctc.probability(tracks, symbols) for tracks in outputs] or [0.0]
        return self._known[text]

    @staticmethod
    def same_reading(one: str, other: str) -> bool:
        """Say whether two texts stand for the same value, as 12.5 and 12,5 do, and 1.234 and 1,234 need not."""
        return _canonical(one) == _canonical(other)

    def _tracks(self, text: str) -> tuple[list[str], list[ctc.Tracks]]:
        """Split `text` into labels, and take from each output the columns that spell it."""
        symbols = _splitter(self.labels).findall(text)
        if "".join(symbols) != text:
            return symbols, []
        columns = [0, *(self.labels.index(symbol) + 1 for symbol in symbols)]
        marks = [place for place, symbol in enumerate(symbols, 1) if symbol in (".", ",")]
        outputs: list[ctc.Tracks] = []
        for output in self.outputs:
            frames = output[:, columns]
            if marks and _either_mark_will_do(text):
                frames[:, marks] = output[:, [False, *(label in (".", ",") for label in self.labels)]].sum(1)[:, None]
            outputs.append(frames.T.tolist())
        return symbols, outputs


def _canonical(text: str) -> str:
    return text.replace(",", ".") if "," in text and _either_mark_will_do(text) else text


def _either_mark_will_do(text: str) -> bool:
    return not _MAY_MARK_THOUSANDS.search(text)


@cache
def _splitter(labels: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(labels, key=len, reverse=True))))
