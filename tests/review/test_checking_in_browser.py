from dataclasses import replace

from playwright.sync_api import expect

from inkdigit.core.tables import labelled_files
from inkdigit.reading.results_file import load_results
from inkdigit.reading.writers import write_results
from inkdigit.review.job import Job
from review import pile
from review.browsing import download, press, stored


def test_a_pile_is_checked_and_exported_by_keyboard_alone(page, serve, results):
    page.goto(serve(Job(results)))
    expect(page.locator(".entry .value")).to_have_text(["11", "310586", "20", "unread"])
    expect(page.locator(".entry img")).to_have_count(3)
    expect(page.locator("#page .current")).to_have_attribute("transform", "translate(415 370) rotate(0)")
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
    page.locator("#export-rows").select_option("field")
    page.keyboard.press("Tab")
    with page.expect_download() as started:
        page.keyboard.press("Enter")
    assert started.value.suggested_filename == "results-checked.csv"
    assert [row.text for row in load_results(started.value.path())] == ["004217", "17", "8", "310586", "9", "", "007"]
    expect(page.locator("#export-outcome")).to_contain_text("Downloaded")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#export-outcome")).to_contain_text("results-labelled")
    assert len(labelled_files(results.parent / "results-labelled")) == 3


def test_undo_takes_one_step_a_press_even_past_a_restart_and_redo_brings_it_back(page, serve, results):
    job = Job(results)
    for position, text in {1: "71", 3: "4", 5: "5"}.items():
        job.correct(position, text)
    page.goto(serve(Job(results)))
    page.locator("#reading").wait_for()
    page.keyboard.type("3")
    page.keyboard.press("Control+z")
    expect(page.locator("#reading")).to_have_value("")
    page.keyboard.down("Control")
    for _ in range(3):  # held down
        page.keyboard.down("z")
    page.keyboard.up("z")
    expect(page.locator("#reading")).to_have_value("20")
    page.keyboard.press("z")
    expect(page.locator("#reading")).to_have_value("310586")
    assert stored(results) == {1: "71"}
    page.keyboard.press("Shift+Z")
    page.keyboard.up("Control")
    expect(page.locator("#reading")).to_have_value("4")
    assert stored(results) == {1: "71", 3: "4"}


def test_no_slip_of_the_hand_saves_a_wrong_value_or_confirms_an_unseen_one(page, serve, results):
    page.goto(serve(Job(results)))
    expect(page.locator(".entry img")).to_have_count(3)
    page.locator("#save").click()
    expect(page.locator("#field")).to_have_text("student")
    page.mouse.down(click_count=2)  # the second half of a double click
    page.mouse.up(click_count=2)
    page.keyboard.type("004 217")
    for _ in range(3):  # held down
        page.keyboard.down("Enter")
        expect(page.locator("#field")).to_have_text("part_b")
    page.keyboard.up("Enter")
    page.keyboard.type("6")
    page.get_by_role("button", name="½").click()
    page.keyboard.press("ArrowUp")
    expect(page.locator(".entry .badge")).to_have_text(["checked", "checked", "not saved", "failed"])

    page.locator("#open-export").click()
    expect(page.locator("#unsaved li")).to_have_text(["scans/b.png, part_b: 6½"])
    expect(page.get_by_role("button", name="Excel")).to_be_disabled()
    page.get_by_role("button", name="Save them").click()
    expect(page.get_by_role("button", name="Excel")).to_be_enabled()
    assert stored(results) == {1: "11", 3: "004217", 5: "6½"}


def test_what_is_typed_is_held_to_rules_and_sums_unless_overruled(page, serve, ruled):
    page.goto(serve(Job(ruled)))
    press(page, "1", "2", "0", "Enter")
    expect(page.locator("#verdict")).to_contain_text("120 is outside 0 to 20")
    page.keyboard.type("17\n")
    expect(page.locator("#field")).to_have_text("student")
    page.keyboard.type("999999\n")
    expect(page.locator("#verdict")).to_contain_text("999999 is not on the list")
    page.keyboard.press("Enter")
    expect(page.locator("#field")).to_have_text("part_b")
    page.keyboard.type("1..5\n")
    expect(page.locator("#verdict")).to_contain_text("1..5 is not a number")
    rows = load_results(download(page, "CSV", "field").path())
    assert [(row.text, row.status) for row in rows[1::2]] == [("17", "ok"), ("999999", "ok"), ("1..5", "unsure")]
    assert "kept in review although 999999 is not on the list" in rows[3].reason
    expect(page.locator("#findings")).to_contain_text("No sheet: 310586 (Bo)")


def test_keys_typed_ahead_of_a_slow_disk_land_in_the_right_rows(page, serve, results):
    held = []
    page.goto(serve(Job(results)))
    press(page)
    page.route("**/rows/1?*", lambda route: held.append(route))
    page.keyboard.type("17\n4\n?\n")
    expect(page.locator(".entry .badge")).to_have_text(["saving", "saving", "saving", "failed"])
    while not held:  # the page shows "saving" before its request reaches the route
        page.wait_for_timeout(10)
    assert stored(results) == {}
    held[0].continue_()
    expect(page.locator(".entry .badge")).to_have_text(["checked", "checked", "checked", "failed"])
    assert stored(results) == {1: "17", 3: "4", 5: "?"}


def test_after_a_kill_the_page_says_what_was_not_saved(page, start_command, results):
    process, url = start_command(results)
    page.goto(url)
    press(page, "1", "7", "Enter")
    expect(page.locator("#field")).to_have_text("student")
    process.kill()
    process.wait()
    page.keyboard.type("55\n")
    expect(page.locator("#notice")).to_contain_text("Not saved: inkdigit review has stopped")
    expect(page.locator("#field")).to_have_text("student")
    expect(page.locator("#reading")).to_have_value("55")
    assert stored(results) == {1: "17"}


def test_reading_again_under_an_open_page_keeps_the_place_and_the_typing(page, serve, results):
    page.goto(serve(Job(results)))
    press(page, "1")
    write_results(pile.results()[::-1], results)
    page.keyboard.type("7\n55")
    expect(page.locator(".entry .badge").first).to_have_text("checked")
    write_results([replace(row, confidence=0.5) for row in pile.results()[3:]], results)
    expect(page.locator("#notice")).to_contain_text("no longer apply: 1")
    expect(page.locator("#reading")).to_have_value("55")
    page.keyboard.type("5\n")
    expect(page.locator("#field")).to_have_text("part_b")
    assert stored(results) == {0: "555"}

    write_results([replace(row, status="unsure") for row in pile.results()[3:]], results)
    page.locator("#open-export").click()
    expect(page.locator("#export-state")).to_contain_text("Still to check: 3")
    expect(page.locator("#unapplied li")).to_have_text(["scans/a.png, part_a: 11 was corrected to 17"])


def test_a_tab_is_told_what_another_has_corrected(page, serve, results):
    page.goto(url := serve(Job(results)))
    press(page, "1", "7", "Enter")
    expect(page.locator(".entry .badge").first).to_have_text("checked")
    other = page.context.new_page()
    other.goto(url)
    other.locator("#search").fill("17")  # It is no longer under the tab that is open.
    expect(other.locator(".entry .value")).to_have_text(["17", "004217"])
    other.keyboard.type("\n71\n")
    expect(page.locator("#notice")).to_contain_text("another tab: part_a on scans/a.png is now 71")
    expect(page.locator(".entry .value").first).to_have_text("71")
    press(page, "Enter")
    expect(page.locator("#notice")).to_be_hidden()


def test_easy_readings_are_confirmed_on_a_wall_in_one_step(page, serve, results):
    page.goto(serve(Job(results)))
    page.get_by_role("button", name="Wall").click()
    expect(page.locator(".tile .value")).to_have_text(["11", "20", "310586"])
    page.locator(".tile").first.click()
    expect(page.locator("#confirm-wall")).to_contain_text("Confirm these 2")
    page.locator("#confirm-wall").click()
    expect(page.locator("#tiles")).to_contain_text("No easy readings")
    assert stored(results) == {3: "310586", 5: "20"}
    page.keyboard.press("Control+z")
    expect(page.locator(".tile .value")).to_have_text(["20", "310586"])


def test_a_narrow_window_holds_every_view_and_no_chances_add_up_past_one(page, serve, results):
    write_results([replace(row, confidence=0.9) for row in pile.results()], results)
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(serve(Job(results)))
    expect(page.locator("#alternatives small")).to_have_text(["90%", "8.5%", "1.4%"])
    for name in ("Table", "Wall", "Scans", "Template", "Try the reader"):
        control = page.locator("header").get_by_text(name)
        control.click()
        expect(control.and_(page.locator("[aria-pressed=true], [aria-current]"))).to_be_visible()
        assert page.evaluate("[...document.querySelectorAll('html, main')].every((one) => one.scrollWidth <= 390)"), (
            name
        )


def test_a_long_list_is_searched_and_markup_in_it_stays_text(page, serve, results):
    markup = "<img src=x onerror=alert(1)>"
    rows = [replace(pile.results()[0], field=f"f{number}") for number in range(2000)]
    rows[1500] = replace(rows[1500], field=markup, text=markup, reason=markup, status="unsure")
    rows[700] = replace(rows[700], confidence=0.991)
    write_results(rows, results)
    page.goto(serve(Job(results)))
    expect(page.locator("#field")).to_have_text(markup)
    page.get_by_role("button", name="All 2,000").click()
    press(page, "ArrowDown")
    expect(page.locator("#field")).to_have_text("f700")
    assert page.locator(".entry").count() < 20
    assert page.locator("img[src=x]").count() == 0
    page.locator("#search").fill("F1999")
    page.keyboard.press("Enter")
    expect(page.locator("#rank")).to_have_text("1 of 1")
    expect(page.locator("#reading")).to_be_focused()
