"""Variables that learn from the training rows: scalers, bases, impute() and lump()."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from cvboot import limits, parallel
from cvboot.arrays import Bools, Floats, Ints, Rows
from cvboot.data.categories import Categories
from cvboot.errors import NotEstimable, UsageError, attempt
from cvboot.formula import recoding
from cvboot.formula.algebra import poly_arguments
from cvboot.formula.categorical import as_categories, derived
from cvboot.formula.evaluate import Value, as_numbers, evaluate, numeric
from cvboot.formula.frame import Frame
from cvboot.formula.polynomials import Polynomials
from cvboot.formula.sequences import constant, listed
from cvboot.formula.splines import spline_columns
from cvboot.formula.syntax import LOGICAL, Node, arguments, whole_number
from cvboot.formula.variables import BASES, RECODERS, SCALERS, fixed_parts, has_call, to_impute
from cvboot.phrases import quote


def width(node: Node) -> int:
    """How many columns a numeric variable has."""
    if node.is_call("poly"):
        return poly_arguments(node)[1]
    return _Spline(node).width if node.is_call(*BASES) else 1


def learn(node: Node, frame: Frame, train: Rows) -> Floats:
    """A variable on all rows, shaped (width, rows), having learned from the `train` rows alone."""
    lookup = partial(_lookup, frame, train)
    if node in frame.values:
        return np.atleast_2d(numeric(node, lookup))
    if node.is_call("poly"):
        variable, degree, _ = poly_arguments(node)
        values = _orthonormal(node, numeric(variable, lookup), train, degree)
    elif node.is_call(*BASES):
        spline = _Spline(node)
        values = spline.basis(numeric(spline.variable, lookup), train)
    else:
        values = numeric(node, lookup)[None]
    if not np.isfinite(values).all():
        raise NotEstimable(f"{node.text} has no finite value on some rows")
    return values


def learn_in_windows(node: Node, frame: Frame, sizes: Ints) -> tuple[Floats, Bools]:
    """As `learn`, for rows that are windows of one length, each training on its first `sizes`.

    With the values comes which windows could learn them.
    """
    spline = _Spline(node) if node.is_call("ns", "bs") else None
    if spline and spline.variable in frame.values:
        x = as_numbers(frame.values[spline.variable], spline.variable).reshape(len(sizes), -1)
        values, ok = spline.bases(x, list(map(slice, sizes)))
        return np.hstack(list(values)), ok
    found = [attempt(learn, node, *each) for each in windows_of(node, frame, sizes)]
    blank = np.zeros((width(node), len(frame) // len(sizes)))
    parts = [blank if isinstance(each, NotEstimable) else each for each in found]
    return np.hstack(parts), np.array([each is not blank for each in parts])


def windows_of(node: Node, frame: Frame, sizes: Ints) -> Iterator[tuple[Frame, slice]]:
    """What a variable reads of each of those windows, and its training rows."""
    inputs = {part: frame.values[part] for part in fixed_parts(node)}
    for own, size in zip(parallel.spans(len(frame), len(frame) // len(sizes)), sizes, strict=True):
        yield (
            Frame(frame.rows[own], {part: each[own] for part, each in inputs.items()}),
            slice(size),
        )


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
        (values,), (is_spread,) = self.bases(x[None], [train])
        if not is_spread:
            raise NotEstimable(f"{self.call.text} needs more than one distinct value")
        return np.asarray(values)

    def bases(self, x: Floats, trains: Sequence[Rows]) -> tuple[Floats, Bools]:
        """(samples, width, rows) for x of (samples, rows); and which train on distinct values."""
        marks = np.array(
            [np.quantile(own[train], self.shares) for own, train in zip(x, trains, strict=True)]
        )
        low, high = marks[:, :1], marks[:, -1:]
        if self.knots is not None:
            marks = np.hstack([low, np.tile(self.knots, (len(x), 1)), high])
        # A knot on the boundary adds nothing: its column stays zero, and is dropped as aliased.
        is_kept = (marks > low) & (marks < high)
        is_kept[:, [0, -1]] = low < high
        values, counts = np.zeros((len(x), self.width, x.shape[1])), is_kept.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            knots = marks[alike][is_kept[alike]].reshape(-1, count)
            with np.errstate(all="ignore"):
                columns = spline_columns(x[alike], knots, self.degree, self.is_natural)
            values[alike, : columns.shape[1]] = columns
        return values, counts > 0


def _listed_knots(node: Node) -> Floats:
    return np.sort([constant(item) for item in listed(node)])


def leave_one_out_classes(nodes: Sequence[Node], frame: Frame) -> Ints | None:
    """Label rows so that leaving out any one of a class gives the same variables.

    None unless all that is learned is splines, impute() and lump() of plain variables.
    """
    labels = np.zeros(len(frame), np.intp)
    for call in _learning_calls(nodes):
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


def window_classes(nodes: Sequence[Node], frame: Frame, low: Ints, high: Ints) -> Ints:
    """Number the windows of rows low:high, so that neighbours which learn alike are equal."""
    changes: Bools = np.zeros(len(low) - 1, bool)
    for call in _learning_calls(nodes):
        column = frame.values.get(to_impute(call) if call.is_call("impute") else call.args[0])
        if call.is_call(*RECODERS) and isinstance(column, Categories):
            changes |= recoding.window_changes(call, column, low, high)
        else:
            # Knots, medians and means move with nearly every row.
            return np.arange(len(low))
    return np.append(0, np.cumsum(changes))


def _learning_calls(nodes: Sequence[Node]) -> list[Node]:
    parts = (part for node in nodes for part in node.walk())
    return [part for part in parts if part.is_call(*BASES, *SCALERS, *RECODERS)]
