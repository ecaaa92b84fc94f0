"""A user's own module, from its file or from Python, through training and back."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from command_line import inkdigit as command
from few_digits import few_digits
from torch import nn

import inkdigit
from inkdigit.augment import Augmentation, Warp
from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.model_file import Model

DATA = few_digits()
X, Y = DATA.train.images, DATA.train.labels
QUICK = {"steps": 60, "settings": {"batch_size": 32, "rate": 0.01}, "device": "cpu"}
FILE = """
import torch.nn.functional as F
from torch import nn
from inkdigit.augment import Augmentation, Warp

gentle = Augmentation.random("gentle", Warp(max_angle_deg=5))

class Net(nn.Module):
    def __init__(self, num_classes, hidden=24, smooth=False):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(1, 4, 5), nn.BatchNorm2d(4)
        self.hidden, self.out, self.smooth = nn.Linear(576, hidden), nn.Linear(hidden, num_classes), smooth

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.norm(self.conv(x))), 2)
        x = self.hidden(x.view(len(x), -1))
        return self.out(F.gelu(x) if self.smooth else F.relu(x))

class Five(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Flatten(), nn.Linear(784, 5))

class Typo(Net):
    def forward(self, x):
        return self.conv(x).flaten()

class Random(Net):
    def forward(self, x):
        return F.dropout(super().forward(x))

class Exotic(Net):
    def forward(self, x):
        return super().forward(x).cummax(1)[0]
"""


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mynet.py").write_text(FILE)
    np.savez("digits.npz", images=X, labels=Y)
    options = "--data", "digits.npz", "--device", "cpu", "--set", "batch_size=32", "--set", "rate=0.01"
    return lambda name, *more: command("train", name, *options, *more)


@pytest.mark.parametrize(("smooth", "engine"), [("false", "CPU kernels"), ("true", "autograd")])
def test_a_file_trains_on_either_engine_and_comes_back_as_its_module(train, smooth, engine):
    options = "--set", f"smooth={smooth}", "--set", "hidden=32", "--augment", "mynet.py:gentle", "--curves-csv", "c.csv"
    code, output, _ = train("mynet.py:Net", "--out", "m.onnx", "--steps", 100, "--json", *options)
    result = json.loads(output)
    assert (code, result["engine"], result["augment"], result["test_accuracy"] > 0.75) == (0, engine, "gentle", True)
    assert ("`gelu`" in result["engine_reason"]) == (engine == "autograd")
    assert [row["step"] for row in csv.DictReader(Path("c.csv").read_text().splitlines())] == ["50", "100"]
    module, pixels = inkdigit.load_module("m.onnx", "mynet.py:Net"), DATA.test.images.astype(np.float32)
    assert (type(module).__name__, module.hidden.out_features) == ("Net", 32)
    expected = module(torch.tensor(pixels)[:, None] / 255).softmax(1).detach().numpy()
    assert Model("m.onnx").run(pixels)[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mynet.py", "as in mynet.py:Net"),
        ("mynet.py:Nett", "defines no 'Nett'"),
        ("other.py:Net", "there is no file other.py"),
        ("mynet.py:Five", "the data has 10 classes"),
        ("mynet.py:Typo", "'flaten' (mynet.py, line 25)"),
        ("mynet.py:Random", "would not give the answers"),
        ("mynet.py:Exotic", "cannot be stored as an ONNX model"),
    ],
)
def test_a_faulty_network_gets_one_line_before_any_step(train, name, message, capfd):
    code, output, said = train(name, "--out", "m.onnx", "--steps", 10**6)
    assert (bool(code), output, said.count("\n"), message in said) == (True, "", 1, True), said
    assert not list(Path().glob("m.onnx*"))
    assert not capfd.readouterr().out


def perceptron():
    return nn.Sequential(nn.Linear(784, 24), nn.ReLU(), nn.Linear(24, 10))


@pytest.mark.parametrize("scaled", [lambda x: x / 255, lambda x: (x / 255 - 0.1307) / 0.3081])
def test_a_module_trains_on_arrays_and_then_takes_them_as_they_are(scaled):
    given, inputs = perceptron(), torch.tensor(scaled(X.reshape(-1, 784))).float()
    start = given[0].weight.clone()
    trained = inkdigit.train(given, (inputs, torch.tensor(Y)), **QUICK)
    assert trained.test_accuracy > 0.7
    assert torch.equal(given[0].weight, start)
    assert trained.module(inputs).softmax(1).detach().numpy() == pytest.approx(trained.predict(X), abs=1e-3)


def test_labels_may_be_objects_and_only_plain_arguments_are_settings():
    def make(widths=(9, 8), momentum=0.5, layers=(nn.Tanh,)):
        return nn.Sequential(
            nn.Linear(784, widths[0]), nn.BatchNorm1d(widths[0], momentum=momentum), layers[0](), nn.LazyLinear(10)
        )

    settings = {"widths": "12,3", "optimiser": "sgd", "network.momentum": "0.25"}
    trained = inkdigit.train(make, (X, Y.astype(str).astype(object)), steps=2, settings=settings, device="cpu")
    assert (trained.module[1].num_features, trained.module[1].momentum) == (12, 0.25)
    assert "layers" not in Model(trained.model).info.origin["settings"]


def test_predictions_do_not_depend_on_the_scale_or_polarity_of_the_pixels():
    trained, images = inkdigit.train("fast", DATA, **QUICK), DATA.test.images
    for same in (images / 255, 255 - images, torch.tensor(images)[:, None] / 255, images.reshape(-1, 784).tolist()):
        assert np.array_equal(trained.predict(same), trained.test_scores)
    estimator = inkdigit.DigitClassifier(perceptron, **QUICK).fit(X, Y)
    assert np.array_equal(estimator.predict(images / 255), estimator.predict(images))


def test_a_run_starts_from_a_model_and_keeps_its_training_images_out_of_the_test(tmp_path):
    first = inkdigit.train("fast", DATA, out=tmp_path / "first.onnx", **QUICK)
    still = {"steps": 1, "settings": {"rate": 0, "batch_size": 256}, "device": "cpu", "init": tmp_path / "first.onnx"}
    assert inkdigit.train("fast", DATA, seed=1, **still).test_accuracy == pytest.approx(first.test_accuracy, abs=0.03)
    assert torch.equal(inkdigit.load_module(tmp_path / "first.onnx").conv1.weight, first.module.conv1.weight)

    new = DATA.test.take(DATA.test.labels >= 7)
    tests = np.concatenate([X[Y >= 7][:5], new.images[:20]]), np.concatenate([Y[Y >= 7][:5], new.labels[:20]])
    three = inkdigit.train("fast", ((new.images[20:], new.labels[20:]), tests), **still)
    assert torch.equal(three.module.output.weight, first.module.output.weight[7:])
    assert len(three.data.test) == len(inkdigit.evaluate(three.model, tests).test) == 20
    with pytest.raises(InkdigitError, match="holds another network"):
        inkdigit.train("lenet5", DATA, steps=1, init=tmp_path / "first.onnx")


def test_a_missed_rare_class_shows_in_the_headline_and_class_weights_rescue_it(train):
    digits = few_digits(3000).train
    threes, fives = (np.flatnonzero(digits.labels == label) for label in (3, 5))
    learnt, tested = digits.take(np.r_[threes[:200], fives[:8]]), digits.take(np.r_[threes[200:], fives[8:20]])
    np.savez("digits.npz", x_train=learnt.images, y_train=learnt.labels, x_test=tested.images, y_test=tested.labels)
    Path("linear.py").write_text("from torch import nn\nmake = lambda: nn.Linear(784, 2)")
    options = "linear.py:make", "--steps", 15, "--out", "m.onnx", "--overwrite"
    _, output, said = train(*options)
    assert "balanced over the classes: 50.00%" in output
    assert "low recall of '5' (0%); try --set class_weights=balanced" in said
    assert json.loads(train(*options, "--set", "class_weights=balanced", "--json")[1])["test_balanced_accuracy"] > 0.7


def test_a_second_run_with_the_same_output_stops_at_once(tmp_path):
    def start_another(*_):
        with pytest.raises(UsageError, match="another run is training"):
            inkdigit.train("fast", DATA, out=tmp_path / "m.onnx", overwrite=True, seed=2)

    inkdigit.train("fast", DATA, out=tmp_path / "m.onnx", steps=2, seed=1, progress=start_another, device="cpu")
    assert [Model(path).info.origin["seed"] for path in tmp_path.iterdir()] == [1]


def test_a_set_is_a_torch_dataset_with_fresh_warps_each_epoch():
    def epochs(**options):
        warp = Augmentation.random("mine", Warp(max_shift_px=3))
        loader = torch.utils.data.DataLoader(inkdigit.AugmentedDataset(DATA.test, warp, **options), batch_size=200)
        torch.manual_seed(0)
        return [next(iter(loader)) for _ in range(2)]

    (first, labels), (second, _) = epochs()
    assert (first.shape, float(first.max()), labels.tolist()) == ((200, 1, 28, 28), 1, DATA.test.labels.tolist())
    assert (first != second).flatten(1).any(1).all()
    assert torch.equal(first, epochs()[0][0])
    assert torch.equal(*(images for images, _ in epochs(seed=4)))
