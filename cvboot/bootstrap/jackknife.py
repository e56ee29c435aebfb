"""Every statistic without each row or group, for the skewness that BCa needs. Never n²."""

import numpy as np

from cvboot import parallel
from cvboot.arrays import Floats, Ints
from cvboot.bootstrap.draws import Counted, Draw, LeftOut, UnitValues
from cvboot.bootstrap.replicator import BATCH_VALUES, Replicator
from cvboot.bootstrap.results import Replicates

# Without a closed form, random sets of units are left out in place of more units than this.
_MOST_SETS = 1000


def jackknife(replicator: Replicator, seed: int) -> tuple[Floats, Ints | None]:
    """The replicator's columns without each unit or set of units, and the strata of those."""
    units, model, statistics = replicator.units, replicator.model, replicator.statistics
    influence = UnitValues(model.regression.influence(units)) if model else None
    needs_counts = statistics is not None and statistics.needs_counts
    count, labels = len(units), np.arange(len(units))
    if needs_counts and count > _MOST_SETS:
        count = int(np.clip(10**8 // count, 100, _MOST_SETS))
        labels = np.random.default_rng(seed).permutation(labels) % count

    def work(span: slice) -> Floats:
        left_out = np.arange(span.start, span.stop)
        draw: Draw = LeftOut(units, left_out)
        if needs_counts:
            draw = Counted(units, (labels != left_out[:, None]).view(np.uint8))
        coefficients = None
        if model and influence:
            shifts = draw.totals(influence) - influence.total
            coefficients = Replicates(model.regression.values(shifts))
        return replicator.with_statistics(draw, coefficients, wants_errors=False).values

    spans = parallel.spans(count, BATCH_VALUES // units.n_rows if needs_counts else 2**17)
    values = np.vstack(list(parallel.in_threads(work, spans, "Jackknife")))
    return values, units.strata if count == len(units) else None
