"""Score forecasts at each horizon, on the targets that every model could forecast."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvboot.arrays import Floats
from cvboot.errors import DataError
from cvboot.models.predictive import Predictive
from cvboot.settings import Family, Metric
from cvboot.splits.origins import Origins
from cvboot.splits.units import Units
from cvboot.validation.forecasts import Forecasts
from cvboot.validation.losses import metrics_of
from cvboot.validation.results import FoldScores, Horizon, Model, Predictions, Round
from cvboot.validation.tally import Tally


@dataclass(frozen=True)
class Scored:
    models: list[Model]
    # Of the last horizon, which gives the estimate.
    tally: Tally
    unscored: int


def score_horizons(
    models: Sequence[Model],
    forecasts: Mapping[int, Forecasts | list[Predictive]],
    y: Floats,
    origins: Origins,
    metric: Metric,
    level: float,
    keeps_predictions: bool,
) -> Scored:
    """A bare list of predictives is a yardstick: it has no say in which targets are scored."""
    fitted = {at: each for at, each in forecasts.items() if isinstance(each, Forecasts)}
    by_step = {at: e.predictives if isinstance(e, Forecasts) else e for at, e in forecasts.items()}
    horizons: dict[int, list[Horizon]] = {at: [] for at in forecasts}
    predictions: dict[int, list[Predictions]] = {at: [] for at in forecasts}
    models = list(models)
    for step in range(1, origins.horizon + 1):
        targets = origins.targets(slice(None), step)
        has = np.all([np.isfinite(by_step[at][step - 1].location) for at in fitted], axis=0)
        sizes, n_train = has.astype(np.intp), origins.high - origins.low
        round = Round(1, targets[has], sizes, origins.seen, n_train, (targets >= 0).astype(np.intp))
        others = metrics_of(Family.GAUSSIAN) if step == origins.horizon else []
        tally = Tally(metric, others, y, Units(len(y)), _lags(len(round.rows), step))
        tally.start(round)
        for at, predictives in by_step.items():
            predictive = predictives[step - 1] if has.all() else predictives[step - 1][has]
            fold_scores, score = tally.as_scores(tally.add(at, predictive)), tally.score(at)
            coverage = _coverage(predictive, y[round.rows], level)
            horizons[at].append(Horizon(step, score.estimate, score.se, coverage))
            if keeps_predictions:
                predictions[at].append(Predictions(round, predictive, step))
            own = fitted.get(at)
            folds = [FoldScores(round, fold_scores, own.train_score, own.fitted)] if own else []
            models[at] = replace(
                models[at],
                score=score,
                folds=folds,
                horizons=horizons[at],
                predictions=predictions[at],
            )
    if tally.is_empty:
        message = "There is no step that all the models can forecast."
        raise DataError("not_estimable", message, "run them one at a time to see why.")
    return Scored(models, tally, int(round.n_test.sum() - sizes.sum()))


def _lags(count: int, horizon: int) -> int:
    """Overlapping forecasts share shocks; Newey and West's rule allows for more."""
    return horizon - 1 + int(4 * (count / 100) ** (2 / 9))


def _coverage(predictive: Predictive, y: Floats, level: float) -> float:
    lower, upper = predictive.interval(level)
    if not len(y) or np.isnan(lower).any():
        return np.nan
    return float(np.mean((lower <= y) & (y <= upper)))
