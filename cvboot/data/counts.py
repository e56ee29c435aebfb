"""How a run's rows were accounted for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Bools, Ints
from cvboot.data.categories import Column, is_missing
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


@dataclass(frozen=True)
class Needs:
    """What a row needs in order to be used. Masks are over the table's rows."""

    # Columns whose value it must have, each with its gaps or else the way to read it.
    columns: Mapping[str, Bools | Reader]
    # Terms that can lack a value of their own, such as cut(), with the rows where they do.
    term_gaps: Mapping[str, Bools]
    # The rows of weight 0.
    weightless: Bools | None


def count_rows(
    table: Table, used: Ints, needs: Needs, unscored: int = 0, of_test: bool = False
) -> RowCounts:
    """Account for the rows of DATA, or of the test file, given the positions that were `used`."""
    source = table.sources[of_test]
    own = table.in_test_file() == of_test
    if table.rows is not None:
        own &= table.rows >= 0
    read, missing, without_lag = int(np.count_nonzero(own)) + table.excluded[of_test], [], 0
    if needs.weightless is not None:
        own &= ~needs.weightless
    excluded = read - int(np.count_nonzero(own))
    if len(used) < read - excluded:
        own[used] = False
        dropped = table.arranged(np.flatnonzero(own))
        dropped = dropped if of_test else dropped.first_source()
        gaps = {
            name: is_missing(known(dropped, name)) if callable(known) else known[own]
            for name, known in needs.columns.items()
        }
        gaps |= {name: gap[own] for name, gap in needs.term_gaps.items()}
        is_explained = np.zeros(len(dropped), bool)
        for name, lacks in gaps.items():
            is_explained |= lacks
            if lacks.any():
                markers = list(source.missing_markers(name)) if name in needs.columns else []
                missing.append(Missing(name, markers, int(lacks.sum())))
        without_lag = int(np.count_nonzero(~is_explained))
    missing.sort(key=lambda each: -each.rows)
    notes = list(source.notes())
    return RowCounts(source.name, read, len(used), unscored, missing, without_lag, notes, excluded)
