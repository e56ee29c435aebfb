"""The calendar's rule, on arrays."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.tseries.holiday import USFederalHolidayCalendar

from cvboot.data.calendar import find_calendar, mistyped
from cvboot.data.dates import keeps_local_clock

WORKING = pd.offsets.CustomBusinessDay(calendar=USFederalHolidayCalendar())
TRADING_DAYS = pd.date_range("2021-01-04", "2023-12-29", freq=WORKING)


def instants(times):
    return np.sort(np.asarray(pd.DatetimeIndex(times).tz_localize(None), "datetime64[us]"))


def holes(times):
    calendar = find_calendar(instants(times))
    return len(calendar) - len(times)


def sessions(days, first="09:30:00", count=7, period="1h"):
    clock = pd.timedelta_range(first, periods=count, freq=period)
    return pd.DatetimeIndex(np.add.outer(days.to_numpy(), clock.to_numpy()).ravel())


def week_of(weekdays, periods=200):
    return pd.bdate_range("2022-01-02", periods=periods, freq="C", weekmask=weekdays)


def in_utc(times, zone):
    return times.tz_localize(zone).tz_convert("UTC")


def currency_hours():
    hours = pd.date_range("2022-01-02 17:00", "2023-01-27 16:00", freq="h")
    return hours[(hours + pd.Timedelta(hours=7)).day_of_week < 5]


SESSIONS = {
    "hours": sessions(TRADING_DAYS),
    "minutes": sessions(TRADING_DAYS[:30], count=390, period="1min"),
    "two days": sessions(TRADING_DAYS[:2], count=390, period="1min"),
    "New York in UTC": in_utc(sessions(TRADING_DAYS), "America/New_York"),
    "Sydney in UTC": in_utc(sessions(TRADING_DAYS, "10:00:00"), "Australia/Sydney"),
    "a lunch break": sessions(TRADING_DAYS)[sessions(TRADING_DAYS).hour != 12],
    "night shifts": sessions(TRADING_DAYS, "22:00:00"),
    "every day": sessions(pd.date_range("2022-01-01", periods=40)),
    "around the clock on weekdays": currency_hours(),
    "the same in UTC": in_utc(currency_hours(), "America/New_York"),
}


@pytest.mark.parametrize("name", SESSIONS)
def test_closed_hours_are_no_steps_but_an_absent_open_one_is_a_hole(name):
    times = SESSIONS[name]
    assert holes(times) == 0
    assert holes(times.delete([100, 101, 200])) == 3


@pytest.mark.parametrize(
    "weekdays",
    ["Mon Tue Wed Thu Fri", "Sun Mon Tue Wed Thu", "Mon Tue Wed Thu Fri Sat", "Mon Wed Fri"],
)
def test_up_to_four_absent_days_are_holidays_where_a_weekend_is_closed(weekdays):
    days = week_of(weekdays)
    assert holes(days) == 0
    assert holes(days.delete([20, 50, 51, 52, 53])) == 0
    assert holes(days.delete(range(50, 55))) == 5
    assert holes(days.delete(range(50, 130))) == 80
    assert holes(sessions(days.delete(range(50, 55)))) == 35


def test_without_a_weekend_every_absent_day_is_a_hole():
    days = pd.date_range("2022-01-01", periods=200)
    assert holes(days.delete([20, 27, 50, 51])) == 4
    assert holes(sessions(days.delete([20]))) == 7


def test_a_stray_row_is_a_step_and_opens_nothing():
    saturdays = pd.date_range("2021-02-06", periods=10, freq="91D")
    assert holes(TRADING_DAYS.append(saturdays)) == 0
    strays = pd.to_datetime(["2021-01-04 06:10", "2021-02-02 20:30", "2021-03-06 11:07"])
    assert holes(SESSIONS["hours"].append(strays)) == 0
    assert holes(SESSIONS["hours"].delete(100).append(strays)) == 1


def test_a_schedule_may_change():
    later = pd.bdate_range("2023-01-02", periods=200)
    assert holes(week_of("Sun Mon Tue Wed Thu", 260).append(later)) == 0


@pytest.mark.parametrize("period", ["1min", "1h", "1D", "7D", "45D", "ME", "QS"])
@pytest.mark.parametrize("seed", range(3))
def test_rows_lost_at_random_are_all_holes(period, seed):
    times = pd.date_range("1900-01-01", periods=1200, freq=period)
    lost = np.random.default_rng(seed).choice(np.arange(1, 1199), 120, replace=False)
    assert holes(times.delete(lost)) == 120


def test_a_week_may_end_a_day_early():
    fridays = pd.date_range("2022-01-07", periods=50, freq="7D")
    assert holes(fridays.delete([14, 30]).append(pd.to_datetime(["2022-04-14"]))) == 1


@pytest.mark.parametrize(
    ("frequency", "count", "unit"),
    [("ME", 1, "M"), ("QS", 3, "M"), ("YE", 12, "M"), ("B", 1, "D"), ("45D", 45, "D")],
)
def test_the_period_is_known(frequency, count, unit):
    times = instants(pd.date_range("2000-01-01", periods=30, freq=frequency))
    assert find_calendar(times).period == np.timedelta64(count, unit)


@pytest.mark.parametrize("mean_gap", [5, 10, 40])
def test_scattered_days_keep_no_calendar(mean_gap):
    days = np.random.default_rng(0).geometric(1 / mean_gap, 300).cumsum()
    assert find_calendar(instants(pd.to_datetime(days, unit="D"))) is None


def test_a_long_outage_is_not_a_mistyped_time():
    times = np.append(np.arange(50.0), np.arange(500.0, 550))
    assert mistyped(times, find_calendar(times)) is None


@given(
    st.lists(st.sampled_from([1, 1, 1, 1, 2, 3, 17, 24, 65, 1000]), max_size=80),
    st.sampled_from(["s", "m", "h", "D", "W"]),
)
def test_steps_start_at_zero_and_rise(gaps, unit):
    times = np.datetime64("2020-01-01", "us") + np.cumsum([0, *gaps]) * np.timedelta64(1, unit)
    calendar = find_calendar(times)
    mistyped(times, calendar)
    if calendar:
        assert calendar.steps[0] == 0
        assert (np.diff(calendar.steps) > 0).all()


@pytest.mark.parametrize(("frequency", "is_local"), [("D", True), ("bh", True), ("h", False)])
def test_only_a_series_that_runs_through_the_night_is_read_in_utc(frequency, is_local):
    times = pd.date_range("2021-03-08", "2021-03-20", freq=frequency, tz="America/New_York")
    assert keeps_local_clock(instants(times), instants(times.tz_convert("UTC"))) == is_local
