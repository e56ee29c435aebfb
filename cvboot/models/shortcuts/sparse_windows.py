"""Windows of a model with a category of many levels, whose Gram matrices are mostly zero.

A row holds one level, and AR errors tie it only to the few rows before. So a season of m levels
costs a multiple of m at each origin, where whole matrices would cost m³.
"""

from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.data.categories import Categories
from cvboot.formula.design import Design
from cvboot.formula.syntax import Node
from cvboot.formula.variables import has_call, is_learned
from cvboot.models import tolerances
from cvboot.models.ar.forecast import rows_of_memory
from cvboot.models.shortcuts.windows import Aliasing, LocalBasis, Solution, Windows
from cvboot.models.sparse_grams import Pattern
from cvboot.splits.origins import Origins

# Whole matrices are as fast with fewer columns, or where elimination leaves more of the work.
_LEAST_COLUMNS = 10
_MOST_WORK = 0.03
_FEW_REFITS = 5


def pattern_of(design: Design, order: int, origins: Origins) -> Pattern | None:
    """The entries that any window's whitened Gram matrix can have; None if whole ones will do."""
    width = design.width + 1
    # Only elimination finds what is aliased in a window that lacks a baseline.
    if any(_often_lacks_baseline(*each, origins) for each in design.categories.items()):
        return Pattern.of(_links(design, order, origins.steps))
    if width < _LEAST_COLUMNS or not design.categories:
        return None
    return Pattern.of(_links(design, order, origins.steps), _MOST_WORK * width**3 + 10 * width)


def _often_lacks_baseline(node: Node, labels: Categories, origins: Origins) -> bool:
    rows = np.flatnonzero(labels.codes == 0)
    lacks = rows.searchsorted(origins.low) == rows.searchsorted(origins.high)
    return has_call(node, "lump") or int(lacks.sum()) > _FEW_REFITS


def _links(design: Design, order: int, steps: Ints) -> Bools:
    """Which columns of [X y] are nonzero in one row, or in two that AR errors tie together."""
    from scipy.sparse import csc_array

    fixed = {node: each.codes for node, each in design.categories.items() if not is_learned(node)}
    tests = [
        [(n, code) for n, code in column.monomial.levels if n in fixed] for column in design.columns
    ]
    sparse = [at for at, own in enumerate(tests) if own]
    is_linked = np.ones((design.width + 1, design.width + 1), bool)
    memory = rows_of_memory(steps, np.arange(len(steps)), order)
    if not sparse or memory.max() > design.width:
        return is_linked
    rows = [
        np.flatnonzero(np.all([fixed[n] == code for n, code in tests[at]], axis=0)) for at in sparse
    ]
    starts = np.cumsum([0, *map(len, rows)])
    shape = (len(steps), len(sparse))
    holds = csc_array((np.ones(starts[-1]), np.concatenate(rows), starts), shape).tocsr()
    counts = np.zeros((len(sparse), len(sparse)))
    for lag in range(memory.max() + 1):
        later = np.flatnonzero(memory >= lag)
        counts += (holds[later].T @ holds[later - lag]).toarray()
    is_linked[np.ix_(sparse, sparse)] = counts + counts.T > 0
    return is_linked


@dataclass(frozen=True)
class SparseBasis(LocalBasis):
    """Its columns that hold a level stay as they are, since whitening would fill their zeros."""

    @classmethod
    def learn(cls, windows: Windows, which: Ints) -> "SparseBasis":
        whole = LocalBasis.learn(windows, which)
        is_kept = [bool(c.monomial.levels or not c.monomial.powers) for c in windows.design.columns]
        to_white = np.where([*is_kept, False], np.eye(whole.width + 1), whole.to_white)
        return cls(windows, whole.basis, to_white, whole.size)

    @property
    def pattern(self) -> Pattern:
        assert self.windows.pattern is not None
        return self.windows.pattern

    def _pin_aliased(self, products: Floats) -> Aliasing:
        """Also where levels are tied by more than absence, as where a window lacks the baseline."""
        pattern, columns = self.pattern, self.windows.design.columns
        by_block = products.reshape(len(products), -1, len(pattern.left), *products.shape[2:])
        squares = np.einsum("giein->en", by_block)[:, None].copy()
        found = pattern.eliminate(squares, tolerances.LOST_LEVEL)
        is_aliased = np.isinf(found.pivots[:-1])
        first = np.argsort(~is_aliased, axis=0, kind="stable")[: is_aliased.sum(axis=0).max()]
        null = found.residual_weights(first)[:-1] * np.take_along_axis(is_aliased, first, axis=0)
        # Whole multiples of indicators cancel on every row, or leave at least one row's weight.
        whole, weights = np.round(null), self.windows.design.response.weights
        is_numeric = np.array([[bool(column.monomial.powers)] for column in columns])
        least = 1 if weights is None else weights.min()
        is_clear = tolerances.LOST_LEVEL * found.squares[:-1] < np.where(
            is_numeric, np.finfo(float).tiny, least
        )
        ok = (np.abs(null - whole) < tolerances.ESTIMABLE).all(axis=(0, 1))
        ok &= (is_clear | ~whole.any(axis=1)).all(axis=0)
        products[0, pattern.diagonal[:-1], 0] += is_aliased
        return Aliasing(is_aliased.T, np.moveaxis(whole, -1, 0), ok)

    def _solve(self, gram: Floats, shape: tuple[int, ...], stays_exact: Bools) -> Solution:
        gram[:, 0][np.outer(self.pattern.right == self.width, stays_exact)] = 0
        found = self.pattern.eliminate(gram)
        pivots, squares = found.pivots, found.squares
        solved = -found.residual_weights(np.full((1, gram.shape[-1]), self.width))[:-1, 0]
        summed = squares[-1] + (squares[:-1] * solved**2).sum(axis=0)
        ok = (pivots[:-1] > tolerances.PIVOT * squares[:-1]).all(axis=0)

        def leverages(x: Floats) -> Floats:
            white = x @ self.to_white[:, :-1, :-1]
            return found.leverages(white.reshape(-1, self.width).T).reshape(shape)

        coefficients, rss = solved.T.reshape(*shape, self.width), pivots[-1].reshape(shape)
        return Solution(coefficients, rss, summed.reshape(shape), np.reshape(ok, shape), leverages)
