"""Each metric's loss for a row, and the metric from mean losses."""

from collections.abc import Sequence

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.formula.design import Rows
from cvboot.models.fit import Fit, predict
from cvboot.models.predictive import Predictive
from cvboot.settings import Family, Metric


def metrics_of(family: Family) -> list[Metric]:
    return [m for m in Metric if m is not Metric.ERROR_RATE or family is Family.BINOMIAL]


def loss_behind(metric: Metric) -> Metric:
    return Metric.MSE if metric in (Metric.RMSE, Metric.R2) else metric


def row_losses(loss: Metric, predictive: Predictive, y: Floats) -> Floats:
    with np.errstate(all="ignore"):
        if loss is Metric.LOG_SCORE:
            return predictive.log_score(y)
        if loss is Metric.ERROR_RATE:
            return np.where(np.isnan(predictive.location), np.nan, (predictive.location > 0) != y)
        errors = y - predictive.mean
        return np.asarray((np.square if loss is Metric.MSE else np.abs)(errors, out=errors))


def from_mean_loss(metric: Metric, mean: Floats | float, variance: Floats | float) -> Floats:
    """`variance` is that of the responses, and matters only to R²."""
    if metric is Metric.R2:
        return np.asarray(1 - mean / np.where(np.greater(variance, 0), variance, np.nan))
    return np.asarray(np.sqrt(mean) if metric is Metric.RMSE else mean)


def variance_of(y: Floats) -> float:
    """Exactly zero for a constant."""
    return float(np.var(y - y[0]))


def follows_from_rss(metric: Metric, family: Family, is_student: bool) -> bool:
    is_plug_in = metric is Metric.LOG_SCORE and not is_student
    return family is Family.GAUSSIAN and (is_plug_in or loss_behind(metric) is Metric.MSE)


def score_from_rss(
    metric: Metric, rss: Floats, n: Ints, variance: Floats | float, log_det: Floats | float = 0.0
) -> Floats:
    """A gaussian fit's score on its own training rows."""
    if metric is not Metric.LOG_SCORE:
        return from_mean_loss(metric, rss / n, variance)
    return np.asarray(
        (np.log(2 * np.pi * np.where(rss > 0, rss, np.nan) / n) + 1 + log_det / n) / 2
    )


def score_on_rows(metric: Metric, predictive: Predictive, y: Floats) -> float:
    mean = row_losses(loss_behind(metric), predictive, y).mean()
    return float(from_mean_loss(metric, mean, variance_of(y) if metric is Metric.R2 else 1))


def training_scores(
    metric: Metric, fits: Sequence[Fit], rows: Rows, is_student: bool
) -> list[float]:
    """For fits that share their basis and their rows."""
    if not fits:
        return []
    y = fits[0].basis.design.response[rows]
    if not follows_from_rss(metric, fits[0].family, is_student):
        predictives = predict(fits, rows, is_student and metric is Metric.LOG_SCORE)
        return [score_on_rows(metric, predictive, y) for predictive in predictives]
    rss, variance = (
        np.array([fit.rss for fit in fits]),
        variance_of(y) if metric is Metric.R2 else 1,
    )
    return list(score_from_rss(metric, rss, np.asarray(len(y)), variance).tolist())
