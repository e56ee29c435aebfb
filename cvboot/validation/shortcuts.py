"""A round's predictions from the one least-squares fit to all rows, and the folds left unsure."""

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats
from cvboot.formula.design import Design
from cvboot.formula.learned import NotEstimable, leave_one_out_classes
from cvboot.models.curve import EVERY_ROW
from cvboot.models.downdate import downdate
from cvboot.models.fitter import attempt
from cvboot.models.triangle import Triangle, factorise, rank_of
from cvboot.settings import Metric
from cvboot.splits.folds import Folds
from cvboot.validation import losses
from cvboot.validation.procedure import HeldOut, Procedure, describe

# For fewer rows than this, refits cost less than one more fit to all rows.
_WORTH_SHORTCUT = 3


def by_shortcut(
    triangle: Triangle, widths: list[int], folds: Folds, procedure: Procedure, anchors: Bools | None
) -> tuple[list[HeldOut], Bools]:
    metric, is_student = procedure.metric, procedure.is_student
    from_rss = losses.follows_from_rss(metric, procedure.fitter.fitting.family, is_student)
    wants_fits = procedure.keeps_parameters or (procedure.keeps_train_scores and not from_rss)
    anchors = None if wants_fits else anchors
    result = downdate(triangle, widths, folds, is_student, wants_fits, anchors)
    if from_rss and procedure.keeps_train_scores:
        variances = (
            _training_variances(triangle.basis.design, folds) if metric is Metric.R2 else 1.0
        )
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
        held.append(HeldOut(predictive, scores[at], fitted))
    return held, result.unsure


def _training_variances(design: Design, folds: Folds) -> Floats:
    y, n = design.response - design.response.mean(), folds.train_sizes
    first, second = ((v.sum() - np.bincount(folds.fold_of, v[folds.rows])) / n for v in (y, y * y))
    return np.where(second - first**2 > 1e-12 * y.var(), second - first**2, 0)


def by_knots(
    design: Design, widths: list[int], folds: Folds, procedure: Procedure, into: list[HeldOut]
) -> Bools:
    """Leave-one-out with splines: the shortcut, once for each set of rows with the same knots."""
    unsure, tested = np.ones(len(folds), bool), np.flatnonzero(folds.test_sizes)
    classes = leave_one_out_classes(design.formula.nodes[1:], design.frame)
    if classes is None:
        return unsure
    sets = Folds.from_labels(classes[folds.test_rows], classes.max() + 1)
    for places in map(sets.test, np.flatnonzero(sets.sizes > _WORTH_SHORTCUT).tolist()):
        members = tested[places]
        triangle = attempt(factorise, design, EVERY_ROW, folds.train(members[0]))
        if isinstance(triangle, NotEstimable) or len(
            rank_of(triangle.r[:, :-1], triangle.n).dropped
        ):
            continue
        own = Folds(folds.n_rows, folds.rows[members], np.arange(len(members) + 1))
        results, unsure[members] = by_shortcut(triangle, widths, own, procedure, None)
        for held, result in zip(into, results, strict=True):
            held.predictive[places], held.train_score[members] = (
                result.predictive,
                result.train_score,
            )
            held.fitted |= {int(members[at]): fitted for at, fitted in result.fitted.items()}
    return unsure
