"""A GLM on some columns of a design."""

import numpy as np

from cvboot.arrays import Ints
from cvboot.errors import NotEstimable
from cvboot.models.families import GlmFamily
from cvboot.models.fit import Fit
from cvboot.models.glm_peaks import peak_by_blocks, peak_from_rows, peak_within_levels
from cvboot.models.r_factor import RFactor, factorise
from cvboot.models.separation import pure_categories, refuse_one_outcome


def fit_glm(factor: RFactor, columns: Ints, family: GlmFamily, from_rows: bool) -> Fit:
    """Rows of a category that has only one outcome are left out.

    Its coefficient would run to infinity and fit them exactly, so the others' maximum is the
    likelihood's own limit. Without `from_rows`, statsmodels gets the rows only if plain Newton
    steps find no clear maximum.
    """
    basis, whole_rank = factor.basis, factor.rank(columns)
    if basis.design.formula.has_intercept:
        refuse_one_outcome(family, basis.response[factor.rows])
    pure = pure_categories(basis, factor.rows, columns, family)
    used, rank = factor, whole_rank
    if pure.names:
        used = factorise(basis.trained_on(pure.other_rows), pure.other_rows)
        rank = used.rank(columns)
    unbounded = np.setdiff1d(whole_rank.kept, rank.kept).tolist()
    if basis.design.absorbed:
        is_pure = (basis.levels.counts > 0) & (used.basis.levels.counts == 0)
        unbounded += (basis.design.width + np.flatnonzero(is_pure)).tolist()
        with np.errstate(all="ignore"):
            peak, basis = peak_within_levels(used, rank.kept, family, from_rows)
    elif len(rank.kept):
        by_blocks = None if from_rows else peak_by_blocks(used, rank.kept, family)
        peak = by_blocks or peak_from_rows(used, rank.kept, family)
    else:
        raise NotEstimable("it has no terms")
    coefficients = np.zeros(basis.design.width)
    coefficients[rank.kept] = peak.coefficients
    return Fit(
        basis,
        factor.n,
        rank.kept,
        coefficients,
        rank.null,
        family,
        rss=-2 * peak.log_kernel,
        r_inverse=peak.r_inverse,
        aliased=whole_rank.dropped.tolist(),
        pure_categories=pure.names,
        unbounded=unbounded,
    )
