"""What a picture of error against degree shows, on the terminal or in a file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from cvboot.report.words import METRIC_NAMES
from cvboot.settings import Metric
from cvboot.validation.results import Comparison, Model

_LOG_AXIS_RATIO = 30


@dataclass(frozen=True)
class DegreeCurves:
    # Models that differ only in degree, under the name of what they share.
    families: dict[str, list[Model]]
    metric_name: str
    is_log: bool
    has_test: bool


def degree_curves(result: Comparison) -> DegreeCurves | None:
    models = [model for model in result.models if model.has_estimate and model.degree is not None]
    if len({model.degree for model in models}) < 2:
        return None
    by_order = len({model.ar for model in models}) > 1
    families: dict[str, list[Model]] = {}
    for model in models:
        families.setdefault(model.formula + f", AR({model.ar})" * by_order, []).append(model)
    values = [value for m in models for value in (m.score.estimate, m.in_sample, m.test)]
    has_test = any(math.isfinite(m.test) and m.test != m.score.estimate for m in models)
    is_log = result.metric is not Metric.R2 and spans_decades(values)
    return DegreeCurves(families, METRIC_NAMES[result.metric], is_log, has_test)


def spans_decades(values: Sequence[float]) -> bool:
    finite = [value for value in values if math.isfinite(value)]
    return min(finite) > 0 and max(finite) > _LOG_AXIS_RATIO * min(finite)
