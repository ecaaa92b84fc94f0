"""`inkdigit train`: train a classifier and write its model file."""

import gc
import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from inkdigit.cli.progress import progress_bar
from inkdigit.core.errors import UsageError
from inkdigit.core.files import check_output


def command(
    recipe: Annotated[
        str, typer.Argument(help="A name from `inkdigit list`, such as fast, or your own network: mynet.py:Net.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model file to write.")],
    data: Annotated[
        str,
        typer.Option(metavar="mnist|PATH", help="IDX, npz, CSV or a labelled folder. PATH:TRAIN,TEST picks splits."),
    ] = "mnist",
    augment: Annotated[
        str | None, typer.Option(metavar="NAME", help="A training set from `inkdigit list`, or FILE.py:NAME.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same model.")] = 0,
    steps: Annotated[int | None, typer.Option(help="A budget in steps, in place of the recipe's.")] = None,
    epochs: Annotated[float | None, typer.Option(help="A budget in epochs, in place of the recipe's.")] = None,
    init: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Start from the weights in this model file.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Change a setting that `inkdigit list RECIPE` shows."),
    ] = None,
    protocol: Annotated[
        Literal["clean", "paper"], typer.Option(help="clean holds out validation images; paper does as published.")
    ] = "clean",
    device: Annotated[str, typer.Option(metavar="auto|cpu|cuda", help="Where to train.")] = "auto",
    curves: Annotated[
        int, typer.Option(min=0, metavar="N", help="Score validation and test images N times, for the report's curves.")
    ] = 0,
    curves_csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the curves as CSV.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing model file.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")] = False,
) -> None:
    """Train a classifier. After Ctrl-C or a kill, the same command resumes where it stopped."""
    began = time.perf_counter()
    changes = parse_settings(settings or [])
    if curves_csv:
        if curves_csv.suffix.lower() != ".csv" or curves_csv.resolve() in (out.resolve(), Path(data).resolve()):
            raise UsageError(f"--curves-csv takes the name of a .csv file of its own, not {curves_csv}")
        check_output(curves_csv, overwrite=overwrite)
    with progress_bar() as progress:
        with _uncollected():
            if data == "mnist":
                from inkdigit.datasets import mnist

                mnist.start_unpacking()
            from inkdigit.training.api import checkpoint_folder, train
        import_seconds = time.perf_counter() - began
        try:
            trained = train(
                recipe,
                data,
                out=out,
                overwrite=overwrite,
                seed=seed,
                augment=augment,
                steps=steps,
                epochs=epochs,
                init=init,
                settings=changes,
                protocol=protocol,
                device=device,
                curve_points=curves,
                progress=progress,
            )
        except KeyboardInterrupt:
            hint = "; the same command resumes from its checkpoint" if checkpoint_folder(out).exists() else ""
            print(f"inkdigit: interrupted{hint}", file=sys.stderr)
            raise
        summary = trained.summary() | {"setup_seconds": import_seconds + trained.setup_seconds, "model": str(out)}
    if curves_csv:
        trained.write_curves(curves_csv)
    if len(trained.data.test):
        from inkdigit.evaluation.metrics import Scores
        from inkdigit.evaluation.wording import neglected_classes

        if warning := neglected_classes(Scores(trained.test_scores, trained.data.test.labels, trained.data.classes)):
            hint = "; try --set class_weights=balanced" * (
                trained.run.recipe.settings().get("class_weights") == "equal"
            )
            print(f"inkdigit: {warning}{hint}", file=sys.stderr)
    print(json.dumps(summary) if as_json else _describe(summary))


@contextmanager
def _uncollected() -> Iterator[None]:
    """Hide what is made inside from the garbage collector, which spends most of a second on PyTorch's modules."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def parse_settings(pairs: list[str]) -> dict[str, str]:
    """Return the changes that `--set` options name."""
    changes = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise UsageError(f"--set takes NAME=VALUE, as in --set batch_size=32, not {pair!r}")
        changes[name.strip().replace("-", "_")] = value.strip()
    return changes


def _describe(summary: dict[str, Any]) -> str:
    lines = [
        "Trained {recipe} on {data} ({train_images:,} images, {augment} set, {protocol} protocol, seed {seed})",
        "{samples_seen:,} samples in {train_seconds:.2f} s on {device}, after {setup_seconds:.1f} s of set-up",
        "Engine: {engine}, as {engine_reason}" * ("engine" in summary),
        "Validation accuracy: {validation_accuracy:.2%} of {validation_images:,}" * bool(summary["validation_images"]),
        "Test accuracy: {test_accuracy:.2%} of {test_images:,}; balanced over the classes: {test_balanced_accuracy:.2%}"
        * bool(summary["test_images"]),
        "Wrote {model}",
    ]
    return "\n".join(filter(None, lines)).format_map(summary)
