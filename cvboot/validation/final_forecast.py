"""The forecast that lfo ends with: one more origin, after the last response."""

from dataclasses import replace

import numpy as np

from cvboot.data.series import Series
from cvboot.errors import CvbootError, DataError, NotEstimable
from cvboot.formula.design import Design
from cvboot.formula.future_rows import FutureRows
from cvboot.models.predictive import Predictive
from cvboot.splits.origins import Origins
from cvboot.validation.held_out import predict_held_out
from cvboot.validation.results import Forecast
from cvboot.validation.task import OriginTask


def final_forecast(
    backtest: OriginTask, series: Series, weights: str | None, level: float
) -> Forecast | str:
    """By the backtest's model, as far as its predictors are known; or else why there is none.

    `series` has any final rows without a response.
    """
    future = FutureRows(series, len(backtest.origins.row_at), backtest.origins.horizon)
    try:
        with np.errstate(all="ignore"):
            predictive = _predict(backtest, future, weights)
            mean, (lower, upper) = predictive.mean, predictive.interval(level)
    except CvbootError as error:
        why = error.reason + "." if isinstance(error, NotEstimable) else error.message
        advice = f" To get one, {error.hint}" if error.hint else ""
        return f"There is no forecast, as {why}{advice}"
    count = len(mean)
    return Forecast(future.steps[:count], future.times[:count], mean, lower, upper)


def _predict(backtest: OriginTask, future: FutureRows, weights: str | None) -> Predictive:
    """For each horizon up to the first without a forecast."""
    path, window = backtest.path, backtest.origins.window
    (fit,) = path.fitted
    n = len(path.design)
    design = future.added_to(path.design if window else fit.basis.design, weights)
    count = _count_in_known_categories(design, n)
    seen, n_steps = np.array([future.start]), future.start + future.count
    origins = Origins.at(seen, design.frame.rows, n_steps, count, window)
    scoring = replace(backtest.scoring, keeps_train_scores=False, keeps_parameters=False)
    task = OriginTask(replace(path, design=design), scoring, origins)
    if window:
        (held,) = predict_held_out(task)
        if held.failures:
            raise held.failures[0]
        predictive = held.predictive[0]
    else:
        # The fit to the whole series is at hand, and the same rows teach the same basis.
        (own,) = task.predict([replace(fit, basis=design.learn(slice(n)))], 0)
        assert isinstance(own, Predictive)
        predictive = own.carried_back(design.response.transform)
    count = int(np.append(np.isfinite(predictive.location), False).argmin())
    if not count:
        message = "the rows that were fitted do not determine the next step."
        raise DataError("no_forecast", message, "use a longer --window, or a simpler model.")
    return predictive[:count]


def _count_in_known_categories(design: Design, n: int) -> int:
    """How many of the rows after the first n come before one in a category that those lack."""
    count = len(design) - n
    for node, labels in design.categories.items():
        count = min(count, int(np.append(labels.codes[n:] < 0, True).argmax()))
        if not count:
            message = f"the next step is in a category of {node.text} that no row has."
            raise DataError("no_forecast", message, "leave that term out, or use it as a number.")
    return count
