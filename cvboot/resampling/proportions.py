"""Wilson's interval for the mean of zeros and ones, on an effective number of rows."""

import math

import numpy as np

from cvboot.arrays import Floats
from cvboot.resampling import intervals
from cvboot.resampling.intervals import NestedIntervals
from cvboot.resampling.jackknife import spread_of_means
from cvboot.resampling.moments import Sample
from cvboot.resampling.results import IntervalKind


def wilson(sample: Sample) -> NestedIntervals:
    """Under groups or strata, n is the number of rows that would give the jackknife's SE."""
    units, weights = sample.units, sample.kept_weights
    share = min(float(np.average(sample.kept[:, 0], weights=weights)), 1.0)
    n = _effective_count(weights)
    if units.groups is None and units.strata is None:
        return intervals.wilson(share, n)
    spread = spread_of_means([sample], np.ones(1))
    if spread.se == math.inf and units.groups is not None:
        return intervals.absent(IntervalKind.WILSON)
    # As if the rows of each group were all alike.
    fewest = _effective_count(sample.sums.values[:, 0])
    if share in (0, 1):
        return intervals.wilson(share, fewest)
    if not 1e-9 / n < spread.se < math.inf:
        return intervals.wilson(share, n)
    n = share * (1 - share) / spread.se**2
    if units.groups is not None:
        # Few groups with the rarer outcome can hide how alike rows are: half a group assumes it.
        groups = units.of_rows(np.flatnonzero(sample.inside[0]))
        witnesses = min(len(np.unique(groups[sample.kept[:, 0] == each])) for each in (0, 1))
        n *= min(1, fewest / n) ** (0.5 / (0.5 + witnesses))
    return intervals.wilson(share, n, spread.df)


def _effective_count(weights: Floats) -> float:
    """(Σw)²/Σw²: so many equal weights would give a mean the same variance."""
    scaled = weights / weights.max()
    return float(scaled.sum() ** 2 / (scaled @ scaled))
