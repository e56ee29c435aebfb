"""Where the table sits in a file: its separator, its header row and its width."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from cvboot import limits
from cvboot.data.csv.file import Source
from cvboot.data.source import tidy
from cvboot.errors import FileError

_SEPARATORS = ",;\t| "
_TITLE_ROWS = 50
_SAMPLE_ROWS = 100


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


@dataclass(frozen=True)
class Layout:
    separator: str
    # One per column that may hold values; "" where the column has no name.
    names: list[str]
    # Cells per data row, with any that trailing separators add.
    width: int
    header_line: int
    data_offset: int
    sample: list[list[str]]

    @property
    def is_one_column(self) -> bool:
        return self.width == 1


def records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    last = 0
    for cells in reader:
        yield Record(last + 1, reader.line_num, cells)
        last = reader.line_num


def find_layout(source: Source, wanted: Collection[str], separator: str | None) -> Layout:
    """The header is the row, under any separator, that holds most of the `wanted` names."""
    lines = _first_lines(source)
    text = [line.decode(errors="replace").removeprefix("\ufeff") for line in lines]
    folded = {name.casefold() for name in wanted}
    guesses = []
    for mark in separator or _SEPARATORS:
        rows = [row for row in records(text, mark) if row.filled]
        for at in range(
            min(len(rows), _TITLE_ROWS) if separator or mark in "".join(text) + ",;" else 0
        ):
            named = len(folded & {tidy(cell).casefold() for cell in rows[at].cells})
            if named or at < 5:
                fits = _rows_fit(rows[at], rows[at + 1 : at + 21], text)
                # A title is words between spaces, so spaces need the rows below to agree.
                if fits or mark != " " or separator:
                    guesses.append(
                        ((named, fits, mark != " ", rows[at].filled, -at), mark, rows[at:])
                    )
    if not guesses:
        raise FileError("no_rows", f"{source.name} is empty.", "check the step that wrote it.")
    _, mark, (header, *rows) = max(guesses, key=lambda guess: guess[0])
    names = _column_names(header, rows, text)
    widths = Counter(len(row.cells) for row in rows).most_common(1)
    return Layout(
        separator=mark,
        names=names,
        width=max(len(names), widths[0][0] if widths else 0),
        header_line=header.last_line,
        data_offset=sum(map(len, lines[: header.last_line])),
        sample=[row.cells for row in rows[: max(10, 4000 // len(names))]],
    )


def _first_lines(source: Source) -> list[bytes]:
    head = source.data[: limits.LINE_BYTES + 1]
    lines = list(islice(io.BytesIO(head), _TITLE_ROWS + _SAMPLE_ROWS))
    if lines and len(lines[0]) > limits.LINE_BYTES:
        message = f"Line 1 of {source.name} is longer than {limits.LINE_BYTES // 2**20} MiB."
        raise FileError("limit", message, "check that it is a CSV file.")
    if lines and lines[0].count(0) * 4 > len(lines[0]):
        message = f"{source.name} is full of NUL bytes, as binary data or UTF-16 without a BOM is."
        raise FileError("encoding", message, "if it is a CSV file, add --encoding utf-16-le.")
    return b"".join(lines).splitlines(keepends=True)


def _rows_fit(header: Record, rows: list[Record], text: list[str]) -> bool:
    most = len(header.cells) + _has_bare_row_names(header, rows, text)
    fitting = sum(row.filled <= most and len(row.cells) >= header.filled for row in rows)
    return bool(rows) and fitting >= 0.7 * len(rows)


def _has_bare_row_names(header: Record, rows: list[Record], text: list[str]) -> bool:
    """R's write.table gives row names a cell in every row but the header."""
    if not rows or any(len(row.cells) != len(header.cells) + 1 for row in rows):
        return False
    firsts = [row.cells[0] for row in rows]
    is_quoted = all(text[row.first_line - 1].startswith('"') for row in rows)
    is_counted = header.filled > 1 and firsts == [str(n) for n in range(1, len(rows) + 1)]
    is_filled = any(row.filled == len(row.cells) for row in rows)
    return is_filled and (is_counted or (is_quoted and len(set(firsts)) == len(firsts)))


def _column_names(header: Record, rows: list[Record], text: list[str]) -> list[str]:
    names = [re.sub(r"^Unnamed: \d+$", "", tidy(cell)) for cell in header.cells]
    if _has_bare_row_names(header, rows[:20], text):
        return ["", *names]
    # An unnamed last column that is mostly empty comes from trailing separators.
    while len(names) > header.filled and 2 * sum(r.filled >= len(names) for r in rows) <= len(rows):
        names.pop()
    return names
