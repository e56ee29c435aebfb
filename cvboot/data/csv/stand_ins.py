"""Find numbers such as -9999 that may stand for a missing value."""

import re
from itertools import product

import numpy as np

from cvboot.arrays import Floats
from cvboot.data.categories import number_label

_NINES = re.compile(r"-?(?:99+(?:\.9+)?|9\.9+)")
# Surveys have a few codes, for refused, not asked and unknown.
_MOST_AT_EACH_END = 3
_FEWEST_OTHER_VALUES = 5


def find_stand_ins(values: Floats) -> list[float]:
    """The runs of nines and repeated negative values that lie far from the column's others.

    Far is further than the others' whole range. One stand-in can hide another, so several are
    set aside together.
    """
    lows, highs = _extremes(values, lowest=True), _extremes(values, lowest=False)
    found: list[float] = []
    for below, above in product(range(len(lows)), range(len(highs))):
        low, high = lows[below], highs[above]
        gaps = [low - lows[below - 1]] if below else []
        gaps += [highs[above - 1] - high] if above else []
        are_far = low < high and all(gap > high - low for gap in gaps)
        if below + above > len(found) and are_far and _is_varied(values, low, high):
            found = [*lows[:below], *highs[:above]]
    return sorted(found)


def _extremes(values: Floats, lowest: bool) -> list[float]:
    """Distinct values from one end: those that could be stand-ins, and then the next."""
    pick = np.fmin if lowest else np.fmax
    found = [float(pick.reduce(values, initial=np.nan))]
    while len(found) <= _MOST_AT_EACH_END and _could_stand_in(found[-1], values):
        values = values[values != found[-1]]
        found.append(float(pick.reduce(values, initial=np.nan)))
    return found


def _could_stand_in(value: float, values: Floats) -> bool:
    if _NINES.fullmatch(number_label(value)):
        return True
    return -np.inf < value < 0 and int(np.count_nonzero(values == value)) > 1


def _is_varied(values: Floats, low: float, high: float) -> bool:
    return len(np.unique(values[(values >= low) & (values <= high)])) >= _FEWEST_OTHER_VALUES
