"""What a study is: trials to train, and the tables and figures to make of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from inkdigit.core.errors import UsageError
from inkdigit.datasets import Dataset
from inkdigit.studies.outputs import Output
from inkdigit.studies.plan import Plan, Trial
from inkdigit.studies.store import RunStore


@dataclass(frozen=True)
class Study:
    """A grid and its outputs."""

    title: str
    trials: Callable[[Plan], Iterator[Trial]]
    outputs: Callable[[RunStore, Dataset], Iterator[Output]]
    seeds: int = 5
    fixed: frozenset[str] = frozenset({"augment", "fraction", "mode", "scaling"})  # settings that the grid varies
    quick_note: str = ""  # how the quick scale differs from the paper, if there is one
    quick_seeds: int = 1
    quick_images: tuple[int, int] | None = None  # the quick scale takes only so many training and test images
    shares_features: bool = False  # its runs share one extraction, so they take turns with every core


def select(study: Study, plan: Plan, models: Sequence[str], sets: Sequence[str], seeds: int | None) -> list[Trial]:
    """Return the trials of some models and training sets, or of all if none is named, for each of the first seeds."""
    if fixed := plan.settings.keys() & study.fixed:
        raise UsageError(f"the grid itself sets {min(fixed)}; narrow it with --model or --augment")
    if plan.scale == "quick" and not study.quick_note:
        raise UsageError("only the papers' studies have a quick scale; shorten yours with --set steps=100")
    grid = list(study.trials(plan))
    _check_names("model", models, [trial.model for trial in grid])
    grid = [trial for trial in grid if trial.model in models or not (models or trial.on_request)]
    _check_names("training set", sets, [trial.recipe.augmentation().name for trial in grid])
    grid = [trial for trial in grid if not sets or trial.recipe.augmentation().name in sets]
    if seeds is None:
        seeds = study.quick_seeds if plan.scale == "quick" else study.seeds
    grid = [replace(trial, recipe=trial.recipe.with_settings(**plan.settings)) for trial in grid]
    return [replace(trial, seed=seed) for trial in grid for seed in range(seeds)]


def _check_names(kind: str, asked: Sequence[str], known: list[str]) -> None:
    if unknown := [name for name in asked if name not in known]:
        raise UsageError(f"this grid has no {kind} {unknown[0]!r}; choose from {', '.join(dict.fromkeys(known))}")
