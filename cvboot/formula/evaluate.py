"""The one evaluator of expressions. It can reach only the functions listed here."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from cvboot.arrays import Floats
from cvboot.data.categories import Categories
from cvboot.errors import DataError, UsageError
from cvboot.formula.syntax import Node, arguments
from cvboot.phrases import as_name, quote, suggest

Value = Floats | Categories | str
# Gives the value of a node that the caller knows, such as a column, and otherwise None.
Lookup = Callable[[Node], Value | None]


def _truth(test: Callable[..., Any]) -> Callable[..., Floats]:
    """A test as 1 or 0, and NaN where an operand is: a missing value is not false."""
    return lambda *xs: np.where(reduce(np.logical_or, map(np.isnan, xs)), np.nan, test(*xs))


def _and(a: Floats, b: Floats) -> Floats:
    """As in R, one false side settles it, though the other is missing."""
    return np.where((a == 0) | (b == 0), 0.0, np.where(np.isnan(a) | np.isnan(b), np.nan, 1.0))


def _or(a: Floats, b: Floats) -> Floats:
    negated = _truth(np.logical_not)
    return negated(_and(negated(a), negated(b)))


def _log(x: Floats, base: Floats | None = None) -> Any:
    if base is None:
        return np.log(x)
    # The quotient alone puts log(1000, 10) just under 3, which a comparison or floor() would show.
    quotient = np.log(x) / np.log(base)
    whole = np.round(quotient)
    return np.where(np.power(base, whole) == x, whole, quotient)


def _ifelse(test: Floats, yes: Floats, no: Floats) -> Floats:
    return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))


_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": lambda *parts: reduce(np.add, parts),
    "-": np.negative,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "<": _truth(np.less),
    "<=": _truth(np.less_equal),
    ">": _truth(np.greater),
    ">=": _truth(np.greater_equal),
    "==": _truth(np.equal),
    "!=": _truth(np.not_equal),
    "&": _and,
    "|": _or,
    "!": _truth(np.logical_not),
}
_OF_ONE = ("log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos", "floor")
# Each function with its parameters, and how many of them must be given.
FUNCTIONS: dict[str, tuple[Callable[..., Any], tuple[str, ...], int]] = {
    "I": (np.positive, ("x",), 1),
    "log": (_log, ("x", "base"), 1),
    **{name: (getattr(np, name), ("x",), 1) for name in _OF_ONE},
    "pmin": (np.minimum, ("x", "y"), 2),
    "pmax": (np.maximum, ("x", "y"), 2),
    "ifelse": (_ifelse, ("test", "yes", "no"), 3),
}


def require_listed(node: Node, others: Collection[str]) -> None:
    """Refuse any call but to the common functions and the caller's `others`."""
    known = [*FUNCTIONS, *others]
    for part in node.walk():
        if part.kind == "call" and part.head not in known:
            message = f"The function {quote(part.head)} is not available here."
            raise UsageError(
                "unknown_function", message, suggest(part.head, known, "functions", 40)
            )


def evaluate(node: Node, lookup: Lookup) -> Value:
    known = lookup(node)
    if known is not None:
        return known
    if node.kind == "number":
        return np.asarray(node.number)
    if node.kind == "text":
        return node.head
    with np.errstate(all="ignore"):
        if node.is_call(*FUNCTIONS):
            function, names, required = FUNCTIONS[node.head]
            bound = arguments(node, *names, required=required)
            return np.asarray(function(*(numeric(bound[n], lookup) for n in names if n in bound)))
        if node.is_operator("==", "!="):
            return _equality(node, lookup)
        if node.is_operator("%in%") and node.args[1].is_call("c") and node.args[1].args:
            tests = (replace(node, head="==", args=(node.args[0], v)) for v in node.args[1].args)
            # As in R, a missing value is in no list.
            return np.nan_to_num(reduce(np.fmax, (_equality(test, lookup) for test in tests)))
        if node.is_operator(*_OPERATORS):
            return np.asarray(_OPERATORS[node.head](*(numeric(arg, lookup) for arg in node.args)))
    hint = (
        "to test for equality, write ==." if node.head == "=" else "use arithmetic and comparisons."
    )
    raise UsageError("syntax", f"{quote(node.text)} cannot be used here.", hint)


def numeric(node: Node, lookup: Lookup) -> Floats:
    return as_numbers(evaluate(node, lookup), node)


def as_numbers(value: Value, node: Node) -> Floats:
    if isinstance(value, Categories) and value.is_logical:
        return np.array([*(level == "TRUE" for level in value.levels), np.nan])[value.codes]
    if isinstance(value, str):
        message = f"{node.text} is text in quotes, where a number is needed."
        raise UsageError("syntax", message, "a column's name goes bare or between backticks.")
    if isinstance(value, Categories):
        example = quote(value.levels[0]) if value.levels else "'a'"
        message = f"{quote(node.text)} holds text, such as {example}, where numbers are needed."
        written = as_name(node.text) if node.kind == "name" else node.text
        raise DataError("not_numeric", message, f"compare it, as in {written} == {example}.")
    return value


def _equality(node: Node, lookup: Lookup) -> Floats:
    sides = [(evaluate(arg, lookup), arg) for arg in node.args]
    (left, left_node), (right, right_node) = sorted(sides, key=lambda s: isinstance(s[0], str))
    if isinstance(left, Categories) and isinstance(right, str):
        pair = (_codes(left), np.asarray(level_code(left, right, left_node.text)))
    elif isinstance(left, Categories) and isinstance(right, Categories):
        both = _codes(left.joined(right))
        pair = (both[: len(left)], both[len(left) :])
    else:
        pair = (as_numbers(left, left_node), as_numbers(right, right_node))
    return np.asarray(_OPERATORS[node.head](*pair))


def level_code(column: Categories, level: str, name: str) -> int:
    """A level that no row has is far more often a typing slip than meant."""
    level = level.upper() if column.is_logical else level
    if level not in column.levels:
        message = f"{quote(name)} has no value {quote(level)}."
        raise DataError("unknown_level", message, suggest(level, column.levels, "values"))
    return column.levels.index(level)


def _codes(column: Categories) -> Floats:
    return np.where(column.codes < 0, np.nan, column.codes)
