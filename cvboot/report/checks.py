"""Judge a result by --check. Checks read its JSON form, so a baseline is read the same way."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cvboot.errors import UsageError
from cvboot.formula.evaluate import Value, numeric
from cvboot.formula.syntax import Node, name_argument, parse
from cvboot.models.families import FAMILIES, GAUSSIAN
from cvboot.phrases import quote, suggest
from cvboot.report.baseline import Baseline
from cvboot.report.conditions import (
    BASELINE,
    Direction,
    bounds_in,
    comparisons_in,
    is_of_baseline,
    is_value,
    parse_conditions,
    sides_of,
    values_in,
)
from cvboot.report.document import number
from cvboot.report.envelope import Document, dig
from cvboot.validation.metrics import METRICS, metrics_of

_ROW_COUNTS = ("rows_read", "rows_used", "rows_dropped", "rows_unscored", "rows_excluded")
# Where each value is: in the result, in its best model, or in a statistic.
_OF_RUNS = {name: ("data", name) for name in _ROW_COUNTS} | {"groups_absent": ("groups_absent",)}
_OF_COMPARISONS: dict[str, tuple[str, ...]] = {"nested": ("nested", "estimate")} | {
    f"test.{name}": ("test_data", name) for name in _ROW_COUNTS
}
_OF_COMPARISONS["drift_p"] = ("drift_p",)
_BENCHMARKS = ("last_value", "last_season")
_OF_COMPARISONS |= {
    f"{benchmark}.{metric.key}": (benchmark, "metrics", metric.key)
    for benchmark in _BENCHMARKS
    for metric in metrics_of(GAUSSIAN)
} | {f"{benchmark}.coverage": (benchmark, "coverage") for benchmark in _BENCHMARKS}
_ENDS = {name: ("ci", name) for name in ("lower", "upper")}
_OF_MODELS = {metric.key: ("metrics", metric.key) for metric in METRICS.values()} | {
    name: (name,) for name in ("coverage", "degree", "in_sample", "test", "se")
}
_OF_MODELS |= _ENDS | {
    f"test.{metric.key}": ("test_metrics", metric.key) for metric in METRICS.values()
}
_OF_MODELS |= {
    f"in_sample.{metric.key}": ("in_sample_metrics", metric.key)
    for metric in METRICS.values()
    if metric.is_reported_for(FAMILIES["binomial"])
}
_OF_STATISTICS = {name: (name,) for name in ("estimate", "se", "failed", "p_value")} | _ENDS

_MOST_FAILED_RESAMPLES = 0.05
_ALL_SCORED = parse("rows_unscored == 0")
_TEST_ROWS_KEPT = parse("test.rows_dropped / test.rows_read <= rows_dropped / rows_read + 0.1")
_ALL_GROUPS = parse("groups_absent == 0")


@dataclass(frozen=True)
class Checks:
    conditions: Sequence[Node]
    baseline: Baseline | None

    @classmethod
    def parse(cls, texts: Sequence[str], baseline: Baseline | None, is_bootstrap: bool) -> "Checks":
        names = [*_OF_RUNS] if is_bootstrap else [*_OF_MODELS, *_OF_COMPARISONS, *_OF_RUNS]
        calls = [*_OF_STATISTICS] if is_bootstrap else []
        conditions = parse_conditions(texts, names, calls, baseline is not None)
        return cls(conditions, baseline)

    def added_to(self, document: Document, worst_rows: list[Document] | None) -> Document:
        """With the outcomes; and with any `worst_rows`, if one fails or drift was tested."""
        outcomes = self.judge(document)
        has_failed = not all(outcome["passed"] for outcome in outcomes)
        if worst_rows is not None and (has_failed or "drift" in document):
            document = document | {"worst_rows": worst_rows}
        return document | {"checks": outcomes}

    def judge(self, document: Document) -> list[Document]:
        """The outcome of each check, then of any safeguard that the result trips."""
        earlier = None
        if self.baseline:
            wanted = [value for value in self._values if is_of_baseline(value)]
            names = {value.head.removeprefix(BASELINE) for value in wanted}
            # last_value.log_score and test.log_score depend on the same settings as log_score.
            names |= {name.rpartition(".")[2] for name in names}
            earlier = self.baseline.comparable_with(document, names)
        values = _Values(document, earlier)
        outcomes = [values.outcome(condition) for condition in self.conditions]
        safeguards = map(values.outcome, self._safeguards(document) if self.conditions else ())
        return outcomes + [outcome for outcome in safeguards if not outcome["passed"]]

    def judge_absent(self, count: int) -> list[Document]:
        """The failed check of a group that only the baseline has; none if the user allows it."""
        if self._is_bounded("groups_absent", 1):
            return []
        return [_Values({"groups_absent": count}, None).outcome(_ALL_GROUPS)]

    def _safeguards(self, document: Document) -> Iterator[Node]:
        """Conditions against lost data, each unless the user has set a bound of their own."""
        is_allowed = self._is_bounded("rows_unscored", 1) or (
            self._is_bounded("test.rows_unscored", 1)
            and document["data"]["rows_unscored"] == dig(document, "test_data", "rows_unscored")
        )
        if not is_allowed:
            yield _ALL_SCORED
        is_allowed = self._is_bounded("test.rows_dropped", 1)
        if "test_data" in document and not (is_allowed or self._is_bounded("test.rows_used", -1)):
            yield _TEST_ROWS_KEPT
        calls = [v for v in self._values if v.kind == "call" and not is_of_baseline(v)]
        checked = {_squeezed(name_argument(call)): name_argument(call) for call in calls}
        for name in checked.values():
            if _statistic(document, name) and not self._is_bounded("failed", 1, name):
                most = math.floor(_MOST_FAILED_RESAMPLES * document["resamples"])
                call = Node("call", "failed", (Node("text", name),))
                limit = Node("number", number=most)
                yield Node("operator", "<=", (call, limit), text=f'failed("{name}") <= {most}')

    @cached_property
    def _values(self) -> list[Node]:
        return [value for condition in self.conditions for value in values_in(condition)]

    def _is_bounded(self, name: str, direction: Direction, statistic: str | None = None) -> bool:
        bounds = (bound for condition in self.conditions for bound in bounds_in(condition))
        bounded = [value for value, side in bounds if value.head == name and side == direction]
        if statistic is None:
            return bool(bounded)
        return _squeezed(statistic) in (_squeezed(name_argument(call)) for call in bounded)


@dataclass(frozen=True)
class _Values:
    document: Document
    earlier: Document | None

    def outcome(self, condition: Node) -> Document:
        """A condition that reads a null value fails, whatever else it says."""
        has_all = all(math.isfinite(self._read(value)) for value in values_in(condition))
        holds = self._evaluate(condition) == 1
        first, *others = comparisons_in(condition)
        shown, limit = sides_of(first)
        # A range has two limits on one value, and the broken one says more.
        if not holds and self._evaluate(first) == 1:
            broken = (sides_of(each) for each in others if self._evaluate(each) == 0)
            limit = next((bound for value, bound in broken if value == shown), limit)
        return {
            "expression": condition.text,
            "value": number(self._evaluate(shown)),
            "limit": number(self._evaluate(limit)),
            "passed": has_all and holds,
        }

    def _evaluate(self, node: Node) -> float:
        def lookup(part: Node) -> Value | None:
            return np.asarray(self._read(part)) if is_value(part) else None

        return float(numeric(node, lookup))

    def _read(self, node: Node) -> float:
        name = node.head.removeprefix(BASELINE)
        document = self.earlier if is_of_baseline(node) else self.document
        if node.kind == "call":
            if not is_of_baseline(node):
                _require_statistic(self.document, name_argument(node))
            value = dig(_statistic(document, name_argument(node)), *_OF_STATISTICS[name])
        elif name in _OF_MODELS:
            value = dig(document, "models", dig(document, "best"), *_OF_MODELS[name])
        else:
            value = dig(document, *(_OF_RUNS | _OF_COMPARISONS)[name])
        if not isinstance(value, int | float):
            return math.nan
        # A row without a value of --by could have been any group's.
        ungrouped = dig(document, "data", "rows_ungrouped")
        if name in ("rows_read", "rows_dropped") and isinstance(ungrouped, int):
            value += ungrouped
        return float(value)


def _squeezed(name: str) -> str:
    return "".join(name.split())


def _statistic(document: Document | None, name: str) -> Any:
    listed = dig(document, "statistics")
    for statistic in listed if isinstance(listed, list) else []:
        if _squeezed(str(dig(statistic, "name"))) == _squeezed(name):
            return statistic
    return None


def _require_statistic(document: Document, name: str) -> None:
    """Under --by, a group may lack a category that others have. Its check then just fails."""
    if "by" not in document and _statistic(document, name) is None:
        names = [statistic["name"] for statistic in document["statistics"]]
        message = f"--check names the statistic {quote(name)}, which this run does not have."
        raise UsageError("unknown_name", message, suggest(name, names, "statistics"))
