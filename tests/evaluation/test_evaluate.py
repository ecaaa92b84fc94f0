"""`inkdigit evaluate` and its report."""

import io
import json
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from command_line import inkdigit
from few_digits import few_digits
from playwright.sync_api import sync_playwright

from inkdigit.cli.tables import print_table
from inkdigit.core.errors import InkdigitError
from inkdigit.core.graphs import PIXELS, GraphBuilder
from inkdigit.core.model_file import Model, ModelInfo, serialise
from inkdigit.evaluation.anatomy import dissect
from inkdigit.evaluation.evaluate import evaluate
from inkdigit.evaluation.report import write_report
from inkdigit.evaluation.wording import duration


def linear_model(weights, labels, kind="classifier"):
    graph = GraphBuilder()
    logits = graph.add("Gemm", graph.add("Flatten", PIXELS), weights, np.zeros(len(labels)))
    return serialise(graph.model(graph.add("Softmax", logits)), ModelInfo(kind, tuple(labels)))


def test_json_has_each_models_figures_and_the_paired_tests(models):
    code, output, _ = inkdigit("evaluate", *models, "--data", "digits.npz", "--json")
    result, test = json.loads(output), few_digits().test
    right = Model(models[0]).run(test.images.astype(np.float32))[0].argmax(1) == test.labels
    assert (code, result["images"], result["test_accuracy"]) == (0, 200, right.mean())
    assert result["interval"][0] < right.mean() < result["interval"][1]
    assert np.sum(result["confusion"], axis=1).tolist() == np.bincount(test.labels).tolist()
    assert [each["model"] for each in result["models"]] == models
    pair = result["paired_tests"][0]
    assert pair["only_first_right"] - pair["only_second_right"] == result["models"][1]["errors"] - result["errors"]


def test_the_terminal_shows_confusion_rates_and_verdicts(models):
    code, output, _ = inkdigit("evaluate", *models[:2], "--data", "digits.npz")
    scores = evaluate(models[0], "digits.npz").evaluations[0].scores
    assert code == 0
    assert re.search(rf"plain.onnx +{scores.accuracy:.2%} +{scores.interval.low:.2%} to", output)
    assert re.search(" +".join(["7", *map(str, scores.confusion[7]), f"{scores.rates['7'].recall:.2%}"]), output)
    assert "McNemar" in output


def test_classes_are_matched_by_name_so_a_subset_scores_as_in_the_whole(models, tmp_path):
    test = few_digits().test
    some = test.take(test.labels >= 7)
    np.savez(tmp_path / "some.npz", images=some.images, labels=some.labels)
    whole, part = (evaluate(models[0], data).evaluations[0].scores for data in ("digits.npz", tmp_path / "some.npz"))
    assert (part.confusion[7:] == whole.confusion[7:]).all()
    assert part.rates["0"].recall is None


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (linear_model(np.zeros((784, 2)), "01"), "has a class '2', which model 1 was not trained on"),
        (linear_model(np.full((784, 10), np.nan), "0123456789"), "does not give a probability"),
        (linear_model(np.zeros((784, 10)), "0123456789", "recogniser"), "not a classifier"),
        (b"no model", "damaged"),
    ],
    ids=["classes", "nan", "kind", "damaged"],
)
def test_a_model_that_cannot_be_scored_gets_a_reason(model, message):
    with pytest.raises(InkdigitError, match=message):
        evaluate(model, few_digits())


def test_the_report_never_takes_a_models_place(models):
    assert inkdigit("evaluate", "--report", *models)[0] == 2
    assert Model(models[0]).info.kind == "classifier"


def test_memory_and_filters_are_read_from_the_graph(models):
    weights = np.arange(7840.0).reshape(784, 10)
    anatomy = dissect(linear_model(weights, "0123456789"))
    assert (anatomy.weight_bytes, anatomy.activation_bytes) == (4 * 7850, 4 * 2 * 784)
    assert (anatomy.filters[3].ravel() == weights[:, 3]).all()
    assert dissect(Path("centered.onnx").read_bytes()).filters.shape[1:] == (5, 5, 1)


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_the_report_stands_alone_in_a_browser_and_shows_names_as_text(models, tmp_path):
    labels = ("<b>0</b>", "$x_{$", "೨", *"3456789")
    renamed = [serialise(onnx.load(file), replace(Model(file).info, labels=labels)) for file in models[::2]]
    comparison = evaluate(renamed, replace(few_digits(), name="<i>mine</i>", classes=labels))
    first, second = (each.scores for each in comparison.evaluations)
    write_report(comparison, tmp_path / "report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests = browser.new_page(viewport={"width": 400, "height": 800}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.inner_text("h1") == "2 models on <i>mine</i>"
        assert page.locator("#model-1 .matrix thead th").all_inner_texts() == list(labels)
        assert f"{first.accuracy:.2%}" in page.inner_text("#summary")
        assert page.locator("#model-1 figure").count() == first.errors
        assert page.locator("#model-2 figure.all").count() == (~first.right & ~second.right).sum()
        assert page.locator("#model-1 img.figure").count() == 4  # ROC, calibration, loss and accuracy
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") == 400
    assert [url for url in requests if not url.startswith("data:")] == [(tmp_path / "report.html").as_uri()]


def test_a_console_without_the_micro_sign_gets_plain_letters(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    print_table("Times", [{"Class": "೨", "Time": duration(5e-6)}])
    sys.stdout.seek(0)
    assert sys.stdout.read().replace("|", " ").split()[-3:] == ["\\u0ce8", "5", "us"]
