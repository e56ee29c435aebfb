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
    if share in (0, 1):
        # Nothing shows how alike a group's rows are, so each group counts once.
        return intervals.wilson(share, _effective_count(sample.sums.values[:, 0]))
    if not 1e-9 / n < spread.se < math.inf:
        return intervals.wilson(share, n)
    of_design = share * (1 - share) / spread.se**2
    # Only strata make rows worth more than independent ones; groups seem to only by chance.
    return intervals.wilson(
        share, min(n, of_design) if units.groups is not None else of_design, spread.df
    )


def _effective_count(weights: Floats) -> float:
    """(Σw)²/Σw²: so many equal weights would give a mean the same variance."""
    scaled = weights / weights.max()
    return float(scaled.sum() ** 2 / (scaled @ scaled))
