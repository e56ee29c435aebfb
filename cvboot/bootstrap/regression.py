"""The fitted model that is resampled, and the targets whose uncertainty is wanted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvboot.arrays import Floats
from cvboot.bootstrap.draws import Draw, per_unit
from cvboot.formula.learned import NotEstimable
from cvboot.models.curve import EVERY_ROW
from cvboot.models.fit import Fit, predict
from cvboot.models.predictive import Predictive, inverse_link
from cvboot.phrases import counted
from cvboot.settings import Family
from cvboot.splits.units import Units

# A row with leverage this near to 1 is fitted exactly, and has no residual to inflate.
LEAST_REST = 1e-6


@dataclass(frozen=True)
class Regression:
    """Targets are the plain coefficients, then the fitted mean at each point: all linear in β."""

    fit: Fit
    points: Floats
    point_names: Sequence[str]

    def __post_init__(self) -> None:
        if not self.width:
            raise NotEstimable("it has no terms")
        if self.fit.n <= self.width:
            raise NotEstimable(f"it has {counted(self.width, 'coefficient')} and as many rows")

    @property
    def width(self) -> int:
        return self.fit.basis.design.width

    @cached_property
    def _order(self) -> list[int]:
        return self.fit.basis.design.in_formula_order()

    @property
    def names(self) -> list[str]:
        return [*(self.fit.basis.design.columns[at].name for at in self._order), *self.point_names]

    @cached_property
    def targets(self) -> Floats:
        """(targets, width)"""
        return np.vstack([self.fit.basis.to_plain[self._order], self.points])

    @cached_property
    def _linear_estimates(self) -> Floats:
        at_points = self.points @ self.fit.coefficients + self.fit.offset
        return np.append(self.fit.plain_coefficients()[self._order], at_points)

    def values(self, shifts: Floats) -> Floats:
        """The targets, (resamples, targets), given how far each has moved on the linear scale."""
        values = self._linear_estimates + shifts
        values[:, self.width :] = inverse_link(self.fit.family, values[:, self.width :])
        return values

    @property
    def estimates(self) -> Floats:
        return self.values(np.zeros((1, len(self.targets)))).ravel()

    @cached_property
    def root(self) -> Floats:
        assert self.fit.root is not None
        return self.fit.root

    @cached_property
    def classical_errors(self) -> Floats:
        errors = np.linalg.norm(self.targets @ self.root, axis=1)
        if self.fit.family is Family.GAUSSIAN:
            return np.asarray(errors * np.sqrt(self.fit.rss / (self.fit.n - self.width)))
        # For the logit and log links, the slope of the mean is the variance.
        at_points = Predictive(self.fit.family, self._linear_estimates[self.width :])
        return np.asarray(errors * np.append(np.ones(self.width), at_points.sd**2))

    @cached_property
    def _whitened(self) -> tuple[Floats, Floats, Floats]:
        block = self.fit.basis.block(EVERY_ROW)
        residuals, variances = residuals_of(self.fit, block, self.fit.coefficients)
        if self.fit.family is Family.GAUSSIAN and not self.fit.rss:
            residuals[:] = 0
        return block[:-1].T @ self.root, residuals, variances

    @property
    def q(self) -> Floats:
        """(rows, width): X in the basis where the fit's information matrix is the identity."""
        return self._whitened[0]

    @property
    def residuals(self) -> Floats:
        return self._whitened[1]

    @cached_property
    def linear(self) -> Floats:
        """Each row's linear predictor."""
        return predict([self.fit], EVERY_ROW, is_student=False)[0].location

    @cached_property
    def q_targets(self) -> Floats:
        return self.targets @ self.root

    @cached_property
    def rest(self) -> Floats:
        """One minus each row's leverage."""
        leverage = np.einsum("ij,ij->i", self.q, self.q) * self._whitened[2]
        return np.asarray(np.maximum(1 - leverage, LEAST_REST))

    @cached_property
    def modified_residuals(self) -> Floats:
        """With the variance of the errors: e / √(1 - h)."""
        return np.asarray(self.residuals / np.sqrt(self.rest))

    def influence(self, units: Units) -> Floats:
        """(units, targets): how far each target falls without a unit.

        Exact for least squares without a row, and one Newton step otherwise.
        """
        by_row = self.q * (self.residuals / self.rest)[:, None]
        return np.asarray(per_unit(units, by_row) @ self.q_targets.T)


def residuals_of(fit: Fit, block: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
    """Each row's residual under these coefficients, and its weight in the information matrix."""
    linear = coefficients @ block[:-1]
    if fit.family is Family.GAUSSIAN:
        return block[-1] - linear, np.ones(1)
    predictive = Predictive(fit.family, linear)
    return fit.basis.design.response - predictive.mean, predictive.sd**2


def sandwich(targets: Floats, inverse: Floats, meat: Floats) -> Floats:
    """(resamples, targets): standard errors from the covariance `inverse @ meat @ inverse`."""
    bread = targets @ inverse
    return np.asarray(np.sqrt(np.maximum(np.einsum("bkp,bkp->bk", bread @ meat, bread), 0)))


def meat_of(scores: Floats, weights: Floats) -> Floats:
    """The weighted sum of outer products of (resamples, parts, width) scores."""
    weighted = scores * np.sqrt(weights)[..., None]
    return np.asarray(weighted.mT @ weighted)


def row_meat(
    draw: Draw, x: Floats, residuals: Floats, inverse: Floats, variances: Floats
) -> Floats:
    """For any scheme, from the rows: HC3 for independent ones, else sums of groups or blocks."""
    if draw.has_independent_rows:
        if len(draw) == 1:
            # A third of the rows are not drawn, and a wide design is worth copying to skip them.
            rows = np.flatnonzero(draw.counts[0])
            variances = np.broadcast_to(variances, residuals.shape)[:, rows]
            x, residuals, counts = x.take(rows, axis=0), residuals[:, rows], draw.counts[:, rows]
        else:
            counts = draw.counts
        leverage = np.einsum("bip,ip->bi", x @ inverse, x) * variances
        inflated = residuals / np.maximum(1 - leverage, LEAST_REST)
        return meat_of(x[None], np.where(counts > 0, counts * inflated**2, 0))
    drawn = np.where(draw.row_counts > 0, residuals, 0)
    return meat_of(*draw.own_parts(per_unit(draw.units, x * drawn[..., None])))
