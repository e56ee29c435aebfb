"""Intervals for a model's expected score on new rows, and for the gap between two models.

The model meant is the one fitted to all n rows. Its folds' fits had only m, and share them, which
the plain standard error knows nothing of. With p coefficients, a loss that moves by s for each unit
of log error variance, and k = (1 - p/m)/(1 - p/n), the mean loss is too high by s(1 - k), and its
variance over N independent units has a further 4s²p/(N(m - p)).
"""

import math
from dataclasses import dataclass

import numpy as np

from cvboot import parallel
from cvboot.arrays import Floats
from cvboot.models.fit import Fit
from cvboot.models.long_run import long_run_df, long_run_se
from cvboot.models.shares import wilson_ends
from cvboot.validation.metrics import Metric

# Two designs are compared on so many rows, unless one is wider than the second number.
_SAMPLE_ROWS, _MOST_COLUMNS = 2000, 500
# A gap's plain variance holds some of the fits' noise already. With all of it, gaps cover 97-99%.
_GAP_SHARE = 0.75
_CACHED_VALUES = 2**15


@dataclass(frozen=True)
class Interval:
    level: float = math.nan
    lower: float = math.nan
    upper: float = math.nan


@dataclass(frozen=True)
class Training:
    """A model's fit to all rows, and how its folds' fits compare."""

    fit: Fit
    in_sample: float
    # The mean number of training rows, and the number of independent units in all rows.
    m: float
    units: int
    # Whether every row is held out, so that the held-out and in-sample scores are of the same rows.
    covers_rows: bool


@dataclass(frozen=True)
class Risk:
    """The expected mean loss of the fit to all rows, and what its variance needs."""

    mean: float
    # Each scored unit's part in its error, once multiplied by `stretch`.
    influence: Floats
    stretch: float = 1.0
    # p, and 2s/√(N(m - p)): what each coefficient adds to the standard error.
    p: float = 0.0
    shared: float = 0.0
    fit: Fit | None = None


def risk_of(
    metric: Metric, mean: float, influence: Floats, variance: float, training: Training | None
) -> Risk:
    """From the held-out `mean` loss. `variance` is that of the responses, as for `from_mean`."""
    s = metric.sensitivity(mean)
    if training is None or training.m >= training.fit.n or not s:
        return Risk(mean, influence)
    fit, m, n = training.fit, training.m, training.fit.n
    # This share of s separates held-out from in-sample; in theory it is 1 - (1 - p/n)(1 - p/m).
    optimism = float(np.nan_to_num((mean - metric.to_mean(training.in_sample, variance)) / s))
    p, inflation = float(min(fit.n_parameters, m - 1)), 1.0
    if fit.terms is not None or fit.alpha is not None:
        # Chosen or shrunk terms count for as many as would explain that.
        half = (n + m) / 2
        p = max(1.0, half - math.sqrt(half**2 - n * m * min(max(optimism, 0), 0.95)))
    elif training.covers_rows and p > 0:
        # Groups, uneven noise and overdispersion make each coefficient cost more than in theory.
        inflation = max(1.0, optimism / (1 - (1 - p / n) * (1 - p / m)))
    if not p < m:
        return Risk(mean, influence)
    shifted = mean + s * (((1 - p / m) / (1 - p / n)) ** inflation - 1)
    shifted = float(np.clip(shifted, *metric.limits))
    stretch = metric.sensitivity(shifted) / s
    shared = 2 * abs(s) * stretch * inflation / math.sqrt(training.units * (m - p))
    return Risk(shifted, influence, stretch, p, shared, fit)


def score_interval(
    metric: Metric, risk: Risk, variance: float, is_serial: bool, level: float
) -> Interval:
    """Student's t, with Hall's correction for the skew of the losses; for a share, Wilson's."""
    if len(risk.influence) < 2:
        return Interval(level)
    spread = _Spread.of(risk.influence, is_serial)
    se, t = (
        math.hypot(spread.se * risk.stretch, math.sqrt(risk.p) * risk.shared),
        spread.quantile(level),
    )
    if metric.is_share:
        spread_of_one = risk.mean * (1 - risk.mean)
        count = spread_of_one / se**2 if min(se, spread_of_one) > 1e-9 else len(risk.influence)
        ends = wilson_ends(risk.mean, count, t)
    else:
        ends = (risk.mean - se * _hall(t, spread.skew), risk.mean - se * _hall(-t, spread.skew))
    least, most = metric.limits
    if risk.fit and not risk.fit.family.is_least_squares:
        # No probability exceeds 1.
        least = max(least, 0)
    lower, upper = np.sort(metric.from_mean(np.clip(ends, least, most), variance)).tolist()
    return Interval(level, lower, upper)


def gap_interval(
    metric: Metric, own: Risk, best: Risk, variance: float, is_serial: bool, level: float
) -> Interval:
    """Positive where `own` is worse. Only coefficients that the two do not share add variance."""
    if len(own.influence) < 2:
        return Interval(level)
    slopes = [metric.slope(each.mean, variance) for each in (own, best)]
    spread = _Spread.of(
        own.influence * (own.stretch * slopes[0]) - best.influence * (best.stretch * slopes[1]),
        is_serial,
    )
    shared = math.sqrt(abs(own.shared * slopes[0])) * math.sqrt(abs(best.shared * slopes[1]))
    unshared = math.sqrt(_GAP_SHARE * _distance(own, best))
    half = spread.quantile(level) * math.hypot(spread.se, unshared * shared)
    scores = [metric.from_mean(each.mean, variance) for each in (own, best)]
    gap = float(metric.as_loss(scores[0] - scores[1]))
    return Interval(level, gap - half, gap + half)


@dataclass(frozen=True)
class _Spread:
    """Of a sum of influences: its SE, the df of that estimate, and its skewness."""

    se: float
    freedom: float
    skew: float

    @classmethod
    def of(cls, influence: Floats, is_serial: bool) -> "_Spread":
        count, size = len(influence), float(np.maximum(influence.max(), -influence.min()))
        if not 0 < size < math.inf:
            return cls(size, count - 1, 0.0)
        sums = np.zeros(3)
        for span in parallel.spans(count, _CACHED_VALUES):
            scaled = influence[span] / size
            squares = scaled * scaled
            sums += (squares.sum(), squares @ scaled, squares @ squares)
        second, third, fourth = sums.tolist()
        # Heavy tails make the variance's own estimate less sure.
        excess = count * fourth / second**2 - (count - 3) / (count - 1)
        freedom = min(count - 1, 2 * count / max(excess, 1e-9))
        se = math.sqrt(second * count / (count - 1))
        if is_serial and count > 3:
            se, freedom = count * float(long_run_se(influence / size)), long_run_df(count)
        return cls(se * size, freedom, third / second**1.5)

    def quantile(self, level: float) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(self.freedom, (1 + level) / 2))


def _hall(u: float, skew: float) -> float:
    """The inverse of Hall's cubic, which takes the skew out of a t statistic."""
    return u if abs(skew) < 1e-6 else 3 / skew * (math.cbrt(1 + skew * (u - skew / 6)) - 1)


def _distance(first: Risk, second: Risk) -> float:
    """‖P₁ - P₂‖² for the projections on two models' columns; for nested ones, |p₁ - p₂|."""
    least, fits = abs(first.p - second.p), [first.fit, second.fit]
    if first.fit is None or second.fit is None or max(first.p, second.p) > _MOST_COLUMNS:
        return least
    if any(fit.terms is not None or fit.alpha is not None for fit in fits if fit):
        return max(least, 1.0)
    if first.fit.basis is second.fit.basis:
        return least
    q1, q2 = _span(first.fit), _span(second.fit)
    return max(least, len(q1) + len(q2) - 2 * float(np.square(q1 @ q2.T).sum()))


def _span(fit: Fit) -> Floats:
    """(rank, rows): orthonormal columns of a fit's design, on evenly spaced rows."""
    count = len(fit.basis.design)
    rows = np.arange(0, count, math.ceil(count / _SAMPLE_ROWS))
    x = fit.basis.predict_block(rows)[fit.columns]
    if absorbed := fit.basis.design.absorbed:
        x = np.vstack([x, absorbed.codes[rows] == np.arange(absorbed.n_levels)[:, None]])
    values, vectors = np.linalg.eigh(x @ x.T)
    is_kept = values > 1e-12 * values.max(initial=0)
    return np.asarray((vectors[:, is_kept] / np.sqrt(values[is_kept])).T @ x)
