import csv

from playwright.sync_api import expect

from inkdigit.review.job import Job
from review.browsing import download, on_screen, press, stroke


def click_on_sheet(page, x, y):
    page.mouse.click(*on_screen(page, "#page", (x, y))[0])


def use(page, tool):
    page.locator("#mending").get_by_role("button", name=tool).click()


def enter_value(page, name, text):
    expect(page.locator("#field")).to_have_text(name)
    expect(page.locator("#verdict")).to_contain_text("drawn in review")
    press(page, *text, "Enter")


def test_numbers_are_split_added_joined_and_deleted_on_the_sheet(page, serve, logbook):
    page.goto(serve(Job(logbook)))
    expect(page.locator("#progress-text")).to_have_text("1 left")  # The word is not among them.
    # Each reading of a table is drawn within its own cell.
    caption, cell = (page.locator(f"#page [data-position='2'] {part}").bounding_box() for part in ("text", "rect"))
    assert cell["y"] < caption["y"] + caption["height"] / 2 < cell["y"] + cell["height"]
    use(page, "Split")
    click_on_sheet(page, 215, 160)
    enter_value(page, "Row 1, column 1", "17")
    enter_value(page, "Row 1, column 2", "8")
    expect(page.locator("#finished")).to_contain_text("Nothing is left")
    page.keyboard.press("ArrowUp")
    use(page, "Add")
    stroke(page, *on_screen(page, "#page", (235, 215), (350, 285)))
    enter_value(page, "Row 2, column 2", "31")
    expect(page.locator("#finished")).to_be_visible()
    page.keyboard.press("ArrowUp")
    click_on_sheet(page, 140, 470)
    use(page, "Join")
    click_on_sheet(page, 230, 470)
    enter_value(page, "Added number", "2027")
    click_on_sheet(page, 555, 520)
    expect(page.locator("#printed")).to_be_visible()
    use(page, "Delete")
    expect(page.locator("#verdict .badge")).to_have_text("deleted")

    rows = Job(logbook).rows()
    assert [(row.line, row.column, row.text) for row in rows if row.line != 3] == [
        *((1, 1, "17"), (1, 2, "8"), (1, 3, "25"), (2, 1, "9"), (2, 2, "31"), (2, 3, "40"), (4, None, "2027")),
    ]
    assert {row.status for row in rows} == {"ok", "word"}


def test_a_table_is_typed_in_named_and_rearranged_beside_a_picture_that_zooms(page, serve, logbook):
    page.goto(serve(Job(logbook)))
    page.get_by_role("button", name="Table").click()
    expect(page.get_by_label("Row 1, column 1")).to_be_focused()
    expect(page.get_by_label("Row 3, column 3")).to_have_attribute("placeholder", "word")
    for key in ("1", "7", "Tab", "8", "Enter", "3", "1", "Enter"):
        page.keyboard.press(key)
    page.get_by_label("Name of column 1").click()
    page.keyboard.type("morning")
    page.get_by_label("Name of column 3").click()
    page.keyboard.type("=total\n")
    page.get_by_label("Row 3, column 2").click()
    use(page, "Move")
    page.get_by_label("Row 4, column 2").click()
    expect(page.get_by_label("Row 4, column 2")).to_have_value("65")
    expect(page.get_by_label("Row 3, column 2")).to_have_value("")

    page.get_by_role("button", name="Zoom in").click()
    assert page.locator("#page").evaluate("(holder) => holder.scrollWidth > 1.3 * holder.clientWidth")

    with download(page, "CSV").path().open(newline="") as table:
        lines = [line[3:7] for line in csv.reader(table)]
    assert lines[:6] == [
        ["row", "1", "2", "3"],
        ["", "morning", "", "'=total"],
        ["1", "17", "8", "25"],
        ["2", "9", "31", "40"],
        ["3", "12", "", "(word)"],
        ["4", "", "65", ""],
    ]
