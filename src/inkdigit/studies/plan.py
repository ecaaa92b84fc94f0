"""What a study trains: its trials, its plan and its data."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

from inkdigit.datasets import Dataset, load_dataset
from inkdigit.models.recipe import Protocol, Recipe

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
    identity: str = ""  # what else shapes its runs, and may change: a stored run counts only if it has the same

    @property
    def name(self) -> str:
        """What its stored run is called."""
        return f"{self.model}_{self.variant}_seed{self.seed}"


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


@cache
def study_data(images: tuple[int, int] | None) -> Dataset:
    """Return MNIST, or an even sample of so many of its training and test images."""
    mnist = load_dataset("mnist")
    if images is None:
        return mnist
    train, test = (
        split.hold_out(1 - n / len(split))[0] for split, n in zip((mnist.train, mnist.test), images, strict=True)
    )
    return replace(mnist, name="mnist sample", train=train, test=test)
