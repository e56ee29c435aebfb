"""Least squares by statsmodels, on the R factor in place of the rows."""

import numpy as np
from statsmodels.regression.linear_model import OLS

from cvboot.arrays import Floats, Ints
from cvboot.formula.design import Design
from cvboot.formula.learned import NotEstimable
from cvboot.models.fit import Fit
from cvboot.models.triangle import Rank, Triangle, rank_of


def solve(x: Floats, y: Floats) -> tuple[Floats, float, Floats]:
    """Coefficients, RSS and R⁻¹ for a full-rank `x`."""
    if not x.shape[1]:
        return np.zeros(0), float(y @ y), np.zeros((0, 0))
    # statsmodels inverts XᵀX even under QR, so it gets orthonormal columns.
    q, r = np.linalg.qr(x)
    root = np.linalg.inv(r)
    fitted = OLS(y, q, hasconst=False).fit(method="qr")
    return root @ fitted.params, float(fitted.ssr), root


def fit_least_squares(triangle: Triangle, columns: Ints) -> Fit:
    rank = usable_rank(triangle, columns)
    solved, rss, root = solve(triangle.r[:, rank.kept], triangle.r[:, -1])
    coefficients = np.zeros(triangle.basis.design.width)
    coefficients[rank.kept] = solved
    return Fit(
        triangle.basis,
        triangle.n,
        rank.kept,
        coefficients,
        rank.null,
        rss=0.0 if triangle.is_exact(rss) else rss,
        root=root,
        aliased=rank.dropped.tolist(),
    )


def usable_rank(triangle: Triangle, columns: Ints) -> Rank:
    """The rank of some columns, by position in the design. A polynomial is never cut down."""
    design = triangle.basis.design
    if not np.isfinite(triangle.r).all():
        raise NotEstimable("its terms are too large to compute with")
    rank = rank_of(triangle.r[:, columns], triangle.n)
    for at in columns[rank.dropped]:
        _refuse_lost_degree(design, at)
    null = np.zeros((design.width, len(rank.dropped)))
    null[columns] = rank.null
    return Rank(columns[rank.kept], columns[rank.dropped], null)


def _refuse_lost_degree(design: Design, at: int) -> None:
    column = design.columns[at]
    term = design.formula.terms[column.term] if column.term >= 0 else ()
    if len(term) == 1 and len(term[0].powers) > 1:
        ((_, power),) = column.monomial.powers
        if power > 1 and all(other.monomial != column.monomial for other in design.columns[:at]):
            reason = f"the training rows have too few distinct values of {term[0].name}"
            raise NotEstimable(f"{reason} for degree {power}")
