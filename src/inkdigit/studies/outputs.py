"""Tables and figures, and how a study's folder holds them: report.md, tables/*.csv and figures/*.png."""

import csv
import io
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from inkdigit.core.files import write_atomically
from inkdigit.datasets import Dataset
from inkdigit.evaluation.figures import Tile, render, tile_figure
from inkdigit.evaluation.metrics import Scores
from inkdigit.evaluation.wording import NOTHING
from inkdigit.studies.store import RunRecord, RunStore

NOT_RUN = "not run"
MAX_GALLERY = 150
RUN_FACTS = ("validation_accuracy", "test_accuracy", "samples_seen", "train_seconds", "device", "stacked_runs")
PROTOCOLS = {
    "clean": "every choice is made on validation images held out of the training set",
    "paper": "the published procedure, with any choices that it makes on test images",
}


@dataclass(frozen=True)
class ReportTable:
    """Rows of text under their column names. The terminal shows a table only if it is a `headline`."""

    name: str
    title: str
    rows: list[dict[str, str]]
    note: str = ""
    headline: bool = False


@dataclass(frozen=True)
class Picture:
    """A figure, or None if its runs are missing."""

    name: str
    title: str
    figure: Figure | None


Output = ReportTable | Picture


def write_outputs(title: str, quick_note: str, outputs: Iterable[Output], store: RunStore) -> list[ReportTable]:
    """Write every table and figure, and return the tables. The report shows only the rows that have been run."""
    plan = store.plan
    scale = "reduced" if plan.scale == "quick" else "changed" if plan.settings else "full"
    suffix = "" if scale == "full" else f" ({scale})"
    page = [f"# {title}{suffix}", *_preamble(quick_note, store)]
    tables, missing = [], []
    for output in outputs:
        if isinstance(output, ReportTable):
            rows = [row | {"Scale": scale, "Protocol": plan.protocol} for row in output.rows]
            write_atomically(store.folder / "tables" / f"{output.name}.csv", _csv(rows))
            if shown := [row for row in output.rows if not any(cell.startswith(NOT_RUN) for cell in row.values())]:
                tables.append(replace(output, title=output.title + suffix, rows=shown))
                count = f"{len(shown)} of the {len(rows)} rows have been run." * (len(shown) < len(rows))
                page += [f"## {output.title}{suffix}", output.note, _markdown(shown), count]
            else:
                missing.append(output.name)
        elif output.figure is None:
            missing.append(output.name)
        else:
            if plan.scale == "quick":
                output.figure.suptitle("reduced scale", fontsize=8, color="#777777")
            write_atomically(store.folder / "figures" / f"{output.name}.png", render(output.figure, "png"))
            page += [f"## {output.title}{suffix}", f"![{output.title}](figures/{output.name}.png)"]
    page.append(f"Left out, since their runs are missing: {', '.join(missing)}." * bool(missing))
    runs = [
        {"model": run.model, "variant": run.variant, "seed": run.seed, "scale": scale, "protocol": plan.protocol}
        | {fact: None if run.diverged else run.facts.get(fact) for fact in RUN_FACTS}
        | {"diverged": run.diverged}
        for _, run in sorted(store.records.items())
    ]
    write_atomically(store.folder / "runs.csv", _csv(runs))
    write_atomically(store.folder / "report.md", "\n\n".join(filter(None, page)) + "\n")
    return tables


def _preamble(quick_note: str, store: RunStore) -> Iterable[str]:
    plan, runs = store.plan, store.records.values()
    if plan.scale == "quick":
        yield f"**Reduced scale: {quick_note} These results do not test the published ones.**"
    yield f"Made by `inkdigit study {plan}`, from {len(runs)} runs."
    yield f"Protocol `{plan.protocol}`: {PROTOCOLS[plan.protocol]}."
    machines = {
        f"{run.facts['device']} ({', '.join(f'{name} {version}' for name, version in run.facts['versions'].items())})"
        for run in runs
        if not run.diverged
    }
    if machines:
        yield f"Trained on {'; '.join(sorted(machines))}. SD is the sample standard deviation over the runs."
    if diverged := [f"`{run.name}`" for run in runs if run.diverged]:
        yield f"**These runs diverged, and count in no figure: {', '.join(diverged)}.**"


def spread(runs: Sequence[RunRecord], percent_of: Callable[[RunRecord], float], name: str = "Mean") -> dict[str, str]:
    """Return the cells for how many runs there are, their mean and their standard deviation."""
    values = [percent_of(run) for run in runs]
    return {
        "Runs": str(len(runs)),
        name: f"{statistics.mean(values):.2f}" if values else NOT_RUN,
        "SD": f"{statistics.stdev(values):.2f}" if len(values) > 1 else NOTHING,
    }


def percent_right(run: RunRecord) -> float:
    """Return a run's test accuracy, out of 100."""
    return float(100 * run.facts["test_accuracy"])


def mean_text(values: Iterable[float | None], scale: float = 1, decimals: int = 2) -> str:
    """Return the mean of those values that exist."""
    present = [scale * value for value in values if value is not None]
    return f"{statistics.mean(present):.{decimals}f}" if present else NOTHING


def mean_fact(runs: Sequence[RunRecord], fact: str, scale: float = 1, decimals: int = 2) -> str:
    """Return the mean of one fact over the runs that have it."""
    return mean_text((run.facts.get(fact) for run in runs), scale, decimals)


def choosing_split(store: RunStore) -> str:
    """Return the split on which this study's protocol picks its best runs."""
    return "validation" if store.plan.protocol == "clean" else "test"


def scores_on_test(store: RunStore, run: RunRecord, data: Dataset) -> Scores:
    """Return a stored run's scores on the test images."""
    return Scores(store.array(run, "test"), data.test.labels, data.classes)


def confusion_rows(ours: NDArray[np.int64] | None, theirs: NDArray[np.int64]) -> list[dict[str, str]]:
    """Return our confusion matrix, with the published count in brackets in each cell."""
    return [
        {"True": str(row)}
        | {
            str(column): f"{NOT_RUN if ours is None else ours[row, column]} ({count})"
            for column, count in enumerate(counts)
        }
        for row, counts in enumerate(theirs)
    ]


def error_gallery(scores: Scores, data: Dataset, marked: NDArray[np.bool_] | None = None, title: str = "") -> Figure:
    """Draw the first errors as true -> predicted, with a frame on those that are `marked`."""
    wrong = np.flatnonzero(~scores.right)
    tiles = [
        Tile(
            data.test.images[at],
            f"{scores.labels[scores.truth[at]]} → {scores.labels[scores.predicted[at]]}",
            marked is not None and marked[at],
        )
        for at in wrong[:MAX_GALLERY]
    ]
    shown = f"The first {MAX_GALLERY} of " if len(wrong) > MAX_GALLERY else ""
    return tile_figure(tiles, 10 if len(tiles) <= 60 else 15, f"{shown}{len(wrong)} errors, true → predicted{title}")


def class_means(images: NDArray[np.uint8], labels: NDArray[np.int64]) -> list[Tile]:
    """Return the mean image of each class."""
    return [Tile(images[labels == label].mean(axis=0)) for label in np.unique(labels)]


def _markdown(rows: list[dict[str, str]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _csv(rows: Sequence[dict[str, str] | dict[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
