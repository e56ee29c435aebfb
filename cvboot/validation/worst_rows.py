"""The held-out rows that a model predicted worst."""

import numpy as np

from cvboot.arrays import Ints
from cvboot.formula.response import Response
from cvboot.validation.results import Predictions, WorstRow

_COUNT = 5


def find_worst_rows(
    predictions: Predictions, response: Response, file_rows: Ints
) -> list[WorstRow]:
    """By |y - μ| √(w/V(μ)), worst first, so that a row is not blamed for being a noisy one.

    `response` and `file_rows` are of all the frame's rows.
    """
    rows, family = predictions.repeat.rows, predictions.predictive.family
    observed = response[rows]
    with np.errstate(all="ignore"):
        means = predictions.predictive.mean
        sizes = np.abs(observed.values - means)
        sizes /= np.sqrt(family.variance(means) * observed.variances_at())
    sizes[np.isnan(sizes)] = -1
    worst: list[WorstRow] = []
    while len(worst) < _COUNT and sizes.max(initial=0) > 0:
        at = int(sizes.argmax())
        worst.append(WorstRow(int(file_rows[rows[at]]), observed.values[at], means[at]))
        # Leaving out several rows at a time predicts each more than once.
        sizes[rows == rows[at]] = -1
    return worst
