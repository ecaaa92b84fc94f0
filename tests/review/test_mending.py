from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from inkdigit.core.errors import UsageError
from inkdigit.reading.arrangement import cell_text
from inkdigit.reading.reader import Reader
from inkdigit.reading.results import Box, Result
from inkdigit.reading.results_file import load_results
from inkdigit.reading.writers import write_results
from inkdigit.review import headings, mending
from inkdigit.review.export import export_labelled, export_table
from inkdigit.review.geometry import Patch
from inkdigit.review.job import Job
from inkdigit.review.sheets import GridCell
from review import pile

MISSED = Patch(complex(296, 251), 120, 70, 0)  # around the 31 in row 2, column 2


def with_missed_number(path):
    job = Job(path)
    job.correct(mending.add(job, 0, MISSED, Reader()), "31")
    return job


def second_row(job):
    return [(row.column, row.text, row.status) for row in job.rows() if row.row == 2]


def test_an_added_number_is_unsure_until_checked_and_then_teaches_the_reader(logbook, tmp_path):
    job = Job(logbook)
    position = mending.add(job, 0, MISSED, Reader())
    assert position in job.to_check()
    job.correct(position, "31")
    job.correct(6, "")  # the word, which is no example of an empty cell
    assert second_row(job) == [(1, "9", "ok"), (2, "31", "ok"), (3, "40", "ok")]
    assert (job.row(6).status, export_labelled(job, tmp_path / "labelled")) == ("word", (1, 1))


@pytest.mark.parametrize(
    ("found", "cells"), [("31", [("31", "ok")]), ("", [("31", "ok")]), ("81", [("81", "unsure"), ("31", "ok")])]
)
def test_an_added_number_that_a_later_reading_finds_is_not_there_twice_unremarked(logbook, found, cells):
    rows = with_missed_number(logbook).results
    rows.insert(3, replace(rows[2], column=2, text=found, box=pile.cell_box(2, 2)))
    write_results(rows, logbook)
    assert [(text, status) for column, text, status in second_row(Job(logbook)) if column == 2] == cells


def test_a_deleted_number_stays_deleted_unless_its_box_has_changed(logbook):
    mending.delete(job := Job(logbook), 9)
    write_results(job.results[1:], logbook)
    assert len(Job(logbook).rows()) == 8
    write_results([replace(job.results[9], box=Box(500, 500, 70, 40))], logbook)
    assert Job(logbook).rows()[0].status == "unsure"


def test_a_page_keeps_one_row_whatever_is_added_or_deleted(logbook):
    write_results([Result(file="page.png", status="blank")], logbook)
    job = with_missed_number(logbook)
    assert [row.text for row in job.rows()] == ["31"]
    mending.delete(job, 1)
    assert [(row.file, row.status) for row in job.rows()] == [("page.png", "blank")]


def test_a_number_added_to_one_sheet_of_a_form_gets_a_column(ruled, tmp_path):
    job = Job(ruled)
    with pytest.raises(UsageError, match="the box of part_a"):
        mending.add(job, 3, Patch(complex(400, 370), 99, 60, 0), Reader())
    job.correct(mending.add(job, 3, Patch(complex(400, 590), 99, 60, 0), Reader()), "5")
    export_table(job, tmp_path / "sheets.csv", "sheet")
    lines = [line.split(",") for line in (tmp_path / "sheets.csv").read_text().splitlines()]
    assert [line[lines[0].index("added 1")] for line in lines[1:]] == ["", "5"]


def test_column_names_pass_to_tables_of_the_same_width_and_head_the_export(logbook):
    table = load_results(logbook)[:7]
    write_results([*table, *(replace(row, file="other.png") for row in table)], logbook)
    job = Job(logbook)
    for column, name in enumerate(("day", "status", "day"), 1):
        headings.name_column(job, 0, 1, column, name)
    assert headings.named_grids(Job(logbook)).header[4:8] == ["day", "status (2)", "day (3)", "status"]
    headings.name_column(job, 7, 1, 1, "week")
    firsts = [cell_text(row[4]) if row[3] else row[4] for row in headings.named_grids(job).rows]
    assert firsts == ["day", "178", "9", "12", "week", "178", "9", "12"]


CELLS = st.builds(GridCell, st.just(""), st.just(1), st.integers(1, 4), st.integers(1, 4))
STEPS = st.tuples(st.sampled_from(["delete", "move", "fill", "correct"]), st.integers(0, 20), CELLS)


@settings(derandomize=True, max_examples=12, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, max_size=6))
def test_any_mendings_survive_a_restart_and_are_undone_and_redone_one_by_one(logbook, steps):
    logbook.with_suffix(".corrections.sqlite").unlink(missing_ok=True)
    job = Job(logbook)
    tables = [job.rows()]
    for action, number, cell in steps:
        position = list(job.sheet(0))[number % len(job.sheet(0))]
        arguments = {"delete": (), "move": (cell,), "fill": (cell, "5"), "correct": ("6",)}[action]
        try:
            getattr(mending, action, Job.correct)(job, position, *arguments)
        except UsageError:
            continue
        tables.append(job.rows())
        cells = [(row.row, row.column) for row in tables[-1] if row.table]
        assert len(set(cells)) == len(cells)
    job = Job(logbook)
    for table in reversed(tables):
        assert job.rows() == table
        job.undo()
    for table in tables:
        assert job.rows() == table
        job.redo()
