"""An absorbed factor's part in a regression that is resampled.

Its dummies, each scaled to length 1, are orthogonal to Q and complete it. They are never held as
columns: sums by level stand for their products. A target is then cᵀβ + dᵀγ, where γ holds each
level's constant at its own mean of X, and d has at most two entries.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.formula.basis import Basis
from cvboot.resampling.counts import Counts
from cvboot.splits.units import Units

# One of SciPy's sparse arrays, which are imported on first use.
Sparse: TypeAlias = Any


@dataclass(frozen=True)
class Levels:
    # Each row's level, and the root of its weight, which in a GLM is its working weight.
    codes: Ints
    roots: Floats
    # Each level's whole weight W; 1 for any that the fit has no row of.
    weights: Floats
    # (targets, levels): each d.
    targets: Sparse

    @classmethod
    def of(cls, basis: Basis, roots: Floats, listed: list[int], point_levels: Ints) -> "Levels":
        """For the `listed` plain coefficients, and then points in these levels."""
        from scipy.sparse import csr_array, eye_array, vstack

        absorbed = basis.design.absorbed
        assert absorbed is not None
        each = eye_array(absorbed.n_levels, format="csr")
        contrasts = each[: len(absorbed.names)]
        if absorbed.has_baseline:
            contrasts = vstack([each[:1], each[1:] - each[np.zeros(absorbed.n_levels - 1, int)]])
        plain = vstack([csr_array((basis.design.width, absorbed.n_levels)), contrasts], "csr")
        return cls(
            absorbed.codes,
            roots,
            np.where(basis.levels.counts > 0, basis.levels.weights, 1)[:-1],
            vstack([plain[listed], each[point_levels]], "csr"),
        )

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def leverages(self) -> Floats:
        """What each row's own level adds to its leverage."""
        return np.asarray(self.roots**2 / self.weights[self.codes])

    @cached_property
    def variances(self) -> Floats:
        """Of each dᵀγ, in units of σ²."""
        return np.asarray(self.targets.power(2) @ (1 / self.weights))

    def sums(self, units: Units, per_row: Floats) -> Sparse:
        """(units, levels): sums over the rows that each unit and level share."""
        from scipy.sparse import csr_array

        shape = (len(units), len(self))
        if units.groups is None:
            return csr_array((per_row, self.codes, np.arange(len(units) + 1)), shape)
        return csr_array((per_row, (units.groups.codes, self.codes)), shape)

    def shifts(self, units: Units, errors: Floats) -> Sparse:
        """(units, levels): how far each unit's share of these `errors` moves γ."""
        return self.sums(units, self.roots * errors / self.weights[self.codes])


@dataclass(frozen=True)
class LevelTable:
    """Sums of some columns by level, under many weightings of the units at once."""

    # (levels * columns, units)
    matrix: Sparse
    n_levels: int

    @classmethod
    def of(cls, levels: Levels, units: Units, columns: Sequence[Floats]) -> "LevelTable":
        from scipy.sparse import vstack

        stacked = vstack([levels.sums(units, column).T for column in columns], "csr")
        # A level's rows of the matrix read the same weights, so they go together.
        order = np.arange(stacked.shape[0]).reshape(len(columns), -1).T.ravel()
        return cls(stacked[order], len(levels))

    def sums(self, weights: Counts) -> Floats:
        """(weightings, levels, columns), for (weightings, units) `weights`."""
        sums = self.matrix @ weights.T.astype(np.float64, order="C")
        return np.ascontiguousarray(sums.T).reshape(len(weights), self.n_levels, -1)

    def means(self, weights: Counts) -> tuple[Floats, Floats, Floats]:
        """Where the last column sums to W: the others' sums m, m/W and 1/W; 0 where W is."""
        sums = self.sums(weights)
        inverse_weights = np.where(sums[..., -1] > 0, 1 / sums[..., -1], 0)
        return sums[..., :-1], sums[..., :-1] * inverse_weights[..., None], inverse_weights


def centred_squares(u: Sparse, strata: Ints | None) -> tuple[Floats, float]:
    """The diagonal of UUᵀ, and ‖UᵀU‖², for a sparse U less its means within any strata.

    Centring would fill U, so the means M enter through their products alone.
    """
    from scipy.sparse import csr_array

    if (np.diff(u.indptr) == 1).all():
        # Each unit is within one level, so UᵀU is diagonal.
        diagonal = u.data**2
        square = float(np.square(np.bincount(u.indices, diagonal)).sum())
    else:
        diagonal, square = u.power(2).sum(axis=1), _squared_gram(u)
    if strata is None:
        return diagonal, square
    sizes = np.bincount(strata)
    # UᵀU falls by AᵀA, where A is M times the root of each stratum's size.
    a = csr_array((1 / np.sqrt(sizes[strata]), (strata, np.arange(len(strata))))) @ u
    cross = u @ a.T
    own = cross[np.arange(len(strata)), strata] / np.sqrt(sizes[strata])
    diagonal += a.power(2).sum(axis=1)[strata] / sizes[strata] - 2 * own
    return diagonal, square - 2 * cross.power(2).sum() + _squared_gram(a)


def _squared_gram(u: Sparse) -> float:
    """‖UᵀU‖², which is also ‖UUᵀ‖², by whichever takes fewer products."""
    in_rows, in_columns = np.diff(u.indptr) * 1.0, np.bincount(u.indices) * 1.0
    gram = u.T @ u if in_rows @ in_rows <= in_columns @ in_columns else u @ u.T
    return float(gram.data @ gram.data)
