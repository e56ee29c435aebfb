"""The cycle that a calendar repeats: the year, the week or the day."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cvboot.arrays import Ints, Times
from cvboot.data.calendar import Calendar
from cvboot.data.categories import Categories
from cvboot.data.dates import DAY, MONTHS, WEEKDAYS, are_instants, date_part, time_of_day

# As categories, times of day are no finer than quarter hours: more would be too many terms.
_MOST_SEASONS = 96
# A day of shorter steps is no cycle that a forecast could use.
_SHORTEST_STEP = np.timedelta64(1, "s")
# The first steps tell which places a schedule keeps.
_SAMPLE = 200_000


@dataclass(frozen=True)
class Cycle:
    span: Literal["year", "week", "day"]
    # How many periods it has, and how many of those are steps: a week may have 7 and 5.
    periods: int
    length: int

    def places(self, times: Times) -> Ints:
        """The period of the cycle that each time is in, from 0; -1 for no time."""
        if not are_instants(times):
            # Decimal years may be rounded down.
            places = np.floor(times * self.periods + 0.1) % self.periods
        elif self.span == "year":
            places = (date_part(times, "month") - 1) * self.periods // 12
        elif self.span == "week":
            places = date_part(times, "weekday") - 1
        else:
            places = np.floor(time_of_day(times) / DAY * self.periods + 1e-6)
        return np.asarray(np.nan_to_num(places, nan=-1), np.intp)

    def seasons(self, times: Times) -> Categories:
        """The places as categories: Jan, Q1, Mon, 13 or 13:30."""
        places = self.places(times)
        if self.periods > _MOST_SEASONS:
            return Cycle("day", 24, 24).seasons(times)
        return Categories(places, [self._label(place) for place in range(self.periods)])

    def _label(self, place: int) -> str:
        if self.span == "week":
            return WEEKDAYS[place]
        if self.span == "year":
            others = f"Q{place + 1}" if self.periods == 4 else str(place + 1)
            return MONTHS[place] if self.periods == 12 else others
        hour, minute = divmod(place * 1440 // self.periods, 60)
        return f"{hour}:{minute:02}" if 24 % self.periods else str(hour)


def find_cycle(times: Times, calendar: Calendar | None) -> Cycle | None:
    """Of distinct, ascending times. Years, weeks and plain counts have none."""
    if calendar is None or len(times) < 2:
        return None
    period: Any = calendar.period
    if not are_instants(times):
        are_years = times[0] >= 1000 and times[-1] < 2200
        count = _whole(1 / period)
        return Cycle("year", count, count) if are_years and count in (4, 12) else None
    if period.dtype == "timedelta64[M]":
        count = _whole(12 / period.astype(int))
        return Cycle("year", count, count) if count > 1 else None
    count = _whole(DAY / period) if period >= _SHORTEST_STEP else 0
    if not count:
        return None
    whole = Cycle("week", 7, 7) if count == 1 else Cycle("day", count, count)
    if (times[-1] - times[0]) / period < len(calendar):
        return whole
    rows = np.bincount(whole.places(times[:_SAMPLE]))
    length = int(np.count_nonzero(5 * rows > rows.max()))
    return Cycle(whole.span, whole.periods, length) if length > 1 else None


def _whole(ratio: float) -> int:
    """The whole number that it nearly is, or else 0."""
    return round(ratio) if abs(round(ratio) / ratio - 1) < 0.01 else 0
