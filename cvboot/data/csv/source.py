"""A CSV file as a source of columns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cvboot.data.csv import parser, rows, totals
from cvboot.data.csv.cells import CellSource
from cvboot.data.csv.file import Content
from cvboot.data.csv.layout import Layout, find_layout
from cvboot.data.csv.options import CsvOptions
from cvboot.data.csv.rows import lines_of
from cvboot.data.source import Typed, Wanted
from cvboot.errors import FileError
from cvboot.phrases import quote

if TYPE_CHECKING:
    from cvboot.data.csv.text import TextColumn


class CsvSource(CellSource):
    """Made by `read_csv`. Its columns are split at once, and typed when first asked for."""

    def __init__(self, content: Content, layout: Layout, options: CsvOptions) -> None:
        super().__init__(content.name, layout.names, options)
        self.content, self.layout = content, layout
        self._cells = parser.Cells(0, {}, {}, {}, layout.width)

    def split(self, wanted: Wanted) -> None:
        """Parse the columns that a run may use, and refuse rows that are no observations."""
        names, headers = self.choose(wanted), self.layout.names
        dates = wanted.dates(self.options.date_format)
        labels = {self.find(name) for name in (*wanted.labels, *dates)}
        used = [at for at, name in enumerate(headers) if name in names]
        as_text = [at for at in used if headers[at] in labels]
        self._cells = parser.split(self.content, self.layout, used, as_text, self.options.na)
        self.content.check_unchanged()
        self.n_rows = self._cells.n_rows
        self.markers |= {headers[at]: markers for at, markers in self._cells.markers.items()}
        for at, column in self._cells.floats.items():
            self.blank_declared_numbers(headers[at], column)
        row = totals.find_totals(self.content, self.layout, list(self._cells.floats.values()))
        if row is not None:
            message = f"The row on {self.locate(row % self.n_rows)} looks like a totals row."
            raise FileError("totals_row", message, "remove it; if it is an observation, move it.")
        self.read_as_dates(dates)

    def locate(self, row: int) -> str:
        return f"line {rows.line_of(self.content, self.layout, row)} of {self.name}"

    def lines(self, rows: Sequence[int]) -> Sequence[int | None]:
        try:
            return lines_of(self.content, self.layout, self.n_rows, rows)
        except FileError:
            # The file has changed since, which is no reason to lose the result.
            return super().lines(rows)

    def notes(self) -> Sequence[str]:
        return [*self.layout.notes, *super().notes()]

    def hint_for_unknown(self, name: str) -> str:
        if self.options.sep and len(self.names) == 1:
            return "--sep does not split the header; leave it out to have it detected."
        hint = super().hint_for_unknown(name)
        if not name.isascii() and not all(other.isascii() for other in self.names):
            hint += " If the names look garbled, give the file's --encoding."
        return hint

    def _position(self, name: str) -> int:
        first, *others = self.positions[self.resolve(name)]
        if others:
            message = (
                f"The header on line {self.layout.header_line} of {self.name} has "
                f"{quote(name)} twice, as columns {first + 1} and {others[0] + 1}."
            )
            raise FileError("duplicate_header", message, "rename one of them.")
        if first >= self._cells.shortest:
            raise rows.short_row(self.content, self.layout, first)
        return first

    def load(self, name: str) -> Typed | None:
        return self._cells.floats.pop(self._position(name), None)

    def text(self, name: str) -> "TextColumn":
        # Imported late, as a file of plain numbers does without Arrow's compute functions.
        from cvboot.data.csv.text import TextColumn

        return TextColumn(
            name,
            self._cells.texts[self._position(name)],
            self.options,
            self.locate,
            decimal=self.layout.decimal,
            quoting=self.layout.quoting,
            encoding=self.content.encoding,
        )


def read_csv(content: Content, wanted: Wanted, options: CsvOptions) -> CsvSource:
    """Split the `wanted` columns of a CSV file."""
    layout = find_layout(content, [*wanted.names, *wanted.left_out], options)
    source = CsvSource(content, layout, options)
    source.split(wanted)
    return source
