"""A series at every origin, from running sums."""

from functools import partial

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.models.ar.feedback import Feedback
from cvboot.models.ar.fit import whiten
from cvboot.models.ar.forecast import OriginFits, forecast
from cvboot.models.fit import FitSummary, with_ar
from cvboot.models.shortcuts.running import fit_origins
from cvboot.models.shortcuts.sparse_windows import pattern_of
from cvboot.models.shortcuts.windows import Windows
from cvboot.validation.task import OriginTask, Predicted, Task
from cvboot.validation.training_scores import (
    TrainingSets,
    follows_from_rss,
    needs_leverages,
    one_step_score,
)


def by_running_sums(task: Task) -> Predicted | None:
    """Least squares or AR errors at every origin of a series, in linear time."""
    path, scoring = task.path, task.scoring
    if not isinstance(task, OriginTask) or len(path.fitted) > 1:
        return None
    order, response = path.spec.ar or 0, path.design.response
    from_rss = follows_from_rss(scoring.metric, path.fitted[0], scoring.is_student)
    scores_rows = scoring.keeps_train_scores and not from_rss
    is_student = scoring.is_student and not order
    if scores_rows and is_student and needs_leverages(scoring.metric, response):
        return None
    origins, (held,) = task.origins, task.blank()
    rss, log_det = np.full((2, len(origins) if scoring.keeps_train_scores else 0), np.nan)
    feedback = Feedback.of(path.design, origins.horizon)

    def keep(which: Ints, fits: OriginFits, sure: Bools) -> None:
        if path.spec.needs_noise or scores_rows:
            sure &= fits.rss > 0
        kept = which[sure]
        for step, predictive in enumerate(
            forecast(fits, origins, which, feedback, scoring.is_student)
        ):
            held.predictive[:, step][kept] = predictive[sure]
        if scores_rows:
            held.train_scores[kept] = _training_scores(task, which, fits, sure)
        elif scoring.keeps_train_scores:
            rss[kept], log_det[kept] = fits.rss[sure], fits.log_det[sure]
        if scoring.keeps_parameters:
            parts = (fits.plain_coefficients(), fits.is_aliased, fits.ar, fits.rss / fits.n)
            held.summaries.update(
                zip(
                    kept.tolist(),
                    map(partial(_summary, task), *(part[sure] for part in parts)),
                    strict=True,
                )
            )

    windows = Windows.of(path.design, order, origins, pattern_of(path.design, order, origins))
    unsure = fit_origins(windows, keep)
    if scoring.keeps_train_scores and from_rss:
        sets = TrainingSets(response, origins.high - origins.low, origins.train_sums)
        held.train_scores = sets.scores(scoring.metric, rss, log_det)
    return [held], unsure


def _training_scores(task: OriginTask, which: Ints, fits: OriginFits, sure: Bools) -> list[float]:
    """At the sure origins, for a metric that needs every residual of each window."""
    design, origins = task.path.design, task.origins
    low, high = origins.low[which], origins.high[which]
    rows = low[:, :1] + np.arange((high[:, -1] - low[:, 0]).max())
    block = fits.basis.fit_block(np.minimum(rows, len(design) - 1))

    def score(segment: int, at: int) -> float:
        start, stop = low[segment, at], high[segment, at]
        z = block[:, segment, start - low[segment, 0] : stop - low[segment, 0]]
        residuals = z[-1:] - fits.coefficients[segment, at] @ z[:-1]
        innovations, _ = whiten(residuals, origins.steps[start:stop], fits.ar[segment, at])
        return one_step_score(task.scoring.metric, design.response[start:stop], innovations[0])

    return [score(*at) for at in np.argwhere(sure)]


def _summary(
    task: Task, coefficients: Floats, is_aliased: Bools, ar: Floats, variance: float
) -> FitSummary:
    design = task.path.design
    hidden = filter(design.is_spare, np.flatnonzero(is_aliased).tolist())
    named = design.named(coefficients, set(range(design.width)).difference(hidden))
    return FitSummary(with_ar(named, design, ar, variance))
