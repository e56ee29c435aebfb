"""Chosen rows of one or two sources, in a chosen order."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Protocol

import numpy as np

from cvboot.arrays import Bools, Floats, Ints, Times
from cvboot.data.categories import Categories, Column, concatenated, is_missing, take
from cvboot.data.cycles import Cycle
from cvboot.data.dates import Clock, are_instants, as_days
from cvboot.data.excerpts import Memo, SourceOutline, Value, cut
from cvboot.data.joins import combinations, read_times
from cvboot.data.source import ColumnSource, Typed
from cvboot.errors import DataError
from cvboot.phrases import as_name, quote


class Unused(Protocol):
    """What a source can still tell of the columns that the run did not ask for."""

    @property
    def first_times(self) -> tuple[str, Times] | None:
        """The first column's name and values, if those look like dates or years."""

    @property
    def all_columns(self) -> ColumnSource | None:
        """The same rows, with every column."""


@dataclass(frozen=True)
class Panel:
    """Several series in one table: each row's series, or -1 for none, and its step there."""

    groups: Ints
    steps: Ints


@dataclass(frozen=True)
class Table:
    """The rows of a second source, the test file, follow those of the first."""

    sources: tuple[ColumnSource, ...]
    # None is every row in file order; -1 is a period that the file lacks.
    rows: Ints | None = None
    # One for each source, or none.
    unused: tuple[Unused, ...] = ()
    # The column of --time, in which numbers such as 202401 are dates.
    time: str | None = None
    # None where the rows of each file are the steps of one series.
    panel: Panel | None = None
    # How many rows of each file --where has left out.
    excluded: tuple[int, int] = (0, 0)
    # That of the calendar of --time, once the rows are in its order.
    cycle: Cycle | None = None
    _whole: Memo = field(default_factory=Memo, repr=False)

    def __len__(self) -> int:
        return (
            sum(source.n_rows for source in self.sources) if self.rows is None else len(self.rows)
        )

    @property
    def names(self) -> list[str]:
        return self.sources[0].names

    @property
    def source_name(self) -> str:
        return self.sources[0].name

    def find(self, name: str) -> str | None:
        return self.sources[0].find(name)

    def resolve(self, name: str) -> str:
        return self.sources[0].resolve(name)

    def parts(self, name: str, separator: str) -> list[str]:
        """The columns that an option's value joins, as in a:b, unless one has that very name."""
        names = [name] if self.find(name) else name.split(separator)
        return [self.resolve(each) for each in names]

    def typed(self, name: str, source: int = 0) -> Typed:
        """A column of one source, with all of its rows."""
        return self.sources[source].typed(name, like=self.sources[0] if source else None)

    def is_time(self, name: str) -> bool:
        """Whether this is the one column of --time."""
        return self.time is not None and self.find(self.time) == self.resolve(name)

    def column(self, name: str) -> Column:
        """Numbers or categories. Dates are days since 1970, as in R."""
        if self.find(name) is None and ":" in name:
            return self.labels(name, as_factor=True)
        if self.is_time(name):
            return self._chosen("time", name, lambda _: _as_column(self._all_times(name)))
        return self._chosen("column", name, lambda at: _as_column(self.typed(name, at)))

    def share(self, name: str, is_kept: Bools, kept: Floats) -> None:
        """Let go of a column of numbers, as the caller holds a copy of the rows that it keeps."""
        if self.rows is None and len(self.sources) == 1:
            self._whole.pop(("column", name), None)
            self.sources[0].share(name, is_kept, kept)

    def labels(self, name: str, as_factor: bool = False) -> Categories:
        """A column as categories; for a:b, the combinations of two."""

        def read(at: int) -> Categories:
            source, like = self.sources[at], self.sources[0] if at else None
            return combinations(
                [source.labels(part, as_factor, like) for part in self.parts(name, ":")]
            )

        labels = self._chosen(f"labels {as_factor}", name, read)
        assert isinstance(labels, Categories)
        return labels

    def times(self, name: str) -> Times:
        """What a value of --time gives, such as year,month. Only for rows that DATA has."""
        times = self._all_times(name)
        return times if self.rows is None else times[self.rows]

    def holds_dates(self, name: str) -> bool:
        """Whether the numbers of `column` count days."""

        def read() -> bool:
            typed = self._all_times(name) if self.is_time(name) else self.typed(name)
            return not isinstance(typed, Categories) and are_instants(typed)

        return self.remembered(("dates", name, self.time), read)

    def clock(self, name: str) -> Clock | None:
        """The time zone of a column of stamps that are held in UTC."""

        def read() -> Clock | None:
            parts = [
                (self.typed(name, at), source.local_times(name))
                for at, source in enumerate(self.sources)
                if source.find(name)
            ]
            zoned = [pair for pair in parts if pair[1] is not None]
            columns = [np.concatenate(each) for each in zip(*zoned, strict=True)]
            return Clock.of(*columns) if zoned else None

        return self.remembered(("clock", name), read)

    def earlier(self, lag: int) -> Ints:
        """For each row, the position `lag` steps before it in its own series and file, or -1."""
        positions, files = np.arange(len(self)), self.in_test_file()
        if self.panel is None:
            found = np.maximum(positions - lag, -1)
            return np.where(files[found] == files, found, -1)
        groups, steps = self.panel.groups, self.panel.steps
        keys = (2 * groups + files) * (steps.max() + 1) + steps
        rows = np.argsort(keys, kind="stable")
        found = rows[np.searchsorted(keys[rows], keys - lag)]
        return np.where((keys[found] == keys - lag) & (steps >= lag) & (groups >= 0), found, -1)

    def has_value(self, name: str, is_label: bool) -> Bools:
        return ~is_missing(self.labels(name) if is_label else self.column(name))

    def has_test_values(self, name: str) -> bool:
        """Whether the test file has this column, and a value in it on any of its rows."""
        if not self.sources[1].find(name):
            return False

        def read() -> bool:
            known = Table(self.sources, _whole=self._whole).has_value(name, is_label=False)
            return bool(known[self.sources[0].n_rows :].any())

        return self.remembered(("in test", name), read)

    def first_source(self) -> "Table":
        """Without the test file, which need not have the columns that only shape the folds."""
        if len(self.sources) == 1:
            return self
        rows = None if self.rows is None else self.rows[~self.in_test_file()]
        memo = self.remembered("first source", Memo)
        return Table(
            self.sources[:1], rows, self.unused[:1], self.time, excluded=self.excluded, _whole=memo
        )

    def file_rows(self, positions: Ints) -> Ints:
        """Each position's data row in its own file, from 1."""
        rows = positions if self.rows is None else self.rows[positions]
        if len(self.sources) > 1:
            rows = np.where(rows < self.sources[0].n_rows, rows, rows - self.sources[0].n_rows)
        return np.asarray(rows + 1)

    def in_test_file(self) -> Bools:
        first = self.sources[0].n_rows
        if self.rows is None:
            return np.repeat([False, True], [first, len(self) - first])
        return np.asarray(self.rows >= first)

    def locate(self, position: int) -> str:
        source = self.sources[int(self.in_test_file()[position])]
        return source.locate(int(self.file_rows(np.array([position]))[0]) - 1)

    def arranged(self, positions: Ints) -> "Table":
        rows = positions if self.rows is None else np.where(positions < 0, -1, self.rows[positions])
        return replace(self, rows=rows, panel=None)

    def keeping(self, is_kept: Bools) -> "Table":
        """Without the rows that a mask over all rows of the sources excludes."""
        is_kept = is_kept if self.rows is None else is_kept[self.rows]
        of_data, of_test = np.bincount(self.in_test_file()[~is_kept], minlength=2).tolist()
        return replace(self.arranged(np.flatnonzero(is_kept)), excluded=(of_data, of_test))

    def groups(self, name: str) -> list[tuple[str, "Table"]]:
        """One table for each value of a column. Rows without a value are in none."""
        labels = self.labels(name).compact()
        order = np.argsort(labels.codes, kind="stable")
        _, *parts = np.split(order, len(order) - np.cumsum(labels.counts()[::-1])[::-1])
        return list(zip(labels.levels, map(self.arranged, parts), strict=True))

    def remembered(self, key: Hashable, read: Callable[[], Value]) -> Value:
        """What takes a pass over whole sources is read once, for all the groups of --by."""
        return self._whole.recall(key, read)

    def excerpt(self) -> "Table":
        """With only its own rows of the columns that have been read, for another process."""
        assert self.rows is not None
        outlines = tuple(map(SourceOutline, self.sources))
        memo = cut(self._whole, np.sort(self.rows))
        return replace(self, sources=outlines, unused=outlines, _whole=memo)

    def _all_times(self, name: str) -> Times:
        return self.remembered(
            ("times", name), lambda: read_times(self.sources[0], self.parts(name, ","))
        )

    def _chosen(self, kind: str, name: str, read: Callable[[int], Column]) -> Column:
        def joined() -> Column:
            return reduce(lambda a, b: _joined(name, a, b), map(read, range(len(self.sources))))

        whole = self.remembered((kind, name), joined)
        return whole if self.rows is None else take(whole, self.rows)


def _as_column(typed: Typed) -> Column:
    if isinstance(typed, Categories):
        return typed
    values: Times = typed
    return as_days(values) if are_instants(values) else values


def _joined(name: str, first: Column, second: Column) -> Column:
    if isinstance(first, Categories) != isinstance(second, Categories):
        message = f"Column {quote(name)} holds numbers in one file and text in the other."
        hint = f"use factor({as_name(name)}) if it holds categories."
        raise DataError("stray_text", message, hint)
    return concatenated(first, second)
