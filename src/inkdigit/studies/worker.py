"""Trains trials through the one loop: in this process, in a local pool or on a cluster's worker."""

import threading
from collections import defaultdict
from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import torch

from inkdigit.core.progress import Progress
from inkdigit.evaluation.anatomy import dissect
from inkdigit.evaluation.evaluate import BATCH, open_classifier, predict
from inkdigit.models.optimisers import Constant
from inkdigit.models.recipe import NetworkRecipe, Protocol
from inkdigit.studies.plan import Trial, study_data
from inkdigit.studies.store import Finished, Record
from inkdigit.training.runs import Run, Trained, train_runs

# PyTorch's thread count and random state belong to the process, so a worker with several threads trains one at a time.
_TURN = threading.Lock()


@dataclass(frozen=True)
class Training:
    """One training, and the trials that it serves: those with shorter budgets first."""

    trials: tuple[Trial, ...]
    run: Run


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    """What a worker needs beside its trainings. Only `checkpoints` touches its disk."""

    protocol: Protocol
    images: tuple[int, int] | None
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
            joined[trial].append((1, trial))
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
        for trained in train_runs(
            [training.run for training in by_run.values()],
            study_data(options.images),
            protocol=options.protocol,
            device=options.device,
            checkpoints=options.checkpoints,
            progress=progress,
            curve_points=curve_points,
        ):
            for trial, stage in zip(by_run[id(trained.run)].trials, (*trained.snapshots, trained), strict=True):
                yield _finished(trial, replace(stage, run=Run(trial.recipe, trial.seed)), options.keep_models)


def train_on_one_core(
    trainings: list[Training], options: WorkerOptions, progress: Progress | None = None
) -> list[Finished]:
    """The task of a pool's worker. One thread also makes a result the same however many workers there are."""
    with _TURN:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            return list(train(trainings, options, progress))
        finally:
            torch.set_num_threads(threads)


def _finished(trial: Trial, trained: Trained, keep_model: bool) -> Finished:
    facts = trained.summary() | {"settings": trial.recipe.settings(), "curves": trained.curves}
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
    record = Record(trial.name, trial.model, trial.variant, trial.seed, facts)
    return Finished(record, arrays, trained.model if keep_model else None)
