"""A series at every origin, from running sums."""

from functools import partial

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.models.ar.feedback import Feedback
from cvboot.models.ar.forecast import OriginFits, forecast
from cvboot.models.fit import FitSummary, with_ar
from cvboot.models.shortcuts.running import fit_origins
from cvboot.models.shortcuts.sparse_windows import pattern_of
from cvboot.models.shortcuts.windows import Windows
from cvboot.validation.task import OriginTask, Predicted, Task
from cvboot.validation.training_scores import TrainingSets, follows_from_rss


def by_running_sums(task: Task) -> Predicted | None:
    """Least squares or AR errors at every origin of a series, in linear time."""
    path, scoring = task.path, task.scoring
    if not isinstance(task, OriginTask) or len(path.fitted) > 1:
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
            parts = (fits.plain_coefficients(), fits.is_aliased, fits.ar, fits.rss / fits.n)
            held.summaries.update(
                zip(
                    kept.tolist(),
                    map(partial(_summary, task), *(part[sure] for part in parts)),
                    strict=True,
                )
            )

    order = path.spec.ar or 0
    windows = Windows.of(path.design, order, origins, pattern_of(path.design, order, origins))
    unsure = fit_origins(windows, keep)
    if scoring.keeps_train_scores:
        sets = TrainingSets(path.design.response, origins.high - origins.low, origins.train_sums)
        held.train_scores = sets.scores(scoring.metric, rss, log_det)
    return [held], unsure


def _summary(
    task: Task, coefficients: Floats, is_aliased: Bools, ar: Floats, variance: float
) -> FitSummary:
    design = task.path.design
    hidden = filter(design.is_spare, np.flatnonzero(is_aliased).tolist())
    named = design.named(coefficients, set(range(design.width)).difference(hidden))
    return FitSummary(with_ar(named, design, ar, variance))
