"""The exact likelihood of a regression with AR(P) errors, P > 1, for many series without holes.

It is searched over θ = atanh of the partial autocorrelations, where every point is stationary.
As for AR(1), the sums are of differences, and series are on the last axis of every array.
"""

from dataclasses import KW_ONLY, dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.models.ar.first_order import lag_features, profile_cost
from cvboot.models.sparse_grams import Pattern, outer_products

_GRID = np.array([-4, -2.5, -1.5, -1, -0.5, -0.2, 0, 0.2, 0.5, 1, 1.5, 2, 3, 4, 6])
# Past this θ, a partial autocorrelation is 1 to ten digits.
_EDGE = 12
_PROBE = 2e-4
_DAMPINGS = (1, 0.3, 0.05)


def _predictors(theta: Floats) -> list[Floats]:
    """Durbin and Levinson's coefficients from 0, 1, ... earlier rows, newest first."""
    found = [theta[:0]]
    for partial in np.tanh(theta):
        found.append(np.concatenate([found[-1] - partial * found[-1][::-1], partial[None]]))
    return found


def coefficients(theta: Floats) -> Floats:
    """The AR coefficients at θ, both (order, series)."""
    return _predictors(theta)[-1]


@dataclass(frozen=True)
class HigherOrderSums:
    n: Ints
    # (order, columns, series): the first rows.
    first: Floats
    # (order + 1, columns, order + 1, columns, series): summed products of `lag_features`.
    products: Floats
    _: KW_ONLY
    # Set where only some entries are kept of each (columns, columns).
    pattern: Pattern | None = None

    @classmethod
    def from_products(
        cls, n: Ints, first: Floats, products: Floats, pattern: Pattern | None = None
    ) -> "HigherOrderSums":
        blocks = len(first) + 1
        products = products.reshape(blocks, len(products) // blocks, blocks, -1, len(n))
        return cls(n, first, products, pattern=pattern)

    @classmethod
    def of(cls, z: Floats, order: int) -> "HigherOrderSums":
        """For one series, (columns, rows)."""
        features = lag_features(z, order)
        return cls.from_products(
            np.array([z.shape[1]]), z.T[:order, :, None], features @ features.T
        )

    def __getitem__(self, series: Ints) -> Self:
        arrays = {name: each for name, each in vars(self).items() if name != "pattern"}
        return replace(self, **{name: each.take(series, -1) for name, each in arrays.items()})

    def whitened(self, theta: Floats) -> tuple[Floats, Floats]:
        """The Gram matrix of the whitened rows, and the log determinant of their covariance."""
        *starts, ar = _predictors(theta)
        weights = np.concatenate([np.ones((1, ar.shape[1])), 1 - np.cumsum(ar, axis=0)])
        gram = combined(self.products, weights)
        # Row k is predicted from only k rows, so its error is larger by these factors.
        log_sds = np.cumsum(np.log(np.cosh(theta))[::-1], axis=0)[::-1]
        for k, predictor in enumerate(starts):
            row = self.first[k] - np.einsum("jn,jan->an", predictor, self.first[:k][::-1])
            row *= np.exp(-log_sds[k])
            gram += outer_products(row, self.pattern)
        return gram, 2 * log_sds.sum(axis=0)

    def cost(self, theta: Floats) -> Floats:
        return profile_cost(*self.whitened(theta), self.n, self.pattern)


def combined(products: Floats, weights: Floats) -> Floats:
    """The summed products of Σ wᵢ fᵢ, from those of the features fᵢ."""
    halfway = np.einsum("iajbn,jn->iabn", products, weights)
    return np.asarray(np.einsum("in,iabn->abn", weights, halfway))


def maximise(sums: HigherOrderSums) -> tuple[Floats, Bools]:
    """Each series' θ, (order, series), and whether Newton's method settled on a peak there."""
    order = len(sums.first)
    theta = np.zeros((order, len(sums.n)))
    with np.errstate(all="ignore"):
        for lag in range(order):
            trials = (np.where(np.arange(order)[:, None] == lag, value, theta) for value in _GRID)
            theta[lag] = _GRID[np.argmin([sums.cost(trial) for trial in trials], axis=0)]
    return climb(sums, theta)


def climb(sums: HigherOrderSums, start: Floats) -> tuple[Floats, Bools]:
    """As `maximise`, by Newton's method from `start`."""
    theta, found, active = start.copy(), np.zeros(len(sums.n), bool), np.arange(len(sums.n))
    with np.errstate(all="ignore"):
        cost = sums.cost(theta)
        for _ in range(40):
            now = theta[:, active]
            step, is_curved = _newton_step(sums, now, cost)
            found[active] = is_last = is_curved & (np.abs(step).max(axis=0) < 1e-5)
            costs = np.array([sums.cost(now + damping * step) for damping in _DAMPINGS])
            theta[:, active] += step * np.where(
                is_last, 1, np.take(_DAMPINGS, costs.argmin(axis=0))
            )
            going = np.flatnonzero(~is_last & (costs.min(axis=0) < cost))
            if not len(going):
                break
            sums, active, cost = sums[going], active[going], costs.min(axis=0)[going]
    return theta, found & (np.abs(theta) < _EDGE).all(axis=0)


def stationary_coefficients(theta: Floats) -> Floats:
    """Of one series, wherever its search ended."""
    return coefficients(np.nan_to_num(theta).clip(-_EDGE, _EDGE)).ravel()


def _newton_step(sums: HigherOrderSums, theta: Floats, cost: Floats) -> tuple[Floats, Bools]:
    """A step down from this `cost`, by finite differences; and whether it curves up all round."""
    probes = _PROBE * np.eye(len(theta))[..., None]
    up, down = (np.array([sums.cost(theta + side * probe) for probe in probes]) for side in (1, -1))
    curvature = np.zeros((len(cost), len(theta), len(theta)))
    np.einsum("nii->in", curvature)[:] = up - 2 * cost + down
    for i, j in combinations(range(len(theta)), 2):
        curvature[:, j, i] = sums.cost(theta + probes[i] + probes[j]) - up[i] - up[j] + cost
    values, vectors = np.linalg.eigh(np.where(np.isfinite(curvature), curvature, 0))
    along = np.einsum("nij,in->nj", vectors, up - down) / np.abs(values)
    step = -_PROBE / 2 * np.einsum("nij,nj->in", vectors, along)
    return step / np.maximum(1, np.abs(step).max(axis=0)), values[:, 0] > 0


def whiten(z: Floats, ar: Floats) -> tuple[Floats, Floats]:
    """Rows, on the last axis, as innovations of equal variance; and the variance that each had.

    Durbin and Levinson's recursion, run backwards, keeps its digits near a double unit root, where
    one from the autocovariances does not.
    """
    order, n = len(ar), z.shape[-1]
    errors, variances, variance = z.copy(), np.ones(n), 1.0
    for lag, weight in enumerate(ar, 1):
        errors[..., order:] -= weight * z[..., order - lag : n - lag]
    for row in reversed(range(order)):
        share = (1 - ar[-1]) * (1 + ar[-1])
        ar = (ar[:-1] + ar[-1] * ar[-2::-1]) / share
        variances[row] = variance = variance / share
        errors[..., row] -= z[..., :row] @ ar[::-1]
    return errors / np.sqrt(variances), variances
