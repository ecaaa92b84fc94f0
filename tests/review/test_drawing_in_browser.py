import tomllib

import pytest
from playwright.sync_api import expect

from inkdigit.core.images import load_page
from inkdigit.review.job import Job
from review import pile

DROP = """([bytes, size]) => {
    const file = new File([new Uint8Array(bytes)], "dropped");
    if (size) Object.defineProperty(file, "size", {value: size});
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(file);
    dispatchEvent(new DragEvent("drop", {dataTransfer}));
}"""


def stroke(page, first, *rest):
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point)
    page.mouse.up()


def drag_on_form(page, *points):
    """Drag between points in the reference's own pixels."""
    shown = page.locator("#reference image").bounding_box()
    scale = shown["width"] / 800
    stroke(page, *((shown["x"] + x * scale, shown["y"] + y * scale) for x, y in points))


def choose(page, button, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(path)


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

    choose(page, "Test on a filled sheet", results.parent / "scans/b.png")
    expect(page.locator("#trial-results .value")).to_have_text(["310586", "9", "20"])
    page.keyboard.press("Escape")
    page.locator("#save-template").click()
    expect(page.locator("#template-outcome")).to_contain_text("Saved")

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


def test_a_sideways_picture_is_turned_and_an_existing_template_is_kept_unless_agreed(page, serve, tmp_path):
    pile.cover({}).rotate(90, expand=True).save(tmp_path / "sideways.tiff")
    page.goto(serve(template=tmp_path / "form.toml"))
    page.locator("#template-view").wait_for()
    choose(page, "Choose a picture", tmp_path / "sideways.tiff")
    page.get_by_role("button", name="Turn").click()
    expect(page.locator("#reference image")).to_have_attribute("width", "800")
    page.locator("#add-field").click()
    page.keyboard.type("total\n")
    (tmp_path / "form.toml").write_text("# mine")
    page.locator("#save-template").click()  # Playwright declines the question.
    expect(page.locator("#template-outcome")).to_contain_text("not saved")
    assert (tmp_path / "form.toml").read_text() == "# mine"
    page.once("dialog", lambda dialog: dialog.accept())
    page.locator("#save-template").click()
    expect(page.locator("#template-outcome")).to_contain_text("Saved")
    assert load_page(next(tmp_path.glob("form-*.png"))).shape == (1000, 800)


def test_the_reader_is_tried_on_drawn_digits_and_on_dropped_files(page, serve, tmp_path):
    page.goto(serve())
    pad = page.locator("#pad")
    pad.wait_for()
    x, y = pad.bounding_box()["x"] + 300, pad.bounding_box()["y"] + 90
    stroke(page, (x + 50, y), (x, y + 90), (x + 85, y + 90))
    stroke(page, (x + 62, y + 30), (x + 58, y + 140))
    stroke(page, (x + 115, y), (x + 195, y), (x + 145, y + 140))
    expect(page.locator("#try-results .value")).to_have_text(["47"])

    pile.handwriting("2035").save(tmp_path / "field.tiff", compression="tiff_deflate")
    page.evaluate(DROP, [list((tmp_path / "field.tiff").read_bytes()), 0])
    expect(page.locator("#try-results .value")).to_have_text(["2035"])
    expect(page.locator("#try-page rect")).to_have_count(1)
    page.evaluate(DROP, [list(b"no picture"), 0])
    expect(page.locator("#try-state")).to_contain_text("It is damaged")
    page.evaluate(DROP, [[0], 300_000_000])
    expect(page.locator("#try-state")).to_contain_text("upload limit of 256 MB")
