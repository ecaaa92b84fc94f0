import tomllib

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from inkdigit.core.images import load_page
from inkdigit.review.job import Job
from review import pile
from review.browsing import choose, drop, on_screen, stroke


def drag_on_form(page, *points):
    """Drag between points in the reference's own pixels."""
    stroke(page, *on_screen(page, "#reference", *points))


def save(page):
    page.locator("#save-template").click()
    expect(page.locator("#template-outcome")).to_contain_text("Saved")


def test_a_template_is_drawn_tested_saved_and_opened_again(page, serve, results):
    page.goto(serve(Job(results)))
    page.get_by_role("button", name="Draw a template on this page").click()
    page.locator("#reference image").wait_for()
    drag_on_form(page, (700, 280), (320, 200))
    page.keyboard.type("student\n")
    drag_on_form(page, (500, 240), (510, 230))
    drag_on_form(page, (330, 330), (450, 500))
    page.keyboard.type("marks\n")
    drag_on_form(page, (450, 500), (500, 530))
    page.keyboard.press("Delete")
    page.keyboard.press("Control+z")
    page.locator("#fields").select_option("marks")
    for label, text in {"Rows": "a, b", "Gap down": "40", "Highest": "20", "Choices": "9, 17 20;8"}.items():
        page.get_by_label(label, exact=True).last.fill(text)
    expect(page.locator("#reference .cell")).to_have_count(2)
    page.locator("#add-sum").click()
    page.keyboard.type("marks")
    page.get_by_label("Relation").select_option("at_most")
    page.get_by_label("A field or a number").fill("40")

    drop(page, results.parent / "scans/b.png")  # It is tested, and replaces nothing.
    expect(page.locator("#trial-results .value")).to_have_text(["310586", "9", "20"])
    page.keyboard.press("Escape")
    save(page)

    saved = tomllib.loads(results.with_name("form.toml").read_text())
    student, marks = saved["field"]
    assert student["box"] == pytest.approx(pile.BOXES["student"], abs=4)
    assert marks.pop("box") == pytest.approx([330, 330, 170, 200], abs=4)
    assert marks == {
        "name": "marks",
        "rows": ["a", "b"],
        "gap": [0, 40],
        "range": [float("-inf"), 20],
        "choices": ["9", "17", "20", "8"],
    }
    assert saved["sum"] == [{"parts": ["marks"], "at_most": 40}]
    assert (load_page(results.parent / saved["reference"]) == load_page(results.parent / "scans/a.png")).all()
    page.reload()
    expect(page.locator("#reference text")).to_have_text(["student", "marks"])


def test_boxes_turn_with_their_picture_and_an_existing_template_is_kept_unless_agreed(page, serve, tmp_path):
    pile.cover({}).rotate(90, expand=True).save(tmp_path / "sideways.tiff")
    page.goto(serve(template=tmp_path / "form.toml"))
    page.locator("#template-view").wait_for()
    choose(page, "Choose a picture", tmp_path / "sideways.tiff")
    page.locator("#reference image").wait_for()
    drag_on_form(page, (190, 90), (270, 470))
    page.keyboard.type("student\n")
    page.get_by_role("button", name="Turn").click()
    expect(page.locator("#reference image")).to_have_attribute("width", "800")
    (tmp_path / "form.toml").write_text("# mine")
    page.locator("#save-template").click()  # Playwright declines the question.
    expect(page.locator("#template-outcome")).to_contain_text("not saved")
    assert (tmp_path / "form.toml").read_text() == "# mine"
    page.once("dialog", lambda dialog: dialog.accept())
    page.locator("#save-template").click()
    expect(page.locator("#template-outcome")).to_contain_text("Saved")
    assert load_page(next(tmp_path.glob("form-*.png"))).shape == (1000, 800)
    [student] = tomllib.loads((tmp_path / "form.toml").read_text())["field"]
    assert student["box"] == pytest.approx(pile.BOXES["student"], abs=4)


def test_a_saved_template_opens_without_its_reference_and_edits_change_only_what_they_touch(page, serve, results):
    commented = pile.TEMPLATE.replace('[[field]]\nname = "part', '# out of 20\n[[field]]\nname = "part')
    commented = commented.replace('choices = "class.csv"\nunique = true\n', "") + "\n# Ask the office.\n"
    (path := results.with_name("exam.toml")).write_text(commented.replace("scans/a", "gone"))
    page.goto(serve(Job(results)) + "#template")
    page.locator("#open-template").wait_for()
    # The job's own template shows the same message, so that alone does not say that this one has opened.
    with page.expect_response(lambda response: "template/preview" in response.url) as opening:
        page.locator("#open-template").select_option(label="job/exam.toml")
    opening.value.finished()
    expect(page.locator("#reference")).to_contain_text("The reference cannot be opened")
    drop(page, results.parent / "scans/a.png")
    expect(page.locator("#reference text")).to_have_count(3)
    page.locator("#fields").select_option("part_a")
    page.get_by_label("Name", exact=True).fill("algebra")
    page.locator("#fields").select_option("part_b")
    page.locator("#remove-field").click()
    save(page)
    reference = next(results.parent.glob("exam-*.png")).name
    part_b = commented[commented.rindex("# out of 20") : commented.index("[[sum]]")]
    expected = commented.replace(part_b, "").replace(', "part_b"', "").replace("part_a", "algebra")
    assert path.read_text() == expected.replace("scans/a.png", reference)


def test_a_tilted_photo_is_straightened_and_corners_move_by_themselves(page, serve, tmp_path):
    ruled = Image.new("L", (700, 1000), 235)
    for row in range(20):
        for column in range(4):
            x, y = 110 + 120 * column, 100 + 40 * row
            ImageDraw.Draw(ruled).rectangle((x, y, x + 120, y + 40), width=2)
    ruled.rotate(1.5, Image.Resampling.BICUBIC, fillcolor=235).save(tmp_path / "photo.png")
    page.goto(serve(template=tmp_path / "form.toml"))
    page.locator("#template-view").wait_for()
    drop(page, tmp_path / "photo.png")
    page.locator("#reference image").wait_for()
    drag_on_form(page, (120, 110), (600, 910))
    page.get_by_label("Move each corner").check()
    drag_on_form(page, (600, 110), (620, 150))
    save(page)
    [grid] = tomllib.loads((tmp_path / "form.toml").read_text())["field"]
    assert np.abs(np.subtract(grid["corners"], [(120, 110), (620, 150), (600, 910), (120, 910)])).max() <= 4
    is_rule = (load_page(next(tmp_path.glob("form-*.png"))) < 150).sum(axis=1) > 460
    assert np.count_nonzero(np.diff(is_rule.astype(int)) == 1) == 21  # Each rule lies along a row of pixels.


def test_the_reader_is_tried_on_the_pad_and_on_dropped_files(page, serve, tmp_path):
    page.goto(serve() + "#try")
    page.locator("#pad").wait_for()
    x, y = (page.locator("#pad").bounding_box()[side] + margin for side, margin in (("x", 150), ("y", 50)))
    stroke(page, (x + 75, y), (x, y + 135), (x + 128, y + 135))
    stroke(page, (x + 93, y + 45), (x + 87, y + 210))
    page.mouse.click(x + 165, y + 205)
    stroke(page, (x + 210, y), (x + 330, y), (x + 255, y + 210))
    expect(page.locator("#try-results .value")).to_have_text(["4.7"])
    assert page.locator("#pad-box").bounding_box()["width"] == pytest.approx(338, abs=6)

    pages = [pile.handwriting(text) for text in ("2035", "7")]
    pages[0].save(tmp_path / "fields.tiff", save_all=True, append_images=pages[1:])
    drop(page, tmp_path / "fields.tiff")
    expect(page.locator("#try-results .value")).to_have_text(["2035"])
    expect(page.locator("#try-page rect")).to_have_count(1)
    expect(page.locator("#try-pages")).to_contain_text("of 2")
    (tmp_path / "notes").write_text("no picture")
    drop(page, tmp_path / "notes")
    expect(page.locator("#try-state")).to_contain_text("It is damaged")
    drop(page, tmp_path / "notes", size=300_000_000)
    expect(page.locator("#try-state")).to_contain_text("upload limit of 256 MB")
