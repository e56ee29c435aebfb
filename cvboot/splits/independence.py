"""Signs that rows which are split or resampled one by one are not independent."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cvboot.arrays import Floats, Ints, Rows
from cvboot.data.categories import Categories, Column

# So many rows show an autocorrelation, or a share of copies, well enough.
SAMPLE_ROWS = 20_000
_LEAST_SHARE_COPIED = 0.1
# An odd multiplier, 2⁶⁴ over the golden ratio, that spreads every bit of a value upwards.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def suspicious_autocorrelation(series: Floats) -> float | None:
    """The lag-1 autocorrelation, if it is both clear of noise and large enough to matter."""
    shifted = series - series[:1]
    if len(series) < 20 or not shifted.any():
        return None
    centred = (shifted - shifted.mean()) / np.abs(shifted).max()
    correlation = float(centred[1:] @ centred[:-1] / (centred @ centred))
    return correlation if abs(correlation) > max(0.1, 3 / math.sqrt(len(series))) else None


def is_sorted(values: Floats) -> bool:
    """Sorting makes neighbours alike, though the rows may be independent."""
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def copied_share(y: Floats, predictors: Sequence[Column], noise: float) -> float | None:
    """The share of distinct rows that occur more than once, if chance cannot explain so many.

    Two rows with equal predictors have equal responses with a chance of about 0.3 times the
    spacing of y's values over `noise`, the standard deviation of its errors.
    """
    # Rows are sampled by the value of y, so that copies stay together.
    y_keys = _mixed(y.view(np.uint64) * _MIXER)
    rows = np.flatnonzero(y_keys <= np.uint64(min(1, SAMPLE_ROWS / len(y)) * (2**64 - 2**11)))
    values = np.unique(y[rows])
    if not 2 < len(values) < (1 - _LEAST_SHARE_COPIED / 2) * len(rows) or not noise > 0:
        return None
    x_keys = np.broadcast_to(row_keys(predictors, rows), len(rows))
    sizes = _multiplicities(x_keys ^ y_keys[rows])
    alike = _multiplicities(x_keys)
    by_chance = (alike * (alike - 1) / 2).sum() * 0.3 * np.median(np.diff(values)) / noise
    copied = np.count_nonzero(sizes > 1)
    if copied < max(5, _LEAST_SHARE_COPIED * len(sizes), 4 * by_chance):
        return None
    return copied / len(sizes)


def row_keys(columns: Sequence[Column], rows: Rows) -> NDArray[np.uint64]:
    """A hash of each of these rows."""
    keys = np.zeros(1, np.uint64)
    for column in columns:
        own = (column.codes if isinstance(column, Categories) else column)[rows]
        keys = _mixed(keys ^ own.astype(np.float64, copy=False).view(np.uint64))
    return keys


def _mixed(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    return (keys ^ (keys >> np.uint64(32))) * _MIXER


def _multiplicities(keys: Ints) -> Ints:
    return np.unique(keys, return_counts=True)[1]
