"""Logistic and Poisson regression by statsmodels."""

import warnings

import numpy as np
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

from cvboot.arrays import Floats, Ints
from cvboot.formula.design import Rows
from cvboot.formula.learned import NotEstimable
from cvboot.models.fit import Fit
from cvboot.models.least_squares import usable_rank
from cvboot.models.predictive import Predictive
from cvboot.models.triangle import Triangle, r_factor
from cvboot.settings import Family

_FAMILIES = {Family.BINOMIAL: families.Binomial, Family.POISSON: families.Poisson}


def fit_glm(triangle: Triangle, rows: Rows, columns: Ints, family: Family) -> Fit:
    basis, rank = triangle.basis, usable_rank(triangle, columns)
    x = basis.block(rows)[rank.kept].T
    solved, deviance, root = solve(x, basis.design.response[rows], family)
    coefficients = np.zeros(basis.design.width)
    coefficients[rank.kept] = solved
    aliased = rank.dropped.tolist()
    return Fit(basis, len(x), rank.kept, coefficients, rank.null, family, deviance, root, aliased)


def solve(x: Floats, y: Floats, family: Family) -> tuple[Floats, float, Floats]:
    """Coefficients, deviance and a root of their covariance, for a full-rank `x`."""
    if not x.shape[1]:
        raise NotEstimable("it has no terms")
    model = GLM(y, x, family=_FAMILIES[family](), hasconst=False)
    # Its warnings of separation miss cases, so the result is judged here instead.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        # Newton's method is several times faster; IRLS is surer from a poor start.
        for options in (_newton(x, y, family), {"maxiter": 60, "atol": 1e-10, "rtol": 1e-12}):
            try:
                coefficients = model.fit(**options).params
                fitted = Predictive(family, x @ coefficients)
                root, is_maximum = _curvature(x, y, fitted)
            except (ValueError, np.linalg.LinAlgError):
                continue
            if is_maximum:
                return coefficients, float(model.family.deviance(y, fitted.mean)), root
            if "atol" in options and fitted.sd.min() < 1e-4:
                raise separation(family)
    raise NotEstimable("the fit did not converge")


def separation(family: Family) -> NotEstimable:
    what = "the two outcomes" if family is Family.BINOMIAL else "the zero counts"
    return NotEstimable(f"the predictors separate {what} (separation), so no fit exists")


def _newton(x: Floats, y: Floats, family: Family) -> dict[str, object]:
    start = np.zeros(x.shape[1])
    if family is Family.POISSON:
        start = np.linalg.lstsq(x.T @ x, x.T @ np.log((y + y.mean()) / 2 + 1e-8))[0]
    return {
        "start_params": start,
        "method": "newton",
        "maxiter": 15,
        "optim_hessian": "eim",
        "skip_hessian": True,
    }


def _curvature(x: Floats, y: Floats, fitted: Predictive) -> tuple[Floats, bool]:
    """A root of the covariance, and whether the fit is a true maximum.

    There, a Newton step is nil. Under separation it moves some rows by about 1, however far the
    fit has gone.
    """
    mean = np.clip(fitted.mean, 1e-14, 1 - 1e-14 if fitted.family is Family.BINOMIAL else None)
    root = np.linalg.inv(r_factor(x * np.sqrt(fitted.variance_at(mean))[:, None]))
    step = np.abs(x @ (root @ (root.T @ (x.T @ (y - mean))))).max()
    return root, bool(step < 1e-5)
