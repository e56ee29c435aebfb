"""A regression's replicates when rows, groups or blocks are resampled."""

from typing import TypeGuard

import numpy as np

from cvboot.arrays import Bools, Floats
from cvboot.bootstrap import newton
from cvboot.bootstrap.draws import Blocks, Draw, UnitValues, per_unit
from cvboot.bootstrap.products import Products
from cvboot.bootstrap.regression import Regression, meat_of, residuals_of, row_meat, sandwich
from cvboot.bootstrap.results import Replicates
from cvboot.formula.learned import NotEstimable
from cvboot.models import glm, least_squares
from cvboot.models.curve import EVERY_ROW
from cvboot.models.triangle import is_estimable, is_near_singular, r_factor, rank_of
from cvboot.settings import Family
from cvboot.splits.units import Units

_LEAST_EIGENVALUE = 1e-8
# A level in more units than this is lost from fewer than one resample in a billion.
_RARE_UNITS = 21


class CaseReplicator:
    def __init__(self, regression: Regression, units: Units, always_refits: bool) -> None:
        self.regression = regression
        self.refits, self.is_glm = always_refits, regression.fit.family is not Family.GAUSSIAN
        self.products = None if self.refits or self.is_glm else Products.if_small(regression, units)
        self.rare_levels = UnitValues(_rare_levels(regression, units))

    def at_once(self, draw: Draw) -> int:
        """How many of a draw's resamples to take together, so that memory stays bounded."""
        n, p = self.regression.fit.n, self.regression.width
        if self._sums_long_blocks(draw):
            return 2**20 // (p * p * (p + draw.count))
        if self.products is None or isinstance(draw, Blocks):
            return 2**19 // (n * p)
        return 2**21 // max(p * p, 0 if draw.has_independent_rows else len(draw.units) * p)

    def _sums_long_blocks(self, draw: Draw) -> TypeGuard[Blocks]:
        if self.products is None or not isinstance(draw, Blocks):
            return False
        return draw.are_long(len(self.products.left))

    def __call__(self, draw: Draw, wants_errors: bool) -> Replicates:
        shifts, errors = np.full((2, len(draw), len(self.regression.targets)), np.nan)
        unsure, reason = np.ones(len(draw), bool), None
        with np.errstate(all="ignore"):
            if self.is_glm and not self.refits:
                unsure, reason = self._by_newton(draw, shifts, errors if wants_errors else None)
            elif not self.refits:
                unsure = self._by_shortcut(draw, shifts, errors if wants_errors else None)
            for at in np.flatnonzero(unsure).tolist():
                try:
                    shifts[at], errors[at] = self._refit(draw[at : at + 1], wants_errors)
                except NotEstimable as failure:
                    reason = failure.reason
        if self.is_glm:
            errors[:, self.regression.width :] = np.nan
        return Replicates(self.regression.values(shifts), errors if wants_errors else None, reason)

    def _by_shortcut(self, draw: Draw, shifts: Floats, errors: Floats | None) -> Bools:
        regression = self.regression
        grams = self.products.grams(draw) if self.products else self._grams_from_rows(draw)
        inverse, is_known, unsure = self._invert(draw, grams[..., :-1])
        moved = np.einsum("bij,bj->bi", inverse, grams[..., -1])
        shifts[:] = np.where(is_known, moved @ regression.q_targets.T, np.nan)
        if errors is not None:
            errors[:] = sandwich(regression.q_targets, inverse, self._meat(draw, moved, inverse))
        return unsure

    def _by_newton(
        self, draw: Draw, shifts: Floats, errors: Floats | None
    ) -> tuple[Bools, str | None]:
        regression, best = self.regression, newton.maximise(self.regression, draw)
        shifts[best.found] = best.moved[best.found] @ regression.q_targets.T
        if errors is not None:
            fitted = newton.predictive_at(regression, best.moved)
            residuals = regression.fit.basis.design.response - fitted.mean
            meat = row_meat(draw, regression.q, residuals, best.inverse, fitted.sd**2)
            errors[:] = sandwich(regression.q_targets, best.inverse, meat)
        reason = glm.separation(regression.fit.family).reason if best.separated.any() else None
        return ~best.found & ~best.separated, reason

    def _grams_from_rows(self, draw: Draw) -> Floats:
        grams = []
        for counts in draw.row_counts:
            drawn = np.flatnonzero(counts)
            root = np.sqrt(counts[drawn], dtype=np.float64)
            q = self.regression.q.take(drawn, axis=0)
            q *= root[:, None]
            grams.append(np.column_stack([q.T @ q, (self.regression.residuals[drawn] * root) @ q]))
        return np.array(grams)

    def _invert(self, draw: Draw, grams: Floats) -> tuple[Floats, Bools, Bools]:
        """Inverses, the targets that each resample determines, and the resamples to refit.

        A singular resample is still sure if lost categories account for all that it lacks.
        """
        identity = np.eye(grams.shape[1])
        unsure = is_near_singular(grams, _LEAST_EIGENVALUE)
        inverse = np.linalg.inv(np.where(unsure[:, None, None], identity, grams))
        is_known = np.repeat(~unsure[:, None], len(self.regression.targets), axis=1)
        if unsure.any() and self.rare_levels.values.size:
            at = np.flatnonzero(unsure)
            lost = (draw.totals(self.rare_levels)[at] == 0).sum(axis=1)
            values, vectors = np.linalg.eigh(grams[at])
            is_null = values < _LEAST_EIGENVALUE
            is_clear = np.abs(values * is_null).max(axis=1) < 1e-13
            unsure[at] = ~is_clear | (is_null.sum(axis=1) != lost)
            inverse[at] = (vectors * np.where(is_null, 0, 1 / values)[:, None]) @ vectors.mT
            null = vectors * is_null[:, None]
            is_known[at] = is_estimable(self.regression.q_targets, null) & ~unsure[at, None]
        return inverse, is_known, unsure

    def _meat(self, draw: Draw, moved: Floats, inverse: Floats) -> Floats:
        products, q = self.products, self.regression.q
        if products and self._sums_long_blocks(draw):
            return products.block_meat(draw, moved)
        if products is None or isinstance(draw, Blocks):
            return row_meat(draw, q, self.regression.residuals - moved @ q.T, inverse, np.ones(1))
        if draw.has_independent_rows:
            return products.hc3_meat(draw, moved, inverse)
        return meat_of(products.unit_scores - products.moved_scores(moved), draw.weights)

    def _refit(self, draw: Draw, wants_errors: bool) -> tuple[Floats, Floats]:
        fit, targets = self.regression.fit, self.regression.targets
        rows = np.repeat(np.arange(fit.n), draw.row_counts[0])
        if not len(rows):
            raise NotEstimable("they hold only holes")
        drawn = fit.basis.block(rows)
        r = r_factor(drawn.T)
        rank = rank_of(r[:, :-1], len(rows))
        if fit.family is Family.GAUSSIAN:
            solved, _, root = least_squares.solve(r[:, rank.kept], r[:, -1])
        else:
            solved, _, root = glm.solve(
                drawn[rank.kept].T, fit.basis.design.response[rows], fit.family
            )
        coefficients, inverse = np.zeros(len(r.T) - 1), np.zeros((1, *2 * [len(r.T) - 1]))
        coefficients[rank.kept] = solved
        shifts = np.where(
            is_estimable(targets, rank.null), targets @ (coefficients - fit.coefficients), np.nan
        )
        if not wants_errors:
            return shifts, shifts * np.nan
        inverse[0][np.ix_(rank.kept, rank.kept)] = root @ root.T
        block = fit.basis.block(EVERY_ROW)
        residuals, variances = residuals_of(fit, block, coefficients)
        meat = row_meat(draw, block[:-1].T, residuals[None], inverse, variances)
        return shifts, sandwich(targets, inverse, meat)[0]


def _rare_levels(regression: Regression, units: Units) -> Floats:
    """(units, levels): the rows that each unit has of each level that a resample may lose."""
    indicators = [np.zeros((len(units), 0))]
    for labels in regression.fit.basis.design.categories.values():
        pairs = np.unique(labels.codes * len(units) + units.of_rows(np.arange(len(labels))))
        rare = np.flatnonzero(np.bincount(pairs // len(units)) <= _RARE_UNITS)
        indicators.append(per_unit(units, (labels.codes[:, None] == rare).astype(np.float64)))
    return np.hstack(indicators)
