"""A model fitted to one set of training rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.formula.design import Basis, Rows
from cvboot.models.predictive import Predictive
from cvboot.models.triangle import is_estimable, pieces
from cvboot.settings import Family


@dataclass(frozen=True)
class Fit:
    basis: Basis
    n: int
    # The columns that it estimated, and the coefficients of all the working columns.
    columns: Ints
    coefficients: Floats
    # (width, any): directions in which the training rows leave the coefficients free.
    null: Floats
    family: Family = Family.GAUSSIAN
    # Zero where the fit is exact up to rounding. For other families, the deviance.
    rss: float = 0.0
    # (columns, columns): W with W Wᵀ = (XᵀX)⁻¹, the X weighted for other families.
    root: Floats | None = None
    aliased: Sequence[int] = ()
    # Set where the model chose among terms.
    terms: Sequence[int] | None = None
    alpha: float | None = None

    @property
    def offset(self) -> float:
        """Least squares works on the centred response."""
        return float(self.basis.centre[0]) if self.family is Family.GAUSSIAN else 0.0

    def plain_coefficients(self) -> Floats:
        """For plain powers, by column of the design; NaN where the rows do not determine one."""
        matrix = self.basis.to_plain
        values = matrix @ self.coefficients
        if self.family is Family.GAUSSIAN:
            values = values + self.basis.plain_offset
        return np.where(is_estimable(matrix, self.null), values, np.nan)

    def parameters(self) -> dict[str, float]:
        design, values = self.basis.design, self.plain_coefficients()
        shown = {*self.columns.tolist(), *self.aliased}
        order = [at for at in design.in_formula_order() if at in shown]
        return {design.columns[at].name: float(values[at]) for at in order}


def predict(fits: Sequence[Fit], rows: Rows, is_student: bool) -> list[Predictive]:
    """Predictions of fits that share a basis, so that the rows are built once."""
    basis = fits[0].basis
    coefficients = np.array([fit.coefficients for fit in fits])
    offsets = np.array([[fit.offset] for fit in fits])
    locations, leverages = [], []
    for piece in pieces(rows, basis.design):
        x = basis.block(piece)[:-1]
        with np.errstate(all="ignore"):
            location = coefficients @ x + offsets
        for fit, row in zip(fits, location, strict=True):
            if fit.null.size:
                row[~is_estimable(x.T, fit.null)] = np.nan
        locations.append(location)
        leverages.append([_leverage(fit, x) for fit in fits if is_student])
    leverage = np.hstack(leverages) if is_student else [None] * len(fits)
    return list(map(_predictive, fits, np.hstack(locations), leverage))


def _leverage(fit: Fit, x: Floats) -> Floats:
    assert fit.root is not None
    return np.asarray(np.square(fit.root.T @ x[fit.columns]).sum(axis=0))


def _predictive(fit: Fit, location: Floats, leverage: Floats | None) -> Predictive:
    if fit.family is not Family.GAUSSIAN:
        return Predictive(fit.family, location)
    rss = fit.rss or np.nan
    if leverage is None:
        return Predictive.normal(location, np.sqrt(rss / fit.n))
    return Predictive.student(location, rss, fit.n - len(fit.columns), leverage)
