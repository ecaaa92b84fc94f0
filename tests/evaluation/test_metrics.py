"""The metrics, against two papers' printed tables and against SciPy and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as reference

from inkdigit.evaluation.figures import roc_curves
from inkdigit.evaluation.metrics import Scores, class_rates, paired_test, wilson_interval
from inkdigit.studies.mohapatra import PUBLISHED_AS
from inkdigit.studies.published import published, published_confusion

DIGITS = tuple("0123456789")


def sure_of(predicted, truth):
    return Scores(np.eye(10, dtype=np.float32)[predicted], np.asarray(truth), DIGITS)


def test_shimas_table_2_follows_from_its_predictions():
    printed = published_confusion("shima")
    truth, predicted = np.divmod(np.repeat(np.arange(100), printed.ravel()), 10)
    scores = sure_of(predicted, truth)
    assert (scores.accuracy, scores.errors) == (0.9897, 103)
    assert (scores.confusion == printed).all()
    for digit, rates in scores.rates.items():
        assert f"{100 * rates.recall:.2f}" == published("shima", metric=f"recall_pct_{digit}")
        precision = published("shima", metric=f"precision_pct_{digit}").replace("99.30 (typo)", "99.28")
        assert f"{100 * rates.precision:.2f}" == precision


def test_mohapatras_table_3_is_four_other_rates_than_it_says():
    for digit, rates in enumerate(class_rates(published_confusion("mohapatra"))):
        for name, misnomer in PUBLISHED_AS.items():
            printed = float(published("mohapatra", metric=f"{misnomer}_{digit}"))
            assert getattr(rates, name) == pytest.approx(printed, abs=5.1e-5)


def test_rates_loss_and_areas_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.integers(10, size=500)
    raw = rng.random((500, 10)) + 0.5 * np.eye(10)[truth]
    scores = Scores((raw / raw.sum(1, keepdims=True)).astype(np.float32), truth, DIGITS)
    ours = [(each.precision, each.recall, each.f1, each.images) for each in scores.rates.values()]
    assert np.allclose(np.transpose(ours), reference.precision_recall_fscore_support(truth, scores.predicted))
    assert scores.rates["3"].specificity == pytest.approx(reference.recall_score(truth != 3, scores.predicted != 3))
    assert scores.loss == pytest.approx(reference.log_loss(truth, scores.probabilities))
    areas = [area for _, _, area in roc_curves(scores).values()]
    assert np.allclose(areas, reference.roc_auc_score(truth, scores.probabilities, multi_class="ovr", average=None))


def test_a_rate_of_nothing_is_none():
    rates = sure_of([1, 1], [1, 2]).rates
    assert (rates["2"].recall, rates["2"].precision) == (0, None)
    assert (rates["5"].recall, rates["5"].specificity) == (None, 1)


def test_calibration_error_weighs_each_level_by_its_images():
    probabilities = np.array([[0.85, 0.15]] * 10 + [[0.45, 0.55]] * 30, np.float32)
    truth = np.array([0] * 10 + [1] * 15 + [0] * 15)
    scores = Scores(probabilities, truth, ("a", "b"))
    assert np.allclose(scores.calibration, [(30, 0.55, 0.5), (10, 0.85, 1.0)])
    assert scores.calibration_error == pytest.approx((30 * 0.05 + 10 * 0.15) / 40)
    mended = Scores(probabilities, truth, ("a", "b"), chance=lambda raw: 1.0 if raw > 0.7 else 0.5)
    assert mended.calibration_error == 0


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 3000), st.integers(0, 3000))
def test_the_interval_and_the_paired_test_match_scipy(wins, losses):
    truth = np.zeros(wins + losses + 1, int)
    first, second = sure_of([0] * wins + [1] * losses + [0], truth), sure_of([1] * wins + [0] * losses + [0], truth)
    expected = binomtest(wins, wins + losses).pvalue if wins + losses else 1
    assert paired_test(first, second) == (wins, losses, pytest.approx(expected, rel=1e-6, abs=1e-300))
    interval = binomtest(wins + 1, len(truth)).proportion_ci(method="wilson")
    assert wilson_interval(wins + 1, len(truth)) == pytest.approx(tuple(interval))
