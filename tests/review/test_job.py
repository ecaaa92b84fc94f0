import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.reading.results import Box
from inkdigit.reading.writers import write_results
from inkdigit.review.job import Job
from review import pile

MISREAD = 1


@pytest.fixture
def corrected(results):
    Job(results).correct(MISREAD, "17")
    return results


def read_again(path, rows):
    write_results(rows, path)
    return Job(path)


def with_misread_row(**changes):
    rows = pile.results()
    rows[MISREAD] = replace(rows[MISREAD], **changes)
    return rows


def applied(job):
    return {position: found.text for position in range(len(job.results)) if (found := job.correction(position))}


def test_looking_leaves_no_file_and_correcting_leaves_the_results_alone(results):
    before = results.read_bytes()
    job = Job(results)
    assert not job.store.path.exists()
    job.correct(MISREAD, "17")
    assert results.read_bytes() == before
    assert sorted(path.name for path in results.parent.iterdir()) == [
        "results.corrections.sqlite",
        "results.csv",
        "scans",
    ]


@pytest.mark.parametrize(
    ("typed", "text", "status", "reason"),
    [
        (" 017 ", "017", "ok", "corrected in review from 11"),
        ("11", "11", "ok", "confirmed in review"),
        ("1 250", "1250", "ok", "corrected in review from 11"),
        ("6 1/2", "6½", "ok", "corrected in review from 11"),
        ("", "", "blank", "corrected in review from 11"),
        ("?", "?", "unsure", "illegible in review"),
    ],
)
def test_each_kind_of_correction_reaches_the_table(results, typed, text, status, reason):
    Job(results).correct(MISREAD, typed)
    job = Job(results)
    row = job.rows()[MISREAD]
    assert (row.text, row.status, row.reason, row.alternatives) == (text, status, reason, ())
    assert list(job.to_check()) == [3, 5, 6]


@pytest.mark.parametrize(("position", "text"), [(-1, "1"), (7, "1"), (0, "1\n2"), (0, "1" * 201), (0, "\ud800")])
def test_impossible_corrections_are_refused(results, position, text):
    with pytest.raises(UsageError):
        Job(results).correct(position, text)


@settings(derandomize=True, max_examples=15, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["undo", "redo", "reopen"]) | st.tuples(st.integers(0, 6), st.text("012", max_size=2))))
def test_any_run_of_corrections_undos_and_restarts_acts_as_a_stack(results, steps):
    results.with_suffix(".corrections.sqlite").unlink(missing_ok=True)
    job, stack, undone = Job(results), [], []
    for step in steps:
        if step == "undo":
            assert job.undo() == (stack[-1][0] if stack else None)
            undone += [stack.pop()] if stack else []
        elif step == "redo":
            assert job.redo() == (undone[-1][0] if undone else None)
            stack += [undone.pop()] if undone else []
        elif step == "reopen":
            job = job.reopened()
        else:
            job.correct(*step)
            stack.append(step)
            undone.clear()
        assert applied(job) == dict(stack)


def test_a_correction_follows_its_row_to_another_position_and_format(corrected):
    assert applied(read_again(corrected.with_suffix(".json"), pile.results()[::-1])) == {5: "17"}


@pytest.mark.parametrize("changes", [{"box": Box(333, 327, 164, 84), "text": "77"}, {"field": "renamed"}])
def test_a_correction_survives_a_new_model_or_field_name(corrected, changes):
    assert applied(read_again(corrected, with_misread_row(**changes))) == {MISREAD: "17"}


@pytest.mark.parametrize("box", [Box(330, 330, 230, 80), Box(330, 330, 90, 80), Box(30, 800, 170, 80), None])
def test_a_box_that_now_holds_other_ink_is_asked_about_again(corrected, box):
    job = read_again(corrected, with_misread_row(box=box, text="175", status="ok", confidence=0.999))
    row = job.rows()[MISREAD]
    assert applied(job) == {}
    assert (row.text, row.status, row.alternatives[0].text) == ("175", "unsure", "17")
    job.correct(MISREAD, "175")
    assert Job(corrected).rows()[MISREAD].status == "ok"


def test_a_correction_follows_its_picture_when_two_files_swap_names(corrected):
    a, b, spare = (corrected.parent / "scans" / name for name in ("a.png", "b.png", "spare"))
    a.rename(spare), b.rename(a), spare.rename(b)
    swapped = {"scans/a.png": "scans/b.png", "scans/b.png": "scans/a.png"}
    rows = sorted(
        (replace(row, file=swapped.get(row.file, row.file)) for row in pile.results()), key=lambda row: row.file
    )
    assert applied(read_again(corrected, rows)) == {4: "17"}


def test_another_sheet_under_the_same_name_never_gets_the_correction(corrected):
    pile.cover({"part_a": "11"}).save(corrected.parent / "scans/a.png")
    assert applied(Job(corrected)) == {}
    job = read_again(corrected, with_misread_row(text="42", status="ok"))
    assert (applied(job), job.rows()[MISREAD].status, len(job.ledger.unapplied())) == ({}, "ok", 1)


def write_pdf(path, students):
    """Write a page for each student, and return their results."""
    first, *others = (pile.cover({"student": student}).reduce(2) for student in students)
    first.save(path, save_all=True, append_images=others, resolution=100)
    row = replace(pile.results()[0], file=path.name, box=Box(165, 95, 190, 40), status="unsure")
    return [replace(row, page=page, text=text) for page, text in enumerate(students, 1)]


@pytest.mark.parametrize("students", [("33", "11", "22"), ("22", "33", "11"), ("11", "22", "33")])
def test_corrections_follow_their_pages_when_a_pdf_gains_one(tmp_path, students):
    path, pdf = tmp_path / "results.csv", tmp_path / "pile.pdf"
    job = read_again(path, write_pdf(pdf, ("11", "22")))
    job.correct(0, "111")
    job.page(1)
    rows = write_pdf(pdf, students)
    assert [row.text for row in Job(path).rows()] == ["111", "22"]  # before it is read again
    job.correct(1, "222")  # on the page as it was seen
    job = read_again(path, [replace(row, text="0") for row in rows])  # by another model
    assert [row.text for row in job.rows()] == [{"11": "111", "22": "222", "33": "0"}[one] for one in students]
    assert job.store.page_hashes()


def test_a_correction_without_a_row_waits_for_the_row_to_come_back(corrected):
    job = read_again(corrected, pile.results()[3:])
    assert (applied(job), job.undo(), [kept.text for kept in job.ledger.unapplied()]) == ({}, None, ["17"])
    assert applied(read_again(corrected, pile.results()[1:])) == {0: "17"}


def test_a_job_can_be_moved_and_its_pictures_touched(corrected, tmp_path):
    moved = corrected.parent.rename(tmp_path / "elsewhere") / corrected.name
    os.utime(moved.parent / "scans/a.png", (0, 0))
    assert applied(read_again(moved, pile.results()[1:])) == {0: "17"}


def test_the_same_results_need_no_pictures(corrected):
    shutil.rmtree(corrected.parent / "scans")
    assert applied(Job(corrected)) == {MISREAD: "17"}


def test_pictures_are_found_from_where_read_ran_and_not_in_another_job(results, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(results.parent, tmp_path / "other"))
    for copy, folder in [(results.parent / "out/r.csv", results.parent), (tmp_path / "r.csv", tmp_path / "other")]:
        assert read_again(copy, pile.results()).files.folder == folder.resolve()
    assert Job(results, pictures=tmp_path).files.folder == tmp_path


@pytest.mark.parametrize(
    ("pragma", "cause"), [("user_version = 3", "newer"), ("application_id = 5", "another program")]
)
def test_a_newer_or_foreign_corrections_file_is_refused(corrected, pragma, cause):
    with closing(sqlite3.connect(corrected.with_suffix(".corrections.sqlite"))) as database:
        database.execute(f"PRAGMA {pragma}")
    with pytest.raises(InkdigitError, match=cause):
        Job(corrected)


def test_a_file_that_is_no_database_is_refused_untouched(results):
    before = results.read_bytes()
    with pytest.raises(InkdigitError, match="not a database"):
        Job(results, corrections=results)
    assert results.read_bytes() == before


def test_a_correction_that_cannot_be_stored_is_not_applied(results):
    job = Job(results, corrections=results.parent / "missing" / "c.sqlite")
    with pytest.raises(InkdigitError, match="unable to open"):
        job.correct(MISREAD, "17")
    assert applied(job) == {}


def test_a_file_name_that_is_not_unicode_can_be_corrected(results):
    job = read_again(results.with_suffix(".json"), with_misread_row(file="caf\udce9.png"))
    job.correct(MISREAD, "17")
    assert applied(job.reopened()) == {MISREAD: "17"}


@pytest.mark.parametrize("name", ["scans", "scans/a.png"])
def test_pictures_given_as_results_point_to_read(results, name):
    with pytest.raises(UsageError, match="read it first"):
        Job(results.parent / name)
