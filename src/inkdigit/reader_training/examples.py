"""A user's labelled crops: loading them, completing their labels, varying them and scoring a reader on them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from inkdigit.core.calibration import Signs
from inkdigit.core.errors import InkdigitError
from inkdigit.core.images import Grey, load_page
from inkdigit.core.tables import labelled_files
from inkdigit.reader_training.samples import LONGEST_LABEL
from inkdigit.reading.framing import FIELD_HEIGHT_PX, dark_on_light, resized
from inkdigit.reading.recognition.alphabet import DIGITS, FRACTIONS, MARKS, NOT_A_DIGIT
from inkdigit.reading.recognition.decoding import best_readings
from inkdigit.reading.recognition.evidence import Evidence
from inkdigit.reading.recognition.notation import spelt
from inkdigit.reading.recognition.recogniser import Recogniser
from inkdigit.reading.rules import Rules

MAX_EXAMPLES = 100_000
_SYMBOLS = MARKS + FRACTIONS + NOT_A_DIGIT  # that a label may hold beside digits
_UNREAD = re.compile(r"\?+")  # one ? stands for a whole run
_MARK = re.compile(f"[{re.escape(MARKS)}]")


class Example(NamedTuple):
    """A crop, dark on light, and its label."""

    picture: Grey
    label: str


@dataclass(frozen=True)
class Convention:
    """What a folder's labels leave out. Training on such labels as they stand would teach the reader to lose it."""

    omits_marks: bool
    omits_leading_zeros: bool

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Convention":
        labels = [example.label for example in examples]
        return cls(not any(map(_MARK.search, labels)), not any(re.match(r"0\d", label) for label in labels))

    def matches(self, text: str, label: str) -> bool:
        """Say whether a reading agrees with a label, as far as the label goes."""
        if self.omits_marks:
            text = _MARK.sub("", text)
        if self.omits_leading_zeros:
            text = re.sub(r"^0+(?=\d)", "", text)
        return Evidence.same_reading(*(_UNREAD.sub("?", reading) for reading in (text, label)))

    def completed(self, label: str, evidence: Evidence) -> str:
        """Return the label with the marks and zeros put back that the reader sees in the picture."""
        if self.matches(spelt(evidence.text).text, label):
            return evidence.text if len(evidence.text) <= LONGEST_LABEL else label
        between = f"{_MARK.pattern}?" if self.omits_marks else ""
        zeros = "0*" if self.omits_leading_zeros else ""
        pattern = between + zeros + between.join(map(re.escape, label))
        fitting = best_readings(evidence, Rules(pattern=pattern), 1) if label else []
        return next((text for text in fitting if len(text) <= LONGEST_LABEL), label)


def load_examples(folder: Path) -> list[Example]:
    """Load a labelled folder of cropped fields."""
    listed = labelled_files(folder)
    if len(listed) > MAX_EXAMPLES:
        raise InkdigitError(f"{folder} has {len(listed):,} pictures; the limit is {MAX_EXAMPLES:,}")
    examples = []
    for file, written in listed:
        label = _UNREAD.sub(NOT_A_DIGIT, "".join(written.split()))
        if len(label) > LONGEST_LABEL or not set(label) <= set(DIGITS + _SYMBOLS):
            allowed = f"at most {LONGEST_LABEL} of 0-9 {' '.join(_SYMBOLS)}"
            raise InkdigitError(f"{file.name} is labelled {written!r}, but a label is {allowed}")
        grey = dark_on_light(load_page(file))
        scale = min(1.0, 3 * FIELD_HEIGHT_PX / len(grey))
        examples.append(Example(resized(grey, max(1, round(scale * grey.shape[1])), round(scale * len(grey))), label))
    return examples


class ReadingScores(NamedTuple):
    """For each example: the raw probability of its reading, whether that is right, and its signs of doubt."""

    probabilities: list[float]
    right: list[bool]
    signs: list[Signs]


def score(recogniser: Recogniser, examples: Sequence[Example], convention: Convention) -> ReadingScores:
    """Read the examples, and compare by value. A label can vouch only for the kinds of symbol that it may hold."""
    scores = ReadingScores([], [], [])
    for picture, label in examples:
        evidence = recogniser.examine(picture)
        if convention.omits_marks:
            evidence = evidence.without(MARKS)
        text, _, objection = spelt(evidence.ranked[0])
        scores.probabilities.append(evidence.probability(evidence.ranked[0]))
        scores.right.append(convention.matches(text.removesuffix("-") if objection else text, label))
        scores.signs.append(evidence.signs)
    return scores
