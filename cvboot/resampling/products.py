"""Weighted sums of q qᵀ, for a batch of weightings at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvboot import parallel
from cvboot.arrays import EVERY_ROW, Floats, Ints
from cvboot.resampling.draws import RowDraw, UnitValues
from cvboot.splits.units import Units

_MOST_TABLE_BYTES = 2**28
_CACHED_VALUES = 2**16


@dataclass(frozen=True)
class Products:
    """With a table of each unit's pairwise products, one matrix product serves a whole batch.

    A design too wide for that goes through its rows once for each weighting.
    """

    # (rows, p)
    q: Floats
    units: Units

    @property
    def width(self) -> int:
        return int(self.q.shape[1])

    @cached_property
    def _pairs(self) -> tuple[Ints, Ints]:
        left, right = np.tril_indices(self.width)
        return left, right

    @cached_property
    def _position(self) -> Ints:
        """(p, p): the table's column for each pair."""
        left, right = self._pairs
        position = np.empty((self.width, self.width), np.intp)
        position[left, right] = position[right, left] = np.arange(len(left))
        return position

    @property
    def has_table(self) -> bool:
        return 8 * len(self.units) * len(self._pairs[0]) <= _MOST_TABLE_BYTES

    @cached_property
    def table(self) -> UnitValues | None:
        """(units, p(p + 1)/2), if that is small."""
        if not self.has_table:
            return None
        left, right = self._pairs
        sums = np.empty((len(self.units), len(left)))
        if self.units.groups is None:
            for span in parallel.spans(len(sums), _CACHED_VALUES // len(left)):
                sums[span] = self.q[span].take(left, axis=1) * self.q[span].take(right, axis=1)
            return UnitValues(sums)
        for rows in self.units.batches(2**21 // self.width**2):
            own = self.q[rows]
            sums[self.units.of_rows(rows[:, 0])] = (own.mT @ own)[:, left, right]
        return UnitValues(sums)

    def grams_of(self, draw: RowDraw) -> Floats:
        """(resamples, p, p): QᵀQ of each resample."""
        if self.table is None:
            return self._grams_from_rows(draw.row_counts.astype(np.float64), EVERY_ROW)
        return draw.totals(self.table).take(self._position, axis=1)

    def times(self, sums: Floats, vectors: Floats) -> Floats:
        """(resamples, parts, p): G v, for each G in (resamples or 1, parts, pairs) `sums`."""
        if len(sums) == 1:
            stacked = sums[0][:, self._position].reshape(-1, self.width)
            return np.asarray((vectors @ stacked.T).reshape(len(vectors), -1, self.width))
        selector = np.zeros((len(vectors), sums.shape[-1], self.width))
        selector[:, self._position, np.arange(self.width)[:, None]] = vectors[:, None]
        return sums @ selector

    # The rest are for units that are rows.

    def spans(self, weightings: int) -> list[slice]:
        """Runs of rows whose values for so many weightings stay in cache."""
        size = len(self.q) if self.table is None else max(64, _CACHED_VALUES // weightings)
        return parallel.spans(len(self.q), size)

    def grams(self, weights: Floats, span: slice = EVERY_ROW) -> Floats:
        """(weightings, p, p): Σ w q qᵀ over a span of rows, for (weightings, rows) `weights`."""
        if self.table is None:
            return self._grams_from_rows(weights, span)
        return (weights @ self.table.values[span]).take(self._position, axis=1)

    def leverages(self, inverse: Floats, span: slice) -> Floats:
        """(matrices, rows): qᵀ A q over a span of rows, for A in (matrices, p, p) `inverse`."""
        if self.table is None:
            return np.asarray(np.einsum("bip,ip->bi", self.q[span] @ inverse, self.q[span]))
        left, right = self._pairs
        return np.asarray(
            (inverse[:, left, right] * np.where(left == right, 1, 2)) @ self.table.values[span].T
        )

    def _grams_from_rows(self, weights: Floats, span: slice) -> Floats:
        grams = np.empty((len(weights), self.width, self.width))
        for gram, own in zip(grams, weights, strict=True):
            # A third of the rows are not drawn, and a wide design is worth copying to skip them.
            drawn = np.flatnonzero(own)
            rows = self.q[span].take(drawn, axis=0)
            rows *= np.sqrt(own[drawn, None])
            gram[:] = rows.T @ rows
        return grams
