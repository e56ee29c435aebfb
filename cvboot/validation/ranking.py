"""Compare models that were scored on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cvboot import diagnostics
from cvboot.errors import DataError
from cvboot.settings import Metric
from cvboot.validation.results import Difference, Model
from cvboot.validation.tally import Tally

_WHY_UNDEFINED = {
    Metric.LOG_SCORE: "a training set is fitted exactly, so the log score is undefined",
    Metric.R2: "the held-out responses are all equal, so R² is undefined",
}


@dataclass(frozen=True)
class Ranking:
    models: list[Model]
    best: int
    simplest: int
    diagnostics: list[diagnostics.Diagnostic]


def badness(metric: Metric, estimate: float) -> float:
    return -estimate if metric is Metric.R2 else estimate


def rank(models: Sequence[Model], tally: Tally) -> Ranking:
    why = _WHY_UNDEFINED.get(tally.metric, "its predictions are not finite")
    models = [m if m.has_estimate or m.reason else replace(m, reason=why) for m in models]
    scored = [at for at, model in enumerate(models) if model.has_estimate]
    if not scored:
        raise none_estimable(models)
    best = min(scored, key=lambda at: badness(tally.metric, models[at].score.estimate))
    models = [paired(model, models[best], tally) for model in models]
    near = [at for at in scored if models[at].difference.estimate <= models[at].difference.se]
    simplest = min(
        [best, *near], key=lambda at: (models[at].n_parameters, models[at].difference.estimate)
    )
    found = [
        diagnostics.not_estimable(model.label, model.reason) for model in models if model.reason
    ]
    return Ranking(models, best, simplest, found)


def paired(model: Model, best: Model, tally: Tally) -> Model:
    """The model with its gap to the best, positive where it is worse."""
    if not model.has_estimate:
        return model
    if model is best:
        return replace(model, difference=Difference(0.0, 0.0))
    gap = badness(tally.metric, model.score.estimate - best.score.estimate)
    se = tally.standard_error(model.score.influence - best.score.influence)
    return replace(model, difference=Difference(gap, se))


def none_estimable(models: Sequence[Model]) -> DataError:
    subject = "The model cannot" if len(models) == 1 else "No model can"
    example = "" if len(models) == 1 else f"for {models[0].label}, "
    hint = "use a simpler model, or more rows."
    if models[0].reason in _WHY_UNDEFINED.values():
        hint = "choose another --metric, such as mse."
    return DataError("not_estimable", f"{subject} be estimated: {example}{models[0].reason}.", hint)
