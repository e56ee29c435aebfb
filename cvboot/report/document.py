"""What an analysis found, as plain data for JSON. docs/result.schema.json describes it."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cvboot.arrays import Floats, Ints, Times
from cvboot.data.counts import RowCounts
from cvboot.data.dates import are_instants, in_coarsest_unit
from cvboot.data.source import ColumnSource
from cvboot.diagnostics import Diagnostic
from cvboot.models.fit import FitSummary
from cvboot.report.envelope import Document
from cvboot.resampling.results import BootstrapResult, Interval, Statistic
from cvboot.validation.intervals import Interval as ScoreInterval
from cvboot.validation.metrics import metrics_of
from cvboot.validation.results import (
    CVResult,
    Drift,
    FoldScores,
    ModelResult,
    Score,
    SeriesResult,
    Shift,
)

Findings = CVResult | BootstrapResult


def describe(findings: Findings, more_diagnostics: Iterable[Diagnostic]) -> Document:
    """All but the folds, which can be millions; `with_folds` adds those."""
    response, notes = findings.response, (*more_diagnostics, *findings.diagnostics)
    return {
        "description": findings.description,
        "response": None
        if response is None
        else {"name": response.name, "success": response.success},
        "family": findings.family.name,
        "data": _rows(findings.rows),
        **_reading(findings.rows),
        **(_comparison(findings) if isinstance(findings, CVResult) else _bootstrap(findings)),
        "warnings": [{"code": note.code, "message": note.message} for note in notes],
    }


def with_folds(document: Document, findings: Findings) -> Document:
    """Fill in each model's list of folds, where the run lists them."""
    if isinstance(findings, CVResult) and findings.lists_folds:
        for described, model in zip(document["models"], findings.models, strict=True):
            described["folds"] = [fold for scores in model.folds for fold in _folds(scores)]
    return document


def number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _numbers(values: Floats) -> list[float | None]:
    return list(np.where(np.isfinite(values), values, np.array(None)).tolist())


def _fields(source: object, *names: str) -> Document:
    return {name: number(getattr(source, name)) for name in names}


def _rows(rows: RowCounts) -> Document:
    names = ("read", "used", "dropped", "unscored", "excluded")
    return {f"rows_{name}": getattr(rows, name) for name in names}


def _reading(rows: RowCounts) -> Document:
    dropped = [
        {"column": each.column, "markers": list(each.markers), "rows": each.rows}
        for each in rows.missing
    ]
    return {"dropped": dropped, "rows_without_lag": rows.without_lag, "notes": list(rows.notes)}


def _comparison(result: CVResult) -> Document:
    document: Document = {
        "metric": result.metric.name,
        "predictive": result.predictive.value,
        "best": result.best,
        "simplest": result.simplest,
        "models": [_model(model, result) for model in result.models],
    }
    if result.remarks:
        document["remarks"] = list(result.remarks)
    if result.new_rows:
        document["rows_predicted"] = int(np.isfinite(result.new_rows.mean).sum())
    if result.test_rows:
        document["test_data"] = _rows(result.test_rows)
        document |= {f"test_{name}": value for name, value in _reading(result.test_rows).items()}
    if result.drift:
        document |= {"drift_p": number(result.drift.p), "drift": _drift(result.drift)}
    if result.nested:
        document["nested"] = _score(result.nested.score, result) | {
            "wins": list(result.nested.wins)
        }
    if result.future:
        document |= _future(result.future, result)
    return document


def _future(future: SeriesResult, result: CVResult) -> Document:
    document: Document = {"level": future.level, "last_season": None}
    for name, naive in future.benchmarks.items():
        document[name] = _score(naive.score, result) | _forecasts(naive) | _difference(naive)
    ahead = future.forecast
    if isinstance(ahead, str):
        return document | {"forecast": None, "forecast_reason": ahead}
    rows = zip(
        _times(ahead.times), *map(_numbers, (ahead.mean, ahead.lower, ahead.upper)), strict=True
    )
    steps = [
        {"horizon": horizon, "time": time, "mean": mean, "lower": lower, "upper": upper}
        for horizon, (time, mean, lower, upper) in enumerate(rows, 1)
    ]
    return document | {"forecast": steps, "forecast_reason": None}


def _times(times: Times) -> list[str | float | None]:
    """Numbers, or dates in ISO 8601; null where a step has no time."""
    short = in_coarsest_unit(times)
    values = short.astype(str) if are_instants(times) else short
    return list(np.where(np.isnan(times), np.array(None), values.astype(object)).tolist())


def _drift(drift: Drift) -> Document:
    def values(shift: Shift) -> Document:
        return _fields(shift, "data", "test", "p")

    return _fields(drift, "errors_p", "coefficients_p") | {
        "level": drift.level and values(drift.level),
        "spread": drift.spread and values(drift.spread),
        "coefficients": [{"name": each.name} | values(each) for each in drift.coefficients],
        "reason": drift.reason,
    }


def worst_rows(findings: Findings) -> list[Document] | None:
    """Without their lines, which `add_lines` finds for the results that list them."""
    if not isinstance(findings, CVResult):
        return None
    return [
        {"file": "test" if findings.drift else "data", "row": each.row, "line": None}
        | _fields(each, "observed", "predicted")
        for each in findings.worst_rows
    ]


def add_lines(documents: Sequence[Document], sources: Sequence[ColumnSource]) -> None:
    """Of the worst rows. That reads a file again, so it is done once for all groups."""
    listed = [row for document in documents for row in document.get("worst_rows", ())]
    for file, source in zip(("data", "test"), sources, strict=False):
        own = [row for row in listed if row["file"] == file]
        for row, line in zip(own, source.lines([row["row"] - 1 for row in own]), strict=True):
            row["line"] = line


def _score(score: Score, result: CVResult) -> Document:
    metrics = {
        each.key: number(score.metrics.get(each, math.nan)) for each in metrics_of(result.family)
    }
    return _fields(score, "estimate", "se", "pooled") | {
        "ci": _ci(score.ci),
        "n_scored": score.n_scored,
        "metrics": metrics,
    }


def _ci(interval: ScoreInterval) -> Document:
    return _fields(interval, "level", "lower", "upper")


def _difference(model: ModelResult) -> Document:
    return {
        "difference": _fields(model.difference, "estimate", "se") | {"ci": _ci(model.difference.ci)}
    }


def _forecasts(model: ModelResult) -> Document:
    horizons = [
        {"horizon": step.horizon}
        | _fields(step, "estimate", "se", "coverage")
        | {"ci": _ci(step.ci)}
        for step in model.horizons
    ]
    return {"coverage": number(model.coverage), "horizons": horizons}


def _model(model: ModelResult, result: CVResult) -> Document:
    document: Document = {"label": model.label, "formula": model.formula, "degree": model.degree}
    document["penalty"] = model.penalty and str(model.penalty)
    document |= (
        _score(model.score, result) | _fields(model, "in_sample", "test") | _difference(model)
    )
    document["reason"] = model.failure.reason if model.failure else None
    document |= {"n_parameters": model.n_parameters} | _summary(model.summary)
    if model.in_sample_metrics:
        document["in_sample_metrics"] = {
            metric.key: number(value) for metric, value in model.in_sample_metrics.items()
        }
    if model.test_metrics:
        document["test_metrics"] = {
            metric.key: number(value) for metric, value in model.test_metrics.items()
        }
    if model.summary.fixed_effects:
        document["fixed_effects"] = dict(model.summary.fixed_effects)
    if model.times_chosen is not None:
        document["times_chosen"] = dict(model.times_chosen)
    if result.future:
        document |= {"ar": model.ar} | _forecasts(model)
    return document | {"folds": []}


def _summary(summary: FitSummary) -> Document:
    parameters = {name: number(value) for name, value in summary.parameters.items()}
    terms = None if summary.terms is None else list(summary.terms)
    present = {"parameters": parameters or None, "terms": terms, "alpha": summary.alpha}
    return {name: value for name, value in present.items() if value is not None}


def _folds(folds: FoldScores) -> Iterator[Document]:
    repeat = folds.repeat
    sizes = (repeat.n_train.tolist(), repeat.n_test.tolist())
    rows = zip(
        _fold_names(repeat.labels),
        *sizes,
        _numbers(folds.train_scores),
        _numbers(folds.scores),
        strict=True,
    )
    for at, (name, n_train, n_test, train_score, score) in enumerate(rows):
        fold = {"repeat": repeat.number, "fold": name, "n_train": n_train, "n_test": n_test}
        fold["train_score"], fold["score"] = train_score, score
        yield fold | _summary(folds.summaries[at]) if at in folds.summaries else fold


def _fold_names(labels: Ints | Iterable[str]) -> list[int] | list[str]:
    """Numbers where a fold column holds plain whole ones."""
    if isinstance(labels, np.ndarray):
        return list(labels.tolist())
    if all(label.isdecimal() and len(label) < 16 and str(int(label)) == label for label in labels):
        return [int(label) for label in labels]
    return list(labels)


def _bootstrap(result: BootstrapResult) -> Document:
    return {
        "formula": result.formula,
        "method": result.method,
        "resamples": result.resamples,
        "block_length": result.block_length,
        "fixed_effects": dict(result.fixed_effects),
        "statistics": [_statistic(each, result.level) for each in result.statistics],
    }


def _statistic(statistic: Statistic, level: float) -> Document:
    def ends(interval: Interval) -> Document:
        return _fields(interval, "lower", "upper")

    document = {
        "name": statistic.name,
        **_fields(statistic, "estimate", "se", "se_error", "bias", "classical_se"),
        "failed": statistic.failed,
        "ci": {"method": statistic.interval.method.value, "level": level}
        | ends(statistic.interval),
        "p_value": number(statistic.p_value),
        "percentile": ends(statistic.percentile),
    }
    return (
        document | {"prediction": ends(statistic.prediction)} if statistic.prediction else document
    )
