"""Each resample's own standard errors, from a covariance of the form A⁻¹ M A⁻¹."""

from collections.abc import Callable

import numpy as np

from cvboot.arrays import Floats
from cvboot.models import tolerances
from cvboot.models.long_run import long_run_se
from cvboot.resampling.draws import BlockDraw, RowDraw
from cvboot.resampling.products import Products


def standard_errors(targets: Floats, inverse: Floats, meat: Floats) -> Floats:
    """(resamples, targets): √(cᵀA⁻¹ M A⁻¹c), for (targets, p) c and (resamples, p, p) A⁻¹ and M."""
    bread = targets @ inverse
    return np.asarray(np.sqrt(np.maximum(np.einsum("bkp,bkp->bk", bread @ meat, bread), 0)))


def hc3_residuals(residuals: Floats, one_minus_h: Floats) -> Floats:
    """e/(1 - h), the error that each row would have if it were left out. Overwrites both."""
    residuals /= np.maximum(one_minus_h, tolerances.ONE_MINUS_H, out=one_minus_h)
    return residuals


def hc3_meat(
    products: Products,
    counts: Floats | None,
    residuals: Callable[[slice], Floats],
    inverse: Floats,
    resamples: int,
    information: Floats | None = None,
) -> Floats:
    """M = Σ c (e/(1 - h))² q qᵀ for independent rows (MacKinnon and White, 1985).

    The (resamples, rows) `counts` are c, or all 1; `residuals` gives a new array of e for a span of
    rows; and h = qᵀA⁻¹q, times a GLM's (resamples, rows) `information`.
    """
    meat = np.zeros((resamples, products.width, products.width))
    for span in products.spans(resamples):
        one_minus_h = products.leverages(-inverse, span)
        if information is not None:
            one_minus_h *= information[:, span]
        one_minus_h += 1
        weights = hc3_residuals(residuals(span), one_minus_h)
        weights *= weights
        if counts is not None:
            weights *= counts[:, span]
        meat += products.grams(weights, span)
    return meat


def cluster_meat(scores: Floats) -> Floats:
    """M = Σ s sᵀ, for (resamples, groups, p) sums s of q·e (Cameron, Gelbach and Miller, 2008)."""
    return scores.mT @ scores


def from_influence(draw: RowDraw, influence: Floats, counts: Floats) -> Floats:
    """(resamples, k): the SE of each sum of (resamples, k, parts) `influence` z.

    That is √(Σ c z²) for independent parts that are drawn c times, and the long-run SE in a series.
    """
    if isinstance(draw, BlockDraw):
        return draw.n_parts * long_run_se(influence)
    return np.asarray(np.sqrt(np.vecdot(influence * counts[:, None], influence)))
