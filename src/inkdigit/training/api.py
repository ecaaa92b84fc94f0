"""`inkdigit.train`: one run, from names and paths to a model file."""

import shutil
import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.files import check_output
from inkdigit.core.progress import Progress
from inkdigit.datasets import Dataset, load_dataset
from inkdigit.datasets.loading import source_path
from inkdigit.models import Recipe, get_recipe
from inkdigit.models.recipe import Protocol
from inkdigit.training.runs import Run, Trained, train_runs


def train(
    recipe: str | Recipe,
    data: str | Path | Dataset = "mnist",
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    seed: int = 0,
    augment: str | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    settings: Mapping[str, Any] | None = None,
    protocol: Protocol = "clean",
    device: str = "auto",
    curve_points: int = 0,
    progress: Progress | None = None,
) -> Trained:
    """Train one classifier on `mnist` or on the data set at a path.

    `augment`, `steps`, `epochs` and any other `settings` replace the recipe's own. With `out`, the model file is
    written there, and the same call goes on where an interrupted one stopped. `curve_points` scores the validation
    and test images so many times along the way, for the report's curves.

    >>> train("fast", steps=50).test_accuracy > 0.9
    True
    """
    began = time.perf_counter()
    run = Run(adjusted(recipe, settings, augment=augment, steps=steps, epochs=epochs), seed)
    path = None if out is None else Path(out)
    if path:
        _check_output(path, data, overwrite)
    dataset = data if isinstance(data, Dataset) else load_dataset(data)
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
    trained = replace(trained, fitted=replace(trained.fitted, setup_seconds=trained.setup_seconds + loading_seconds))
    if path:
        _check_output(path, data, overwrite)  # Another run may have written it meanwhile.
        trained.save(path)
        next(results, None)  # deletes the checkpoint
        if not any(checkpoint_folder(path).glob("[!.]*")):
            shutil.rmtree(checkpoint_folder(path), ignore_errors=True)
    return trained


def adjusted(recipe: str | Recipe, settings: Mapping[str, Any] | None, **shortcuts: Any) -> Recipe:
    """Return a recipe with `settings` applied, and those `shortcuts` that are not None."""
    given = {name: value for name, value in shortcuts.items() if value is not None}
    if twice := given.keys() & (settings or {}).keys():
        raise UsageError(f"{min(twice)} is given twice")
    changes = {**given, **(settings or {})}
    if changes.get("steps") is not None and changes.get("epochs") is not None:
        raise UsageError("give steps or epochs, not both")
    return (get_recipe(recipe) if isinstance(recipe, str) else recipe).with_settings(**changes)


def checkpoint_folder(out: Path) -> Path:
    """Return where an unfinished run for the model file `out` is kept."""
    return out.with_name(f"{out.name}.checkpoints")


def _check_output(out: Path, data: str | Path | Dataset, overwrite: bool) -> None:
    """Find out before training, not after it, that the model cannot be kept."""
    source = None if isinstance(data, Dataset) or data == "mnist" else source_path(data)[0].resolve()
    if source and out.is_file() and out.resolve().is_relative_to(source) and out.suffix.lower() != ".onnx":
        raise UsageError(f"{out} is part of the data; choose another name for the model")
    check_output(out, overwrite=overwrite)
    try:
        tempfile.TemporaryFile(dir=next(folder for folder in out.absolute().parents if folder.exists())).close()
    except OSError as error:
        raise InkdigitError(f"{out} cannot be written: {error.strerror}") from error
