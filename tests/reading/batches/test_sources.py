"""What a program may hand to `read` and `read_many`."""

import csv
import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import inkdigit
from inkdigit.core import zips
from inkdigit.datasets import load_test_set

SEVEN, TWO, ONE = 255 - load_test_set().test.images[:3]


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a").mkdir()
    Image.fromarray(SEVEN).save("a/b.png")
    return inkdigit.Reader(layout="field")


def just_written():
    stream = io.BytesIO()
    Image.fromarray(SEVEN).save(stream, "PNG")
    return stream  # its position is at the end


LONE = {
    "text": lambda: "a/b.png",
    "path": lambda: Path("a"),
    "bytes": lambda: Path("a/b.png").read_bytes(),
    "bytearray": lambda: bytearray(Path("a/b.png").read_bytes()),
    "BytesIO": just_written,
    "grey": lambda: SEVEN,
    "colour": lambda: np.dstack([SEVEN] * 3),
    "PIL": lambda: Image.fromarray(SEVEN),
}


@pytest.mark.parametrize("kind", LONE)
def test_read_many_takes_one_source_whole(reader, kind):
    assert [result.text for result in reader.read_many(LONE[kind]())] == ["7"]


def test_a_stack_of_arrays_is_many_pictures_with_their_own_names(reader):
    results = list(reader.read_many(np.stack([SEVEN, TWO, SEVEN])))
    assert [result.text for result in results] == ["7", "2", "7"]
    assert [result.file.split(",")[0] for result in results] == ["<picture 1", "<picture 2", "<picture 3"]


def test_a_dictionary_names_its_pictures(reader):
    results = reader.read_many({"left": TWO, "right": "a/b.png"})
    assert [(result.file, result.text) for result in results] == [("left", "2"), ("right", "7")]


def test_open_files_keep_their_names_and_may_be_closed_at_once(reader):
    def opened():
        for mode in ("rb", "r", "rb"):
            with Path("a/b.png").open(mode) as file:
                yield file

    first, as_text, last = reader.read_many(opened())
    assert (Path(first.file), first.text, last.text) == (Path("a/b.png"), "7", "7")
    assert as_text.status == "failed" and '"rb"' in as_text.reason


def zipped(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_a_zip_is_read_as_a_folder(reader):
    seven, pdf = Path("a/b.png").read_bytes(), io.BytesIO()
    Image.fromarray(TWO).save(pdf, "PDF", save_all=True, append_images=[Image.fromarray(ONE)])
    others = {"__MACOSX/._10.jpe": b"x", "notes.txt": b"x", "../up\\cut.jp2": seven[:60]}
    zipped("scans.ZIP", **{"10.jpe": seven, "2.pdf": pdf.getvalue()}, **others)
    results = reader.read("scans.ZIP")
    assert [(result.file, result.page, result.text or result.status) for result in results] == [
        ("scans.ZIP/2.pdf", 1, "2"),
        ("scans.ZIP/2.pdf", 2, "1"),
        ("scans.ZIP/10.jpe", 1, "7"),
        ("scans.ZIP/up/cut.jp2", 1, "failed"),
    ]
    assert reader.read(results[2].file) == [results[2]]


def test_a_zip_in_a_folder_loses_and_doubles_no_page(reader):
    seven = Path("a/b.png").read_bytes()
    zipped("a/unpacked.zip", **{"b.png": seven, "new.png": seven})
    Path("a/cut.zip").write_bytes(Path("a/unpacked.zip").read_bytes()[:300])
    found = [(Path(result.file).as_posix(), result.text or result.status) for result in reader.read("a")]
    assert found == [("a/b.png", "7"), ("a/cut.zip", "failed"), ("a/unpacked.zip/new.png", "7")]


def test_a_member_past_the_limit_fails_before_it_is_unpacked(reader, monkeypatch):
    monkeypatch.setattr(zips, "MAX_MEMBER_BYTES", 1000)
    zipped("large.zip", **{"1.png": bytes(2000)})
    assert "limit" in reader.read("large.zip")[0].reason


def test_pictures_of_separate_calls_do_not_fuse_in_a_grid(reader):
    inkdigit.write_results(reader.read(TWO) + reader.read(ONE), "grid.csv", rows="grid")
    assert [row["1"] for row in csv.DictReader(Path("grid.csv").read_text().splitlines())] == ["2", "1"]
