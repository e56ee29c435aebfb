"""The fitted model that is resampled, and the targets whose uncertainty is wanted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvboot.arrays import EVERY_ROW, Floats, Ints
from cvboot.errors import NotEstimable
from cvboot.formula.response import Response
from cvboot.models import tolerances
from cvboot.models.families import GlmFamily
from cvboot.models.fit import Fit, predict
from cvboot.models.spec import ModelSpec
from cvboot.phrases import counted
from cvboot.resampling.levels import Levels
from cvboot.splits.units import Units


@dataclass(frozen=True)
class Regression:
    """Targets are the plain coefficients, then the linear predictor at each point: all linear in β.

    Replicates are worked out in the basis Q = XR⁻¹, where the fit's information is the identity.
    """

    fit: Fit
    spec: ModelSpec
    # (points, width of the design), and the offset at each.
    points: Floats
    point_offsets: Floats
    point_names: Sequence[str]
    # Each point's level of any absorbed factor.
    point_levels: Ints

    def __post_init__(self) -> None:
        if not self.fit.rank:
            raise NotEstimable("it has no terms")
        if self.fit.n <= self.fit.rank:
            raise NotEstimable(f"it has {counted(self.fit.rank, 'coefficient')} and as many rows")

    @property
    def width(self) -> int:
        """Of Q."""
        return len(self.fit.columns)

    @property
    def response(self) -> Response:
        return self.fit.basis.response

    @cached_property
    def _order(self) -> list[int]:
        spare = set(self.fit.basis.spare_levels)
        return [at for at in self.fit.basis.design.in_formula_order if at not in spare]

    @property
    def at_points(self) -> slice:
        """Where the points are among the targets."""
        return slice(len(self._order), len(self.targets))

    @property
    def names(self) -> list[str]:
        return [*(self.fit.basis.design.names[at] for at in self._order), *self.point_names]

    @cached_property
    def targets(self) -> Floats:
        """(targets, width of the design)"""
        return np.vstack([self.fit.basis.to_plain[self._order], self.points])

    @cached_property
    def r_inverse(self) -> Floats:
        assert self.fit.r_inverse is not None
        return self.fit.r_inverse

    @cached_property
    def q_targets(self) -> Floats:
        """(targets, width): the same in the basis of Q."""
        return self.targets[:, self.fit.columns] @ self.r_inverse

    @cached_property
    def levels(self) -> Levels | None:
        """Of an absorbed factor."""
        basis = self.fit.basis
        if basis.design.absorbed is None:
            return None
        weights = self.weights if self.fit.family.is_least_squares else self._rows[2]
        return Levels.of(basis, np.sqrt(weights), self._order, self.point_levels)

    @cached_property
    def target_sizes(self) -> Floats:
        """Each target's classical SE, in units of σ."""
        sizes = np.linalg.norm(self.q_targets, axis=1)
        if levels := self.levels:
            sizes = np.hypot(sizes, np.sqrt(levels.variances))
        return np.asarray(sizes)

    @cached_property
    def linear_estimates(self) -> Floats:
        """The targets, with each point on the scale of the linear predictor."""
        at_points = self.points @ self.fit.coefficients + self.fit.constant + self.point_offsets
        at_points[~self.fit.determines(self.points)] = np.nan
        return np.append(self.fit.plain_coefficients()[self._order], at_points)

    def values(self, shifts: Floats) -> Floats:
        """(resamples, targets): the coefficients and fitted means, after these `shifts`."""
        values = self.linear_estimates + shifts
        values[:, self.at_points] = self.fit.family.mean(values[:, self.at_points])
        return values

    @property
    def estimates(self) -> Floats:
        return self.values(np.zeros((1, len(self.targets)))).ravel()

    @property
    def classical_se(self) -> Floats:
        """The model's own standard errors, which take its assumptions for granted."""
        fit, estimates = self.fit, self.estimates
        se = np.where(np.isnan(estimates), np.nan, self.target_sizes)
        if fit.family.is_least_squares:
            return np.asarray(se * np.sqrt(fit.rss / (fit.n if fit.ar else fit.n - fit.rank)))
        se[self.at_points] *= fit.family.mean_slope(estimates[self.at_points])
        return se

    @cached_property
    def linear(self) -> Floats:
        """Each row's linear predictor; 0 in a category that the fit left out."""
        return np.where(self.weights > 0, self._location, 0)

    @cached_property
    def _location(self) -> Floats:
        return predict([self.fit], EVERY_ROW)[0].location

    @cached_property
    def weights(self) -> Floats:
        """Each row's weight in the fit."""
        return self.response.weighted(np.where(np.isnan(self._location), 0.0, 1.0))

    @cached_property
    def _rows(self) -> tuple[Floats, Floats, Floats | float]:
        fit = self.fit
        if isinstance(fit.family, GlmFamily):
            # An absorbed level with one outcome has no means.
            x = np.nan_to_num(fit.basis.predict_block(EVERY_ROW), copy=False)
            scores, information = fit.family.score_and_information(
                self.response.values, self.linear
            )
            return (
                x[fit.columns].T @ self.r_inverse,
                scores * self.weights,
                information * self.weights,
            )
        block = fit.basis.fit_block(EVERY_ROW)
        residuals = block[-1] - fit.coefficients @ block[:-1] if fit.rss else 0 * block[-1]
        return block[:-1].T @ self.r_inverse, residuals, 1.0

    @property
    def q(self) -> Floats:
        """(rows, width). For least squares, each row is scaled by the root of its weight."""
        return self._rows[0]

    @property
    def residuals(self) -> Floats:
        """Scaled so that q·e is each row's score."""
        return self._rows[1]

    @cached_property
    def whitened(self) -> tuple[Floats, Floats]:
        """Q and the residuals as least squares has them: a GLM's, under its working weights."""
        if self.fit.family.is_least_squares:
            return self.q, self.residuals
        roots = np.sqrt(self._rows[2])
        return self.q * np.reshape(roots, (-1, 1)), self.residuals / np.where(roots > 0, roots, 1)

    @cached_property
    def one_minus_h(self) -> Floats:
        """One minus each row's leverage, which has no meaning under AR errors."""
        assert not self.fit.ar
        leverage = np.einsum("ij,ij->i", self.q, self.q) * self._rows[2]
        if self.levels:
            leverage += self.levels.leverages
        return np.asarray(np.maximum(1 - leverage, tolerances.ONE_MINUS_H))

    @cached_property
    def modified_residuals(self) -> Floats:
        """With the variance of the errors: e / √(1 - h)."""
        return self.residuals / np.sqrt(self.one_minus_h)

    def influence(self, units: Units) -> Floats:
        """(units, targets): how far each target falls without a unit.

        That is q e/(1 - h): exact for least squares without a row, and one Newton step otherwise.
        """
        q, residuals = self.whitened
        errors = residuals / self.one_minus_h
        falls = units.sums(q * errors[:, None]) @ self.q_targets.T
        if self.levels:
            falls += (self.levels.shifts(units, errors) @ self.levels.targets.T).toarray()
        return falls
