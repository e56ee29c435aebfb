"""What taking some rows out of a fit does to the means of an absorbed factor's levels.

Let a part (a fold, or a cluster) hold the weight Wₚ of a level's W, and let P be the dummies' hat
matrix on the part's rows. Within the level, P is √w√wᵀ/W, whose one eigenvalue is Wₚ/W. So

    (I - P)^(-1/2) v = v + κ √w Σ√w v,    κ = (√(W / (W - Wₚ)) - 1) / Wₚ.

Rows that are stretched so can be taken out as though there were no factor. Where the part holds
the whole level, the root is the pseudo-inverse's, and κ is -1/W.
"""

from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.formula.absorbed import LevelSums
from cvboot.formula.cells import distinct
from cvboot.models import tolerances


@dataclass(frozen=True)
class LevelParts:
    """A cell is the rows that a part and a level share. Cells are in the order of their parts."""

    # For each of the parts' rows.
    cell_of: Ints
    # The rest are for each cell.
    part: Ints
    level: Ints
    is_whole: Bools
    # Whether it leaves the level so little weight that the difference has few digits.
    is_nearly_whole: Bools
    # κ, and 1 / (W - Wₚ) or for a whole level 0.
    stretch: Floats
    inverse_rest: Floats

    @classmethod
    def of(cls, parts: Ints, levels: Ints, weights: Floats, whole: LevelSums) -> "LevelParts":
        """Given each row's part, level and weight. A row of no weight is not taken out."""
        size = len(whole.counts)
        keys, cell_of = distinct(parts * size + levels, (int(parts.max()) + 1) * size)
        part, level = np.divmod(keys, size)
        is_whole = np.bincount(cell_of, weights > 0) == whole.counts[level]
        total = np.where(whole.counts > 0, whole.weights, 1)[level]
        rest = total - np.bincount(cell_of, weights)
        is_nearly_whole = ~is_whole & (rest < tolerances.CANCELLATION * total)
        inverse_rest = ~is_whole / np.maximum(rest, tolerances.NULL * total)
        # The same κ, in a form that does not cancel where Wₚ is small.
        stretch = inverse_rest / (1 + np.sqrt(total * inverse_rest)) - is_whole / total
        return cls(cell_of, part, level, is_whole, is_nearly_whole, stretch, inverse_rest)

    def __len__(self) -> int:
        return len(self.part)
