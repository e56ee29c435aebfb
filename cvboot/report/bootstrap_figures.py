"""The figures of the bootstrap: a curve with its band, or a forest plot."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from cvboot.arrays import Floats, Times
from cvboot.report.charts import histogram_of, spans_decades
from cvboot.report.drawing import (
    BLUE,
    GREY,
    ORANGE,
    PANEL_HEIGHT,
    add_legend,
    dot_style,
    draw_intervals,
    fill,
    log_axis,
    name_axes,
    panels,
    rows_height,
    thinned,
)
from cvboot.report.estimates import Estimate, headline, is_slope, listed
from cvboot.report.formatting import capitalised, level_name, whole
from cvboot.report.names import count_levels
from cvboot.resampling.results import Band, BootstrapResult, Statistic

_SECONDS_A_DAY = 86_400


def bootstrap_figure(result: BootstrapResult) -> Figure:
    if result.band:
        figure, (ax,) = panels([PANEL_HEIGHT + 0.4])
        _band(ax, result, result.band)
        return figure
    statistics, rest = listed(result)
    left_out = [rest, count_levels(result.fixed_effects)]
    # The intercept is on another scale, and seldom of interest.
    shown = [each for each in statistics if is_slope(each) or not each.is_coefficient]
    if not any(map(is_slope, shown)):
        shown = statistics
    elif len(shown) < len(statistics):
        left_out.insert(0, "the intercept")
    featured = headline(result)
    figure, axes = panels([rows_height(len(shown)) + 0.3, *([2.8] if featured else [])])
    omitted = ", ".join(filter(None, left_out))
    title = [result.formula, omitted and f"Not shown: {omitted}"]
    _forest(axes[0], result, shown, ". ".join(filter(None, title)))
    if featured:
        _histogram(axes[1], featured, result.level)
    return figure


def _band(ax: Axes, result: BootstrapResult, band: Band) -> None:
    def placed(x: Floats) -> Times:
        return (x * _SECONDS_A_DAY).round().astype("datetime64[s]") if band.is_dates else x

    assert result.response is not None
    y, grid = result.response.values, placed(band.grid)
    rows = thinned(len(y))
    label = "Rows" if len(rows) == len(y) else f"{len(rows):,} of {len(y):,} rows"
    ax.scatter(placed(band.x[rows]), y[rows], color="#999999", label=label, **dot_style(len(y)))
    ax.plot(grid, band.curve, color=BLUE, label="Fit")
    label = f"{level_name(result.level)} pointwise interval"
    ax.fill_between(grid, band.lower, band.upper, color=BLUE, alpha=0.25, linewidth=0, label=label)
    name_axes(ax, band.name, result.response.name, result.formula or "")
    add_legend(ax)


def _forest(ax: Axes, result: BootstrapResult, statistics: list[Statistic], title: str) -> None:
    ratio = result.family.ratio_name if all(map(is_slope, statistics)) else None
    plain = [Estimate.of(each) for each in statistics]
    estimates = [each.as_ratio() for each in plain] if ratio else plain
    values = np.array([each[:3] for each in plain])
    sizes = np.abs(values).max(axis=1, where=np.isfinite(values), initial=0)
    # On one axis, a slope per gram would be a dot beside a slope per year.
    has_own_scales = not ratio and bool(sizes.any()) and spans_decades(sizes[sizes > 0].tolist())
    if has_own_scales:
        values /= np.where(sizes > 0, sizes, 1)[:, None]
    names = [whole(each.name) for each in statistics]
    texts = [f"{each.shown} ({each.span})" for each in estimates]
    draw_intervals(ax, names, np.exp(values) if ratio else values, texts, [BLUE] * len(names))
    if has_own_scales or any(map(is_slope, statistics)):
        ax.axvline(1 if ratio else 0, color=GREY, linewidth=0.8)
    label = f"{capitalised(ratio or 'estimate')} and {level_name(result.level)} interval"
    if has_own_scales:
        ax.set_xticks([0])
        label += "; each row has its own scale"
    elif ratio:
        _ratio_axis(ax)
    name_axes(ax, label, "")
    assert ax.figure is not None
    ax.figure.suptitle(fill(title, 80), x=0.01, ha="left", size=10)


def _ratio_axis(ax: Axes) -> None:
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    steps = (1, 2, 5) if high < 200 * low else (1,)
    ax.xaxis.set_major_locator(MaxNLocator(5) if high < 6 * low else LogLocator(subs=steps))
    ax.minorticks_off()
    log_axis(ax.xaxis)


def _histogram(ax: Axes, statistic: Statistic, level: float) -> None:
    if histogram := histogram_of(statistic, 50):
        ax.stairs(*histogram, fill=True, color=BLUE, alpha=0.6, label="Replicates")
    ax.axvline(statistic.estimate, color="black", linewidth=1.2, label="Estimate")
    ax.vlines(
        [statistic.interval.lower, statistic.interval.upper],
        0,
        1,
        transform=ax.get_xaxis_transform(),
        colors=ORANGE,
        linestyles="--",
        label=f"{level_name(level)} interval",
    )
    ax.locator_params(axis="x", nbins=6)
    name_axes(ax, statistic.name, "Resamples")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
