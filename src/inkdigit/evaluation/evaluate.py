"""Runs classifiers on labelled images, and gathers the results as plain data."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.calibration import Calibration
from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.model_file import ForeignModelError, Model, ModelInfo
from inkdigit.core.progress import Progress
from inkdigit.datasets import DataSource, Split, load_test_set
from inkdigit.evaluation.metrics import PairedTest, Scores, paired_test
from inkdigit.evaluation.plain import PixelRange, PlainClassifier

Source = Path | str | bytes
BATCH = 64  # quickest for the small networks, and under 1 GB for a pretrained one at 224 pixels


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One model on one set of images."""

    name: str
    source: Source
    info: ModelInfo
    scores: Scores
    seconds_per_image: float

    def to_dict(self) -> dict[str, Any]:
        """Return plain data that `json.dumps` takes."""
        scores = self.scores
        return {
            "model": self.name,
            "test_accuracy": scores.accuracy,
            "balanced_accuracy": scores.balanced_accuracy,
            "interval": list(scores.interval),
            "errors": scores.errors,
            "loss": scores.loss,
            "calibration_error": scores.calibration_error,
            "seconds_per_image": self.seconds_per_image,
            "confusion": scores.confusion.tolist(),
            "classes": {label: rates._asdict() for label, rates in scores.rates.items()},
        }


@dataclass(frozen=True, eq=False)
class Comparison:
    """One or more models on the same test images."""

    data: str
    test: Split
    evaluations: tuple[Evaluation, ...]

    def pairs(self) -> Iterator[tuple[Evaluation, Evaluation, PairedTest]]:
        """Yield every two models, with the test of whether they differ."""
        for first, second in combinations(self.evaluations, 2):
            yield first, second, paired_test(first.scores, second.scores)

    def to_dict(self) -> dict[str, Any]:
        """Return plain data: the first model's figures at the top level, and every model's under `models`."""
        models = [evaluation.to_dict() for evaluation in self.evaluations]
        return {
            "data": self.data,
            "images": len(self.test),
            "labels": list(self.evaluations[0].scores.labels),
            **models[0],
            "models": models,
            "paired_tests": [{"first": a.name, "second": b.name, **test._asdict()} for a, b, test in self.pairs()],
        }


def evaluate(
    models: Source | Sequence[Source],
    data: DataSource = "mnist",
    progress: Progress = lambda *_: None,
    *,
    scale: PixelRange | None = None,
) -> Comparison:
    """Score model files, or their bytes, on the test images of `data`. Classes are matched by name.

    Images that a model was trained on are left out. `scale` says what pixels a plain ONNX classifier from elsewhere
    takes; without it, the usual scales are tried on training images.
    """
    sources = [models] if isinstance(models, Source) else list(models)
    if not sources:
        raise UsageError("name at least one model file")
    opened = [_open_any(source, data, scale) for source in sources]
    names = _names(sources)
    data = load_test_set(data, [model.info.origin for model in opened])
    if not len(data.test):
        raise InkdigitError(f"{data.name} has no test images")
    present = [data.classes[label] for label in np.unique(data.test.labels)]
    for name, model in zip(names, opened, strict=True):
        if unknown := [label for label in present if label not in model.info.labels]:
            raise InkdigitError(f"{data.name} has a class {unknown[0]!r}, which {name} was not trained on")
    labels = tuple(dict.fromkeys(label for model in opened for label in model.info.labels))
    column = {label: place for place, label in enumerate(labels)}
    test = Split(data.test.images, np.array([column.get(label, -1) for label in data.classes])[data.test.labels])

    evaluations = []
    for name, source, model in zip(names, sources, opened, strict=True):
        probabilities = np.zeros((len(test), len(labels)), np.float32)
        own, seconds_per_image = predict(model, test.images, partial(progress, name))
        probabilities[:, [column[label] for label in model.info.labels]] = own
        scores = Scores(probabilities, test.labels, labels, Calibration.of(model).chance)
        evaluations.append(Evaluation(name, source, model.info, scores, seconds_per_image))
    return Comparison(data.name, test, tuple(evaluations))


def _open_any(source: Source, data: DataSource, scale: PixelRange | None) -> Model:
    try:
        return open_classifier(source)
    except ForeignModelError:
        return PlainClassifier(source, data, scale)


def open_classifier(source: Source, threads: int = 0) -> Model:
    """Open a model file, and refuse one that does not classify single images."""
    model = Model(source, threads)
    if model.info.kind != "classifier":
        raise InkdigitError(f"{model.name} is a {model.info.kind} for `inkdigit read`, not a classifier")
    return model


def predict(
    model: Model, images: NDArray[np.uint8], progress: Callable[[int, int], None] = lambda *_: None
) -> tuple[NDArray[np.float32], float]:
    """Return the probabilities (images, labels), and the median batch's seconds for one image."""
    batches, seconds_per_image = [], []
    for start in range(0, len(images), BATCH):
        batch = images[start : start + BATCH]
        started = time.perf_counter()
        batches.append(model.run(batch.astype(np.float32))[0])
        seconds_per_image.append((time.perf_counter() - started) / len(batch))
        progress(start + len(batch), len(images))
    probabilities = np.concatenate(batches)
    if probabilities.shape != (len(images), len(model.info.labels)) or not np.isfinite(probabilities).all():
        raise InkdigitError(f"{model.name} does not give a probability for each of its classes; train it again")
    return probabilities, float(np.median(seconds_per_image))


def _names(sources: Sequence[Source]) -> list[str]:
    """Return file names, or paths where the names alone would not tell the models apart."""
    paths = [Path(f"model {at + 1}" if isinstance(each, bytes) else each) for at, each in enumerate(sources)]
    names = [path.name for path in paths]
    return names if len(set(names)) == len(names) else [str(path) for path in paths]
