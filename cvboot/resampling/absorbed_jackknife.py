"""The adjusted jackknife of a regression with an absorbed factor."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cvboot import parallel
from cvboot.arrays import Floats
from cvboot.models import tolerances
from cvboot.models.level_parts import LevelParts
from cvboot.resampling.absorbed_estimators import levels_of
from cvboot.resampling.jackknife import (
    UNDETERMINED,
    Inflation,
    RegressionJackknife,
    Spread,
    adjusted,
    sums_by,
)
from cvboot.resampling.levels import Levels


class AbsorbedJackknife(RegressionJackknife):
    """With A the stretch of `level_parts`, and Q̃ = AQ, a unit's (I - H_g)⁺ is A(I - Q̃Q̃ᵀ)⁺A.

    A target's own loads are Qc + z, where z = d√w/W. Stretched and inflated, they are

        Az + (I - Q̃Q̃ᵀ)⁺ Q̃ (c + Q̃ᵀAz).
    """

    @property
    def levels(self) -> Levels:
        return levels_of(self.regression)

    def spreads(self) -> list[Spread]:
        targets = range(len(self.regression.targets))
        found = parallel.in_threads(
            lambda at: self.spread_of_sum([at], np.ones(1)), targets, "Jackknife"
        )
        return list(found)

    def spread_of_sum(self, targets: Sequence[int], multiples: Floats) -> Spread:
        units, levels, regression = self.units, self.levels, self.regression
        c, d = multiples @ regression.q_targets[targets], multiples @ levels.targets[targets]
        size = math.sqrt(c @ c + d**2 @ (1 / levels.weights))
        if not size:
            return Spread(0.0, math.inf)
        loads = self._loads(c / size, d / size)
        if loads is None:
            return UNDETERMINED
        of_rows, (q, residuals) = units.of_rows(np.arange(len(loads))), regression.whitened
        falls, variances = sums_by(of_rows, loads, np.column_stack([residuals, loads])).T
        fitted = sums_by(of_rows, loads, q)
        of_levels = levels.sums(units, loads * self._dummies)
        return adjusted(units, size * falls, variances, fitted, of_levels)

    def _loads(self, c: Floats, d: Floats) -> Floats | None:
        """(rows,) for a target of length 1; None if a single unit determines it."""
        levels, parts, (inflated, lost, lost_with) = self.levels, self._parts, self._inflation
        whole = parts.level[parts.is_whole]
        if (d[whole] ** 2 > tolerances.RESAMPLE * levels.weights[whole]).any():
            return None
        z = self._stretched((d / levels.weights)[levels.codes] * levels.roots)
        # Only the units that share a level with the target have more than c.
        units, touched = self.units, np.flatnonzero(z)
        more = np.zeros((len(units), len(c)))
        np.add.at(more, units.of_rows(touched), self._stretched_q[touched] * z[touched, None])
        if (np.vecdot(lost, c + more[lost_with]) ** 2 > tolerances.RESAMPLE).any():
            return None
        rows = touched if units.groups is None else np.arange(len(z))
        z[rows] += np.vecdot(inflated[rows], more[units.of_rows(rows)])
        return self._stretched(z + inflated @ c)

    def _stretched(self, per_row: Floats) -> Floats:
        parts, roots = self._parts, self.levels.roots
        if self.units.groups is None:
            return per_row * (1 + parts.stretch * roots**2)
        sums = np.bincount(parts.cell_of, roots * per_row)
        return np.asarray(per_row + roots * (parts.stretch * sums)[parts.cell_of])

    @cached_property
    def _parts(self) -> LevelParts:
        levels, of_rows = self.levels, self.units.of_rows(np.arange(self.units.n_rows))
        return LevelParts.of(
            of_rows, levels.codes, levels.roots**2, self.regression.fit.basis.levels
        )

    @cached_property
    def _dummies(self) -> Floats:
        """Each row's entry in its level's dummy of length 1."""
        return np.sqrt(self.levels.leverages)

    @cached_property
    def _stretched_q(self) -> Floats:
        q = self.regression.whitened[0].copy()
        for column in q.T:
            column[:] = self._stretched(column)
        return q

    @cached_property
    def _inflation(self) -> Inflation:
        return Inflation.of(self._stretched_q, self.units)
