"""Newton's method for a GLM under many weightings of its rows at once, or a proof of separation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.models import tolerances
from cvboot.models.families import GlmFamily
from cvboot.models.linalg import GramSolution, solve_grams

MOST_STEPS = 50
_MOST_HALVINGS = 40
# A step that moves no η by more than this share of 1 + |η| is the last.
_SETTLED = 1e-9


@dataclass(frozen=True)
class Maxima:
    """One for each weighting. One that is neither found nor separated is unknown."""

    # (weightings, p): from the start to the maximum; if separated, a direction that never ends.
    delta_beta: Floats
    found: Bools
    separated: Bools


@dataclass(frozen=True)
class Likelihood:
    """The log likelihood Σ wᵢ log f(yᵢ | ηᵢ + xᵢ·δ) of a change δ in the coefficients."""

    family: GlmFamily
    # (rows, p), y and η at the start.
    x: Floats
    y: Floats
    linear: Floats
    # Gives XᵀWX, (weightings, p, p), for (weightings, rows) weights.
    grams: Callable[[Floats], Floats]

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return int(self.x.shape[1])

    def changes(self, delta_beta: Floats) -> Floats:
        """Of η, (weightings, rows)."""
        return delta_beta @ self.x.T

    def linear_at(self, delta_beta: Floats) -> Floats:
        return self.linear + self.changes(delta_beta)

    def step(
        self, scores: Floats, information: Floats, nullity: Ints | None
    ) -> tuple[Floats, GramSolution]:
        """Newton's, from each row's shares, with the equations that gave it."""
        grams, moments = self.grams(information), scores @ self.x
        solution = solve_grams(grams, moments, tolerances.ITERATION, nullity=nullity)
        return solution.coefficients, solution

    def score_and_information(self, weights: Floats, linear: Floats) -> tuple[Floats, Floats]:
        """Each row's weighted share of the two, (weightings, rows). A row of no weight has none."""
        scores, information = self.family.score_and_information(self.y, linear * (weights > 0))
        return scores * weights, information * weights

    def maximise(self, weights: Floats, nullity: Ints | None = None) -> Maxima:
        """For (weightings, rows) `weights`. `nullity` is as for `solve_grams`.

        Each step solves XᵀWX δ = Xᵀ(y - μ), and is halved while the likelihood falls.
        """
        delta_beta = np.zeros((len(weights), self.size))
        found, separated = np.zeros((2, len(weights)), bool)
        active, sides = np.arange(len(weights)), self.family.limit_side(self.y)
        for _ in range(MOST_STEPS):
            own, linear = weights[active], self.linear_at(delta_beta[active])
            scores, information = self.score_and_information(own, linear)
            lacking = None if nullity is None else nullity[active]
            step, solution = self.step(scores, information, lacking)
            changes = self.changes(step) * (own > 0)
            size = np.abs(changes).max(axis=1)
            is_settled = (np.abs(changes) <= _SETTLED * (1 + np.abs(linear))).all(axis=1)
            is_endless = solution.ok & (size > 0.5)
            is_endless[is_endless] = suits_every_row(changes[is_endless], sides)
            long = np.flatnonzero(size > 1)
            shares = safe_share(self.family, self.y, own[long], linear[long], changes[long])
            step[long] *= shares[:, None]
            delta_beta[active] = step + delta_beta[active] * ~is_endless[:, None]
            found[active], separated[active] = solution.ok & is_settled, is_endless
            active = active[solution.ok & ~is_settled & ~is_endless]
            if not len(active):
                break
        return Maxima(delta_beta, found, separated)


def safe_share(
    family: GlmFamily, y: Floats, weights: Floats, linear: Floats, changes: Floats
) -> Floats:
    """How much of each (steps, rows) change raises the likelihood, as a long one can overshoot."""

    def value(weights: Floats, linear: Floats) -> Floats:
        kernel = family.log_kernel(y, linear)
        return np.asarray(np.where(weights > 0, weights * kernel, 0).sum(axis=1))

    before, shares = value(weights, linear), np.ones(len(weights))
    pending = np.arange(len(weights))
    for _ in range(_MOST_HALVINGS):
        moved = linear[pending] + shares[pending, None] * changes[pending]
        pending = pending[~(value(weights[pending], moved) >= before[pending])]
        if not len(pending):
            break
        shares[pending] /= 2
    return shares


def suits_every_row(changes: Floats, sides: Floats) -> Bools:
    """Whether moving η by (..., rows) `changes` for ever would harm no row, which is separation."""
    harm = np.where(sides, -sides * changes, np.abs(changes))
    return np.asarray(harm.max(axis=-1, initial=0) < 1e-7)
