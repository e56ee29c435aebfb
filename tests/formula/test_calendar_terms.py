"""Calendar functions, season() and diff(), against the same columns made by pandas."""

import numpy as np
import pandas as pd
import pytest

import cvboot
from tests.support import answer, estimates, refusal


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    d = pd.Series(pd.date_range("1969-06-01", periods=600, freq="31h"))
    y, x = rng.normal(size=(2, len(d)))
    parts = {"m": d.dt.month, "wd": d.dt.day_of_week, "h": d.dt.hour, "yr": d.dt.year}
    columns = {"d": d, "y": y, "x": x, "compact": d.dt.strftime("%Y%m%d"), **parts}
    return pd.DataFrame(columns).assign(g=rng.integers(0, 8, len(d)), place=d.index % 7)


@pytest.mark.parametrize(
    ("term", "same"),
    [
        ("month(d) + year(d)", "factor(m) + yr"),
        ("weekday(d) + hour(d)", "factor(wd) + factor(h)"),
        ("month(compact)", "factor(m)"),
        ("x | month(d)", "x + factor(m)"),
        ("sin(2 * pi * hour(d) / 24) + ns(month(d), 3)", "sin(2 * pi * h / 24) + ns(m, 3)"),
        ("relevel(weekday(d), ref='Sun'):x", "factor(wd):x"),
        ("season(7)", "factor(place)"),
        ("diff(x) + diff(x, 3, 2)", "I(x - lag(x)) + I(x - 2 * lag(x, 3) + lag(x, 6))"),
    ],
)
def test_a_term_is_the_column_that_it_stands_for(data, term, same):
    (found,), (expected,) = (estimates(f'cv - "y ~ {each}"', data) for each in (term, same))
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("test", "same"),
    [
        ("month(d) == 12", "m == 12"),
        ("month(d) >= 'october'", "m >= 10"),
        ("month(d) %in% 6:8", "m in (6, 7, 8)"),
        ("weekday(d) %in% c('Sat', 'Sun')", "wd >= 5"),
        ("hour(d) < 6 & year(d) != 1970", "h < 6 and yr != 1970"),
    ],
)
def test_rows_are_chosen_by_their_dates(data, test, same):
    result = answer(["cv", "-", "y ~ x", "--where", test], data)
    assert result["data"]["rows_used"] == len(data.query(same))


def test_levels_are_in_calendar_order(data):
    names = list(answer("cv - 'y ~ weekday(d)'", data)["models"][0]["parameters"])
    assert names[1:] == [f"weekday(d)[{day}]" for day in ("Tue", "Wed", "Thu", "Fri", "Sat", "Sun")]


def test_a_point_may_be_a_date(data):
    result = answer("bootstrap - 'y ~ month(d)' --at d=2030-03-09 -B 50", data)
    assert result["statistics"][-1]["estimate"] == pytest.approx(data.y[data.m == 3].mean())


def test_differences_and_seasons_stay_within_groups(data):
    groups = data.groupby("g")
    made = data.assign(dx=groups.x.diff(), turn=groups.cumcount() % 3)
    found = estimates("cv - 'y ~ diff(x) + season(3)' --group g --folds 4", made)
    assert found == pytest.approx(
        estimates("cv - 'y ~ dx + factor(turn)' --group g --folds 4", made)
    )


@pytest.mark.parametrize(
    ("times", "last"),
    [
        (pd.date_range("2000-04-01", periods=40, freq="QS"), "Q4"),
        (2000 + np.arange(60).round(3) / 12, "Dec"),
        (pd.bdate_range("2024-01-03", periods=60), "Fri"),
        (pd.date_range("2024-01-01 05:00", periods=99, freq="h"), "23"),
    ],
)
@pytest.mark.parametrize("command", ["lfo - --last 2 --ar 0", "bootstrap - --method block -B 20"])
def test_season_follows_the_calendar(times, last, command):
    data = {"d": times, "y": np.random.default_rng(0).normal(size=len(times))}
    assert f"season()[{last}]" in str(answer(f"{command} 'y ~ season()' --time d", data))


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("cv - 'y ~ month(m)'", 1, "write factor(m)"),
        ("cv - 'y ~ season()'", 1, "season(12)"),
        ("lfo - 'y ~ season()' --time d", 1, "keep no cycle"),
        ("cv - 'y ~ x' --where 'weekday(d) == 6'", 2, "'Mon' to 'Sun'"),
        ("cv - 'y ~ x' --where 'month(d) == \"Dez\"'", 2, "'Jan' to 'Dec'"),
        ("bootstrap - 'y ~ x + season(4)' --at x=1", 2, "month(d)"),
    ],
)
def test_mistakes_are_named(data, command, status, words):
    assert words in refusal(command, data, status)


def test_a_test_file_goes_on_with_the_cycle_but_new_rows_are_refused(data, tmp_path):
    data[500:].to_csv(tmp_path / "later.csv", index=False)
    data[500:].drop(columns="y").to_csv(tmp_path / "new.csv", index=False)
    found, expected = (
        estimates(f"cv - 'y ~ {term}' --test {tmp_path}/later.csv", data[:500])
        for term in ("season(7)", "factor(place)")
    )
    assert found == pytest.approx(expected)
    options = f"--test {tmp_path}/new.csv --predictions {tmp_path}/out.csv"
    assert "New rows" in refusal(f"cv - 'y ~ x + season(7)' {options}", data[:500], 2)


@pytest.mark.parametrize("as_text", [True, False])
@pytest.mark.parametrize("terms", ["hour(t) + weekday(t)", "season() + weekday(t)"])
def test_stamps_that_are_held_in_utc_keep_their_local_hours(terms, as_text):
    times = pd.date_range("2024-03-10", periods=24 * 30, freq="h", tz="Europe/Berlin")
    noise = np.random.default_rng(0).normal(size=len(times))
    data = pd.DataFrame(
        {"t": times, "y": 50 * (times.hour == 0) + 20 * (times.day_of_week > 4) + noise}
    )
    data = data.astype({"t": str}) if as_text else data
    result = cvboot.lfo(data, f"y ~ {terms}", time="t", ar=0, last=300, horizon=2, metric="mse")
    assert result.to_dict()["models"][0]["estimate"] < 1.5
    # The series ends at midnight, so only the step before the first forecast was the peak.
    assert [step["mean"] for step in result.to_dict()["forecast"]] == pytest.approx([0, 0], abs=1)
    kept = cvboot.cv(data, "y ~ 1", where="t >= '2024-04-01'").to_dict()["data"]["rows_used"]
    assert kept == (times.month == 4).sum()
