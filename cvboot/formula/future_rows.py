"""A design's variables at the steps after the last response."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cvboot.arrays import Bools, Floats, Ints, Times
from cvboot.data.categories import Categories, Column, concatenated, is_missing
from cvboot.data.dates import are_instants, as_days, date_part, time_of_day
from cvboot.data.series import Series
from cvboot.data.table import Table
from cvboot.errors import DataError
from cvboot.formula.calendar_terms import LOCAL, local_days, seasons
from cvboot.formula.categorical import derived
from cvboot.formula.design import Design
from cvboot.formula.evaluate import Value, as_numbers, evaluate
from cvboot.formula.frame import is_input, read_input
from cvboot.formula.syntax import Node
from cvboot.formula.variables import WITH_GAPS, fixed_parts
from cvboot.phrases import as_argument


@dataclass(frozen=True)
class FutureRows:
    """The `count` steps of a series from `start` on, whether or not the file has rows for them."""

    series: Series
    start: int
    count: int

    @property
    def steps(self) -> Ints:
        return self.start + np.arange(self.count)

    @cached_property
    def times(self) -> Times:
        return self.series.times_from(self.start, self.count)

    def added_to(self, design: Design, weights: str | None) -> Design:
        """With a row for each step until one lacks a value. Raises if the very first does."""
        formula, frame = design.formula, design.frame
        nodes = (*formula.predictors, *formula.past_responses)
        needed = dict.fromkeys(part for node in nodes for part in fixed_parts(node))
        added = {node: self._values(node, design) for node in needed}
        lacks = {node: gaps for node, (_, gaps) in added.items()}
        all_weights = None
        if weights and frame.weights is not None:
            node = Node("name", self.series.table.resolve(weights), text=weights)
            own = as_numbers(self._input(node), node)
            lacks[node], all_weights = ~(own > 0), np.append(frame.weights, own)
        count = self._count_known(lacks, design)
        # What no prediction reads, such as the response, repeats its first value.
        values = {
            node: concatenated(
                old, added[node][0][:count] if node in added else old[np.zeros(count, int)]
            )
            for node, old in frame.values.items()
        }
        rows = np.append(frame.rows, self.steps[:count])
        kept = None if all_weights is None else all_weights[: len(rows)]
        return design.on(replace(frame, rows=rows, values=values, weights=kept))

    def _values(self, node: Node, design: Design) -> tuple[Column, Bools]:
        """A part of the frame at each step, and where it lacks a value."""
        value = evaluate(node, self._lookup)
        column = value if isinstance(value, Categories) else as_numbers(value, node)
        lacks = is_missing(column) if isinstance(column, Categories) else ~np.isfinite(column)
        if node.is_call(WITH_GAPS):
            lacks[:] = False
        # impute() and is.na() stand in for an empty cell, but not for a row that is absent.
        for name in node.columns():
            if not self._follows_time(name.head):
                lacks |= self.steps - name.lag >= len(self.series.table)
        if (lags := design.formula.lags_response(node)) and not isinstance(column, Categories):
            # From here on the model's own forecasts take its place.
            column[min(lags) :], lacks[min(lags) :] = 0, False
        return column, lacks

    def _count_known(self, lacks: dict[Node, Bools], design: Design) -> int:
        if first := next((node for node, gaps in lacks.items() if gaps[0]), None):
            raise self._no_value(first, design)
        return min(
            (int(gaps.argmax()) for gaps in lacks.values() if gaps.any()), default=self.count
        )

    def _no_value(self, node: Node, design: Design) -> DataError:
        table, names = self.series.table, [column.head for column in node.columns()]
        hint = "add rows at the end with the predictors, and an empty response."
        if design.formula.lags_response(node):
            hint = "fill in the responses that are missing near the end."
        elif not table.time and len(names) == 1 and table.holds_dates(names[0]):
            hint = f"add --time {as_argument(names[0])}."
        return DataError("no_forecast", f"{node.text} has no value for the next step.", hint)

    def _lookup(self, node: Node) -> Value | None:
        if node.is_call("season"):
            return seasons(node, self.series.table, self.steps, self.times)
        if node.is_call(LOCAL):
            return local_days(node, self.series.table, self._lookup)
        return self._input(node) if is_input(node) else derived(node, self._lookup)

    def _input(self, node: Node) -> Column:
        (name,), table = node.columns(), self.series.table
        steps = self.steps - name.lag
        if self._follows_time(name.head):
            times = np.concatenate([self.series.times_at(steps[steps < self.start]), self.times])
            column = self._from_time(node, times[: self.count])
            if column is not None:
                return column
        return read_input(node, _at_steps(table, steps))

    def _follows_time(self, name: str) -> bool:
        table = self.series.table
        return table.time is not None and name in table.parts(table.time, ",")

    def _from_time(self, node: Node, times: Times) -> Column | None:
        """A column of --time at these times, such as the month of year,month."""
        table, name = self.series.table, node.columns()[0].head
        assert table.time is not None and self.series.times is not None
        parts = table.parts(table.time, ",")
        if name == parts[0]:
            return None if node.args else _leading_part(times, table, parts)
        # Any other part repeats, so it is copied from a row that has the same.
        units = ["clock"] if table.holds_dates(parts[0]) else ["month", "day", "clock"]
        unit = units[parts.index(name) - 1]
        seen, wanted = (
            time_of_day(each) if unit == "clock" else date_part(each, unit)
            for each in (self.series.times, times)
        )
        distinct, firsts = np.unique(seen, return_index=True)
        at = np.searchsorted(distinct, wanted).clip(max=len(distinct) - 1)
        return read_input(node, _at_steps(table, np.where(distinct[at] == wanted, firsts[at], -1)))


def _leading_part(times: Times, table: Table, parts: list[str]) -> Floats:
    """The first column of --time: the time itself, its date or its year."""
    if not are_instants(times):
        return np.array(times, float)
    if len(parts) == 1:
        return as_days(times)
    if table.holds_dates(parts[0]):
        return np.floor(as_days(times))
    return date_part(times, "year")


def _at_steps(table: Table, steps: Ints) -> Table:
    """Steps before its start or past its end have no values."""
    is_inside = (steps >= 0) & (steps < len(table))
    return table.arranged(np.where(is_inside, steps, -1))
