"""The lasso's path: scikit-learn's coordinate descent, finished exactly where that crawls.

Everything is on the scale of correlations. With G the predictors' correlation matrix and c their
correlations with the response, the slopes b minimise bᵀGb/2 - cᵀb + α‖b‖₁.
"""

import numpy as np

from cvboot import host
from cvboot.arrays import Floats
from cvboot.errors import NotEstimable
from cvboot.models import tolerances

# Coordinate descent stops at this duality gap, as a share of the response's variance.
_TOLERANCE = 1e-4
_MOST_SWEEPS = 200
# Keeps equal columns solvable, and moves the objective by far less than its rounding.
_JITTER = 1e-13


def lasso_path(correlation: Floats, alphas: Floats) -> Floats:
    """Slopes, (predictors, alphas), near enough to compare the descending `alphas`.

    `correlation` is that of the predictors and, last, the response.
    """
    rows = _rows_like(correlation)
    slopes, gaps = _descend(rows, alphas)
    for at in np.flatnonzero(gaps > _TOLERANCE).tolist():
        slopes[:, at] = _finish(rows, alphas[at], slopes[:, max(at - 1, 0)])
    return slopes


def lasso_solution(correlation: Floats, alpha: float) -> Floats:
    """The slopes at one alpha, to rounding error."""
    strongest = np.abs(correlation[-1, :-1]).max(initial=alpha)
    rows = _rows_like(correlation)
    slopes, _ = _descend(rows, np.geomspace(strongest, alpha, 10))
    return _finish(rows, alpha, slopes[:, -1])


def lasso_update(gram: Floats, target: Floats, alpha: float, start: Floats) -> Floats:
    """The exact slopes for a positive definite G = `gram` and c = `target`, from a near `start`."""
    from scipy.linalg import solve_triangular

    # With G = LLᵀ, the rows [Lᵀ L⁻¹c] have these moments.
    lower = np.linalg.cholesky(gram)
    response = solve_triangular(lower, target, lower=True, check_finite=False)
    rows = np.vstack([lower, response]).T * np.sqrt(len(gram))
    # Descent finds which slopes are not zero. If none is waiting to enter, one solve mostly does.
    if not start.all():
        start = _descend(rows, np.array([alpha]), start.copy())[0][:, 0]
    return _finish(rows, alpha, start)


def _rows_like(correlation: Floats) -> Floats:
    """Any rows [X y] with the same moments give the same lasso; these are the fewest."""
    values, vectors = np.linalg.eigh(correlation)
    is_kept = values > tolerances.ROUNDING * values[-1]
    is_kept[-1] = True
    return np.asfortranarray(
        (vectors * np.sqrt(np.maximum(values, 0) * is_kept.sum()))[:, is_kept].T
    )


def _descend(rows: Floats, alphas: Floats, start: Floats | None = None) -> tuple[Floats, Floats]:
    """Slopes along the path, each started from the one before, and their duality gaps."""
    import sklearn
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import lasso_path as coordinate_descent

    if rows.shape[1] == 1:
        return np.zeros((0, len(alphas))), np.zeros(len(alphas))
    x, y = rows[:, :-1], rows[:, -1]
    unchecked = sklearn.config_context(skip_parameter_validation=True)
    with host.ignoring_warnings(ConvergenceWarning), unchecked:
        _, slopes, gaps = coordinate_descent(
            x,
            y,
            alphas=alphas,
            precompute=x.T @ x,
            Xy=x.T @ y,
            coef_init=start,
            check_input=False,
            tol=_TOLERANCE,
            max_iter=_MOST_SWEEPS,
        )
    return slopes, gaps


def _finish(rows: Floats, alpha: float, start: Floats) -> Floats:
    """The exact solution, by an active-set method from `start`.

    Given the signs s of the non-zero slopes, the minimum solves G b = c - α s. Each step goes
    towards it until a slope reaches zero, or else adds the predictor whose gradient most exceeds
    α. Every step lowers the objective, and collinear predictors do not slow it.
    """
    x, y = rows[:, :-1] / np.sqrt(len(rows)), rows[:, -1] / np.sqrt(len(rows))
    target = y @ x
    slopes, signs = start.copy(), np.sign(start)
    for _ in range(100 + 50 * len(slopes)):
        active = np.flatnonzero(signs)
        columns = x[:, active]
        system = columns.T @ columns + _JITTER * np.eye(len(active))
        now = slopes[active]
        best = np.linalg.solve(system, target[active] - alpha * signs[active])
        crossing = np.flatnonzero(best * signs[active] < 0)
        if len(crossing):
            shares = now[crossing] / (now[crossing] - best[crossing])
            if not shares.any():
                # The predictor just added wants the other sign, so only rounding had called it.
                return slopes
            slopes[active] = now + shares.min() * (best - now)
            leaving = active[crossing[shares.argmin()]]
            slopes[leaving] = signs[leaving] = 0
            continue
        slopes[active] = best
        gradient = np.where(signs, 0, (y - columns @ best) @ x)
        if np.abs(gradient).max(initial=0) <= alpha * (1 + 1e-9):
            return slopes
        entering = np.abs(gradient).argmax()
        signs[entering] = np.sign(gradient[entering])
    raise NotEstimable("the lasso did not converge")
