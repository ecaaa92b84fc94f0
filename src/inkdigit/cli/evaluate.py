"""`inkdigit evaluate`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from inkdigit.cli.tables import print_table
from inkdigit.core.errors import UsageError

if TYPE_CHECKING:
    from inkdigit.evaluation.evaluate import Comparison, Evaluation

MAX_MATRIX_CLASSES = 20


def command(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Model files from `train` or `ensemble`, or plain ONNX classifiers."),
    ],
    data: Annotated[
        str, typer.Option(help="mnist, or a data set's file or folder. Its test images are used.")
    ] = "mnist",
    report: Annotated[Path | None, typer.Option(help="Also write a self-contained .html page.")] = None,
    scale: Annotated[
        Literal["unit", "bytes", "standard", "signed"] | None,
        typer.Option(help="The pixels that a plain ONNX classifier takes: 0 to 1, 0 to 255, standardised, or -1 to 1."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure classifiers on test images, and test whether they differ."""
    from inkdigit.cli.progress import progress_bar
    from inkdigit.evaluation.evaluate import evaluate

    if report:
        # The suffix keeps a slip such as `--report a.onnx b.onnx` from writing over a model.
        if report.suffix.lower() not in (".html", ".htm"):
            raise UsageError(f"--report takes the name of an .html file, not {report}")
        from inkdigit.evaluation.report import write_report

    with progress_bar() as progress:
        comparison = evaluate(files, data, progress, scale=scale)
    if as_json:
        print(json.dumps(comparison.to_dict()))
    else:
        _print_comparison(comparison)
    if report:
        write_report(comparison, report)
        typer.echo(f"Wrote {report}", err=True)


def _print_comparison(comparison: Comparison) -> None:
    from inkdigit.evaluation import wording

    for evaluation in comparison.evaluations:
        _print_classes(evaluation)
    summary = [
        {
            "Model": each.name,
            "Accuracy": wording.percent(each.scores.accuracy),
            "95% interval": " to ".join(map(wording.percent, each.scores.interval)),
            "Balanced": wording.percent(each.scores.balanced_accuracy),
            "Errors": str(each.scores.errors),
            "Time an image": wording.duration(each.seconds_per_image),
        }
        for each in comparison.evaluations
    ]
    print_table(f"{len(comparison.test):,} test images of {comparison.data}", summary)
    for each in comparison.evaluations:
        if warning := wording.neglected_classes(each.scores):
            typer.echo(f"inkdigit: {each.name}: {warning}", err=True)
    pairs = [
        {
            "Pair": f"{first.name}, {second.name}",
            "Only one is right": f"{test.only_first_right}, {test.only_second_right}",
            "p": wording.p_value(test.p_value),
            "At the 5% level": wording.verdict(first.name, second.name, test),
        }
        for first, second, test in comparison.pairs()
    ]
    if pairs:
        print_table("McNemar's exact test", pairs)


def _print_classes(evaluation: Evaluation) -> None:
    from inkdigit.evaluation import wording

    scores = evaluation.scores
    # The spaces keep a class called "Recall" from taking another column's place.
    columns = [f" {label}" for label in scores.labels] if len(scores.labels) <= MAX_MATRIX_CLASSES else []
    rows = [
        {"True": label}
        | dict(zip(columns, map(str, counts), strict=False))
        | {"Recall": wording.percent(rates.recall), "Precision": wording.percent(rates.precision)}
        for (label, rates), counts in zip(scores.rates.items(), scores.confusion, strict=True)
    ]
    print_table(f"{evaluation.name}: {'predictions' if columns else 'rates'} by true class", rows)
    if scores.errors and not columns:
        print_table("Commonest errors", [{"Error": line} for line in wording.commonest_confusions(scores)])
