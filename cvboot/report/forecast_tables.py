"""Tables of what lies ahead: scores by horizon, the forecast, and predictions for new rows."""

import numpy as np

from cvboot.phrases import counted
from cvboot.report.estimates import Estimate, interval_column, intervals_of
from cvboot.report.formatting import capitalised, format_column, level_name, percent, whole
from cvboot.report.layout import TableColumn
from cvboot.report.terminal import Page
from cvboot.validation.results import CVResult, Forecast, NewRows, SeriesResult

_MOST_NEW_ROWS = 5


def show_horizons(page: Page, result: CVResult, future: SeriesResult, of: str) -> None:
    steps = result.models[result.best].horizons
    if len(steps) < 2:
        return
    columns = [
        TableColumn("Steps ahead", [str(step.horizon) for step in steps]),
        TableColumn(
            capitalised(result.metric.label), format_column([step.estimate for step in steps])
        ),
        intervals_of(steps, steps[0].ci.level),
        TableColumn(f"In {level_name(future.level)}", [percent(step.coverage) for step in steps]),
    ]
    columns += (
        TableColumn(capitalised(each.label), format_column([s.estimate for s in each.horizons]))
        for each in future.benchmarks.values()
    )
    page.table(columns, f"By horizon{of}")


def show_forecast(page: Page, result: CVResult, future: SeriesResult, by: str) -> None:
    forecast, series = future.forecast, future.series
    if isinstance(forecast, str):
        if forecast:
            page.gap()
            page.say(forecast)
        return
    columns = [
        TableColumn("Steps ahead", [str(at + 1) for at in range(len(forecast.mean))]),
        TableColumn(series.time_column or "Row", list(map(series.label_of, forecast.times))),
    ]
    columns += _prediction_columns("Forecast", forecast, future.level)
    page.table(columns, f"Forecast of {whole(result.response.name)}{by}")


def show_new_rows(page: Page, new: NewRows, by: str) -> None:
    total, predicted = len(new.mean), int(np.isfinite(new.mean).sum())
    columns = [TableColumn("Row", list(map(str, new.file_rows[:_MOST_NEW_ROWS].tolist())))]
    columns += _prediction_columns("Predicted", new, new.level, _MOST_NEW_ROWS)
    some = f"{predicted:,} of " if predicted < total else ""
    title = f"Predicted {some}{counted(total, 'new row')}{by}, fitted to all rows"
    page.table(columns, title)
    if total > _MOST_NEW_ROWS:
        more = counted(total - _MOST_NEW_ROWS, "more row")
        page.explain([f"And {more}; --predictions writes them all."])


def _prediction_columns(
    header: str, predicted: Forecast | NewRows, level: float, most: int | None = None
) -> list[TableColumn]:
    values = np.column_stack([predicted.mean, predicted.lower, predicted.upper])[:most]
    estimates = [Estimate(mean, low, high, (high - low) / 4) for mean, low, high in values.tolist()]
    columns = [TableColumn(header, [each.shown for each in estimates])]
    if np.isfinite(values[:, 1:]).any():
        columns.append(interval_column(estimates, level))
    return columns
