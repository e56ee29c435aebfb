"""A source whose columns may still be text, and are typed when first asked for."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeGuard, TypeVar

import numpy as np

from cvboot.arrays import Bools, Floats, Instants
from cvboot.data.categories import Categories, number_label
from cvboot.data.csv import numbers
from cvboot.data.csv.options import CsvOptions
from cvboot.data.csv.stand_ins import find_stand_ins
from cvboot.data.dates import IN_UTC
from cvboot.data.source import ColumnSource, Typed, Wanted
from cvboot.errors import FileError
from cvboot.phrases import as_argument, as_name, quote

if TYPE_CHECKING:
    from cvboot.data.csv.text import TextColumn

Read = TypeVar("Read", bound=Typed)


class _Parted(NamedTuple):
    """A column of numbers, as the rows that a run keeps and the others."""

    is_kept: Bools
    kept: Floats
    others: Floats

    def joined(self) -> Floats:
        column = np.empty(len(self.is_kept))
        column[self.is_kept], column[~self.is_kept] = self.kept, self.others
        return column


class CellSource(ColumnSource):
    """A DataFrame's text is typed as a file's is, so the two give the same numbers."""

    def __init__(self, name: str, headers: Sequence[str], options: CsvOptions) -> None:
        self.name, self.options, self.n_rows = name, options, 0
        self.names = [header for header in dict.fromkeys(headers) if header]
        self.positions: dict[str, list[int]] = {}
        for at, header in enumerate(headers):
            self.positions.setdefault(header, []).append(at)
        # The columns that the command spells out, and does not reach through a dot.
        self._named: Collection[str] = ()
        # What reading each column has found.
        self.markers = {}
        self._stored: dict[str, Typed | _Parted | None] = {}
        self._typed: dict[str, Typed] = {}
        self._symbols: dict[str, str] = {}
        self._date_formats: dict[str, str] = {}
        self._missing_words: dict[str, Mapping[str, bool]] = {}

    @abstractmethod
    def load(self, name: str) -> Typed | None:
        """The column, if it is stored with a type and not as text. Each is asked for once."""

    @abstractmethod
    def text(self, name: str) -> "TextColumn": ...

    def stored(self, name: str) -> Typed | None:
        """What `load` gives."""
        column = self._stored[name] if name in self._stored else self.load(name)
        self._stored[name] = whole = column.joined() if isinstance(column, _Parted) else column
        return whole

    def share(self, name: str, is_kept: Bools, kept: Floats) -> None:
        name = self.resolve(name)
        column = self._typed.get(name)
        if is_numbers(column) and column is self._stored.get(name):
            self._stored[name] = _Parted(is_kept, kept, column[~is_kept])
            del self._typed[name]

    def choose(self, wanted: Wanted) -> Collection[str]:
        """The columns that a run may use. At least one that it names must be here."""
        self._named = {header for name in wanted.names if (header := self.find(name))}
        if not self._named and not wanted.all_columns:
            self.resolve(next(iter(wanted.names)))
        of_dot = set(self.names if wanted.all_columns else ())
        return of_dot.difference(map(self.find, wanted.left_out)).union(self._named)

    def read_as_dates(self, names: Iterable[str]) -> None:
        for name in filter(None, map(self.find, names)):
            self._typed[name] = self._read(name, lambda text: text.instants())

    def typed(self, name: str, like: ColumnSource | None = None) -> Typed:
        name = self.resolve(name)
        earlier = like.typed(name) if like else None
        if isinstance(earlier, Categories) and not earlier.is_logical:
            if self.stored(name) is None:
                return self._read(name, lambda text: text.words(), like)
            return self.labels(name, as_factor=True)
        if name not in self._typed:
            column = self.stored(name)
            if column is None:
                column = self._read(name, lambda text: text.typed(), like)
            if is_numbers(column):
                self.blank_declared_numbers(name, column)
                self._refuse_stand_ins(name, column, earlier)
            self._typed[name] = column
        return self._typed[name]

    def labels(self, name: str, as_factor: bool, like: ColumnSource | None = None) -> Categories:
        name = self.resolve(name)
        column = self.stored(name)
        if isinstance(column, Categories):
            return column
        if is_numbers(column):
            self.blank_declared_numbers(name, column)
            return Categories.from_numbers(column)
        return self._read(name, lambda text: text.labels(as_factor), like)

    def local_times(self, name: str) -> Instants | None:
        name = self.resolve(name)
        if not (form := self._date_formats.get(name, "")).endswith(IN_UTC):
            return None
        text = self.text(name)
        text.date_format = form.removesuffix(IN_UTC)
        return text.instants()

    def notes(self) -> Sequence[str]:
        names = (name for name in self.names if name in self._symbols)
        return [
            f"Read {as_name(name)} as written, without its {self._symbols[name]}." for name in names
        ]

    def blank_declared_numbers(self, name: str, column: Floats) -> None:
        """--na -999 also means -999.0. The column is changed in place."""
        for token in self.options.na:
            if numbers.is_plain(token, ".") and (declared := column == float(token)).any():
                column[declared] = np.nan
                self.markers[name] = sorted({*self.markers.get(name, []), token})

    def _read(
        self, name: str, how: Callable[["TextColumn"], Read], like: ColumnSource | None = None
    ) -> Read:
        """Type a column of text, as the source `like` has begun to, and keep what that finds."""
        text = self.text(name)
        if name not in self._named:
            text.factor_term = f". - {as_name(name)} + {text.factor_term}"
        if isinstance(like, CellSource):
            text.date_format = like._date_formats.get(like.resolve(name))
            text.is_missing_word = like._missing_words.get(like.resolve(name), {})
        column = how(text)
        self.markers[name] = text.missing_markers()
        self._missing_words[name] = text.is_missing_word
        if text.date_format:
            self._date_formats[name] = text.date_format
        if text.symbol:
            self._symbols[name] = text.symbol
        return column

    def _refuse_stand_ins(self, name: str, column: Floats, earlier: Typed | None) -> None:
        if self.options.na:
            return
        # A test file may be too short to show what is usual.
        together = np.concatenate([earlier, column]) if is_numbers(earlier) else column
        found = [value for value in find_stand_ins(together) if value in column]
        if not found:
            return
        row = int(np.isin(column, found).argmax())
        message = (
            f"Column {quote(name)} has {number_label(float(column[row]))} on {self.locate(row)}, "
            "far from its other values: it may stand for a missing value."
        )
        declared = " ".join(f"--na {as_argument(number_label(value))}" for value in found)
        hint = f"if it does, add {declared}; if it is a real value, add --na ''."
        raise FileError("ambiguous_number", message, hint)


def is_numbers(column: Typed | None) -> TypeGuard[Floats]:
    return isinstance(column, np.ndarray) and column.dtype.kind == "f"
