"""How dates are written, in one column or in several."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.support import answer, ar_series, estimates, predictions, refusal

N = 40
DAYS = pd.date_range("2021-08-20", periods=N)
MONTHS = pd.date_range("2015-01-01", periods=N, freq="MS")
QUARTERS = pd.date_range("2005-01-01", periods=N, freq="QS")
HOURS = pd.date_range("2021-08-20 06:30", periods=N, freq="h")
COMMAND = 'lfo - "y ~ 1" --time t'


def times_read(columns, options="--time t"):
    data = ar_series(n=N).drop(columns="t").assign(**columns).iloc[::-1]
    found = predictions(f'lfo - "y ~ 1" --ar 0 --min-train 5 {options}', data)
    return list(pd.to_datetime(found.time))


@pytest.mark.parametrize(
    ("times", "form"),
    [
        *((HOURS, form) for form in ("%Y%m%dT%H%M%S", "%Y%m%dT%H%MZ", "%Y%m%d %H:%M:%S")),
        *((HOURS, form) for form in ("%Y-%m-%d %H:%M:%S UTC", "%a, %d %b %Y %H:%M:%S GMT")),
        *((DAYS, form) for form in ("%d %b %y", "%d %B %y", "%d%b%Y", "%d%b%y", "%d/%b/%Y")),
        *((DAYS, form) for form in ("%b %d, %y", "%b. %d, %Y", "%Y-%b-%d", "%A, %B %d, %Y")),
        *((DAYS, form) for form in ("%Y-%m-%d 00:00:00+01", "%d/%m/%Y 23:00 -0500")),
        *((MONTHS, form) for form in ("%Y %b", "%Y %B", "%Y-%b", "%Y%b", "%b%Y", "%Y M%m")),
    ],
)
def test_a_form_of_date_is_read(times, form):
    assert times_read({"t": times.strftime(form).str.upper()}) == list(
        times[5:] + pd.Timedelta(hours=23 * ("23:00" in form))
    )


def test_september_may_have_four_letters():
    assert times_read({"t": DAYS.strftime("%d %b %Y").str.replace("Sep", "Sept")}) == list(DAYS[5:])


@pytest.mark.parametrize("word", ["today", "now"])
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y"])
@pytest.mark.parametrize("is_given", [False, True])
def test_today_is_not_a_date(word, form, is_given):
    data = ar_series(n=N).assign(t=[*DAYS.strftime(form)[:-1], word])
    assert f"'{word}' on line 41" in refusal(COMMAND + f" --date-format {form}" * is_given, data)


def test_a_word_that_starts_like_a_month_is_a_category():
    data = ar_series(n=N).assign(t=["Market 1", "Market 2"] * 20)
    assert "t[Market 2]" in answer('loocv - "y ~ t"', data)["models"][0]["parameters"]


@pytest.mark.parametrize("form", ["%d %b %y", "%m/%d/%y"])
def test_a_two_digit_year_in_the_future_is_ambiguous_and_the_hint_settles_it(form):
    years = pd.date_range("1920-12-31", periods=N, freq="YE")
    message = refusal(COMMAND, ar_series(n=N).assign(t=years.strftime(form)))
    assert "has no century" in message
    option = re.search(r"add (--date-format .*?) or", message)[1]
    assert times_read({"t": years.strftime(form)}, f"--time t {option}") == list(years[5:])


def test_two_digit_years_of_two_centuries_need_four_digits():
    years = pd.date_range("1965-12-31", periods=N, freq="YE").strftime("%d %b %y")
    assert "four digits" in refusal(COMMAND, ar_series(n=N).assign(t=years))


def test_hours_with_an_offset_are_in_utc_and_need_it_on_every_row():
    stamps = list(HOURS.strftime("%Y-%m-%d %H:%M+05:30"))
    expected = list(HOURS[5:] - pd.Timedelta(hours=5.5))
    assert times_read({"t": stamps}) == expected
    assert times_read({"t": stamps}, "--time t --date-format '%Y-%m-%d %H:%M%z'") == expected
    stamps[20] = stamps[20][:-6]
    assert "line 22 of standard input has no UTC offset" in refusal(
        COMMAND, ar_series(n=N).assign(t=stamps)
    )


def test_days_are_local_with_or_without_an_offset():
    stamps = [f"{day} 00:00{'+09' * (at % 2)}" for at, day in enumerate(DAYS.astype(str))]
    assert times_read({"t": stamps}) == list(DAYS[5:])


def test_trading_hours_keep_their_clock_when_it_changes():
    hours = pd.date_range("2021-03-10 09:00", periods=N, freq="bh", tz="America/New_York")
    assert times_read({"t": hours.astype(str)}) == list(hours.tz_localize(None)[5:])
    assert answer(COMMAND, ar_series(n=N).assign(t=hours))["warnings"] == []


@pytest.mark.parametrize(("times", "form"), [(MONTHS, "%Y%m"), (DAYS, "%Y%m%d")])
def test_the_time_column_is_the_same_date_in_the_formula(times, form):
    written, compact = (ar_series(n=N).assign(t=each) for each in (times, times.strftime(form)))
    command = 'lfo - "y ~ t" --time t'
    assert estimates(command, compact) == estimates(command, written)
    command = 'bootstrap - "y ~ t" --time t --method block -B 20 --at t='
    expected = answer(command + "2022-01-01", written)["statistics"][-1]["estimate"]
    for value in ("2022-01-01", pd.Timestamp("2022-01-01").strftime(form)):
        assert answer(command + value, compact)["statistics"][-1]["estimate"] == expected


def test_the_time_column_is_not_compared_with_a_compact_date():
    data = ar_series(n=N).assign(t=MONTHS.strftime("%Y%m"))
    assert "write '2015-06-01' for 201506" in refusal('lfo - "y ~ I(t > 201506)" --time t', data)
    assert answer("""lfo - "y ~ I(t > '2015-06-01')" --time t""", data)["models"][0]["n_scored"]


@pytest.mark.parametrize(
    ("times", "columns"),
    [
        (MONTHS, {"a": MONTHS.year, "b": MONTHS.month}),
        (MONTHS, {"a": MONTHS.year, "b": MONTHS.strftime("%b")}),
        (MONTHS, {"a": MONTHS.year, "b": MONTHS.strftime("%B")}),
        (MONTHS, {"a": MONTHS.year, "b": MONTHS.strftime("M%m")}),
        (QUARTERS, {"a": QUARTERS.year, "b": QUARTERS.quarter}),
        (QUARTERS, {"a": QUARTERS.year, "b": "Q" + QUARTERS.quarter.astype(str)}),
        (DAYS, {"a": DAYS.year, "b": DAYS.month, "c": DAYS.day}),
        (HOURS, {"a": HOURS.date, "b": HOURS.time}),
        (HOURS, {"a": HOURS.strftime("%d/%m/%Y"), "b": HOURS.strftime("%H.%M.%S")}),
        (HOURS, {"a": HOURS.strftime("%Y%m%d"), "b": HOURS.strftime("%H%M")}),
        (HOURS, {"a": HOURS.date, "b": HOURS.strftime("%I:%M %p")}),
        (HOURS.floor("h"), {"a": HOURS.year, "b": HOURS.month, "c": HOURS.day, "d": HOURS.hour}),
        (DAYS, {"a,b": DAYS}),
    ],
)
def test_columns_join_into_a_time(times, columns):
    assert times_read(columns, f"--time {','.join(columns)}") == list(times[5:])


def test_joined_columns_are_plain_in_the_formula_and_not_in_the_dot():
    data = ar_series(n=N).drop(columns="t").assign(year=MONTHS.year, month=MONTHS.month)
    assert estimates('lfo - "y ~ ." --time year,month', data) == estimates('lfo - "y ~ x"', data)
    command = 'lfo - "y ~ year + month"'
    assert estimates(f"{command} --time year,month", data) == estimates(command, data)


@pytest.mark.parametrize(
    ("column", "value", "says"),
    [
        ("month", 13, "a month, but has '13' on line 17"),
        ("day", 31, "a day of its month, but has '31' on line 17"),
        ("year", 2021.5, "a year or a date, but has '2021.5' on line 17"),
        ("day", np.nan, "no time on line 17"),
    ],
)
def test_a_wrong_part_of_a_time_is_refused_with_its_line(column, value, says):
    data = ar_series(n=N).assign(year=DAYS.year, month=DAYS.month, day=DAYS.day).astype(float)
    data.loc[15, column] = value
    assert says in refusal('lfo - "y ~ 1" --time year,month,day', data)


def test_the_year_comes_first():
    data = ar_series(n=N).assign(day=DAYS.day, month=DAYS.month)
    assert "should give a year" in refusal('lfo - "y ~ 1" --time day,month', data)
