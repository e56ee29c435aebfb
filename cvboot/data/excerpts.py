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


class Memo(dict[Hashable, Any]):
    """What has been read from a table's sources. Any array here is a column, with every row."""

    def recall(self, key: Hashable, read: Callable[[], Value]) -> Value:
        if key not in self:
            self[key] = read()
        value: Value = self[key]
        return value


class _Excerpt(Memo):
    def recall(self, key: Hashable, read: Callable[[], Value]) -> Value:
        if key not in self:
            raise LeftBehind
        return super().recall(key, read)


@dataclass(frozen=True)
class _SomeRows:
    """Stands in for a column, and is indexed by the same row numbers."""

    rows: Ints
    values: np.ndarray

    def __getitem__(self, rows: Ints) -> np.ndarray:
        return self.values[np.searchsorted(self.rows, rows)]


def cut(value: Any, rows: Ints) -> Any:
    """A `Memo`, or a part of one, with only these ascending rows of each column."""
    match value:
        case dict():
            # Another thread may be adding to it.
            return _Excerpt({key: cut(each, rows) for key, each in value.copy().items()})
        case Categories():
            return replace(value, codes=cut(value.codes, rows))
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
