"""The standard error of the mean of a series whose values depend on their neighbours."""

import math
from functools import lru_cache

import numpy as np

from cvboot.arrays import Floats

# A longer series is summed into so many runs, which keeps the cost linear and leaves 40 df.
MOST_STEPS = 1024
_LEAST_CORRELATION = -0.9


def long_run_df(n: int) -> int:
    """ν, the number of cosines for a series of n values: the df of Student's t with this SE."""
    return max(1, int(0.4 * min(n, MOST_STEPS) ** (2 / 3) + 1e-9))


def long_run_se(series: Floats) -> Floats:
    """(...): the SE of the mean of each (..., n) series z. NaN where n is under 3.

    With z centred and r its lag-1 coefficient, wₜ = zₜ - r zₜ₋₁ has m = n - 1 values, and

        Λⱼ = √(2/m) Σ wₜ cos(πj(t - ½)/m),    SE = √(mean(Λ₁² … Λ_ν²)/n) / (1 - r).
    """
    n = series.shape[-1]
    if n < 3:
        return np.full(series.shape[:-1], np.nan)
    centred = series - series.mean(axis=-1, keepdims=True)
    if n > MOST_STEPS:
        starts = np.arange(MOST_STEPS) * n // MOST_STEPS
        sums = np.add.reduceat(centred, starts, axis=-1)
        return np.asarray(long_run_se(sums) * MOST_STEPS / n)
    r = lag_one(centred)
    waves = np.tensordot(centred[..., 1:] - r[..., None] * centred[..., :-1], _cosines(n), 1)
    return np.asarray(np.sqrt(np.square(waves).mean(axis=-1) / n) / (1 - r))


def lag_one(centred: Floats) -> Floats:
    """(...): r = Σ zₜzₜ₋₁ / Σ zₜ₋₁² of each (..., n) series, plus (1 + 3r)/n for its bias."""
    n, earlier = centred.shape[-1], centred[..., :-1]
    squares = np.vecdot(earlier, earlier)
    r = np.vecdot(centred[..., 1:], earlier) / np.where(squares > 0, squares, 1)
    return np.asarray(np.clip(r + (1 + 3 * r) / n, _LEAST_CORRELATION, 1 - 1 / n))


@lru_cache(maxsize=8)
def _cosines(n: int) -> Floats:
    """(n - 1, ν), with orthonormal columns."""
    m = n - 1
    angles = np.outer(np.arange(m) + 0.5, np.arange(1, long_run_df(n) + 1)) * math.pi / m
    return np.asarray(math.sqrt(2 / m) * np.cos(angles))
