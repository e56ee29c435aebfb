"""How far each column can be centred without changing the model.

x^3 may be replaced by a cubic orthogonal polynomial only if the model also spans 1, x and x^2; x:z
by a centred product only if it also spans x, z and 1. This finds, for each power in each column,
how many lower powers the earlier columns supply.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from cvboot.formula.columns import INTERCEPT, DesignColumn, Monomial, Variable
from cvboot.formula.syntax import Node

# A monomial as a sum of columns: the weight of each, by position.
Sum = Mapping[int, int]


class Mixing(Enum):
    """Which earlier columns a column may absorb, and still mean the same to the fitter."""

    ANY = auto()
    # Selection takes or leaves whole terms.
    WITHIN_TERMS = auto()
    # A penalty tells all columns apart.
    INTERCEPT_ONLY = auto()


class Power(NamedTuple):
    """x^raw times the orthogonal polynomial of degree `orthogonal`."""

    variable: Variable
    raw: int
    orthogonal: int


@dataclass(frozen=True)
class Recipe:
    powers: tuple[Power, ...]
    levels: tuple[tuple[Node, int], ...]
    # Each monomial that it mixes: the exponents above the raw ones, and that monomial in columns.
    pieces: tuple[tuple[tuple[int, ...], Sum], ...]


class _Span:
    """The monomials that some columns span."""

    def __init__(self, level_counts: Mapping[Node, int]) -> None:
        self.level_counts = level_counts
        self.positions: dict[Monomial, int] = {}

    def express(self, monomial: Monomial) -> Sum | None:
        if monomial in self.positions:
            return {self.positions[monomial]: 1}
        for node, code in monomial.levels:
            # A baseline is the whole less the other levels.
            whole = replace(monomial, levels=monomial.levels - {(node, 0)})
            others = self._over_levels(whole, node, 1) if code == 0 else None
            if others is not None and (total := self.express(whole)) is not None:
                weights = Counter(total)
                weights.subtract(others)
                return weights
        for node in self.level_counts.keys() - {node for node, _ in monomial.levels}:
            if parts := self._over_levels(monomial, node, 0):
                return parts
        return None

    def _over_levels(self, monomial: Monomial, node: Node, first: int) -> Sum | None:
        weights = {}
        for code in range(first, self.level_counts[node]):
            at = self.positions.get(replace(monomial, levels=monomial.levels | {(node, code)}))
            if at is None:
                return None
            weights[at] = 1
        return weights


def plan(
    columns: Sequence[DesignColumn], level_counts: Mapping[Node, int], mixing: Mixing, absorbs: bool
) -> tuple[list[Recipe], Sum | None]:
    """A recipe for each column, and the constant as a sum of columns if they span it.

    A design that `absorbs` a factor has the constant already, at the position after its columns.
    """
    span, count = _Span(level_counts), len(columns)
    if absorbs:
        columns = [*columns, DesignColumn("", Monomial(), INTERCEPT)]
        span.positions[Monomial()] = count
    recipes = []
    for at, column in enumerate(columns[:count]):
        allowed = {Mixing.ANY: None, Mixing.WITHIN_TERMS: {-1, column.term}}.get(mixing, {-1})
        recipes.append(_recipe(at, columns, span, allowed))
        span.positions.setdefault(column.monomial, at)
    return recipes, span.express(Monomial())


def _recipe(
    at: int, columns: Sequence[DesignColumn], span: _Span, terms: set[int] | None
) -> Recipe:
    monomial = columns[at].monomial
    # Sets have no fixed order, and the order of products shows in the last digit.
    ordered = sorted(monomial.powers, key=lambda item: (item[0].node.text, item[0].part))
    powers = [Power(variable, power, 0) for variable, power in ordered]
    pieces: dict[tuple[int, ...], Sum] = {tuple(power.raw for power in powers): {at: 1}}
    for which in range(len(powers)):
        while powers[which].raw:
            lower = dict(_next_lower(powers, which, monomial, span))
            sums = [weights for weights in lower.values() if weights is not None]
            used = {columns[position].term for weights in sums for position in weights}
            if len(sums) < len(lower) or (terms is not None and not used <= terms):
                break
            pieces.update(zip(lower, sums, strict=True))
            variable, raw, orthogonal = powers[which]
            powers[which] = Power(variable, raw - 1, orthogonal + 1)
    above = (
        (tuple(k - power.raw for k, power in zip(exponents, powers, strict=True)), weights)
        for exponents, weights in pieces.items()
    )
    return Recipe(tuple(powers), tuple(monomial.levels), tuple(above))


def _next_lower(
    powers: list[Power], which: int, monomial: Monomial, span: _Span
) -> Iterator[tuple[tuple[int, ...], Sum | None]]:
    """The monomials that one more step of centring in one variable would bring in."""
    ranges = [range(power.raw, power.raw + power.orthogonal + 1) for power in powers]
    ranges[which] = range(powers[which].raw - 1, powers[which].raw)
    for exponents in itertools.product(*ranges):
        lower = frozenset((p.variable, k) for p, k in zip(powers, exponents, strict=True) if k)
        yield exponents, span.express(replace(monomial, powers=lower))
