"""Estimates with their intervals, as the tables and the figures show them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cvboot.report.formatting import (
    NO_VALUE,
    digits_for,
    format_column,
    format_number,
    level_name,
    whole,
)
from cvboot.report.layout import TableColumn
from cvboot.report.names import abridged
from cvboot.resampling.results import BootstrapResult, Statistic
from cvboot.validation.results import Difference, Horizon, Score

MOST_COEFFICIENTS = 30
_MOST_SCORE_DIGITS = 7


class Estimate(NamedTuple):
    value: float
    lower: float
    upper: float
    # How uncertain it is, which sets the number of digits.
    error: float

    @classmethod
    def of(cls, statistic: Statistic) -> "Estimate":
        interval = statistic.interval
        return cls(statistic.estimate, interval.lower, interval.upper, statistic.se)

    def as_ratio(self) -> "Estimate":
        with np.errstate(over="ignore"):
            value, lower, upper = np.exp(self[:3]).tolist()
        return Estimate(value, lower, upper, value * self.error)

    @property
    def shown(self) -> str:
        return self._format(self.value)

    @property
    def ends(self) -> tuple[str, str]:
        # An end that is zero but for rounding is shown as zero.
        lower, upper = (0 if abs(end) < 1e-12 * self.error else end for end in self[1:3])
        return self._format(lower), self._format(upper)

    @property
    def span(self) -> str:
        return whole(" to ".join(self.ends))

    def _format(self, number: float) -> str:
        return format_number(number, digits_for(number, self.error))


def interval_column(estimates: Sequence[Estimate], level: float) -> TableColumn:
    return _column_of_ends([each.ends for each in estimates], level)


def score_intervals(lower: Sequence[float], upper: Sequence[float], level: float) -> TableColumn:
    """Scores of one metric share their decimals: three digits, or as many as show a width."""
    needed = (digits_for(high, high - low) - 1 for low, high in zip(lower, upper, strict=True))
    cells = format_column([*lower, *upper], min(max(needed, default=3), _MOST_SCORE_DIGITS))
    return _column_of_ends(list(zip(cells[: len(lower)], cells[len(lower) :], strict=True)), level)


def intervals_of(items: Sequence[Score | Difference | Horizon], level: float) -> TableColumn:
    lower, upper = ([getattr(each.ci, end) for each in items] for end in ("lower", "upper"))
    return score_intervals(lower, upper, level)


def _column_of_ends(ends: Sequence[tuple[str, str]], level: float) -> TableColumn:
    """With each "to" below the last."""
    width = max((len(upper) for _, upper in ends), default=0)
    cells = [
        NO_VALUE if lower == upper == NO_VALUE else f"{lower} to {upper:>{width}}"
        for lower, upper in ends
    ]
    return TableColumn(f"{level_name(level)} interval", cells)


def is_slope(statistic: Statistic) -> bool:
    return statistic.is_coefficient and statistic.name != "Intercept"


def listed(result: BootstrapResult) -> tuple[list[Statistic], str]:
    """All but the coefficients that are too many, and a count of those."""
    coefficients = (each.name for each in result.statistics if each.is_coefficient)
    names, rest = abridged(coefficients, MOST_COEFFICIENTS)
    return [s for s in result.statistics if not s.is_coefficient or s.name in names], rest


def headline(result: BootstrapResult) -> Statistic | None:
    """None where it would only be the first of several slopes."""
    featured = result.statistics[result.featured]
    is_one_of_many = featured.is_coefficient and sum(map(is_slope, result.statistics)) > 1
    return None if is_one_of_many else featured
