"""One regression with AR(P) errors, by exact maximum likelihood. P may be 0."""

from dataclasses import dataclass, replace

import numpy as np

from cvboot import diagnostics
from cvboot.arrays import Floats, Ints
from cvboot.errors import NotEstimable, attempt
from cvboot.models import least_squares, linalg, statsmodels_fits
from cvboot.models.ar import first_order, higher_order, holes
from cvboot.models.fit import ArErrors, Fit
from cvboot.models.linalg import qr_r
from cvboot.models.r_factor import RFactor
from cvboot.phrases import counted

# statsmodels takes about 0.2 s for so many steps, and as long again for each further 100,000.
MOST_STEPS = 100_000
_MOST_ROUNDS = 200
# In -2 log likelihood: a gain that is rounding, and a loss that shows statsmodels stopped short.
_NO_GAIN = 1e-9
_SHORTFALL = 1e-3
_NOT_STATIONARY = "the likelihood has no peak with stationary errors"
_NO_NOISE = "the training rows are constant or fitted exactly, which leaves no noise to model"


def with_ar_errors(
    start: Fit,
    factor: RFactor,
    order: int,
    needs_noise: bool,
    refit: bool,
    known: Floats | None = None,
) -> Fit:
    """Refit `start`, least squares on consecutive rows of a series, with errors of this order.

    Without `needs_noise`, errors of order 0 may all be zero. With `refit`, statsmodels' answer
    stands whatever it is. Where a shortcut has made the AR coefficients `known`, it is not asked.
    """
    steps = start.basis.design.frame.rows[factor.rows]
    if start.n <= max(len(start.columns), 1) + order:
        count = len(start.columns) + len(start.aliased) + order
        raise NotEstimable(
            f"it has {counted(count, 'parameter')} but {counted(start.n, 'training row')}"
        )
    if not start.rss and (order or needs_noise):
        raise NotEstimable(_NO_NOISE)
    block = start.basis.fit_block(factor.rows)
    residuals = block[-1] - start.coefficients @ block[:-1]
    if not order:
        return replace(start, ar=ArErrors(np.zeros(0), steps, residuals, residuals, 0.0))
    assert start.r_inverse is not None
    # The optimisers depend on units, so they get orthonormal columns and residuals of size 1.
    size = np.sqrt(start.rss / start.n)
    series = _Series(
        np.vstack([start.r_inverse.T @ block[start.columns], residuals / size]), steps, refit
    )
    best, fell_short = (
        series.maximise(order)
        if known is None
        else (series.gls(known, spares_statsmodels=True), False)
    )
    coefficients = start.coefficients.copy()
    coefficients[start.columns] += size * start.r_inverse @ best.delta_beta
    innovations = size * best.innovations
    if factor.is_exact(rss := float(innovations @ innovations)):
        raise NotEstimable(_NO_NOISE)
    return replace(
        start,
        coefficients=coefficients,
        rss=rss,
        r_inverse=start.r_inverse @ best.r_inverse,
        ar=ArErrors(best.ar, steps, size * best.residuals, innovations, best.log_det),
        diagnostics=[diagnostics.ar_fell_short(refit)] if fell_short else [],
    )


@dataclass(frozen=True)
class _Gls:
    """Generalised least squares at given AR coefficients."""

    ar: Floats
    delta_beta: Floats
    r_inverse: Floats
    residuals: Floats
    innovations: Floats
    log_det: float

    @property
    def cost(self) -> float:
        """-2 log likelihood, up to a constant, with σ² at its best."""
        n = len(self.innovations)
        return float(n * np.log(self.innovations @ self.innovations) + self.log_det)


@dataclass(frozen=True)
class _Series:
    # [X y], (columns, rows).
    z: Floats
    steps: Ints
    refit: bool

    def maximise(self, order: int) -> tuple[_Gls, bool]:
        """The fit to report, and whether statsmodels' likelihood fell short of our search's.

        There can be two peaks, and statsmodels climbs the nearest, so it starts from ours.
        """
        own = self.gls(self._search(order))
        if len(self.steps) > MOST_STEPS and not self.refit:
            return own, False
        theirs = attempt(self._climb, own)
        if isinstance(theirs, NotEstimable):
            if self.refit or theirs.reason == _NO_NOISE:
                raise theirs
            return own, True
        fell_short = theirs.cost > own.cost + _SHORTFALL
        return own if fell_short and not self.refit else theirs, fell_short

    def gls(self, ar: Floats, spares_statsmodels: bool = False) -> _Gls:
        with np.errstate(all="ignore"):
            white, variances = whiten(self.z, self.steps, ar)
        if not np.isfinite(white).all():
            # A line or a sine wave, say, is followed exactly by a root on the unit circle.
            raise NotEstimable(_NO_NOISE)
        r = qr_r(white.T)
        if self.refit or (white.size <= least_squares.MOST_CELLS and not spares_statsmodels):
            delta_beta, _ = statsmodels_fits.ols(white[:-1].T, white[-1])
        else:
            delta_beta, _ = linalg.ols(r[:, :-1], r[:, -1])
        width = len(delta_beta)
        return _Gls(
            ar,
            delta_beta,
            np.linalg.inv(r[:width, :width]),
            self.z[-1] - delta_beta @ self.z[:-1],
            white[-1] - delta_beta @ white[:-1],
            float(np.log(variances).sum()),
        )

    def _climb(self, start: _Gls) -> _Gls:
        """Alternate statsmodels' ARIMA for the AR coefficients and its OLS for the others.

        That is what its own fit does given predictors, but that cannot be told where to start.
        """
        before, best = start, self._step(start)
        for _ in range(_MOST_ROUNDS):
            if not best.cost < before.cost - _NO_GAIN:
                return best
            following = self._step(best)
            before, best = best, min(best, following, key=lambda gls: gls.cost)
        raise NotEstimable("the fit did not converge")

    def _step(self, now: _Gls) -> _Gls:
        size = np.sqrt(np.mean(np.square(now.innovations)))
        if size < 1e-7 and len(now.ar) > 1:
            raise NotEstimable(_NO_NOISE)
        ar = statsmodels_fits.ar_coefficients(_with_holes(now.residuals / size, self.steps), now.ar)
        if ar is None:
            raise NotEstimable(_NOT_STATIONARY)
        return self.gls(ar)

    def _search(self, order: int) -> Floats:
        z = self.z
        if order == 1:
            sums = first_order.FirstOrderSums.of(z[:-1], z[-1:], self.steps)
            theta, found = first_order.maximise(sums)
            if not found[0]:
                raise NotEstimable("the likelihood has no peak with a stationary ρ")
            return np.tanh(theta)
        # The second search sums the residuals of the first, which near a unit root are far smaller
        # than least squares'.
        first = self.gls(self._search_higher(z, order))
        return self._search_higher(np.vstack([z[:-1], first.residuals]), order)

    def _search_higher(self, z: Floats, order: int) -> Floats:
        if _has_holes(self.steps):
            theta, _ = holes.maximise(holes.HoleSums.of_one(z, self.steps, order))
        else:
            theta, _ = higher_order.maximise(higher_order.HigherOrderSums.of(z, order))
        return higher_order.stationary_coefficients(theta)


def whiten(z: Floats, steps: Ints, ar: Floats) -> tuple[Floats, Floats]:
    """(columns, rows) as innovations of equal variance, and the variance that each row had."""
    if len(ar) == 1:
        return first_order.whiten(z, steps, float(ar[0]))
    if not (len(ar) and _has_holes(steps)):
        return higher_order.whiten(z, ar)
    runs = [statsmodels_fits.kalman_innovations(_with_holes(row, steps), ar) for row in z]
    known = steps - steps[0]
    variances = runs[0][1][known]
    return np.array([errors[known] for errors, _ in runs]) / np.sqrt(variances), variances


def _has_holes(steps: Ints) -> bool:
    return bool(steps[-1] - steps[0] >= len(steps))


def _with_holes(values: Floats, steps: Ints) -> Floats:
    series = np.full(steps[-1] - steps[0] + 1, np.nan)
    series[steps - steps[0]] = values
    return series
