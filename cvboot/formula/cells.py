"""The cells of a term: the levels of a category, or the combinations of several."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Ints
from cvboot.data.categories import Categories


def distinct(keys: Ints, bound: int) -> tuple[Ints, Ints]:
    """The distinct values among keys from 0 to `bound` - 1, and which of them each key is."""
    if bound > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    # Marking is several times faster than sorting.
    is_present = np.zeros(bound, bool)
    is_present[keys] = True
    return np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[keys]


@dataclass(frozen=True)
class CategoryCells:
    variables: Mapping[str, Categories]
    # Each row's cell, and each cell's number of rows.
    codes: Ints
    sizes: Ints

    @classmethod
    def of(cls, variables: Mapping[str, Categories]) -> "CategoryCells":
        first, *others = variables.values()
        codes = first.codes
        for labels in others:
            # The one more leaves room for the code -1 of a row to predict.
            keys = codes * (len(labels.levels) + 1) + labels.codes
            codes = np.unique(keys, return_inverse=True)[1]
        return cls(variables, codes, np.bincount(codes))

    @property
    def label(self) -> str:
        return ":".join(self.variables)

    def name(self, row: int) -> str:
        """Of the row's cell, like arm[drug]:site[3]."""
        return ":".join(
            f"{name}[{labels.levels[labels.codes[row]]}]" for name, labels in self.variables.items()
        )
