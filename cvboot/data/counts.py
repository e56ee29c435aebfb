"""How a run's rows were accounted for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Ints
from cvboot.data.categories import Categories, Column
from cvboot.data.table import Table

# A way to read a named column: as it is, or as labels.
Reader = Callable[[Table, str], Column]


@dataclass(frozen=True)
class Missing:
    """The dropped rows that lack one column's value. A row may lack several."""

    column: str
    # How the column's missing values are written, where that is known; "" is an empty cell.
    markers: Sequence[str]
    rows: int


@dataclass(frozen=True)
class RowCounts:
    source: str
    read: int
    used: int
    # Usable, and due to be held out, but given no score.
    unscored: int = 0
    missing: Sequence[Missing] = ()
    # Dropped rows that lack no value of their own, but one from an earlier step.
    without_lag: int = 0
    # What the source says that it skipped or set aside.
    notes: Sequence[str] = ()
    # By --where, or for a weight of 0.
    excluded: int = 0

    @property
    def dropped(self) -> int:
        return self.read - self.excluded - self.used


def count_rows(
    table: Table, used: Ints, needed: Mapping[str, Reader], unscored: int = 0, of_test: bool = False
) -> RowCounts:
    """Account for the rows of DATA, or of the test file, given the positions that were `used`.

    `needed` has the columns whose value a row must have, each with the way it was read.
    """
    source = table.sources[of_test]
    own = table.in_test_file() == of_test
    if table.rows is not None:
        own &= table.rows >= 0
    read, missing, without_lag = int(np.count_nonzero(own)), [], 0
    if len(used) < read:
        own[used] = False
        dropped = table.arranged(np.flatnonzero(own))
        dropped = dropped if of_test else dropped.first_source()
        is_explained = np.zeros(len(dropped), bool)
        for name, reader in needed.items():
            column = reader(dropped, name)
            lacks = column.codes < 0 if isinstance(column, Categories) else np.isnan(column)
            is_explained |= lacks
            if lacks.any():
                missing.append(Missing(name, list(source.missing_markers(name)), int(lacks.sum())))
        without_lag = int(np.count_nonzero(~is_explained))
    missing.sort(key=lambda each: -each.rows)
    notes = list(source.notes())
    return RowCounts(source.name, read, len(used), unscored, missing, without_lag, notes)
