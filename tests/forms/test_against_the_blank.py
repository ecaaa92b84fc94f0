"""What comparing a page with its blank form adds: print is not read, spills are, and sister forms are noticed."""

import csv
import io
import sys
from functools import cache

import cv2
import numpy as np
import pytest
from command_line import inkdigit
from PIL import Image
from written import EXAMPLES, Scribe, paper

from inkdigit import FormReader, PileReport, UsageError

sys.path.append(str(EXAMPLES.parent))

from examples.pile import make_pile

FIELDS = [
    {"name": "student", "box": [200, 155, 300, 58]},
    {"name": "date", "box": [200, 240, 280, 62]},
    {"name": "marks", "box": [400, 390, 190, 198], "rows": 3, "stroke_is_blank": True},
    {"name": "total", "box": [400, 624, 190, 66]},
]
OTHER_TITLE = [(50, 40, 36, "Geography: final exam"), *make_pile.PRINT[1:]]
ROWS_SWAPPED = [
    (x, y, size, {412: "1. Weather", 478: "2. Rivers and coasts"}.get(y, text)) for x, y, size, text in make_pile.PRINT
]


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    path = tmp_path_factory.mktemp("form") / "quiz.png"
    make_pile.blank().save(path)
    return path


@cache
def form_of(reference):
    return FormReader({"reference": reference, "field": FIELDS})


def sheet(*writing, words=make_pile.PRINT):
    ink, scribe = 1 - np.float32(make_pile.blank(words)) / 255, Scribe()
    for text, x, y in writing:
        scribe.write(ink, text, x, y, 38)
    return ink


def read(blank, ink):
    return {result.field: result for result in form_of(blank).read_page(paper(ink))}


def test_print_in_a_box_is_not_read_and_a_stroke_may_mean_no_mark(blank):
    ink = sheet(("8", 490, 404), ("2046", 260, 254))
    cv2.line(ink, (420, 466), (500, 512), 1.0, 3)
    cv2.line(ink, (420, 634), (500, 680), 1.0, 3)
    results = read(blank, ink)
    assert [result.text for result in results.values()] == ["", "2046", "8", "", "", "-"]
    assert [results[name].status for name in ("student", "marks.2", "marks.3", "total")] == ["blank"] * 3 + ["unsure"]
    assert results["marks.1"].writing == "handwritten"


def test_writing_over_the_edge_is_read_whole_and_writing_beside_a_box_is_unsure(blank):
    results = read(blank, sheet(("235", 372, 404), ("6", 605, 638)))
    assert results["marks.1"].text == "235"
    assert results["marks.1"].box.x < 375
    assert (results["total"].text, results["total"].status) == ("6", "unsure")
    assert "beside the box" in results["total"].reason


def test_an_empty_sheet_has_no_ok_field(blank):
    assert {result.status for result in read(blank, sheet()).values()} <= {"blank", "unsure"}
    assert {result.status for result in form_of(blank).read(blank)} <= {"blank", "unsure"}


def test_a_number_across_two_fields_is_sure_in_neither(blank):
    halves = [{"name": "pair", "box": [200, 240, 280, 62], "columns": 2}]
    results = FormReader({"reference": blank, "field": halves}).read_page(paper(sheet(("2035", 275, 250))))
    assert [result.status for result in results] == ["unsure", "unsure"]


def test_a_printed_point_between_the_digits_is_kept(tmp_path):
    def with_point(ink):
        return paper(cv2.circle(ink, (478, 674), 4, 1.0, -1))

    Image.fromarray(with_point(sheet())).save(tmp_path / "amount.png")
    *_, total = form_of(tmp_path / "amount.png").read_page(with_point(sheet(("2", 434, 638), ("6", 490, 638))))
    assert total.text.replace(",", ".") == "2.6"


@pytest.mark.parametrize("words", [OTHER_TITLE, ROWS_SWAPPED])
def test_a_sister_form_has_no_ok_field(blank, words):
    results = read(blank, sheet(("8", 430, 404), words=words)).values()
    assert all(result.status == "unsure" and "another form" in result.reason for result in results)


def test_print_that_varies_can_be_ignored(blank):
    form = FormReader({"reference": blank, "reference_is_blank": True, "field": FIELDS, "ignore": [[40, 30, 500, 60]]})
    assert {result.status for result in form.read_page(paper(sheet(words=OTHER_TITLE)))} == {"blank"}


def test_each_page_goes_to_its_own_form(tmp_path):
    options = []
    for name, words in (("quiz", make_pile.PRINT), ("exam", OTHER_TITLE)):
        make_pile.blank(words).save(tmp_path / f"{name}.png")
        Image.fromarray(paper(sheet(("8", 430, 638), words=words))).save(tmp_path / f"sheet-{name}.png")
        field = f'[[field]]\nname = "{name} total"\nbox = [400, 624, 190, 66]\n'
        (tmp_path / f"{name}.toml").write_text(f'reference = "{name}.png"\n{field}')
        options += ["--template", tmp_path / f"{name}.toml"]
    pages = (tmp_path / "sheet-exam.png", EXAMPLES / "field.png", tmp_path / "sheet-quiz.png")
    _, output, _ = inkdigit("read", *pages, *options, "--rows=sheet", "--format=csv")
    rows = [(row["form"], row["exam total"], row["quiz total"]) for row in csv.DictReader(io.StringIO(output))]
    assert rows == [("exam", "8", ""), ("", "", ""), ("quiz", "", "8")]
    with pytest.raises(UsageError, match="one name"):
        FormReader([tmp_path / "quiz.toml"] * 2)


def test_a_grid_follows_a_tilted_reference(tmp_path):
    tilt = cv2.getRotationMatrix2D((330, 400), -7, 0.85)
    Image.fromarray(paper(cv2.warpAffine(sheet(), tilt, (660, 800)))).save(tmp_path / "tilted.png")
    corners = cv2.transform(np.float32([[(400, 390), (590, 390), (590, 588), (400, 588)]]), tilt)[0].tolist()
    form = FormReader({"reference": tmp_path / "tilted.png", "field": [{"name": "m", "corners": corners, "rows": 3}]})
    page = cv2.warpAffine(sheet(("35", 410, 400), ("6", 430, 475), ("20", 410, 540)), tilt, (660, 800))
    results = form.read_page(paper(page))
    assert [result.text for result in results] == ["35", "6", "20"]
    assert results[0].tilt_deg == pytest.approx(7, abs=1)


def test_a_second_scan_is_flagged_and_the_same_values_in_another_hand_are_not(blank):
    scribe, random = Scribe(), np.random.default_rng(0)
    first, second = (make_pile.filled(scribe, make_pile.SHEETS[1], random) for _ in range(2))
    again = cv2.cvtColor(make_pile.photographed(first), cv2.COLOR_BGR2GRAY)
    report = PileReport()
    results = list(form_of(blank).read_many({"a": paper(first), "b": paper(second), "c": again}, report))
    assert report.scanned_twice == [("c", "a")]
    assert all(result.status == "unsure" for result in results if result.file == "c")
