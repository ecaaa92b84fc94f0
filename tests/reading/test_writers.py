import csv
import io
import json
from dataclasses import replace

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkdigit.core.errors import InkdigitError
from inkdigit.reading import workbook
from inkdigit.reading.recognition.judge import PLAIN_DOUBT
from inkdigit.reading.results import Alternative, Box, Result
from inkdigit.reading.results_file import load_results
from inkdigit.reading.writers import write_results, write_stream

OK = Result(file="zoë.jpg", line=1, text="007", confidence=0.9991, status="ok", box=Box(1, 2, 30, 40), turn_deg=90)
UNSURE = replace(
    OK,
    text="-1,5",
    confidence=0.61,
    status="unsure",
    writing="handwritten",
    tilt_deg=-12.5,
    reason=PLAIN_DOUBT,
    character_confidences=(0.9, 0.7, 1.0, 0.9999),
    alternatives=(Alternative("-7,5", 0.3), Alternative("", 0.01)),
)
FAILED = Result(file="bad.pdf", page=2, status="failed", reason="the file is empty")
WORD = replace(OK, text="", status="word", table=1, row=1, column=1)
SHEETS = [
    replace(OK, field="id"),
    replace(UNSURE, field="page"),
    replace(FAILED, field="id"),
    replace(FAILED, field="page"),
]


def written(results, format, rows="field"):
    stream = io.StringIO()
    write_stream(results, stream, format, rows)
    return stream.getvalue()


def test_text_marks_doubt_and_names_files_only_when_there_are_several():
    assert written([OK, UNSURE, replace(OK, line=2, text="", status="blank")], "text") == "007 -1,5?\n(blank)\n"
    assert written([OK, FAILED], "text") == "zoë.jpg: 007\nbad.pdf, page 2: (failed: the file is empty)\n"
    assert written([replace(OK, file="a\nb"), OK], "text").count("\n") == 2


@pytest.mark.parametrize("name", ["results.csv", "results.tsv", "results.json"])
def test_results_load_back(tmp_path, name):
    write_results([OK, UNSURE, WORD, FAILED], tmp_path / name)
    assert load_results(tmp_path / name) == [OK, UNSURE, WORD, FAILED]


def test_the_first_format_still_loads_and_a_newer_one_is_refused(tmp_path):
    path = tmp_path / "results.csv"
    stored = "\ufeffFile;Page;Text;Confidence;Status;format_version\r\na.jpg;2;007;0,5;OK;{}\r\n"
    path.write_bytes(stored.format(1).encode())
    assert load_results(path) == [Result(file="a.jpg", page=2, text="007", confidence=0.5, status="ok")]
    path.write_bytes(stored.format(3).encode())
    with pytest.raises(InkdigitError, match="newer inkdigit"):
        load_results(path)


@pytest.mark.parametrize(
    ("read", "saved"), [("007", "7"), ("1.50", "1.5"), ("1/2", "01-Feb"), ("1" * 12, "1.11111E+11")]
)
def test_a_text_that_a_spreadsheet_changed_is_no_longer_ok(tmp_path, read, saved):
    result = replace(OK, text=read, character_confidences=(0.9999,) * len(read))
    (tmp_path / "again.csv").write_text(written([result], "csv").replace(f",{read},", f",{saved},"), encoding="utf-8")
    [loaded] = load_results(tmp_path / "again.csv")
    assert (loaded.text, loaded.status) == (saved, "unsure") and "spreadsheet" in loaded.reason
    assert [other.text for other in loaded.alternatives] == (["007"] if saved == "7" else [])


def test_a_row_a_sheet():
    assert written(SHEETS, "csv", "sheet").splitlines() == [
        "file,page,id,page (field),status,unsure,reason",
        'zoë.jpg,1,007,"-1,5",unsure,page,it may be misread',
        "bad.pdf,2,,,failed,,the file is empty",
    ]
    assert [sheet["id"] for sheet in json.loads(written(SHEETS[:2] * 2, "json", "sheet"))] == ["007", "007"]


def test_a_grid_keeps_places_and_drops_nothing():
    cell = replace(OK, table=1, row=2, column=3)
    results = [replace(UNSURE, table=1, row=1, column=1), cell, replace(cell, text="8"), OK, FAILED]
    assert written(results, "csv", "grid").splitlines() == [
        "file,page,table,row,1,2,3,status,unsure,reason",
        'zoë.jpg,1,1,1,"-1,5",,,unsure,1,it may be misread',
        "zoë.jpg,1,1,2,,,007 8,ok,,",
        "zoë.jpg,1,,,007,,,ok,,",
        "bad.pdf,2,,,,,,failed,,the file is empty",
    ]


def test_a_word_shows_in_its_cell_and_needs_no_review(tmp_path):
    results = [WORD, replace(OK, table=1, row=1, column=2)]
    assert written(results, "text") == "(word) 007\n"
    assert written(results, "csv", "grid").splitlines()[1] == "zoë.jpg,1,1,1,(word),007,ok,,"
    write_results(results, tmp_path / "out.xlsx", rows="grid")
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active["E2"].value == "(word)"


def test_a_workbook_keeps_zeros_marks_doubt_and_has_no_formula(tmp_path):
    results = [replace(result, file="=1+1", field=f"{{={result.field}}}") for result in SHEETS[:2]]
    write_results([*results, replace(results[0], file="<r>&\udce9</r>")], tmp_path / "out.xlsx", rows="sheet")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [sheet[place].value for place in ("A2", "C1", "C2", "D2")] == ["=1+1", "{=id}", "007", "-1,5"]
    assert not any(cell.data_type == "f" for row in sheet for cell in row)
    assert (sheet["C2"].fill.patternType, sheet["D2"].fill.patternType) == (None, "solid")


def test_a_full_worksheet_goes_on_to_another(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "ROWS_A_SHEET", 2)
    write_results([OK] * 5, tmp_path / "out.xlsx")
    assert [sheet.max_row - 1 for sheet in openpyxl.load_workbook(tmp_path / "out.xlsx")] == [2, 2, 1]


@pytest.mark.parametrize("name", ["old.csv", "old.xlsx"])
def test_a_failure_while_writing_leaves_the_old_file(tmp_path, name):
    def results():
        yield OK
        raise OSError(28, "No space left on device")

    (tmp_path / name).write_text("before")
    with pytest.raises(OSError, match="No space"):
        write_results(results(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["before"]


NAME = st.text("=+-@' \t\n,;\"a1", max_size=6).map(lambda text: f"{text}x")


@settings(derandomize=True, max_examples=150, deadline=None)
@given(NAME, NAME)
def test_no_name_becomes_a_formula_and_each_comes_back(tmp_path_factory, file, field):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    results = [replace(OK, file=file, field=field)]
    path.write_bytes(written(results, "csv").encode())
    assert load_results(path) == results
    for rows in ("field", "sheet"):
        cells = [cell for row in csv.reader(io.StringIO(written(results, "csv", rows))) for cell in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(["csv", "json"]), st.integers(0, 600), st.integers(0, 9), st.text('0e.,"[]{}-:\nx', max_size=3))
def test_damaged_results_load_or_give_one_line(tmp_path_factory, format, place, cut, damage):
    path = tmp_path_factory.getbasetemp() / "damaged.txt"
    text = written([UNSURE, FAILED], format)
    path.write_bytes((text[:place] + damage + text[place + cut :]).encode())
    try:
        assert written(load_results(path), "csv").startswith("file,page")
    except InkdigitError as error:
        assert "\n" not in str(error)
