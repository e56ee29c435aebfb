"""Variables that learn from the training rows: scalers, bases, impute() and lump()."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from cvboot import limits
from cvboot.arrays import Floats, Ints, Rows
from cvboot.data.categories import Categories
from cvboot.errors import NotEstimable, UsageError
from cvboot.formula import recoding
from cvboot.formula.algebra import poly_arguments
from cvboot.formula.categorical import as_categories, derived
from cvboot.formula.evaluate import Value, evaluate, numeric
from cvboot.formula.frame import Frame
from cvboot.formula.polynomials import Polynomials
from cvboot.formula.sequences import constant, listed
from cvboot.formula.syntax import LOGICAL, Node, arguments, whole_number
from cvboot.formula.variables import BASES, RECODERS, SCALERS, has_call, to_impute
from cvboot.phrases import quote


def width(node: Node) -> int:
    """How many columns a numeric variable has."""
    if node.is_call("poly"):
        return poly_arguments(node)[1]
    return _Spline(node).width if node.is_call(*BASES) else 1


def learn(node: Node, frame: Frame, train: Rows) -> Floats:
    """A variable on all rows, shaped (width, rows), having learned from the `train` rows alone."""
    lookup = partial(_lookup, frame, train)
    if node.is_call("poly"):
        variable, degree, _ = poly_arguments(node)
        values = _orthonormal(node, numeric(variable, lookup), train, degree)
    elif node.is_call(*BASES):
        spline = _Spline(node)
        values = spline.basis(numeric(spline.variable, lookup), train)
    else:
        values = numeric(node, lookup)[None]
    if node not in frame.values and not np.isfinite(values).all():
        raise NotEstimable(f"{node.text} has no finite value on some rows")
    return values


def learn_categories(node: Node, frame: Frame, train: Rows) -> Categories | None:
    """A variable that uses impute() or lump() and gives categories; None for any other."""
    if node.is_call(*BASES) or not has_call(node, *RECODERS):
        return None
    value = evaluate(node, partial(_lookup, frame, train))
    if isinstance(value, np.ndarray) and node.is_operator(*LOGICAL):
        return Categories.from_truths(value)
    return value if isinstance(value, Categories) else None


def _lookup(frame: Frame, train: Rows, node: Node) -> Value | None:
    if node in frame.values:
        return frame.values[node]
    if node.is_call("impute"):
        return recoding.impute(node, frame.values[to_impute(node)], train)
    if node.is_call("lump"):
        labels = as_categories(evaluate(node.args[0], partial(_lookup, frame, train)))
        return recoding.lump(node, labels, train)
    if not node.is_call(*SCALERS):
        return derived(node, partial(_lookup, frame, train))
    x = numeric(arguments(node, "x")["x"], partial(_lookup, frame, train))
    seen = np.broadcast_to(x, len(frame))[train]
    spread = seen.std(ddof=1) if node.head == "scale" and np.ptp(seen) > 0 else 1.0
    return np.asarray((x - seen.mean()) / spread)


def _orthonormal(node: Node, x: Floats, train: Rows, degree: int) -> Floats:
    """R's poly(): columns of unit length on the training rows."""
    seen = x[train]
    if len(np.unique(seen)) <= degree:
        raise NotEstimable(f"{node.text} needs more than {degree} distinct values")
    return np.array([p / math.sqrt(len(seen)) for p in Polynomials.learn(seen, degree).at(x)[1:]])


class _Spline:
    """R's bs() and ns(), with knots at quantiles of the training rows unless given."""

    def __init__(self, call: Node) -> None:
        self.call, self.is_natural = call, call.head == "ns"
        given = arguments(call, "x", "df", "knots", *([] if self.is_natural else ["degree"]))
        self.variable = given["x"]
        self.degree = whole_number(given["degree"], "degree", 1, 10) if "degree" in given else 3
        least = 1 if self.is_natural else self.degree
        self.knots = _listed_knots(given["knots"]) if "knots" in given else None
        if self.knots is not None and "df" in given:
            raise UsageError("syntax", f"{quote(call.text)} has both df and knots.", "give one.")
        self.width = least + (0 if self.knots is None else len(self.knots))
        if "df" in given:
            self.width = whole_number(given["df"], "df", least, limits.DESIGN_COLUMNS)
        self.shares = np.linspace(0, 1, 2 + (self.width - least) * (self.knots is None))

    def basis(self, x: Floats, train: Rows) -> Floats:
        from scipy.interpolate import BSpline

        marks = np.quantile(x[train], self.shares)
        low, high = marks[[0, -1]]
        if not low < high:
            raise NotEstimable(f"{self.call.text} needs more than one distinct value")
        inner = marks[1:-1] if self.knots is None else self.knots
        inner = inner[(inner > low) & (inner < high)]
        knots = np.r_[[low] * (self.degree + 1), inner, [high] * (self.degree + 1)]
        spline = BSpline(knots, np.eye(len(knots) - self.degree - 1)[:, 1:], self.degree)
        columns = self._natural(spline, x, low, high) if self.is_natural else spline(x)
        # A knot on the boundary adds nothing: its column stays zero, and is dropped as aliased.
        values = np.zeros((self.width, len(x)))
        values[: columns.shape[1]] = columns.T
        return values

    @staticmethod
    def _natural(spline: Any, x: Floats, low: float, high: float) -> Floats:
        """Straight beyond the boundary, with no curvature on it."""
        inside = np.clip(x, low, high)
        values = spline(inside)
        outside = np.flatnonzero(x != inside)
        values[outside] += spline(inside[outside], nu=1) * (x - inside)[outside, None]
        free = np.linalg.qr(spline([low, high], nu=2).T, mode="complete").Q[:, 2:]
        return np.asarray(values @ free)


def _listed_knots(node: Node) -> Floats:
    return np.sort([constant(item) for item in listed(node)])


def leave_one_out_classes(nodes: Sequence[Node], frame: Frame) -> Ints | None:
    """Label rows so that leaving out any one of a class gives the same variables.

    None unless all that is learned is splines, impute() and lump() of plain variables.
    """
    labels = np.zeros(len(frame), np.intp)
    calls = (part for node in nodes for part in node.walk())
    for call in (part for part in calls if part.is_call(*BASES, *SCALERS, *RECODERS)):
        if (own := _classes(call, frame)) is None:
            return None
        labels = np.unique(labels * (own.max() + 1) + own, return_inverse=True)[1]
    return labels


def _classes(call: Node, frame: Frame) -> Ints | None:
    if call.is_call("impute"):
        return recoding.impute_classes(frame.values[to_impute(call)])
    if call.is_call("lump"):
        labels = frame.values.get(call.args[0])
        return recoding.lump_classes(call, labels) if isinstance(labels, Categories) else None
    spline = _Spline(call) if call.is_call("ns", "bs") else None
    x = frame.values.get(spline.variable) if spline else None
    if spline is None or not isinstance(x, np.ndarray):
        return None
    return recoding.quantile_classes(x, spline.shares)
