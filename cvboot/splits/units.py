"""What moves together when rows are split or resampled: a row or a group, within its stratum."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints, Scalar
from cvboot.data.categories import Categories, Column
from cvboot.data.table import Table
from cvboot.errors import DataError
from cvboot.phrases import as_argument, quote
from cvboot.splits.folds import Folds

# A numeric column with more values than this is cut into quartiles.
_MOST_NUMERIC_STRATA = 10


@dataclass(frozen=True)
class Units:
    n_rows: int
    groups: Categories | None = None
    # For each unit.
    strata: Ints | None = None
    # Whether the strata are the quartiles of a number.
    is_cut: bool = False
    # Where only the distinct rows are kept, how many rows of the data each stands for.
    copies: Ints | None = None

    @classmethod
    def labelled(cls, codes: Ints) -> "Units":
        """Rows in unnamed groups."""
        return cls(len(codes), Categories(codes, [""] * (int(codes.max()) + 1)))

    def __len__(self) -> int:
        return self.n_rows if self.groups is None else len(self.groups.levels)

    @property
    def noun(self) -> str:
        return "row" if self.groups is None else "group"

    def stratified_by(self, name: str | None) -> str:
        return f"stratified by quartiles of {name}" if self.is_cut else f"stratified by {name}"

    def of_rows(self, rows: Ints) -> Ints:
        return rows if self.groups is None else self.groups.codes[rows]

    def to_rows(self, per_unit: NDArray[Scalar]) -> NDArray[Scalar]:
        """Give each row its unit's value, along the last axis."""
        return per_unit if self.groups is None else per_unit[..., self.groups.codes]

    @cached_property
    def by_group(self) -> tuple[Ints, Ints]:
        """The rows sorted by group, and where each group starts."""
        assert self.groups is not None
        folds = Folds.from_labels(self.groups.codes, len(self))
        return folds.rows, folds.starts[:-1]

    def batches(self, most_rows: int) -> Iterator[Ints]:
        """(groups, size): the rows of groups of one size, which can be worked on as one array."""
        order, starts = self.by_group
        sizes = np.diff(starts, append=self.n_rows)
        for size in np.unique(sizes[sizes > 0]).tolist():
            own = starts[sizes == size]
            for span in parallel.spans(len(own), most_rows // size):
                yield order[own[span, None] + np.arange(size)]

    def sums(self, per_row: Floats) -> Floats:
        """Sum (..., rows, k) over the rows of each unit."""
        if self.groups is None:
            return per_row
        order, starts = self.by_group
        return np.asarray(np.add.reduceat(per_row.take(order, axis=-2), starts, axis=-2))

    def centred(self, per_unit: Floats) -> Floats:
        """Values less the mean of their stratum, or of all where there are no strata."""
        strata = np.zeros(len(per_unit), np.intp) if self.strata is None else self.strata
        means = np.bincount(strata, per_unit) / np.maximum(np.bincount(strata), 1)
        return np.asarray(per_unit - means[strata])

    def first_group_across(self, labels: Ints) -> str | None:
        """A group whose rows do not all have the same label, if there is one."""
        if self.groups is None:
            return None
        of_group = np.empty(len(self), np.intp)
        of_group[self.groups.codes] = labels
        across = self.groups.codes[self.to_rows(of_group) != labels]
        return self.groups.levels[across[0]] if len(across) else None

    def in_file_order(self) -> Ints:
        if self.groups is None:
            return np.arange(self.n_rows)
        return np.argsort(self.by_group[0][self.by_group[1]])


def has_labels(table: Table, rows: Ints, labels: Sequence[str], stratify: str | None) -> Bools:
    """Which of these rows have every value that is needed to place them."""
    keep = np.ones(len(rows), bool)
    for name in filter(None, [*labels, stratify]):
        keep &= table.has_value(name, is_label=name in labels)[rows]
        if not keep.any():
            message = f"Column {quote(name)} is empty on every usable row."
            raise DataError("no_rows", message, "choose another column.")
    return keep


def read_units(table: Table, rows: Ints, group: str | None, stratify: str | None) -> Units:
    """For balancing folds, where a group's stratum is that of most of its rows."""
    units = _grouped(table, rows, group)
    if stratify is None:
        return units
    strata, is_cut = _strata(table.column(stratify)[rows], units, keeps_codes=False)
    if units.groups is not None:
        cells, sizes = np.unique([units.groups.codes, strata], axis=1, return_counts=True)
        by_size = np.lexsort([-sizes, cells[0]])
        strata = cells[1, by_size[np.unique(cells[0], return_index=True)[1]]]
    return replace(units, strata=strata, is_cut=is_cut)


def read_sampling_units(table: Table, rows: Ints, group: str | None, stratify: str | None) -> Units:
    """For resampling, which imitates how the data were drawn: each group within one stratum."""
    units = _grouped(table, rows, group)
    if stratify is None:
        return units
    strata, is_cut = _strata(table.column(stratify)[rows], units, keeps_codes=True)
    if (across := units.first_group_across(strata)) is not None:
        message = f"The group {quote(across)} of {group} is in several strata of {stratify}."
        both = as_argument(f"{stratify}:{group}")
        hint = (
            f"if each stratum numbers its own groups, use --group {both}; if not, drop --stratify."
        )
        raise DataError("group_across_strata", message, hint)
    of_units = np.empty(len(units), np.intp)
    of_units[units.of_rows(np.arange(len(rows)))] = strata
    return replace(units, strata=of_units, is_cut=is_cut)


def _grouped(table: Table, rows: Ints, group: str | None) -> Units:
    groups = table.labels(group)[rows].compact() if group else None
    if groups is not None and len(groups.levels) < 2:
        message = f"--group {quote(group or '')} has only one value."
        raise DataError("too_few_rows", message, "choose a column with several groups.")
    return Units(len(rows), groups)


def _strata(column: Column, units: Units, keeps_codes: bool) -> tuple[Ints, bool]:
    """Each row's stratum, and whether the column was cut at its quartiles.

    With `keeps_codes`, whole numbers that each have at least two units are not cut.
    """
    if isinstance(column, Categories):
        return column.codes, False
    values, codes = np.unique(column, return_inverse=True)
    if len(values) <= _MOST_NUMERIC_STRATA:
        return codes, False
    if keeps_codes and (values % 1 == 0).all():
        pairs = np.unique(codes * len(units) + units.of_rows(np.arange(len(codes))))
        if np.bincount(pairs // len(units)).min() >= 2:
            return codes, False
    return np.searchsorted(np.quantile(column, [0.25, 0.5, 0.75]), column), True
