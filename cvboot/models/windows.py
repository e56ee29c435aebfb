"""Training windows as sums of products of their rows, and the fit that those sums give."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints
from cvboot.formula.design import Design
from cvboot.models import ar_higher, ar_likelihood
from cvboot.models.ar_likelihood import lag_features
from cvboot.models.forecast import OriginFits
from cvboot.models.triangle import (
    block_rows,
    is_exact,
    is_near_singular,
    r_factor,
    response_size,
    unit_diagonal,
)
from cvboot.splits.origins import Origins

_LEAST_EIGENVALUE = 1e-7


@dataclass(frozen=True)
class Windows:
    """One model's windows. A term of their sums is a row together with the `order` rows before."""

    design: Design
    order: int
    origins: Origins
    is_student: bool
    # Steps from the row before. AR(1) sums the rows at each distinct gap apart.
    gaps: Ints
    distinct: Ints
    rows_by_gap: list[Ints]

    @classmethod
    def of(cls, design: Design, order: int, origins: Origins, is_student: bool) -> "Windows":
        gaps = np.append(0, np.diff(origins.steps))
        distinct = np.unique(gaps[1:]) if order == 1 else np.ones(1, np.intp)
        rows = [np.flatnonzero(gaps == gap) for gap in distinct]
        return cls(design, order, origins, is_student, gaps, distinct, rows)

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


class LocalBasis:
    """A basis for each of some segments, whitened on the window of the segment's first origin."""

    def __init__(self, windows: Windows, firsts: Ints) -> None:
        self.windows, self.width = windows, windows.design.width
        low, high = windows.origins.low[firsts, None], windows.origins.high[firsts, None]
        # Newest first, so that a constant column is centred on a row that later windows share.
        rows = np.maximum(high - 1 - np.arange((high - low).max()), low)
        self.basis = windows.design.learn(rows)
        r = self._r_factors(rows)
        lengths, diagonal = np.linalg.norm(r, axis=1), np.einsum("sii->si", r)
        # A column with next to nothing new is left as it is: stretching it would hide the loss.
        is_left = ~(np.abs(diagonal) > 1e-5 * np.maximum(lengths, 1))
        is_left[:, -1] = False
        r = np.where(is_left[:, None] | is_left[..., None], np.eye(self.width + 1), r)
        # y becomes its residual from the first window's fit, in its own units.
        r[:, -1, -1] = 1
        self.to_white = np.linalg.inv(np.nan_to_num(r))
        self.size = response_size(lengths[:, -1:], rows.shape[1], self.basis.centre)

    def _r_factors(self, rows: Ints) -> Floats:
        spans = parallel.spans(rows.shape[1], block_rows(self.width))
        blocks = (np.moveaxis(self.basis.block(rows[:, span]), 0, -1) for span in spans)
        return r_factor(np.concatenate(list(map(r_factor, blocks)), axis=1))

    def rows(self, rows: Ints) -> Floats:
        """Whitened [X y], (columns, segments, rows)."""
        block = self.basis.block(np.clip(rows, 0, len(self.windows.design) - 1))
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
        gram[stays_exact, -1] = gram[stays_exact, :, -1] = np.eye(self.width + 1)[-1]
        sure = whitened.found.reshape(shape) & ~is_near_singular(
            unit_diagonal(gram), _LEAST_EIGENVALUE
        )
        gram = np.where(sure[..., None, None], gram, np.eye(self.width + 1))
        xx, xy = gram[..., :-1, :-1], gram[..., :-1, -1:]
        solved = xy / xx if self.width == 1 else np.linalg.solve(xx, xy)
        rss = gram[..., -1, -1] - np.einsum("...ij,...ij->...", solved, xy)
        coefficients = solved[..., 0] @ to_x.mT - self.to_white[:, None, :-1, -1]
        is_absent, ar = (
            is_absent.T.reshape(*shape, self.width),
            whitened.ar.T.reshape(*shape, self.windows.order),
        )
        state, state_covariance = self._state(which, coefficients, ar)
        is_student = self.windows.is_student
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
            null=np.eye(self.width)[:, is_absent.any(axis=(0, 1))] * is_absent[..., None],
            inverse_gram=to_x[:, None] @ np.linalg.inv(xx) @ to_x[:, None].mT
            if is_student
            else None,
        )
        # Sums keep fewer digits than a QR, so other near-exact fits are left to refits.
        return fits, sure & (stays_exact | ~is_exact(rss, n, 100 * self.size))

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
            sums = ar_likelihood.Sums.from_products(n, first[0], windows.distinct, counts, products)
            theta, found = ar_likelihood.maximise(sums)
            (gram, log_det), ar = sums.whitened(theta), np.tanh(theta)[None]
        else:
            higher = ar_higher.Sums.from_products(n, first, products)
            theta, found = ar_higher.maximise(higher)
            (gram, log_det), ar = higher.whitened(theta), ar_higher.coefficients(theta)
        # Near a root of -1, the sums of differences cancel.
        kept = gram[-1, -1] > _LEAST_EIGENVALUE * products[:, self.width, self.width].sum(axis=0)
        return _Whitened(gram, log_det, ar, found & kept)

    def _state(self, which: Ints, coefficients: Floats, ar: Floats) -> tuple[Floats, Floats]:
        """The newest errors. AR(1)'s is carried over any hole to the origin."""
        origins, order = self.windows.origins, self.windows.order
        last, errors = origins.high[which] - 1, np.empty(ar.shape)
        for lag in range(order):
            block = self.basis.block(last - lag)
            errors[..., lag] = block[-1] - np.einsum("j...,...j->...", block[:-1], coefficients)
        if order != 1:
            return errors, np.broadcast_to(0.0, (*ar.shape, order))
        carried = ar ** (origins.seen[which] - 1 - origins.steps[last])[..., None]
        return carried * errors, ((1 - carried**2) / (1 - ar**2))[..., None]
