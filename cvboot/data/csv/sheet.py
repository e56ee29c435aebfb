"""One file, read: its columns by name, typed when first asked for."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cvboot.data.categories import Categories
from cvboot.data.csv import cells, numbers, rows, totals
from cvboot.data.csv.file import Source, load
from cvboot.data.csv.layout import Layout, find_layout
from cvboot.data.csv.parser import Cells
from cvboot.data.source import ColumnSource, Typed, Wanted
from cvboot.errors import FileError
from cvboot.phrases import quote
from cvboot.settings import Reading

if TYPE_CHECKING:
    from cvboot.data.csv.text import TextColumn


class Sheet(ColumnSource):
    def __init__(self, source: Source, layout: Layout, reading: Reading) -> None:
        self.source, self.layout, self.reading = source, layout, reading
        self.name = source.name
        self.names = [name for name in dict.fromkeys(layout.names) if name]
        self.n_rows = 0
        self._positions: dict[str, list[int]] = {}
        for at, name in enumerate(layout.names):
            self._positions.setdefault(name, []).append(at)
        self._cells: Cells = {}
        self._date_formats: dict[int, str | None] = {}
        self._typed: dict[int, Typed] = {}

    def hint_for_unknown(self, name: str) -> str:
        if self.reading.sep and len(self.names) == 1:
            return "--sep does not split the header; leave it out to have it detected."
        return super().hint_for_unknown(name)

    def typed(self, name: str, like: "Sheet | None" = None) -> Typed:
        """What the sheet `like` has settled about the column holds here too."""
        at = self._position(name)
        earlier = like.typed(name) if like else None
        if isinstance(earlier, Categories) and not earlier.is_logical:
            return self._text(at).words() if at in self._cells else self.labels(name, True)
        if at not in self._typed:
            text = self._text(at)
            text.date_format = like._date_formats.get(like._position(name)) if like else None
            self._keep(at, text.typed())
            self._date_formats[at] = text.date_format
        return self._typed[at]

    def read_as_dates(self, name: str) -> None:
        at = self._position(name)
        self._typed[at] = self._text(at).instants()

    def labels(self, name: str, as_factor: bool) -> Categories:
        at = self._position(name)
        if at in self._cells:
            return self._text(at).labels(as_factor)
        return Categories.from_numbers(np.asarray(self._typed[at]))

    def locate(self, row: int) -> str:
        return f"line {rows.line_of(self.source, self.layout, row)} of {self.source.name}"

    def fill(self, split: Cells) -> None:
        self.n_rows = len(next(iter(split.values())))
        floats = {at: column for at, column in split.items() if isinstance(column, np.ndarray)}
        self._cells = {at: column for at, column in split.items() if at not in floats}
        for at, column in floats.items():
            self._keep(at, column)
        row = totals.find_totals(self.source, self.layout, list(floats.values()))
        if row is not None:
            message = f"The row on {self.locate(row % self.n_rows)} looks like a totals row."
            raise FileError("totals_row", message, "remove it; if it is an observation, move it.")

    def _keep(self, at: int, column: Typed) -> None:
        if not isinstance(column, Categories) and column.dtype.kind == "f":
            # --na -999 also means -999.0.
            for token in filter(lambda token: numbers.is_plain(token, "."), self.reading.na):
                column[column == float(token)] = np.nan
        self._typed[at] = column

    def _position(self, name: str) -> int:
        first, *others = self._positions[self.resolve(name)]
        if others:
            message = (
                f"The header on line {self.layout.header_line} of {self.source.name} has "
                f"{quote(name)} twice, as columns {first + 1} and {others[0] + 1}."
            )
            raise FileError("duplicate_header", message, "rename one of them.")
        return first

    def _text(self, at: int) -> "TextColumn":
        # Imported late, as a file of plain numbers does without Arrow's compute functions.
        from cvboot.data.csv.text import TextColumn

        name = self.layout.names[at]
        return TextColumn(name, self._cells[at], self.layout, self.reading, self.locate)


def read_sheet(
    path: Path, wanted: Wanted, reading: Reading, meanwhile: Callable[[], object] = lambda: None
) -> Sheet:
    """Read a file, and run `meanwhile` while other threads parse it."""
    source = load(path, reading.encoding)
    layout = find_layout(source, wanted.names, reading.separator)
    sheet = Sheet(source, layout, reading)
    found = {sheet.find(name) for name in wanted.names} - {None}
    if not found:
        sheet.resolve(next(iter(wanted.names)))
    names = set(sheet.names) if wanted.all_columns else found
    labels = {sheet.find(name) for name in (*wanted.labels, *wanted.dates)}
    used = [at for at, name in enumerate(layout.names) if name in names]
    as_text = [at for at in used if layout.names[at] in labels]
    sheet.fill(cells.split(source, layout, used, as_text, reading, meanwhile))
    for name in filter(sheet.find, wanted.dates):
        sheet.read_as_dates(name)
    return sheet
