"""Least squares without each fold's rows, exactly, from the one fit to all rows.

Let X = QR on all rows, e the residuals of statsmodels' fit, and Qs and es their rows that a fold
withholds. The training Gram matrix in that basis is I - QsᵀQs, and the coefficients of Q move by
-(I - QsᵀQs)⁻¹Qsᵀes. Large folds solve that. By Woodbury's identity the held-out errors are also
(I - QsQsᵀ)⁻¹es, which small folds solve; for one row it is the familiar e/(1 - h). Leading columns
of Q give every lower degree at no further cost.

With an absorbed factor, X and y are less their means by level. Small folds add the levels' own hat
matrix to QsQsᵀ, and large ones stretch their rows as `level_parts` explains.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints, Rows
from cvboot.formula.basis import block_rows
from cvboot.models import tolerances
from cvboot.models.fit import Fit
from cvboot.models.linalg import solve_grams
from cvboot.models.predictive import Predictive
from cvboot.models.r_factor import RFactor
from cvboot.models.shortcuts.level_shifts import LevelShifts
from cvboot.splits.folds import Folds

_MOST_SMALL_FOLD_ROWS = 64


@dataclass(frozen=True)
class Downdated:
    # For each model, aligned with the folds' tested rows.
    predictives: list[Predictive]
    # (models, folds); zero where a fit is exact.
    rss: Floats
    # Folds whose values are not to be used, and must be refitted.
    unsure: Bools
    # By fold, each model's; empty unless they were asked for.
    fits: dict[int, list[Fit]]


def downdate(
    factor: RFactor,
    whole_fits: Sequence[Fit],
    folds: Folds,
    is_student: bool,
    wants_fits: bool,
    anchors: Bools | None = None,
) -> Downdated:
    """`whole_fits` are to all rows, on ever more leading columns; the last has them all.

    `anchors` mark withheld rows that stay in training: one for each category that would vanish.
    Its own coefficient fits such a row exactly, so it changes nothing but keeps X of full rank.
    """
    shape = (len(whole_fits), len(folds.rows))
    found = _Found(
        mean=np.empty(shape),
        leverage=np.zeros(shape) if is_student else None,
        rss=np.empty((len(whole_fits), len(folds))),
        unsure=np.zeros(len(folds), bool),
        fits={} if wants_fits else None,
    )
    solver = _Solver(factor, whole_fits, folds, anchors, found)
    if factor.basis.design.absorbed and not solver.is_small(int(folds.sizes.max())):
        solver = replace(solver, shifts=LevelShifts.of(factor.basis, folds, anchors))
    parallel.for_each(solver.solve, list(solver.batches()), "Folds")
    found.rss[solver.is_exact] = 0
    n_levels: Ints | int = factor.basis.n_absorbed
    if solver.shifts:
        parts = solver.shifts.parts
        found.unsure[parts.part[parts.is_nearly_whole]] = True
        n_levels = n_levels - np.bincount(parts.part[parts.is_whole], minlength=len(folds))
    n, variances = folds.train_sizes, factor.basis.response.variances_at(folds.test_rows)
    anchored = 0 if anchors is None else np.bincount(folds.fold_of[anchors], minlength=len(folds))

    def predictive(model: int) -> Predictive:
        rss = found.rss[model] * np.nan if solver.is_exact[model] else found.rss[model]
        mean = folds.of_tested(found.mean[model])
        if found.leverage is None:
            sd = folds.to_rows(np.sqrt(rss / n))
            return Predictive.normal(
                mean, sd if isinstance(variances, float) else sd * np.sqrt(variances)
            )
        df = folds.to_rows(n - solver.widths[model] - n_levels + anchored)
        inflation = variances + folds.of_tested(found.leverage[model])
        return Predictive.student(mean, folds.to_rows(rss), df, inflation)

    with np.errstate(invalid="ignore", divide="ignore"):
        predictives = list(map(predictive, range(len(whole_fits))))
    return Downdated(predictives, found.rss, found.unsure, found.fits or {})


@dataclass(frozen=True)
class _Found:
    """Filled in by the batches. `mean` and `leverage` are (models, withheld rows)."""

    mean: Floats
    leverage: Floats | None
    rss: Floats
    unsure: Bools
    fits: dict[int, list[Fit]] | None


@dataclass(frozen=True)
class _Slab:
    """Equally many rows from each of some folds, padded where a fold has run out."""

    shape: tuple[int, int]
    # Flat positions in the folds' rows, and the rows there.
    positions: Rows
    rows: Rows
    # Which of them are real; None if all are.
    is_real: Bools | None

    @classmethod
    def of(cls, folds: Folds, batch: Ints, span: slice) -> "_Slab":
        starts, sizes = folds.starts[batch], folds.sizes[batch]
        shape = (len(batch), span.stop - span.start)
        offsets, is_full = np.arange(span.start, span.stop), sizes.min() >= span.stop
        positions: Rows
        if is_full and starts[-1] - starts[0] == (shape[0] - 1) * shape[1]:
            positions = slice(starts[0] + span.start, starts[-1] + span.stop)
        else:
            positions = (starts[:, None] + np.minimum(offsets, sizes[:, None] - 1)).ravel()
        rows = folds.rows[positions]
        is_real = None if is_full else (offsets < sizes[:, None]).ravel()
        # Consecutive rows are read in place, which spares leave-one-out a gather of every column.
        if rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all():
            return cls(shape, positions, slice(rows[0], rows[-1] + 1), is_real)
        return cls(shape, positions, rows, is_real)

    def store(self, values: Floats, into: Floats) -> None:
        if self.is_real is None or isinstance(self.positions, slice):
            into[self.positions] = values.ravel()
        else:
            into[self.positions[self.is_real]] = values.ravel()[self.is_real]


@dataclass(frozen=True)
class _Solver:
    factor: RFactor
    whole_fits: Sequence[Fit]
    folds: Folds
    anchors: Bools | None
    found: _Found
    # Set where a factor is absorbed and some fold is large. All folds then count as large.
    shifts: LevelShifts | None = None

    @property
    def width(self) -> int:
        return self.factor.basis.design.width

    @cached_property
    def widths(self) -> list[int]:
        return [len(fit.columns) for fit in self.whole_fits]

    @cached_property
    def whole_rss(self) -> Floats:
        return np.array([fit.rss for fit in self.whole_fits])

    @cached_property
    def is_exact(self) -> Bools:
        return np.asarray(self.whole_rss == 0)

    @cached_property
    def r_inverse(self) -> Floats:
        return np.asarray(np.linalg.inv(self.factor.r[: self.width, : self.width]))

    @cached_property
    def effects(self) -> Floats:
        """Rβ: the coefficients of Q."""
        return self.factor.r[: self.width, : self.width] @ self.whole_fits[-1].coefficients

    @cached_property
    def to_q(self) -> Floats:
        """Takes rows of [X y] to rows of [Q e]."""
        beta = self.whole_fits[-1].coefficients
        return np.block([[self.r_inverse.T, np.zeros((self.width, 1))], [-beta, np.ones(1)]])

    @cached_property
    def least(self) -> float:
        """The least eigenvalue to trust: Q is only as orthonormal as X is well conditioned."""
        condition = np.abs(self.r_inverse).max(initial=0) * np.sqrt(self.factor.n)
        return float(np.clip(1e-8 * condition, tolerances.DOWNDATE, 1e-2))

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
            if not self.is_small(size):
                count = min(count, 2**22 // (self.width + 1) ** 2)
            yield from (members[span] for span in parallel.spans(len(members), count))

    def is_small(self, size: int) -> bool:
        most = min(max(1, self.width // 3), _MOST_SMALL_FOLD_ROWS)
        return self.found.fits is None and self.shifts is None and size <= most

    def solve(self, batch: Ints) -> None:
        size = int(self.folds.sizes[batch].max())
        with np.errstate(all="ignore"):
            if self.is_small(size):
                ok = self._solve_small(batch, _Slab.of(self.folds, batch, slice(0, size)))
            else:
                spans = parallel.spans(size, block_rows(self.width) // len(batch))
                ok = self._solve_large(batch, spans)
        has_digits = self.found.rss[:, batch] > tolerances.CANCELLATION * self.whole_rss[:, None]
        self.found.unsure[batch] = ~(ok & has_digits[~self.is_exact].all(axis=0))

    def _withheld(self, slab: _Slab) -> Floats:
        """[Q e], shaped (columns, folds, rows), and zero for rows that are not taken out."""
        block = self.factor.basis.fit_block(slab.rows)
        if self.shifts:
            block += self.shifts.stretch(slab.positions)
        return self._taken_out(self.to_q @ block, slab)

    def _taken_out(self, block: Floats, slab: _Slab) -> Floats:
        if slab.is_real is not None:
            block[:, ~slab.is_real] = 0
        if self.anchors is not None:
            block[:, self.anchors[slab.positions]] = 0
        return block.reshape(-1, *slab.shape)

    def _hat_of_levels(self, slab: _Slab) -> Floats | float:
        """(folds, rows, rows): √(wᵢwⱼ)/W for two rows of an absorbed level whose weight is W."""
        basis = self.factor.basis
        if basis.design.absorbed is None:
            return 0.0
        shares = basis.level_leverages(slab.rows) / basis.response.variances_at(slab.rows)
        (roots,) = self._taken_out(np.sqrt(shares)[None], slab)
        codes = basis.design.absorbed.codes[slab.rows].reshape(slab.shape)
        return np.asarray((codes[:, None] == codes[..., None]) * roots[:, None] * roots[..., None])

    def _solve_small(self, batch: Ints, slab: _Slab) -> Bools:
        withheld, response = self._withheld(slab), self.factor.basis.response[slab.rows]
        q, residuals = withheld[:-1], withheld[-1]
        one_minus_h = np.eye(slab.shape[1]) - np.einsum("pfi,pfj->fij", q, q)
        one_minus_h -= self._hat_of_levels(slab)
        ok, wider = np.ones(len(batch), bool), self.width
        for model, width in reversed(list(enumerate(self.widths))):
            if width < wider:
                dropped = q[width:wider]
                one_minus_h += np.einsum("pfi,pfj->fij", dropped, dropped)
                residuals = residuals + np.tensordot(self.effects[width:wider], dropped, 1)
                wider = width
            solution = solve_grams(one_minus_h, residuals, self.least)
            ok &= solution.ok
            self.found.rss[model, batch] = solution.rss(self.whole_rss[model])
            errors = solution.coefficients.ravel() * np.sqrt(response.variances_at())
            slab.store(response.values - errors, self.found.mean[model])
            if self.found.leverage is not None:
                leverage = np.einsum("fii->fi", solution.inverse).ravel() - 1
                slab.store(leverage * response.variances_at(), self.found.leverage[model])
        return ok

    def _solve_large(self, batch: Ints, spans: list[slice]) -> Bools:
        def products(span: slice) -> Floats:
            withheld = self._withheld(_Slab.of(self.folds, batch, span)).swapaxes(0, 1)
            return withheld @ withheld.mT

        p, basis = self.width, self.factor.basis
        taken = np.asarray(sum(parallel.in_threads(products, spans)))
        solution = solve_grams(np.eye(p) - taken[:, :p, :p], taken[:, :p, p], self.least)
        lower = np.linalg.cholesky(solution.grams)
        lower_inverse = np.linalg.inv(lower)
        shift = np.einsum("fij,fj->fi", lower_inverse, solution.moments)
        # These are each training set's Qᵀy and R⁻¹, as a QR of its own rows would give them.
        effects, r_inverses = self.effects @ lower - shift, self.r_inverse @ lower_inverse.mT
        least_rss = self.whole_rss[-1] - taken[:, p, p] - np.square(shift).sum(axis=1)
        in_model = np.arange(p) < np.array(self.widths)[:, None]
        self.found.rss[:, batch] = least_rss + ~in_model @ np.square(effects).T
        coefficients = (effects[:, None] * in_model) @ r_inverses.mT

        def predict(span: slice) -> None:
            slab = _Slab.of(self.folds, batch, span)
            x, constant = basis.predict_block(slab.rows), basis.centre + basis.offset_at(slab.rows)
            of_levels: Floats | float = 0.0
            if self.shifts:
                falls, of_levels = self.shifts.falls(slab.positions)
                x, constant = x + falls[:-1], constant - falls[-1]
            x = x.reshape(p, *slab.shape).swapaxes(0, 1)
            for model, means in enumerate((coefficients @ x).swapaxes(0, 1)):
                slab.store(means.ravel() + constant, self.found.mean[model])
            if self.found.leverage is not None:
                leverages = in_model @ np.square(r_inverses.mT @ x)
                for model, own in enumerate(leverages.swapaxes(0, 1)):
                    slab.store(own.ravel() + of_levels, self.found.leverage[model])

        parallel.for_each(predict, spans)
        if self.found.fits is not None:
            fits = map(self._fits, batch, coefficients, r_inverses)
            self.found.fits.update(zip(batch.tolist(), fits, strict=True))
        return solution.ok

    def _fits(self, fold: int, coefficients: Floats, r_inverse: Floats) -> list[Fit]:
        rss = self.found.rss[:, fold] * ~self.is_exact
        basis = self.factor.basis.without(self.folds.rows[self.folds.span(fold)])
        return [
            Fit(
                basis,
                int(self.folds.train_sizes[fold]),
                np.arange(width),
                coefficients[model],
                null=np.zeros((self.width, 0)),
                rss=rss[model],
                r_inverse=r_inverse[:width, :width],
            )
            for model, width in enumerate(self.widths)
        ]
