"""A GLM on some columns of a design, and what to do where its likelihood has no maximum."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cvboot import parallel
from cvboot.arrays import Floats, Ints, Rows
from cvboot.errors import NotEstimable
from cvboot.formula.cells import CategoryCells
from cvboot.formula.columns import INTERCEPT, term_name
from cvboot.formula.design import Basis
from cvboot.formula.response import Response
from cvboot.models import statsmodels_fits, tolerances
from cvboot.models.families import GlmFamily
from cvboot.models.fit import Fit
from cvboot.models.linalg import is_near_singular, qr_r
from cvboot.models.newton import Likelihood, Maxima
from cvboot.models.r_factor import RFactor, block_rows, factorise, pieces
from cvboot.phrases import listing

SEPARATION_HINT = (
    "leave out such a term, or use more rows; to score predictions, use cv with --penalty ridge."
)
# At a maximum, a further Newton step moves no η by more than this share of 1 + |η|.
_AT_MAXIMUM = 1e-6
# Clearing a term of blame for separation takes a fit, and only improves a message.
_MOST_SEARCHES = 12


def fit_glm(factor: RFactor, columns: Ints, family: GlmFamily, from_rows: bool) -> Fit:
    """Rows of a category that has only one outcome are left out.

    Its coefficient would run to infinity and fit them exactly, so the others' maximum is the
    likelihood's own limit. Without `from_rows`, statsmodels gets the rows only if our own search
    finds no clear maximum.
    """
    basis, whole_rank = factor.basis, factor.rank(columns)
    if basis.design.formula.has_intercept:
        refuse_one_outcome(family, basis.response[factor.rows])
    pure = _pure_categories(basis, factor.rows, columns, family)
    used = factorise(basis, pure.other_rows) if pure.names else factor
    rank = used.rank(columns) if pure.names else whole_rank
    if not len(rank.kept):
        raise NotEstimable("it has no terms")
    response = basis.response[used.rows]
    peak = None if from_rows else _own_maximum(used, rank.kept, response, family)
    if peak is None:
        x = basis.predict_block(used.rows)[rank.kept].T
        estimates, r_inverse = _maximum(x, response, family, basis, rank.kept)
        peak = _Peak(estimates, r_inverse, x @ estimates + response.offset_at())
    coefficients = np.zeros(basis.design.width)
    coefficients[rank.kept], r_inverse, linear = peak
    return Fit(
        basis,
        factor.n,
        rank.kept,
        coefficients,
        rank.null,
        family,
        rss=-2 * float(response.weighted(family.log_kernel(response.values, linear)).sum()),
        r_inverse=r_inverse,
        aliased=whole_rank.dropped.tolist(),
        pure_categories=pure.names,
        unbounded=np.setdiff1d(whole_rank.kept, rank.kept).tolist(),
    )


def has_one_outcome(family: GlmFamily, y: Floats) -> bool:
    """Whether an intercept would run to infinity."""
    return bool(abs(family.limit_side(y).sum()) == len(y))


def refuse_one_outcome(family: GlmFamily, response: Response) -> None:
    y = response.values if response.weights is None else response.values[response.weights > 0]
    if has_one_outcome(family, y):
        reason = f"{response.name} has the same outcome in every training row"
        raise NotEstimable(reason, "use more rows, or folds that leave other outcomes to train on.")


class _PureCategories(NamedTuple):
    names: list[str]
    other_rows: Rows


def _pure_categories(basis: Basis, rows: Rows, columns: Ints, family: GlmFamily) -> _PureCategories:
    design, names = basis.design, []
    terms = {design.columns[at].term for at in columns.tolist()}
    candidates = [
        cells for term, cells in design.cells_of_categorical_terms.items() if term in terms
    ]
    sides = family.limit_side(basis.response.values) if candidates else np.zeros(0)
    # Leaving out one category's rows can leave another with a single outcome.
    while cells := next((c for c in candidates if _in_pure_cell(c, rows, sides).any()), None):
        positions, is_pure = np.arange(len(design))[rows], _in_pure_cell(cells, rows, sides)
        if is_pure.all():
            raise separation(family, [cells.label])
        firsts = np.unique(cells.codes[positions[is_pure]], return_index=True)[1]
        names += [cells.name(row) for row in positions[is_pure][firsts].tolist()]
        rows = positions[~is_pure]
    return _PureCategories(names, rows)


def _in_pure_cell(cells: CategoryCells, rows: Rows, sides: Floats) -> Ints:
    codes = cells.codes[rows]
    return np.asarray((np.abs(np.bincount(codes, sides[rows])) == np.bincount(codes))[codes])


def whitened_rows(basis: Basis, rows: Rows, columns: Ints, r_inverse: Floats) -> Floats:
    """Q = XR⁻¹ for some columns, shaped (rows, columns), without holding X as well."""
    positions = np.arange(len(basis.design))[rows]
    q = np.empty((len(positions), len(columns)))
    to_q = np.zeros((basis.design.width, len(columns)))
    to_q[columns] = r_inverse

    def fill(part: tuple[Rows, slice]) -> None:
        np.matmul(basis.predict_block(part[0]).T, to_q, out=q[part[1]])

    spans = parallel.spans(len(q), block_rows(basis.design.width))
    parallel.for_each(fill, list(zip(pieces(rows, basis), spans, strict=False)))
    return q


class _Peak(NamedTuple):
    coefficients: Floats
    # Of the information matrix there.
    r_inverse: Floats
    linear: Floats


def _own_maximum(
    factor: RFactor, columns: Ints, response: Response, family: GlmFamily
) -> _Peak | None:
    """By our own Newton's method, on threads; None unless the maximum is a clear one."""
    r_inverse = factor.inverse(columns)
    q = whitened_rows(factor.basis, factor.rows, columns, r_inverse)
    spans = parallel.spans(len(q), block_rows(len(columns)) // 4)

    def grams(weights: Floats) -> Floats:
        parts = parallel.in_threads(lambda s: (q[s].T * weights[:, None, s]) @ q[s], spans)
        return np.asarray(sum(parts))

    with np.errstate(all="ignore"):
        # These columns are orthonormal under the weights, so least squares is one product.
        start = response.weighted(_start_targets(response, family)) @ q
        likelihood = Likelihood(family, q, response.values, q @ start + response.offset_at(), grams)
        weights = response.weighted(np.ones((1, len(q))))
        maxima = likelihood.maximise(weights)
        linear = likelihood.linear_at(maxima.delta_beta)
        (information,) = grams(likelihood.score_and_information(weights, linear)[1])
    if not maxima.found[0] or is_near_singular(information, tolerances.RESAMPLE):
        return None
    coefficients = r_inverse @ (start + maxima.delta_beta[0])
    return _Peak(
        coefficients, r_inverse @ np.linalg.inv(np.linalg.cholesky(information).T), linear[0]
    )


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
        if own.found[0]:
            # A mean that has rounded to its limit adds nothing, and is 0/0 to statsmodels.
            means = family.mean(x @ start + response.offset_at())
            rows = np.flatnonzero((family.variance(means) > 0) | (means != response.values))
            coefficients, converged = statsmodels_fits.glm(x[rows], response[rows], family, start)
            if converged and np.isfinite(coefficients).all():
                return coefficients, _curvature(x, response, family, coefficients)[0]
    raise NotEstimable("the fit did not converge")


def _search(x: Floats, response: Response, family: GlmFamily) -> tuple[Floats, Maxima]:
    """The coefficients at which our own Newton's method ends, and what it found there."""
    start = _start(x, response, family)
    r_inverse, _ = _curvature(x, response, family, start)
    q, linear = x @ r_inverse, x @ start + response.offset_at()
    likelihood = Likelihood(family, q, response.values, linear, lambda w: (q.T * w[:, None]) @ q)
    maxima = likelihood.maximise(response.weighted(np.ones(len(x)))[None])
    return start + r_inverse @ maxima.delta_beta[0], maxima


def _start(x: Floats, response: Response, family: GlmFamily) -> Floats:
    return np.asarray(np.linalg.lstsq(x.T @ x, x.T @ _start_targets(response, family))[0])


def _start_targets(response: Response, family: GlmFamily) -> Floats:
    """A search starts from least squares on these. Half way to their mean, links are finite."""
    y = response.values
    links = np.nan_to_num(family.link((y + y.mean()) / 2), posinf=20, neginf=-20)
    return links - response.offset_at()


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
    # Once a mean has rounded to its limit, its row no longer pulls, and a step can look nil.
    is_informed = np.abs(r_inverse).max() < 1e6
    return r_inverse, bool(
        is_informed and (np.abs(changes) < _AT_MAXIMUM * (1 + np.abs(linear))).all()
    )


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


def separation(family: GlmFamily, terms: Sequence[str] = ()) -> NotEstimable:
    subject = f"{listing(terms)} can" if terms else "the predictors can"
    reason = f"{subject} tell {family.separable} apart exactly (separation), so no fit exists"
    return NotEstimable(reason, SEPARATION_HINT)
