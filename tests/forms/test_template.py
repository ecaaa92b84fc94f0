from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkdigit.core.errors import UsageError
from inkdigit.forms.sums import Sum, check_sums
from inkdigit.forms.template import load_template, parse_template
from inkdigit.reading.results import Alternative, Box, Result
from inkdigit.reading.rules import Rules

SMALLEST = 'reference = "blank.jpg"\n[[field]]\nname = "votes"\nbox = [599, 47, 159, 57]\nrange = [0, 300]\n'
GRID = """
[[field]]
name = "élèves"
box = [10, 20, 210, 90]
rows = 3
columns = ["am", "pm"]
gap = [10, 0]
choices = ["007", 12]
[[sum]]
parts = ["élèves.*.am"]
at_most = "votes"
"""


def parsed(text):
    return parse_template(text, Path())


def test_the_smallest_template_as_windows_saves_it(tmp_path):
    text = "\ufeff" + SMALLEST.replace("name", "Name").replace("field", "Field").replace("\n", "\r\n")
    (tmp_path / "form.toml").write_bytes(text.encode())
    template = load_template(tmp_path / "form.toml")
    [field] = template.fields
    assert template.reference == tmp_path / "blank.jpg"
    assert (field.name, field.box, field.rules) == ("votes", Box(599, 47, 159, 57), Rules(range=(0, 300)))


def test_a_grid_expands_into_cells_that_sums_can_pick():
    template = parsed(SMALLEST + GRID)
    last = template.fields[-1]
    assert len(template.fields) == 7
    assert (last.name, last.box, last.row, last.column) == ("élèves.3.pm", Box(120, 80, 100, 30), 3, 2)
    assert last.rules.choices == ("007", "12")
    assert template.sums == (Sum(("élèves.1.am", "élèves.2.am", "élèves.3.am"), "votes", at_most=True),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SMALLEST.replace("range", "rnage"), "field 'votes': 'rnage' is not a key; did you mean 'range'"),
        (SMALLEST.replace("[[field]]", "[field]"), "double brackets"),
        (SMALLEST.replace("159, ", ""), r"box is \[x, y, width, height\]"),
        (SMALLEST.replace("159", "nan"), r"box is \[x, y, width, height\]"),
        (SMALLEST + 'pattern = "\\d+"', "single quotes"),
        (SMALLEST + 'choices = "nowhere.csv"', "nowhere.csv"),
        (SMALLEST + "rows = 9000\ncolumns = 9000", "limit of 10,000"),
        (SMALLEST + "rows = 50", "cells under 4 pixels"),
        (SMALLEST + SMALLEST.split("\n", 1)[1], "2 fields are named 'votes'"),
        (SMALLEST + '[[sum]]\nparts = ["vote"]\nequals = 3', "sum 1: no field is named 'vote'"),
        ("format_version = 3\nnovelty = 1\n" + SMALLEST, "newer inkdigit"),
        (SMALLEST.split("\n", 1)[1], "names no picture"),
        ('reference = "blank.jpg"', "no .*field"),
    ],
)
def test_a_mistake_in_a_template_is_named(text, cause):
    with pytest.raises(UsageError, match=cause):
        parsed(text)


VALUES = ["0", "-1", "1e999", "nan", "9" * 400, "true", '""', '"a"', '"\\u0000"', '"*"', "{a = 1}", "2027-01-01"]
KEYS = ["name", "box", "rows", "columns", "gap", "pattern", "range", "choices", "luhn", "parts", "at_most", "reference"]
KEYS += ["type", "step", "digits", "decimals", "unique", "row_heights", "corners", "each_row_of", "ignore"]
VALUE = st.sampled_from(VALUES) | st.lists(st.sampled_from(VALUES), max_size=4).map(lambda few: f"[{', '.join(few)}]")


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.sampled_from(KEYS), VALUE)
def test_any_value_for_any_key_is_taken_or_refused(key, value):
    keys = 'pattern = "1"\nluhn = true\ntype = "decimal"\nstep = 1\ndigits = 1\ndecimals = 0\nunique = true\n'
    text = "ignore = []\n" + SMALLEST + GRID.replace("gap", keys + "row_heights = [1, 2, 1]\ngap")
    text += '[[sum]]\neach_row_of = "élèves"\nequals = 3\n[[field]]\nname = "tilted"\n'
    text += "corners = [[0, 0], [9, 1], [9, 9], [0, 8]]\n"
    lines = [f"{key} = {value}" if line.startswith(f"{key} =") else line for line in text.splitlines()]
    try:
        assert parsed("\n".join(lines)).fields
    except UsageError as error:
        assert "\n" not in str(error)


def ok(text):
    return Result(text=text, confidence=0.999, status="ok" if text else "blank")


def doubtful(text, other, chance=0.3):
    return replace(ok(text), confidence=1 - chance, status="unsure", alternatives=(Alternative(other, chance),))


def summed(*results, sums=(Sum(("a", "b"), "total"),), rules=Rules()):  # noqa: B008
    named = dict(zip(("a", "b", "total"), results, strict=True))
    return list(check_sums(named, sums, dict.fromkeys(named, rules)).values())


@pytest.mark.parametrize("texts", [("07", "8", "15"), ("0,1", "0.2", "0.3"), ("5", "", "5"), ("1.200", "5", "1205")])
def test_a_sum_that_holds_changes_nothing(texts):
    assert summed(*map(ok, texts)) == list(map(ok, texts))


def test_a_sum_that_holds_does_not_clear_a_doubt():
    assert summed(doubtful("7", "1"), ok("8"), ok("15"))[0] == doubtful("7", "1")


def test_a_broken_sum_of_clear_values_marks_them_all_and_changes_none():
    results = summed(ok("7"), ok("8"), ok("16"))
    assert [(result.text, result.status) for result in results] == [("7", "unsure"), ("8", "unsure"), ("16", "unsure")]
    assert results[0].reason == "a + b is 15, but total is 16"


def test_a_sum_picks_an_alternative_at_its_own_confidence():
    first, second, _ = summed(doubtful("1", "7"), ok("8"), ok("15"))
    assert (first.text, first.status, first.confidence, first.alternatives[0].text) == ("7", "unsure", 0.3, "1")
    assert second == ok("8")


def test_a_sum_picks_no_alternative_that_is_remote_or_breaks_another_rule():
    assert summed(doubtful("1", "7", 0.015), ok("8"), ok("15"))[0].text == "1"
    assert summed(doubtful("1", "7"), ok("8"), ok("15"), rules=Rules(choices=["1", "8", "15"]))[0].text == "1"
    both = (Sum(("a", "b"), "total"), Sum(("a",), Decimal(5), at_most=True))
    assert summed(doubtful("1", "7"), ok("8"), ok("15"), sums=both)[0].text == "1"


def test_a_missing_total_and_a_ceiling():
    assert [result.status for result in summed(ok("7"), ok("8"), ok(""))] == ["ok", "ok", "unsure"]
    ceiling = (Sum(("a", "b"), "total", at_most=True),)
    assert summed(ok("7"), ok("8"), ok("300"), sums=ceiling)[0].status == "ok"
    assert summed(ok("826"), ok("8"), ok("300"), sums=ceiling)[0].status == "unsure"
