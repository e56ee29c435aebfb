"""Lists of constants, as R writes them: c(1, 5), 1:12 and seq(0, 100, by=10)."""

import math

from cvboot import limits
from cvboot.data.categories import number_label
from cvboot.errors import UsageError
from cvboot.formula.evaluate import numeric
from cvboot.formula.syntax import Node, arguments
from cvboot.phrases import quote


def is_sequence(node: Node) -> bool:
    return node.is_call("c", "seq") or node.is_operator(":")


def constant(node: Node) -> float:
    if node.columns():
        message = f"{quote(node.text)} is a column, where a constant is needed."
        raise UsageError("syntax", message, "give a number, or text in quotes.")
    return float(numeric(node, lambda _: None))


def listed(node: Node) -> tuple[Node, ...]:
    """The items of a sequence. Any other node is a list of one."""
    if node.is_call("c"):
        return tuple(item for arg in node.args for item in listed(arg))
    if not is_sequence(node):
        return (node,)
    given = arguments(node, "from", "to", "by", required=2)
    first, last = constant(given["from"]), constant(given["to"])
    step = constant(given["by"]) if "by" in given else math.copysign(1, last - first)
    steps = (last - first) / step if step else math.nan
    if not 0 <= steps < limits.DESIGN_COLUMNS:
        message = f"{quote(node.text)} does not give 1 to {limits.DESIGN_COLUMNS:,} values."
        raise UsageError("limit", message, "check its ends and its step.")
    # To 15 digits, so that seq(0, 1, by=0.1) holds the 0.3 that a file does.
    values = (float(f"{first + at * step:.15g}") for at in range(math.floor(steps + 1e-10) + 1))
    return tuple(Node("number", number=value, text=number_label(value)) for value in values)
