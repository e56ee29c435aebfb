"""Whether a formula's coefficients differ between DATA and the test file: a score test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from cvboot import parallel
from cvboot.arrays import EVERY_ROW, Bools, Floats, Ints, Rows
from cvboot.errors import NotEstimable, attempt
from cvboot.formula.basis import learn_basis, pieces
from cvboot.formula.design import Design
from cvboot.models import linalg, tolerances
from cvboot.models.families import Family, GlmFamily
from cvboot.models.fit import Fit
from cvboot.models.r_factor import RFactor, factorise
from cvboot.models.spec import ModelSpec
from cvboot.validation.results import Shift
from cvboot.validation.two_samples import least_of

_MOST_NAMED = 3
# A GLM is fitted to a sample of each file. The score is blind to that fit's error, to first order.
_MOST_GLM_ROWS = 50_000
# A direction with less than this share of its information in one file cannot be compared.
_LEAST_SHARE = 1e-8


def compare_coefficients(
    design: Design, family: Family, in_test: Bools, groups: Ints | None, rng: Generator
) -> tuple[float, list[Shift]]:
    """The p-value, and the coefficients that moved most clearly.

    Every column is fitted, with no penalty: shrinking or choosing on DATA alone would itself set
    the files apart. Raises `NotEstimable` where there is no such fit.
    """
    if 2 * design.width > len(design):
        raise NotEstimable("there are too few rows for so many coefficients")
    basis = learn_basis(design, EVERY_ROW)
    sides = [np.flatnonzero(~in_test), np.flatnonzero(in_test)]
    takes_all = family.is_least_squares or design.absorbed
    fitted = sides if takes_all else [_sample(rows, rng) for rows in sides]
    factors = [factorise(basis, rows) for rows in fitted]
    rows, r = np.concatenate(fitted), linalg.qr_r(np.vstack([each.r for each in factors]))
    joint = _fit(RFactor(basis, rows, len(rows), r), family)
    if family.is_least_squares and not joint.rss:
        return 1.0, []
    score = _Score.of(joint, sides, groups)
    p_values = score.p_of_each(joint)
    of_columns = (at for at in design.in_formula_order if at < design.width)
    listed = [at for at in of_columns if not math.isnan(p_values[at])]
    if design.absorbed:
        factors = [factorise(basis.trained_on(rows), rows) for rows in sides]
    before, after = (_plain_coefficients(factor, family) for factor in factors)
    shifts = [
        Shift(design.columns[at].name, before[at], after[at], min(1.0, p_values[at] * len(listed)))
        for at in sorted(listed, key=p_values.__getitem__)[:_MOST_NAMED]
    ]
    of_levels = _p_of_levels(joint, sides) if design.absorbed and groups is None else math.nan
    return least_of([score.p_value(), of_levels]), shifts


def _p_of_levels(fit: Fit, sides: Sequence[Ints]) -> float:
    """The same test for each absorbed level's constant, summed over those in both files.

    As for the columns, the statistic is the lesser of two: with each file's own noise, and pooled.
    """
    from scipy.special import chdtrc

    absorbed = fit.basis.design.absorbed
    assert absorbed is not None
    # For each file and level: the information, the score, and the score's squares.
    sums = np.zeros((2, 3, absorbed.n_levels))
    for own, rows in zip(sums, sides, strict=True):
        for piece in pieces(rows, fit.basis):
            _, residuals, roots = _working_rows(fit, piece)
            scores, room = roots * residuals, _room(_level_leverages(fit, piece, roots))
            for total, values in zip(own, (roots**2, scores, scores**2 / room), strict=True):
                np.add.at(total, absorbed.codes[piece], values)
    is_shared = (sums[:, 0] > 0).all(axis=0) & (sums[:, 2].sum(axis=0) > 0)
    (old_weights, _, old_squares), (weights, scores, squares) = sums[..., is_shared]
    shares = weights / (old_weights + weights)
    apart = (1 - shares) ** 2 * squares + shares**2 * old_squares
    pooled = shares * (1 - shares) * (squares + old_squares)
    statistic = min(np.sum(scores**2 / apart), np.sum(scores**2 / pooled))
    return float(chdtrc(len(scores), statistic)) if len(scores) else math.nan


def _sample(rows: Ints, rng: Generator) -> Ints:
    if len(rows) <= _MOST_GLM_ROWS:
        return rows
    return np.sort(rng.choice(rows, _MOST_GLM_ROWS, replace=False))


def _fit(factor: RFactor, family: Family) -> Fit:
    return ModelSpec(family).fit_columns(factor, np.arange(factor.basis.design.width), False)


def _plain_coefficients(factor: RFactor, family: Family) -> Floats:
    fit = attempt(_fit, factor, family)
    if isinstance(fit, NotEstimable):
        return np.full(factor.basis.design.width, np.nan)
    return fit.plain_coefficients()


def _working_rows(fit: Fit, rows: Rows) -> tuple[Floats, Floats, Floats]:
    """√W·X, (columns, rows), the Pearson residuals, and √W. All are 0 without a prediction."""
    x, response = fit.basis.predict_block(rows), fit.basis.response[rows]
    linear = fit.coefficients @ x + fit.constant + fit.basis.offset_at(rows)
    if isinstance(fit.family, GlmFamily):
        scores, information = fit.family.score_and_information(response.values, linear)
    else:
        scores, information = response.values - linear, np.ones(len(linear))
    root = np.sqrt(response.weighted(information))
    if fit.null.size:
        root[~fit.determines(x.T)] = 0
    if fit.basis.design.absorbed:
        # A level with one outcome has no means.
        x, root = np.nan_to_num(x), np.where(np.isnan(linear), 0, root)
    return x[fit.columns] * root, np.where(root > 0, response.weighted(scores) / root, 0), root


def _level_leverages(fit: Fit, rows: Rows, roots: Floats) -> Floats:
    return np.nan_to_num(fit.basis.level_leverages(rows)) * roots**2


def _room(leverages: Floats) -> Floats:
    """A residual's variance is only 1 - h of its error's."""
    return np.maximum(1 - leverages, tolerances.ONE_MINUS_H)


@dataclass(frozen=True)
class _Score:
    """In the basis Q = √W·X·`directions`, whose Gram matrix is I, and diag(λ) on the test rows.

    Let D be Q on the test rows and 0 elsewhere. Less its projection on Q, it is Q(1 - λ) on the
    test rows and -Qλ on the others. S, (rows, k), has the rows Dᵢeᵢ, summed by group.
    """

    # (columns, any), and each one's λ.
    directions: Floats
    shares: Floats
    # Sᵀ1 and SᵀS, for the k directions that both files determine.
    total: Floats
    covariance: Floats
    # The mean square of the Pearson residuals.
    dispersion: float

    @classmethod
    def of(cls, fit: Fit, sides: Sequence[Ints], groups: Ints | None) -> "_Score":
        directions, shares = _directions(fit, sides)
        is_shared = _is_shared(shares)
        width = int(is_shared.sum())
        total, covariance = np.zeros(width), np.zeros((width, width))
        squares, count = 0.0, -fit.rank
        by_group = np.zeros((width, 0 if groups is None else groups.max() + 1))
        for rows, factors in zip(sides, (-shares, 1 - shares), strict=True):
            for piece in pieces(rows, fit.basis):
                x, residuals, roots = _working_rows(fit, piece)
                q = directions.T @ x
                scores = q[is_shared] * factors[is_shared, None]
                total += scores @ residuals
                squares += float(residuals @ residuals)
                leverages = np.vecdot(q.T, q.T) + _level_leverages(fit, piece, roots)
                count += int(np.count_nonzero(leverages))
                scores *= residuals / np.sqrt(_room(leverages))
                if groups is None:
                    covariance += scores @ scores.T
                else:
                    for sums, column in zip(by_group, scores, strict=True):
                        np.add.at(sums, groups[piece], column)
        covariance += by_group @ by_group.T
        return cls(directions, shares, total, covariance, squares / max(count, 1))

    def p_value(self) -> float:
        """Of 1ᵀS(SᵀS)⁺Sᵀ1, as chi-square on the rank of S.

        SᵀS is too small where the smaller file happens to lack the tail of skewed noise. So the
        statistic is at most Chow's, which pools the noise: it has φ·diag(λ(1 - λ)) for SᵀS.
        """
        from scipy.special import chdtrc

        shares = self.shares[_is_shared(self.shares)]
        scale = np.sqrt(shares * (1 - shares))
        values, vectors = np.linalg.eigh(self.covariance / np.outer(scale, scale))
        is_kept = values > tolerances.ITERATION * values.max(initial=0)
        if not is_kept.any():
            return math.nan
        squares = np.square((self.total / scale) @ vectors[:, is_kept])
        statistic = min(np.sum(squares / values[is_kept]), squares.sum() / self.dispersion)
        return float(chdtrc(len(squares), statistic))

    def p_of_each(self, fit: Fit) -> Floats:
        """By column, for plain powers; NaN where one of the files does not determine it.

        Along a direction, the files' coefficients differ by Sᵀ1 / (λ(1 - λ)).
        """
        from scipy.special import ndtr

        is_shared, to_plain = _is_shared(self.shares), fit.basis.to_plain[: fit.basis.design.width]
        targets = to_plain[:, fit.columns] @ self.directions
        lost = np.square(targets[:, ~is_shared]).sum(axis=1) / np.square(targets).sum(axis=1)
        is_known = (lost < _LEAST_SHARE) & linalg.is_estimable(to_plain, fit.null)
        contrasts = targets[:, is_shared] / (self.shares * (1 - self.shares))[is_shared]
        se = np.sqrt(((contrasts @ self.covariance) * contrasts).sum(axis=1))
        return np.where(is_known, 2 * ndtr(-np.abs(contrasts @ self.total) / se), np.nan)


def _directions(fit: Fit, sides: Sequence[Ints]) -> tuple[Floats, Floats]:
    """The basis that makes both files' information diagonal, and the test file's share of each."""
    from scipy.linalg import eigh

    r_inverse = fit.r_inverse
    assert r_inverse is not None

    def gram(piece: Rows) -> Floats:
        q = r_inverse.T @ _working_rows(fit, piece)[0]
        return q @ q.T

    of_data, of_test = (sum(parallel.in_threads(gram, pieces(rows, fit.basis))) for rows in sides)
    shares, vectors = eigh(of_test, of_data + of_test, check_finite=False)
    return r_inverse @ vectors, shares


def _is_shared(shares: Floats) -> Bools:
    return (shares > _LEAST_SHARE) & (shares < 1 - _LEAST_SHARE)
