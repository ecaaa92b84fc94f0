"""Checking a sheet again after corrections, sums as evidence, and checks over a whole pile."""

import random
from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from workbooks import rows_of

from inkdigit import Alternative, PileReport, Result, UsageError, check_pile, check_sheet, load_results, write_results
from inkdigit.forms.sums import Sum, check_sums
from inkdigit.forms.template import template_from
from inkdigit.reading.rules import Rules

BOX = [0, 0, 90, 90]
MARKS = template_from(
    {
        "reference": "blank.png",
        "field": [{"name": name, "box": BOX, "type": "decimal", "step": 0.5, "range": (0, 20)} for name in "abt"],
        "sum": [{"parts": ["a", "b"], "equals": "t"}],
    }
)


def seen(field, text, confidence=0.999, *others, file="1.jpg"):
    is_sure = confidence >= 0.99
    return Result(
        file=file,
        field=field,
        text=text,
        confidence=confidence,
        status="unsure" if not is_sure else "ok" if text else "blank",
        reason="" if is_sure else "it may be misread",
        alternatives=tuple(Alternative(*other) for other in others),
    )


def statuses(results):
    return [result.status for result in results]


def test_a_correction_is_checked_and_stale_complaints_go():
    broken = check_sheet(MARKS, [seen("a", "7"), seen("b", "8"), seen("t", "16")])
    assert statuses(broken) == ["unsure"] * 3
    mended = check_sheet(MARKS, broken, {"b": "8 1/2", "a": "7,5"})
    assert [(result.value, result.status, result.reason) for result in mended] == [
        ("7.5", "ok", ""),
        ("8.5", "ok", ""),
        ("16", "ok", ""),
    ]
    for text, why in (("120", "outside 0 to 20"), ("1..5", "not a number"), ("/", "not a number"), ("1.2", "multiple")):
        assert why in check_sheet(MARKS, broken, {"a": text})[0].reason


def test_a_sum_that_cannot_be_checked_leaves_its_total_unsure():
    for part in (seen("b", "8?", 0.4), Result(field="b", status="failed")):
        first, _, total = check_sheet(MARKS, [seen("a", "7"), part, seen("t", "15")])
        assert (first.status, total.status) == ("ok", "unsure")
        assert "cannot be checked" in total.reason


def test_a_broken_sum_spares_the_clear_parts_if_another_is_doubtful():
    checked = check_sheet(MARKS, [seen("a", "7"), seen("b", "3", 0.6), seen("t", "15")])
    assert statuses(checked) == ["ok", "unsure", "unsure"]


def weighed(*results):
    named = {result.field: result for result in results}
    return list(check_sums(named, [Sum(tuple(named)[:-1], results[-1].field)], dict.fromkeys(named, Rules())).values())


def test_a_sum_that_holds_clears_a_slight_doubt_but_not_errors_that_could_cancel():
    assert statuses(weighed(seen("a", "7", 0.93, ("1", 0.05)), seen("b", "8"), seen("t", "15"))) == ["ok"] * 3
    both = seen("a", "7", 0.88, ("1", 0.11)), seen("b", "10"), seen("t", "17", 0.88, ("11", 0.11))
    assert statuses(weighed(*both)) == ["unsure", "ok", "unsure"]
    assert weighed(seen("a", "7", 0.93), seen("b", ""), seen("t", "7"))[0].status == "unsure"
    spilt = replace(seen("a", "7", 0.95), reason="its writing runs into another field")
    assert weighed(spilt, seen("b", "8"), seen("t", "15"))[0].status == "unsure"


def test_readings_that_a_sum_confirms_keep_the_promised_error():
    chance, confirmed = random.Random(0), []
    for _ in range(1500):
        truth = [chance.randint(2, 9) for _ in range(4)]
        truth.append(sum(truth) + (chance.random() < 0.1) * chance.choice((-2, -1, 1, 2)))
        results = []
        for name, value in zip("abcdt", truth, strict=True):
            confidence, wrong = chance.choice((0.999, 0.999, 0.97, 0.9, 0.7)), value + chance.choice((-2, -1, 1, 2))
            first, second = (value, wrong) if chance.random() < confidence else (wrong, value)
            results.append(seen(name, str(first), confidence, (str(second), 0.7 * (1 - confidence))))
        pairs = zip(results, weighed(*results), truth, strict=True)
        confirmed += [
            new.text == str(value) for old, new, value in pairs if (old.status, new.status) == ("unsure", "ok")
        ]
    assert len(confirmed) > 500
    assert confirmed.count(False) <= 0.01 * len(confirmed)


def test_a_sum_is_stated_once_for_every_row_or_column():
    def sums(**entry):
        grid = {"name": "g", "box": BOX, "rows": 2, "columns": ["no", "am", "pm", "all"]}
        totals = {"name": "sums", "box": BOX, "columns": 4}
        return template_from({"reference": "blank.png", "field": [grid, totals], "sum": [entry]}).sums

    assert sums(each_row_of="g", parts=["am", "pm"], equals="all")[1] == Sum(("g.2.am", "g.2.pm"), "g.2.all")
    assert sums(each_column_of="g", equals="sums")[3] == Sum(("g.1.all", "g.2.all"), "sums.4")
    with pytest.raises(UsageError, match="one field for each row"):
        sums(each_row_of="g", equals="sums")
    with pytest.raises(UsageError, match="no column named 'noon'"):
        sums(each_row_of="g", parts=["noon"], at_most=9)


def test_a_workbook_holds_numbers_and_dates_and_keeps_ids_as_text(tmp_path):
    cells = {
        "06½": "decimal",
        "1,250": "integer",
        "004": "id",
        "16/12/22": "date",
        "1/2/27": "date",
        "1.250": "decimal",
    }
    cells |= {"9" * 17: "integer"}
    fields = [{"name": text, "box": BOX, "type": kind} for text, kind in cells.items()]
    results = check_sheet(template_from({"reference": "a.png", "field": fields}), [seen(text, text) for text in cells])
    assert "set date_order" in results[4].reason and "1.25 or 1250" in results[5].reason
    write_results(results, tmp_path / "results.csv")
    loaded = load_results(tmp_path / "results.csv")
    loaded[1] = replace(loaded[1], text="7")  # corrected in a spreadsheet, which leaves `value` behind
    write_results(loaded, tmp_path / "marks.xlsx", rows="sheet")
    row = rows_of(tmp_path / "marks.xlsx")[1]
    assert row[2:9] == [6.5, 7, "004", date(2022, 12, 16), "1/2/27", "1.250", "9" * 17]


def roll(choices, folder="."):
    field = {"name": "roll", "box": BOX, "type": "integer", "unique": True, "choices": choices}
    return template_from({"reference": "blank.png", "field": [field]}, folder)


def test_sheets_and_entries_are_matched_one_to_one(tmp_path):
    (tmp_path / "class.csv").write_text("Class 7\nName;Roll\nAda;1\nBen;4\nCy;7\nDi;8\nEd;9\n")
    pile = [
        seen("roll", "1", 0.6, ("7", 0.3), file="a"),
        seen("roll", "01", file="b"),
        seen("roll", "04", file="c"),
        seen("roll", "4", file="d"),
        seen("roll", "", file="e"),
        seen("roll", "8", file="f"),
    ]
    template, report = roll("class.csv", tmp_path), PileReport()
    checked = list(check_pile(template, pile, report))
    assert [dict(result.listed)["Name"] for result in checked] == ["Cy", "Ada", "Ben", "Ben", "", "Di"]
    assert statuses(checked) == ["unsure", "ok", "unsure", "unsure", "unsure", "ok"]
    assert (checked[0].confidence, checked[2].reason) == (0.3, "04 is also on d")
    assert report == PileReport([], [("4", ["c", "d"])], [("e", "")], [("9", "Ed")])
    write_results(checked, tmp_path / "results.csv")
    checked = load_results(tmp_path / "results.csv")
    assert checked[1].listed == (("Name", "Ada"),)
    checked[3:4] = check_sheet(template, checked[3:4], {"roll": "9"})
    assert statuses(check_pile(template, checked))[2:4] == ["ok", "ok"]


def test_a_doubtful_sheet_gives_way_to_one_that_has_no_other_reading():
    pile = [seen("roll", "1", 0.7, ("7", 0.25), file="a"), seen("roll", "1", 0.5, file="b")]
    assert [result.text for result in check_pile(roll([1, 7]), pile)] == ["7", "1"]


ENTRY = st.sampled_from("12345")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(ENTRY, st.sampled_from((0.999, 0.8, 0.5)), ENTRY), max_size=7))
def test_no_value_is_ok_on_one_sheet_and_also_on_another(claims):
    pile = [seen("roll", text, sure, (other, 1 - sure), file=str(n)) for n, (text, sure, other) in enumerate(claims)]
    checked = list(check_pile(roll(list("12345")), pile))
    assert [result.file for result in checked] == [result.file for result in pile]
    for before, after in zip(pile, checked, strict=True):
        assert after.status != "ok" or (before.status == "ok" and [one.text for one in checked].count(after.text) == 1)
