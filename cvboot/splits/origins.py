"""The splits of lfo: forecast origins, with the bounds of their training windows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvboot import limits, options
from cvboot.arrays import Floats, Ints, Rows
from cvboot.errors import DataError, UsageError
from cvboot.phrases import counted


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

    @classmethod
    def at(
        cls, seen: Ints, steps: Ints, n_steps: int, horizon: int, window: int | None
    ) -> "Origins":
        row_at = np.full(n_steps, -1)
        row_at[steps] = np.arange(len(steps))
        low, high = steps.searchsorted(seen - (window or n_steps)), steps.searchsorted(seen)
        return cls(seen, low, high, horizon, window, steps, row_at)

    @classmethod
    def end_to_end(cls, parts: Sequence["Origins"]) -> "Origins":
        """Of several series in a row. Each window stays in its own, which `window_sums` do not."""
        moved, n_steps, n_rows = [], 0, 0
        for part in parts:
            row_at = np.where(part.row_at < 0, -1, part.row_at + n_rows)
            bounds = part.low + n_rows, part.high + n_rows
            moved.append((part.seen + n_steps, *bounds, part.steps + n_steps, row_at))
            n_steps, n_rows = n_steps + len(row_at), n_rows + len(part.steps)
        seen, low, high, steps, row_at = map(np.concatenate, zip(*moved, strict=True))
        return cls(seen, low, high, parts[0].horizon, parts[0].window, steps, row_at)

    def __len__(self) -> int:
        return len(self.seen)

    @property
    def description(self) -> str:
        window = f"rolling window of {self.window:,}" if self.window else "expanding window"
        ahead = counted(self.horizon, "step")
        return f"Leave-future-out, {ahead} ahead, {window}, from step {self.seen[0]:,}"

    def targets(self, which: Rows, horizon: int) -> Ints:
        """The row that these origins forecast `horizon` steps ahead; -1 for a hole."""
        return np.asarray(self.row_at[self.seen[which] + (horizon - 1)])

    def train_sums(self, per_row: Floats) -> Floats:
        """The sum over each origin's training rows."""
        per_step = np.zeros(len(self.row_at))
        per_step[self.steps] = per_row
        return self.window_sums(per_step)

    def window_sums(self, per_step: Floats, skip: int = 0) -> Floats:
        """The sum over each origin's window, but for its first `skip` steps, where values are zero.

        A rolling window is the end of one block plus the start of the next, so that no running sum
        is subtracted from another.
        """
        if not self.window:
            return np.asarray(np.cumsum(per_step)[self.seen - 1])
        size = self.window - skip
        if size < 1:
            return np.zeros(len(self))
        blocks = np.pad(per_step, (0, -len(per_step) % size)).reshape(-1, size)
        prefixes, suffixes = np.cumsum(blocks, axis=1), np.cumsum(blocks[:, ::-1], axis=1)[:, ::-1]
        start = self.seen - size
        return np.asarray(
            suffixes.flat[start] + np.where(start % size, prefixes.flat[self.seen - 1], 0)
        )


@dataclass(frozen=True)
class RollingOrigin:
    time: str | None = None
    min_train: int | None = None
    horizon: int = 1
    window: int | None = None
    last: int | None = None

    @classmethod
    def parse(
        cls, time: str | None, min_train: object, horizon: object, window: object, last: object
    ) -> "RollingOrigin":
        """From the options of these names."""
        return cls(
            time,
            options.optional_whole_number("--min-train", min_train, 2),
            options.whole_number("--horizon", horizon, 1, limits.HORIZON),
            options.optional_whole_number("--window", window, 2),
            options.optional_whole_number("--last", last, 1),
        )

    def __post_init__(self) -> None:
        options.refuse(
            self.min_train and self.window and self.min_train < self.window,
            f"--min-train {self.min_train} is less than --window {self.window}.",
            "leave it out: the first window is already whole.",
        )

    def split(self, steps: Ints, n_steps: int, least: int) -> Origins:
        """`least` is how many steps the models would like before their first forecast."""
        first = self.min_train or self.window or max(2, min(max(20, least), n_steps // 2))
        last = n_steps - self.horizon
        if first > last:
            message = (
                f"The series has {counted(n_steps, 'step')}, too few to train on {first} "
                f"and forecast {self.horizon} ahead."
            )
            raise DataError("too_few_rows", message, "lower --min-train, --window or --horizon.")
        first = max(first, last - self.last + 1) if self.last else first
        if (last - first + 1) * self.horizon > limits.PREDICTIONS:
            message = f"Origins times horizons is more than {limits.PREDICTIONS:,}."
            raise UsageError("limit", message, "score fewer origins with --last.")
        return Origins.at(np.arange(first, last + 1), steps, n_steps, self.horizon, self.window)
