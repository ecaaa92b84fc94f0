"""The report of a user's own study: each cell across its seeds, and tests of whether cells differ."""

from collections.abc import Iterator
from statistics import mean, stdev

import numpy as np
from scipy import stats

from inkdigit.datasets import Dataset
from inkdigit.evaluation.figures import Panel, line_figure
from inkdigit.evaluation.metrics import CONFIDENCE_LEVEL
from inkdigit.evaluation.wording import NOTHING, p_value
from inkdigit.studies.outputs import (
    Output,
    Picture,
    ReportTable,
    error_gallery,
    mean_fact,
    percent_right,
    scores_on_test,
    spread,
)
from inkdigit.studies.plan import Trial
from inkdigit.studies.store import RunRecord, RunStore

MAX_CURVES = 10
Cells = dict[tuple[str, str], list[RunRecord]]


def report(grid: list[Trial], store: RunStore, data: Dataset) -> Iterator[Output]:
    """Yield the accuracies, the tests, the curves and the errors of the cell that is best on validation images."""
    cells = {
        (cell.model, cell.variant): [
            run for run in store.runs(cell.model, cell.variant) if run.identity == cell.identity
        ]
        for cell in grid
    }
    # Without validation images the grid's own order stands, so that nothing is chosen on test images.
    ranked = dict(
        sorted(
            cells.items(), key=lambda item: -mean([run.facts["validation_accuracy"] or 0 for run in item[1]] or [-1])
        )
    )
    yield ReportTable(
        "accuracy",
        "Accuracy, %",
        [_accuracy_row(*cell, runs) for cell, runs in ranked.items()],
        "Rows are in the order of their validation accuracy. The interval is Student's, for the mean over seeds.",
        headline=True,
    )
    trained = {cell: runs for cell, runs in ranked.items() if runs}
    if not trained:
        return
    (first, best), *_ = trained.items()
    if rows := _test_rows(trained):
        note = (
            "Welch's t-test across seeds, with Holm's correction for the number of rows. It covers the luck of the "
            "seed, not that of the test images."
        )
        yield ReportTable("tests", f"Test accuracy against {' '.join(first)}, in points", rows, note, headline=True)
    shown = {" ".join(cell): runs[0].facts["curves"] for cell, runs in list(trained.items())[:MAX_CURVES]}
    panels = [
        Panel("epoch", name.replace("_", " "), lines, log_y=name.endswith("loss"))
        for name in ("train_loss", "validation_accuracy")
        if (lines := {cell: (curves["epoch"], curves[name]) for cell, curves in shown.items() if name in curves})
    ]
    if panels:
        yield Picture("curves", "Curves of each leading cell's first run", line_figure(panels))
    if (scores := scores_on_test(store, best[0], data)).errors:
        yield Picture("errors", f"Errors of the first run of {' '.join(first)}", error_gallery(scores, data))


def _accuracy_row(model: str, variant: str, runs: list[RunRecord]) -> dict[str, str]:
    values, interval = list(map(percent_right, runs)), NOTHING
    if len(values) > 1:
        reach = stats.t.ppf((1 + CONFIDENCE_LEVEL) / 2, len(values) - 1) * stats.sem(values)
        interval = f"{max(0, mean(values) - reach):.2f} to {min(100, mean(values) + reach):.2f}"
    return {
        "Model": model,
        "Set and settings": variant,
        "Validation": mean_fact(runs, "validation_accuracy", 100),
        **spread(runs, percent_right, "Test"),
        "95% interval": interval,
        "Balanced": mean_fact(runs, "test_balanced_accuracy", 100),
        "Seconds": mean_fact(runs, "train_seconds", decimals=1),
        "Engine": ", ".join(sorted({run.facts.get("engine", "its own solver") for run in runs})) or NOTHING,
    }


def _test_rows(cells: Cells) -> list[dict[str, str]]:
    """Compare each cell that has several seeds with the first."""
    (_, first), *others = ((cell, list(map(percent_right, runs))) for cell, runs in cells.items())
    compared = [(cell, values) for cell, values in others if len(values) > 1 and len(first) > 1]
    corrected = holm([_welch(values, first) for _, values in compared])
    return [
        {
            "Model": model,
            "Set and settings": variant,
            "Difference": f"{mean(values) - mean(first):.2f}",
            "p": p_value(p),
            "At the 5% level": "no clear difference"
            if p >= 1 - CONFIDENCE_LEVEL
            else "worse"
            if mean(values) < mean(first)
            else "better",
        }
        for ((model, variant), values), p in zip(compared, corrected, strict=True)
    ]


def _welch(first: list[float], second: list[float]) -> float:
    if not stdev(first) and not stdev(second):
        return 1.0  # Seeds that all tie say nothing about their spread.
    summaries = [figure for values in (first, second) for figure in (mean(values), stdev(values), len(values))]
    return float(stats.ttest_ind_from_stats(*summaries, equal_var=False).pvalue)


def holm(p_values: list[float]) -> list[float]:
    """Return p-values corrected so that the chance of any false alarm among them all stays within the level."""
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1)).clip(max=1)
    return list(map(float, corrected))
