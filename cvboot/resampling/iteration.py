"""Resamples of many rows, solved by products with Q in place of a Gram matrix each.

With counts C, the coefficients of Q move by the δ at which the score QᵀC e(δ) is zero. The
information is near the identity, so δ ← δ + QᵀC e(δ) gains a factor of about √(n/p) at each step,
for O(np) where a Gram matrix costs O(np²).

Only heavy units, those of high leverage, can take the information far from the identity or make it
singular. With any of those, a step is M⁻¹QᵀC e(δ), where M has them as often as they are drawn and
the others once.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints, Rows
from cvboot.formula.response import Response
from cvboot.models import tolerances
from cvboot.models.families import GlmFamily
from cvboot.models.linalg import GramSolution, solve_grams
from cvboot.resampling import sandwiches
from cvboot.resampling.counts import Counts
from cvboot.resampling.draws import RowDraw
from cvboot.resampling.estimators import NO_INVERSE, Estimator, Solutions
from cvboot.resampling.products import Products
from cvboot.resampling.row_estimators import LeastSquaresOnRows, RowEstimator
from cvboot.splits.units import Units

# With fewer rows, or for least squares fewer columns, Gram matrices cost as little.
_FEWEST_ROWS = 5_000
_FEWEST_COLUMNS = 20
# Resamples times rows times columns. Up to here, exact replicates take a few seconds at most.
_LEAST_WORK = 2 * 10**8
_MOST_HEAVY_SHARE = 0.25
_MOST_STEPS = 20
# An iteration whose steps shrink more slowly than this is given up.
_SLOWEST_RATE = 0.8
_CACHED_VALUES = 2**17


def iterated(direct: RowEstimator, resamples: int) -> Estimator[RowDraw]:
    """For resamples of independent units that need no SEs: `direct`, unless that is slow."""
    regression, units = direct.regression, direct.units
    if regression.levels or resamples * units.n_rows * regression.width < _LEAST_WORK:
        return direct
    if regression.spec.refit or units.n_rows < _FEWEST_ROWS or units.copies is not None:
        return direct
    is_narrow = regression.width * len(units) < _FEWEST_COLUMNS * units.n_rows
    if isinstance(direct, LeastSquaresOnRows) and is_narrow and direct.products.has_table:
        return direct
    heavy, leverage = _heavy_rows(regression.whitened[0], units)
    if leverage > tolerances.LIGHT_LEVERAGE:
        return direct
    estimator = Iteration(regression, units, False, direct=direct, heavy=heavy, leverage=leverage)
    return estimator if estimator.suits_single_precision else direct


@dataclass(frozen=True, kw_only=True)
class Iteration(Estimator[RowDraw]):
    """The `direct` estimator takes the resamples that do not settle."""

    direct: RowEstimator
    # The rows of the heavy units, and the largest leverage among the others.
    heavy: Ints
    leverage: float

    def resampled(self, draw: RowDraw) -> tuple[Response, Rows]:
        return self.direct.resampled(draw)

    def standard_errors(self, draw: RowDraw, solutions: Solutions) -> Floats:
        """They need each resample's Gram matrix."""
        exact = replace(self.direct, gives_se=True)
        return exact.standard_errors(draw, exact.shortcut(draw))

    def at_once(self, draw: RowDraw) -> int:
        return 2**22 // self.regression.width**2 if len(self.heavy) else len(draw)

    def shortcut(self, draw: RowDraw) -> Solutions:
        counts = draw.counts if draw.counts.itemsize == 1 else draw.counts.astype(np.float32)
        if self.units.groups is not None:
            counts = counts.take(self.units.groups.codes, axis=1)
        is_known, inverse = np.ones((len(draw), len(self.regression.targets)), bool), None
        if len(self.heavy):
            # One that is not ok determines nothing, and is left to the direct estimator.
            information = self._information(draw, counts)
            is_known, inverse = (
                information.determines(self.regression.q_targets),
                information.inverse,
            )
        delta_beta, is_settled = self._iterate(counts, inverse)
        solutions = Solutions(delta_beta, NO_INVERSE, is_known, np.zeros(len(draw), bool))
        left = np.flatnonzero(~is_settled | ~is_known.any(axis=1))
        for span in parallel.spans(len(left), self.direct.at_once(draw)) if len(left) else ():
            solutions.replace(left[span], self.direct.shortcut(draw[left[span]]))
        return solutions

    def _iterate(self, counts: Counts, inverse: Floats | None) -> tuple[Floats, Bools]:
        """(resamples, width) δ, and whether each has settled, given any M⁻¹."""
        delta_beta = np.zeros((len(counts), self.regression.width))
        is_settled, active = np.zeros(len(counts), bool), np.arange(len(counts))
        last_sizes = np.full(len(counts), np.nan)
        for _ in range(_MOST_STEPS):
            step = self._scores(counts, delta_beta[active])
            if inverse is not None:
                step = (inverse @ step[..., None])[..., 0]
            delta_beta[active] += step
            sizes = np.abs(step @ self._targets_over_se.T).max(axis=1, initial=0)
            # The steps to come are a geometric series. One short step may be luck, but the
            # information's own scatter about M is at most the root of the leverage.
            rates = np.maximum(sizes / last_sizes, np.sqrt(self.leverage))
            to_come = sizes / (1 / np.fmin(rates, _SLOWEST_RATE) - 1)
            is_settled[active] = to_come < tolerances.REPLICATE
            goes_on = ~is_settled[active] & ~(rates > _SLOWEST_RATE) & np.isfinite(sizes)
            if not goes_on.any():
                break
            active, last_sizes = active[goes_on], sizes[goes_on]
            if not goes_on.all():
                counts, inverse = counts[goes_on], None if inverse is None else inverse[goes_on]
        return delta_beta, is_settled

    def _scores(self, counts: Counts, delta_beta: Floats) -> Floats:
        """(resamples, width): QᵀC e(δ). Products are in single precision, at twice the speed."""
        scores, moves = np.zeros_like(delta_beta), (delta_beta / self._noise).astype(np.float32)
        has_moved = moves.any()
        for span in parallel.spans(self.units.n_rows, _CACHED_VALUES // len(counts)):
            q = self._q[span]
            residuals = self._residuals_after(moves @ q.T, span) if has_moved else self._e[span]
            scores += np.multiply(residuals, counts[:, span], dtype=np.float32) @ q
        return scores * self._noise

    def _residuals_after(self, changes: Floats, span: slice) -> Floats:
        """(resamples, rows), given those of the linear predictor. Both are over the noise."""
        regression, family = self.regression, self.regression.fit.family
        if not isinstance(family, GlmFamily):
            return np.subtract(self._e[span], changes, out=changes)
        linear = regression.linear[span] + self._noise * changes
        scores, _ = family.score_and_information(regression.response.values[span], linear)
        return scores * (regression.weights[span] / self._noise)

    def _information(self, draw: RowDraw, counts: Counts) -> GramSolution:
        """M, ready to be inverted."""
        grams = self._of_heavy.grams(counts[:, self.heavy].astype(np.float64)) + self._of_light
        nothing = np.zeros(grams.shape[:2])
        if isinstance(self.direct, LeastSquaresOnRows):
            return self.direct.solve(draw, grams, nothing)
        return solve_grams(grams, nothing, tolerances.RESAMPLE)

    @cached_property
    def _of_heavy(self) -> Products:
        return Products(self.regression.whitened[0][self.heavy], Units(len(self.heavy)))

    @cached_property
    def _of_light(self) -> Floats:
        return _gram_without(self.regression.whitened[0], self.heavy)

    @cached_property
    def _q(self) -> Floats:
        return self.regression.q.astype(np.float32)

    @cached_property
    def _e(self) -> Floats:
        return (self.regression.residuals / self._noise).astype(np.float32)

    @cached_property
    def _noise(self) -> float:
        """The size of the residuals, which brings any units within single precision's range."""
        return float(np.sqrt(np.mean(np.square(self.regression.whitened[1])))) or 1.0

    @cached_property
    def _targets_over_se(self) -> Floats:
        """(targets, width): each c over its sandwich SE, leaving out any that is zero."""
        regression = self.regression
        targets = regression.q_targets[regression.q_targets.any(axis=1)]
        scores = regression.q * regression.residuals[:, None]
        se = sandwiches.standard_errors(targets, np.eye(regression.width)[None], scores.T @ scores)
        with np.errstate(all="ignore"):
            return np.asarray(targets / se.T)

    @property
    def suits_single_precision(self) -> bool:
        """Whether no target is so much surer than the rest that their rounding would blur it."""
        sureness = self._noise * np.linalg.norm(self._targets_over_se, axis=1)
        return bool((sureness * tolerances.SINGLE_PRECISION < tolerances.REPLICATE).all())


def _heavy_rows(q: Floats, units: Units) -> tuple[Ints, float]:
    """Rows to set apart, and the largest leverage among the rest when those are on their own.

    That is light, unless it would take too many rows to make it so.
    """
    heavy, leverages = np.arange(0), _leverages(q, units)
    while leverages.max() > tolerances.LIGHT_LEVERAGE:
        # Without a margin, each round would lift a few more over the line.
        heavy = np.union1d(heavy, np.flatnonzero(leverages > 0.7 * tolerances.LIGHT_LEVERAGE))
        if len(heavy) > _MOST_HEAVY_SHARE * len(q):
            break
        values, vectors = np.linalg.eigh(_gram_without(q, heavy))
        whitening = vectors / np.sqrt(np.maximum(values, tolerances.ITERATION))
        leverages = _leverages(q @ whitening, units)
        leverages[heavy] = 0
    return heavy, float(leverages.max())


def _leverages(q: Floats, units: Units) -> Floats:
    """(rows,): that of each row's unit, which is the largest eigenvalue of Q_gᵀQ_g."""
    if units.groups is None:
        return np.asarray(np.vecdot(q, q))
    leverages = np.empty(len(q))

    def of_batch(rows: Ints) -> None:
        leverages[rows] = np.linalg.svdvals(q[rows])[:, :1] ** 2

    parallel.for_each(of_batch, list(units.batches(2**19 // q.shape[1])))
    return leverages


def _gram_without(q: Floats, rows: Ints) -> Floats:
    """Summed afresh, as a difference from the identity would not be exactly singular."""
    others = np.delete(q, rows, axis=0)
    return others.T @ others
