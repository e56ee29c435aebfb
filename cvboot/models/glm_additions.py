"""A GLM's likelihood with each of many columns added to it in turn, by Newton steps on them all."""

import numpy as np

from cvboot import parallel
from cvboot.arrays import Floats, Ints, Rows
from cvboot.formula.response import Response
from cvboot.models import tolerances
from cvboot.models.families import GlmFamily
from cvboot.models.fit import Fit
from cvboot.models.linalg import solve_grams

_MOST_STEPS = 20
# A step is cut to move no η by more than the first, and is the last if none moves by the second.
_LONGEST, _SETTLED = 4.0, 1e-6
_CACHED_VALUES = 2**16
# Past this, products of every pair of the fit's columns would take too much room.
_MOST_PRODUCTS = 10**7


def rss_with_each(fit: Fit, rows: Rows, columns: Ints) -> Floats:
    """As `Fit.rss`, with each of the `columns` added alone to a `fit` to these `rows`.

    NaN where the steps do not settle, as for a column that is aliased or separates the outcomes.
    """
    family, basis, rss = fit.family, fit.basis, np.full(len(columns), np.nan)
    assert isinstance(family, GlmFamily) and fit.r_inverse is not None
    if fit.pure_categories or fit.n * len(fit.columns) ** 2 > _MOST_PRODUCTS:
        return rss
    x, response = basis.predict_block(rows), basis.response[rows]
    linear = fit.coefficients @ x + response.offset_at()
    information = response.weighted(family.score_and_information(response.values, linear)[1])
    # Columns that are orthonormal under the fit's information start each Hessian at the identity.
    q = fit.r_inverse.T @ x[fit.columns]
    pairs = (q[:, None] * q).reshape(-1, fit.n)
    with np.errstate(all="ignore"):
        for span in parallel.spans(len(columns), _CACHED_VALUES // fit.n):
            own = x[columns[span]]
            added = own - (own * information) @ q.T @ q
            squares = np.square(added) @ information
            is_new = squares > tolerances.CANCELLATION * (np.square(own) @ information)
            added *= np.where(is_new, squares**-0.5, 0)[:, None]
            rss[span] = _least_rss(family, response, linear, q, pairs, added)
    return rss


def _least_rss(
    family: GlmFamily, response: Response, start: Floats, q: Floats, pairs: Floats, added: Floats
) -> Floats:
    """For the (p, rows) `q`, whose products are `pairs`, with each of the (any, rows) `added`."""
    p, rss = len(q), np.full(len(added), np.nan)
    active, linear = np.arange(len(added)), np.tile(start, (len(added), 1))
    for _ in range(_MOST_STEPS):
        scores, information = map(
            response.weighted, family.score_and_information(response.values, linear)
        )
        grams = np.empty((len(active), p + 1, p + 1))
        grams[:, :p, :p] = (information @ pairs.T).reshape(-1, p, p)
        grams[:, p] = grams[:, :, p] = _products(information * added, q, added)
        solution = solve_grams(grams, _products(scores, q, added), tolerances.DOWNDATE)
        changes = solution.coefficients[:, :p] @ q + solution.coefficients[:, p:] * added
        size = np.abs(changes).max(axis=1)
        linear += changes / np.maximum(size / _LONGEST, 1)[:, None]
        is_found = solution.ok & (size < _SETTLED)
        kernel = response.weighted(family.log_kernel(response.values, linear[is_found]))
        rss[active[is_found]] = -2 * kernel.sum(axis=1)
        goes_on = solution.ok & ~is_found
        if not goes_on.any():
            break
        active, linear, added = active[goes_on], linear[goes_on], added[goes_on]
    return rss


def _products(values: Floats, q: Floats, added: Floats) -> Floats:
    """(any, p + 1): each row of `values` times every row of `q`, and its own row of `added`."""
    return np.column_stack([values @ q.T, np.vecdot(values, added)])
