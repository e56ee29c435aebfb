"""The adjusted jackknife: the SE and the df of a linear estimate, from leaving out each unit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvboot import parallel
from cvboot.arrays import Floats, Ints
from cvboot.models import tolerances
from cvboot.resampling.levels import Sparse, centred_squares
from cvboot.resampling.moments import Sample
from cvboot.resampling.regression import Regression
from cvboot.splits.units import Units

_VALUES_AT_ONCE = 2**21
# Past so many cells of Q, the exact df of each target take longer than is worth it.
_MOST_EXACT_CELLS = 2**19


@dataclass(frozen=True)
class Spread:
    """`se` is infinite if one unit alone determines the estimate, and NaN if none can vary."""

    se: float
    df: float = math.nan


UNDETERMINED = Spread(math.inf)


@dataclass(frozen=True)
class RegressionJackknife:
    """Exact for least squares. A GLM is the least squares of its working weights and residuals."""

    regression: Regression
    units: Units

    def spreads(self) -> list[Spread]:
        """Of each of the regression's targets."""
        return self._spreads(self.regression.q_targets)

    def spread_of_sum(self, targets: Sequence[int], multiples: Floats) -> Spread:
        return self._spreads(multiples[None] @ self.regression.q_targets[targets])[0]

    def _spreads(self, targets: Floats) -> list[Spread]:
        """Of each cᵀβ, for (targets, width) c in the basis Q.

        Without the rows g it falls by aᵀe_g, where a = (I - Q_g Q_gᵀ)⁺ Q_g c. A direction that only
        those rows determine, such as their own dummy, does no harm unless c has a part in it.
        """
        inflated, lost, _ = self._inflation
        sizes = np.linalg.norm(targets, axis=1)
        directions = targets / np.where(sizes > 0, sizes, 1)[:, None]
        is_lost = np.square(lost @ directions.T).max(axis=0, initial=0) > tolerances.RESAMPLE

        def of_span(span: slice) -> list[Spread]:
            loads = directions[span] @ inflated.T
            return [
                UNDETERMINED if is_lost[at] else self._spread(own, float(sizes[at]))
                for at, own in enumerate(loads, span.start)
            ]

        spans = parallel.spans(len(targets), _VALUES_AT_ONCE // self.units.n_rows)
        return [each for part in parallel.in_threads(of_span, spans, "Jackknife") for each in part]

    def _spread(self, loads: Floats, size: float) -> Spread:
        """Of a target of this length, given the (rows,) a of its direction."""
        if not size:
            return Spread(0.0, math.inf)
        units, (q, residuals) = self.units, self.regression.whitened
        falls, variances = (
            units.sums(each[:, None])[:, 0] for each in (loads * residuals, loads**2)
        )
        if units.groups is not None:
            fitted = sums_by(units.groups.codes, loads, q)
        elif q.size > _MOST_EXACT_CELLS and (spread := self._of_many_rows(size * falls, loads)):
            return spread
        else:
            fitted = q * loads[:, None]
        return adjusted(units, size * falls, variances, fitted)

    def _of_many_rows(self, falls: Floats, loads: Floats) -> Spread | None:
        """As `adjusted` without forming UᵀU, if the df are so many that a bound will do.

        With d = a², tr B² is at most Σ d²(1 - h), and short of that by at most Σ d²h. Centring in
        strata of n rows takes off at most 2 Σ d²/n more.
        """
        strata, one_minus_h, variances = self.units.strata, self.regression.one_minus_h, loads**2
        trace, slack = variances @ one_minus_h, 1 - one_minus_h
        if strata is not None:
            sizes = np.maximum(np.bincount(strata), 1)
            totals = sums_by(strata, loads, self.regression.whitened[0])
            trace -= np.sum((np.bincount(strata, variances) - np.vecdot(totals, totals)) / sizes)
            falls, slack = self.units.centred(falls), slack + 2 / sizes[strata]
        squares = variances**2
        if not squares @ slack < tolerances.RECIPROCAL_DF * trace**2:
            return None
        df = trace**2 / (squares @ one_minus_h)
        return Spread(float(np.linalg.norm(falls)) / math.sqrt(trace), float(df))

    @cached_property
    def _inflation(self) -> "Inflation":
        return Inflation.of(self.regression.whitened[0], self.units)


class Inflation(NamedTuple):
    # Each row of (I - Q_g Q_gᵀ)⁺ Q_g.
    inflated: Floats
    # (any, width): the directions that a single unit determines, and that unit.
    lost: Floats
    lost_with: Ints

    @classmethod
    def of(cls, q: Floats, units: Units) -> "Inflation":
        if units.groups is None:
            one_minus_h = 1 - np.vecdot(q, q)
            lone = np.flatnonzero(one_minus_h < tolerances.RESAMPLE)
            one_minus_h[lone] = np.inf
            return cls(q / one_minus_h[:, None], q[lone], lone)
        inflated = np.empty_like(q)

        def inflate(rows: Ints) -> tuple[Floats, Ints]:
            left, roots, right = np.linalg.svd(q[rows], full_matrices=False)
            is_lost = 1 - roots**2 < tolerances.RESAMPLE
            gains = roots / np.where(is_lost, np.inf, 1 - roots**2)
            inflated[rows] = (left * gains[:, None]) @ right
            return right[is_lost], units.of_rows(rows[is_lost.nonzero()[0], 0])

        batches = list(units.batches(_VALUES_AT_ONCE // (4 * max(q.shape[1], 1))))
        lost, lost_with = zip(*parallel.in_threads(inflate, batches), strict=True)
        return cls(inflated, np.vstack(lost), np.concatenate(lost_with))


def sums_by(labels: Ints, weights: Floats, values: Floats) -> Floats:
    """(labels, k): the weighted sums of (rows, k) `values`, in one pass and with no copy."""
    from scipy.sparse import csc_array

    return np.asarray(csc_array((weights, labels, np.arange(len(labels) + 1))) @ values)


def spread_of_means(samples: Sequence[Sample], multiples: Floats) -> Spread:
    """Of Σ c·mean: the regression with a dummy for each mean, whose Gram matrices are diagonal."""
    masses, sums = (np.column_stack([each.sums.values[:, k] for each in samples]) for k in (0, 1))
    totals = masses.sum(axis=0)
    size = math.sqrt(np.sum(multiples**2 / totals))
    if not size:
        return Spread(0.0, math.inf)
    if (totals - masses < tolerances.RESAMPLE * totals).any():
        return UNDETERMINED
    loads = multiples / size / (totals - masses)
    falls = np.vecdot(loads, sums - masses * sums.sum(axis=0) / totals)
    fitted = loads * masses / np.sqrt(totals)
    return adjusted(samples[0].units, size * falls, np.vecdot(loads**2, masses), fitted)


def adjusted(
    units: Units, falls: Floats, variances: Floats, fitted: Floats, of_levels: Sparse | None = None
) -> Spread:
    """From how far the estimate falls without each unit, to its SE and Satterthwaite's df.

    Under even noise, the falls' covariance over the estimate's variance is D - UUᵀ, with the
    (units,) `variances` on D's diagonal and the (units, p) `fitted` as U. With C centring within
    any strata, and B = C(D - UUᵀ)C:

        SE² = ‖C falls‖² / tr B,    df = (tr B)² / tr B².

    An absorbed factor gives U more columns, `of_levels`.
    """
    trace, trace_of_square = variances.sum(), variances @ variances
    if units.strata is not None:
        sizes = np.bincount(units.strata)[units.strata]
        means = variances - units.centred(variances)
        trace -= np.sum(variances / sizes)
        trace_of_square += np.sum((means**2 - 2 * variances**2) / sizes)
        falls = units.centred(falls)
        fitted = fitted - sums_by(units.strata, 1 / sizes, fitted)[units.strata]
    explained = np.vecdot(fitted, fitted)
    trace_of_square += np.square(fitted.T @ fitted).sum()
    if of_levels is not None:
        more, of_square = centred_squares(of_levels, units.strata)
        explained += more
        trace_of_square += of_square + 2 * np.square(of_levels.T @ fitted).sum()
    trace -= explained.sum()
    trace_of_square -= 2 * variances @ explained
    if not trace > tolerances.CONSTANT * variances.sum():
        return Spread(math.nan)
    # A leverage near 1 can cancel all the digits of tr B², which is never above (tr B)².
    df = trace**2 / trace_of_square if 0 < trace_of_square < trace**2 else 1.0
    return Spread(float(np.linalg.norm(falls)) / math.sqrt(trace), float(df))
