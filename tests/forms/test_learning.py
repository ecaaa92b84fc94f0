"""Templates that are learnt from piles, and what is suggested for their fields."""

import shutil
import sys

import cv2
import numpy as np
import pytest
from command_line import inkdigit
from PIL import Image, ImageDraw, ImageFont
from workbooks import rows_of
from written import EXAMPLES, Scribe, page, paper

from inkdigit import NotOneFormError, Result, learn_template
from inkdigit.forms.learning.suggestions import Sample, kind_of, rules_for, sums_for

sys.path.append(str(EXAMPLES.parent))

from examples.pile import make_pile


def test_a_pile_becomes_a_workbook_with_no_template_drawn(tmp_path):
    pile = shutil.copytree(EXAMPLES / "pile" / "sheets", tmp_path / "pile")
    words = [(50, 40, 36, "History: final exam"), *make_pile.PRINT[1:]]
    sister = make_pile.filled(Scribe(), make_pile.SHEETS[0], np.random.default_rng(1), words)
    Image.fromarray(paper(sister)).save(pile / "sister.png")
    template = tmp_path / "quiz.toml"
    code, output, _ = inkdigit("template", pile, "--out", template)
    assert (code, output.count("Left out")) == (0, 1)
    assert "sister.png: it is another form" in output
    assert "total is the sum of grid" in output
    assert (tmp_path / "quiz.fields.png").exists()
    assert inkdigit("template", pile, "--out", template)[0] == 2  # edits to it would be lost

    shutil.copy(EXAMPLES / "pile" / "class.csv", tmp_path)
    template.write_text(
        template.read_text().replace('type = "id"', 'type = "id"\nchoices = "class.csv"\nunique = true')
    )
    sheets = [pile / "3.jpg", pile / "4.jpg"]
    _, _, messages = inkdigit("read", *sheets, "--template", template, "--rows=sheet", "-o", tmp_path / "marks.xlsx")
    header, third, fourth = rows_of(tmp_path / "marks.xlsx")
    assert header[2:9] == ["id", "name", "date", "grid.1", "grid.2", "grid.3", "total"]
    assert third[2:4] + third[5:9] == ["020941", "Student C", 3, "", 5, 8]
    assert (fourth[2], fourth[4].month, fourth[8]) == ("031750", 1, 27)
    assert "No sheet: 069128 (Student G)" in messages


def stock_sheet(scribe, random):
    """An upside-down table with uneven columns, of which the last rows are never used."""
    picture = Image.new("L", (700, 620))
    draw, edges = ImageDraw.Draw(picture), (40, 220, 340, 460, 640)
    draw.text((40, 30), "Warehouse stock count", 255, ImageFont.load_default(36))
    for row, item in enumerate(("Item", "Bolts", "Nuts", "Washers", "Nails", "Hinges")):
        draw.text((55, 130 + 64 * row), item, 255, ImageFont.load_default(24))
        for left, right, heading in zip(edges, edges[1:], ("", "Front", "Back", "In all"), strict=False):
            draw.rectangle((left, 110 + 64 * row, right, 174 + 64 * row), outline=255, width=2)
            draw.text((left + 20, 130), heading, 255, ImageFont.load_default(24))
    ink = np.float32(picture) / 255
    for row in range(1, 4):
        parts = random.integers(20, 60, 2).tolist()
        for left, value in zip(edges[1:], (*parts, sum(parts)), strict=False):
            scribe.write(ink, str(value), left + 8 + random.integers(25), 117 + 64 * row + random.integers(14), 34)
    tilt = cv2.getRotationMatrix2D((350, 310), 184 + random.uniform(-2, 2), 0.9)
    return paper(cv2.warpAffine(ink, tilt, picture.size))


def test_a_whole_grid_is_found_upright_with_its_row_sums():
    scribe, random = Scribe(), np.random.default_rng(0)
    learnt = learn_template([stock_sheet(scribe, random) for _ in range(5)])
    [grid] = learnt.fields
    assert (grid["rows"], grid["columns"], grid["type"]) == (5, 3, "integer")
    assert grid["column_widths"][2] / grid["column_widths"][0] == pytest.approx(1.5, abs=0.1)
    assert learnt.sums == [{"each_row_of": "grid", "equals": "3"}]


def test_too_few_sheets_and_unlike_pages_are_refused():
    with pytest.raises(NotOneFormError, match="only 3"):
        learn_template(EXAMPLES / "form" / "sheets")
    notes = [page([["12", "7"], ["305"]][: 1 + turn % 2], (200 + 60 * turn, 400)) for turn in range(5)]
    with pytest.raises(NotOneFormError):
        learn_template(notes)


def read_as(text):
    return Result(text=text, confidence=0.99, status="ok" if text else "blank")


@pytest.mark.parametrize(
    ("texts", "keys"),
    [
        ("4 17 09 120 8", {"type": "integer"}),
        ("4 6½ 3 2 7", {"type": "decimal", "step": 0.5}),
        ("4 6½ 3 2 7 " * 6 + "64", {"type": "decimal", "step": 0.5, "range": [0, 20]}),
        ("36.6 37.1 36.9 38.0", {"type": "decimal", "decimals": 1}),
        ("12.50 1,250 7 3.75", {"type": "decimal", "decimals": [0, 2]}),
        ("004217 018356 120941", {"type": "id", "digits": 6}),
        ("12/16/22 01/02/23 12/15/22", {"type": "date", "date_order": "mdy"}),
        ("01/02/23 02/02/23", {"type": "date"}),
        ("9:30 10:15 11:00", {}),
    ],
)
def test_a_type_is_suggested(texts, keys):
    samples = [Sample(read_as(text)) for text in texts.split()]
    assert rules_for(kind_of(samples), samples) == keys


def test_a_sum_is_suggested_only_if_it_nearly_always_holds():
    entries = [{"name": name, "box": [0, 0, 9, 9], "type": "integer"} for name in "abc"]

    def suggested(wrong):
        values = [(a, 2 * a + 1, 3 * a + 1 + (a < wrong + 1)) for a in range(1, 11)]
        return sums_for(entries, [dict(zip("abc", map(read_as, map(str, row)), strict=True)) for row in values])

    assert suggested(wrong=1) == [{"parts": ["a", "b"], "equals": "c"}]
    assert suggested(wrong=4) == []
