"""The estimators for resamples that keep the rows and draw new errors."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from cvboot.arrays import EVERY_ROW, Floats, Rows
from cvboot.formula.response import Response
from cvboot.models import tolerances
from cvboot.models.ar import first_order
from cvboot.models.fit import Fit
from cvboot.models.linalg import solve_grams
from cvboot.resampling import sandwiches
from cvboot.resampling.draws import ErrorDraw, SignDraw
from cvboot.resampling.estimators import Estimator, Solutions
from cvboot.resampling.products import Products


class ErrorEstimator(Estimator[ErrorDraw]):
    def resampled(self, draw: ErrorDraw) -> tuple[Response, Rows]:
        response = self.regression.response
        change = (draw.errors[0] - self.regression.residuals) * np.sqrt(response.variances_at())
        return replace(response, values=response.values + change), EVERY_ROW

    def at_once(self, draw: ErrorDraw) -> int:
        return 2**21 // self.regression.width**2


class LeastSquaresOnErrors(ErrorEstimator):
    """X is fixed, so with new errors ε the coefficients of Q move by Qᵀε."""

    @cached_property
    def products(self) -> Products:
        return Products(self.regression.q, self.units)

    @cached_property
    def _scores(self) -> Floats:
        return self.units.sums(self.regression.q * self.regression.residuals[:, None])

    def _flips_groups(self, draw: ErrorDraw) -> bool:
        """Whether each group's score is the data's, times what was drawn for it."""
        is_plain = isinstance(draw, SignDraw) and draw.residuals is self.regression.residuals
        return is_plain and not draw.has_independent_rows

    def at_once(self, draw: ErrorDraw) -> int:
        if not self.gives_se and (draw.has_independent_rows or self._flips_groups(draw)):
            return len(draw)
        if draw.has_independent_rows:
            return super().at_once(draw)
        has_sums = self._flips_groups(draw) and self.products.table is not None
        parts = len(self.units) if has_sums else self.units.n_rows
        return min(super().at_once(draw), 2**21 // (parts * self.regression.width))

    def shortcut(self, draw: ErrorDraw) -> Solutions:
        regression = self.regression
        delta_beta = (
            draw.drawn @ self._scores if self._flips_groups(draw) else draw.errors @ regression.q
        )
        is_known = np.ones((len(draw), len(regression.targets)), bool)
        return Solutions(
            delta_beta, np.eye(regression.width)[None], is_known, np.zeros(len(draw), bool)
        )

    def standard_errors(self, draw: ErrorDraw, solutions: Solutions) -> Floats:
        regression, delta_beta, table = self.regression, solutions.delta_beta, None
        identity = np.eye(regression.width)[None]

        def residuals(span: slice) -> Floats:
            return draw.errors[:, span] - delta_beta @ regression.q[span].T

        if not isinstance(draw, SignDraw):
            return self._classical(draw.errors, delta_beta)
        if draw.has_independent_rows:
            meat = sandwiches.hc3_meat(self.products, None, residuals, identity, len(draw))
        elif self._flips_groups(draw) and (table := self.products.table) is not None:
            scores: Floats = draw.drawn[..., None] * self._scores
            scores -= self.products.times(table.values[None], delta_beta)
            meat = sandwiches.cluster_meat(scores)
        else:
            scores = self.units.sums(regression.q * residuals(EVERY_ROW)[..., None])
            meat = sandwiches.cluster_meat(scores)
        return sandwiches.standard_errors(regression.q_targets, identity, meat)

    def _classical(self, errors: Floats, delta_beta: Floats) -> Floats:
        """Errors that were drawn alike have one variance: ‖ε‖² - ‖Qᵀε‖², over n - p."""
        regression, total = self.regression, np.einsum("bi,bi->b", errors, errors)
        rss = total - np.square(delta_beta).sum(axis=1)
        rss = np.where(rss > tolerances.CONSTANT * total, rss, 0)
        sd = np.sqrt(rss / (regression.fit.n - regression.width))
        return np.outer(sd, np.linalg.norm(regression.q_targets, axis=1))


class ArOnErrors(ErrorEstimator):
    """The exact AR(1) likelihood of a whole batch, from sums of products. ρ is its last value."""

    @property
    def names(self) -> list[str]:
        return [*self.regression.names, "rho"]

    @property
    def estimates(self) -> Floats:
        return np.append(self.regression.estimates, self.extras_of(self.regression.fit)[0])

    @property
    def classical_se(self) -> Floats:
        return np.append(self.regression.classical_se, self._rho_se(self.estimates[-1:]))

    def extras_of(self, fit: Fit) -> Floats:
        """ρ and σ²."""
        assert fit.ar is not None
        return np.append(fit.ar.coefficients, fit.rss / fit.n)

    @cached_property
    def _columns(self) -> Floats:
        return np.ascontiguousarray(self.regression.q.T)

    def shortcut(self, draw: ErrorDraw) -> Solutions:
        steps = self.regression.fit.basis.design.frame.rows
        sums = first_order.FirstOrderSums.of(self._columns, draw.errors, steps)
        theta, found = first_order.maximise(sums)
        grams = np.moveaxis(sums.whitened(theta)[0], -1, 0)
        solution = solve_grams(
            grams[:, :-1, :-1], grams[:, :-1, -1], tolerances.ITERATION, rescale=True
        )
        squares, rss = grams[:, -1, -1], solution.rss(grams[:, -1, -1])
        solutions = self.from_grams(
            replace(solution, ok=solution.ok & found & (rss > tolerances.ITERATION * squares))
        )
        return replace(solutions, extras=np.column_stack([np.tanh(theta), rss / len(steps)]))

    def values(self, solutions: Solutions) -> Floats:
        assert solutions.extras is not None
        rho = np.where(solutions.is_known.any(axis=1), solutions.extras[:, 0], np.nan)
        return np.column_stack([super().values(solutions), rho])

    def standard_errors(self, draw: ErrorDraw, solutions: Solutions) -> Floats:
        """The model's own."""
        assert solutions.extras is not None
        (rho, variance), targets = solutions.extras.T, self.regression.q_targets
        of_targets = np.einsum("kp,bpq,kq->bk", targets, solutions.inverse, targets)
        return np.column_stack([np.sqrt(of_targets * variance[:, None]), self._rho_se(rho)])

    def _rho_se(self, rho: Floats) -> Floats:
        return np.sqrt((1 - rho**2) / self.regression.fit.n)
