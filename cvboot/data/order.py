"""What orders a run's rows, and what to advise when they are in no order that can be used."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from cvboot import diagnostics
from cvboot.arrays import Ints, Times
from cvboot.data.calendar import find_calendar
from cvboot.data.categories import Categories
from cvboot.data.dates import HOUR, are_instants, compact_dates
from cvboot.data.table import Table
from cvboot.errors import CvbootError, DataError
from cvboot.phrases import as_argument, quote

# The names of columns that may divide a year, a month and a day.
_PARTS_OF_YEAR = r"(?i)m|mo|mon|mnth|.*month.*|q|qtr|.*quarter.*|period"
_PARTS_OF_MONTH = r"(?i)d|day|day.?of.?month"
_PARTS_OF_DAY = r"(?i)h|hr|.*hour.*|.*time.*"


@dataclass(frozen=True)
class Order:
    """The options that order the rows and part them into series, as the user gave them."""

    time: str | None = None
    # Lags stay within each of its values.
    group: str | None = None
    by: str | None = None
    # What the command allows, so that a hint can be followed.
    takes_time: bool = True
    takes_group: bool = False


def check_file_order(
    table: Table, order: Order, columns: Iterable[str]
) -> list[diagnostics.Diagnostic]:
    """For a series taken in the order of its file: refuse one whose dates run backwards.

    The dates are in these `columns`, or in the file's first. Years and numbers such as 202401
    count only if they keep a calendar. Dates that now and then go back, but repeat or keep no
    calendar, may not be the series' time at all, so they get a warning.
    """
    if order.time:
        return []
    files = table.in_test_file()
    groups = np.zeros(len(table), np.intp) if table.panel is None else table.panel.groups
    keys = np.where(groups < 0, -1, 2 * groups + files)
    found = []
    for name, times in _dated_columns(table, columns):
        rows = np.flatnonzero((keys >= 0) & np.isfinite(times))
        rows = rows[np.argsort(keys[rows], kind="stable")]
        follows, values = np.diff(keys[rows]) == 0, times[rows]
        back, on = follows & (values[1:] < values[:-1]), follows & (values[1:] > values[:-1])
        if not back.any():
            continue
        is_reversed = back.sum() > 3 * on.sum()
        is_distinct = not _repeats(keys[rows], values)
        is_regular = find_calendar(np.unique(values)) is not None
        column = f"column {quote(name)}" if name else "the first column"
        place = table.locate(int(rows[back.argmax() + 1]))
        if are_instants(times) and not (is_reversed or (is_distinct and is_regular)):
            found.append(diagnostics.dates_out_of_order(column, place))
        elif are_instants(times) or (is_reversed and is_regular and back.sum() > 1):
            message = f"The dates in {column} run backwards, first on {place}."
            raise DataError("backwards_time", message, _hint_for_order(table, order, name))
    return found[:1]


def _dated_columns(table: Table, names: Iterable[str]) -> Iterator[tuple[str, Times]]:
    """Those of the named columns, and the first, that hold dates or what may be years."""
    names = tuple(names)
    columns = table.remembered(("may be dates", names), lambda: _unlabelled_columns(table, names))
    for name, whole in columns.items():
        times = whole if table.rows is None else whole[table.rows]
        if are_instants(times):
            yield name, times
        elif not (times[:100] < 1500).any():
            if (dates := compact_dates(times)) is not None:
                yield name, dates
            elif not ((times < 1500) | (times >= 2200)).any():
                yield name, times


def _unlabelled_columns(table: Table, names: Iterable[str]) -> dict[str, Times]:
    """On every row of the sources: the named columns, and the first, unless they hold labels."""
    columns = {name: [table.typed(name, at) for at in range(len(table.sources))] for name in names}
    firsts = [unused.first_times for unused in table.unused]
    if first := next(filter(None, firsts), None):
        blank = np.full(1, None, first[1].dtype)
        parts = [
            own[1] if own and own[1].dtype == blank.dtype else blank.repeat(source.n_rows)
            for own, source in zip(firsts, table.sources, strict=True)
        ]
        columns.setdefault(first[0], list(parts))
    found = {}
    for name, typed in columns.items():
        arrays = [each for each in typed if not isinstance(each, Categories)]
        if len(arrays) == len(typed) and len({each.dtype for each in arrays}) == 1:
            found[name] = np.concatenate(arrays) if len(arrays) > 1 else arrays[0]
    return found


def _hint_for_order(table: Table, order: Order, name: str) -> str:
    if not order.takes_time:
        return "sort the file with the oldest row first, as lag() takes the row before."
    if not name:
        return "name that column in the header and give it to --time, or put the oldest row first."
    options = _options_that_order(table, replace(order, time=name))
    return f"add {options or f'--time {as_argument(name)}'}, or put the oldest row first."


def hint_for_repeats(table: Table, order: Order, repeated: Times) -> str:
    """What to do about the `repeated` times of a table."""
    if 10 * len(repeated) <= len(table):
        if are_instants(repeated):
            hours = (repeated - repeated.astype("datetime64[D]")) / HOUR
            if ((hours >= 1) & (hours < 4)).all():
                return "remove one; or if the clocks went back, write the times with UTC offsets."
        return "correct or remove one of the two rows."
    if options := _options_that_order(table, order):
        return f"to tell the rows apart, use {options}."
    option = "--group" if order.takes_group else "--by"
    return f"keep one row for each time, or name the column that parts the series in {option}."


def _options_that_order(table: Table, order: Order) -> str | None:
    """A --time, and if need be a --by or --group, under which no time is given twice."""
    source = table.unused[0].all_columns if table.unused else table.sources[0]
    if source is None or order.time is None:
        return None
    whole = Table((source,), table.rows)
    with suppress(CvbootError):
        keys = whole.labels(order.group).codes if order.group else np.zeros(len(whole), np.intp)
        finer = list(_finer_times(whole, order.time))
        for time in finer:
            if not _repeats(keys, whole.times(time)):
                return f"--time {as_argument(time)}"
        option, given = ("--group", order.group) if order.takes_group else ("--by", order.by)
        for time in finer:
            if name := _parting_column(whole, keys, whole.times(time)):
                parted = f"{given}:{name}" if given else name
                return f"--time {as_argument(time)} {option} {as_argument(parted)}"
    return None


def _finer_times(table: Table, time: str) -> Iterator[str]:
    """The time, and then its joins with the columns whose names say that they divide it."""
    patterns = [_PARTS_OF_DAY]
    if not are_instants(table.times(table.parts(time, ",")[0])):
        patterns = [_PARTS_OF_YEAR, _PARTS_OF_MONTH, _PARTS_OF_DAY]
    yield time
    for pattern in patterns[len(table.parts(time, ",")) - 1 :]:
        used = table.parts(time, ",")
        names = (name for name in table.names if name not in used and re.fullmatch(pattern, name))
        joins = (f"{time},{name}" for name in names)
        finer = next((join for join in joins if _is_readable(table, join)), None)
        if finer is None:
            return
        time = finer
        yield time


def _is_readable(table: Table, time: str) -> bool:
    with suppress(CvbootError):
        return bool(np.isfinite(table.times(time)).all())
    return False


def _parting_column(table: Table, keys: Ints, times: Times) -> str | None:
    """Of the columns that part the rows into series without repeats, that with fewest values."""
    sizes = {}
    for name in table.names:
        with suppress(CvbootError):
            labels = table.labels(name).compact()
            size, is_whole = len(labels.levels), (labels.codes >= 0).all()
            if is_whole and 3 * size <= len(table):
                parted = np.where(keys < 0, -1, keys * size + labels.codes)
                if not _repeats(parted, times):
                    sizes[name] = size
    return min(sizes, key=lambda name: sizes[name], default=None)


def _repeats(keys: Ints, times: Times) -> bool:
    """Whether a time is given twice under one key. The key -1 is no series."""
    rows = np.lexsort([times, keys])
    keys, times = keys[rows], times[rows]
    return bool(((keys[1:] == keys[:-1]) & (times[1:] == times[:-1]) & (keys[1:] >= 0)).any())
