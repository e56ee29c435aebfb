"""From replicates to standard errors, biases, intervals and p-values."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvboot.arrays import Floats
from cvboot.models.families import GlmFamily
from cvboot.models.long_run import long_run_df
from cvboot.resampling import intervals, proportions
from cvboot.resampling.choice import Choice
from cvboot.resampling.intervals import NestedIntervals
from cvboot.resampling.jackknife import RegressionJackknife, Spread, spread_of_means
from cvboot.resampling.new_observations import NewObservations
from cvboot.resampling.regression import Regression
from cvboot.resampling.replicates import Resampler
from cvboot.resampling.results import IntervalKind, Replicates, Statistic
from cvboot.resampling.schemes import CircularBlocks
from cvboot.resampling.shapes import MOMENTS, is_effect, is_linear, value_range
from cvboot.resampling.statistics import Stat
from cvboot.splits.units import Units


@dataclass(frozen=True)
class Inference:
    """A position `at` counts the resampler's values: the model's, then the statistics."""

    choice: Choice
    on_data: Replicates
    replicates: Replicates
    # What gave them: the choice's resampler, or a faster one for the same values.
    source: Resampler

    def statistics(self) -> list[Statistic]:
        """In the order of the report: coefficients, any ρ, each --stat, each --at."""
        estimator, stats = self._resampler.estimator, self._resampler.statistics
        classical = estimator.classical_se.tolist() if estimator else []
        nested = [self._of_model(at) for at in range(len(classical))]
        for stat in stats.stats:
            nested.append(self._of_stat(len(nested), stat, nested))
            sample, coefficient = stats.mean_of(stat), stats.coefficients.get(stat.node)
            if sample is not None:
                classical.append(sample.classical_se_of_mean)
            else:
                classical.append(math.nan if coefficient is None else classical[coefficient])
        found = list(
            map(self._statistic, range(len(nested)), self._resampler.names, classical, nested)
        )
        for at, stat in enumerate(stats.stats, len(found) - len(stats.stats)):
            found[at] = replace(found[at], is_effect=is_effect(stat.node))
        if estimator is None:
            return found
        points = self._regression.at_points
        coefficients = [
            replace(each, is_coefficient=True, is_effect=True) for each in found[: points.start]
        ]
        new = NewObservations(self._regression, self._level, self._resampler.seed)
        at_points = [
            replace(each, prediction=new.interval(point, each))
            for point, each in enumerate(found[points])
        ]
        return [*coefficients, *found[points.stop :], *at_points]

    @property
    def _resampler(self) -> Resampler:
        return self.choice.resampler

    @property
    def _regression(self) -> Regression:
        return self._resampler.scheme.model

    @property
    def _level(self) -> float:
        return self.choice.plan.level

    def _statistic(
        self, at: int, name: str, classical_se: float, nested: NestedIntervals
    ) -> Statistic:
        estimate, values = self._estimate(at), self._values(at)
        bias, se, se_error = _moments(values - estimate)
        return Statistic(
            name,
            estimate,
            se,
            se_error,
            bias,
            classical_se,
            failed=len(self.replicates.values) - len(values),
            interval=nested.at(self._level),
            percentile=intervals.percentile(values).at(self._level),
            replicates=self.replicates.values[:, at],
            p_value=nested.p_value(self._level),
        )

    def _estimate(self, at: int) -> float:
        return float(self.on_data.values[0, at])

    def _values(self, at: int) -> Floats:
        column = self.replicates.values[:, at]
        return np.asarray(column[np.isfinite(column)])

    def _of_model(self, at: int) -> NestedIntervals:
        regression, kind = self._regression, self.choice.of_model
        if math.isnan(self._estimate(at)):
            return intervals.absent(IntervalKind.PERCENTILE)
        if at == len(regression.targets):
            # The one value past the targets is ρ.
            return self._from_replicates(at, kind).clipped(-1, 1)
        if kind is IntervalKind.WILSON and self.choice.model_mean:
            return proportions.wilson(self.choice.model_mean)
        family = regression.fit.family
        link = (
            family if at >= regression.at_points.start and isinstance(family, GlmFamily) else None
        )
        if kind is IntervalKind.JACKKNIFE:
            nested = _from_spread(float(regression.linear_estimates[at]), self._spreads[at])
        elif kind is IntervalKind.STUDENT and link:
            with np.errstate(all="ignore"):
                linear = link.link(self.replicates.values[:, at])
            nested = self._student(at, float(regression.linear_estimates[at]), linear)
        else:
            return self._from_replicates(at, kind)
        if nested and link:
            nested = nested.through(link.mean, self._level)
        return nested or self._from_replicates(at, self.choice.fallback)

    def _of_stat(self, at: int, stat: Stat, of_model: list[NestedIntervals]) -> NestedIntervals:
        stats, kind = self._resampler.statistics, self.choice.of_stat(stat)
        first, *others = stat.leaves
        inner = None
        if first.is_call("coef") and not others:
            inner = of_model[stats.coefficients[first]]
        elif kind is IntervalKind.WILSON:
            inner = proportions.wilson(stats.samples[first])
        nested = inner and inner.through(lambda x: stat.value({first: x}), self._level)
        if not nested and kind is IntervalKind.JACKKNIFE:
            nested = _from_spread(self._estimate(at), self._spread_of(stat))
        nested = nested or self._from_replicates(at, kind)
        if nested.kind is IntervalKind.NORMAL:
            return nested
        if (
            nested.kind is IntervalKind.STUDENT
            and stat.summaries
            and not is_linear(stat.node, *MOMENTS)
        ):
            # A ratio's SE swells with the ratio, which cuts one end of the bootstrap-t short.
            nested = nested.spanning(intervals.percentile(self._values(at)))
        mean = stats.mean_of(stat)
        return nested.clipped(*((0, 1) if mean and mean.is_binary else value_range(stat.node)))

    def _spread_of(self, stat: Stat) -> Spread:
        """The jackknife's, of the statistic's tangent: a sum of means, or of coefficients."""
        stats = self._resampler.statistics
        if stat.summaries:
            # It is linear in the means, so any point and any step will do.
            multiples = stat.slopes(np.zeros(len(stat.leaves)), np.ones(len(stat.leaves)))
            return spread_of_means([stats.samples[call] for call in stat.leaves], multiples)
        used = [stats.coefficients[call] for call in stat.leaves]
        estimates, regression = self.on_data.values[0, used], self._regression
        steps = 1e-4 * regression.classical_se[used] + 1e-8 * np.abs(estimates)
        multiples = stat.slopes(estimates, np.where(steps > 0, steps, 1))
        if not np.isfinite(multiples).all() or not multiples.any():
            return Spread(math.nan)
        return self._jackknife.spreads(multiples[None] @ regression.q_targets[used])[0]

    def _from_replicates(self, at: int, kind: IntervalKind) -> NestedIntervals:
        """Of this kind if it is defined, and otherwise of the next best."""
        plan, estimate, values = self.choice.plan, self._estimate(at), self._values(at)
        if kind is IntervalKind.NORMAL:
            return intervals.normal(estimate, *_moments(values - estimate)[:2])
        if kind is IntervalKind.STUDENT and (
            nested := self._student(at, estimate, self.replicates.values[:, at])
        ):
            return nested
        if IntervalKind.BCA in (kind, self.choice.fallback):
            left_out, units = self._left_out
            acceleration = intervals.acceleration(left_out[:, at], units.strata, units.copies)
            if nested := intervals.bca(estimate, values, acceleration, self._level):
                return nested
        return (
            self._widened(estimate, values)
            if plan.chooses_interval
            else intervals.percentile(values)
        )

    def _widened(self, estimate: float, values: Floats) -> NestedIntervals:
        """The percentile interval, allowing for few groups or for what blocks lose."""
        scheme, units = self._resampler.scheme, self._resampler.scheme.units
        if isinstance(scheme, CircularBlocks):
            return intervals.stretched(estimate, values, scheme.shortfall, long_run_df(len(units)))
        if units.groups is None:
            return intervals.percentile(values)
        strata_count = 1 if units.strata is None else len(np.unique(units.strata))
        return intervals.percentile(values, max(1, len(units) - strata_count))

    def _student(self, at: int, estimate: float, column: Floats) -> NestedIntervals | None:
        """The bootstrap-t, if its ends are finite. `column` is on the scale of the SEs."""
        se, own_se, is_known = self.on_data.se, self.replicates.se, np.isfinite(column)
        if se is None or own_se is None:
            return None
        is_symmetric = self.choice.plan.scheme.has_blocks
        nested = intervals.student(
            estimate, float(se[0, at]), column[is_known], own_se[is_known, at], is_symmetric
        )
        return nested if nested and all(map(math.isfinite, nested.ends(1 - self._level))) else None

    @cached_property
    def _jackknife(self) -> RegressionJackknife:
        return RegressionJackknife(self._regression, self._resampler.scheme.units)

    @cached_property
    def _spreads(self) -> list[Spread]:
        return self._jackknife.spreads(self._regression.q_targets)

    @cached_property
    def _left_out(self) -> tuple[Floats, Units]:
        return self.source.jackknife()


def _from_spread(estimate: float, spread: Spread) -> NestedIntervals | None:
    if spread.se == math.inf:
        return intervals.absent(IntervalKind.JACKKNIFE)
    return None if math.isnan(spread.se) else intervals.jackknife(estimate, spread.se, spread.df)


def _moments(deviations: Floats) -> tuple[float, float, float]:
    """The mean, the standard deviation, and the latter's own Monte Carlo error."""
    if len(deviations) < 2:
        return math.nan, math.nan, math.nan
    size = float(np.abs(deviations).max()) or 1.0
    squares = np.square((deviations - deviations.mean()) / size)
    sd = math.sqrt(squares.sum() / (len(deviations) - 1))
    error = float(squares.std()) / (2 * sd * math.sqrt(len(deviations))) if sd else 0.0
    return float(deviations.mean()), size * sd, size * error
