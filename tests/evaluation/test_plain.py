"""ONNX classifiers that were made elsewhere."""

import pytest
import torch
from few_digits import few_digits
from sklearn.linear_model import LogisticRegression
from torch import nn

from inkdigit.core.errors import InkdigitError
from inkdigit.evaluation.evaluate import evaluate
from inkdigit.evaluation.report import write_report
from inkdigit.models.export import trace_graph

DATA = few_digits()


def exported(scaled, shape, ending, dynamic):
    """Return a linear classifier that was trained on `scaled` pixels, and its test accuracy."""
    fitted = LogisticRegression(max_iter=30, tol=1e-2).fit(
        scaled(DATA.train.images.reshape(-1, 784)), DATA.train.labels
    )
    layer = nn.Linear(784, 10)
    layer.load_state_dict({"weight": torch.tensor(fitted.coef_), "bias": torch.tensor(fitted.intercept_)})
    graph = trace_graph(nn.Sequential(nn.Flatten(), layer, ending), torch.zeros(shape), "x", "y", dynamic)
    return graph.SerializeToString(), fitted.score(scaled(DATA.test.images.reshape(-1, 784)), DATA.test.labels)


@pytest.mark.parametrize(
    ("scale", "scaled", "shape", "ending", "dynamic"),
    [
        ("unit", lambda x: x / 255, (1, 1, 28, 28), nn.Identity(), {}),
        ("standard", lambda x: (x / 255 - 0.1307) / 0.3081, (2, 784), nn.LogSoftmax(1), {"x": {0: "n"}}),
        ("signed", lambda x: x / 127.5 - 1, (48, 28, 28, 1), nn.Softmax(1), {}),
    ],
)
def test_any_usual_input_and_output_is_scored_as_its_maker_would(scale, scaled, shape, ending, dynamic, tmp_path):
    model, accuracy = exported(scaled, shape, ending, dynamic)
    assert evaluate(model, DATA, scale=scale).evaluations[0].scores.accuracy == accuracy
    found = evaluate(model, DATA)
    assert found.evaluations[0].scores.accuracy == pytest.approx(accuracy, abs=0.02)
    if dynamic:
        write_report(found, tmp_path / "report.html")
        assert f"{found.evaluations[0].scores.balanced_accuracy:.2%}" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(("inputs", "outputs", "message"), [(100, 10, "28 x 28"), (784, 7, "scores 7 classes")])
def test_one_that_does_not_fit_the_data_is_refused(inputs, outputs, message):
    model = trace_graph(nn.Linear(inputs, outputs), torch.zeros(1, inputs), "x", "y", {}).SerializeToString()
    with pytest.raises(InkdigitError, match=message):
        evaluate(model, DATA)
