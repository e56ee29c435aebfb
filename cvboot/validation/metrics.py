"""The metrics. Options, help, JSON, checks and reports all derive from `METRICS`.

To add one, write its class and list it there.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.formula.response import Response
from cvboot.models.families import Family
from cvboot.models.predictive import Predictive
from cvboot.validation import binary

Number = Floats | float
# A probability of exactly a half counts as a no, on whichever side rounding has left it.
_ABOVE_HALF = 0.5 + 1e-10


@dataclass(frozen=True)
class Metric(ABC):
    """A function of the mean of some loss over held-out rows."""

    # As --metric takes it, and as a report shows it.
    name: ClassVar[str]
    label: ClassVar[str]
    # What it amounts to on a single row, and a sentence for readers, where the label will not do.
    row_label: ClassVar[str | None] = None
    explanation: ClassVar[str | None] = None
    higher_is_better: ClassVar[bool] = False
    # Whether models can be ranked by it, so that --metric takes it.
    can_rank: ClassVar[bool] = True
    # Whether the mean is over all rows at once, rather than over the folds' own means.
    pools_rows: ClassVar[bool] = False
    # Whether it judges the predictive's spread too, which an exact fit does not have.
    needs_spread: ClassVar[bool] = False
    # Whether it uses the variance of the scored responses.
    needs_variance: ClassVar[bool] = False
    # The range of its mean loss, and whether that is a share of rows or of pairs.
    limits: ClassVar[tuple[float, float]] = (0, math.inf)
    is_share: ClassVar[bool] = False
    # How many rows each term of the mean is about.
    rows_in_term: ClassVar[int] = 1
    # Why it can have no value though every row has a prediction.
    undefined_because: ClassVar[str | None] = None

    @staticmethod
    @abstractmethod
    def row_losses(predictive: Predictive, observed: Response, sizes: Ints) -> Floats:
        """Each row's loss. Metrics that inherit this function share one call of it.

        The rows come in runs of these `sizes`, each held out together.
        """

    def row_weights(self, observed: Response, sizes: Ints) -> Floats | None:
        """Each row's weight in the mean; None if all are 1."""
        return observed.weights

    def applies_to(self, family: Family) -> bool:
        return True

    def is_reported_for(self, family: Family) -> bool:
        """Whether a report shows it unasked. JSON has all that apply."""
        return self.applies_to(family)

    def from_mean(self, mean: Number, variance: Number) -> Floats:
        """The metric, given the mean loss and the variance of the responses."""
        return np.asarray(mean)

    def slope(self, mean: float, variance: float) -> float:
        """Of `from_mean` in the mean loss, which carries its standard error over."""
        return 1.0

    def to_mean(self, value: float, variance: float) -> float:
        """The inverse of `from_mean`."""
        return value

    def sensitivity(self, mean: float) -> float:
        """The slope of the mean loss in the logarithm of the errors' variance."""
        return mean

    def mean_from_rss(self, rss: Floats, n: Ints, total: Number, log_det: Number) -> Floats | None:
        """A normal fit's mean loss on its own n rows, if its sums settle that.

        `total` is the rows' total weight, and `log_det` that of their covariance in units of σ².
        """
        return None

    @property
    def key(self) -> str:
        """The name in JSON and in checks."""
        return self.name.replace("-", "_")

    def as_loss(self, value: Number) -> Floats:
        """The value with the sign that makes lower better."""
        return np.asarray(-value if self.higher_is_better else value)


class MeanSquaredError(Metric):
    name = "mse"
    label = "MSE"
    row_label: ClassVar[str | None] = "squared error"

    @staticmethod
    def row_losses(predictive: Predictive, observed: Response, sizes: Ints) -> Floats:
        errors = observed.values - predictive.mean
        errors *= errors
        return errors

    def is_reported_for(self, family: Family) -> bool:
        return not family.support.is_binary

    def mean_from_rss(self, rss: Floats, n: Ints, total: Number, log_det: Number) -> Floats:
        return rss / total


class RootMeanSquaredError(MeanSquaredError):
    name = "rmse"
    label = "RMSE"
    row_label = "absolute error"

    def from_mean(self, mean: Number, variance: Number) -> Floats:
        return np.asarray(np.sqrt(mean))

    def slope(self, mean: float, variance: float) -> float:
        return 0.5 / float(np.sqrt(mean)) if mean > 0 else 1.0

    def to_mean(self, value: float, variance: float) -> float:
        return value * value


class MeanAbsoluteError(Metric):
    name = "mae"
    label = "MAE"
    row_label = "absolute error"

    @staticmethod
    def row_losses(predictive: Predictive, observed: Response, sizes: Ints) -> Floats:
        errors = observed.values - predictive.median
        return np.asarray(np.abs(errors, out=errors))

    def sensitivity(self, mean: float) -> float:
        return mean / 2

    def is_reported_for(self, family: Family) -> bool:
        return not family.support.is_binary


class RSquared(MeanSquaredError):
    name = "r2"
    label = "R²"
    row_label = None
    higher_is_better = pools_rows = needs_variance = True
    undefined_because = "the held-out responses are all equal, so R² is undefined"

    def from_mean(self, mean: Number, variance: Number) -> Floats:
        return np.asarray(1 - mean / np.where(np.greater(variance, 0), variance, np.nan))

    def slope(self, mean: float, variance: float) -> float:
        return -1 / (variance or 1)

    def to_mean(self, value: float, variance: float) -> float:
        return (1 - value) * variance


class LogScore(Metric):
    name = "log-score"
    label = "log score"
    explanation = "Log score: minus the mean log likelihood; lower is better."
    needs_spread = True
    limits = (-math.inf, math.inf)
    undefined_because = "a training set is fitted exactly, so the log score is undefined"

    @staticmethod
    def row_losses(predictive: Predictive, observed: Response, sizes: Ints) -> Floats:
        return predictive.log_score(observed)

    def row_weights(self, observed: Response, sizes: Ints) -> None:
        """A row's weight is in its density already."""

    def sensitivity(self, mean: float) -> float:
        return 0.5

    def mean_from_rss(self, rss: Floats, n: Ints, total: Number, log_det: Number) -> Floats:
        variance = np.where(rss > 0, rss, np.nan) / n
        return np.asarray((np.log(2 * np.pi * variance) + 1 + log_det / n) / 2)


class BinaryMetric(Metric):
    """For a yes or no. A response may be the share of its row's trials that were a yes."""

    def applies_to(self, family: Family) -> bool:
        return family.support.is_binary


class ErrorRate(BinaryMetric):
    name = "error-rate"
    label = "error rate"
    row_label = "misclassified"
    limits, is_share = (0, 1), True

    @staticmethod
    def row_losses(predictive: Predictive, observed: Response, sizes: Ints) -> Floats:
        mean, y = predictive.mean, observed.values
        return np.where(np.isnan(mean), np.nan, np.where(mean > _ABOVE_HALF, 1 - y, y))

    def sensitivity(self, mean: float) -> float:
        return mean / 2


class BrierScore(BinaryMetric):
    name = "brier"
    label = "Brier score"
    row_label = "squared error"
    explanation = "Brier score: the probabilities' squared error."
    limits = (0, 1)

    @staticmethod
    def row_losses(predictive: Predictive, observed: Response, sizes: Ints) -> Floats:
        y = observed.values
        return np.square(y - predictive.mean) + y * (1 - y)


class AreaUnderCurve(BinaryMetric):
    """A row's "loss" is the share of its pairs that are rightly ordered; its weight, their number.

    So the mean counts each pair twice, and twice a row's part in it is DeLong's influence.
    """

    name = "auc"
    label = "AUC"
    explanation = "AUC: how often a yes is ranked above a no; 0.5 is chance."
    higher_is_better = pools_rows = True
    limits, is_share, rows_in_term = (0, 1), True, 2
    undefined_because = "the held-out rows all have one outcome, so the AUC is undefined"

    @staticmethod
    def row_losses(predictive: Predictive, observed: Response, sizes: Ints) -> Floats:
        return binary.ordered_shares(predictive.location, observed, sizes)

    def row_weights(self, observed: Response, sizes: Ints) -> Floats:
        return binary.pair_counts(observed, sizes)

    def sensitivity(self, mean: float) -> float:
        return mean - 1


class CalibrationSlope(BinaryMetric):
    """Best at 1, and one number for all of a repeat's rows."""

    name = "calibration-slope"
    label = "calibration slope"
    explanation = "Calibration slope: best at 1; below it, the probabilities are too extreme."
    can_rank, pools_rows = False, True

    @staticmethod
    def row_losses(predictive: Predictive, observed: Response, sizes: Ints) -> Floats:
        return np.full(len(observed), binary.calibration_slope(predictive, observed))


METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        MeanSquaredError(),
        RootMeanSquaredError(),
        MeanAbsoluteError(),
        RSquared(),
        LogScore(),
        ErrorRate(),
        BrierScore(),
        AreaUnderCurve(),
        CalibrationSlope(),
    )
}
RANKING_METRICS = {name: metric for name, metric in METRICS.items() if metric.can_rank}


def metrics_of(family: Family) -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.applies_to(family)]
