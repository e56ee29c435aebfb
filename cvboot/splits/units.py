"""What moves together when rows are split or resampled: a row or a group, within its stratum."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.data.categories import Categories
from cvboot.data.table import Table
from cvboot.errors import DataError
from cvboot.formula.frame import Frame
from cvboot.phrases import quote
from cvboot.splits.folds import Folds

# A numeric column with more values than this is cut into quartiles.
_MOST_NUMERIC_STRATA = 10


@dataclass(frozen=True)
class Units:
    n_rows: int
    groups: Categories | None = None
    # For each unit.
    strata: Ints | None = None

    def __len__(self) -> int:
        return self.n_rows if self.groups is None else len(self.groups.levels)

    @property
    def noun(self) -> str:
        return "row" if self.groups is None else "group"

    def of_rows(self, rows: Ints) -> Ints:
        return rows if self.groups is None else self.groups.codes[rows]

    def to_rows(self, per_unit: Ints) -> Ints:
        """Give each row its unit's value, along the last axis."""
        return per_unit if self.groups is None else per_unit[..., self.groups.codes]

    @cached_property
    def by_group(self) -> tuple[Ints, Ints]:
        """The rows sorted by group, and where each group starts."""
        assert self.groups is not None
        folds = Folds.from_labels(self.groups.codes, len(self))
        return folds.rows, folds.starts[:-1]

    def centred(self, per_unit: Floats) -> Floats:
        """Values less the mean of their stratum, or of all where there are no strata."""
        strata = np.zeros(len(per_unit), np.intp) if self.strata is None else self.strata
        means = np.bincount(strata, per_unit) / np.maximum(np.bincount(strata), 1)
        return np.asarray(per_unit - means[strata])

    def in_file_order(self) -> Ints:
        if self.groups is None:
            return np.arange(self.n_rows)
        return np.argsort(self.by_group[0][self.by_group[1]])


def has_labels(
    table: Table, frame: Frame, labels: Sequence[str | None], stratify: str | None
) -> Bools:
    """Which of the frame's rows have every value that is needed to place them."""
    keep = np.ones(len(frame), bool)
    for name in filter(None, [*labels, stratify]):
        keep &= table.has_value(name, is_label=name in labels)[frame.rows]
        if not keep.any():
            message = f"Column {quote(name)} is empty on every usable row."
            raise DataError("no_rows", message, "choose another column.")
    return keep


def read_units(table: Table, frame: Frame, group: str | None, stratify: str | None) -> Units:
    """A group's stratum is that of most of its rows."""
    groups = table.labels(group)[frame.rows].compact() if group else None
    if groups is not None and len(groups.levels) < 2:
        message = f"--group {quote(group or '')} has only one value."
        raise DataError("too_few_rows", message, "choose a column with several groups.")
    strata = _strata(table, frame, stratify) if stratify else None
    if groups is not None and strata is not None:
        cells, sizes = np.unique([groups.codes, strata], axis=1, return_counts=True)
        by_size = np.lexsort([-sizes, cells[0]])
        strata = cells[1, by_size[np.unique(cells[0], return_index=True)[1]]]
    return Units(len(frame), groups, strata)


def _strata(table: Table, frame: Frame, name: str) -> Ints:
    column = table.column(name)[frame.rows]
    if isinstance(column, Categories):
        return column.codes
    values, codes = np.unique(column, return_inverse=True)
    if len(values) <= _MOST_NUMERIC_STRATA:
        return codes
    return np.searchsorted(np.quantile(column, [0.25, 0.5, 0.75]), column)
