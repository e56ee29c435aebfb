"""Instants in time, and the numbers that stand for them."""

import numpy as np

from cvboot.arrays import Floats, Instants, Times

NO_TIME = np.datetime64("NaT", "us")
HOUR = np.timedelta64(1, "h")
DAY = np.timedelta64(1, "D")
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
