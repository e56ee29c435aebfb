"""A round's predictions from a fit to each training set."""

from functools import partial

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools
from cvboot.formula.design import Design
from cvboot.formula.learned import NotEstimable
from cvboot.models.curve import too_few_rows
from cvboot.models.fit import Fit, predict
from cvboot.models.predictive import Predictive
from cvboot.splits.folds import Folds
from cvboot.validation import losses
from cvboot.validation.procedure import HeldOut, Procedure, describe
from cvboot.validation.results import Fitted


def refit(
    design: Design,
    widths: list[int],
    folds: Folds,
    procedure: Procedure,
    which: Bools,
    into: list[HeldOut],
) -> None:
    ends = np.cumsum(folds.test_sizes)
    todo = np.flatnonzero(which).tolist()
    results = parallel.for_fits(len(design), design.width)(
        partial(_one_fold, design, widths, folds, procedure), todo, "Fits"
    )
    for fold, outcomes in zip(todo, results, strict=True):
        span = slice(ends[fold] - folds.test_sizes[fold], ends[fold])
        for held, outcome in zip(into, outcomes, strict=True):
            if isinstance(outcome, NotEstimable):
                held.predictive.location[span], held.failures[fold] = np.nan, outcome.reason
            else:
                held.predictive[span], held.train_score[fold], held.fitted[fold] = outcome


def _one_fold(
    design: Design, widths: list[int], folds: Folds, procedure: Procedure, fold: int
) -> list[tuple[Predictive, float, Fitted] | NotEstimable]:
    train, is_student = folds.train(fold), procedure.is_student
    attempts = procedure.fitter.fit(design, widths, train)
    fits = [fit for fit in attempts if isinstance(fit, Fit)]
    predictives = iter(predict(fits, folds.test(fold), is_student) if fits else [])
    scored = fits if procedure.keeps_train_scores else []
    scores = iter(losses.training_scores(procedure.metric, scored, train, is_student))

    def outcome(fit: Fit) -> tuple[Predictive, float, Fitted] | NotEstimable:
        predictive, score = next(predictives), next(scores, np.nan)
        if np.isnan(predictive.location).any():
            return _why_unpredicted(fit)
        return predictive, score, describe(fit, procedure.keeps_parameters)

    return [outcome(fit) if isinstance(fit, Fit) else fit for fit in attempts]


def _why_unpredicted(fit: Fit) -> NotEstimable:
    if not fit.aliased:
        return NotEstimable("its predictions are not finite")
    if len(fit.columns) == fit.n:
        return too_few_rows(fit)
    name = fit.basis.design.columns[fit.aliased[-1]].name
    return NotEstimable(f"a training set does not determine the coefficient of {name}")
