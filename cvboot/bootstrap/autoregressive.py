"""Replicates of a regression with AR(1) errors, from series rebuilt out of its innovations."""

from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from cvboot.arrays import Floats
from cvboot.bootstrap.fixed import FixedDesign
from cvboot.bootstrap.regression import Regression
from cvboot.bootstrap.results import Replicates
from cvboot.formula.learned import NotEstimable
from cvboot.models import ar_likelihood
from cvboot.models.ar_errors import ArFit, maximise
from cvboot.models.fitter import attempt
from cvboot.models.triangle import is_near_singular, unit_diagonal
from cvboot.splits.units import Units


class Innovations(FixedDesign):
    """ρ follows the regression's targets."""

    def __init__(self, fit: ArFit, regression: Regression, always_refits: bool) -> None:
        super().__init__(regression, Units(len(fit.steps)), always_refits)
        self.fit, self.rho, self.steps = fit, float(fit.ar[0]), fit.steps - fit.steps[0]

    def draw(self, rng: Generator, size: int) -> Floats:
        pool: Floats = self.fit.innovations - self.fit.innovations.mean()
        return pool.take(rng.integers(0, len(pool), (size, self.steps[-1] + 1)))

    def original_errors(self) -> Floats:
        variance, inverse = (
            np.array([self.fit.rss / len(self.steps)]),
            np.eye(self.regression.width),
        )
        return self._errors(variance, inverse[None], np.array([self.rho])).ravel()

    def _errors(self, variance: Floats, inverse: Floats, rho: Floats) -> Floats:
        targets = self.regression.q_targets
        of_targets = np.einsum("kp,bpq,kq->bk", targets, inverse, targets) * variance[:, None]
        return np.column_stack([np.sqrt(of_targets), np.sqrt((1 - rho**2) / len(self.steps))])

    @cached_property
    def _columns(self) -> Floats:
        return np.ascontiguousarray(self.regression.q.T)

    def __call__(self, drawn: Floats, wants_errors: bool) -> Replicates:
        drawn[:, 0] /= np.sqrt(1 - self.rho**2)
        series, p = lfilter([1], [1, -self.rho], drawn), self.regression.width
        series = series if series.shape[1] == len(self.steps) else series[:, self.steps]
        sums = ar_likelihood.Sums.of(self._columns, series, self.steps)
        with np.errstate(all="ignore"):
            theta, found = ar_likelihood.maximise(sums)
            if self.refits:
                theta = np.array([self._refitted_theta(each) for each in series])
            grams = np.moveaxis(sums.whitened(theta)[0], -1, 0)
            found &= ~is_near_singular(unit_diagonal(grams), 1e-12)
        grams[~found] = np.eye(p + 1)
        inverse = np.linalg.inv(grams[:, :p, :p])
        moved = np.einsum("bij,bj->bi", inverse, grams[:, :p, p])
        variance = (grams[:, p, p] - np.einsum("bi,bi->b", moved, grams[:, :p, p])) / len(
            self.steps
        )
        values = np.column_stack([self._replicates(moved, None).values, np.tanh(theta)])
        errors = self._errors(variance, inverse, np.tanh(theta)) if wants_errors else None
        return Replicates(np.where(found[:, None], values, np.nan), errors)

    def _refitted_theta(self, series: Floats) -> float:
        z = np.vstack([self._columns, series])
        ar = attempt(maximise, z / np.sqrt(np.mean(z * z, axis=1, keepdims=True)), self.steps, 1)
        return np.nan if isinstance(ar, NotEstimable) else float(np.arctanh(ar[0]))
