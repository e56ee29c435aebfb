"""The splits of cv: random or blocked folds, a holdout, or the folds of a column."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from cvboot import limits, options
from cvboot.arrays import Ints
from cvboot.data.table import Table
from cvboot.errors import DataError
from cvboot.options import refuse, refuse_clash
from cvboot.phrases import counted, quote, with_details
from cvboot.splits.folds import Folds
from cvboot.splits.splits import DEFAULT_FOLDS, InnerFolds, Splits, consecutive_runs, deal, with_gap
from cvboot.splits.units import Units, labels_at, read_units


@dataclass(frozen=True)
class KFold:
    folds: int | None = None
    repeats: int = 1
    fold_column: str | None = None
    holdout: float | None = None
    group: str | None = None
    stratify: str | None = None
    blocked: bool = False
    gap: int = 0
    has_test_file: bool = False

    # What a fold is called, and whether they are few enough to list unasked.
    fold_noun: ClassVar[str] = "fold"
    lists_folds: ClassVar[bool] = True

    @classmethod
    def parse(
        cls,
        folds: object,
        repeats: object,
        fold_column: str | None,
        holdout: object,
        group: str | None,
        stratify: str | None,
        blocked: bool,
        gap: object,
        has_test_file: bool,
    ) -> "KFold":
        """From the options of these names."""
        return cls(
            options.optional_whole_number("--folds", folds, 2),
            options.whole_number("--repeats", repeats, 1, limits.REPEATS),
            fold_column,
            None if holdout is None else options.fraction("--holdout", holdout, 0.25),
            group,
            stratify,
            blocked,
            options.whole_number("--gap", gap, 0),
            has_test_file,
        )

    def __post_init__(self) -> None:
        random = {"--repeats": self.repeats > 1, "--stratify": self.stratify}
        shapes = {"--folds": self.folds, "--holdout": self.holdout, "--blocked": self.blocked}
        refuse_clash(
            "--fold-column", self.fold_column, {**shapes, **random}, "the column fixes the folds."
        )
        refuse_clash(
            "--holdout", self.holdout, {"--folds": self.folds}, "a holdout is a single split."
        )
        refuse_clash(
            "--blocked", self.blocked, random, "blocks of consecutive rows are not random."
        )
        refuse(self.gap and not self.blocked, "--gap has no effect alone.", "add --blocked.")
        of_folds = {**random, "--blocked": self.blocked}
        refuse_clash("--test alone", self.is_test_only, of_folds, "add -k to get folds as well.")
        refuse(
            self.group and self.group in (self.stratify, self.fold_column),
            f"{quote(self.group or '')} cannot both be --group and shape the folds.",
            "to leave out one group at a time, run `cvboot loocv --group`.",
        )

    @property
    def is_test_only(self) -> bool:
        return self.has_test_file and not (self.folds or self.fold_column or self.holdout)

    @property
    def label_columns(self) -> list[str]:
        """The columns whose labels place a row."""
        return [name for name in (self.fold_column, self.group) if name]

    @property
    def mixes_neighbours(self) -> bool:
        """Whether a held-out row's neighbours in the file are likely to train."""
        return not (self.blocked or self.group or self.fold_column or self.is_test_only)

    def split(self, table: Table, rows: Ints, seed: int) -> Splits:
        """The splits of these `rows` of the table."""
        units = read_units(table, rows, self.group, self.stratify)
        inner = InnerFolds(units, seed, self.blocked, self.gap)
        if self.is_test_only:
            return Splits.fixed("", units, Folds.from_labels(np.full(len(rows), -1), 0), inner)
        if self.fold_column:
            return _from_column(self.fold_column, table, rows, units, seed)
        hands, description = self._hands(units)
        # These are kept for the whole run, and there is one for each unit.
        hands = hands.astype(np.min_scalar_type(-(self.folds or DEFAULT_FOLDS)))
        details = {
            f"{self.repeats} repeats": self.repeats > 1,
            "in consecutive blocks": self.blocked,
            f"gap {self.gap}": self.gap,
            f"grouped by {self.group}": self.group,
            units.stratified_by(self.stratify): self.stratify,
        }
        folds = partial(self._folds, units, hands, seed)
        is_partition = not self.holdout and not self.gap
        return Splits(
            with_details(description, details), units, folds, inner, self.repeats, is_partition
        )

    def _hands(self, units: Units) -> tuple[Ints, str]:
        """The fold of the first unit dealt, of the second, and so on; and what that is called."""
        total = len(units)
        if not self.holdout:
            count = self.folds or DEFAULT_FOLDS
            _refuse_too_many_folds(count, units)
            hands = consecutive_runs(total, count) if self.blocked else np.arange(total) % count
            return hands, f"{count:,}-fold cross-validation"
        held = math.floor(total * self.holdout + 0.5)
        if not 0 < held < total:
            message = (
                f"--holdout {self.holdout} of {counted(total, units.noun)} leaves a side empty."
            )
            raise DataError("too_few_rows", message, "choose a share nearer to 0.5.")
        if self.blocked:
            is_held = np.arange(total) >= total - held
        else:
            is_held = np.diff(np.arange(total + 1) * held // total) > 0
        return np.where(is_held, 0, -1), f"{self.holdout * 100:g}% holdout"

    def _folds(self, units: Units, hands: Ints, seed: int, repeat: int) -> Folds:
        stream = np.random.SeedSequence(seed, spawn_key=[repeat - 1])
        order = units.in_file_order() if self.blocked else _shuffled(units, stream)
        return with_gap(
            Folds.from_labels(deal(units, order, hands), int(hands.max()) + 1), self.gap
        )


def _from_column(name: str, table: Table, rows: Ints, units: Units, seed: int) -> Splits:
    labels = labels_at(table, name, rows)
    count = len(labels.levels)
    if count < 2:
        message = f"--fold-column {quote(name)} has only one value."
        raise DataError("too_few_rows", message, "number the folds 1, 2, ...")
    if (group := units.first_group_across(labels.codes)) is not None:
        message = f"The group {quote(group)} is in several folds."
        raise DataError("leak", message, "give each group one fold, or drop --fold-column.")
    folds = Folds.from_labels(labels.codes, count, labels.levels)
    inner = InnerFolds(units, seed, given_folds=Units(len(rows), labels))
    return Splits.fixed(f"{count:,}-fold cross-validation, folds from {name}", units, folds, inner)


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
