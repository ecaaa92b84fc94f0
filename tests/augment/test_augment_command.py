"""`inkdigit augment`."""

import numpy as np
import pytest
from command_line import inkdigit
from few_digits import few_digits
from PIL import Image

from inkdigit.augment import export, named
from inkdigit.augment.cpu import center, samples
from inkdigit.datasets import load_dataset

DIGITS = few_digits(train=80, test=20)


@pytest.fixture
def data(tmp_path):
    train, test = DIGITS.train, DIGITS.test
    np.savez(tmp_path / "few.npz", x_train=train.images, y_train=train.labels, x_test=test.images, y_test=test.labels)
    return tmp_path / "few.npz"


def test_the_export_is_the_set_that_training_draws(data, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "BLOCK_SAMPLES", 64)
    out = tmp_path / "set.npz"
    code, output, _ = inkdigit("augment", "elastic-centered", "--data", data, "--out", out, "--seed", 3)
    assert (code, "400 training" in output) == (0, True)
    with np.load(out) as stored:
        expected = samples(named("elastic-centered"), DIGITS.train.images, np.arange(400), 3)
        np.testing.assert_array_equal(stored["train_images"], expected)
        np.testing.assert_array_equal(stored["train_labels"], DIGITS.train.labels[stored["train_sources"]])
        np.testing.assert_array_equal(stored["test_images"], center(DIGITS.test.images))
    loaded = load_dataset(out)
    assert (len(loaded.train), len(loaded.test), loaded.classes) == (400, 20, DIGITS.classes)


@pytest.mark.parametrize(("name", "columns"), [("rotation-centered", 6), ("affine", 13)])
def test_the_preview_has_a_row_for_each_class(data, tmp_path, name, columns):
    assert inkdigit("augment", name, "--data", data, "--preview", tmp_path / "grid.png")[0] == 0
    with Image.open(tmp_path / "grid.png") as picture:
        sheet = np.asarray(picture)
    assert sheet.shape == (10 * 60, columns * 60)
    np.testing.assert_array_equal(sheet[2:58:2, 2:58:2], DIGITS.train.images[DIGITS.train.labels == 0][0])


def test_wrong_usage_is_explained_and_changes_nothing(data, tmp_path):
    (tmp_path / "old.npz").write_text("kept")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, cause in [
        (["spiral", "--out", tmp_path / "set.npz"], "choose from"),
        (["elastic"], "--preview"),
        (["elastic", "--out", tmp_path / "model.onnx"], ".npz"),
        (["elastic", "--out", tmp_path / "old.npz"], "--overwrite"),
        (["elastic", "--out", data, "--overwrite"], "part of the data"),
    ]:
        code, _, message = inkdigit("augment", *arguments, "--data", data)
        assert (code, cause in message) == (2, True), message
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
