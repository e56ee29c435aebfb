"""Ridge and lasso on standardised predictors, with alpha chosen by inner cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from cvboot import parallel
from cvboot.arrays import Floats, Ints
from cvboot.errors import NotEstimable
from cvboot.models import lasso, tolerances
from cvboot.models.families import GAUSSIAN, Family
from cvboot.models.fit import Fit
from cvboot.models.r_factor import RFactor, gram
from cvboot.splits.folds import Folds


class Penalty(StrEnum):
    RIDGE = "ridge"
    LASSO = "lasso"


PENALTIES = {penalty.value: penalty for penalty in Penalty}
# Ridge's grid is absolute, as the predictors are standardised. The lasso's is relative to the
# least alpha that drops every term.
_GRIDS = {Penalty.RIDGE: np.logspace(4, -7, 56), Penalty.LASSO: np.logspace(0, -4, 49)}
# An inner fit to fewer cells than this spends its time in Python.
_WORTH_THREADS = 100_000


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


def stages(penalty: Penalty, strongest: float, alpha: float) -> Floats:
    """Alphas to pass on the way down to `alpha`, so that few predictors try to enter at once."""
    halved = strongest * 0.5 ** np.arange(1, 14 if penalty is Penalty.LASSO else 1)
    return halved[halved > alpha]


def inverse_scales(means: Floats, mean_squares: Floats, whole: Floats | float = 0.0) -> Floats:
    """1/sd of each column (divisor n), and 0 for a constant one, which so leaves the model.

    Sums that are a difference have the rounding of the `whole` mean squares that they came from.
    """
    variances = mean_squares - means * means
    varies = variances > tolerances.CONSTANT * np.maximum(np.maximum(mean_squares, whole), 1e-7)
    return np.asarray(varies / np.sqrt(np.where(varies, variances, 1.0)))


def has_few_rows(n: int, width: int) -> bool:
    """Whether the rows themselves are less work than their Gram matrix and its square root."""
    return n <= 2 * width


@dataclass(frozen=True)
class _Standardised:
    """A training set's predictors and, last, its response, centred and scaled (divisor n)."""

    means: Floats
    # 1/sd, or 0 for a constant column.
    factors: Floats
    # (predictors + 1, any), with z zᵀ the correlation matrix, which is all that a penalty needs.
    z: Floats

    @classmethod
    def of_block(cls, block: Floats) -> "_Standardised":
        """From [1 X y]ᵀ, or anything with its Gram matrix, such as Rᵀ."""
        ones, total = block[0], block[0] @ block[0]
        means = block[1:] @ ones / total
        z = np.outer(means, -ones)
        z += block[1:]
        variances = np.einsum("ij,ij->i", z, z) / total
        factors = _factors(means, variances + means * means)
        z *= factors[:, None] / np.sqrt(total)
        return cls(means, factors, z)

    @classmethod
    def of_gram(cls, products: Floats, whole: Floats) -> "_Standardised":
        """From the Gram matrix of [1 X y], which is a part of one with the diagonal `whole`."""
        means, squares = products[0, 1:] / products[0, 0], products[1:, 1:] / products[0, 0]
        factors = _factors(means, squares.diagonal(), whole[1:] / whole[0])
        correlation = (squares - np.outer(means, means)) * np.outer(factors, factors)
        return cls(means, factors, _square_root(correlation))

    @property
    def strongest(self) -> float:
        """The least alpha at which the lasso keeps nothing."""
        return float(np.abs(self.z[:-1] @ self.z[-1]).max(initial=1e-12) / (self.factors[-1] or 1))

    def path(self, penalty: Penalty, alphas: Floats) -> Floats:
        """(columns of [1 X y], alphas): working coefficients, with -1 for y."""
        x, y, y_factor = self.z[:-1], self.z[-1], self.factors[-1] or 1
        if penalty is Penalty.RIDGE:
            slopes = _ridge_path(x, y, alphas)
        else:
            slopes = lasso.lasso_path(x, x @ y, alphas * y_factor)
        slopes *= self.factors[:-1, None] / y_factor
        intercepts = self.means[-1] - self.means[:-1] @ slopes
        return np.vstack([intercepts, slopes, np.full(len(alphas), -1.0)])


def _factors(means: Floats, mean_squares: Floats, whole: Floats | float = 0.0) -> Floats:
    factors = inverse_scales(means, mean_squares, whole)
    variance = mean_squares[-1] - means[-1] ** 2
    # The response is in the user's units, so no variance of it is too small to count.
    factors[-1] = 1 / np.sqrt(variance) if variance > 0 else 0
    return factors


def _square_root(correlation: Floats) -> Floats:
    """Some z with z zᵀ = `correlation`, which rounding may have left indefinite."""
    try:
        return np.linalg.cholesky(correlation)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(correlation)
        is_kept = values > tolerances.ROUNDING * values[-1]
        return np.asarray(vectors[:, is_kept] * np.sqrt(values[is_kept]))


def _ridge_path(x: Floats, y: Floats, alphas: Floats) -> Floats:
    """(predictors, alphas): (x xᵀ + α)⁻¹ x y, or x (xᵀx + α)⁻¹ y if that matrix is the smaller.

    One eigendecomposition serves every alpha.
    """
    is_wide = len(x) > len(y)
    values, vectors = np.linalg.eigh(x.T @ x if is_wide else x @ x.T)
    along = (y if is_wide else x @ y) @ vectors
    divisors = np.maximum(values, 0)[:, None] + alphas
    # A tiny alpha would blow up the rounding in directions that the rows leave free.
    divisors[divisors < tolerances.NULL * values.max(initial=0)] = np.inf
    solved = vectors @ (along[:, None] / divisors)
    return np.asarray(x @ solved if is_wide else solved)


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


@dataclass(frozen=True)
class _FoldOfGrams:
    """An inner fold as Gram matrices of [1 X y]: all that tuning needs from many rows."""

    train: Floats
    test: Floats
    # The diagonal of that of all the inner folds together.
    whole: Floats

    def errors(self, columns: Ints, penalty: Penalty, alphas: Floats) -> Floats:
        """The held-out MSE at each alpha, of the model with these `columns`."""
        used = np.ix_(columns, columns)
        path = _Standardised.of_gram(self.train[used], self.whole[columns]).path(penalty, alphas)
        return np.asarray((path * (self.test[used] @ path)).sum(axis=0) / self.test[0, 0])


@dataclass(frozen=True)
class _FoldOfRows:
    """An inner fold as positions in a block of [1 X y]ᵀ, which all the folds share."""

    block: Floats
    train: Ints
    test: Ints

    def errors(self, columns: Ints, penalty: Penalty, alphas: Floats) -> Floats:
        """The held-out MSE at each alpha, of the model with these `columns`."""
        block = self.block if len(columns) == len(self.block) else self.block[columns]
        path = _Standardised.of_block(block.take(self.train, axis=1)).path(penalty, alphas)
        test = block[:, self.test]
        return np.asarray(np.square(test.T @ path).sum(axis=0) / (test[0] @ test[0]))


InnerFold = _FoldOfGrams | _FoldOfRows


def inner_folds(factor: RFactor, folds: Folds) -> list[InnerFold]:
    basis, withheld = factor.basis, withheld_rows(factor, folds)
    if has_few_rows(factor.n, basis.design.width):
        rows = np.arange(len(basis.design))[factor.rows]
        block = basis.fit_block(rows)
        trains = [np.flatnonzero(~np.isin(rows, each)) for each in withheld]
        tests = [np.flatnonzero(np.isin(rows, folds.test(fold))) for fold in range(len(folds))]
        return [_FoldOfRows(block, *each) for each in zip(trains, tests, strict=True)]
    whole = factor.r.T @ factor.r
    inner: list[InnerFold] = []
    for fold, own in enumerate(withheld):
        test = gram(basis, folds.test(fold))
        lost = test if folds.tested is None else gram(basis, own)
        inner.append(_FoldOfGrams(whole - lost, test, whole.diagonal()))
    return inner


def fit_penalised(
    factor: RFactor,
    width: int,
    penalty: Penalty,
    alpha: float | None,
    inner: Sequence[InnerFold],
) -> Fit:
    """Minimise RSS/2n + α‖b‖²/2 or + α‖b‖₁ over the first `width` columns.

    Without `alpha`, the `inner` folds choose it.
    """
    if not np.isfinite(factor.r).all():
        raise NotEstimable("its terms are too large to compute with")
    columns = np.append(np.arange(width), -1)
    block = factor.r.T[columns]
    whole = _Standardised.of_block(block)
    if alpha is None:
        grid = alpha_grid(penalty, whole.strongest, is_wide=width > factor.n)
        spread = parallel.in_threads if block.size > _WORTH_THREADS else parallel.in_place
        errors = sum(spread(lambda fold: fold.errors(columns, penalty, grid), inner))
        alpha = float(grid[np.argmin(errors)])
    alphas = np.append(stages(penalty, whole.strongest, alpha), alpha)
    solved = whole.path(penalty, alphas)[:, -1]
    rss = float(np.square(solved @ block).sum())
    coefficients = np.zeros(factor.basis.design.width)
    coefficients[:width] = solved[:-1]
    return as_fit(factor, coefficients, penalty, alpha, 0.0 if factor.is_exact(rss) else rss)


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
