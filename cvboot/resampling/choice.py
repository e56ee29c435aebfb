"""Which interval suits each statistic. It is settled first, as some need more of each resample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvboot.resampling.moments import Sample
from cvboot.resampling.plan import ResamplingPlan
from cvboot.resampling.replicates import Resampler, Studentized
from cvboot.resampling.results import IntervalKind
from cvboot.resampling.schemes import Residual
from cvboot.resampling.shapes import is_linear, is_smooth
from cvboot.resampling.statistics import Stat

# Past so many units BCa covers as well as the bootstrap-t, and needs no SE from each resample.
_MOST_STUDENTIZED_UNITS = 5_000
# Strata with fewer rows on average leave so few df that the bootstrap-t of a mean is too narrow.
_FEWEST_IN_STRATUM = 5


@dataclass(frozen=True)
class Choice:
    """A statistic that has no `jackknife` or `wilson` interval gets what `auto` would give it."""

    plan: ResamplingPlan
    resampler: Resampler

    @cached_property
    def of_model(self) -> IntervalKind:
        plan = self.plan
        if not plan.chooses_interval or plan.ci is IntervalKind.JACKKNIFE:
            return plan.ci
        if self.model_mean and self._suits_wilson(self.model_mean):
            return IntervalKind.WILSON
        if plan.scheme.is_serial or plan.scheme is Residual:
            return IntervalKind.STUDENT
        if self.model_mean and not self._means_need_jackknife:
            return IntervalKind.STUDENT
        return IntervalKind.JACKKNIFE

    def of_stat(self, stat: Stat) -> IntervalKind:
        plan, statistics = self.plan, self.resampler.statistics
        if not plan.chooses_interval:
            return plan.ci
        if is_smooth(stat.node, "coef") and self.of_model is IntervalKind.JACKKNIFE:
            return IntervalKind.JACKKNIFE
        if not stat.is_smooth_in_moments:
            return self.fallback
        is_linear_in_means = is_linear(stat.node, "mean")
        if is_linear_in_means and plan.ci is IntervalKind.JACKKNIFE:
            return IntervalKind.JACKKNIFE
        first, *others = stat.leaves
        if not others and first.is_call("mean") and self._suits_wilson(statistics.samples[first]):
            return IntervalKind.WILSON
        if is_linear_in_means and self._means_need_jackknife:
            return IntervalKind.JACKKNIFE
        if plan.scheme.is_serial:
            return IntervalKind.STUDENT
        if mean := statistics.mean_of(stat):
            # The t of two values takes a few wild values itself, and is no pivot.
            return IntervalKind.BCA if len(np.unique(mean.kept)) <= 2 else IntervalKind.STUDENT
        is_large = len(statistics.units) > _MOST_STUDENTIZED_UNITS
        return IntervalKind.BCA if is_large else IntervalKind.STUDENT

    @property
    def fallback(self) -> IntervalKind:
        """For a statistic that nothing better serves."""
        plan = self.plan
        may_differ = plan.chooses_interval or plan.ci is IntervalKind.STUDENT
        suits_bca = may_differ and plan.has_independent_rows
        return IntervalKind.BCA if suits_bca else IntervalKind.PERCENTILE

    @property
    def studentized(self) -> Studentized:
        stats = [
            stat
            for stat in self.resampler.statistics.stats
            if stat.is_smooth_in_moments and self.of_stat(stat) is IntervalKind.STUDENT
        ]
        has_model = self.resampler.estimator is not None
        return Studentized(has_model and self.of_model is IntervalKind.STUDENT, stats)

    @cached_property
    def model_mean(self) -> Sample | None:
        """What is averaged, if the model is only a mean."""
        if self.resampler.estimator is None:
            return None
        fit = self.resampler.estimator.regression.fit
        design, response = fit.basis.design, fit.basis.response
        is_constant = design.formula.has_intercept and design.width == 1 and not design.absorbed
        if (
            not is_constant
            or response.offset is not None
            or not fit.family.is_least_squares
            or fit.ar
        ):
            return None
        units, inside = self.resampler.scheme.units, np.ones((1, len(response)), bool)
        return Sample(units, response.values[None, :, None], inside, response.weights)

    @cached_property
    def _means_need_jackknife(self) -> bool:
        units = self.resampler.scheme.units
        has_small_strata = units.strata is not None and len(units) < _FEWEST_IN_STRATUM * len(
            np.unique(units.strata)
        )
        return units.groups is not None or has_small_strata

    def _suits_wilson(self, sample: Sample) -> bool:
        """A series that never varies shows no dependence, and resampling it gives no width."""
        return sample.is_binary and not (self.plan.scheme.is_serial and np.ptp(sample.kept))
