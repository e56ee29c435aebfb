"""The origins of leave-future-out, with the bounds of their training windows."""

from dataclasses import dataclass

import numpy as np

from cvboot import limits
from cvboot.arrays import Ints
from cvboot.errors import DataError, UsageError
from cvboot.phrases import counted
from cvboot.settings import Forecasting


@dataclass(frozen=True)
class Origins:
    """Origin i has seen `seen[i]` steps, and trains on the usable rows low[i]:high[i]."""

    seen: Ints
    low: Ints
    high: Ints
    horizon: int
    window: int | None
    # The step of each usable row, and the usable row at each step (-1 for a hole).
    steps: Ints
    row_at: Ints

    def __len__(self) -> int:
        return len(self.seen)

    def targets(self, which: Ints | slice, horizon: int) -> Ints:
        """The row that these origins forecast `horizon` steps ahead; -1 for a hole."""
        return np.asarray(self.row_at[self.seen[which] + (horizon - 1)])


def place_origins(steps: Ints, n_steps: int, plan: Forecasting, least: int) -> Origins:
    """`least` is how many steps the models would like before their first forecast."""
    first = plan.min_train or plan.window or max(2, min(max(20, least), n_steps // 2))
    last = n_steps - plan.horizon
    if first > last:
        message = (
            f"The series has {counted(n_steps, 'step')}, too few to train on {first} "
            f"and forecast {plan.horizon} ahead."
        )
        raise DataError("too_few_rows", message, "lower --min-train, --window or --horizon.")
    first = max(first, last - plan.last + 1) if plan.last else first
    if (last - first + 1) * plan.horizon > limits.PREDICTIONS:
        message = f"Origins times horizons is more than {limits.PREDICTIONS:,}."
        raise UsageError("limit", message, "score fewer origins with --last.")
    return origins_at(np.arange(first, last + 1), steps, n_steps, plan)


def origins_at(seen: Ints, steps: Ints, n_steps: int, plan: Forecasting) -> Origins:
    row_at = np.full(n_steps, -1)
    row_at[steps] = np.arange(len(steps))
    rows_before = np.append(0, np.cumsum(row_at >= 0))
    low = rows_before[np.maximum(seen - (plan.window or n_steps), 0)]
    return Origins(seen, low, rows_before[seen], plan.horizon, plan.window, steps, row_at)
