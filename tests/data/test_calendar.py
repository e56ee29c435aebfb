import numpy as np
import pandas as pd
import pytest

from tests.support import answer, ar_series, estimates, predictions, refusal, warnings_of

N = 60
DAYS = pd.date_range("2020-01-20", periods=N)
MONTHS = pd.date_range("2015-01-31", periods=N, freq="ME")
QUARTERS = pd.period_range("1990Q1", periods=N, freq="Q")
HOURS = pd.date_range("2021-03-13", periods=N, freq="h")
CALENDARS = {
    "years": np.arange(N) + 1900,
    "decimal years": (1990 + np.arange(N) / 12).round(3),
    **{
        form: DAYS.strftime(form)
        for form in (
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%d/%m/%Y",
            "%m/%d/%Y",
            "%d.%m.%Y",
            "%d %b %Y",
            "%d-%b-%y",
            "%B %d, %Y",
            "%Y%m%d",
        )
    },
    **{
        f"month {form}": MONTHS.strftime(form)
        for form in ("%Y-%m", "%Y-%m-%d", "%b %Y", "%b-%y", "%m/%Y", "%Y%m")
    },
    **{form: QUARTERS.strftime(form) for form in ("%YQ%q", "%Y-Q%q", "Q%q %Y")},
    **{
        form: HOURS.strftime(form)
        for form in ("%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p")
    },
    "weeks": pd.date_range("2020-01-05", periods=N, freq="W").astype(str),
    "ISO weeks": pd.date_range("2020-01-06", periods=N, freq="7D").strftime("%G-W%V"),
    "45 days": pd.date_range("2010-01-01", periods=N, freq="45D").astype(str),
    "four weeks": pd.date_range("2010-01-01", periods=N, freq="28D").astype(str),
    "last working days": pd.date_range("2015-01-01", periods=N, freq="BME").astype(str),
    "third Fridays": pd.date_range("2015-01-01", periods=N, freq="WOM-3FRI").astype(str),
    "trading hours": pd.date_range("2023-01-02 09:00", periods=N, freq="bh").astype(str),
    "hours over a change of clocks": pd.date_range(
        "2021-03-13", periods=N, freq="h", tz="America/New_York"
    ).astype(str),
    "days over a change of clocks": pd.date_range(
        "2021-03-01", periods=N, tz="America/New_York"
    ).astype(str),
}
COMMAND = 'lfo - "y ~ 1" --time t'


@pytest.mark.parametrize("name", CALENDARS)
def test_a_calendar_is_sorted_and_its_absent_periods_are_holes(name):
    data = ar_series(n=N).assign(t=CALENDARS[name])
    whole = answer(COMMAND, data.sample(frac=1, random_state=0))
    assert whole["warnings"] == []
    assert [whole["models"][0]["estimate"]] == estimates('lfo - "y ~ 1"', data)
    holed = answer(COMMAND, data.drop([30, 31, 45]).sample(frac=1, random_state=0))
    assert "3 holes" in warnings_of(holed)["holes"]
    data.loc[[30, 31, 45], "y"] = np.nan
    assert [holed["models"][0]["estimate"]] == estimates('lfo - "y ~ 1"', data)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "Pacific/Auckland"])
def test_holidays_are_no_steps_but_a_missing_value_is_a_hole(zone):
    days = pd.bdate_range("2020-03-02", periods=N, tz=zone).astype(str).str.removesuffix(":00")
    data = ar_series(n=N).assign(t=days).drop([30, 31, 45])
    result = answer(COMMAND, data)
    assert result["warnings"] == []
    assert [result["models"][0]["estimate"]] == estimates('lfo - "y ~ 1"', data)
    data.loc[40, "y"] = np.nan
    assert "1 hole (2020-04-27)" in warnings_of(answer(COMMAND, data))["holes"]


@pytest.mark.parametrize(
    ("times", "typo"),
    [
        (np.arange(N), 6_000_000),
        (np.arange(N), 1e300),
        (np.arange(N) + 1900, 193),
        (DAYS.astype(str), "2202-02-19"),
        (MONTHS.strftime("%Y-%m"), "1917-07"),
        (CALENDARS["weeks"], "2030-08-02"),
        (CALENDARS["trading hours"], "2013-01-05 15:00:00"),
    ],
)
def test_one_mistyped_time_is_refused_with_its_line(times, typo):
    data = ar_series(n=N).assign(t=[*times[:30], typo, *times[31:]])
    assert "line 32 of standard input is so far" in refusal(COMMAND, data)


def test_a_series_does_not_close_up_over_a_hole():
    data = ar_series().drop([30, 31, 45])
    assert estimates(COMMAND, data) != pytest.approx(estimates('lfo - "y ~ 1"', data), rel=1e-4)


def test_without_a_regular_calendar_each_row_is_a_step():
    data = ar_series(n=N).assign(t=np.random.default_rng(0).exponential(size=N).cumsum())
    result = answer(COMMAND, data)
    assert "irregular_time" in warnings_of(result)
    assert [result["models"][0]["estimate"]] == estimates('lfo - "y ~ 1"', data)


def test_a_repeated_or_missing_time_is_refused_with_its_lines():
    data = ar_series().astype({"t": float})
    data.loc[9, "t"] = 1903
    assert "line 5 of standard input and line 11" in refusal(COMMAND, data)
    data.loc[9, "t"] = np.nan
    assert "line 11" in refusal(COMMAND, data)


def test_a_date_format_settles_day_or_month_first():
    data = ar_series(n=N).assign(t=MONTHS.strftime("01/%m/%Y"))
    assert "--date-format" in refusal(COMMAND, data)
    assert predictions(f"{COMMAND} --date-format %d/%m/%Y", data).time.iloc[-1] == "2019-12-01"


@pytest.mark.parametrize(
    ("form", "times"), [("%d%m%Y", DAYS), ("%Y%m%d%H", HOURS), ("%Y.%m", MONTHS)]
)
def test_a_date_format_applies_to_times_that_look_like_numbers(form, times):
    data = ar_series(n=N)
    expected = estimates(
        'lfo - "y ~ t" --time t', data.assign(t=times.strftime("%Y-%m") if "." in form else times)
    )
    command = f'lfo - "y ~ t" --time t --date-format {form}'
    assert estimates(command, data.assign(t=times.strftime(form))) == expected


def test_a_date_is_a_predictor_in_days():
    data = ar_series(n=N)
    by_number = estimates('loocv - "y ~ t" --degree 2', data)
    assert estimates('loocv - "y ~ t" --degree 2', data.assign(t=DAYS)) == pytest.approx(by_number)
