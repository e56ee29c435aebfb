"""A result as plain data for JSON. docs/result.schema.json describes it."""

import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.bootstrap.results import Interval, Resampled, Statistic
from cvboot.data.counts import RowCounts
from cvboot.diagnostics import Diagnostic
from cvboot.report.envelope import Document
from cvboot.validation.results import Comparison, Fitted, FoldScores, Model, Score

Result = Comparison | Resampled


def of_result(
    result: Result, more_diagnostics: Iterable[Diagnostic], lists_folds: bool
) -> Document:
    if isinstance(result, Comparison):
        own = _comparison(result, lists_folds and result.lists_folds)
    else:
        own = _resampled(result)
    response = result.response
    return {
        "description": result.description,
        "response": response and {"name": response.name, "success": response.success},
        "data": _rows(result.rows),
        **_reading(result.rows),
        **own,
        "warnings": [vars(diagnostic) for diagnostic in (*more_diagnostics, *result.diagnostics)],
    }


def number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _numbers(values: Floats) -> list[float | None]:
    return list(np.where(np.isfinite(values), values, np.array(None)).tolist())


def _fields(source: object, *names: str) -> Document:
    return {name: number(getattr(source, name)) for name in names}


def _rows(rows: RowCounts) -> Document:
    return {f"rows_{name}": getattr(rows, name) for name in ("read", "used", "dropped", "unscored")}


def _reading(rows: RowCounts) -> Document:
    dropped = [vars(each) for each in rows.missing]
    return {"dropped": dropped, "rows_without_lag": rows.without_lag, "notes": list(rows.notes)}


def _comparison(result: Comparison, lists_folds: bool) -> Document:
    document: Document = {
        "family": result.family,
        "metric": result.metric,
        "best": result.best,
        "simplest": result.simplest,
        "models": [_model(model, result, lists_folds) for model in result.models],
    }
    if result.test_rows:
        document["test_data"] = _rows(result.test_rows)
        document |= {f"test_{name}": value for name, value in _reading(result.test_rows).items()}
    if result.nested:
        document["nested"] = _score(result.nested.score) | {"wins": result.nested.wins}
    if result.future:
        naive = result.future.last_value
        document["level"] = result.future.level
        document["last_value"] = _score(naive.score) | _forecasts(naive) | _difference(naive)
    return document


def _score(score: Score) -> Document:
    metrics = dict.fromkeys(("mse", "rmse", "mae", "r2", "log_score"))
    metrics |= {metric.key: number(value) for metric, value in score.metrics.items()}
    summary = _fields(score, "estimate", "se", "pooled")
    return summary | {"n_scored": score.n_scored, "metrics": metrics}


def _difference(model: Model) -> Document:
    return {"difference": _fields(model.difference, "estimate", "se")}


def _forecasts(model: Model) -> Document:
    horizons = [
        {"horizon": step.horizon} | _fields(step, "estimate", "se", "coverage")
        for step in model.horizons
    ]
    return {"coverage": number(model.coverage), "horizons": horizons}


def _model(model: Model, result: Comparison, lists_folds: bool) -> Document:
    document: Document = {"label": model.label, "formula": model.formula, "degree": model.degree}
    document |= _score(model.score) | _fields(model, "in_sample", "test") | _difference(model)
    document |= {"reason": model.reason, "n_parameters": model.n_parameters} | _fitted(model.fitted)
    if model.chosen is not None:
        document["times_chosen"] = model.chosen
    if result.future:
        document |= {"ar": model.ar} | _forecasts(model)
    listed = model.folds if lists_folds else ()
    return document | {"folds": [fold for scores in listed for fold in _folds(scores)]}


def _fitted(fitted: Fitted) -> Document:
    parameters: Mapping[str, float | None] = {k: number(v) for k, v in fitted.parameters.items()}
    present = {"parameters": parameters or None, "terms": fitted.terms, "alpha": fitted.alpha}
    return {name: value for name, value in present.items() if value is not None}


def _folds(scores: FoldScores) -> Iterator[Document]:
    round = scores.round
    columns = (round.n_train.tolist(), round.n_test.tolist())
    values = (_numbers(scores.train_score), _numbers(scores.score))
    rows = zip(_fold_names(round.labels), *columns, *values, strict=True)
    for at, (name, n_train, n_test, train_score, score) in enumerate(rows):
        fold = {"repeat": round.repeat, "fold": name, "n_train": n_train, "n_test": n_test}
        fold["train_score"], fold["score"] = train_score, score
        yield fold | _fitted(scores.fitted[at]) if at in scores.fitted else fold


def _fold_names(labels: Ints | Iterable[str]) -> list[int] | list[str]:
    """Numbers where a fold column holds plain whole ones."""
    if isinstance(labels, np.ndarray):
        return list(labels.tolist())
    if all(label.isdecimal() and len(label) < 16 and str(int(label)) == label for label in labels):
        return [int(label) for label in labels]
    return list(labels)


def _resampled(result: Resampled) -> Document:
    return {
        "formula": result.formula,
        "method": result.method,
        "resamples": result.resamples,
        "block_length": result.block_length,
        "statistics": [_statistic(each, result.level) for each in result.statistics],
    }


def _statistic(statistic: Statistic, level: float) -> Document:
    def ends(interval: Interval) -> Document:
        return _fields(interval, "lower", "upper")

    return {
        "name": statistic.name,
        **_fields(statistic, "estimate", "se", "se_error", "bias", "classical_se"),
        "failed": statistic.failed,
        "ci": {"method": statistic.interval.method, "level": level} | ends(statistic.interval),
        "percentile": ends(statistic.percentile),
        **({"prediction": ends(statistic.prediction)} if statistic.prediction else {}),
    }
