"""The adjusted jackknife: the SE and the df of a linear estimate, from leaving out each unit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.models import tolerances
from cvboot.resampling.moments import Sample
from cvboot.resampling.regression import Regression
from cvboot.splits.units import Units


@dataclass(frozen=True)
class Spread:
    """`se` is infinite if one unit alone determines the estimate, and NaN if none can vary."""

    se: float
    df: float = math.nan


_UNDETERMINED = Spread(math.inf)


@dataclass(frozen=True)
class RegressionJackknife:
    """Exact for least squares. A GLM is the least squares of its working weights and residuals."""

    regression: Regression
    units: Units

    def spread(self, target: Floats) -> Spread:
        """Of cᵀβ, for a (width,) c in the basis Q.

        Without the rows g it falls by aᵀe_g, where a = (I - Q_g Q_gᵀ)⁺ Q_g c. A direction that only
        those rows determine, such as their own dummy, does no harm unless c has a part in it.
        """
        q, residuals = self.regression.whitened
        size = float(np.linalg.norm(target))
        if not size:
            return Spread(0.0, math.inf)
        plain, loads = q @ (target / size), np.empty(len(q))
        for rows, directions, leverages in self._hat_matrices:
            along = np.einsum("gnr,gn->gr", directions, plain[rows])
            is_lost = 1 - leverages < tolerances.RESAMPLE
            if (np.square(along[is_lost]) > tolerances.RESAMPLE).any():
                return _UNDETERMINED
            along /= np.where(is_lost, np.inf, 1 - leverages)
            loads[rows] = np.einsum("gnr,gr->gn", directions, along)
        falls, variances = self.units.sums(np.column_stack([loads * residuals, loads**2])).T
        fitted = self.units.sums(q * loads[:, None])
        return _adjusted(self.units, size * falls, variances, fitted)

    @cached_property
    def _hat_matrices(self) -> list[tuple[Ints, Floats, Floats]]:
        """For the G units of each size n: their (G, n) rows, and the eigenpairs of Q_g Q_gᵀ."""
        q = self.regression.whitened[0]
        found: list[tuple[Ints, Floats, Floats]] = []
        for rows in _rows_by_size(self.units):
            if rows.shape[1] == 1:
                found.append((rows, np.ones((len(rows), 1, 1)), np.square(q[rows]).sum(axis=2)))
            else:
                directions, roots, _ = np.linalg.svd(q[rows], full_matrices=False)
                found.append((rows, directions, roots**2))
        return found


def spread_of_means(samples: Sequence[Sample], multiples: Floats) -> Spread:
    """Of Σ c·mean: the regression with a dummy for each mean, whose Gram matrices are diagonal."""
    masses, sums = (np.column_stack([each.sums.values[:, k] for each in samples]) for k in (0, 1))
    totals = masses.sum(axis=0)
    size = math.sqrt(np.sum(multiples**2 / totals))
    if not size:
        return Spread(0.0, math.inf)
    if (totals - masses < tolerances.RESAMPLE * totals).any():
        return _UNDETERMINED
    loads = multiples / size / (totals - masses)
    falls = np.vecdot(loads, sums - masses * sums.sum(axis=0) / totals)
    fitted = loads * masses / np.sqrt(totals)
    return _adjusted(samples[0].units, size * falls, np.vecdot(loads**2, masses), fitted)


def _adjusted(units: Units, falls: Floats, variances: Floats, fitted: Floats) -> Spread:
    """From how far the estimate falls without each unit, to its SE and Satterthwaite's df.

    Under even noise, the falls' covariance over the estimate's variance is D - UUᵀ, with the
    (units,) `variances` on D's diagonal and the (units, p) `fitted` as U. With C centring within
    any strata, and B = C(D - UUᵀ)C:

        SE² = ‖C falls‖² / tr B,    df = (tr B)² / tr B².
    """
    trace, trace_of_square = variances.sum(), variances @ variances
    if units.strata is not None:
        sizes = np.bincount(units.strata)[units.strata]
        means = variances - units.centred(variances)
        trace -= np.sum(variances / sizes)
        trace_of_square += np.sum((means**2 - 2 * variances**2) / sizes)
        falls = units.centred(falls)
        fitted = np.column_stack([units.centred(column) for column in fitted.T])
    explained = np.vecdot(fitted, fitted)
    trace -= explained.sum()
    trace_of_square += np.square(fitted.T @ fitted).sum() - 2 * variances @ explained
    if not trace > tolerances.CONSTANT * variances.sum():
        return Spread(math.nan)
    # A leverage near 1 can cancel all the digits of tr B², which is never above (tr B)².
    df = trace**2 / trace_of_square if 0 < trace_of_square < trace**2 else 1.0
    return Spread(float(np.linalg.norm(falls)) / math.sqrt(trace), float(df))


def _rows_by_size(units: Units) -> Iterator[Ints]:
    """(units, size): the rows of all the units of each size, to be solved as one batch."""
    if units.groups is None:
        yield np.arange(units.n_rows)[:, None]
        return
    order, starts = units.by_group
    sizes = np.diff(starts, append=units.n_rows)
    for size in np.unique(sizes).tolist():
        yield order[starts[sizes == size, None] + np.arange(size)]
