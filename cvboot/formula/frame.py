"""The rows that every model can use, with the values of their variables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.data.categories import Categories, Column, is_missing, number_label, take
from cvboot.data.counts import Needs, Reader, RowCounts, count_rows
from cvboot.data.table import Table
from cvboot.errors import DataError, UsageError
from cvboot.formula.calendar_terms import LOCAL, local_days, seasons_of_rows
from cvboot.formula.categorical import as_categories, derived
from cvboot.formula.evaluate import Value, as_numbers, evaluate, level_code
from cvboot.formula.syntax import Node
from cvboot.formula.variables import WITH_GAPS, fixed_parts, has_call
from cvboot.phrases import as_argument, as_name, listing, quote

# Squares and sums of squares stay finite.
_LARGEST = 1e150


@dataclass(frozen=True)
class Frame:
    # Positions in the table, ascending.
    rows: Ints
    values: Mapping[Node, Column]
    # What was read from the table for them: names, and factor() of a name.
    inputs: Sequence[Node] = ()
    # Over the table's rows: where an input or a term that a row needs is missing.
    gaps: Mapping[Node, Bools] = field(default_factory=dict)
    # Those of --weights, and the table's rows that have none.
    weights: Floats | None = None
    weightless: Bools | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def plain_columns(self) -> list[str]:
        """The columns that were read as they are, and not as labels."""
        return list(dict.fromkeys(node.head for node in self.inputs if node.kind == "name"))

    def counts(
        self,
        table: Table,
        labels: Iterable[str | None] = (),
        stratify: str | None = None,
        unscored: int = 0,
        of_test: bool = False,
    ) -> RowCounts:
        """Why one file's other rows are not here. A row also needs `labels` and a stratum."""
        as_factor = partial(Table.labels, as_factor=True)
        needed: dict[str, Reader] = {}
        term_gaps = {node.text: gap for node, gap in self.gaps.items() if node not in self.inputs}
        for node in self.inputs:
            if node in self.gaps and not (column := node.columns()[0]).lag:
                needed[column.head] = as_factor if node.args else Table.column
        if stratify:
            parts = table.parts(stratify, ":")
            needed |= dict.fromkeys(parts, as_factor if len(parts) > 1 else Table.column)
        for name in filter(None, labels):
            needed |= dict.fromkeys(table.parts(name, ":"), Table.labels)
        return count_rows(
            table, self.rows, Needs(needed, term_gaps, self.weightless), unscored, of_test
        )

    def subset(self, keep: Bools) -> "Frame":
        return self if keep.all() else self.at(np.flatnonzero(keep))

    def at(self, rows: Ints) -> "Frame":
        """Only these of its rows, which must ascend."""
        values = {node: value[rows] for node, value in self.values.items()}
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, rows=self.rows[rows], values=values, weights=weights)

    def extended(self, points: Mapping[str, Column], count: int) -> "Frame":
        """With `count` more rows, at which columns have the values `points`.

        Variables that `points` does not settle, such as the response, repeat their first value.
        """

        def lookup(node: Node) -> Value | None:
            if node.is_call("season"):
                message = f"{node.text} has no value at a point outside the series."
                hint = "write month(d), weekday(d) or hour(d), and give the date d."
                raise UsageError("usage", message, hint)
            return points[node.head] if node.kind == "name" else derived(node, lookup)

        values = {}
        for node, old in self.values.items():
            is_given = all(column.head in points for column in node.columns())
            new = evaluate(node, lookup) if is_given else old[np.zeros(count, np.intp)]
            values[node] = _appended(node, old, new)
        rows = np.append(self.rows, np.full(count, -1))
        return replace(self, rows=rows, values=values, weights=None)


def gather(
    table: Table, nodes: Iterable[Node], weights: str | None = None, totals: Node | None = None
) -> Frame:
    """Evaluate what learns nothing, on the rows that have every value.

    Rows are excluded where the column `weights`, or the `totals` of a binomial response, are 0.
    """
    parts = list(dict.fromkeys(part for node in nodes for part in fixed_parts(node)))
    inputs: dict[Node, Column] = {}
    values = {part: _column(part, table, inputs) for part in parts}
    gaps, to_check = _gaps_and_checks(values, inputs)
    all_weights = _weights(table, weights) if weights else None
    sizes = [all_weights, values_of(totals, table) if totals else None]
    zeros = [each == 0 for each in sizes if isinstance(each, np.ndarray)]
    weightless = np.logical_or.reduce(zeros) if zeros else None
    keep = np.ones(len(table), bool) if weightless is None else ~weightless
    if not keep.any():
        raise DataError("no_rows", "Every row has a weight of 0.", "check the column.")
    for gap in gaps.values():
        keep &= ~gap
    if not keep.any():
        raise _no_complete_row(gaps, table)
    frame = Frame(np.arange(len(table)), values, list(inputs), gaps, all_weights, weightless)
    frame = frame.subset(keep)
    for node, column in frame.values.items():
        checked = to_check[node][frame.rows] if node in to_check else column
        if not isinstance(checked, Categories) and not _is_tame(checked):
            _refuse_value(node, checked, frame, table)
    if weights and frame.weights is not None:
        _refuse_bad_weights(weights, frame.weights, frame.rows, table)
    return frame


def values_of(node: Node, table: Table) -> Column:
    """A bound node that learns nothing, on every row."""
    return _column(node, table, {})


def _column(node: Node, table: Table, inputs: dict[Node, Column]) -> Column:
    value = evaluate(node, partial(_read, table, inputs))
    return value if isinstance(value, Categories) else as_numbers(value, node)


def _gaps_and_checks(
    values: Mapping[Node, Column], inputs: Mapping[Node, Column]
) -> tuple[dict[Node, Bools], dict[Node, Floats]]:
    """The gaps that cost a row; and what impute() reads, with 0 in the gaps that it will fill.

    A term needs all its inputs, unless it asks whether they are missing.
    """
    of_inputs = {node: gap for node, column in inputs.items() if (gap := _gaps(column)) is not None}
    gaps, to_check = {}, {}
    for part, column in values.items():
        own = {node: of_inputs[node] for node in part.walk() if node in of_inputs}
        lacks_input = np.logical_or.reduce(list(own.values())) if own else np.False_
        is_labels = isinstance(column, Categories)
        if part.is_call(WITH_GAPS):
            if not isinstance(column, Categories):
                to_check[part] = np.where(lacks_input & np.isnan(column), 0, column)
        elif has_call(part, "is.na", "addNA"):
            gaps[part] = is_missing(column) & (is_labels | lacks_input)
        else:
            gaps |= own
            if is_labels and part not in inputs:
                gaps[part] = is_missing(column) & ~lacks_input
    return {node: gap for node, gap in gaps.items() if gap.any()}, to_check


def _no_complete_row(gaps: Mapping[Node, Bools], table: Table) -> DataError:
    worst = sorted(gaps, key=lambda node: -gaps[node].sum())
    counts = listing(f"{node.text} in {gaps[node].sum():,}" for node in worst)
    message = f"None of the {len(table):,} rows is complete. Values are missing from {counts}."
    hint = "leave out the columns that are mostly empty."
    if any(column.lag for column in worst[0].columns()):
        hint = "a lag needs that many earlier rows in its own series; use a shorter one."
    return DataError("no_rows", message, hint)


def _weights(table: Table, name: str) -> Floats:
    weights = table.column(name)
    if isinstance(weights, Categories):
        message = f"--weights {quote(name)} holds text, such as {listing(weights.levels[:1])}."
        raise DataError("bad_weights", message, "give a column of numbers.")
    return weights


def _refuse_bad_weights(name: str, weights: Floats, rows: Ints, table: Table) -> None:
    is_valid = (weights > 0) & (weights < _LARGEST)
    if not is_valid.all():
        at = int(is_valid.argmin())
        value = "missing" if np.isnan(weights[at]) else number_label(float(weights[at]))
        message = f"The weight {name} is {value} on {table.locate(int(rows[at]))}."
        test = as_argument(f"{as_name(name)} >= 0")
        raise DataError("bad_weights", message, f"correct it, or add --where {test}.")


def _read(table: Table, inputs: dict[Node, Column], node: Node) -> Value | None:
    """Look up a column, and note it in `inputs`."""
    if node.is_call(LOCAL):
        return local_days(node, table, partial(_read, table, inputs))
    if node.is_call("season"):
        return seasons_of_rows(node, table)
    if not is_input(node):
        return derived(node, partial(_read, table, inputs))
    if node not in inputs:
        column, lag = read_input(node, table), node.columns()[0].lag
        inputs[node] = take(column, table.earlier(lag)) if lag else column
    return inputs[node]


def is_input(node: Node) -> bool:
    """Whether it is read straight from the table: a name, or factor() of one."""
    return node.kind == "name" or (node.is_call("factor") and node.args[0].kind == "name")


def read_input(node: Node, table: Table) -> Column:
    """Such a node on each of the table's rows, without its lag."""
    name = node.columns()[0].head
    return table.labels(name, as_factor=True) if node.args else table.column(name)


def _gaps(column: Column) -> Bools | None:
    if isinstance(column, Categories):
        return np.asarray(column.codes < 0) if column.codes.min() < 0 else None
    return None if _is_tame(column) else np.isnan(column)


def _is_tame(values: Floats) -> bool:
    """Finite and not huge. One dot product tells, and is the cheapest pass over a column."""
    with np.errstate(all="ignore"):
        return bool(values @ values < _LARGEST**2 or np.abs(values).max() < _LARGEST)


def _refuse_value(node: Node, values: Floats, frame: Frame, table: Table) -> None:
    at = int((~(np.abs(values) < _LARGEST)).argmax())
    problem = "is too large to compute with" if np.isfinite(values[at]) else "has no finite value"
    position = int(frame.rows[at])
    message = f"{node.text} {problem} on {table.locate(position)}"
    hint = "correct the row, leave it out with --where, or change the term."
    # The likeliest cause is a zero: in a logarithm, or under a division.
    cells = {
        column.head: float(source[table.earlier(column.lag)[position] if column.lag else position])
        for column in node.columns()
        if not isinstance(source := table.column(column.head), Categories)
    }
    if cells:
        name = min(cells, key=lambda name: cells[name] != 0)
        message += f", where {name} is {number_label(cells[name])}"
        if cells[name] == 0 and not any(column.lag for column in node.columns()):
            test = as_argument(f"{as_name(name)} > 0")
            hint = f"leave such rows out with --where {test}, or change the term."
    raise DataError("not_finite", f"{message}.", hint)


def _appended(node: Node, old: Column, new: Value) -> Column:
    if isinstance(old, Categories):
        labels = as_categories(new).compact()
        if is_missing(labels).any() and not node.is_call(WITH_GAPS):
            raise _no_value_at_point(node)
        present = old.compact()
        codes = [level_code(present, level, node.text) for level in labels.levels]
        return present.joined(labels.recoded(codes, present.levels))
    numbers = as_numbers(new, node)
    if not _is_tame(numbers) and not node.is_call(WITH_GAPS):
        raise _no_value_at_point(node)
    return np.concatenate([old, numbers])


def _no_value_at_point(node: Node) -> DataError:
    message = f"{quote(node.text)} has no finite value at the point asked for."
    return DataError("not_finite", message, "choose another point.")
