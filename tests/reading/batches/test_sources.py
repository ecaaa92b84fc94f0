"""What a program may hand to `read` and `read_many`."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import inkdigit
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


def test_pictures_of_separate_calls_do_not_fuse_in_a_grid(reader):
    inkdigit.write_results(reader.read(TWO) + reader.read(ONE), "grid.csv", rows="grid")
    assert [row["1"] for row in csv.DictReader(Path("grid.csv").read_text().splitlines())] == ["2", "1"]
