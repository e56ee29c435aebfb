"""One repeat's splits, held as each fold's rows rather than as training lists."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cvboot.arrays import Bools, Floats, Ints, Scalar


@dataclass(frozen=True)
class Folds:
    """Fold i withholds rows[starts[i]:starts[i + 1]], and trains on all other rows."""

    n_rows: int
    rows: Ints
    starts: Ints
    # Which of `rows` are predicted; the rest are a gap. None if all are.
    tested: Bools | None = None
    names: Ints | Sequence[str] | None = None

    @classmethod
    def from_labels(cls, labels: Ints, count: int, names: Sequence[str] | None = None) -> "Folds":
        """Rows labelled -1 always train."""
        sizes = np.bincount(labels + 1, minlength=count + 1)
        # NumPy sorts 16-bit keys by radix, in linear time.
        order = np.argsort(labels.astype(np.int16) if count < 2**15 else labels, kind="stable")
        return cls(len(labels), order[sizes[0] :], offsets(sizes[1:]), names=names)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def sizes(self) -> Ints:
        # Leave-one-out has a fold for each row, and need not spend a column on their sizes.
        return np.broadcast_to(1, len(self)) if self._is_one_row_each else np.diff(self.starts)

    @cached_property
    def train_sizes(self) -> Ints:
        if self._is_one_row_each:
            return np.broadcast_to(self.n_rows - 1, len(self))
        return self.n_rows - self.sizes

    @cached_property
    def _is_one_row_each(self) -> bool:
        return len(self) == len(self.rows) and bool((self.starts[1:] > self.starts[:-1]).all())

    @cached_property
    def fold_of(self) -> Ints:
        """The fold of each of `rows`."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def test_sizes(self) -> Ints:
        if self.tested is None:
            return self.sizes
        return np.diff(offsets(self.tested)[self.starts])

    @cached_property
    def test_starts(self) -> Ints:
        """Where each fold starts among `test_rows`, and where the last one ends."""
        return self.starts if self.tested is None else offsets(self.test_sizes)

    @cached_property
    def test_rows(self) -> Ints:
        return self.of_tested(self.rows)

    def of_tested(self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        """From values for all of `rows`."""
        return values if self.tested is None else np.asarray(values[self.tested])

    def to_rows(self, per_fold: NDArray[Scalar]) -> NDArray[Scalar]:
        """Give each tested row its fold's value."""
        is_one_each = self.tested is None and len(self) == len(self.rows)
        return per_fold if is_one_each else np.repeat(per_fold, self.test_sizes)

    def span(self, fold: int) -> slice:
        return slice(self.starts[fold], self.starts[fold + 1])

    def test(self, fold: int) -> Ints:
        rows = self.rows[self.span(fold)]
        return rows if self.tested is None else rows[self.tested[self.span(fold)]]

    def train(self, fold: int) -> Ints:
        keep = np.ones(self.n_rows, bool)
        keep[self.rows[self.span(fold)]] = False
        return np.flatnonzero(keep)

    def train_sums(self, per_row: Floats) -> Floats:
        """The sum over each fold's training rows."""
        return np.asarray(per_row.sum() - np.bincount(self.fold_of, per_row[self.rows], len(self)))

    def name(self, fold: int) -> str:
        return str(fold + 1) if self.names is None else str(self.names[fold])

    def testing(self, which: Bools) -> "Folds":
        """Predict only those of the tested rows that `which` marks."""
        return replace(self, tested=which if self.tested is None else which & self.tested)

    def withholding(self, extra: Sequence[Ints]) -> "Folds":
        """Keep each fold's `extra` rows out of its training set as well, without testing them."""
        rows, tested = [], []
        for fold, more in enumerate(extra):
            state = np.zeros(self.n_rows, np.int8)
            state[more] = state[self.rows[self.span(fold)]] = 1
            state[self.test(fold)] = 2
            rows.append(np.flatnonzero(state))
            tested.append(state[rows[-1]] == 2)
        starts = offsets(np.array([len(each) for each in rows]))
        return Folds(self.n_rows, np.concatenate(rows), starts, np.concatenate(tested), self.names)

    def others(self, fold: int) -> "Folds":
        """The other folds, each also withholding this one. No two folds may share a row."""
        own = self.rows[self.span(fold)]
        rest = np.delete(np.arange(len(self)), fold)
        starts = offsets(self.sizes[rest] + len(own))
        is_own = ragged_range(np.zeros(len(rest), np.intp), np.diff(starts)) < len(own)
        rows = np.empty(starts[-1], np.intp)
        rows[is_own] = np.tile(own, len(rest))
        rows[~is_own] = np.delete(self.rows, self.span(fold))
        return Folds(self.n_rows, rows, starts, ~is_own)


def offsets(sizes: Ints | Bools) -> Ints:
    """Where each of consecutive runs starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)])


def ragged_range(starts: Ints, sizes: Ints) -> Ints:
    """range(start, start + size) for each pair, joined."""
    ends = np.cumsum(sizes)
    return np.asarray(np.arange(sizes.sum()) + np.repeat(starts - (ends - sizes), sizes))
