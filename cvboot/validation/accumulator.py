"""Sum the losses of held-out rows, repeat by repeat, into estimates and standard errors."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cvboot import parallel
from cvboot.arrays import Floats, Ints
from cvboot.formula.response import Response
from cvboot.models.predictive import Predictive
from cvboot.splits.folds import offsets
from cvboot.splits.units import Units
from cvboot.validation import binary
from cvboot.validation.intervals import Interval, Training, gap_interval, risk_of, score_interval
from cvboot.validation.metrics import Metric, Number
from cvboot.validation.results import Difference, Repeat, Score

Loss = Callable[[Predictive, Response, Ints], Floats]

# Rows are scored so many at a time, or each temporary would take as much room as a column of data.
_BLOCK_ROWS = 2**16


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


class _Block(NamedTuple):
    """A run of a repeat's rows, the folds that it reaches, and how many rows of each it has."""

    span: slice
    folds: slice
    sizes: Ints

    def add_to_folds(self, values: Floats, sums: Floats) -> None:
        """Add a value for each of its rows to `sums`, which has one for each fold of the repeat."""
        is_filled = self.sizes > 0
        starts = (np.cumsum(self.sizes) - self.sizes)[is_filled]
        sums[self.folds][is_filled] += np.add.reduceat(values, starts)


def _blocks(repeat: Repeat, is_one_each: bool) -> Iterator[_Block]:
    spans = parallel.spans(len(repeat.rows), _BLOCK_ROWS)
    if is_one_each:
        yield from (_Block(span, span, repeat.sizes[span]) for span in spans)
        return
    starts = offsets(repeat.sizes)
    for span in spans:
        first, last = np.searchsorted(starts, [span.start, span.stop - 1], "right") - 1
        sizes = np.diff(starts[first : last + 2].clip(span.start, span.stop))
        yield _Block(span, slice(first, last + 1), sizes)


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
        # One metric for each loss that they have between them.
        self._by_loss = {each.row_losses: each for each in self.metrics}
        self._blocks: list[_Block] = []
        # Each unit's weight in the main metric, and whether the last repeat is in it yet.
        self._unit_weights: Floats | None = None
        self._is_settled = True
        self._is_scored = np.zeros(len(response), bool)
        # Of the scored responses, measured from the first of them, and of their squares.
        self._origin: float | None = None
        self._mean, self._mean_square = _Mean(), _Mean()

    def start(self, repeat: Repeat) -> None:
        if self._blocks:
            self._weights_of_units()
        self._is_settled = False
        self._repeat, count = repeat, len(repeat.rows)
        self._is_scored[repeat.rows] = True
        # A fold of one row would cancel that row's own weight.
        self._is_row_by_row = bool(repeat.n_test.max() == 1)
        self._is_one_each = self._is_row_by_row and count == len(repeat.sizes)
        if count > _BLOCK_ROWS and all(each.is_pointwise for each in self.metrics):
            self._blocks = list(_blocks(repeat, self._is_one_each))
        else:
            self._blocks = [_Block(slice(0, count), slice(None), repeat.sizes)] if count else []
        self._weights = [self._observe(block) for block in self._blocks]
        if not self._is_one_each:
            self._fold_totals = {loss: self._totals(loss) for loss in self._by_loss}

    def _observe(self, block: _Block) -> dict[Loss, Floats | None]:
        """Count its responses towards their variance, and give its rows' weights in each loss."""
        observed = self.response[self._repeat.rows[block.span]]
        y, weights = observed.values, observed.weights
        self._origin = float(y[0]) if self._origin is None else self._origin
        shifted, total = y - self._origin, len(y) if weights is None else float(weights.sum())
        weighted = observed.weighted(shifted)
        self._mean.add(float(weighted.sum()), total)
        self._mean_square.add(float(weighted @ shifted), total)
        by_loss = self._by_loss.items()
        return {loss: metric.row_weights(observed, block.sizes) for loss, metric in by_loss}

    def _totals(self, loss: Loss) -> Floats:
        """Each fold's weight."""
        totals = np.zeros(len(self._repeat.sizes))
        for block, weights in zip(self._blocks, self._weights, strict=True):
            if (own := weights[loss]) is None:
                totals[block.folds] += block.sizes
            else:
                block.add_to_folds(own, totals)
        return totals

    def add(self, model: Hashable, predictive: Predictive) -> Floats:
        """Count a model's predictions for this repeat, and return its folds' mean losses."""
        sums, main = self._sums.setdefault(model, _ModelSums()), self.metric.row_losses
        if not self._blocks:
            return np.broadcast_to(np.nan, len(self._repeat.sizes))
        if sums.by_unit is None:
            sums.by_unit = np.zeros(len(self.units))
        with np.errstate(all="ignore"):
            for loss in self._by_loss:
                by_fold, over_rows = self._sum(loss, predictive, sums.by_unit)
                over_folds = over_rows
                if not self._is_one_each:
                    by_fold /= self._fold_totals[loss]
                    scored = by_fold[self._repeat.sizes > 0]
                    over_folds = _Mean(float(scored.sum()), len(scored))
                sums.over_folds[loss].add(over_folds.total, over_folds.weight)
                sums.over_rows[loss].add(over_rows.total, over_rows.weight)
                if loss is main:
                    fold_means = by_fold
                    mean = over_rows if self._pools(self.metric) else over_folds
                    sums.repeats.append(mean.value)
        return fold_means

    def _sum(self, loss: Loss, predictive: Predictive, by_unit: Floats) -> tuple[Floats, _Mean]:
        """Each fold's weighted sum of a loss, and its mean over rows. The main one joins `by_unit`.

        Where each fold is a row, the first is the main loss itself, and is not kept for another.
        """
        is_main, over_rows = loss is self.metric.row_losses, _Mean()
        by_fold = np.zeros(len(self._repeat.sizes) if is_main or not self._is_one_each else 0)
        for block, weights in zip(self._blocks, self._weights, strict=True):
            rows, own = self._repeat.rows[block.span], weights[loss]
            part = predictive[block.span] if len(self._blocks) > 1 else predictive
            losses = loss(part, self.response[rows], block.sizes)
            weighted = losses if own is None else losses * own
            over_rows.add(float(weighted.sum()), len(rows) if own is None else float(own.sum()))
            if not self._is_one_each:
                block.add_to_folds(weighted, by_fold)
            elif is_main:
                by_fold[block.folds] = losses
            if is_main:
                self._add_to_units(block, weighted, by_unit)
        return by_fold, over_rows

    def _add_to_units(self, block: _Block, weighted: Floats, sums: Floats) -> None:
        """Unless rows are pooled, each fold counts alike, so its rows share a weight of 1."""
        if not self._pools(self.metric):
            totals = self._fold_totals[self.metric.row_losses][block.folds]
            weighted = weighted * np.repeat(1 / np.where(totals > 0, totals, 1), block.sizes)
        np.add.at(sums, self.units.of_rows(self._repeat.rows[block.span]), weighted)

    def _weights_of_units(self) -> Floats:
        """A repeat is added only when it must be, as by then its predictions have left room."""
        if self._unit_weights is None:
            self._unit_weights = np.zeros(len(self.units))
        if not self._is_settled:
            for block, weights in zip(self._blocks, self._weights, strict=True):
                own = weights[self.metric.row_losses]
                own = np.ones(block.sizes.sum()) if own is None else own
                self._add_to_units(block, own, self._unit_weights)
            self._is_settled = True
        return self._unit_weights

    def _pools(self, metric: Metric) -> bool:
        return metric.pools_rows or self._is_row_by_row

    @property
    def _variance(self) -> float:
        return self._mean_square.value - self._mean.value**2

    @property
    def is_empty(self) -> bool:
        return self._origin is None

    @property
    def has_no_pairs(self) -> bool:
        """For a yes or no: whether no fold of the last repeat held out one of each."""
        return binary.pools_runs(self.response[self._repeat.rows], self._repeat.sizes)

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
        if sums.by_unit is None:
            return Score()
        mean, weights = self._mean_loss(model, metric), self._weights_of_units()
        with np.errstate(all="ignore"):
            influence = -mean * weights
            influence += sums.by_unit
            influence *= metric.rows_in_term / weights.sum()
        metrics = {each: self.estimate(model, each) for each in self.metrics}
        risk, ci = None, Interval(self.level)
        if math.isfinite(metrics[metric]):
            is_scored = weights > 0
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
        count = np.count_nonzero(self._weights_of_units())
        if count < 2:
            return math.nan
        with np.errstate(all="ignore"):
            if self.lags:
                # Squared moving sums give Bartlett's weights.
                width = self.lags + 1
                running = np.concatenate([np.zeros(width), influence, np.zeros(width)]).cumsum()
                influence = (running[width:] - running[:-width]) / math.sqrt(width)
            return math.sqrt(influence @ influence * count / (count - 1))
