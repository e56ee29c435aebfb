"""diff(), and terms that are sums of the response's own past.

A model of diff(y) is a model of y with the offset lag(y). So differences are undone in the way that
any lag of the response is fed back, and forecasts, variances and scores are of levels.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from cvboot import limits
from cvboot.formula.syntax import Node, arguments, whole_number

_MOST_DIFFERENCES = 4

# The weight of the response at each lag.
LagWeights = dict[int, float]


def lagged(node: Node, steps: int) -> Node:
    if node.kind == "name":
        return replace(node, lag=node.lag + steps)
    return node.map(lambda operand: lagged(operand, steps))


def undifferenced(written: Node) -> tuple[Node, tuple[int, ...]]:
    """What lies inside any outermost calls of diff(), and the lag of each difference."""
    if not written.is_call("diff"):
        return written, ()
    given = arguments(written, "x", "lag", "differences")
    lag = whole_number(given["lag"], "lag", 1, limits.SERIES_STEPS) if "lag" in given else 1
    times = 1
    if "differences" in given:
        times = whole_number(given["differences"], "number of differences", 1, _MOST_DIFFERENCES)
    inner, lags = undifferenced(given["x"])
    return inner, (*lags, *[lag] * times)


def carried_part(level: Node, lags: Sequence[int], text: str) -> Node:
    """The past that differences take from a bound node: for lags 1 and 12, y₋₁ + y₋₁₂ - y₋₁₃."""
    weights = _polynomial(lags)
    return _weighted_sum(level, {lag: -weights[lag] for lag in weights if lag}, text)


def differenced(level: Node, lags: Sequence[int], text: str) -> Node:
    """The differences of a bound node, as a sum of its lags."""
    return _weighted_sum(level, _polynomial(lags), text)


def _polynomial(lags: Sequence[int]) -> LagWeights:
    """The coefficients of Π(1 - Bᵏ) over the lags k."""
    weights = {0: 1.0}
    for lag in lags:
        weights = _added([weights, {at + lag: -weight for at, weight in weights.items()}])
    return weights


def _added(parts: Sequence[LagWeights]) -> LagWeights:
    total: LagWeights = defaultdict(float)
    for part in parts:
        for lag, weight in part.items():
            total[lag] += weight
    return dict(sorted(total.items()))


def _weighted_sum(level: Node, weights: LagWeights, text: str) -> Node:
    def part(lag: int, weight: float) -> Node:
        node = lagged(level, lag)
        if abs(weight) != 1:
            return Node("operator", "*", (Node("number", number=weight), node), text=text)
        return node if weight == 1 else Node("operator", "-", (node,), text=text)

    parts = tuple(part(lag, weight) for lag, weight in weights.items() if weight)
    return (
        Node("operator", "+", parts, text=text) if len(parts) > 1 else replace(parts[0], text=text)
    )


def lag_weights(node: Node, response: Node) -> LagWeights | None:
    """The c of a node that is Σₖ cₖ lag(response, k); None for any other node."""
    columns = node.columns()
    lag = min(column.lag for column in columns) if columns else 0
    if lag and node == lagged(response, lag):
        return {lag: 1.0}
    if node.is_operator("+"):
        parts = [lag_weights(part, response) for part in node.args]
        return None if None in parts else _added([part for part in parts if part])
    inner, factor = _as_multiple(node)
    weights = lag_weights(inner, response) if inner else None
    return weights and {lag: factor * weight for lag, weight in weights.items()}


def _as_multiple(node: Node) -> tuple[Node | None, float]:
    if node.is_operator("-"):
        return node.args[0], -1.0
    if node.is_operator("*", "/"):
        left, right = node.args
        if right.kind == "number" and right.number:
            return left, right.number if node.head == "*" else 1 / right.number
        if left.kind == "number" and node.head == "*":
            return right, left.number
    return None, 1.0
