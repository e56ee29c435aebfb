"""What a cell means: missing, a number, or a level."""

import re
import shlex

import numpy as np
import pyarrow as pa
import pytest

from cvboot.data.categories import sorted_levels
from cvboot.data.csv.options import CsvOptions
from cvboot.data.csv.stand_ins import find_stand_ins
from cvboot.data.csv.text import TextColumn
from tests.data.reading import column, complaint, read, source_of, values
from tests.support import answer, refusal

USUAL = [20, 19.3, 18.8, 20.1, 20.6, 21.5]


@pytest.mark.parametrize("marker", ["NA", "#N/A", "NULL", "\\N", "NaN", "?", ".", ""])
def test_a_bare_marker_is_missing_among_words(marker):
    source = source_of(column("a", marker, "b"), "x")
    assert values(source.typed("x")) == ["a", None, "b"]
    assert source.missing_markers("x") == [marker]


MARKED = {
    "beside a code": (column("EU", "NA", "?"), ["EU", "NA", None]),
    "beside NO": (column("YES", "NA", "NO"), ["YES", None, "NO"]),
    "None": (column("Some", "None"), ["Some", "None"]),
    "quoted by R": (column('"a"', '"NA"', '"?"'), ["a", "NA", "?"]),
    "quoted and bare": (column('"ZA"', '"NA"', "NA"), ["ZA", "NA", None]),
    "bare among quoted codes": (column('"NY"', "NA", '"CA"'), ["NY", None, "CA"]),
    "quoted, with a cell of two lines": (column('"a\nb"', '"NA"', "NA"), ["a\nb", "NA", None]),
    "quoted, by write.table": ('"x"\n"1" "NA"\n"2" NA\n"3" "a"\n', ["NA", None, "a"]),
    "every cell quoted": ('"x","y"\n"a","1"\n"NA","2"\n', ["a", None]),
    "every cell quoted, with a code": ('"x","y"\n"EU","1"\n"NA","2"\n', ["EU", "NA"]),
    "missing numbers quoted": ('"x","y"\n"a",1\n"NA",2\n"b","NA"\n', ["a", None, "b"]),
}


@pytest.mark.parametrize("name", MARKED)
def test_quotes_and_codes_tell_a_word_from_a_marker(name):
    data, expected = MARKED[name]
    assert read(data) == expected


def test_a_declared_marker_is_missing_even_in_quotes():
    assert read(column('"EU"', '"NA"'), na=["NA"]) == ["EU", None]


@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [(["EU", "NA"], ["NA"], ["NA"]), (["a", "NA"], ["EU", "NA"], ["EU", None])],
)
def test_a_test_file_follows_the_training_file(train, test, expected):
    first, second = (source_of(column(*cells), "x", labels=["x"]) for cells in (train, test))
    first.labels("x", as_factor=True)
    assert values(second.labels("x", as_factor=True, like=first)) == expected
    assert values(second.typed("x", like=first)) == expected


def test_the_markers_of_a_column_of_numbers_are_known():
    source = source_of(column(1, "?", 2, "", "NA", "-99.0"), "x", "id", na=["-99"])
    assert source.missing_markers("x") == ["", "-99", "?", "NA"]
    assert source.missing_markers("id") == []


@pytest.mark.parametrize(
    ("extra", "found"),
    [
        ([-9999], [-9999]),
        ([999, np.nan], [999]),
        ([-9.99], [-9.99]),
        ([-200, -200], [-200]),
        ([-9999, -999, 99.9], [-9999, -999, 99.9]),
        ([-7, -7, -8, -8, -9, -9], [-9, -8, -7]),
        ([-200], []),
        ([500, 500], []),
        ([99, 60], []),
        ([999, 998], []),
        ([-np.inf, -np.inf], []),
    ],
)
def test_stand_ins_are_far_nines_or_far_repeated_negatives(extra, found):
    assert find_stand_ins(np.array([*USUAL, *extra], float)) == found


@pytest.mark.parametrize("honest", [[1, 2, 3, 4, 99], [0, 1, 2, 3, 4, 9], [-1, -1, 1], [np.nan]])
def test_few_values_and_a_lone_nine_raise_no_doubt(honest):
    assert find_stand_ins(np.array(honest, float)) == []


def test_any_na_settles_a_stand_in():
    data = column(*USUAL, "-9999.0")
    assert "-9999 on line 8" in complaint(data, "x")
    assert read(data, na=[""])[-1] == -9999
    assert np.isnan(read(data, na=["-9999"])[-1])


def test_a_label_or_an_unused_column_has_no_stand_ins():
    data = column(*[1, 2, 3, 4, 5, 99] * 3)
    for formula in ("id ~ factor(x)", "id ~ . - x"):
        assert answer(["loocv", "-", formula], data)["data"]["rows_used"] == 18


def test_a_test_file_is_judged_with_the_training_values():
    train = source_of(column(*USUAL), "x")
    with pytest.raises(Exception, match="-9999 on line 2"):
        source_of(column(-9999), "x").typed("x", like=train)
    wide = source_of(column(0, 50, 120), "x")
    assert source_of(column(*USUAL, 99), "x").typed("x", like=wide)[-1] == 99


@pytest.mark.parametrize(
    ("cells", "expected", "symbol"),
    [
        (["2.1%", "-3%", "4 %"], [2.1, -3, 4], "%"),
        (["$5", "-$5", "$-6", '"$1,234.50"'], [5, -5, -6, 1234.5], "$"),
        (["5 €", '"1.234,5\u00a0€"'], [5, 1234.5], "€"),
        (["R$ 5", "R$ 7"], [5, 7], "R$"),
    ],
)
def test_a_shared_symbol_is_set_aside_with_a_note(cells, expected, symbol):
    source = source_of(column(*cells), "x")
    assert values(source.typed("x")) == expected
    assert source.notes() == [f"Read x as written, without its {symbol}."]


@pytest.mark.parametrize("levels", [["$", "$$"], ["5%", "10%", "control"], ["0-5%", "5-9%"]])
def test_levels_with_a_symbol_stay_levels(levels):
    assert read(column(*levels * 3)) == levels * 3


@pytest.mark.parametrize(
    "cells",
    [
        [958, 987, "1.012", "1.046"],
        [958, 987, "1.000"],
        [5, 120, 958, "12.500", "45.301"],
        [*range(700, 999), "1.012"],
        ["$958", "$987", "$1.012"],
    ],
)
def test_points_that_may_be_thousands_are_ambiguous(cells):
    assert "--decimal" in complaint(column(*cells), "x")
    assert read(column(*cells), decimal=",")[-1] >= 1000
    assert read(column(*cells), decimal=".")[-1] < 100


@pytest.mark.parametrize(
    "cells",
    [
        [1.012, 1.046, 958.123],
        [1, 2, 1.125, 2.375],
        [0, "1.250", "3.100"],
        [100, 100, 33.333, 7.143],
        [512, 498.125, 730.001],
        [958, 987, 1.012, 1.5],
        [958, 987, 1.012, 0.046],
    ],
)
def test_honest_decimals_are_read(cells):
    assert read(column(*cells)) == [float(cell) for cell in cells]


def test_levels_are_in_the_order_of_r():
    # As sort() gives them in R 4.2, collating for en_US.
    levels = ["_a", "-a", "<5", ">5", "10", "9", "a", "A", "a b", "a_b", "a-b", "ab", "Æble", "b"]
    levels += ["cote", "coté", "côte", "échec", "Échec", "egal", "élève", "Øl", "succès", "Zoo"]
    assert sorted_levels(reversed(levels)) == levels
    assert source_of(column("succès", "échec"), "x").typed("x").levels == ["échec", "succès"]


def test_strings_from_elsewhere_are_typed_alike():
    def typed(*cells):
        return TextColumn("x", pa.chunked_array([cells]), CsvOptions(), str).typed()

    assert values(typed("b", None, "é")) == ["b", None, "é"]
    assert values(typed("1,234.5", "2")) == [1234.5, 2]


@pytest.mark.parametrize(
    "strays", [["not asked"], ["it's"], ["-"], ["--", "#DIV/0!"], [-9999, 999], ["*"]]
)
def test_the_na_hint_can_be_followed(strays):
    command, data = ["loocv", "-", "id ~ x"], column(*USUAL, *strays)
    options = re.search(r"(--na .*?)(, or use|; if)", refusal(command, data))[1]
    assert answer([*command, *shlex.split(options)], data)["data"]["rows_used"] == len(USUAL)


@pytest.mark.parametrize("terms", ["`Urban Pop`", "."])
@pytest.mark.parametrize("levels", [[1, 2, "3+"], ["a", "A"], [f"{n} kg" for n in range(12)]])
def test_the_factor_hint_can_be_followed(levels, terms):
    data = column(*levels * 3).replace("x", "Urban Pop")
    message = refusal(["loocv", "-", f"id ~ {terms}"], data)
    term = re.search(r"(\. - `Urban Pop` \+ )?factor\(`Urban Pop`\)", message)[0]
    assert answer(["loocv", "-", f"id ~ {term}"], data)["models"][0]["n_parameters"] == len(levels)
