"""A formula on a frame: its categories, and the columns that its terms stand for."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvboot.arrays import EVERY_ROW, Floats, Rows
from cvboot.data.categories import Categories, Column
from cvboot.errors import NotEstimable
from cvboot.formula import centring, learned
from cvboot.formula.absorbed import AbsorbedFactor, term_to_absorb
from cvboot.formula.algebra import Term
from cvboot.formula.cells import CategoryCells
from cvboot.formula.centring import Mixing, Recipe
from cvboot.formula.columns import DesignColumn, Variable, design_columns, is_categorical, term_name
from cvboot.formula.frame import Frame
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
    absorbed: AbsorbedFactor | None = None

    @classmethod
    def of(
        cls,
        formula: Formula,
        frame: Frame,
        response: Response,
        mixing: Mixing = Mixing.ANY,
        most_dummies: float = math.inf,
    ) -> "Design":
        """A factor of more levels than `most_dummies` is absorbed."""
        categories = _categories(formula, frame)
        term = term_to_absorb(formula, categories, most_dummies)

        def rank(column: DesignColumn) -> tuple[int, bool, int, int]:
            order = len(formula.terms[column.term]) if column.term >= 0 else 0
            power = sum(power for _, power in column.monomial.powers)
            # A term that the fixed effects span is then the one to be dropped.
            return column.degree, formula.is_listed(column.term), order, power

        columns = sorted(design_columns(formula, categories, term), key=rank)
        absorbed = None if term is None else AbsorbedFactor.of(formula, categories, term)
        return cls(formula, frame, response, categories, columns, mixing, absorbed)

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
        found = _categories(self.formula, frame)
        # A row in a category that these lack gets the code -1.
        categories = {n: found[n].with_levels(own.levels) for n, own in self.categories.items()}
        design = replace(self, frame=frame, response=response)._with_categories(categories)
        return design.recoded(slice(len(self)))

    @cached_property
    def names(self) -> list[str]:
        """Of the plain coefficients: one for each column, then those of any absorbed levels."""
        of_levels = self.absorbed.names if self.absorbed else ()
        return [*(column.name for column in self.columns), *of_levels]

    @cached_property
    def in_formula_order(self) -> list[int]:
        """The positions of the plain coefficients that are listed."""
        places = [(column.term, column.place) for column in self.columns]
        if self.absorbed:
            places += [(self.absorbed.term_of(at), at) for at in range(len(self.absorbed.names))]
        listed = [at for at, (term, _) in enumerate(places) if self.formula.is_listed(term)]
        return sorted(listed, key=places.__getitem__)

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
        """Each plain coefficient, or each of the `shown`, by name and in the formula's order."""
        order = [at for at in self.in_formula_order if shown is None or at in shown]
        return {self.names[at]: float(values[at]) for at in order}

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
        return centring.plan(self.columns, counts, self.mixing, self.absorbed is not None)

    @cached_property
    def degrees(self) -> dict[Variable, int]:
        """Of the orthogonal polynomials that each variable needs."""
        degrees: dict[Variable, int] = {}
        for power in (power for recipe in self.plan[0] for power in recipe.powers):
            degrees[power.variable] = max(degrees.get(power.variable, 1), power.orthogonal)
        return degrees

    @cached_property
    def straight_columns(self) -> dict[int, Variable]:
        """By position, those that are just a variable, centred and scaled."""
        recipes = enumerate(self.plan[0])
        return {at: r.powers[0].variable for at, r in recipes if r.is_straight and not r.levels}

    def recoded(self, train: Rows) -> "Design":
        """With the categories that impute() and lump() give, having seen the `train` rows."""
        recoded = {}
        for node, own in self.categories.items():
            if labels := learned.learn_categories(node, self.frame, train):
                recoded[node] = labels.with_levels(own.levels)
                if (recoded[node].codes[train] < 0).any():
                    raise NotEstimable(f"{node.text} has no category for some rows")
        return self._with_categories({**self.categories, **recoded}) if recoded else self

    def _with_categories(self, categories: Mapping[Node, Categories]) -> "Design":
        absorbed = self.absorbed and self.absorbed.recoded(self.formula, categories)
        return replace(self, categories=categories, absorbed=absorbed)


def _categories(formula: Formula, frame: Frame) -> dict[Node, Categories]:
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
    return categories


def _is_lumped(node: Node) -> bool:
    return has_call(node, "lump")
