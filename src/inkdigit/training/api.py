"""`inkdigit.train`: one run, from names and paths to a model file."""

import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import torch

from inkdigit.augment import Augmentation
from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.files import check_output
from inkdigit.core.progress import Progress
from inkdigit.datasets import Dataset, DataSource, load_dataset
from inkdigit.datasets.frames import Framing, as_pictures
from inkdigit.datasets.leaks import unseen_by
from inkdigit.datasets.loading import array_pairs, source_path
from inkdigit.evaluation.evaluate import open_classifier
from inkdigit.models import Recipe, get_recipe
from inkdigit.models.custom import Trainable, as_recipe
from inkdigit.models.custom.adapter import own_module
from inkdigit.models.custom.files import is_reference, load_object
from inkdigit.models.recipe import NetworkRecipe, Protocol
from inkdigit.training.networks import initial_network
from inkdigit.training.runs import Run, Trained, train_runs


def train(
    recipe: Trainable,
    data: DataSource = "mnist",
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    seed: int = 0,
    augment: str | Augmentation | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    init: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    protocol: Protocol = "clean",
    device: str = "auto",
    curve_points: int = 0,
    progress: Progress | None = None,
) -> Trained:
    """Train one classifier on `mnist`, the data set at a path, or arrays `(X, y)`.

    `recipe` is a recipe or its name, an `nn.Module`, which is left as it is, or a class or function that makes one.
    The run starts from the weights in the model file `init`, if there is one.
    `augment`, `steps`, `epochs` and any other `settings` replace the recipe's own. With `out`, the model file is
    written there, and the same call resumes where an interrupted one stopped. `curve_points` scores the validation
    and test images so many times along the way, for the report's curves.

    >>> train("fast", steps=50).test_accuracy > 0.9
    True
    """
    began = time.perf_counter()
    settings = _scaled_as(data, as_recipe(recipe)) | dict(settings or {})
    run = Run(adjusted(recipe, settings, augment=augment, steps=steps, epochs=epochs, init=init), seed)
    path = None if out is None else Path(out)
    with _claimed(path, data, overwrite) if path else nullcontext():
        dataset = unseen_at_start([run.recipe], load_dataset(data))
        loading_seconds = time.perf_counter() - began
        results = train_runs(
            [run],
            dataset,
            protocol=protocol,
            device=device,
            checkpoints=checkpoint_folder(path) if path else None,
            progress=progress,
            curve_points=curve_points,
        )
        try:
            trained = next(results)
        except (MemoryError, torch.OutOfMemoryError) as error:
            raise InkdigitError("there is not enough memory to train this; try a smaller batch_size") from error
        trained = replace(
            trained, fitted=replace(trained.fitted, setup_seconds=trained.setup_seconds + loading_seconds)
        )
        if path:
            check_output(path, overwrite=overwrite)  # Another program may have written it meanwhile.
            trained.save(path)
            next(results, None)  # deletes the checkpoint
    return trained


def load_module(model: str | Path, network: Trainable | None = None) -> torch.nn.Module:
    """Return the trained PyTorch network in a model file. `network` is your own module or class, if it had one."""
    from inkdigit.models.weights import load_weights

    info = open_classifier(model, threads=1).info
    # A file only ever names one of the package's recipes: it never chooses code to run.
    recipe = get_recipe(str(info.origin.get("recipe"))) if network is None else as_recipe(network)
    stored = info.origin.get("settings", {}) | {
        "augment": "centered" if info.preprocessing.get("centered") else "original"
    }
    known = recipe.settings().keys() - {"optimiser"}
    recipe = recipe.with_settings(**{name: stored[name] for name in stored.keys() & known if stored[name] is not None})
    if not isinstance(recipe, NetworkRecipe):
        raise UsageError(f"{recipe.name} is not a PyTorch network")
    module = initial_network(recipe, 0, len(info.labels))
    load_weights(module, model, info.labels)
    return own_module(module.eval())


def unseen_at_start(recipes: list[Recipe], data: Dataset) -> Dataset:
    """Return `data` without the test images that any model was trained on from which these recipes start."""
    files = {recipe.init for recipe in recipes if isinstance(recipe, NetworkRecipe) and recipe.init}
    origins = [open_classifier(file, threads=1).info.origin for file in files]
    return unseen_by(origins, data) if origins and len(data.test) else data


def adjusted(recipe: Trainable, settings: Mapping[str, Any] | None, **shortcuts: Any) -> Recipe:
    """Return a recipe with `settings` applied, and those `shortcuts` that are not None."""
    given = {name: value for name, value in shortcuts.items() if value is not None}
    if twice := given.keys() & (settings or {}).keys():
        raise UsageError(f"{min(twice)} is given twice")
    changes = {**given, **(settings or {})}
    if changes.get("steps") is not None and changes.get("epochs") is not None:
        raise UsageError("give steps or epochs, not both")
    if is_reference(changes.get("augment")):
        changes["augment"] = load_object(changes["augment"])
    return as_recipe(recipe).with_settings(**changes)


def checkpoint_folder(out: Path) -> Path:
    """Return where an unfinished run for the model file `out` is kept."""
    return out.with_name(f"{out.name}.checkpoints")


def _scaled_as(data: DataSource, recipe: Recipe) -> dict[str, float]:
    """Return the settings under which a user's module takes standardised arrays just as the user holds them."""
    if not isinstance(data, tuple) or (recipe.settings().get("input_mean"), recipe.settings().get("input_std")) != (
        0,
        1,
    ):
        return {}
    framing = Framing.of(as_pictures(np.asarray(array_pairs(data)[0][0])))
    if framing.low.ndim or framing.low >= 0:
        return {}
    return {"input_mean": -float(framing.low / framing.span), "input_std": 1 / float(framing.span)}


@contextmanager
def _claimed(out: Path, data: DataSource, overwrite: bool) -> Iterator[None]:
    """Hold `out` for this run, so that a second one stops at once. The system lets go of the lock after a kill."""
    _check_output(out, data, overwrite)
    folder = checkpoint_folder(out)
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise UsageError(f"another run is training {out}; wait for it, or choose another --out") from None
    try:
        check_output(out, overwrite=overwrite)
        yield
    finally:
        lock.release()
        if not any(folder.glob("[!.]*")):
            shutil.rmtree(folder, ignore_errors=True)


def _check_output(out: Path, data: DataSource, overwrite: bool) -> None:
    """Find out before training, not after it, that the model cannot be kept."""
    source = None if not isinstance(data, str | Path) or data == "mnist" else source_path(data)[0].resolve()
    if source and out.is_file() and out.resolve().is_relative_to(source) and out.suffix.lower() != ".onnx":
        raise UsageError(f"{out} is part of the data; choose another name for the model")
    if out.suffix.lower() == ".py":
        raise UsageError(f"{out} is a name for a program; choose another for the model")
    check_output(out, overwrite=overwrite)
    try:
        tempfile.TemporaryFile(dir=next(folder for folder in out.absolute().parents if folder.exists())).close()
    except OSError as error:
        raise InkdigitError(f"{out} cannot be written: {error.strerror}") from error
