import csv
import io
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkdigit.core.errors import InkdigitError
from inkdigit.core.folders import picture_files
from inkdigit.core.tables import labelled_files, read_list, records

LABELS = {
    "clean": 'file,text\nzoë.png,007\nb.png,"1,5"\n',
    "byte-order mark and CRLF": '\ufefffile,text\r\nzoë.png,007\r\nb.png,"1,5"\r\n',
    "semicolons": "file;text\nzoë.png;007\nb.png;1,5\n",
    "tabs and old Mac endings": "file\ttext\rzoë.png\t007\rb.png\t1,5",
    "Excel's separator line": "sep=;\nfile;text\nzoë.png;007\nb.png;1,5\n",
    "letter case, spaces and order": ' Text , FILE \n007 , ZOË.PNG\n"1,5", b.png\n',
    "title and blank rows": 'Labels, spring term,,\n\n,,,\nfile,text,,\nzoë.png,007,,\n,,,\nb.png,"1,5",,\n',
    "kept as text": 'filename;label\nzoë.png;\'007\nb.png;="1,5"\n',
    "decomposed accent": unicodedata.normalize("NFD", 'file,text\nzoë.png,007\n.\\b.png,"1,5"\n'),
}


@pytest.fixture
def folder(tmp_path):
    for name in ("zoë.png", "b.png"):
        (tmp_path / name).touch()
    return tmp_path


def written(folder, content, name="labels.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("style", LABELS)
def test_label_tables_as_people_save_them(folder, style):
    written(folder, LABELS[style])
    [(first, zeros), (second, decimal)] = labelled_files(folder)
    assert first.samefile(folder / "zoë.png") and second.samefile(folder / "b.png")
    assert (zeros, decimal) == ("007", "1,5")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("file,text\nb.png,1,5\n", "line 2: more cells than headings"),
        ("file,text\nb.png\n", "line 2: the row ends before the column 'text'"),
        ("file,text\nc.png,1\n", "line 2: there is no picture 'c.png'"),
        ("file,text\nb.png,1\nb.png,7\n", "line 3: b.png is both '1' and '7'"),
        ('file,text\nb.png,"1\n', "quotation marks"),
        ("file,text,Text\nb.png,1,2\n", "two columns are headed 'text'"),
        ("b.png,1\n", "no header row with the columns file, text"),
        ("file,text\n", "no labelled pictures"),
        ("file,text\nzoë.png,1\n".encode("cp1252"), "not UTF-8"),
        ("file,text\nb.png,1\n".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_a_doubtful_label_table_names_the_cause(folder, content, cause):
    written(folder, content)
    with pytest.raises(InkdigitError, match=cause):
        labelled_files(folder)


def test_sub_folders_are_classes_in_counting_order(tmp_path):
    for name in ("07/10.png", "07/2.JPG", "07/.hidden.png", "07/notes.txt", "x/deep/1.png", "__MACOSX/07/2.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = [(path.name, label) for path, label in labelled_files(tmp_path)]
    assert found == [("2.JPG", "07"), ("10.png", "07"), ("1.png", "x")]


def test_a_link_back_up_lists_nothing_twice(folder):
    (folder / "again").symlink_to(folder)
    assert len(list(picture_files(folder))) == 2


@pytest.mark.parametrize(
    "content",
    [
        "007\n012\n340\n",
        "007, 012, 340",
        "\ufeffClass list\r\n\r\nStudent ID\r\n007\r\n012\r\n340\r\n007\r\n",
        "Name;ID\nÁvila, A;007\nÖz, B;012\nLi, C;340\n",
        "Class list,2027\nName,ID\nA,007\nB,012\nC,340\nD,\n",
        "Class list\n2027\nName,ID\nA,007\nB,012\nC,340\n",
        "Class list\n2027\nID\n007\n012\n340\n",
    ],
)
def test_class_lists_keep_their_zeros(tmp_path, content):
    assert read_list(written(tmp_path, content)) == ["007", "012", "340"]


def test_a_list_with_two_columns_of_numbers_needs_one_named(tmp_path):
    path = written(tmp_path, "No,Student ID\n1,007\n2,012\n")
    assert read_list(path, "student id") == ["007", "012"]
    with pytest.raises(InkdigitError, match="2 columns of numbers"):
        read_list(path)


@pytest.mark.parametrize("content", ["id\n100\n1.23457E+11\n", "id\n1.23457E+11\n100\n200\n"])
def test_a_number_that_a_spreadsheet_spoilt_is_named(tmp_path, content):
    with pytest.raises(InkdigitError, match=r"'1.23457E\+11'"):
        read_list(written(tmp_path, content))


CELL = st.text('abé07 ,;\t|"\n.', max_size=6).map(lambda text: f"a{text}z")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, table, delimiter):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter).writerows([("file", "text"), *table])
    path = written(tmp_path_factory.getbasetemp(), stream.getvalue(), "round-trip.csv")
    found = records(path, {"file": ["file"], "text": ["text"]})
    assert [(cells["file"], cells["text"]) for _, cells in found] == table


@settings(derandomize=True, deadline=None)
@given(st.text("0123,;\t\"'=\r\n a-.\0", max_size=40))
def test_any_text_gives_a_list_or_one_line(tmp_path_factory, text):
    try:
        assert all(read_list(written(tmp_path_factory.getbasetemp(), text, "fuzz.csv")))
    except InkdigitError as error:
        assert "\n" not in str(error)
