"""What a classifier's scores say about it: accuracy, confusion, per-class rates, calibration and a paired test."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CONFIDENCE_LEVEL = 0.95
# Good classifiers put nearly every image above 0.9, so equal bins would hide all that matters in the last one.
CALIBRATION_EDGES = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999, 1.0)


class Interval(NamedTuple):
    """The range that holds a true share with 95% confidence."""

    low: float
    high: float


class ClassRates(NamedTuple):
    """One class against the rest. A rate whose denominator is zero is None."""

    images: int
    recall: float | None  # also called sensitivity
    miss_rate: float | None
    specificity: float | None
    fall_out: float | None
    precision: float | None
    false_discovery_rate: float | None
    negative_predictive_value: float | None
    false_omission_rate: float | None
    f1: float | None


class CalibrationBin(NamedTuple):
    """Images on which the model was about equally sure."""

    images: int
    confidence: float
    accuracy: float


class PairedTest(NamedTuple):
    """McNemar's exact test, on the images that only one of two models gets right."""

    only_first_right: int
    only_second_right: int
    p_value: float


@dataclass(frozen=True, eq=False)
class Scores:
    """A classifier's `probabilities` (images, labels) beside the `truth`, which indexes `labels`."""

    probabilities: NDArray[np.float32]
    truth: NDArray[np.int64]
    labels: tuple[str, ...]
    chance: Callable[[float], float] = float  # the model's calibration; the default changes nothing

    @cached_property
    def predicted(self) -> NDArray[np.int64]:
        """The most probable class of each image."""
        return np.asarray(self.probabilities.argmax(axis=1), dtype=np.int64)

    @cached_property
    def confidence(self) -> NDArray[np.float64]:
        """The chance that the model gives each of its predictions."""
        return np.array([self.chance(probability) for probability in self.probabilities.max(axis=1).tolist()])

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        """Whether each prediction is right."""
        return np.asarray(self.predicted == self.truth)

    @property
    def errors(self) -> int:
        """How many predictions are wrong."""
        return int((~self.right).sum())

    @property
    def accuracy(self) -> float:
        """The share of predictions that are right."""
        return float(self.right.mean())

    @property
    def recalls(self) -> dict[str, float]:
        """The accuracy on each class that has images."""
        return {label: rates.recall for label, rates in self.rates.items() if rates.recall is not None}

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the classes' recalls, in which a rare class counts as much as a common one."""
        return float(np.mean(list(self.recalls.values())))

    @property
    def interval(self) -> Interval:
        """The range of true accuracies that could have given this one."""
        return wilson_interval(int(self.right.sum()), len(self.truth))

    @property
    def loss(self) -> float:
        """The mean cross-entropy."""
        of_truth = self.probabilities[np.arange(len(self.truth)), self.truth]
        return float(-np.log(of_truth.clip(min=np.finfo(np.float32).tiny), dtype=np.float64).mean())

    @cached_property
    def confusion(self) -> NDArray[np.int64]:
        """Counts with the true class in rows and the predicted one in columns."""
        classes = len(self.labels)
        return np.bincount(self.truth * classes + self.predicted, minlength=classes**2).reshape(classes, classes)

    @property
    def rates(self) -> dict[str, ClassRates]:
        """Each label's rates."""
        return dict(zip(self.labels, class_rates(self.confusion), strict=True))

    @cached_property
    def calibration(self) -> list[CalibrationBin]:
        """Accuracy at each level of confidence that occurs."""
        level = np.digitize(self.confidence, CALIBRATION_EDGES[1:-1])
        members = (level == each for each in np.unique(level))
        return [
            CalibrationBin(int(inside.sum()), float(self.confidence[inside].mean()), float(self.right[inside].mean()))
            for inside in members
        ]

    @property
    def calibration_error(self) -> float:
        """The mean gap between confidence and accuracy, known as the expected calibration error."""
        return sum(part.images * abs(part.confidence - part.accuracy) for part in self.calibration) / len(self.truth)


def wilson_interval(successes: int, trials: int) -> Interval:
    """Return Wilson's score interval, which unlike the normal one stays honest near 100%."""
    from scipy.stats import binomtest  # Its import takes longer than a short training, which needs no interval.

    return Interval(*map(float, binomtest(successes, trials).proportion_ci(CONFIDENCE_LEVEL, "wilson")))


def class_rates(confusion: NDArray[np.int64]) -> list[ClassRates]:
    """Return the rates of each class of a confusion matrix that has true classes in rows."""
    total = int(confusion.sum())
    rates = []
    for hits, present, called in np.column_stack([confusion.diagonal(), confusion.sum(1), confusion.sum(0)]).tolist():
        misses, false_alarms = present - hits, called - hits
        rejections = total - present - false_alarms
        rates.append(
            ClassRates(
                images=present,
                recall=_share(hits, present),
                miss_rate=_share(misses, present),
                specificity=_share(rejections, total - present),
                fall_out=_share(false_alarms, total - present),
                precision=_share(hits, called),
                false_discovery_rate=_share(false_alarms, called),
                negative_predictive_value=_share(rejections, total - called),
                false_omission_rate=_share(misses, total - called),
                f1=_share(2 * hits, present + called),
            )
        )
    return rates


def paired_test(first: Scores, second: Scores) -> PairedTest:
    """Return how likely so lopsided a split of the disagreements is, if two models are equally good."""
    from scipy.stats import binomtest

    only_first, only_second = int((first.right & ~second.right).sum()), int((second.right & ~first.right).sum())
    tosses = only_first + only_second
    return PairedTest(only_first, only_second, float(binomtest(only_first, tosses).pvalue) if tosses else 1.0)


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
