"""Sum the losses of held-out rows, round by round, into estimates and standard errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cvboot.arrays import Floats
from cvboot.models.predictive import Predictive
from cvboot.settings import Metric
from cvboot.splits.units import Units
from cvboot.validation.losses import from_mean_loss, loss_behind, row_losses
from cvboot.validation.results import Round, Score


@dataclass
class _Totals:
    """One model's sums."""

    by_unit: Floats | float = 0.0
    of_folds: dict[Metric, float] = field(default_factory=dict)
    of_rows: float = 0.0
    of_squares: float = 0.0
    repeats: list[float] = field(default_factory=list)


class Tally:
    """Models that are scored on the same rounds. Each row's loss weighs 1 / its fold's size."""

    def __init__(
        self, metric: Metric, others: Sequence[Metric], y: Floats, units: Units, lags: int = 0
    ) -> None:
        """`lags` is how far apart two units' losses may be correlated."""
        self.metric, self.y, self.units, self.lags = metric, y, units, lags
        self.metrics = list(dict.fromkeys([metric, *others]))
        self._totals: dict[int, _Totals] = {}
        self._unit_weights: Floats | float = 0.0
        self._is_scored = np.zeros(len(y), bool)
        self._folds = self._rows = 0
        # Sums of the scored responses and their squares, about the first of them.
        self._origin: float | None = None
        self._moments = np.zeros(2)

    def start(self, round: Round) -> None:
        self._round, self._observed = round, self.y[round.rows]
        is_even = self.metric is Metric.R2 or round.sizes.max() == 1
        self._weights = None if is_even else np.repeat(1 / np.maximum(round.sizes, 1), round.sizes)
        self._units = self.units.of_rows(round.rows)
        self._unit_weights = self._by_unit(self._weights, self._unit_weights)
        self._is_scored[round.rows] = True
        self._folds += int(np.count_nonzero(round.sizes))
        self._rows += len(round.rows)
        if len(round.rows):
            self._origin = float(self._observed[0]) if self._origin is None else self._origin
            shifted = self._observed - self._origin
            self._moments += [shifted.sum(), shifted @ shifted]

    def add(self, model: int, predictive: Predictive) -> Floats:
        """Count a model's predictions for the current round, and return its folds' mean losses."""
        totals, main = self._totals.setdefault(model, _Totals()), loss_behind(self.metric)
        filled = self._round.sizes > 0
        scores = np.broadcast_to(np.nan, len(filled))
        for loss in dict.fromkeys(map(loss_behind, self.metrics)) if filled.any() else ():
            losses = row_losses(loss, predictive, self._observed)
            means = self._round.fold_means(losses)
            total = float(means.sum() if filled.all() else means[filled].sum())
            totals.of_folds[loss] = totals.of_folds.get(loss, 0.0) + total
            if loss is Metric.MSE:
                totals.of_squares += float(losses.sum())
            if loss is main:
                totals.of_rows += float(losses.sum())
                weighted = losses if self._weights is None else losses * self._weights
                totals.by_unit = self._by_unit(weighted, totals.by_unit)
                scores = means
                mean = losses.mean() if self.metric is Metric.R2 else total / filled.sum()
                totals.repeats.append(float(mean))
        return scores

    def as_scores(self, mean_losses: Floats) -> Floats:
        """Call it after the last round, as R² needs the variance of every scored response."""
        if self.is_empty:
            return mean_losses
        return from_mean_loss(self.metric, mean_losses, self._variance)

    def _by_unit(self, values: Floats | None, so_far: Floats | float) -> Floats:
        sums = np.bincount(self._units, values, len(self.units))
        return sums if isinstance(so_far, float) else np.asarray(sums + so_far)

    @property
    def _variance(self) -> float:
        mean, square = self._moments / self._rows
        return float(square - mean**2)

    @property
    def is_empty(self) -> bool:
        return not self._rows

    def estimate(self, model: int, metric: Metric) -> float:
        return float(from_mean_loss(metric, self._mean_loss(model, metric), self._variance))

    def _mean_loss(self, model: int, metric: Metric) -> float:
        totals = self._totals[model]
        if metric is Metric.R2:
            return totals.of_squares / self._rows
        return totals.of_folds[loss_behind(metric)] / self._folds

    def score(self, model: int) -> Score:
        if self.is_empty:
            return Score()
        totals, mean = self._totals[model], self._mean_loss(model, self.metric)
        metrics = {metric: self.estimate(model, metric) for metric in self.metrics}
        # The delta method carries the error of the mean loss over to RMSE and R².
        rmse = math.sqrt(mean) if self.metric is Metric.RMSE else 0
        slope = (
            0.5 / rmse if rmse else -1 / (self._variance or 1) if self.metric is Metric.R2 else 1
        )
        with np.errstate(all="ignore"):
            influence = np.asarray(-mean * self._unit_weights)
            influence += totals.by_unit
            influence *= slope / np.sum(self._unit_weights)
        return Score(
            estimate=metrics[self.metric],
            se=self.standard_error(influence),
            pooled=float(from_mean_loss(self.metric, totals.of_rows / self._rows, self._variance)),
            n_scored=int(np.count_nonzero(self._is_scored)),
            metrics=metrics,
            repeats=self.as_scores(np.array(totals.repeats)).tolist(),
            influence=influence,
        )

    def standard_error(self, influence: Floats) -> float:
        count = np.count_nonzero(self._unit_weights)
        if count < 2:
            return math.nan
        with np.errstate(all="ignore"):
            if self.lags:
                # Squared moving sums give Newey and West's estimate, with Bartlett's weights.
                width = self.lags + 1
                running = np.cumsum(np.pad(influence, width))
                influence = (running[width:] - running[:-width]) / math.sqrt(width)
            return math.sqrt(influence @ influence * count / (count - 1))
