"""Score "try these models and keep the best" as one procedure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cvboot import limits, parallel
from cvboot.arrays import Floats
from cvboot.errors import DataError
from cvboot.formula.response import Response
from cvboot.models.predictive import Predictive
from cvboot.splits.folds import Folds, offsets
from cvboot.splits.splits import Splits
from cvboot.validation.accumulator import LossAccumulator
from cvboot.validation.candidates import Candidate, RepeatPredictions, predict_repeat
from cvboot.validation.task import Scoring


def choose_in_folds(
    outer: RepeatPredictions, response: Response, splits: Splits, folds: Folds, scoring: Scoring
) -> tuple[Predictive, list[Candidate | None]]:
    """The predictions of each fold's winner, and the winners; None where there is none."""
    if len(folds) > limits.NESTED_FOLDS and splits.is_partition:
        message = f"--nested takes at most {limits.NESTED_FOLDS:,} folds, not {len(folds):,}."
        raise DataError("limit", message, "use `cvboot cv --nested`.")
    candidates, starts = list(outer.models), offsets(outer.repeat.sizes)
    path = candidates[0].path
    bare = replace(scoring, keeps_train_scores=False, keeps_parameters=False)
    choose = partial(_winner, candidates, response, splits, folds, bare)
    scored = np.flatnonzero(outer.repeat.sizes).tolist()
    spread = parallel.for_fits(len(path.design), path.design.width)
    places = spread(choose, scored, "Inner cross-validation")
    winners = [None if place is None else candidates[place] for place in places]
    chosen = Predictive.blank(path.spec.family, outer.repeat.rows.shape, scoring.is_student)
    parts = []
    for fold, winner in zip(scored, winners, strict=True):
        if winner:
            slots, own = slice(*starts[fold : fold + 2]), outer.models[winner].predictive
            chosen[slots] = own[slots]
            parts.append((slots, own[slots]))
    if any(part.transform for _, part in parts):
        chosen = _Spliced(chosen.family, chosen.location, parts=parts)
    return chosen, winners


@dataclass(frozen=True)
class _Spliced(Predictive):
    """Runs of rows whose predictions are carried back from different scales."""

    parts: Sequence[tuple[slice, Predictive]] = ()

    def _joined(self, values: Callable[[slice, Predictive], Floats]) -> Floats:
        joined = np.full(self.location.shape, np.nan)
        for slots, part in self.parts:
            joined[slots] = values(slots, part)
        return joined

    @property
    def mean(self) -> Floats:
        return self._joined(lambda _, part: part.mean)

    @property
    def median(self) -> Floats:
        return self._joined(lambda _, part: part.median)

    def log_score(self, observed: Response) -> Floats:
        return self._joined(lambda slots, part: part.log_score(observed[slots]))


def _winner(
    candidates: Sequence[Candidate],
    response: Response,
    splits: Splits,
    outer: Folds,
    scoring: Scoring,
    fold: int,
) -> int | None:
    """Its place among the candidates, as a worker process has only copies of them."""
    folds, metric = splits.within(outer, fold), scoring.metric
    if len(folds) < 2 or folds.sizes.max() == folds.n_rows:
        return None
    found = predict_repeat(candidates, folds, scoring)
    accumulator = LossAccumulator(metric, [], response, splits.units)
    accumulator.start(found.repeat)
    losses = {}
    for place, candidate in enumerate(candidates):
        accumulator.add(place, found.models[candidate].predictive)
        if np.isfinite(estimate := accumulator.estimate(place, metric)):
            losses[place] = float(metric.as_loss(estimate))
    return min(losses, key=losses.__getitem__, default=None)
