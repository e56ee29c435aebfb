"""The exact likelihood of a regression with AR(1) errors, from sums of products, for many series.

Given ρ, the coefficients and σ² have closed forms, so only θ = atanh ρ is searched. Rows d steps
apart are whitened as z - ρᵈ z' = (z - z') + (1 - ρᵈ) z', whose sums keep their digits near a unit
root. Series are on the last axis of every array.
"""

from dataclasses import dataclass, replace

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.models.sparse_grams import Pattern, outer_products

_OUTER_GRID = np.array([3.0, 4, 5, 6.5, 8, 10, 12, 15])
_COARSE_GRID, _FINE_GRID = (
    np.concatenate([-_OUTER_GRID[:-2][::-1], np.arange(-2.5, 2.6, step), _OUTER_GRID])
    for step in (0.5, 0.125)
)
_PROBE = 2e-4
_PROBES = _PROBE * np.array([[-1], [0], [1]])
_CACHED_VALUES = 2**15
# Past this many columns LAPACK, one matrix at a time, beats elimination across all series at once.
_MOST_ELIMINATED = 14


def lag_features(z: Floats, order: int) -> Floats:
    """For each row after the first `order`: its last `order` differences, then the oldest row.

    `z` is (columns, ..., rows), and the features are stacked along its first axis.
    """
    if not order:
        return z
    length, steps = z.shape[-1] - order, np.diff(z, axis=-1)
    lagged = [steps[..., order - 1 - lag :][..., :length] for lag in range(order)]
    return np.concatenate([*lagged, z[..., :length]])


@dataclass(frozen=True)
class FirstOrderSums:
    """All that the likelihood needs from each series' rows z = [x y]."""

    n: Ints
    # (columns, columns, series): z zᵀ of the first row.
    first: Floats
    gaps: Ints
    # (gaps, series): how many pairs of neighbouring rows are so far apart.
    counts: Ints
    # (3, gaps, columns, columns, series): the coefficients of 1, 1 - ρᵈ and (1 - ρᵈ)².
    pairs: Floats
    # Set where only some entries are kept of each (columns, columns).
    pattern: Pattern | None = None

    @classmethod
    def from_products(
        cls,
        n: Ints,
        first_row: Floats,
        gaps: Ints,
        counts: Ints,
        products: Floats,
        pattern: Pattern | None = None,
    ) -> "FirstOrderSums":
        """`products` are the summed outer products of `lag_features`, for each gap apart."""
        first = outer_products(first_row, pattern)
        a, b = first.shape[:2]
        cross = products[:, :a, b:] + products[:, a:, :b]
        pairs = np.stack([products[:, :a, :b], cross, products[:, a:, b:]])
        return cls(n, first, gaps, counts, pairs, pattern)

    @classmethod
    def of(cls, x: Floats, responses: Floats, steps: Ints) -> "FirstOrderSums":
        """For (series, rows) responses that share (columns, rows) predictors and their steps."""
        (count, n), q = responses.shape, len(x) + 1
        gaps = np.diff(steps)
        if n > steps[-1] - steps[0]:
            distinct, counts = gaps[:1], np.array([n - 1])
        else:
            distinct, counts = np.unique(gaps, return_counts=True)
        of_x, of_y = lag_features(x, 1), np.stack([np.diff(responses), responses[:, :-1]], axis=1)
        products: Floats = np.empty((len(distinct), 2, q, 2, q, count))
        for into, gap in zip(products, distinct, strict=True):
            at = slice(None) if len(distinct) == 1 else np.flatnonzero(gaps == gap)
            xs, ys = of_x[:, at], of_y[..., at]
            into[:, :-1, :, :-1] = np.dot(xs, xs.T).reshape(2, q - 1, 2, q - 1, 1)
            into[:, :-1, :, -1] = (xs @ ys.mT).transpose(1, 2, 0).reshape(2, q - 1, 2, count)
            into[:, -1, :, :-1] = into[:, :-1, :, -1].transpose(2, 0, 1, 3)
            into[:, -1, :, -1] = np.einsum("sin,sjn->ijs", ys, ys)
        first = np.vstack([np.repeat(x[:, :1], count, axis=1), responses[:, 0]])
        every = np.ones(count, np.intp)
        products = products.reshape(len(distinct), 2 * q, 2 * q, count)
        return cls.from_products(every * n, first, distinct, np.outer(counts, every), products)

    def __getitem__(self, series: Ints) -> "FirstOrderSums":
        first, pairs = self.first.take(series, -1), self.pairs.take(series, -1)
        return replace(
            self, n=self.n[series], first=first, counts=self.counts.take(series, -1), pairs=pairs
        )

    def whitened(self, theta: Floats) -> tuple[Floats, Floats]:
        """The Gram matrix of the whitened rows, and the log determinant of their covariance.

        These are (columns, columns, series) and (series). A row d steps after the last is weighted
        by (1 - ρ²)/(1 - ρ²ᵈ), and the first by 1 - ρ² (Jones, 1980). Where `theta` has several
        trials, as for `cost`, the series of each follow those of the one before.
        """
        odds = np.exp(2 * theta)
        below_one = 2 / (1 + odds)
        innovation_share = below_one * below_one * odds
        log_det = -np.log(innovation_share)
        weights = np.empty((3, len(self.gaps), *theta.shape))
        for at, gap in enumerate(self.gaps.tolist()):
            share, decay = 1, below_one
            if gap > 1:
                decay = 1 - (1 - below_one) ** gap
                share = innovation_share / (decay * (2 - decay))
                log_det = log_det - self.counts[at] * np.log(share)
            weights[0, at], weights[1, at] = share, share * decay
            weights[2, at] = weights[1, at] * decay
        *matrix, count = self.first.shape
        parts = self.pairs.reshape(-1, *matrix, count)
        stacked = weights.reshape(len(parts), -1, theta.shape[-1])
        if theta.shape[-1] == 1:
            flat = np.dot(stacked[..., 0].T, parts.reshape(len(parts), -1))
            gram = flat.reshape(-1, *matrix, count).transpose(1, 2, 0, 3)
        else:
            gram = np.einsum("ktn,kijn->ijtn", stacked, parts)
        gram += self.first[:, :, None] * innovation_share.reshape(stacked.shape[1:])
        return gram.reshape(*matrix, -1), (log_det + np.zeros(count)).ravel()

    def cost(self, thetas: Floats) -> Floats:
        """(trials, series), for `thetas` (trials, series or 1). Few series take all in one step."""
        size, costs = max(1, _CACHED_VALUES // self.first.size), []
        for some in (thetas[at : at + size] for at in range(0, len(thetas), size)):
            n = np.concatenate([self.n] * len(some))
            costs.append(profile_cost(*self.whitened(some), n, self.pattern))
        return np.concatenate(costs).reshape(len(thetas), -1)


def profile_cost(gram: Floats, log_det: Floats, n: Ints, pattern: Pattern | None) -> Floats:
    """-2/n times the profile log likelihood, up to a constant; infinite where undefined."""
    log_rss = np.log(pattern.eliminate(gram).values[-1]) if pattern else _log_rss(gram)
    cost = log_rss + log_det / n
    return np.where(np.isfinite(cost), cost, np.inf)


def _log_rss(gram: Floats) -> Floats:
    """Overwrites `gram`."""
    if len(gram) > _MOST_ELIMINATED:
        stacked = np.moveaxis(gram, -1, 0)
        whole, predictors = np.linalg.slogdet(stacked), np.linalg.slogdet(stacked[:, :-1, :-1])
        return np.asarray(whole.logabsdet - predictors.logabsdet)
    for at in range(len(gram) - 1):
        ratios = gram[at, at + 1 :] / gram[at, at]
        for row, ratio in enumerate(ratios, at + 1):
            gram[row, row:] -= ratio * gram[at, row:]
    return np.asarray(np.log(gram[-1, -1]))


def maximise(sums: FirstOrderSums) -> tuple[Floats, Bools]:
    """Each series' θ, and whether that is a true peak rather than the edge of the range.

    With predictors, above all a lagged response, the likelihood can have two peaks of nearly one
    height. So the grid is finer, and its two best peaks are both polished.
    """
    grid = _COARSE_GRID if len(sums.first) <= 2 else _FINE_GRID
    with np.errstate(all="ignore"):
        costs = sums.cost(grid[:, None])
        is_peak = (costs[1:-1] <= costs[:-2]) & (costs[1:-1] < costs[2:])
        peaks = np.where(is_peak, costs[1:-1], np.inf)
        series, best = np.arange(len(sums.n)), peaks.argmin(axis=0)
        found = peaks[best, series] < np.minimum(costs[0], costs[-1])
        theta, cost = _polish(sums, grid, best + 1)
        twins = np.flatnonzero(is_peak.sum(axis=0) > 1)
        if len(twins):
            peaks[best, series] = np.inf
            other, other_cost = _polish(sums[twins], grid, peaks[:, twins].argmin(axis=0) + 1)
            theta[twins] = np.where(other_cost < cost[twins], other, theta[twins])
    return theta, found


def _polish(sums: FirstOrderSums, grid: Floats, at: Ints) -> tuple[Floats, Floats]:
    """Newton's method between a grid point's neighbours, bisecting where it would leave them."""
    theta, cost = grid[at], np.empty(len(at))
    low, high, active = grid[at - 1], grid[at + 1], np.arange(len(at))
    for _ in range(40):
        now = theta[active]
        left, middle, right = sums.cost(now + _PROBES)
        low, high = np.where(right < left, now, low), np.where(right < left, high, now)
        newton = now - _PROBE / 2 * (right - left) / (right - 2 * middle + left)
        is_inside = (newton >= low) & (newton <= high)
        theta[active], cost[active] = np.where(is_inside, newton, (low + high) / 2), middle
        moving = np.flatnonzero(np.abs(theta[active] - now) > np.where(is_inside, 1e-5, 1e-8))
        if not len(moving):
            break
        if len(moving) < len(active) // 2:
            sums, low, high, active = sums[moving], low[moving], high[moving], active[moving]
    return theta, cost


def whiten(z: Floats, steps: Ints, rho: float) -> tuple[Floats, Floats]:
    """Rows, on the last axis, as innovations of equal variance; and the variance that each had."""
    carried = np.concatenate([[0], rho ** (steps[1:] - steps[:-1])])
    variances = (1 - carried) * (1 + carried) / ((1 - rho) * (1 + rho))
    innovations = z.copy()
    innovations[..., 1:] -= carried[1:] * z[..., :-1]
    return innovations / np.sqrt(variances), variances
