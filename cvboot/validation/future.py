"""lfo: fit the past, forecast the future, move on one step."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from cvboot import diagnostics
from cvboot.arrays import Bools, Floats, Ints
from cvboot.data.order import Order, check_file_order
from cvboot.data.series import Series, in_time_order
from cvboot.data.table import Table
from cvboot.errors import DataError
from cvboot.formula.design import Design
from cvboot.formula.frame import gather
from cvboot.formula.learned import NotEstimable
from cvboot.formula.study import Study
from cvboot.formula.syntax import Node
from cvboot.models.ar_errors import fit_ar
from cvboot.models.curve import fit_curve
from cvboot.models.fitter import Fitter, attempt
from cvboot.models.predictive import Predictive
from cvboot.phrases import counted
from cvboot.settings import (
    Family,
    Fitting,
    Forecasting,
    Metric,
    Polynomial,
    Run,
    Scoring,
    Tails,
    refuse,
)
from cvboot.splits.origins import Origins, origins_at, place_origins
from cvboot.validation.forecasts import Forecasts, describe_ar, in_sample, last_value
from cvboot.validation.horizons import score_horizons
from cvboot.validation.procedure import Procedure
from cvboot.validation.ranking import none_estimable, paired, rank
from cvboot.validation.results import Comparison, Future, Model

_UNSEEN = "it needs a category not seen so far, or a value inside a hole"


@dataclass(frozen=True)
class _Candidate:
    model: Model
    # None where the model cannot be fitted even to the whole series.
    design: Design | None = None
    aliased: Sequence[str] = ()


@dataclass(frozen=True)
class LeaveFutureOut:
    formulas: Sequence[Node]
    polynomial: Polynomial
    plan: Forecasting
    scoring: Scoring
    run: Run

    @property
    def procedure(self) -> Procedure:
        metric = self.scoring.metric_for(Family.GAUSSIAN, Metric.LOG_SCORE)
        is_student, per_fold = self.scoring.predictive is Tails.T, self.scoring.per_fold
        return Procedure(Fitter(Fitting()), metric, is_student, self.run.refit, per_fold, per_fold)

    def __call__(self, table: Table) -> Comparison:
        order = Order(self.plan.time, by=self.run.by)
        series = in_time_order(table, order)
        reserved = [self.run.by]
        study = Study.of(self.formulas, series.table, self.polynomial, Family.GAUSSIAN, reserved)
        unordered = check_file_order(table, order, study.frame.plain_columns)
        study = study.simplified()
        candidates = list(self._candidates(study))
        models = [candidate.model for candidate in candidates]
        least = 5 * max(model.n_parameters for model in models) + _longest_lag(study)
        origins = place_origins(study.frame.rows, len(series.table), self.plan, least)
        forecasts = {
            at: Forecasts(each.design, each.model.ar or 0, origins, self.procedure)
            for at, each in enumerate(candidates)
            if each.design is not None
        }
        failures = _drop_hopeless(models, forecasts, origins, series)
        naive = Model("last value", f"{study.response.name} ~ lag({study.response.name})")
        y = study.response.values
        scored = score_horizons(
            [*models, naive],
            {**forecasts, len(models): last_value(*self._responses(study, origins))},
            y,
            origins,
            self.procedure.metric,
            self.plan.level,
            bool(self.scoring.predictions or self.run.plot),
        )
        ranking = rank(scored.models[:-1], scored.tally)
        aliased = [name for each in candidates for name in each.aliased]
        found = [*study.diagnostics, *unordered, *diagnostics.aliased(aliased)]
        found += [*series.diagnostics(_holes(study, origins)), *failures, *ranking.diagnostics]
        naive = paired(scored.models[-1], ranking.models[ranking.best], scored.tally)
        return Comparison(
            description=self._description(origins),
            rows=study.frame.counts(series.table, unscored=scored.unscored),
            response=study.response,
            file_rows=series.table.file_rows(study.frame.rows),
            family=Family.GAUSSIAN,
            metric=self.procedure.metric,
            models=ranking.models,
            best=ranking.best,
            simplest=ranking.simplest,
            diagnostics=found,
            fold_noun="origin",
            lists_folds=self.scoring.per_fold,
            future=Future(series, study.frame.rows, self.plan.level, naive),
        )

    def _candidates(self, study: Study) -> Iterator[_Candidate]:
        procedure, every_row = self.procedure, slice(0, len(study.frame))
        for formula in study.formulas:
            orders = self.plan.orders or [0 if formula.is_autoregressive else 1]
            refuse(
                procedure.is_student
                and (orders != [0] or (formula.is_autoregressive and self.plan.horizon > 1)),
                "--predictive t is exact only for least squares with known predictors.",
                "add --ar 0, and with a lagged response forecast one step.",
            )
            curve = fit_curve(study.design(formula), study.degrees, procedure.fitter)
            for at, (degree, fit) in enumerate(zip(study.degrees, curve.fits, strict=True)):
                design = curve.design.leading(curve.widths.get(at, 0))
                for order in orders:
                    label = study.label(formula, degree, *[f"AR({order})"] * (len(orders) > 1))
                    model = Model(label, formula.text, degree, order)
                    whole = (
                        fit
                        if isinstance(fit, NotEstimable)
                        else attempt(fit_ar, design, every_row, order, procedure.needs_noise)
                    )
                    if isinstance(whole, NotEstimable):
                        yield _Candidate(replace(model, reason=whole.reason))
                        continue
                    model = replace(
                        model,
                        in_sample=in_sample(whole, every_row, procedure),
                        fitted=describe_ar(whole),
                        n_parameters=design.width + order,
                    )
                    yield _Candidate(model, design, curve.aliased)

    def _responses(self, study: Study, origins: Origins) -> tuple[Floats, Origins]:
        """Every known response, also where a model lacks a predictor, and its origins."""
        node, table = study.formulas[0].response, study.table
        with suppress(DataError):
            frame = gather(table, [node])
            y = frame.values.get(node)
            if isinstance(y, np.ndarray) and len(frame) > len(study.frame):
                return y, origins_at(origins.seen, frame.rows, len(table), self.plan)
        return study.response.values, origins

    def _description(self, origins: Origins) -> str:
        ahead = f"{origins.horizon} step{'s' * (origins.horizon > 1)} ahead"
        window = f"rolling window of {origins.window:,}" if origins.window else "expanding window"
        return f"Leave-future-out, {ahead}, {window}, from step {origins.seen[0]:,}"


def _holes(study: Study, origins: Origins) -> Ints:
    """The steps without a usable row, but for the first few, which a lag uses up."""
    holes = np.flatnonzero(origins.row_at < 0)
    return holes[holes >= _longest_lag(study)]


def _longest_lag(study: Study) -> int:
    return max(
        c.lag for formula in study.formulas for node in formula.nodes for c in node.columns()
    )


def _drop_hopeless(
    models: list[Model], forecasts: dict[int, Forecasts], origins: Origins, series: Series
) -> list[diagnostics.Diagnostic]:
    """All models are scored on the same targets, so one that mostly fails is set aside."""
    has_target = origins.targets(slice(None), origins.horizon) >= 0
    if not has_target.any():
        raise DataError("no_rows", "Every step to forecast is a hole.", "lower --min-train.")
    failed = {at: _lacks(each.predictives[-1]) & has_target for at, each in forecasts.items()}
    shares = {at: lacking.sum() / has_target.sum() for at, lacking in failed.items()}
    least = min(shares.values(), default=1)
    found = []
    for at, share in shares.items():
        which = np.flatnonzero(failed[at])
        reason = forecasts[at].failures.get(int(which[0]), _UNSEEN) if share else ""
        if share == 1 or share > 0.5 >= least:
            models[at] = replace(models[at], reason=f"at {counted(len(which), 'origin')}, {reason}")
            del forecasts[at]
        elif share:
            first = [series.label(step - 1) for step in origins.seen[which[:5]]]
            found.append(diagnostics.failed_origins(models[at].label, len(which), first, reason))
    if not forecasts:
        raise none_estimable(models)
    return found


def _lacks(predictive: Predictive) -> Bools:
    return ~np.isfinite(predictive.location)
