"""The functions that give categories from a row's own values."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from cvboot.arrays import Floats
from cvboot.data.categories import Categories, is_missing, number_label
from cvboot.errors import UsageError
from cvboot.formula.calendar_terms import AS_NUMBER, DATE_FUNCTIONS, LOCAL, date_values
from cvboot.formula.evaluate import Lookup, Value, evaluate, level_code, numeric
from cvboot.formula.sequences import constant, listed
from cvboot.formula.syntax import Node, arguments
from cvboot.formula.variables import WITH_GAPS
from cvboot.phrases import quote


def derived(node: Node, lookup: Lookup) -> Value | None:
    """The value of a bound call of one of these functions, and None for any other node."""
    # The time of a point that a user gives is on the local clock already.
    if node.is_call(WITH_GAPS, LOCAL):
        return evaluate(node.args[0], lookup)
    if node.is_call(*DATE_FUNCTIONS, AS_NUMBER):
        return date_values(node, lookup)
    return _FUNCTIONS[node.head](node, lookup) if node.is_call(*_FUNCTIONS) else None


def as_categories(value: Value) -> Categories:
    if isinstance(value, Categories):
        return value
    if isinstance(value, str):
        message = f"{quote(value)} is text in quotes, where a column is needed."
        raise UsageError("syntax", message, "a column's name goes bare or between backticks.")
    return Categories.from_numbers(np.atleast_1d(np.asarray(value, float)))


def _factor(call: Node, lookup: Lookup) -> Categories:
    return as_categories(evaluate(call.args[0], lookup))


def _label(node: Node) -> str:
    if node.kind == "text":
        return node.head
    return (
        node.text.upper()
        if node.text.upper() in ("TRUE", "FALSE")
        else number_label(constant(node))
    )


def _in_order(call: Node, lookup: Lookup) -> Categories:
    """factor(x, levels=...). As in R, a value that is not listed is missing."""
    column, levels = _factor(call, lookup), list(dict.fromkeys(map(_label, listed(call.args[1]))))
    if not set(column.levels) <= set(levels):
        # A listed level that no row has, beside one that is not listed, is a typing slip.
        for level in levels:
            level_code(column, level, call.args[0].text)
    return column.with_levels(levels)


def _relevel(call: Node, lookup: Lookup) -> Categories:
    column, ref = _factor(call, lookup), call.args[1]
    label = _label(ref)
    if ref.kind == "number" and label.isdecimal() and 1 <= int(label) <= len(column.levels):
        # R takes a bare number for a position, where many mean the value.
        by_position = column.levels[int(label) - 1]
        if label != by_position and label in column.levels:
            message = f"In {quote(call.text)}, {label} could be a value or a position."
            raise UsageError("syntax", message, f"put the value in quotes: ref='{label}'.")
        label = by_position
    first = column.levels[level_code(column, label, call.args[0].text)]
    return column.with_levels([first, *(level for level in column.levels if level != first)])


def _add_na(call: Node, lookup: Lookup) -> Categories:
    column = _factor(call, lookup)
    codes = np.where(column.codes < 0, len(column.levels), column.codes)
    return Categories(codes, [*column.levels, "<NA>" if "NA" in column.levels else "NA"])


def _is_na(call: Node, lookup: Lookup) -> Categories:
    value = evaluate(arguments(call, "x")["x"], lookup)
    gaps = is_missing(as_categories(value) if isinstance(value, str) else value)
    return Categories.from_truths(np.atleast_1d(gaps) * 1.0)


def _cut(call: Node, lookup: Lookup) -> Categories:
    """Intervals closed on the right, unless right=FALSE. A value outside them all is missing."""
    given = arguments(call, "x", "breaks", "labels", "include.lowest", "right", required=2)
    x, breaks = numeric(given["x"], lookup), np.unique([*map(constant, listed(given["breaks"]))])
    if len(breaks) < 2:
        message = f"{quote(call.text)} would take its breaks from held-out rows too."
        raise UsageError("syntax", message, "list them, as in cut(x, c(0, 18, 65, Inf)).")
    is_right = "right" not in given or bool(constant(given["right"]))
    is_closed = "include.lowest" in given and bool(constant(given["include.lowest"]))
    codes = np.searchsorted(breaks, np.atleast_1d(x), "left" if is_right else "right") - 1
    if is_closed:
        codes[x == breaks[0]], codes[x == breaks[-1]] = 0, len(breaks) - 2
    levels = _interval_labels(breaks, is_right, is_closed)
    if "labels" in given:
        levels = list(dict.fromkeys(map(_label, listed(given["labels"]))))
    if len(levels) != len(breaks) - 1:
        message = f"{quote(call.text)} has {len(breaks) - 1} intervals."
        raise UsageError("syntax", message, "give each a label of its own, or give none.")
    return Categories(np.where(codes < len(levels), codes, -1), levels)


def _interval_labels(breaks: Floats, is_right: bool, is_closed: bool) -> list[str]:
    ends = [number_label(each).replace("inf", "Inf") for each in breaks.tolist()]
    opening, closing = "(]" if is_right else "[)"
    labels = [f"{opening}{low},{high}{closing}" for low, high in pairwise(ends)]
    if is_closed:
        at = 0 if is_right else -1
        labels[at] = f"[{labels[at][1:-1]}]"
    return labels


_FUNCTIONS: dict[str, Callable[[Node, Lookup], Categories]] = {
    "factor": _factor,
    "levels": _in_order,
    "relevel": _relevel,
    "addNA": _add_na,
    "is.na": _is_na,
    "cut": _cut,
}
