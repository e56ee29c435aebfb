"""The order of rows, lags within groups, and the account of what is dropped."""

import re

import numpy as np
import pandas as pd
import pytest

from cvboot.data.csv.source import CsvSource
from tests.support import SAMPLES, answer, ar_series, cvboot, estimates, refusal, warnings_of

N = 48
MONTHS = pd.date_range("2015-01-01", periods=N, freq="MS")
FIRMS = pd.read_csv(SAMPLES / "grunfeld.csv")
PANEL = 'bootstrap - "invest ~ lag(value)" -B 20 --group firm --time year'


def coefficients(command, data):
    return [each["estimate"] for each in answer(command, data)["statistics"]]


def advice(message):
    """The options that a hint gives."""
    return re.search(r"(?:add|use) (--time .*?)(?:, or put.*|\.)$", message)[1]


def report(command, data=b""):
    lines = cvboot(command, data).out.splitlines()
    assert max(map(len, lines)) <= 80
    return " ".join(lines)


def test_a_lag_stays_within_its_group():
    command = 'loocv - "invest ~ lag(value)" --group firm'
    for data in (FIRMS, FIRMS.sort_values("year")):
        assert estimates(command, data) == pytest.approx([14910.8947327], rel=1e-10)
    assert "209 rows of standard input (11 have no lag)" in report(command, FIRMS)


def test_a_lag_in_a_group_counts_steps_of_the_calendar():
    data = FIRMS.drop([5, 30, 31]).sample(frac=1, random_state=0)
    pairs = data.merge(data.assign(year=data.year + 1), on=["firm", "year"], suffixes=("", "_lag"))
    slope, intercept = np.polyfit(pairs.value_lag, pairs.invest, 1)
    assert coefficients(PANEL, data) == pytest.approx([intercept, slope])
    command = 'bootstrap - --stat "cor(value, lag(value))" -B 20 --group firm --time year'
    assert coefficients(command, data) == pytest.approx([pairs.value.corr(pairs.value_lag)])


def test_groups_may_take_turns_or_keep_no_calendar():
    expected, firm = coefficients(PANEL, FIRMS), FIRMS.firm.factorize()[0]
    in_turns = FIRMS.assign(year=FIRMS.year * 11 + firm)
    assert coefficients(PANEL, in_turns) == pytest.approx(expected)
    scattered = FIRMS.assign(year=FIRMS.year + np.random.default_rng(0).random(len(FIRMS)))
    assert coefficients(PANEL, scattered) == pytest.approx(expected)
    assert "irregular_time" in warnings_of(answer(PANEL, scattered))


def test_an_empty_group_column_is_named():
    assert "'firm' is empty" in refusal(PANEL, FIRMS.assign(firm=None))


def test_the_bootstrap_takes_a_time_only_for_a_series():
    assert "no effect" in refusal(PANEL.replace("lag(value)", "value"), FIRMS, status=2)


@pytest.mark.parametrize(("options", "lost"), [("", 1), ("-k 3 --group firm", 11)])
def test_a_lag_does_not_run_into_the_test_file(tmp_path, options, lost):
    FIRMS[FIRMS.year >= 1950].to_csv(tmp_path / "test.csv", index=False)
    command = f'cv - "invest ~ lag(value)" --test {tmp_path}/test.csv {options}'
    result = answer(command, FIRMS[FIRMS.year < 1950])
    assert result["test_data"]["rows_dropped"] == result["test_rows_without_lag"] == lost


def test_a_value_that_a_lag_cannot_use_is_named_from_its_own_group():
    data = FIRMS.sort_values("year", kind="stable").reset_index(drop=True)
    data.loc[0, "value"] = -7
    assert "value is -7" in refusal('loocv - "invest ~ log(lag(value))" --group firm', data)


@pytest.mark.parametrize("option", ["--group", "--stratify", "--fold-column"])
def test_two_columns_stand_for_their_combinations(option):
    data = ar_series(n=N).drop(columns="t")
    data = data.assign(a=np.arange(N) % 3, b=np.where(np.arange(N) % 4 < 2, "u", "v"))
    joined = data.assign(**{"a:b": data.a.astype(str) + ":" + data.b}).drop(columns=["a", "b"])
    command = f'cv - "y ~ {"x" if option == "--stratify" else "."}" {option} a:b'
    command += " -k 3" * (option != "--fold-column")
    assert estimates(command, data) == estimates(command, joined)


def test_by_runs_once_for_each_combination():
    data = ar_series(n=N).assign(a=np.arange(N) % 2, b=np.repeat(["u", "v"], 24))
    documents = cvboot('loocv - "y ~ ." --by b:a --json', data).documents
    assert [each["by"] for each in documents] == ["u:0", "u:1", "v:0", "v:1"]
    assert list(documents[0]["models"][0]["parameters"])[:3] == ["Intercept", "t", "x"]
    assert "no column 'c'" in refusal('loocv - "y ~ x" --by b:c', data)


@pytest.mark.parametrize(
    "command",
    [
        'lfo - "y ~ x"',
        'bootstrap - "y ~ x" -B 20 --ar 1',
        'bootstrap - --stat "mean(y)" -B 20 --method block',
        'bootstrap - --stat "cor(y, lag(y))" -B 20',
    ],
)
@pytest.mark.parametrize(
    "times", [MONTHS, MONTHS.strftime("%d %b %y"), MONTHS.strftime("%Y%m"), range(1950, 1950 + N)]
)
def test_a_series_that_runs_backwards_is_refused_and_the_hint_works(command, times):
    data = ar_series(n=N).assign(t=times).rename(columns={"t": "the date"})
    message = refusal(command, data.iloc[::-1])
    assert "'the date' run backwards, first on line 3" in message
    # Only --time gives a calendar, and with it a last season.
    ordered = answer(f"{command} {advice(message)}", data.iloc[::-1]) | {"last_season": None}
    assert ordered == answer(command, data) | {"last_season": None}


def test_backward_dates_are_found_in_the_formula_or_an_unnamed_first_column():
    data = ar_series(n=N).assign(t=MONTHS).iloc[::-1]
    assert "add --time t," in refusal('lfo - "y ~ t"', data[["y", "t"]])
    assert "the first column run" in refusal('lfo - "y ~ x"', data.to_csv(index=False)[1:])
    message = refusal('loocv - "y ~ lag(x)"', data)
    assert "sort the file" in message
    assert "--time" not in message
    assert answer('loocv - "y ~ t"', data)["warnings"] == []


def test_shuffled_dates_are_refused_and_stacked_series_get_a_warning():
    data = ar_series(n=N).assign(t=MONTHS)
    assert "backwards" in refusal('lfo - "y ~ x"', data.sample(frac=1, random_state=0))
    stacked = pd.concat([data.assign(g="a"), data.assign(g="b")])
    assert "line 50" in warnings_of(answer('lfo - "y ~ x"', stacked))["dates_out_of_order"]
    assert answer('loocv - "y ~ lag(x)" --group g', stacked)["warnings"] == []
    outcome = cvboot('lfo - "y ~ x" --by g', stacked)
    assert (outcome.status, outcome.err) == (0, "")


def test_order_is_judged_within_each_group():
    data = FIRMS[["year", "firm", "invest", "value"]].sort_values(["firm", "year"]).iloc[::-1]
    assert "backwards" in refusal('loocv - "invest ~ lag(value)" --group firm', data)


@pytest.mark.parametrize(
    "first",
    [
        [*MONTHS.astype(str)[:-3], "soon", "2019-02-30", "\udcff"],
        MONTHS.strftime("01/%m/%Y"),
        pd.date_range("1920-12-31", periods=N, freq="YE").strftime("%d %b %y"),
        pd.date_range("1960-12-31", periods=N, freq="YE").strftime("%d %b %y"),
        np.random.default_rng(0).integers(1900, 2000, N),
        np.arange(N)[::-1],
    ],
)
def test_a_first_column_that_is_no_backward_date_does_no_harm(first):
    data = ar_series(n=N)
    lines = (f"{cell},{y}\n" for cell, y in zip(["t", *first], ["y", *data.y], strict=True))
    text = "".join(lines).encode(errors="surrogateescape")
    assert answer('lfo - "y ~ 1"', text) == answer('lfo - "y ~ 1"', data)


def monthly(**more):
    return ar_series(n=N).assign(t=MONTHS.year, Month=MONTHS.strftime("%b"), **more)


@pytest.mark.parametrize(
    ("command", "data", "expected"),
    [
        ('lfo - "invest ~ 1" --time year', FIRMS, "--time year --by firm"),
        (PANEL.replace(" --group firm", ""), FIRMS, "--time year --group firm"),
        ('lfo - "y ~ 1" --time t', monthly(), "--time t,Month"),
        (
            'lfo - "y ~ 1" --time t',
            pd.concat([monthly(**{"shop id": shop}) for shop in (1, 2)]),
            "--time t,Month --by 'shop id'",
        ),
        (
            'lfo - "y ~ 1" --time t',
            ar_series(n=N).assign(t=MONTHS[:2].repeat(24), hour=np.arange(N) % 24),
            "--time t,hour",
        ),
    ],
)
def test_the_hint_for_a_repeated_time_works(command, data, expected):
    assert advice(refusal(command, data)) == expected
    assert cvboot(f"{command.split(' --time')[0]} {expected}", data).status == 0


def test_a_time_repeated_by_mistake_or_by_the_clocks_is_told_so():
    command = 'lfo - "y ~ 1" --time t'
    data = ar_series().iloc[[*range(80), 7]].assign(half=np.arange(81) // 41)
    assert "remove one of the two" in refusal(command, data)
    hours = pd.date_range("2021-11-06", periods=N, freq="h", tz="America/New_York")
    assert "UTC offsets" in refusal(command, ar_series(n=N).assign(t=hours.tz_localize(None)))


def test_dropped_rows_are_told_by_column_and_marker(monkeypatch):
    monkeypatch.setattr(
        CsvSource, "missing_markers", lambda _, name: {"x": ["?", ""]}.get(name, [])
    )
    data = ar_series(n=N).assign(g=np.arange(N) // 12.0)
    data.loc[[5, 6], "x"] = data.loc[[6], "g"] = data.loc[[20], "g"] = np.nan
    data.loc[30, "x"] = np.nan
    command = 'loocv - "y ~ x + lag(t)" --group g'
    result = answer(command, data)
    assert result["dropped"] == [
        {"column": "x", "markers": ["?", ""], "rows": 3},
        {"column": "g", "markers": [], "rows": 2},
    ]
    assert (result["data"]["rows_dropped"], result["rows_without_lag"]) == (8, 4)
    told = "(4 dropped: x is '?' or empty in 3, g is missing in 2; 4 have no lag)"
    assert told in report(command, data)
    assert "(3 dropped: x is '?' or empty)" in report('loocv - "y ~ x"', data)


def test_counting_does_not_refuse_what_factor_allows():
    data = ar_series(n=N).assign(g=["a", "A", None] * 16)
    assert answer('loocv - "y ~ factor(g)"', data)["dropped"][0]["rows"] == 16


def test_an_absent_period_is_not_a_dropped_row():
    result = answer('lfo - "y ~ lag(y)" --time t', ar_series().drop([30, 31]))
    assert (result["data"]["rows_read"], result["data"]["rows_dropped"]) == (78, 2)
    assert (result["dropped"], result["rows_without_lag"]) == ([], 2)


@pytest.mark.parametrize(
    "command",
    [
        'loocv grunfeld.csv "invest ~ value"',
        'loocv grunfeld.csv "invest ~ value" --by firm',
        'bootstrap grunfeld.csv "invest ~ value" -B 20',
        'cv auto_train.csv "mpg ~ weight" --test auto_test.csv',
    ],
)
def test_the_notes_of_each_file_are_shown_once(monkeypatch, command):
    monkeypatch.setattr(CsvSource, "notes", lambda sheet: [f"A note on {sheet.name}."])
    names = re.findall(r"\w+\.csv", command)
    assert re.findall(r"A note on (\S+)\.", report(command)) == names
    assert cvboot(f"{command} --json").documents[0]["notes"] == [f"A note on {names[0]}."]
