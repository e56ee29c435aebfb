"""How the size of the residuals changes with the fitted mean and the predictors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander

from cvboot.arrays import Floats

# The search looks at no more rows and columns than these, so its cost is bounded.
_MOST_ROWS = 5_000
_MOST_COLUMNS = 30
_MOST_CURVES = 3
_DEGREES = (1, 2, 4, 6)
_ROWS_FOR_A_COEFFICIENT = 8
# What a coefficient must gain, in χ². Missing uneven noise costs more than imagining it.
_PENALTY = 3.0
_SCORING_STEPS = 8


@dataclass(frozen=True)
class _Curve:
    """A polynomial in the rank of one column, which neither skew nor a far point can stretch."""

    column: int
    degree: int
    ordered: Floats

    def basis(self, columns: Floats) -> Floats:
        """(rows, degree), for (columns, rows) `columns`."""
        values = columns[self.column]
        # A point's value and the same value in the data may differ by rounding.
        margin = 1e-9 * (self.ordered[-1] - self.ordered[0])
        ranks = sum(np.searchsorted(self.ordered, values + shift) for shift in (-margin, margin))
        return legvander(ranks / len(self.ordered) - 1, self.degree)[:, 1:]


@dataclass(frozen=True)
class NoiseScale:
    """log E|e| is a constant plus curves, each added only if the residuals call for it."""

    curves: Sequence[_Curve]
    coefficients: Floats
    covariance: Floats
    # The residuals, each over its own scale.
    standardised: Floats

    @classmethod
    def fit(cls, columns: Floats, residuals: Floats) -> "NoiseScale":
        """For (columns, rows) `columns`."""
        if not residuals.any():
            return cls([], np.zeros(1), np.zeros((1, 1)), residuals)
        rows = np.random.default_rng(0).permutation(len(residuals))[:_MOST_ROWS]
        sizes = np.abs(residuals[rows]) + 1e-3 * np.abs(residuals).mean()
        curves = _chosen_curves(columns[:_MOST_COLUMNS, rows], sizes)
        basis = _basis(curves, columns)
        coefficients, ratios = _gamma_regression(basis[rows], sizes)
        covariance = ratios.var() * np.linalg.pinv(basis[rows].T @ basis[rows])
        # The curves were chosen and fitted on these residuals, and flatter them on both counts.
        optimism = math.sqrt(len(rows) / (len(rows) - 2 * (basis.shape[1] - 1)))
        standardised = optimism * residuals / np.exp(basis @ coefficients)
        return cls(curves, coefficients, covariance, standardised)

    def at(self, point: Floats) -> tuple[float, float]:
        """The logarithm of the scale at a (columns,) point, and its standard error."""
        (row,) = _basis(self.curves, point[:, None])
        return float(row @ self.coefficients), math.sqrt(max(row @ self.covariance @ row, 0))


def _basis(curves: Sequence[_Curve], columns: Floats) -> Floats:
    return np.column_stack([np.ones(columns.shape[1]), *(each.basis(columns) for each in curves)])


def _chosen_curves(columns: Floats, sizes: Floats) -> list[_Curve]:
    """Forward selection, by the gain in quasi-likelihood less a penalty."""
    ordered = np.sort(columns)
    distinct = 1 + np.count_nonzero(np.diff(ordered) > 1e-9 * np.ptp(ordered, axis=1)[:, None], 1)
    candidates = [
        _Curve(at, degree, ordered[at])
        for at in range(len(columns))
        for degree in _DEGREES
        if degree < distinct[at]
    ]
    chosen: list[_Curve] = []
    while len(chosen) < _MOST_CURVES:
        basis = _basis(chosen, columns)
        deviance = _deviance(_gamma_regression(basis, sizes)[1])
        # The more columns are tried, the likelier it is that one gains by chance.
        best, most = None, math.log(len(columns))
        for curve in candidates:
            if (basis.shape[1] + curve.degree) * _ROWS_FOR_A_COEFFICIENT > len(sizes):
                continue
            ratios = _gamma_regression(np.hstack([basis, curve.basis(columns)]), sizes)[1]
            gain = (deviance - _deviance(ratios)) / max(ratios.var(), 0.1) - _PENALTY * curve.degree
            if gain > most:
                best, most = curve, gain
        if best is None:
            break
        chosen.append(best)
    return chosen


def _gamma_regression(basis: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """γ in E size = exp(Zγ), and each size over that. The scoring weights are all 1."""
    solver = np.linalg.pinv(basis.T @ basis, hermitian=True) @ basis.T
    coefficients = solver @ np.log(sizes)
    for _ in range(_SCORING_STEPS):
        step = solver @ (sizes / np.exp(basis @ coefficients) - 1)
        coefficients += step / max(1, np.abs(basis @ step).max())
    return coefficients, sizes / np.exp(basis @ coefficients)


def _deviance(ratios: Floats) -> float:
    return float(2 * np.sum(ratios - 1 - np.log(ratios)))
