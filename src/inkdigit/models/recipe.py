"""Recipes: everything about a training run but its data and its seed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from inkdigit.augment import Augmentation, named
from inkdigit.core.errors import UsageError
from inkdigit.core.progress import Progress
from inkdigit.datasets import Dataset, Split
from inkdigit.models.optimisers import Constant, Optimiser, Schedule
from inkdigit.models.settings import changed, flatten

if TYPE_CHECKING:
    import onnx
    import torch

# `clean` holds validation images out of the training set. `paper` repeats the published procedure.
Protocol = Literal["clean", "paper"]
Curves = dict[str, list[float]]
MAX_BATCH = 65_536


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What all recipes share. Each is either a `NetworkRecipe` or a `DirectRecipe`."""

    name: str
    summary: str
    augment: str | Augmentation = "original"  # a set's name, or a set of your own
    elastic: str = "rescaled"  # how the set's elastic warps are read, if it has any
    keep_aspect: bool = False  # a centered set fits the ink to the frame, and does not stretch it
    center_first: bool = False  # a centered set is centered before it is warped, and not after
    validation_share: float = 1 / 12  # 5,000 of MNIST's 60,000

    def __post_init__(self) -> None:
        if not 0 <= self.validation_share < 1:
            raise UsageError("validation_share must be at least 0 and below 1")
        self.augmentation()

    def augmentation(self) -> Augmentation:
        """Return the training set that `augment` and the settings after it describe."""
        chosen = named(self.augment, self.elastic) if isinstance(self.augment, str) else self.augment
        changes: dict[str, Any] = {name: True for name in ("keep_aspect", "center_first") if getattr(self, name)}
        return replace(chosen, **changes) if chosen.centered else chosen

    def settings(self) -> dict[str, Any]:
        """Return every setting by its name, those of the network, optimiser and schedule included."""
        settings = {name: value for name, value in flatten(self).items() if name not in ("name", "summary")}
        return settings | {"augment": self.augmentation().name}

    def with_settings(self, **settings: Any) -> Self:
        """Return a copy with some of `settings()` changed. Text is converted: `hidden="1000"` is `hidden=1000`."""
        if unknown := settings.keys() - self.settings().keys():
            raise UsageError(f"{self.name} has no setting {min(unknown)!r}; it has {', '.join(self.settings())}")
        return changed(self, settings)

    def split(self, data: Dataset, protocol: Protocol) -> tuple[Split, Split]:
        """Return the training and validation images. By default the `paper` protocol holds none out."""
        if data.validation is not None:
            return data.train, data.validation
        return data.train.hold_out(self.validation_share if protocol == "clean" else 0)


class Architecture(ABC):
    """The sizes and options of a network, as a frozen dataclass."""

    @abstractmethod
    def build(self, side_px: int, class_count: int) -> torch.nn.Module:
        """Return a new network from pixels (N, 1, side, side), 0 to 255, to logits (N, classes)."""


class BuiltIn(Architecture):
    """A network whose outputs and export the package's tests check, so that a run need not."""


@dataclass(frozen=True, kw_only=True)
class NetworkRecipe(Recipe):
    """A network trained on batches by gradient descent, under batch-mean cross-entropy."""

    network: Architecture
    optimiser: Optimiser
    schedule: Schedule = field(default_factory=Constant)
    batch_size: int
    steps: int | None = None  # when given, `epochs` is ignored
    epochs: float | None = None  # passes over the augmented set
    epoch_size: int | None = None  # a fixed number of samples an epoch, whatever the size of the set
    min_steps: int = 1  # keeps a budget in epochs from being too short on a small data set
    label_smoothing: float = 0.0
    # Above 0, the trained model is a moving average of the weights and buffers, with this decay a step.
    average_decay: float = 0.0
    # How much an image of each class counts in the loss. `balanced` gives every class the same total.
    class_weights: Literal["equal", "balanced"] | tuple[float, ...] = "equal"
    init: str | None = None  # a model file whose weights the run starts from

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steps is None and self.epochs is None:
            raise UsageError(f"{self.name} needs steps or epochs")
        for name in ("batch_size", "steps", "epochs", "epoch_size", "min_steps"):
            if getattr(self, name) is not None and not getattr(self, name) > 0:
                raise UsageError(f"{name} must be above 0")
        if self.batch_size > MAX_BATCH:
            raise UsageError(f"batch_size is over the limit of {MAX_BATCH:,}")
        for name in ("label_smoothing", "average_decay"):
            if not 0 <= getattr(self, name) < 1:
                raise UsageError(f"{name} must be at least 0 and below 1")

    def with_settings(self, **settings: Any) -> Self:
        """Return a copy with some of `settings()` changed. A budget in epochs replaces one in steps."""
        return super().with_settings(**({"steps": None, "min_steps": 1} if "epochs" in settings else {}) | settings)

    def loss_weights(self, labels: NDArray[np.int64], class_count: int) -> NDArray[np.float32]:
        """Return each class's weight in the loss, scaled so that the mean over the training `labels` is 1."""
        counts = np.bincount(labels, minlength=class_count)
        rules = {"equal": np.ones(class_count), "balanced": 1 / np.maximum(counts, 1)}
        weights = rules[self.class_weights] if isinstance(self.class_weights, str) else np.array(self.class_weights)
        if len(weights) != class_count or not weights @ counts:
            raise UsageError(f"class_weights needs a weight for each of the {class_count} classes, not all of them 0")
        return np.asarray(weights * len(labels) / (weights @ counts), np.float32)

    def total_steps(self, set_size: int) -> int:
        """Return the length of a run on an augmented set of `set_size` images."""
        if self.steps is not None:
            return self.steps
        return max(self.min_steps, round((self.epochs or 0) * (self.epoch_size or set_size) / self.batch_size))


@dataclass(frozen=True, kw_only=True)
class FitInputs:
    """What a `DirectRecipe` learns from. It may score `data.test` for a curve, and must choose nothing by it."""

    data: Dataset
    train: Split
    validation: Split
    protocol: Protocol
    seed: int
    device: torch.device
    progress: Progress


@dataclass(frozen=True, kw_only=True)
class Fitted:
    """A trained classifier before it is scored and stored."""

    # Builds the graph from `pixels` (N, 28, 28) to `probabilities`. A study that only needs scores never calls it.
    graph: Callable[[], onnx.ModelProto | bytes]
    samples_seen: int
    train_seconds: float
    setup_seconds: float = 0.0
    curves: Curves = field(default_factory=dict)
    preprocessing: dict[str, Any] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)  # plain JSON values, stored with the model's origin
    # Images to probabilities, where there is a quicker way than running `graph` on the CPU.
    predict: Callable[[NDArray[np.uint8]], NDArray[np.float32]] | None = None
    network: torch.nn.Module | None = None  # from pixels to logits, if it is a PyTorch network


@dataclass(frozen=True, kw_only=True)
class DirectRecipe(Recipe, ABC):
    """A system with a solver of its own, such as an SVM, in place of steps on batches."""

    @abstractmethod
    def fit(self, inputs: FitInputs) -> Fitted:
        """Train one classifier."""
