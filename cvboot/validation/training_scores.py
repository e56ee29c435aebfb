"""A fit's score on the rows that it was fitted to: from its sums where they settle it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cvboot import parallel
from cvboot.arrays import EVERY_ROW, Floats, Ints, Rows
from cvboot.formula.response import Response
from cvboot.models.fit import Fit, predict
from cvboot.models.predictive import Predictive
from cvboot.validation.metrics import METRICS, Metric, Number

# Fewer rows than this are scored before a thread could start.
_WORTH_THREADS = 20_000

# Sums some values, one for each row, over each of some training sets.
Summer = Callable[[Floats], Floats]


@dataclass(frozen=True)
class TrainingSets:
    """What scores need from some training sets, beside each fit's own sums."""

    response: Response
    sizes: Ints
    sum_over: Summer

    def scores(self, metric: Metric, rss: Floats, log_det: Number = 0.0) -> Floats:
        """Of normal fits with this `rss`, which has the sets on its last axis."""
        weights = self.response.weights
        total = self.sizes * 1.0 if weights is None else self.sum_over(weights)
        if weights is not None:
            log_det = log_det - self.sum_over(np.log(weights))
        with np.errstate(all="ignore"):
            mean = metric.mean_from_rss(rss, self.sizes, total, log_det)
            assert mean is not None
            return metric.from_mean(mean, self._variances(total) if metric.needs_variance else 1.0)

    def _variances(self, total: Floats) -> Floats:
        y = self.response.values - np.median(self.response.values)
        mean, square = (self.sum_over(self.response.weighted(v)) / total for v in (y, y * y))
        return np.where(square - mean**2 > 1e-12 * square, square - mean**2, 0)


def follows_from_rss(metric: Metric, fit: Fit, is_student: bool) -> bool:
    """Whether `TrainingSets.scores` gives this metric, with no pass over each set's rows."""
    one = np.ones(1)
    has_formula = metric.mean_from_rss(one, np.ones(1, np.intp), one, one) is not None
    is_normal = fit.family.is_least_squares and not fit.basis.response.transform
    return has_formula and is_normal and not (is_student and metric.needs_spread)


def training_scores(
    metric: Metric, fits: Sequence[Fit], rows: Rows, is_student: bool
) -> list[float]:
    """For fits that share their basis and their `rows`.

    With AR errors it is the score of the one-step errors, scaled to the variance of an innovation.
    """
    if not fits:
        return []
    observed = fits[0].basis.response[rows]
    if follows_from_rss(metric, fits[0], is_student):
        sets = TrainingSets(observed, np.array([len(observed)]), lambda v: np.asarray(v.sum()))
        log_dets = np.array([fit.ar.log_det if fit.ar else 0.0 for fit in fits])
        return list(sets.scores(metric, np.array([fit.rss for fit in fits]), log_dets).tolist())
    if fits[0].ar_order:
        return [one_step_score(metric, observed, fit.ar.innovations) for fit in fits if fit.ar]
    predictives = predict(fits, rows, is_student and needs_leverages(metric, observed))
    carried_back = (predictive.carried_back(observed.transform) for predictive in predictives)
    return [score_of(metric, predictive, observed.as_scored) for predictive in carried_back]


def needs_leverages(metric: Metric, response: Response) -> bool:
    """Whether Student's t would give least squares another training score than the normal."""
    return metric.needs_spread or bool(response.transform)


def in_sample_scores(
    metric: Metric, fits: Sequence[Fit], is_student: bool
) -> list[tuple[float, dict[Metric, float]]]:
    """Each fit's score on all rows and, for a yes or no, every metric that a report shows."""
    family, observed = fits[0].family, fits[0].basis.response
    if not family.support.is_binary:
        return [(score, {}) for score in training_scores(metric, fits, EVERY_ROW, is_student)]
    shown = [each for each in METRICS.values() if each.is_reported_for(family)]
    metrics, spread = list(dict.fromkeys([*shown, metric])), for_scores(len(observed))
    results = []
    for predictive in predict(fits, EVERY_ROW):
        values = spread(partial(score_of, predictive=predictive, observed=observed), metrics)
        scores = dict(zip(metrics, values, strict=True))
        results.append((scores[metric], {each: scores[each] for each in shown}))
    return results


def for_scores(rows: int) -> parallel.Mapper:
    """The mapper that suits scoring so many rows."""
    return parallel.in_threads if rows > _WORTH_THREADS else parallel.in_place


def one_step_score(metric: Metric, observed: Response, innovations: Floats) -> float:
    """Of a fit to the `observed` rows of a series that leaves these errors, of equal variance."""
    spread = np.sqrt(observed.variances_at())
    sd = np.sqrt(innovations @ innovations / len(observed))
    predictive = Predictive.normal(observed.values - spread * innovations, spread * sd)
    return score_of(metric, predictive.carried_back(observed.transform), observed.as_scored)


def score_of(metric: Metric, predictive: Predictive, observed: Response) -> float:
    """On the rows that have a prediction: a GLM leaves out any category with only one outcome."""
    is_fitted = ~np.isnan(predictive.location)
    if is_fitted.any() and not is_fitted.all():
        predictive, observed = predictive[is_fitted], observed[is_fitted]
    together = np.array([len(observed)])
    with np.errstate(all="ignore"):
        losses = metric.row_losses(predictive, observed, together)
        weights = metric.row_weights(observed, together)
        mean = losses.mean() if weights is None else losses @ weights / weights.sum()
        variance = observed.variance() if metric.needs_variance else 1.0
        return float(metric.from_mean(float(mean), variance))
