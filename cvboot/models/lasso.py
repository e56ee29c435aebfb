"""The lasso, solved exactly by an active-set method that goes from one alpha to the next.

With G = XXᵀ the predictors' correlation matrix and c their correlations with the response, the
slopes b minimise bᵀGb/2 - cᵀb + α‖b‖₁. Given the signs s of the active slopes, the minimum solves
G b = c - α s. Each round goes there, dropping any slope that reaches zero on the way, and then
admits predictors whose gradient exceeds α. Every round lowers the objective, and unlike coordinate
descent it is not slowed by collinear predictors. G itself is never formed.
"""

import numpy as np

from cvboot.arrays import Floats
from cvboot.errors import NotEstimable
from cvboot.models import tolerances

# Added to G's diagonal in each step: it keeps equal columns solvable, and the minimum in place.
_DAMPING = tolerances.ITERATION
# A gradient under this share of the slopes' total size is rounding.
_ROUNDING = 10 * tolerances.ROUNDING
# A predictor with less than this share of its variance new is spanned by the others.
_SPANNED = 1e-9


def lasso_path(x: Floats, target: Floats, alphas: Floats, start: Floats | None = None) -> Floats:
    """Slopes, (predictors, alphas), each found from the one before and the first from `start`.

    `x` is (predictors, any) with x xᵀ = G, and `target` is c.
    """
    lasso = _ActiveSet(x, target, np.zeros(len(x)) if start is None else start)
    return np.array([lasso.solve(alpha) for alpha in alphas.tolist()]).T


class _ActiveSet:
    """The predictors whose slopes may be other than zero, and the inverse of their part of G."""

    def __init__(self, x: Floats, target: Floats, start: Floats) -> None:
        self._x, self._target = x, target
        self._active = np.flatnonzero(start)
        self._slopes, self._signs = start[self._active], np.sign(start[self._active])
        self._factorise()
        self._update_gradient()

    def solve(self, alpha: float) -> Floats:
        """Move to the minimum at `alpha`, and give all the slopes."""
        last_pull = np.inf
        for _ in range(100 + 50 * len(self._x)):
            self._descend(alpha)
            self._update_gradient()
            rounding = _ROUNDING * (1 + np.abs(self._slopes).sum())
            pull = np.abs(self._pull(alpha)).max(initial=0)
            if pull > rounding:
                # Damping leaves a little of each step undone. More means that M has lost digits.
                if pull > last_pull / 2:
                    self._factorise()
                last_pull = pull
                continue
            last_pull = np.inf
            excess = np.abs(self._gradient) - alpha * (1 + 1e-9) - 2 * rounding
            if not (excess > 0).any():
                slopes = np.zeros(len(self._x))
                slopes[self._active] = self._slopes
                return slopes
            self._admit(excess)
        raise NotEstimable("the lasso did not converge")

    def _update_gradient(self) -> None:
        self._gradient = self._target - self._x @ (self._slopes @ self._active_x)

    def _pull(self, alpha: float) -> Floats:
        """Minus the objective's gradient in the active slopes."""
        return self._gradient[self._active] - alpha * self._signs

    def _factorise(self) -> None:
        """`_root` is any M with MᵀM the inverse of the active G. Later changes only update it."""
        self._active_x = self._x[self._active]
        self._root = np.linalg.inv(_damped_cholesky(self._active_x @ self._active_x.T))

    def _descend(self, alpha: float) -> None:
        """Go to the minimum for the present signs, dropping each slope that reaches zero first.

        Holding slope j at zero takes the direction of M's column j out of all its columns.
        """
        root, slopes, signs = self._root, self._slopes, self._signs
        step = root @ self._pull(alpha) @ root
        lost = np.empty((0, len(root)))
        while len(crossing := np.flatnonzero((slopes + step) * signs < 0)):
            shares = -slopes[crossing] / step[crossing]
            first = shares.argmin()
            share, leaving = shares[first], crossing[first]
            slopes += share * step
            direction = root[:, leaving] - lost @ root[:, leaving] @ lost
            direction /= np.sqrt(direction @ direction)
            change = direction @ root
            step = (1 - share) * (step - step[leaving] / change[leaving] * change)
            signs[leaving] = 0
            lost = np.vstack([lost, direction])
        slopes += step
        if not len(lost):
            return
        kept = np.flatnonzero(signs)
        self._active, self._slopes, self._signs = self._active[kept], slopes[kept], signs[kept]
        if len(root) > 8 + 1.5 * len(kept):
            # M keeps a row for every predictor that has left.
            self._factorise()
        else:
            self._active_x, self._root = self._active_x[kept], root[:, kept]
            self._root -= lost.T @ (lost @ self._root)

    def _admit(self, excess: Floats) -> None:
        """Add predictors of the greatest `excess` gradient, bordering M by Gram and Schmidt."""
        waiting = np.flatnonzero(excess > 0)
        # Of predictors that are equal up to rounding, the first is to enter.
        order = np.argsort(-excess[waiting].astype(np.float32), kind="stable")
        # More at once would save rounds, but most of them would have to leave again.
        entering = waiting[order[: 8 + len(self._active) // 4]]
        root, x = self._root, self._x[entering]
        along = x @ self._active_x.T @ root.T @ root
        new = x - along @ self._active_x
        remainder = new @ new.T + _DAMPING * (along @ along.T)
        lower = _damped_cholesky(remainder)
        # One that the others span can only take another's place, so such enter one at a time.
        enters = lower.diagonal() ** 2 > _SPANNED
        enters[0] = True
        if not enters.all():
            entering, along = entering[enters], along[enters]
            lower = _damped_cholesky(remainder[np.ix_(enters, enters)])
        inverse = np.linalg.inv(lower)
        rows, columns = root.shape
        self._root = np.zeros((rows + len(entering), columns + len(entering)))
        self._root[:rows, :columns] = root
        self._root[rows:, :columns], self._root[rows:, columns:] = -inverse @ along, inverse
        self._active = np.concatenate([self._active, entering])
        self._active_x = np.concatenate([self._active_x, self._x[entering]])
        self._slopes = np.concatenate([self._slopes, np.zeros(len(entering))])
        self._signs = np.concatenate([self._signs, np.sign(self._gradient[entering])])


def _damped_cholesky(gram: Floats) -> Floats:
    return np.linalg.cholesky(gram + np.diag(_DAMPING * np.maximum(gram.diagonal(), 1)))
