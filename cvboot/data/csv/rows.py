"""Walk a file row by row: to name a row's line, to find what is broken, to even out the rest."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from cvboot.data.csv.file import Source
from cvboot.data.csv.layout import Layout, Record, records
from cvboot.errors import FileError
from cvboot.phrases import counted


def line_of(source: Source, layout: Layout, row: int) -> int:
    """The line on which a data row, counted from 0, starts."""
    return layout.header_line + next(islice(_data_rows(source, layout), row, None)).first_line


def evened(source: Source, layout: Layout) -> bytes:
    """The data rows as plain CSV of one width. Raises on the first row that is really ragged."""
    out = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", errors="surrogateescape", newline="")
    writer = csv.writer(out, delimiter=layout.separator)
    width = len(layout.names)
    for row in _data_rows(source, layout):
        if row.filled > width or 0 < len(row.cells) < width:
            raise _ragged(source, layout, row)
        writer.writerow(row.cells[:width] or [""])
    return out.detach().getvalue()


def _data_rows(source: Source, layout: Layout) -> Iterator[Record]:
    """Rows below the header. In a one-column file an empty line is a missing value, and stays."""
    stream = source.stream(layout.data_offset)
    held: list[str] = []

    def lines() -> Iterator[str]:
        for line in io.TextIOWrapper(stream, encoding="utf-8", errors="surrogateescape"):
            held.append(line)
            yield line

    blanks: list[Record] = []
    for row in records(lines(), layout.separator):
        if len(held) > 1:
            _check_quotes(source, layout, row, held)
        held.clear()
        if row.filled:
            yield from blanks
            blanks.clear()
            yield row
        elif layout.is_one_column:
            blanks.append(row)


def _check_quotes(source: Source, layout: Layout, row: Record, lines: list[str]) -> None:
    """A row of several lines must be well quoted, or a stray quote has swallowed other rows."""
    unpadded = (re.sub(r'" +', '"', line) if layout.separator != " " else line for line in lines)
    try:
        list(csv.reader(unpadded, delimiter=layout.separator, skipinitialspace=True, strict=True))
    except csv.Error:
        line = layout.header_line + row.first_line
        message = f"A quote opens on line {line} of {source.name} and is never properly closed."
        raise FileError("open_quote", message, "close the quote, or remove it.") from None


def _ragged(source: Source, layout: Layout, row: Record) -> FileError:
    width = len(layout.names)
    is_long = row.filled > width
    cells = counted(row.filled if is_long else len(row.cells), "cell")
    line = layout.header_line + row.first_line
    hint = (
        "put quotes around any value that holds the separator, or name the right one with --sep."
        if is_long
        else "remove the line if it is a note or was cut short, or give it its empty cells."
    )
    message = f"The row on line {line} of {source.name} has {cells}, but the header has {width}."
    return FileError("ragged_row", message, hint)
