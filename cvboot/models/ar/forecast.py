"""Forecasts from models fitted at many origins, however they were fitted."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.formula.basis import Basis
from cvboot.models import statsmodels_fits
from cvboot.models.ar.feedback import Feedback
from cvboot.models.fit import Fit
from cvboot.models.linalg import is_estimable, quadratic_form
from cvboot.models.predictive import Predictive
from cvboot.splits.origins import Origins

# Errors further back than this tell next to nothing about the state after a hole.
_STATE_ROWS = 200
_MOST_PERSISTENT = 0.995


@dataclass(frozen=True)
class OriginFits:
    """Every array starts with the axes (samples of the basis, origins)."""

    basis: Basis
    n: Ints
    # (..., width): the columns that the window gives no coefficient.
    is_aliased: Bools
    coefficients: Floats
    ar: Floats
    rss: Floats
    # Of the errors' covariance, in units of σ².
    log_det: Floats
    # The last `order` errors at the origin, newest first. After a hole they are only expected,
    # with this covariance in units of σ².
    state: Floats
    state_covariance: Floats
    # (..., order, width): how the state moves with each coefficient.
    state_slopes: Floats
    # (..., width, any), as for `Fit`.
    null: Floats
    # Gives gᵀ(XᵀWX)⁻¹g, of the whitened rows, for g of (..., width).
    leverages: Callable[[Floats], Floats]

    @cached_property
    def rank(self) -> Ints:
        return np.asarray(self.is_aliased.shape[-1] - self.is_aliased.sum(axis=-1))

    @classmethod
    def of_one(cls, fit: Fit, seen: int) -> "OriginFits":
        """From the fit at one origin, which has seen so many steps."""
        assert fit.ar is not None and fit.r_inverse is not None
        weights, state_covariance = state_weights(fit.ar.coefficients, fit.ar.steps, seen)
        recent = slice(fit.n - weights.shape[1], fit.n)
        rows = np.searchsorted(fit.basis.design.frame.rows, fit.ar.steps[recent])
        inverse_gram = np.zeros((len(fit.coefficients), len(fit.coefficients)))
        inverse_gram[np.ix_(fit.columns, fit.columns)] = fit.r_inverse @ fit.r_inverse.T
        values = {
            "n": fit.n,
            "is_aliased": ~np.isin(np.arange(len(fit.coefficients)), fit.columns),
            "coefficients": fit.coefficients,
            "ar": fit.ar.coefficients,
            "rss": fit.rss,
            "log_det": fit.ar.log_det,
            "state": weights @ fit.ar.residuals[recent],
            "state_covariance": state_covariance,
            "state_slopes": -weights @ fit.basis.fit_block(rows)[:-1].T,
            "null": fit.null,
        }
        arrays = {name: np.asarray(value)[None, None] for name, value in values.items()}
        return cls(fit.basis, leverages=partial(quadratic_form, inverse_gram), **arrays)

    def plain_coefficients(self) -> Floats:
        matrix = self.basis.to_plain[..., None, :, :]
        values = (matrix @ self.coefficients[..., None])[..., 0]
        values = values + self.basis.plain_constant[..., None, :]
        return np.where(is_estimable(matrix, self.null), values, np.nan)


def rows_of_memory(steps: Ints, known: Ints, order: int) -> Ints:
    """How many of the first `known` rows bear on the errors that follow them.

    They go back to the last `order` rows with no hole between them.
    """
    if order < 2:
        return np.minimum(known, order)
    runs = np.flatnonzero(steps[order - 1 :] - steps[: 1 - order] == order - 1)
    return np.asarray(known - np.append(0, runs)[np.searchsorted(runs, known - order, "right")])


def state_weights(ar: Floats, steps: Ints, seen: int) -> tuple[Floats, Floats]:
    """The (order, rows) weights of the last residuals in the state's mean; and its covariance."""
    order, recent = len(ar), steps[-_STATE_ROWS:]
    if not order or steps[-order] == seen - order:
        return np.eye(order)[::-1], np.zeros((order, order))
    recent = recent[-rows_of_memory(recent, np.array(len(recent)), order) :]
    times = np.append(seen - 1 - np.arange(order), recent)
    lags = np.abs(times - times[:, None])
    covariance = statsmodels_fits.ar_autocovariances(ar, lags.max() + 1)[lags]
    weights = np.linalg.solve(covariance[order:, order:], covariance[order:, :order]).T
    unexplained = covariance[:order, :order] - weights @ covariance[order:, :order]
    return weights, unexplained


def forecast(
    fits: OriginFits, origins: Origins, which: Ints, feedback: Feedback, is_student: bool
) -> Iterator[Predictive]:
    """One predictive for each horizon, shaped like `which`; NaN where there is no forecast.

    A row of weight w is y = offset + x·β + u/√w, where u is the AR process. The mean h steps ahead
    takes the u that the recursion expects. The normal has the variance σ²Σψ², where ψ is the
    reaction to each shock since the origin, through any lagged response too.

    Intervals allow for the fit: they are Student's t on n - p - P df, with the squared scale
    s²((1 + P/n)Σψ² + gᵀ(XᵀWX)⁻¹g), where g is the forecast's slope in β, and the ψ come from AR
    coefficients without their bias. With `is_student`, that is the predictive itself.
    """
    basis, order = fits.basis, fits.ar.shape[-1]
    slopes = feedback.slopes(basis, fits.coefficients)
    targets = [origins.targets(which, step + 1) for step in range(origins.horizon)]
    plain = _follow_errors(fits, fits.ar, slopes, targets)
    is_biased = order and origins.horizon > 1
    unbiased = _follow_errors(fits, _without_bias(fits), slopes, targets) if is_biased else None
    rss, df = np.where(fits.rss > 0, fits.rss, np.nan), fits.n - fits.rank - order
    means: list[Floats] = []
    gradients: deque[Floats] = deque(maxlen=max(slopes, default=0))
    for step, (rows, (from_state, variance)) in enumerate(zip(targets, plain, strict=True)):
        x = np.moveaxis(feedback.predictors(basis, rows, means), 0, -1)
        mean = basis.centre + np.einsum("...j,...j->...", x, fits.coefficients)
        mean += feedback.offset(rows, means) + np.einsum("...i,...i->...", from_state, fits.state)
        if fits.null.size:
            mean[~is_estimable(x[..., None, :], fits.null)[..., 0]] = np.nan
        means.append(np.where(rows < 0, np.nan, mean))
        gradient = x + np.einsum("...i,...ij->...j", from_state, fits.state_slopes)
        for lag in (lag for lag in slopes if lag <= step):
            gradient += slopes[lag][..., None] * gradients[-lag]
        gradients.append(gradient)
        inflation = (1 + order / fits.n) * (next(unbiased)[1] if unbiased else variance)
        inflation += fits.leverages(gradient)
        student = Predictive.student(means[-1], rss, df, inflation)
        normal = Predictive.normal(means[-1], np.sqrt(rss / fits.n * variance))
        yield student if is_student else normal.with_intervals_of(student)


def _follow_errors(
    fits: OriginFits, ar: Floats, slopes: Mapping[int, Floats], targets: Sequence[Ints]
) -> Iterator[tuple[Floats, Floats]]:
    """For each horizon, the (..., order) weights of the state in the expected error, and Σψ²."""
    response, order, shape = fits.basis.response, ar.shape[-1], fits.n.shape
    # One shock can stand for all, unless rows of unequal weight pass it on.
    shocks = len(targets) if slopes and response.weights is not None else 1
    # The last axis follows the unit shocks, and each entry of the state.
    seeds = np.concatenate([np.zeros((order, shocks)), np.eye(order)], axis=1)
    errors = np.broadcast_to(seeds, (*shape, *seeds.shape))
    reactions: deque[Floats] = deque(maxlen=max(slopes, default=0))
    from_shocks = np.zeros(shape)
    for step, rows in enumerate(targets):
        error = np.einsum("...i,...ij->...j", ar, errors)
        if step < shocks:
            error[..., step] += 1
        errors = np.concatenate([error[..., None, :], errors], axis=-2)[..., :order, :]
        variances = response.variances_at(rows)
        scaled = error * np.sqrt(variances)[..., None]
        reaction, variances = (scaled, 1.0) if shocks > 1 else (error, variances)
        for lag in (lag for lag in slopes if lag <= step):
            reaction = reaction + slopes[lag][..., None] * reactions[-lag]
        reactions.append(reaction)
        squares = np.einsum("...j,...j->...", reaction[..., :shocks], reaction[..., :shocks])
        from_shocks = squares if shocks > 1 else from_shocks + squares
        total = from_shocks + quadratic_form(fits.state_covariance, reaction[..., shocks:])
        yield scaled[..., shocks:], total * variances


def _without_bias(fits: OriginFits) -> Floats:
    """Fitting a mean (p = 1) or a trend (p = 2) pulls Σρ down by about (p + (p + 2)Σρ)/n.

    Further columns, such as seasons, are seldom smooth enough to add to that.
    """
    total, p = fits.ar.sum(axis=-1), np.minimum(fits.rank, 2)
    raised = np.minimum(total + (p + (p + 2) * total) / fits.n, _MOST_PERSISTENT)
    ar = fits.ar.copy()
    ar[..., 0] += np.maximum(raised - total, 0)
    return ar
