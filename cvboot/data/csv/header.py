"""Find a file's separator and its header row, among titles above and data below."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cvboot import limits
from cvboot.data.csv import encodings, numbers
from cvboot.data.source import tidy

_SEPARATORS = ",;\t| "
# How many rows below a row it is compared with.
_NEIGHBOURS = 20


class Record(NamedTuple):
    """One row of the file. A quoted cell can make it span several lines."""

    first_line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """Its width without trailing empty cells."""
        width = len(self.cells)
        while width and not self.cells[width - 1].strip():
            width -= 1
        return width

    def cell(self, column: int) -> str:
        """Without its padding, and empty if the row ends before it."""
        return self.cells[column].strip() if column < len(self.cells) else ""


def records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    """Split lines into rows, and number the lines from 1."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    last = 0
    for cells in reader:
        yield Record(last + 1, reader.line_num, cells)
        last = reader.line_num


def is_number(cell: str) -> bool:
    """Under either decimal mark."""
    return numbers.is_plain(cell, ".") or bool(numbers.fitting_marks(cell))


def is_text(cell: str) -> bool:
    """Neither a number nor missing."""
    return cell not in numbers.MISSING and not is_number(cell)


def numeric_columns(rows: Sequence[Record]) -> list[int]:
    """The columns in which at least half of the values are numbers."""
    found = []
    for column in range(max((len(row.cells) for row in rows), default=0)):
        cells = [cell for row in rows if (cell := row.cell(column)) not in numbers.MISSING]
        if cells and 2 * sum(map(is_number, cells)) >= len(cells):
            found.append(column)
    return found


def has_bare_row_names(header: Record, rows: Sequence[Record], lines: Sequence[str]) -> bool:
    """R's write.table gives row names a cell in every row but the header."""
    if not rows or any(len(row.cells) != len(header.cells) + 1 for row in rows):
        return False
    firsts = [row.cells[0] for row in rows]
    is_quoted = all(lines[row.first_line - 1].startswith('"') for row in rows)
    is_counted = header.filled > 1 and firsts == [str(n) for n in range(1, len(rows) + 1)]
    is_filled = any(row.filled == len(row.cells) for row in rows)
    return is_filled and (is_counted or (is_quoted and len(set(firsts)) == len(firsts)))


class _Rank(NamedTuple):
    """What speaks for a row as the header, the weightiest first."""

    names_held: int
    fits_rows_below: bool
    has_real_separator: bool
    width: int
    earliness: int


@dataclass(frozen=True)
class Candidate:
    """A row that may be the header, under one separator."""

    separator: str
    # Every row of the file's first lines that is not empty, and this one's place among them.
    rows: list[Record]
    at: int
    # The columns in which it holds a name that the command uses.
    named: list[int]

    @property
    def row(self) -> Record:
        return self.rows[self.at]

    def below(self, count: int = _NEIGHBOURS) -> list[Record]:
        """The next rows."""
        return self.rows[self.at + 1 : self.at + 1 + count]

    def holds_values(self) -> bool:
        """Whether it has numbers wherever the rows below do, other than names or years."""
        cells = self._above_numbers()
        if not any(map(is_number, cells)) or any(map(is_text, cells)):
            return False
        if any(is_number(self.row.cell(column)) for column in self.named):
            return False
        are_years = all(re.fullmatch(r"(1[89]|20)\d\d", cell) for cell in cells)
        return not (are_years and len(cells) > 1)

    def is_data(self) -> bool:
        """Whether it is one of a table's rows, even though it may hold a name such as y."""
        above = self._above_numbers()
        if above and all(map(is_text, above)):
            return False
        if self._continues_table():
            return self.holds_values() or self._names_recur()
        return self.holds_values() and self._names_recur()

    def _above_numbers(self) -> list[str]:
        return [self.row.cell(column) for column in numeric_columns(self.below())]

    def _continues_table(self) -> bool:
        if not self.at:
            return False
        previous, width = self.rows[self.at - 1], len(self.row.cells)
        # A title from a spreadsheet is as wide as the table, but mostly empty.
        is_full = 2 * sum(bool(cell.strip()) for cell in previous.cells) > width
        return is_full and width - 1 <= len(previous.cells) <= width

    def _names_recur(self) -> bool:
        nearby = self.rows[max(self.at - 100, 0) : self.at + 100]
        others = {cell.strip() for row in nearby if row is not self.row for cell in row.cells}
        return bool(self.named) and all(self.row.cell(column) in others for column in self.named)


def find_header(
    lines: Sequence[str], wanted: Collection[str], separator: str | None
) -> Candidate | None:
    """The row that holds most of the `wanted` names and is no data row. None in an empty file."""
    names = {form.casefold() for name in wanted for form in encodings.spellings(tidy(name))}
    # A file of one column has no separator, and a semicolon leaves its decimal commas whole.
    marks = [mark for mark in _SEPARATORS if mark in ",;" or any(mark in line for line in lines)]
    ranked = []
    for mark in separator or marks:
        for candidate in _candidates(lines, mark, names):
            rank = _rank(candidate, lines)
            # A title is words between spaces, so spaces need the rows below to agree.
            if rank.fits_rows_below or rank.has_real_separator or separator:
                ranked.append((rank, candidate))
    ranked.sort(key=lambda pair: pair[0], reverse=True)
    for _, candidate in ranked:
        if not candidate.is_data():
            return candidate
        if not candidate.at:
            # The file opens with data, and its matches for the names are values.
            return Candidate(candidate.separator, candidate.rows, 0, named=[])
    return None


def _candidates(lines: Sequence[str], separator: str, names: set[str]) -> Iterator[Candidate]:
    """Rows that hold a name, and those where a table could start."""
    rows = [row for row in records(lines, separator) if row.filled]
    for at, row in enumerate(rows):
        if row.first_line > limits.LINES_ABOVE_HEADER + 1:
            return
        named = _named_columns(row, names)
        if named or at < 5 or row.filled > rows[at - 1].filled:
            yield Candidate(separator, rows, at, named)


def _named_columns(row: Record, names: set[str]) -> list[int]:
    """The first column that holds each name."""
    # Most rows hold none, which one search of the whole row shows.
    text = tidy("\n".join(row.cells)).casefold()
    if not any(name in text for name in names):
        return []
    columns: dict[str, int] = {}
    for column, cell in enumerate(row.cells):
        columns.setdefault(tidy(cell).casefold(), column)
    return [column for name, column in columns.items() if name in names]


def _rank(candidate: Candidate, lines: Sequence[str]) -> _Rank:
    header, rows = candidate.row, candidate.below()
    # In a short file, notes below a blank line would outvote the table.
    for at in range(3, len(rows)):
        if rows[at].first_line > rows[at - 1].last_line + 1:
            rows = rows[:at]
            break
    row_names = int(has_bare_row_names(header, rows, lines))
    most = len(header.cells) + row_names
    fitting = sum(row.filled <= most and len(row.cells) >= header.filled for row in rows)
    return _Rank(
        names_held=len(candidate.named),
        fits_rows_below=bool(rows) and fitting >= 0.7 * len(rows),
        has_real_separator=candidate.separator != " " or bool(row_names),
        width=header.filled + row_names,
        earliness=-candidate.at,
    )
