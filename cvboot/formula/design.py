"""A formula on a frame: its columns, and their numbers in a basis that is safe to solve.

A `Basis` builds any block of the matrix's rows on demand, so that large data need not hold it.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvboot.arrays import EVERY_ROW, Floats, Rows
from cvboot.data.categories import Categories, Column
from cvboot.errors import NotEstimable
from cvboot.formula import centring, learned
from cvboot.formula.algebra import Term
from cvboot.formula.cells import CategoryCells
from cvboot.formula.centring import Mixing, Recipe
from cvboot.formula.columns import DesignColumn, Variable, design_columns, is_categorical, term_name
from cvboot.formula.frame import Frame
from cvboot.formula.polynomials import FEW_VALUES, Polynomials
from cvboot.formula.response import Response, offset_of
from cvboot.formula.syntax import LOGICAL, Node
from cvboot.formula.terms import Formula
from cvboot.formula.variables import has_call, is_learned


@dataclass(frozen=True)
class Design:
    formula: Formula
    frame: Frame
    response: Response
    categories: Mapping[Node, Categories]
    # Lower degrees first, so that each model of a degree curve is a run of leading columns.
    columns: Sequence[DesignColumn]
    mixing: Mixing

    @classmethod
    def of(
        cls, formula: Formula, frame: Frame, response: Response, mixing: Mixing = Mixing.ANY
    ) -> "Design":
        categories = {}
        for factor in formula.factors:
            values = frame.values.get(factor.node)
            if isinstance(values, Categories):
                categories[factor.node] = values.compact()
            elif values is not None and factor.node.is_operator(*LOGICAL):
                categories[factor.node] = Categories.from_truths(values).compact()
            elif labels := learned.learn_categories(factor.node, frame, EVERY_ROW):
                # Some training set may need the level of the rare ones, though all rows do not.
                categories[factor.node] = labels if _is_lumped(factor.node) else labels.compact()

        def rank(column: DesignColumn) -> tuple[int, bool, int, int]:
            order = len(formula.terms[column.term]) if column.term >= 0 else 0
            power = sum(power for _, power in column.monomial.powers)
            # A term that the fixed effects span is then the one to be dropped.
            return column.degree, formula.is_listed(column.term), order, power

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

    def extended(self, points: Mapping[str, Column], count: int) -> "Design":
        """With `count` more rows, to predict, at which columns have the values `points`."""
        return self.on(self.frame.extended(points, count))

    def on(self, frame: Frame) -> "Design":
        """The same columns on a frame that starts with these rows, and has more to predict."""
        added = len(frame) - len(self)
        padded = self.response[np.append(np.arange(len(self)), np.zeros(added, np.intp))]
        weights = None if padded.weights is None else padded.weights.copy()
        if weights is not None:
            weights[len(self) :] = 1 if frame.weights is None else frame.weights[len(self) :]
        response = replace(padded, weights=weights, offset=offset_of(self.formula, frame))
        found = Design.of(self.formula, frame, response, self.mixing).categories
        # A row in a category that these lack gets the code -1.
        categories = {n: found[n].with_levels(own.levels) for n, own in self.categories.items()}
        design = replace(self, frame=frame, response=response, categories=categories)
        return design._recoded(slice(len(self)))

    def in_formula_order(self) -> list[int]:
        """The positions of the columns whose coefficients are listed."""
        listed = [at for at, each in enumerate(self.columns) if self.formula.is_listed(each.term)]
        return sorted(listed, key=lambda at: self.columns[at].place)

    @property
    def fixed_effects(self) -> dict[str, int]:
        """The number of levels of each."""
        terms = list(enumerate(self.formula.terms[: self.formula.n_fixed_effects]))
        cells = self.cells_of_categorical_terms if terms else {}
        return {term_name(term): int(np.count_nonzero(cells[at].sizes)) for at, term in terms}

    def is_spare(self, position: int) -> bool:
        """Whether a column may well be aliased, without the user having asked for too much."""
        column = self.columns[position]
        is_lumped = any(_is_lumped(node) for node, _ in column.monomial.levels)
        return is_lumped or not self.formula.is_listed(column.term)

    @cached_property
    def is_learned(self) -> bool:
        """Whether the functions that it spans depend on which rows train."""
        return any(is_learned(factor.node) for factor in self.formula.factors)

    def named(self, values: Floats, shown: Collection[int] | None = None) -> dict[str, float]:
        """A value for each column, or each of the `shown`, by name and in the formula's order."""
        order = [at for at in self.in_formula_order() if shown is None or at in shown]
        return {self.columns[at].name: float(values[at]) for at in order}

    @cached_property
    def cells(self) -> list[CategoryCells]:
        """Of the categories in each term that a training set could lack, the coarsest first."""
        at_risk = [nodes for nodes in self._cells if not all(map(_is_lumped, nodes))]
        return [self._cells[nodes] for nodes in sorted(at_risk, key=len)]

    @cached_property
    def cells_of_categorical_terms(self) -> dict[int, CategoryCells]:
        """By index, for terms with no numeric part. The design spans each cell's indicator."""
        terms = enumerate(self.formula.terms)
        nodes = {
            at: self._categorical(term)
            for at, term in terms
            if len(self._categorical(term)) == len(term)
        }
        return {at: self._cells[own] for at, own in nodes.items()}

    @cached_property
    def _cells(self) -> dict[tuple[Node, ...], CategoryCells]:
        sets = filter(None, map(self._categorical, self.formula.terms))
        return {
            nodes: CategoryCells.of({node.text: self.categories[node] for node in nodes})
            for nodes in dict.fromkeys(sets)
        }

    def _categorical(self, term: Term) -> tuple[Node, ...]:
        return tuple(factor.node for factor in term if is_categorical(factor, self.categories))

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

    @cached_property
    def straight_columns(self) -> dict[int, Variable]:
        """By position, those that are just a variable, centred and scaled."""
        recipes = enumerate(self.plan[0])
        return {at: r.powers[0].variable for at, r in recipes if r.is_straight and not r.levels}

    def _recoded(self, train: Rows) -> "Design":
        """With the categories that impute() and lump() give, having seen the `train` rows."""
        recoded = {}
        for node, own in self.categories.items():
            if labels := learned.learn_categories(node, self.frame, train):
                recoded[node] = labels.with_levels(own.levels)
                if (recoded[node].codes[train] < 0).any():
                    raise NotEstimable(f"{node.text} has no category for some rows")
        return replace(self, categories={**self.categories, **recoded}) if recoded else self

    def learn(self, train: Rows) -> "Basis":
        """Knots, centres and scales from the `train` rows.

        Unless the design is learned, `train` may be (samples, rows), for one basis per sample.
        """
        nodes = {variable.node for variable in self._degrees}
        arrays = {node: learned.learn(node, self.frame, train) for node in nodes}
        values = {variable: arrays[variable.node][variable.part] for variable in self._degrees}
        curved = {v: d for v, d in self._degrees.items() if d > 1}
        straight = [v for v, d in self._degrees.items() if d == 1]
        lines = Polynomials.learn_lines([values[v] for v in straight], train)
        polynomials = dict(zip(straight, lines, strict=True))
        polynomials |= {v: Polynomials.learn(values[v][train], d) for v, d in curved.items()}
        y = self.response.values[train]
        y = y if self.response.offset is None else y - self.response.offset[train]
        centre = Polynomials.learn(y, 1).centre
        spans_constant = self.plan[1] is not None
        return Basis(
            self._recoded(train), self.response, values, polynomials, centre * spans_constant
        )


def _is_lumped(node: Node) -> bool:
    return has_call(node, "lump")


@dataclass(frozen=True)
class Basis:
    """Working columns: centred and scaled, with the same leading spans as the plain ones."""

    design: Design
    # The design's own, except in a resample.
    response: Response
    values: Mapping[Variable, Floats]
    polynomials: Mapping[Variable, Polynomials]
    # Subtracted from the response; zero unless the model spans a constant.
    centre: Floats

    def fit_block(self, rows: Rows) -> Floats:
        """√w·[X, y - offset - centre] at `rows`, shaped (width + 1, *rows.shape).

        Least squares on these is weighted least squares, so no fit or shortcut need know more.
        """
        response = self.response[rows]
        block = np.empty((self.design.width + 1, *response.values.shape))
        np.subtract(response.values, self.centre, out=block[-1])
        if response.offset is not None:
            block[-1] -= response.offset
        self._fill_columns(block[:-1], rows)
        if response.weights is not None:
            block *= np.sqrt(response.weights)
        return block

    def predict_block(self, rows: Rows) -> Floats:
        """X at `rows`, shaped (width, *rows.shape)."""
        shape = self.response.values[rows].shape if isinstance(rows, slice) else rows.shape
        block = np.empty((self.design.width, *shape))
        self._fill_columns(block, rows)
        return block

    def _fill_columns(self, block: Floats, rows: Rows) -> None:
        codes = {node: labels.codes[rows] for node, labels in self.design.categories.items()}
        families: dict[Variable, list[Floats]] = {}
        with np.errstate(over="ignore", invalid="ignore"):
            filled = self._fill_straight(block, rows)
            for at, (column, recipe) in enumerate(zip(block, self.design.plan[0], strict=True)):
                if at in filled:
                    continue
                self._fill(column, recipe, rows, families)
                for node, code in recipe.levels:
                    np.multiply(column, codes[node] == code, out=column)

    def _fill_straight(self, block: Floats, rows: Rows) -> Collection[int]:
        """With few rows, fill all the straight columns at once. Gives the positions filled."""
        straight = self.design.straight_columns
        if not straight or len(self.design) > FEW_VALUES or block.ndim > 2:
            return ()
        block[list(straight)] = self._straight_block[:, rows]
        return straight

    @cached_property
    def _straight_block(self) -> Floats:
        variables = self.design.straight_columns.values()
        lines = [self.polynomials[variable] for variable in variables]
        centres, spreads = np.array([p.centre for p in lines]), np.array([p.spread for p in lines])
        return Polynomials(centres, spreads).linear(np.array([self.values[v] for v in variables]))

    def _fill(
        self, column: Floats, recipe: Recipe, rows: Rows, families: dict[Variable, list[Floats]]
    ) -> None:
        if recipe.is_straight:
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
    def plain_constant(self) -> Floats:
        """What the centre of the response adds to the plain coefficients."""
        constant = np.zeros(self.design.width)
        constant[list(self.design.plan[1] or {})] = 1
        return np.asarray(self.centre * constant)
