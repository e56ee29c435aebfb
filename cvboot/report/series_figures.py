"""The figure of lfo: the series, how it was forecast step by step, and what comes next."""

import numpy as np
from matplotlib.axes import Axes

from cvboot.arrays import Floats
from cvboot.report.drawing import BLUE, COLOURS, ORANGE, add_legend, name_axes, thinned
from cvboot.report.formatting import capitalised, level_name
from cvboot.report.names import variant
from cvboot.validation.results import CVResult, Forecast, SeriesResult

_GREEN, _PINK = COLOURS[2:4]
# Beyond this, single steps cannot be told apart.
_MOST_DISTINCT = 300
_CLOSE_UP = 100


def first_steps(future: SeriesResult) -> list[int]:
    """Where each panel starts. A long series gets a second, in which its forecast can be seen."""
    steps = len(future.series.table)
    return [0, steps - _CLOSE_UP] if steps > _MOST_DISTINCT else [0]


def draw_series(ax: Axes, result: CVResult, start: int) -> None:
    future, model = result.future, result.models[result.best]
    assert future is not None
    last, steps = model.predictions[-1], len(future.series.table)
    shown, is_distinct = start + thinned(steps - start), steps - start <= _MOST_DISTINCT
    times = future.series.times_at(shown)

    def by_step(values: Floats, is_forecast: bool = True) -> Floats:
        """Holes stay NaN, so that the lines break there."""
        line = np.full(steps, np.nan)
        line[future.steps[last.repeat.rows] if is_forecast else future.steps] = values
        return line[shown]

    observed, mean = by_step(result.response.values, False), by_step(last.predictive.mean)
    lower, upper = map(by_step, last.predictive.interval(future.level))
    ax.plot(
        times,
        observed,
        ".-",
        color="black",
        lw=0.6,
        ms=3 * is_distinct,
        label="Observed",
        zorder=3 if is_distinct else 1.7,
    )
    ax.plot(times, mean, color=BLUE, linewidth=1.3, label=f"Backtest, {last.horizon} ahead")
    band = f"{level_name(future.level)} interval"
    ax.fill_between(times, lower, upper, color=BLUE, alpha=0.18, linewidth=0, label=band)
    if len(last.repeat.rows) < 5:
        ax.errorbar(times, mean, (mean - lower, upper - mean), fmt="o", color=BLUE, capsize=3)
    outside = (observed < lower) | (observed > upper)
    if is_distinct and outside.any():
        ax.plot(
            times[outside],
            observed[outside],
            "o",
            ms=4,
            color=_PINK,
            zorder=4,
            label="Outside it",
        )
    # Both benchmarks would hide the series, so it is the one to beat.
    if benchmarks := [each for each in future.benchmarks.values() if each.has_estimate]:
        rival = min(benchmarks, key=lambda each: each.difference.estimate)
        naive = by_step(rival.predictions[-1].predictive.mean)
        ax.plot(
            times, naive, "--", color=_GREEN, lw=0.9, label=capitalised(rival.label), zorder=1.5
        )
    if isinstance(future.forecast, Forecast):
        _draw_forecast(ax, future.forecast, band)
    title = ", ".join([model.formula, *variant(model, bool(model.ar))])
    title = f"The last {steps - start} steps" if start else title
    name_axes(ax, future.series.time_column or "Row", result.response.name, title)
    add_legend(ax)


def _draw_forecast(ax: Axes, forecast: Forecast, band: str) -> None:
    ends = forecast.times, forecast.lower, forecast.upper
    ax.plot(forecast.times, forecast.mean, ".-", color=ORANGE, lw=1.3, label=f"Forecast, {band}")
    if len(forecast.mean) < 4:
        ax.vlines(*ends, color=ORANGE, alpha=0.4, linewidth=3)
    else:
        ax.fill_between(*ends, color=ORANGE, alpha=0.25, linewidth=0)
