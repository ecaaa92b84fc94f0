"""`inkdigit read` as a whole: exit codes, bad files, guards, resuming and workers."""

import csv
import io
import json
import ntpath
import shutil
from pathlib import Path

import openpyxl
import pytest
from command_line import inkdigit
from PIL import Image

from inkdigit.core.errors import InkdigitError
from inkdigit.datasets import load_test_set
from inkdigit.reading import overlay
from inkdigit.reading.batches import batch, worker
from inkdigit.reading.batches.journal import journal_for
from inkdigit.reading.reader import WEIGHTS, Reader
from inkdigit.reading.results_file import load_results

CROPS = 70
FIELDS = ("read", "crops", "--layout", "field")


@pytest.fixture(autouse=True)
def labels(tmp_path, monkeypatch):
    """Work in a folder whose `crops` holds MNIST test digits."""
    monkeypatch.chdir(tmp_path)
    Path("crops").mkdir()
    test = load_test_set().test
    for number in range(CROPS):
        Image.fromarray(255 - test.images[number]).save(f"crops/{number}.png")
    return [str(label) for label in test.labels[:CROPS]]


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_a_folder_gives_a_row_a_crop_in_order(labels):
    code, output, messages = inkdigit(*FIELDS, "--format", "csv")
    rows = rows_of(output)
    assert code == 0 and "inkdigit:" not in messages
    assert [Path(row["file"]).stem for row in rows] == [str(number) for number in range(CROPS)]
    assert sum(row["text"] == label for row, label in zip(rows, labels, strict=True)) > 0.9 * CROPS


def test_rules_reach_the_reader(labels):
    Path("list.csv").write_text("No;Desk\n1;0\n2;1\n")
    _, output, _ = inkdigit(*FIELDS, "--choices", "list.csv", "--choices-column", "desk", "--format", "json")
    assert {row["text"] for row in json.loads(output) if row["status"] == "ok"} == {"0", "1"}


def test_bad_files_get_rows_and_the_rest_are_read():
    Path("cut.png").write_bytes(Path("crops/0.png").read_bytes()[:90])
    Path("empty.pdf").touch()
    Path("bare").mkdir()
    Path("bare/scan.docx").touch()
    code, _, messages = inkdigit("read", "cut.png", "empty.pdf", "gone.jpg", "bare", "crops/0.png", "-o", "out.json")
    *failed, good = load_results("out.json")
    assert code == 1 and good.text == "7"
    for result, cause in zip(failed, ("cut short", "empty", "no such file", "no pictures"), strict=True):
        assert result.status == "failed" and cause in result.reason and cause in messages
    assert "scan.docx" in messages


def test_each_page_of_a_pdf_gets_its_row_and_overlay():
    first, *others = (Image.open(f"crops/{number}.png") for number in range(3))
    first.save("crops/0.pdf", save_all=True, append_images=others)
    _, output, _ = inkdigit("read", "crops/0.pdf", "crops/0.png", "--layout=field", "--format=csv", "--overlay=seen")
    assert [(row["page"], row["text"]) for row in rows_of(output)] == [("1", "7"), ("2", "2"), ("3", "1"), ("1", "7")]
    overlays = [Image.open(path) for path in Path("seen").iterdir()]
    assert len(overlays) == 4
    assert all(any(red != blue for _, (red, _, blue) in picture.getcolors(10**6)) for picture in overlays)


def test_overlays_among_the_pictures_are_not_read_as_pages():
    inkdigit("read", "crops/0.png", "--overlay=crops", "--stages=crops")
    assert len(rows_of(inkdigit(*FIELDS, "--format=csv")[1])) == len(Reader(layout="field").read("crops")) == CROPS


def test_stages_are_saved_for_each_page():
    assert inkdigit("read", "crops/0.png", "--stages=seen", "--only=handwritten")[0] == 0
    assert len(list(Path("seen").glob("0.png.1-*.stage.png"))) == 1


@pytest.mark.parametrize(
    "options",
    [
        ("--range", "9"),
        ("--pattern", "("),
        ("--max-error", "5"),
        ("--choices", "gone.csv"),
        ("--template", "gone.toml"),
        ("--rows", "sheet"),
        ("--format", "xlsx"),
        ("--output", "crops"),
        ("--output", "new.docx"),
        ("--overlay", "crops/0.png"),
    ],
)
def test_wrong_usage_is_one_line_and_exit_2(options):
    code, output, messages = inkdigit(*FIELDS, *options)
    assert (code, output, messages.count("\n")) == (2, "", 1)


@pytest.mark.parametrize("target", ["crops/1.png", "list.txt", "link.csv", "trained", "new.onnx", "crops/labels.csv"])
def test_an_output_never_overwrites_an_input_or_a_model(target):
    Path("list.txt").write_text("1\n2\n")
    Path("crops/labels.csv").write_text("file,text\n")
    Path("link.csv").hardlink_to("crops/2.png")
    for name in ("trained", "new.onnx"):
        shutil.copy(WEIGHTS / "detector.onnx", name)
    before = Path(target).read_bytes()
    assert inkdigit(*FIELDS, "--choices", "list.txt", "--output", target)[0] == 2
    assert Path(target).read_bytes() == before


ONE = ("read", "crops/0.png", "--layout=field")


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.json", "out.xlsx"])
def test_own_results_are_replaced_and_keep_their_permissions(name):
    inkdigit("read", "crops/1.png", "-o", name)
    Path(name).chmod(0o640)
    before = Path(name).read_bytes()
    code, _, messages = inkdigit("read", "mistyped", "-o", name)
    assert (code, Path(name).read_bytes()) == (1, before) and "nothing was read" in messages
    assert sorted(path.name for path in Path().iterdir()) == ["crops", name]
    assert inkdigit(*ONE, "-o", name)[0] == 0
    assert Path(name).read_bytes() != before and Path(name).stat().st_mode & 0o777 == 0o640


def saved_again_by_a_spreadsheet():
    inkdigit(*ONE, "-o", "out.xlsx")
    openpyxl.load_workbook("out.xlsx").save("out.xlsx")


OTHERS = {
    "marks.csv": lambda: Path("marks.csv").write_text("file,text,status\na.png,1,ok\n"),
    "marks.json": lambda: Path("marks.json").write_text('[\n{"status": "ok"}\n]\n'),
    "marks.xlsx": lambda: openpyxl.Workbook().save("marks.xlsx"),
    "notes.txt": lambda: Path("notes.txt").write_text("notes"),
    "grid.csv": lambda: inkdigit("read", "crops/1.png", "--rows=grid", "-o", "grid.csv"),
    "grid.xlsx": lambda: inkdigit("read", "crops/1.png", "--rows=grid", "-o", "grid.xlsx"),
    "out.xlsx": saved_again_by_a_spreadsheet,
    "kept.csv": lambda: (inkdigit("read", "crops/1.png", "-o", "kept.csv"), Path("kept.csv").chmod(0o444)),
}


@pytest.mark.parametrize("name", OTHERS)
def test_any_other_file_needs_overwrite(name):
    OTHERS[name]()
    before = Path(name).read_bytes()
    code, _, messages = inkdigit(*ONE, "-o", name)
    assert (code, Path(name).read_bytes()) == (2, before) and "--overwrite" in messages
    assert inkdigit(*ONE, "-o", name, "--overwrite")[0] == 0 and Path(name).read_bytes() != before


@pytest.mark.parametrize("name", ["results.csv", "results.json"])
def test_results_of_version_1_are_our_own(name):
    shutil.copy(Path(__file__).parents[2] / "stored/1" / name, name)
    assert inkdigit(*ONE, "-o", name)[0] == 0


def test_the_longest_names_still_get_overlays_and_a_journal():
    names = [f"{'é' * 125}{number}.png" for number in range(2)]
    for name in names:
        shutil.copy("crops/0.png", name)
    assert inkdigit("read", *names, "--overlay=seen", "-o", f"{'r' * 251}.csv")[0] == 0
    assert len(list(Path("seen").glob("*.overlay.png"))) == 2


def test_an_overlay_that_cannot_be_saved_costs_no_reading(caplog):
    Path("seen/0.png.overlay.png").mkdir(parents=True)
    assert inkdigit(*ONE, "--overlay=seen")[1].startswith("7")
    assert "no drawing of" in caplog.text


def test_overlays_of_pictures_on_two_drives_stay_apart():
    files = [r"C:\scans\1.jpg", r"D:\scans\1.jpg", r"\\office\scans\1.jpg"]
    root = overlay._common_folder(files, ntpath)
    names = [overlay._below(root, file, ntpath) for file in files]
    assert names == [r"C\scans\1.jpg", r"D\scans\1.jpg", r"office_scans\1.jpg"]


class Interruption:
    """Notes which files are read, and presses Ctrl-C at one of them."""

    def __init__(self, monkeypatch, at):
        self.read, self.at, self._read_part = [], at, worker.read_part
        monkeypatch.setattr(worker, "read_part", self)

    def __call__(self, part, *arguments, **options):
        if Path(part.source).name == self.at:
            self.read, self.at = [], None
            raise KeyboardInterrupt
        self.read.append(Path(part.source).name)
        return self._read_part(part, *arguments, **options)


@pytest.mark.parametrize(("options", "goes_on"), [((), True), (("--max-error", "0.2"), False)])
def test_a_stopped_job_goes_on_unless_its_files_or_settings_changed(monkeypatch, options, goes_on):
    inkdigit("read", "crops/9.png", "-o", "out.csv")
    earlier = Path("out.csv").read_text()
    watch = Interruption(monkeypatch, at="50.png")
    code, _, messages = inkdigit(*FIELDS, "-o", "out.csv", "--workers", "1")
    assert (code, Path("out.csv").read_text()) == (130, earlier) and "resumes" in messages

    shutil.copy("crops/1.png", "crops/0.png")
    assert inkdigit(*FIELDS, "-o", "out.csv", *options)[0] == 0
    assert "0.png" in watch.read and ("20.png" not in watch.read) == goes_on
    assert Path("out.csv").read_text() == inkdigit(*FIELDS, "--format", "csv", *options)[1]
    assert sorted(path.name for path in Path().iterdir()) == ["crops", "out.csv"]


def test_a_mistyped_folder_costs_a_stopped_run_no_progress(monkeypatch):
    watch = Interruption(monkeypatch, at="50.png")
    for folder, code in (("crops", 130), ("corps", 1), ("crops", 0)):
        assert inkdigit("read", folder, "--layout=field", "-o", "out.csv", "--workers=1")[0] == code
    assert "20.png" not in watch.read and len(load_results("out.csv")) == CROPS


def test_a_full_disk_at_the_end_loses_no_reading(monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr("os.fsync", full)
        code, _, messages = inkdigit(*FIELDS, "-o", "out.csv")
    assert code == 1 and "No space left" in messages.splitlines()[-1]
    watch = Interruption(monkeypatch, at=None)
    inkdigit(*FIELDS, "-o", "out.csv")
    assert (watch.read, len(load_results("out.csv"))) == ([], CROPS)


def test_two_jobs_cannot_share_an_output():
    with (
        journal_for(Path("out.csv"), ""),
        pytest.raises(InkdigitError, match="another"),
        journal_for(Path("out.csv"), ""),
    ):
        pass


def test_processes_give_the_rows_that_threads_do(monkeypatch):
    threaded = inkdigit(*FIELDS, "--format", "json")[1]
    monkeypatch.setattr(batch, "_TASKS_A_PROCESS", 1)
    assert inkdigit(*FIELDS, "--format", "json", "--workers", "2")[1] == threaded


def test_a_page_that_trips_the_reader_fails_alone(monkeypatch):
    read_page = Reader.read_page
    monkeypatch.setattr(Reader, "read_page", lambda self, grey: read_page(self, grey) if len(grey) > 5 else 1 / 0)
    results = Reader(layout="field").read_many([Image.new("L", (5, 5)), "crops/0.png"])
    assert [result.status == "failed" for result in results] == [True, False]
