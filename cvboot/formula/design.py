"""A formula on a frame: its columns, and their numbers in a basis that is safe to solve.

The matrix is never held whole. A `Basis` builds any block of its rows on demand.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.data.categories import Categories
from cvboot.formula import centring, learned
from cvboot.formula.centring import Mixing, Recipe
from cvboot.formula.columns import DesignColumn, Variable, design_columns, is_categorical
from cvboot.formula.frame import Frame
from cvboot.formula.polynomials import Polynomials
from cvboot.formula.syntax import LOGICAL, Node
from cvboot.formula.terms import Formula
from cvboot.formula.variables import is_learned

Rows = Ints | slice


@dataclass(frozen=True)
class Design:
    formula: Formula
    frame: Frame
    response: Floats
    categories: Mapping[Node, Categories]
    # Lower degrees first, so that each model of a degree curve is a run of leading columns.
    columns: Sequence[DesignColumn]
    mixing: Mixing

    @classmethod
    def of(
        cls, formula: Formula, frame: Frame, response: Floats, mixing: Mixing = Mixing.ANY
    ) -> "Design":
        categories = {}
        for factor in formula.factors:
            values = frame.values.get(factor.node)
            if isinstance(values, Categories):
                categories[factor.node] = values.compact()
            elif values is not None and factor.node.is_operator(*LOGICAL):
                categories[factor.node] = Categories.from_truths(values).compact()

        def rank(column: DesignColumn) -> tuple[int, int, int]:
            order = len(formula.terms[column.term]) if column.term >= 0 else 0
            return column.degree, order, sum(power for _, power in column.monomial.powers)

        columns = sorted(design_columns(formula, categories), key=rank)
        return cls(formula, frame, response, categories, columns, mixing)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def width(self) -> int:
        return len(self.columns)

    def width_at(self, degree: int | None) -> int:
        return sum(degree is None or column.degree <= degree for column in self.columns)

    def without(self, positions: Collection[int]) -> "Design":
        kept = [column for at, column in enumerate(self.columns) if at not in positions]
        return replace(self, columns=kept) if positions else self

    def leading(self, width: int) -> "Design":
        return self.without(range(width, self.width))

    def in_formula_order(self) -> list[int]:
        return sorted(range(self.width), key=lambda at: self.columns[at].place)

    @cached_property
    def is_learned(self) -> bool:
        """Whether the functions that it spans depend on which rows train."""
        return any(is_learned(factor.node) for factor in self.formula.factors)

    def category_sets(self) -> set[tuple[Node, ...]]:
        """The categorical variables of each term that has any."""
        sets = (
            tuple(factor.node for factor in term if is_categorical(factor, self.categories))
            for term in self.formula.terms
        )
        return set(filter(None, sets))

    @cached_property
    def plan(self) -> tuple[list[Recipe], centring.Sum | None]:
        counts = {node: len(labels.levels) for node, labels in self.categories.items()}
        return centring.plan(self.columns, counts, self.mixing)

    @cached_property
    def _degrees(self) -> dict[Variable, int]:
        degrees: dict[Variable, int] = {}
        for power in (power for recipe in self.plan[0] for power in recipe.powers):
            degrees[power.variable] = max(degrees.get(power.variable, 1), power.orthogonal)
        return degrees

    def learn(self, train: Rows) -> "Basis":
        """Knots, centres and scales from the `train` rows.

        Unless the design is learned, `train` may be (samples, rows), for one basis per sample.
        """
        nodes = {variable.node for variable in self._degrees}
        arrays = {node: learned.learn(node, self.frame, train) for node in nodes}
        values = {variable: arrays[variable.node][variable.part] for variable in self._degrees}
        polynomials = {v: Polynomials.learn(values[v][train], d) for v, d in self._degrees.items()}
        centre = Polynomials.learn(self.response[train], 1).centre
        return Basis(self, values, polynomials, centre * (self.plan[1] is not None))


@dataclass(frozen=True)
class Basis:
    """Working columns: centred and scaled, with the same leading spans as the plain ones."""

    design: Design
    values: Mapping[Variable, Floats]
    polynomials: Mapping[Variable, Polynomials]
    # Subtracted from the response; zero unless the model spans a constant.
    centre: Floats

    def block(self, rows: Rows) -> Floats:
        """[X y] at `rows`, with columns on the first axis: (width + 1, *rows.shape)."""
        response = self.design.response[rows]
        block = np.empty((self.design.width + 1, *response.shape))
        np.subtract(response, self.centre, out=block[-1])
        codes = {node: labels.codes[rows] for node, labels in self.design.categories.items()}
        families: dict[Variable, list[Floats]] = {}
        with np.errstate(over="ignore", invalid="ignore"):
            for column, recipe in zip(block, self.design.plan[0], strict=False):
                self._fill(column, recipe, rows, families)
                for node, code in recipe.levels:
                    np.multiply(column, codes[node] == code, out=column)
        return block

    def _fill(
        self, column: Floats, recipe: Recipe, rows: Rows, families: dict[Variable, list[Floats]]
    ) -> None:
        if [power[1:] for power in recipe.powers] == [(0, 1)]:
            # The commonest column by far, written without a temporary.
            variable = recipe.powers[0].variable
            self.polynomials[variable].linear(self.values[variable][rows], out=column)
            return
        column[...] = 1
        for variable, raw, orthogonal in recipe.powers:
            polynomials = self.polynomials[variable]
            if raw:
                column *= (self.values[variable][rows] / polynomials.size) ** raw
            if orthogonal:
                if variable not in families:
                    families[variable] = polynomials.at(self.values[variable][rows])
                column *= families[variable][orthogonal]

    @cached_property
    def to_plain(self) -> Floats:
        """The matrix, after any sample axis, from working coefficients to those of plain powers."""
        width = self.design.width
        matrix = np.zeros((*self.centre.shape[:-1], width, width))
        with np.errstate(all="ignore"):
            tables = {variable: each.coefficients() for variable, each in self.polynomials.items()}
            for at, recipe in enumerate(self.design.plan[0]):
                for exponents, weights in recipe.pieces:
                    factor = math.prod(
                        tables[v][orthogonal, k] / self.polynomials[v].size[..., 0] ** raw
                        for (v, raw, orthogonal), k in zip(recipe.powers, exponents, strict=True)
                    )
                    for position, weight in weights.items():
                        matrix[..., position, at] += weight * factor
        return matrix

    @cached_property
    def plain_offset(self) -> Floats:
        """What the centre of the response adds to the plain coefficients."""
        constant = np.zeros(self.design.width)
        constant[list(self.design.plan[1] or {})] = 1
        return np.asarray(self.centre * constant)
