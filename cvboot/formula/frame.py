"""The rows that every model can use, with the values of their variables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.data.categories import Categories, Column, number_label, take
from cvboot.data.counts import Reader, RowCounts, count_rows
from cvboot.data.dates import as_days, compact_dates
from cvboot.data.table import Table
from cvboot.errors import DataError
from cvboot.formula.evaluate import Value, as_numbers, evaluate, level_code
from cvboot.formula.syntax import COMPARISONS, Node
from cvboot.formula.variables import fixed_parts
from cvboot.phrases import listing, quote

# Squares and sums of squares stay finite.
_LARGEST = 1e150


@dataclass(frozen=True)
class Frame:
    # Positions in the table, ascending.
    rows: Ints
    values: Mapping[Node, Column]
    # What was read from the table for them: names, and factor() of a name.
    inputs: Sequence[Node] = ()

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
        for node in self.inputs:
            if not (column := node.columns()[0]).lag:
                needed[column.head] = as_factor if node.args else Table.column
        if stratify:
            parts = table.parts(stratify, ":")
            needed |= dict.fromkeys(parts, as_factor if len(parts) > 1 else Table.column)
        for name in filter(None, labels):
            needed |= dict.fromkeys(table.parts(name, ":"), Table.labels)
        return count_rows(table, self.rows, needed, unscored, of_test)

    def subset(self, keep: Bools) -> "Frame":
        if keep.all():
            return self
        at = np.flatnonzero(keep)
        values = {node: value[at] for node, value in self.values.items()}
        return replace(self, rows=self.rows[at], values=values)

    def extended(self, points: Mapping[str, Column], count: int) -> "Frame":
        """With `count` more rows, at which columns have the values `points`.

        Variables that `points` does not settle, such as the response, repeat their first value.
        """

        def lookup(node: Node) -> Value | None:
            if node.kind == "name":
                return points[node.head]
            return _as_factor(evaluate(node.args[0], lookup)) if node.is_call("factor") else None

        values = {}
        for node, old in self.values.items():
            is_given = all(column.head in points for column in node.columns())
            new = evaluate(node, lookup) if is_given else old[np.zeros(count, np.intp)]
            values[node] = _appended(node, old, new)
        return replace(self, rows=np.append(self.rows, np.full(count, -1)), values=values)


def gather(table: Table, nodes: Iterable[Node]) -> Frame:
    """Evaluate what learns nothing, on the rows that have every value."""
    parts = list(dict.fromkeys(part for node in nodes for part in fixed_parts(node)))
    inputs: dict[Node, Column] = {}
    values = {part: evaluate(part, partial(_read, table, inputs)) for part in parts}
    gaps = {node: gap for node, column in inputs.items() if (gap := _gaps(column)) is not None}
    keep = np.ones(len(table), bool)
    for gap in gaps.values():
        keep &= ~gap
    if not keep.any():
        worst = sorted(gaps, key=lambda node: -gaps[node].sum())
        counts = listing(f"{node.text} in {gaps[node].sum():,}" for node in worst)
        message = f"None of the {len(table):,} rows is complete. Values are missing from {counts}."
        hint = "leave out the columns that are mostly empty."
        if worst[0].columns()[0].lag:
            hint = "a lag needs that many earlier rows in its own series; use a shorter one."
        raise DataError("no_rows", message, hint)
    columns = {n: v if isinstance(v, Categories) else as_numbers(v, n) for n, v in values.items()}
    frame = Frame(np.arange(len(table)), columns, list(inputs)).subset(keep)
    for node, column in frame.values.items():
        if not isinstance(column, Categories) and not _is_tame(column):
            _refuse_value(node, column, frame, table)
    return frame


def _read(table: Table, inputs: dict[Node, Column], node: Node) -> Value | None:
    """Look up a column, and note it in `inputs`."""
    if node.is_call("factor") and node.args[0].kind != "name":
        return _as_factor(evaluate(node.args[0], partial(_read, table, inputs)))
    if table.time and node.is_operator(*COMPARISONS):
        _refuse_compact_date(table, node)
    if node.kind != "name" and not node.is_call("factor"):
        return None
    if node not in inputs:
        name = node.columns()[0]
        column = table.labels(name.head, as_factor=True) if node.args else table.column(name.head)
        inputs[node] = take(column, table.earlier(name.lag)) if name.lag else column
    return inputs[node]


def _refuse_compact_date(table: Table, comparison: Node) -> None:
    """The time column counts days, so `month > 202406` would never hold."""
    for name, number in (comparison.args, comparison.args[::-1]):
        is_date = name.kind == "name" and table.is_time(name.head) and table.holds_dates(name.head)
        date = compact_dates(np.array([number.number]))
        if is_date and date is not None:
            message = f"In {quote(comparison.text)}, {name.text} is a date, in days since 1970."
            hint = f"write {as_days(date)[0]:.0f} for {number_label(number.number)}."
            raise DataError("bad_date", message, hint)


def _as_factor(value: Value) -> Categories:
    if isinstance(value, Categories):
        return value
    return Categories.from_numbers(np.atleast_1d(np.asarray(value, float)))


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
    first = node.columns()[0]
    source = table.column(first.head)
    if not isinstance(source, Categories):
        value = source[table.earlier(first.lag)[position] if first.lag else position]
        message += f", where {first.head} is {number_label(float(value))}"
    raise DataError("not_finite", f"{message}.", "correct or remove the row, or change the term.")


def _appended(node: Node, old: Column, new: Value) -> Column:
    if isinstance(old, Categories):
        labels = _as_factor(new).compact()
        present = old.compact()
        codes = [level_code(present, level, node.text) for level in labels.levels]
        return present.joined(labels.recoded(codes, present.levels))
    numbers = as_numbers(new, node)
    if not _is_tame(numbers):
        message = f"{quote(node.text)} has no finite value at the point asked for."
        raise DataError("not_finite", message, "choose another point.")
    return np.concatenate([old, numbers])
