"""The calendar of a series is the schedule that its times keep. Pure functions of sorted times.

1. The period is the usual gap: so many months, or a fixed length.
2. Weekdays and times of day that are nearly always empty are closed. They are no steps, though a
   stray row there is one.
3. Where a weekend is closed, up to four absent working days in a row are holidays, and no steps.
4. Every other absent period is a hole.

The calendar is regular if at least half of the rows follow the one before by a single step.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cvboot import limits
from cvboot.arrays import Bools, Floats, Instants, Ints, Times
from cvboot.data.dates import DAY, are_instants

# How far a gap may be from whole periods. It admits rounded decimal years, the hour that daylight
# saving moves, and a week that ends a day early.
_SLACK = 0.15
_MONTH = np.timedelta64(1, "M")
_TICK = np.timedelta64(1, "us")
_MONTH_DAYS = 365.25 / 12
_MOST_HOLIDAYS = 4
# A time that is empty for this many days or weeks on end has left the schedule meanwhile, as a
# session's first hour does in UTC each winter.
_CHANGE_CYCLES = 10
_MOST_MISTYPED = 3


@dataclass(frozen=True)
class Calendar:
    """A regular calendar, and where some times lie in it."""

    # The length of a step: a number, a timedelta in months, or one of fixed length.
    period: float | np.timedelta64
    # Of each time, from 0. The steps between are holes.
    steps: Ints

    def __len__(self) -> int:
        return int(self.steps[-1]) + 1


def find_calendar(times: Times) -> Calendar | None:
    """The calendar of distinct, ascending times, or None if they keep no regular one."""
    if len(times) < 2:
        return Calendar(1.0, np.zeros(len(times), np.intp))
    if are_instants(times):
        forms = (_in_months, _in_fixed_periods, _in_days, _with_strays)
        found = next(filter(None, (form(times) for form in forms)), None)
    else:
        found = _in_periods(np.diff(times), 1.0)
    return found if found and (np.diff(found.steps) == 1).mean() >= 0.5 else None


def mistyped(times: Times, calendar: Calendar | None) -> int | None:
    """The position of a time so far from a regular series that most steps would be holes."""
    n = len(times)
    if n < 4 or (calendar and len(calendar) <= 2 * n):
        return None
    few = min(_MOST_MISTYPED, max(1, n // 10))
    for first in range(few + 1):
        for last in range(n - 1, n - 2 - few, -1):
            rest, span = times[first : last + 1], times[last] - times[first]
            before = first == 0 or times[first] - times[first - 1] > span
            after = last == n - 1 or times[last + 1] - times[last] > span
            if 2 < len(rest) < n and before and after and find_calendar(rest):
                return 0 if first else n - 1
    return None


def _usual(gaps: Floats | Ints) -> float:
    """The lower median, so always one of the gaps."""
    middle = (len(gaps) - 1) // 2
    return float(np.partition(gaps, middle)[middle])


def _in_periods(gaps: Floats, unit: Any) -> Calendar | None:
    """Count in the usual gap, if every gap, so many of `unit`, is a whole number of those."""
    with np.errstate(all="ignore"):
        period = _usual(gaps)
        if period % 1 or (gaps == period).mean() <= 0.5:
            period = float(gaps[np.abs(gaps / period - 1) < _SLACK].mean())
        whole = np.maximum((gaps / period).round(), 1)
        if not (np.abs(gaps / period - whole).max() < _SLACK and whole.sum() < 2**62):
            return None
    return Calendar(period * unit, np.append(0, np.cumsum(whole.astype(np.intp))))


def _in_months(times: Instants) -> Calendar | None:
    """For times at about one place in their months, which those 45 days apart are not."""
    days: Floats = np.diff(times) / DAY
    if days.min() < 20:
        return None
    months: Floats = np.diff(times.astype("datetime64[M]")) / _MONTH
    if np.abs(days / _MONTH_DAYS - months).max() > 1 / 3:
        return None
    return _in_periods(months, _MONTH)


def _in_fixed_periods(times: Instants) -> Calendar | None:
    found = _in_periods(np.diff(times) / _TICK, _TICK)
    if found is None:
        return None
    period: Any = found.period
    per_day = round(DAY / period)
    if abs(per_day * period / DAY - 1) > 0.01:
        return found
    start = (times[0] - times[0].astype("datetime64[D]")) // period
    return Calendar(period, _scheduled(found.steps + start, per_day))


def _in_days(times: Instants) -> Calendar | None:
    """For a few days of each week, or a daily series whose time of day varies."""
    days = times.astype("datetime64[D]").astype(np.intp)
    gaps = np.diff(days)
    if gaps.min() < 1 or _usual(gaps.astype(float)) > 5:
        return None
    return Calendar(DAY, _scheduled(days - days[0], 1))


def _with_strays(times: Instants) -> Calendar | None:
    """For a series of fixed periods but for a few rows between them, each of which is a step."""
    ticks = (times - times[0]) / _TICK
    places = ticks % _usual(np.diff(ticks))
    fits = places == _usual(places)
    # A row far beyond the others is no stray, but mistyped.
    are_few = 0.95 <= fits.mean() < 1 and ticks[-1] < 2 * np.ptp(ticks[fits])
    found = _in_fixed_periods(times[fits]) if are_few else None
    if found is None:
        return None
    last_fitting = np.append(-1, found.steps)[np.cumsum(fits)]
    return Calendar(found.period, last_fitting + np.cumsum(~fits))


def _scheduled(ticks: Ints, per_day: int) -> Ints:
    """The steps of times that are `ticks` periods after a midnight, without those when closed."""
    unscheduled = np.asarray(ticks - ticks[0])
    n_days = np.count_nonzero(np.diff(ticks // per_day)) + 1
    if unscheduled[-1] < len(ticks) or n_days < 2 or n_days * per_day > limits.SERIES_STEPS:
        return unscheduled
    if per_day > 1:
        # Days start when closed, so that a session which runs past midnight is one day.
        ticks = ticks + per_day - _closed(_grid(ticks, per_day)[1]).all(axis=0).argmax()
    days, filled, cells = _grid(ticks, per_day)
    is_step = _open_times(days, filled) | filled
    # Each day that has rows comes after those absent days that are steps.
    absent = _steps_of_absent_days(days, is_step.sum(axis=1))
    steps = np.cumsum(is_step)[cells] + absent[cells // per_day]
    return np.asarray(steps - steps[0])


def _grid(ticks: Ints, width: int) -> tuple[Ints, Bools, Ints]:
    """The cycles of `width` ticks that have rows, which of their ticks do, and each row's cell."""
    cycle, place = np.divmod(ticks, width)
    is_first = np.append(True, np.diff(cycle) > 0)
    cells = (np.cumsum(is_first) - 1) * width + place
    filled = np.zeros(np.count_nonzero(is_first) * width, bool)
    filled[cells] = True
    return cycle[is_first], filled.reshape(-1, width), cells


def _open_times(days: Ints, filled: Bools) -> Bools:
    """(days, times of day): what is closed neither on every day, nor on that weekday."""
    closed = _closed(filled)
    for weekday in range(7):
        alike = days % 7 == weekday
        if np.count_nonzero(alike) >= 4:
            closed[alike] |= _closed(filled[alike])
    return ~closed


def _steps_of_absent_days(days: Ints, steps_in_day: Ints) -> Ints:
    """For each of `days`, how many steps lie in the days before it that have no rows."""
    weeks, filled, _ = _grid(days, 7)
    closed = _closed(filled)
    every_day = np.arange(days[0], days[-1] + 1)
    # A week without rows has the schedule of the last one with some.
    week = np.searchsorted(weeks, every_day // 7, side="right") - 1
    is_due = ~closed[week, every_day % 7]
    is_due[days - days[0]] = False
    sizes = [steps_in_day[days % 7 == weekday] for weekday in range(7)]
    usual = np.array([_usual(each if len(each) else steps_in_day) for each in sizes], np.intp)
    absent_days = np.add.reduceat(is_due, days - days[0], dtype=np.intp)
    absent_steps = np.add.reduceat(is_due * usual[every_day % 7], days - days[0])
    has_weekend = np.isin(closed.sum(axis=1), (1, 2, 3, 4))[week[days - days[0]]]
    absent_steps[has_weekend & (absent_days <= _MOST_HOLIDAYS)] = 0
    return np.asarray(np.cumsum(absent_steps) - absent_steps)


def _closed(filled: Bools) -> Bools:
    """(cycles, places): where a place in the day or the week is nearly always empty."""
    # What lies before the first row or after the last was not seen to be empty.
    seen = np.ones_like(filled)
    seen[0, : filled[0].argmax()] = False
    seen[-1, filled.shape[1] - filled[-1, ::-1].argmax() :] = False
    looks = seen.sum(axis=0)
    rare = (5 * filled.sum(axis=0) <= looks) & (looks > 0)
    # A few looks cannot tell closed from absent, but for as much as a night or a weekend.
    if rare.mean() < 1 / 4:
        rare &= looks >= 4
    closed = rare | _in_long_runs(~filled)
    # Scattered rows leave much empty, but keep no schedule.
    is_kept = 2 * np.count_nonzero(filled & ~closed) > np.count_nonzero(seen & ~closed)
    return np.asarray(closed & is_kept)


def _in_long_runs(empty: Bools) -> Bools:
    """Down each column. A run that the first or last cycle cuts off need be only half as long."""
    length, half = _CHANGE_CYCLES, _CHANGE_CYCLES // 2
    if len(empty) < length:
        return np.zeros_like(empty)
    padded = np.pad(empty, ((half, half), (0, 0)), constant_values=True)
    count = len(padded) - length + 1
    starts = padded[:count].copy()
    for shift in range(1, length):
        starts &= padded[shift : shift + count]
    within = np.zeros_like(padded)
    for shift in range(length):
        within[shift : shift + count] |= starts
    return within[half:-half]
