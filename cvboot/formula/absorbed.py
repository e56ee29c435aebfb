"""A factor of many levels, which gets no columns: its means are taken out of the others.

By the Frisch-Waugh-Lovell theorem, least squares on what is left has the same slopes and residuals
as with a dummy for each level. A level's own constant is then the mean of its y - Xβ.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvboot import limits
from cvboot.arrays import Floats, Ints
from cvboot.data.categories import Categories
from cvboot.formula.cells import CategoryCells
from cvboot.formula.columns import INTERCEPT, is_categorical, term_margins
from cvboot.formula.syntax import Node
from cvboot.formula.terms import Formula
from cvboot.formula.variables import has_call, is_learned

# A column with a new value in more than this share of the rows is an identifier.
_IDENTIFIER_SHARE = 0.9


@dataclass(frozen=True)
class AbsorbedFactor:
    # Index of its term.
    term: int
    # Each row's level; -1 in a row to predict whose level is unknown.
    codes: Ints
    n_levels: int
    # The name of each level's coefficient; none for a fixed effect. With a baseline, the
    # first is the intercept and the others are differences from it.
    names: Sequence[str] = ()
    has_baseline: bool = False
    # Whether lump() makes its levels, so that training rows may leave some empty.
    is_lumped: bool = False

    @classmethod
    def of(
        cls, formula: Formula, categories: Mapping[Node, Categories], term: int
    ) -> "AbsorbedFactor":
        first, *others = formula.terms[term]
        if others:
            cells = CategoryCells.of({f.name: categories[f.node] for f in (first, *others)})
            return cls(term, cells.codes, len(cells.sizes))
        labels = categories[first.node]
        if not formula.is_listed(term):
            return cls(term, labels.codes, len(labels.levels))
        names = [f"{first.name}[{level}]" for level in labels.levels]
        has_baseline = first in term_margins(formula, categories)[term]
        if has_baseline:
            names[0] = "Intercept"
        return cls(
            term, labels.codes, len(names), names, has_baseline, has_call(first.node, "lump")
        )

    def recoded(self, formula: Formula, categories: Mapping[Node, Categories]) -> "AbsorbedFactor":
        """With the same levels, on rows that start with these."""
        first, *others = formula.terms[self.term]
        if not others:
            return replace(self, codes=categories[first.node].codes)
        found = AbsorbedFactor.of(formula, categories, self.term)
        own = np.full(found.n_levels, -1)
        own[found.codes[: len(self.codes)]] = self.codes
        return replace(self, codes=own[found.codes])

    def term_of(self, level: int) -> int:
        """Of a level's coefficient."""
        return INTERCEPT if self.has_baseline and not level else self.term

    def contrasts(self, per_level: Floats) -> Floats:
        """From (levels, ...) constants of the levels, to what their `names` stand for."""
        if not self.has_baseline:
            return per_level[: len(self.names)]
        return np.concatenate([per_level[:1], per_level[1:] - per_level[0]])


def term_to_absorb(
    formula: Formula, categories: Mapping[Node, Categories], most_dummies: float
) -> int | None:
    """The categorical term with the most levels, if those are more than `most_dummies`."""
    if math.prod(len(labels.levels) for labels in categories.values()) <= most_dummies:
        return None
    uses = Counter(factor.node for term in formula.terms for factor in term)
    chosen, margins = None, term_margins(formula, categories)
    for at, term in enumerate(formula.terms):
        # The combinations of several can be numbered once only if no training set recodes them.
        is_fixed = len(term) == 1 or not any(is_learned(factor.node) for factor in term)
        is_fixed &= all(is_categorical(factor, categories) for factor in term)
        is_apart = all(uses[factor.node] == 1 for factor in term)
        has_plain_contrasts = len(term) == 1 and (formula.has_intercept or not margins[at])
        if not (is_fixed and is_apart and (has_plain_contrasts or not formula.is_listed(at))):
            continue
        cells = CategoryCells.of({factor.name: categories[factor.node] for factor in term})
        identifier = max(limits.DESIGN_COLUMNS, _IDENTIFIER_SHARE * len(cells.codes))
        if most_dummies < len(cells.sizes) <= identifier:
            chosen, most_dummies = at, len(cells.sizes)
    return chosen


@dataclass(frozen=True)
class LevelSums:
    """Over some rows, by level. One more level at the end is empty, and stands for the code -1."""

    counts: Ints
    weights: Floats
    # (columns, levels + 1): Σ w·[X y].
    sums: Floats

    @classmethod
    def zeros(cls, columns: int, n_levels: int) -> "LevelSums":
        size = n_levels + 1
        return cls(np.zeros(size, np.intp), np.zeros(size), np.zeros((columns, size)))

    def add(self, codes: Ints, weights: Floats | None, block: Floats) -> None:
        """The rows of a (columns, rows) `block`."""
        np.add.at(self.counts, codes, 1)
        np.add.at(self.weights, codes, 1.0 if weights is None else weights)
        for sums, column in zip(self.sums, block, strict=True):
            np.add.at(sums, codes, column if weights is None else column * weights)

    def __sub__(self, part: "LevelSums") -> "LevelSums":
        return LevelSums(
            self.counts - part.counts, self.weights - part.weights, self.sums - part.sums
        )

    @cached_property
    def inverse_weights(self) -> Floats:
        """The variance of each level's mean, in units of σ²; NaN for a level without rows."""
        return np.asarray(1 / np.where(self.counts > 0, self.weights, np.nan))

    @cached_property
    def means(self) -> Floats:
        return self.sums * self.inverse_weights
