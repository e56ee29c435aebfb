"""Training windows as sums of products of their rows, and the fit that those sums give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints
from cvboot.formula.basis import Basis, block_rows, learn_basis
from cvboot.formula.design import Design
from cvboot.formula.window_basis import WindowBasis
from cvboot.models import tolerances
from cvboot.models.ar import first_order, higher_order, holes
from cvboot.models.ar.first_order import FirstOrderSums, lag_features
from cvboot.models.ar.forecast import OriginFits, state_weights
from cvboot.models.ar.higher_order import HigherOrderSums
from cvboot.models.ar.holes import Holes
from cvboot.models.linalg import is_exact, qr_r, quadratic_form, response_size, solve_grams
from cvboot.models.sparse_grams import Pattern
from cvboot.splits.origins import Origins

# Rows for each column, in a sample that is to whiten its window roughly.
_SAMPLE_ROWS = 16


@dataclass(frozen=True)
class Windows:
    """One model's windows. A term of their sums is a row together with the `order` rows before."""

    design: Design
    order: int
    origins: Origins
    # Steps from the row before. AR(1) sums the rows at each distinct gap apart.
    gaps: Ints
    distinct: Ints
    rows_by_gap: Sequence[Ints]
    # Above AR(1), any holes are filled, and the terms are of the filled series.
    holes: Holes | None
    # Set where the sums keep only the entries that can be nonzero.
    pattern: Pattern | None

    @classmethod
    def of(
        cls, design: Design, order: int, origins: Origins, pattern: Pattern | None = None
    ) -> "Windows":
        gaps = np.append(0, np.diff(origins.steps))
        distinct = np.unique(gaps[1:]) if order == 1 else np.ones(1, np.intp)
        rows = [np.flatnonzero(gaps == gap) for gap in distinct]
        has_holes = origins.seen[-1] > origins.steps[0] + origins.high[-1]
        filled = Holes.of(origins.steps, order) if order > 1 and has_holes else None
        return cls(design, order, origins, gaps, distinct, rows, filled, pattern)

    @property
    def values_per_origin(self) -> int:
        columns, origins = self.design.width + 1, self.origins
        entries = len(self.pattern.left) if self.pattern else columns**2
        of_holes = self.holes and self.holes.values_per_window(origins.low, origins.high, columns)
        return len(self.distinct) * entries * (self.order + 1) ** 2 + (of_holes or 0)

    def suitable(self) -> Bools:
        """The origins with enough rows and, if they have a hole, twice the order in steps."""
        count = self.origins.high - self.origins.low
        is_enough = count > self.design.width + self.order
        if self.holes:
            start, stop = self.bounds(np.arange(len(count)))
            is_enough &= (stop - start >= self.order) | (stop - start + self.order == count)
        return np.asarray(is_enough)

    def bounds(self, which: Ints) -> tuple[Ints, Ints]:
        """The range of each origin's terms."""
        low, high = self.origins.low[which], self.origins.high[which]
        if self.holes:
            low, high = self.holes.slots.take(low, mode="clip"), self.holes.slots[high - 1] + 1
        return low + self.order, high


class Aliasing(NamedTuple):
    """For windows on the first axis; the first two as `OriginFits` holds them."""

    is_aliased: Bools
    null: Floats
    ok: Bools


class Solution(NamedTuple):
    """Least squares from Gram matrices, shaped (segments, origins, ...)."""

    # Of the whitened columns.
    coefficients: Floats
    rss: Floats
    # The size of the sums of which the RSS is a difference.
    summed: Floats
    ok: Bools
    leverages: Callable[[Floats], Floats]


class _Whitened(NamedTuple):
    """Windows, on the last axis, at the AR coefficients that suit them best."""

    gram: Floats
    log_det: Floats
    ar: Floats
    found: Bools


@dataclass(frozen=True)
class LocalBasis:
    """A basis for each of some segments, whitened on the window of the segment's first origin."""

    windows: Windows
    basis: Basis
    # (segments, width + 1, width + 1): takes rows of [X y] to about orthonormal ones.
    to_white: Floats
    # (segments, 1): the `response_size` of each first window.
    size: Floats

    @classmethod
    def learn(cls, windows: Windows, which: Ints) -> "LocalBasis":
        """For (segments, origins)."""
        width, origins = windows.design.width, windows.origins
        low, high = origins.low[which[:, :1]], origins.high[which[:, :1]]
        basis: Basis
        # Newest first, so that a constant column is centred on a row that later windows share.
        if windows.design.is_learned:
            # The basis may serve only this window, so a pass over it all would double the work.
            count = _SAMPLE_ROWS * (width + 1)
            rows = high - 1 - (high - low) * np.arange(count) // count
            stop = origins.high[which[:, -1:]] + origins.horizon
            basis = WindowBasis.learn(windows.design, low, high, stop, rows)
        else:
            rows = np.maximum(high - 1 - np.arange((high - low).max()), low)
            basis = learn_basis(windows.design, rows)
        spans = parallel.spans(rows.shape[1], block_rows(width))
        blocks = (np.moveaxis(basis.fit_block(rows[:, span]), 0, -1) for span in spans)
        r = qr_r(np.concatenate(list(map(qr_r, blocks)), axis=1))
        lengths, diagonal = np.linalg.norm(r, axis=1), np.einsum("sii->si", r)
        is_left = ~(np.abs(diagonal) > tolerances.STRETCH * np.maximum(lengths, 1))
        is_left[:, -1] = False
        r = np.where(is_left[:, None] | is_left[..., None], np.eye(width + 1), r)
        # y becomes its residual from the first window's fit, in its own units.
        r[:, -1, -1] = 1
        size = response_size(lengths[:, -1:], rows.shape[1], basis.centre)
        return cls(windows, basis, np.linalg.inv(np.nan_to_num(r)), size)

    @property
    def width(self) -> int:
        return self.windows.design.width

    def rows(self, rows: Ints) -> Floats:
        """Whitened [X y], (columns, ..., segments, rows)."""
        block = self.basis.fit_block(np.clip(rows, 0, len(self.windows.design) - 1))
        return np.moveaxis(self.to_white.mT @ np.moveaxis(block, 0, -2), -2, 0)

    def slots(self, at: Ints) -> Floats:
        """The same, where `at` counts any filled holes too."""
        filled = self.windows.holes
        return filled.filled(self.rows, at) if filled else self.rows(at)

    def features(self, start: Ints, stop: Ints, length: int) -> Floats:
        """(gaps, features, segments, length) for the terms from `start`, zero from `stop` on."""
        windows = self.windows
        at = start[:, None] + np.arange(-windows.order, length)
        features, at = lag_features(self.slots(at), windows.order)[None], at[:, windows.order :]
        if len(windows.distinct) > 1:
            gaps = windows.gaps.take(at, mode="clip")
            features = features * (gaps == windows.distinct[:, None, None, None])
        return features if (at[:, -1] < stop).all() else np.where(at < stop[:, None], features, 0)

    def fit(self, which: Ints, products: Floats) -> tuple[OriginFits, Bools]:
        """From (gaps, features, features, *which.shape) sums; and which of the fits are sure."""
        origins, shape = self.windows.origins, which.shape
        products = products.reshape(*products.shape[:3], -1)
        aliasing = self._pin_aliased(products)
        whitened = self._whitened(products, which)
        n, to_x = origins.high[which] - origins.low[which], self.to_white[:, :-1, :-1]
        # Where the first window's least-squares fit stays exact, only rounding is left of y.
        yy = whitened.gram[-1, -1].reshape(shape)
        stays_exact = is_exact(yy, n, self.size) & (not self.windows.order)
        solved, rss, summed, ok, leverages = self._solve(whitened.gram, shape, stays_exact)
        # Sums keep fewer digits than a QR, so other near-exact fits are left to refits.
        has_digits = (rss > tolerances.RUNNING_SUMS * summed) & ~is_exact(rss, n, 100 * self.size)
        sure = (whitened.found & aliasing.ok).reshape(shape) & ok & (stays_exact | has_digits)
        coefficients = solved @ to_x.mT - self.to_white[:, None, :-1, -1]
        ar = whitened.ar.T.reshape(*shape, self.windows.order)
        state, state_covariance, state_slopes = self._state(which, coefficients, ar, sure)
        fits = OriginFits(
            basis=self.basis,
            n=n,
            is_aliased=aliasing.is_aliased.reshape(*shape, self.width),
            coefficients=coefficients,
            ar=ar,
            rss=np.where(stays_exact, 0, rss),
            log_det=whitened.log_det.reshape(shape),
            state=state,
            state_covariance=state_covariance,
            state_slopes=state_slopes,
            null=aliasing.null.reshape(*shape, *aliasing.null.shape[1:]),
            leverages=leverages,
        )
        return fits, sure

    def _pin_aliased(self, products: Floats) -> Aliasing:
        """Find columns that are zero all through a window, such as a category still to come.

        A unit is added to their sums, which gives them a coefficient of zero.
        """
        squares = np.einsum("giin->in", products).reshape(-1, self.width + 1, products.shape[-1])
        is_absent = np.asarray(~squares[:, :-1].any(axis=0))
        x = np.arange(self.width)
        products[0, x, x] += is_absent
        null = np.eye(self.width)[:, is_absent.any(axis=1)] * is_absent.T[..., None]
        return Aliasing(is_absent.T, null, np.ones(len(null), bool))

    def _solve(self, gram: Floats, shape: tuple[int, ...], stays_exact: Bools) -> Solution:
        gram = np.moveaxis(gram, -1, 0).reshape(*shape, self.width + 1, -1)
        gram[stays_exact, -1] = 0
        gram[stays_exact, :, -1] = 0
        xx, xy, yy = gram[..., :-1, :-1], gram[..., :-1, -1], gram[..., -1, -1]
        solution = solve_grams(xx, xy, tolerances.RUNNING_SUMS, rescale=True)
        solved, to_x = solution.coefficients, self.to_white[:, None, :-1, :-1]
        summed = yy + np.einsum("...i,...ii,...i->...", solved, xx, solved)
        leverages = partial(quadratic_form, to_x @ solution.inverse @ to_x.mT)
        return Solution(solved, solution.rss(yy), summed, solution.ok, leverages)

    def _whitened(self, products: Floats, which: Ints) -> _Whitened:
        low, high = self.windows.origins.low[which], self.windows.origins.high[which]
        windows, count, n = self.windows, low.size, (high - low).ravel()
        if not windows.order:
            return _Whitened(
                products[0], np.zeros(count), np.zeros((0, count)), np.ones(count, bool)
            )
        start = windows.bounds(which)[0]
        first = np.array(
            [self.slots(start + k).reshape(-1, count) for k in range(-windows.order, 0)]
        )
        if windows.order == 1:
            ends = (
                np.searchsorted(rows, [low.ravel() + 1, high.ravel()])
                for rows in windows.rows_by_gap
            )
            counts = np.array([stop - start for start, stop in ends])
            sums = FirstOrderSums.from_products(
                n, first[0], windows.distinct, counts, products, windows.pattern
            )
            theta, found = first_order.maximise(sums)
            (gram, log_det), ar = sums.whitened(theta), np.tanh(theta)[None]
        else:
            higher = HigherOrderSums.from_products(n, first, products[0], windows.pattern)
            if windows.holes:
                higher = windows.holes.sums(higher, self.rows, low, high)
                theta, found = holes.maximise(higher)
            else:
                theta, found = higher_order.maximise(higher)
            (gram, log_det), ar = higher.whitened(theta), higher_order.coefficients(theta)
        # Near a root of -1, the sums of differences cancel.
        summed = products[:, len(gram) - 1, gram.shape[1] - 1].sum(axis=0)
        kept = gram[-1, -1] > tolerances.RUNNING_SUMS * summed
        return _Whitened(gram, log_det, ar, found & kept)

    def _state(
        self, which: Ints, coefficients: Floats, ar: Floats, sure: Bools
    ) -> tuple[Floats, Floats, Floats]:
        """As `OriginFits` holds it. The newest errors are carried over any holes to the origin."""
        origins, order = self.windows.origins, self.windows.order
        if self.windows.holes:
            weights, covariance = self._state_weights(which, ar, sure)
            errors, slopes = self._newest_errors(which, coefficients, weights.shape[-1])
            return (weights @ errors[..., None])[..., 0], covariance, weights @ slopes
        errors, slopes = self._newest_errors(which, coefficients, order)
        if order != 1:
            return errors, np.broadcast_to(0.0, (*ar.shape, order)), slopes
        last = origins.high[which] - 1
        carried = ar ** (origins.seen[which] - 1 - origins.steps[last])[..., None]
        covariance = ((1 - carried**2) / (1 - ar**2))[..., None]
        return carried * errors, covariance, carried[..., None] * slopes

    def _newest_errors(
        self, which: Ints, coefficients: Floats, count: int
    ) -> tuple[Floats, Floats]:
        """The residuals of each window's last rows, newest first; and their slopes in β."""
        low, high = self.windows.origins.low[which], self.windows.origins.high[which]
        errors = np.empty((*which.shape, count))
        slopes = np.empty((*errors.shape, self.width))
        for lag in range(count):
            block = self.basis.fit_block(np.maximum(high - 1 - lag, low))
            errors[..., lag] = block[-1] - np.einsum("j...,...j->...", block[:-1], coefficients)
            slopes[..., lag, :] = -np.moveaxis(block[:-1], 0, -1)
        return errors, slopes

    def _state_weights(self, which: Ints, ar: Floats, sure: Bools) -> tuple[Floats, Floats]:
        """`state_weights` for each origin, with the newest row first."""
        origins, order = self.windows.origins, self.windows.order
        low, high, seen = origins.low[which], origins.high[which], origins.seen[which]
        at_holes = {
            at: state_weights(ar[at], origins.steps[low[at] : high[at]], seen[at])
            for at in map(tuple, np.argwhere(sure & (origins.steps[high - order] < seen - order)))
        }
        rows = max([order, *(own.shape[1] for own, _ in at_holes.values())])
        weights = np.tile(np.eye(order, rows), (*which.shape, 1, 1))
        covariance = np.zeros((*ar.shape, order))
        for at, (own, unexplained) in at_holes.items():
            weights[at][:, : own.shape[1]], covariance[at] = own[:, ::-1], unexplained
        return weights, covariance
