"""Chosen rows of one or two sources, in a chosen order."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

from cvboot.arrays import Bools, Floats, Ints
from cvboot.data.categories import Categories, Column, take
from cvboot.data.dates import Instants, as_days
from cvboot.data.source import ColumnSource
from cvboot.errors import DataError
from cvboot.phrases import quote


@dataclass(frozen=True)
class Table:
    """The rows of a second source, the test file, follow those of the first."""

    sources: tuple[ColumnSource, ...]
    # None is every row in file order; -1 is a period that the file lacks.
    rows: Ints | None = None
    _whole: dict[tuple[str, str], Any] = field(default_factory=dict, repr=False)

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

    def column(self, name: str) -> Column:
        """Numbers or categories. Dates are days since 1970, as in R."""
        first = self.sources[0]

        def read(source: ColumnSource) -> Column:
            return _as_column(source.typed(name, like=None if source is first else first))

        return self._chosen("column", name, read)

    def labels(self, name: str, as_factor: bool = False) -> Categories:
        kind = f"labels {as_factor}"
        labels = self._chosen(kind, name, lambda source: source.labels(name, as_factor))
        assert isinstance(labels, Categories)
        return labels

    def times(self, name: str) -> Floats | Instants:
        times = self.sources[0].typed(name)
        if isinstance(times, Categories):
            example = quote(times.levels[0]) if times.levels else "nothing"
            message = f"Column {quote(name)} holds neither numbers nor dates, but {example}."
            raise DataError("bad_date", message, "give its --date-format, such as %d/%m/%Y.")
        return times if self.rows is None else times[self.rows]

    def has_value(self, name: str, is_label: bool) -> Bools:
        column = self.labels(name) if is_label else self.column(name)
        return np.asarray(
            column.codes >= 0 if isinstance(column, Categories) else ~np.isnan(column)
        )

    def first_source(self) -> "Table":
        """Without the test file, which need not have the columns that only shape the folds."""
        if len(self.sources) == 1:
            return self
        return Table(
            self.sources[:1], None if self.rows is None else self.rows[~self.in_test_file()]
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
        return replace(self, rows=rows)

    def groups(self, name: str) -> list[tuple[str, "Table"]]:
        """One table for each value of a column. Rows without a value are in none."""
        labels = self.labels(name).compact()
        order = np.argsort(labels.codes, kind="stable")
        _, *parts = np.split(order, len(order) - np.cumsum(labels.counts()[::-1])[::-1])
        return list(zip(labels.levels, map(self.arranged, parts), strict=True))

    def _chosen(self, kind: str, name: str, read: Callable[[ColumnSource], Column]) -> Column:
        if (kind, name) not in self._whole:
            parts = map(read, self.sources)
            self._whole[kind, name] = reduce(lambda a, b: _joined(name, a, b), parts)
        whole: Column = self._whole[kind, name]
        return whole if self.rows is None else take(whole, self.rows)


def _as_column(typed: Floats | Instants | Categories) -> Column:
    if isinstance(typed, Categories) or typed.dtype.kind != "M":
        return typed
    return as_days(typed)


def _joined(name: str, first: Column, second: Column) -> Column:
    if isinstance(first, Categories) and isinstance(second, Categories):
        return first.joined(second)
    if isinstance(first, Categories) or isinstance(second, Categories):
        message = f"Column {quote(name)} holds numbers in one file and text in the other."
        raise DataError("stray_text", message, f"use factor({name}) if it holds categories.")
    return np.concatenate([first, second])
