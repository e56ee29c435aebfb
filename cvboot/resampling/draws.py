"""A batch of resamples: how often each holds each row or group, or the new errors of its rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from cvboot import parallel
from cvboot.arrays import Floats, Ints, Rows
from cvboot.models.long_run import MOST_STEPS
from cvboot.resampling.counts import Counts, tally
from cvboot.splits.units import Units

_CACHED_VALUES = 2**18


@dataclass(frozen=True, eq=False)
class UnitValues:
    """(units, k) values that resamples add up."""

    values: Floats

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.values.sum(axis=0))

    @cached_property
    def after_ones(self) -> "UnitValues | None":
        """The other columns, if the first is all 1 and so only counts the units."""
        has_ones = self.values.shape[1] > 1 and (self.values[:, 0] == 1).all()
        return UnitValues(np.delete(self.values, 0, axis=1)) if has_ones else None

    @cached_property
    def running(self) -> Floats:
        """Sums of the rows before each, twice around, for blocks that wrap."""
        return running_sums(self.values)


def running_sums(values: Floats) -> Floats:
    once = np.cumsum(np.ascontiguousarray(values), axis=-2)
    last = once[..., -1:, :]
    return np.concatenate([np.zeros_like(last), once, once + last], axis=-2)


@dataclass(frozen=True)
class Draw(ABC):
    units: Units

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, which: Rows) -> Self: ...

    @property
    def has_independent_rows(self) -> bool:
        return self.units.groups is None


@dataclass(frozen=True)
class ErrorDraw(Draw):
    """Each resample keeps the rows, and adds new errors to their fitted values."""

    # (resamples, rows), or for a `SignDraw` (resamples, units).
    drawn: Floats

    def __len__(self) -> int:
        return len(self.drawn)

    def __getitem__(self, which: Rows) -> Self:
        return replace(self, drawn=self.drawn[which])

    @cached_property
    def errors(self) -> Floats:
        """(resamples, rows)"""
        return self.drawn


@dataclass(frozen=True)
class SignDraw(ErrorDraw):
    """Each row keeps its own residual, times what was drawn for its unit."""

    residuals: Floats

    @cached_property
    def errors(self) -> Floats:
        return self.units.to_rows(self.drawn) * self.residuals


class RowDraw(Draw):
    """Each resample holds each unit some number of times."""

    @property
    @abstractmethod
    def counts(self) -> Counts:
        """(resamples, units)"""

    @cached_property
    def weights(self) -> Floats:
        return self.counts.astype(np.float64)

    @property
    def row_counts(self) -> Counts:
        return self.units.to_rows(self.counts)

    def totals(self, per_unit: UnitValues) -> Floats:
        """(resamples, k): the sums over each resample."""
        values, totals = per_unit.values, np.zeros((len(self), per_unit.values.shape[1]))
        for span in parallel.spans(len(self.units), _CACHED_VALUES // len(self)):
            weights = self.counts[:, span].astype(np.float64)
            # Unlike @, dot frees the interpreter lock even where the result is small.
            if values.flags.c_contiguous:
                totals += np.dot(weights, values[span])
            else:
                # BLAS takes a few columns faster one at a time, if they are stored so.
                totals += np.transpose([np.dot(weights, column) for column in values[span].T])
        return totals

    def parts(self, per_unit: UnitValues) -> tuple[Floats, Floats]:
        """(resamples or 1, parts, k) sums over independent parts, and how often each is drawn."""
        return per_unit.values[None], self.weights

    def own_parts(self, per_unit: Floats) -> tuple[Floats, Floats]:
        """The same for (resamples, units, k) values, which differ between resamples."""
        return per_unit, self.weights


@dataclass(frozen=True)
class CountDraw(RowDraw):
    table: Counts
    # What each resample's counts add up to, if that is known.
    size: int | None = None

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, which: Rows) -> Self:
        return replace(self, table=self.table[which])

    @property
    def counts(self) -> Counts:
        return self.table

    def totals(self, per_unit: UnitValues) -> Floats:
        if self.size is None or per_unit.after_ones is None:
            return super().totals(per_unit)
        return np.insert(super().totals(per_unit.after_ones), 0, self.size, axis=1)


@dataclass(frozen=True)
class BlockDraw(RowDraw):
    """(resamples, blocks) runs of rows. One that wraps around stops past the last row.

    Its parts are the steps of the resampled series, in order: single rows, or runs in a long one.
    """

    starts: Ints
    stops: Ints

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: Rows) -> Self:
        return replace(self, starts=self.starts[which], stops=self.stops[which])

    @property
    def has_independent_rows(self) -> bool:
        return False

    @cached_property
    def counts(self) -> Ints:
        n = len(self.units)
        steps = tally(self.starts % n, n) - tally(self.stops % n, n)
        steps[:, 0] += (self.stops // n - self.starts // n).sum(axis=1)
        return np.asarray(np.cumsum(steps, axis=1, out=steps))

    @property
    def count(self) -> int:
        """Of blocks in each resample."""
        return len(self.starts.T)

    @property
    def n_parts(self) -> int:
        return min(len(self.units), MOST_STEPS)

    def has_cheap_sums(self, count: int, columns: int) -> bool:
        """Whether so many differences of running sums cost less than a pass over the rows."""
        return count * columns < 4 * len(self.units)

    def totals(self, per_unit: UnitValues) -> Floats:
        if not self.has_cheap_sums(self.count, per_unit.values.shape[1]):
            return super().totals(per_unit)
        return np.asarray(np.ones(self.count) @ self._sums_of(per_unit)[0])

    def parts(self, per_unit: UnitValues) -> tuple[Floats, Floats]:
        return self._parts(per_unit.running, 0, *self._sums_of(per_unit))

    def own_parts(self, per_unit: Floats) -> tuple[Floats, Floats]:
        running = running_sums(per_unit)
        firsts = np.arange(len(self))[:, None] * running.shape[1]
        running = running.reshape(-1, running.shape[2])
        return self._parts(running, firsts, *self._sums(running, firsts))

    def _sums_of(self, per_unit: UnitValues) -> tuple[Floats, Floats]:
        """Totals and parts share them, as looking them up is most of the cost of either."""
        known = self._known_sums
        if per_unit not in known:
            # A regression needs two at a time, and many statistics would fill the memory.
            if len(known) == 2:
                known.clear()
            known[per_unit] = self._sums(per_unit.running, 0)
        return known[per_unit]

    @cached_property
    def _known_sums(self) -> dict[UnitValues, tuple[Floats, Floats]]:
        return {}

    def _sums(self, running: Floats, firsts: Ints | int) -> tuple[Floats, Floats]:
        """(resamples, blocks, k): the sum over each block, and the running sum where it stops.

        They are from (any, k) running sums, in which each resample's own begin at `firsts`.
        """
        at_stops = running.take(self.stops + firsts, axis=0)
        return at_stops - running.take(self.starts + firsts, axis=0), at_stops

    def _parts(
        self, running: Floats, firsts: Ints | int, sums: Floats, at_stops: Floats
    ) -> tuple[Floats, Floats]:
        blocks, rows = self._cuts
        beyond = np.cumsum(sums, axis=1)
        beyond -= at_stops
        at_cuts = beyond.reshape(-1, running.shape[1]).take(blocks, axis=0)
        at_cuts += running.take(rows + firsts, axis=0)
        return np.diff(at_cuts, axis=1), np.ones((1, self.n_parts))

    @cached_property
    def _cuts(self) -> tuple[Ints, Ints]:
        """(resamples, parts + 1): the block, counted through the batch, and the row of each cut."""
        ends = np.cumsum(self.stops - self.starts, axis=1)
        cuts = np.arange(self.n_parts + 1) * ends[:, -1:] // self.n_parts
        apart = np.arange(len(self))[:, None] * (ends.max() + 1)
        blocks = np.searchsorted((ends + apart).ravel(), cuts + apart)
        return blocks, cuts + (self.stops - ends).take(blocks)


@dataclass(frozen=True)
class JackknifeDraw(RowDraw):
    """Jackknife samples, each held as the one unit that it lacks, so that n of them fit."""

    lacking: Ints

    def __len__(self) -> int:
        return len(self.lacking)

    def __getitem__(self, which: Rows) -> Self:
        return replace(self, lacking=self.lacking[which])

    @cached_property
    def counts(self) -> Ints:
        is_lacking = np.arange(len(self.units)) == self.lacking[:, None]
        return np.asarray(whole_sample(self.units).counts - is_lacking)

    def totals(self, per_unit: UnitValues) -> Floats:
        copies = self.units.copies
        total = per_unit.total if copies is None else copies @ per_unit.values
        return np.asarray(total - per_unit.values[self.lacking])


def whole_sample(units: Units) -> RowDraw:
    counts = np.ones(len(units), np.uint8) if units.copies is None else units.copies
    return CountDraw(units, counts[None])
