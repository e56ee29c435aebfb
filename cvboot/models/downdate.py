"""Least squares without each fold's rows, exactly, from the one fit to all rows.

With X = QR on all rows and Qs the rows that a fold withholds, the training Gram matrix in that
basis is I - QsᵀQs. Large folds solve that. Small ones solve I - QsQsᵀ, which for one row is the
familiar e / (1 - h). Leading columns of Q give every lower degree at no further cost.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints
from cvboot.formula.design import Rows
from cvboot.models.fit import Fit
from cvboot.models.predictive import Predictive
from cvboot.models.triangle import (
    Triangle,
    block_rows,
    is_near_singular,
)
from cvboot.splits.folds import Folds

# Subtraction is trusted while it leaves this share of every direction of X, and of the RSS.
_LEAST_SHARE = 1e-6
_MOST_DUAL_ROWS = 64


@dataclass(frozen=True)
class Downdated:
    # For each model, aligned with the folds' tested rows.
    predictives: list[Predictive]
    # (models, folds); zero where a fit is exact.
    rss: Floats
    # Folds whose values are not to be used, and must be refitted.
    unsure: Bools
    fits: dict[int, list[Fit]]


@dataclass(frozen=True)
class _Slab:
    """Equally many rows from each of some folds, padded where a fold has run out."""

    shape: tuple[int, int]
    # Flat positions in the folds' rows, and which of them are real; None if all are.
    positions: Rows
    real: Bools | None = None


def downdate(
    whole: Triangle,
    widths: Sequence[int],
    folds: Folds,
    is_student: bool,
    wants_fits: bool,
    anchors: Bools | None = None,
) -> Downdated:
    """`anchors` mark withheld rows that stay in training: one for each category that would vanish.

    Its own coefficient fits such a row exactly, so it changes nothing but keeps X of full rank.
    """
    job = _Job(whole, widths, folds, is_student, wants_fits, anchors)
    for _ in parallel.in_threads(job.solve, list(job.batches()), "Folds"):
        pass
    job.rss[job.is_exact] = 0
    n = folds.train_sizes
    anchored = 0 if anchors is None else np.bincount(folds.fold_of[anchors], minlength=len(folds))

    def predictive(at: int) -> Predictive:
        rss = job.rss[at] * np.nan if job.is_exact[at] else job.rss[at]
        mean = folds.of_tested(job.mean[at])
        if not is_student:
            return Predictive.normal(mean, folds.to_rows(np.sqrt(rss / n)))
        df = folds.to_rows(n - widths[at] + anchored)
        return Predictive.student(mean, folds.to_rows(rss), df, folds.of_tested(job.leverage[at]))

    with np.errstate(invalid="ignore", divide="ignore"):
        predictives = list(map(predictive, range(len(widths))))
    return Downdated(predictives, job.rss, job.unsure, job.fits)


class _Job:
    def __init__(
        self,
        whole: Triangle,
        widths: Sequence[int],
        folds: Folds,
        is_student: bool,
        wants_fits: bool,
        anchors: Bools | None,
    ) -> None:
        self.basis, self.widths = whole.basis, list(widths)
        self.folds, self.anchors = folds, anchors
        self.is_student, self.wants_fits = is_student, wants_fits
        self.width = p = whole.basis.design.width
        # y = Qc + e, and `to_q` turns rows of [X y] into rows of [Q e].
        self.c = whole.r[:p, p]
        self.inverse = np.linalg.inv(whole.r[:p, :p])
        self.to_q = np.block(
            [[self.inverse.T, np.zeros((p, 1))], [-self.inverse @ self.c, np.ones(1)]]
        )
        self.whole_rss = np.array([np.square(whole.r[width:, p]).sum() for width in widths])
        self.is_exact = whole.is_exact(self.whole_rss)
        # Q is orthonormal only as far as X is well conditioned.
        condition = np.abs(self.inverse).max(initial=0) * np.sqrt(whole.n)
        self.least = float(np.clip(1e-8 * condition, _LEAST_SHARE, 1e-2))
        self.mean = np.empty((len(widths), len(folds.rows)))
        self.leverage = np.zeros((len(widths), len(folds.rows) * is_student))
        self.rss = np.empty((len(widths), len(folds)))
        self.unsure = np.zeros(len(folds), bool)
        self.fits: dict[int, list[Fit]] = {}

    def batches(self) -> Iterator[Ints]:
        """Folds of about one size, as many as make a block of rows."""
        sizes, rows = self.folds.sizes, block_rows(self.width)
        if sizes.min() == sizes.max():
            classes = [np.arange(len(sizes))]
        else:
            ranks = np.floor(4 * np.log2(sizes.max() / sizes))
            classes = [np.flatnonzero(ranks == rank) for rank in np.unique(ranks)]
        for members in classes:
            size = int(sizes[members].max())
            # Large random folds are walked side by side, so that their rows share the cache.
            count = rows // size if size <= rows // 4 else 16
            if not self._is_small(size):
                count = min(count, 2**22 // (self.width + 1) ** 2)
            yield from (members[span] for span in parallel.spans(len(members), count))

    def _is_small(self, size: int) -> bool:
        return not self.wants_fits and size <= min(max(1, self.width // 3), _MOST_DUAL_ROWS)

    def solve(self, batch: Ints) -> None:
        size = int(self.folds.sizes[batch].max())
        with np.errstate(all="ignore"):
            if self._is_small(size):
                unsure = self._solve_small(batch, self._slab(batch, slice(0, size)))
            else:
                spans = parallel.spans(size, block_rows(self.width) // len(batch))
                unsure = self._solve_large(batch, spans)
        lost = ~(self.rss[:, batch] > _LEAST_SHARE * self.whole_rss[:, None])
        self.unsure[batch] = unsure | lost[~self.is_exact].any(axis=0)

    def _slab(self, batch: Ints, span: slice) -> _Slab:
        starts, sizes = self.folds.starts[batch], self.folds.sizes[batch]
        shape = (len(batch), span.stop - span.start)
        is_full = sizes.min() >= span.stop
        if is_full and starts[-1] - starts[0] == (shape[0] - 1) * shape[1]:
            return _Slab(shape, slice(starts[0] + span.start, starts[-1] + span.stop))
        offsets = np.arange(span.start, span.stop)
        positions = (starts[:, None] + np.minimum(offsets, sizes[:, None] - 1)).ravel()
        return _Slab(shape, positions, None if is_full else (offsets < sizes[:, None]).ravel())

    def _block(self, slab: _Slab) -> Floats:
        rows = self.folds.rows[slab.positions]
        # Consecutive rows are read in place, which spares leave-one-out a gather of every column.
        if rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all():
            return self.basis.block(slice(rows[0], rows[-1] + 1))
        return self.basis.block(rows)

    def _withheld(self, slab: _Slab) -> Floats:
        """[Q e], shaped (columns, folds, rows), and zero for rows that are not taken out."""
        q: Floats = self.to_q @ self._block(slab)
        if slab.real is not None:
            q[:, ~slab.real] = 0
        if self.anchors is not None:
            q[:, self.anchors[slab.positions]] = 0
        return q.reshape(-1, *slab.shape)

    def _store(self, into: Floats, slab: _Slab, values: Floats) -> None:
        if slab.real is None or isinstance(slab.positions, slice):
            into[slab.positions] = values.ravel()
        else:
            into[slab.positions[slab.real]] = values.ravel()[slab.real]

    def _solve_small(self, batch: Ints, slab: _Slab) -> Bools:
        withheld, size = self._withheld(slab), slab.shape[1]
        y = self.basis.design.response[self.folds.rows[slab.positions]].reshape(slab.shape)
        q, errors = withheld[:-1], withheld[-1]
        rest = np.eye(size) - np.einsum("pfi,pfj->fij", q, q)
        unsure = is_near_singular(rest, self.least) if size > 1 else rest[:, 0, 0] < self.least
        rest[unsure] = np.eye(size)
        above = self.width
        for at, width in reversed(list(enumerate(self.widths))):
            if width < above:
                rest += np.einsum("pfi,pfj->fij", q[width:above], q[width:above])
                errors = errors + np.tensordot(self.c[width:above], q[width:above], 1)
                above = width
            inverse = np.linalg.inv(rest) if size > 1 else 1 / rest
            held_out = np.einsum("fij,fj->fi", inverse, errors)
            self.rss[at, batch] = self.whole_rss[at] - np.einsum("fi,fi->f", errors, held_out)
            self._store(self.mean[at], slab, y - held_out)
            if self.is_student:
                self._store(self.leverage[at], slab, np.einsum("fii->fi", inverse) - 1)
        return unsure

    def _solve_large(self, batch: Ints, spans: list[slice]) -> Bools:
        def products(span: slice) -> Floats:
            withheld = self._withheld(self._slab(batch, span)).swapaxes(0, 1)
            return withheld @ withheld.mT

        p = self.width
        taken = np.asarray(sum(parallel.in_threads(products, spans)))
        rest = np.eye(p) - taken[:, :p, :p]
        unsure = is_near_singular(rest, self.least)
        rest[unsure] = np.eye(p)
        lower = np.linalg.cholesky(rest)
        inverse = np.linalg.inv(lower)
        shift = np.einsum("fij,fj->fi", inverse, taken[:, :p, p])
        # These are each training set's Qᵀy and R⁻¹, as a QR of its own rows would give them.
        effects, roots = self.c @ lower - shift, self.inverse @ inverse.mT
        least_rss = self.whole_rss[-1] - taken[:, p, p] - np.square(shift).sum(axis=1)
        in_model = np.arange(p) < np.array(self.widths)[:, None]
        self.rss[:, batch] = least_rss + ~in_model @ np.square(effects).T
        coefficients = (effects[:, None] * in_model) @ roots.mT

        def predict(span: slice) -> None:
            slab = self._slab(batch, span)
            x = self._block(slab)[:-1].reshape(p, *slab.shape).swapaxes(0, 1)
            means = coefficients @ x + self.basis.centre
            leverages = in_model @ np.square(roots.mT @ x) if self.is_student else None
            for at in range(len(self.widths)):
                self._store(self.mean[at], slab, means[:, at])
                if leverages is not None:
                    self._store(self.leverage[at], slab, leverages[:, at])

        for _ in parallel.in_threads(predict, spans):
            pass
        if self.wants_fits:
            self.fits.update(
                zip(batch.tolist(), map(self._fits, batch, coefficients, roots), strict=True)
            )
        return unsure

    def _fits(self, fold: int, coefficients: Floats, root: Floats) -> list[Fit]:
        n, null = int(self.folds.train_sizes[fold]), np.zeros((self.width, 0))
        rss = self.rss[:, fold] * ~self.is_exact
        return [
            Fit(self.basis, n, np.arange(w), coefficients[at], null, rss=rss[at], root=root[:w, :w])
            for at, w in enumerate(self.widths)
        ]
