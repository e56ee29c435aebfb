"""Each resample's own standard error for a smooth function of moments."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvboot.arrays import Floats
from cvboot.formula.syntax import Node
from cvboot.resampling import sandwiches
from cvboot.resampling.draws import BlockDraw, RowDraw, UnitValues
from cvboot.resampling.moments import Sample

# With more units, none moves the totals far, and the function's tangent serves as well.
_MOST_LEFT_OUT = 100
# A slope is taken over this share of a total's own standard error.
_STEP = 1e-3


@dataclass(frozen=True)
class MomentErrors:
    """The statistic is a function f of totals T = Σ s over the units, so no rows are revisited.

    A unit's influence is f(T) - f(T - s) among few units, and otherwise ∇f(T)·s.
    """

    samples: Mapping[Node, Sample]
    # The statistic, given the value of each summary.
    function: Callable[[Mapping[Node, Floats]], Floats]

    def standard_errors(self, draw: RowDraw) -> Floats:
        """(resamples,)"""
        totals = draw.totals(self._sums)[:, None]
        parts, counts = draw.parts(self._sums)
        is_few = len(draw.units) <= _MOST_LEFT_OUT and draw.units.copies is None
        if is_few and not isinstance(draw, BlockDraw):
            influence = np.where(counts > 0, self._at(totals) - self._at(totals - parts), 0)
        else:
            steps = _STEP * np.sqrt(draw.totals(self._squares))
            moves = steps[:, None] * np.eye(steps.shape[1])
            rises = self._at(totals + moves) - self._at(totals - moves)
            slopes = np.where(steps > 0, rises / (2 * steps), 0)
            influence = (
                slopes @ parts[0].T if len(parts) == 1 else np.vecdot(parts, slopes[:, None])
            )
        return sandwiches.from_influence(draw, influence[:, None], counts)[:, 0]

    @cached_property
    def _sums(self) -> UnitValues:
        return UnitValues(np.hstack([sample.sums.values for sample in self.samples.values()]))

    @cached_property
    def _squares(self) -> UnitValues:
        return UnitValues(np.square(self._sums.values))

    def _at(self, totals: Floats) -> Floats:
        """(resamples, any): f, for (resamples, any, sums) `totals`."""
        known, rest = {}, totals.reshape(-1, totals.shape[-1])
        for call, sample in self.samples.items():
            own, rest = np.split(rest, [sample.sums.values.shape[1]], axis=1)
            known[call] = sample.moments_of(own).value(call.head)
        return self.function(known).reshape(totals.shape[:-1])
