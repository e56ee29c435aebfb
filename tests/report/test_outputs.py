"""Users' text stays text, numbers stay whole, and files are written whole or not at all."""

import csv
import io
import re
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvboot import run
from cvboot.report.layout import TableColumn
from cvboot.report.outputs import OutputFile
from cvboot.report.terminal import Page
from tests.support import (
    answer,
    ar_series,
    cvboot,
    mixed_data,
    predictions,
    refusal,
    replicates,
    warnings_of,
)

DATA = mixed_data()
NAMES = [
    "weight [kg]",
    "a:b:c",
    ":smile:",
    "[bold]x[/s]",
    "$x$",
    "$\\frac$",
    "=SUM(A1)",
    "\x1b[31mred",
]


@pytest.mark.parametrize("name", NAMES)
def test_names_and_categories_stay_text(name, tmp_path):
    data = DATA.replace({"arm": {"c": f"z{name}"}}).rename(columns={"x": name})
    shown = name.replace("\x1b", "\\x1b")
    files = ["--replicates", tmp_path / "r.csv", "--plot", tmp_path / "p.svg"]
    outcome = cvboot(["bootstrap", "-", f"y ~ `{name}` + arm", "-B", 200, *files], data)
    assert f"\n{shown}  " in outcome.out
    assert f"arm[z{shown}]" in outcome.out
    assert "\x1b" not in outcome.out + outcome.err
    header = next(csv.reader((tmp_path / "r.csv").read_text().splitlines()))
    assert header[1] == (f"'{name}" if name.startswith("=") else shown)
    assert f"<!-- {shown} -->" in (tmp_path / "p.svg").read_text()


def test_dollar_signs_in_a_title_are_not_mathematics(tmp_path):
    data = DATA.rename(columns={"y": "Sales ($)", "x": "Ads ($)"})
    cvboot(["cv", "-", "`Sales ($)` ~ `Ads ($)`", "--plot", tmp_path / "p.svg"], data)
    assert "<!-- `Sales ($)` ~ `Ads ($)` -->" in (tmp_path / "p.svg").read_text()


def test_labels_are_not_formulas_in_predictions():
    data = DATA.assign(arm=DATA.arm.map({"a": "=1+1", "b": "@x", "c": "-2"}))
    assert set(predictions('loocv - "y ~ x" --group arm', data).fold) == {"'=1+1", "'@x", "-2"}


def test_an_escape_code_in_an_error_is_spelled_out():
    assert "'\\x1b[2J'" in cvboot('cv - "y ~ x"', "x,y\n1,2\n2,3\n\x1b[2J,4\n").err


@pytest.mark.parametrize("width", [1, 20, 40, 60])
@pytest.mark.parametrize(
    "command", ['bootstrap - "y ~ x * arm" -B 200', 'cv - "y ~ x" "y ~ x * arm" -k 2 --per-fold']
)
def test_no_number_is_cut_in_a_narrow_terminal(command, width, monkeypatch):
    def numbers(columns):
        monkeypatch.setenv("COLUMNS", str(columns))
        text = cvboot(command, DATA.assign(y=DATA.y * 1e-7)).out
        # The histogram's axis has as many labels as fit.
        text = re.sub(r"└.*\n.*", "", text)
        return sorted(re.findall(r"-?\d\.\d+e-\d\d", text))

    assert numbers(width) == numbers(300) != []


def table_lines(width, *columns):
    text = io.StringIO()
    Page(text, width).table(columns)
    return text.getvalue().splitlines()[1:]


def test_a_table_pads_by_what_each_character_takes_on_screen():
    names, values = TableColumn("Name", ["温度計", "x"], True), TableColumn("SE", ["1.5", "-10.25"])
    assert table_lines(80, names, values) == [
        "Name        SE",
        "──────────────",
        "温度計     1.5",
        "x       -10.25",
    ]


def test_a_narrow_table_wraps_text_between_words_and_breaks_no_name():
    names, values = (
        TableColumn("Model", ["y ~ district[north] + x"], True),
        TableColumn("SE", ["1.5"]),
    )
    assert table_lines(10, names, values)[2:] == ["y ~              1.5", "district[north]", "+ x"]


def test_predictions_name_the_rows_of_the_file():
    data = ar_series().sample(frac=1, random_state=0).reset_index(drop=True)
    data.loc[3, "y"] = np.nan
    common = ["model", "row", "repeat", "fold", "observed", "predicted", "sd", "log_score"]
    for command, more in (("cv", []), ("lfo --time t", ["time", "horizon", "lower", "upper"])):
        found = predictions(f'{command} - "y ~ x"', data)
        assert list(found) == common + more
        assert found.observed.tolist() == pytest.approx(data.y[found.row - 1].tolist())


def test_by_writes_one_file_for_all_groups(tmp_path):
    cvboot(f'cv - "y ~ x" --by arm --predictions {tmp_path}/p.csv', DATA)
    found = pd.read_csv(tmp_path / "p.csv")
    assert found.sort_values("row").by.tolist() == DATA.arm.tolist()
    cvboot(f'bootstrap - "y ~ x" -B 50 --by arm --replicates {tmp_path}/r.csv', DATA)
    assert pd.read_csv(tmp_path / "r.csv").groupby(["by", "statistic"]).size().tolist() == [50] * 6


@pytest.mark.parametrize("options", ['"y ~ log(x)"', '"y ~ x" --by fold -k 15 --group site'])
def test_a_failed_run_leaves_an_existing_file_whole(options, tmp_path):
    (tmp_path / "p.csv").write_text("kept")
    assert cvboot(f"cv - {options} --predictions {tmp_path}/p.csv", DATA).status == 1
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"p.csv": "kept"}


def test_an_output_may_not_be_an_input(tmp_path):
    DATA.to_csv(path := tmp_path / "d.csv")
    (tmp_path / "link.csv").symlink_to(path)
    before = path.read_text()
    for target in (path, tmp_path / "link.csv"):
        assert "also an input" in refusal(["cv", path, "y ~ x", "--predictions", target], status=2)
    assert path.read_text() == before


def test_an_unwritable_path_is_named():
    assert "nowhere/p.csv" in refusal('cv - "y ~ x" --predictions nowhere/p.csv', DATA)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ('cv four_points.csv "y ~ x" --fold-column fold', ["Without fold 1", "Without fold 2"]),
        (
            'cv auto.csv "mpg ~ horsepower" --degree 1-4 --holdout 0.5 --repeats 3',
            ["Each repeat", "Degree"],
        ),
        (
            'cv cubic_train.csv "y ~ x" --degree 0-10 -k 4 --test cubic_test.csv',
            ["Test", "In-sample"],
        ),
        ('cv cubic_train.csv "y ~ ns(x, 3)" --test cubic_test.csv', ["Not held out"]),
        ('loocv auto.csv "mpg ~ weight" "mpg ~ weight + year"', ["mpg ~ weight + year"]),
        ('cv auto.csv "I(mpg > 23) ~ weight + year" --family binomial', ["Held-out prediction"]),
        ('lfo nile.csv "volume ~ year" --time year --degree 0-1', ["90% interval", "Degree"]),
        ('bootstrap auto.csv "mpg ~ weight" -B 500', ["weight"]),
        ('bootstrap auto.csv --stat "sd(mpg) * 0" -B 500', ["Estimate"]),
    ],
)
def test_each_kind_of_result_has_its_picture(command, words, tmp_path):
    assert cvboot(f"{command} --plot {tmp_path}/p.svg").status == 0
    drawn = (tmp_path / "p.svg").read_text()
    assert [word for word in words if f"<!-- {word} -->" not in drawn] == []


@pytest.mark.parametrize(("kind", "start"), [("png", b"\x89PNG"), ("PDF", b"%PDF")])
def test_the_file_name_decides_the_format(kind, start, tmp_path):
    cvboot(f'lfo nile.csv "volume ~ 1" --plot {tmp_path}/p.{kind}')
    assert Path(f"{tmp_path}/p.{kind}").read_bytes().startswith(start)


def test_without_matplotlib_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(run, "find_spec", lambda _: None)
    assert "pip install" in refusal('cv - "y ~ x" --plot p.png', DATA, status=2)


def test_a_draft_of_a_private_file_is_private(tmp_path):
    (path := tmp_path / "p.csv").touch(mode=0o640)
    with OutputFile(path) as output:
        assert [each.stat().st_mode & 0o077 for each in tmp_path.glob(".*")] == [0]
        output.keep()
    assert path.stat().st_mode & 0o777 == 0o640


def test_a_failed_replicate_of_a_lone_statistic_is_not_a_blank_line():
    found = replicates(
        "bootstrap - --stat 'mean(y[x > 1.5])' -B 300", DATA[:25].assign(x=[2, *[0] * 24])
    )
    assert len(found) == 300
    assert 60 < found.iloc[:, 0].isna().sum() < 160


def test_a_useless_formula_does_not_set_the_scale_of_the_best_one():
    data = DATA.assign(y=40 * DATA.x + 2 * DATA.w)
    assert (
        "MSE by degree, for y ~ x (o held" in cvboot('cv - "y ~ x" "y ~ z" --degree 1-3', data).out
    )


def test_without_plotext_the_result_is_still_printed(monkeypatch):
    monkeypatch.setitem(sys.modules, "plotext", None)
    outcome = cvboot('cv - "y ~ x" --degree 1-3', DATA)
    assert outcome.status == 0
    assert "could not be drawn" in outcome.out
    assert "Lowest MSE" in outcome.out


def test_a_figure_that_fails_costs_neither_the_result_nor_the_old_file(tmp_path):
    (tmp_path / "p.png").write_text("kept")
    with mock.patch("matplotlib.figure.Figure.savefig", side_effect=OverflowError):
        result = answer(f'cv - "y ~ x" --plot {tmp_path}/p.png', DATA)
    assert "no_picture" in warnings_of(result)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"p.png": "kept"}


@settings(max_examples=3 * settings().max_examples)
@given(
    st.sampled_from(["cv -k 3", "loocv", "lfo --horizon 2", "cv -k 2 --repeats 2 --per-fold"]),
    st.sampled_from(["mse", "rmse", "r2", "log-score", "mae"]),
    st.sampled_from(["'y ~ x'", "'y ~ x' 'y ~ z'", "'y ~ x' --by arm"]),
    st.sampled_from([0, 1e-12, 1e-3, 1, 1e3]),
    st.sampled_from([1e-140, 1e-9, 1, 1e9, 1e140]),
    st.integers(8, 40),
    st.integers(0, 99),
)
def test_any_result_can_be_shown(split, metric, formulas, noise, unit, rows, seed):
    data = mixed_data(seed, rows).assign(y=lambda d: unit * (d.x + noise * d.w))
    for command in (
        f"{split} - {formulas} --degree 0-5 --metric {metric}",
        "bootstrap - 'y ~ x' -B 50",
    ):
        outcome = cvboot(command, data)
        assert outcome.status != 0 or re.search(
            r"^(Lowest|Highest|Held-out|x:|\d+ groups)", outcome.out, re.M
        )
        assert "could not be drawn" not in outcome.out
        assert not re.search(r"\b(nan|inf)\b", outcome.out)
