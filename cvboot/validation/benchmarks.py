"""Forecasts that need no model, and that a model should beat."""

from contextlib import suppress

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.data.series import Series
from cvboot.errors import DataError
from cvboot.formula.frame import gather
from cvboot.formula.model_frame import ModelFrame
from cvboot.formula.response import Response
from cvboot.models.predictive import Predictive
from cvboot.splits.origins import Origins
from cvboot.validation.horizons import Forecaster
from cvboot.validation.results import ModelResult
from cvboot.validation.task import HeldOut

LAST_VALUE, LAST_SEASON = "last value", "last season"


def benchmarks(
    model_frame: ModelFrame, series: Series, origins: Origins, weights: str | None
) -> dict[str, Forecaster]:
    """The last value, and the last season if the series is longer than some cycle."""
    name = model_frame.scored.text
    response, origins = _every_response(model_frame, origins, weights)
    walk = last_value(response, origins)
    found = {LAST_VALUE: (f"{name} ~ lag({name})", walk)}
    length, places = _cycle(model_frame, series, origins.steps)
    if 1 < length < len(series.table):
        seasonal = last_season(response, origins, places, length, walk)
        found[LAST_SEASON] = (f"{name} ~ lag({name}, {length})", seasonal)
    return {
        label: Forecaster(ModelResult(label, text), HeldOut(each, np.zeros(0)), is_benchmark=True)
        for label, (text, each) in found.items()
    }


def _every_response(
    model_frame: ModelFrame, origins: Origins, weights: str | None
) -> tuple[Response, Origins]:
    """Also where a model lacks a predictor; and the same origins, over those rows."""
    node, table = model_frame.scored, model_frame.table
    if len(model_frame.frame) < len(table):
        with suppress(DataError):
            frame = gather(table, [node], weights)
            if isinstance(known := frame.values.get(node), np.ndarray):
                own = Origins.at(
                    origins.seen, frame.rows, len(table), origins.horizon, origins.window
                )
                return Response(node.text, known, weights=frame.weights), own
    return model_frame.response, origins


def _cycle(model_frame: ModelFrame, series: Series, steps: Ints) -> tuple[int, Ints]:
    """The cycle's length, 1 for none, and the place in it of each of `steps`.

    It is that of season(m), or else the longest of the calendar's and those of diff(y, m).
    """
    formulas, cycle = model_frame.formulas, series.table.cycle
    parts = (part for each in formulas for node in each.predictors for part in node.walk())
    named = max((int(part.number) for part in parts if part.is_call("season")), default=0)
    lags = [lag for formula in formulas for lag in formula.differences]
    length = named or max([*lags, cycle.length if cycle else 1])
    if cycle and cycle.length == length:
        # Holidays are no steps, so last Monday need not be five steps back.
        return length, cycle.places(series.times_at(steps))
    return length, steps % length


def last_value(response: Response, origins: Origins) -> Predictive:
    """The random walk, (origins, horizons): the last response, and its steps' variance so far."""
    y, last = response.values, origins.high - 1
    squares = np.diff(y) ** 2 / np.diff(origins.steps)
    variance = _variance_so_far(response, origins, np.arange(1, len(y)), squares, 1)
    since_last = origins.seen - 1 - origins.steps[last]
    horizons = np.arange(1, origins.horizon + 1)[:, None]
    # In place, as on a long series fresh memory costs more than the arithmetic.
    growth = np.add(since_last, horizons, dtype=float)
    variance = np.multiply(variance, np.abs(growth, out=growth), out=growth)
    if response.weights is not None:
        variance /= response.weights[origins.row_at[origins.seen + horizons - 1]]
    mean = np.broadcast_to(np.where(last >= 0, y[last], np.nan), variance.shape)
    return Predictive.normal(mean.T, np.sqrt(variance, out=variance).T)


def last_season(
    response: Response, origins: Origins, places: Ints, length: int, fallback: Predictive
) -> Predictive:
    """The seasonal random walk, (origins, horizons), for rows with these `places` in a cycle.

    Its mean is the last response seen in the target's place. From k cycles back, its variance is k
    times that of the changes over one cycle. Until it has either, the `fallback` stands in, so that
    it is scored on the same targets as the models.
    """
    y, steps = response.values, origins.steps
    before = _row_before(places)

    def cycles(later: Ints, earlier: Ints) -> Floats:
        return np.maximum(np.round((steps[later] - steps[earlier]) / length), 1)

    rows = np.flatnonzero(before >= 0)
    squares = (y[rows] - y[before[rows]]) ** 2 / cycles(rows, before[rows])
    variance = _variance_so_far(response, origins, rows, squares, length)
    assert fallback.scale is not None
    mean, sd = np.empty((2, origins.horizon, len(origins)))
    for step in range(origins.horizon):
        targets = origins.targets(slice(None), step + 1)
        sources = np.where(targets < 0, -1, before[targets])
        while (is_unseen := sources >= origins.high).any():
            sources = np.where(is_unseen, before[sources], sources)
        own = np.sqrt(variance * cycles(targets, sources) * response.variances_at(targets))
        mean[step] = np.where(sources < 0, fallback.location[:, step], y[sources])
        sd[step] = np.where((sources < 0) | np.isnan(own), fallback.scale[:, step], own)
    return Predictive.normal(mean.T, sd.T)


def _row_before(places: Ints) -> Ints:
    """For each row, the last one before it in the same place, or -1."""
    # NumPy sorts short integers in linear time.
    order = np.argsort(places.astype(np.min_scalar_type(places.max())), kind="stable")
    before = np.full(len(places), -1)
    before[order[1:]] = np.where(np.diff(places[order]) == 0, order[:-1], -1)
    return before


def _variance_so_far(
    response: Response, origins: Origins, rows: Ints, squares: Floats, lag: int
) -> Floats:
    """Over each window, the mean of weight times square, for changes that end at these `rows`."""
    values, counts = np.zeros((2, len(origins.row_at)))
    steps = origins.steps[rows]
    values[steps], counts[steps] = squares / response.variances_at(rows), 1
    total, count = (origins.window_sums(each, skip=lag) for each in (values, counts))
    return np.asarray(np.where(total > 0, total, np.nan) / np.maximum(count, 1))
