"""The repeats of a cross-validation, and the inner folds of any training set."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cvboot.arrays import Ints
from cvboot.diagnostics import Diagnostic
from cvboot.errors import DataError
from cvboot.splits.folds import Folds
from cvboot.splits.units import Units

DEFAULT_FOLDS = 10


@dataclass(frozen=True)
class InnerFolds:
    """Folds of given training rows, which respect groups, blocks and gaps as the outer folds do.

    They ignore strata, whose cut points may come from held-out responses.
    """

    units: Units
    seed: int
    blocked: bool = False
    gap: int = 0
    # The values of --fold-column. They stay whole, unless the training rows have only one.
    given_folds: Units | None = None

    def __call__(self, train: Ints) -> Folds:
        units = self.units
        if self.given_folds is not None and np.ptp(self.given_folds.of_rows(train)):
            units = self.given_folds
        rng = np.random.default_rng([self.seed, 1])
        order = units.in_file_order() if self.blocked else rng.permutation(len(units))
        is_present = np.zeros(len(units), bool)
        is_present[units.of_rows(train)] = True
        order = order[is_present[order]]
        count = min(DEFAULT_FOLDS, len(order))
        labels = np.full(units.n_rows, -1)
        labels[train] = deal(units, order, consecutive_runs(len(order), count))[train]
        return with_gap(Folds.from_labels(labels, count), self.gap)


@dataclass(frozen=True)
class Splits:
    description: str
    units: Units
    # Gives the folds of a repeat, counted from 1.
    folds: Callable[[int], Folds]
    inner: InnerFolds
    repeats: int = 1
    # Whether each row is in just one fold of a repeat, with no gap.
    is_partition: bool = True
    diagnostics: tuple[Diagnostic, ...] = ()

    @classmethod
    def fixed(
        cls,
        description: str,
        units: Units,
        folds: Folds,
        inner: InnerFolds,
        is_partition: bool = True,
    ) -> "Splits":
        """One repeat, of these folds."""
        return cls(description, units, {1: folds}.__getitem__, inner, is_partition=is_partition)

    def within(self, outer: Folds, fold: int) -> Folds:
        """The folds that choose a model for one outer fold. None of them trains on its rows."""
        if self.is_partition and len(outer) > 2:
            return outer.others(fold)
        # The rows of a test file come after those that the inner folds know.
        inner = replace(self.inner(outer.train(fold)), n_rows=outer.n_rows)
        return inner.withholding([outer.rows[outer.span(fold)]] * len(inner))


def consecutive_runs(total: int, count: int) -> Ints:
    """Labels for `count` consecutive runs, the longer ones first."""
    return np.repeat(np.arange(count), total // count + (np.arange(count) < total % count))


def deal(units: Units, order: Ints, hands: Ints) -> Ints:
    """Each row's fold, where unit `order[i]` goes to fold `hands[i]` and any other to -1."""
    labels = np.full(len(units), -1)
    labels[order] = hands
    return units.to_rows(labels)


def with_gap(folds: Folds, gap: int) -> Folds:
    """Also withhold `gap` rows on each side of every tested row."""
    if not gap:
        return folds
    near = []
    for fold in range(len(folds)):
        test, n = folds.test(fold), folds.n_rows
        opened = np.bincount(np.maximum(test - gap, 0), minlength=n + 1)
        closed = np.bincount(np.minimum(test + gap + 1, n), minlength=n + 1)
        near.append(np.flatnonzero(np.cumsum(opened - closed)))
        if len(near[-1]) == n:
            message = f"--gap {gap} leaves fold {fold + 1} no rows to train on."
            raise DataError("too_few_rows", message, "choose a smaller gap, or more folds.")
    return folds.withholding(near)
