"""Forecasts that need no model, and that a model should beat."""

import numpy as np

from cvboot.arrays import Floats
from cvboot.models.predictive import Predictive
from cvboot.splits.origins import Origins


def last_value(y: Floats, origins: Origins) -> Predictive:
    """The random walk, (origins, horizons): the last response, and its steps' variance so far."""
    squares, counts = np.zeros((2, len(origins.row_at)))
    squares[origins.steps[1:]] = np.diff(y) ** 2 / np.diff(origins.steps)
    counts[origins.steps[1:]] = 1
    total, count = (origins.window_sums(values, skip=1) for values in (squares, counts))
    variance = np.where(total > 0, total, np.nan) / np.maximum(count, 1)
    last = origins.high - 1
    since_last = origins.seen - 1 - origins.steps[last]
    ahead = np.abs(since_last + np.arange(1, origins.horizon + 1)[:, None])
    mean = np.broadcast_to(np.where(last >= 0, y[last], np.nan), ahead.shape)
    return Predictive.normal(mean.T, np.sqrt(variance * ahead).T)
