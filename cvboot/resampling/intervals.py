"""Confidence intervals, each a short function of the replicates. None where one is undefined."""

import math
from statistics import NormalDist

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.resampling.results import Interval, IntervalKind

_NORMAL = NormalDist()
# Below this share of the data's own standard error, a difference is rounding.
_NIL = 1e-7


def _tails(level: float) -> list[float]:
    return [(1 - level) / 2, (1 + level) / 2]


def percentile(values: Floats, level: float) -> Interval:
    ends = np.quantile(values, _tails(level)).tolist() if len(values) else [math.nan] * 2
    return Interval(IntervalKind.PERCENTILE, *ends)


def normal(estimate: float, bias: float, se: float, level: float) -> Interval:
    half = -_NORMAL.inv_cdf(_tails(level)[0]) * se
    return Interval(IntervalKind.NORMAL, estimate - bias - half, estimate - bias + half)


def student(
    estimate: float, se: float, values: Floats, own_se: Floats, level: float
) -> Interval | None:
    """The bootstrap-t: estimate - t·se, at quantiles of t = (value - estimate) / its own SE.

    A replicate with no standard error of its own counts as t = ±∞ (Davison and Hinkley, 1997).
    """
    if not se > 0 or not len(values):
        return None
    deviations = values - estimate
    with np.errstate(all="ignore"):
        pivots = deviations / np.where(own_se > _NIL * se, own_se, 0)
        pivots[np.abs(deviations) <= _NIL * se] = 0
        upper, lower = (estimate - se * np.quantile(pivots, _tails(level))).tolist()
    return Interval(IntervalKind.STUDENT, lower, upper) if math.isfinite(upper - lower) else None


def bca(estimate: float, values: Floats, acceleration: float, level: float) -> Interval | None:
    """Efron's bias-corrected and accelerated percentiles. Ties with the estimate count half."""
    if len(values) < 2 or not np.ptp(values) > 0 or not math.isfinite(acceleration):
        return None
    is_tied = np.abs(values - estimate) <= 1e-9 * values.std()
    below = float(np.mean(np.where(is_tied, 0.5, values < estimate)))
    if not 0 < below < 1:
        return None
    bias, z = _NORMAL.inv_cdf(below), _NORMAL.inv_cdf(_tails(level)[0])
    shifted = np.array([bias + z, bias - z])
    if (acceleration * shifted >= 1).any():
        return None
    shares = [_NORMAL.cdf(bias + each / (1 - acceleration * each)) for each in shifted]
    return Interval(IntervalKind.BCA, *np.quantile(values, shares).tolist())


def acceleration(jackknife: Floats, strata: Ints | None) -> float:
    """The skewness of the jackknife values over 6; zero if they do not vary."""
    strata = np.zeros(len(jackknife), np.intp) if strata is None else strata
    is_known = np.isfinite(jackknife)
    values, strata = jackknife[is_known], strata[is_known]
    if len(values) < 2:
        return math.nan
    values = values - values[0]
    sizes = np.bincount(strata)[strata]
    influence = (np.bincount(strata, values)[strata] / sizes - values) * (sizes - 1) / sizes
    if not influence.any():
        return 0.0
    influence /= np.abs(influence).max()
    return float(np.sum(influence**3) / (6 * np.sum(influence**2) ** 1.5))
