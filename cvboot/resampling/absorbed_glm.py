"""The estimator of a GLM with an absorbed factor."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.models import tolerances
from cvboot.models.linalg import GramSolution, solve_grams
from cvboot.models.newton import Likelihood
from cvboot.resampling.absorbed_estimators import (
    WithinRows,
    determined,
    levels_of,
    sandwich_errors,
    targets_within,
)
from cvboot.resampling.draws import RowDraw
from cvboot.resampling.estimators import Solutions
from cvboot.resampling.levels import LevelTable
from cvboot.resampling.row_estimators import GlmOnRows
from cvboot.splits.units import Units

_VALUES_AT_ONCE = 2**17


@dataclass(frozen=True)
class _LevelsLikelihood(Likelihood):
    """The coefficients of Q are followed by the constant of each level."""

    codes: Ints
    # Of [Q 1], and of 1 alone.
    of_columns: LevelTable
    of_ones: LevelTable

    @property
    def size(self) -> int:
        return super().size + self.of_ones.n_levels

    def changes(self, delta_beta: Floats) -> Floats:
        of_q, of_levels = np.split(delta_beta, [super().size], axis=1)
        return super().changes(of_q) + of_levels.take(self.codes, axis=1)

    def step(
        self, scores: Floats, information: Floats, nullity: Ints | None
    ) -> tuple[Floats, GramSolution]:
        """The constants' part of the information is diagonal, so they are eliminated first."""
        sums, means, inverse_weights = self.of_columns.means(information)
        totals = self.of_ones.sums(scores)
        grams = self.grams(information) - sums.mT @ means
        moments = scores @ self.x - (means.mT @ totals)[..., 0]
        solution = solve_grams(grams, moments, tolerances.ITERATION, nullity=nullity)
        carried = (means @ solution.coefficients[..., None])[..., 0]
        of_levels = totals[..., 0] * inverse_weights - carried
        return np.hstack([solution.coefficients, of_levels]), solution


class AbsorbedGlmOnRows(GlmOnRows):
    @cached_property
    def likelihood(self) -> _LevelsLikelihood:
        regression, levels = self.regression, levels_of(self.regression)
        rows, ones = Units(self.units.n_rows), np.ones(self.units.n_rows)
        return _LevelsLikelihood(
            self.family,
            regression.q,
            regression.response.values,
            regression.linear,
            self.products.grams,
            levels.codes,
            LevelTable.of(levels, rows, [*regression.q.T, ones]),
            LevelTable.of(levels, rows, [ones]),
        )

    def at_once(self, draw: RowDraw) -> int:
        return _VALUES_AT_ONCE // self.units.n_rows

    def at_maxima(
        self, delta_beta: Floats, solution: GramSolution, information: Floats
    ) -> Solutions:
        _, means, inverse_weights = self.likelihood.of_columns.means(information)
        of_q, of_levels = np.split(delta_beta, [self.regression.width], axis=1)
        return replace(
            super().at_maxima(of_q, solution, information),
            is_known=determined(self.regression, solution, means),
            delta_gamma=np.where(inverse_weights > 0, of_levels, np.nan),
        )

    def standard_errors(self, draw: RowDraw, solutions: Solutions) -> Floats:
        """Those of the least squares of each resample's working weights and residuals."""
        regression, likelihood, weights = self.regression, self.likelihood, self.weights_of(draw)
        assert solutions.delta_gamma is not None
        delta = np.hstack([solutions.delta_beta, np.nan_to_num(solutions.delta_gamma)])
        # Each copy of a row has the row's own weight.
        own = (weights > 0) * regression.weights
        scores, information = likelihood.score_and_information(own, likelihood.linear_at(delta))
        _, means, inverse_weights = likelihood.of_columns.means(information * draw.row_counts)
        roots = np.sqrt(information)
        q = (regression.q - means.take(likelihood.codes, axis=1)) * roots[..., None]
        rows = WithinRows(q, roots, scores / np.where(roots > 0, roots, 1))
        targets, levels = targets_within(regression, means), levels_of(regression)
        return sandwich_errors(draw, levels, targets, rows, solutions.inverse, inverse_weights)
