"""Forecasts from models fitted at many origins, however they were fitted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.errors import UsageError
from cvboot.formula.columns import Monomial, Variable
from cvboot.formula.design import Basis, Design
from cvboot.formula.variables import lagged
from cvboot.models import statsmodels_fits
from cvboot.models.fit import ArErrors, Fit
from cvboot.models.linalg import is_estimable, quadratic_form
from cvboot.models.predictive import Predictive
from cvboot.phrases import quote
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


def feedback_columns(design: Design, horizon: int) -> dict[int, int]:
    """For each lag shorter than the horizon, the column that must take the model's own forecast."""
    formula, columns = design.formula, {}
    for at, column in enumerate(design.columns):
        nodes = [variable.node for variable, _ in column.monomial.powers]
        nodes += [node for node, _ in column.monomial.levels]
        lag = min((lag for node in nodes for lag in formula.lags_response(node)), default=horizon)
        if lag < horizon:
            own = Variable(lagged(formula.response, lag))
            if column.monomial != Monomial(frozenset([(own, 1)])):
                message = (
                    f"{horizon} steps ahead, {quote(column.name)} is itself a forecast, and the "
                    "model is not linear in it."
                )
                hint = f"use plain lag({formula.response.text}, k) terms, or --horizon {lag}."
                raise UsageError("usage", message, hint)
            columns[lag] = at
    return columns


def forecast(
    fits: OriginFits, origins: Origins, which: Ints, feedback: Mapping[int, int]
) -> Iterator[Predictive]:
    """One predictive for each horizon, shaped like `which`; NaN where there is no forecast.

    The mean h steps ahead is x·β plus the error that the AR recursion expects, and the variance
    σ²(ψ₀² + … + ψ²ₕ₋₁), where ψ is the response to a unit shock, through any lagged response too.
    """
    basis, order = fits.basis, fits.ar.shape[-1]
    lag_slopes = {
        lag: fits.coefficients[..., at] / _unit(basis, at) for lag, at in feedback.items()
    }
    # The last axis follows the expected error, a unit shock, and each entry of the state.
    seeds = np.concatenate([np.zeros((order, 1)), np.eye(order)], axis=1)
    errors = np.concatenate(
        [fits.state[..., None], np.broadcast_to(seeds, (*which.shape, order, order + 1))], -1
    )
    rss = np.where(fits.rss > 0, fits.rss, np.nan)
    means: list[Floats] = []
    responses: list[Floats] = []
    variance = np.zeros(which.shape)
    for step in range(origins.horizon):
        error = np.einsum("...i,...ij->...j", fits.ar, errors)
        error[..., 1] += step == 0
        errors = np.concatenate([error[..., None, :], errors], axis=-2)[..., :order, :]
        rows = origins.targets(which, step + 1)
        x = basis.predict_block(rows)
        response = error[..., 1:]
        for lag in (lag for lag in feedback if lag <= step):
            x[feedback[lag]] = _working(basis, feedback[lag], means[-lag])
            response = response + lag_slopes[lag][..., None] * responses[-lag]
        x = np.moveaxis(x, 0, -1)
        mean = basis.centre + np.einsum("...j,...j->...", x, fits.coefficients) + error[..., 0]
        if fits.null.size:
            mean[~is_estimable(x[..., None, :], fits.null)[..., 0]] = np.nan
        means.append(np.where(rows < 0, np.nan, mean))
        responses.append(response)
        variance = variance + np.square(response[..., 0])
        if fits.inverse_gram is None:
            total = variance + quadratic_form(fits.state_covariance, response[..., 1:])
            yield Predictive.normal(means[-1], np.sqrt(rss / fits.n * total))
        else:
            leverage = quadratic_form(fits.inverse_gram, x)
            yield Predictive.student(means[-1], rss, fits.n - fits.rank, 1 + leverage)


def _working(basis: Basis, column: int, values: Floats) -> Floats:
    """What a column that is linear in one variable would hold at these values."""
    ((variable, raw, _),) = basis.design.plan[0][column].powers
    polynomials = basis.polynomials[variable]
    return values / polynomials.size if raw else polynomials.linear(values)


def _unit(basis: Basis, column: int) -> Floats:
    ((variable, raw, _),) = basis.design.plan[0][column].powers
    return basis.polynomials[variable].size if raw else basis.polynomials[variable].spread
