"""Where rows are copies of a few distinct ones, resample how often each of those is drawn.

The counts of n draws from the rows, added up over copies, are one multinomial draw. So the
replicates have the same distribution, and a resample costs as much as the distinct rows do.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cvboot.arrays import EVERY_ROW, Ints
from cvboot.data.categories import Categories, Column
from cvboot.resampling.regression import Regression
from cvboot.resampling.replicates import Resampler
from cvboot.resampling.schemes import Pairs
from cvboot.resampling.statistics import Statistics
from cvboot.splits.independence import row_keys
from cvboot.splits.units import Units

# Fewer rows are resampled in a moment as they are.
_FEWEST_ROWS = 5_000
# A binomial count costs as much as so many rows do in a statistic, and in a model.
_FEWEST_COPIES = 32
_FEWEST_COPIES_IN_MODEL = 8


def on_distinct_rows(resampler: Resampler) -> Resampler | None:
    """One that gives the same values from the distinct rows alone, if those are few."""
    units, estimator = resampler.scheme.units, resampler.estimator
    if type(resampler.scheme) is not Pairs or units.groups is not None or len(units) < _FEWEST_ROWS:
        return None
    most = len(units) // (_FEWEST_COPIES_IN_MODEL if estimator else _FEWEST_COPIES)
    found = distinct_rows(_columns_read(resampler), most)
    if found is None:
        return None
    rows, copies = found
    strata = None if units.strata is None else units.strata[rows]
    distinct = Units(len(rows), strata=strata, copies=copies)
    if estimator:
        regression = _regression_on(estimator.regression, rows)
        estimator = replace(estimator, regression=regression, units=distinct)
    statistics = _statistics_on(resampler.statistics, rows, distinct)
    return Resampler(Pairs(distinct, rows), estimator, statistics, resampler.seed)


def distinct_rows(columns: Sequence[Column], most: int) -> tuple[Ints, Ints] | None:
    """The first of each set of equal rows, in order, and its size. None past `most` sets."""
    n = len(columns[0])
    sample = np.random.default_rng(0).choice(n, min(n, 10 * math.isqrt(n)), replace=False)
    if _least_distinct(row_keys(columns, sample)) > most:
        return None
    keys = row_keys(columns, EVERY_ROW)
    distinct, copies = np.unique(keys, return_counts=True)
    if len(distinct) > most:
        return None
    labels, firsts = np.searchsorted(distinct, keys), np.full(len(distinct), n)
    np.minimum.at(firsts, labels, np.arange(n))
    for column in columns:
        values = column.codes if isinstance(column, Categories) else column
        # Different rows may share a key, however rarely.
        if not np.array_equal(values[firsts].take(labels), values, equal_nan=True):
            return None
    order = np.argsort(firsts)
    return firsts[order], copies[order]


def _least_distinct(keys: Ints) -> float:
    """Chao's lower estimate of the distinct values in what these were sampled from."""
    sizes = np.unique(keys, return_counts=True)[1]
    once, twice = np.count_nonzero(sizes == 1), np.count_nonzero(sizes == 2)
    return float(len(sizes) + once * (once - 1) / (2 * (twice + 1)))


def _columns_read(resampler: Resampler) -> list[Column]:
    """All that can tell two rows apart. In mean(x > 3), that is the test and not x."""
    statistics, strata = resampler.statistics, resampler.scheme.units.strata
    columns = list(statistics.frame.values.values())
    if resampler.estimator is None and len(statistics.samples) == len(statistics.summaries):
        samples = statistics.samples.values()
        columns = [column for each in samples for column in (*each.values[0].T, each.inside[0])]
    if statistics.frame.weights is not None:
        columns.append(statistics.frame.weights)
    return columns if strata is None else [*columns, Categories(strata, [])]


def _statistics_on(statistics: Statistics, rows: Ints, units: Units) -> Statistics:
    frame = statistics.frame.at(rows)
    samples = {
        call: replace(
            each,
            units=units,
            values=each.values[:, rows],
            inside=each.inside[:, rows],
            weights=frame.weights,
        )
        for call, each in statistics.samples.items()
    }
    return replace(statistics, frame=frame, units=units, samples=samples)


def _regression_on(regression: Regression, rows: Ints) -> Regression:
    """With the fit to all rows, so that Q is orthonormal once each row counts for its copies."""
    basis = regression.fit.basis
    response = basis.response[rows]
    design = replace(
        basis.design,
        frame=basis.design.frame.at(rows),
        response=response,
        categories={node: labels[rows] for node, labels in basis.design.categories.items()},
    )
    values = {variable: each[rows] for variable, each in basis.values.items()}
    basis = replace(basis, design=design, response=response, values=values)
    return replace(regression, fit=replace(regression.fit, basis=basis))
