"""Pictures in the terminal. Only finite values reach plotext, as a NaN aborts the process."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cvboot.arrays import Floats
from cvboot.report.formatting import capitalised, unbroken, whole
from cvboot.report.names import ModelNames, variant
from cvboot.report.terminal import Page
from cvboot.resampling.results import Statistic
from cvboot.validation.results import CVResult, ModelResult

_LOG_AXIS_RATIO = 30
_WIDEST = 78
_NARROWEST = 36
# plotext has one figure for the whole process.
_PLOTEXT_LOCK = threading.Lock()


@dataclass(frozen=True)
class DegreeCurves:
    # Models that differ only in degree, under the name of what they share.
    families: dict[str, list[ModelResult]]
    metric_name: str
    is_log: bool
    has_test: bool


def degree_curves(result: CVResult, names: ModelNames) -> DegreeCurves | None:
    models = [model for model in result.models if model.has_estimate and model.degree is not None]
    with_order = len({model.ar for model in models}) > 1
    with_formula = len({model.formula for model in models}) > 1
    families: dict[str, list[ModelResult]] = {}
    for model in models:
        shared = [part for part in variant(model, with_order) if part != f"degree {model.degree}"]
        if with_formula or not shared:
            shared.insert(0, names.letters.get(model.formula, unbroken(model.formula)))
        families.setdefault(", ".join(shared), []).append(model)
    if all(len(family) < 2 for family in families.values()):
        return None
    values = [value for m in models for value in (m.score.estimate, m.in_sample, m.test)]
    has_test = any(math.isfinite(m.test) and m.test != m.score.estimate for m in models)
    is_log = not result.metric.higher_is_better and spans_decades(values)
    return DegreeCurves(families, result.metric.label, is_log, has_test)


def spans_decades(values: Sequence[float]) -> bool:
    finite = [value for value in values if math.isfinite(value)]
    return min(finite) > 0 and max(finite) > _LOG_AXIS_RATIO * min(finite)


class Chart(NamedTuple):
    title: str
    picture: str


def show_chart(page: Page, draw: Callable[[Page], Chart | None]) -> None:
    """A picture must never cost the result, and plotext's compiled part is not built everywhere."""
    if page.width < _NARROWEST:
        return
    try:
        with _PLOTEXT_LOCK:
            chart = draw(page)
    except Exception as error:
        chart = Chart(f"The picture could not be drawn ({type(error).__name__}).", "")
    if chart:
        page.gap()
        page.say(chart.title)
        page.draw(chart.picture)


def degree_chart(curves: DegreeCurves, best: ModelResult, page: Page) -> Chart | None:
    families = curves.families.items()
    name, models = next(((n, ms) for n, ms in families if any(m is best for m in ms)))
    series = {("+", "in-sample"): [model.in_sample for model in models]}
    if curves.has_test:
        series["x", "test"] = [model.test for model in models]
    series["o", "held out"] = [model.score.estimate for model in models]
    heights = np.array(list(series.values()))
    # Only the best model's formula is drawn, so the others have no say in the scale.
    is_log = curves.is_log and spans_decades(heights.ravel().tolist())
    heights = np.log10(heights) if is_log else heights
    degrees = np.array([model.degree for model in models])
    if len(degrees) < 2:
        return None
    figure = _figure(page, 14)
    axis = _Axis(heights[np.isfinite(heights)])
    path = figure.signal(
        degrees.tolist(), axis.place(heights[-1]), marker="." if page.is_ascii else "braille"
    )
    figure.draw(path.lines())
    for (marker, _), row in zip(series, heights, strict=True):
        if (known := np.isfinite(row)).any():
            figure.draw(
                figure.signal(degrees[known].tolist(), axis.place(row[known]), marker=marker)
            )
    figure.ruler("x").lim(int(degrees[0]), int(degrees[-1]))
    figure.ruler("y").lim(0, 1)
    figure.ruler("x").ticks(degrees.tolist(), [str(degree) for degree in degrees])
    figure.ruler("y").ticks(*(axis.log_ticks() if is_log else axis.ticks(5)))
    key = ", ".join(f"{marker} {label}" for marker, label in reversed(series))
    scale = ", log scale" if is_log else ""
    of = f", for {name}" if len(families) > 1 else ""
    title = f"{capitalised(curves.metric_name)} by degree{of}{scale} ({key})"
    return Chart(title, figure.build().string(colorless=True))


def histogram_of(statistic: Statistic, most_bins: int) -> tuple[Floats, Floats] | None:
    """Counts and edges. The wildest replicates are left off, or they would flatten the rest."""
    values = statistic.replicates[np.isfinite(statistic.replicates)]
    if len(values) < 2:
        return None
    low, high = np.quantile(values, [0.0005, 0.9995])
    low, high = min(low, statistic.estimate), max(high, statistic.estimate)
    if not high - low > 1e-11 * max(abs(low), abs(high), 1e-290):
        return None
    # A discrete statistic gets a whole number of its steps to each bar, or the bars would beat.
    seen = np.unique(np.round((values[:20_000] - low) / (high - low), 9))
    step = np.diff(seen).min(initial=1) * (high - low)
    width = step * math.ceil((high - low + step) / most_bins / step)
    start = values[values >= low].min() - step / 2 if step * 2000 > high - low else low
    return np.histogram(values, start + width * np.arange((high - start) // width + 2))


def histogram_chart(statistic: Statistic, page: Page) -> Chart | None:
    columns = min(page.width, _WIDEST) - 2
    histogram = histogram_of(statistic, min(columns, max(10, len(statistic.replicates) // 20)))
    if histogram is None:
        return None
    counts, edges = histogram
    axis, figure = _Axis(edges), _figure(page, 11)
    # One stroke for each column of characters, so that every bar is as wide as its bin.
    across = np.linspace(0, 1, columns)
    heights = counts[np.minimum((across * len(counts)).astype(int), len(counts) - 1)]
    bars = across[heights > 0].tolist(), heights[heights > 0].tolist()
    figure.draw(figure.signal(*bars, marker="#" if page.is_ascii else "█").fillx())
    place = axis.place(np.full(2, statistic.estimate))
    figure.draw(figure.signal(place, [0, int(counts.max())], marker="│").lines())
    figure.ruler("x").lim(0, 1)
    figure.ruler("x").ticks(*axis.ticks(columns // 12))
    figure.ruler("y").lim(0, int(counts.max()))
    figure.ruler("y").frequency(0)
    title = f"Replicates of {whole(statistic.name)} (│ marks the estimate)"
    return Chart(title, figure.build().string(colorless=True))


def _figure(page: Page, height: int) -> Any:
    import plotext

    plotext.terminal.limit(False, False)
    plotext.figure.clear()
    plotext.figure.plot_size(min(page.width, _WIDEST), height)
    return plotext.figure


class _Axis:
    """Maps values to 0...1, as plotext keeps few digits, and labels round ones."""

    def __init__(self, values: Floats) -> None:
        self.low, self.high = float(values.min()), float(values.max())
        self.length = max(self.high - self.low, 1e-9 * abs(self.high)) or 1.0

    def place(self, values: Floats) -> list[float]:
        return list(((values - self.low) / self.length).tolist())

    def _round_values(self, most: int, least_step: float = 0) -> tuple[Floats, float]:
        rough = max(self.length / most, least_step)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
        first, last = math.ceil(self.low / step), math.floor((self.low + self.length) / step)
        return np.arange(first, last + 1) * step, step

    def ticks(self, most: int) -> tuple[list[float], list[str]]:
        values, step = self._round_values(most)
        decimals = -math.floor(math.log10(step))
        form = f".{max(0, decimals)}f" if abs(decimals) < 7 else ".12g"
        return self.place(values), [format(value, form) for value in values]

    def log_ticks(self) -> tuple[list[float], list[str]]:
        values = 10 ** self._round_values(5, least_step=1)[0]
        if self.length < 3:
            values = np.outer(np.append(values[0] / 10, values), [1, 3]).ravel()
            values = values[(np.log10(values) >= self.low) & (np.log10(values) <= self.high)]
        return self.place(np.log10(values)), [f"{value:g}" for value in values]
