import csv
import shutil
import subprocess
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
        job.correct(position, text, overrule=True)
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


@pytest.mark.parametrize(("turn_deg", "tilt_deg"), [(0, 25), (90, -25), (180, 8), (270, 40)])
def test_a_labelled_crop_of_tilted_writing_is_level_and_holds_nothing_else(tmp_path, turn_deg, tilt_deg):
    ink = pile.handwriting("2027")
    sheet, outline = Image.new("L", (400, 400), 0), Image.new("L", (400, 400), 0)  # black stands for the neighbours
    sheet.paste(ink, (80, 150))
    outline.paste(255, (80, 150, 80 + ink.width, 150 + ink.height))
    sheet.rotate(turn_deg - tilt_deg, Image.Resampling.BICUBIC).save(tmp_path / "page.png")
    left, top, right, bottom = outline.rotate(turn_deg - tilt_deg).getbbox()
    box = Box(left, top, right - left, bottom - top)
    row = replace(pile.results()[1], file="page.png", box=box, turn_deg=turn_deg, tilt_deg=tilt_deg)
    write_results([row], tmp_path / "results.csv")
    (job := Job(tmp_path / "results.csv")).correct(0, "2027½")
    export_labelled(job, tmp_path / "labelled")
    [(path, label)] = labelled_files(tmp_path / "labelled")
    crop = Image.fromarray(load_page(path))
    assert (label, crop.size) == ("2027½", pytest.approx(ink.size, abs=5))
    assert np.abs(np.asarray(crop.resize(ink.size), float) - ink).mean() < 20


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_opens_a_workbook_with_ids_as_text_marks_as_numbers_and_no_formula(ruled, tmp_path):
    job = Job(ruled)
    for position, text in {1: "6 1/2", 3: "310586", 4: "=1+1"}.items():
        job.correct(position, text, overrule=True)
    export_table(job, tmp_path / "checked.xlsx", "sheet")
    quoting_text = "csv:Text - txt - csv (StarCalc):44,34,76,1,,1033,true,true,false"
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", quoting_text, "checked.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    with (tmp_path / "checked.csv").open(newline="", encoding="utf-8") as table:
        first, second = csv.DictReader(table, quoting=csv.QUOTE_NONNUMERIC)
    assert (first["student"], first["name"], first["part_a"], first["part_b"]) == ("004217", "Ada", 6.5, 8)
    assert second["part_a"] == "=1+1"
