"""Draw resamples in batches, and work out every value on each: the bootstrap and the jackknife."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cvboot import parallel
from cvboot.arrays import Floats, Ints
from cvboot.resampling.counts import Counts
from cvboot.resampling.draws import (
    CountDraw,
    Draw,
    JackknifeDraw,
    RowDraw,
    UnitValues,
    whole_sample,
)
from cvboot.resampling.estimators import Estimator
from cvboot.resampling.results import Replicates
from cvboot.resampling.schemes import Scheme
from cvboot.resampling.statistics import Stat, Statistics
from cvboot.splits.folds import Folds
from cvboot.splits.units import Units

_BATCH_VALUES = 2**21
_MOST_BATCH_VALUES = 2**23
_FEWEST_IN_BATCH = 8
_MOST_IN_BATCH = 1024
_REFITS_IN_TASK = 20
# Without a closed form, the jackknife leaves out random sets of units in place of more than this.
_MOST_JACKKNIFE_SETS = 1000


@dataclass(frozen=True)
class Studentized:
    """The values for which each resample must give a standard error of its own."""

    model: bool = False
    stats: Sequence[Stat] = ()

    def __bool__(self) -> bool:
        return self.model or bool(self.stats)


@dataclass(frozen=True)
class Resampler:
    """Its values are the estimator's, then the statistics."""

    scheme: Scheme
    estimator: Estimator[Any] | None
    statistics: Statistics
    seed: int

    @property
    def names(self) -> list[str]:
        of_model = self.estimator.names if self.estimator else []
        return [*of_model, *(stat.name for stat in self.statistics.stats)]

    def on_data(self, studentized: Studentized) -> Replicates:
        """The estimates, with standard errors worked out as each resample's are."""
        draw, model = self.scheme.original(), None
        if self.estimator:
            se = self.estimator.replicates(draw).se if studentized.model else None
            model = Replicates(self.estimator.estimates[None], se)
        return self._with_statistics(draw, model, studentized)

    def bootstrap(self, resamples: int, studentized: Studentized) -> Replicates:
        """Random streams belong to batches, so no result depends on how they are shared out."""
        n_rows, width = self.scheme.units.n_rows, len(self.names)
        refits = self.estimator is not None and self.estimator.regression.spec.refit
        tasks = []
        for batch, span in enumerate(parallel.spans(resamples, self._batch_size)):
            size = span.stop - span.start
            # Refits cost far more than drawing a batch again, so several tasks share theirs.
            tasks += [
                (batch, size, share)
                for share in parallel.spans(size, _REFITS_IN_TASK if refits else size)
            ]
        spread = parallel.for_fits(n_rows, width) if refits else parallel.in_threads
        values = np.empty((resamples, width), order="F")
        se, reason, done = np.empty_like(values) if studentized else None, None, 0
        for parts in spread(partial(self._run_task, studentized), tasks, "Resamples"):
            for part in parts:
                span = slice(done, done + len(part.values))
                values[span], reason, done = part.values, reason or part.reason, span.stop
                if se is not None:
                    se[span] = part.se
        return Replicates(values, se, reason)

    @property
    def _batch_size(self) -> int:
        """Each batch reads all that is summed, so many rows or columns are worth a larger one."""
        n_rows = self.scheme.units.n_rows
        width = self.estimator.regression.width if self.estimator else 0
        worthwhile = min(max(width, _FEWEST_IN_BATCH), _MOST_BATCH_VALUES // n_rows)
        return min(max(_BATCH_VALUES // n_rows, worthwhile), _MOST_IN_BATCH)

    def _run_task(self, studentized: Studentized, task: tuple[int, int, slice]) -> list[Replicates]:
        batch, size, share = task
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=[batch]))
        drawn = self.scheme.draw(rng, size)[share]
        estimator, parts = self.estimator, []
        at_once = estimator.at_once(drawn) if estimator else size
        if self.statistics.needs_counts:
            at_once = min(at_once, _BATCH_VALUES // drawn.units.n_rows)
        for span in parallel.spans(len(drawn), at_once):
            part = drawn[span]
            model = estimator.replicates(part) if estimator else None
            parts.append(self._with_statistics(part, model, studentized))
        return parts

    def jackknife(self) -> tuple[Floats, Units]:
        """The values without each unit or set of units, and what was left out. It is never n²."""
        units = left_out = self.scheme.units
        needs_counts = self.statistics.needs_counts
        regression = self.estimator.regression if self.estimator else None
        influence = UnitValues(regression.influence(units)) if regression else None
        whole, sets = whole_sample(units), None
        total = whole.totals(influence) if influence else 0
        if needs_counts and len(units) > _MOST_JACKKNIFE_SETS:
            sets = self._jackknife_sets(np.repeat(np.arange(len(units)), whole.counts[0]))
            left_out = Units(len(sets))

        def without(span: slice) -> Floats:
            draw: RowDraw = JackknifeDraw(units, np.arange(span.start, span.stop))
            if needs_counts:
                counts = draw.counts if sets is None else _counts_without(whole, sets[span])
                draw = CountDraw(units, counts)
            model = None
            if regression and influence:
                model = Replicates(regression.values(draw.totals(influence) - total))
            return self._with_statistics(draw, model, Studentized()).values

        size = _BATCH_VALUES // units.n_rows if needs_counts else 2**17
        values = parallel.in_threads(without, parallel.spans(len(left_out), size), "Jackknife")
        return np.vstack(list(values)), left_out

    def _jackknife_sets(self, units: Ints) -> list[Ints]:
        """Deal these units into random sets."""
        count = int(np.clip(10**8 // len(units), 100, _MOST_JACKKNIFE_SETS))
        labels = np.random.default_rng(self.seed).permutation(len(units)) % count
        folds = Folds.from_labels(labels, count)
        return np.split(units[folds.rows], folds.starts[1:-1])

    def _with_statistics(
        self, draw: Draw, model: Replicates | None, studentized: Studentized
    ) -> Replicates:
        parts = [model] if model else []
        if self.statistics.stats:
            parts.append(self.statistics.replicates(draw, model, studentized.stats))
        values = np.hstack([part.values for part in parts])
        own = (np.full_like(part.values, np.nan) if part.se is None else part.se for part in parts)
        se = np.hstack(list(own)) if studentized else None
        return Replicates(values, se, model.reason if model else None)


def _counts_without(whole: RowDraw, sets: Sequence[Ints]) -> Counts:
    counts = whole.counts.repeat(len(sets), axis=0)
    for own, lacking in zip(counts, sets, strict=True):
        np.subtract.at(own, lacking, counts.dtype.type(1))
    return counts
