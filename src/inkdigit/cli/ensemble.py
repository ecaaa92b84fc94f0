"""`inkdigit ensemble`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from inkdigit.core.errors import UsageError


def command(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Two or more classifiers with the same classes.")
    ],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    rule: Annotated[
        Literal["vote", "sum", "max"],
        typer.Option(help="The commonest answer, the largest summed probability, or the surest member's answer."),
    ] = "sum",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --out if it exists.")] = False,
) -> None:
    """Join classifiers into one model file."""
    from inkdigit.core.files import check_output, write_atomically
    from inkdigit.evaluation.ensembles import build_ensemble

    if out.exists() and any(out.samefile(file) for file in files):
        raise UsageError(f"{out} is one of the members; choose another --out")
    check_output(out, overwrite=overwrite)
    write_atomically(out, build_ensemble(files, rule))
    typer.echo(f"Wrote {out}: {len(files)} models by {rule}", err=True)
