"""Which rows of a file are data, and how its bytes become text."""

import os

import pytest

from cvboot.data.csv import parser, rows
from cvboot.data.csv.file import load
from cvboot.data.csv.options import CsvOptions
from cvboot.data.csv.source import read_csv
from cvboot.data.source import Wanted
from cvboot.errors import FileError
from tests.data.reading import complaint, read, source_of, values
from tests.support import answer, refusal

BODY = "1.5,2\n2.5,4\n3,7\n4.5,8\n"
GOOD, X = "x,y\n" + BODY, [1.5, 2.5, 3, 4.5]
NAMED = "name,x,y\n" + "".join(f"{n},{row}\n" for n, row in zip("abcd", BODY.split(), strict=True))
LARGE = "x,y,note\n" + "1.5,2,some words\n2.5,,b\n3.5,5,\n" * 200_000


def under_header(table, lines):
    return table.replace("\n", f"\n{lines}\n", 1)


def test_the_header_may_follow_a_thousand_lines():
    assert read("# x, and a note\n" * 1000 + GOOD) == X
    assert "no column 'x'" in complaint("# note\n" * 1001 + "x,y\na,b\n", "x")
    assert "columns are x, y" in complaint("# note\n" * 300 + GOOD, "weight")


@pytest.mark.parametrize(
    ("data", "note"),
    [
        (under_header(GOOD, "kg,1/s"), "1 more header row (line 2)"),
        (under_header(NAMED, ",,%"), "1 more header row (line 2)"),
        (
            under_header(NAMED, 'Who?,"How\nfar?",Why?\n{a},{b},{c}'),
            "2 more header rows (lines 2-4)",
        ),
        (GOOD + "\nSource: ONS, 2021\n", "1 line of notes below the table"),
        (
            NAMED + ",,\nSource: ONS,,\n,,\nAll figures rounded,,",
            "2 lines of notes below the table",
        ),
        (GOOD + '\nFootnotes:\n1,"Not yet final"\n\n', "2 lines of notes below the table"),
        ("x\n1.5\n2.5\n3\n4.5\n\nData from the survey\n", "1 line of notes below the table"),
    ],
)
def test_rows_around_the_data_are_skipped_with_a_note(data, note):
    source = source_of(data, "x")
    assert (values(source.typed("x")), source.notes()) == (X, [f"Skipped {note}."])


@pytest.mark.parametrize("ticker", ["AAPL", "7203.T"])
def test_pandas_names_its_index_in_the_last_header_row(ticker):
    days = "".join(f"2024-01-0{n},{row}\n" for n, row in enumerate(BODY.split(), 1))
    data = f"Price,Close,Open\nTicker,{ticker},{ticker}\nDate,,\n{days}"
    source = source_of(data, "Close", "Date")
    assert (source.names, values(source.typed("Close"))) == (["Date", "Close", "Open"], X)
    assert source.locate(0).startswith("line 4 ")


@pytest.mark.parametrize(
    "data",
    [
        under_header(NAMED, "e,NA,NA"),
        under_header(NAMED, "Peru,,"),
        under_header(NAMED, "e,<0.5,<0.5"),
        under_header(NAMED, "e,#DIV/0!,#DIV/0!"),
        under_header(NAMED, "a,refused,refused"),
        under_header(NAMED, "2020-01-01,closed,closed"),
        NAMED + "\nNew Zealand,5,9\n",
        NAMED + "\nNew Zealand,NA,NA\n",
        NAMED + "\nNew Zealand,8.O,\n",
        NAMED + "\nNew Zealand,not known,3\n",
        NAMED + '"two\n\nparagraphs of text",,\n',
    ],
)
def test_a_row_that_may_be_an_observation_is_kept(data):
    source = source_of(data, "name")
    assert (source.n_rows, source.notes()) == (5, [])


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("note", ["a", '"a, b"', '5" nail', '"two\nlines"'])
def test_unused_last_cells_may_be_omitted(note, end):
    data = f"x,y,note\n1.5,2,{note}\n2.5,4\n\n3,7\n4.5,8,b\n".replace("\n", end)
    assert read(data) == X
    assert answer('loocv - "y ~ . - note"', data)["data"]["rows_used"] == 4
    assert "has 2 cells" in refusal('loocv - "y ~ ."', data)
    assert "has 2 cells" in complaint(data + "5,9", "x")


def test_no_cell_may_be_omitted_between_spaces():
    assert "line 5" in complaint("x y z\n1 2 3\n4 5 6\n7 8 8\n  5 9\n2 2 1\n", "x")


def test_a_data_row_is_not_the_header():
    table = '"a" "y"\n"1" 1.5 "n"\n"2" 2.5 "y"\n"3" 3 "y"\n"4" 4.5 "n"\n'
    assert source_of(table, "y").n_rows == 4
    assert read(table + "\nSource: the annual survey\n", "a") == X
    for data in ("a,b\n1,n\n2,y\n3,n\n4,n\n", "a,b\nn,n\nn,y\ny,y\nn,n\n"):
        assert "columns are a, b" in complaint(data, "y")


def test_numbers_can_be_names():
    assert read("Rates,by,year\nplace,1990,1991\na,1,2\nb,3,5\n", "1991") == [2, 5]
    assert "no column" in complaint("place,1990,1991\na,1,2\nb,3,5\n", "x")


@pytest.mark.parametrize("data", [BODY, "1,y\n2,n\n3,y\n", "5\n7\n9\n"])
def test_a_file_without_a_header_is_told_so(data):
    assert "has no header: line 1" in complaint(data, "y")


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-16-le", "utf-32-be", "utf-8"])
def test_a_long_file_with_a_byte_order_mark_is_decoded(encoding):
    data = "\ufeffx,y\n" + "Zürich,1\n温度,2\n" * 5000
    assert read(data.encode(encoding)) == ["Zürich", "温度"] * 5000


@pytest.mark.parametrize("encoding", [None, "utf-8"])
@pytest.mark.parametrize("junk", [b"\x81\x8d", b"\xff", b"caf\xe9"])
def test_undecodable_bytes_harm_only_their_own_column(junk, encoding):
    data = "größe,z,JUNK\nZürich,é,a\nGenève,JUNK,b\n".encode().replace(b"JUNK", junk)
    source = source_of(data, "größe", "z", encoding=encoding)
    assert values(source.typed("größe")) == ["Zürich", "Genève"]
    with pytest.raises(FileError, match="line 3"):
        source.typed("z")


def test_a_name_in_windows_1252_is_found_below_titles():
    assert read(("Maße,2024\n" * 9 + "\ngröße,y\n" + BODY).encode("cp1252"), "größe") == X


def test_a_large_untidy_file_is_not_walked_row_by_row(tmp_path, monkeypatch):
    monkeypatch.delattr(rows, "evened")
    path = tmp_path / "large.csv"
    path.write_text(under_header(LARGE, "kg,m,") + ",,\n7,NA\n\nSource: the survey\n")
    source = read_csv(load(path, None), Wanted(["x", "y"]), CsvOptions())
    assert (source.n_rows, source.typed("x").sum()) == (600_001, 1_500_007)
    assert source.missing_markers("y") == ["", "NA"]


@pytest.mark.parametrize("size", [0, 5_000_000, len(LARGE) + 10])
def test_a_file_that_changes_size_while_it_is_read_is_refused(size, tmp_path, monkeypatch):
    path, split = tmp_path / "large.csv", parser.split
    path.write_text(LARGE)

    def resize_then_split(*arguments):
        os.truncate(path, size)
        return split(*arguments)

    monkeypatch.setattr(parser, "split", resize_then_split)
    assert "changed while it was being read" in refusal(["cv", path, "y ~ x"])
