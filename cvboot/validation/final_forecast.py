"""The forecast that lfo ends with: one more origin, after the last response."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from cvboot.data.series import Series
from cvboot.errors import CvbootError, DataError, NotEstimable, caught
from cvboot.formula.basis import learn_basis
from cvboot.formula.design import Design
from cvboot.formula.future_rows import FutureRows
from cvboot.models.predictive import Predictive
from cvboot.splits.origins import Origins
from cvboot.validation.held_out import predict_held_out
from cvboot.validation.results import Forecast
from cvboot.validation.shortcuts.stacks import Key, predict_stacked
from cvboot.validation.task import OriginTask, Predicted


def final_forecasts(
    backtests: Mapping[Key, tuple[OriginTask, Series]], weights: str | None, level: float
) -> dict[Key, Forecast | str]:
    """By each backtest's model, as far as its predictors are known; or else why there is none.

    Each series has any final rows without a response.
    """
    with np.errstate(all="ignore"):
        steps = {key: caught(_NextSteps.of, *each, weights) for key, each in backtests.items()}
        due = {key: each for key, each in steps.items() if isinstance(each, _NextSteps)}
        begun = predict_stacked({key: each.task for key, each in due.items() if each.is_own_design})
        found = {
            key: caught(each.forecast, begun.get(key), level)
            if isinstance(each, _NextSteps)
            else each
            for key, each in steps.items()
        }
    return {k: each if isinstance(each, Forecast) else _why_none(each) for k, each in found.items()}


def _why_none(error: CvbootError) -> str:
    why = error.reason + "." if isinstance(error, NotEstimable) else error.message
    advice = f" To get one, {error.hint}" if error.hint else ""
    return f"There is no forecast, as {why}{advice}"


@dataclass(frozen=True)
class _NextSteps:
    future: FutureRows
    # Of the one origin, on a design with rows for those steps.
    task: OriginTask
    # Whether that has only the model's columns, and not those of higher degrees too.
    is_own_design: bool

    @classmethod
    def of(cls, backtest: OriginTask, series: Series, weights: str | None) -> "_NextSteps":
        path, window = backtest.path, backtest.origins.window
        future = FutureRows(series, len(backtest.origins.row_at), backtest.origins.horizon)
        design = future.added_to(path.design if window else path.fitted[0].basis.design, weights)
        count = _count_in_known_categories(design, len(path.design))
        seen, n_steps = np.array([future.start]), future.start + future.count
        origins = Origins.at(seen, design.frame.rows, n_steps, count, window)
        scoring = replace(backtest.scoring, keeps_train_scores=False, keeps_parameters=False)
        task = OriginTask(replace(path, design=design), scoring, origins)
        return cls(future, task, design.width == path.design.width)

    def forecast(self, begun: Predicted | None, level: float) -> Forecast:
        """For each horizon up to the first without one."""
        predictive = self._predict(begun)
        count = int(np.append(np.isfinite(predictive.location), False).argmin())
        if not count:
            message = "the rows that were fitted do not determine the next step."
            raise DataError("no_forecast", message, "use a longer --window, or a simpler model.")
        known, future = predictive[:count], self.future
        return Forecast(
            future.steps[:count], future.times[:count], known.mean, *known.interval(level)
        )

    def _predict(self, begun: Predicted | None) -> Predictive:
        task, design = self.task, self.task.path.design
        if task.origins.window or (begun and not begun[1].any()):
            (held,) = predict_held_out(task, begun)
            if held.failures:
                raise held.failures[0]
            return held.predictive[0]
        # The fit to the whole series is at hand, and the same rows teach the same basis.
        (fit,) = task.path.fitted
        (own,) = task.predict([replace(fit, basis=learn_basis(design, slice(fit.n)))], 0)
        assert isinstance(own, Predictive)
        return own.carried_back(design.response.transform)


def _count_in_known_categories(design: Design, n: int) -> int:
    """How many of the rows after the first n come before one in a category that those lack."""
    count = len(design) - n
    for node, labels in design.categories.items():
        count = min(count, int(np.append(labels.codes[n:] < 0, True).argmax()))
        if not count:
            message = f"the next step is in a category of {node.text} that no row has."
            raise DataError("no_forecast", message, "leave that term out, or use it as a number.")
    return count
