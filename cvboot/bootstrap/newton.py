"""Logistic and Poisson fits to a batch of resamples at once, by Newton's method."""

from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Bools, Floats
from cvboot.bootstrap.draws import Draw
from cvboot.bootstrap.regression import Regression
from cvboot.models.predictive import Predictive
from cvboot.models.triangle import is_near_singular
from cvboot.settings import Family

_MOST_STEPS = 30


@dataclass(frozen=True)
class Maxima:
    """In the regression's Q basis. A resample that is neither found nor separated needs a refit."""

    moved: Floats
    inverse: Floats
    found: Bools
    separated: Bools


def predictive_at(regression: Regression, moved: Floats) -> Predictive:
    """(resamples, rows), with the coefficients moved so far from those of the data."""
    return Predictive(regression.fit.family, regression.linear + moved @ regression.q.T)


def maximise(regression: Regression, draw: Draw) -> Maxima:
    q, y, counts = regression.q, regression.fit.basis.design.response, draw.row_counts
    moved, inverse = (
        np.zeros((len(draw), regression.width)),
        np.zeros((len(draw), *2 * q.shape[1:])),
    )
    found, separated = np.zeros((2, len(draw)), bool)
    active = np.arange(len(draw))
    for _ in range(_MOST_STEPS):
        weights, fitted = counts[active], predictive_at(regression, moved[active])
        mean = fitted.mean
        information = (q.T * (weights * fitted.variance_at(mean))[:, None]) @ q
        is_usable = ~is_near_singular(information, 1e-12)
        active, weights, mean = active[is_usable], weights[is_usable], mean[is_usable]
        inverse[active] = np.linalg.inv(information[is_usable])
        step = np.einsum("bij,bj->bi", inverse[active], (weights * (y - mean)) @ q)
        changes = (step @ q.T) * (weights > 0)
        size = np.abs(changes).max(axis=1, initial=0)
        found[active] = size < 1e-9
        separated[active] = (size > 0.5) & _only_helps(changes, y, regression.fit.family)
        # A long step can overshoot, far from the maximum.
        moved[active] += step * np.minimum(1, 5 / size)[:, None]
        active = active[~found[active] & ~separated[active]]
        if not len(active):
            break
    return Maxima(moved, inverse, found, separated)


def _only_helps(changes: Floats, y: Floats, family: Family) -> Bools:
    """Whether going on for ever in this direction would suit every row, which proves separation."""
    harm = (
        changes * (1 - 2 * y) if family is Family.BINOMIAL else np.where(y, abs(changes), changes)
    )
    return np.asarray(harm.max(axis=1, initial=0) < 1e-7)
