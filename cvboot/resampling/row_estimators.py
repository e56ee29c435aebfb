"""The estimators for resamples of rows, groups or blocks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from cvboot.arrays import Floats, Ints, Rows
from cvboot.formula.cells import CategoryCells
from cvboot.formula.design import Design
from cvboot.formula.response import Response
from cvboot.models import tolerances
from cvboot.models.families import GlmFamily
from cvboot.models.linalg import GramSolution, solve_grams
from cvboot.models.newton import Likelihood
from cvboot.models.separation import separation
from cvboot.resampling import sandwiches
from cvboot.resampling.draws import BlockDraw, RowDraw, UnitValues
from cvboot.resampling.estimators import Estimator, Solutions
from cvboot.resampling.products import Products
from cvboot.splits.units import Units

# A resample lacks all of so many rows with a chance of e⁻¹⁵.
_MOST_ROWS_LOST = 15


class RowEstimator(Estimator[RowDraw]):
    def resampled(self, draw: RowDraw) -> tuple[Response, Rows]:
        """A row that is drawn twice has twice the weight."""
        weights = draw.row_counts[0] * self.regression.weights
        return replace(self.regression.response, weights=weights), np.flatnonzero(weights)

    def at_once(self, draw: RowDraw) -> int:
        return 2**19 // (self.units.n_rows * self.breadth)

    @property
    def breadth(self) -> int:
        """How many values each part of a resample needs at once."""
        return max(self.regression.width, len(self.regression.targets))

    def scores_of_parts(self, draw: RowDraw, residuals: Floats) -> tuple[Floats, Floats]:
        """Each part's Qᵀe and its count, for (resamples, rows) `residuals`."""
        drawn = np.where(draw.row_counts > 0, residuals, 0)
        return draw.own_parts(self.units.sums(self.regression.q * drawn[..., None]))

    def errors_from_parts(
        self, draw: RowDraw, inverse: Floats, scores: Floats, counts: Floats
    ) -> Floats:
        influence = self.regression.q_targets @ inverse @ scores.mT
        return sandwiches.from_influence(draw, influence, counts)


class LeastSquaresOnRows(RowEstimator):
    """With counts C, the coefficients of Q move by (QᵀCQ)⁻¹QᵀCe: two sums over the units."""

    @cached_property
    def products(self) -> Products:
        return Products(self.regression.q, self.units)

    @cached_property
    def _scores(self) -> UnitValues:
        return UnitValues(self.units.sums(self.regression.q * self.regression.residuals[:, None]))

    @cached_property
    def _cells(self) -> list[Units]:
        """Categories that a resample can lose, and numbers that act as one, like a rare 1."""
        basis, design = self.regression.fit.basis, self.regression.fit.basis.design
        categories = _as_units(_not_absorbed(design.cells, design))
        unusual = (values != np.median(values) for values in basis.values.values())
        rare = [rows for rows in unusual if 0 < rows.sum() <= _MOST_ROWS_LOST]
        return [*categories, *(Units.labelled(rows * 1) for rows in rare)]

    def at_once(self, draw: RowDraw) -> int:
        width = self.regression.width
        if not self._sums_parts(draw):
            return super().at_once(draw)
        if isinstance(draw, BlockDraw):
            return 2**20 // (width * self.breadth * (width + draw.count + draw.n_parts))
        has_parts = self.gives_se and not draw.has_independent_rows
        return 2**21 // max(width * width, len(draw.units) * self.breadth if has_parts else 0)

    def _sums_parts(self, draw: RowDraw) -> bool:
        """Whether the table of products spares a pass over the rows."""
        table = self.products.table
        if table is None:
            return False
        return not isinstance(draw, BlockDraw) or draw.has_cheap_sums(
            draw.count + draw.n_parts, table.values.shape[1] + self.regression.width
        )

    def shortcut(self, draw: RowDraw) -> Solutions:
        grams, moments = self.products.grams_of(draw), draw.totals(self._scores)
        return self.from_grams(self.solve(draw, grams, moments))

    def solve(self, draw: RowDraw, grams: Floats, moments: Floats) -> GramSolution:
        solution = solve_grams(grams, moments, tolerances.RESAMPLE)
        if not solution.ok.all() and self._cells:
            # A singular resample is still sure if lost categories account for all that it lacks.
            nullity = np.zeros(len(draw), np.intp)
            singular = np.flatnonzero(~solution.ok)
            nullity[singular] = _empty_cells(self._cells, draw[singular].row_counts * 1.0)
            solution = solve_grams(grams, moments, tolerances.RESAMPLE, nullity=nullity)
        return solution

    def standard_errors(self, draw: RowDraw, solutions: Solutions) -> Floats:
        regression, delta_beta, table = self.regression, solutions.delta_beta, self.products.table
        change = solutions.less_fitted

        def residuals(span: slice) -> Floats:
            return change @ self._q_and_residuals[span].T

        if draw.has_independent_rows:
            meat = sandwiches.hc3_meat(
                self.products, draw.weights, residuals, solutions.inverse, len(draw)
            )
            return sandwiches.standard_errors(regression.q_targets, solutions.inverse, meat)
        if table is not None and self._sums_parts(draw):
            # A part's Qᵀe at the new coefficients is linear in its sums of products.
            scores, counts = draw.parts(self._scores)
            scores = scores - self.products.times(draw.parts(table)[0], delta_beta)
        else:
            scores, counts = self.scores_of_parts(draw, residuals(slice(None)))
        return self.errors_from_parts(draw, solutions.inverse, scores, counts)

    @cached_property
    def _q_and_residuals(self) -> Floats:
        return np.column_stack([self.regression.q, self.regression.residuals])


class GlmOnRows(RowEstimator):
    """Newton's method on a whole batch reaches the same maxima, or proves separation."""

    @cached_property
    def family(self) -> GlmFamily:
        family = self.regression.fit.family
        assert isinstance(family, GlmFamily)
        return family

    @cached_property
    def products(self) -> Products:
        return Products(self.regression.q, Units(self.units.n_rows))

    @cached_property
    def likelihood(self) -> Likelihood:
        regression = self.regression
        y = regression.response.values
        return Likelihood(self.family, regression.q, y, regression.linear, self.products.grams)

    @cached_property
    def _cells(self) -> list[Units]:
        design = self.regression.fit.basis.design
        return _as_units(list(design.cells_of_categorical_terms.values()))

    @cached_property
    def _cells_of_columns(self) -> list[Units]:
        design = self.regression.fit.basis.design
        return _as_units(_not_absorbed(design.cells_of_categorical_terms.values(), design))

    def at_once(self, draw: RowDraw) -> int:
        width = self.regression.width
        if draw.has_independent_rows and self.products.table is not None:
            return min(2**17 // self.units.n_rows, 2**21 // width**2)
        return super().at_once(draw)

    def weights_of(self, draw: RowDraw) -> Floats:
        """(resamples, rows), without the categories that a resample leaves with one outcome."""
        weights = draw.row_counts * self.regression.weights
        sides = self.family.limit_side(self.regression.response.values)
        for cells in self._cells:
            totals, leanings = (
                cells.sums(each[..., None])[..., 0] for each in (weights, weights * sides)
            )
            weights = weights * cells.to_rows(np.abs(leanings) < totals * (1 - 1e-12))
        return np.asarray(weights)

    def shortcut(self, draw: RowDraw) -> Solutions:
        weights = self.weights_of(draw)
        cells, in_data = self._cells_of_columns, self.regression.weights[None]
        nullity = _empty_cells(cells, weights) - _empty_cells(cells, in_data)
        maxima = self.likelihood.maximise(weights, nullity)
        delta_beta = np.where(maxima.found[:, None], maxima.delta_beta, 0)
        scores, information = self.likelihood.score_and_information(
            weights, self.likelihood.linear_at(delta_beta)
        )
        _, solution = self.likelihood.step(scores, information, nullity)
        solutions = self.at_maxima(delta_beta, solution, information)
        # Leaving out one category can leave another with one outcome, which a refit will find.
        is_hopeless = maxima.separated & (nullity == 0)
        reason = separation(self.family).reason if is_hopeless.any() else None
        unsure = ~(maxima.found & solution.ok) & ~is_hopeless
        is_known = solutions.is_known & maxima.found[:, None]
        return replace(solutions, is_known=is_known, unsure=unsure, reason=reason)

    def at_maxima(
        self, delta_beta: Floats, solution: GramSolution, information: Floats
    ) -> Solutions:
        """Given Newton's equations there, and each row's share of the `information`."""
        return replace(self.from_grams(solution), delta_beta=delta_beta)

    def standard_errors(self, draw: RowDraw, solutions: Solutions) -> Floats:
        """Those of the points are on the scale of the linear predictor."""
        regression, inverse = self.regression, solutions.inverse
        # Each copy of a row has the row's own weight.
        weights = (self.weights_of(draw) > 0) * regression.weights
        linear = self.likelihood.linear_at(solutions.delta_beta)
        scores, information = self.likelihood.score_and_information(weights, linear)
        if not draw.has_independent_rows:
            return self.errors_from_parts(draw, inverse, *self.scores_of_parts(draw, scores))
        meat = sandwiches.hc3_meat(
            self.products,
            draw.weights,
            lambda span: scores[:, span],
            inverse,
            len(draw),
            information,
        )
        return sandwiches.standard_errors(regression.q_targets, inverse, meat)


def _not_absorbed(terms: Iterable[CategoryCells], design: Design) -> list[CategoryCells]:
    """The loss of an absorbed level leaves no direction of Q free."""
    absorbed = design.absorbed and design.cells_of_categorical_terms[design.absorbed.term]
    return [cells for cells in terms if cells is not absorbed]


def _as_units(terms: Sequence[CategoryCells]) -> list[Units]:
    return [Units.labelled(cells.codes) for cells in terms]


def _empty_cells(terms: Sequence[Units], weights: Floats) -> Ints:
    """How many cells have no weight under each of (weightings, rows) `weights`."""
    counts = np.zeros(len(weights), np.intp)
    for cells in terms:
        counts += (cells.sums(weights[..., None])[..., 0] == 0).sum(axis=1)
    return counts
