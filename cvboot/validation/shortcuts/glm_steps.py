"""An unpenalised GLM on folds, from the fit to all rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints
from cvboot.formula.basis import block_rows
from cvboot.models.fit import Fit
from cvboot.models.predictive import Predictive
from cvboot.models.shortcuts.gradients import FittedRows
from cvboot.models.shortcuts.quasi_newton import fold_maxima
from cvboot.splits.folds import Folds
from cvboot.validation.task import FoldTask, HeldOut, Predicted, Scoring, Task
from cvboot.validation.training_scores import for_scores, score_of


def by_glm_steps(task: Task) -> Predicted | None:
    """Any folds. One that loses a category, or leaves one a single outcome, is left unsure."""
    spec, design = task.path.spec, task.path.design
    is_fixed = not (spec.family.is_least_squares or spec.chooses or design.is_learned)
    if not (isinstance(task, FoldTask) and is_fixed and task.path.factor) or design.absorbed:
        return None
    return stepped(task.path.fitted, task.folds, task.scoring)


def stepped(fits: Sequence[Fit], folds: Folds, scoring: Scoring) -> Predicted:
    """From each model's fit to all rows."""
    held, is_sure = [], folds.test_sizes > 0
    # A fold is refitted for every model or for none, so the likeliest to fail goes first.
    for fit in reversed(fits):
        model, is_sure = _held_out(fit, folds, scoring, np.flatnonzero(is_sure))
        held.append(model)
    for model in held:
        for fold in np.flatnonzero(~is_sure).tolist():
            model.summaries.pop(fold, None)
            model.pure_categories.pop(fold, None)
    return held[::-1], ~is_sure


def _held_out(fit: Fit, folds: Folds, scoring: Scoring, wanted: Ints) -> tuple[HeldOut, Bools]:
    """One model on the `wanted` folds, and which of all the folds it is sure of."""
    rows, location = FittedRows.of(fit)
    deltas, is_sure = fold_maxima(rows, folds, wanted)
    deltas[~is_sure] = 0
    sure, fold_of = np.flatnonzero(is_sure).tolist(), folds.of_tested(folds.fold_of)
    predicted = location[folds.test_rows]

    def predict(span: slice) -> None:
        q = rows.q.take(folds.test_rows[span], axis=0)
        predicted[span] += np.vecdot(q, deltas.take(fold_of[span], axis=0))

    def training_score(fold: int) -> float:
        train, linear = folds.train(fold), location + rows.q @ deltas[fold]
        predictive = Predictive(fit.family, linear[train])
        return score_of(scoring.metric, predictive, fit.basis.response[train])

    parallel.for_each(predict, parallel.spans(len(predicted), block_rows(rows.width)))
    held = HeldOut(Predictive(fit.family, predicted), np.full(len(folds), np.nan))
    if scoring.keeps_train_scores:
        held.train_scores[sure] = list(for_scores(folds.n_rows)(training_score, sure, "Folds"))
    if scoring.keeps_parameters:
        held.summaries = {fold: _moved(fit, deltas[fold]).summary() for fold in sure}
    with_pure_rows = np.unique(fold_of[np.isnan(predicted)]).tolist()
    held.pure_categories = dict.fromkeys(with_pure_rows, fit.pure_categories)
    return held, is_sure


def _moved(fit: Fit, delta: Floats) -> Fit:
    """With the coefficients of Q moved by `delta`, and all else as it was."""
    assert fit.r_inverse is not None
    coefficients = fit.coefficients.copy()
    coefficients[fit.columns] += fit.r_inverse @ delta
    return replace(fit, coefficients=coefficients)
