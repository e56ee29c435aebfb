"""What a downdate of large folds needs to know of an absorbed factor."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Rows
from cvboot.formula.basis import Basis, block_rows
from cvboot.models.level_parts import LevelParts
from cvboot.splits.folds import Folds


@dataclass(frozen=True)
class LevelShifts:
    """How each fold moves the means of the absorbed levels."""

    parts: LevelParts
    # (width + 1, cells): Σ w·[X y] over the rows that are taken out, where a whole level has 0.
    sums: Floats
    # For each of the folds' rows, √w; 0 for an anchor.
    roots: Floats

    @classmethod
    def of(cls, basis: Basis, folds: Folds, anchors: Bools | None) -> "LevelShifts":
        assert basis.design.absorbed is not None
        weights = basis.response[folds.rows].weighted(np.ones(len(folds.rows)))
        if anchors is not None:
            weights[anchors] = 0
        levels, roots = basis.design.absorbed.codes[folds.rows], np.sqrt(weights)
        parts = LevelParts.of(folds.fold_of, levels, weights, basis.levels)
        sums = np.zeros((basis.design.width + 1, len(parts)))

        def add(positions: slice) -> None:
            for span in parallel.spans(positions.stop - positions.start, block_rows(len(sums))):
                at = slice(positions.start + span.start, positions.start + span.stop)
                block = basis.fit_block(folds.rows[at]) * roots[at]
                for own, column in zip(sums, block, strict=True):
                    np.add.at(own, parts.cell_of[at], column)

        # Whole folds go to each thread, as no two folds share a cell.
        starts = folds.starts[[*range(0, len(folds), -(-len(folds) // 16)), -1]].tolist()
        parallel.for_each(add, [slice(*ends) for ends in pairwise(starts)])
        return cls(parts, sums, roots)

    def stretch(self, positions: Rows) -> Floats:
        """What to add to the `fit_block` of these of the folds' rows."""
        cells = self.parts.cell_of[positions]
        return self.sums.take(cells, axis=1) * (self.parts.stretch[cells] * self.roots[positions])

    def falls(self, positions: Rows) -> tuple[Floats, Floats]:
        """How far their levels' means of [X y] fall, and the leverage of the new means."""
        cells = self.parts.cell_of[positions]
        inverse_rest = self.parts.inverse_rest[cells]
        return self.sums.take(cells, axis=1) * inverse_rest, inverse_rest
