"""Numbers and dates as people write them, and the rules of typed fields."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkdigit.core.errors import UsageError
from inkdigit.reading.rules import Rules
from inkdigit.reading.values import plain, values_of


@pytest.mark.parametrize(
    ("text", "values"),
    {
        "6½": "6.5",
        "¼": "0.25",
        "-1¾": "-1.75",
        "1,250½": "1250.5",
        "1'250": "1250",
        "1'250'000.50": "1250000.5",
        "1,25,000": "125000",
        "12,34,567.80": "1234567.8",
        "125-": "-125",
        "1,234": "1.234 1234",
        **dict.fromkeys(["", "-", "-5-", "6.5½", "½½", "½6", "5'10", "1,25,00", "1..5", "16/12/22"], ""),
    }.items(),
)
def test_what_a_number_stands_for(text, values):
    assert list(map(plain, values_of(text))) == values.split()


@pytest.mark.parametrize(
    ("rules", "text", "meanings"),
    [
        (Rules(type="integer"), "04", ["4"]),
        (Rules(type="integer"), "1.200", ["1200"]),
        (Rules(type="decimal"), "1.200", ["1.2", "1200"]),
        (Rules(type="decimal", decimals=3), "1.200", ["1.2"]),
        (Rules(type="decimal", decimals=(0, 2)), "1.200", ["1200"]),
        (Rules(type="id"), "004", ["004"]),
        (Rules(type="date"), "16/12/22", ["2022-12-16"]),
        (Rules(type="date"), "01.02.1987", ["1987-02-01", "1987-01-02"]),
        (Rules(type="date", date_order="mdy"), "1-2-87", ["1987-01-02"]),
        (Rules(type="date", date_order="dmy"), "2027-01-02", ["2027-01-02"]),
        (Rules(type="date", date_order="dmy"), "01022027", ["2027-02-01"]),
        (Rules(type="date"), "29/2", []),
    ],
)
def test_a_type_says_what_a_valid_text_means(rules, text, meanings):
    assert (rules.objection(text), rules.meanings(text)) == ("", meanings)


@pytest.mark.parametrize(
    ("rules", "text", "objection"),
    [
        (Rules(type="integer"), "6½", "is not a whole number"),
        (Rules(type="decimal"), "1..5", "is not a number"),
        (Rules(step=0.5), "6.3", "is not a multiple of 0.5"),
        (Rules(step=0.1), "0.3", ""),
        (Rules(decimals=1), "1125", "does not have 1 decimal"),
        (Rules(type="decimal", digits=(1, 2)), "112.5", "does not have 1 to 2 digits"),
        (Rules(type="id", digits=6), "04217", "does not have 6 digits"),
        (Rules(type="id"), "4½", "is not an ID"),
        (Rules(type="date"), "31/02/22", "is not a date"),
        (Rules(type="integer", choices=["4", "012"]), "04", ""),
        (Rules(type="integer", choices=["4", "012"]), "12", ""),
        (Rules(type="id", choices=["4"]), "04", "is not on the list, which has 4 without the zeros"),
        (Rules(range=(0, 7)), "7½", "is outside 0 to 7"),
    ],
)
def test_objections(rules, text, objection):
    assert rules.objection(text) == objection


@pytest.mark.parametrize(
    "keys", [{"type": "text"}, {"step": 0}, {"digits": (3, 1)}, {"date_order": "dmy"}, {"type": "date", "step": 1}]
)
def test_rules_that_make_no_sense_are_refused(keys):
    with pytest.raises(UsageError):
        Rules(**keys)


TYPED = [
    Rules(range=(-200, 5)),
    Rules(type="integer", choices=["1", "-2", "1000", "0"]),
    Rules(type="decimal", step=0.25, digits=(0, 2)),
    Rules(type="decimal", choices=["0.5", "1.5"]),
    Rules(type="id", digits=2),
    Rules(type="date", date_order="dmy"),
]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from([*"012½.,'-/", "12", "000"]), max_size=5).map("".join))
def test_the_search_never_drops_the_start_of_a_valid_reading(text):
    for rules in TYPED:
        assert rules.objection(text) or all(rules.could_start(text[:end]) for end in range(1, len(text) + 1))
