"""Confidence intervals at every level, so that each has a p-value. None where one is undefined."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.models.shares import wilson_ends
from cvboot.resampling.results import Interval, IntervalKind

Ends = tuple[float, float]

_NORMAL = NormalDist()
# Below this share of the data's own standard error, a difference is rounding.
_NIL = 1e-7
# A p-value under this is given as 0; SciPy's t quantiles overflow not far beyond it.
_LEAST_ALPHA = 1e-100
_BISECTIONS = 36
# Where a function is looked at, between an interval's ends.
_GRID = np.linspace(0, 1, 65)


@dataclass(frozen=True)
class NestedIntervals:
    """One method's intervals for one statistic. They widen as α, which is 1 - level, falls."""

    kind: IntervalKind
    ends: Callable[[float], Ends]
    # The least α that its replicates can tell from 0, if it has any.
    resolution: float = 0.0
    df: float = math.nan

    def at(self, level: float) -> Interval:
        return Interval(self.kind, *self.ends(1 - level), self.df)

    def p_value(self, level: float) -> float:
        """The α at which an end reaches zero; under 1 - level just where that interval lacks it."""

        def excludes_zero(alpha: float) -> bool:
            lower, upper = self.ends(alpha)
            return lower > 0 or upper < 0

        shown = 1 - level
        if any(map(math.isnan, self.ends(shown))):
            return math.nan
        low, high = shown, 1.0
        if excludes_zero(shown):
            low, high = min(self.resolution or _LEAST_ALPHA, shown / 2), shown
            if excludes_zero(low):
                return low if self.resolution else 0.0
        elif not excludes_zero(1 - 1e-9):
            return 1.0
        for _ in range(_BISECTIONS):
            middle = math.sqrt(low * high)
            low, high = (low, middle) if excludes_zero(middle) else (middle, high)
        return math.sqrt(low * high)

    def clipped(self, least: float, most: float) -> "NestedIntervals":
        def ends(alpha: float) -> Ends:
            lower, upper = self.ends(alpha)
            return min(max(lower, least), most), min(max(upper, least), most)

        return replace(self, ends=ends)

    def spanning(self, other: "NestedIntervals") -> "NestedIntervals":
        """With each end moved out to the other's, where that is further."""

        def ends(alpha: float) -> Ends:
            both = *self.ends(alpha), *other.ends(alpha)
            return min(both), max(both)

        return replace(self, ends=ends)

    def through(
        self, function: Callable[[Floats], Floats], level: float
    ) -> "NestedIntervals | None":
        """Of a function of the statistic, if that is finite and monotone on the interval shown."""

        def image(alpha: float) -> Floats:
            lower, upper = np.clip(self.ends(alpha), -1e300, 1e300)
            with np.errstate(all="ignore"):
                return function(lower * (1 - _GRID) + upper * _GRID)

        def ends(alpha: float) -> Ends:
            values = image(alpha)
            return float(np.fmin.reduce(values)), float(np.fmax.reduce(values))

        if math.isnan(self.at(level).lower):
            return self
        shown = image(1 - level)
        if not np.isfinite(shown).all():
            return None
        steps, rounding = np.diff(shown), 1e-14 * np.abs(shown).max()
        is_monotone = (steps >= -rounding).all() or (steps <= rounding).all()
        return replace(self, ends=ends) if is_monotone else None


def absent(kind: IntervalKind) -> NestedIntervals:
    return NestedIntervals(kind, lambda _: (math.nan, math.nan))


def percentile(values: Floats, df: float = math.inf) -> NestedIntervals:
    """With few df, the quantiles move out as far as a mean's would need to reach Student's t."""
    if not len(values):
        return absent(IntervalKind.PERCENTILE)
    ordered = np.sort(values)

    def ends(alpha: float) -> Ends:
        tail = alpha / 2
        if df < math.inf:
            tail = _NORMAL.cdf(-math.sqrt(1 + 1 / df) * _critical(alpha, df))
        return _quantile(ordered, tail), _quantile(ordered, 1 - tail)

    return NestedIntervals(IntervalKind.PERCENTILE, ends, _resolution(values))


def stretched(estimate: float, values: Floats, shortfall: float, df: float) -> NestedIntervals:
    """Percentiles, moved from the estimate by t/z times the factor that their spread lacks."""
    plain = percentile(values)

    def ends(alpha: float) -> Ends:
        factor = shortfall * _critical(alpha, df) / _critical(alpha, math.inf)
        lower, upper = plain.ends(alpha)
        return estimate + factor * (lower - estimate), estimate + factor * (upper - estimate)

    return replace(plain, ends=ends)


def normal(estimate: float, bias: float, se: float) -> NestedIntervals:
    return NestedIntervals(IntervalKind.NORMAL, _about(estimate - bias, se, math.inf))


def jackknife(estimate: float, se: float, df: float) -> NestedIntervals:
    return NestedIntervals(IntervalKind.JACKKNIFE, _about(estimate, se, df), df=df)


def wilson(share: float, n: float, df: float = math.inf) -> NestedIntervals:
    def ends(alpha: float) -> Ends:
        return wilson_ends(share, n, _critical(alpha, df))

    return NestedIntervals(IntervalKind.WILSON, ends, df=df)


def student(
    estimate: float, se: float, values: Floats, own_se: Floats, is_symmetric: bool
) -> NestedIntervals | None:
    """The bootstrap-t: estimate - t·se, at quantiles of t = (value - estimate) / its own SE.

    A replicate with no standard error of its own counts as t = ±∞ (Davison and Hinkley, 1997).
    The symmetric form takes one quantile of |t| for both ends.
    """
    if not 0 < se < math.inf or not len(values):
        return None
    deviations = values - estimate
    with np.errstate(all="ignore"):
        pivots = deviations / np.where(own_se > _NIL * se, own_se, 0)
    pivots[np.abs(deviations) <= _NIL * se] = 0
    ordered = np.sort(np.abs(pivots) if is_symmetric else pivots)

    def ends(alpha: float) -> Ends:
        if is_symmetric:
            half = se * _quantile(ordered, 1 - alpha)
            return estimate - half, estimate + half
        high, low = _quantile(ordered, 1 - alpha / 2), _quantile(ordered, alpha / 2)
        return estimate - se * high, estimate - se * low

    return NestedIntervals(IntervalKind.STUDENT, ends, _resolution(values))


def bca(
    estimate: float, values: Floats, acceleration: float, level: float
) -> NestedIntervals | None:
    """Efron's bias-corrected and accelerated percentiles. Ties with the estimate count half."""
    if len(values) < 2 or not np.ptp(values) > 0 or not math.isfinite(acceleration):
        return None
    is_tied = np.abs(values - estimate) <= 1e-9 * values.std()
    below = float(np.mean(np.where(is_tied, 0.5, values < estimate)))
    if not 0 < below < 1:
        return None
    bias, ordered = _NORMAL.inv_cdf(below), np.sort(values)
    if acceleration * bias + abs(acceleration) * _critical(1 - level, math.inf) >= 1:
        return None

    def end(z: float) -> float:
        # At a level far enough out, the correction runs past the last replicate.
        divisor = max(1 - acceleration * (bias + z), 1e-12)
        return _quantile(ordered, _NORMAL.cdf(bias + (bias + z) / divisor))

    def ends(alpha: float) -> Ends:
        z = _critical(alpha, math.inf)
        return end(-z), end(z)

    return NestedIntervals(IntervalKind.BCA, ends, _resolution(values))


def acceleration(jackknife: Floats, strata: Ints | None, copies: Ints | None = None) -> float:
    """The skewness of the jackknife values, each with so many copies, over 6; zero if all equal."""
    is_known = np.isfinite(jackknife)
    values = jackknife[is_known]
    strata = np.zeros(len(values), np.intp) if strata is None else strata[is_known]
    copies = np.ones(len(values), np.intp) if copies is None else copies[is_known]
    if copies.sum() < 2:
        return math.nan
    values = values - values[0]
    sizes = np.bincount(strata, copies)[strata]
    means = np.bincount(strata, copies * values)[strata] / sizes
    influence = (means - values) * (sizes - 1) / sizes
    if not influence.any():
        return 0.0
    influence /= np.abs(influence).max()
    squares = copies * influence**2
    return float(squares @ influence / (6 * squares.sum() ** 1.5))


def _about(centre: float, se: float, df: float) -> Callable[[float], Ends]:
    def ends(alpha: float) -> Ends:
        half = _critical(alpha, df) * se
        return centre - half, centre + half

    return ends


def _critical(alpha: float, df: float) -> float:
    """The value that |t| exceeds with probability α."""
    if df == math.inf:
        return -_NORMAL.inv_cdf(alpha / 2)
    from scipy.special import stdtrit

    return abs(float(stdtrit(df, alpha / 2)))


def _quantile(ordered: Floats, share: float) -> float:
    """R's type 7, of sorted values that may be infinite."""
    position = share * (len(ordered) - 1)
    low, high = float(ordered[math.floor(position)]), float(ordered[math.ceil(position)])
    if math.isinf(low) or math.isinf(high):
        return low if math.isinf(low) else high
    return low + position % 1 * (high - low)


def _resolution(values: Floats) -> float:
    return 2 / (len(values) + 1)
