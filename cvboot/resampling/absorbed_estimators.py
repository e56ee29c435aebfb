"""The estimators of least squares with an absorbed factor."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from cvboot import parallel
from cvboot.arrays import Floats
from cvboot.models.linalg import is_estimable
from cvboot.resampling import sandwiches
from cvboot.resampling.draws import Draw, ErrorDraw, RowDraw, SignDraw
from cvboot.resampling.error_estimators import LeastSquaresOnErrors
from cvboot.resampling.estimators import Solutions
from cvboot.resampling.levels import Levels, Sparse
from cvboot.resampling.regression import Regression
from cvboot.resampling.row_estimators import LeastSquaresOnRows
from cvboot.splits.units import Units

_VALUES_AT_ONCE = 2**20


class AbsorbedOnRows(LeastSquaresOnRows):
    """Each resample has its own means by level.

    With counts c, let a level have the weight W = Σ cw, and the sums m = Σ c√w [q e]. Taking the
    means out again lowers the Gram matrix of [Q e] by m mᵀ/W for each level.
    """

    @property
    def levels(self) -> Levels:
        return _levels_of(self.regression)

    @cached_property
    def _table(self) -> Sparse:
        """(levels * (width + 2), units): what each unit adds to each level's m and W."""
        from scipy.sparse import vstack

        columns = [*self._q_and_residuals.T, self.levels.roots]
        table = vstack([self.levels.sums(self.units, column).T for column in columns], "csr")
        # A level's rows of the table read the same counts, so they go together.
        return table[np.arange(table.shape[0]).reshape(len(columns), -1).T.ravel()]

    def _level_sums(self, draw: RowDraw) -> tuple[Floats, Floats]:
        """m, (resamples, levels, width + 1), and 1/W, which is 0 for a level that is not drawn."""
        sums = self._table @ draw.counts.T.astype(np.float64, order="C")
        sums = np.ascontiguousarray(sums.T).reshape(len(draw), len(self.levels), -1)
        return sums[..., :-1], np.where(sums[..., -1] > 0, 1 / sums[..., -1], 0)

    def at_once(self, draw: RowDraw) -> int:
        size = self.regression.width + 2
        parts = self.units.n_rows if self.gives_se else max(len(self.levels), size)
        return _VALUES_AT_ONCE // (parts * size)

    def shortcut(self, draw: RowDraw) -> Solutions:
        sums, inverse_weights = self._level_sums(draw)
        means = sums * inverse_weights[..., None]
        between = sums[..., :-1].mT @ means
        grams = self.products.grams_of(draw) - between[..., :-1]
        solution = self.solve(draw, grams, draw.totals(self._scores) - between[..., -1])
        solutions = self.from_grams(solution)
        if solution.null is not None:
            targets = _within(self.regression, means[..., :-1])
            solutions.is_known = is_estimable(targets, solution.null) & solution.ok[:, None]
        shifts = (means @ _less_fitted(solutions)[..., None])[..., 0]
        return replace(solutions, delta_gamma=np.where(inverse_weights > 0, shifts, np.nan))

    def standard_errors(self, draw: RowDraw, solutions: Solutions) -> Floats:
        levels, (sums, inverse_weights) = self.levels, self._level_sums(draw)
        means = sums * inverse_weights[..., None]
        within = self._q_and_residuals - levels.roots[:, None] * means.take(levels.codes, axis=1)
        residuals = (within @ _less_fitted(solutions)[..., None])[..., 0] * (draw.row_counts > 0)
        targets = _within(self.regression, means[..., :-1])
        parts = (targets, within[..., :-1], solutions.inverse, inverse_weights, residuals)
        return _sandwich_errors(draw, levels, *parts)


class AbsorbedOnErrors(LeastSquaresOnErrors):
    """The rows are fixed, so each level's constant moves by the mean of its new errors."""

    @property
    def levels(self) -> Levels:
        return _levels_of(self.regression)

    @cached_property
    def _shifts_by_row(self) -> Sparse:
        rows = Units(self.units.n_rows)
        return self.levels.shifts(rows, np.ones(len(rows)))

    @cached_property
    def _shifts_by_group(self) -> Sparse:
        return self.levels.shifts(self.units, self.regression.residuals)

    def at_once(self, draw: ErrorDraw) -> int:
        if self.gives_se and isinstance(draw, SignDraw):
            return _VALUES_AT_ONCE // (self.units.n_rows * (self.regression.width + 1))
        return len(draw)

    def shortcut(self, draw: ErrorDraw) -> Solutions:
        if self._flips_groups(draw):
            delta_gamma = draw.drawn @ self._shifts_by_group
        else:
            delta_gamma = draw.errors @ self._shifts_by_row
        return replace(super().shortcut(draw), delta_gamma=delta_gamma)

    def standard_errors(self, draw: ErrorDraw, solutions: Solutions) -> Floats:
        regression, levels, delta_gamma = self.regression, self.levels, solutions.delta_gamma
        assert delta_gamma is not None
        if not isinstance(draw, SignDraw):
            explained = np.hstack([solutions.delta_beta, delta_gamma * np.sqrt(levels.weights)])
            return self._classical(draw.errors, explained)
        fitted = solutions.delta_beta @ regression.q.T + levels.roots * delta_gamma[:, levels.codes]
        return _sandwich_errors(
            draw,
            levels,
            regression.q_targets[None],
            regression.q[None],
            solutions.inverse,
            1 / levels.weights[None],
            draw.errors - fitted,
        )


def _levels_of(regression: Regression) -> Levels:
    assert regression.levels is not None
    return regression.levels


def _less_fitted(solutions: Solutions) -> Floats:
    """(resamples, width + 1): what takes a row of [Q e] to its residual at the new coefficients."""
    return np.column_stack([-solutions.delta_beta, np.ones(len(solutions.delta_beta))])


def _within(regression: Regression, means: Floats) -> Floats:
    """(resamples, targets, width): each c, once Q is less (resamples, levels, width) `means`."""
    moved: Floats = np.array([_levels_of(regression).targets @ own for own in means])
    return regression.q_targets - moved


def _sandwich_errors(
    draw: Draw,
    levels: Levels,
    targets: Floats,
    q: Floats,
    inverse: Floats,
    inverse_weights: Floats,
    residuals: Floats,
) -> Floats:
    """(resamples, targets), from each row's influence on each target: (cᵀA⁻¹q + d√w/W) e.

    Each array has a first axis for the resamples, of length 1 if they share it.
    """
    loads, of_level = inverse @ q.mT, levels.roots * inverse_weights[:, levels.codes]
    if draw.has_independent_rows:
        leverages = np.vecdot(loads.mT, q) + levels.roots * of_level
        residuals = sandwiches.hc3_residuals(residuals, 1 - leverages)
    errors = np.empty((len(draw), targets.shape[1]))
    for span in parallel.spans(targets.shape[1], _VALUES_AT_ONCE // residuals.size):
        influence = targets[:, span] @ loads
        if (d := levels.targets[span]).nnz:
            influence += d.toarray()[:, levels.codes] * of_level[:, None]
        parts = draw.units.sums((influence * residuals[:, None]).mT)
        if isinstance(draw, RowDraw):
            parts, counts = draw.own_parts(parts)
            errors[:, span] = sandwiches.from_influence(draw, parts.mT, counts)
        else:
            errors[:, span] = np.linalg.norm(parts, axis=1)
    return errors
