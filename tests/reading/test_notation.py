"""What becomes of the recogniser's symbols, given as certain."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkdigit.core.calibration import Calibration
from inkdigit.reading.recognition.alphabet import LABELS, SPACE
from inkdigit.reading.recognition.evidence import Evidence
from inkdigit.reading.recognition.judge import judge


def certain(symbols):
    columns = [column for symbol in symbols for column in (LABELS.index(symbol) + 1, 0)] or [0]
    return judge(Evidence((np.eye(len(LABELS) + 1, dtype=np.float32)[columns],), LABELS, Calibration()), None, 0.01)


@pytest.mark.parametrize(("symbols", "text"), [("6½", "6½"), ("1'25'000", "1'25'000"), ("(10", "10"), ("-.5", "-.5")])
def test_plain_notations_are_ok(symbols, text):
    result = certain(symbols)
    assert (result.text, result.status) == (text, "ok")


@pytest.mark.parametrize(
    ("symbols", "text", "cause"),
    [
        ("12?", "12", "letters"),
        ("1?3", "1?3", "not a digit"),
        ("#", "?", "it is crossed out"),
        ("#45", "45", "a part of it is crossed out"),
        ("12^50", "12.50", "raised"),
        ("10^3", "10?3", "raised"),
        ("(48.50)", "48.50", "brackets"),
        ("125-", "125-", "minus"),
        ("5'10", "5'10", "feet"),
        ("2*50", "2?50", "two numbers"),
        ("½7", "½7", "fraction"),
        ("/", "/", "no digit"),
    ],
)
def test_what_may_stand_for_another_value_is_unsure_and_says_why(symbols, text, cause):
    result = certain(symbols)
    assert (result.text, result.status) == (text, "unsure")
    assert cause in result.reason


def test_a_dash_after_a_number_offers_the_number_alone():
    assert certain("125-").alternatives[0].text == "125"


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(sorted(set(LABELS) - {SPACE}), max_size=6))
def test_any_symbols_give_a_well_formed_result(symbols):
    result = certain(symbols)
    assert len(result.character_confidences) == len(result.text)
    assert set(result.text) <= set("0123456789.,-/:'½¼¾?")
    assert (result.status == "blank") == (not symbols)
    assert result.status != "ok" or not set(symbols) & set("?#^*")
    assert result.confidence + sum(other.confidence for other in result.alternatives) <= 1.001
