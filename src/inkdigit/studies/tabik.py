"""Tabik et al. (2017): three networks on twelve training sets, and their ensembles."""

from collections.abc import Iterator
from statistics import mean
from typing import NamedTuple

import numpy as np

from inkdigit.augment import ELASTIC_MODES, PAPER_SETS, named
from inkdigit.datasets import Dataset
from inkdigit.evaluation.ensembles import RULES, Rule, combine
from inkdigit.evaluation.figures import Tile, tile_figure
from inkdigit.evaluation.metrics import Scores
from inkdigit.evaluation.wording import NOTHING
from inkdigit.models import get_recipe
from inkdigit.studies import outputs
from inkdigit.studies.outputs import NOT_RUN, Output, Picture, ReportTable, mean_fact, percent_right, spread
from inkdigit.studies.plan import Plan, Trial
from inkdigit.studies.published import published
from inkdigit.studies.store import RunRecord, RunStore
from inkdigit.studies.study import Study


class Column(NamedTuple):
    """Where the paper reports one of our recipes, and the budget that the quick scale gives it."""

    table: str
    model: str
    budget: str
    quick: dict[str, float]


COLUMNS = {
    "lenet": Column("7", "lenet-500", "10000 iterations", {"steps": 300}),
    "lenet-long": Column("7", "lenet-500", "50000 iterations", {"steps": 120}),
    "lenet-1000": Column("10", "lenet-1000", "50000 iterations", {"steps": 120}),
    "lenet-dropout": Column("10", "lenet-1000-dropout", "50000 iterations", {"steps": 120}),
    "network3": Column("8", "network3", "10 epochs", {"epochs": 1, "epoch_size": 8000}),
    "network3-long": Column("8", "network3", "20 epochs", {"epochs": 2, "epoch_size": 8000}),
    "dropconnect": Column("9", "dropconnect", "100 epochs", {"epochs": 1, "epoch_size": 6400}),
    "dropconnect-long": Column("9", "dropconnect", "200 epochs", {"epochs": 2, "epoch_size": 6400}),
}
LENETS = ("lenet-long", "lenet-1000", "lenet-dropout")
NETWORKS = tuple(model for model, column in COLUMNS.items() if column.table != "10")
QUICK_SETS = ("original", "centered", "elastic", "translation", "rotation-elastic")
ELASTIC_SETS = ("elastic", "rotation-elastic")
ELASTIC_MODELS = {mode: "lenet" if mode == "rescaled" else f"lenet-{mode}" for mode in ELASTIC_MODES}
ENSEMBLE_SIZES = (5, 3)
PUBLISHED_RULES = {"vote": "mv_accuracy_pct", "sum": "mps_accuracy_pct", "max": "mp_accuracy_pct"}


def trials(plan: Plan) -> Iterator[Trial]:
    """Yield the other readings of the elastic warp, and then the paper's grid."""

    def trial(model: str, recipe: str, name: str, **settings: str) -> Trial:
        budget = COLUMNS[recipe].quick if plan.scale == "quick" else {}
        return Trial(model, name, get_recipe(recipe).with_settings(augment=name, **budget, **settings))

    for mode, model in ELASTIC_MODELS.items():
        if model not in COLUMNS:
            yield from (trial(model, "lenet", name, elastic=mode) for name in ELASTIC_SETS)
    for model in COLUMNS:
        yield from (trial(model, model, name) for name in (QUICK_SETS if plan.scale == "quick" else PAPER_SETS))


def report(store: RunStore, data: Dataset) -> Iterator[Output]:
    """Yield Tables 7 to 12 and Figures 2 to 5."""
    yield ReportTable(
        "elastic-modes",
        "The three readings of the elastic warp: LeNet's accuracy, %",
        [_elastic_row(store, name, mode) for name in ELASTIC_SETS for mode in ELASTIC_MODELS],
        f"Compare them on validation accuracy. Every other table uses `{_mode(store, 'rescaled')}`.",
    )
    timing = "Rank is by mean test accuracy. Runs that were stacked on a GPU each count an equal share of its time."
    for number, network in (("7", "LeNet"), ("8", "Network3"), ("9", "DropConnect")):
        rows = [row for model, column in COLUMNS.items() if column.table == number for row in _set_rows(store, model)]
        yield ReportTable(f"table-{number}", f"Table {number}: {network}'s test accuracy, %", rows, timing, True)
    rows = [_accuracy_cells(store, model, name) for model in LENETS for name in PAPER_SETS]
    yield ReportTable("table-10", "Table 10: the LeNet variants' test accuracy, %", rows, headline=True)

    choice = (
        "Members are the best run of each of the best sets. The paper chose them on test accuracy, which flatters "
        "an ensemble; the choice on validation accuracy is the honest one."
    )
    rows = [
        _ensemble_row(store, data, m, n, rule) for m in ("lenet", *LENETS) for n in ENSEMBLE_SIZES for rule in RULES
    ]
    yield ReportTable("table-11", "Table 11: LeNet ensembles by each rule, test accuracy, %", rows, choice)
    rows = [_ensemble_row(store, data, model, size, "vote") for model in NETWORKS for size in ENSEMBLE_SIZES]
    yield ReportTable("table-12", "Table 12: ensembles by vote, test accuracy, %", rows, choice, True)
    yield from _preprocessing_pictures(data)
    yield from _error_pictures(store, data)


def _mode(store: RunStore, usual: str) -> str:
    return store.plan.settings.get("elastic", usual)


def _elastic_row(store: RunStore, name: str, mode: str) -> dict[str, str]:
    runs = store.runs(ELASTIC_MODELS[mode], name)
    cells = {"Set": name, "Mode": _mode(store, mode), "Validation": mean_fact(runs, "validation_accuracy", 100)}
    return cells | spread(runs, percent_right, "Test") | {"Published": _published("lenet", name, "mean_accuracy_pct")}


def _published(model: str, name: str, metric: str) -> str:
    column = COLUMNS[model]
    return published("tabik", model=column.model, budget=column.budget, preprocessing=name, metric=metric)


def _accuracy_cells(store: RunStore, model: str, name: str) -> dict[str, str]:
    cells = {"Model": model, "Set": name} | spread(store.runs(model, name), percent_right)
    return cells | {"Published": _published(model, name, "mean_accuracy_pct")}


def _set_rows(store: RunStore, model: str) -> Iterator[dict[str, str]]:
    ranks = {runs[0].variant: str(rank) for rank, runs in enumerate(_ranked(store, model, "test")[:5], start=1)}
    for name in PAPER_SETS:
        runs = store.runs(model, name)
        row = _accuracy_cells(store, model, name) | {
            "Rank": ranks.get(name, NOTHING),
            "Best": f"{max(map(percent_right, runs)):.2f}" if runs else NOTHING,
            "Published best": _published(model, name, "best_accuracy_pct"),
            "Seconds": mean_fact(runs, "train_seconds", decimals=1),
            "Published seconds": _published(model, name, "time_s"),
        }
        if COLUMNS[model].table == "7":
            epochs = (run.facts["samples_seen"] / named(name).size(run.facts["train_images"]) for run in runs)
            row |= {"Epochs": outputs.mean_text(epochs), "Published epochs": _published(model, name, "epochs")}
        yield row


def _ranked(store: RunStore, model: str, split: str) -> list[list[RunRecord]]:
    """Return the runs of each set that has some, the set with the best mean accuracy on `split` first."""
    fact = f"{split}_accuracy"
    cells = [runs for name in PAPER_SETS if (runs := store.runs(model, name)) and runs[0].facts[fact] is not None]
    return sorted(cells, key=lambda runs: -mean(run.facts[fact] for run in runs))


def _ensemble(store: RunStore, data: Dataset, model: str, size: int, rule: Rule, split: str) -> Scores | None:
    """Return the test scores of the ensemble that is chosen on `split`, or None if too few sets have been run."""
    members = [
        max(runs, key=lambda run: run.facts[f"{split}_accuracy"]) for runs in _ranked(store, model, split)[:size]
    ]
    if len(members) < size:
        return None
    return Scores(combine([store.array(run, "test") for run in members], rule), data.test.labels, data.classes)


def _ensemble_row(store: RunStore, data: Dataset, model: str, size: int, rule: Rule) -> dict[str, str]:
    row = {"Model": model, "Members": str(size), "Rule": rule, "Sets run": str(len(_ranked(store, model, "test")))}
    for split in ("validation", "test"):
        scores = _ensemble(store, data, model, size, rule, split)
        row[f"Chosen on {split}"] = (
            f"{100 * scores.accuracy:.2f}" if scores else NOT_RUN if split == "test" else NOTHING
        )
    return row | {"Published": _published(model, f"ensemble-{size}", PUBLISHED_RULES[rule])}


def _preprocessing_pictures(data: Dataset) -> Iterator[Picture]:
    from inkdigit.augment import cpu

    images, labels = data.train.images, data.train.labels
    firsts = images[[int(np.argmax(labels == label)) for label in range(len(data.classes))]]
    tiles = []
    for name in ("original", "translation", "rotation", "elastic", "centered"):
        last_copy = np.arange(named(name).size(len(firsts)))[-len(firsts) :]
        tiles += [Tile(picture, name) for picture in cpu.samples(named(name), firsts, last_copy, 0)]
    yield Picture("figure-2", "Figure 2: digits under the four transforms", tile_figure(tiles))
    means = outputs.class_means(images, labels) + outputs.class_means(cpu.center(images), labels)
    yield Picture("figure-3", "Figure 3: each class's mean image, before and after centering", tile_figure(means))


def _error_pictures(store: RunStore, data: Dataset) -> Iterator[Picture]:
    split = outputs.choosing_split(store)
    ensembles = {model: _ensemble(store, data, model, 5, "vote", split) for model in ("network3", "dropconnect")}
    wrong = [~scores.right for scores in ensembles.values() if scores]
    shared = wrong[0] & wrong[1] if len(wrong) == 2 else None
    remark = "" if shared is None else f"; both ensembles make the {shared.sum()} in red"
    for number, (model, scores) in enumerate(ensembles.items(), start=4):
        title = f"Figure {number}: errors of five {model} models chosen on {split} (published: 28, 13 of them shared)"
        yield Picture(
            f"figure-{number}", title, outputs.error_gallery(scores, data, shared, remark) if scores else None
        )


STUDY = Study(
    "Tabik, Peralta, Herrera-Poyatos and Herrera (2017): A snapshot of image pre-processing for convolutional "
    "neural networks",
    trials,
    report,
    quick_note="five of the twelve sets, one seed, and at most 31,000 samples a run.",
)
