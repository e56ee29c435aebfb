"""Put rows in time order, with a place for every step of their calendar."""

from dataclasses import dataclass, replace

import numpy as np

from cvboot import diagnostics, limits
from cvboot.arrays import Bools, Ints, Times
from cvboot.data.calendar import Calendar, find_calendar, mistyped
from cvboot.data.categories import number_label
from cvboot.data.cycles import find_cycle
from cvboot.data.dates import NO_TIME, are_instants
from cvboot.data.later_times import later_times
from cvboot.data.order import Order, hint_for_repeats
from cvboot.data.table import Panel, Table
from cvboot.errors import DataError
from cvboot.phrases import quote


@dataclass(frozen=True)
class Series:
    """A table with one row for each step in time; or, in groups, with each row's step."""

    table: Table
    time_column: str | None = None
    # Of each row of the table; NaN or NaT where the file has none.
    times: Times | None = None
    # None where each row is simply one step.
    calendar: Calendar | None = None

    def times_at(self, steps: Ints) -> Times:
        """Without a time column, the numbers of the rows."""
        return steps + 1.0 if self.times is None else self.times[steps]

    def first(self, count: int) -> "Series":
        """Its first steps. The calendar stays that of the whole."""
        if count == len(self.table):
            return self
        times = None if self.times is None else self.times[:count]
        return replace(self, table=self.table.arranged(np.arange(count)), times=times)

    def times_from(self, step: int, count: int) -> Times:
        """Of `count` steps after one that has a time: the file's own, or else the calendar's.

        Without a calendar, a step past the end has no time.
        """
        if self.times is None:
            return self.times_at(step + np.arange(count))
        times = np.full(count, NO_TIME if are_instants(self.times) else np.nan)
        own = self.times[step : step + count]
        times[: len(own)] = own
        is_known = ~np.isnan(self.times)
        unknown = np.isnan(times)
        for start in np.flatnonzero(unknown & ~np.append(False, unknown[:-1])).tolist():
            if self.calendar:
                past = self.times[: step + start][is_known[: step + start]]
                so_far = replace(self.calendar, steps=self.calendar.steps[: len(past)])
                later = later_times(past, so_far, count - start)
                times[start:] = np.where(unknown[start:], later, times[start:])
        return times

    def label(self, step: int) -> str:
        """What a message calls this step."""
        if self.times is None:
            return f"row {step + 1}"
        if not np.isnan(self.times[step]):
            return self.label_of(self.times[step])
        known = np.flatnonzero(~np.isnan(self.times[:step]))[-1]
        return f"step {step - known} after {self.label_of(self.times[known])}"

    def label_of(self, time: np.generic) -> str:
        """Of a time that may lie past the end. A series of months has no use for the day."""
        period = self.calendar.period if self.calendar else None
        if isinstance(period, np.timedelta64) and np.datetime_data(period.dtype)[0] == "M":
            return str(time.astype("datetime64[M]"))
        return time_label(time)

    def diagnostics(self, holes: Ints | None = None) -> list[diagnostics.Diagnostic]:
        """Warnings for the lack of a calendar, and for these steps without a usable row."""
        found = []
        if self.time_column and self.calendar is None:
            found.append(diagnostics.irregular_time(self.time_column))
        if holes is not None and len(holes):
            found.append(diagnostics.holes(len(holes), [self.label(step) for step in holes[:5]]))
        return found


def time_label(time: np.generic) -> str:
    """A time, as short as it can be written."""
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time, unit="auto"))
    return number_label(float(time.item()))


def in_time_order(table: Table, order: Order) -> Series:
    """One series is sorted, and its holes are rows. Several keep their places in the table."""
    table = replace(table, time=order.time)
    if order.group:
        return _in_groups(table, order, table.labels(order.group).codes)
    if order.time is None:
        return Series(table)
    times = _known_times(table, order.time, np.ones(len(table), bool))
    rows = np.argsort(times, kind="stable")
    ascending = times[rows]
    _refuse_repeats(table, order, times, rows, ascending[1:] == ascending[:-1])
    calendar = _calendar(table, order.time, ascending, rows)
    if calendar is None:
        return Series(table.arranged(rows), order.time, ascending)
    at_step = np.full(len(calendar), -1)
    at_step[calendar.steps] = np.arange(len(rows))
    table = replace(table, cycle=find_cycle(ascending, calendar))
    arranged = table.arranged(np.append(rows, -1)[at_step])
    with_blank = np.append(ascending, NO_TIME if are_instants(times) else np.nan)
    return Series(arranged, order.time, with_blank[at_step], calendar)


def _in_groups(table: Table, order: Order, groups: Ints) -> Series:
    if (groups < 0).all():
        message = f"Column {quote(order.group or '')} is empty on every row."
        raise DataError("no_rows", message, "choose another column.")
    if order.time is None:
        rows = np.argsort(groups, kind="stable")
        return Series(replace(table, panel=Panel(groups, _in_turn(groups, rows))))
    times = _known_times(table, order.time, groups >= 0)
    rows = np.lexsort([times, groups])[np.count_nonzero(groups < 0) :]
    distinct, first, ranks = np.unique(times[rows], return_index=True, return_inverse=True)
    follows = np.diff(groups[rows]) == 0
    _refuse_repeats(table, order, times, rows, follows & (np.diff(ranks) == 0))
    calendar = _calendar(table, order.time, distinct, rows[first])
    steps, cycle = _in_turn(groups, rows), find_cycle(distinct, calendar)
    if calendar and follows.any():
        # Groups may take turns, as weekly visits on different weekdays do.
        gaps = np.diff(calendar.steps[ranks])[follows]
        stride = np.gcd.reduce(gaps)
        if (gaps == stride).mean() >= 0.5:
            steps[rows] = calendar.steps[ranks] // stride
        else:
            calendar = None
    table = replace(table, panel=Panel(groups, steps), cycle=cycle)
    return Series(table, order.time, times, calendar)


def _in_turn(groups: Ints, rows: Ints) -> Ints:
    """Steps from 0 in each group, for `rows` that are sorted by group; 0 for any other row."""
    steps, ascending = np.zeros(len(groups), np.intp), groups[rows]
    steps[rows] = np.arange(len(rows)) - np.searchsorted(ascending, ascending)
    return steps


def _known_times(table: Table, column: str, needed: Bools) -> Times:
    times = table.times(column)
    unknown = ~np.isfinite(times) & needed
    if unknown.any():
        message = f"Column {quote(column)} has no time on {table.locate(int(unknown.argmax()))}."
        raise DataError("missing_time", message, "fill it in, or remove the row.")
    return times


def _refuse_repeats(table: Table, order: Order, times: Times, rows: Ints, repeats: Bools) -> None:
    """`repeats` tells for each of the sorted `rows` whether the next has its time."""
    if repeats.any():
        first, second = rows[repeats.argmax() :][:2].tolist()
        message = (
            f"The time {time_label(times[first])} is given twice in {quote(order.time or '')}: "
            f"on {table.locate(first)} and {table.locate(second)}."
        )
        hint = hint_for_repeats(table, order, times[rows[1:][repeats]])
        raise DataError("repeated_time", message, hint)


def _calendar(table: Table, column: str, times: Times, rows: Ints) -> Calendar | None:
    """Of distinct, ascending times, which these rows have."""
    calendar = find_calendar(times)
    stray = mistyped(times, calendar)
    if stray is not None:
        message = (
            f"The time {time_label(times[stray])} on {table.locate(int(rows[stray]))} is so far "
            f"from the others in {quote(column)} that most of the series would be holes."
        )
        raise DataError("mistyped_time", message, "correct it, or remove the row.")
    if calendar and len(calendar) > limits.SERIES_STEPS:
        message = f"The calendar of {quote(column)} has over {limits.SERIES_STEPS:,} steps."
        raise DataError("limit", message, "look for a mistyped time.")
    return calendar
