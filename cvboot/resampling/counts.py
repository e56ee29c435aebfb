"""Random counts and signs, drawn about as fast as memory can hold them."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cvboot import parallel
from cvboot.arrays import Floats, Ints

# How often each unit is drawn. They are whole, except where small strata are rescaled.
Counts = NDArray[np.integer[Any] | np.floating[Any]]

SUMMED_BLOCK = 256
# Small temporaries stay in cache, and the allocator reuses them without asking the system.
_CACHED_BYTES = 2**18


def tally(indices: Ints, n: int) -> Ints:
    """(resamples, n): how often each of 0 to n - 1 is in each row of `indices`. Overwrites them."""
    indices += np.arange(len(indices))[:, None] * n
    return np.bincount(indices.ravel(), minlength=len(indices) * n).reshape(-1, n)


def multinomial_counts(rng: Generator, size: int, n: int) -> Ints:
    """(size, n): the counts of n draws from n units, exactly, at about a random byte each.

    Given their total, independent Poisson counts are multinomial. So draw them with a mean just
    under 1, and make up the shortfall with ordinary draws.
    """
    steps, leftover = _poisson_table(n)
    counts, places = np.empty(size * n, np.uint8), []
    is_past = np.empty(_CACHED_BYTES, bool)
    for span in parallel.spans(len(counts), _CACHED_BYTES):
        own, flags = counts[span], is_past[: span.stop - span.start]
        noise = rng.bit_generator.random_raw(-(-len(own) // 8)).view(np.uint8)[: len(own)]
        np.greater_equal(noise, steps[0], out=own.view(bool))
        for step in steps[1:-1]:
            own += np.greater_equal(noise, step, out=flags).view(np.uint8)
        places.append(span.start + np.flatnonzero(np.greater_equal(noise, steps[-1], out=flags)))
    undecided = np.concatenate(places)
    # Comparing with each of so few bounds is faster than a search.
    passed = rng.random(len(undecided)) >= leftover[:, None]
    counts[undecided] = passed.view(np.uint8).sum(axis=0, dtype=np.uint8)
    table = counts.reshape(size, n)
    shortfall = n - block_sums(table).sum(axis=1, dtype=np.intp)
    table[shortfall < 0] = 0
    shortfall[shortfall < 0] = n
    extra = np.repeat(np.arange(size) * n, shortfall) + rng.integers(0, n, shortfall.sum())
    np.add.at(counts, extra, np.uint8(1))
    return table


def block_sums(counts: Counts) -> Counts:
    """Sums of each row over runs of `SUMMED_BLOCK`, in the narrowest type that is safe."""
    kind = np.uint16 if counts.dtype == np.uint8 else counts.dtype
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


def random_signs(rng: Generator, size: int, n: int) -> Floats:
    """(size, n) values of 1 or -1, at one random bit each."""
    bits = np.unpackbits(rng.bit_generator.random_raw(-(-size * n // 64)).view(np.uint8))
    return np.asarray((2 * bits[: size * n].view(np.int8) - 1).reshape(size, n).astype(np.float64))
