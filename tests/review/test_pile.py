import io
import json
import threading
import zipfile

import openpyxl
import pytest
from command_line import inkdigit
from PIL import Image
from playwright.sync_api import expect
from written import EXAMPLES, Scribe, paper

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.images import load_page
from inkdigit.forms.template import load_template
from inkdigit.reading.reader import Reader
from inkdigit.review.pile import Pile
from inkdigit.review.server import create_app
from inkdigit.review.workspace import Workspace
from review import pile
from review.browsing import download, drop, drop_from_disk, press

SHEETS = ("004217 17 8 20 45", "310586 9 15 3 27", "920145 6 20 14 40", "731902 20 4 7 31", "552368 3 12 18 33")


def write_fields(folder, *texts):
    folder.mkdir(exist_ok=True)
    for text in texts:
        pile.handwriting(text).save(folder / f"{text}.png")
    return folder


@pytest.fixture
def pages_read(monkeypatch):
    """The width of each page that has been read without a template."""
    widths, read_page = [], Reader.read_page
    monkeypatch.setattr(Reader, "read_page", lambda self, grey: widths.append(grey.shape[1]) or read_page(self, grey))
    return widths


def test_a_dropped_folder_of_one_form_ends_in_a_workbook(page, serve, tmp_path):
    (tmp_path / "exam/late").mkdir(parents=True)
    scribe, template = Scribe(), load_template(EXAMPLES / "form/form.toml")
    for number, values in enumerate(SHEETS):
        ink = 1 - load_page(template.reference).astype("float32") / 255
        for field, value in zip(template.fields, values.split(), strict=True):
            scribe.write(ink, value, field.box.x + 20 + 7 * number, field.box.y + 14, 42)
        Image.fromarray(paper(ink)).save(tmp_path / ("exam/late" if number == 4 else "exam") / f"{number}.png")
    (tmp_path / "exam/notes.docx").touch()
    page.goto(serve())
    page.locator("#scans-view").wait_for()
    drop_from_disk(page, tmp_path / "exam")
    expect(page.locator("#pile-notes li")).to_have_count(1, timeout=120_000)
    expect(page.locator("#template-in-use")).to_be_visible()
    expect(page.locator("#left-out li")).to_have_text(["exam/notes.docx: not a picture or PDF"])
    page.locator("#fields").select_option(index=0)
    page.get_by_label("Name", exact=True).fill("student")
    page.locator("#save-template").click()
    expect(page.locator("#template-outcome")).to_contain_text("being read again")
    page.get_by_role("link", name="start checking").click()
    page.locator("#search").fill("student")
    expect(page.locator(".entry")).to_have_count(5, timeout=120_000)
    page.keyboard.press("Enter")
    press(page, *"004218", "Enter")
    expect(page.locator("#rank")).to_have_text("2 of 5")
    header, *rows = openpyxl.load_workbook(io.BytesIO(download(page, "Excel").path().read_bytes())).active.values
    assert header[:3] == ("file", "page", "student")
    assert [row[0] for row in rows] == [*(f"exam/{number}.png" for number in range(4)), "exam/late/4.png"]
    assert "004218" in [row[2] for row in rows]


def test_checking_begins_while_it_reads_and_more_scans_join_in(page, serve, tmp_path, monkeypatch):
    may_go_on, read_page = threading.Event(), Reader.read_page

    def held_up(self, grey):
        assert grey.shape[1] < 150 or may_go_on.wait(120)
        return read_page(self, grey)

    monkeypatch.setattr(Reader, "read_page", held_up)
    (tmp_path / "scans").mkdir()
    pages = [pile.handwriting(text) for text in ("17", "2035")]
    pages[0].save(tmp_path / "scans/both.tiff", save_all=True, append_images=pages[1:])
    try:
        page.goto(serve(Pile(tmp_path / "scans")))
        expect(page.locator("#activity")).to_have_text("Reading 1 of 2")
        page.get_by_role("link", name="Check", exact=True).click()
        page.get_by_role("button", name="All 1").click()
        press(page, "7", "1")
    finally:
        may_go_on.set()
    expect(page.locator(".entry")).to_have_count(2)
    page.keyboard.press("Enter")
    drop(page, *write_fields(tmp_path / "more", "40", "91").iterdir())
    expect(page.locator("#pile-state")).to_have_text("Read: 4 pages.")
    assert [(row.file, row.text) for row in Pile(tmp_path / "scans").job().rows()][2] == ("both.tiff", "71")


def test_a_job_is_taken_up_again_and_reads_only_what_is_new(tmp_path, pages_read):
    scans = write_fields(tmp_path / "scans", "17")
    Pile(scans).read_to_the_end().correct(0, "71")
    assert Pile(scans).read_to_the_end().rows()[0].text == "71"
    write_fields(scans, "035")
    code, _, messages = inkdigit("review", scans, "--export", tmp_path / "checked.json")
    assert (code, len(pages_read)) == (0, 2), messages
    assert json.loads((tmp_path / "checked.json").read_text())[0]["text"] == "71"
    assert sorted(path.name for path in scans.iterdir()) == [".inkdigit", "035.png", "17.png"]
    assert Pile(scans.rename(tmp_path / "moved")).read_to_the_end().rows()[0].text == "71"


def test_a_template_that_is_named_is_used_from_then_on_and_checks_what_is_typed(ruled, tmp_path):
    scans, template = ruled.parent / "scans", ruled.parent / "forms/exam.toml"
    assert inkdigit("review", scans, "--template", template, "--export", tmp_path / "checked.csv")[0] == 0
    (job := Pile(scans).read_to_the_end()).correct(1, "120")
    assert [row.status for row in job.rows()[6:]] == ["failed"] * 3  # the torn sheet
    assert "120 is outside 0 to 20" in job.row(1).reason


def test_a_zip_is_a_job_whose_crops_can_be_shown(tmp_path):
    with zipfile.ZipFile(tmp_path / "scans.zip", "w") as archive:
        archive.write(write_fields(tmp_path / "loose", "17") / "17.png", "a/17.png")
    job = Pile(tmp_path / "scans.zip").read_to_the_end()
    assert (job.results[0].file, job.page(0).height) == ("scans.zip/a/17.png", 60)


def test_an_added_scan_replaces_nothing_and_stays_in_the_folder(tmp_path):
    job = Pile(write_fields(tmp_path / "scans"))
    assert [job.add("a/1.png", io.BytesIO(content)) for content in (b"one", b"two", b"one")] == [True, True, False]
    assert {path.name: path.read_bytes() for path in (tmp_path / "scans/a").iterdir()} == {
        "1.png": b"one",
        "1 (2).png": b"two",
    }
    for name in ("../1.png", "/1.png", "a\\..\\..\\1.png", ".inkdigit/1.png", "form.toml", "a\0.png"):
        with pytest.raises(UsageError):
            job.add(name, io.BytesIO(b"three"))


@pytest.mark.parametrize(("content", "cause"), [("{", "damaged"), ('{"format_version": 2}', "newer")])
def test_damaged_or_newer_settings_are_refused(tmp_path, content, cause):
    (Pile(tmp_path).folder / "job.json").write_text(content)
    with pytest.raises(InkdigitError, match=cause):
        Pile(tmp_path)


def test_the_page_opens_only_the_jobs_and_templates_that_it_was_offered(tmp_path, monkeypatch):
    monkeypatch.chdir(write_fields(tmp_path / "home"))
    Pile(write_fields(tmp_path / "home/earlier", "17")).read_to_the_end()
    (tmp_path / "private.toml").write_text(pile.TEMPLATE)
    client = create_app(workspace := Workspace(None), "key").test_client()
    assert client.get("/key/piles").json["piles"] == ["earlier"]
    assert client.post("/key/piles", json={"name": ".."}).status_code == 404
    assert client.post("/key/piles", json={"name": "earlier"}).json["has_results"]
    assert client.post("/key/template", json={"path": str(tmp_path / "private.toml")}).status_code == 422
    assert client.post("/key/pile/read", json={"template": "../private.toml"}).status_code == 422
    workspace.close()
