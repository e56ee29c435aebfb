"""Training windows as sums of products of their rows, and the fit that those sums give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints
from cvboot.formula.design import Basis, Design, block_rows
from cvboot.models import tolerances
from cvboot.models.ar import first_order, higher_order
from cvboot.models.ar.first_order import FirstOrderSums, lag_features
from cvboot.models.ar.forecast import OriginFits
from cvboot.models.ar.higher_order import HigherOrderSums
from cvboot.models.linalg import is_exact, qr_r, response_size, solve_grams
from cvboot.splits.origins import Origins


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

    @classmethod
    def of(cls, design: Design, order: int, origins: Origins) -> "Windows":
        gaps = np.append(0, np.diff(origins.steps))
        distinct = np.unique(gaps[1:]) if order == 1 else np.ones(1, np.intp)
        rows = [np.flatnonzero(gaps == gap) for gap in distinct]
        return cls(design, order, origins, gaps, distinct, rows)

    @property
    def values_per_origin(self) -> int:
        return len(self.distinct) * ((self.design.width + 1) * (self.order + 1)) ** 2

    def suitable(self) -> Bools:
        """The origins that have enough rows and, above AR(1), no hole after their first."""
        origins = self.origins
        count = origins.high - origins.low
        is_whole = origins.seen - origins.steps.take(origins.low, mode="clip") == count
        return np.asarray((count > self.design.width + self.order) & (is_whole | (self.order < 2)))

    def bounds(self, which: Ints) -> tuple[Ints, Ints]:
        """The range of each origin's terms."""
        return self.origins.low[which] + self.order, self.origins.high[which]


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
    def learn(cls, windows: Windows, firsts: Ints) -> "LocalBasis":
        width = windows.design.width
        low, high = windows.origins.low[firsts, None], windows.origins.high[firsts, None]
        # Newest first, so that a constant column is centred on a row that later windows share.
        rows = np.maximum(high - 1 - np.arange((high - low).max()), low)
        basis = windows.design.learn(rows)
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
        """Whitened [X y], (columns, segments, rows)."""
        block = self.basis.fit_block(np.clip(rows, 0, len(self.windows.design) - 1))
        return (self.to_white.mT @ block.swapaxes(0, 1)).swapaxes(0, 1)

    def features(self, start: Ints, stop: Ints, length: int) -> Floats:
        """(gaps, features, segments, length) for the terms from `start`, zero from `stop` on."""
        windows = self.windows
        at = start[:, None] + np.arange(-windows.order, length)
        features, at = lag_features(self.rows(at), windows.order)[None], at[:, windows.order :]
        if len(windows.distinct) > 1:
            gaps = windows.gaps.take(at, mode="clip")
            features = features * (gaps == windows.distinct[:, None, None, None])
        return features if (at[:, -1] < stop).all() else np.where(at < stop[:, None], features, 0)

    def fit(self, which: Ints, products: Floats) -> tuple[OriginFits, Bools]:
        """From (gaps, features, features, *which.shape) sums; and which of the fits are sure."""
        origins, shape = self.windows.origins, which.shape
        products = products.reshape(*products.shape[:3], -1)
        is_absent = self._fill_absent(products)
        whitened = self._whitened(products, origins.low[which], origins.high[which])
        gram = np.moveaxis(whitened.gram, -1, 0).reshape(*shape, self.width + 1, -1)
        n, to_x = origins.high[which] - origins.low[which], self.to_white[:, :-1, :-1]
        # Where the first window's least-squares fit stays exact, only rounding is left of y.
        stays_exact = is_exact(gram[..., -1, -1], n, self.size) & (not self.windows.order)
        gram[stays_exact, -1] = 0
        gram[stays_exact, :, -1] = 0
        xx, xy, yy = gram[..., :-1, :-1], gram[..., :-1, -1], gram[..., -1, -1]
        solution = solve_grams(xx, xy, tolerances.RUNNING_SUMS, rescale=True)
        solved, rss = solution.coefficients, solution.rss(yy)
        summed = yy + np.einsum("...i,...ii,...i->...", solved, xx, solved)
        # Sums keep fewer digits than a QR, so other near-exact fits are left to refits.
        has_digits = (rss > tolerances.RUNNING_SUMS * summed) & ~is_exact(rss, n, 100 * self.size)
        sure = whitened.found.reshape(shape) & solution.ok & (stays_exact | has_digits)
        coefficients = solved @ to_x.mT - self.to_white[:, None, :-1, -1]
        is_absent = is_absent.T.reshape(*shape, self.width)
        ar = whitened.ar.T.reshape(*shape, self.windows.order)
        state, state_covariance, state_slopes = self._state(which, coefficients, ar)
        fits = OriginFits(
            basis=self.basis,
            n=n,
            rank=self.width - is_absent.sum(axis=-1),
            coefficients=coefficients,
            ar=ar,
            rss=np.where(stays_exact, 0, rss),
            log_det=whitened.log_det.reshape(shape),
            state=state,
            state_covariance=state_covariance,
            state_slopes=state_slopes,
            null=np.eye(self.width)[:, is_absent.any(axis=(0, 1))] * is_absent[..., None],
            inverse_gram=to_x[:, None] @ solution.inverse @ to_x[:, None].mT,
        )
        return fits, sure

    def _fill_absent(self, products: Floats) -> Bools:
        """Find columns that are zero all through a window, such as a category still to come.

        A unit is added to their sums, which gives them a coefficient of zero.
        """
        squares = np.einsum("giin->in", products).reshape(-1, self.width + 1, products.shape[-1])
        is_absent = np.asarray(~squares[:, :-1].any(axis=0))
        x = np.arange(self.width)
        products[0, x, x] += is_absent
        return is_absent

    def _whitened(self, products: Floats, low: Ints, high: Ints) -> _Whitened:
        windows, count, n = self.windows, low.size, (high - low).ravel()
        if not windows.order:
            return _Whitened(
                products[0], np.zeros(count), np.zeros((0, count)), np.ones(count, bool)
            )
        first = np.array([self.rows(low + k).reshape(-1, count) for k in range(windows.order)])
        if windows.order == 1:
            ends = (
                np.searchsorted(rows, [low.ravel() + 1, high.ravel()])
                for rows in windows.rows_by_gap
            )
            counts = np.array([stop - start for start, stop in ends])
            sums = FirstOrderSums.from_products(n, first[0], windows.distinct, counts, products)
            theta, found = first_order.maximise(sums)
            (gram, log_det), ar = sums.whitened(theta), np.tanh(theta)[None]
        else:
            higher = HigherOrderSums.from_products(n, first, products)
            theta, found = higher_order.maximise(higher)
            (gram, log_det), ar = higher.whitened(theta), higher_order.coefficients(theta)
        # Near a root of -1, the sums of differences cancel.
        summed = products[:, self.width, self.width].sum(axis=0)
        kept = gram[-1, -1] > tolerances.RUNNING_SUMS * summed
        return _Whitened(gram, log_det, ar, found & kept)

    def _state(
        self, which: Ints, coefficients: Floats, ar: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """As `OriginFits` holds it. AR(1)'s newest error is carried over any hole to the origin."""
        origins, order = self.windows.origins, self.windows.order
        last, errors = origins.high[which] - 1, np.empty(ar.shape)
        slopes = np.empty((*ar.shape, self.width))
        for lag in range(order):
            block = self.basis.fit_block(last - lag)
            errors[..., lag] = block[-1] - np.einsum("j...,...j->...", block[:-1], coefficients)
            slopes[..., lag, :] = -np.moveaxis(block[:-1], 0, -1)
        if order != 1:
            return errors, np.broadcast_to(0.0, (*ar.shape, order)), slopes
        carried = ar ** (origins.seen[which] - 1 - origins.steps[last])[..., None]
        covariance = ((1 - carried**2) / (1 - ar**2))[..., None]
        return carried * errors, covariance, carried[..., None] * slopes
