"""Several columns as one: a time from its parts, and the combinations of labels."""

import re
from collections.abc import Callable, Sequence
from math import nan

import numpy as np

from cvboot.arrays import Bools, Floats, Instants, Times
from cvboot.data.categories import Categories, Column, number_label
from cvboot.data.dates import MONTH_NAMES, are_instants, compact_dates, from_parts
from cvboot.data.source import ColumnSource
from cvboot.errors import FileError, UsageError
from cvboot.phrases import quote

# With dots, 18.30.00 is a time of day, but 18.25 could be a number of hours.
_CLOCK = re.compile(r"(\d\d?)(?:(?::|\.(?=\d\d\.))(\d\d)(?:[:.](\d\d(?:\.\d+)?))?)? ?([ap]m)?")
_FORMS = "--time joins year,month or year,quarter or year,month,day or date,time."


def combinations(parts: Sequence[Categories]) -> Categories:
    """One level for each combination that some row has, named like a:b."""
    whole, *others = parts
    for part in others:
        width = len(part.levels)
        known = (whole.codes >= 0) & (part.codes >= 0)
        pairs = whole.codes[known].astype(np.int64) * width + part.codes[known]
        present, inverse = np.unique(pairs, return_inverse=True)
        codes = np.full(len(whole), -1)
        codes[known] = inverse
        levels = [f"{whole.levels[at // width]}:{part.levels[at % width]}" for at in present]
        whole = Categories(codes, levels)
    return whole


def read_times(source: ColumnSource, names: Sequence[str]) -> Times:
    """The times that these columns give together. NaN or NaT where one has no value."""
    first, *others = names
    column = source.typed(first)
    if isinstance(column, Categories):
        example = quote(column.levels[0]) if column.levels else "nothing"
        message = f"Column {quote(first)} holds neither numbers nor dates, but {example}."
        raise FileError("bad_date", message, "give its --date-format, such as %d/%m/%Y.")
    times: Times = column
    if not are_instants(times) and (dates := compact_dates(times)) is not None:
        times = dates
    if others and not are_instants(times):
        times, others = _dates(source, times, names[:3]), others[2:]
    if len(others) > 1:
        raise UsageError("usage", f"--time cannot join {quote(','.join(names))}.", _FORMS)
    return times + _times_of_day(source, others[0]) if others else times


def _dates(source: ColumnSource, years: Floats, names: Sequence[str]) -> Instants:
    """From a year, a month or quarter, and perhaps a day."""
    unreal = np.isnat(from_parts(years, 1)) & ~np.isnan(years)
    if not re.search(r"(?i)^y|year", names[0]):
        # Small numbers are more likely days or months, given in the wrong order.
        unreal |= years < 1000
    _refuse(source, names[0], unreal, "a year or a date", years)
    if len(names) == 2 and _holds_quarters(source, names[1]):
        months = 3 * _numbers(source, names[1], "a quarter", _quarter) - 2
    else:
        months = _numbers(source, names[1], "a month", _month)
    if len(names) == 2:
        return from_parts(years, months)
    days = _numbers(source, names[2], "a day", lambda text: _whole(text, 31))
    dates = from_parts(years, months, days)
    unreal = np.isnat(dates) & ~np.isnan(years + months + days)
    _refuse(source, names[2], unreal, "a day of its month", days)
    return dates


def _holds_quarters(source: ColumnSource, name: str) -> bool:
    """Where the values could be January to April, a name such as month says that they are."""
    levels = source.labels(name, True).levels
    if re.search(r"(?i)^q|quart|qtr", name) or any(re.match("(?i)q", each) for each in levels):
        return True
    return set(levels) <= set("1234") and not re.search(r"(?i)^m|month", name)


def _times_of_day(source: ColumnSource, name: str) -> Instants:
    levels = source.labels(name, True).levels
    # Past 24, whole numbers are hours and minutes: 930 and 1600.
    has_minutes = all(map(str.isdecimal, levels)) and any(int(each) >= 100 for each in levels)

    def seconds(text: str) -> float:
        return _seconds(f"{int(text) // 100}:{int(text) % 100:02}" if has_minutes else text)

    microseconds = 1e6 * _numbers(source, name, "a time of day", seconds)
    known = ~np.isnan(microseconds)
    lengths = np.where(known, microseconds.round(), 0).astype("timedelta64[us]")
    return np.where(known, lengths, np.timedelta64("NaT", "us"))


def _numbers(source: ColumnSource, name: str, noun: str, read: Callable[[str], float]) -> Floats:
    """`read` gives the number that a text stands for, and NaN if there is none."""
    labels = source.labels(name, True)
    values = np.array([*(read(level.lower()) for level in labels.levels), nan])[labels.codes]
    unread = np.isnan(values) & (labels.codes >= 0)
    _refuse(source, name, unread, noun, labels)
    return np.asarray(values)


def _refuse(source: ColumnSource, name: str, wrong: Bools, noun: str, column: Column) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        if isinstance(column, Categories):
            text = column.levels[column.codes[row]]
        else:
            text = number_label(float(column[row]))
        message = (
            f"Column {quote(name)} should give {noun}, but has {quote(text)} on "
            f"{source.locate(row)}."
        )
        raise FileError("bad_date", message, f"correct it. {_FORMS}")


def _whole(text: str, most: int) -> float:
    return int(text) if re.fullmatch(r"[0-9]{1,2}", text) and 1 <= int(text) <= most else nan


def _quarter(text: str) -> float:
    return _whole(re.sub(r"^q[a-z]* ?", "", text), 4)


def _month(text: str) -> float:
    for number, month in enumerate(MONTH_NAMES, 1):
        if len(text) >= 3 and month.startswith(text.removesuffix(".")):
            return number
    return _whole(text.removeprefix("m"), 12)


def _seconds(text: str) -> float:
    clock = _CLOCK.fullmatch(text)
    if not clock:
        return nan
    hours, minutes, seconds = (float(part or 0) for part in clock.groups()[:3])
    if hours > (12 if clock[4] else 24) or minutes >= 60 or seconds >= 60:
        return nan
    if clock[4]:
        hours = hours % 12 + (12 if clock[4] == "pm" else 0)
    return 3600 * hours + 60 * minutes + seconds
