"""A regression's replicates. An estimator only refits; it does not know how resamples were drawn.

Each has a shortcut for a whole batch, and statsmodels refits the resamples of which it is unsure.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from cvboot.arrays import Bools, Floats, Ints, Rows
from cvboot.errors import NotEstimable
from cvboot.formula.response import Response
from cvboot.models.fit import Fit
from cvboot.models.linalg import GramSolution, is_estimable
from cvboot.models.r_factor import factorise
from cvboot.resampling.draws import Draw
from cvboot.resampling.regression import Regression
from cvboot.resampling.results import Replicates
from cvboot.splits.units import Units

Drawn = TypeVar("Drawn", bound=Draw)

NO_INVERSE = np.zeros((0, 0, 0))


@dataclass
class Solutions:
    """The fits to a batch of resamples, in the regression's basis Q."""

    # (resamples, width): from the data's coefficients to each resample's.
    delta_beta: Floats
    # (resamples or 1, width, width): of each resample's information matrix. Only SEs need it.
    inverse: Floats
    # (resamples, targets)
    is_known: Bools
    # The resamples that are still to be refitted.
    unsure: Bools
    # (resamples, any): what else the estimator fits, such as ρ.
    extras: Floats | None = None
    # Why some resamples give no value, if that is known.
    reason: str | None = None
    # (resamples, levels): how far the constants of any absorbed levels move; NaN if one is lost.
    delta_gamma: Floats | None = None

    @property
    def less_fitted(self) -> Floats:
        """(resamples, width + 1): what takes a row of [Q e] to its residual in each resample."""
        return np.column_stack([-self.delta_beta, np.ones(len(self.delta_beta))])

    def replace(self, resamples: Ints, others: "Solutions") -> None:
        """Take the values of these resamples from `others`."""
        self.delta_beta[resamples], self.is_known[resamples] = others.delta_beta, others.is_known
        self.unsure[resamples], self.reason = others.unsure, self.reason or others.reason


@dataclass(frozen=True)
class Estimator(ABC, Generic[Drawn]):
    regression: Regression
    units: Units
    # Whether each resample's own SEs are wanted, which can cost far more than its values.
    gives_se: bool = True

    @abstractmethod
    def shortcut(self, draw: Drawn) -> Solutions: ...

    @abstractmethod
    def resampled(self, draw: Drawn) -> tuple[Response, Rows]:
        """The response and the rows of a draw's only resample."""

    @abstractmethod
    def standard_errors(self, draw: Drawn, solutions: Solutions) -> Floats:
        """(resamples, values): each resample's own."""

    @abstractmethod
    def at_once(self, draw: Drawn) -> int:
        """How many resamples to take together, so that memory stays bounded."""

    @property
    def names(self) -> list[str]:
        """Of the values: the regression's targets, and any that the estimator adds."""
        return self.regression.names

    @property
    def estimates(self) -> Floats:
        return self.regression.estimates

    @property
    def classical_se(self) -> Floats:
        return self.regression.classical_se

    def extras_of(self, fit: Fit) -> Floats:
        """A row of `Solutions.extras`."""
        return np.zeros(0)

    def values(self, solutions: Solutions) -> Floats:
        shifts = solutions.delta_beta @ self.regression.q_targets.T
        if levels := self.regression.levels:
            shifts += solutions.delta_gamma @ levels.targets.T
        return self.regression.values(np.where(solutions.is_known, shifts, np.nan))

    def replicates(self, draw: Drawn) -> Replicates:
        """Every value on every resample; NaN where a resample does not determine it."""
        with np.errstate(all="ignore"):
            solutions = (
                self._unsolved(len(draw)) if self.regression.spec.refit else self.shortcut(draw)
            )
            for at in np.flatnonzero(solutions.unsure).tolist():
                try:
                    self._store(self._refit(draw[at : at + 1]), solutions, at)
                except NotEstimable as failure:
                    solutions.is_known[at], solutions.reason = False, failure.reason
            se = self.standard_errors(draw, solutions) if self.gives_se else None
            return Replicates(self.values(solutions), se, solutions.reason)

    def from_grams(self, solution: GramSolution) -> Solutions:
        is_known = solution.determines(self.regression.q_targets)
        return Solutions(solution.coefficients, self.inverse_of(solution), is_known, ~solution.ok)

    def inverse_of(self, solution: GramSolution) -> Floats:
        return solution.inverse if self.gives_se else NO_INVERSE

    def _unsolved(self, count: int) -> Solutions:
        width, targets = self.regression.width, len(self.regression.targets)
        levels = self.regression.levels
        return Solutions(
            np.zeros((count, width)),
            np.zeros((count, width, width)),
            np.zeros((count, targets), bool),
            np.ones(count, bool),
            np.zeros((count, len(self.extras_of(self.regression.fit)))),
            delta_gamma=np.zeros((count, len(levels))) if levels else None,
        )

    def _refit(self, draw: Drawn) -> Fit:
        whole, (response, rows) = self.regression.fit, self.resampled(draw)
        if not len(response.values[rows]):
            raise NotEstimable("they hold only holes")
        factor = factorise(replace(whole.basis, response=response).trained_on(rows), rows)
        return self.regression.spec.fit_columns(factor, whole.columns, from_rows=True)

    def _store(self, fit: Fit, solutions: Solutions, at: int) -> None:
        whole = self.regression.fit
        assert fit.r_inverse is not None
        solutions.delta_beta[at] = self._r @ (fit.coefficients - whole.coefficients)[whole.columns]
        if self.gives_se:
            r_inverse = self._r[:, np.searchsorted(whole.columns, fit.columns)] @ fit.r_inverse
            solutions.inverse[at] = r_inverse @ r_inverse.T
        targets, of_levels = self.regression.targets, np.zeros(1)
        if (levels := self.regression.levels) and solutions.delta_gamma is not None:
            moved = (fit.basis.levels.means - whole.basis.levels.means)[:, :-1].T
            solutions.delta_gamma[at] = moved[:, -1] - moved[:, :-1] @ fit.coefficients
            targets = targets - levels.targets @ moved[:, :-1]
            of_levels = abs(levels.targets).sum(axis=1)
        solutions.is_known[at] = is_estimable(targets, fit.null, of_levels)
        if solutions.extras is not None:
            solutions.extras[at] = self.extras_of(fit)

    @cached_property
    def _r(self) -> Floats:
        return np.asarray(np.linalg.inv(self.regression.r_inverse))
