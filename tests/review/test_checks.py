from dataclasses import replace

import pytest
from command_line import inkdigit

from inkdigit.reading.results_file import load_results
from inkdigit.reading.writers import write_results
from inkdigit.review import mending
from inkdigit.review.job import Job
from review import pile


def verdict(job, position):
    row = job.reopened().rows()[position]
    assert row == job.rows()[position]
    return row.status, row.reason.partition(" | ")[0]


@pytest.mark.parametrize(
    ("position", "text", "objection"),
    [
        (1, "120", "120 is outside 0 to 20"),
        (1, "1..5", "1..5 is not a number"),
        (1, "/", "/ is not a number"),
        (0, "999999", "999999 is not on the list"),
        (0, "310586", "310586 is also on b.png"),
        (4, "11", "part_a + part_b is 31, but must be at most 30"),
    ],
)
def test_a_value_that_breaks_a_rule_is_unsure_until_it_is_overruled(ruled, position, text, objection):
    job = Job(ruled)
    job.correct(5, "20")
    job.correct(position, text)
    assert verdict(job, position)[0] == "unsure"
    assert objection in job.row(position).reason
    assert position in job.to_check()
    job.correct(position, text, overrule=True)
    assert verdict(job, position)[0] == "ok"
    assert f"kept in review although {objection}" in job.row(position).reason
    job.undo()
    assert job.correction(position) is None


def test_overruling_one_mark_lets_no_other_pass(ruled):
    job = Job(ruled)
    job.correct(1, "21", overrule=True)
    job.correct(2, "21")
    assert "21 is outside 0 to 20" in job.entry(2).objections
    assert job.entry(1).objections == ("part_a + part_b is 42, but must be at most 30",)


def test_a_sum_that_holds_again_clears_every_field_of_it(ruled):
    rows = load_results(ruled)
    rows[1] = replace(rows[1], text="71", alternatives=())
    rows[2] = replace(rows[2], status="unsure", reason="part_a + part_b is 79, but must be at most 30")
    write_results(rows, ruled)
    (job := Job(ruled)).correct(1, "17")
    assert verdict(job, 2) == ("ok", "")


def test_a_shared_id_is_cleared_on_the_other_sheet_and_names_follow(ruled):
    (job := Job(ruled)).correct(3, "004217")
    assert verdict(job, 0) == ("unsure", "004217 is also on b.png")
    job.correct(3, "555000")
    assert verdict(job, 0) == ("ok", "")
    assert [job.row(position).listed for position in (0, 3)] == [(("name", "Ada"),), (("name", "Cy"),)]
    assert job.checker.findings(job.rows()) == ["No sheet: 310586 (Bo)"]


def test_a_value_that_moves_to_another_field_is_held_to_its_rules(ruled):
    job = Job(ruled)
    mending.move(job, 0, mending.cell_with(job, 0, 2))
    assert [(row.field, row.text, row.status) for row in job.rows()[:3:2]] == [
        ("student", "8", "unsure"),
        ("part_b", "004217", "unsure"),
    ]


def test_results_that_name_no_template_find_the_one_beside_them_or_say_so(results):
    assert "--template" in Job(results).rulebook.loaded.warning
    results.with_name("other.toml").write_text(pile.TEMPLATE.partition("choices")[0])
    results.with_name("zoology.toml").write_text(pile.TEMPLATE.replace('"class.csv"', '["004217"]'))
    (job := Job(results)).correct(1, "120")
    assert verdict(job, 1) == ("unsure", "part_a + part_b is 128, but must be at most 30")


def test_the_rules_that_read_was_given_are_remembered_and_a_stale_value_is_not(tmp_path):
    pile.handwriting("17").save(tmp_path / "mark.png")
    inkdigit("read", tmp_path / "mark.png", "--range", "0:20", "--pattern", r"\d+ ?", "--output", tmp_path / "r.csv")
    write_results(
        [replace(row, type="integer", value="17") for row in load_results(tmp_path / "r.csv")], tmp_path / "r.csv"
    )
    (job := Job(tmp_path / "r.csv")).correct(0, "120")
    assert (verdict(job, 0), job.row(0).value) == (("unsure", "120 is outside 0 to 20"), "")
