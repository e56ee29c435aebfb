"""What a setting of the coverage benchmark is. Each module here lists its own in `SETTINGS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Outcome(NamedTuple):
    # Whether the interval held the truth; or, for a new observation, the chance that it would.
    hit: float
    width: float


def judge(lower, upper, truth):
    """An interval that is not given counts as a miss."""
    if lower is None or upper is None or np.isnan(upper - lower):
        return Outcome(0.0, np.nan)
    return Outcome(float(np.mean((lower <= truth) & (truth <= upper))), upper - lower)


@dataclass(frozen=True)
class Setting:
    name: str
    # From a generator, the columns of one data set.
    make: Callable[[np.random.Generator], dict]
    # cvboot's arguments, with - for the data. The driver adds --by, --jobs and --json.
    command: str
    # From one data set's JSON result and its columns: how cvboot's interval did, and the other.
    ours: Callable[[dict, dict], Outcome]
    other: Callable[[dict, dict], Outcome]
    other_name: str
