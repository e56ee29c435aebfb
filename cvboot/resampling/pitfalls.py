"""Notice the situations in which a bootstrap is known to mislead."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cvboot import diagnostics
from cvboot.arrays import Floats
from cvboot.diagnostics import Diagnostic
from cvboot.models.dispersion import overdispersion
from cvboot.models.long_run import lag_one
from cvboot.resampling.plan import ResamplingPlan
from cvboot.resampling.regression import Regression
from cvboot.resampling.replicates import Resampler
from cvboot.resampling.results import Interval, IntervalKind, Statistic
from cvboot.resampling.schemes import CircularBlocks
from cvboot.resampling.statistics import Statistics, tail_share
from cvboot.splits.independence import copied_share, is_sorted, suspicious_autocorrelation

_FEWEST_UNITS = 10
_FEWEST_IN_LEVEL = 5
_FEWEST_DF = 3


def of_design(resampler: Resampler, level: float) -> Iterator[Diagnostic]:
    scheme, units = resampler.scheme, resampler.scheme.units
    if units.groups is not None and len(units) < _FEWEST_UNITS:
        yield diagnostics.few_units(len(units), "cluster")
    if isinstance(scheme, CircularBlocks) and scheme.span < _FEWEST_UNITS * scheme.block_length:
        yield diagnostics.few_units(scheme.span // scheme.block_length, "block")
    if scheme.has_blocks:
        worth = min(map(_effective_length, scheme.series), default=math.inf)
        if worth < _FEWEST_UNITS:
            yield diagnostics.short_series(worth)
    yield from _extremes(resampler.statistics, level)
    if rare := list(_rare_levels(resampler)):
        yield diagnostics.rare_levels(rare)


def _effective_length(series: Floats) -> float:
    """n(1 - ρ)/(1 + ρ): so many independent values would give a mean the same variance."""
    if not np.ptp(series):
        return math.inf
    rho = float(lag_one(series - series.mean()))
    return len(series) * (1 - rho) / (1 + rho)


def _extremes(statistics: Statistics, level: float) -> Iterator[Diagnostic]:
    for stat in statistics.stats:
        for call in stat.leaves:
            share, sample = tail_share(call), statistics.samples.get(call)
            if share is None:
                continue
            if share == 0:
                yield diagnostics.extreme_statistic(stat.name)
                break
            # With fewer, all rows lie on one side of it more often than an end may miss.
            needed = math.ceil(math.log((1 - level) / 2) / math.log1p(-max(share, 1e-15)))
            if len(sample.kept if sample else statistics.frame) < needed:
                yield diagnostics.extreme_quantile(stat.name, needed)
                break


def _rare_levels(resampler: Resampler) -> Iterator[str]:
    if resampler.estimator:
        design = resampler.estimator.regression.fit.basis.design
        effects = design.formula.terms[: design.formula.n_fixed_effects]
        unlisted = {factor.node for term in effects for factor in term}
        for node, labels in design.categories.items():
            counts = labels.counts()
            rare = np.flatnonzero((counts > 0) & (counts < _FEWEST_IN_LEVEL)).tolist()
            if node not in unlisted:
                yield from (f"{node.text}[{labels.levels[at]}]" for at in rare)
    for call, sample in resampler.statistics.samples.items():
        if len(sample.kept) < _FEWEST_IN_LEVEL and not sample.inside.all():
            yield f"the subset in {call.text}"
    strata = resampler.scheme.units.strata
    if strata is not None and (lone := np.count_nonzero(np.bincount(strata) == 1)):
        yield f"{lone:,} of the strata, whose one unit is in every resample"


def of_noise(regression: Regression) -> Iterator[Diagnostic]:
    """What the classical SE of counts takes for granted."""
    family, is_fitted = regression.fit.family, regression.weights > 0
    if family.is_least_squares:
        return
    observed, means = regression.response[is_fitted], family.mean(regression.linear[is_fitted])
    if ratio := overdispersion(family, observed, means, regression.width):
        yield diagnostics.overdispersion(ratio)


def of_independence(resampler: Resampler, series: Mapping[str, Floats]) -> Iterator[Diagnostic]:
    """For rows that were resampled one by one. `series` is what the estimates average over."""
    units = resampler.scheme.units
    observed = list(series.values())
    if resampler.estimator:
        regression = resampler.estimator.regression
        y, frame = regression.response.values, resampler.statistics.frame
        observed[0] = y
        response = regression.fit.basis.design.formula.response
        predictors = [column for node, column in frame.values.items() if node != response]
        if share := copied_share(y, predictors, float(regression.residuals.std())):
            yield diagnostics.copied_rows(share)
    if any(map(is_sorted, observed)):
        return
    for name, values in series.items():
        is_stratified = units.strata is not None and len(values) == len(units)
        correlation = suspicious_autocorrelation(units.centred(values) if is_stratified else values)
        # Centring within small strata makes their rows negatively correlated.
        if correlation and (correlation > 0 or not is_stratified):
            yield diagnostics.serial_dependence(name, correlation, "--method stationary")
            return


def of_results(
    statistics: Sequence[Statistic], plan: ResamplingPlan, reason: str | None
) -> Iterator[Diagnostic]:
    estimated = [each for each in statistics if math.isfinite(each.estimate)]
    if failed := {each.name: each.failed for each in estimated if each.failed}:
        yield diagnostics.failed_resamples(failed, plan.resamples, reason)
    unit = "group" if plan.group else "row"
    if lacking := [each.name for each in estimated if _is_undetermined(each.interval)]:
        yield diagnostics.no_interval(lacking, unit)
    if few := {
        each.name: each.interval.df for each in estimated if each.interval.df < _FEWEST_DF - 1e-9
    }:
        yield diagnostics.few_df(few, unit)
    others = [each.name for each in estimated if each.interval.method is not plan.ci]
    if others and plan.ci is not IntervalKind.AUTO:
        yield diagnostics.other_interval(plan.ci, others)
    if plan.resamples * (1 - plan.level) / 2 < 5 - 1e-9 and plan.ci is not IntervalKind.NORMAL:
        yield diagnostics.few_resamples(plan.resamples, plan.level)


def _is_undetermined(interval: Interval) -> bool:
    leaves_out = interval.method in (IntervalKind.JACKKNIFE, IntervalKind.WILSON)
    return leaves_out and math.isnan(interval.lower)
