"""Trains trials through the one loop: in this process, in a local pool or on a cluster's worker."""

import threading
from collections import defaultdict
from collections.abc import Generator, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import torch

from inkdigit.core.progress import Progress
from inkdigit.evaluation.anatomy import dissect
from inkdigit.evaluation.evaluate import BATCH, open_classifier, predict
from inkdigit.models.optimisers import Constant
from inkdigit.models.recipe import NetworkRecipe
from inkdigit.studies.grids import Selection, load_grid
from inkdigit.studies.plan import Trial
from inkdigit.studies.store import Finished, RunRecord
from inkdigit.training.devices import find_device
from inkdigit.training.runs import Run, Trained, train_runs

# A worker with several threads trains as many runs at once on the CPU, but its runs take turns on a GPU.
_CARD = threading.Lock()
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Training:
    """One training, and the trials that it serves: those with shorter budgets first."""

    trials: tuple[Trial, ...]
    run: Run

    @property
    def names(self) -> list[str]:
        """Those of its trials."""
        return [trial.name for trial in self.trials]


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    """What a worker needs beside its trainings. Only `checkpoints` touches its disk."""

    grid: Selection
    device: str
    checkpoints: Path | None
    keep_models: bool


def plan_trainings(trials: Iterable[Trial]) -> list[Training]:
    """Join trials that differ only in epochs: at a constant rate, the shorter is a stop on the way to the longer."""
    joined: dict[object, list[tuple[float, Trial]]] = defaultdict(list)
    for trial in trials:
        recipe = trial.recipe
        if isinstance(recipe, NetworkRecipe) and isinstance(recipe.schedule, Constant) and recipe.steps is None:
            key = (replace(recipe, name="", summary="", epochs=1), trial.seed, trial.curve_points)
            joined[key].append((recipe.epochs or 0, trial))
        else:
            joined[trial.name].append((1, trial))
    trainings = []
    for group in joined.values():
        budgets, members = zip(*sorted(group, key=lambda pair: pair[0]), strict=True)
        shares = tuple(budget / budgets[-1] for budget in budgets[:-1])
        trainings.append(Training(members, Run(members[-1].recipe, members[-1].seed, shares)))
    return trainings


def train(
    trainings: Iterable[Training], options: WorkerOptions, progress: Progress | None = None
) -> Generator[Finished]:
    """Yield each trial as it ends. The loop gets them together, so on a GPU it stacks those that it can."""
    for curve_points, group in groupby(trainings, key=lambda training: training.trials[0].curve_points):
        by_run = {id(training.run): training for training in group}
        diverged: list[Run] = []
        results = train_runs(
            [training.run for training in by_run.values()],
            load_grid(options.grid).data,
            protocol=options.grid.plan.protocol,
            device=options.device,
            checkpoints=options.checkpoints,
            progress=progress,
            curve_points=curve_points,
            on_diverged=diverged.append,
        )
        for trained in results:
            for trial, stage in zip(by_run[id(trained.run)].trials, (*trained.snapshots, trained), strict=True):
                yield _finished(trial, replace(stage, run=Run(trial.recipe, trial.seed)), options.keep_models)
        for trial in (trial for run in diverged for trial in by_run[id(run)].trials):
            yield Finished(_record(trial, {"diverged": True}), {}, None)


def train_on_one_core(names: list[str], options: WorkerOptions, progress: Progress | None = None) -> list[Finished]:
    """The task of a worker's thread. One core also makes a result the same however many workers there are."""
    with _LOADING:
        trainings = plan_trainings(trial for trial in load_grid(options.grid).trials if trial.name in names)
    torch.get_num_threads()  # A thread's first call sets it up with the process's count, which would undo the next.
    torch.set_num_threads(1)
    with _CARD if find_device(options.device).type == "cuda" else nullcontext():
        return list(train(trainings, options, progress))


def _record(trial: Trial, facts: dict[str, Any]) -> RunRecord:
    facts = facts | {"settings": trial.recipe.settings(), "identity": trial.identity}
    return RunRecord(trial.name, trial.model, trial.variant, trial.seed, facts)


def _finished(trial: Trial, trained: Trained, keep_model: bool) -> Finished:
    facts = trained.summary() | {"curves": trained.curves}
    arrays = {"validation": trained.validation_scores, "test": trained.test_scores}
    if trial.profiled and trial.seed == 0:
        anatomy = dissect(trained.model)
        _, seconds_per_image = predict(open_classifier(trained.model, threads=1), trained.data.test.images[: 3 * BATCH])
        arrays["filters"] = anatomy.filters
        facts |= {
            "seconds_per_image": seconds_per_image,
            "weight_bytes": anatomy.weight_bytes,
            "activation_bytes": anatomy.activation_bytes,
        }
    return Finished(_record(trial, facts), arrays, trained.model if keep_model else None)
