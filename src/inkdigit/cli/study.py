"""`inkdigit study`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from inkdigit.cli.tables import print_table
from inkdigit.cli.train import parse_settings

if TYPE_CHECKING:
    from inkdigit.studies.running import StudyProgress


def command(
    name: Annotated[
        str, typer.Argument(help="A paper: tabik, adate, shima or mohapatra. Or your own study: mine.toml.")
    ],
    out: Annotated[Path, typer.Option(help="The study's folder. Give it again to resume where it stopped.")],
    scale: Annotated[
        Literal["quick", "full"], typer.Option(help="The paper's budgets, or a reduced run of a few minutes.")
    ] = "full",
    protocol: Annotated[
        Literal["clean", "paper"], typer.Option(help="Choose on held-out images, or repeat the published procedure.")
    ] = "clean",
    model: Annotated[list[str] | None, typer.Option(help="Only these models: lenet,network3.")] = None,
    augment: Annotated[list[str] | None, typer.Option(help="Only these training sets: original,elastic.")] = None,
    seeds: Annotated[
        int | None, typer.Option(min=0, max=1000, help="Runs of each cell: 5 at full scale. 0 only writes the report.")
    ] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a setting of every recipe.")
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    workers: Annotated[
        int | None, typer.Option(min=1, help="Runs at a time on the CPU: one a core by default.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    keep_models: Annotated[bool, typer.Option("--keep-models", help="Also store each new run's model file.")] = False,
) -> None:
    """Run a paper's experiments or your own grid, and write the tables and figures."""
    from inkdigit.cli.progress import progress_bar
    from inkdigit.studies.plan import Plan
    from inkdigit.studies.running import run_study

    plan = Plan(name, scale, protocol, parse_settings(changes or []))
    with progress_bar() as progress:
        tables = run_study(
            plan,
            out,
            models=_listed(model),
            sets=_listed(augment),
            seeds=seeds,
            device=device,
            workers=workers,
            cluster=cluster,
            keep_models=keep_models,
            on_step=_print_step,
            progress=progress,
        )
    for table in tables:
        if table.headline:
            print_table(table.title, table.rows)
    typer.echo(f"Wrote {out / 'report.md'}, with every table and figure", err=True)


def _listed(options: list[str] | None) -> list[str]:
    return [name.strip() for option in options or () for name in option.split(",")]


def _print_step(step: StudyProgress) -> None:
    from inkdigit.evaluation.wording import duration, percent

    run = step.record
    news = "runs stored"
    if run:
        outcome = "diverged" if run.diverged else percent(run.facts["test_accuracy"])
        news = f"{run.model}, {run.variant}, seed {run.seed}: {outcome}"
    left = f"; about {duration(round(step.seconds_left) or 1)} left" if step.seconds_left else ""
    print(f"[{step.done}/{step.total}] {news}{left}", file=sys.stderr)
