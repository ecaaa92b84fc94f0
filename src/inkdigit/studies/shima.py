"""Shima and Nakashima: SVMs on a pretrained network's features, over six shares of the training images."""

from collections.abc import Iterator
from statistics import mean

from inkdigit.datasets import Dataset
from inkdigit.evaluation.figures import Panel, Tile, filter_pictures, line_figure, tile_figure
from inkdigit.evaluation.metrics import Scores
from inkdigit.evaluation.wording import NOTHING
from inkdigit.models import get_recipe
from inkdigit.studies import outputs
from inkdigit.studies.outputs import NOT_RUN, Output, Picture, ReportTable, mean_fact, mean_text, percent_right, spread
from inkdigit.studies.plan import Plan, Trial
from inkdigit.studies.published import published, published_confusion
from inkdigit.studies.store import RunRecord, RunStore
from inkdigit.studies.study import Study

MODELS = ("alexnet-svm", "resnet18-svm")
FRACTIONS = ("0.1", "0.3", "0.5", "0.7", "0.9", "1.0")
WHOLE = FRACTIONS[-1]


def trials(plan: Plan) -> Iterator[Trial]:
    """Yield the six fractions. The second backbone is no part of the paper, so it runs only on request."""
    for model in MODELS:
        for fraction in FRACTIONS:
            recipe = get_recipe(model).with_settings(fraction=fraction, balance="always")
            yield Trial(model, fraction, recipe, profiled=fraction == WHOLE, on_request=model != MODELS[0])


def report(store: RunStore, data: Dataset) -> Iterator[Output]:
    """Yield Tables II and III and Figures 5 to 11 for each backbone that has runs."""
    for model in MODELS:
        if runs := [run for run in store.records.values() if run.model == model]:
            backbone = "{backbone} {layer} at {side_px} pixels".format(**runs[0].facts)
            yield from _fraction_outputs(store, model, backbone, runs[0].facts["weights"])
            yield from _whole_pool_outputs(store, data, model, backbone)
    samples = [Tile(image) for image in data.test.images[:100]]
    yield Picture("figure-6", "Figure 6: the first test digits", tile_figure(samples))
    means = [tile for split in (data.train, data.test) for tile in outputs.class_means(split.images, split.labels)]
    yield Picture("figure-7", "Figure 7: each class's mean training image, and mean test image", tile_figure(means))


def _test_error(run: RunRecord) -> float:
    return 100 - percent_right(run)


def _training_error(run: RunRecord) -> float:
    return float(100 - 100 * run.facts["whole_training_set_accuracy"])


def _fraction_outputs(store: RunStore, model: str, backbone: str, weights: str) -> Iterator[Output]:
    cells = {fraction: store.runs(model, fraction) for fraction in FRACTIONS}
    rows = [
        {
            "Fraction": fraction,
            "Images": mean_fact(runs, "samples_seen", decimals=0),
            **spread(runs, _test_error, "Test error"),
            "Published": published("shima", budget=f"ratio {fraction}", metric="mean_test_error_pct"),
            "Best": f"{min(map(_test_error, runs)):.2f}" if runs else NOTHING,
            "Published best": published("shima", budget=f"ratio {fraction}", metric="best_test_error_pct"),
            "Error on all training images": mean_text(map(_training_error, runs)),
        }
        for fraction, runs in cells.items()
    ]
    note = f"The weights are `{weights}`. Only BVLC AlexNet's reproduce the paper. Best runs go by test error."
    yield ReportTable(f"{model}-errors", f"Error of SVMs on {backbone}, %", rows, note, headline=True)
    run = {float(fraction): runs for fraction, runs in cells.items() if runs}
    lines = {
        name: (list(run), [mean(map(error, runs)) for runs in run.values()])
        for name, error in (("test images", _test_error), ("all training images, drawn or not", _training_error))
    }
    figure = line_figure([Panel("fraction of the balanced pool", "mean error, %", lines)])
    yield Picture(f"{model}-figures-8-9", f"Figures 8 and 9: error curves of {backbone}", figure)


def _whole_pool_outputs(store: RunStore, data: Dataset, model: str, backbone: str) -> Iterator[Output]:
    runs, split = store.runs(model, WHOLE), outputs.choosing_split(store)
    scores = {run: outputs.scores_on_test(store, run, data) for run in runs}
    best = scores[max(runs, key=lambda run: run.facts[f"{split}_accuracy"] or 0)] if runs else None
    yield ReportTable(
        f"{model}-table-2",
        f"Table II: confusion of the {backbone} run that is best on {split} accuracy",
        _confusion_rows(best),
        "Predictions are in columns, and published values in brackets.",
    )
    times = (
        (
            "Training, with features unless they were cached",
            mean_fact(runs, "train_seconds", decimals=1),
            "train_time_s",
        ),
        ("Training the SVMs alone", mean_fact(runs, "svm_seconds", decimals=1), ""),
        (
            "Classifying an image on one CPU core",
            mean_fact(runs, "seconds_per_image", 1, 4),
            "classify_time_s_per_image",
        ),
    )
    rows = [
        {"Step": step, "Seconds": ours if runs else NOT_RUN, "Published": published("shima", metric=metric)}
        for step, ours, metric in times
    ]
    yield ReportTable(f"{model}-table-3", f"Table III: times of {backbone}", rows)

    filters = filter_pictures(store.array(runs[0], "filters")) if runs and runs[0].seed == 0 else ()
    figure = tile_figure([Tile(picture) for picture in filters], 12) if len(filters) else None
    yield Picture(f"{model}-figure-5", f"Figure 5: first-layer filters of {backbone}", figure)
    digits = range(len(data.classes))
    errors = {
        f"seed {run.seed}": (digits, (each.confusion.sum(axis=1) - each.confusion.diagonal()).tolist())
        for run, each in scores.items()
    }
    figure = line_figure([Panel("true digit", "test errors", errors)]) if runs else None
    yield Picture(f"{model}-figure-10", f"Figure 10: errors by class in each full run of {backbone}", figure)
    figure = outputs.error_gallery(best, data) if best else None
    yield Picture(f"{model}-figure-11", f"Figure 11: errors of the {backbone} run in Table II", figure)


def _confusion_rows(scores: Scores | None) -> list[dict[str, str]]:
    rows = outputs.confusion_rows(scores.confusion if scores else None, published_confusion("shima"))
    for digit, row in enumerate(rows):
        for rate in ("recall", "precision"):
            ours = mean_text([getattr(scores.rates[str(digit)], rate)], 100) if scores else NOT_RUN
            row[f"{rate.capitalize()}, %"] = f"{ours} ({published('shima', metric=f'{rate}_pct_{digit}')})"
    return rows


STUDY = Study(
    "Shima and Nakashima: Handwritten digits classification by using convolutional neural networks pre-trained for "
    "large-scale object image dataset",
    trials,
    report,
    quick_note="3,000 training and 1,000 test images.",
    quick_seeds=5,
    quick_images=(3000, 1000),
    shares_features=True,
)
