"""--check: conditions on a result. They read its JSON form, so a baseline is read the same way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvboot.errors import UsageError
from cvboot.formula.evaluate import Value, numeric, require_listed
from cvboot.formula.syntax import COMPARISONS, Node, name_argument, parse
from cvboot.phrases import quote, suggest
from cvboot.report.baseline import Baseline, unusable
from cvboot.report.document import number
from cvboot.report.envelope import Document
from cvboot.settings import Metric, refuse

_PREFIX = "baseline."
_OF_ROWS = ("rows_read", "rows_used", "rows_dropped", "rows_unscored")
_OF_METRICS = tuple(metric.key for metric in Metric)
_OF_MODELS = (*_OF_METRICS, "coverage", "degree", "in_sample", "test", "nested")
_OF_STATISTICS = {"estimate": (), "se": (), "lower": ("ci",), "upper": ("ci",)}
_CALLS = (*_OF_STATISTICS, *(_PREFIX + name for name in _OF_STATISTICS))
_ALL_SCORED = parse("rows_unscored == 0")


@dataclass(frozen=True)
class Checks:
    conditions: Sequence[Node]
    baseline: Baseline | None

    def results(self, document: Document, group: str | None) -> list[Document]:
        earlier = self.baseline.for_group(group) if self.baseline else None
        if self.baseline and earlier and _response(earlier) != _response(document):
            why = f"its response is {_response(earlier)}, not {_response(document)}"
            raise unusable(self.baseline.path, why)
        values = _Values(document, earlier)
        conditions = list(self.conditions)
        if conditions and document["data"]["rows_unscored"]:
            # A check bounds the unscored rows if there could be too many of them for it.
            unbounded = _Values(
                document | {"data": document["data"] | {"rows_unscored": 1e300}}, earlier
            )
            if all(unbounded.holds(each) or not _reads_unscored(each) for each in conditions):
                conditions.append(_ALL_SCORED)
        return [
            {"expression": each.text, "value": values.shown(each), "passed": values.holds(each)}
            for each in conditions
        ]


def parse_checks(texts: Sequence[str], is_bootstrap: bool, has_baseline: bool) -> list[Node]:
    conditions = [_condition(text, is_bootstrap) for text in texts]
    used = any(v.head.startswith(_PREFIX) for each in conditions for v in _references(each))
    refuse(used and not has_baseline, "A --check uses the baseline.", "add --baseline FILE.")
    hint = 'add a check that uses it, such as --check "rmse < 1.1 * baseline.rmse".'
    refuse(has_baseline and not used, "--baseline has no effect alone.", hint)
    return conditions


def _condition(text: str, is_bootstrap: bool) -> Node:
    node = parse(text)
    require_listed(node, _CALLS if is_bootstrap else ())
    known = _OF_ROWS if is_bootstrap else (*_OF_MODELS, *_OF_ROWS)
    for value in _references(node):
        name = value.head.removeprefix(_PREFIX)
        if value.kind == "name" and name not in known:
            choices = [*known, *(f'{call}("x")' for call in _OF_STATISTICS if is_bootstrap)]
            message = f"--check has no value called {quote(value.head)}."
            raise UsageError("unknown_name", message, suggest(name, choices, "values", 20))
    example = 'se("x") < 0.1' if is_bootstrap else "rmse < 4.5"
    for part in _comparisons(node):
        is_real = any(not value.head.startswith(_PREFIX) for value in _references(part))
        message = f"--check {quote(text)} does not compare a value of the result."
        refuse(
            not (part.is_operator(*COMPARISONS) and is_real), message, f"write it like '{example}'."
        )
    # A dry run finds what else is wrong before any work is done.
    numeric(node, lambda part: np.ones(()) if _is_reference(part) else None)
    return node


def _is_reference(node: Node) -> bool:
    return node.kind == "name" or node.is_call(*_CALLS)


def _references(node: Node) -> list[Node]:
    if _is_reference(node):
        return [node]
    return [found for operand in node.operands for found in _references(operand)]


def _reads_unscored(node: Node) -> bool:
    return any(value.head == "rows_unscored" for value in _references(node))


def _comparisons(node: Node) -> list[Node]:
    if not node.is_operator("&", "|", "!"):
        return [node]
    return [found for operand in node.args for found in _comparisons(operand)]


def _response(document: Document) -> str:
    return "".join(str(_dig(document, "response", "name")).split())


@dataclass(frozen=True)
class _Values:
    document: Document
    earlier: Document | None

    def holds(self, condition: Node) -> bool:
        has_all = all(math.isfinite(self._of(value)) for value in _references(condition))
        return has_all and bool(numeric(condition, self._lookup) == 1)

    def shown(self, condition: Node) -> float | None:
        """The side of the first comparison that comes from this result."""
        sides = _comparisons(condition)[0].args
        own = (s for s in sides if any(not v.head.startswith(_PREFIX) for v in _references(s)))
        return number(float(numeric(next(own), self._lookup)))

    def _lookup(self, node: Node) -> Value | None:
        return np.asarray(self._of(node)) if _is_reference(node) else None

    def _of(self, node: Node) -> float:
        name = node.head.removeprefix(_PREFIX)
        document = self.document if name == node.head else self.earlier
        if node.kind == "call":
            statistic = _statistic(document, name_argument(node), must_exist=name == node.head)
            value = _dig(statistic, *_OF_STATISTICS[name], name)
        elif name in _OF_ROWS:
            value, ungrouped = (
                _dig(document, "data", name),
                _dig(document, "data", "rows_ungrouped"),
            )
            # A row without a value of --by could have been any group's.
            if name in ("rows_read", "rows_dropped") and type(value) is type(ungrouped) is int:
                value += ungrouped
        elif name == "nested":
            value = _dig(document, "nested", "estimate")
        else:
            best = _dig(document, "models", _dig(document, "best"))
            value = _dig(best, "metrics", name) if name in _OF_METRICS else _dig(best, name)
        return float(value) if isinstance(value, int | float) else math.nan


def _statistic(document: Document | None, name: str, must_exist: bool) -> Any:
    listed = _dig(document, "statistics")
    by_name = {str(_dig(each, "name")): each for each in listed} if isinstance(listed, list) else {}
    for own, statistic in by_name.items():
        if "".join(own.split()) == "".join(name.split()):
            return statistic
    # Under --by, a group may lack a category that others have. Its check then fails.
    if must_exist and _dig(document, "by") is None:
        message = f"--check names the statistic {quote(name)}, which this run does not have."
        raise UsageError("unknown_name", message, suggest(name, by_name, "statistics"))
    return None


def _dig(value: Any, *keys: Any) -> Any:
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value
