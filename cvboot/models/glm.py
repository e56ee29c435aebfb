"""Logistic and Poisson regression by statsmodels."""

import warnings

import numpy as np
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

from cvboot.arrays import Floats, Ints
from cvboot.formula.design import Rows
from cvboot.formula.learned import Undetermined
from cvboot.models.fit import Fit
from cvboot.models.least_squares import usable_rank
from cvboot.models.predictive import Predictive
from cvboot.models.triangle import Triangle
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
        raise Undetermined("it has no terms")
    try:
        # Its warnings of separation miss cases, so the result is judged below instead.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            model = GLM(y, x, family=_FAMILIES[family](), hasconst=False)
            fitted = model.fit(maxiter=60, atol=1e-10, rtol=1e-12)
            root = _root_at_maximum(x, y, Predictive(family, x @ fitted.params))
    except (ValueError, np.linalg.LinAlgError):
        raise Undetermined("the fit did not converge") from None
    return fitted.params, float(fitted.fit_history["deviance"][-1]), root


def _root_at_maximum(x: Floats, y: Floats, fitted: Predictive) -> Floats:
    """At a true maximum a Newton step is nil. Under separation it moves some rows by about 1."""
    mean = np.clip(fitted.mean, 1e-14, 1 - 1e-14 if fitted.family is Family.BINOMIAL else None)
    variance = mean * (1 - mean) if fitted.family is Family.BINOMIAL else mean
    root = np.linalg.inv(np.linalg.qr(x * np.sqrt(variance)[:, None], mode="r"))
    step = np.abs(x @ (root @ (root.T @ (x.T @ (y - mean))))).max()
    if step < 1e-3:
        return root
    if variance.min() < 1e-8:
        outcome = "the two outcomes" if fitted.family is Family.BINOMIAL else "the zero counts"
        raise Undetermined(
            f"the predictors separate {outcome} (separation), so no finite fit exists"
        )
    raise Undetermined("the fit did not converge")
