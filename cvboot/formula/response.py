"""The response of a formula, as numbers that its family can model."""

from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Floats
from cvboot.data.categories import Categories, number_label
from cvboot.data.csv.numbers import MISSING
from cvboot.data.table import Table
from cvboot.errors import DataError, UsageError
from cvboot.formula import learned
from cvboot.formula.frame import Frame
from cvboot.formula.syntax import Node, arguments
from cvboot.formula.terms import Formula
from cvboot.formula.variables import SCALERS, is_learned
from cvboot.phrases import as_argument, listing, quote
from cvboot.settings import Family


@dataclass(frozen=True)
class Response:
    name: str
    values: Floats
    # For a binomial response, the value that counts as 1.
    success: str | None = None


def read_response(formulas: list[Formula], frame: Frame, table: Table, family: Family) -> Response:
    node = formulas[0].response
    for other in formulas:
        if other.response != node:
            message = (
                f"The responses {node.text} and {other.response.text} differ, so their scores "
                "would be on different scales."
            )
            raise UsageError("different_responses", message, "compare models of one response.")
        _refuse_learning(other, family)
    column = frame.values.get(node)
    if isinstance(column, Categories) and (family is Family.BINOMIAL or not column.is_logical):
        return _two_levels(node, column.compact(), family)
    values = learned.learn(node, frame, slice(None))[0]
    if family is not Family.GAUSSIAN:
        is_binomial = family is Family.BINOMIAL
        wrong = (values < 0) | (values % 1 != 0) | ((values > 1) & is_binomial)
        if wrong.any():
            at = int(wrong.argmax())
            message = (
                f"A {family} response must be {'0 or 1' if is_binomial else 'a count'}, but "
                f"{node.text} is {number_label(float(values[at]))} on "
                f"{table.locate(int(frame.rows[at]))}."
            )
            hint = "write a test, as in I(y > 5)." if is_binomial else "use --family gaussian."
            raise DataError("bad_response", message, hint)
    success = "1" if node.kind == "name" else "TRUE"
    return Response(node.text, values, success if family is Family.BINOMIAL else None)


def _refuse_learning(formula: Formula, family: Family) -> None:
    """With an intercept, scale(y) is only a change of units. Anything more would leak."""
    node = formula.response
    is_units = node.is_call(*SCALERS) and formula.has_intercept and family is Family.GAUSSIAN
    if is_learned(arguments(node, "x")["x"] if is_units else node):
        message = f"The response {quote(node.text)} would depend on held-out rows."
        raise UsageError("leak", message, "model the column itself; --metric r2 has no units.")


def _two_levels(node: Node, column: Categories, family: Family) -> Response:
    count = len(column.levels)
    if family is not Family.BINOMIAL or count != 2:
        message = f"The response {node.text} holds text: {listing(column.levels, 4)}."
        hint = "for two values, add --family binomial; otherwise test for one, as in I(y == 'a')."
        if family is Family.BINOMIAL:
            hint = "a binomial response has two values; to test for one, write I(y == 'a')."
        if markers := set(column.levels) & set(MISSING):
            options = " ".join(f"--na {as_argument(marker)}" for marker in sorted(markers))
            hint = f"if {' or '.join(sorted(markers))} means missing, add {options}; and {hint}"
        raise DataError("bad_response", message, hint)
    return Response(node.text, column.codes.astype(np.float64), column.levels[1])
