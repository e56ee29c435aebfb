"""Held-out rows of a category that their training rows lack. No model is scored on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Bools, Ints
from cvboot.data.categories import Categories
from cvboot.formula.design import Design
from cvboot.formula.syntax import Node
from cvboot.splits.folds import Folds


@dataclass(frozen=True)
class Unseen:
    """Masks over a round's withheld rows."""

    rows: Bools
    # The first row of each category that a fold takes away whole.
    firsts: Bools
    names: list[str]


class Cells:
    """The levels of one category, or the combinations of several in an interaction."""

    def __init__(self, design: Design, nodes: tuple[Node, ...]) -> None:
        self.variables: dict[str, Categories] = {n.text: design.categories[n] for n in nodes}
        first, *others = self.variables.values()
        self.codes = first.codes
        for labels in others:
            combined = self.codes * len(labels.levels) + labels.codes
            self.codes = np.unique(combined, return_inverse=True)[1]
        self.totals = np.bincount(self.codes)

    def name(self, row: int) -> str:
        levels = (
            f"{name}[{each.levels[each.codes[row]]}]" for name, each in self.variables.items()
        )
        return ":".join(levels)

    def lost(self, folds: Folds) -> tuple[Ints, Ints]:
        """Where the cells that a fold takes whole are among its rows, and where each starts."""
        could_be = self.totals <= folds.sizes.max()
        at = np.flatnonzero(could_be[self.codes[folds.rows]]) if could_be.any() else np.arange(0)
        codes = self.codes[folds.rows[at]]
        keys = folds.fold_of[at] * len(self.totals) + codes if len(at) else at
        size = len(folds) * len(self.totals)
        if size <= 4 * len(keys):
            counts = np.bincount(keys, minlength=size)[keys]
        else:
            _, key_of, counts = np.unique(keys, return_inverse=True, return_counts=True)
            counts = counts[key_of]
        is_lost = counts == self.totals[codes]
        return at[is_lost], at[is_lost][np.unique(keys[is_lost], return_index=True)[1]]


def cells_of(design: Design) -> list[Cells]:
    sets = sorted(design.category_sets(), key=lambda nodes: (len(nodes), [n.text for n in nodes]))
    return [Cells(design, nodes) for nodes in sets]


def find_unseen(cells: Sequence[Cells], folds: Folds) -> Unseen | None:
    rows, firsts = np.zeros((2, len(folds.rows)), bool)
    names = []
    for each in cells:
        lost, first = each.lost(folds)
        is_new = ~rows[first] & (True if folds.tested is None else folds.tested[first])
        names += [each.name(row) for row in folds.rows[first[is_new]].tolist()]
        rows[lost] = firsts[first] = True
    return Unseen(rows, firsts, names) if rows.any() else None
