"""The splits of loocv: each row or group in turn, or each subset of them."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from cvboot import diagnostics, limits
from cvboot.arrays import Ints
from cvboot.data.table import Table
from cvboot.errors import DataError, UsageError
from cvboot.phrases import counted
from cvboot.splits.folds import Folds, offsets, ragged_range
from cvboot.splits.splits import InnerFolds, Splits
from cvboot.splits.units import Units, read_units


@dataclass(frozen=True)
class LeaveOut:
    """It answers the same questions as `KFold`."""

    size: int = 1
    group: str | None = None

    stratify: ClassVar[None] = None
    is_test_only: ClassVar[bool] = False
    lists_folds: ClassVar[bool] = False

    @property
    def fold_noun(self) -> str:
        if self.size > 1:
            return "subset"
        return "group" if self.group else "row"

    @property
    def label_columns(self) -> list[str]:
        return [self.group] if self.group else []

    @property
    def mixes_neighbours(self) -> bool:
        return not self.group

    def split(self, table: Table, rows: Ints, seed: int) -> Splits:
        units = read_units(table, rows, self.group, None)
        total, inner = len(units), InnerFolds(units, seed)
        if self.size >= total:
            message = (
                f"Leaving out {self.size} of {counted(total, units.noun)} leaves none to train on."
            )
            raise DataError("too_few_rows", message, "leave out fewer, or use more data.")
        if units.groups is None:
            every = np.arange(total + 1)
            is_whole_file = table.rows is None and total == len(table)
            names = every[1:] if is_whole_file else table.file_rows(rows)
            singles = Folds(total, every[:-1], every, names=names)
        else:
            singles = Folds.from_labels(units.groups.codes, total, units.groups.levels)
        if self.size == 1:
            name = "Leave-one-group-out" if self.group else "Leave-one-out"
            return Splits.fixed(f"{name} cross-validation", units, singles, inner)
        subsets, is_complete = _subsets(units, self.size, seed)
        sizes = singles.sizes[subsets]
        withheld = singles.rows[ragged_range(singles.starts[subsets].ravel(), sizes.ravel())]
        folds = Folds(units.n_rows, withheld, offsets(sizes.sum(axis=1)))
        name = f"Leave-{self.size}-groups-out" if self.group else f"Leave-{self.size}-out"
        which = f"{'all' if is_complete else 'a sample of'} {len(subsets):,} subsets"
        splits = Splits.fixed(f"{name} cross-validation, {which}", units, folds, inner, False)
        if is_complete:
            return splits
        return replace(splits, diagnostics=(diagnostics.sampled_subsets(len(subsets), self.size),))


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
