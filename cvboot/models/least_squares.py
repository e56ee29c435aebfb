"""Least squares on some columns of a design."""

import numpy as np

from cvboot.arrays import Ints
from cvboot.models import linalg, statsmodels_fits
from cvboot.models.fit import Fit
from cvboot.models.r_factor import RFactor

# statsmodels takes about 0.05 s for so many cells, and as long again for each further million.
MOST_CELLS = 1_000_000


def fit_least_squares(factor: RFactor, columns: Ints, from_rows: bool) -> Fit:
    """statsmodels gets the rows; or without `from_rows`, their R factor is solved.

    The two have the same solution and RSS, since ‖y - Xβ‖ = ‖R[-β, 1]‖ for every β.
    """
    basis, rank = factor.basis, factor.rank(columns)
    matrix = basis.fit_block(factor.rows).T if from_rows else factor.r
    ols = statsmodels_fits.ols if from_rows else linalg.ols
    coefficients = np.zeros(basis.design.width)
    coefficients[rank.kept], rss = ols(matrix[:, rank.kept], matrix[:, -1])
    return Fit(
        basis,
        factor.n,
        rank.kept,
        coefficients,
        rank.null,
        rss=0.0 if factor.is_exact(rss) else rss,
        r_inverse=factor.inverse(rank.kept),
        aliased=rank.dropped.tolist(),
    )
