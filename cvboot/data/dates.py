"""Instants in time, and the numbers that stand for them."""

from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Floats, Instants, Ints, Times

NO_TIME = np.datetime64("NaT", "us")
# Marks the format of a column whose stamps were moved to UTC.
IN_UTC = " in UTC"
HOUR = np.timedelta64(1, "h")
DAY = np.timedelta64(1, "D")
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
# As levels.
MONTHS = tuple(name[:3].title() for name in MONTH_NAMES)
WEEKDAYS = tuple(name[:3].title() for name in WEEKDAY_NAMES)
# Further from 1970, microseconds overflow.
_MOST_DAYS = 1e8
# No shorter pause counts as a night.
_NIGHT_HOURS = 8


def are_instants(times: Times) -> bool:
    """Whether these times are dates, and not plain numbers."""
    return times.dtype.kind == "M"


def as_days(instants: Instants) -> Floats:
    """Since 1970, as R counts them."""
    return np.asarray((instants - np.datetime64(0, "us")) / DAY)


def from_parts(year: Floats, month: Floats | float, day: Floats | float = 1.0) -> Instants:
    """The dates with these numbers; NaT where one is missing, or there is no such date."""
    year, month, day = np.broadcast_arrays(year, month, day)
    real = np.ones(year.shape, bool)
    for part, most in ((year, 9999), (month, 12), (day, 31)):
        real &= (part >= 1) & (part <= most) & (part == np.floor(part))
    years, months, days = (np.where(real, part, 1).astype(np.int64) for part in (year, month, day))
    starts = ((years - 1970) * 12 + months - 1).astype("datetime64[M]")
    dates = starts.astype("datetime64[D]") + (days - 1) * DAY
    return np.where(real & (dates.astype("datetime64[M]") == starts), dates, NO_TIME)


def compact_dates(numbers: Floats) -> Instants | None:
    """Numbers such as 20240131 or 202401 as dates, if all of them are."""
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        return None
    if known.min() >= 1800_01_01 and known.max() < 2200_00_00:
        dates = from_parts(numbers // 10_000, numbers // 100 % 100, numbers % 100)
    elif known.min() >= 1800_01 and known.max() < 2200_00:
        dates = from_parts(numbers // 100, numbers % 100)
    else:
        return None
    return dates if np.count_nonzero(~np.isnat(dates)) == len(known) else None


def keeps_local_clock(local: Instants, universal: Instants) -> bool:
    """Whether stamps with a time zone are read on their local clock, rather than in UTC.

    Stamps a day or more apart are local days: in UTC a Monday could become a Sunday. Sessions,
    such as trading hours, keep to the local clock too, and it changes only while they pause. A
    series that runs on through a change of clocks is evenly spaced in UTC alone.
    """
    known = ~np.isnat(local)
    local, universal = local[known], universal[known]
    spacing = np.diff(np.sort(local)) / HOUR
    if (spacing[spacing > 0] >= 23).all():
        return True
    order = np.argsort(universal, kind="stable")
    gaps, offsets = np.diff(universal[order]) / HOUR, (local - universal)[order]
    pauses = gaps >= _NIGHT_HOURS
    has_sessions = 5 * gaps[pauses].sum() > gaps.sum()
    return bool(has_sessions and pauses[offsets[1:] != offsets[:-1]].all())


def from_days(days: Floats) -> Instants:
    """Undo `as_days`, to the millisecond, as a number of days holds no exact hour."""
    is_known = np.abs(days) < _MOST_DAYS
    ticks = np.round(np.where(is_known, days, 0) * 86_400_000).astype(np.int64)
    return np.where(is_known, ticks.astype("datetime64[ms]"), NO_TIME)


def time_of_day(instants: Instants) -> np.ndarray:
    """As timedeltas since midnight."""
    return np.asarray(instants - instants.astype("datetime64[D]"))


def date_part(instants: Instants, part: str) -> Floats:
    """The year, month (1 to 12), day, weekday (Monday is 1) or hour (0 to 23); NaN for NaT."""

    def since_1970(unit: str) -> Ints:
        return instants.astype(f"datetime64[{unit}]").astype(np.intp)

    match part:
        case "year":
            numbers = since_1970("Y") + 1970
        case "month":
            numbers = since_1970("M") % 12 + 1
        case "day":
            firsts = instants.astype("datetime64[M]").astype("datetime64[D]")
            numbers = since_1970("D") - firsts.astype(np.intp) + 1
        case "weekday":
            # 1970 began on a Thursday.
            numbers = (since_1970("D") + 3) % 7 + 1
        case _:
            numbers = since_1970("h") % 24
    return np.where(np.isnat(instants), np.nan, numbers)


def in_coarsest_unit(times: Times) -> np.ndarray:
    """For writing: whole numbers as integers, and dates in the coarsest unit that loses nothing."""
    if not are_instants(times):
        are_whole = (times % 1 == 0).all() and (abs(times) < 2**62).all()
        return times.astype(np.int64) if are_whole else times
    coarse = (times.astype(f"datetime64[{unit}]") for unit in ("D", "s", "us"))
    return next(each for each in coarse if ((each == times) | np.isnat(times)).all())


@dataclass(frozen=True)
class Clock:
    """A time zone, as the offset from UTC that holds from each of some ascending instants on."""

    starts: Instants
    # As timedeltas.
    offsets: np.ndarray

    @classmethod
    def of(cls, universal: Instants, local: Instants) -> "Clock":
        order = np.argsort(universal)[: np.count_nonzero(~np.isnat(universal))]
        starts, offsets = universal[order], (local - universal)[order]
        is_change = np.append(True, offsets[1:] != offsets[:-1])
        return cls(starts[is_change], offsets[is_change])

    def local(self, universal: Instants) -> Instants:
        at = np.searchsorted(self.starts, universal, side="right") - 1
        return np.asarray(universal + self.offsets[np.maximum(at, 0)])
