"""The times that a calendar's schedule expects after a series ends."""

from typing import Any

import numpy as np

from cvboot.arrays import Bools, Instants, Ints, Times
from cvboot.data.calendar import Calendar
from cvboot.data.dates import DAY, are_instants, time_of_day

_WEEK = 7 * DAY
# A schedule may change, so only its last weeks count.
_RECENT = 10 * _WEEK
_WEEKS_TO_TELL = 4


def later_times(times: Times, calendar: Calendar, count: int) -> Times:
    """The next `count` steps after distinct, ascending `times`. Holidays cannot be foreseen."""
    period: Any = calendar.period
    ahead = np.arange(1, count + 1)
    if not are_instants(times):
        return np.asarray(times[-1] + period * ahead)
    if period.dtype == "timedelta64[M]":
        return _in_months(times, period * ahead)
    has_closures = (times[-1] - times[0]) / period > len(calendar) - 0.5
    if has_closures and period / DAY < 1.5:
        recent = times[np.searchsorted(times, times[-1] - _RECENT) :]
        return _when_open(recent, period / DAY > 0.75, count)
    return np.asarray(times[-1] + period * ahead)


def _in_months(times: Instants, later: Any) -> Instants:
    """On the same day of the month, or on its last day if that is where the series is."""
    recent = times[-12:].astype("datetime64[D]")
    starts = recent.astype("datetime64[M]")
    months = starts[-1] + later
    ends = (months + np.timedelta64(1, "M")).astype("datetime64[D]") - DAY
    if ((recent + DAY).astype("datetime64[M]") > starts).all():
        return np.asarray(ends + time_of_day(times[-1:]))
    days = np.minimum(months + (recent[-1] - starts[-1]), ends)
    return np.asarray(days + time_of_day(times[-1:]))


def _when_open(recent: Instants, is_daily: bool, count: int) -> Instants:
    """Repeat the week's usual stamps: every usual time of day on every usual weekday."""
    days = recent.astype("datetime64[D]")
    # Weeks are counted from the last day, so that weekday 0 is that day's.
    weekdays = (days - days[-1]) // DAY % 7
    clock = time_of_day(recent[-1:].repeat(len(recent)) if is_daily else recent)
    hours, hour_of_row = np.unique(clock, return_inverse=True)
    rows: Ints = np.zeros((7, len(hours)), np.intp)
    np.add.at(rows, (weekdays, hour_of_row), 1)
    if days[-1] - days[0] >= _WEEKS_TO_TELL * _WEEK:
        is_open = _is_usual(rows)
    else:
        is_unseen = -np.arange(7) % 7 > (days[-1] - days[0]) // DAY
        is_open = np.outer(_is_usual(rows.max(axis=1)) | is_unseen, _is_usual(rows.sum(axis=0)))
    week = (days[-1] + np.arange(7)[:, None] * DAY + hours)[is_open]
    stamps = (np.arange(count // len(week) + 2)[:, None] * _WEEK + week).ravel()
    return np.asarray(stamps[stamps > recent[-1]][:count])


def _is_usual(rows: Ints) -> Bools:
    """As for the calendar, a time that is nearly always empty is closed."""
    return np.asarray(4 * rows > rows.max())
