"""The one driver of cv, loocv and lfo: a shortcut where it is sure, statsmodels for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools
from cvboot.diagnostics import Diagnostic
from cvboot.errors import NotEstimable
from cvboot.models.fit import Fit, FitSummary
from cvboot.models.predictive import Predictive
from cvboot.validation.shortcuts import SHORTCUTS
from cvboot.validation.task import HeldOut, Predicted, Task
from cvboot.validation.training_scores import training_scores


@dataclass(frozen=True)
class _Refit:
    """What is kept of one model's fit to one split. It is small, as a worker may send it back."""

    predictive: Predictive
    train_score: float
    summary: FitSummary
    pure_categories: Sequence[str]
    diagnostics: Sequence[Diagnostic]


def predict_held_out(task: Task, begun: Predicted | None = None) -> list[HeldOut]:
    """Every split's predictions, for each of `task.path.fitted`. A shortcut may have `begun`."""
    held, unsure = begun or _by_shortcut(task)
    if unsure.any():
        _refit(task, held, unsure)
    for model in held:
        model.predictive = model.predictive.carried_back(task.path.design.response.transform)
    return held


def _refit(task: Task, held: Sequence[HeldOut], unsure: Bools) -> None:
    for model in held:
        model.predictive = model.predictive.writable()
        model.train_scores = np.where(unsure, np.nan, model.train_scores)
    splits, design = np.flatnonzero(unsure & task.has_test_rows).tolist(), task.path.design
    refits = parallel.for_fits(len(design), task.path.spec.width_at_once(design))(
        partial(refit_split, task), splits, "Fits"
    )
    for split, outcomes in zip(splits, refits, strict=True):
        for model, outcome in zip(held, outcomes, strict=True):
            _store(outcome, model, task, split)


def _by_shortcut(task: Task) -> Predicted:
    if not task.path.spec.refit:
        for shortcut in SHORTCUTS:
            if predicted := shortcut(task):
                return predicted
    return task.blank(), np.ones(len(task.has_test_rows), bool)


def refit_split(task: Task, split: int) -> list[_Refit | NotEstimable]:
    """Fit each model to one split's training rows, and predict its held-out ones."""
    path, scoring, train = task.path, task.scoring, task.train(split)
    attempts = path.spec.fit(path.design, path.widths, train)
    fits = [fit for fit in attempts if isinstance(fit, Fit)]
    predictives = iter(task.predict(fits, split) if fits else [])
    scored = fits if scoring.keeps_train_scores else []
    scores = iter(training_scores(scoring.metric, scored, train, scoring.is_student))

    def outcome(fit: Fit) -> _Refit | NotEstimable:
        predictive, score = next(predictives), next(scores, np.nan)
        if isinstance(predictive, NotEstimable):
            return predictive
        summary = fit.summary(scoring.keeps_parameters)
        return _Refit(predictive, score, summary, fit.pure_categories, fit.diagnostics)

    return [outcome(fit) if isinstance(fit, Fit) else fit for fit in attempts]


def _store(outcome: _Refit | NotEstimable, model: HeldOut, task: Task, split: int) -> None:
    if isinstance(outcome, NotEstimable):
        model.predictive.location[task.slots(split)] = np.nan
        model.failures[split] = outcome
        return
    model.predictive[task.slots(split)] = outcome.predictive
    model.train_scores[split], model.summaries[split] = outcome.train_score, outcome.summary
    model.diagnostics += outcome.diagnostics
    if outcome.pure_categories:
        model.pure_categories[split] = outcome.pure_categories
