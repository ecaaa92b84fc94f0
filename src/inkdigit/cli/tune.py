"""`inkdigit tune`: adapt the reader to labelled crops."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from inkdigit.cli.progress import progress_bar


def command(
    folder: Annotated[Path, typer.Argument(help="Cropped fields with a labels.csv (file,text), as review exports.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model file to write.")],
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="Start from an earlier tuned model.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="More steps suit thousands of pictures.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same model.")] = 0,
    device: Annotated[str, typer.Option(metavar="auto|cpu|cuda", help="Where to train.")] = "auto",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing model file.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")] = False,
) -> None:
    """Adapt the reader to your own handwriting and paper. Use the result with `read --model`."""
    from inkdigit.reader_training.tuning import DEFAULT_STEPS, tune

    with progress_bar() as progress:
        tuned = tune(
            folder,
            out,
            model=model,
            steps=steps or DEFAULT_STEPS,
            seed=seed,
            device=device,
            overwrite=overwrite,
            progress=progress,
        )
    if as_json:
        print(json.dumps(asdict(tuned) | {"model": str(out)}))
        return
    print(f"Tuned on {tuned.trained_on:,} pictures, and measured on {tuned.held_back:,} that were held back")
    print(f"Read exactly: {tuned.accuracy_before:.1%} before, {tuned.accuracy_after:.1%} after")
    if tuned.accuracy_after < tuned.accuracy_before:
        print("It did not improve: check the labels, or add pictures")
    print(f"Wrote {out}")
