"""The shipped reader on whole pages: everything that is written gets one row, in its cell, and nothing else does."""

import pickle

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from written import EXAMPLES, Scribe, field, page, paper

import inkdigit
from inkdigit.core.images import load_page

HEIGHT = 32


class Sheet:
    def __init__(self, shape=(600, 800)):
        self.ink, self.scribe = np.zeros(shape, np.float32), Scribe()

    def write(self, text, x, y, height=HEIGHT):
        return self.scribe.write(self.ink, text, x, y, height)

    def line(self, *ends, darkness=0.9, width=2):
        cv2.line(self.ink, ends[:2], ends[2:], darkness, width, cv2.LINE_AA)

    def rule(self, xs, ys, across=True, down=True):
        for y in ys if across else ():
            self.line(xs[0], y, xs[-1], y)
        for x in xs if down else ():
            self.line(x, ys[0], x, ys[-1])

    def print(self, text, x, y, size=26):
        letters = Image.new("L", self.ink.shape[::-1])
        ImageDraw.Draw(letters).text((x, y), text, fill=255, font=ImageFont.load_default(size))
        np.maximum(self.ink, np.asarray(letters) / 255, out=self.ink)

    def read(self, **settings):
        return inkdigit.read(paper(self.ink), **settings)


def texts(results):
    return [result.text for result in results]


def grid(results):
    rows = max(result.row for result in results)
    return [[result.text for result in results if result.row == row] for row in range(1, rows + 1)]


@pytest.mark.parametrize(("across", "down"), [(True, True), (True, False), (False, True), (False, False)])
def test_a_table_of_any_ruling_comes_out_as_it_would_be_typed(across, down):
    rows = [["274", "30", "6048"], ["63", "", "420"], ["708", "26", "35"], ["42", "407", "2360"]]
    sheet, xs, ys = Sheet(), range(80, 681, 200), range(100, 381, 70)
    sheet.rule(xs, ys, across, down)
    for row, y in zip(rows, ys, strict=False):
        for text, x in zip(row, xs, strict=False):
            sheet.write(text, x + 30, y + 20)
    results = sheet.read()
    assert grid(results) == rows
    assert {result.table for result in results} == {1}


def test_every_cell_with_ink_gets_a_row_and_only_bare_paper_is_blank():
    sheet = Sheet()
    sheet.rule(range(80, 681, 200), range(100, 341, 80))
    for y, text in ((124, "274"), (204, "63"), (284, "708")):
        sheet.write(text, 110, y)
    sheet.print("absent", 310, 126)
    sheet.line(320, 222, 380, 218, width=3)
    end = sheet.write("406", 310, 284)
    sheet.line(300, 304, end + 8, 294, width=3)
    sheet.line(300, 294, end + 8, 300, width=3)
    cells = {(result.row, result.column): result for result in sheet.read()}
    assert [cells[row, 2].status for row in (1, 2, 3)] == ["word", "unsure", "unsure"]
    assert "crossed out" in cells[3, 2].reason
    assert [cells[row, 3].status for row in (1, 2, 3)] == ["blank"] * 3


def test_print_is_told_from_handwriting_and_can_be_left_out():
    sheet = Sheet()
    sheet.print("Invoice   20481", 80, 80)
    sheet.print("Amount paid", 80, 208)
    sheet.write("2740", 280, 200)
    assert [(result.text, result.writing) for result in sheet.read()] == [("20481", "printed"), ("2740", "handwritten")]
    assert texts(sheet.read(only="handwritten")) == ["2740"]


def test_holes_boxes_and_bar_codes_are_not_digits():
    sheet = Sheet()
    sheet.write("2740", 300, 120)
    sheet.write("63", 300, 300)
    for y in (150, 420):
        cv2.circle(sheet.ink, (50, y), 17, 1.0, -1, cv2.LINE_AA)
        cv2.rectangle(sheet.ink, (620, y), (648, y + 28), 0.9, 2)
    for x in np.cumsum(np.random.default_rng(0).integers(5, 11, 30)).tolist():
        sheet.line(200 + x, 480, 200 + x, 530, width=1 + x % 3)
    assert texts(sheet.read()) == ["2740", "63"]


@pytest.mark.parametrize("paper_is_squared", [False, True])
def test_a_digit_a_box_is_one_number(paper_is_squared):
    sheet = Sheet()
    sheet.rule(*(range(4, 800, 48), range(8, 600, 48)) if paper_is_squared else (range(196, 485, 48), (200, 248)))
    for place, digit in enumerate("274063"):
        sheet.write(digit, 208 + 48 * place, 209, 30)
    assert texts(sheet.read()) == ["274063"]


@pytest.mark.parametrize("shape", [(64, 420), (600, 800)])
def test_numbers_across_a_times_sign_or_a_clear_gap_stay_apart(shape):
    product, neighbours = Sheet(shape), Sheet(shape)
    x = product.write("27", 20, 16)
    product.line(x + 2, 24, x + 20, 44, width=3)
    product.line(x + 20, 24, x + 2, 44, width=3)
    product.write("60", x + 30, 16)
    neighbours.write("408", neighbours.write("63", 20, 16) + 40, 16)
    assert texts(product.read()) == ["27", "60"]
    assert texts(neighbours.read()) == ["63", "408"]


def test_notations_are_read_or_else_unsure():
    half, cents, minus, unit = (Sheet((72, 240)) for _ in range(4))
    x = half.write("6", 20, 16, 40)
    half.write("1", x + 2, 10, 20)
    half.line(x + 30, 12, x + 4, 60, width=2)
    half.write("2", x + 22, 38, 20)
    cents.write("50", cents.write("27", 20, 22, 40), 10, 22)
    minus.write("274-", 20, 16, 40)
    unit.print("kg", unit.write("27", 20, 12, 40), 12, 42)
    assert texts(half.read(layout="field")) == ["6½"]
    for sheet, text in ((cents, "27.50"), (minus, "274-"), (unit, "27")):
        assert [(result.text, result.status) for result in sheet.read(layout="field")] == [(text, "unsure")]


def test_a_whole_number_in_a_column_of_decimals_may_have_lost_its_point():
    results = inkdigit.read(page([["27", text] for text in ("36.4", "37.2", "368", "37.0", "36.3")]))
    (doubted,) = [result for result in results if result.text == "368"]
    assert (doubted.status, doubted.alternatives[0].text) == ("unsure", "36.8")


def test_a_crop_that_reads_as_well_upside_down_is_unsure_unless_it_is_known_to_be_upright():
    picture = np.full((60, 110), 235, np.uint8)
    cv2.putText(picture, "89", (18, 46), cv2.FONT_HERSHEY_SIMPLEX, 1.6, 40, 3, cv2.LINE_AA)
    picture = np.ascontiguousarray(picture[::-1, ::-1])
    [either] = inkdigit.read(picture)
    assert (either.status, {either.text, either.alternatives[0].text}) == ("unsure", {"68", "89"})
    assert texts(inkdigit.read(picture, layout="field")) == ["68"]


def test_a_tilted_page_reports_its_tilt():
    tilted = cv2.warpAffine(
        page([["2740", "638"], ["4082"]]), cv2.getRotationMatrix2D((300, 300), -25, 1), (800, 600), borderValue=235
    )
    assert [result.tilt_deg for result in inkdigit.read(tilted)] == pytest.approx([25] * 3, abs=5)


def test_the_stages_in_turn_give_what_read_gives():
    reader, grey = inkdigit.Reader(layout="page"), load_page(EXAMPLES / "table.jpg")
    findings = reader.pipeline.detect(grey)
    readings = reader.pipeline.recognise(findings, reader.pipeline.arrange(findings))
    assert reader.pipeline.judge(findings, readings) == reader.read_page(grey)
    assert list(reader.stages(grey)) == ["detect", "arrange", "recognise", "judge"]


def test_a_reader_can_be_sent_to_another_process():
    reader = inkdigit.Reader(layout="field", max_error=0.2, rules=inkdigit.Rules(range=(0, 99)))
    assert pickle.loads(pickle.dumps(reader)).read(field("274")) == reader.read(field("274"))
