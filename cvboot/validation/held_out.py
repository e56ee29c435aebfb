"""Predict a round's held-out rows: by the shortcut where it is sure, and otherwise by refits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints
from cvboot.formula.columns import term_name
from cvboot.formula.design import Design
from cvboot.formula.learned import Undetermined
from cvboot.models.curve import Curve, too_few_rows
from cvboot.models.downdate import downdate
from cvboot.models.fit import Fit, predict
from cvboot.models.fitter import Fitter
from cvboot.models.predictive import Predictive
from cvboot.settings import Metric
from cvboot.splits.folds import Folds
from cvboot.validation import losses
from cvboot.validation.results import Fitted, Round
from cvboot.validation.unseen import Cells, find_unseen


@dataclass(frozen=True)
class Procedure:
    """How each training set is fitted, and what is kept of it."""

    fitter: Fitter
    metric: Metric
    is_student: bool
    always_refits: bool
    keeps_train_scores: bool = False
    keeps_parameters: bool = False


@dataclass
class HeldOut:
    """One model on one round."""

    predictive: Predictive
    train_score: Floats
    fitted: dict[int, Fitted] = field(default_factory=dict)
    # Why folds have no predictions, by fold.
    failures: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    """All models on one round. Those that could not be fitted to all rows are absent."""

    round: Round
    models: Mapping[int, HeldOut]
    unscored_rows: Ints
    unseen_names: Sequence[str]


@dataclass(frozen=True)
class Candidates:
    """Every model of a run. Model `i` is degree `i % n` of curve `i // n`."""

    curves: Sequence[Curve]
    cells: Sequence[Sequence[Cells]]

    def predict(self, folds: Folds, procedure: Procedure, repeat: int = 1) -> Outcome:
        unseen = [find_unseen(cells, folds) for cells in self.cells]
        found = [each for each in unseen if each]
        scored, unscored = folds, np.arange(0)
        if found:
            is_unseen = np.logical_or.reduce([each.rows for each in found])
            scored, unscored = folds.testing(~is_unseen), folds.testing(is_unseen).test_rows
        models: dict[int, HeldOut] = {}
        for index, (curve, own) in enumerate(zip(self.curves, unseen, strict=True)):
            held = _held_out(curve, scored, procedure, own.firsts if own else None)
            models |= {index * len(curve.degrees) + at: each for at, each in held}
        labels = np.arange(1, len(folds) + 1) if folds.names is None else folds.names
        round = Round(
            repeat, scored.test_rows, scored.test_sizes, labels, folds.train_sizes, folds.test_sizes
        )
        return Outcome(round, models, unscored, [name for each in found for name in each.names])


def _held_out(
    curve: Curve, folds: Folds, procedure: Procedure, anchors: Bools | None
) -> Iterator[tuple[int, HeldOut]]:
    widths, fitting = list(curve.widths.values()), procedure.fitter.fitting
    if not widths:
        return iter(())
    if fitting.is_least_squares and not (curve.design.is_learned or procedure.always_refits):
        held, unsure = _by_shortcut(curve, folds, procedure, anchors)
    else:
        blank = partial(
            Predictive.blank, fitting.family, len(folds.test_rows), procedure.is_student
        )
        held = [HeldOut(blank(), np.full(len(folds), np.nan)) for _ in widths]
        unsure = np.ones(len(folds), bool)
    if unsure.any():
        for each in held:
            each.predictive, each.train_score[unsure] = each.predictive.copy(), np.nan
        _refit(curve.design, widths, folds, procedure, unsure & (folds.test_sizes > 0), held)
    return zip(curve.widths, held, strict=True)


def _by_shortcut(
    curve: Curve, folds: Folds, procedure: Procedure, anchors: Bools | None
) -> tuple[list[HeldOut], Bools]:
    assert curve.triangle is not None
    metric, is_student = procedure.metric, procedure.is_student
    from_rss = losses.follows_from_rss(metric, procedure.fitter.fitting.family, is_student)
    wants_fits = procedure.keeps_parameters or (procedure.keeps_train_scores and not from_rss)
    widths = list(curve.widths.values())
    anchors = None if wants_fits else anchors
    result = downdate(curve.triangle, widths, folds, is_student, wants_fits, anchors)
    if from_rss and procedure.keeps_train_scores:
        variances = _training_variances(curve.design, folds) if metric is Metric.R2 else 1.0
        with np.errstate(all="ignore"):
            scores = losses.score_from_rss(metric, result.rss, folds.train_sizes, variances)
    else:
        scores = np.full(result.rss.shape, np.nan)
    sure = [fold for fold in result.fits if not result.unsure[fold]]
    if not from_rss and sure:

        def on_training_rows(fold: int) -> list[float]:
            return losses.training_scores(metric, result.fits[fold], folds.train(fold), is_student)

        scores[:, sure] = np.transpose(list(parallel.in_threads(on_training_rows, sure, "Folds")))
    held = []
    for at, predictive in enumerate(result.predictives):
        listed = sure if procedure.keeps_parameters else []
        fitted = {fold: describe(result.fits[fold][at]) for fold in listed}
        tested = predictive if folds.tested is None else predictive[folds.tested]
        held.append(HeldOut(tested, scores[at], fitted))
    return held, result.unsure


def _training_variances(design: Design, folds: Folds) -> Floats:
    y, n = design.response - design.response.mean(), folds.train_sizes
    first, second = ((v.sum() - np.bincount(folds.fold_of, v[folds.rows])) / n for v in (y, y * y))
    return np.where(second - first**2 > 1e-12 * y.var(), second - first**2, 0)


def _refit(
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
            if isinstance(outcome, Undetermined):
                held.predictive.location[span], held.failures[fold] = np.nan, outcome.reason
            else:
                held.predictive[span], held.train_score[fold], held.fitted[fold] = outcome


def _one_fold(
    design: Design, widths: list[int], folds: Folds, procedure: Procedure, fold: int
) -> list[tuple[Predictive, float, Fitted] | Undetermined]:
    train, is_student = folds.train(fold), procedure.is_student
    attempts = procedure.fitter.fit(design, widths, train)
    fits = [fit for fit in attempts if isinstance(fit, Fit)]
    predictives = iter(predict(fits, folds.test(fold), is_student) if fits else [])
    scored = fits if procedure.keeps_train_scores else []
    scores = iter(losses.training_scores(procedure.metric, scored, train, is_student))

    def outcome(fit: Fit) -> tuple[Predictive, float, Fitted] | Undetermined:
        predictive, score = next(predictives), next(scores, np.nan)
        if np.isnan(predictive.location).any():
            return _why_unpredicted(fit)
        return predictive, score, describe(fit, procedure.keeps_parameters)

    return [outcome(fit) if isinstance(fit, Fit) else fit for fit in attempts]


def _why_unpredicted(fit: Fit) -> Undetermined:
    if not fit.aliased:
        return Undetermined("its predictions are not finite")
    if len(fit.columns) == fit.n:
        return too_few_rows(fit)
    name = fit.basis.design.columns[fit.aliased[-1]].name
    return Undetermined(f"a training set does not determine the coefficient of {name}")


def describe(fit: Fit, with_parameters: bool = True) -> Fitted:
    terms = fit.basis.design.formula.terms
    chosen = None if fit.terms is None else [term_name(terms[at]) for at in fit.terms]
    return Fitted(fit.parameters() if with_parameters else {}, chosen, fit.alpha)
