"""A file that is broken or ambiguous is refused with its cause, its line and the way out."""

import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import answer, cvboot, refusal

GOOD = "x,y\n1.5,2\n2.5,4\n3,7\n4.5,8\n6,13\n"


def column(*cells):
    return "x,y\n" + "".join(f"{cell},{n * n % 7}\n" for n, cell in enumerate(cells))


BROKEN = {
    "a typo": (GOOD + "8.O,15\n", ["'8.O'", "line 7", "--na", "factor(x)"]),
    "a typo below a title and gaps": (f"Title\n\n{GOOD}\n,\n8.O,15\n", ["line 11"]),
    "a typo below a cell of two lines": ('x,y,z\n1,2,"a\nb"\n2,3,c\n4,1,c\n?!,4,d\n', ["line 6"]),
    "a spreadsheet error": (GOOD + "#DIV/0!,15\n", ["#DIV/0!", "line 7"]),
    "a marker on most rows": (column(1, 2, 3, 4, *["none"] * 9), ["'none'", "line 6"]),
    "a unit beside a number": (GOOD.replace("y\n", "y\nkg,1\n"), ["line 2", "units"]),
    "a second header": (GOOD + GOOD, ["line 7"]),
    "units beside numbers": (column(*(f"{n} kg" for n in range(20))), ["'0 kg'", "factor(x)"]),
    "two currencies": (column("$1.50", "$2.25", "€7.00", "$9.10"), ["'€7.00'", "line 4"]),
    "a share among percentages": (column(*(f"{n}%" for n in range(20)), 0.5), ["'0.5'", "%"]),
    "an accountant's minus": (GOOD + "(3.5),1\n", ["(3.5)"]),
    "underscores": (GOOD + "1_000,1\n", ["1_000"]),
    "infinity": (GOOD + "inf,1\n", ["line 7", "finite"]),
    "a row too long": (GOOD + "8,15,3\n", ["line 7", "3 cells"]),
    "a first row too long": (GOOD.replace("1.5,2", "1,5,2"), ["line 2", "3 cells"]),
    "a row too long among trailing separators": (GOOD.replace("\n", ",\n") + "8,1,3\n", ["line 7"]),
    "a row cut short": (GOOD + "8", ["line 7", "1 cell"]),
    "an open quote": ('x,y,z\n1,2,a\n2,3,"b\n3,5,c\n4,4,d\n', ["quote", "line 3"]),
    "two stray quotes": ('x,y,z\n1,2,"a\n2,3,b\n3,5,"c\n4,4,d\n5,1,e\n', ["quote", "line 2"]),
    "a totals row with a label": (
        "id,x,y\na,1,2\nb,2,5\nc,4,4\nTotal,7,11\n",
        ["totals", "line 5"],
    ),
    "a totals row without one": (GOOD + "17.5,34\n", ["totals", "line 7"]),
    "a totals row on top": (GOOD.replace("y\n", "y\n17.5,34\n"), ["totals", "line 2"]),
    "an unsettled comma": (column('"1,650"', '"2,100"', 300), ["'1,650'", "line 2", "--decimal"]),
    "an unsettled point": ("x;y\n1.650;2\n2.100;3\n300;5\n", ["'1.650'", "--decimal"]),
    "both decimal marks": ("x;y\n1.5;2\n2,5;3\n3.5;5\n", ["'2,5'", "line 3"]),
    "case": (column("Drug", "drug", "none", "none"), ["'Drug' on line 2", "'drug' on line 3"]),
    "spacing": (column("New York", "New  York", "Rome"), ["spacing", "factor(x)"]),
    "day or month first": (column("01/02/2020", "03/04/2020"), ["line 2", "--date-format"]),
    "two date formats": (
        column("2020-01-02", "2020-01-03", "13/01/2020"),
        ["13/01/2020", "line 4"],
    ),
    "a date that is not": (column("2020-01-02", "2020-01-03", "2020-02-30"), ["2020-02-30"]),
    "no century": (column("31/12/68", "31/12/69", "31/12/70"), ["century"]),
    "a header twice": ("x,y,x\n1,2,3\n", ["'x' twice", "line 1"]),
    "no rows": ("x,y\n\n", ["no rows"]),
    "nothing": ("", ["empty"]),
    "only missing values": ("x,y\nNA,1\nNA,2\n", ["missing from x"]),
    "a workbook": (b"PK\x03\x04" + bytes(200), [".xlsx", "CSV"]),
    "gzip cut short": (gzip.compress(GOOD.encode())[:-9], ["gzip", "cut short"]),
    "UTF-16 without a BOM": (GOOD.encode("utf-16-le"), ["--encoding"]),
    "bytes of no encoding": (b"x,y\n\x81\x8d,1\n", ["line 2", "--encoding"]),
    "one endless line": ("x," * 3_000_000, ["longer than"]),
}


@pytest.mark.parametrize("name", BROKEN)
def test_the_message_names_the_cause(name):
    data, words = BROKEN[name]
    message = refusal('loocv - "y ~ x"', data)
    assert [word for word in words if word not in message] == []


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    assert "nowhere.csv" in refusal('cv nowhere.csv "y ~ x"')
    assert "directory" in refusal(["cv", tmp_path, "y ~ x"])


def test_a_gzip_bomb_is_refused():
    assert "unpacks to more than" in refusal('cv - "y ~ x"', gzip.compress(bytes(2**24)) * 20)


def test_factor_is_the_way_out_for_real_categories():
    for cells in (["Aa", "aa", "AA"], [1, 2, "3+"]):
        assert (
            answer('loocv - "y ~ factor(x)"', column(*cells * 3))["models"][0]["n_parameters"] == 3
        )


def test_a_category_called_total_is_not_a_totals_row():
    data = "k,y\nTotal,1\nPart,2\nTotal,4\nPart,3\nTotal,5\n"
    assert answer('loocv - "y ~ k"', data)["data"]["rows_used"] == 5
    firms = "firm,x,y\nBP,1,9\nShell,8,2\nEni,4,4\nTotal,2,3\n"
    assert answer('loocv - "y ~ x"', firms)["data"]["rows_used"] == 4


def test_a_wrong_separator_is_named():
    assert "--sep does not split" in refusal('loocv - "y ~ x" --sep tab', GOOD)


PIECES = [
    *",,,;\t|\"' \n\n\n\r.-",
    "x",
    "y",
    "1",
    "23",
    "4.5",
    "NA",
    "é",
    "\0",
    "1e999",
    "2020-01-02",
    "1/2/2020",
    "Q1",
]
FILES = st.one_of(
    st.binary(max_size=200),
    st.lists(st.sampled_from(PIECES), max_size=60).map("".join),
    st.lists(st.sampled_from(PIECES), max_size=12).map(lambda more: GOOD + "".join(more)),
    st.lists(st.lists(st.sampled_from(PIECES[12:]), max_size=2).map("".join), max_size=8).map(
        lambda cells: column(*cells)
    ),
)


@settings(max_examples=5 * settings().max_examples)
@given(
    FILES,
    st.sampled_from(
        ['loocv - "y ~ ."', 'lfo - "y ~ 1" --time x', 'bootstrap - --stat "mean(y)" -B 9']
    ),
)
def test_any_bytes_give_a_result_or_a_clear_error(data, command):
    outcome = cvboot(f"{command} --json", data)
    assert outcome.status == ("error" in outcome.documents[0])
