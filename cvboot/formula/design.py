"""A formula on a frame: its columns, and their numbers in a basis that is safe to solve.

A `Basis` builds any block of the matrix's rows on demand, so that large data need not hold it.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvboot import parallel
from cvboot.arrays import EVERY_ROW, Floats, Ints, Rows
from cvboot.data.categories import Categories, Column
from cvboot.errors import NotEstimable
from cvboot.formula import centring, learned
from cvboot.formula.absorbed import AbsorbedFactor, LevelSums, term_to_absorb
from cvboot.formula.algebra import Term
from cvboot.formula.cells import CategoryCells
from cvboot.formula.centring import Mixing, Recipe
from cvboot.formula.columns import DesignColumn, Variable, design_columns, is_categorical, term_name
from cvboot.formula.frame import Frame
from cvboot.formula.polynomials import Polynomials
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
        """A factor of more levels than `most_dummies` is absorbed, which suits least squares."""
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
        absorbed = self.absorbed and AbsorbedFactor.of(self.formula, categories, self.absorbed.term)
        design = replace(
            self, frame=frame, response=response, categories=categories, absorbed=absorbed
        )
        return design._recoded(slice(len(self)))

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
        """Plain coefficients by name, in the formula's order; of the columns, only the `shown`."""
        hidden = set() if shown is None else set(range(self.width)).difference(shown)
        return {
            self.names[at]: float(values[at]) for at in self.in_formula_order if at not in hidden
        }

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
    def _degrees(self) -> dict[Variable, int]:
        degrees: dict[Variable, int] = {}
        for power in (power for recipe in self.plan[0] for power in recipe.powers):
            degrees[power.variable] = max(degrees.get(power.variable, 1), power.orthogonal)
        return degrees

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
        polynomials = {v: Polynomials.learn(values[v][train], d) for v, d in self._degrees.items()}
        y = self.response.values[train]
        y = y if self.response.offset is None else y - self.response.offset[train]
        centre = Polynomials.learn(y, 1).centre
        spans_constant = self.plan[1] is not None
        basis = Basis(
            self._recoded(train), self.response, values, polynomials, centre * spans_constant
        )
        return basis.trained_on(train)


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


@dataclass(frozen=True)
class Basis:
    """Working columns: centred and scaled, with the same leading spans as the plain ones.

    Where a factor is absorbed, they and the response are less their training means by level.
    """

    design: Design
    # The design's own, except in a resample.
    response: Response
    values: Mapping[Variable, Floats]
    polynomials: Mapping[Variable, Polynomials]
    # Subtracted from the response; zero unless the model spans a constant.
    centre: Floats
    # Where a factor is absorbed: the sums by level, and any of their rows that no longer train.
    all_level_sums: LevelSums | None = None
    withheld: Ints | None = None

    def trained_on(self, rows: Rows) -> "Basis":
        """With the means of any absorbed levels over these rows."""
        if self.design.absorbed is None:
            return self
        return replace(self, all_level_sums=self._sum_by_level(rows), withheld=None)

    def without(self, rows: Ints) -> "Basis":
        """The same, with those means worked out on first use, and without some of their rows."""
        return self if self.design.absorbed is None else replace(self, withheld=rows)

    @cached_property
    def levels(self) -> LevelSums:
        assert self.all_level_sums is not None
        if self.withheld is None:
            return self.all_level_sums
        return self.all_level_sums - self._sum_by_level(self.withheld)

    @property
    def n_absorbed(self) -> int:
        """The levels that have a training row."""
        return int(np.count_nonzero(self.levels.counts)) if self.design.absorbed else 0

    def _sum_by_level(self, rows: Rows) -> LevelSums:
        absorbed, weights = self.design.absorbed, self.response.weights
        assert absorbed is not None
        sums = LevelSums.zeros(self.design.width + 1, absorbed.n_levels)
        for piece in pieces(rows, self):
            own = None if weights is None else weights[piece]
            sums.add(absorbed.codes[piece], own, self._whole_block(piece))
        return sums

    def offset_at(self, rows: Rows) -> Floats | float:
        """The response's own, plus any absorbed level's mean."""
        offset, absorbed = self.response.offset_at(rows), self.design.absorbed
        return offset + self.levels.means[-1, absorbed.codes[rows]] if absorbed else offset

    def level_leverages(self, rows: Rows) -> Floats | float:
        """What an absorbed level's mean adds to x(XᵀWX)⁻¹xᵀ."""
        absorbed = self.design.absorbed
        return self.levels.inverse_weights[absorbed.codes[rows]] if absorbed else 0.0

    def fit_block(self, rows: Rows) -> Floats:
        """√w·[X, y - offset - centre] at `rows`, shaped (width + 1, *rows.shape).

        Least squares on these is weighted least squares, so no fit or shortcut need know more.
        """
        block = self._within_levels(self._whole_block(rows), rows)
        if self.response.weights is not None:
            block *= np.sqrt(self.response.weights[rows])
        return block

    def _whole_block(self, rows: Rows) -> Floats:
        y = self.response.values[rows]
        block = np.empty((self.design.width + 1, *y.shape))
        np.subtract(y, self.centre, out=block[-1])
        if self.response.offset is not None:
            block[-1] -= self.response.offset[rows]
        self._fill_columns(block[:-1], rows)
        return block

    def _within_levels(self, block: Floats, rows: Rows) -> Floats:
        if absorbed := self.design.absorbed:
            block -= self.levels.means[: len(block)].take(absorbed.codes[rows], axis=1)
        return block

    def predict_block(self, rows: Rows) -> Floats:
        """X at `rows`, shaped (width, *rows.shape)."""
        shape = self.response.values[rows].shape if isinstance(rows, slice) else rows.shape
        block = np.empty((self.design.width, *shape))
        self._fill_columns(block, rows)
        return self._within_levels(block, rows)

    def _fill_columns(self, block: Floats, rows: Rows) -> None:
        codes = {node: labels.codes[rows] for node, labels in self.design.categories.items()}
        families: dict[Variable, list[Floats]] = {}
        with np.errstate(over="ignore", invalid="ignore"):
            for column, recipe in zip(block, self.design.plan[0], strict=True):
                self._fill(column, recipe, rows, families)
                for node, code in recipe.levels:
                    np.multiply(column, codes[node] == code, out=column)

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
        """The matrix, after any sample axis, from working coefficients to the plain ones."""
        width, absorbed = self.design.width, self.design.absorbed
        matrix = np.zeros((*self.centre.shape[:-1], width + bool(absorbed), width))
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
        if absorbed is None:
            return matrix
        # The last row is what the working columns add to every level's constant.
        of_levels = matrix[-1] - self.levels.means[:-1, :-1].T
        return np.vstack([matrix[:-1], absorbed.contrasts(of_levels)])

    @cached_property
    def plain_constant(self) -> Floats:
        """What the centre of the response adds to the plain coefficients."""
        constant = np.zeros(self.design.width)
        if absorbed := self.design.absorbed:
            return np.append(constant, absorbed.contrasts(self.centre + self.levels.means[-1, :-1]))
        constant[list(self.design.plan[1] or {})] = 1
        return np.asarray(self.centre * constant)


def block_rows(width: int) -> int:
    """Enough rows for NumPy's overhead not to count, and few enough to stay in cache."""
    return max(2**19 // (width + 8), 4 * width)


def pieces(rows: Rows, basis: Basis) -> list[Rows]:
    """The rows, cut into blocks."""
    size = block_rows(basis.design.width)
    if isinstance(rows, slice):
        start, stop, _ = rows.indices(len(basis.design))
        return [slice(start + s.start, start + s.stop) for s in parallel.spans(stop - start, size)]
    return [rows[span] for span in parallel.spans(len(rows), size)]
