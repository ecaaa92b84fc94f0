"""A list keeps every entry, or a message names what is unclear."""

from contextlib import suppress
from datetime import date

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkdigit.core.errors import InkdigitError
from inkdigit.core.lists import read_list


def written(folder, content, name="list.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def workbook(folder, *sheets):
    book = openpyxl.Workbook()  # its first sheet stays empty
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(folder / "list.xlsx")
    return folder / "list.xlsx"


@pytest.mark.parametrize(
    ("content", "entries"),
    [
        ("A,0042\nB,none\nC,0209\nD,0183\n", "0042 0209 0183"),
        ("A,2014\nB,absent\nC,7\n", "2014 7"),
        ("1\n1,5\n2\n", "1 1,5 2"),
        ("Mark\n0,5\n1\n1,5\n", "0,5 1 1,5"),
        ("\u22121\n0\n6½\n", "-1 0 6½"),
        ("Class 7B, spring 2027;\n004 217;A\n018\u00a0356;B\n", "004217 018356"),
        ("ID,Course,Mail\n1,CS101,a123@b.org\n2,CS101,c456@b.org\n", "1 2"),
        ("ID\n1\n2\nID\n3\n", "1 2 3"),
    ],
)
def test_no_entry_is_dropped(tmp_path, content, entries):
    assert read_list(written(tmp_path, content)) == entries.split()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,name,age\nS0042,A,19\nS0183,B,20\n", "2 columns of numbers .'id', 'age'"),
        ("id,age\n0042,19\n,20\n,21\n,22\n", "2 columns of numbers"),
        ("0,5\n1,5\n", "decimal comma"),
        ("0042 0183 0209\n", "line 1: .* one number or several"),
        ("11 12 13\n14 15 16\n", "line 1: .* one number or several"),
        ("IDs\n004217 018356\n020941 033333\n", "line 2: .* one number or several"),
        ("A,5\nB,left\nC,12\n", "line 2: 'left' is not a number"),
        ("A,2014\nB,left\nC,2015\n", "line 1: '2014' may be a title or an entry"),
        ("5a\n6\n7\n", "line 1: '5a' may be a title or an entry"),
        ("O04217\n018356\n", "line 1: 'O04217' is not a number"),
    ],
)
def test_what_is_unclear_is_named(tmp_path, content, cause):
    with pytest.raises(InkdigitError, match=cause):
        read_list(written(tmp_path, content))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_list_in_excels_encodings_keeps_its_headings(tmp_path, encoding):
    path = written(tmp_path, "Élève\tNuméro\tÂge\r\nZoë\t007\t19\r\n".encode(encoding))
    assert read_list(path, "numéro") == ["007"]


def test_a_workbook_gives_text_and_numbers_as_they_were_typed(tmp_path):
    rows = [["Class list"], [], [None, "Born", "ID"], [None, date(2008, 1, 2), "007"], [None, None, 123456789012]]
    assert read_list(workbook(tmp_path, [*rows, [None, None, 1.5]])) == ["007", "123456789012", "1.5"]


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ([[[1]], [[2]]], "hide all but one"),
        ([[[1], [1234567890123456789]]], "line 2: '1.2345.*e.18'"),
        ([[[1], [date(2027, 1, 2)]]], "line 2: '2 January 2027'"),
        ([], "lists no numbers"),
    ],
)
def test_an_unclear_workbook_is_named(tmp_path, sheets, cause):
    with pytest.raises(InkdigitError, match=cause):
        read_list(workbook(tmp_path, *sheets))


def test_a_damaged_workbook_is_one_line(tmp_path):
    with pytest.raises(InkdigitError, match="damaged"):
        read_list(written(tmp_path, workbook(tmp_path, [[1]]).read_bytes()[:900], "cut.xlsx"))


CELL = st.from_regex(r"-?[0-9]{1,6}|20[0-9]{2}", fullmatch=True) | st.sampled_from(["", "none", "left", "7b"])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(CELL, min_size=2, max_size=5), st.booleans())
def test_every_number_under_a_heading_is_kept_or_refused(tmp_path_factory, cells, has_names):
    lines = [f"A;{cell}" if has_names else cell for cell in ["ID", *cells]]
    with suppress(InkdigitError):
        found = read_list(written(tmp_path_factory.getbasetemp(), "\n".join(lines)))
        assert found == [cell for cell in dict.fromkeys(cells) if cell[-1:].isdigit()]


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


@settings(derandomize=True, deadline=None)
@given(st.text("0123,;\t\"'=\r\n a-.\0", max_size=40))
def test_any_text_gives_a_list_or_one_line(tmp_path_factory, text):
    try:
        assert all(read_list(written(tmp_path_factory.getbasetemp(), text, "fuzz.csv")))
    except InkdigitError as error:
        assert "\n" not in str(error)
