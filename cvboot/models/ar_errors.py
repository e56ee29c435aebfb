"""One regression with AR(P) errors, by statsmodels' exact likelihood. P may be 0."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.formula.design import Design
from cvboot.formula.learned import NotEstimable
from cvboot.models import ar_higher, ar_likelihood
from cvboot.models.fit import Fit
from cvboot.models.forecast import OriginFits
from cvboot.models.least_squares import fit_least_squares, solve
from cvboot.models.triangle import factorise, r_factor
from cvboot.phrases import counted

_MOST_ROUNDS = 200
# Errors further back than this tell next to nothing about the state after a hole.
_STATE_ROWS = 200
_NO_NOISE = "the training rows are constant or fitted exactly, which leaves no noise to model"


@dataclass(frozen=True)
class ArFit:
    # Least squares on the same rows, which settles the basis and the rank.
    start: Fit
    steps: Ints
    coefficients: Floats
    root: Floats
    ar: Floats
    # For each row: its error, its innovation scaled to variance σ², and the factor on σ² before.
    errors: Floats
    innovations: Floats
    variances: Floats

    @property
    def rss(self) -> float:
        return float(self.innovations @ self.innovations)

    def regression(self) -> Fit:
        return replace(self.start, coefficients=self.coefficients, rss=self.rss, root=self.root)

    def at_origin(self, seen: int, is_student: bool) -> OriginFits:
        kept, width = self.start.columns, len(self.coefficients)
        inverse_gram = np.zeros((width, width))
        inverse_gram[np.ix_(kept, kept)] = self.root @ self.root.T
        state, state_covariance = self._state(seen)
        values = {
            "n": self.start.n,
            "rank": len(kept),
            "coefficients": self.coefficients,
            "ar": self.ar,
            "rss": self.rss,
            "log_det": np.log(self.variances).sum(),
            "state": state,
            "state_covariance": state_covariance,
            "null": self.start.null,
        } | ({"inverse_gram": inverse_gram} if is_student else {})
        one_of_one = {name: np.asarray(value)[None, None] for name, value in values.items()}
        return OriginFits(self.start.basis, **one_of_one)

    def _state(self, seen: int) -> tuple[Floats, Floats]:
        """The newest errors at the origin, given those observed."""
        order = len(self.ar)
        if not order or self.steps[-order] == seen - order:
            return self.errors[::-1][:order], np.zeros((order, order))
        from statsmodels.tsa.arima_process import arma_acovf

        recent = self.steps[-_STATE_ROWS if order > 1 else -1 :]
        times = np.append(seen - 1 - np.arange(order), recent)
        lags = np.abs(times - times[:, None])
        covariance = arma_acovf(np.append(1, -self.ar), [1], lags.max() + 1)[lags]
        weights = np.linalg.solve(covariance[order:, order:], covariance[order:, :order]).T
        left = covariance[:order, :order] - weights @ covariance[order:, :order]
        return weights @ self.errors[-len(recent) :], left


def fit_ar(design: Design, rows: slice, order: int, needs_noise: bool = True) -> ArFit:
    """Without `needs_noise`, least squares may fit its rows exactly."""
    steps = design.frame.rows[rows]
    if len(steps) <= order + 1:
        raise NotEstimable(f"it has only {counted(len(steps), 'training row')}")
    triangle = factorise(design, rows)
    start = fit_least_squares(triangle, np.arange(design.width))
    if len(steps) <= len(start.columns) + order:
        count = design.width + order
        raise NotEstimable(f"it has {count} parameters but {counted(len(steps), 'training row')}")
    assert start.root is not None
    if not start.rss:
        if order or needs_noise:
            raise NotEstimable(_NO_NOISE)
        nothing = np.zeros(start.n)
        return ArFit(
            start, steps, start.coefficients, start.root, nothing[:0], nothing, nothing, nothing + 1
        )
    # The optimisers depend on units, so they get orthonormal columns and residuals of size 1.
    block, size = triangle.basis.block(rows), np.sqrt(start.rss / start.n)
    residuals = block[-1] - start.coefficients @ block[:-1]
    z = np.vstack([start.root.T @ block[start.columns], residuals / size])
    ar = maximise(z, steps, order) if order else np.zeros(0)
    shift, root, innovations, variances = _given(z, steps, ar)
    coefficients = start.coefficients.copy()
    coefficients[start.columns] += size * start.root @ shift
    errors = size * (z[-1] - shift @ z[:-1])
    root = start.root @ root
    fit = ArFit(start, steps, coefficients, root, ar, errors, size * innovations, variances)
    if triangle.is_exact(fit.rss):
        raise NotEstimable(_NO_NOISE)
    return fit


def _given(z: Floats, steps: Ints, ar: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Generalised least squares: coefficients, R⁻¹, innovations and their relative variances."""
    white, variances = _whiten(z, steps, ar)
    r = r_factor(white.T)
    shift, _, root = solve(r[:, :-1], r[:, -1])
    return shift, root, white[-1] - shift @ white[:-1], variances


def maximise(z: Floats, steps: Ints, order: int) -> Floats:
    """Alternate between the coefficients and the AR parameters, until neither moves.

    That climbs the nearest peak, so it starts from the highest that a search finds.
    """
    ar, least = _start(z, steps, order), np.inf
    best = ar
    for _ in range(_MOST_ROUNDS):
        shift, _, innovations, variances = _given(z, steps, ar)
        cost = len(steps) * np.log(innovations @ innovations) + np.log(variances).sum()
        if not cost < least - 1e-9:
            return ar if cost < least - 1e-11 else best
        best, least, size = ar, cost, np.sqrt(np.mean(np.square(innovations)))
        if size < 1e-7 and order > 1:
            raise NotEstimable(_NO_NOISE)
        ar = _ar_of((z[-1] - shift @ z[:-1]) / size, steps, ar)
        if np.abs(ar - best).max() < 1e-9:
            return best
    raise NotEstimable("the fit did not converge")


def _start(z: Floats, steps: Ints, order: int) -> Floats:
    if order > 1:
        # Closing up any holes is near enough for a start. The second search sums the residuals of
        # the first, which near a unit root are far smaller than least squares'.
        ar = _higher_start(z, order)
        shift = _given(z, steps, ar)[0]
        return _higher_start(np.vstack([z[:-1], z[-1] - shift @ z[:-1]]), order)
    theta, found = ar_likelihood.maximise(ar_likelihood.Sums.of(z[:-1], z[-1:], steps))
    if not found[0]:
        raise NotEstimable("the likelihood has no peak with a stationary ρ")
    return np.tanh(theta)


def _higher_start(z: Floats, order: int) -> Floats:
    theta = ar_higher.maximise(ar_higher.Sums.of(z, order))[0]
    return ar_higher.coefficients(np.nan_to_num(theta).clip(-12, 12)).ravel()


def _has_holes(steps: Ints) -> bool:
    return bool(steps[-1] - steps[0] >= len(steps))


def _ar_of(errors: Floats, steps: Ints, start: Floats) -> Floats:
    """statsmodels' estimate for errors of mean zero and innovations of about size 1."""
    from statsmodels.tsa.arima.estimators.innovations import innovations_mle

    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            if _has_holes(steps):
                model, guess = _state_space(errors, steps, len(start)), np.append(start, 1)
                fitted = model.fit(guess, return_params=True, method_kwargs={"factr": 10})
                return np.asarray(fitted[:-1])
            found = innovations_mle(
                errors, (len(start), 0, 0), demean=False, start_params=[*start, 1]
            )
            return np.asarray(found[0].ar_params)
    except (ValueError, np.linalg.LinAlgError):
        raise NotEstimable("the likelihood has no peak with stationary errors") from None


def _state_space(values: Floats, steps: Ints, order: int) -> Any:
    """Only the Kalman filter can step over holes."""
    from statsmodels.tsa.arima.model import ARIMA

    series = np.full(steps[-1] - steps[0] + 1, np.nan)
    series[steps - steps[0]] = values
    model = ARIMA(series, order=(order, 0, 0), trend="n")
    # Its shortcut for a filter that has settled goes wrong after a hole.
    model.ssm.tolerance = 0
    return model


def _whiten(z: Floats, steps: Ints, ar: Floats) -> tuple[Floats, Floats]:
    if len(ar) <= 1:
        return ar_likelihood.whiten(z, steps, float(ar.sum()))
    if _has_holes(steps):
        runs = [_state_space(row, steps, len(ar)).filter([*ar, 1], return_ssm=True) for row in z]
        variances = runs[0].forecasts_error_cov[0, 0, steps - steps[0]]
        errors = np.array([run.forecasts_error[0, steps - steps[0]] for run in runs])
        return errors / np.sqrt(variances), variances
    return ar_higher.whiten(z, ar)
