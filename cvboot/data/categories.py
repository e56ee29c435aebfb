"""A column of labels."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Bools, Floats, Ints, Rows

LOGICAL_LEVELS = ["FALSE", "TRUE"]
# Among so few values, a search finds a row's level sooner than a sort would, and in less room.
_SEARCHED_LEVELS = 1000

# In the order of the Unicode Collation Algorithm, which puts them before digits and letters.
_SIGNS = " _-–—,;:!?.'‘’\"“”()[]{}@*/\\&#%`^°+±<=>|~−≤≥¢$£¥€"
_SIGN_RANKS = str.maketrans({sign: chr(rank) for rank, sign in enumerate(_SIGNS, 1)})
# Acute, grave, breve, circumflex, caron, ring, diaeresis, double acute, tilde: the same standard.
_ACCENT_ORDER = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303"
_ACCENT_RANKS = str.maketrans(_ACCENT_ORDER, "".join(sorted(_ACCENT_ORDER)))
# Letters that Unicode does not take apart into a base and an accent.
_BASE_LETTERS = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "đ": "d", "ı": "i", "ł": "l"})
_ACCENT = re.compile("[\u0300-\u036f]")


@dataclass(frozen=True)
class Categories:
    """`codes` index the sorted `levels`; -1 is missing."""

    codes: Ints
    levels: Sequence[str]

    @classmethod
    def from_numbers(cls, values: Floats) -> "Categories":
        distinct = np.unique(values)
        is_few = len(distinct) <= _SEARCHED_LEVELS
        codes = distinct.searchsorted(values) if is_few else np.unique_inverse(values)[1]
        levels = [number_label(value) for value in distinct[~np.isnan(distinct)].tolist()]
        codes[codes >= len(levels)] = -1
        return cls(codes, levels)

    @classmethod
    def from_truths(cls, values: Floats) -> "Categories":
        return cls(np.nan_to_num(values, nan=-1).astype(np.intp), LOGICAL_LEVELS)

    @property
    def is_logical(self) -> bool:
        return 0 < len(self.levels) <= 2 and set(self.levels) <= set(LOGICAL_LEVELS)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Rows | Bools) -> "Categories":
        return Categories(self.codes[rows], self.levels)

    def counts(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def recoded(self, codes: Ints | Sequence[int], levels: Sequence[str]) -> "Categories":
        """Give old level i the new code `codes[i]`."""
        return Categories(np.append(codes, -1).astype(np.intp)[self.codes], levels)

    def with_levels(self, levels: Sequence[str]) -> "Categories":
        """The same labels among other levels. A label that is not among them becomes missing."""
        position = {level: at for at, level in enumerate(levels)}
        return self.recoded([position.get(level, -1) for level in self.levels], levels)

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
        return Categories(np.concatenate([self.codes, other.with_levels(levels).codes]), levels)


Column = Floats | Categories


def sorted_levels(levels: Iterable[str]) -> list[str]:
    """Labels in the order that R gives them in an English UTF-8 locale, on any machine.

    Letters decide first, then accents, then case: échec, Échec, egal, succès. The first level is
    the baseline of a factor, so the order sets the signs of coefficients.
    """
    labels = list(levels)
    # A million identifiers are transformed much faster as one string.
    joined = "\0".join(label.replace("\0", "") for label in labels)
    accented = unicodedata.normalize("NFKD", joined.casefold()).translate(_ACCENT_RANKS)
    letters = _ACCENT.sub("", accented).translate(_BASE_LETTERS).translate(_SIGN_RANKS)
    keys: Sequence[str] | Sequence[tuple[str, ...]] = letters.split("\0")
    if len(set(keys)) < len(keys):
        cases = map(str.swapcase, labels)
        keys = list(zip(letters.split("\0"), accented.split("\0"), cases, strict=True))
    return [labels[at] for at in sorted(range(len(labels)), key=keys.__getitem__)]


def number_label(value: float) -> str:
    """A number as a level or in a message: 3, not 3.0."""
    return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)


def take(column: Column, rows: Ints) -> Column:
    """The given rows, where row -1 is missing."""
    if isinstance(column, Categories):
        return Categories(np.where(rows < 0, -1, column.codes[rows]), column.levels)
    return np.where(rows < 0, np.nan, column[rows])


def is_missing(column: Column) -> Bools:
    return np.asarray(column.codes < 0 if isinstance(column, Categories) else np.isnan(column))


def concatenated(first: Column, second: Column) -> Column:
    """Of two columns of one kind."""
    if isinstance(first, Categories):
        assert isinstance(second, Categories)
        return first.joined(second)
    assert not isinstance(second, Categories)
    return np.concatenate([first, second])
