"""Tie the names in an expression to a table's columns, and give each meaning one form."""

import math
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cvboot import limits
from cvboot.data.dates import as_days
from cvboot.data.table import Table
from cvboot.errors import DataError, UsageError
from cvboot.formula.calendar_terms import (
    DATE_FUNCTIONS,
    bound_season,
    of_date,
    on_local_clock,
    with_numbers,
)
from cvboot.formula.differences import differenced, undifferenced
from cvboot.formula.sequences import is_sequence, listed
from cvboot.formula.syntax import COMPARISONS, Node, arguments, whole_number
from cvboot.phrases import quote

FACTORS = ("factor", "as.factor", "C")
# These take their first argument as labels too.
OF_FACTORS = ("relevel", "addNA", "lump")
BASES = ("poly", "ns", "bs")
SCALERS = ("scale", "center")
RECODERS = ("impute", "lump")
# Those that need only a row's own values, and so serve --where too.
ROW_FUNCTIONS: tuple[str, ...] = (
    *FACTORS,
    "relevel",
    "addNA",
    "cut",
    "is.na",
    "c",
    "seq",
    "as.Date",
)
ROW_FUNCTIONS += DATE_FUNCTIONS
# Those that need the rows in order.
SERIES_FUNCTIONS = ("lag", "diff", "season")
FORMULA_FUNCTIONS = (
    *ROW_FUNCTIONS,
    *BASES,
    *SCALERS,
    *RECODERS,
    *SERIES_FUNCTIONS,
    "offset",
    "cbind",
)
_KEEP_LABELS = (*FACTORS, *OF_FACTORS, "levels", "is.na", "impute")
# The call that stands for what impute() reads, whose missing values cost no row.
WITH_GAPS = "with gaps"
_DEFAULTS = {"pi": math.pi, "T": 1.0, "F": 0.0, "Inf": math.inf}


def bound(node: Node, table: Table, lag: int = 0) -> Node:
    """The node with its names as in the header, I() removed, and lags moved onto the columns.

    So lag(log(y)) and log(lag(y)) become the same node. Ranges and dates become numbers, and
    diff(x) becomes x - lag(x).
    """
    if node.kind == "name":
        if node.head in _DEFAULTS and node.head not in table.names:
            return Node("number", number=_DEFAULTS[node.head], text=node.text)
        return replace(node, head=table.resolve(node.head), lag=lag)
    if node.is_call("I"):
        return replace(bound(arguments(node, "x")["x"], table, lag), text=node.text)
    if node.is_call("lag"):
        given = arguments(node, "x", "k")
        steps = whole_number(given["k"], "lag", 0, limits.SERIES_STEPS) if "k" in given else 1
        return replace(bound(given["x"], table, lag + steps), text=node.text)
    if node.is_call("diff"):
        inner, lags = undifferenced(node)
        return differenced(bound(inner, table, lag), lags, node.text)
    if node.is_call("season"):
        return bound_season(node, table)
    if node.is_call("as.Date"):
        return _date(arguments(node, "x")["x"])
    node = _with_plain_factor(node).map(lambda operand: bound(operand, table, lag))
    if node.is_call(*DATE_FUNCTIONS):
        return of_date(node, table)
    if not node.is_call(*_KEEP_LABELS):
        node = with_numbers(node)
    if is_sequence(node):
        return replace(node, kind="call", head="c", args=listed(node))
    if node.is_operator(*COMPARISONS) and any(_is_date(arg, table) for arg in node.args):
        return node.map(lambda side: _compared_with_date(side, node, table))
    return node


def _with_plain_factor(node: Node) -> Node:
    """factor(x) has one argument, and a call that needs labels has factor(x) as its first."""
    if node.is_call(*FACTORS):
        given = arguments(node, "x", "levels")
        if "levels" not in given:
            return replace(node, head="factor", args=(given["x"],))
        return replace(node, head="levels", args=(as_factor(given["x"]), given["levels"]))
    if node.is_call(*OF_FACTORS):
        names = {"relevel": ("x", "ref"), "addNA": ("x",), "lump": ("x", "min")}[node.head]
        given = arguments(node, *names, required=len(names))
        return replace(node, args=(as_factor(given["x"]), *(given[name] for name in names[1:])))
    return node


def as_factor(node: Node) -> Node:
    return node if node.is_call(*FACTORS) else Node("call", "factor", (node,), text=node.text)


def _is_date(node: Node, table: Table) -> bool:
    return node.kind == "name" and table.holds_dates(node.head)


def _compared_with_date(side: Node, comparison: Node, table: Table) -> Node:
    """A date counts days since 1970, so 2024, 20240131 and 2024-01-31 would all be misread."""
    if side.kind == "text":
        return _date(side)
    if _is_date(side, table):
        return on_local_clock(side, table)
    written = "".join(side.text.split())
    if match := re.fullmatch(r"(1[89]\d\d|2[01]\d\d)(?:[-/]?(\d\d?)(?:[-/]?(\d\d?))?)?", written):
        year, month, day = (int(part or 1) for part in match.groups())
        # 19000 is a number of days, and no date.
        if len(written) != 5 and 1 <= month <= 12:
            message = f"In {quote(comparison.text)}, a date is compared with a number."
            hint = f"write '{year}-{month:02}-{day:02}' for {written}, or use year()."
            raise DataError("bad_date", message, hint)
    return side


def _date(node: Node) -> Node:
    if node.kind == "text" and re.match(r"\d{4}-\d\d", node.head):
        with suppress(ValueError):
            days = as_days(np.array([node.head], "datetime64[us]"))
            return Node("number", number=float(days[0]), text=node.text)
    raise UsageError("syntax", f"{quote(node.text)} is not a date.", "write it like '2024-01-31'.")


def has_call(node: Node, *names: str) -> bool:
    return any(part.is_call(*names) for part in node.walk())


def reads_rows(node: Node) -> bool:
    """Whether it is more than a constant."""
    return bool(node.columns()) or has_call(node, "season")


def is_learned(node: Node) -> bool:
    """Whether its values depend on which rows train."""
    return has_call(node, *BASES, *SCALERS, *RECODERS)


def to_impute(call: Node) -> Node:
    """What a call of impute() reads."""
    x = arguments(call, "x")["x"]
    if is_learned(x):
        message = f"In {quote(call.text)}, {x.text} would need the missing values first."
        raise UsageError("syntax", message, "put impute() inside, as in scale(impute(x)).")
    return Node("call", WITH_GAPS, (x,), text=x.text)


def fixed_parts(node: Node) -> list[Node]:
    """The largest pieces of the node that read columns and learn nothing."""
    if node.is_call("impute"):
        return [to_impute(node)]
    if not is_learned(node) and not node.is_operator("=") and not node.is_call("cbind"):
        return [node] if reads_rows(node) else []
    return [part for operand in node.operands for part in fixed_parts(operand)]
