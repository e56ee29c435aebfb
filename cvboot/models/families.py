"""The distributions of a response. All that differs between them is here.

To add one, write its class and list it in `FAMILIES`.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from cvboot.arrays import Floats
from cvboot.formula.response import BINARY, COUNTS, REALS, Response, Support


class Family(ABC):
    """A distribution of y whose mean μ is a function of the linear predictor η."""

    name: ClassVar[str]
    # As --help gives it.
    description: ClassVar[str]
    support: ClassVar[Support]
    default_metric: ClassVar[str] = "log-score"
    # Whether it is fitted by least squares, and so has a spread apart from its mean.
    is_least_squares: ClassVar[bool] = False
    # What the exponential of a coefficient is called, if it has a meaning.
    ratio_name: ClassVar[str | None] = None

    @abstractmethod
    def mean(self, linear: Floats) -> Floats:
        """The inverse link: μ, given η."""

    @abstractmethod
    def variance(self, mean: Floats) -> Floats:
        """Of a row of weight 1; for least squares, in units of σ²."""

    def mean_slope(self, mean: Floats) -> Floats:
        """dμ/dη. For a canonical link, it is the variance."""
        return self.variance(mean)


class Gaussian(Family):
    """Its density needs a spread as well, so that is `Predictive`'s."""

    name = description = "gaussian"
    support = REALS
    default_metric = "mse"
    is_least_squares = True

    def mean(self, linear: Floats) -> Floats:
        return linear

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)


class GlmFamily(Family):
    """A family whose distribution follows from its mean alone."""

    # What predictors can separate, for messages.
    separable: ClassVar[str] = "some rows"

    @abstractmethod
    def statsmodels(self, families: Any) -> Any:
        """Its counterpart in the module `statsmodels.genmod.families`."""

    @abstractmethod
    def link(self, mean: Floats) -> Floats:
        """η, given μ."""

    @abstractmethod
    def log_kernel(self, y: Floats, linear: Floats) -> Floats:
        """The part of a row's log density that depends on η."""

    @abstractmethod
    def log_constant(self, observed: Response) -> Floats | float:
        """The rest of it, for the row's whole weight, such as log C(n, k)."""

    def limit_side(self, y: Floats) -> Floats:
        """1 or -1 where a row's fit improves for ever as η rises or falls, and otherwise 0."""
        return np.zeros_like(y)

    def log_density(self, observed: Response, linear: Floats) -> Floats:
        """Of each row, as R's logLik() sums it."""
        kernel = observed.weighted(self.log_kernel(observed.values, linear))
        return kernel + self.log_constant(observed)

    def score_and_information(self, y: Floats, linear: Floats) -> tuple[Floats, Floats]:
        """For each row, the log density's slope in η, and minus its expected curvature.

        These are (y - μ) μ'/V and μ'²/V, with V the variance. The ratio μ'/V is 1 for a canonical
        link, so a family with another must override this and `mean_slope`.
        """
        mean = self.mean(linear)
        return y - mean, self.variance(mean)


class Binomial(GlmFamily):
    name = "binomial"
    description = "binomial (logistic)"
    support = BINARY
    ratio_name = "odds ratio"
    separable = "the two outcomes"

    def statsmodels(self, families: Any) -> Any:
        return families.Binomial()

    def mean(self, linear: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(1 / (1 + np.exp(-linear)))

    def link(self, mean: Floats) -> Floats:
        return np.log(mean / (1 - mean))

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def log_kernel(self, y: Floats, linear: Floats) -> Floats:
        # y η - log(1 + e^η), in a form that neither overflows nor cancels.
        return np.asarray((y - (linear > 0)) * linear - np.log1p(np.exp(-np.abs(linear))))

    def log_constant(self, observed: Response) -> Floats | float:
        if observed.trials is None:
            return 0.0
        from scipy.special import betaln

        n, yes = observed.trials, (observed.values * observed.trials).round()
        return observed.weighted((-np.log1p(n) - betaln(yes + 1, n - yes + 1)) / n)

    def limit_side(self, y: Floats) -> Floats:
        return np.where(y == 1, 1.0, np.where(y == 0, -1.0, 0.0))


class Poisson(GlmFamily):
    name = description = "poisson"
    support = COUNTS
    ratio_name = "rate ratio"
    separable = "the zero counts"

    def statsmodels(self, families: Any) -> Any:
        return families.Poisson()

    def mean(self, linear: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(linear)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def variance(self, mean: Floats) -> Floats:
        return mean

    def log_kernel(self, y: Floats, linear: Floats) -> Floats:
        return y * linear - self.mean(linear)

    def log_constant(self, observed: Response) -> Floats | float:
        from scipy.special import gammaln

        return -observed.weighted(gammaln(observed.values + 1))

    def limit_side(self, y: Floats) -> Floats:
        return np.where(y == 0, -1.0, 0.0)


GAUSSIAN = Gaussian()
FAMILIES: dict[str, Family] = {family.name: family for family in (GAUSSIAN, Binomial(), Poisson())}
