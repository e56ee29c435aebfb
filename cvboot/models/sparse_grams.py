"""Gram matrices of [X y] that are mostly zero, as where X holds a season of many levels.

Only the entries that can be nonzero are kept, shaped (entries, 1, matrices) where whole matrices
would be (columns, columns, matrices). Gaussian elimination then runs on all matrices at once.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cvboot.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class _Round:
    """Columns that share no entry, and so are eliminated together."""

    columns: Ints
    # Their entries on the diagonal, and off it.
    pivots: slice
    links: slice
    # For each link: which of `columns` it belongs to, and its other column.
    owners: Ints
    others: Ints
    # (2, pairs): each pair of one column's links, whose product comes off a later entry.
    pairs: Ints
    by_entry: "_Adder"
    by_other: "_Adder"
    by_owner: "_Adder"


@dataclass(frozen=True)
class _Adder:
    """`np.subtract.at` for fixed places, which as a sparse product is many times faster."""

    places: Ints
    matrix: Any

    @classmethod
    def of(cls, places: Ints) -> "_Adder":
        from scipy.sparse import csr_array

        distinct, rows = np.unique(places, return_inverse=True)
        return cls(distinct, csr_array((np.ones(len(rows)), (rows, np.arange(len(rows))))))

    def subtract(self, array: Floats, values: Floats) -> None:
        sums = self.matrix @ values.reshape(len(values), -1)
        array[self.places] -= sums.reshape(len(sums), *values.shape[1:])


@dataclass(frozen=True)
class Pattern:
    """Which entries are kept, in the order of their elimination. The last is yᵀy."""

    # The two columns of each entry, and the entry on each column's diagonal.
    left: Ints
    right: Ints
    diagonal: Ints
    rounds: list[_Round]

    @classmethod
    def of(cls, is_linked: Bools, most_work: float = np.inf) -> "Pattern | None":
        """From the (columns, columns) entries that can be nonzero, where y is linked to all.

        None if one elimination would take more than `most_work` products.
        """
        width = len(is_linked)
        is_linked = is_linked & ~np.eye(width, dtype=bool)
        is_left, stages, work = np.arange(width) < width - 1, [], 0
        while is_left.any():
            columns = _least_linked(is_linked, is_left)
            others: list[Ints] = [np.flatnonzero(is_linked[column]) for column in columns]
            work += sum(len(own) * (len(own) + 1) // 2 for own in others)
            if work > most_work:
                return None
            # Eliminating a column links all that were linked to it.
            for own in others:
                is_linked[np.ix_(own, own)] = own != own[:, None]
            is_left[columns] = is_linked[columns] = is_linked[:, columns] = False
            stages.append((columns, others))
        return cls._from_stages(stages, width)

    @classmethod
    def _from_stages(cls, stages: list[tuple[Ints, list[Ints]]], width: int) -> "Pattern":
        left: list[int] = []
        right: list[int] = []
        for columns, others in stages:
            left += [*columns, *np.repeat(columns, list(map(len, others)))]
            right += [*columns, *np.concatenate(others)]
        lefts, rights = np.array([*left, width - 1]), np.array([*right, width - 1])
        entries = np.zeros((width, width), np.intp)
        entries[lefts, rights] = entries[rights, lefts] = np.arange(len(lefts))
        rounds = []
        for columns, others in stages:
            sizes, other = np.array(list(map(len, others))), np.concatenate(others)
            owners, starts = np.repeat(np.arange(len(columns)), sizes), np.cumsum(sizes) - sizes
            pairs = np.hstack(
                [at + np.triu_indices(n) for at, n in zip(starts, sizes, strict=True)]
            )
            start = entries[columns[0], columns[0]]
            pivots = slice(start, start + len(columns))
            links = slice(pivots.stop, pivots.stop + len(other))
            adders = map(_Adder.of, (entries[*other[pairs]], other, columns[owners]))
            rounds.append(_Round(columns, pivots, links, owners, other, pairs, *adders))
        return cls(lefts, rights, entries.diagonal(), rounds)

    def of_whole(self, products: Floats) -> Floats:
        """What `outer_products` would keep of each of (any, features, features, ...)."""
        starts = np.arange(0, products.shape[1], len(self.diagonal))
        left = np.add.outer(starts, self.left).reshape(-1, 1)
        return products[:, left, np.tile(np.add.outer(self.right, starts), (len(starts), 1))]

    def eliminate(self, grams: Floats, least: float | None = None) -> "Elimination":
        """Factorise each Gram matrix as LDLᵀ, in place.

        A column of X whose pivot is at most `least` times its diagonal is left out as aliased.
        """
        values = grams[:, 0]
        squares = values[self.diagonal]
        for each in self.rounds:
            pivots, links = values[each.pivots], values[each.links]
            if least is not None:
                pivots[pivots <= least * squares[each.columns]] = np.inf
            ratios = links / pivots[each.owners]
            products = ratios[each.pairs[0]]
            products *= links[each.pairs[1]]
            each.by_entry.subtract(values, products)
            links[...] = ratios
        return Elimination(self, values, squares)


def _least_linked(is_linked: Bools, is_left: Bools) -> Ints:
    """Columns with about the fewest links, which keeps the matrix sparse, and none between them."""
    counts = np.where(is_left, is_linked.sum(axis=1), np.inf)
    is_open, chosen = counts <= 1.5 * counts.min(), []
    for column in np.argsort(counts, kind="stable")[: is_open.sum()]:
        if is_open[column]:
            chosen.append(column)
            is_open &= ~is_linked[column]
    return np.array(chosen)


@dataclass(frozen=True)
class Elimination:
    """LDLᵀ for each of some Gram matrices of [X y], which are on the last axis of every array."""

    pattern: Pattern
    # (entries, matrices): D on the diagonal, and L off it.
    values: Floats
    # (columns, matrices): the diagonal of the Gram matrices.
    squares: Floats

    @property
    def pivots(self) -> Floats:
        """D, (columns, matrices). That of y is the residual sum of squares."""
        return self.values[self.pattern.diagonal]

    def residual_weights(self, columns: Ints) -> Floats:
        """L⁻ᵀe: the weights of [X y] in what earlier columns leave of each of these.

        `columns` is (any, matrices), and the weights (width + 1, any, matrices). For y they are
        (-β, 1), and for an aliased column a direction that the rows leave free.
        """
        weights = np.equal.outer(np.arange(len(self.squares)), columns) * 1.0
        for each in reversed(self.pattern.rounds):
            each.by_owner.subtract(weights, self.values[each.links, None] * weights[each.others])
        return weights

    def leverages(self, x: Floats) -> Floats:
        """xᵀ(XᵀX)⁻¹x, for x of (width, matrices)."""
        solved = np.vstack([x, np.zeros_like(x[:1])])
        for each in self.pattern.rounds:
            each.by_other.subtract(
                solved, self.values[each.links] * solved[each.columns[each.owners]]
            )
        return np.asarray((np.square(solved[:-1]) / self.pivots[:-1]).sum(axis=0))


def outer_products(features: Floats, pattern: Pattern | None) -> Floats:
    """Of (features, ...), which is some blocks of [X y]: (features, features, ...).

    With a pattern they are (blocks × entries, blocks, ...).
    """
    if pattern is None:
        return features[:, None] * features
    blocks = features.reshape(
        len(features) // len(pattern.diagonal), len(pattern.diagonal), *features.shape[1:]
    )
    products = blocks[:, pattern.left, None] * blocks.swapaxes(0, 1)[pattern.right]
    return products.reshape(len(blocks) * len(pattern.left), *products.shape[2:])
