"""The columns that a formula's terms stand for, with R's rules for coding categories."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from cvboot import limits
from cvboot.data.categories import Categories
from cvboot.errors import DataError
from cvboot.formula import learned
from cvboot.formula.algebra import Factor, Term
from cvboot.formula.syntax import Node
from cvboot.formula.terms import Formula
from cvboot.formula.variables import BASES
from cvboot.phrases import quote

# The index of the term that the intercept counts as.
INTERCEPT = -1


class Variable(NamedTuple):
    """A number for each row: a node's values, or one column of a spline or poly()."""

    node: Node
    part: int = 0


@dataclass(frozen=True)
class Monomial:
    """A product of powers of variables and of indicators of levels."""

    powers: frozenset[tuple[Variable, int]] = frozenset()
    levels: frozenset[tuple[Node, int]] = frozenset()


@dataclass(frozen=True)
class DesignColumn:
    name: str
    monomial: Monomial
    # Index of its term.
    term: int
    # Its place in R's order.
    place: int = 0
    # The lowest --degree at which it is in the model.
    degree: int = 0


class _Choice(NamedTuple):
    name: str
    power: tuple[Variable, int] | None = None
    level: tuple[Node, int] | None = None
    degree: int = 0


def term_name(term: Term) -> str:
    return ":".join(factor.name for factor in term)


def design_columns(
    formula: Formula, categories: Mapping[Node, Categories], absorbed: int | None
) -> list[DesignColumn]:
    """In R's order. An `absorbed` term has none, and takes the intercept's place too."""
    columns = []
    if formula.has_intercept and absorbed is None:
        columns.append(DesignColumn("Intercept", Monomial(), INTERCEPT))
    for index, margins in enumerate(term_margins(formula, categories)):
        if index == absorbed:
            continue
        term = formula.terms[index]
        _limit_width(len(columns), term, categories)
        options = [list(_choices(f, categories, f in margins)) for f in reversed(term)]
        for chosen in itertools.product(*options):
            columns.append(_column(chosen[::-1], index, len(columns)))
    return columns


def term_margins(
    formula: Formula, categories: Mapping[Node, Categories]
) -> list[dict[Factor, int]]:
    """For each term, its categories that lose their baseline, and the earlier term that allows it.

    A category loses its baseline where the model already spans the term without that category.
    """
    # The index and the categorical part of earlier terms, by their numeric part.
    earlier: dict[frozenset[Factor], dict[int, set[Factor]]] = {}
    if formula.has_intercept:
        earlier[frozenset()] = {INTERCEPT: set()}
    found = []
    for index, term in enumerate(formula.terms):
        factors = {factor for factor in term if is_categorical(factor, categories)}
        others = earlier.setdefault(frozenset(term) - factors, {})
        margins = {}
        for factor in factors:
            spanning = [at for at, other in others.items() if factors - {factor} <= other]
            if spanning:
                margins[factor] = spanning[0]
        found.append(margins)
        others[index] = factors
    return found


def is_categorical(factor: Factor, categories: Mapping[Node, Categories]) -> bool:
    return factor.powers == (1,) and factor.node in categories


def _limit_width(so_far: int, term: Term, categories: Mapping[Node, Categories]) -> None:
    count = math.prod(
        len(categories[factor.node].levels)
        if is_categorical(factor, categories)
        else len(factor.powers) * learned.width(factor.node)
        for factor in term
    )
    if so_far + count > limits.DESIGN_COLUMNS:
        message = (
            f"The term {quote(term_name(term))} needs {count:,} columns, which takes the model "
            f"past the limit of {limits.DESIGN_COLUMNS:,}."
        )
        hint = "if it is an identifier, leave it out, or give it to --group."
        raise DataError("limit", message, hint)


def _choices(
    factor: Factor, categories: Mapping[Node, Categories], has_baseline: bool
) -> Iterator[_Choice]:
    node = factor.node
    if is_categorical(factor, categories):
        levels = list(enumerate(categories[node].levels))
        # A lone level keeps its column, so that it is dropped by name as a constant.
        for code, level in levels[has_baseline and len(levels) > 1 :]:
            yield _Choice(f"{factor.name}[{level}]", level=(node, code))
    elif node.is_call(*BASES):
        for part in range(learned.width(node)):
            yield _Choice(f"{factor.name}[{part + 1}]", power=(Variable(node, part), 1))
    else:
        for power in factor.powers:
            name = factor.name if factor.label or power == 1 else f"{factor.name}^{power}"
            yield _Choice(name, power=(Variable(node), power), degree=power * factor.is_graded)


def _column(choices: tuple[_Choice, ...], term: int, place: int) -> DesignColumn:
    powers: dict[Variable, int] = {}
    for variable, power in (choice.power for choice in choices if choice.power):
        powers[variable] = powers.get(variable, 0) + power
    levels = frozenset(choice.level for choice in choices if choice.level)
    name = ":".join(choice.name for choice in choices)
    degree = max(choice.degree for choice in choices)
    return DesignColumn(name, Monomial(frozenset(powers.items()), levels), term, place, degree)
