from dataclasses import replace

from playwright.sync_api import expect

from inkdigit.core.tables import labelled_files
from inkdigit.reading.results_file import load_results
from inkdigit.reading.writers import write_results
from inkdigit.review.job import Job
from review import pile


def press(page, *keys):
    """Look at the crop, then press the keys."""
    page.locator("#crop img").wait_for()
    for key in keys:
        page.keyboard.press(key)


def stored(results):
    job = Job(results)
    return {position: found.text for position in range(len(job.results)) if (found := job.correction(position))}


def test_a_pile_is_checked_and_exported_by_keyboard_alone(page, serve, results):
    page.goto(serve(Job(results)))
    expect(page.locator(".entry .value")).to_have_text(["11", "310586", "20", "unread"])
    expect(page.locator(".entry img")).to_have_count(3)
    expect(page.locator("#page .current rect")).to_have_attribute("y", "330")
    press(page, "Space", "Space", "Shift+Space", "Enter")
    press(page, "Enter")
    press(page, "Backspace", "Enter")
    expect(page.locator("#verdict")).to_contain_text("The file is empty")
    page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_contain_text("Enter again records it as empty")
    page.keyboard.type("007\n")
    expect(page.locator("#finished")).to_contain_text("Nothing is left to check")
    assert stored(results) == {1: "17", 3: "310586", 5: "", 6: "007"}

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Excel")).to_be_focused()
    page.keyboard.press("Tab")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert download.value.suggested_filename == "results-checked.csv"
    assert [row.text for row in load_results(download.value.path())] == ["004217", "17", "8", "310586", "9", "", "007"]
    expect(page.locator("#export-outcome")).to_contain_text("Downloaded")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#export-outcome")).to_contain_text("results-labelled")
    assert len(labelled_files(results.parent / "results-labelled")) == 3


def test_undo_reaches_back_past_a_restart_and_typos_take_a_second_enter(page, serve, results):
    Job(results).correct(1, "71")
    page.goto(serve(Job(results)))
    press(page, "3", "o", "Enter")
    expect(page.locator("#verdict")).to_contain_text("not a number")
    press(page, "Control+z")
    expect(page.locator("#reading")).to_have_value("310586")
    assert stored(results) == {1: "71"}
    press(page, "Control+z")
    expect(page.locator("#reading")).to_have_value("11")
    assert stored(results) == {}

    expect(page.locator(".entry img")).to_have_count(3)
    for _ in range(3):  # held down
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    expect(page.locator(".entry .badge")).to_have_text(["checked", "unsure", "unsure", "failed"])


def test_keys_typed_ahead_of_a_slow_disk_land_in_the_right_rows(page, serve, results):
    held = []
    page.goto(serve(Job(results)))
    press(page)
    page.route("**/rows/1", lambda route: held.append(route))
    page.keyboard.type("17\n4\n?\n")
    expect(page.locator(".entry .badge")).to_have_text(["saving", "saving", "saving", "failed"])
    assert stored(results) == {}
    held[0].continue_()
    expect(page.locator(".entry .badge")).to_have_text(["checked", "checked", "checked", "failed"])
    assert stored(results) == {1: "17", 3: "4", 5: "?"}


def test_after_a_kill_the_page_says_what_was_not_saved(page, start_command, results):
    process, url = start_command(results)
    page.goto(url)
    press(page, "1", "7", "Enter")
    expect(page.locator(".entry .badge").first).to_have_text("checked")
    process.kill()
    process.wait()
    page.keyboard.type("55\n")
    expect(page.locator("#notice")).to_contain_text("Not saved")
    expect(page.locator("#field")).to_have_text("student")
    expect(page.locator("#reading")).to_have_value("55")
    assert stored(results) == {1: "17"}


def test_results_written_again_under_an_open_page_are_reloaded(page, serve, results):
    page.goto(serve(Job(results)))
    press(page, "1", "7", "Enter")
    expect(page.locator(".entry .badge").first).to_have_text("checked")
    write_results(pile.results()[::-1], results)
    page.keyboard.type("55\n")
    expect(page.locator("#notice")).to_contain_text("has been written again")
    expect(page.locator(".entry .value")).to_have_text(["20", "310586", "unread"])
    assert stored(results) == {5: "17"}


def test_a_long_list_is_searched_and_markup_in_it_stays_text(page, serve, results):
    markup = "<img src=x onerror=alert(1)>"
    rows = [replace(pile.results()[0], field=f"f{number}") for number in range(2000)]
    rows[1500] = replace(rows[1500], field=markup, text=markup, reason=markup, status="unsure")
    rows[700] = replace(rows[700], confidence=0.991)
    write_results(rows, results)
    page.goto(serve(Job(results)))
    expect(page.locator("#field")).to_have_text(markup)
    page.get_by_role("button", name="All").click()
    press(page, "ArrowDown")
    expect(page.locator("#field")).to_have_text("f700")
    assert page.locator(".entry").count() < 20
    assert page.locator("img[src=x]").count() == 0
    page.locator("#search").fill("F1999")
    page.keyboard.press("Enter")
    expect(page.locator("#rank")).to_have_text("1 of 1")
    expect(page.locator("#reading")).to_be_focused()
