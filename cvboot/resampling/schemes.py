"""How resamples are drawn. A scheme only draws; it knows nothing of the statistics.

To add one, write its class and list it in `SCHEMES`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from cvboot.arrays import Bools, Floats, Ints
from cvboot.errors import DataError
from cvboot.resampling.block_length import block_length, shortfall
from cvboot.resampling.counts import multinomial_counts, random_signs, tally
from cvboot.resampling.draws import BlockDraw, CountDraw, Draw, ErrorDraw, SignDraw, whole_sample
from cvboot.resampling.levels import centred_squares
from cvboot.resampling.regression import Regression
from cvboot.splits.folds import Folds
from cvboot.splits.units import Units

# From this many units, counts are drawn directly rather than tallied from indices.
_MANY_UNITS = 2_000
# Up to this many units, plain resampling understates a stratum's SE by half a percent or more.
_FEW_UNITS = 100


@dataclass(frozen=True)
class Scheme(ABC):
    units: Units
    # Each row's place in time.
    steps: Ints
    regression: Regression | None = None
    # What the estimates average over, in row order.
    series: Sequence[Floats] = ()
    given_block_length: int | None = None

    # As --method takes it.
    name: ClassVar[str]
    # Whether it keeps the rows and draws new errors, for which it needs a model of least squares.
    redraws_errors: ClassVar[bool] = False
    # Whether it keeps the dependence along one series.
    is_serial: ClassVar[bool] = False
    has_blocks: ClassVar[bool] = False
    # The options that it cannot honour, and why.
    refuses: ClassVar[dict[str, str]] = {}

    @abstractmethod
    def draw(self, rng: Generator, size: int) -> Draw:
        """So many resamples."""

    def original(self) -> Draw:
        """The data as one resample, whose standard errors are worked out as the others' are."""
        return whole_sample(self.units)

    @property
    def title(self) -> str:
        return self.name.capitalize()

    @property
    def block_length(self) -> int | None:
        return None

    @property
    def model(self) -> Regression:
        assert self.regression is not None
        return self.regression


class Pairs(Scheme):
    """Rows or groups with replacement, within their strata.

    From a small stratum of n it draws n - 1, and counts each n/(n - 1) times. That gives a mean
    the design's variance, where n draws would give (n - 1)/n of it (Rao and Wu's rescaling).
    """

    name = "pairs"

    def draw(self, rng: Generator, size: int) -> Draw:
        n = len(self.units)
        if self.units.copies is not None:
            return CountDraw(self.units, self._counts_of_copies(rng, size, self.units.copies))
        if self.units.strata is None:
            if n >= _MANY_UNITS:
                return CountDraw(self.units, multinomial_counts(rng, size, n), n)
            return CountDraw(self.units, tally(self.indices(rng, size), n))
        if self._strata.sizes.min() >= _MANY_UNITS:
            counts = [multinomial_counts(rng, size, own) for own in self._strata.sizes.tolist()]
            return CountDraw(self.units, np.hstack(counts).take(self._places, axis=1))
        starts, sizes = self._bounds
        is_small = _is_small(sizes)
        if not is_small.any():
            return CountDraw(self.units, tally(self.indices(rng, size), n))
        draws_one = ~(is_small & (self._places == starts))
        drawn = tally(self.indices(rng, size).compress(draws_one, axis=1), n)
        return CountDraw(self.units, drawn * (sizes / (sizes - is_small)))

    def _counts_of_copies(self, rng: Generator, size: int, copies: Ints) -> Floats:
        """(size, distinct rows): one multinomial draw for each stratum."""
        counts = np.empty((size, len(copies)))
        for rows in self._rows_of_strata:
            sizes = copies[rows].sum(axis=1)
            draws = sizes - _is_small(sizes)
            drawn = rng.multinomial(draws, copies[rows] / sizes[:, None], (size, len(rows)))
            counts[:, rows] = drawn * (sizes / draws)[:, None]
        return counts

    @cached_property
    def _rows_of_strata(self) -> list[Ints]:
        """(strata, rows) for the strata of each size."""
        n, strata = len(self.units), self.units.strata
        return list(Units.labelled(np.zeros(n, np.intp) if strata is None else strata).batches(n))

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
        """The start and the size of each unit's stratum."""
        own = self._strata.fold_of[self._places]
        return self._strata.starts[own], self._strata.sizes[own]


def _is_small(sizes: Ints) -> Bools:
    """Whether a stratum of each size is rescaled."""
    return (sizes > 1) & (sizes <= _FEW_UNITS)


class Residual(Pairs):
    """Residuals with replacement, within their strata, scaled to the variance of the errors."""

    name = "residual"
    redraws_errors = True
    refuses: ClassVar[dict[str, str]] = {"--group": "use --method wild or pairs."}

    def draw(self, rng: Generator, size: int) -> Draw:
        return ErrorDraw(self.units, self._pool.take(self.indices(rng, size)))

    def original(self) -> Draw:
        return ErrorDraw(self.units, self.model.residuals[None])

    @cached_property
    def _pool(self) -> Floats:
        units, model = self.units, self.model
        if units.strata is None:
            return units.centred(model.modified_residuals)
        # Centring in a stratum of n leaves a residual 1 - 1/n - ‖centred q‖² of the variance.
        leverage = sum(np.square(units.centred(column)) for column in model.q.T)
        if levels := model.levels:
            dummies = levels.sums(units, np.sqrt(levels.leverages))
            leverage = leverage + centred_squares(dummies, units.strata)[0]
        shares = np.maximum(1 - 1 / self._bounds[1] - leverage, 1e-6)
        return units.centred(units.centred(model.residuals) / np.sqrt(shares))


class Wild(Scheme):
    """A random sign for each row's e/√(1 - h), or for each group's plain residuals."""

    name = "wild"
    redraws_errors = True
    refuses: ClassVar[dict[str, str]] = {"--stratify": "every row keeps its own residual."}

    def draw(self, rng: Generator, size: int) -> Draw:
        by_row = self.units.groups is None
        residuals = self.model.modified_residuals if by_row else self.model.residuals
        return SignDraw(self.units, random_signs(rng, size, len(self.units)), residuals)

    def original(self) -> Draw:
        return SignDraw(self.units, np.ones((1, len(self.units))), self.model.residuals)


class CircularBlocks(Scheme):
    """Runs of steps that wrap around the end. A hole keeps its place, and adds no row."""

    name = "block"
    is_serial = has_blocks = True
    is_stationary: ClassVar[bool] = False
    refuses: ClassVar[dict[str, str]] = dict.fromkeys(
        ("--group", "--stratify"), "blocks run along one series."
    )

    @cached_property
    def span(self) -> int:
        return int(self.steps[-1] - self.steps[0] + 1)

    @cached_property
    def block_length(self) -> int:
        lengths = (block_length(series, self.is_stationary) for series in self.series)
        length = self.given_block_length or math.ceil(max([1, *lengths]))
        if length >= self.span:
            message = f"--block-length is {length}, but the series has only {self.span} steps."
            raise DataError("too_few_rows", message, "choose a shorter block, or leave it out.")
        return length

    @cached_property
    def shortfall(self) -> float:
        """By what factor replicates vary too little, on the series where that is largest."""
        return max([1.0, *(shortfall(series, self.block_length) for series in self.series)])

    @cached_property
    def _rows_before(self) -> Ints:
        steps = self.steps - self.steps[0]
        return np.searchsorted(np.append(steps, steps + self.span), np.arange(2 * self.span + 1))

    def original(self) -> Draw:
        return BlockDraw(self.units, np.array([[0]]), np.array([[len(self.units)]]))

    def draw(self, rng: Generator, size: int) -> Draw:
        ends = np.minimum(
            self._ends(rng, size, math.ceil(self.span / self.block_length)), self.span
        )
        first = rng.integers(0, self.span, ends.shape)
        last = first + np.diff(ends, axis=1, prepend=0)
        if self.span == len(self.steps):
            return BlockDraw(self.units, first, last)
        return BlockDraw(self.units, self._rows_before[first], self._rows_before[last])

    def _ends(self, rng: Generator, size: int, count: int) -> Ints:
        """(size, any): where each block ends in the resample, given about how many fill it."""
        return np.tile(np.arange(1, count + 1) * self.block_length, (size, 1))


class StationaryBlocks(CircularBlocks):
    """Blocks of geometric length, whose mean is the block length (Politis and Romano, 1994)."""

    name = "stationary"
    is_stationary = True

    def _ends(self, rng: Generator, size: int, count: int) -> Ints:
        lengths = rng.geometric(1 / self.block_length, (size, count))
        while lengths.sum(axis=1).min() < self.span:
            more = rng.geometric(1 / self.block_length, (size, 2 + math.isqrt(count)))
            lengths = np.hstack([lengths, more])
        return np.cumsum(lengths, axis=1)


class Innovations(Scheme):
    """AR(1) errors, rebuilt from drawn innovations after a stationary start. --ar chooses it."""

    name = "ar"
    redraws_errors = is_serial = True
    refuses: ClassVar[dict[str, str]] = dict.fromkeys(
        ("--method", "--group", "--stratify"),
        "it regenerates one normal series from its innovations.",
    )

    @property
    def title(self) -> str:
        return "AR(1)"

    def draw(self, rng: Generator, size: int) -> Draw:
        from scipy.signal import lfilter

        errors, steps = self.model.fit.ar, self.steps - self.steps[0]
        assert errors is not None
        pool, rho = errors.innovations - errors.innovations.mean(), float(errors.coefficients[0])
        drawn = pool.take(rng.integers(0, len(pool), (size, steps[-1] + 1)))
        drawn[:, 0] /= np.sqrt(1 - rho**2)
        series = lfilter([1], [1, -rho], drawn)
        return ErrorDraw(self.units, series if series.shape[1] == len(steps) else series[:, steps])

    def original(self) -> Draw:
        return ErrorDraw(self.units, self.model.residuals[None])


# What --method can name.
SCHEMES: dict[str, type[Scheme]] = {
    scheme.name: scheme for scheme in (Pairs, Residual, Wild, CircularBlocks, StationaryBlocks)
}
