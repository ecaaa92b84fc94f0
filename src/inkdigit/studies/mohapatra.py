"""Mohapatra et al. (2015): DCST features, beside the plain DCT and raw pixels."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from inkdigit.datasets import Dataset
from inkdigit.evaluation.figures import Panel, curve_panels, line_figure, roc_figure
from inkdigit.evaluation.metrics import ClassRates, class_rates
from inkdigit.models import get_recipe
from inkdigit.studies import outputs
from inkdigit.studies.outputs import NOT_RUN, Output, Picture, ReportTable, mean_fact, mean_text, percent_right, spread
from inkdigit.studies.plan import Plan, Trial
from inkdigit.studies.published import published, published_confusion, published_rows
from inkdigit.studies.store import RunRecord, RunStore
from inkdigit.studies.study import Study

MODELS = {
    name + suffix: get_recipe(name).with_settings(scaling=scaling)
    for scaling, suffix in (("shared", ""), ("minmax", "-minmax"))
    for name in ("dcst", "dcst-dct", "dcst-pixels")
}
# The paper's Table III prints these four rates under the names of four others.
PUBLISHED_AS = {
    "precision": "tpr",
    "false_discovery_rate": "fpr",
    "negative_predictive_value": "tnr",
    "false_omission_rate": "fnr",
}


def trials(plan: Plan) -> Iterator[Trial]:
    """Yield the DCST and its two baselines, under each way of scaling the features."""
    # The paper protocol once had only its second stage, and such runs must not be mixed with these.
    identity = "two stages" if plan.protocol == "paper" else ""
    return (Trial(model, "original", recipe, identity=identity) for model, recipe in MODELS.items())


def report(store: RunStore, data: Dataset) -> Iterator[Output]:
    """Yield the accuracy on each split, Tables III to V, and the curves."""
    yield ReportTable(
        "accuracy",
        "Accuracy on each split, %",
        [_accuracy_row(store, model) for model in MODELS],
        "The paper reports 98.8%, and its own confusion matrix gives 98.41%. Both score its whole pool of 10,000, of "
        "which 7,000 trained the network. Only `--protocol paper` has that pool. With two stages, the first trains on "
        "the whole training set, so the network has met most of the held-out 1,500 too.",
        headline=True,
    )
    first = next(iter(store.runs("dcst")), None)
    scores = outputs.scores_on_test(store, first, data) if first else None
    on_pool = store.plan.protocol == "paper"
    confusion = None if first is None or scores is None else _pool_confusion(first) if on_pool else scores.confusion
    scored = "the whole pool" if on_pool else "the test images"
    note = f"The first run, on {scored}. Published values, on the pool, are in brackets."
    misnamed = " The paper calls the four that it prints TPR, FPR, TNR and FNR."
    yield ReportTable("table-3", "Table III: rates by class", _rate_rows(confusion), note + misnamed)
    yield ReportTable(
        "table-4", "Table IV: confusion", outputs.confusion_rows(confusion, published_confusion("mohapatra")), note
    )
    rows = [
        {
            "Method": model,
            "Error": spread(store.runs(model), lambda run: 100 - percent_right(run))["Mean"],
            "Source": "measured on the test images",
        }
        for model in MODELS
    ]
    rows += [
        {
            "Method": row["model"],
            "Error": row["value"],
            "Source": "quoted by the paper" if not row["budget"] else "the paper, on its pool",
        }
        for row in published_rows("mohapatra", table="V")
    ]
    yield ReportTable("table-5", "Table V: error against other methods, %", rows)

    curves = first.facts["curves"] if first else None
    yield Picture("loss", "Loss of the first run", line_figure(curve_panels(curves)) if curves else None)
    yield Picture("roc", "ROC curves of the first run, on the test images", roc_figure(scores) if scores else None)
    state = [
        Panel("epoch", name.replace("_", " "), {"dcst": (curves["epoch"], curves[name])}, log_y=name == "gradient_norm")
        for name in ("gradient_norm", "validation_failures")
        if curves
    ]
    yield Picture("state", "Gradient and validation failures of the first run", line_figure(state) if state else None)


def _pool_confusion(run: RunRecord) -> NDArray[np.int64]:
    return np.asarray(np.sum(list(run.facts["confusion"].values()), axis=0))


def _accuracy_row(store: RunStore, model: str) -> dict[str, str]:
    runs = store.runs(model)

    def accuracy(confusions: list[NDArray[np.int64]]) -> str:
        return mean_text((np.trace(each) / np.sum(each) for each in confusions), 100)

    def on(split: str) -> str:
        return accuracy([run.facts["confusion"][split] for run in runs if split in run.facts["confusion"]])

    row = {
        "Model": model,
        **spread(runs, percent_right, "Test"),
        "Training": on("train"),
        "Validation": on("validation"),
    }
    if store.plan.protocol == "paper":
        row["Stages"] = mean_text((run.facts.get("stages", 1) for run in runs), decimals=0)
        row |= {"Held out": on("held_out"), "Whole pool": accuracy([_pool_confusion(run) for run in runs])}
    return row | {
        "Published, whole pool": published(
            "mohapatra", model=f"{MODELS[model].name}-mlp", metric="derived_accuracy_pct"
        ),
        "Best epoch": mean_fact(runs, "best_epoch", decimals=0),
        "Seconds": mean_fact(runs, "train_seconds", decimals=1),
    }


def _rate_rows(confusion: NDArray[np.int64] | None) -> list[dict[str, str]]:
    rates = [] if confusion is None else class_rates(confusion)
    rows = [{"Digit": str(digit)} for digit in range(10)]
    for digit, row in enumerate(rows):
        for name in ClassRates._fields[1:]:
            cell = mean_text([getattr(rates[digit], name)], decimals=4) if rates else NOT_RUN
            if name in PUBLISHED_AS:
                cell += f" ({published('mohapatra', metric=f'{PUBLISHED_AS[name]}_{digit}')})"
            row[name.replace("_", " ").capitalize()] = cell
    return rows


STUDY = Study(
    "Mohapatra, Majhi and Jena (2015): Classification performance analysis of MNIST dataset utilizing a "
    "multi-resolution technique",
    trials,
    report,
    quick_note="10,000 of the training images, and two seeds.",
    quick_seeds=2,
    quick_images=(10_000, 10_000),
)
