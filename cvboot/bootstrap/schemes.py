"""How resamples are drawn. A scheme only draws; it knows nothing of the statistics."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.random import Generator

from cvboot.arrays import Floats, Ints
from cvboot.bootstrap.draws import Blocks, Counted, Draw, tally, whole_sample
from cvboot.splits.folds import Folds
from cvboot.splits.units import Units

# From this many units, counts are drawn directly rather than tallied from indices.
_MANY_UNITS = 2_000


@dataclass(frozen=True)
class Cases:
    """Rows or groups with replacement, within their strata."""

    units: Units

    def original(self) -> Draw:
        return whole_sample(self.units)

    def draw(self, rng: Generator, size: int) -> Draw:
        n = len(self.units)
        if self.units.strata is None:
            if n >= _MANY_UNITS:
                return Counted(self.units, multinomial_counts(rng, size, n))
        elif self._strata.sizes.min() >= _MANY_UNITS:
            counts = [multinomial_counts(rng, size, own) for own in self._strata.sizes.tolist()]
            return Counted(self.units, np.hstack(counts).take(self._places, axis=1))
        return Counted(self.units, tally(self.indices(rng, size), n))

    def indices(self, rng: Generator, size: int) -> Ints:
        """(size, units): in each unit's place, one from the same stratum."""
        n = len(self.units)
        if self.units.strata is None:
            return rng.integers(0, n, (size, n))
        starts, sizes = self._bounds
        return self._strata.rows.take(starts + (rng.random((size, n)) * sizes).astype(np.intp))

    @cached_property
    def _strata(self) -> Folds:
        distinct, labels = np.unique(np.asarray(self.units.strata), return_inverse=True)
        return Folds.from_labels(labels, len(distinct))

    @cached_property
    def _places(self) -> Ints:
        """Where each unit comes when they are sorted by stratum."""
        return np.argsort(self._strata.rows)

    @cached_property
    def _bounds(self) -> tuple[Ints, Ints]:
        own = self._strata.fold_of[self._places]
        return self._strata.starts[own], self._strata.sizes[own]


def multinomial_counts(rng: Generator, size: int, n: int) -> Ints:
    """The counts of n draws from n units, exactly, at about one random byte for each unit.

    Given their total, independent Poisson counts are multinomial. So draw them with a mean just
    under 1, and make up the shortfall with ordinary draws.
    """
    steps, leftover = _poisson_table(n)
    noise = rng.bit_generator.random_raw(-(-size * n // 8)).view(np.uint8)[: size * n]
    counts = np.greater_equal(noise, steps[0]).view(np.uint8)
    is_past = np.empty(len(noise), bool)
    for step in steps[1:-1]:
        counts += np.greater_equal(noise, step, out=is_past).view(np.uint8)
    undecided = np.flatnonzero(np.greater_equal(noise, steps[-1], out=is_past))
    counts[undecided] = np.searchsorted(leftover, rng.random(len(undecided)), side="right")
    table = counts.reshape(size, n)
    shortfall = n - block_sums(table).sum(axis=1, dtype=np.intp)
    table[shortfall < 0] = 0
    shortfall[shortfall < 0] = n
    extra = np.repeat(np.arange(size) * n, shortfall) + rng.integers(0, n, shortfall.sum())
    np.add.at(counts, extra, np.uint8(1))
    return table


SUMMED_BLOCK = 256


def block_sums(counts: Ints) -> Ints:
    """Sums of each row over runs of `SUMMED_BLOCK`, in the narrowest type that is safe."""
    kind = np.uint16 if counts.dtype == np.uint8 else np.intp
    starts = np.arange(0, counts.shape[1], SUMMED_BLOCK)
    return np.asarray(np.add.reduceat(counts, starts, axis=1, dtype=kind))


@lru_cache(maxsize=1024)
def _poisson_table(n: int) -> tuple[list[int], Floats]:
    """The byte values at which a count steps up, and the distribution for the bytes left over."""
    means = 1 - np.linspace(2.5, 6, 50)[:, None] / math.sqrt(n)
    options = np.exp(-means) * means ** np.arange(20) / [math.factorial(k) for k in range(20)]
    # Any of these means will do, and bytes left over are slow.
    chances = options[np.floor(256 * options).sum(axis=1).argmax()]
    cells = np.floor(256 * chances)
    leftover = np.cumsum(256 * chances - cells)
    return np.cumsum(cells[cells > 0]).astype(int).tolist(), leftover / leftover[-1]


@dataclass(frozen=True)
class CircularBlocks:
    """Runs of steps that wrap around the end. A hole keeps its place, and adds no row."""

    steps: Ints
    length: int
    # Lengths are geometric with mean `length` (Politis and Romano), rather than fixed.
    is_stationary: bool

    @cached_property
    def span(self) -> int:
        return int(self.steps[-1] - self.steps[0] + 1)

    @cached_property
    def _rows_before(self) -> Ints:
        steps = self.steps - self.steps[0]
        return np.searchsorted(np.append(steps, steps + self.span), np.arange(2 * self.span + 1))

    def original(self) -> Draw:
        """Every block once, scaled down to one series' worth."""
        starts = np.arange(self.span)[None]
        rows = self._rows_before
        return Blocks(Units(len(self.steps)), rows[starts], rows[starts + self.length], self.length)

    def draw(self, rng: Generator, size: int) -> Draw:
        ends = np.minimum(self._ends(rng, size), self.span)
        first = rng.integers(0, self.span, ends.shape)
        stops = self._rows_before[first + np.diff(ends, axis=1, prepend=0)]
        return Blocks(Units(len(self.steps)), self._rows_before[first], stops)

    def _ends(self, rng: Generator, size: int) -> Ints:
        count = -(-self.span // self.length)
        if not self.is_stationary:
            return np.tile(np.arange(1, count + 1) * self.length, (size, 1))
        lengths = rng.geometric(1 / self.length, (size, count))
        while lengths.sum(axis=1).min() < self.span:
            lengths = np.hstack(
                [lengths, rng.geometric(1 / self.length, (size, 2 + math.isqrt(count)))]
            )
        return np.cumsum(lengths, axis=1)


def random_signs(rng: Generator, size: int, n: int) -> Floats:
    bits = np.unpackbits(rng.bit_generator.random_raw(-(-size * n // 64)).view(np.uint8))
    return np.asarray((2 * bits[: size * n].view(np.int8) - 1).reshape(size, n).astype(np.float64))
