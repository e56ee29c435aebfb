"""Score forecasts at each horizon, on the targets that every model could forecast."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from cvboot.arrays import Floats
from cvboot.errors import DataError
from cvboot.formula.response import Response
from cvboot.models.families import GAUSSIAN
from cvboot.models.predictive import Predictive
from cvboot.splits.origins import Origins
from cvboot.splits.units import Units
from cvboot.validation.accumulator import LossAccumulator
from cvboot.validation.metrics import metrics_of
from cvboot.validation.results import FoldScores, Horizon, ModelResult, Predictions, Repeat
from cvboot.validation.task import HeldOut, Scoring


@dataclass(frozen=True)
class Forecaster:
    """A model, or a benchmark, which has no say in which targets are scored."""

    result: ModelResult
    held: HeldOut
    is_benchmark: bool = False


@dataclass(frozen=True)
class ScoredForecasts:
    results: dict[Hashable, ModelResult]
    # Of the last horizon, which gives the estimate.
    accumulator: LossAccumulator
    rows_unscored: int


def score_horizons(
    forecasters: Mapping[Hashable, Forecaster],
    response: Response,
    origins: Origins,
    scoring: Scoring,
    level: float,
) -> ScoredForecasts:
    """Each horizon is scored like one repeat of cv, whose folds are the origins."""
    results = {key: forecaster.result for key, forecaster in forecasters.items()}
    models = [each.held.predictive for each in forecasters.values() if not each.is_benchmark]
    for horizon in range(1, origins.horizon + 1):
        targets = origins.targets(slice(None), horizon)
        is_scored = np.all([np.isfinite(each.location[:, horizon - 1]) for each in models], axis=0)
        sizes, n_test = is_scored.astype(np.intp), (targets >= 0).astype(np.intp)
        repeat = Repeat(
            1, targets[is_scored], sizes, origins.seen, origins.high - origins.low, n_test
        )
        others = metrics_of(GAUSSIAN) if horizon == origins.horizon else []
        lags = _correlated_lags(len(repeat.rows), horizon)
        accumulator = LossAccumulator(scoring.metric, others, response, Units(len(response)), lags)
        accumulator.start(repeat)
        for key, forecaster in forecasters.items():
            held, so_far = forecaster.held, results[key]
            predictive = held.predictive[:, horizon - 1]
            predictive = predictive if is_scored.all() else predictive[is_scored]
            scores, score = (
                accumulator.as_scores(accumulator.add(key, predictive)),
                accumulator.score(key),
            )
            coverage = _coverage(predictive, response.values[repeat.rows], level)
            kept = [Predictions(repeat, predictive, horizon)] if scoring.keeps_predictions else []
            results[key] = replace(
                so_far,
                score=score,
                folds=[FoldScores(repeat, scores, held.train_scores, held.summaries)],
                horizons=[
                    *so_far.horizons,
                    Horizon(horizon, score.estimate, score.se, score.ci, coverage),
                ],
                predictions=[*so_far.predictions, *kept],
            )
    if accumulator.is_empty:
        message = "There is no step that all the models can forecast."
        raise DataError("not_estimable", message, "run them one at a time to see why.")
    return ScoredForecasts(results, accumulator, int(n_test.sum() - sizes.sum()))


def _correlated_lags(count: int, horizon: int) -> int:
    """Overlapping forecasts share shocks; Newey and West's rule allows for more."""
    return horizon - 1 + int(4 * (count / 100) ** (2 / 9))


def _coverage(predictive: Predictive, y: Floats, level: float) -> float:
    lower, upper = predictive.interval(level)
    if not len(y) or np.isnan(lower).any():
        return np.nan
    return int(np.count_nonzero((lower <= y) & (y <= upper))) / len(y)
