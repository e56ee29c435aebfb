"""Least squares on folds, from the fit to all rows."""

from collections.abc import Sequence

import numpy as np

from cvboot import parallel
from cvboot.arrays import EVERY_ROW, Bools, Ints
from cvboot.errors import NotEstimable, attempt
from cvboot.formula.basis import learn_basis
from cvboot.formula.design import Design
from cvboot.formula.learned import leave_one_out_classes
from cvboot.models import tolerances
from cvboot.models.fit import Fit
from cvboot.models.r_factor import RFactor, factorise
from cvboot.models.shortcuts.downdate import downdate
from cvboot.splits.folds import Folds
from cvboot.validation.shortcuts.glm_steps import stepped
from cvboot.validation.task import FoldTask, HeldOut, Predicted, Scoring, Task
from cvboot.validation.training_scores import TrainingSets, follows_from_rss, training_scores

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
    # A fold with no row to score is given no fit, as under --refit.
    unsure = result.unsure | (folds.test_sizes == 0)
    sure = [fold for fold in result.fits if not unsure[fold]]
    if scoring.keeps_train_scores and from_rss:
        sets = TrainingSets(factor.basis.response, folds.train_sizes, folds.train_sums)
        scores = sets.scores(metric, result.rss)
    elif scores_rows:
        scores = np.full(result.rss.shape, np.nan)
    else:
        scores = np.broadcast_to(np.nan, result.rss.shape)
    if scores_rows and sure:

        def on_training_rows(fold: int) -> list[float]:
            return training_scores(metric, result.fits[fold], folds.train(fold), is_student)

        scores[:, sure] = np.transpose(list(parallel.in_threads(on_training_rows, sure, "Folds")))
    held = list(map(HeldOut, result.predictives, scores))
    if scoring.keeps_parameters:
        for fold in sure:
            for model, fit in zip(held, result.fits[fold], strict=True):
                model.summaries[fold] = fit.summary()
    return held, unsure


def by_shared_variables(task: Task) -> Predicted | None:
    """Leave-one-out that learns: one fit for each set of rows that leave the same variables."""
    path, design = task.path, task.path.design
    if not (isinstance(task, FoldTask) and not path.spec.chooses and path.factor):
        return None
    folds = task.folds
    if len(folds) < len(folds.rows) or (design.absorbed and not path.spec.family.is_least_squares):
        return None
    classes = leave_one_out_classes(design.formula.nodes[1:], design.frame)
    if classes is None:
        return None
    held, unsure = task.blank(), np.ones(len(folds), bool)
    tested = np.flatnonzero(task.has_test_rows)
    sets = Folds.from_labels(classes[folds.test_rows], int(classes.max()) + 1)
    for slots in map(sets.test, np.flatnonzero(sets.sizes > _WORTH_SHARING).tolist()):
        members = tested[slots]
        shared = _fits_to_all_rows(task, design, folds.train(members[0]))
        if shared is None:
            continue
        factor, fits = shared
        own = Folds(folds.n_rows, folds.rows[members], np.arange(len(members) + 1))
        if path.spec.family.is_least_squares:
            parts, unsure[members] = _downdated(factor, fits, own, task.scoring, None)
        else:
            parts, unsure[members] = stepped(fits, own, task.scoring)
        for model, part in zip(held, parts, strict=True):
            model.predictive[slots] = part.predictive
            model.train_scores[members] = part.train_scores
            model.summaries |= {int(members[at]): each for at, each in part.summaries.items()}
            model.pure_categories |= {int(members[at]): c for at, c in part.pure_categories.items()}
    return held, unsure


def _fits_to_all_rows(task: Task, design: Design, train: Ints) -> tuple[RFactor, list[Fit]] | None:
    """With the variables that the `train` rows give; None unless every model has full rank."""
    path, basis = task.path, attempt(learn_basis, design, train)
    if isinstance(basis, NotEstimable):
        return None
    factor = factorise(basis.trained_on(EVERY_ROW), EVERY_ROW)
    attempts = path.spec.fit_factorised(factor, list(map(design.width_at, path.fitted_degrees)))
    fits = [fit for fit in attempts if isinstance(fit, Fit)]
    if len(fits) < len(attempts) or not all(map(design.is_spare, fits[-1].aliased)):
        return None
    is_tied = np.count_nonzero(np.abs(fits[-1].null) > tolerances.ESTIMABLE, axis=0) > 1
    if task.scoring.keeps_parameters and is_tied.any():
        # The baseline is gone, and dropping a column would make another level pass for it.
        return None
    if fits[-1].aliased:
        return _fits_to_all_rows(task, design.without(fits[-1].aliased), train)
    return factor, fits
