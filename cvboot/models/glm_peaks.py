"""The maximum of a GLM's likelihood: from the rows, by blocks, or within absorbed levels."""

from functools import partial
from typing import NamedTuple

import numpy as np

from cvboot import parallel
from cvboot.arrays import Floats, Ints, Rows
from cvboot.errors import NotEstimable
from cvboot.formula.basis import Basis, pieces
from cvboot.formula.columns import INTERCEPT, term_name
from cvboot.formula.response import Response
from cvboot.models import statsmodels_fits, tolerances
from cvboot.models.families import GlmFamily
from cvboot.models.linalg import is_near_singular, qr_r, unit_diagonal
from cvboot.models.newton import MOST_STEPS, Likelihood, Maxima, safe_share, suits_every_row
from cvboot.models.r_factor import RFactor
from cvboot.models.reweighting import newton_step
from cvboot.models.separation import separation

# At a maximum, a further Newton step moves no η by more than this share of 1 + |η|.
_AT_MAXIMUM = 1e-6
# A mean this near to its limit has no pull, even on a far row.
_AT_LIMIT = 1e-30
# Newton's method takes about six steps where all is well.
_MOST_PLAIN_STEPS = 25
# Clearing a term of blame for separation takes a fit, and only improves a message.
_MOST_SEARCHES = 12


class Peak(NamedTuple):
    coefficients: Floats
    # Of the information matrix there.
    r_inverse: Floats
    log_kernel: float


def peak_from_rows(factor: RFactor, columns: Ints, family: GlmFamily) -> Peak:
    basis, response = factor.basis, factor.basis.response[factor.rows]
    x = basis.predict_block(factor.rows)[columns].T
    coefficients, r_inverse = _maximum(x, response, family, basis, columns)
    kernels = family.log_kernel(response.values, x @ coefficients + response.offset_at())
    return Peak(coefficients, r_inverse, float(response.weighted(kernels).sum()))


def peak_by_blocks(factor: RFactor, columns: Ints, family: GlmFamily) -> Peak | None:
    """By plain Newton steps, a block of rows at a time; None unless they reach a clear maximum.

    Each step sums over Q = XR⁻¹, with the R of the step before. So the information matrix is near
    the identity, and loses no digits however alike the columns are.
    """
    basis, blocks = factor.basis, pieces(factor.rows, factor.basis)
    mean = float(basis.response.values[factor.rows].mean())
    # With a row for every column of the design, so that no block need be cut down.
    coefficients, step = np.zeros((2, basis.design.width))
    r_inverse = np.zeros((basis.design.width, len(columns)))
    r_inverse[columns] = factor.inverse(columns)

    def sums(count: int, rows: Rows) -> tuple[Floats, Floats, float, bool]:
        """A block's information, gradient and log kernel, and whether the last step was nil."""
        x, response = basis.predict_block(rows), basis.response[rows]
        with np.errstate(all="ignore"):
            fitted = coefficients @ x + response.offset_at()
            # The first step is from values of η that no coefficients need give.
            linear = fitted if count else _start_links(response.values, mean, family)
            scores, weights = map(
                response.weighted, family.score_and_information(response.values, linear)
            )
            is_settled = count > 1 and _is_nil(step @ x, linear)
            kernels = family.log_kernel(response.values, linear) if is_settled else np.zeros(1)
            q = r_inverse.T @ x
            gradient = q @ (scores + weights * (linear - fitted))
            q *= np.sqrt(weights)
            return q @ q.T, gradient, float(response.weighted(kernels).sum()), is_settled

    for count in range(_MOST_PLAIN_STEPS):
        parts = parallel.in_threads(partial(sums, count), blocks)
        grams, gradients, kernels, are_settled = zip(*parts, strict=True)
        information = np.asarray(sum(grams))
        if is_near_singular(unit_diagonal(information), tolerances.ITERATION):
            return None
        whitening = np.linalg.inv(np.linalg.cholesky(information).T)
        r_inverse = r_inverse @ whitening
        step = r_inverse @ (sum(gradients) @ whitening)
        coefficients = coefficients + step
        if not _is_informed(r_inverse):
            return None
        if all(are_settled):
            return Peak(coefficients[columns], r_inverse[columns], sum(kernels))
    return None


def peak_within_levels(
    factor: RFactor, columns: Ints, family: GlmFamily, from_rows: bool
) -> tuple[Peak, Basis]:
    """With an absorbed factor, whose constants are in the basis that comes with it."""
    observed = factor.basis.response[factor.rows]
    y, sides = observed.values, family.limit_side(observed.values)
    linear, weights = _start_links(y, float(y.mean()), family), observed.weighted(np.ones(len(y)))
    for count in range(MOST_STEPS):
        fit, fitted = newton_step(factor, columns, family, linear, from_rows)
        assert fit.r_inverse is not None
        changes = fitted - linear
        size = float(np.abs(changes).max())
        is_endless = count > 0 and size > 0.5 and suits_every_row(changes, sides)
        if is_endless or fit.aliased or not _is_informed(fit.r_inverse):
            raise separation(family)
        if count > 0 and _is_nil(changes, linear):
            kernel = float(observed.weighted(family.log_kernel(y, fitted)).sum())
            return Peak(fit.coefficients[columns], fit.r_inverse, kernel), fit.basis
        if count > 0 and size > 1:
            changes *= safe_share(family, y, weights[None], linear[None], changes[None])
        linear += changes
    raise NotEstimable("the fit did not converge")


def _maximum(
    x: Floats, response: Response, family: GlmFamily, basis: Basis, columns: Ints
) -> tuple[Floats, Floats]:
    """statsmodels' coefficients, and R⁻¹ of the information matrix there.

    Its warnings miss cases of separation, and its steps are never shortened. So where it has not
    reached a maximum, our own search either proves that there is none, or gives it a better start.
    """
    with np.errstate(all="ignore"):
        coefficients, _ = statsmodels_fits.glm(x, response, family, _start(x, response, family))
        r_inverse, is_maximum = _curvature(x, response, family, coefficients)
        if is_maximum:
            return coefficients, r_inverse
        start, own = _search(x, response, family)
        if own.separated[0]:
            raise separation(family, _separating_terms(x, response, family, basis, columns))
        if own.found[0] and (polished := _from_near(x, response, family, start)) is not None:
            return polished, _curvature(x, response, family, polished)[0]
    raise NotEstimable("the fit did not converge")


def _from_near(x: Floats, response: Response, family: GlmFamily, start: Floats) -> Floats | None:
    """statsmodels' coefficients from a `start` at the maximum; None if it does not converge."""
    # A mean at its limit adds nothing, and is 0/0 to statsmodels.
    means = family.mean(x @ start + response.offset_at())
    pulls = np.maximum(family.variance(means), np.abs(means - response.values))
    rows = np.flatnonzero(pulls > _AT_LIMIT)
    # It waits for the coefficients to stop changing, which those of alike columns never do.
    r_inverse, _ = _curvature(x, response, family, start)
    effects, converged = statsmodels_fits.glm(
        x[rows] @ r_inverse, response[rows], family, np.linalg.solve(r_inverse, start)
    )
    return r_inverse @ effects if converged and np.isfinite(effects).all() else None


def _search(x: Floats, response: Response, family: GlmFamily) -> tuple[Floats, Maxima]:
    """The coefficients at which our own Newton's method ends, and what it found there."""
    start = _start(x, response, family)
    r_inverse, _ = _curvature(x, response, family, start)
    q, linear = x @ r_inverse, x @ start + response.offset_at()
    likelihood = Likelihood(family, q, response.values, linear, lambda w: (q.T * w[:, None]) @ q)
    maxima = likelihood.maximise(response.weighted(np.ones(len(x)))[None])
    return start + r_inverse @ maxima.delta_beta[0], maxima


def _start(x: Floats, response: Response, family: GlmFamily) -> Floats:
    y = response.values
    targets = _start_links(y, float(y.mean()), family) - response.offset_at()
    return np.asarray(np.linalg.lstsq(x.T @ x, x.T @ targets)[0])


def _start_links(y: Floats, mean: float, family: GlmFamily) -> Floats:
    """The link of values half way to their mean, which keeps it finite."""
    return np.nan_to_num(family.link((y + mean) / 2), posinf=20, neginf=-20)


def _curvature(
    x: Floats, response: Response, family: GlmFamily, coefficients: Floats
) -> tuple[Floats, bool]:
    """R⁻¹ of the information matrix, and whether this is a true maximum.

    There, a Newton step is nil. Under separation it moves some rows by about 1, however far the
    fit has gone, or the information has run out.
    """
    linear = x @ coefficients + response.offset_at()
    scores, information = map(
        response.weighted, family.score_and_information(response.values, linear)
    )
    r = qr_r(x * np.sqrt(information)[:, None])
    if not np.isfinite(r).all() or not np.diag(r).all():
        return np.eye(len(r)), False
    r_inverse = np.linalg.inv(r)
    changes = x @ (r_inverse @ (r_inverse.T @ (scores @ x)))
    return r_inverse, _is_informed(r_inverse) and _is_nil(changes, linear)


def _is_nil(changes: Floats, linear: Floats) -> bool:
    return bool((np.abs(changes) < _AT_MAXIMUM * (1 + np.abs(linear))).all())


def _is_informed(r_inverse: Floats) -> bool:
    """Once a mean has rounded to its limit, its row no longer pulls, and a step can look nil."""
    return bool(np.abs(r_inverse).max(initial=0) < 1e6)


def _separating_terms(
    x: Floats, response: Response, family: GlmFamily, basis: Basis, columns: Ints
) -> list[str]:
    """The terms with a column that separates by itself, or else a set that needs every member."""
    design, sides = basis.design, family.limit_side(response.values)
    terms = np.array([design.columns[at].term for at in columns])
    involved = terms[[_separates(values, sides) for values in x.T]]
    if not len(involved):
        is_kept = np.ones(len(terms), bool)
        for term in np.setdiff1d(terms, [INTERCEPT])[::-1][:_MOST_SEARCHES]:
            without = is_kept & (terms != term)
            if without.any() and _search(x[:, without], response, family)[1].separated[0]:
                is_kept = without
        involved = terms[is_kept]
    return [term_name(design.formula.terms[term]) for term in np.setdiff1d(involved, [INTERCEPT])]


def _separates(values: Floats, sides: Floats) -> bool:
    """Whether a threshold parts the rows that gain from a rise from those that gain from a fall."""
    if not np.ptp(values) or not (sides >= 0).any() or not (sides <= 0).any():
        return False
    not_falling, not_rising = values[sides >= 0], values[sides <= 0]
    return bool(not_falling.min() >= not_rising.max() or not_falling.max() <= not_rising.min())
