"""The DCST, scaled conjugate gradient, and the classifier made of them."""

from itertools import islice

import numpy as np
import pytest
import torch
from few_digits import few_digits
from scipy.fft import dct
from scipy.optimize import rosen, rosen_der

from inkdigit.core.errors import UsageError
from inkdigit.datasets import Dataset, Split, load_dataset
from inkdigit.evaluation.evaluate import evaluate
from inkdigit.models import get_recipe
from inkdigit.models.dcst import paper_splits
from inkdigit.models.dcst.features import dcst_matrix
from inkdigit.models.dcst.patternnet import Examples, NetworkPoint, nguyen_widrow
from inkdigit.models.dcst.scg import descend
from inkdigit.studies.published import published_confusion
from inkdigit.training.runs import Run, train_runs


def trained(name="dcst", data=None, protocol="clean", seed=0, **settings):
    recipe = get_recipe(name).with_settings(hidden=20, **settings)
    return next(train_runs([Run(recipe, seed)], data or few_digits(), protocol=protocol, device="cpu"))


def test_the_dcst_is_orthonormal_and_maps_a_ramp_to_the_reference_values():
    matrix = dcst_matrix(get_recipe("dcst").bands)
    assert np.allclose(matrix @ matrix.T, np.eye(20), rtol=0, atol=1e-12)
    ramp = matrix @ np.arange(20)
    assert np.allclose(ramp[:6], [42.4853, -25.6060, -1.9949, 1.9949, -0.7853, 0.0527], atol=5e-5)
    assert np.allclose(ramp[-4:], [0, -0.0390, 0, -0.0125], atol=5e-5)


def test_the_baselines_are_the_plain_dct_and_the_pixels():
    assert np.allclose(dcst_matrix(get_recipe("dcst-dct").bands), dct(np.eye(20), axis=0, norm="ortho"))
    assert np.allclose(dcst_matrix(get_recipe("dcst-pixels").bands), np.eye(20))


class Rosenbrock:
    def __init__(self, place, direction=None):
        self.place, self.direction = place, direction
        self.loss, self.gradient = float(rosen(place.numpy())), torch.from_numpy(rosen_der(place.numpy()))

    def slope(self):
        return float(self.gradient @ self.direction)

    def line(self, direction):
        return lambda step: Rosenbrock(self.place + step * direction, direction)


def test_scaled_conjugate_gradient_solves_rosenbrock_and_never_goes_uphill():
    points = list(islice(descend(Rosenbrock(torch.tensor([-1.2, 1], dtype=torch.float64))), 150))
    assert np.allclose(points[-1].place, 1, atol=1e-6)
    assert (np.diff([point.loss for point in points]) <= 0).all()


def test_a_point_along_a_line_has_autograds_loss_gradient_and_slope():
    torch.manual_seed(0)
    start = nguyen_widrow(7, 5, 3, 0, torch.device("cpu"))
    examples = Examples(torch.randn(40, 7, dtype=torch.float64), torch.randint(3, (40,)))
    direction = torch.randn_like(start.flat())
    point = NetworkPoint(start, examples, start.hidden_sums(examples.features), None).line(direction)(0.3)
    weights = (start.flat() + 0.3 * direction).requires_grad_()
    loss = torch.nn.functional.cross_entropy(start.shaped(weights).logits(examples.features), examples.truth) / 3
    loss.backward()
    assert (point.loss, point.slope()) == pytest.approx((loss.item(), float(weights.grad @ direction)))
    assert torch.allclose(point.gradient, weights.grad)


@pytest.mark.parametrize("name", ["dcst", "dcst-pixels"])
def test_it_stops_at_six_failures_and_the_file_holds_the_best_validation_weights(name):
    result = trained(name)
    curves, details = result.curves, result.fitted.details
    assert (details["stopped_by"], curves["validation_failures"][-1]) == ("validation", 6)
    assert details["best_epoch"] == np.argmin(curves["validation_loss"]) < curves["epoch"][-1]
    scores = evaluate(result.model, few_digits()).evaluations[0].scores
    assert scores.loss == pytest.approx(curves["test_loss"][details["best_epoch"]], rel=1e-4)
    assert scores.accuracy > 0.7


def test_minmax_scaling_is_folded_into_the_file_too():
    result = trained(scaling="minmax", epochs=5)
    scores = evaluate(result.model, few_digits()).evaluations[0].scores
    assert scores.loss == pytest.approx(result.curves["test_loss"][result.fitted.details["best_epoch"]], rel=1e-4)
    assert result.curves["test_loss"] != trained(epochs=5).curves["test_loss"]


def test_the_seed_sets_the_weights_and_the_test_images_do_not():
    data = few_digits()
    other = Dataset("other", data.classes, data.train, Split(255 - data.test.images, data.test.labels[::-1].copy()))
    first, second, third = (
        trained(data=each, seed=seed, epochs=9) for each, seed in ((data, 0), (other, 0), (data, 1))
    )
    assert first.fitted.details["stopped_by"] == "epochs"
    assert np.array_equal(first.validation_scores, second.validation_scores)
    assert not np.array_equal(first.validation_scores, third.validation_scores)


def test_the_paper_protocol_takes_the_pool_that_the_papers_counts_point_to():
    splits = paper_splits(load_dataset("mnist"))
    assert [len(split) for split in splits] == [7000, 1500, 1500]
    counts = np.bincount(np.concatenate([split.labels for split in splits]))
    assert (counts == published_confusion("mohapatra").sum(axis=1)).all()


def test_the_paper_protocol_goes_on_from_a_first_stage():
    one, two = (trained(protocol="paper", epochs=10, two_stages=stages) for stages in (False, True))
    assert [each.fitted.details["stages"] for each in (one, two)] == [1, 2]
    assert two.curves["train_loss"][0] < 0.5 * one.curves["train_loss"][0]


def test_it_learns_any_classes_with_no_validation_images_and_constant_features():
    some = few_digits().train.take(few_digits().train.labels < 3)
    some.images[:, 4] = 0
    result = trained("dcst-pixels", Dataset("mine", ("a", "b", "c"), some, some), validation_share=0)
    assert result.fitted.details["stopped_by"] == "gradient"
    assert result.fitted.details["parameters"] <= 381 * 20 + 21 * 3
    assert result.test_accuracy == 1


@pytest.mark.parametrize("settings", [{"bands": "1,1,2"}, {"bands": "0,20"}, {"augment": "elastic"}, {"hidden": 0}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(UsageError):
        get_recipe("dcst").with_settings(**settings)
