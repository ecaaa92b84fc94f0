"""The shipped reader, on pictures of real digits that it was not trained on."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from few_digits import few_digits
from PIL import Image, ImageDraw, ImageFont
from written import EXAMPLES, Scribe, field, page

import inkdigit
from inkdigit import InkdigitError, Reader, UsageError
from inkdigit.core.images import load_page
from inkdigit.reading.reader import WEIGHTS

PHOTO = ["2027", "315", "48.6", "0079", "-12"]
LINES = [["2740", "93"], ["508", "7", "362"]]


def texts(results):
    return [result.text for result in results]


def printed(text, size=(420, 60)):
    picture = Image.new("L", size, 240)
    ImageDraw.Draw(picture).text((12, 8), text, fill=30, font=ImageFont.load_default(40))
    return np.array(picture)


def test_a_photo_gives_its_numbers_by_line():
    results = inkdigit.read(EXAMPLES / "photo.jpg")
    assert texts(results) == PHOTO
    assert [result.line for result in results] == [1, 2, 2, 3, 3]
    assert all(len(result.character_confidences) == len(result.text) for result in results)


def test_a_table_gives_rows_columns_and_blank_cells():
    cells = {(result.row, result.column): result for result in inkdigit.read(EXAMPLES / "table.jpg")}
    grid = [[cells[row, column].text for column in (1, 2, 3)] for row in (1, 2, 3)]
    assert grid == [["17", "8", "25"], ["9", "", "40"], ["12", "6.5", "3"]]
    assert cells[2, 2].status == "blank"


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_turned_page_reads_the_same_and_its_boxes_hold_the_numbers(quarters):
    turned = np.ascontiguousarray(np.rot90(load_page(EXAMPLES / "photo.jpg"), quarters))
    results = inkdigit.read(turned)
    assert texts(results) == PHOTO
    x, y, width, height = results[0].box
    crop = np.rot90(turned[y : y + height, x : x + width], -results[0].turn_deg // 90)
    assert texts(inkdigit.read(crop, layout="field")) == ["2027"]


@pytest.mark.parametrize("angle_deg", [-20, 90, 180, 285])
def test_rows_of_lone_digits_show_which_way_up_a_page_is(angle_deg):
    rows = [list("2746"), list("9357"), list("4028")]
    turn = cv2.getRotationMatrix2D((330, 260), angle_deg, 1)
    turn[:, 2] += 120, 190
    turned = cv2.warpAffine(page(rows), turn, (900, 900), borderValue=235)
    assert texts(inkdigit.read(turned)) == [digit for row in rows for digit in row]


def test_a_tilted_page_reads_the_same():
    tilted = cv2.warpAffine(page(LINES), cv2.getRotationMatrix2D((300, 300), -25, 1), (800, 600), borderValue=235)
    assert texts(inkdigit.read(tilted)) == LINES[0] + LINES[1]


@pytest.mark.parametrize(("shape", "height"), [((2400, 1800), 30), ((1000, 2400), 250)])
def test_small_and_large_writing_is_found(shape, height):
    assert texts(inkdigit.read(page([["2740", "93"]], shape, height))) == ["2740", "93"]


@pytest.mark.parametrize("name", ["photo.jpg", "field.png"])
def test_light_ink_on_dark_gives_the_very_same_results(name):
    grey = load_page(EXAMPLES / name)
    assert inkdigit.Reader().read_page(~grey) == inkdigit.Reader().read_page(grey)


@pytest.mark.parametrize("layout", ["auto", "field"])
@pytest.mark.parametrize("text", ["7", "007", "4400", "-35", "0.5", "27" * 3 + "0394" * 4])
def test_lone_digits_repeats_zeros_and_marks_survive(text, layout):
    assert texts(inkdigit.read(field(text), layout=layout)) == [text]


@pytest.mark.parametrize("text", ["12/05/2026", "14:30", "1,250.75"])
def test_print_is_read(text):
    assert texts(inkdigit.read(printed(text))) == [text]


def test_a_1_that_runs_from_edge_to_edge_is_no_rule():
    picture = np.full((16, 16), 255, np.uint8)
    picture[:, 7:10] = 0
    assert texts(inkdigit.read(cv2.GaussianBlur(picture, (3, 3), 0), layout="field")) == ["1"]


def test_small_writing_in_a_large_field_is_found():
    assert texts(inkdigit.read(page([["2740"]], (400, 600), 28), layout="field")) == ["2740"]


def test_boxes_and_filler_crosses_are_not_digits():
    picture = np.full((70, 250), 235, np.uint8)
    for left in (6, 66, 126, 186):
        cv2.rectangle(picture, (left, 6), (left + 58, 64), 50, 2)
    assert inkdigit.read(picture, layout="field")[0].text == ""
    cv2.line(picture, (14, 14), (56, 56), 60, 3)
    cv2.line(picture, (56, 14), (14, 56), 60, 3)
    for left, digit in ((136, "4"), (196, "2")):
        written = field(digit, height=36, margin=2)
        picture[14:54, left : left + written.shape[1]] = written
    assert texts(inkdigit.read(picture)) == ["42"]


@pytest.mark.parametrize("layout", ["auto", "page", "field"])
@pytest.mark.parametrize("shape", [(1, 1), (40, 120), (900, 700)])
def test_bare_paper_is_one_blank_row(shape, layout):
    paper = np.random.default_rng(0).normal(200, 1.5, shape).astype(np.uint8)
    assert [result.status for result in inkdigit.read(paper, layout=layout)] == ["blank"]


def test_a_long_strip_of_bare_paper_gives_no_digits():
    assert texts(inkdigit.read(np.random.default_rng(0).normal(200, 1.5, (3, 400)).astype(np.uint8))) == [""]


def test_a_number_that_runs_off_the_page_is_unsure():
    results = inkdigit.read(page([["2740"], ["508"]])[:, 95:])
    assert [result.status for result in results] == ["unsure", "unsure"]


def test_words_and_cancelled_values_are_never_ok():
    cancelled = field("2740")
    for y in (25, 35):
        cv2.line(cancelled, (3, y + 3), (cancelled.shape[1] - 3, y - 3), 45, 3)
    for picture in (cancelled, printed("absent")):
        assert [result.status for result in inkdigit.read(picture, layout="field")] == ["unsure"]


def test_words_and_lines_on_a_page_give_no_digits():
    picture = page(LINES)
    picture[400:460, 80:500] = printed("Total marks awarded")
    cv2.line(picture, (30, 0), (30, 599), 60, 2)
    assert texts(inkdigit.read(picture)) == LINES[0] + LINES[1]


def test_few_accepted_digits_are_wrong():
    test = few_digits(test=400).test
    results = list(Reader(layout="field").read_many(test.images))
    right = np.array(texts(results)) == test.labels.astype(str)
    accepted = np.array([result.status == "ok" for result in results])
    assert right.mean() > 0.96
    assert accepted.mean() > 0.7
    assert right[accepted].mean() > 0.99


def test_threads_share_a_reader():
    scribe, reader = Scribe(), Reader()
    pictures = [field(str(number), scribe) for number in range(990, 1010)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(reader.read, pictures)) == [reader.read(picture) for picture in pictures]


def test_a_trained_classifier_reads_a_photo(tmp_path):
    inkdigit.train("fast", out=tmp_path / "fast.onnx", device="cpu")
    results = inkdigit.read(EXAMPLES / "photo.jpg", tmp_path / "fast.onnx")
    assert sum(text == label for text, label in zip(texts(results), PHOTO, strict=True)) >= 4
    assert all(result.text == label for result, label in zip(results, PHOTO, strict=True) if result.status == "ok")


def test_wrong_settings_are_named():
    with pytest.raises(UsageError, match="auto, page or field"):
        Reader(layout="table")
    with pytest.raises(UsageError, match="from 0 to 1"):
        Reader(max_error=5)
    with pytest.raises(InkdigitError, match="only finds writing"):
        Reader(WEIGHTS / "detector.onnx")


def test_reading_imports_no_training_library():
    program = f"import inkdigit, sys; inkdigit.read({str(EXAMPLES / 'photo.jpg')!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "onnxruntime" in loaded
    assert not {"torch", "numba", "onnx", "scipy", "sklearn"} & set(loaded)
