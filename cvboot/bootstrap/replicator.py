"""Draw resamples in batches, and work out every statistic on each."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cvboot import parallel
from cvboot.arrays import Floats
from cvboot.bootstrap.draws import Draw
from cvboot.bootstrap.results import Replicates
from cvboot.bootstrap.schemes import Cases, CircularBlocks
from cvboot.bootstrap.statistics import Statistics
from cvboot.splits.units import Units

if TYPE_CHECKING:
    from cvboot.bootstrap.cases import CaseReplicator
    from cvboot.bootstrap.fixed import FixedDesign

BATCH_VALUES = 2**21
_MOST_IN_BATCH = 1024
_REFITS_IN_TASK = 20


@dataclass(frozen=True)
class Replicator:
    """Columns of its results are the model's targets, then the statistics."""

    units: Units
    scheme: "Cases | CircularBlocks | FixedDesign"
    # The model under a scheme that draws rows. A fixed design is its own model.
    cases: "CaseReplicator | None"
    statistics: Statistics | None
    wants_errors: bool

    @property
    def model(self) -> "CaseReplicator | FixedDesign | None":
        return self.cases if isinstance(self.scheme, Cases | CircularBlocks) else self.scheme

    def on_data(self, estimates: Floats) -> Replicates:
        """The estimates, with standard errors worked out as each resample's are."""
        if isinstance(self.scheme, Cases | CircularBlocks):
            draw = self.scheme.original()
            errors = self.cases(draw, True).errors if self.cases else np.zeros((1, 0))
        else:
            draw, errors = None, self.scheme.original_errors()[None]
        return self.with_statistics(draw, Replicates(estimates[None], errors), True)

    def run(self, resamples: int, seed: int, width: int) -> Replicates:
        """Random streams belong to batches, so no result depends on how they are shared out."""
        size = int(np.clip(BATCH_VALUES // self.units.n_rows, 1, _MOST_IN_BATCH))
        refits = self.model is not None and self.model.refits

        def work(task: tuple[int, slice]) -> list[Replicates]:
            batch, share = task
            rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[batch]))
            drawn = self.scheme.draw(rng, min(size, resamples - batch * size))[share]
            spans = parallel.spans(len(drawn), self._at_once(drawn))
            return [self._measure(drawn[span]) for span in spans]

        # Refits cost far more than drawing a batch again, so theirs is shared among several tasks.
        tasks = [
            (batch, share)
            for batch, whole in enumerate(parallel.spans(resamples, size))
            for share in parallel.spans(
                whole.stop - whole.start, _REFITS_IN_TASK if refits else size
            )
        ]
        spread = parallel.for_fits(self.units.n_rows, width) if refits else parallel.in_threads
        values = np.empty((resamples, width), order="F")
        errors, reason, done = np.empty_like(values) if self.wants_errors else None, None, 0
        for part in (part for parts in spread(work, tasks, "Resamples") for part in parts):
            span = slice(done, done := done + len(part.values))
            values[span], reason = part.values, reason or part.reason
            if errors is not None:
                errors[span] = part.errors
        return Replicates(values, errors, reason)

    def _at_once(self, drawn: Draw | Floats) -> int:
        if isinstance(drawn, Draw):
            return self.cases.at_once(drawn) if self.cases and not self.cases.refits else len(drawn)
        assert not isinstance(self.scheme, Cases | CircularBlocks)
        return self.scheme.at_once()

    def _measure(self, drawn: Draw | Floats) -> Replicates:
        if isinstance(drawn, Draw):
            model = self.cases(drawn, self.wants_errors) if self.cases else None
            return self.with_statistics(drawn, model, self.wants_errors)
        assert not isinstance(self.scheme, Cases | CircularBlocks)
        return self.with_statistics(None, self.scheme(drawn, self.wants_errors), self.wants_errors)

    def with_statistics(
        self, draw: Draw | None, model: Replicates | None, wants_errors: bool
    ) -> Replicates:
        own = self.statistics(draw, model, wants_errors) if self.statistics else None
        parts = [part for part in (model, own) if part]
        values = np.hstack([part.values for part in parts])
        errors = np.hstack([np.asarray(part.errors) for part in parts]) if wants_errors else None
        return Replicates(values, errors, model.reason if model else None)
