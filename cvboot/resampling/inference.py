"""From replicates to standard errors, biases and the interval that suits each statistic."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.models.families import GlmFamily
from cvboot.resampling import intervals
from cvboot.resampling.plan import ResamplingPlan
from cvboot.resampling.regression import Regression
from cvboot.resampling.replicates import Resampler
from cvboot.resampling.results import Interval, IntervalKind, Replicates, Statistic
from cvboot.resampling.schemes import Wild

_LEAST_NEIGHBOURS = 40


@dataclass(frozen=True)
class Inference:
    plan: ResamplingPlan
    resampler: Resampler
    on_data: Replicates
    replicates: Replicates

    def statistics(self) -> list[Statistic]:
        """In the order of the report: coefficients, any ρ, each --stat, each --at."""
        estimator, stats = self.resampler.estimator, self.resampler.statistics
        classical = estimator.classical_se.tolist() if estimator else []
        two_valued = [False] * len(classical)
        for stat in stats.stats:
            sample, coefficient = stats.mean_of(stat), stats.coefficients.get(stat.node)
            two_valued.append(sample is not None and len(np.unique(sample.kept)) <= 2)
            if sample is not None:
                classical.append(sample.classical_se_of_mean)
            else:
                classical.append(math.nan if coefficient is None else classical[coefficient])
        found = list(
            map(self._statistic, range(len(classical)), self.resampler.names, classical, two_valued)
        )
        if estimator is None:
            return found
        regression, points = estimator.regression, estimator.regression.at_points
        found[: points.start] = [
            replace(each, is_coefficient=True) for each in found[: points.start]
        ]
        if regression.fit.ar:
            found[points.stop] = _as_correlation(found[points.stop])
        at_points = [
            replace(each, prediction=self._prediction(regression, each)) for each in found[points]
        ]
        return [*found[: points.start], *found[points.stop :], *at_points]

    def _statistic(self, at: int, name: str, classical_se: float, is_two_valued: bool) -> Statistic:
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
        se, own_se = self.on_data.se, self.replicates.se
        # The t of a proportion takes a few wild values, and is no pivot.
        suits_t = plan.ci is IntervalKind.STUDENT or not is_two_valued
        if se is not None and own_se is not None and suits_t:
            yield intervals.student(
                estimate, float(se[0, at]), values, own_se[is_finite, at], plan.level
            )
        if plan.ci is IntervalKind.BCA or (plan.may_studentize and plan.has_independent_rows):
            left_out, strata = self._jackknife
            acceleration = intervals.acceleration(left_out[:, at], strata)
            yield intervals.bca(estimate, values, acceleration, plan.level)

    @cached_property
    def _jackknife(self) -> tuple[Floats, Ints | None]:
        return self.resampler.jackknife()

    def _prediction(self, regression: Regression, at_point: Statistic) -> Interval:
        """For a new observation: each replicate's error in the mean, plus an error of its own."""
        estimate, means = at_point.estimate, at_point.replicates[np.isfinite(at_point.replicates)]
        rng, family = np.random.default_rng([self.resampler.seed, 2]), regression.fit.family
        if isinstance(family, GlmFamily):
            return intervals.percentile(family.sample(rng, means), self.plan.level)
        pool = self._new_errors(regression, estimate)
        outcomes = 2 * estimate - means + rng.choice(pool - pool.mean(), len(means))
        return intervals.percentile(outcomes, self.plan.level)

    def _new_errors(self, regression: Regression, mean: float) -> Floats:
        """Errors like those that a new observation with this mean could have."""
        if errors := regression.fit.ar:
            # Its time is not given, so its error has the stationary variance, σ²/(1 - ρ²).
            return errors.innovations / math.sqrt(1 - errors.coefficients[0] ** 2)
        pool = regression.modified_residuals
        if self.plan.scheme is not Wild:
            return pool
        # The wild bootstrap is for uneven noise, so only rows with a similar mean lend theirs.
        nearest = np.argsort(np.abs(regression.linear - mean), kind="stable")
        return pool[nearest[: max(_LEAST_NEIGHBOURS, round(len(pool) ** (2 / 3)))]]


def _as_correlation(statistic: Statistic) -> Statistic:
    interval = statistic.interval
    lower, upper = np.clip([interval.lower, interval.upper], -1, 1).tolist()
    return replace(statistic, interval=replace(interval, lower=lower, upper=upper))


def _moments(deviations: Floats) -> tuple[float, float, float]:
    """The mean, the standard deviation, and the latter's own Monte Carlo error."""
    if len(deviations) < 2:
        return math.nan, math.nan, math.nan
    size = float(np.abs(deviations).max()) or 1.0
    squares = np.square((deviations - deviations.mean()) / size)
    sd = math.sqrt(squares.sum() / (len(deviations) - 1))
    error = float(squares.std()) / (2 * sd * math.sqrt(len(deviations))) if sd else 0.0
    return float(deviations.mean()), size * sd, size * error
