"""Rules, the search under them, and the statuses that come of both."""

import itertools
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkdigit.core.calibration import Calibration
from inkdigit.core.errors import UsageError
from inkdigit.reading.recognition.beam import search
from inkdigit.reading.recognition.evidence import Evidence
from inkdigit.reading.recognition.judge import judge
from inkdigit.reading.rules import Rules, parse_range

LABELS = tuple("0123456789.,-/:?")


def seen(*symbols):
    """Evidence with a frame for each symbol, or each {symbol: probability}, and gaps between. "" is a gap."""
    frames = [{"": 1}]
    for symbol in symbols:
        frames += [symbol if isinstance(symbol, dict) else {symbol: 1}, {"": 1}]
    look = np.array([[frame.get(label, 1e-7) for label in ("", *LABELS)] for frame in frames], np.float32)
    return Evidence((look / look.sum(axis=1, keepdims=True),), LABELS, Calibration())


def verdict(evidence, rules=None, max_error=0.01):
    result = judge(evidence, rules, max_error)
    return result.text, result.status


def test_statuses_without_rules():
    assert verdict(seen(*"007")) == ("007", "ok")
    assert verdict(seen()) == ("", "blank")
    assert verdict(seen({"": 0.7, "1": 0.3})) == ("", "unsure")
    assert verdict(seen(*"1?"), max_error=1) == ("1", "unsure")
    assert verdict(seen("-")) == ("-", "unsure")
    assert verdict(seen({"1": 0.95, "7": 0.05})) == ("1", "unsure")
    assert verdict(seen({"1": 0.95, "7": 0.05}), max_error=0.1) == ("1", "ok")


def test_alternatives_are_ranked_with_their_own_chances():
    result = judge(seen({"1": 0.6, "7": 0.4}, {"3": 0.8, "8": 0.2}), None, 0.01)
    assert (result.text, round(result.confidence, 2)) == ("13", 0.48)
    assert [(text, round(chance, 2)) for text, chance in result.alternatives] == [
        ("73", 0.32),
        ("18", 0.12),
        ("78", 0.08),
    ]


@pytest.mark.parametrize(
    "rules", [Rules(range=(0, 300)), Rules(pattern=r"[12]\d\d"), Rules(choices=["125", "999"]), Rules(luhn=True)]
)
def test_a_rule_steers_a_doubtful_reading_and_adds_no_confidence(rules):
    result = judge(seen({"7": 0.7, "1": 0.3}, *"25"), rules, 0.01)
    assert (result.text, result.status, round(result.confidence, 2)) == ("125", "unsure", 0.3)
    assert "725" in result.reason
    assert result.alternatives[0].text == "725"


@pytest.mark.parametrize(
    ("rules", "why"),
    [
        (Rules(range=(0, 300)), "826 is outside 0 to 300"),
        (Rules(pattern=r"\d\d"), r"826 does not match the pattern \d\d"),
        (Rules(choices=["825"]), "826 is not on the list"),
        (Rules(luhn=True), "826 fails the Luhn check"),
    ],
)
def test_a_clear_value_that_breaks_a_rule_is_kept_and_unsure(rules, why):
    result = judge(seen("8", "2", {"6": 0.999, "5": 0.001}), rules, 0.01)
    assert (result.text, result.status, result.reason) == ("826", "unsure", why)


def test_a_list_that_lost_its_zeros_is_named_as_the_cause():
    assert "has 7 without the zeros" in judge(seen(*"007"), Rules(choices=["7"]), 0.01).reason


def test_rules_leave_an_empty_field_blank_and_choose_the_decimal_mark():
    assert verdict(seen(), Rules(choices=["1"])) == ("", "blank")
    assert verdict(seen(*"36,6"), Rules(pattern=r"\d\d\.\d")) == ("36.6", "ok")


def test_a_long_list_finds_a_reading_that_is_far_down_the_free_ranking():
    rules = Rules(choices=[f"{number:06}" for number in range(0, 500_000, 70)] + ["777777"])
    assert verdict(seen(*[{"1": 0.6, "7": 0.4}] * 6), rules) == ("777777", "unsure")


@pytest.mark.parametrize(
    ("text", "ends", "is_valid"),
    [
        ("007", "0:300", True),
        ("300", "0:300", True),
        ("301", "0:300", False),
        ("-1", "0:300", False),
        ("-12", "-20:", True),
        ("36,6", "35.5:42", True),
        ("20.000", "1000:", True),
        ("1.234,50", ":1000", False),
        ("12/3", "0:300", False),
    ],
)
def test_ranges(text, ends, is_valid):
    assert (not Rules(range=parse_range(ends)).objection(text)) == is_valid


def test_luhn_catches_every_single_wrong_digit():
    valid = "79927398713"
    changed = {valid[:place] + digit + valid[place + 1 :] for place in range(11) for digit in "0123456789"}
    assert [text for text in changed if not Rules(luhn=True).objection(text)] == [valid]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Rules(pattern="("), "not a regular expression"),
        (lambda: Rules(pattern="1" * 1001), "limit is 1,000"),
        (lambda: Rules(pattern=r"((\d{999}){999}){999}"), "limit of 10,000"),
        (lambda: Rules(pattern=r"\d{999}{999}{999}"), "limit of 10,000|not a regular"),
        (lambda: Rules(range=(3, 1)), "in that order"),
        (lambda: Rules(range=(math.nan, 1)), "in that order"),
        (lambda: Rules(choices=[7]), "leading zeros"),
        (lambda: Rules(choices=[]), "0 choices"),
        (lambda: parse_range("0-300"), "LOW:HIGH"),
    ],
)
def test_bad_rules_are_refused(make, cause):
    with pytest.raises(UsageError, match=cause):
        make()


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 2**32))
def test_a_wide_search_equals_the_sum_over_every_path(seed):
    look = np.random.default_rng(seed).dirichlet([0.5] * 3, 5).astype(np.float32)
    exact = {}
    for path in itertools.product(range(3), repeat=5):
        text = "".join(" 17"[column] for column, _ in itertools.groupby(path) if column)
        exact[text] = exact.get(text, 0) + look[range(5), path].prod()
    assert search(look, "17", width=100, floor=0) == pytest.approx(exact, abs=1e-5)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.from_regex(r"-?[0-9]{0,4}([.,][0-9]{1,3}){0,2}", fullmatch=True), st.integers(-500, 500), st.integers(0, 5000)
)
def test_no_start_of_a_valid_reading_is_pruned(text, low, span):
    for rules in (Rules(range=(low, low + span)), Rules(pattern=re.escape(text) + "|1"), Rules(choices=[text, "5"])):
        assert rules.objection(text) or all(rules.could_start(text[:end]) for end in range(1, len(text) + 1))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(LABELS), st.sampled_from(("", *LABELS)), st.floats(0, 0.5)), max_size=4))
def test_a_rule_never_makes_a_reading_ok_or_surer(frames):
    evidence = seen(*({second: share} | {first: 1 - share} for first, second, share in frames))
    free, ruled = judge(evidence, None, 0.05), judge(evidence, Rules(range=(0, 300)), 0.05)
    assert ruled.confidence <= free.confidence + 1e-6
    assert ruled.status == "unsure" or (ruled.text, ruled.status) == (free.text, free.status)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(r"\d01()[]{}|*+?,^$-<>=P:", max_size=12))
def test_any_pattern_works_or_is_refused(pattern):
    try:
        assert judge(seen(*"10"), Rules(pattern=pattern), 0.01).text == "10"
    except UsageError as error:
        assert "pattern" in str(error)
