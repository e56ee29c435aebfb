"""A penalised GLM at one alpha after another, each by a few penalised least-squares steps.

With weights w that sum to 1, the intercept a and the standardised slopes b minimise
-Σ wᵢ log f(yᵢ | ηᵢ) + α‖b‖²/2 (ridge) or + α‖b‖₁ (lasso), where η = offset + a + Zb.
"""

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.errors import NotEstimable
from cvboot.formula.response import Response
from cvboot.models import tolerances
from cvboot.models.families import GlmFamily
from cvboot.models.lasso import lasso_path
from cvboot.models.penalties import Penalty, has_few_rows, inverse_scales

# The last step is one whose δᵀHδ is under this. About its square is then left to gain.
ROUGH, EXACT = 1e-3, 1e-14
# Or under this share of the total information, as rounding keeps it higher for huge counts.
_ROUNDING = 1e-16
_MOST_STEPS = 200
_MOST_HALVINGS = 100


class PenalisedGlm:
    """The current solution, which starts with no slopes and which `solve` moves to an alpha.

    `x` is (predictors, rows), roughly centred, with no intercept. Rows of no weight are predicted
    but never learned from, so that all the inner folds can share one `x`.
    """

    def __init__(
        self, family: GlmFamily, penalty: Penalty, x: Floats, response: Response, weights: Floats
    ) -> None:
        self.family, self.penalty, self.y = family, penalty, response.values
        self.weights, self._trains = weights / weights.sum(), weights > 0
        mean_squares = np.einsum("ij,ij,j->i", x, x, self.weights)
        # Zᵀ is `_x` with each row times its factor.
        self._x, self._factors = x, inverse_scales(x @ self.weights, mean_squares)
        self._to_slopes: Floats | None = None
        if penalty is Penalty.RIDGE and len(x) > self._trains.sum():
            self._keep_row_space()
        self.standardised = np.zeros(len(self._x))
        offset = np.zeros(len(self.y)) + response.offset_at()
        self.intercept = float(family.link(self.y @ self.weights) - offset @ self.weights)
        self.linear = offset + self.intercept
        self._fit_intercept()

    def _keep_row_space(self) -> None:
        """Ridge's slopes lie in the span of the training rows, and a rotation keeps ‖b‖."""
        z = self._x * self._factors[:, None]
        train = z[:, self._trains]
        values, vectors = np.linalg.eigh(train.T @ train)
        is_kept = values > tolerances.NULL * values[-1]
        directions = train @ (vectors[:, is_kept] / np.sqrt(values[is_kept]))
        self._to_slopes = directions * self._factors[:, None]
        self._x, self._factors = directions.T @ z, np.ones(is_kept.sum())

    def _fit_intercept(self) -> None:
        self._iterate(0.0, EXACT, with_slopes=False)
        scores, information = self._score_and_information()
        # The least alpha at which the lasso keeps nothing, and the loss's curvature there.
        self.strongest = float(np.abs(self._x @ scores * self._factors).max(initial=1e-12))
        self.curvature = float(information.sum())

    @property
    def slopes(self) -> Floats:
        """(predictors,), for the columns of `x` as they were given."""
        if self._to_slopes is None:
            return self.standardised * self._factors
        return self._to_slopes @ self.standardised

    @property
    def uses_every_predictor(self) -> bool:
        return bool(self.standardised[self._factors > 0].all())

    def solve(self, alpha: float, tolerance: float) -> None:
        """Move to the minimum at `alpha`. `tolerance` is ROUGH or EXACT."""
        # A rare outcome makes the whole loss small.
        self._iterate(alpha, tolerance * min(self.curvature, 1.0), with_slopes=True)

    def _iterate(self, alpha: float, tolerance: float, with_slopes: bool) -> None:
        for _ in range(_MOST_STEPS):
            scores, information = self._score_and_information()
            pulls = self._x @ scores * self._factors
            is_free = (self._factors > 0) & with_slopes
            if self.penalty is Penalty.LASSO:
                # A slope at zero stays there until its gradient exceeds alpha.
                is_free &= (self.standardised != 0) | (np.abs(pulls) > alpha * (1 + 1e-9))
            try:
                shift, step = self._step(alpha, np.flatnonzero(is_free), scores, information, pulls)
            except np.linalg.LinAlgError:
                break
            changes = shift + (step * self._factors) @ self._x
            size = np.abs(changes[self._trains]).max()
            if not np.isfinite(size):
                break
            # While η moves by at most 1, the curvature grows too little for a step to overshoot.
            share = self._safe_share(alpha, step, changes) if size > 1 else 1.0
            self.intercept += share * shift
            self.standardised = self.standardised + share * step
            self.linear = self.linear + share * changes
            if (information * changes) @ changes < max(tolerance, _ROUNDING * information.sum()):
                return
        raise NotEstimable("the penalised fit did not converge", "try a larger --alpha.")

    def _score_and_information(self) -> tuple[Floats, Floats]:
        scores, information = self.family.score_and_information(self.y, self.linear * self._trains)
        information = np.maximum(information, tolerances.LEAST_INFORMATION)
        return scores * self.weights, information * self.weights

    def _step(
        self, alpha: float, free: Ints, scores: Floats, information: Floats, pulls: Floats
    ) -> tuple[float, Floats]:
        """The changes in a and b that minimise the penalty plus the loss's quadratic expansion.

        With the intercept solved for, and all divided by the total information, the `free` slopes
        minimise bᵀGb/2 - cᵀb + penalty. G is their covariance, weighted by the information, and
        c = G b₀ - the loss's gradient at the current b₀.
        """
        total, step = information.sum(), np.zeros(len(self._x))
        shift = scores.sum() / total
        if not len(free):
            return float(shift), step
        roots, factors = np.sqrt(information / total), self._factors[free]
        z = self._x[free]
        z *= roots
        means = z @ roots * factors
        now, pull = self.standardised[free], pulls[free] / total - means * shift
        if self.penalty is Penalty.LASSO:
            if has_few_rows(len(roots), len(free)):
                z = z * factors[:, None] - np.outer(means, roots)
            else:
                z = np.linalg.cholesky(_damped_covariance(z, factors, means))
            target = z @ (now @ z) + pull
            step[free] = lasso_path(z, target, np.array([alpha / total]), now)[:, 0] - now
        else:
            # Past this the slopes are nil anyway, and the system would overflow.
            strength = min(alpha / total, 1e100)
            gram = _damped_covariance(z, factors, means)
            gram.flat[:: len(free) + 1] += strength
            step[free] = np.linalg.solve(gram, pull - strength * now)
        return float(shift - means @ step[free]), step

    def _safe_share(self, alpha: float, step: Floats, changes: Floats) -> float:
        """How much of a long step lowers the objective."""
        before, share = self._objective(alpha, self.standardised, self.linear), 1.0
        for _ in range(_MOST_HALVINGS):
            moved = self.standardised + share * step, self.linear + share * changes
            if self._objective(alpha, *moved) <= before:
                break
            share /= 2
        return share

    def _objective(self, alpha: float, slopes: Floats, linear: Floats) -> float:
        size = np.abs(slopes).sum() if self.penalty is Penalty.LASSO else slopes @ slopes / 2
        kernel = self.family.log_kernel(self.y, linear * self._trains)
        return float(alpha * size - kernel @ self.weights)


def _damped_covariance(weighted: Floats, factors: Floats, means: Floats) -> Floats:
    """G, from the `weighted` predictors, their scaling `factors`, and their scaled `means`."""
    squares = weighted @ weighted.T * np.outer(factors, factors)
    gram = squares - np.outer(means, means)
    # Damping keeps equal columns solvable. It shortens steps, but does not move the minimum.
    gram.flat[:: len(gram) + 1] += tolerances.ITERATION * (1 + squares.diagonal())
    return np.asarray(gram)
