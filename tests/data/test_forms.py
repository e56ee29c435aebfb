"""A file as people save it gives the same result as the clean one."""

import gzip
import unicodedata

import pytest

from tests.support import answer, cvboot, estimates, refusal

ROWS = [
    ("1250.5", "2.1", "Zürich"),
    ("2250.25", "3.9", "New York"),
    ("3000", "6.2", "Zürich"),
    ("4500.5", "8.8", "New York"),
    ("5750.75", "12.1", "Zürich"),
    ("7000", "-13.5", "New York"),
    ("950", "1.5", "Zürich"),
]
HEADER = ("x", "y", "city")
COMMAND = 'loocv - "y ~ ."'


def table(sep=",", cell=str, end="\n", header=HEADER, number=str):
    rows = [header, *((number(x), number(y), city) for x, y, city in ROWS)]
    return "".join(sep.join(map(cell, row)) + end for row in rows)


def grouped(text, thousands, decimal):
    return f"{float(text):,}".translate({ord(","): thousands, ord("."): decimal})


def numbered(first, quote=""):
    head, *rows = CLEAN.splitlines()
    return "\n".join([first + head, *(f"{quote}{n}{quote},{row}" for n, row in enumerate(rows, 1))])


def quoted(text):
    return f'"{text}"'


CLEAN = table()
FORMS = {
    "semicolons and decimal commas": table(";", number=lambda x: x.replace(".", ",")),
    "semicolons and decimal points": table(";"),
    "tabs": table("\t"),
    "bars": table("|"),
    "spaces, as write.table": table(" ", quoted),
    "aligned with spaces": table("", lambda x: f"{quoted(x) if ' ' in x else x:>12}"),
    "UTF-8 with a BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": table("\t", end="\r\n").encode("utf-16"),
    "UTF-16, big end first": b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ü", unicodedata.normalize("NFD", "ü"), 2),
    "CRLF": table(end="\r\n"),
    "CR": table(end="\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip of UTF-16": gzip.compress(CLEAN.encode("utf-16")),
    "quoted": table(cell=quoted),
    "padded": table(" , "),
    "quoted and padded": table(" , ", quoted),
    "a title": "Survey of y and x\n\n" + CLEAN,
    "a title from a spreadsheet": "Survey,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nRows,7\n\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + table(";"),
    "empty rows": CLEAN.replace("York\n", "York\n\n,,\n  \n") + ",,\n\n",
    "trailing separators": table(end=",\n"),
    "trailing separators on data rows": table(end=",,\n").replace(",,", "", 1),
    "trailing separators on some rows": CLEAN.replace("York", "York,"),
    "pandas' index": numbered(","),
    "pandas' index, saved twice": numbered("Unnamed: 0,"),
    "R's row names": numbered('"",', '"'),
    "R's row names without a header cell": numbered("", '"'),
    "thousands commas": table(number=lambda x: quoted(grouped(x, ",", "."))),
    "thousands points": table(";", number=lambda x: grouped(x, ".", ",")),
    "thousands spaces": table(";", number=lambda x: grouped(x, "\u00a0", ",")),
    "thousands apostrophes": table(number=lambda x: grouped(x, "'", ".")),
    "exponents": table(number=lambda x: f"{float(x):E}"),
    "a typographic minus": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_saved_form_gives_the_clean_result(name):
    assert answer(COMMAND, FORMS[name]) == answer(COMMAND, CLEAN)


@pytest.mark.parametrize("name", ["gzip", "UTF-16", "CRLF"])
def test_a_path_reads_as_standard_input_does(name, tmp_path):
    path = tmp_path / "données [1].CSV"
    path.write_bytes(FORMS[name] if isinstance(FORMS[name], bytes) else FORMS[name].encode())
    assert answer(["loocv", path, "y ~ ."]) == answer(COMMAND, CLEAN)


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("größe", "größe"),
        ("温度", "log(温度)"),
        ("Sepal.Length", "log(Sepal.Length)"),
        ("my col", "log(`my col`)"),
        ("lambda", "log(lambda)"),
        ("µg", "log(µg)"),
        ("m²", "log(m²)"),
        ("log", "log(log)"),
        ("Intercept", "Intercept"),
        ("1", "`1`"),
        ("WEIGHT", "weight"),
    ],
)
def test_any_name_can_be_used(name, written):
    plain = "log(x)" if written.startswith("log(") else "x"
    renamed = table(header=(name, "y", "city"))
    assert estimates(["loocv", "-", f"y ~ {written}"], renamed) == estimates(
        ["loocv", "-", f"y ~ {plain}"], CLEAN
    )


@pytest.mark.parametrize("marker", ["", "NA", "n/a", "NaN", "?", ".", "#N/A", "NULL", " NA "])
def test_a_missing_marker_drops_its_row(marker):
    result = answer(COMMAND, f"{CLEAN}{marker},4,Zürich\n")
    assert result["data"] == {
        "rows_read": 8,
        "rows_used": 7,
        "rows_dropped": 1,
        "rows_unscored": 0,
        "rows_excluded": 0,
    }
    assert result["models"] == answer(COMMAND, CLEAN)["models"]


@pytest.mark.parametrize("cell", ["-999", "-999.0", "unknown"])
def test_more_missing_markers_can_be_declared(cell):
    command = f"{COMMAND} --na -999 --na unknown"
    assert estimates(command, f"{CLEAN}{cell},4,Zürich\n") == estimates(COMMAND, CLEAN)


@pytest.mark.parametrize(
    "junk", ['5" nail', '"two\nlines, here"', "8.O", "\0", '"big" car', "=1/0"]
)
def test_junk_in_an_unused_column_does_no_harm(junk):
    spoiled = CLEAN.replace("New York", junk, 1)
    assert answer('loocv - "y ~ x"', spoiled) == answer('loocv - "y ~ x"', CLEAN)


def test_a_column_removed_from_the_dot_is_not_typed():
    spoiled = CLEAN.replace("3000", "3OOO")
    assert estimates('loocv - "y ~ . - x"', spoiled) == estimates('loocv - "y ~ city"', CLEAN)


@pytest.mark.parametrize(
    "data", ["x\n1.5\n2.25\n3\n", "x\n1,5\n2,25\n3\n\n", "Title\n\nx\n1.5\n2.25\n3"]
)
def test_a_file_of_one_column_is_read(data):
    result = answer('bootstrap - --stat "sum(x)" -B 200', data)
    assert (result["statistics"][0]["estimate"], result["data"]["rows_read"]) == (6.75, 3)


def test_an_empty_line_in_one_column_is_a_missing_value():
    assert answer('bootstrap - --stat "sum(x)"', "x\n1\n\n2\n3\n")["data"]["rows_dropped"] == 1


@pytest.mark.parametrize(
    ("data", "options", "total"),
    [
        ('x,y\n"1,650",2.5\n"2,100",3\n', "", 3750),
        ("x;y\n1,650;2,5\n2,100;3\n", "", 3.75),
        ("x;y\n1.650;2,5\n2.100;3\n", "", 3750),
        ("x,y\n1.650,2\n2.100,3\n", "", 3.75),
        ("x;y\n1,650;2\n2,100;3\n", "--decimal ,", 3.75),
        ("x;y\n1,650;2\n2,100;3\n", "--decimal .", 3750),
    ],
)
def test_the_rest_of_the_file_or_an_option_settles_a_mark(data, options, total):
    result = answer(f'bootstrap - --stat "sum(x)" -B 200 {options}', data)
    assert result["statistics"][0]["estimate"] == pytest.approx(total)


def test_logical_values_may_be_in_any_case():
    data = "f\nTRUE\nfalse\nTrue\ntrue\nNA\n"
    assert answer('bootstrap - --stat "mean(f)"', data)["statistics"][0]["estimate"] == 0.75


def test_long_identifiers_keep_every_digit():
    rows = [f"9007199254740992{n % 3},{n},{n * n % 7}" for n in range(12)]
    result = answer('loocv - "y ~ x" --group id --per-fold', "id,x,y\n" + "\n".join(rows))
    assert len(result["models"][0]["folds"]) == 3
    as_factor = answer('loocv - "y ~ factor(id)"', "id,x,y\n" + "\n".join(rows))
    assert as_factor["models"][0]["n_parameters"] == 3


def test_the_training_file_settles_the_types_of_the_test_file(tmp_path):
    train = "y,g,day\n" + "".join(
        f"{n % 5},{'NA' if n % 2 else 'EU'},{n + 9}/01/2020\n" for n in range(12)
    )
    found = []
    for day in ("02/01/2020", "2020-01-02"):
        (tmp_path / "t.csv").write_text(f"y,g,day\n3,NA,{day}\n")
        found += estimates(["cv", "-", "y ~ .", "--test", tmp_path / "t.csv"], train)
    assert found[0] == found[1]


def test_what_only_shows_deep_in_a_large_file_is_still_seen(tmp_path):
    path, body = tmp_path / "large.csv", "x,y,g\n" + "1.5,2,a\n2.5,7,b\n3.5,5,a\n" * 60_000
    path.write_bytes(f'{body}"1,234.5",3,é\n,,\n7,3,é\n'.encode("cp1252"))
    result = answer(["bootstrap", path, "--stat", "max(x[g == 'é'])", "-B", 20])
    assert (result["statistics"][0]["estimate"], result["data"]["rows_read"]) == (1234.5, 180_002)
    path.write_text(f"{body}oops,3,a\n")
    assert "'oops' on line 180002" in refusal(["cv", path, "y ~ x"])


def test_the_options_override_detection():
    data = table("~").encode("cp850")
    assert "Zürich" in cvboot(f"{COMMAND} --sep ~ --encoding cp850", data).out
