"""From replicates to standard errors, biases and the interval that suits each statistic."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.bootstrap import intervals
from cvboot.bootstrap.jackknife import jackknife
from cvboot.bootstrap.replicator import Replicator
from cvboot.bootstrap.results import Interval, Replicates, Statistic
from cvboot.settings import IntervalKind, Resampling


@dataclass(frozen=True)
class Summariser:
    plan: Resampling
    seed: int
    replicator: Replicator
    on_data: Replicates
    replicates: Replicates

    def statistic(self, at: int, name: str, classical_se: float, is_two_valued: bool) -> Statistic:
        estimate, column = float(self.on_data.values[0, at]), self.replicates.values[:, at]
        is_finite = np.isfinite(column)
        values = column[is_finite]
        bias, se, se_error = _moments(values - estimate)
        percentile = intervals.percentile(values, self.plan.level)
        if self.plan.ci is IntervalKind.NORMAL:
            interval = intervals.normal(estimate, bias, se, self.plan.level)
        else:
            tried = self._intervals(at, estimate, is_finite, is_two_valued)
            interval = next(filter(None, tried), percentile)
        failed = len(column) - len(values)
        return Statistic(
            name, estimate, se, se_error, bias, classical_se, failed, interval, percentile, column
        )

    def _intervals(
        self, at: int, estimate: float, is_finite: Bools, is_two_valued: bool
    ) -> Iterator[Interval | None]:
        """Those to try before the percentile interval, best first."""
        plan, values = self.plan, self.replicates.values[is_finite, at]
        own, errors = self.on_data.errors, self.replicates.errors
        # The t of a proportion takes a few wild values, and is no pivot.
        suits_t = plan.ci is IntervalKind.STUDENT or not is_two_valued
        if own is not None and errors is not None and suits_t:
            yield intervals.student(
                estimate, float(own[0, at]), values, errors[is_finite, at], plan.level
            )
        is_independent = not (plan.group or plan.in_blocks or plan.ar)
        if plan.ci is IntervalKind.BCA or (
            plan.ci is not IntervalKind.PERCENTILE and is_independent
        ):
            left_out, strata = self._jackknife
            acceleration = intervals.acceleration(left_out[:, at], strata)
            yield intervals.bca(estimate, values, acceleration, plan.level)

    @cached_property
    def _jackknife(self) -> tuple[Floats, Ints | None]:
        return jackknife(self.replicator, self.seed)


def _moments(moved: Floats) -> tuple[float, float, float]:
    """The mean, the standard deviation, and the latter's own Monte Carlo error."""
    if len(moved) < 2:
        return math.nan, math.nan, math.nan
    size = float(np.abs(moved).max()) or 1.0
    squares = np.square((moved - moved.mean()) / size)
    sd = math.sqrt(squares.sum() / (len(moved) - 1))
    error = float(squares.std()) / (2 * sd * math.sqrt(len(moved))) if sd else 0.0
    return float(moved.mean()), size * sd, size * error
