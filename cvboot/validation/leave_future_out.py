"""lfo: fit the past, forecast the future, move on one step."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cvboot import diagnostics
from cvboot.arrays import Floats
from cvboot.data.counts import RowCounts
from cvboot.data.order import Order, check_file_order
from cvboot.data.series import Series, in_time_order
from cvboot.data.source import Wanted
from cvboot.data.table import Table
from cvboot.diagnostics import Diagnostic
from cvboot.errors import CvbootError, DataError, NotEstimable, Value, attempt, caught
from cvboot.formula.model_frame import Formulas, ModelFrame
from cvboot.formula.syntax import Node
from cvboot.formula.terms import bound_response, own_columns
from cvboot.models.degree_path import DegreePath, fit_path
from cvboot.models.families import GAUSSIAN
from cvboot.models.fit import Fit
from cvboot.models.spec import ModelSpec
from cvboot.options import refuse
from cvboot.phrases import counted
from cvboot.splits.origins import Origins, RollingOrigin
from cvboot.validation.benchmarks import LAST_SEASON, LAST_VALUE, benchmarks
from cvboot.validation.candidates import Candidate, aliased_columns, unscored_results
from cvboot.validation.comparison import none_estimable, rank, with_gap
from cvboot.validation.final_forecast import final_forecasts
from cvboot.validation.held_out import predict_held_out
from cvboot.validation.horizons import Forecaster, score_horizons
from cvboot.validation.results import CVResult, Forecast, ModelResult, SeriesResult
from cvboot.validation.shortcuts.stacks import predict_stacked, search_stacked
from cvboot.validation.task import HeldOut, OriginTask, Predicted, Scoring
from cvboot.validation.worst_rows import find_worst_rows

_UNSEEN = NotEstimable("it needs a category not seen so far, or a value inside a hole")


class _Start(NamedTuple):
    """A series, and its models fitted by least squares."""

    # With any final rows that lack a response, and without.
    whole: Series
    series: Series
    model_frame: ModelFrame
    candidates: list[Candidate]
    notes: list[Diagnostic]


class _Backtest(NamedTuple):
    """The models with their AR errors, and the forecasts that are due from those with a fit."""

    start: _Start
    origins: Origins
    models: dict[Candidate, ModelResult]
    tasks: dict[Candidate, OriginTask]

    def going_on(self, model: int) -> tuple[OriginTask, Series]:
        """What the final forecast by the model at this position starts from."""
        return self.tasks[list(self.models)[model]], self.start.whole


@dataclass(frozen=True)
class LeaveFutureOut:
    formulas: Formulas
    plan: RollingOrigin
    # Of the AR errors; none for the default.
    orders: Sequence[int]
    scoring: Scoring
    level: float = 0.9
    refit: bool = False
    # A check that fails lists the worst rows.
    has_checks: bool = False
    # Set for the series of a large --by, where cost comes first.
    is_one_of_many: bool = False

    def __post_init__(self) -> None:
        refuse(not self.formulas.trees, "There is no formula.", 'give one, such as "y ~ 1".')

    @property
    def wanted(self) -> Wanted:
        return self.formulas.wanted().with_time(self.plan.time)

    @property
    def per_fold(self) -> bool:
        return self.scoring.keeps_parameters

    def __call__(self, table: Table) -> CVResult:
        (found,) = self.on_each([table])
        if isinstance(found, CvbootError):
            raise found
        return found

    def on_each(self, tables: Sequence[Table]) -> list[CVResult | CvbootError]:
        """Each series' result or error. They keep in step, so as to share the costliest work."""
        errors: dict[int, CvbootError] = {}

        def each(
            step: Callable[..., Value], live: Mapping[int, object], *args: object
        ) -> dict[int, Value]:
            found = {at: caught(step, series, *args) for at, series in live.items()}
            errors.update({at: v for at, v in found.items() if isinstance(v, CvbootError)})
            return {at: v for at, v in found.items() if not isinstance(v, CvbootError)}

        starts = each(self._start, dict(enumerate(tables)))
        ar = search_stacked(self._at_ends(starts.values())) if len(starts) > 1 else {}
        backtests = each(self._fit, starts, ar)
        begun = predict_stacked(
            {c: task for b in backtests.values() for c, task in b.tasks.items()}
        )
        results = each(self._score, backtests, begun)
        bests = {at: backtests[at].going_on(result.best) for at, result in results.items()}
        for at, forecast in final_forecasts(bests, self.formulas.weights, self.level).items():
            results[at] = _with_forecast(results[at], forecast)
        return [errors.get(at) or results[at] for at in range(len(tables))]

    def _start(self, table: Table) -> _Start:
        order = Order(self.plan.time, by=self.formulas.by)
        whole = in_time_order(table, order)
        series = whole.first(_observed_steps(self.formulas.trees, whole.table))
        model_frame = self.formulas.on(series.table, GAUSSIAN.support, [], forecasts=True)
        model_frame = model_frame.simplified()
        columns = model_frame.frame.plain_columns
        notes = [*model_frame.diagnostics, *check_file_order(table, order, columns)]
        return _Start(whole, series, model_frame, list(self._candidates(model_frame)), notes)

    def _at_ends(self, starts: Iterable[_Start]) -> dict[Candidate, OriginTask]:
        """For each model with AR errors, the one origin that has seen its whole series."""
        tasks = {}
        for start in starts:
            steps, n_steps = start.model_frame.frame.rows, len(start.series.table)
            origin = Origins.at(np.array([n_steps]), steps, n_steps, 1, None)
            for candidate in start.candidates:
                if isinstance(candidate.fit, Fit) and candidate.path.spec.ar:
                    tasks[candidate] = OriginTask(candidate.path, self.scoring, origin)
        return tasks

    def _fit(self, start: _Start, ar: Mapping[Candidate, Floats]) -> _Backtest:
        """`ar` has any AR coefficients that are known already."""
        candidates = [_with_ar_errors(each, ar.get(each)) for each in start.candidates]
        models = dict(zip(candidates, unscored_results(candidates, self.scoring), strict=True))
        most = max(model.n_parameters for model in models.values())
        least = 5 * most + _longest_lag(start.model_frame)
        origins = self.plan.split(start.model_frame.frame.rows, len(start.series.table), least)
        tasks = {
            candidate: OriginTask(candidate.path, self.scoring, origins)
            for candidate in candidates
            if isinstance(candidate.fit, Fit)
        }
        return _Backtest(start, origins, models, tasks)

    def _score(self, backtest: _Backtest, begun: Mapping[Candidate, Predicted]) -> CVResult:
        """All but the final forecast."""
        (whole, series, model_frame, _, notes), origins, models, tasks = backtest
        frame, response, candidates = model_frame.frame, model_frame.response, list(models)
        forecasts = {key: predict_held_out(task, begun.get(key))[0] for key, task in tasks.items()}
        notes += aliased_columns(candidates)
        # The first few steps are no holes, as a lag uses them up.
        longest_lag = _longest_lag(model_frame)
        notes += series.diagnostics(longest_lag + np.flatnonzero(origins.row_at[longest_lag:] < 0))
        notes += [
            note
            for each in candidates
            if isinstance(each.fit, Fit)
            for note in each.fit.diagnostics
        ]
        notes += [note for held in forecasts.values() for note in held.diagnostics]
        notes += _set_aside_hopeless(models, forecasts, origins, series)
        forecasters: dict[Hashable, Forecaster] = {
            key: Forecaster(models[key], held) for key, held in forecasts.items()
        }
        naive = benchmarks(model_frame, series, origins, self.formulas.weights)
        forecasters.update(naive.items())
        scoring = replace(self.scoring, keeps_predictions=True) if self.has_checks else self.scoring
        scored = score_horizons(forecasters, response, origins, scoring, self.level)
        ranking = rank(
            [scored.results.get(key, model) for key, model in models.items()], scored.accumulator
        )
        best = ranking.models[ranking.best]
        gaps = {name: with_gap(scored.results[name], best, scored.accumulator) for name in naive}
        counts = frame.counts(series.table, unscored=scored.rows_unscored)
        file_rows = series.table.file_rows(frame.rows)
        worst = (
            find_worst_rows(best.predictions[-1], response, file_rows) if self.has_checks else []
        )
        return CVResult(
            description=origins.description,
            rows=_with_future_rows(counts, whole.table, len(series.table)),
            response=response,
            file_rows=file_rows,
            family=GAUSSIAN,
            metric=self.scoring.metric,
            predictive=self.scoring.predictive,
            models=ranking.models,
            best=ranking.best,
            simplest=ranking.simplest,
            diagnostics=list(dict.fromkeys([*notes, *ranking.diagnostics])),
            fold_noun="origin",
            lists_folds=self.per_fold,
            future=SeriesResult(
                series, frame.rows, self.level, gaps[LAST_VALUE], gaps.get(LAST_SEASON), forecast=""
            ),
            worst_rows=worst,
            remarks=model_frame.remarks,
        )

    def _candidates(self, model_frame: ModelFrame) -> Iterator[Candidate]:
        """By least squares. Each has its own path, as running sums serve one model at a time."""
        least_squares = ModelSpec(
            needs_noise=self.scoring.metric.needs_spread,
            refit=self.refit,
            spares_statsmodels=self.is_one_of_many and not self.refit,
        )
        for formula in model_frame.formulas:
            orders = list(self.orders) or [0 if formula.is_autoregressive else 1]
            whole = fit_path(model_frame.design(formula), model_frame.degrees, least_squares)
            for degree, start in zip(whole.degrees, whole.fits, strict=True):
                design = whole.design.leading(whole.design.width_at(degree))
                for order in orders:
                    spec = replace(least_squares, ar=order)
                    path = DegreePath(design, spec, [degree], [start], whole.factor, whole.aliased)
                    label = model_frame.label(
                        formula, degree, *([f"AR({order})"] if len(orders) > 1 else [])
                    )
                    yield Candidate(label, degree, path, start)


def _with_ar_errors(candidate: Candidate, ar: Floats | None) -> Candidate:
    path, fit = candidate.path, candidate.fit
    if isinstance(fit, Fit):
        fit = attempt(path.spec.with_errors, fit, path.factor, ar)
    return replace(candidate, path=replace(path, fits=[fit], factor=None), fit=fit)


def _with_forecast(result: CVResult, forecast: Forecast | str) -> CVResult:
    assert result.future is not None
    return replace(result, future=replace(result.future, forecast=forecast))


def _longest_lag(model_frame: ModelFrame) -> int:
    nodes = (node for formula in model_frame.formulas for node in formula.nodes)
    return max(column.lag for node in nodes for column in node.columns())


def _observed_steps(trees: Sequence[Node], table: Table) -> int:
    """The steps up to the last response. Any rows after it are the future, and so no holes."""
    names = own_columns(bound_response(trees[0], table)[0])
    known = np.flatnonzero(np.logical_and.reduce([table.has_value(name, False) for name in names]))
    return int(known[-1]) + 1 if len(known) else len(table)


def _with_future_rows(counts: RowCounts, whole: Table, observed: int) -> RowCounts:
    """Rows of the future were read, and are set aside rather than dropped."""
    future = len(whole) - observed
    if whole.rows is not None:
        future = int(np.count_nonzero(whole.rows[observed:] >= 0))
    if not future:
        return counts
    note = f"Took the last {counted(future, 'row')}, with no response, as the future."
    return replace(
        counts,
        read=counts.read + future,
        excluded=counts.excluded + future,
        notes=[*counts.notes, note],
    )


def _set_aside_hopeless(
    models: dict[Candidate, ModelResult],
    forecasts: dict[Candidate, HeldOut],
    origins: Origins,
    series: Series,
) -> list[Diagnostic]:
    """Models share their targets, so one that mostly fails loses its forecasts, and says why."""
    has_target = origins.targets(slice(None), origins.horizon) >= 0
    if not has_target.any():
        raise DataError("no_rows", "Every step to forecast is a hole.", "lower --min-train.")
    failed = {
        candidate: np.flatnonzero(~np.isfinite(held.predictive.location[:, -1]) & has_target)
        for candidate, held in forecasts.items()
    }
    total = has_target.sum()
    is_any_usable = any(2 * len(which) <= total for which in failed.values())
    notes = []
    for candidate, which in failed.items():
        if not len(which):
            continue
        reason = forecasts[candidate].failures.get(int(which[0]), _UNSEEN).reason
        if len(which) == total or (2 * len(which) > total and is_any_usable):
            failure = NotEstimable(f"at {counted(len(which), 'origin')}, {reason}")
            models[candidate] = replace(models[candidate], failure=failure)
            del forecasts[candidate]
        else:
            first = [series.label(step - 1) for step in origins.seen[which[:5]].tolist()]
            notes.append(diagnostics.failed_origins(candidate.label, len(which), first, reason))
    if not forecasts:
        raise none_estimable(list(models.values()))
    return notes
