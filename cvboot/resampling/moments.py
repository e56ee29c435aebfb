"""The moments and quantiles of columns, on every resample of a draw at once."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.models import tolerances
from cvboot.resampling import sandwiches
from cvboot.resampling.counts import SUMMED_BLOCK, Counts, block_sums
from cvboot.resampling.draws import CountDraw, RowDraw, UnitValues
from cvboot.splits.units import Units


@dataclass(frozen=True)
class Moments:
    # The total weight; and that less Σw²/Σw, which is n - 1 for equal weights, as in R's cov.wt.
    count: Floats
    freedom: Floats
    # (resamples, variables) and (resamples, variables, variables), the latter about the means.
    means: Floats
    products: Floats

    def value(self, function: str) -> Floats:
        if function == "mean":
            return self.means[:, 0]
        if function == "sum":
            return np.where(self.count > 0, self.means[:, 0] * self.count, 0)
        covariance = self.products[:, 0, -1] / np.where(
            self.freedom > 1e-9 * self.count, self.freedom, np.nan
        )
        if function == "cor":
            spreads = np.sqrt(np.einsum("bii->bi", self.products))
            return np.asarray(self.products[:, 0, 1] / (spreads[:, 0] * spreads[:, 1]))
        return np.sqrt(np.maximum(covariance, 0)) if function == "sd" else covariance


@dataclass(frozen=True)
class Sample:
    """The rows that a summary reads: one or two variables, and the subset.

    Each has a first axis of length 1, unless it depends on another summary of the resample.
    """

    units: Units
    # (1 or resamples, rows, variables); zero outside the subset.
    values: Floats
    # (1 or resamples, rows)
    inside: Bools
    # Of the rows; None if all are 1.
    weights: Floats | None = None

    def moments(self, draw: RowDraw, by_sums: bool) -> Moments:
        if not by_sums or len(self.values) > 1:
            return self._two_pass(draw.row_counts)
        k = self.values.shape[-1]
        totals, squares = draw.totals(self.sums), slice(k + 1, k + 1 + k * k)
        moments = self.moments_of(totals)
        # Blocks and the jackknife subtract from sums over all rows.
        subtracts = not isinstance(draw, CountDraw)
        sizes = np.maximum(totals[:, squares], self.sums.total[squares] * subtracts)[:, :: k + 1]
        lost = np.einsum("bii->bi", moments.products) < tolerances.CANCELLATION * sizes
        again = np.flatnonzero(lost.any(axis=1))
        if len(again):
            exact = self._two_pass(draw[again].row_counts)
            moments.means[again], moments.products[again] = exact.means, exact.products
        return moments

    def moments_of(self, totals: Floats) -> Moments:
        """From (any, columns) totals of `sums`."""
        k = self.values.shape[-1]
        count, first, second = totals[:, 0], totals[:, 1 : k + 1], totals[:, k + 1 : k + 1 + k * k]
        means = first / count[:, None]
        products = second.reshape(-1, k, k) - first[:, None] * means[..., None]
        freedom = count - (1 if self.weights is None else totals[:, -1] / count)
        return Moments(count, freedom, means + self._centre, products)

    @cached_property
    def kept(self) -> Floats:
        """(rows, variables) of the subset."""
        return np.asarray(self.values[0, self.inside[0]])

    @property
    def kept_weights(self) -> Floats:
        return np.ones(len(self.kept)) if self.weights is None else self.weights[self.inside[0]]

    @cached_property
    def is_binary(self) -> bool:
        return bool(((self.kept == 0) | (self.kept == 1)).all())

    @cached_property
    def _centre(self) -> Floats:
        """A middle value, so that neither an outlier nor a constant costs digits."""
        return np.asarray(np.quantile(self.kept, 0.5, axis=0, method="lower"))

    @cached_property
    def sums(self) -> UnitValues:
        """Of w, w x and w x xᵀ, with x centred; and last, given weights, of w²."""
        mass = self._mass[0][:, None]
        centred = (self.values[0] - self._centre) * (mass > 0)
        squares = (centred[:, None] * centred[..., None]).reshape(len(centred), -1)
        columns = np.hstack([mass > 0, centred, squares])
        if self.weights is not None:
            columns = np.hstack([columns, mass]) * mass
        return UnitValues(np.asfortranarray(self.units.sums(columns)))

    @cached_property
    def _mass(self) -> Floats | Bools:
        return self.inside if self.weights is None else self.inside * self.weights

    def _two_pass(self, counts: Counts) -> Moments:
        weights = (counts * self._mass).astype(np.float64)
        drawn = np.where(weights[..., None] > 0, self.values, 0)
        origin = drawn[np.arange(len(weights)), weights.argmax(axis=1)]
        count, centred = weights.sum(axis=1), drawn - origin[:, None]
        means = (weights[:, None] @ centred)[:, 0] / count[:, None]
        centred -= means[:, None]
        freedom = count - (1 if self.weights is None else weights @ self.weights / count)
        return Moments(count, freedom, origin + means, (centred * weights[..., None]).mT @ centred)

    @property
    def classical_se_of_mean(self) -> float:
        """That of a regression on a constant."""
        x = self.kept[:, 0] - self.kept[0, 0]
        weights = self.kept_weights
        variance = np.average(np.square(x - np.average(x, weights=weights)), weights=weights)
        return math.sqrt(variance / (len(x) - 1)) if len(x) > 1 else math.nan

    def standard_error_of_mean(self, draw: RowDraw, moments: Moments) -> Floats:
        """The sandwich of a regression on a constant, in which a row's leverage is w/Σw."""
        if draw.has_independent_rows and self.weights is None:
            root_meat = sandwiches.hc3_residuals(
                np.sqrt(moments.products[:, 0, 0]), 1 - 1 / moments.count
            )
        else:
            sums, weights = draw.parts(self.sums)
            scores: Floats = sums[..., 1] - sums[..., 0] * (moments.means - self._centre)
            if draw.has_independent_rows:
                scores = sandwiches.hc3_residuals(scores, 1 - sums[..., 0] / moments.count[:, None])
            root_meat = sandwiches.from_influence(draw, scores[:, None], weights)[:, 0]
        return root_meat / moments.count

    @cached_property
    def _order(self) -> Ints:
        rows = np.flatnonzero(self.inside[0])
        return rows[np.argsort(self.values[0, rows, 0], kind="stable")]

    def quantile(self, draw: RowDraw, p: float) -> Floats:
        """R's default, type 7. The values are sorted once; each resample only counts ranks.

        With weights, the lightest row counts once, and each other in proportion.
        """
        if len(self.values) == 1:
            order = self._order[None]
            counts = draw.counts.take(self.units.of_rows(self._order), axis=1)
        else:
            order = np.argsort(self.values[..., 0], axis=1)
            counts = np.take_along_axis(draw.row_counts * self.inside, order, axis=1)
        if self.weights is not None:
            counts = counts * (self.weights / self.weights.min())[order]
        running = np.cumsum(block_sums(counts), axis=1, dtype=np.float64)
        position = (running[:, -1] - 1) * p
        ranks = np.floor(position), np.ceil(position)
        samples = np.arange(len(order))
        low, high = (
            self.values[samples, order[samples, _find(counts, running, r)], 0] for r in ranks
        )
        return np.where(running[:, -1] > 0, low + (position - ranks[0]) * (high - low), np.nan)


def _find(counts: Counts, running: Floats, rank: Floats) -> Ints:
    """The position of each resample's value of this rank: first its block, then within that."""
    samples, n = np.arange(len(counts)), counts.shape[1]
    # Rank r covers the running count from r to r + 1, and counts need not be whole.
    rank = np.minimum(rank, running[:, -1] - 1) + 0.5
    block = (running <= rank[:, None]).sum(axis=1)
    remainder = rank - np.where(block > 0, running[samples, block - 1], 0)
    at = np.minimum(block[:, None] * SUMMED_BLOCK + np.arange(min(n, SUMMED_BLOCK)), n - 1)
    within = np.cumsum(counts[samples[:, None], at], axis=1, dtype=np.float64)
    return np.asarray(np.minimum(at[:, 0] + (within <= remainder[:, None]).sum(axis=1), n - 1))
