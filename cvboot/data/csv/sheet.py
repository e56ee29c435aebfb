"""A CSV file as a source of columns."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeGuard, TypeVar

import numpy as np

from cvboot.arrays import Floats
from cvboot.data.categories import Categories, number_label
from cvboot.data.csv import numbers, parser, rows, totals
from cvboot.data.csv.file import Content, load
from cvboot.data.csv.layout import Layout, find_layout
from cvboot.data.csv.stand_ins import find_stand_ins
from cvboot.data.source import ColumnSource, Typed, Wanted
from cvboot.errors import FileError
from cvboot.phrases import as_argument, as_name, quote
from cvboot.settings import Reading

if TYPE_CHECKING:
    from cvboot.data.csv.text import TextColumn

Read = TypeVar("Read", bound=Typed)


class CsvSource(ColumnSource):
    """Made by `read_sheet`. Its columns are split at once, and typed when first asked for."""

    def __init__(self, content: Content, layout: Layout, reading: Reading) -> None:
        self.content, self.layout, self.reading = content, layout, reading
        self.name = content.name
        self.names = [name for name in dict.fromkeys(layout.names) if name]
        self.n_rows = 0
        self._positions: dict[str, list[int]] = {}
        for at, name in enumerate(layout.names):
            self._positions.setdefault(name, []).append(at)
        self._cells = parser.Cells(0, {}, {}, {}, layout.width)
        # The columns that the command spells out, and does not reach through a dot.
        self._named: Collection[str] = ()
        # By position, what reading a column has found.
        self._typed: dict[int, Typed] = {}
        self._markers: dict[int, list[str]] = {}
        self._symbols: dict[int, str] = {}
        self._date_formats: dict[int, str | None] = {}
        self._missing_words: dict[int, Mapping[str, bool]] = {}

    def split(self, wanted: Wanted) -> None:
        """Parse the columns that a run may use, and refuse rows that are no observations."""
        self._named = {header for name in wanted.names if (header := self.find(name))}
        if not self._named:
            self.resolve(next(iter(wanted.names)))
        names = set(self.names) if wanted.all_columns else self._named
        labels = {self.find(name) for name in (*wanted.labels, *wanted.dates)}
        used = [at for at, name in enumerate(self.layout.names) if name in names]
        as_text = [at for at in used if self.layout.names[at] in labels]
        self._cells = parser.split(self.content, self.layout, used, as_text, self.reading.na)
        self.content.check_unchanged()
        self.n_rows, self._markers = self._cells.n_rows, dict(self._cells.markers)
        for at, column in self._cells.floats.items():
            self._blank_declared_numbers(at, column)
        row = totals.find_totals(self.content, self.layout, list(self._cells.floats.values()))
        if row is not None:
            message = f"The row on {self.locate(row % self.n_rows)} looks like a totals row."
            raise FileError("totals_row", message, "remove it; if it is an observation, move it.")
        for name in filter(self.find, wanted.dates):
            at = self._position(name)
            self._typed[at] = self._read(at, lambda text: text.instants())

    def typed(self, name: str, like: Self | None = None) -> Typed:
        at = self._position(name)
        earlier = like.typed(name) if like else None
        if isinstance(earlier, Categories) and not earlier.is_logical:
            if at in self._cells.floats:
                return self.labels(name, as_factor=True)
            return self._read(at, lambda text: text.words(), like)
        if at not in self._typed:
            column: Typed | None = self._cells.floats.get(at)
            if column is None:
                column = self._read(at, lambda text: text.typed(), like)
            if _is_numbers(column):
                self._blank_declared_numbers(at, column)
                self._refuse_stand_ins(at, column, earlier)
            self._typed[at] = column
        return self._typed[at]

    def labels(self, name: str, as_factor: bool, like: Self | None = None) -> Categories:
        at = self._position(name)
        if at in self._cells.floats:
            return Categories.from_numbers(self._cells.floats[at])
        return self._read(at, lambda text: text.labels(as_factor), like)

    def locate(self, row: int) -> str:
        return f"line {rows.line_of(self.content, self.layout, row)} of {self.name}"

    def missing_markers(self, name: str) -> Sequence[str]:
        return self._markers.get(self._position(name), [])

    def notes(self) -> Sequence[str]:
        symbols = [
            f"Read {as_name(self.layout.names[at])} as written, without its {symbol}."
            for at, symbol in sorted(self._symbols.items())
        ]
        return [*self.layout.notes, *symbols]

    def hint_for_unknown(self, name: str) -> str:
        if self.reading.sep and len(self.names) == 1:
            return "--sep does not split the header; leave it out to have it detected."
        hint = super().hint_for_unknown(name)
        if not name.isascii() and not all(other.isascii() for other in self.names):
            hint += " If the names look garbled, give the file's --encoding."
        return hint

    def _position(self, name: str) -> int:
        first, *others = self._positions[self.resolve(name)]
        if others:
            message = (
                f"The header on line {self.layout.header_line} of {self.name} has "
                f"{quote(name)} twice, as columns {first + 1} and {others[0] + 1}."
            )
            raise FileError("duplicate_header", message, "rename one of them.")
        if first >= self._cells.shortest:
            raise rows.short_row(self.content, self.layout, first)
        return first

    def _read(self, at: int, how: Callable[["TextColumn"], Read], like: Self | None = None) -> Read:
        """Type a column of text, as the source `like` has begun to, and keep what that finds."""
        # Imported late, as a file of plain numbers does without Arrow's compute functions.
        from cvboot.data.csv.text import TextColumn

        name = self.layout.names[at]
        text = TextColumn(
            name,
            self._cells.texts[at],
            self.reading,
            self.locate,
            decimal=self.layout.decimal,
            quoting=self.layout.quoting,
            encoding=self.content.encoding,
        )
        if name not in self._named:
            text.factor_term = f". - {as_name(name)} + {text.factor_term}"
        if like:
            text.date_format = like._date_formats.get(like._position(name))
            text.is_missing_word = like._missing_words.get(like._position(name), {})
        column = how(text)
        self._markers[at] = text.missing_markers()
        self._missing_words[at] = text.is_missing_word
        if text.date_format:
            self._date_formats[at] = text.date_format
        if text.symbol:
            self._symbols[at] = text.symbol
        return column

    def _blank_declared_numbers(self, at: int, column: Floats) -> None:
        """--na -999 also means -999.0."""
        for token in self.reading.na:
            if numbers.is_plain(token, ".") and (declared := column == float(token)).any():
                column[declared] = np.nan
                self._markers[at] = sorted({*self._markers.get(at, []), token})

    def _refuse_stand_ins(self, at: int, column: Floats, earlier: Typed | None) -> None:
        if self.reading.na:
            return
        # A test file may be too short to show what is usual.
        together = np.concatenate([earlier, column]) if _is_numbers(earlier) else column
        found = [value for value in find_stand_ins(together) if value in column]
        if not found:
            return
        row = int(np.isin(column, found).argmax())
        message = (
            f"Column {quote(self.layout.names[at])} has {number_label(float(column[row]))} on "
            f"{self.locate(row)}, far from its other values: it may stand for a missing value."
        )
        options = " ".join(f"--na {as_argument(number_label(value))}" for value in found)
        hint = f"if it does, add {options}; if it is a real value, add --na ''."
        raise FileError("ambiguous_number", message, hint)


def _is_numbers(column: Typed | None) -> TypeGuard[Floats]:
    return isinstance(column, np.ndarray) and column.dtype.kind == "f"


def read_sheet(
    path: Path, wanted: Wanted, reading: Reading, meanwhile: Callable[[], object] = lambda: None
) -> CsvSource:
    """Read the `wanted` columns of a CSV file, or of standard input, then call `meanwhile`."""
    content = load(path, reading.encoding)
    source = CsvSource(content, find_layout(content, wanted.names, reading), reading)
    source.split(wanted)
    meanwhile()
    return source
