"""Put rows in time order, with a place for every period of a regular calendar."""

from dataclasses import dataclass

import numpy as np

from cvboot import diagnostics, limits
from cvboot.arrays import Floats, Ints
from cvboot.data.categories import number_label
from cvboot.data.dates import Instants, compact_dates
from cvboot.data.table import Table
from cvboot.errors import DataError
from cvboot.phrases import quote

_DAY = np.timedelta64(1, "D")


@dataclass(frozen=True)
class Series:
    """A table with one row for each step in time."""

    table: Table
    time_column: str | None = None
    # Of each step; NaN or NaT where the file has no row.
    times: Floats | Instants | None = None
    is_regular: bool = True

    def times_at(self, steps: Ints) -> Floats | Instants:
        return steps + 1.0 if self.times is None else self.times[steps]

    def label(self, step: int) -> str:
        if self.times is None:
            return f"row {step + 1}"
        known = np.flatnonzero(~np.isnan(self.times[: step + 1]))[-1]
        time = time_label(self.times[known])
        return time if known == step else f"step {step - known} after {time}"

    def diagnostics(self, holes: Ints) -> list[diagnostics.Diagnostic]:
        found = [] if self.is_regular else [diagnostics.irregular_time(self.time_column or "")]
        if len(holes):
            found.append(diagnostics.holes(len(holes), [self.label(step) for step in holes[:5]]))
        return found


def time_label(time: np.generic) -> str:
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time, unit="auto"))
    return number_label(float(time.item()))


def in_time_order(table: Table, column: str | None) -> Series:
    if column is None:
        return Series(table)
    times = table.times(column)
    order = _sorted_rows(table, column, times)
    times = times[order]
    steps = _regular_steps(_clock(times))
    if steps is None:
        return Series(table.arranged(order), column, times, is_regular=False)
    if steps[-1] >= limits.SERIES_STEPS:
        message = f"The calendar of {quote(column)} has over {limits.SERIES_STEPS:,} steps."
        raise DataError("limit", message, "look for a mistyped time.")
    at_step = np.full(int(steps[-1]) + 1, -1)
    at_step[steps.astype(np.intp)] = np.arange(len(order))
    blank = np.array(["NaT" if times.dtype.kind == "M" else "nan"], times.dtype)
    arranged = table.arranged(np.append(order, -1)[at_step])
    return Series(arranged, column, np.append(times, blank)[at_step])


def _sorted_rows(table: Table, column: str, times: Floats | Instants) -> Ints:
    unknown = ~np.isfinite(times)
    if unknown.any():
        message = f"Column {quote(column)} has no time on {table.locate(int(unknown.argmax()))}."
        raise DataError("missing_time", message, "fill it in, or remove the row.")
    order = np.argsort(times, kind="stable")
    repeats = np.flatnonzero(times[order[1:]] == times[order[:-1]])
    if len(repeats):
        first, second = (int(row) for row in order[repeats[0] : repeats[0] + 2])
        message = (
            f"The time {time_label(times[first])} is given twice in {quote(column)}: on "
            f"{table.locate(first)} and {table.locate(second)}."
        )
        raise DataError("repeated_time", message, "remove one, or separate the series with --by.")
    return order


def _clock(times: Floats | Instants) -> Floats:
    """Sorted times as numbers, in a unit that makes their calendar's periods equally long."""
    instants = times if times.dtype.kind == "M" else compact_dates(times)
    if instants is None or len(times) < 2:
        return times.astype(float)
    shortest = np.diff(instants).min() / _DAY
    months = instants.astype("datetime64[M]").astype(np.int64)
    days = instants.astype("datetime64[D]")
    # Weeks and four-week periods are counted in days, though they may also fall in distinct months.
    in_weeks = len(days) > 5 and (np.diff(days).astype(np.int64) % 7 == 0).all()
    if shortest >= 25 and not in_weeks and (np.diff(months) > 0).all():
        return months.astype(float)
    if 0.5 < shortest < 1.5 and (np.diff(days) > 0 * _DAY).all() and np.is_busday(days).all():
        return np.asarray(np.busday_count(days[0], days), dtype=float)
    return np.asarray((instants - instants[0]) / _DAY)


def _regular_steps(clock: Floats) -> Floats | None:
    """Each time's step from the first, if most gaps are one period and the rest whole periods."""
    gaps = np.diff(clock)
    if not len(gaps):
        return np.zeros(1)
    # The slack admits rounded decimal years and the hour that daylight saving moves.
    single = gaps < 1.15 * gaps.min()
    with np.errstate(all="ignore"):
        periods = gaps / gaps[single].mean()
        if single.mean() < 0.5 or not np.abs(periods - periods.round()).max() < 0.12:
            return None
    return np.append(0, np.cumsum(periods.round()))
