"""The shortcuts that a task can take. Each is an identity, or an iteration run to rounding error.

A `Shortcut` gives predictions for the splits that it is sure of, and a mask of the rest; or None
for a task that it does not suit. To add one, write its function and list it in `SHORTCUTS`.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from cvboot import parallel
from cvboot.arrays import EVERY_ROW, Bools, Floats, Ints
from cvboot.errors import NotEstimable, attempt
from cvboot.formula.design import Design
from cvboot.formula.learned import leave_one_out_classes
from cvboot.models.ar.feedback import Feedback
from cvboot.models.ar.forecast import OriginFits, forecast
from cvboot.models.degree_path import DegreePath
from cvboot.models.fit import Fit, FitSummary, with_ar
from cvboot.models.r_factor import RFactor, factorise
from cvboot.models.shortcuts.downdate import downdate
from cvboot.models.shortcuts.running import fit_origins
from cvboot.models.shortcuts.windows import Windows
from cvboot.splits.folds import Folds
from cvboot.validation.task import FoldTask, HeldOut, OriginTask, Scoring, Task
from cvboot.validation.training_scores import TrainingSets, follows_from_rss, training_scores

Predicted = tuple[list[HeldOut], Bools]
Shortcut = Callable[[Task], Predicted | None]

# For no more rows than this, refits cost less than one more fit to all rows.
_WORTH_SHARING = 3


def by_downdates(task: Task) -> Predicted | None:
    """Least squares on any folds, from the fit to all rows."""
    path = task.path
    is_fixed = path.spec.is_plain_least_squares and not path.design.is_learned
    if not (isinstance(task, FoldTask) and is_fixed and path.factor):
        return None
    return _downdated(path.factor, path.fitted, task.folds, task.scoring, task.anchors)


def _downdated(
    factor: RFactor, fits: Sequence[Fit], folds: Folds, scoring: Scoring, anchors: Bools | None
) -> Predicted:
    metric, is_student = scoring.metric, scoring.is_student
    from_rss = follows_from_rss(metric, fits[0], is_student)
    scores_rows = scoring.keeps_train_scores and not from_rss
    wants_fits = scoring.keeps_parameters or scores_rows
    result = downdate(factor, fits, folds, is_student, wants_fits, None if wants_fits else anchors)
    sure = [fold for fold in result.fits if not result.unsure[fold]]
    if scoring.keeps_train_scores and from_rss:
        sets = TrainingSets(factor.basis.response, folds.train_sizes, folds.train_sums)
        scores = sets.scores(metric, result.rss)
    else:
        scores = np.full(result.rss.shape, np.nan)
    if scores_rows and sure:

        def on_training_rows(fold: int) -> list[float]:
            return training_scores(metric, result.fits[fold], folds.train(fold), is_student)

        scores[:, sure] = np.transpose(list(parallel.in_threads(on_training_rows, sure, "Folds")))
    held = list(map(HeldOut, result.predictives, scores))
    if scoring.keeps_parameters:
        for fold in sure:
            for model, fit in zip(held, result.fits[fold], strict=True):
                model.summaries[fold] = fit.summary()
    return held, result.unsure


def by_shared_variables(task: Task) -> Predicted | None:
    """Leave-one-out that learns: a downdate for each set of rows that leave the same variables."""
    path, design = task.path, task.path.design
    if not (isinstance(task, FoldTask) and path.spec.is_plain_least_squares and path.factor):
        return None
    folds = task.folds
    if len(folds) < len(folds.rows):
        return None
    classes = leave_one_out_classes(design.formula.nodes[1:], design.frame)
    if classes is None:
        return None
    held, unsure = task.blank(), np.ones(len(folds), bool)
    tested = np.flatnonzero(task.has_test_rows)
    sets = Folds.from_labels(classes[folds.test_rows], int(classes.max()) + 1)
    for slots in map(sets.test, np.flatnonzero(sets.sizes > _WORTH_SHARING).tolist()):
        members = tested[slots]
        shared = _fits_to_all_rows(path, design, folds.train(members[0]))
        if shared is None:
            continue
        factor, fits = shared
        own = Folds(folds.n_rows, folds.rows[members], np.arange(len(members) + 1))
        parts, unsure[members] = _downdated(factor, fits, own, task.scoring, None)
        for model, part in zip(held, parts, strict=True):
            model.predictive[slots] = part.predictive
            model.train_scores[members] = part.train_scores
            model.summaries |= {int(members[at]): each for at, each in part.summaries.items()}
    return held, unsure


def _fits_to_all_rows(
    path: DegreePath, design: Design, train: Ints
) -> tuple[RFactor, list[Fit]] | None:
    """With the variables that the `train` rows give; None unless every model has full rank."""
    basis = attempt(design.learn, train)
    if isinstance(basis, NotEstimable):
        return None
    factor = factorise(basis, EVERY_ROW)
    attempts = path.spec.fit_factorised(factor, list(map(design.width_at, path.fitted_degrees)))
    fits = [fit for fit in attempts if isinstance(fit, Fit)]
    if len(fits) < len(attempts) or not all(map(design.is_spare, fits[-1].aliased)):
        return None
    if fits[-1].aliased:
        return _fits_to_all_rows(path, design.without(fits[-1].aliased), train)
    return factor, fits


def by_running_sums(task: Task) -> Predicted | None:
    """Least squares or AR errors at every origin of a series, in linear time."""
    path, scoring = task.path, task.scoring
    if not isinstance(task, OriginTask) or path.design.is_learned or len(path.fitted) > 1:
        return None
    from_rss = follows_from_rss(scoring.metric, path.fitted[0], scoring.is_student)
    if scoring.keeps_train_scores and not from_rss:
        return None
    origins, (held,) = task.origins, task.blank()
    rss, log_det = np.full((2, len(origins) if scoring.keeps_train_scores else 0), np.nan)
    feedback = Feedback.of(path.design, origins.horizon)

    def keep(which: Ints, fits: OriginFits, sure: Bools) -> None:
        if path.spec.needs_noise:
            sure &= fits.rss > 0
        kept = which[sure]
        for step, predictive in enumerate(
            forecast(fits, origins, which, feedback, scoring.is_student)
        ):
            held.predictive[:, step][kept] = predictive[sure]
        if scoring.keeps_train_scores:
            rss[kept], log_det[kept] = fits.rss[sure], fits.log_det[sure]
        if scoring.keeps_parameters:
            parts = (fits.plain_coefficients()[sure], fits.ar[sure], (fits.rss / fits.n)[sure])
            held.summaries.update(
                zip(kept.tolist(), map(partial(_summary, task), *parts), strict=True)
            )

    windows = Windows.of(path.design, path.spec.ar or 0, origins)
    unsure = fit_origins(windows, keep)
    if scoring.keeps_train_scores:
        sets = TrainingSets(path.design.response, origins.high - origins.low, origins.train_sums)
        held.train_scores = sets.scores(scoring.metric, rss, log_det)
    return [held], unsure


def _summary(task: Task, coefficients: Floats, ar: Floats, variance: float) -> FitSummary:
    design = task.path.design
    return FitSummary(with_ar(design.named(coefficients), design, ar, variance))


SHORTCUTS: tuple[Shortcut, ...] = (by_downdates, by_shared_variables, by_running_sums)
