"""--plot: the picture of a result, with matplotlib."""

import io
import math
import textwrap
import threading
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cvboot import diagnostics, host
from cvboot.arrays import Ints
from cvboot.diagnostics import Diagnostic
from cvboot.report.charts import DegreeCurves, degree_curves, histogram_of, spans_decades
from cvboot.report.formatting import capitalised, escape_controls
from cvboot.report.outputs import OutputFile
from cvboot.resampling.results import BootstrapResult
from cvboot.validation.results import CVResult, FittedCurves, ModelResult, SeriesResult

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
_BLUE, _ORANGE = _COLOURS[:2]
_GREY = "#555555"
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "date.converter": "concise",
    "savefig.dpi": 200,
    "pdf.fonttype": 42,
    "svg.hashsalt": "cvboot",
}
# matplotlib has one style for the whole process.
_STYLE_LOCK = threading.Lock()
_MOST_POINTS = 4000
_MOST_HISTOGRAMS = 12


def save_figure(result: CVResult | BootstrapResult, output: OutputFile) -> list[Diagnostic]:
    """Draw the result, or say why not: a picture must never cost the result."""
    try:
        picture = _render(result, output.path.suffix[1:].lower())
    except Exception as error:
        output.discard()
        return [diagnostics.no_picture(str(output.path), error)]
    with output.writing() as file:
        file.write(picture)
    return []


def _render(result: CVResult | BootstrapResult, kind: str) -> bytes:
    with (
        _STYLE_LOCK,
        matplotlib.rc_context(_STYLE),
        host.ignoring_warnings(UserWarning, RuntimeWarning),
    ):
        figure = _histograms(result) if isinstance(result, BootstrapResult) else _comparison(result)
        figure.suptitle(_wrapped(result.description, 64), x=0.01, ha="left", weight="bold", size=11)
        # Without a date, the same run gives the same file.
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
        picture = io.BytesIO()
        figure.savefig(picture, format=kind, metadata=undated)
    return picture.getvalue()


def _comparison(result: CVResult) -> Figure:
    curves, best = degree_curves(result), result.models[result.best]
    panels = 2 if result.future and len(result.models) > 1 else 1
    figure = Figure((6.5, 1 + 3.2 * panels), layout="constrained")
    axes = figure.subplots(panels, squeeze=False)[:, 0]
    if result.future:
        _forecasts(axes[0], result, result.future, best)
    if curves:
        _degrees(axes[-1], curves, best)
    elif len(result.models) > 1:
        _models(axes[-1], result)
    elif result.curves:
        _fit(axes[0], result, result.curves, best)
    elif not result.future:
        _predicted(axes[0], result, best)
    return figure


def _wrapped(text: str, width: int) -> str:
    """matplotlib's own wrapping would read text between dollar signs as mathematics."""
    return textwrap.fill(escape_controls(text), width, max_lines=4, placeholder=" ...")


def _name(ax: Axes, x: str, y: str, title: str = "") -> None:
    ax.set(xlabel=escape_controls(x), ylabel=escape_controls(y))
    ax.set_title(_wrapped(title, 76))


def _legend(ax: Axes) -> None:
    longest = max(map(len, ax.get_legend_handles_labels()[1]))
    columns = max(1, 88 // (longest + 6))
    ax.legend(loc="upper left", bbox_to_anchor=(0, -0.17), ncols=columns, borderaxespad=0)


def _label(text: str) -> str:
    """matplotlib leaves out of the legend whatever starts with an underscore."""
    return f" {escape_controls(text)}" if text.startswith("_") else escape_controls(text)


def _log_axis(axis: Any) -> None:
    """Plain labels: the usual ones are math text, which is switched off for users' names."""
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def _degrees(ax: Axes, curves: DegreeCurves, best: ModelResult) -> None:
    is_alone = len(curves.families) == 1
    for at, (name, models) in enumerate(curves.families.items()):
        colour, degrees = _COLOURS[at % len(_COLOURS)], np.array([m.degree for m in models])
        estimates, errors = np.array([(m.score.estimate, m.score.se) for m in models]).T
        repeats = np.array([model.score.repeats for model in models])
        if repeats.shape[1] > 1:
            lines = ax.plot(degrees, repeats, color=colour, alpha=0.35, linewidth=0.8)
            lines[0].set_label("Each repeat" if is_alone else None)
        elif not curves.is_log:
            label = "± 1 SE" if is_alone else None
            ax.fill_between(
                degrees,
                estimates - errors,
                estimates + errors,
                color=colour,
                alpha=0.15,
                linewidth=0,
                label=label,
            )
        ax.plot(
            degrees, estimates, "o-", color=colour, label="Held out" if is_alone else _label(name)
        )
        fitted = [model.in_sample for model in models]
        ax.plot(
            degrees,
            fitted,
            "--",
            color=_GREY if is_alone else colour,
            label=None if at else "In-sample",
        )
        if curves.has_test:
            tests = [model.test for model in models]
            ax.plot(
                degrees,
                tests,
                "s:",
                color=_ORANGE if is_alone else colour,
                label=None if at else "Test",
            )
        ax.set_xticks(degrees)
    ax.plot(
        best.degree or 0, best.score.estimate, "o", ms=13, mfc="none", color="black", label="Best"
    )
    if curves.is_log:
        ax.set_yscale("log")
        _log_axis(ax.yaxis)
    elif len(best.score.repeats) > 1:
        _leave_out_wild_repeats(ax, [m for models in curves.families.values() for m in models])
    _name(ax, "Degree", capitalised(curves.metric_name), best.formula if is_alone else "")
    _legend(ax)


def _leave_out_wild_repeats(ax: Axes, models: list[ModelResult]) -> None:
    """One wild fit at a high degree would flatten all the curves, so it runs off the chart."""
    usual = np.quantile([model.score.repeats for model in models], [0.04, 0.96])
    drawn = [*usual, *(v for m in models for v in (m.score.estimate, m.in_sample, m.test))]
    low, high = np.nanmin(drawn), np.nanmax(drawn)
    if low < high:
        ax.set_ylim(low - (high - low) / 6, high + (high - low) / 6)


def _models(ax: Axes, result: CVResult) -> None:
    models = [model for model in result.models if model.has_estimate]
    places, estimates = np.arange(len(models)), [model.score.estimate for model in models]
    errors = [model.score.se for model in models]
    ax.errorbar(
        estimates, places, xerr=errors, fmt="o", color=_BLUE, capsize=3, label="Held out ± 1 SE"
    )
    ax.plot([m.in_sample for m in models], places, "D", mfc="none", color=_GREY, label="In-sample")
    if result.test_rows:
        ax.plot([model.test for model in models], places, "s", color=_ORANGE, label="Test")
    ax.set_yticks(places, [_wrapped(m.label, 32) for m in models])
    ax.set_ylim(len(models) - 0.5, -0.5)
    if spans_decades(estimates):
        ax.set_xscale("log")
        _log_axis(ax.xaxis)
    _name(ax, capitalised(result.metric.label), "")
    _legend(ax)


def _thinned(count: int) -> Ints:
    return np.unique(np.linspace(0, count - 1, min(count, _MOST_POINTS)).astype(np.intp))


def _dots(count: int) -> dict[str, Any]:
    return {"s": 36 if count < 50 else 12, "alpha": 1 if count < 50 else 0.5, "linewidths": 0}


def _fit(ax: Axes, result: CVResult, curves: FittedCurves, model: ModelResult) -> None:
    y, first = result.response.values, model.predictions[0]
    shown = _thinned(len(first.repeat.rows))
    rows, dots = first.repeat.rows[shown], _dots(len(y))
    if len(first.repeat.rows) < len(y):
        others = np.setdiff1d(_thinned(len(y)), first.repeat.rows)
        ax.scatter(curves.x[others], y[others], color="#999999", label="Not held out", **dots)
    folds = np.repeat(np.arange(len(first.repeat.sizes)), first.repeat.sizes)[shown]
    colours = [_COLOURS[fold] for fold in folds] if curves.fold_curves else [_BLUE] * len(rows)
    ax.scatter(
        curves.x[rows], y[rows], c=colours, label=None if curves.fold_curves else "Held out", **dots
    )
    if len(rows) < 50:
        ax.vlines(
            curves.x[rows], y[rows], first.predictive.mean[shown], colors=colours, linewidth=0.8
        )
    for (name, curve), colour in zip(curves.fold_curves.items(), _COLOURS, strict=False):
        ax.plot(
            curves.grid,
            curve,
            color=colour,
            label=escape_controls(f"Without {result.fold_noun} {name}"),
        )
    style = "--" if curves.fold_curves else "-"
    ax.plot(curves.grid, curves.curve, style, color="black", linewidth=1.2, label="Fit to all rows")
    note = ". Points have the colour of the fit that held them out" * bool(curves.fold_curves)
    _name(ax, curves.name, result.response.name, model.formula + note)
    _legend(ax)


def _predicted(ax: Axes, result: CVResult, model: ModelResult) -> None:
    first = model.predictions[0]
    shown = _thinned(len(first.repeat.rows))
    predicted, y = first.predictive.mean[shown], result.response.values[first.repeat.rows[shown]]
    ax.scatter(predicted, y, color=_BLUE, label="Held-out rows", **_dots(len(y)))
    if result.family.support.is_binary and len(y) >= 50:
        tenths = np.array_split(np.argsort(predicted), 10)
        means = np.array([(predicted[rows].mean(), y[rows].mean()) for rows in tenths]).T
        ax.plot(*means, "o-", color=_ORANGE, label="Mean of each tenth")
    ax.axline(
        (predicted.mean(), predicted.mean()), slope=1, color=_GREY, linewidth=1, label="Perfect"
    )
    _name(ax, "Held-out prediction", result.response.name, model.formula)
    _legend(ax)


def _forecasts(ax: Axes, result: CVResult, future: SeriesResult, model: ModelResult) -> None:
    last, steps = model.predictions[-1], len(future.series.table)
    shown = _thinned(steps)
    times = future.series.times_at(shown)
    # Holes stay NaN, so that the lines break there.
    observed, mean, lower, upper = lines = np.full((4, steps), np.nan)
    observed[future.steps] = result.response.values
    lines[1:, future.steps[last.repeat.rows]] = [
        last.predictive.mean,
        *last.predictive.interval(future.level),
    ]
    band = f"{future.level * 100:g}% interval"
    ax.fill_between(
        times, lower[shown], upper[shown], color=_BLUE, alpha=0.18, linewidth=0, label=band
    )
    ax.plot(times, mean[shown], color=_BLUE, linewidth=1.3, label=f"Forecast, {last.horizon} ahead")
    ax.plot(
        times,
        observed[shown],
        ".-",
        color="black",
        linewidth=0.6,
        ms=3 * (steps < 500),
        label="Observed",
    )
    if len(last.repeat.rows) < 5:
        ax.errorbar(times, mean[shown], (upper - mean)[shown], fmt="o", color=_BLUE, capsize=3)
    outside = (observed[shown] < lower[shown]) | (observed[shown] > upper[shown])
    if steps < 500 and outside.any():
        ax.plot(
            times[outside], observed[shown][outside], "o", ms=4, color=_ORANGE, label="Outside it"
        )
    title = (
        model.label if model.label.startswith(model.formula) else f"{model.formula}, {model.label}"
    )
    _name(ax, future.series.time_column or "Row", result.response.name, title)
    _legend(ax)


def _histograms(result: BootstrapResult) -> Figure:
    statistics = result.statistics
    if len(statistics) > _MOST_HISTOGRAMS:
        start = min(result.featured, len(statistics) - _MOST_HISTOGRAMS)
        statistics = statistics[start : start + _MOST_HISTOGRAMS]
    columns = min(len(statistics), 2 if len(statistics) in (2, 4) else 3)
    rows = math.ceil(len(statistics) / columns)
    figure = Figure(
        (6.5 + (columns > 2), 4 if columns == 1 else 1 + 2 * rows), layout="constrained"
    )
    for at, statistic in enumerate(statistics, 1):
        ax = figure.add_subplot(rows, columns, at)
        if histogram := histogram_of(statistic, 50):
            ax.stairs(*histogram, fill=True, color=_BLUE, alpha=0.6, label="Replicates")
        ax.axvline(statistic.estimate, color="black", linewidth=1.2, label="Estimate")
        ends = [statistic.interval.lower, statistic.interval.upper]
        band = f"{result.level * 100:g}% interval"
        ax.vlines(
            ends,
            0,
            1,
            transform=ax.get_xaxis_transform(),
            colors=_ORANGE,
            linestyles="--",
            label=band,
        )
        ax.locator_params(axis="x", nbins=7 - columns - (columns > 1))
        _name(ax, statistic.name, "Resamples" if (at - 1) % columns == 0 else "")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower left", ncols=3)
    return figure
