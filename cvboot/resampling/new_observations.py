"""The interval for a new observation at an --at point."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from cvboot.arrays import EVERY_ROW, Floats, Ints
from cvboot.formula.response import COUNTS
from cvboot.models import tolerances
from cvboot.models.dispersion import Dispersion
from cvboot.resampling import intervals
from cvboot.resampling.noise_scale import NoiseScale
from cvboot.resampling.regression import Regression
from cvboot.resampling.results import Interval, IntervalKind, Statistic

# Outcomes are cheap to draw, so a small -B need not make the ends noisy.
_FEWEST_OUTCOMES = 10_000
# A negative binomial with a vaguer mean than this piles up at zero, and its interval shrinks.
_MOST_LOG_SE = 2.0


@dataclass(frozen=True)
class NewObservations:
    regression: Regression
    level: float
    seed: int

    def interval(self, point: int, mean: Statistic) -> Interval:
        """Each replicate's error in the `mean` at this point, plus an error of the row's own."""
        means = mean.replicates[np.isfinite(mean.replicates)]
        if not len(means) or math.isnan(mean.estimate):
            return intervals.absent(IntervalKind.PERCENTILE).at(self.level)
        rng, family = np.random.default_rng([self.seed, 2]), self.regression.fit.family
        if family.support is COUNTS:
            return self._of_count(mean.estimate, means)
        means = np.resize(means, max(len(means), _FEWEST_OUTCOMES))
        if family.support.is_binary:
            outcomes = rng.binomial(1, means) * 1.0
        else:
            outcomes = 2 * mean.estimate - means + self._errors(rng, point, len(means))
        return intervals.percentile(outcomes).at(self.level)

    def _of_count(self, estimate: float, means: Floats) -> Interval:
        # A resample that is nearly separated has a wild log mean, which quartiles ignore.
        low, high = np.log(np.maximum(np.quantile(means, [0.25, 0.75]), 1e-300))
        log_se = min((high - low) / 1.349, _MOST_LOG_SE)
        ends = (
            float(self._dispersion.quantile(share, np.array(estimate), log_se))
            for share in ((1 - self.level) / 2, (1 + self.level) / 2)
        )
        return Interval(IntervalKind.PERCENTILE, *ends)

    @cached_property
    def _dispersion(self) -> Dispersion:
        regression = self.regression
        is_fitted = regression.weights > 0
        means = regression.fit.family.mean(regression.linear[is_fitted])
        return Dispersion.of(regression.response[is_fitted], means, regression.width)

    def _errors(self, rng: Generator, point: int, count: int) -> Floats:
        """Errors like those that a new observation at this point could have."""
        regression = self.regression
        df = regression.fit.n - regression.fit.rank
        if ar := regression.fit.ar:
            # Its time is not given, so its error has the stationary variance, σ²/(1 - ρ²).
            return _like(rng, ar.innovations, df, count) / math.sqrt(1 - ar.coefficients[0] ** 2)
        mean = regression.linear_estimates[regression.at_points][point]
        log_scale, se = self._noise.at(np.append(mean, self._points[point]))
        scales = np.exp(log_scale + se * rng.normal(size=count))
        return scales * _like(rng, self._noise.standardised, df, count)

    @cached_property
    def _points(self) -> Floats:
        return self._whole(self.regression.points.T, self.regression.point_levels).T

    def _whole(self, x: Floats, levels: Ints) -> Floats:
        """(width, rows) working columns, with the means of any absorbed levels put back."""
        basis = self.regression.fit.basis
        return x + basis.levels.means[:-1, levels] if basis.design.absorbed else x

    @cached_property
    def _noise(self) -> NoiseScale:
        regression = self.regression
        # A row that is fitted exactly says nothing of the noise.
        is_free = regression.one_minus_h > tolerances.ONE_MINUS_H
        x = regression.fit.basis.predict_block(EVERY_ROW)
        if regression.levels:
            x = self._whole(x, regression.levels.codes)
        columns = np.vstack([regression.linear, x])
        return NoiseScale.fit(columns[:, is_free], regression.modified_residuals[is_free])


def _like(rng: Generator, pool: Floats, df: int, count: int) -> Floats:
    """Draws from a pool of errors, with the tails that a small pool lacks.

    Each is blurred, at the same variance, and scaled by √(df/χ²) as Student's t is.
    """
    blur = 2 / math.sqrt(len(pool))
    drawn = rng.choice(pool - pool.mean(), count) + blur * pool.std() * rng.normal(size=count)
    return np.asarray(drawn * np.sqrt(df / rng.chisquare(df, count) / (1 + blur**2)))
