"""Some rows of a table, small enough to be sent to another process.

Sources type their columns on first use, from whole files. So an excerpt holds only what has been
read so far, and raises `LeftBehind` when asked for more.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeVar

import numpy as np

from cvboot.arrays import Ints
from cvboot.data.categories import Categories
from cvboot.data.source import ColumnSource

Value = TypeVar("Value")


class LeftBehind(Exception):
    """The work needs more than its excerpt holds, and must be done where the sources are."""


class Memo:
    """What has been read from a table's sources. Any array here is a column, with every row."""

    def __init__(self, values: dict[Hashable, Any] | None = None) -> None:
        self._values, self._is_excerpt = values or {}, values is not None

    def get(self, key: Hashable, read: Callable[[], Value]) -> Value:
        if key not in self._values:
            if self._is_excerpt:
                raise LeftBehind
            self._values[key] = read()
        value: Value = self._values[key]
        return value

    def excerpt(self, rows: Ints) -> "Memo":
        """With only these ascending rows of each column."""
        return Memo(_cut(self._values, rows))


@dataclass(frozen=True)
class _SomeRows:
    """Stands in for a column, and is indexed by the same row numbers."""

    rows: Ints
    values: np.ndarray

    def __getitem__(self, rows: Ints) -> np.ndarray:
        return self.values[np.searchsorted(self.rows, rows)]


def _cut(value: Any, rows: Ints) -> Any:
    match value:
        case Memo():
            return value.excerpt(rows)
        case dict():
            # Another thread may be adding to it.
            return {key: _cut(each, rows) for key, each in value.copy().items()}
        case Categories():
            return replace(value, codes=_cut(value.codes, rows))
        case np.ndarray():
            # A column of DATA alone ends before the test file's rows.
            own = rows[: np.searchsorted(rows, len(value))]
            return _SomeRows(own, value[own])
    return value


class SourceOutline(ColumnSource):
    """What a source has said of itself, without its cells."""

    def __init__(self, source: ColumnSource) -> None:
        self.name, self.names, self.n_rows = source.name, source.names, source.n_rows
        self.markers, self._notes = source.markers.copy(), source.notes()

    def notes(self) -> Sequence[str]:
        return self._notes

    def _left_behind(self, *_: object, **__: object) -> NoReturn:
        raise LeftBehind

    typed = labels = locate = local_times = hint_for_unknown = _left_behind
    first_times = all_columns = property(_left_behind)
