"""OLS and AR(1) at every origin in linear time, from running sums of products.

Sums are never subtracted. The origins of a segment share a core of rows, and each window is that
core plus a suffix sum before it and a prefix sum after it. Every segment has its own basis, learned
from its first window, so that the sums stay well conditioned and hold nothing from the future.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints
from cvboot.formula.design import Design
from cvboot.models import ar_likelihood
from cvboot.models.forecast import OriginFits
from cvboot.models.triangle import (
    block_rows,
    is_exact,
    is_near_singular,
    r_factor,
    unit_diagonal,
)
from cvboot.splits.origins import Origins

# How far past its first window a basis is used, in windows. Origins that prove too far from their
# basis, as after a level shift or at a high degree, are tried again with the next.
_REACHES = (0.5, 0.06, 0.008)
_LEAST_EIGENVALUE = 1e-7
_TASK_VALUES = 2**19

# Takes origins, their fits, and which of them are sure.
Consumer = Callable[[Ints, OriginFits, Bools], None]


def fit_origins(
    design: Design, order: int, origins: Origins, is_student: bool, consume: Consumer
) -> Ints:
    """Hand each batch of fits to `consume`, and return the origins that are left to refit."""
    done = np.zeros(len(origins), bool)
    has_rows = origins.high - origins.low > design.width + order
    series = _Series.of(design, order, origins, is_student)

    def run(task: Callable[[], tuple[Ints, OriginFits, Bools]]) -> None:
        with np.errstate(all="ignore"):
            which, fits, sure = task()
            consume(which, fits, sure)
        done[which[sure]] = True

    for reach in _REACHES:
        pending = np.flatnonzero(has_rows & ~done)
        tasks = list(_tasks(series, pending, reach)) if len(pending) else []
        for _ in parallel.in_threads(run, tasks, "Origins"):
            pass
    return np.flatnonzero(~done)


@dataclass(frozen=True)
class _Series:
    design: Design
    order: int
    origins: Origins
    is_student: bool
    # Steps from the row before, the distinct such gaps, and the rows at each of those.
    gaps: Ints
    distinct: Ints
    rows_by_gap: list[Ints]

    @classmethod
    def of(cls, design: Design, order: int, origins: Origins, is_student: bool) -> "_Series":
        gaps = np.append(0, np.diff(origins.steps))
        distinct = np.unique(gaps[1:]) if order else np.ones(1, np.intp)
        rows = [np.flatnonzero(gaps == gap) for gap in distinct]
        return cls(design, order, origins, is_student, gaps, distinct, rows)

    @property
    def origins_per_task(self) -> int:
        features = (self.design.width + 1) * (self.order + 1)
        return max(8, _TASK_VALUES // (len(self.distinct) * features**2 + 8))

    def bounds(self, which: Ints) -> tuple[Ints, Ints]:
        """The terms of each origin's sums: its rows, or for AR(1) the later row of each pair."""
        return self.origins.low[which] + self.order, self.origins.high[which]


def _tasks(
    series: _Series, pending: Ints, reach: float
) -> Iterator[Callable[[], tuple[Ints, OriginFits, Bools]]]:
    origins, most = series.origins, series.origins_per_task
    if origins.window:
        labels = origins.seen[pending] // max(1, int(reach * origins.window))
    else:
        labels = np.floor(np.log(origins.high[pending]) / np.log1p(reach))
    starts = np.flatnonzero(np.append(True, np.diff(labels)))
    ends = np.append(starts[1:], len(pending))
    is_short = ends - starts <= most
    for start, end in zip(starts[~is_short], ends[~is_short], strict=True):
        yield from _long_segment(series, pending[start:end])
    starts, ends = starts[is_short], ends[is_short]
    together = (
        1
        if not origins.window
        else max(1, min(int(most / (reach * origins.window + 1)), 2**18 // origins.window))
    )
    for span in parallel.spans(len(starts), together):
        padded = starts[span, None] + np.arange((ends - starts)[span].max())
        yield partial(_short_segments, series, pending[np.minimum(padded, ends[span, None] - 1)])


def _short_segments(series: _Series, which: Ints) -> tuple[Ints, OriginFits, Bools]:
    local, (low, high) = _Local(series, which[:, 0]), series.bounds(which)
    return local.fit(which, local.total(low[:, -1], high[:, 0]))


def _long_segment(
    series: _Series, members: Ints
) -> Iterator[Callable[[], tuple[Ints, OriginFits, Bools]]]:
    """Cut a segment into tasks. Their cores differ by whole stretches, summed just once."""
    local = _Local(series, members[:1])
    parts = [members[None, span] for span in parallel.spans(len(members), series.origins_per_task)]
    low = series.bounds(np.array([part[0, -1] for part in parts]))[0][:, None]
    high = series.bounds(np.array([part[0, 0] for part in parts]))[1][:, None]
    if low[-1] > high[0]:
        # Holes have left these windows no rows in common.
        yield from (partial(_short_segments, series, part) for part in parts)
        return
    before = [np.zeros(1)]
    for at in reversed(range(len(parts) - 1)):
        before.append(
            before[-1] + local.total(low[at], low[at + 1]) if series.origins.window else before[-1]
        )
    core = local.total(low[-1], high[0])
    for at, part in enumerate(parts):
        core = core + local.total(high[max(at - 1, 0)], high[at])
        yield partial(local.fit, part, core + before.pop())


class _Local:
    """A basis for each of some segments, whitened on the window of the segment's first origin."""

    def __init__(self, series: _Series, firsts: Ints) -> None:
        self.series, self.width = series, series.design.width
        low, high = series.origins.low[firsts, None], series.origins.high[firsts, None]
        # Newest first, so that a constant column is centred on a row that later windows share.
        rows = np.maximum(high - 1 - np.arange((high - low).max()), low)
        self.basis = series.design.learn(rows)
        spans = parallel.spans(rows.shape[1], block_rows(self.width))
        blocks = (np.moveaxis(self.basis.block(rows[:, span]), 0, -1) for span in spans)
        if len(firsts) == 1:
            r = r_factor(np.vstack([r_factor(block[0]) for block in blocks]))[None]
        else:
            r = np.asarray(np.linalg.qr(np.concatenate(list(blocks), axis=1), mode="r"))
        lengths, diagonal = np.linalg.norm(r, axis=1), np.einsum("sii->si", r)
        # A column with next to nothing new is left as it is: stretching it would hide the loss.
        is_left = ~(np.abs(diagonal) > 1e-5 * np.maximum(lengths, 1))
        is_left[:, -1] = False
        r = np.where(is_left[:, None] | is_left[..., None], np.eye(self.width + 1), r)
        # y becomes its residual from the first window's fit, in its own units.
        r[:, -1, -1] = 1
        self.to_white = np.linalg.inv(np.nan_to_num(r))
        self.size = 50 * lengths[:, -1:] / np.sqrt(rows.shape[1]) + 0.05 * np.abs(self.basis.centre)

    def rows(self, rows: Ints) -> Floats:
        """Whitened [X y], (columns, segments, rows)."""
        block = self.basis.block(np.clip(rows, 0, len(self.series.design) - 1))
        return (self.to_white.mT @ block.swapaxes(0, 1)).swapaxes(0, 1)

    def features(self, start: Ints, stop: Ints, length: int) -> Floats:
        """(gaps, features, segments, length) for the terms from `start`, zero from `stop` on."""
        series = self.series
        at = start[:, None] + np.arange(-series.order, length)
        z, at = self.rows(at), at[:, series.order :]
        if series.order:
            gaps = series.gaps.take(at, mode="clip")
            features = ar_likelihood.pair_features(z[..., 1:], z[..., :-1], gaps, series.distinct)
        else:
            features = z[None]
        return (
            features
            if (start + length <= stop).all()
            else np.where(at < stop[:, None], features, 0)
        )

    def total(self, start: Ints, stop: Ints) -> Floats:
        """(gaps, features, features, segments, 1): the products summed over start:stop."""
        total = np.zeros(1)
        size = block_rows(self.width) // len(self.series.distinct)
        for span in parallel.spans(max(1, int((stop - start).max())), size):
            features = self.features(start + span.start, stop, span.stop - span.start).swapaxes(
                1, 2
            )
            total = total + np.moveaxis(features @ features.mT, 1, -1)[..., None]
        return total

    def _edge(self, start: Ints, stop: Ints, counts: Ints, is_suffix: bool) -> Floats:
        """Products summed over the first or last `counts` terms of start:stop, (..., origins)."""
        length = int((stop - start).max())
        if not length:
            return np.zeros(1)
        features = self.features(start, stop, length + 1)
        if is_suffix:
            features, counts = features[..., ::-1], length - (stop - start)[:, None] + counts
        else:
            features = np.roll(features, 1, axis=-1)
        sums = features[:, :, None] * features[:, None]
        np.cumsum(sums, axis=-1, out=sums)
        flat = counts + np.arange(len(start))[:, None] * (length + 1)
        return sums.reshape(*sums.shape[:3], -1).take(flat, axis=-1)

    def fit(self, which: Ints, core: Floats) -> tuple[Ints, OriginFits, Bools]:
        low, high = self.series.bounds(which)
        products = core + self._edge(low[:, 0], low[:, -1], low[:, -1:] - low, is_suffix=True)
        products = products + self._edge(high[:, 0], high[:, -1], high - high[:, :1], False)
        products = np.broadcast_to(products, (*core.shape[:3], *which.shape))
        n = high - low + self.series.order
        products = products.reshape(*core.shape[:3], -1)
        gram, log_det, rho, sure, is_absent = self._whitened(products, low, high)
        sure = sure.reshape(which.shape) & (low[:, -1:] <= high[:, :1])
        gram = np.moveaxis(gram, -1, 0).reshape(*which.shape, self.width + 1, -1)
        sure &= ~is_near_singular(unit_diagonal(gram), _LEAST_EIGENVALUE)
        gram = np.where(sure[..., None, None], gram, np.eye(self.width + 1))
        xx, xy = gram[..., :-1, :-1], gram[..., :-1, -1:]
        solved = xy / xx if self.width == 1 else np.linalg.solve(xx, xy)
        rss = gram[..., -1, -1] - np.einsum("...ij,...ij->...", solved, xy)
        sure &= ~is_exact(rss, n, 100 * self.size)
        to_x = self.to_white[:, :-1, :-1]
        coefficients = solved[..., 0] @ to_x.mT - self.to_white[:, None, :-1, -1]
        is_absent = is_absent.T.reshape(*which.shape, -1)
        null = np.eye(self.width)[:, is_absent.any(axis=(0, 1))] * is_absent[..., None]
        inverse = None
        if self.series.is_student:
            inverse = to_x[:, None] @ np.linalg.inv(xx) @ to_x[:, None].mT
        ar = rho.reshape(*which.shape, -1)
        state = self._state(which, coefficients, ar)
        rank, log_det = self.width - is_absent.sum(axis=-1), log_det.reshape(which.shape)
        fits = OriginFits(
            self.basis, n, rank, coefficients, ar, rss, log_det, *state, null, inverse
        )
        return which, fits, sure

    def _whitened(
        self, products: Floats, low: Ints, high: Ints
    ) -> tuple[Floats, Floats, Floats, Bools, Bools]:
        """Each window's Gram matrix at its best ρ, the log determinant, ρ, and two masks:

        the windows that are sure, and the columns that are zero all through a window, such as a
        category still to come. Those get a coefficient of zero.
        """
        series, count = self.series, low.size
        x = np.arange(self.width)
        if not series.order:
            gram = products[0].copy()
            is_absent = gram[x, x] == 0
            gram[x, x] += is_absent
            return gram, np.zeros(count), np.zeros((count, 0)), np.ones(count, bool), is_absent
        first = self.rows(low - 1).reshape(self.width + 1, -1)
        counts = np.array(
            [np.searchsorted(r, high) - np.searchsorted(r, low) for r in series.rows_by_gap]
        )
        n = (high - low + 1).ravel()
        sums = ar_likelihood.Sums.from_products(
            n, first, series.distinct, counts.reshape(-1, count), products
        )
        plain = sums.pairs[[0, 2]].sum(axis=(0, 1))
        is_absent = plain[x, x] == 0
        sums.first[x, x] += is_absent
        theta, sure = ar_likelihood.maximise(sums)
        gram, log_det = sums.whitened(theta)
        # Near ρ = -1 the three sums cancel.
        sure &= gram[-1, -1] > _LEAST_EIGENVALUE * sums.pairs[0, :, -1, -1].sum(axis=0)
        return gram, log_det, np.tanh(theta)[:, None], sure, is_absent

    def _state(self, which: Ints, coefficients: Floats, ar: Floats) -> tuple[Floats, Floats]:
        """The last observed error, carried over any hole to the origin."""
        if not self.series.order:
            return ar, ar[..., None]
        origins = self.series.origins
        last = origins.high[which] - 1
        block = self.basis.block(last)
        error = block[-1] - np.einsum("j...,...j->...", block[:-1], coefficients)
        carried = ar ** (origins.seen[which] - 1 - origins.steps[last])[..., None]
        return carried * error[..., None], ((1 - carried**2) / (1 - ar**2))[..., None]
