"""The estimators of least squares with an absorbed factor."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats
from cvboot.models.linalg import GramSolution, is_estimable
from cvboot.resampling import sandwiches
from cvboot.resampling.draws import Draw, ErrorDraw, RowDraw, SignDraw
from cvboot.resampling.error_estimators import LeastSquaresOnErrors
from cvboot.resampling.estimators import Solutions
from cvboot.resampling.levels import Levels, LevelTable, Sparse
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
        return levels_of(self.regression)

    @cached_property
    def _table(self) -> LevelTable:
        columns = [*self._q_and_residuals.T, self.levels.roots]
        return LevelTable.of(self.levels, self.units, [self.levels.roots * c for c in columns])

    def at_once(self, draw: RowDraw) -> int:
        size = self.regression.width + 2
        parts = self.units.n_rows if self.gives_se else max(len(self.levels), size)
        return _VALUES_AT_ONCE // (parts * size)

    def shortcut(self, draw: RowDraw) -> Solutions:
        sums, means, inverse_weights = self._table.means(draw.counts)
        between = sums[..., :-1].mT @ means
        grams = self.products.grams_of(draw) - between[..., :-1]
        solution = self.solve(draw, grams, draw.totals(self._scores) - between[..., -1])
        solutions = self.from_grams(solution)
        solutions.is_known = determined(self.regression, solution, means[..., :-1])
        shifts = (means @ solutions.less_fitted[..., None])[..., 0]
        return replace(solutions, delta_gamma=np.where(inverse_weights > 0, shifts, np.nan))

    def standard_errors(self, draw: RowDraw, solutions: Solutions) -> Floats:
        levels, (_, means, inverse_weights) = self.levels, self._table.means(draw.counts)
        within = self._q_and_residuals - levels.roots[:, None] * means.take(levels.codes, axis=1)
        residuals = (within @ solutions.less_fitted[..., None])[..., 0] * (draw.row_counts > 0)
        targets = targets_within(self.regression, means[..., :-1])
        rows = WithinRows(within[..., :-1], levels.roots[None], residuals)
        return sandwich_errors(draw, levels, targets, rows, solutions.inverse, inverse_weights)


class AbsorbedOnErrors(LeastSquaresOnErrors):
    """The rows are fixed, so each level's constant moves by the mean of its new errors."""

    @property
    def levels(self) -> Levels:
        return levels_of(self.regression)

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
        rows = WithinRows(regression.q[None], levels.roots[None], draw.errors - fitted)
        targets, inverse_weights = regression.q_targets[None], 1 / levels.weights[None]
        return sandwich_errors(draw, levels, targets, rows, solutions.inverse, inverse_weights)


def levels_of(regression: Regression) -> Levels:
    assert regression.levels is not None
    return regression.levels


def targets_within(regression: Regression, means: Floats) -> Floats:
    """(resamples, targets, width): each c, once Q is less (resamples, levels, width) `means`."""
    moved: Floats = np.array([levels_of(regression).targets @ own for own in means])
    return regression.q_targets - moved


def determined(regression: Regression, solution: GramSolution, means: Floats) -> Bools:
    """(resamples, targets), given each resample's `means` of Q by level."""
    if solution.null is None:
        return solution.determines(regression.q_targets)
    targets, levels = targets_within(regression, means), levels_of(regression)
    of_levels = np.sqrt(levels.variances)
    return is_estimable(targets, solution.null, of_levels) & solution.ok[:, None]


class WithinRows(NamedTuple):
    """As least squares has them in each resample: Q less its means by level, √w, and e."""

    q: Floats
    roots: Floats
    residuals: Floats


def sandwich_errors(
    draw: Draw,
    levels: Levels,
    targets: Floats,
    rows: WithinRows,
    inverse: Floats,
    inverse_weights: Floats,
) -> Floats:
    """(resamples, targets), from each row's influence on each target: (cᵀA⁻¹q + d√w/W) e.

    Each array has a first axis for the resamples, of length 1 if they share it.
    """
    q, roots, residuals = rows
    loads, of_level = inverse @ q.mT, roots * inverse_weights[:, levels.codes]
    if draw.has_independent_rows:
        leverages = np.vecdot(loads.mT, q) + roots * of_level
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
