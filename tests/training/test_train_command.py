"""`inkdigit train`, `inkdigit list` and the estimator, as users call them."""

import json
import sys

import numpy as np
import pytest
from few_digits import few_digits
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from inkdigit.cli import main
from inkdigit.core.model_file import Model
from inkdigit.training import loop
from inkdigit.training.api import train
from inkdigit.training.estimator import DigitClassifier

QUICK = ["--steps", "30", "--set", "batch_size=32", "--device", "cpu"]


@pytest.fixture
def inkdigit(monkeypatch, capsys, tmp_path):
    """Run the command in a folder that holds digits.npz, and return its exit code, output and messages."""
    monkeypatch.chdir(tmp_path)
    np.savez("digits.npz", images=few_digits().train.images, labels=few_digits().train.labels)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["inkdigit", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


def test_train_prints_one_json_object_and_writes_the_model(inkdigit, tmp_path):
    code, output, _ = inkdigit("train", "fast", "--data", "digits.npz", "--out", "new/m.onnx", "--json", *QUICK)
    result = json.loads(output)
    assert code == 0
    assert result["test_accuracy"] > 0.7
    assert result["samples_seen"] == 30 * 32
    assert min(result["train_seconds"], result["setup_seconds"]) > 0
    assert result["train_images"] + result["validation_images"] + result["test_images"] == 600
    assert Model("new/m.onnx").info.origin["settings"]["batch_size"] == 32
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["m.onnx"]


def test_nothing_is_overwritten_unasked_and_data_never(inkdigit, tmp_path):
    (tmp_path / "m.onnx").write_text("earlier")
    command = ["train", "fast", "--data", "digits.npz", *QUICK, "--out"]
    assert inkdigit(*command, "m.onnx") == (2, "", "inkdigit: m.onnx exists; pass --overwrite to replace it\n")
    assert (tmp_path / "m.onnx").read_text() == "earlier"
    assert "part of the data" in inkdigit(*command, "digits.npz", "--overwrite")[2]
    code, output, _ = inkdigit(*command, "m.onnx", "--overwrite")
    assert code == 0
    assert "Test accuracy: " in output


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["fats", "--out", "m.onnx"], 2, "did you mean 'fast'"),
        (["fast", "--out", "m.onnx", "--set", "rate"], 2, "NAME=VALUE"),
        (["fast", "--out", "m.onnx", "--steps", "5", "--set", "steps=6"], 2, "given twice"),
        (["fast", "--out", "m.onnx", "--steps", "5", "--epochs", "6"], 2, "not both"),
        (["fast", "--out", "."], 2, "is a folder"),
        (["fast", "--out", "digits.npz/m.onnx"], 1, "cannot be written"),
        (["fast", "--out", "m.onnx", "--data", "missing.npz"], 1, "no data set at missing.npz"),
    ],
)
def test_mistakes_get_one_line(inkdigit, arguments, code, message):
    ended, output, said = inkdigit("train", *arguments)
    assert (ended, output, said.count("\n")) == (code, "", 1)
    assert message in said


def test_an_interrupted_call_leaves_no_model_and_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", (0, 0))
    options = {"steps": 20, "settings": {"batch_size": 16}, "device": "cpu"}

    def interrupt(activity, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("fast", few_digits(), out=tmp_path / "m.onnx", progress=interrupt, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx.checkpoints"]
    said = []
    resumed = train("fast", few_digits(), out=tmp_path / "m.onnx", progress=lambda *now: said.append(now), **options)
    assert said[0] == ("fast, resumed at step 8", 8, 20)
    assert np.array_equal(resumed.test_scores, train("fast", few_digits(), **options).test_scores)
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]


def test_list_shows_recipes_sets_and_settings(inkdigit):
    assert {"lenet", "dcst", "rotation-elastic,"} <= set(inkdigit("list")[1].split())
    assert ["inference", "gaussian"] in [line.split() for line in inkdigit("list", "dropconnect")[1].splitlines()]
    assert json.loads(inkdigit("list", "lenet", "--json")[1])["steps"] == 10_000


def quick_estimator():
    return DigitClassifier("fast", steps=40, settings={"batch_size": 32}, device="cpu")


def test_the_estimator_works_in_a_pipeline_with_any_labels(tmp_path):
    data, names = few_digits(), np.array(list("abcdefghij"))
    pipeline = make_pipeline(StandardScaler(), quick_estimator())
    pipeline.fit(data.train.images.reshape(-1, 784), names[data.train.labels])
    assert pipeline.score(data.test.images.reshape(-1, 784), names[data.test.labels]) > 0.7
    assert pipeline.predict_proba(data.test.images.reshape(-1, 784)).sum(1) == pytest.approx(1)
    pipeline[-1].save(tmp_path / "m.onnx")
    assert Model(tmp_path / "m.onnx").info.labels == tuple(names)


def test_the_estimator_works_in_searches():
    images, labels = few_digits().train.images / 255, few_digits().train.labels
    search = GridSearchCV(quick_estimator(), {"steps": [1, 40]}, cv=2, refit=False).fit(images, labels)
    assert search.best_params_ == {"steps": 40}
    assert cross_val_score(quick_estimator(), images, labels, cv=2).mean() == search.best_score_ > 0.65


def test_the_estimator_rejects_what_is_not_pictures():
    with pytest.raises(NotFittedError):
        quick_estimator().predict(np.zeros((1, 784)))
    with pytest.raises(ValueError, match="flat squares"):
        quick_estimator().fit(np.zeros((4, 30)), [0, 1, 0, 1])
