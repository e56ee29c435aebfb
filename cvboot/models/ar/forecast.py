"""Forecasts from models fitted at many origins, however they were fitted."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.formula.design import Basis
from cvboot.models import statsmodels_fits
from cvboot.models.ar.feedback import Feedback
from cvboot.models.fit import ArErrors, Fit
from cvboot.models.linalg import is_estimable, quadratic_form
from cvboot.models.predictive import Predictive
from cvboot.splits.origins import Origins

# Errors further back than this tell next to nothing about the state after a hole.
_STATE_ROWS = 200


@dataclass(frozen=True)
class OriginFits:
    """Every array starts with the axes (samples of the basis, origins)."""

    basis: Basis
    n: Ints
    rank: Ints
    coefficients: Floats
    ar: Floats
    rss: Floats
    # Of the errors' covariance, in units of σ².
    log_det: Floats
    # The last `order` errors at the origin, newest first. After a hole they are only expected,
    # with this covariance in units of σ².
    state: Floats
    state_covariance: Floats
    # (..., width, any), as for `Fit`.
    null: Floats
    # (..., width, width): (XᵀX)⁻¹, for Student's t.
    inverse_gram: Floats | None = None

    @classmethod
    def of_one(cls, fit: Fit, seen: int, is_student: bool) -> "OriginFits":
        """From the fit at one origin, which has seen so many steps."""
        assert fit.ar is not None and fit.r_inverse is not None
        state, state_covariance = _state(fit.ar, seen)
        values = {
            "n": fit.n,
            "rank": len(fit.columns),
            "coefficients": fit.coefficients,
            "ar": fit.ar.coefficients,
            "rss": fit.rss,
            "log_det": fit.ar.log_det,
            "state": state,
            "state_covariance": state_covariance,
            "null": fit.null,
        }
        if is_student:
            inverse_gram = np.zeros((len(fit.coefficients), len(fit.coefficients)))
            inverse_gram[np.ix_(fit.columns, fit.columns)] = fit.r_inverse @ fit.r_inverse.T
            values["inverse_gram"] = inverse_gram
        return cls(fit.basis, **{name: np.asarray(v)[None, None] for name, v in values.items()})

    def plain_coefficients(self) -> Floats:
        matrix = self.basis.to_plain[..., None, :, :]
        values = (matrix @ self.coefficients[..., None])[..., 0]
        values = values + self.basis.plain_constant[..., None, :]
        return np.where(is_estimable(matrix, self.null), values, np.nan)


def _state(errors: ArErrors, seen: int) -> tuple[Floats, Floats]:
    """The mean and covariance of the newest errors at the origin, given those observed."""
    order, steps = len(errors.coefficients), errors.steps
    if not order or steps[-order] == seen - order:
        return errors.residuals[::-1][:order], np.zeros((order, order))
    recent = steps[-_STATE_ROWS if order > 1 else -1 :]
    times = np.append(seen - 1 - np.arange(order), recent)
    lags = np.abs(times - times[:, None])
    covariance = statsmodels_fits.ar_autocovariances(errors.coefficients, lags.max() + 1)[lags]
    weights = np.linalg.solve(covariance[order:, order:], covariance[order:, :order]).T
    unexplained = covariance[:order, :order] - weights @ covariance[order:, :order]
    return weights @ errors.residuals[-len(recent) :], unexplained


def forecast(
    fits: OriginFits, origins: Origins, which: Ints, feedback: Feedback
) -> Iterator[Predictive]:
    """One predictive for each horizon, shaped like `which`; NaN where there is no forecast.

    A row of weight w is y = offset + x·β + u/√w, where u is the AR process. The mean h steps ahead
    takes the u that the recursion expects. The variance is σ²(ψ₀² + … + ψ²ₕ₋₁), where ψ is the
    reaction to each shock since the origin, through any lagged response too.
    """
    basis, order = fits.basis, fits.ar.shape[-1]
    slopes = feedback.slopes(basis, fits.coefficients)
    # One shock can stand for all, unless rows of unequal weight pass it on.
    shocks = origins.horizon if feedback and basis.response.weights is not None else 1
    # The last axis follows the expected u, the unit shocks, and each entry of the state.
    seeds = np.concatenate([np.zeros((order, shocks)), np.eye(order)], axis=1)
    errors = np.concatenate(
        [fits.state[..., None], np.broadcast_to(seeds, (*which.shape, *seeds.shape))], -1
    )
    rss = np.where(fits.rss > 0, fits.rss, np.nan)
    means: list[Floats] = []
    reactions: deque[Floats] = deque(maxlen=max(slopes, default=0))
    from_shocks = np.zeros(which.shape)
    for step in range(origins.horizon):
        error = np.einsum("...i,...ij->...j", fits.ar, errors)
        if step < shocks:
            error[..., 1 + step] += 1
        errors = np.concatenate([error[..., None, :], errors], axis=-2)[..., :order, :]
        rows = origins.targets(which, step + 1)
        variances = basis.response.variances_at(rows)
        x = np.moveaxis(feedback.predictors(basis, rows, means), 0, -1)
        mean = basis.centre + np.einsum("...j,...j->...", x, fits.coefficients)
        mean += feedback.offset(rows, means) + error[..., 0] * np.sqrt(variances)
        if fits.null.size:
            mean[~is_estimable(x[..., None, :], fits.null)[..., 0]] = np.nan
        means.append(np.where(rows < 0, np.nan, mean))
        if fits.inverse_gram is not None:
            leverage = quadratic_form(fits.inverse_gram, x)
            yield Predictive.student(means[-1], rss, fits.n - fits.rank, variances + leverage)
            continue
        reaction = error[..., 1:]
        if shocks > 1:
            reaction, variances = reaction * np.sqrt(variances)[..., None], 1.0
        for lag in (lag for lag in slopes if lag <= step):
            reaction = reaction + slopes[lag][..., None] * reactions[-lag]
        reactions.append(reaction)
        squares = np.einsum("...j,...j->...", reaction[..., :shocks], reaction[..., :shocks])
        from_shocks = squares if shocks > 1 else from_shocks + squares
        total = from_shocks + quadratic_form(fits.state_covariance, reaction[..., shocks:])
        yield Predictive.normal(means[-1], np.sqrt(rss / fits.n * total * variances))
