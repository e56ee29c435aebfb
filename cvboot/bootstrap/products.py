"""Pairwise products of [Q e], summed by unit: one matrix product gives a batch of Gram matrices."""

from functools import cached_property

import numpy as np

from cvboot import parallel
from cvboot.arrays import Floats
from cvboot.bootstrap.draws import Blocks, Draw, UnitValues, per_unit
from cvboot.bootstrap.regression import LEAST_REST, Regression, meat_of
from cvboot.splits.units import Units

_MOST_BYTES = 2**28
_CACHED_VALUES = 2**16


class Products:
    def __init__(self, regression: Regression, units: Units) -> None:
        self.width = p = regression.width
        self.rows = np.column_stack([regression.q, regression.residuals])
        # Products within Q come first, then those with e.
        self.right, self.left = (index[:-1] for index in np.tril_indices(p + 1))
        self.within_q = p * (p + 1) // 2
        self.position = np.zeros((p + 1, p + 1), np.intp)
        self.position[self.left, self.right] = self.position[self.right, self.left] = np.arange(
            len(self.left)
        )
        self.sums = np.empty((len(units), len(self.left)))
        for span in parallel.spans(len(self.left), 2**22 // len(self.rows)):
            by_row = self.rows[:, self.left[span]] * self.rows[:, self.right[span]]
            self.sums[:, span] = per_unit(units, by_row)
        self._values = UnitValues(self.sums)

    @classmethod
    def if_small(cls, regression: Regression, units: Units) -> "Products | None":
        size = 4 * len(units) * (regression.width + 2) ** 2
        return cls(regression, units) if size <= _MOST_BYTES else None

    def grams(self, draw: Draw) -> Floats:
        """(resamples, width, width + 1): Qᵀ [Q e] of each resample."""
        return draw.totals(self._values)[:, self.position[:-1]]

    @cached_property
    def _by_unit(self) -> Floats:
        return self.sums[:, self.position[:-1]]

    @property
    def unit_scores(self) -> Floats:
        """(units, width): Qᵀe within each unit."""
        return self.sums[:, self.within_q :]

    def moved_scores(self, shifts: Floats) -> Floats:
        """(resamples, units, width): how much each unit's Qᵀe falls as the coefficients shift."""
        moved = shifts @ self._by_unit[..., :-1].reshape(-1, self.width).T
        return np.asarray(moved.reshape(len(shifts), -1, self.width))

    def block_meat(self, draw: Blocks, shifts: Floats) -> Floats:
        """Each block's Qᵀe at the shifted coefficients is linear in its sums of products."""
        sums, weights = draw.parts(self._values)
        to_scores = np.zeros((len(shifts), len(self.left), self.width))
        to_residuals = np.column_stack([-shifts, np.ones(len(shifts))])
        to_scores[:, self.position[:-1], np.arange(self.width)[:, None]] = to_residuals[:, None]
        return meat_of(sums @ to_scores, weights)

    def hc3_meat(self, draw: Draw, shifts: Floats, inverse: Floats) -> Floats:
        """Leverages and the meat are each one product too, taken in blocks that stay in cache."""
        left, right = self.left[: self.within_q], self.right[: self.within_q]
        minus_inverse = inverse[:, left, right] * np.where(left == right, -1, -2)
        to_residuals = np.column_stack([-shifts, np.ones(len(shifts))])
        meat = np.zeros((len(shifts), self.within_q))
        for span in parallel.spans(len(self.rows), max(64, _CACHED_VALUES // len(shifts))):
            products = self.sums[span, : self.within_q]
            rest = minus_inverse @ products.T
            rest += 1
            inflated = to_residuals @ self.rows[span].T
            inflated /= np.maximum(rest, LEAST_REST, out=rest)
            inflated *= inflated
            inflated *= draw.weights[:, span]
            meat += inflated @ products
        return meat[:, self.position[:-1, :-1]]
