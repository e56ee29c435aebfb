"""Tie the names in an expression to a table's columns, and give each meaning one form."""

import math
from dataclasses import replace

from cvboot import limits
from cvboot.data.table import Table
from cvboot.formula.syntax import Node, arguments, whole_number

FACTORS = ("factor", "as.factor", "C")
BASES = ("poly", "ns", "bs")
SCALERS = ("scale", "center")
FORMULA_FUNCTIONS = (*FACTORS, *BASES, *SCALERS, "lag")
_DEFAULTS = {"pi": math.pi, "T": 1.0, "F": 0.0}


def bound(node: Node, table: Table, lag: int = 0) -> Node:
    """The node with its names as in the header, I() removed, and lags moved onto the columns.

    So lag(log(y)) and log(lag(y)) become the same node.
    """
    if node.kind == "name":
        if node.head in _DEFAULTS and node.head not in table.names:
            return Node("number", number=_DEFAULTS[node.head], text=node.text)
        return replace(node, head=table.resolve(node.head), lag=lag)
    if node.is_call("I"):
        return replace(bound(arguments(node, "x")["x"], table, lag), text=node.text)
    if node.is_call("lag"):
        given = arguments(node, "x", "k")
        steps = whole_number(given["k"], "lag", 1, limits.SERIES_STEPS) if "k" in given else 1
        return replace(bound(given["x"], table, lag + steps), text=node.text)
    if node.is_call(*FACTORS):
        node = replace(node, head="factor", args=(arguments(node, "x")["x"],))
    return node.map(lambda operand: bound(operand, table, lag))


def lagged(node: Node, steps: int) -> Node:
    if node.kind == "name":
        return replace(node, lag=node.lag + steps)
    return node.map(lambda operand: lagged(operand, steps))


def is_learned(node: Node) -> bool:
    """Whether its values depend on which rows train."""
    return any(part.is_call(*BASES, *SCALERS) for part in node.walk())


def fixed_parts(node: Node) -> list[Node]:
    """The largest pieces of the node that read columns and learn nothing."""
    if not is_learned(node) and not node.is_operator("="):
        return [node] if node.columns() else []
    return [part for operand in node.operands for part in fixed_parts(operand)]
