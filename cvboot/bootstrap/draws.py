"""A batch of resamples, as the number of times that each holds each row or group."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.splits.units import Units

# BLAS takes so few columns faster one at a time. Unlike @, dot frees the interpreter lock even
# where the result is small.
_MOST_SEPARATE_COLUMNS = 3


@dataclass(frozen=True)
class Blocks:
    """Each resample's runs of rows. One that wraps around stops past the last row."""

    starts: Ints
    stops: Ints
    weight: float = 1.0


@dataclass(frozen=True)
class Draw:
    units: Units
    # (resamples, units)
    counts: Ints
    blocks: Blocks | None = None

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, which: slice | Ints) -> "Draw":
        blocks = self.blocks
        if blocks:
            blocks = replace(blocks, starts=blocks.starts[which], stops=blocks.stops[which])
        return Draw(self.units, self.counts[which], blocks)

    @property
    def has_independent_rows(self) -> bool:
        return self.blocks is None and self.units.groups is None

    @cached_property
    def weights(self) -> Floats:
        return self.counts.astype(np.float64)

    @property
    def row_counts(self) -> Ints:
        return self.units.to_rows(self.counts)

    def totals(self, per_unit: Floats) -> Floats:
        """(units, k) to (resamples, k): the sums over each resample."""
        if per_unit.shape[1] > _MOST_SEPARATE_COLUMNS:
            return np.asarray(np.dot(self.weights, per_unit))
        return np.column_stack([np.dot(self.weights, column) for column in per_unit.T])

    def parts(self, per_unit: Floats) -> tuple[Floats, Floats]:
        """Sums over the independent parts of each resample, and how often each part is in it.

        `per_unit` is (resamples or 1, units, k), and the sums are (resamples or 1, parts, k).
        """
        if self.blocks is None:
            return per_unit, self.weights
        n, running = per_unit.shape[1], np.cumsum(per_unit, axis=1)
        samples = np.arange(len(per_unit))[:, None]

        def before(row: Ints) -> Floats:
            laps, last = np.divmod(row - 1, n)
            return np.asarray(running[samples, last] + laps[..., None] * running[:, -1:])

        weights = np.full(self.blocks.starts.shape, self.blocks.weight)
        return before(self.blocks.stops) - before(self.blocks.starts), weights


@dataclass(frozen=True)
class LeftOut(Draw):
    """Jackknife samples. `counts` only names the unit that each lacks, so that n of them fit."""

    def __getitem__(self, which: slice | Ints) -> Draw:
        return Draw(self.units, (np.arange(len(self.units)) != self.counts[which, None]).view("u1"))

    def totals(self, per_unit: Floats) -> Floats:
        return np.asarray(per_unit.sum(axis=0) - per_unit[self.counts])


def whole_sample(units: Units, blocks: Blocks | None = None) -> Draw:
    return Draw(units, np.ones((1, len(units)), np.uint8), blocks)


def per_unit(units: Units, values: Floats) -> Floats:
    """Sum (..., rows, k) over the rows of each unit."""
    if units.groups is None:
        return values
    order, starts = units.by_group
    return np.asarray(np.add.reduceat(values.take(order, axis=-2), starts, axis=-2))
