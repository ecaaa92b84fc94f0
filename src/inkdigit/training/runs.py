"""Trains a list of runs: groups those that can share an engine, and sends each group through the loop."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from torch import nn

from inkdigit.augment.device import as_presented
from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.progress import Progress, notify
from inkdigit.datasets import Dataset, Split
from inkdigit.models.custom.files import code_digest
from inkdigit.models.export import Classifier, to_onnx
from inkdigit.models.recipe import BuiltIn, DirectRecipe, FitInputs, Fitted, NetworkRecipe, Protocol, Recipe
from inkdigit.training import networks
from inkdigit.training.autograd import AutogradEngine
from inkdigit.training.devices import DeviceError, EngineMaker, fastest_engine, find_device
from inkdigit.training.engine import Engine, Member, TrainingJob
from inkdigit.training.loop import Budget, DivergedError, Outcome, run_loop
from inkdigit.training.trained import Run, Trained, accuracy

__all__ = ["Run", "Trained", "train_runs"]

MAX_STACK = 64


def train_runs(
    runs: Iterable[Run],
    data: Dataset,
    *,
    protocol: Protocol = "clean",
    device: str | torch.device = "auto",
    checkpoints: Path | None = None,
    progress: Progress | None = None,
    curve_points: int = 0,
    on_diverged: Callable[[Run], None] | None = None,
    engine: EngineMaker = fastest_engine,
) -> Iterator[Trained]:
    """Train every run on `data`, and yield each as it ends, which may be out of order.

    With a `checkpoints` folder, the same call resumes where an interrupted one stopped. A checkpoint is deleted only
    once the caller has asked for the result after it. `curve_points` scores the validation and test images at so many
    even steps, off the clock. A run that diverges is never yielded: it is an error, or is passed to `on_diverged`.
    `engine` is for tests and benchmarks that need a particular one.
    """
    if protocol not in get_args(Protocol):
        raise UsageError(f"there is no protocol {protocol!r}; choose clean or paper")
    if len(np.unique(data.train.labels)) < 2:
        raise InkdigitError(f"{data.name} needs training images of at least two classes")
    trainer = _Trainer(
        data=data,
        protocol=protocol,
        device=find_device(device),
        may_leave_card=str(device).lower() == "auto",
        on_diverged=on_diverged,
        split=cache(lambda recipe: recipe.split(data, protocol)),
        checkpoints=checkpoints,
        progress=progress or (lambda activity, done, total: None),
        curve_points=curve_points,
        make_engine=engine,
    )
    return trainer.train(list(runs))


@dataclass(frozen=True, kw_only=True)
class _Trainer:
    data: Dataset
    protocol: Protocol
    device: torch.device
    may_leave_card: bool
    on_diverged: Callable[[Run], None] | None
    split: Callable[[Recipe], tuple[Split, Split]]
    checkpoints: Path | None
    progress: Progress
    curve_points: int
    make_engine: EngineMaker

    def train(self, runs: list[Run]) -> Iterator[Trained]:
        groups: dict[tuple[NetworkRecipe, object], list[Run]] = defaultdict(list)
        for run in runs:
            if isinstance(run.recipe, NetworkRecipe):
                chosen = run.recipe.augmentation()
                groups[self._shared_part(run.recipe), (chosen.side, chosen.keep_aspect, chosen.center_first)].append(
                    run
                )
            else:
                yield self._fit_directly(run)
        for (shared, _), group in groups.items():
            for at in range(0, len(group), MAX_STACK):
                yield from self._train_together(group[at : at + MAX_STACK], shared)

    def _shared_part(self, recipe: NetworkRecipe) -> NetworkRecipe:
        """Return the recipe without its set, and with its budget in steps."""
        plain = replace(recipe, augment=Recipe.augment, elastic=Recipe.elastic)
        return replace(plain, steps=recipe.total_steps(recipe.augmentation().size(len(self._splits(plain)[0]))))

    def _splits(self, recipe: NetworkRecipe) -> tuple[Split, Split]:
        return self.split(replace(recipe, steps=1))  # one cached draw, whatever the budget

    def _fit_directly(self, run: Run) -> Trained:
        assert isinstance(run.recipe, DirectRecipe)
        train, validation = self.split(run.recipe)
        inputs = FitInputs(
            data=self.data,
            train=train,
            validation=validation,
            protocol=self.protocol,
            seed=run.seed,
            device=self.device,
            progress=self.progress,
        )
        return self._trained(run, run.recipe.fit(inputs), train, validation)

    def _train_together(self, runs: list[Run], shared: NetworkRecipe) -> Iterator[Trained]:
        train, validation = self._splits(shared)
        began = time.perf_counter()
        job = self._job(runs, shared, train)
        built = time.perf_counter()
        if not isinstance(shared.network, BuiltIn):
            from inkdigit.training.checks import check_network

            check_network(job)
        checkpoint_facts = self._facts_of(runs, job)
        try:
            engine = self.make_engine(job)
        except DeviceError as error:
            if not self.may_leave_card:
                raise
            notify(f"{error}, so it trains on the CPU")
            yield from replace(self, device=torch.device("cpu"))._train_together(runs, shared)
            return
        if engine is None and len(runs) > 1:
            for run in runs:
                yield from self._train_together([run], shared)
            return
        engine = engine or AutogradEngine(job)
        setup_seconds = time.perf_counter() - built

        kept = [[max(1, round(share * job.total_steps)) for share in (*run.snapshots, 1)] for run in runs]
        checkpoint = self._checkpoint(checkpoint_facts, engine)
        epoch_sizes = (shared.epoch_size or member.augmentation.size(len(train)) for member in job.members)
        details = {
            "engine": getattr(engine, "name", ""),
            "engine_reason": getattr(engine, "reason", ""),
            "stacked_runs": len(runs),
        }
        try:
            outcome = run_loop(
                Budget(shared.name, job.total_steps, tuple(shared.batch_size / size for size in epoch_sizes)),
                engine,
                keep_steps={step for steps in kept for step in steps},
                point_count=self.curve_points or int(np.clip(job.total_steps // 50, 1, 50)),
                measure=partial(self._measure, job, validation) if self.curve_points else None,
                checkpoint=checkpoint,
                progress=self.progress,
            )
            diverged = [run for member, run in enumerate(runs) if outcome.has_diverged(member)]
        except DivergedError:
            if not self.on_diverged:
                raise
            diverged = runs
        del engine  # frees its device memory before the scoring

        for member, run in enumerate(runs):
            if run in diverged:
                continue
            stages = []
            for step in kept[member]:
                fitted = _fitted(job, outcome, member, step, validation)
                fitted = replace(
                    fitted,
                    train_seconds=(built - began + fitted.train_seconds) / len(runs),
                    setup_seconds=setup_seconds / len(runs),
                    details=fitted.details | details,
                )
                stages.append(replace(self._trained(run, fitted, train, validation), steps=step))
            yield replace(stages[-1], snapshots=tuple(stages[:-1]))
        if checkpoint:
            checkpoint.unlink(missing_ok=True)
        for run in diverged:
            if not self.on_diverged:
                raise DivergedError(f"{shared.name} diverged with seed {run.seed}; try a lower rate")
            self.on_diverged(run)

    def _job(self, runs: list[Run], shared: NetworkRecipe, train: Split) -> TrainingJob:
        classes, first = len(self.data.classes), runs[0].recipe
        recipe = replace(shared, augment=first.augment, elastic=first.elastic)
        members = tuple(
            Member(run.seed, run.recipe.augmentation(), networks.initial_network(recipe, run.seed, classes))
            for run in runs
        )
        networks.set_mean_image([member.network for member in members], train, recipe.augmentation())
        if recipe.init:
            from inkdigit.models.weights import load_weights

            some = torch.tensor(train.images[:: 1 + len(train) // 256]).float()
            pixels = as_presented(recipe.augmentation(), some)[:, None]
            for member in members:
                load_weights(member.network, recipe.init, self.data.classes, pixels)
        return TrainingJob(
            recipe=recipe,
            members=members,
            train=train,
            class_count=classes,
            side_px=recipe.augmentation().side,
            total_steps=recipe.total_steps(len(train)),
            device=self.device,
        )

    def _facts_of(self, runs: list[Run], job: TrainingJob) -> object:
        """Return all that shapes the result of a job that has yet to start, if there are checkpoints to name by it."""
        if self.checkpoints is None:
            return None
        weights = hashlib.sha256()
        for tensor in job.members[0].network.state_dict().values():
            weights.update(tensor.numpy().tobytes())
        network = job.members[0].network
        code = repr(network), code_digest({type(module) for module in network.modules()})
        settings = [
            (run.recipe.name, run.recipe.settings(), run.recipe.augmentation(), run.seed, run.snapshots) for run in runs
        ]
        data = [split.fingerprint for split in self.data.learnt_from]
        return settings, weights.hexdigest(), code, data, self.protocol, self.device.type, self.curve_points

    def _checkpoint(self, facts: object, engine: Engine) -> Path | None:
        """Name the file so that no run resumes from another's, or overwrites it."""
        if self.checkpoints is None:
            return None
        layout = [(name, tuple(tensor.shape)) for name, tensor in engine.state().items()]
        return Path(self.checkpoints) / f"{hashlib.sha256(repr((facts, layout)).encode()).hexdigest()[:16]}.safetensors"

    def _measure(self, job: TrainingJob, validation: Split, network: nn.Module) -> dict[str, float]:
        classifier, figures = Classifier(network, job.members[0].augmentation), {}
        for name, split in (("validation", validation), ("test", self.data.test)):
            if len(split):
                scores = networks.predict(classifier, self.device, split.images)
                figures[f"{name}_loss"] = -float(np.log(scores[np.arange(len(split)), split.labels] + 1e-30).mean())
                figures[f"{name}_accuracy"] = accuracy(scores, split) or 0.0
        return figures

    def _trained(self, run: Run, fitted: Fitted, train: Split, validation: Split) -> Trained:
        return Trained(
            run=run,
            fitted=fitted,
            data=self.data,
            train=train,
            validation=validation,
            protocol=self.protocol,
            device=self.device,
        )


def _fitted(job: TrainingJob, outcome: Outcome, member: int, step: int, validation: Split) -> Fitted:
    """Return one member as it was after `step` steps, with the whole job's time up to then."""
    network = outcome.network(job.members[member].network, member, step)
    augmentation = job.members[member].augmentation
    classifier = Classifier(network, augmentation)
    if job.recipe.label_smoothing:
        unseen = validation if len(validation) else networks.distorted(job.train, job.device)
        networks.scale_temperature(classifier, job.device, unseen)
    whole = outcome.history.curves[member]
    curves = {name: values[: whole["step"].index(step) + 1] for name, values in whole.items()}
    return Fitted(
        graph=partial(to_onnx, classifier),
        network=network,
        predict=partial(networks.predict, classifier, job.device),
        samples_seen=step * job.recipe.batch_size,
        train_seconds=curves.pop("train_seconds")[-1],
        curves=curves,
        preprocessing={"centered": augmentation.centered, "side_px": job.side_px},
        details={"parameters": sum(parameter.numel() for parameter in network.parameters())},
    )
