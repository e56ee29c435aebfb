"""The ways to split rows for cv and loocv. Each yields rounds of `Folds`."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from cvboot import diagnostics, limits
from cvboot.arrays import Ints
from cvboot.data.categories import Categories
from cvboot.diagnostics import Diagnostic
from cvboot.errors import DataError, UsageError
from cvboot.phrases import counted, quote, with_details
from cvboot.settings import Splitting
from cvboot.splits.folds import Folds, offsets, ragged_range
from cvboot.splits.units import Units

DEFAULT_FOLDS = 10


@dataclass(frozen=True)
class Scheme:
    description: str
    units: Units
    rounds: Callable[[], Iterator[Folds]]
    seed: int
    repeats: int = 1
    # Whether each row is in just one fold of a round, with no gap.
    is_partition: bool = True
    blocked: bool = False
    gap: int = 0
    diagnostics: tuple[Diagnostic, ...] = ()

    def within(self, train: Ints) -> Folds:
        """Inner folds of the `train` rows, which respect groups, blocks and gaps.

        They ignore strata, whose cut points may come from held-out responses.
        """
        if self.blocked:
            order = self.units.in_file_order()
        else:
            order = np.random.default_rng([self.seed, 1]).permutation(len(self.units))
        present = np.zeros(len(self.units), bool)
        present[self.units.of_rows(train)] = True
        order = order[present[order]]
        count = min(DEFAULT_FOLDS, len(order))
        outside = np.ones(self.units.n_rows, bool)
        outside[train] = False
        labels = np.where(outside, -1, _labels(self.units, order, _runs(len(order), count)))
        return _with_gap(Folds.from_labels(labels, count), self.gap)

    def inner(self, outer: Folds, fold: int) -> Folds:
        """The folds that choose a model for one outer fold. None of them trains on its rows."""
        if self.is_partition and len(outer) > 2:
            return outer.others(fold)
        inner = self.within(outer.train(fold))
        return inner.withholding([outer.rows[outer.span(fold)]] * len(inner))


def k_fold(units: Units, plan: Splitting, seed: int) -> Scheme:
    """Random or blocked folds, or a holdout, which is one fold."""
    total = len(units)
    if plan.holdout:
        count, held = 1, math.floor(total * plan.holdout + 0.5)
        if not 0 < held < total:
            message = (
                f"--holdout {plan.holdout} of {counted(total, units.noun)} leaves a side empty."
            )
            raise DataError("too_few_rows", message, "choose a share nearer to 0.5.")
        evenly = np.diff(np.arange(total + 1) * held // total) > 0
        assigned = np.where(np.arange(total) >= total - held if plan.blocked else evenly, 0, -1)
        description = f"{plan.holdout * 100:g}% holdout"
    else:
        count = plan.folds or DEFAULT_FOLDS
        _refuse_too_many_folds(count, units)
        assigned = _runs(total, count) if plan.blocked else np.arange(total) % count
        description = f"{count:,}-fold cross-validation"

    def rounds() -> Iterator[Folds]:
        for stream in np.random.SeedSequence(seed).spawn(plan.repeats):
            order = units.in_file_order() if plan.blocked else _shuffled(units, stream)
            yield _with_gap(Folds.from_labels(_labels(units, order, assigned), count), plan.gap)

    details = {
        f"{plan.repeats} repeats": plan.repeats > 1,
        "in consecutive blocks": plan.blocked,
        f"gap {plan.gap}": plan.gap,
        f"grouped by {plan.group}": plan.group,
        f"stratified by {plan.stratify}": plan.stratify,
    }
    description = with_details(description, details)
    is_partition = not plan.holdout and not plan.gap
    return Scheme(
        description, units, rounds, seed, plan.repeats, is_partition, plan.blocked, plan.gap
    )


def from_column(units: Units, labels: Categories, name: str, seed: int) -> Scheme:
    count = len(labels.levels)
    if count < 2:
        message = f"--fold-column {quote(name)} has only one value."
        raise DataError("too_few_rows", message, "number the folds 1, 2, ...")
    if units.groups is not None:
        fold_of_group = np.empty(len(units), np.intp)
        fold_of_group[units.groups.codes] = labels.codes
        split = units.groups.codes[units.to_rows(fold_of_group) != labels.codes]
        if len(split):
            message = f"The group {quote(units.groups.levels[split[0]])} is in several folds."
            raise DataError("leak", message, "give each group one fold, or drop --fold-column.")
    folds = Folds.from_labels(labels.codes, count, labels.levels)
    description = f"{count:,}-fold cross-validation, folds from {name}"
    return Scheme(description, units, lambda: iter([folds]), seed)


def test_file(is_test: Ints, name: str, seed: int) -> Scheme:
    folds = Folds.from_labels(np.where(is_test, 0, -1), 1, ["test"])
    units = Units(len(is_test))
    return Scheme(f"Test on {name}", units, lambda: iter([folds]), seed, is_partition=False)


def leave_out(units: Units, size: int, file_rows: Ints, seed: int) -> Scheme:
    total = len(units)
    if size >= total:
        message = f"Leaving out {size} of {counted(total, units.noun)} leaves none to train on."
        raise DataError("too_few_rows", message, "leave out fewer, or use more data.")
    if units.groups is None:
        every = np.arange(total + 1)
        folds = Folds(total, every[:-1], every, names=file_rows)
    else:
        folds = Folds.from_labels(units.groups.codes, total, units.groups.levels)
    what = "" if units.groups is None else "-group" if size == 1 else "-groups"
    description = f"Leave-{'one' if size == 1 else size}{what}-out cross-validation"
    if size == 1:
        return Scheme(description, units, lambda: iter([folds]), seed)
    subsets, is_complete = _subsets(units, size, seed)
    sizes = folds.sizes[subsets]
    rows = folds.rows[ragged_range(folds.starts[subsets].ravel(), sizes.ravel())]
    combined = Folds(units.n_rows, rows, offsets(sizes.sum(axis=1)))
    description += f", {'all' if is_complete else 'a sample of'} {len(subsets):,} subsets"
    found = () if is_complete else (diagnostics.sampled_subsets(len(subsets), size),)
    return Scheme(
        description, units, lambda: iter([combined]), seed, is_partition=False, diagnostics=found
    )


def _subsets(units: Units, size: int, seed: int) -> tuple[Ints, bool]:
    """Every subset of units, or a sample of distinct ones if there are too many."""
    total, most = len(units), limits.LEAVE_OUT_SUBSETS
    if min(size, total - size) < 20 and math.comb(total, size) <= most:
        return np.array(list(itertools.combinations(range(total), size))), True
    if most * size * units.n_rows // total > limits.PREDICTIONS:
        message = f"--leave-out {size} needs more than {limits.PREDICTIONS:,} predictions."
        raise UsageError("limit", message, "use `cvboot cv --holdout` with --repeats.")
    rng = np.random.default_rng(seed)
    drawn: dict[bytes, Ints] = {}
    while len(drawn) < most:
        subset = np.sort(rng.choice(total, size, replace=False, shuffle=False))
        drawn[subset.tobytes()] = subset
    return np.array(list(drawn.values())), False


def _refuse_too_many_folds(count: int, units: Units) -> None:
    total = len(units)
    if count > total:
        verb = "is" if total == 1 else "are"
        message = f"--folds is {count}, but only {counted(total, units.noun)} {verb} usable."
        hint = f"choose 2 to {total} folds, or run `cvboot loocv`." if total > 1 else "add rows."
        raise DataError("too_few_rows", message, hint)


def _shuffled(units: Units, stream: np.random.SeedSequence) -> Ints:
    """Units in random order, stratum by stratum, so that dealing them out balances the strata."""
    rng = np.random.default_rng(stream)
    order = rng.permutation(len(units))
    if units.strata is None:
        return order
    # Strata come in random order too, or a holdout would always pass over the same small ones.
    places = rng.permutation(units.strata.max() + 1)[units.strata]
    return order[np.argsort(places[order], kind="stable")]


def _runs(total: int, count: int) -> Ints:
    """Labels for `count` consecutive runs, the longer ones first."""
    return np.repeat(np.arange(count), total // count + (np.arange(count) < total % count))


def _labels(units: Units, order: Ints, assigned: Ints) -> Ints:
    labels = np.full(len(units), -1)
    labels[order] = assigned
    return units.to_rows(labels)


def _with_gap(folds: Folds, gap: int) -> Folds:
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
