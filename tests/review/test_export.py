import shutil
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from PIL import Image
from typer.testing import CliRunner

from inkdigit.cli import build_app
from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.images import load_page
from inkdigit.core.tables import labelled_files
from inkdigit.reading.results import Box
from inkdigit.reading.results_file import load_results
from inkdigit.reading.writers import write_results
from inkdigit.review.export import export_labelled, export_table
from inkdigit.review.job import Job
from review import pile


@pytest.fixture
def job(results):
    job = Job(results)
    for position, text in {0: "004217", 1: "17", 2: "", 3: "?", 4: "=1+1", 6: "5"}.items():
        job.correct(position, text)
    return job


def test_the_command_exports_both_without_a_page(job, tmp_path):
    table, folder = tmp_path / "checked.csv", tmp_path / "labelled"
    outcome = CliRunner().invoke(
        build_app(), ["review", str(job.path), "--export", str(table), "--labelled", str(folder)]
    )
    assert (outcome.exit_code, outcome.stdout) == (0, "")
    assert "still to check: 1 of 7" in outcome.stderr
    assert [row.text for row in load_results(table)] == ["004217", "17", "", "?", "=1+1", "20", "5"]
    assert ",'=1+1," in table.read_text()
    assert [label for _, label in labelled_files(folder)] == ["004217", "17", "", "?"]


def test_a_workbook_of_sheets_keeps_zeros_and_runs_no_formula(job, tmp_path):
    write_results(pile.results()[:6], job.path)
    export_table(job.reopened(), tmp_path / "checked.xlsx", "sheet")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "checked.xlsx").active for cell in row]
    assert {"004217", "17", "=1+1"} <= {cell.value for cell in cells if cell.data_type == "s"}


@pytest.mark.parametrize("name", ["results.csv", "results.corrections.sqlite", "scans/../scans/a.png"])
def test_no_input_can_be_overwritten(job, name):
    with pytest.raises(UsageError, match="is an input"):
        export_table(job, job.path.parent / name, overwrite=True)


def test_an_earlier_export_is_replaced_only_when_asked(job, tmp_path):
    (table := tmp_path / "checked.json").write_text("mine")
    with pytest.raises(UsageError, match="--overwrite"):
        export_table(job, table)
    export_table(job, table, overwrite=True)
    assert load_results(table)[1].text == "17"
    with pytest.raises(UsageError, match="exists"):
        export_labelled(job, job.path.parent / "scans")


def test_a_labelled_crop_is_its_box_turned_upright(results, tmp_path):
    picture = results.parent / "scans/a.png"
    x, y, width, height = pile.BOXES["part_a"]
    upright = load_page(picture)
    Image.fromarray(np.rot90(upright)).save(picture)
    turned_box = Box(y, upright.shape[1] - x - width, height, width)
    write_results([replace(pile.results()[1], box=turned_box, turn_deg=90)], results)
    job = Job(results)
    job.correct(0, "17")
    assert export_labelled(job, tmp_path / "labelled") == (1, 0)
    [(crop, _)] = labelled_files(tmp_path / "labelled")
    assert np.array_equal(load_page(crop), upright[y : y + height, x : x + width])


def test_without_pictures_no_folder_is_left_and_the_cause_is_named(job, tmp_path):
    shutil.rmtree(job.path.parent / "scans")
    with pytest.raises(InkdigitError, match="--pictures"):
        export_labelled(job, tmp_path / "out/labelled")
    assert not list((tmp_path / "out").iterdir())
