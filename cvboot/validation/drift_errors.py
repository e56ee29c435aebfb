"""A model's errors on rows that it did not see, in a form that two files can be compared in."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from cvboot.arrays import Floats, Ints
from cvboot.formula.response import Response
from cvboot.models.families import Family
from cvboot.models.fit import Fit
from cvboot.validation.results import Predictions

# Of the mean absolute error. It adds about 6% to the variance of normal errors.
_BLUR = 0.3
# Errors under these shares of the response's spread and of its size are rounding.
_ROUNDING_OF_SPREAD, _ROUNDING_OF_SIZE = 1e-9, 1e-13
# Past so many SDs a count's tail probability loses its digits.
_FAR_OUT = 6.0


@dataclass(frozen=True)
class Errors:
    """Of the rows that have a prediction, on the model's own scale."""

    rows: Ints
    # Of the errors as they are, weighted.
    mean: float
    sd: float
    # Alike from row to row if the model holds, whatever their weights and predictions.
    standard: Floats

    @classmethod
    def of(cls, predictions: Predictions, response: Response, rng: Generator) -> "Errors":
        family = predictions.predictive.family
        means = family.mean(predictions.predictive.location)
        is_known = np.isfinite(means)
        rows, means = predictions.repeat.rows[is_known], means[is_known]
        if not len(rows):
            return cls(rows, math.nan, math.nan, means)
        observed = response[rows]
        errors = observed.values - means
        mean = float(np.average(errors, weights=observed.weights))
        sd = math.sqrt(np.average(np.square(errors - mean), weights=observed.weights))
        if family.is_least_squares:
            return cls(rows, mean, sd, errors / np.sqrt(observed.variances_at()))
        return cls(rows, mean, sd, _quantile_residuals(family, observed, means, rng))

    def __len__(self) -> int:
        return len(self.rows)


def _quantile_residuals(
    family: Family, observed: Response, means: Floats, rng: Generator
) -> Floats:
    """Φ⁻¹(u), with u uniform between P(Y < y) and P(Y ≤ y): normal, however discrete Y is."""
    from scipy.special import betainc, ndtri, pdtr

    trials = np.ones(len(means)) if observed.trials is None else observed.trials
    counts = np.round(observed.values * trials)

    def at_most(k: Floats) -> Floats:
        if family.support.is_binary:
            inside = np.where(k < trials, betainc(trials - k, k + 1, 1 - means), 1)
        else:
            inside = pdtr(k, means)
        return np.where(k < 0, 0, inside)

    below = at_most(counts - 1)
    scores = ndtri(below + rng.random(len(means)) * (at_most(counts) - below))
    pearson = np.nan_to_num((observed.values - means) * np.sqrt(trials / family.variance(means)))
    # Overdispersed counts lie that far out often, and must keep their order.
    far = np.sign(pearson) * (_FAR_OUT + np.log1p(np.abs(pearson)))
    return np.where(np.abs(scores) < _FAR_OUT, scores, far)


def shrinkage(fit: Fit, n_train: float) -> float:
    """What makes least squares' errors from `n_train` rows as large as those from all n.

    With p coefficients, an error's variance is about σ²/(1 - p/rows).
    """
    p = fit.n_parameters
    if not fit.family.is_least_squares or fit.alpha or p + 1 >= n_train:
        return 1.0
    return math.sqrt((1 - p / n_train) / (1 - p / fit.n))


def rounding(fit: Fit) -> float:
    """The largest standard error of a row that an exact fit leaves."""
    if not fit.family.is_least_squares:
        return 0.0
    response = fit.basis.response
    size = _ROUNDING_OF_SPREAD * response.values.std()
    size += _ROUNDING_OF_SIZE * np.abs(response.values).max()
    return float(size / np.sqrt(np.min(response.variances_at())))


def blurred(errors: Floats, n: int, fit: Fit, rng: Generator) -> Floats:
    """Both files' errors, DATA's `n` first, with the same small noise added to break ties.

    Where a response has few values, the test errors pile up on a few points, and each fold's on
    points just beside them. Ranks would tell those apart, so the noise exceeds the fit's own.
    """
    held_out = errors[:n]
    of_fit = math.sqrt(np.square(held_out).mean() * min(fit.n_parameters / fit.n, 0.25))
    sd = max(_BLUR * np.abs(held_out).mean(), of_fit, rounding(fit))
    # With nothing to go by, as DATA's response is all 0, any difference is large.
    sd = sd or _ROUNDING_OF_SPREAD * np.abs(errors).max()
    return np.asarray(errors + sd * rng.standard_normal(len(errors)))
