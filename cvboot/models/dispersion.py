"""How much more counts vary about their fitted means than Poisson counts would."""

import math
from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Floats
from cvboot.formula.response import Response
from cvboot.models.families import Family

_FIXED_POINT_STEPS = 20
# NumPy and SciPy refuse a mean that a 64-bit count could not hold.
_LARGEST_MEAN = 1e15


@dataclass(frozen=True)
class Dispersion:
    """A count with mean μ is negative binomial, with variance μ + excess·μ^power."""

    excess: float = 0.0
    power: int = 2

    @classmethod
    def of(cls, observed: Response, means: Floats, n_parameters: int) -> "Dispersion":
        """Each power's excess brings Pearson's statistic to its df; the likelier power stands."""
        ratio = pearson_ratio(observed, means, means, n_parameters)
        if not ratio > 1:
            return cls()
        excess = (ratio - 1) / float(means.mean())
        for _ in range(_FIXED_POINT_STEPS):
            excess *= pearson_ratio(observed, means, means + excess * means**2, n_parameters)
        return max(
            cls(ratio - 1, 1), cls(excess, 2), key=lambda d: d._log_likelihood(observed, means)
        )

    def quantile(self, share: float, means: Floats, log_se: Floats | float = 0.0) -> Floats:
        """Of a new count, where the logarithm of its mean has the standard error `log_se`."""
        from scipy.stats import nbinom

        return np.asarray(nbinom.ppf(share, *self._size_and_chance(means, log_se)))

    def _log_likelihood(self, observed: Response, means: Floats) -> float:
        from scipy.stats import nbinom

        densities = nbinom.logpmf(observed.values, *self._size_and_chance(means, 0.0))
        return float(observed.weighted(densities).sum())

    def _size_and_chance(self, means: Floats, log_se: Floats | float) -> tuple[Floats, Floats]:
        means = np.clip(means, 1e-12, _LARGEST_MEAN)
        # The squared coefficient of variation of the count's own rate; never quite 0.
        spread = self.excess * means ** (self.power - 2) + np.square(log_se) + 1e-7 / means
        return 1 / spread, 1 / (1 + spread * means)


def pearson_ratio(observed: Response, means: Floats, variances: Floats, n_parameters: int) -> float:
    """Σ w (y - μ)²/V over its degrees of freedom: about 1 where the variances V are right."""
    squares = np.square(observed.values - means) / np.maximum(variances, 1e-300)
    return float(observed.weighted(squares).sum()) / max(1, len(means) - n_parameters)


def overdispersion(
    family: Family, observed: Response, means: Floats, n_parameters: int
) -> float | None:
    """Pearson's ratio for counts, if it is both clear of noise and large enough to matter."""
    if family.is_least_squares or (family.support.is_binary and observed.trials is None):
        return None
    # A category with one outcome has no mean.
    observed, means = observed[means > 0], means[means > 0]
    ratio = pearson_ratio(observed, means, family.variance(means), n_parameters)
    if observed.trials is None and observed.weights is not None:
        ratio /= float(observed.weights.mean())
    return ratio if ratio > max(1.5, 1 + 3 * math.sqrt(2 / max(1, len(means)))) else None
