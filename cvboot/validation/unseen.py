"""Held-out rows of a category that their training rows lack. No model is scored on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Bools, Ints
from cvboot.formula.cells import CategoryCells, distinct
from cvboot.splits.folds import Folds


@dataclass(frozen=True)
class Unseen:
    """Masks over the folds' withheld rows."""

    rows: Bools
    # The first row of each category that a fold takes away whole.
    firsts: Bools
    names: list[str]


def find_unseen(terms: Sequence[CategoryCells], folds: Folds) -> Unseen | None:
    rows, firsts = np.zeros((2, len(folds.rows)), bool)
    names = []
    for cells in terms:
        lost, first = _taken_whole(cells, folds)
        is_new = ~rows[first] if folds.tested is None else ~rows[first] & folds.tested[first]
        names += [cells.name(row) for row in folds.rows[first[is_new]].tolist()]
        rows[lost] = firsts[first] = True
    return Unseen(rows, firsts, names) if rows.any() else None


def _taken_whole(cells: CategoryCells, folds: Folds) -> tuple[Ints, Ints]:
    """Where the cells that a fold takes whole are among its rows, and where each starts."""
    fits_in_a_fold = cells.sizes <= folds.sizes.max()
    if not fits_in_a_fold.any():
        return np.arange(0), np.arange(0)
    at = np.flatnonzero(fits_in_a_fold[cells.codes[folds.rows]])
    codes = cells.codes[folds.rows[at]]
    _, keys = distinct(folds.fold_of[at] * len(cells.sizes) + codes, len(folds) * len(cells.sizes))
    is_lost = np.bincount(keys)[keys] == cells.sizes[codes]
    return at[is_lost], at[is_lost][np.unique(keys[is_lost], return_index=True)[1]]
