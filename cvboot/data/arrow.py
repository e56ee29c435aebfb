"""A pandas DataFrame, an Arrow table or a Parquet file as a source of columns."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, types

from cvboot import parallel
from cvboot.arrays import Floats, Instants, Times
from cvboot.data.categories import LOGICAL_LEVELS, Categories
from cvboot.data.csv.cells import CellSource, is_numbers
from cvboot.data.csv.file import Content
from cvboot.data.csv.options import CsvOptions
from cvboot.data.csv.text import TextColumn
from cvboot.data.dates import are_instants, keeps_local_clock
from cvboot.data.source import ColumnSource, Typed, Wanted, tidy
from cvboot.errors import CvbootError, FileError
from cvboot.phrases import as_name, quote

# The names that pandas gives an index or a column that has none.
_UNNAMED = re.compile(r"__index_level_\d+__|Unnamed: \d+")
_NUMBER_TYPES = (types.is_integer, types.is_floating, types.is_decimal, types.is_null)
_BATCH_CELLS = 2**20


class ArrowSource(CellSource):
    """Only the columns in use are converted, and the caller's data are never changed."""

    def __init__(
        self,
        name: str,
        headers: Sequence[object],
        n_rows: int,
        fetch: Callable[[Sequence[int]], Sequence[pa.ChunkedArray]],
        options: CsvOptions,
    ) -> None:
        """`fetch` gives the columns at some positions."""
        names = ["" if _UNNAMED.fullmatch(str(header)) else tidy(str(header)) for header in headers]
        super().__init__(name, names, options)
        self.n_rows, self._headers, self._fetch = n_rows, names, fetch
        self._texts: dict[str, pa.ChunkedArray] = {}

    def prepare(self, wanted: Wanted) -> None:
        if not self.n_rows:
            raise FileError(
                "no_rows", f"There are no rows in {self.name}.", "check the step that made it."
            )
        chosen = self.choose(wanted)
        # Each fetch from Parquet parses a footer that describes every column.
        names = [name for name in self.names if name in chosen and len(self.positions[name]) == 1]
        spans = parallel.spans(len(names), _BATCH_CELLS // self.n_rows)
        parallel.for_each(lambda span: self._preload(names[span]), spans)
        dates = filter(self.find, wanted.dates(self.options.date_format))
        self.read_as_dates(name for name in dates if not self._holds_instants(name))

    def locate(self, row: int) -> str:
        return f"row {row + 1} of {self.name}"

    def load(self, name: str) -> Typed | None:
        return self._converted(self._cells(name), name)

    def labels(self, name: str, as_factor: bool, like: ColumnSource | None = None) -> Categories:
        column = self.stored(self.resolve(name))
        # Through their text, long whole numbers keep every digit.
        if is_numbers(column) and (np.abs(column) >= 2**53).any():
            return self.text(self.resolve(name)).labels(as_factor)
        return super().labels(name, as_factor, like)

    def local_times(self, name: str) -> Instants | None:
        cells = self._cells(self.resolve(name))
        if not getattr(cells.type, "tz", None):
            return super().local_times(name)
        local = _instants(compute.local_timestamp(cells))
        is_local = np.array_equal(local, _instants(cells), equal_nan=True)
        return None if is_local else local

    def text(self, name: str) -> TextColumn:
        return self._as_text_column(self._cells(name), name)

    @cached_property
    def first_times(self) -> tuple[str, Times] | None:
        """The first column's name and values, unless they are labels or junk."""
        # A DataFrame's plain row numbers are no column.
        for at, name in enumerate(self._headers[:2]):
            with suppress(CvbootError):
                column = self._converted(cells := self._fetch([at])[0], name)
                column = self._as_text_column(cells, name).typed() if column is None else column
                if not isinstance(column, Categories) and (name or are_instants(column)):
                    return name, column
            if name:
                break
        return None

    @property
    def all_columns(self) -> ColumnSource:
        return self

    def _preload(self, names: Sequence[str]) -> None:
        fetched = self._fetch([self.positions[name][0] for name in names])
        for name, cells in zip(names, fetched, strict=True):
            # A column of a bad type is refused only if it is used.
            with suppress(FileError):
                self._stored[name] = self._converted(cells, name)
                if self._stored[name] is None:
                    self._texts[name] = cells

    def _holds_instants(self, name: str) -> bool:
        column = self.stored(self.resolve(name))
        return isinstance(column, np.ndarray) and are_instants(column)

    def _cells(self, name: str) -> pa.ChunkedArray:
        first, *others = self.positions[name]
        if others:
            message = f"There are two columns called {quote(name)} in {self.name}."
            raise FileError("duplicate_header", message, "rename one of them.")
        return self._texts[name] if name in self._texts else self._fetch([first])[0]

    def _as_text_column(self, cells: pa.ChunkedArray, name: str) -> TextColumn:
        return TextColumn(name, _as_text(cells), self.options, self.locate, encoding="utf-8")

    def _converted(self, cells: pa.ChunkedArray, name: str) -> Typed | None:
        """None for text, which is typed as a file's is."""
        kind = cells.type
        if types.is_dictionary(kind):
            return self._categories(cells, name)
        if types.is_boolean(kind):
            return Categories(cells.cast(pa.int64()).fill_null(-1).to_numpy(), LOGICAL_LEVELS)
        if types.is_timestamp(kind) or types.is_date(kind):
            return _instants(cells)
        if any(test(kind) for test in _NUMBER_TYPES):
            values: Floats = cells.cast(pa.float64(), safe=False).to_numpy()
            # --na blanks values in place, and these may be the caller's own.
            return values.copy() if self.options.na else values
        if (
            types.is_nested(kind)
            or types.is_duration(kind)
            or isinstance(kind, pa.BaseExtensionType)
        ):
            message = f"Column {quote(name)} of {self.name} holds values of the type {kind}."
            hint = (
                f"turn it into numbers, dates or text, or leave it out, as in . - {as_name(name)}."
            )
            raise FileError("bad_type", message, hint)
        return None

    def _categories(self, cells: pa.ChunkedArray, name: str) -> Categories:
        """An ordered category keeps its order, and so its baseline."""
        labels = self._as_text_column(cells, name).labels(as_factor=True)
        if not cells.type.ordered:
            return labels
        declared = _as_text(cells.combine_chunks().dictionary).to_pylist()
        places = {tidy(level): at for at, level in enumerate(declared)}
        order = np.argsort(
            [places.get(level, len(places)) for level in labels.levels], kind="stable"
        )
        return labels.recoded(np.argsort(order), [labels.levels[at] for at in order.tolist()])


def _as_text(cells: Any) -> Any:
    if types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if types.is_timestamp(cells.type) or types.is_date(cells.type):
        times = _instants(cells)
        return pa.chunked_array(
            [pa.array(np.datetime_as_string(times, "auto"), mask=np.isnat(times))]
        )
    return cells if types.is_binary(cells.type) else cells.cast(pa.large_string())


def _instants(cells: Any) -> Instants:
    def as_numpy(stamps: Any) -> Instants:
        return np.asarray(stamps.cast(pa.timestamp("us"), safe=False), "datetime64[us]")

    universal = as_numpy(cells)
    if not getattr(cells.type, "tz", None):
        return universal
    local = as_numpy(compute.local_timestamp(cells))
    return local if keeps_local_clock(local, universal) else universal


def from_table(table: pa.Table, name: str, options: CsvOptions) -> ArrowSource:
    def fetch(positions: Sequence[int]) -> list[pa.ChunkedArray]:
        return [table.column(at) for at in positions]

    return ArrowSource(name, table.column_names, len(table), fetch, options)


def from_frame(frame: Any, name: str, options: CsvOptions) -> ArrowSource:
    """The levels of the index come first, as to_csv() writes them. Only a named one can be used."""
    levels = frame.index.nlevels
    headers = ["" if header is None else header for header in (*frame.index.names, *frame.columns)]

    def column(at: int) -> pa.ChunkedArray:
        values = (
            frame.index.get_level_values(at).to_series()
            if at < levels
            else frame.iloc[:, at - levels]
        )
        if str(values.dtype).startswith("period"):
            values = values.dt.to_timestamp()
        elif str(values.dtype) == "category" and values.cat.categories.dtype.kind not in "iufbM":
            # Such as the intervals of pd.cut().
            values = values.cat.rename_categories(str)
        try:
            cells = pa.array(values, from_pandas=True)
        except (pa.ArrowException, TypeError, OverflowError):
            # A mix of numbers and text, say, is what its CSV file would hold.
            cells = pa.array(values.astype(object).map(str, na_action="ignore"), from_pandas=True)
        return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])

    return ArrowSource(name, headers, len(frame), lambda at: list(map(column, at)), options)


def from_parquet(content: Content, options: CsvOptions) -> ArrowSource:
    """Only the columns in use are read."""
    from pyarrow import parquet

    def read(work: Callable[[Any], Any]) -> Any:
        store = (
            pa.BufferReader(content.store) if isinstance(content.store, bytes) else content.store
        )
        try:
            with parquet.ParquetFile(store) as file:
                found = work(file)
        except (pa.ArrowException, OSError):
            message = f"The Parquet data in {content.name} is damaged or cut short."
            raise FileError("unreadable_file", message, "export or copy the file again.") from None
        content.check_unchanged()
        return found

    headers, n_rows = read(lambda file: (file.schema_arrow.names, file.metadata.num_rows))

    def fetch(positions: Sequence[int]) -> list[pa.ChunkedArray]:
        names = [headers[at] for at in positions]
        table = read(lambda file: file.read(names, use_threads=False))
        return [table.column(name) for name in names]

    return ArrowSource(content.name, headers, n_rows, fetch, options)
