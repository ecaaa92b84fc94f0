"""Files that a release wrote must open whole in every later one. Add a folder for a new format; never edit one."""

import shutil
from pathlib import Path

import pytest
import torch
from few_digits import few_digits

import inkdigit
from inkdigit.core.calibration import Calibration
from inkdigit.core.model_file import Model
from inkdigit.forms.template import load_template
from inkdigit.reader_training.storage import load_recogniser
from inkdigit.reading.results import Box
from inkdigit.reading.results_file import load_results
from inkdigit.review.headings import named_grids
from inkdigit.review.job import Job
from inkdigit.review.pile import Pile

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def stored(tmp_path):
    """Version 1 of every format. A later folder holds only the formats that reached its version."""
    return shutil.copytree(STORED / "1", tmp_path / "stored")


def test_a_classifier_still_classifies(stored):
    test = few_digits().test
    [probabilities] = Model(stored / "classifier.onnx").run(test.images.astype("float32"))
    assert (probabilities.argmax(1) == test.labels).mean() > 0.95
    assert [row.text for row in inkdigit.read(stored / "field.png", stored / "classifier.onnx")] == ["0412.5"]


def test_a_classifier_gives_its_module_back_and_can_be_trained_further(stored):
    path, pixels = stored / "classifier.onnx", few_digits().test.images.astype("float32")
    logits = inkdigit.load_module(path)(torch.tensor(pixels)[:, None])
    assert (logits.argmax(1).numpy() == Model(path).run(pixels)[0].argmax(1)).all()
    settings = {"widths": "8,8", "hidden": 16, "rate": 1e-4}
    further = inkdigit.train("fast", few_digits(), init=path, steps=30, settings=settings, device="cpu")
    assert min(further.curves["train_accuracy"][0], further.test_accuracy) > 0.93


def test_a_recogniser_still_runs_and_can_be_tuned(stored):
    path = stored / "recogniser.onnx"  # tiny and untrained, so what it reads means nothing
    [row] = inkdigit.read(stored / "field.png", path, layout="field")
    assert row.status == "unsure"
    assert Calibration.of(Model(path)) == Calibration(0.9, 0.5)
    assert load_recogniser(path).widths == (2, 2, 2, 4)


@pytest.mark.parametrize("name", ["results.csv", "results.json"])
def test_results_keep_every_column(stored, name):
    [row] = load_results(stored / name)
    assert (row.file, row.text, row.status, row.reason) == ("field.png", "0412.5", "unsure", "it may be misread")
    assert (row.confidence, row.box) == (0.6577, Box(0, 0, 220, 64))
    assert row.alternatives[0] == ("0412.6", 0.1982)
    assert row.character_confidences == (0.9888, 0.9382, 0.9872, 0.9762, 0.9712, 0.8612)


@pytest.mark.parametrize("name", ["results.csv", "results.json"])
def test_results_of_version_2_keep_writing_tilt_and_words(name):
    word, number = load_results(STORED / "2" / name)
    assert (word.status, word.text, word.column) == ("word", "", 1)
    assert (number.text, number.writing, number.tilt_deg) == ("06½", "handwritten", -3.5)


def test_a_correction_stands_and_an_undone_one_does_not_even_once_the_file_is_upgraded(stored):
    assert Job(stored / "results.csv").row(0).text == "0412.6"
    Job(stored / "results.csv").correct(0, "5")
    job = Job(stored / "results.csv")
    assert (job.row(0).text, job.undo(), job.row(0).text) == ("5", 0, "0412.6")


def test_a_job_keeps_its_settings_and_corrections_of_version_2_keep_every_kind(tmp_path):
    pile = Pile(shutil.copytree(STORED / "2/job", tmp_path / "job"))
    rows = [(row.row, row.column, row.text, row.status) for row in pile.job().rows()]
    assert rows == [(1, 1, "absent", "ok"), (2, 1, "3", "ok"), (2, 2, "2", "ok")]
    assert (named_grids(pile.job()).header[4], pile.model.name) == ("day", "ours.onnx")


def test_a_template_keeps_its_fields_and_rules(stored):
    template = load_template(stored / "form.toml")
    student, algebra, *_, total = template.fields
    assert (student.box, algebra.name, total.name) == (Box(220, 200, 360, 70), "marks.algebra", "total")
    assert student.rules.objection("1") and algebra.rules.objection("21") and not algebra.rules.objection("20")
    assert len(template.sums) == 1


def test_a_template_of_version_2_keeps_its_types_grids_and_sums():
    template = load_template(STORED / "2" / "form.toml")
    student, day, *_, last = template.fields
    assert (student.unique, student.rules.digits, day.rules.date_order, day.corners[1]) == (True, 6, "dmy", (300, 112))
    assert (last.name, last.box, last.rules.step) == ("marks.2.all", Box(200, 250, 200, 50), 0.5)
    assert [one.total for one in template.sums] == ["marks.1.all", "marks.2.all"]
    assert (template.reference_is_blank, template.ignore) == (True, (Box(500, 20, 120, 40),))
