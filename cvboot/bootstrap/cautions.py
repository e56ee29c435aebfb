"""Notice the situations in which a bootstrap is known to mislead."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cvboot import diagnostics
from cvboot.arrays import Floats
from cvboot.bootstrap.dependence import suspicious_autocorrelation
from cvboot.bootstrap.replicator import Replicator
from cvboot.bootstrap.results import Statistic
from cvboot.bootstrap.schemes import CircularBlocks
from cvboot.bootstrap.statistics import is_extreme
from cvboot.settings import Family, IntervalKind, Method, Resampling

_FEWEST_UNITS = 10
_FEWEST_IN_LEVEL = 5


def of_design(replicator: Replicator) -> Iterator[diagnostics.Diagnostic]:
    scheme, units, statistics = replicator.scheme, replicator.units, replicator.statistics
    if units.groups is not None and len(units) < _FEWEST_UNITS:
        yield diagnostics.few_units(len(units), "cluster")
    if isinstance(scheme, CircularBlocks) and scheme.span < _FEWEST_UNITS * scheme.length:
        yield diagnostics.few_units(scheme.span // scheme.length, "block")
    for stat in statistics.stats if statistics else ():
        if any(is_extreme(call) for call in stat.summaries):
            yield diagnostics.extreme_statistic(stat.name)
    if rare := list(_rare_levels(replicator)):
        yield diagnostics.rare_levels(rare)


def _rare_levels(replicator: Replicator) -> Iterator[str]:
    if replicator.model:
        for node, labels in replicator.model.regression.fit.basis.design.categories.items():
            rare = np.flatnonzero(labels.counts() < _FEWEST_IN_LEVEL)
            yield from (f"{node.text}[{labels.levels[at]}]" for at in rare.tolist())
    for call, sample in replicator.statistics.samples.items() if replicator.statistics else ():
        if len(sample.kept) < _FEWEST_IN_LEVEL and not sample.inside.all():
            yield f"the subset in {call.text}"
    if replicator.units.strata is not None:
        sizes = np.bincount(replicator.units.strata)
        if small := np.count_nonzero((sizes > 0) & (sizes < _FEWEST_IN_LEVEL)):
            yield f"{small} of the strata"


def of_noise(replicator: Replicator, plan: Resampling) -> Iterator[diagnostics.Diagnostic]:
    """What the interval for a new observation, and the classical SE of counts, take for granted."""
    if replicator.model is None:
        return
    regression = replicator.model.regression
    n, residuals = regression.fit.n, regression.residuals
    if plan.family is Family.POISSON:
        ratio = float(np.sum(residuals**2 / np.exp(regression.linear)) / (n - regression.width))
        if ratio > max(1.5, 1 + 3 * math.sqrt(2 / n)):
            yield diagnostics.overdispersion(ratio)
    elif plan.at and plan.family is Family.GAUSSIAN and plan.method is not Method.WILD:
        with np.errstate(all="ignore"):
            correlation = np.corrcoef(regression.linear, np.abs(residuals))[0, 1]
        if abs(correlation) > max(0.15, 3 / math.sqrt(n)):
            yield diagnostics.uneven_noise()


def of_order(
    series: Mapping[str, Floats], replicator: Replicator
) -> Iterator[diagnostics.Diagnostic]:
    """For rows that were resampled as independent."""
    strata = replicator.units.strata
    for name, values in series.items():
        if strata is not None and len(values) == len(strata):
            values = replicator.units.centred(values)
        if correlation := suspicious_autocorrelation(values):
            yield diagnostics.serial_dependence(name, correlation)
            return


def of_results(
    statistics: Sequence[Statistic], plan: Resampling, reason: str | None
) -> Iterator[diagnostics.Diagnostic]:
    if failed := {each.name: each.failed for each in statistics if each.failed}:
        yield diagnostics.failed_resamples(failed, plan.resamples, reason)
    others = [each.name for each in statistics if each.interval.method is not plan.ci]
    if others and plan.ci is not IntervalKind.AUTO:
        yield diagnostics.other_interval(plan.ci, others)
    if plan.resamples * (1 - plan.level) / 2 < 5 - 1e-9 and plan.ci is not IntervalKind.NORMAL:
        yield diagnostics.few_resamples(plan.resamples, plan.level)
