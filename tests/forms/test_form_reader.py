"""Alignment on made-up photos with known geometry, and the example form from end to end."""

import csv
import io
import pickle
import shutil
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from command_line import inkdigit
from PIL import Image, ImageDraw, ImageFont
from written import EXAMPLES, Scribe, paper

from inkdigit import load_results
from inkdigit.cli.read_settings import Settings
from inkdigit.core.errors import UsageError
from inkdigit.core.images import load_page
from inkdigit.forms.alignment import Aligner, WrongPageError
from inkdigit.forms.ink import corners_of, matrix_between, moved
from inkdigit.forms.reader import FormReader
from inkdigit.forms.template import load_template
from inkdigit.reading.reader import Reader
from inkdigit.reading.results import Box

FORM = EXAMPLES / "form"
CELLS = [Box(120 + 170 * column, 150 + 56 * row, 170, 56) for row in range(12) for column in range(3)]


def logbook(*, is_filled):
    """A table whose rows differ only by their small numbers."""
    picture = Image.new("L", (700, 900))
    draw = ImageDraw.Draw(picture)
    draw.text((60, 40), "Cold room temperatures", 255, ImageFont.load_default(36))
    draw.text((150, 115), "Morning             Noon                  Evening", 255, ImageFont.load_default(22))
    for number, (x, y, width, height) in enumerate(CELLS):
        draw.rectangle((x, y, x + width, y + height), outline=255, width=2)
        if number % 3 == 0:
            draw.text((70, y + 16), str(number // 3 + 1), 255, ImageFont.load_default(22))
    ink, scribe = np.float32(picture) / 255, Scribe()
    for number, cell in enumerate(CELLS if is_filled else ()):
        scribe.write(ink, str(number * 7), cell.x + 20 + number % 5 * 6, cell.y + 12, 32)
    return paper(ink)


@cache
def logbook_aligner():
    return Aligner(logbook(is_filled=False), CELLS)


def photo_of(sheet, turns):
    """Return a blurred, shadowed photo in perspective, and the matrix that made it."""
    seen = np.array([(90, 60), (790, 130), (850, 1040), (40, 960)])
    matrix = matrix_between(corners_of(0, 0, *sheet.shape[::-1]), seen)
    photo = cv2.GaussianBlur(cv2.warpPerspective(sheet, matrix, (900, 1100), borderValue=70), (0, 0), 1.4)
    photo[500:, 300:] //= 2
    for _ in range(turns):
        matrix = np.array([[0, 1, 0], [-1, 0, photo.shape[1] - 1], [0, 0, 1]]) @ matrix
        photo = np.ascontiguousarray(np.rot90(photo))
    return photo, matrix


def worst_error_px(placement, matrix):
    assert placement.is_sure
    expected = [moved(matrix, corners_of(*cell)) for cell in CELLS]
    return np.abs(np.array(placement.corners) - expected).max()


@pytest.mark.parametrize("turns", range(4))
def test_every_cell_is_found_in_its_own_row(turns):
    photo, matrix = photo_of(logbook(is_filled=True), turns)
    assert worst_error_px(logbook_aligner().locate(photo), matrix) < 4


def test_boxes_follow_curled_paper():
    xs, ys = np.meshgrid(np.arange(700, dtype=np.float32), np.arange(900, dtype=np.float32))
    curled = cv2.remap(logbook(is_filled=True), xs - 7 * np.sin(ys / 130), ys, cv2.INTER_LINEAR, borderValue=235)
    for found, cell in zip(logbook_aligner().locate(curled).corners, CELLS, strict=True):
        assert found[0, 0] == pytest.approx(cell.x + 7 * np.sin(cell.y / 130), abs=3.5)


def test_a_table_without_its_heading_and_numbers_is_refused_not_guessed():
    with pytest.raises(WrongPageError):
        logbook_aligner().locate(logbook(is_filled=True)[230:740, 110:].copy())


@pytest.mark.parametrize(
    "page",
    [
        lambda: load_page(FORM / "sheets" / "1.jpg"),
        lambda: load_page(EXAMPLES / "table.jpg"),
        lambda: np.full((900, 700), 255, np.uint8),
        lambda: np.random.default_rng(0).integers(0, 256, (300, 300), np.uint8),
        lambda: np.zeros((3, 5000), np.uint8),
    ],
)
def test_other_pages_are_refused(page):
    with pytest.raises(WrongPageError):
        logbook_aligner().locate(page())


def test_the_example_pile_becomes_a_row_a_sheet():
    pile = (FORM / "sheets", EXAMPLES / "photo.jpg", "gone.jpg")
    code, output, _ = inkdigit("read", *pile, "--template", FORM / "form.toml", "--rows=sheet", "--format=csv")
    good, wrong_total, stranger, other, gone = csv.DictReader(io.StringIO(output))
    assert code == 1
    assert list(good.values())[2:7] == ["004217", "17", "8", "20", "45"]
    assert wrong_total["student"] == "020941" and "total" in wrong_total["unsure"]
    assert stranger["marks.geometry"] == "" and "031756 is not on the list" in stranger["reason"]
    assert (other["status"], other["reason"], gone["status"]) == ("failed", "the page is not this form", "failed")


def test_a_filled_photo_serves_as_the_reference_and_boxes_turn_upright():
    form = FormReader(FORM / "form.toml")
    first = form.read(FORM / "sheets" / "1.jpg")
    fields = tuple(replace(field, box=seen.box) for field, seen in zip(form.template.fields, first, strict=True))
    by_photo = FormReader(replace(form.template, reference=FORM / "sheets" / "1.jpg", fields=fields))
    student = by_photo.read(FORM / "sheets" / "2.jpg")[0]
    x, y, width, height = student.box
    crop = np.rot90(load_page(student.file)[y : y + height, x : x + width], -student.turn_deg // 90)
    assert (student.text, student.turn_deg) == ("020941", 90)
    assert Reader(layout="field").read(crop)[0].text == "020941"


def test_a_field_that_the_picture_cuts_is_failed_not_shortened():
    form, page = FormReader(FORM / "form.toml"), load_page(FORM / "sheets" / "1.jpg")
    total = form.read(page)[-1].box
    results = form.read(page[: total.y + total.height // 2])
    assert [result.status == "failed" for result in results] == [False] * 4 + [True]


def test_a_reference_that_cannot_serve_is_refused(tmp_path):
    template = load_template(FORM / "form.toml")
    for size, cause in (((700, 900), "too little print"), ((300, 300), "leaves the reference")):
        Image.new("L", size, 255).save(tmp_path / "bare.png")
        with pytest.raises(UsageError, match=cause):
            FormReader(replace(template, reference=tmp_path / "bare.png"))


class Rebuilt(Reader):
    def __reduce__(self):
        return Reader, ()


def test_a_form_reader_can_be_sent_to_another_process():
    sent = pickle.loads(pickle.dumps(FormReader(FORM / "form.toml", Rebuilt())))
    assert [result.text for result in sent.read(FORM / "sheets" / "1.jpg")] == ["004217", "17", "8", "20", "45"]


def test_a_resumed_batch_still_matches_over_the_whole_pile(tmp_path):
    template = shutil.copytree(FORM, tmp_path / "form") / "form.toml"
    template.write_text(template.read_text().replace('choices = "class.csv"', 'choices = "class.csv"\nunique = true'))
    Image.open(FORM / "sheets" / "1.jpg").rotate(90, expand=True).save(tmp_path / "again.png")
    pages, output = [str(FORM / "sheets" / "1.jpg"), str(tmp_path / "again.png")], tmp_path / "results.csv"
    settings = Settings(templates=(template,))
    with pytest.raises(KeyboardInterrupt), settings.batch(pages[:1], settings.build()).resumed(output, lambda *_: None):
        raise KeyboardInterrupt
    _, _, messages = inkdigit("read", *pages, "--template", template, "--output", output)
    students = [result for result in load_results(output) if result.field == "student"]
    assert [(result.status, result.listed) for result in students] == [("unsure", (("group", "A"),))] * 2
    assert all(finding in messages for finding in ("Scanned twice", "Duplicate: 004217", "No sheet: 018356 (A)"))
