"""Ridge and lasso on standardised predictors, with alpha chosen by inner cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.errors import NotEstimable
from cvboot.models import tolerances
from cvboot.models.families import GAUSSIAN, Family
from cvboot.models.fit import Fit
from cvboot.models.lasso import lasso_path, lasso_solution
from cvboot.models.r_factor import RFactor, gram
from cvboot.splits.folds import Folds


class Penalty(StrEnum):
    RIDGE = "ridge"
    LASSO = "lasso"


PENALTIES = {penalty.value: penalty for penalty in Penalty}
# Ridge's grid is absolute, as the predictors are standardised. The lasso's is relative to the
# least alpha that drops every term.
_GRIDS = {Penalty.RIDGE: np.logspace(4, -7, 56), Penalty.LASSO: np.logspace(0, -4, 49)}


def alpha_grid(penalty: Penalty, strongest: float, is_wide: bool, curvature: float = 1.0) -> Floats:
    """The alphas that tuning tries, descending.

    `strongest` is the least at which the lasso keeps nothing. `curvature` is the mean loss's
    second derivative in the intercept, against which ridge's alpha acts.
    """
    alphas = _GRIDS[penalty]
    if penalty is Penalty.RIDGE:
        return alphas * curvature
    # As in glmnet: with more columns than rows, smaller alphas only interpolate.
    return alphas[alphas >= (0.01 if is_wide else 0)] * strongest


def inverse_scales(means: Floats, mean_squares: Floats) -> Floats:
    """1/sd of each column (divisor n), and 0 for a constant one, which so leaves the model."""
    variances = mean_squares - means * means
    varies = variances > tolerances.CONSTANT * np.maximum(mean_squares, 1e-7)
    return np.asarray(varies / np.sqrt(np.where(varies, variances, 1.0)))


@dataclass(frozen=True)
class InnerFold:
    """Gram matrices of [X y]: all that tuning needs from the rows."""

    train: Floats
    test: Floats


class _Standardised:
    """Moments of a model's predictors after centring and scaling (divisor n)."""

    def __init__(self, products: Floats, width: int) -> None:
        used = [*range(1, width), -1]
        self.width, self.size = width, len(products)
        self.means = products[0, used] / products[0, 0]
        squares = products[np.ix_(used, used)] / products[0, 0]
        covariance = squares - np.outer(self.means, self.means)
        scaled = inverse_scales(self.means, np.diag(squares))
        # The response is in the user's units, so no variance of it is too small to count.
        scaled[-1] = 1 / np.sqrt(covariance[-1, -1]) if covariance[-1, -1] > 0 else 0
        self.scales = 1 / np.where(scaled, scaled, 1.0)
        self.correlation = covariance * np.outer(scaled, scaled)

    @property
    def strongest(self) -> float:
        """The least alpha at which the lasso keeps nothing."""
        return float(np.abs(self.correlation[-1, :-1]).max(initial=1e-12) * self.scales[-1])

    def path(self, penalty: Penalty, alphas: Floats, is_final: bool) -> Floats:
        """(columns of [X y], alphas): working coefficients, with -1 for y."""
        if penalty is Penalty.RIDGE:
            slopes = _ridge(self.correlation, alphas)
        elif is_final:
            slopes = lasso_solution(self.correlation, alphas[0] / self.scales[-1])[:, None]
        else:
            slopes = lasso_path(self.correlation, alphas / self.scales[-1])
        slopes = slopes * (self.scales[-1] / self.scales[:-1, None])
        path = np.zeros((self.size, len(alphas)))
        path[0], path[1 : self.width], path[-1] = (
            self.means[-1] - self.means[:-1] @ slopes,
            slopes,
            -1,
        )
        return path


def _ridge(correlation: Floats, alphas: Floats) -> Floats:
    values, vectors = np.linalg.eigh(correlation[:-1, :-1])
    along = (vectors.T @ correlation[:-1, -1])[:, None]
    return np.asarray(vectors @ (along / (np.maximum(values, 0)[:, None] + alphas)))


def withheld_rows(factor: RFactor, folds: Folds) -> list[Ints]:
    """For each inner fold, those of the factor's rows that it does not train on."""
    if len(folds) < 2:
        raise NotEstimable("there are too few training rows or groups to choose alpha")
    # An inner fold's gap can reach rows that the outer fold has withheld already.
    trains = np.zeros(len(factor.basis.design), bool)
    trains[factor.rows] = True
    spans = (folds.rows[folds.span(fold)] for fold in range(len(folds)))
    withheld = [rows[trains[rows]] for rows in spans]
    if max(map(len, withheld)) == factor.n:
        raise NotEstimable("the gap leaves too few training rows to choose alpha")
    return withheld


def inner_folds(factor: RFactor, folds: Folds) -> list[InnerFold]:
    whole, inner = factor.r.T @ factor.r, []
    for fold, rows in enumerate(withheld_rows(factor, folds)):
        test = gram(factor.basis, folds.test(fold))
        withheld = test if folds.tested is None else gram(factor.basis, rows)
        inner.append(InnerFold(whole - withheld, test))
    return inner


def fit_penalised(
    factor: RFactor,
    width: int,
    penalty: Penalty,
    alpha: float | None,
    inner: Sequence[InnerFold],
) -> Fit:
    moments = _Standardised(factor.r.T @ factor.r, width)
    if alpha is None:
        alphas = alpha_grid(penalty, moments.strongest, is_wide=width > factor.n)
        errors = sum(_test_error(fold, width, penalty, alphas) for fold in inner)
        alpha = float(alphas[np.argmin(errors)])
    solved = moments.path(penalty, np.array([alpha]), is_final=True)[:, 0]
    rss = float(np.square(factor.r @ solved).sum())
    return as_fit(factor, solved[:-1], penalty, alpha, 0.0 if factor.is_exact(rss) else rss)


def as_fit(
    factor: RFactor,
    coefficients: Floats,
    penalty: Penalty,
    alpha: float,
    rss: float,
    family: Family = GAUSSIAN,
) -> Fit:
    """From the coefficients of all the working columns. A penalty leaves none undetermined."""
    columns = np.union1d([0], np.flatnonzero(coefficients))
    design = factor.basis.design
    terms = sorted({design.columns[at].term for at in columns[1:]})
    return Fit(
        factor.basis,
        factor.n,
        columns,
        coefficients,
        np.zeros((design.width, 0)),
        family,
        rss=rss,
        terms=terms if penalty is Penalty.LASSO else None,
        alpha=alpha,
    )


def _test_error(fold: InnerFold, width: int, penalty: Penalty, alphas: Floats) -> Floats:
    path = _Standardised(fold.train, width).path(penalty, alphas, is_final=False)
    return np.asarray((path * (fold.test @ path)).sum(axis=0) / fold.test[0, 0])
