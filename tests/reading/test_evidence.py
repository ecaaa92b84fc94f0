import itertools
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkdigit.core.calibration import Calibration
from inkdigit.reading.recognition import ctc
from inkdigit.reading.recognition.evidence import Evidence

LABELS = ("1", "2", "3", ".", ",")


def output(*frames):
    """Each frame is {symbol: probability}; the rest is blank."""
    rows = np.array([[1 - sum(frame.values()), *(frame.get(label, 0) for label in LABELS)] for frame in frames])
    return rows.astype(np.float32)


def evidence(*outputs, labels=LABELS):
    return Evidence(outputs, labels, Calibration())


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 2**32), st.integers(1, 5))
def test_probability_is_the_sum_over_all_paths(seed, length):
    frames = np.random.default_rng(seed).dirichlet(np.ones(3), length).astype(np.float32)
    expected = defaultdict(float)
    for path in itertools.product(range(3), repeat=length):
        text = "".join("12"[column - 1] for column, _ in itertools.groupby(path) if column)
        expected[text] += frames[range(length), path].prod()
    seen = evidence(frames, labels=("1", "2"))
    for text, probability in expected.items():
        assert seen.probability(text) == pytest.approx(probability, rel=1e-4)
        assert all(chance >= seen.chance(text) - 1e-9 for chance in seen.character_chances(text))


def test_squeezing_keeps_repeats_and_small_chances():
    frames = output({"1": 1}, *[{"2": 1e-4}] * 20, {"1": 1})
    short = ctc.squeezed(frames)
    assert len(short) == 3
    assert evidence(short).text == "11"
    assert evidence(short).probability("121") == pytest.approx(evidence(frames).probability("121"), rel=0.01)


def test_the_doubt_falls_on_the_doubtful_character():
    seen = evidence(output({"1": 1}, {}, {"2": 0.6, "3": 0.4}, {}, {"3": 1}))
    assert seen.character_chances("123") == pytest.approx([1, 0.6, 1], abs=1e-3)
    assert seen.character_chances("133") == pytest.approx([1, 0.4, 1], abs=1e-3)


def test_outputs_that_disagree_halve_the_probability():
    assert evidence(output({"1": 1}), output({"2": 1})).probability("1") == pytest.approx(0.5)


def test_point_or_comma_is_a_doubt_only_where_the_value_could_differ():
    start = ({"1": 1}, {".": 0.6, ",": 0.4}, {"2": 1})
    assert evidence(output(*start)).probability("1.2") == pytest.approx(1)
    assert evidence(output(*start, {"3": 1}, {"1": 1})).probability("1.231") == pytest.approx(0.6)


def test_a_text_outside_the_alphabet_has_no_chance():
    assert evidence(output({"1": 1})).probability("1x") == 0


def test_calibration_recovers_an_overconfident_model_despite_wrong_labels():
    rng = np.random.default_rng(0)
    raw = 1 / (1 + np.exp(-rng.normal(6, 4, 20_000)))
    truth = Calibration(0.6, -0.5)
    right = rng.random(len(raw)) < 0.98 * np.array([truth.chance(p) for p in raw])
    fitted = Calibration().refitted(raw, right, wrong_labels=0.02)
    assert (fitted.slope, fitted.offset) == pytest.approx((0.6, -0.5), abs=0.07)


def test_a_few_right_readings_move_the_calibration_little():
    assert Calibration().refitted([0.9] * 5, [True] * 5).chance(0.9) < 0.95


def test_character_chances_hold_for_any_frames_and_text():
    rng = np.random.default_rng(5)
    for _ in range(300):
        frames = rng.dirichlet(np.full(4, rng.choice((0.05, 1.0))), rng.integers(1, 9))
        symbols = rng.integers(1, 4, rng.integers(0, 5)).tolist()
        tracks = frames[:, [0, *symbols]].T.tolist()
        each = ctc.symbol_probabilities(tracks, symbols)
        assert len(each) == len(symbols)
        assert all(0 <= chance <= 1 + 1e-9 for chance in each)
        assert all(each) or not ctc.probability(tracks, symbols)


def test_calibration_learns_what_a_sign_of_doubt_is_worth():
    rng = np.random.default_rng(0)
    raw, signs = 1 / (1 + np.exp(-rng.normal(3, 2, 8000))), [{"blur": value} for value in rng.normal(size=8000)]
    truth = Calibration(1.0, 0.0, {"blur": -0.8})
    right = rng.random(len(raw)) < list(map(truth.chance, raw, signs))
    assert Calibration().refitted(raw, right, signs=signs).weights["blur"] == pytest.approx(-0.8, abs=0.1)


def test_a_reading_and_its_alternatives_never_add_up_to_more_than_certainty():
    seen = Evidence((output({"1": 0.5, "2": 0.3, "3": 0.2}),), LABELS, Calibration(1.0, 2.0))
    assert sum(map(seen.chance, "123")) == pytest.approx(1)
