"""A column of labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Floats, Ints

LOGICAL_LEVELS = ["FALSE", "TRUE"]


@dataclass(frozen=True)
class Categories:
    """`codes` index the sorted `levels`; -1 is missing."""

    codes: Ints
    levels: Sequence[str]

    @classmethod
    def from_numbers(cls, values: Floats) -> "Categories":
        distinct, codes = np.unique(values, return_inverse=True)
        levels = [number_label(value) for value in distinct[~np.isnan(distinct)].tolist()]
        return cls(np.where(codes < len(levels), codes, -1), levels)

    @classmethod
    def from_truths(cls, values: Floats) -> "Categories":
        return cls(np.nan_to_num(values, nan=-1).astype(np.intp), LOGICAL_LEVELS)

    @property
    def is_logical(self) -> bool:
        return 0 < len(self.levels) <= 2 and set(self.levels) <= set(LOGICAL_LEVELS)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Ints | slice) -> "Categories":
        return Categories(self.codes[rows], self.levels)

    def counts(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def recoded(self, codes: Ints | Sequence[int], levels: Sequence[str]) -> "Categories":
        """Give old level i the new code `codes[i]`."""
        return Categories(np.append(codes, -1).astype(np.intp)[self.codes], levels)

    def compact(self) -> "Categories":
        """Without the levels that no row has."""
        present = self.counts() > 0
        if present.all():
            return self
        kept = [self.levels[at] for at in np.flatnonzero(present).tolist()]
        return self.recoded(np.cumsum(present) - 1, kept)

    def joined(self, other: "Categories") -> "Categories":
        """These rows, then the other's. New levels come last."""
        levels = list(dict.fromkeys([*self.levels, *other.levels]))
        position = {level: at for at, level in enumerate(levels)}
        codes = other.recoded([position[level] for level in other.levels], levels).codes
        return Categories(np.concatenate([self.codes, codes]), levels)


Column = Floats | Categories


def number_label(value: float) -> str:
    return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)


def take(column: Column, rows: Ints) -> Column:
    """The given rows, where row -1 is missing."""
    if isinstance(column, Categories):
        return Categories(np.where(rows < 0, -1, column.codes[rows]), column.levels)
    return np.where(rows < 0, np.nan, column[rows])
