"""Adate and Saxena: a highway network against LeNet-5."""

from collections.abc import Iterator

import numpy as np

from inkdigit.datasets import Dataset
from inkdigit.evaluation.figures import Panel, curve_panels, line_figure
from inkdigit.evaluation.wording import NOTHING
from inkdigit.models import get_recipe
from inkdigit.studies.outputs import Output, Picture, ReportTable, mean_fact, mean_text, percent_right, spread
from inkdigit.studies.plan import Plan, Trial
from inkdigit.studies.published import published
from inkdigit.studies.store import RunRecord, RunStore
from inkdigit.studies.study import Study

MODES = {f"highway-{mode}": mode for mode in ("tflearn", "highway", "plain")}
# Each model's recipe, with the steps that the quick scale gives it.
MODELS = dict.fromkeys(MODES, ("highway", 40)) | {
    "highway-example": ("highway-example", 600),
    "lenet5": ("lenet5", 1500),
}
QUICK_POINTS = 4


def trials(plan: Plan) -> Iterator[Trial]:
    """Yield the highway network in three modes and at TFLearn's own settings, and LeNet-5."""
    for model, (name, quick_steps) in MODELS.items():
        recipe = get_recipe(name).with_settings(**({"mode": MODES[model]} if model in MODES else {}))
        points = QUICK_POINTS if plan.scale == "quick" else round(recipe.settings()["epochs"])
        recipe = recipe.with_settings(steps=quick_steps) if plan.scale == "quick" else recipe
        yield Trial(model, "original", recipe, curve_points=points, profiled=True)


def report(store: RunStore, data: Dataset) -> Iterator[Output]:
    """Yield the accuracies, the comparison of cost that the abstract promises, and the curves."""
    yield ReportTable(
        "accuracy",
        "Accuracy, %, and loss",
        [_accuracy_row(model, store.runs(model)) for model in MODELS],
        "Training figures are means over the last epoch's batches. The paper gives no test accuracy for its highway "
        "network, and its other figures for it come from a run that had barely begun to learn: they are no pass marks.",
        headline=True,
    )
    yield ReportTable(
        "cost",
        "Time and memory",
        [_cost_row(model, store.runs(model)) for model in MODELS],
        "Recognition is the model file on one CPU core, in batches, and memory is counted from its graph. The paper "
        "gives both 28 minutes and 14 epochs of 612 s for the highway network, and no other time or memory.",
        headline=True,
    )
    curves = {model: _mean_curves(runs) for model in MODELS if (runs := store.runs(model))}
    for model in MODELS:
        figure = line_figure(curve_panels(curves[model])) if model in curves else None
        yield Picture(f"curves-{model}", f"Loss and accuracy of {model}, the mean of its runs", figure)
    panels = [
        Panel("epoch", f"{split} cross-entropy", lines, log_y=True)
        for split in ("train", "test")
        if (lines := {MODES[m]: (curves[m]["epoch"], curves[m][f"{split}_loss"]) for m in MODES if m in curves})
    ]
    yield Picture("highway-against-plain", "Highway against plain layers", line_figure(panels) if panels else None)


def _accuracy_row(model: str, runs: list[RunRecord]) -> dict[str, str]:
    def last(curve: str, scale: float = 1) -> str:
        return mean_text((run.facts["curves"][curve][-1] for run in runs), scale)

    def printed(metric: str) -> str:
        name = {"highway-tflearn": "highway-cnn", "lenet5": "lenet5"}.get(model)
        return published("adate", model=name, metric=metric) if name else NOTHING

    return {
        "Model": model,
        **spread(runs, percent_right, "Test"),
        "Published": printed("test_accuracy_pct"),
        "Training": last("train_accuracy", 100),
        "Published training": printed("train_accuracy_pct"),
        "Training loss": last("train_loss"),
        "Published training loss": printed("train_loss"),
        "Test loss": last("test_loss"),
        "Published test loss": printed("test_loss"),
    }


def _cost_row(model: str, runs: list[RunRecord]) -> dict[str, str]:
    return {
        "Model": model,
        "Test accuracy, %": spread(runs, percent_right)["Mean"],
        "Parameters": mean_fact(runs, "parameters", decimals=0),
        "Training, s": mean_fact(runs, "train_seconds", decimals=1),
        "Recognition, µs an image": mean_fact(runs, "seconds_per_image", 1e6, 0),
        "Weights, kB": mean_fact(runs, "weight_bytes", 1e-3, 0),
        "Working memory, kB an image": mean_fact(runs, "activation_bytes", 1e-3, 0),
    }


def _mean_curves(runs: list[RunRecord]) -> dict[str, list[float]]:
    curves = [run.facts["curves"] for run in runs]
    return {name: np.mean([each[name] for each in curves], axis=0).tolist() for name in curves[0]}


STUDY = Study(
    "Adate and Saxena: Evaluation of convolutional architectures for offline handwritten digit recognition",
    trials,
    report,
    quick_note="one seed, with under one epoch for the highway networks and under four for LeNet-5.",
)
