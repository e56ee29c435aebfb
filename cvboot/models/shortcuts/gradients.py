"""The gradient of a GLM's log likelihood on all rows, at many points near its maximum.

Let XᵀWX = RᵀR be the information there, and Q = XR⁻¹. A change δ in the coefficients of Q moves
row i's linear predictor by qᵢ·δ. With sᵢ the row's score, the gradient is g(δ) = Σ qᵢ sᵢ(qᵢ·δ).
"""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, product

import numpy as np

from cvboot import parallel
from cvboot.arrays import EVERY_ROW, Floats, Ints, Rows
from cvboot.formula.basis import block_rows
from cvboot.models import tolerances
from cvboot.models.families import GlmFamily
from cvboot.models.fit import Fit, predict

# A tile of points by rows stays in cache.
_TILE_VALUES = 2**16
_TILE_POINTS = 32
# Up to here, a logistic score's next derivative is within 5 times its first.
_MOST_DEGREE = 6
# An expansion with more coefficients than this would be slow to set up, and large.
_MOST_COEFFICIENTS = 2**20


@dataclass(frozen=True)
class FittedRows:
    """Every row, as the fit to all rows sees it."""

    family: GlmFamily
    # (rows, p)
    q: Floats
    y: Floats
    # A row of a category with one outcome has no part in the fit: its η and its q are 0.
    linear: Floats
    weights: Floats | None

    @classmethod
    def of(cls, fit: Fit) -> tuple["FittedRows", Floats]:
        """With the fit's own predictions of η, which are NaN where it makes none."""
        basis, r_inverse = fit.basis, fit.r_inverse
        assert isinstance(fit.family, GlmFamily) and r_inverse is not None
        response, location = basis.response, predict([fit], EVERY_ROW)[0].location
        q = np.empty((len(response), len(fit.columns)))

        def fill(span: slice) -> None:
            np.matmul(basis.predict_block(span)[fit.columns].T, r_inverse, out=q[span])

        parallel.for_each(fill, parallel.spans(len(q), block_rows(basis.design.width)))
        q[np.isnan(location)] = 0
        linear = np.nan_to_num(location)
        return cls(fit.family, q, response.values, linear, response.weights), location

    @property
    def width(self) -> int:
        return int(self.q.shape[1])

    @cached_property
    def spans(self) -> list[slice]:
        return parallel.spans(len(self.q), block_rows(self.width))

    @cached_property
    def _largest(self) -> Floats:
        maxima = parallel.in_threads(lambda span: np.abs(self.q[span]).max(axis=0), self.spans)
        return np.asarray(np.max(list(maxima), axis=0))

    def reach(self, deltas: Floats) -> Floats:
        """For each of the (..., p) changes, a bound on how far it moves any row's η."""
        return np.abs(deltas) @ self._largest

    def score_and_information(self, rows: Rows, changes: Floats | float) -> tuple[Floats, Floats]:
        """Of some rows, weighted, once their η has moved by `changes`."""
        with np.errstate(all="ignore"):
            scores, information = self.family.score_and_information(
                self.y[rows], self.linear[rows] + changes
            )
            if self.weights is None:
                return scores, information
            return scores * self.weights[rows], information * self.weights[rows]

    @cached_property
    def scores(self) -> Floats:
        return self.score_and_information(EVERY_ROW, 0.0)[0]

    def gradients(self, deltas: Floats) -> Floats:
        """g at each of the (points, p) `deltas`, by a pass over the rows."""

        def of_tile(tile: tuple[slice, slice]) -> Floats:
            points, rows = tile
            with np.errstate(all="ignore"):
                scores, _ = self.score_and_information(rows, deltas[points] @ self.q[rows].T)
                return scores @ self.q[rows]

        count = max(1, min(len(deltas), _TILE_POINTS))
        spans = parallel.spans(len(self.q), _TILE_VALUES // count)
        tiles = list(product(parallel.spans(len(deltas), count), spans))
        gradients = np.zeros_like(deltas)
        for (points, _), part in zip(tiles, parallel.in_threads(of_tile, tiles), strict=True):
            gradients[points] += part
        return gradients


@dataclass(frozen=True)
class Expansion:
    """g as a polynomial in δ, exact to rounding within a radius. It needs no pass over the rows.

    Each row's score is interpolated at Chebyshev's points, sᵢ(c) = Σₖ aᵢₖ cᵏ. Multiplying out
    (qᵢ·δ)ᵏ then leaves one sum over the rows for each monomial in δ.
    """

    # The greatest reach of a δ that it serves.
    radius: float
    # (monomials, degree): the positions in [1, δ] whose product is each monomial.
    factors: Ints
    # (monomials, p)
    coefficients: Floats

    @classmethod
    def if_cheaper(cls, rows: FittedRows, reaches: Floats) -> "Expansion | None":
        """Of the degree that saves most work at points of about these `reaches`, if any does."""
        n, p = rows.q.shape
        # A monomial costs about what a row does, and each point is visited about twice.
        costs = {0: 2 * n * len(reaches)}
        for degree in range(2, _MOST_DEGREE + 1):
            monomials = math.comb(p + degree, degree)
            if monomials * p <= _MOST_COEFFICIENTS:
                beyond = np.count_nonzero(reaches > _radius(degree))
                costs[degree] = monomials * (n + 2 * len(reaches)) + 2 * n * int(beyond)
        best = min(costs, key=costs.__getitem__)
        return cls.of(rows, best) if best else None

    @classmethod
    def of(cls, rows: FittedRows, degree: int) -> "Expansion":
        factors = np.array(list(combinations_with_replacement(range(rows.width + 1), degree)))
        powers, radius = np.count_nonzero(factors, axis=1), _radius(degree)
        nodes = np.polynomial.chebyshev.chebpts1(degree + 1)
        to_powers = np.linalg.inv(np.vander(nodes, increasing=True))

        def of_span(span: slice) -> Floats:
            scores, _ = rows.score_and_information(span, radius * nodes[:, None])
            terms = _monomials(rows.q[span], factors)
            terms *= (to_powers @ scores)[powers]
            return terms @ rows.q[span]

        sums = sum(parallel.in_threads(of_span, _spans(len(rows.q), factors), "Sums"))
        multinomials = np.array([_orderings(each) for each in factors.tolist()])
        return cls(radius, factors, sums * (multinomials / radius**powers)[:, None])

    def gradients(self, deltas: Floats) -> Floats:
        """g at each of the (points, p) `deltas`."""
        gradients = np.empty_like(deltas)

        def store(span: slice) -> None:
            gradients[span] = _monomials(deltas[span], self.factors).T @ self.coefficients

        parallel.for_each(store, _spans(len(deltas), self.factors))
        return gradients


def _radius(degree: int) -> float:
    """Within which interpolation misses a score by no more than a negligible change in η would.

    For degree d and radius r it misses by rᵈ⁺¹/(2ᵈ(d + 1)!) times a higher derivative of the score,
    and those are of the size of the first, within a small factor.
    """
    return float(
        (tolerances.SETTLED * 2**degree * math.factorial(degree + 1)) ** (1 / (degree + 1))
    )


def _monomials(points: Floats, factors: Ints) -> Floats:
    """(monomials, points), for (points, p)."""
    values = np.ones((points.shape[1] + 1, len(points)))
    values[1:] = points.T
    monomials = values[factors[:, 0]]
    for positions in factors.T[1:]:
        monomials *= values[positions]
    return monomials


def _orderings(factors: list[int]) -> int:
    """The multinomial coefficient of a monomial. Position 0 holds the constant."""
    counts = Counter(filter(None, factors))
    return math.factorial(counts.total()) // math.prod(map(math.factorial, counts.values()))


def _spans(count: int, factors: Ints) -> list[slice]:
    return parallel.spans(count, max(_TILE_POINTS, _TILE_VALUES // len(factors)))
