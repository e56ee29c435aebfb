"""What a run needs from its data, whatever holds them."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from cvboot.arrays import Bools, Floats, Instants
from cvboot.data.categories import Categories
from cvboot.errors import FileError
from cvboot.phrases import as_name, quote, suggest

Typed = Floats | Instants | Categories


@dataclass(frozen=True)
class Wanted:
    """The columns that a run may use. No others are parsed, and not all need exist."""

    names: Collection[str]
    # Identifiers, which stay text: 007 is not 7, and a long number keeps every digit.
    labels: Collection[str] = ()
    all_columns: bool = False
    # The value of --time.
    time: str | None = None
    # Those that `all_columns` can do without, as in y ~ . - id.
    left_out: Collection[str] = ()

    def with_labels(self, *options: str | None) -> "Wanted":
        """Also the columns that options such as --group may mean: a:b is one, or else a and b."""
        names = _columns_in(options, ":")
        return replace(self, names=[*self.names, *names], labels=[*self.labels, *names])

    def with_names(self, names: Iterable[str]) -> "Wanted":
        return replace(self, names=[*self.names, *names])

    def with_strata(self, stratify: str | None) -> "Wanted":
        return replace(self, names=[*self.names, *_columns_in([stratify], ":")])

    def with_time(self, time: str | None) -> "Wanted":
        return replace(self, names=[*self.names, *_columns_in([time], ",")], time=time)

    def dates(self, date_format: str | None) -> list[str]:
        """The columns that --date-format is for, even if they look like numbers."""
        if not self.time or not date_format:
            return []
        first, *others = self.time.split(",")
        return [self.time, first] if len(others) == 1 and "%d" in date_format else [self.time]


def _columns_in(options: Iterable[str | None], separator: str) -> list[str]:
    names = (name for value in options if value for name in (value, *value.split(separator)))
    return list(filter(None, dict.fromkeys(names)))


class ColumnSource(ABC):
    """Named columns of one length, each typed when it is first asked for."""

    # What messages call it, such as its path.
    name: str
    # Of the columns that have one, each once.
    names: list[str]
    n_rows: int
    # For each column read so far, how its missing values were written; "" is an empty cell.
    markers: dict[str, list[str]]

    @abstractmethod
    def typed(self, name: str, like: "ColumnSource | None" = None) -> Typed:
        """A column. What the source `like` has settled about it holds here too."""

    @abstractmethod
    def labels(self, name: str, as_factor: bool, like: "ColumnSource | None" = None) -> Categories:
        """A column as categories, whatever it holds. `as_factor` takes numbers by their value."""

    @abstractmethod
    def locate(self, row: int) -> str:
        """Where a row, counted from 0, came from: "line 7 of auto.csv"."""

    def share(self, name: str, is_kept: Bools, kept: Floats) -> None:  # noqa: B027
        """A caller has copied some rows of a column of numbers, which need not be held twice."""

    def lines(self, rows: Sequence[int]) -> Sequence[int | None]:
        """The line on which each of these rows, counted from 0, starts; None if it has none."""
        return [None] * len(rows)

    def missing_markers(self, name: str) -> Sequence[str]:
        return self.markers.get(self.resolve(name), [])

    def local_times(self, name: str) -> Instants | None:
        """A column that `typed` gives in UTC, on the clock that it was written in."""
        return None

    def notes(self) -> Sequence[str]:
        """Sentences for the report, on what was skipped or set aside in the columns read so far."""
        return []

    @cached_property
    def _name_set(self) -> frozenset[str]:
        return frozenset(self.names)

    def find(self, name: str) -> str | None:
        """The column that `name` means: itself, or the only one that differs just in case."""
        name = tidy(name)
        if name in self._name_set:
            return name
        alike = [header for header in self.names if header.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else None

    def resolve(self, name: str) -> str:
        """As `find`, but an unknown name is an error."""
        header = self.find(name)
        if header is None:
            message = f"{self.name} has no column {quote(name)}."
            raise FileError("unknown_column", message, self.hint_for_unknown(name))
        return header

    def hint_for_unknown(self, name: str) -> str:
        """The nearest name, or else a list of them all."""
        hint = suggest(name, self.names, "columns")
        # A formula ends a bare name at its first space or sign.
        for other in self.names:
            if other.startswith(name) and as_name(other) != other:
                return f"{hint} In a formula, write it between backticks: {as_name(other)}."
        return hint


def tidy(text: str) -> str:
    """Text without its padding, and with one spelling for each accent."""
    return unicodedata.normalize("NFC", text.strip().strip("\0\ufeff\u200b").strip())
