"""Runs what a study's folder still lacks, and writes its tables and figures."""

import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import torch

from inkdigit.core.errors import UsageError
from inkdigit.core.pool import Pool, open_pool, usable_cores
from inkdigit.core.progress import Progress
from inkdigit.datasets import Dataset
from inkdigit.models.recipe import NetworkRecipe
from inkdigit.studies.grids import STUDIES, Selection, load_grid
from inkdigit.studies.outputs import ReportTable, write_outputs
from inkdigit.studies.plan import Plan
from inkdigit.studies.store import Finished, RunRecord, RunStore
from inkdigit.studies.worker import Training, WorkerOptions, plan_trainings, train, train_on_one_core
from inkdigit.training.devices import find_device

# On Windows, Ctrl-C does not end a wait, and is only noticed after it.
WAIT_SECONDS = 0.25


class StudyProgress(NamedTuple):
    """How far a study has got."""

    record: RunRecord | None  # the run that has just been stored, or None at the start
    done: int
    total: int
    seconds_left: float | None  # None until a whole training has ended


def run_study(
    plan: Plan,
    folder: Path | str,
    *,
    models: Sequence[str] = (),
    sets: Sequence[str] = (),
    seeds: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    cluster: str | None = None,
    keep_models: bool = False,
    on_step: Callable[[StudyProgress], None] = lambda _: None,
    progress: Progress | None = None,
) -> list[ReportTable]:
    """Train the runs that `folder` lacks, store each as it ends, and return the tables written from all that it holds.

    The plan names a paper's first author, or a TOML file with a study of your own.
    `models`, `sets` and `seeds` narrow the grid. `progress` hears only of work done in this process.
    """
    file = Path(plan.study).absolute() if plan.study.lower().endswith(".toml") else None
    plan = replace(plan, study=file.name) if file else plan
    images = STUDIES[plan.study].quick_images if plan.scale == "quick" and plan.study in STUDIES else None
    grid = Selection(plan, file, images, tuple(models), tuple(sets), seeds)
    study, trials, data = load_grid(grid)
    # A cluster's workers look for their own devices.
    on_gpu = device.startswith("cuda") if cluster else find_device(device).type != "cpu"
    store = RunStore(Path(folder), plan)
    if stale := [t.name for t in trials if t.name in store.records and store.records[t.name].identity != t.identity]:
        raise UsageError(
            f"{len(stale)} of the runs in {store.folder / 'runs'}, such as {stale[0]}, were trained with other code,"
            " data or settings; delete them, or choose another folder"
        )
    options = WorkerOptions(
        grid=grid, device=device, checkpoints=None if cluster else store.folder / "checkpoints", keep_models=keep_models
    )
    trainings = plan_trainings(trial for trial in trials if trial.name not in store.records)
    workers = min(workers or usable_cores(), len(trainings))
    if not trainings or (not cluster and (on_gpu or study.shares_features)):
        results = train(trainings, options, progress)
    elif not cluster and workers == 1:
        results = _in_turn(trainings, options, progress)
    else:
        results = _pooled(trainings, options, cluster, workers, stacked=on_gpu)

    forecast = _Forecast(trainings, data, plan)
    on_step(StudyProgress(None, sum(trial.name in store.records for trial in trials), len(trials), None))
    with closing(results):  # An interrupt or a full disk stops the workers at once.
        for finished in results:
            store.save(finished)
            done = sum(trial.name in store.records for trial in trials)
            on_step(StudyProgress(finished.record, done, len(trials), forecast.seconds_left(finished.record)))
    if not store.records:
        raise UsageError(f"{folder} holds no runs yet, and --seeds 0 trains none")
    return write_outputs(study.title, study.quick_note, study.outputs(store, data), store)


def _in_turn(trainings: list[Training], options: WorkerOptions, progress: Progress | None) -> Generator[Finished]:
    """Yield what one worker would, from this process."""
    threads = torch.get_num_threads()
    try:
        for training in trainings:
            yield from train_on_one_core(training.names, options, progress)
    finally:
        torch.set_num_threads(threads)


def _pooled(
    trainings: list[Training], options: WorkerOptions, cluster: str | None, workers: int, stacked: bool
) -> Generator[Finished]:
    """Yield results from workers. A task is one training, or for a GPU all those of one model."""
    by_model = groupby(trainings, key=lambda training: training.trials[-1].model)
    groups = [list(group) for _, group in by_model] if stacked else [[training] for training in trainings]
    tasks = [[name for training in group for name in training.names] for group in groups]
    with open_pool(cluster, workers=workers, processes=True) as pool:
        # A cluster gets every task at once, so that workers that join later find some.
        yield from _as_they_end(pool, tasks, options, len(tasks) if cluster else workers)


def _as_they_end(pool: Pool, tasks: list[list[str]], options: WorkerOptions, at_once: int) -> Iterator[Finished]:
    queue = iter(tasks)
    running: set[Future[list[Finished]]] = set()
    try:
        while True:
            running |= {
                pool.executor.submit(train_on_one_core, task, options) for task in islice(queue, at_once - len(running))
            }
            if not running:
                return
            ended, running = wait(running, WAIT_SECONDS, return_when=FIRST_COMPLETED)
            # Good results are stored before a failure is raised.
            for future in sorted(ended, key=lambda future: future.exception() is not None):
                yield from future.result()
    finally:
        for future in running:
            future.cancel()


class _Forecast:
    """The time left, from the samples left. Each model gets its own pace once one of its runs has ended."""

    def __init__(self, trainings: list[Training], data: Dataset, plan: Plan) -> None:
        self._started = time.monotonic()
        self._left = {each.trials[-1].name: (each.trials[-1].model, _samples(each, data, plan)) for each in trainings}
        self._samples: Counter[str] = Counter()
        self._seconds: Counter[str] = Counter()

    def seconds_left(self, ended: RunRecord) -> float | None:
        if ended.name in self._left:
            model, samples = self._left.pop(ended.name)
            if not ended.diverged:
                self._samples[model] += samples
                self._seconds[model] += ended.facts["train_seconds"]
        if not self._samples:
            return None
        pace = {model: self._seconds[model] / samples for model, samples in self._samples.items()}
        usual = self._seconds.total() / self._samples.total()
        training_left = sum(samples * pace.get(model, usual) for model, samples in self._left.values())
        # Wall time over training time accounts for parallel workers and for scoring.
        return training_left * (time.monotonic() - self._started) / self._seconds.total()


def _samples(training: Training, data: Dataset, plan: Plan) -> int:
    recipe = training.run.recipe
    if not isinstance(recipe, NetworkRecipe):
        return len(data.train)
    kept = len(data.train) * (1 - recipe.validation_share if plan.protocol == "clean" else 1)
    return recipe.batch_size * recipe.total_steps(recipe.augmentation().size(round(kept)))
