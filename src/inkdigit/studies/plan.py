"""What a study is: trials to train, and the tables and figures to make of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Literal

from inkdigit.core.errors import UsageError
from inkdigit.datasets import Dataset, load_dataset
from inkdigit.models.recipe import Protocol, Recipe

if TYPE_CHECKING:
    from inkdigit.studies.outputs import Output
    from inkdigit.studies.store import Store

Scale = Literal["quick", "full"]


@dataclass(frozen=True)
class Trial:
    """One cell of a grid. It is trained once for each seed."""

    model: str
    variant: str  # what else sets it apart: its training set, or its share of the training images
    recipe: Recipe
    seed: int = 0
    curve_points: int = 0  # how often to score the validation and test images while it trains
    profiled: bool = False  # whether the first seed also measures its model file
    on_request: bool = False  # not the paper's own, so it runs only when its model is named

    @property
    def name(self) -> str:
        """What its stored run is called."""
        return f"{self.model}_{self.variant}_seed{self.seed}"


@dataclass(frozen=True)
class Study:
    """A paper's grid and outputs."""

    citation: str
    trials: Callable[[Scale], Iterator[Trial]]
    outputs: Callable[[Store, Dataset], Iterator[Output]]
    quick_note: str  # how the quick scale differs from the paper
    quick_seeds: int = 1
    quick_images: tuple[int, int] | None = None  # the quick scale takes only so many training and test images
    shares_features: bool = False  # its runs share one extraction, so they take turns with every core


@dataclass(frozen=True)
class Plan:
    """All that makes the runs of one folder comparable. `settings` change every recipe, as `train --set` does."""

    study: str
    scale: Scale = "full"
    protocol: Protocol = "clean"
    settings: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        changes = "".join(f" --set {name}={value}" for name, value in self.settings.items())
        return f"{self.study} --scale {self.scale} --protocol {self.protocol}{changes}"


def select(study: Study, plan: Plan, models: Sequence[str], sets: Sequence[str], seeds: int | None) -> list[Trial]:
    """Return the trials of some models and training sets, or of all if none is named, for each of the first seeds."""
    grid = list(study.trials(plan.scale))
    _check_names("model", models, [trial.model for trial in grid])
    grid = [trial for trial in grid if trial.model in models or not (models or trial.on_request)]
    _check_names("training set", sets, [trial.recipe.augment for trial in grid])
    grid = [trial for trial in grid if not sets or trial.recipe.augment in sets]
    if seeds is None:
        seeds = study.quick_seeds if plan.scale == "quick" else 5
    grid = [replace(trial, recipe=trial.recipe.with_settings(**plan.settings)) for trial in grid]
    return [replace(trial, seed=seed) for trial in grid for seed in range(seeds)]


@cache
def study_data(images: tuple[int, int] | None) -> Dataset:
    """Return MNIST, or an even sample of so many of its training and test images."""
    mnist = load_dataset("mnist")
    if images is None:
        return mnist
    train, test = (
        split.hold_out(1 - n / len(split))[0] for split, n in zip((mnist.train, mnist.test), images, strict=True)
    )
    return Dataset("mnist sample", mnist.classes, train, test)


def _check_names(kind: str, asked: Sequence[str], known: list[str]) -> None:
    if unknown := [name for name in asked if name not in known]:
        raise UsageError(f"this grid has no {kind} {unknown[0]!r}; choose from {', '.join(dict.fromkeys(known))}")
