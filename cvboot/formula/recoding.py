"""impute() and lump(), which recode every row by what the training rows hold.

Each also labels the rows so that leaving out any one of a class gives the same recoding, and
finds the windows of a series that recode as the one before does.
"""

import numpy as np

from cvboot.arrays import Bools, Floats, Ints, Rows
from cvboot.data.categories import Categories, Column, is_missing
from cvboot.errors import NotEstimable
from cvboot.formula.syntax import Node, whole_number

OTHER = "(other)"


def impute(call: Node, column: Column, train: Rows) -> Column:
    """With the training median, or commonest level, in its gaps."""
    gaps = is_missing(column)
    if not gaps.any():
        return column
    if gaps[train].all():
        raise NotEstimable(f"{call.text} has no training value to fill its gaps with")
    if isinstance(column, Categories):
        commonest = column[train].counts().argmax()
        return Categories(np.where(gaps, commonest, column.codes), column.levels)
    return np.where(gaps, np.median(column[train][~gaps[train]]), column)


def lump(call: Node, column: Categories, train: Rows) -> Categories:
    """Levels with too few training rows become one, which comes last.

    If no training row is in that, a level that they lack joins their commonest.
    """
    counts = column[train].counts()
    is_kept = counts >= _least_rows(call)
    kept = [level for level, keep in zip(column.levels, is_kept, strict=True) if keep]
    places = np.cumsum(is_kept) - 1
    rest = len(kept) if counts[~is_kept].any() else places[counts.argmax()]
    return column.recoded(np.where(is_kept, places, rest), [*kept, OTHER])


def _least_rows(call: Node) -> int:
    return whole_number(call.args[1], "least number of rows", 1, 10**9)


def quantile_classes(x: Floats, shares: Floats) -> Ints:
    """A quantile comes from two neighbouring sorted values, so only a row's side of them counts."""
    ranks = np.empty(len(x), np.intp)
    ranks[np.argsort(x)] = np.arange(len(x))
    below = np.floor(shares * (len(x) - 2))
    return np.asarray(np.searchsorted(np.union1d(below, below + 1), ranks))


def impute_classes(column: Column) -> Ints:
    classes, is_known = np.zeros(len(column), np.intp), ~is_missing(column)
    if isinstance(column, Categories):
        return np.asarray(classes + (column.codes == column.counts().argmax()))
    classes[is_known] = 1 + quantile_classes(column[is_known], np.array([0.5]))
    return classes


def lump_classes(call: Node, column: Categories) -> Ints:
    counts, least = column.counts(), _least_rows(call)
    is_rare = counts < least
    # Losing a row can make its level rare, or leave no rare row.
    is_own_class = (counts == least) | (is_rare & (counts[is_rare].sum() == 1))
    return np.asarray(np.where(is_own_class, 1 + np.arange(len(counts)), 0)[column.codes])


def window_changes(call: Node, column: Categories, low: Ints, high: Ints) -> Bools:
    """Whether each window of rows low:high, after the first, recodes unlike the one before."""
    least = _least_rows(call) if call.is_call("lump") else 0
    changes = np.zeros(len(low) - 1, bool)
    most, commonest, rare_rows, rare_levels = np.zeros((4, len(low)), np.intp)
    for code in range(len(column.levels)):
        rows = np.flatnonzero(column.codes == code)
        count = rows.searchsorted(high) - rows.searchsorted(low)
        commonest[count > most] = code
        most = np.maximum(most, count)
        changes |= np.diff(count < least)
        rare_levels += count < least
        rare_rows += count * (count < least)
    is_used = (rare_levels > 0) & (rare_rows == 0) if least else most > 0
    return np.asarray(changes | (np.diff(np.where(is_used, commonest, -1)) != 0))
