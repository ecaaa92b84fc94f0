"""A run, and what comes of it."""

import math
import platform
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

import inkdigit
from inkdigit.core.calibration import Calibration
from inkdigit.core.errors import UsageError
from inkdigit.core.files import write_atomically
from inkdigit.core.model_file import Model, ModelInfo, serialise
from inkdigit.datasets import Dataset, Split
from inkdigit.datasets.frames import as_frames
from inkdigit.datasets.leaks import recorded
from inkdigit.evaluation.evaluate import open_classifier, predict
from inkdigit.evaluation.metrics import Scores
from inkdigit.models.custom.adapter import own_module
from inkdigit.models.recipe import Curves, Fitted, Protocol, Recipe

if TYPE_CHECKING:
    import onnx


@dataclass(frozen=True)
class Run:
    """A recipe and a seed. `snapshots` are shares of the budget, such as 0.5, at which a model is kept too."""

    recipe: Recipe
    seed: int = 0
    snapshots: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.seed, Integral) or not 0 <= int(self.seed) < 2**32:
            raise UsageError(f"a seed is a whole number from 0 to {2**32 - 1}, not {self.seed!r}")
        if not all(0 < share <= 1 for share in self.snapshots):
            raise UsageError("a snapshot is a share of the budget, above 0 and at most 1")
        object.__setattr__(self, "seed", int(self.seed))  # NumPy's integers overflow in hashes and are not JSON


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trained:
    """A trained classifier. Its scores and its model file are made when they are first asked for."""

    run: Run
    fitted: Fitted
    data: Dataset
    train: Split
    validation: Split
    protocol: Protocol
    device: torch.device
    steps: int | None = None
    snapshots: tuple["Trained", ...] = ()

    def __repr__(self) -> str:
        return f"<Trained {self.run.recipe.name} on {self.data.name}, seed {self.run.seed}>"

    @property
    def train_seconds(self) -> float:
        """Time to build and train the model, with augmentation. Stacked runs each get an equal share."""
        return self.fitted.train_seconds

    @property
    def setup_seconds(self) -> float:
        """Time to compile and prepare."""
        return self.fitted.setup_seconds

    @property
    def samples_seen(self) -> int:
        """Training samples, with each repeat counted."""
        return self.fitted.samples_seen

    @property
    def curves(self) -> Curves:
        """Lists of equal length, such as `step`, `epoch` and `train_loss`."""
        return self.fitted.curves

    @cached_property
    def validation_scores(self) -> NDArray[np.float32]:
        """Class probabilities of the validation images."""
        return self._scores(self.validation.images)

    @cached_property
    def test_scores(self) -> NDArray[np.float32]:
        """Class probabilities of the test images."""
        return self._scores(self.data.test.images)

    @property
    def validation_accuracy(self) -> float | None:
        """From 0 to 1, or None if no images were held out."""
        return accuracy(self.validation_scores, self.validation)

    @property
    def test_accuracy(self) -> float | None:
        """From 0 to 1, or None if the data has no test images."""
        return accuracy(self.test_scores, self.data.test)

    @property
    def module(self) -> torch.nn.Module:
        """The trained network, on the CPU and in eval mode. Your own module comes back as its own class."""
        if self.fitted.network is None:
            raise UsageError(f"{self.run.recipe.name} is not a PyTorch network")
        return own_module(self.fitted.network)

    def predict(self, images: ArrayLike) -> NDArray[np.float32]:
        """Return class probabilities (N, classes) for pictures of any size, scale and polarity."""
        array = np.asarray(images)
        return self._scores(as_frames(array) if array.size else array)

    def write_curves(self, path: str | Path) -> None:
        """Write the curves as CSV, with a row for each point."""
        rows = [self.curves, *zip(*self.curves.values(), strict=True)]
        write_atomically(Path(path), "".join(",".join(map(str, row)) + "\n" for row in rows))

    def _scores(self, images: NDArray[np.uint8]) -> NDArray[np.float32]:
        if not len(images):
            return np.zeros((0, len(self.data.classes)), np.float32)
        if self.fitted.predict:
            return self.fitted.predict(images)
        uncalibrated = Model(serialise(self._graph, ModelInfo("classifier", self.data.classes)))
        return predict(uncalibrated, images)[0]

    @cached_property
    def model(self) -> bytes:
        """The content of the model file."""
        origin = self._facts() | {"settings": self.run.recipe.settings(), "curves": self.curves} | recorded(self.data)
        if init := getattr(self.run.recipe, "init", None):
            origin["started_from"] = open_classifier(init, threads=1).info.origin | {"curves": {}}
        info = ModelInfo(
            "classifier", self.data.classes, self.fitted.preprocessing, self._calibration(), _plain(origin)
        )
        return serialise(self._graph, info)

    def save(self, path: str | Path) -> None:
        """Write the model file atomically, replacing any file at `path`."""
        write_atomically(Path(path), self.model)

    def summary(self) -> dict[str, Any]:
        """Return the run and its results as plain JSON values."""
        scores = {"validation_accuracy": self.validation_accuracy, "test_accuracy": self.test_accuracy}
        test = Scores(self.test_scores, self.data.test.labels, self.data.classes) if len(self.data.test) else None
        scores["test_balanced_accuracy"] = test.balanced_accuracy if test else None
        summary: dict[str, Any] = _plain(scores | self._facts() | {"setup_seconds": self.setup_seconds})
        return summary

    @cached_property
    def _graph(self) -> "onnx.ModelProto | bytes":
        return self.fitted.graph()

    def _calibration(self) -> dict[str, float]:
        """Return what turns the top probability into the chance of being right, for `inkdigit read`."""
        if not len(self.validation):
            return {}
        scores = self.validation_scores
        return Calibration().refitted(scores.max(1), scores.argmax(1) == self.validation.labels).to_dict()

    def _facts(self) -> dict[str, Any]:
        return {
            "recipe": self.run.recipe.name,
            "augment": self.run.recipe.augmentation().name,
            "seed": self.run.seed,
            "protocol": self.protocol,
            "data": self.data.name,
            "western_digits": self.data.western_digits,
            "data_fingerprint": self.data.train.fingerprint,
            "train_images": len(self.train),
            "validation_images": len(self.validation),
            "test_images": len(self.data.test),
            "steps": self.steps,
            "samples_seen": self.samples_seen,
            "train_seconds": self.train_seconds,
            "device": torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "cpu",
            "versions": {
                "inkdigit": inkdigit.__version__,
                "torch": torch.__version__,
                "python": platform.python_version(),
            },
        } | self.fitted.details


def accuracy(scores: NDArray[np.float32], split: Split) -> float | None:
    """Return the share of `split` whose highest score is right, or None if it is empty."""
    return float(np.mean(scores.argmax(1) == split.labels)) if len(split) else None


def _plain(value: Any) -> Any:
    """Return `value` as strict JSON holds it, which has no paths and no NaN."""
    if isinstance(value, dict):
        return {name: _plain(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
