"""The numbers of a design's columns, in a basis that is safe to solve.

A `Basis` builds any block of the matrix's rows on demand, so that large data need not hold it.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvboot import parallel
from cvboot.arrays import Floats, Ints, Rows
from cvboot.errors import NotEstimable
from cvboot.formula import learned
from cvboot.formula.absorbed import LevelSums
from cvboot.formula.centring import Recipe
from cvboot.formula.columns import Variable
from cvboot.formula.design import Design
from cvboot.formula.polynomials import FEW_VALUES, Polynomials
from cvboot.formula.response import Response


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

    def extended_to(self, design: Design) -> "Basis":
        """Given that it is of all its design's rows: the same, on a design with more to predict."""
        again = learn_basis(design, slice(0, len(self.design)))
        return replace(again, centre=self.centre, all_level_sums=self.all_level_sums)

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

    @property
    def spare_levels(self) -> list[int]:
        """The positions among the plain coefficients of absorbed levels that lump() left empty."""
        design = self.design
        if design.absorbed is None or not design.absorbed.is_lumped:
            return []
        return list((design.width + np.flatnonzero(self.levels.counts[:-1] == 0)).tolist())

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


def learn_basis(design: Design, train: Rows) -> Basis:
    """Knots, centres and scales from the `train` rows.

    Unless the design is learned, `train` may be (samples, rows), for one basis per sample.
    """
    y = design.response.values[train]
    if not y.size:
        raise NotEstimable("a training set has no rows")
    nodes = {variable.node for variable in design.degrees}
    arrays = {node: learned.learn(node, design.frame, train) for node in nodes}
    values = {variable: arrays[variable.node][variable.part] for variable in design.degrees}
    curved = {v: d for v, d in design.degrees.items() if d > 1}
    straight = [v for v, d in design.degrees.items() if d == 1]
    lines = Polynomials.learn_lines([values[v] for v in straight], train)
    polynomials = dict(zip(straight, lines, strict=True))
    polynomials |= {v: Polynomials.learn(values[v][train], d) for v, d in curved.items()}
    y = y if design.response.offset is None else y - design.response.offset[train]
    centre = Polynomials.learn(y, 1).centre
    spans_constant = design.plan[1] is not None
    basis = Basis(
        design.recoded(train), design.response, values, polynomials, centre * spans_constant
    )
    return basis.trained_on(train)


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
