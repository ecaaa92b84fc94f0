import csv
import io
import unicodedata

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkdigit.core.errors import InkdigitError
from inkdigit.core.folders import picture_files
from inkdigit.core.tables import labelled_files, read_text, records

LABELS = {
    "clean": 'file,text\nzoë.png,007\nb.png,"1,5"\n',
    "byte-order mark and CRLF": '\ufefffile,text\r\nzoë.png,007\r\nb.png,"1,5"\r\n',
    "Windows-1252": "file;text\r\nzoë.png;007\r\nb.png;1,5\r\n".encode("cp1252"),
    "Excel's Unicode text": "file\ttext\r\nzoë.png\t007\r\nb.png\t1,5\r\n".encode("utf-16"),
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
        ("file,label,value\nb.png,1,2\n", "'label' or 'value' may be meant"),
        ("file,text\nb.png,1\n".encode("utf-16-le"), "not plain text"),
    ],
)
def test_a_doubtful_label_table_names_the_cause(folder, content, cause):
    written(folder, content)
    with pytest.raises(InkdigitError, match=cause):
        labelled_files(folder)


def test_a_label_table_may_be_a_workbook(folder):
    book = openpyxl.Workbook()
    for row in (["Labels"], [], ["File", "Text"], ["zoë.png", "007"], ["b.png", 12]):
        book.active.append(row)
    book.save(folder / "labels.xlsx")
    assert [(path.name, label) for path, label in labelled_files(folder)] == [("zoë.png", "007"), ("b.png", "12")]


def test_sub_folders_are_classes_in_counting_order(tmp_path):
    for name in ("07/10.png", "07/2.JPG", "07/.hidden.png", "07/notes.txt", "x/deep/1.png", "__MACOSX/07/2.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = [(path.name, label) for path, label in labelled_files(tmp_path)]
    assert found == [("2.JPG", "07"), ("10.png", "07"), ("1.png", "x")]


def test_a_link_back_up_lists_nothing_twice(folder):
    (folder / "again").symlink_to(folder)
    assert len(list(picture_files(folder))) == 2


CELL = st.text('abé07 ,;\t|"\n.', max_size=6).map(lambda text: f"a{text}z")


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, table, delimiter):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter).writerows([("file", "text"), *table])
    path = written(tmp_path_factory.getbasetemp(), stream.getvalue(), "round-trip.csv")
    found = records(path, {"file": ["file"], "text": ["text"]})
    assert [(cells["file"], cells["text"]) for _, cells in found] == table


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("ab 07,;\néÿøßÁÖ½€\u2019ŁЖ李", max_size=30), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_text_is_never_taken_for_another_encoding(tmp_path_factory, text, encoding):
    assert read_text(written(tmp_path_factory.getbasetemp(), text.encode(encoding), "any.txt")) == text
