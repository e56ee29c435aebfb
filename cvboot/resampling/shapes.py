"""What kind of function a --stat is of its summaries and coefficients, read from its syntax."""

import math

from cvboot.formula.syntax import Node

MOMENTS = ("mean", "sum", "var", "sd", "cov", "cor")
_SMOOTH_FUNCTIONS = ("I", "log", "log2", "log10", "log1p", "exp", "sqrt", "sin", "cos")


def is_smooth(node: Node, *leaves: str) -> bool:
    """Whether it is a function without steps or corners, of calls to these `leaves` alone."""
    if node.is_call(*leaves) or _is_constant(node):
        return True
    keeps = node.is_call(*_SMOOTH_FUNCTIONS) or node.is_operator("+", "-", "*", "/", "^", "=")
    return keeps and all(is_smooth(operand, *leaves) for operand in node.operands)


def is_linear(node: Node, *leaves: str) -> bool:
    if node.is_call(*leaves) or _is_constant(node):
        return True
    varying = [operand for operand in node.operands if not _is_constant(operand)]
    keeps = (
        node.is_operator("+", "-")
        or (node.is_operator("*") and len(varying) == 1)
        or (node.is_operator("/") and _is_constant(node.args[1]))
    )
    return keeps and all(is_linear(operand, *leaves) for operand in varying)


def is_effect(node: Node) -> bool:
    """Whether it is a coefficient, an association, a difference or a log ratio."""
    is_difference = node.is_operator("+") and any(part.is_operator("-") for part in node.args)
    is_log_ratio = node.is_call("log") and node.args[0].is_operator("/")
    return is_difference or is_log_ratio or node.is_call("coef", "cor", "cov")


def value_range(node: Node) -> tuple[float, float]:
    """Bounds that it cannot pass, whatever the data."""
    if node.is_call("cor"):
        return -1.0, 1.0
    if node.is_operator("^") and node.args[1].number == 2:
        return 0.0, max(map(abs, value_range(node.args[0]))) ** 2
    is_product = node.is_operator("+", "*", "/") and all(value_range(a)[0] >= 0 for a in node.args)
    if is_product or node.is_call("var", "sd", "exp", "sqrt") or node.number > 0:
        return 0.0, math.inf
    return -math.inf, math.inf


def _is_constant(node: Node) -> bool:
    return not any(part.kind == "name" or part.is_call("coef") for part in node.walk())
