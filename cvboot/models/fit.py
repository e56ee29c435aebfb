"""A model fitted to one set of training rows, and its predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints, Rows
from cvboot.diagnostics import Diagnostic
from cvboot.formula.basis import Basis, pieces
from cvboot.formula.columns import term_name
from cvboot.formula.design import Design
from cvboot.models.families import GAUSSIAN, Family
from cvboot.models.linalg import is_estimable
from cvboot.models.predictive import Predictive


@dataclass(frozen=True)
class ArErrors:
    """The autoregressive part of a fit, with one value for each training row."""

    coefficients: Floats
    steps: Ints
    residuals: Floats
    # One-step errors, scaled to the variance σ².
    innovations: Floats
    # Of the residuals' covariance matrix, in units of σ².
    log_det: float


@dataclass(frozen=True)
class FitSummary:
    """What one fit learned, without the rows that it learned from."""

    parameters: Mapping[str, float] = field(default_factory=dict)
    terms: Sequence[str] | None = None
    alpha: float | None = None
    # The number of levels of each fixed effect, whose coefficients are not among `parameters`.
    fixed_effects: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Fit:
    basis: Basis
    n: int
    # The columns that it estimated, and the coefficients of all the working columns.
    columns: Ints
    coefficients: Floats
    # (width, any): directions in which the training rows leave the coefficients free.
    null: Floats
    family: Family = GAUSSIAN
    # Zero where the fit is exact up to rounding. For a GLM, -2 log likelihood, up to a constant.
    rss: float = 0.0
    # (columns, columns): R⁻¹R⁻ᵀ = (XᵀWX)⁻¹, with a GLM's working weights or whitened for AR errors.
    r_inverse: Floats | None = None
    aliased: Sequence[int] = ()
    # A GLM's categories whose rows all have one outcome, and the columns that only those determine.
    pure_categories: Sequence[str] = ()
    unbounded: Sequence[int] = ()
    # Set where the model chose among terms.
    terms: Sequence[int] | None = None
    alpha: float | None = None
    # Set for a series, even one whose errors are of order 0.
    ar: ArErrors | None = None
    diagnostics: Sequence[Diagnostic] = ()

    @property
    def n_parameters(self) -> int:
        return self.rank + len(self.unbounded) + self.ar_order

    @property
    def rank(self) -> int:
        return len(self.columns) + self.basis.n_absorbed

    @property
    def ar_order(self) -> int:
        return 0 if self.ar is None else len(self.ar.coefficients)

    @property
    def constant(self) -> float:
        """What is added to X·β, as least squares works on the centred response."""
        return float(self.basis.centre[0]) if self.family.is_least_squares else 0.0

    def plain_coefficients(self) -> Floats:
        """For plain powers, by `Design.names`; NaN where the rows do not determine one."""
        matrix = self.basis.to_plain
        values = matrix @ self.coefficients
        if self.family.is_least_squares or self.basis.design.absorbed:
            values = values + self.basis.plain_constant
        is_level = np.arange(len(matrix)) >= self.basis.design.width
        return np.where(is_estimable(matrix, self.null, is_level * 1.0), values, np.nan)

    def determines(self, x: Floats) -> Bools:
        """Whether it has a prediction for each of the (rows, width) `x`."""
        return is_estimable(x, self.null, float(self.basis.design.absorbed is not None))

    def summary(self, with_parameters: bool = True) -> FitSummary:
        design = self.basis.design
        terms = None
        if self.terms is not None:
            terms = [term_name(design.formula.terms[at]) for at in self.terms]
        parameters: dict[str, float] = {}
        if with_parameters:
            aliased = [at for at in self.aliased if not design.is_spare(at)]
            shown = {*self.columns.tolist(), *aliased, *self.unbounded}
            if design.absorbed:
                shown.update(range(design.width, len(design.names)))
                shown.difference_update(self.basis.spare_levels)
            parameters = design.named(self.plain_coefficients(), shown)
            if self.ar is not None:
                parameters = with_ar(parameters, design, self.ar.coefficients, self.rss / self.n)
        effects = {k: n for k, n in design.fixed_effects.items() if terms is None or k in terms}
        return FitSummary(parameters, terms, self.alpha, effects)


def with_ar(
    coefficients: dict[str, float], design: Design, ar: Floats, variance: float
) -> dict[str, float]:
    """A series' parameters: the coefficients, then any α = μ(1 - Σρ), each ρ, and σ."""
    own = {}
    if len(ar) and design.formula.has_intercept and design.width == 1 and coefficients:
        own["alpha"] = coefficients["Intercept"] * (1 - float(ar.sum()))
    for lag, rho in enumerate(ar.tolist(), 1):
        own["rho" if len(ar) == 1 else f"rho{lag}"] = rho
    own["sigma"] = float(np.sqrt(variance))
    # A predictor may well be called alpha or sigma.
    return coefficients | {f"({k})" if k in coefficients else k: v for k, v in own.items()}


def predict(fits: Sequence[Fit], rows: Rows, is_student: bool = False) -> list[Predictive]:
    """Predictions of fits to the same rows. Where they share a basis, the rows are built once."""
    basis = fits[0].basis
    if any(fit.basis is not basis for fit in fits):
        return [predict([fit], rows, is_student)[0] for fit in fits]
    coefficients = np.array([fit.coefficients for fit in fits])
    constants = np.array([[fit.constant] for fit in fits])

    def of_piece(piece: Rows) -> tuple[Floats, Floats]:
        x = basis.predict_block(piece)
        with np.errstate(all="ignore"):
            locations = coefficients @ x + constants + basis.offset_at(piece)
        for fit, location in zip(fits, locations, strict=True):
            if fit.null.size:
                location[~fit.determines(x.T)] = np.nan
        return locations, np.array([leverages(fit, x, piece) for fit in fits if is_student])

    locations, parts = zip(*parallel.in_threads(of_piece, pieces(rows, basis)), strict=True)
    variances = basis.response.variances_at(rows)
    leverage = np.hstack(parts) if is_student else [None] * len(fits)
    return [
        _predictive(fit, location, variances, own)
        for fit, location, own in zip(fits, np.hstack(locations), leverage, strict=True)
    ]


def leverages(fit: Fit, x: Floats, rows: Rows) -> Floats:
    """x(XᵀWX)⁻¹xᵀ for each of some `rows`, whose `predict_block` is `x`."""
    assert fit.r_inverse is not None
    of_columns = np.square(fit.r_inverse.T @ x[fit.columns]).sum(axis=0)
    return np.asarray(of_columns + fit.basis.level_leverages(rows))


def _predictive(
    fit: Fit, location: Floats, variances: Floats | float, leverage: Floats | None
) -> Predictive:
    if not fit.family.is_least_squares:
        return Predictive(fit.family, location)
    rss = fit.rss or np.nan
    if leverage is None:
        return Predictive.normal(location, np.sqrt(rss / fit.n * variances))
    return Predictive.student(location, rss, fit.n - fit.rank, variances + leverage)
