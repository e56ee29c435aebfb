"""Sum the losses of held-out rows, repeat by repeat, into estimates and standard errors."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.formula.response import Response
from cvboot.models.predictive import Predictive
from cvboot.splits.units import Units
from cvboot.validation import binary
from cvboot.validation.intervals import Interval, Training, gap_interval, risk_of, score_interval
from cvboot.validation.metrics import Metric, Number
from cvboot.validation.results import Difference, Repeat, Score

Loss = Callable[[Predictive, Response, Ints], Floats]


@dataclass
class _Mean:
    """A running weighted mean."""

    total: float = 0.0
    weight: float = 0.0

    def add(self, total: float, weight: float) -> None:
        self.total += total
        self.weight += weight

    @property
    def value(self) -> float:
        return self.total / self.weight if self.weight else math.nan


@dataclass
class _ModelSums:
    over_folds: dict[Loss, _Mean] = field(default_factory=lambda: defaultdict(_Mean))
    over_rows: dict[Loss, _Mean] = field(default_factory=lambda: defaultdict(_Mean))
    # Of the main metric's loss.
    by_unit: Floats | None = None
    repeats: list[float] = field(default_factory=list)


class LossAccumulator:
    """The sums of models that are scored on the same rows: `start` a repeat, then `add` each.

    An estimate is the mean of the folds' mean losses, unless its metric pools the rows.
    """

    def __init__(
        self,
        metric: Metric,
        others: Sequence[Metric],
        response: Response,
        units: Units,
        lags: int = 0,
        level: float = 0.95,
        is_serial: bool = False,
    ) -> None:
        """`lags` is how far apart two units' losses may be correlated, for standard errors.

        Intervals, at this `level`, allow for any correlation if there are lags, or `is_serial`.
        """
        self.level, self.is_serial = level, is_serial or lags > 0
        self.metric, self.metrics = metric, list(dict.fromkeys([metric, *others]))
        self.response, self.units, self.lags = response, units, lags
        self._sums: dict[Hashable, _ModelSums] = {}
        self._unit_weights: Floats | None = None
        self._is_scored = np.zeros(len(response), bool)
        # Of the scored responses, measured from the first of them, and of their squares.
        self._origin: float | None = None
        self._mean, self._mean_square = _Mean(), _Mean()

    def start(self, repeat: Repeat) -> None:
        self._repeat, self._observed = repeat, self.response[repeat.rows]
        self._units = self.units.of_rows(repeat.rows)
        self._is_scored[repeat.rows] = True
        # A fold of one row would cancel that row's own weight.
        self._is_row_by_row = bool(repeat.n_test.max() == 1)
        self._weights = {
            each: each.row_weights(self._observed, repeat.sizes) for each in self.metrics
        }
        self._shares = self._weights[self.metric]
        if not self._pools(self.metric):
            totals = self._fold_totals(self._shares)
            per_row = np.repeat(1 / np.where(totals > 0, totals, 1), repeat.sizes)
            self._shares = per_row if self._shares is None else per_row * self._shares
        self._unit_weights = self._by_unit(self._shares, self._unit_weights)
        if len(repeat.rows):
            y, weights = self._observed.values, self._observed.weights
            self._origin = float(y[0]) if self._origin is None else self._origin
            shifted, total = y - self._origin, len(y) if weights is None else float(weights.sum())
            weighted = self._observed.weighted(shifted)
            self._mean.add(float(weighted.sum()), total)
            self._mean_square.add(float(weighted @ shifted), total)

    def add(self, model: Hashable, predictive: Predictive) -> Floats:
        """Count a model's predictions for this repeat, and return its folds' mean losses."""
        sums = self._sums.setdefault(model, _ModelSums())
        fold_means = np.broadcast_to(np.nan, len(self._repeat.sizes))
        if not len(self._repeat.rows):
            return fold_means
        for metric in {metric.row_losses: metric for metric in self.metrics}.values():
            with np.errstate(all="ignore"):
                losses = metric.row_losses(predictive, self._observed, self._repeat.sizes)
                means, over_folds, over_rows = self._means(losses, self._weights[metric])
            sums.over_folds[metric.row_losses].add(over_folds.total, over_folds.weight)
            sums.over_rows[metric.row_losses].add(over_rows.total, over_rows.weight)
            if metric.row_losses is self.metric.row_losses:
                shared = losses if self._shares is None else losses * self._shares
                sums.by_unit = self._by_unit(shared, sums.by_unit)
                sums.repeats.append((over_rows if self._pools(self.metric) else over_folds).value)
                fold_means = means
        return fold_means

    def _means(self, losses: Floats, weights: Floats | None) -> tuple[Floats, _Mean, _Mean]:
        """Each fold's mean loss, the mean of those, and the mean over rows."""
        weighted = losses if weights is None else losses * weights
        total = len(losses) if weights is None else float(weights.sum())
        over_rows = _Mean(float(weighted.sum()), total)
        if self._is_row_by_row and len(losses) == len(self._repeat.sizes):
            return losses, over_rows, over_rows
        means = self._repeat.fold_sums(weighted) / self._fold_totals(weights)
        scored = means[self._repeat.sizes > 0]
        return means, _Mean(float(scored.sum()), len(scored)), over_rows

    def _pools(self, metric: Metric) -> bool:
        return metric.pools_rows or self._is_row_by_row

    def _fold_totals(self, weights: Floats | None) -> Floats:
        return self._repeat.sizes * 1.0 if weights is None else self._repeat.fold_sums(weights)

    def _by_unit(self, values: Floats | None, so_far: Floats | None) -> Floats:
        sums = np.bincount(self._units, values, len(self.units))
        return np.asarray(sums if so_far is None else sums + so_far)

    @property
    def _variance(self) -> float:
        return self._mean_square.value - self._mean.value**2

    @property
    def is_empty(self) -> bool:
        return self._origin is None

    @property
    def has_no_pairs(self) -> bool:
        """For a yes or no: whether no fold of the last repeat held out one of each."""
        return binary.pools_runs(self._observed, self._repeat.sizes)

    def as_scores(self, mean_losses: Number) -> Floats:
        """Call it after the last repeat, as R² needs the variance of every scored response."""
        return self.metric.from_mean(mean_losses, self._variance)

    def estimate(self, model: Hashable, metric: Metric) -> float:
        return float(metric.from_mean(self._mean_loss(model, metric), self._variance))

    def _mean_loss(self, model: Hashable, metric: Metric) -> float:
        sums = self._sums[model]
        return (sums.over_rows if self._pools(metric) else sums.over_folds)[metric.row_losses].value

    def score(self, model: Hashable, training: Training | None = None) -> Score:
        """With a the rows' shares in the mean loss L, unit u's influence is Σᵤ a(l - L) / Σ a."""
        sums, metric = self._sums[model], self.metric
        if sums.by_unit is None or self._unit_weights is None:
            return Score()
        mean = self._mean_loss(model, metric)
        with np.errstate(all="ignore"):
            influence = -mean * self._unit_weights
            influence += sums.by_unit
            influence *= metric.rows_in_term / self._unit_weights.sum()
        metrics = {each: self.estimate(model, each) for each in self.metrics}
        risk, ci = None, Interval(self.level)
        if math.isfinite(metrics[metric]):
            is_scored = self._unit_weights > 0
            of_scored = influence if is_scored.all() else influence[is_scored]
            risk = risk_of(metric, mean, of_scored, self._variance, training)
            ci = score_interval(metric, risk, self._variance, self.is_serial, self.level)
        return Score(
            estimate=metrics[metric],
            se=self.standard_error(influence) * abs(metric.slope(mean, self._variance)),
            pooled=float(self.as_scores(sums.over_rows[metric.row_losses].value)),
            n_scored=int(np.count_nonzero(self._is_scored)),
            metrics=metrics,
            repeats=self.as_scores(np.array(sums.repeats)).tolist(),
            ci=ci,
            influence=influence,
            slope=metric.slope(mean, self._variance),
            risk=risk,
        )

    def difference(self, own: Score, best: Score) -> Difference:
        """The paired gap between two scores that have estimates, positive where `own` is worse."""
        assert own.risk is not None and best.risk is not None
        if own is best:
            return Difference(0.0, 0.0, Interval(self.level, 0.0, 0.0))
        return Difference(
            float(self.metric.as_loss(own.estimate - best.estimate)),
            self.standard_error(own.influence * own.slope - best.influence * best.slope),
            gap_interval(
                self.metric, own.risk, best.risk, self._variance, self.is_serial, self.level
            ),
        )

    def standard_error(self, influence: Floats) -> float:
        """Of the sum of the units' influences; with `lags`, Newey and West's (1987)."""
        count = 0 if self._unit_weights is None else np.count_nonzero(self._unit_weights)
        if count < 2:
            return math.nan
        with np.errstate(all="ignore"):
            if self.lags:
                # Squared moving sums give Bartlett's weights.
                width = self.lags + 1
                running = np.concatenate([np.zeros(width), influence, np.zeros(width)]).cumsum()
                influence = (running[width:] - running[:-width]) / math.sqrt(width)
            return math.sqrt(influence @ influence * count / (count - 1))
