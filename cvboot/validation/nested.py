"""Score "try these models and keep the best" as one procedure."""

from dataclasses import replace
from functools import partial

import numpy as np

from cvboot import limits, parallel
from cvboot.arrays import Floats
from cvboot.errors import DataError
from cvboot.models.predictive import Predictive
from cvboot.splits.folds import Folds
from cvboot.splits.schemes import Scheme
from cvboot.validation.held_out import Candidates, Outcome
from cvboot.validation.procedure import Procedure
from cvboot.validation.ranking import badness
from cvboot.validation.tally import Tally


def choose_in_folds(
    candidates: Candidates, scheme: Scheme, folds: Folds, procedure: Procedure, outcome: Outcome
) -> tuple[Predictive, list[int]]:
    """The predictions of each fold's winner, and the winners; -1 where there is none."""
    if len(folds) > limits.NESTED_FOLDS and scheme.is_partition:
        message = f"--nested takes at most {limits.NESTED_FOLDS:,} folds, not {len(folds):,}."
        raise DataError("limit", message, "use `cvboot cv --nested`.")
    design, sizes = candidates.curves[0].design, outcome.round.sizes
    inner = replace(procedure, keeps_train_scores=False, keeps_parameters=False)
    choose = partial(_winner, candidates, scheme, folds, inner, design.response)
    todo = np.flatnonzero(sizes).tolist()
    winners = list(
        parallel.for_fits(len(design), design.width)(choose, todo, "Inner cross-validation")
    )
    family = procedure.fitter.fitting.family
    predictive = Predictive.blank(family, len(outcome.round.rows), procedure.is_student)
    for fold, end, winner in zip(todo, np.cumsum(sizes)[todo], winners, strict=True):
        span = slice(end - sizes[fold], end)
        if winner >= 0:
            predictive[span] = outcome.models[winner].predictive[span]
    return predictive, winners


def _winner(
    candidates: Candidates, scheme: Scheme, outer: Folds, procedure: Procedure, y: Floats, fold: int
) -> int:
    folds = scheme.inner(outer, fold)
    if len(folds) < 2 or folds.sizes.max() == folds.n_rows:
        return -1
    outcome = candidates.predict(folds, procedure)
    tally = Tally(procedure.metric, [], y, scheme.units)
    tally.start(outcome.round)
    scores = {}
    for model, held in outcome.models.items() if not tally.is_empty else ():
        tally.add(model, held.predictive)
        if np.isfinite(estimate := tally.estimate(model, procedure.metric)):
            scores[model] = badness(procedure.metric, estimate)
    return min(scores, key=scores.__getitem__, default=-1)
