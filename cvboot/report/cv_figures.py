"""The figures of cv, loocv and lfo."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cvboot.report.charts import DegreeCurves, degree_curves
from cvboot.report.drawing import (
    BLUE,
    COLOURS,
    GREY,
    NAME_WIDTH,
    ORANGE,
    PANEL_HEIGHT,
    add_legend,
    dot_style,
    draw_intervals,
    fill,
    legend_label,
    log_axis,
    name_axes,
    panels,
    rows_height,
    thinned,
)
from cvboot.report.formatting import capitalised, escape_controls, format_number, level_name
from cvboot.report.names import ModelNames, name_models
from cvboot.report.series_figures import draw_series, first_steps
from cvboot.validation.results import CVResult, Difference, FittedCurves, ModelResult, Score

_MOST_MODELS = 30


def comparison_figure(result: CVResult) -> Figure:
    names, best = name_models(result.models, NAME_WIDTH), result.models[result.best]
    curves = degree_curves(result, names)
    starts = first_steps(result.future) if result.future else []
    heights = [PANEL_HEIGHT] * len(starts)
    if len(result.models) > 1 and not curves:
        heights.append(rows_height(len(_compared(result))))
    elif curves or not result.future:
        heights.append(PANEL_HEIGHT + 0.4)
    # The letters' key is a panel, so that it takes no room from the others.
    key = "\n".join(fill(entry, 88) for entry in names.legend[:_MOST_MODELS])
    figure, axes = panels([*heights, 0.15 * key.count("\n") + 0.3] if key else heights)
    if key:
        ax = axes.pop()
        ax.set_axis_off()
        ax.text(0, 1, key, size=9, va="top").set_in_layout(False)
    for ax, start in zip(axes, starts, strict=False):
        draw_series(ax, result, start)
    if curves:
        _degrees(axes[-1], curves, best)
    elif len(result.models) > 1:
        _gaps(axes[-1], result, names)
    elif result.curves:
        _fit(axes[0], result, result.curves, best)
    elif not result.future:
        _predicted(axes[0], result, best)
    return figure


def _degrees(ax: Axes, curves: DegreeCurves, best: ModelResult) -> None:
    is_alone = len(curves.families) == 1
    for at, (name, models) in enumerate(curves.families.items()):
        colour, degrees = COLOURS[at % len(COLOURS)], np.array([m.degree for m in models])
        estimates, lower, upper = np.array([_with_ends(m.score) for m in models]).T
        repeats = np.array([model.score.repeats for model in models])
        if repeats.shape[1] > 1:
            lines = ax.plot(degrees, repeats, color=colour, alpha=0.35, linewidth=0.8)
            lines[0].set_label("Each repeat" if is_alone else None)
        elif not curves.is_log:
            label = f"{level_name(best.score.ci.level)} interval" if is_alone else None
            ax.fill_between(
                degrees,
                lower,
                upper,
                color=colour,
                alpha=0.15,
                linewidth=0,
                label=label,
            )
        ax.plot(
            degrees,
            estimates,
            "o-",
            color=colour,
            label="Held out" if is_alone else legend_label(name),
        )
        fitted = [model.in_sample for model in models]
        ax.plot(
            degrees,
            fitted,
            "--",
            color=GREY if is_alone else colour,
            label=None if at else "In-sample",
        )
        if curves.has_test:
            tests = [model.test for model in models]
            ax.plot(
                degrees,
                tests,
                "s:",
                color=ORANGE if is_alone else colour,
                label=None if at else "Test",
            )
        ax.set_xticks(degrees)
    ax.plot(
        best.degree or 0, best.score.estimate, "o", ms=13, mfc="none", color="black", label="Best"
    )
    if curves.is_log:
        ax.set_yscale("log")
        log_axis(ax.yaxis)
    elif len(best.score.repeats) > 1:
        _leave_out_wild_repeats(ax, [m for models in curves.families.values() for m in models])
    formulas = {model.formula for models in curves.families.values() for model in models}
    title = best.formula if len(formulas) == 1 else ""
    name_axes(ax, "Degree", capitalised(curves.metric_name), title)
    add_legend(ax)


def _with_ends(value: Score | Difference) -> tuple[float, float, float]:
    return value.estimate, value.ci.lower, value.ci.upper


def _leave_out_wild_repeats(ax: Axes, models: list[ModelResult]) -> None:
    """One wild fit at a high degree would flatten all the curves, so it runs off the chart."""
    usual = np.quantile([model.score.repeats for model in models], [0.04, 0.96])
    drawn = [*usual, *(v for m in models for v in (m.score.estimate, m.in_sample, m.test))]
    low, high = np.nanmin(drawn), np.nanmax(drawn)
    if low < high:
        ax.set_ylim(low - (high - low) / 6, high + (high - low) / 6)


def _compared(result: CVResult) -> list[ModelResult]:
    """The best models in order, then the benchmarks."""
    models = sorted(
        (m for m in result.models if m.has_estimate), key=lambda m: m.difference.estimate
    )
    benchmarks = result.future.benchmarks.values() if result.future else ()
    return [*models[:_MOST_MODELS], *(each for each in benchmarks if each.has_estimate)]


def _gaps(ax: Axes, result: CVResult, names: ModelNames) -> None:
    models, metric = _compared(result), result.metric.label
    level = level_name(models[0].difference.ci.level)
    colours = [BLUE if model.label in names.by_label else GREY for model in models]
    draw_intervals(
        ax,
        [names(model.label) for model in models],
        np.array([_with_ends(model.difference) for model in models]),
        [f"{metric} {format_number(model.score.estimate)}" for model in models],
        colours,
    )
    ax.axvline(0, color="black", linewidth=0.8)
    shown, total = colours.count(BLUE), len(result.models)
    some = f"; {shown:,} of {total:,} models" if shown < total else ""
    name_axes(
        ax,
        f"Gap to the best model, with its {level} interval (right is worse)",
        "",
        f"Paired gaps in {metric}{some}",
    )


def _fit(ax: Axes, result: CVResult, curves: FittedCurves, model: ModelResult) -> None:
    y, first = result.response.values, model.predictions[0]
    shown = thinned(len(first.repeat.rows))
    rows, dots = first.repeat.rows[shown], dot_style(len(y))
    if len(first.repeat.rows) < len(y):
        others = np.setdiff1d(thinned(len(y)), first.repeat.rows)
        ax.scatter(curves.x[others], y[others], color="#999999", label="Not held out", **dots)
    folds = np.repeat(np.arange(len(first.repeat.sizes)), first.repeat.sizes)[shown]
    colours = [COLOURS[fold] for fold in folds] if curves.fold_curves else [BLUE] * len(rows)
    ax.scatter(
        curves.x[rows], y[rows], c=colours, label=None if curves.fold_curves else "Held out", **dots
    )
    if len(rows) < 50:
        ax.vlines(
            curves.x[rows], y[rows], first.predictive.mean[shown], colors=colours, linewidth=0.8
        )
    for (name, curve), colour in zip(curves.fold_curves.items(), COLOURS, strict=False):
        ax.plot(
            curves.grid,
            curve,
            color=colour,
            label=escape_controls(f"Without {result.fold_noun} {name}"),
        )
    style = "--" if curves.fold_curves else "-"
    ax.plot(curves.grid, curves.curve, style, color="black", linewidth=1.2, label="Fit to all rows")
    note = ". Points have the colour of the fit that held them out" * bool(curves.fold_curves)
    name_axes(ax, curves.name, result.response.name, model.formula + note)
    add_legend(ax)


def _predicted(ax: Axes, result: CVResult, model: ModelResult) -> None:
    first = model.predictions[0]
    shown = thinned(len(first.repeat.rows))
    predicted, y = first.predictive.mean[shown], result.response.values[first.repeat.rows[shown]]
    ax.scatter(predicted, y, color=BLUE, label="Held-out rows", **dot_style(len(y)))
    if result.family.support.is_binary and len(y) >= 50:
        tenths = np.array_split(np.argsort(predicted), 10)
        means = np.array([(predicted[rows].mean(), y[rows].mean()) for rows in tenths]).T
        ax.plot(*means, "o-", color=ORANGE, label="Mean of each tenth")
    ax.axline(
        (predicted.mean(), predicted.mean()), slope=1, color=GREY, linewidth=1, label="Perfect"
    )
    name_axes(ax, "Held-out prediction", result.response.name, model.formula)
    add_legend(ax)
