"""The response of a formula, as numbers that its family can model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvboot.arrays import EVERY_ROW, Bools, Floats, Rows
from cvboot.data.categories import Categories, number_label
from cvboot.data.csv.numbers import MISSING
from cvboot.data.table import Table
from cvboot.errors import DataError, UsageError
from cvboot.formula import learned
from cvboot.formula.evaluate import as_numbers
from cvboot.formula.frame import Frame
from cvboot.formula.scales import Transform, common_scale
from cvboot.formula.syntax import Node, arguments
from cvboot.formula.terms import Formula
from cvboot.formula.variables import SCALERS, is_learned
from cvboot.phrases import as_argument, listing, quote


@dataclass(frozen=True)
class Response:
    """What a model is fitted to, with one value of each array for each row."""

    name: str
    values: Floats
    # For a binomial response, the value that counts as 1.
    success: str | None = None
    # A gaussian row has variance σ²/weight; any other counts so many times. None if all are 1.
    weights: Floats | None = None
    # A part of the linear predictor whose coefficient is 1.
    offset: Floats | None = None
    # Where a binomial row is the share of several trials, their number; it is in `weights` too.
    trials: Floats | None = None
    # Where models are compared on another scale: the values on that, and what made these of them.
    original: Floats | None = None
    transform: Transform | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Rows | Bools) -> "Response":
        def at_rows(values: Floats | None) -> Floats | None:
            return None if values is None else values[rows]

        return Response(
            self.name,
            self.values[rows],
            self.success,
            at_rows(self.weights),
            at_rows(self.offset),
            at_rows(self.trials),
            at_rows(self.original),
            self.transform,
        )

    @property
    def as_scored(self) -> "Response":
        """On the scale that its models are compared on."""
        if self.original is None:
            return self
        return replace(self, values=self.original, original=None, transform=None)

    @property
    def is_frequency_table(self) -> bool:
        """Whether it looks like one: a yes or no, with whole weights that are mostly above 1."""
        if self.success is None or self.trials is not None or self.weights is None:
            return False
        return bool(_is_count(self.weights).all() and np.median(self.weights) > 1)

    def weighted(self, per_row: Floats) -> Floats:
        """Values, with rows on the last axis, times the weights."""
        return per_row if self.weights is None else per_row * self.weights

    def offset_at(self, rows: Rows = EVERY_ROW) -> Floats | float:
        return 0.0 if self.offset is None else self.offset[rows]

    def variances_at(self, rows: Rows = EVERY_ROW) -> Floats | float:
        """Of gaussian rows, in units of σ²."""
        return 1.0 if self.weights is None else 1 / self.weights[rows]

    def variance(self) -> float:
        """Of the values, weighted, with divisor n. It is exactly zero for a constant."""
        shifted = self.values - self.values[0]
        centred = shifted - np.average(shifted, weights=self.weights)
        return float(np.average(centred * centred, weights=self.weights))


def _is_count(values: Floats) -> Bools:
    return np.asarray((values >= 0) & (values % 1 == 0))


def _is_binary(values: Floats) -> Bools:
    return np.asarray((values == 0) | (values == 1))


@dataclass(frozen=True)
class Support:
    """The values that a family can model."""

    description: str
    # Tests each value; None if all will do.
    contains: Callable[[Floats], Bools] | None = None
    hint: str | None = None
    # Whether two labels can stand for 0 and 1.
    is_binary: bool = False


REALS = Support("a number")
COUNTS = Support(
    "a count",
    _is_count,
    "for a rate, model the count, as in claims ~ x + offset(log(exposure)).",
)
BINARY = Support(
    "0 or 1",
    _is_binary,
    "write a test, as in I(y > 5); or counts out of a total, as in cbind(yes, n - yes).",
    is_binary=True,
)


def read_response(node: Node, frame: Frame, table: Table, support: Support) -> Response:
    """A response on the frame's rows, with its weights."""
    if node.is_call("cbind"):
        return _counts_out_of_total(node, frame, table)
    column, weights = frame.values.get(node), frame.weights
    if isinstance(column, Categories) and (support.is_binary or not column.is_logical):
        return replace(_two_levels(node, column.compact(), support), weights=weights)
    values = learned.learn(node, frame, EVERY_ROW)[0]
    if support.is_binary and weights is not None and _are_shares(values, weights):
        return Response(node.text, values, node.text, weights, trials=weights)
    _require(support, node, values, frame, table)
    success = "1" if node.kind == "name" else "TRUE"
    return Response(node.text, values, success if support.is_binary else None, weights)


def totals_of(node: Node) -> Node | None:
    """The number of trials of cbind(yes, no); None for any other response."""
    return Node("operator", "+", node.args, text=node.text) if node.is_call("cbind") else None


def _are_shares(values: Floats, totals: Floats) -> bool:
    """R's other way to give counts out of a total: their share, weighted by the total."""
    counts = values * totals
    is_whole = (np.abs(counts - counts.round()) < 1e-3) & _is_count(totals)
    return bool((is_whole & (values >= 0) & (values <= 1)).all() and not _is_binary(values).all())


def _counts_out_of_total(node: Node, frame: Frame, table: Table) -> Response:
    yes, no = (learned.learn(arg, frame, EVERY_ROW)[0] * np.ones(len(frame)) for arg in node.args)
    hint = "write cbind(successes, failures); with a total n, that is cbind(yes, n - yes)."
    for arg, counts in zip(node.args, (yes, no), strict=True):
        _require(replace(COUNTS, hint=hint), arg, counts, frame, table)
    trials = yes + no
    weights = trials if frame.weights is None else trials * frame.weights
    return Response(node.text, yes / trials, node.args[0].text, weights, trials=trials)


def _require(support: Support, node: Node, values: Floats, frame: Frame, table: Table) -> None:
    if support.contains and not (is_valid := support.contains(values)).all():
        at = int(is_valid.argmin())
        message = (
            f"In this family the response must be {support.description}, but {node.text} is "
            f"{number_label(float(values[at]))} on {table.locate(int(frame.rows[at]))}."
        )
        raise DataError("bad_response", message, support.hint)


def offset_of(formula: Formula, frame: Frame) -> Floats | None:
    parts = [as_numbers(frame.values[node], node) for node in formula.offsets]
    return np.sum(parts, axis=0) if parts else None


def scored_response(formulas: Sequence[Formula], support: Support) -> Node:
    """The response that the formulas share, or that theirs are transforms of."""
    for formula in formulas:
        _refuse_learning(formula, support)
    node = common_scale([formula.response for formula in formulas])
    if support.contains and any(formula.response != node for formula in formulas):
        message = "Only gaussian models can be compared across transforms of their response."
        raise UsageError("different_responses", message, "compare models of one response.")
    if node.is_call("cbind") and not (support.is_binary and len(node.args) == 2):
        message = f"{quote(node.text)} stands for two counts, of successes and of failures."
        raise UsageError("usage", message, "write cbind(yes, no), with --family binomial.")
    return node


def _refuse_learning(formula: Formula, support: Support) -> None:
    """With an intercept, scale(y) is only a change of units. Anything more would leak."""
    node = formula.response
    is_units = node.is_call(*SCALERS) and formula.has_intercept and support.contains is None
    if is_learned(arguments(node, "x")["x"] if is_units else node):
        message = f"The response {quote(node.text)} would depend on held-out rows."
        raise UsageError("leak", message, "model the column itself; --metric r2 has no units.")


def _two_levels(node: Node, column: Categories, support: Support) -> Response:
    count = len(column.levels)
    if not support.is_binary or count != 2:
        message = f"The response {node.text} holds text: {listing(column.levels, 4)}."
        hint = "for two values, add --family binomial; otherwise test for one, as in I(y == 'a')."
        if support.is_binary:
            hint = "a binomial response has two values; to test for one, write I(y == 'a')."
        if markers := set(column.levels) & set(MISSING):
            options = " ".join(f"--na {as_argument(marker)}" for marker in sorted(markers))
            hint = f"if {' or '.join(sorted(markers))} means missing, add {options}; and {hint}"
        raise DataError("bad_response", message, hint)
    return Response(node.text, column.codes.astype(np.float64), column.levels[1])
