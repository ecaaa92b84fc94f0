import numpy as np
import pytest
from few_digits import few_digits

from inkdigit.models import get_recipe
from inkdigit.training import autograd
from inkdigit.training.runs import Run, train_runs


@pytest.fixture(scope="session")
def trained_files(tmp_path_factory):
    """A folder with digits.npz and three unlike models: a network, one on centered digits, and a feature pipeline."""
    folder, data = tmp_path_factory.mktemp("models"), few_digits()
    recipes = {
        "plain": get_recipe("fast").with_settings(steps=30, batch_size=32),
        "centered": get_recipe("fast").with_settings(steps=30, batch_size=32, augment="centered"),
        "dcst": get_recipe("dcst").with_settings(epochs=8, hidden=20),
    }
    for name, recipe in recipes.items():
        next(train_runs([Run(recipe)], data, device="cpu", engine=autograd.engine_for)).save(folder / f"{name}.onnx")
    np.savez(folder / "digits.npz", images=data.test.images, labels=data.test.labels)
    return folder


@pytest.fixture
def models(trained_files, monkeypatch):
    """The names of the three model files, which lie in the working folder."""
    monkeypatch.chdir(trained_files)
    return ["plain.onnx", "centered.onnx", "dcst.onnx"]
