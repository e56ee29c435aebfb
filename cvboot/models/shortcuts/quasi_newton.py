"""A GLM without each fold's rows, by quasi-Newton steps from the one fit to all rows.

In the basis Q of `gradients.py`, the information of all rows is I. Without a fold's rows s it is
I - QₛᵀWₛQₛ, and the gradient is that of all rows less theirs. The first step, with those two, is
the familiar one-step estimate. Later steps need only gradients, which many folds get from one pass
over the rows, as BFGS's formula keeps each fold's inverse information up to date.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints
from cvboot.formula.basis import block_rows
from cvboot.models import tolerances
from cvboot.models.linalg import solve_grams
from cvboot.models.shortcuts.gradients import Expansion, FittedRows
from cvboot.splits.folds import Folds

_MOST_STEPS = 60
_MOST_FOLDS_AT_ONCE = 2048
# While no η has moved further than this, each row's score and information keep their size.
_NEAR = 2.0
# Past that, a maximum is checked to this precision in η.
_NIL = 100 * tolerances.SETTLED


def fold_maxima(rows: FittedRows, folds: Folds, wanted: Ints) -> tuple[Floats, Bools]:
    """Each fold's δ, (folds, p), and whether it is at a maximum. Only the `wanted` can be."""
    deltas, found = np.zeros((len(folds), rows.width)), np.zeros(len(folds), bool)
    # A row pulls on δ with its q times its score.
    of_q = np.concatenate(list(parallel.in_threads(lambda s: rows.reach(rows.q[s]), rows.spans)))
    pulls = (of_q * np.abs(rows.scores))[folds.rows]
    reaches = np.bincount(folds.fold_of, pulls, len(folds)).astype(float)
    solver = _Solver(rows, folds, Expansion.if_cheaper(rows, reaches[wanted]))
    # Folds of a batch are padded to one size.
    by_size = wanted[np.argsort(folds.sizes[wanted], kind="stable")]
    spans = parallel.spans(len(wanted), min(_MOST_FOLDS_AT_ONCE, 2**22 // rows.width**2))
    for span in parallel.tracked(spans, len(spans), "Folds"):
        with np.errstate(all="ignore"):
            deltas[by_size[span]], found[by_size[span]] = solver.maximise(by_size[span])
    return deltas, found


@dataclass(frozen=True)
class _Solver:
    """A `batch` is some of the folds, and the arrays that go with it have a row for each."""

    rows: FittedRows
    folds: Folds
    expansion: Expansion | None

    def maximise(self, batch: Ints) -> tuple[Floats, Bools]:
        reach = self.rows.reach
        deltas, found = np.zeros((len(batch), self.rows.width)), np.zeros(len(batch), bool)
        inverses, ok = self._first_inverses(batch)
        gradients: Floats = self._first_gradient - self._withheld_gradients(batch, deltas)
        active, inverses, gradients = np.flatnonzero(ok), inverses[ok], gradients[ok]
        last_sizes: Floats = np.zeros(len(active))
        for _ in range(_MOST_STEPS):
            steps = _times(inverses, gradients)
            deltas[active] += steps
            sizes = reach(steps)
            # What is left, as a share of this step: steps shrink about as fast as last time, and
            # no faster than the information has changed.
            rates = np.fmin(1, np.maximum(sizes / last_sizes, reach(deltas[active])))
            found[active] = sizes * rates <= tolerances.SETTLED
            # Under separation the information runs out, and the steps never do.
            is_informed = np.einsum("fii->fi", inverses).max(axis=1) < 1 / tolerances.INFORMATION
            goes_on = ~found[active] & is_informed & np.isfinite(sizes)
            active, inverses, last_sizes = active[goes_on], inverses[goes_on], sizes[goes_on]
            if not len(active):
                break
            before, gradients = gradients[goes_on], self._gradients(batch[active], deltas[active])
            inverses += _bfgs_update(inverses, steps[goes_on], before - gradients)
        far = np.flatnonzero(found & (reach(deltas) > _NEAR)).tolist()
        found[far] = list(parallel.in_threads(lambda at: self._is_peak(batch[at], deltas[at]), far))
        return deltas, found

    @cached_property
    def _first_gradient(self) -> Floats:
        return self.rows.scores @ self.rows.q

    def _first_inverses(self, batch: Ints) -> tuple[Floats, Bools]:
        """(I - UᵀU)⁻¹ for each fold's U = √Wₛ Qₛ, and whether it leaves enough information."""

        def weighted(rows: Ints, q: Floats) -> Floats:
            return q * np.sqrt(self.rows.score_and_information(rows, 0.0)[1])[..., None]

        def inverses_without(grams: Floats) -> tuple[Floats, Bools]:
            left = np.eye(grams.shape[-1]) - grams
            solution = solve_grams(left, np.zeros(left.shape[:-1]), tolerances.INFORMATION)
            return solution.inverse, solution.ok

        size = int(self.folds.sizes[batch].max())
        if size >= self.rows.width:
            return inverses_without(self._sum(batch, lambda rows, q: _gram(weighted(rows, q))))
        # Woodbury's identity, I + Uᵀ(I - UUᵀ)⁻¹U, inverts less; for one row, only 1 - h.
        u = weighted(*self._withheld(batch, slice(0, size)))
        inverses, ok = inverses_without(_gram(u.mT))
        return np.eye(self.rows.width) + u.mT @ inverses @ u, ok

    def _gradients(self, batch: Ints, deltas: Floats) -> Floats:
        """Of each fold's training rows, at its δ."""
        gradients, is_near = np.empty_like(deltas), np.zeros(len(batch), bool)
        if self.expansion:
            is_near = self.rows.reach(deltas) <= self.expansion.radius
            gradients[is_near] = self.expansion.gradients(deltas[is_near])
        gradients[~is_near] = self.rows.gradients(deltas[~is_near])
        return gradients - self._withheld_gradients(batch, deltas)

    def _withheld_gradients(self, batch: Ints, deltas: Floats) -> Floats:
        def of_rows(rows: Ints, q: Floats) -> Floats:
            return _times(q.mT, self.rows.score_and_information(rows, _times(q, deltas))[0])

        return self._sum(batch, of_rows)

    def _sum(self, batch: Ints, work: Callable[[Ints, Floats], Floats]) -> Floats:
        """Of `work` on the folds' withheld rows, a block at a time."""

        def of_span(span: slice) -> Floats:
            with np.errstate(all="ignore"):
                return work(*self._withheld(batch, span))

        size = int(self.folds.sizes[batch].max())
        spans = parallel.spans(size, block_rows(self.rows.width) // len(batch))
        return np.asarray(sum(parallel.in_threads(of_span, spans)))

    def _withheld(self, batch: Ints, span: slice) -> tuple[Ints, Floats]:
        """A span of each fold's rows, (folds, span), and their q, which is 0 past a fold's end."""
        places, sizes = np.arange(span.start, span.stop), self.folds.sizes[batch, None]
        rows = self.folds.rows[self.folds.starts[batch, None] + np.minimum(places, sizes - 1)]
        q = self.rows.q.take(rows, axis=0)
        q[places >= sizes] = 0
        return rows, q

    def _is_peak(self, fold: int, delta: Floats) -> bool:
        """By a Newton step on the training rows alone, which must be nil.

        Far from the whole fit, steps can also stop where separation has left no information, or
        where a withheld row's score has grown so large that subtracting it leaves only rounding.
        """
        train, p = self.folds.train(fold), self.rows.width
        gradient, gram = np.zeros(p), np.zeros((p, p))
        with np.errstate(all="ignore"):
            for span in parallel.spans(len(train), block_rows(p)):
                q = self.rows.q.take(train[span], axis=0)
                scores, information = self.rows.score_and_information(train[span], q @ delta)
                gradient += scores @ q
                gram += (q.T * information) @ q
            step = solve_grams(gram[None], gradient[None], tolerances.INFORMATION)
            return bool(step.ok[0] and self.rows.reach(step.coefficients[0]) < _NIL)


def _bfgs_update(inverses: Floats, steps: Floats, falls: Floats) -> Floats:
    """What makes each inverse B take the fall y in the gradient to the step s that caused it.

    It is svᵀ + vsᵀ, with v = ((1 + yᵀBy/sᵀy) s/2 - By)/sᵀy.
    """
    curvatures, expected = np.vecdot(steps, falls)[:, None], _times(inverses, falls)
    v = ((1 + np.vecdot(falls, expected)[:, None] / curvatures) * steps / 2 - expected) / curvatures
    return np.stack([steps, v], axis=-1) @ np.stack([v, steps], axis=-2)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(matrices @ vectors[..., None])[..., 0]


def _gram(matrices: Floats) -> Floats:
    return matrices.mT @ matrices
