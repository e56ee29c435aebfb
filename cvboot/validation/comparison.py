"""Compare models that were scored on the same rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cvboot import diagnostics
from cvboot.diagnostics import Diagnostic
from cvboot.errors import DataError, NotEstimable
from cvboot.validation.accumulator import LossAccumulator
from cvboot.validation.metrics import Metric
from cvboot.validation.results import ModelResult


@dataclass(frozen=True)
class Ranking:
    models: list[ModelResult]
    best: int
    # The one with the fewest parameters among those within one SE of the best.
    simplest: int
    diagnostics: list[Diagnostic]


def rank(models: Sequence[ModelResult], accumulator: LossAccumulator) -> Ranking:
    """Find the best model, and give each its gap to it. Raises if none has an estimate."""
    metric = accumulator.metric
    models = [
        m if m.has_estimate or m.failure else replace(m, failure=_why_undefined(m, metric))
        for m in models
    ]
    scored = [at for at, model in enumerate(models) if model.has_estimate]
    if not scored:
        raise none_estimable(models)
    best = min(scored, key=lambda at: float(metric.as_loss(models[at].score.estimate)))
    models = [with_gap(model, models[best], accumulator) for model in models]
    near = [at for at in scored if models[at].difference.estimate <= models[at].difference.se]
    simplest = min(
        [best, *near], key=lambda at: (models[at].n_parameters, models[at].difference.estimate)
    )
    failed = [diagnostics.not_estimable(m.label, m.failure.reason) for m in models if m.failure]
    return Ranking(models, best, simplest, failed)


def _why_undefined(model: ModelResult, metric: Metric) -> NotEstimable:
    if metric.undefined_because and not any(map(math.isinf, model.score.metrics.values())):
        return NotEstimable(metric.undefined_because, "choose another --metric, such as mse.")
    return NotEstimable("its predictions are not finite", "look for a row far from all others.")


def with_gap(model: ModelResult, best: ModelResult, accumulator: LossAccumulator) -> ModelResult:
    """The model with its paired gap to the best, positive where it is worse."""
    if not model.has_estimate:
        return model
    return replace(model, difference=accumulator.difference(model.score, best.score))


def none_estimable(models: Sequence[ModelResult]) -> DataError:
    first = models[0]
    assert first.failure is not None
    if len(models) == 1:
        return first.failure
    message = f"No model can be estimated: for {first.label}, {first.failure.reason}."
    return DataError("not_estimable", message, first.failure.hint)
