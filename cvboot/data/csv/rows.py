"""Rows one by one: to name a row's line, to find what is broken, to even out the rest."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from cvboot.data.csv import encodings
from cvboot.data.csv.file import Content
from cvboot.data.csv.header import Record, records
from cvboot.data.csv.layout import Layout
from cvboot.data.csv.quoting import keep_marker_quotes
from cvboot.errors import FileError
from cvboot.phrases import counted


class Evened(NamedTuple):
    """Rows of one width, without the empty ones."""

    text: bytes
    # The cells that the shortest row had.
    shortest: int


def line_of(content: Content, layout: Layout, row: int) -> int:
    """The line on which a data row, counted from 0, starts."""
    for record in islice(_data_rows(content, layout), row, None):
        return layout.lines_above + record.first_line
    raise content.changed()


def lines_of(content: Content, layout: Layout, n_rows: int, rows: Sequence[int]) -> list[int]:
    """As `line_of` for several of the `n_rows`, in one pass; a fast one if each line is a row."""
    if not rows:
        return []
    content.check_unchanged()
    count, piece = 1, b""
    for span in content.spans(layout.start, layout.stop):
        piece = content.read(*span)
        count += piece.count(b"\n")
    if count - piece.count(b"\n", len(piece.rstrip())) == n_rows:
        return [layout.lines_above + row + 1 for row in rows]
    leading = enumerate(islice(_data_rows(content, layout), max(rows) + 1))
    wanted = set(rows)
    found = {row: record.first_line for row, record in leading if row in wanted}
    if max(rows) not in found:
        raise content.changed()
    return [layout.lines_above + found[row] for row in rows]


def padded(piece: bytes, layout: Layout) -> Evened:
    """Even out whole lines at once, as far as counting their separators can.

    Stray quotes spoil the count, but then the rows are still uneven and the parser says so.
    """
    piece = empty_rows(layout).sub(b"", b"\n" + piece)[1:]
    data = np.frombuffer(piece, np.uint8)
    separators = np.flatnonzero(data == ord(layout.separator))
    quotes = np.flatnonzero(data == ord('"'))
    if len(quotes):
        separators = separators[np.searchsorted(quotes, separators) % 2 == 0]
    # A last line without a line end may have been cut short, so it is not padded.
    ends = np.flatnonzero(data == ord("\n"))
    cells = np.diff(np.searchsorted(separators, ends), prepend=0) + 1
    ends -= data[ends - 1] == ord("\r")
    places = np.repeat(ends, np.maximum(layout.width - cells, 0))
    text = np.insert(data, places, ord(layout.separator)).tobytes()
    return Evened(text, int(cells.min(initial=layout.width)))


def empty_rows(layout: Layout) -> re.Pattern[bytes]:
    """Matches a line of nothing but empty cells, with the line end before it."""
    mark = re.escape(layout.separator.encode())
    return re.compile(rb'\n(?:[ \t\r%s]|""(?!"))*+(?=\n)' % mark)


def evened(content: Content, layout: Layout) -> Evened:
    """Even out any rows, slowly. Raises on the first one that is really ragged."""
    out = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", errors="surrogateescape", newline="")
    writer = csv.writer(out, delimiter=layout.separator)
    shortest = width = len(layout.names)
    row = None
    for row in _data_rows(content, layout):
        cells = row.cells[:width] or [""]
        # Between spaces, an empty cell could have been left out anywhere.
        if row.filled > width or (len(cells) < width and layout.separator == " "):
            raise _ragged(content, layout, row)
        shortest = min(shortest, len(cells))
        writer.writerow(cells + [""] * (width - len(cells)))
    is_ended = content.read(layout.stop - 1, layout.stop) in b"\r\n"
    if row and len(row.cells) < width and not is_ended:
        raise _ragged(content, layout, row)
    return Evened(out.detach().getvalue(), shortest)


def short_row(content: Content, layout: Layout, column: int) -> FileError:
    """The error for the first row that ends before a column in use."""
    for row in _data_rows(content, layout):
        if len(row.cells) <= column:
            return _ragged(content, layout, row)
    return content.changed()


def _data_rows(content: Content, layout: Layout) -> Iterator[Record]:
    """Rows below the header. In a one-column file an empty line is a missing value, and stays."""
    held: list[str] = []

    def lines() -> Iterator[str]:
        for span in content.spans(layout.start, layout.stop):
            text = keep_marker_quotes(encodings.escaped(content.read(*span)), layout.separator)
            for line in io.StringIO(text, newline=None):
                held.append(line)
                yield line

    for row in records(lines(), layout.separator):
        if len(held) > 1:
            _check_quotes(content, layout, row, held)
        held.clear()
        if row.filled or layout.is_one_column:
            yield row


def _check_quotes(content: Content, layout: Layout, row: Record, lines: list[str]) -> None:
    """A row of several lines must be well quoted, or a stray quote has swallowed other rows."""
    unpadded = (re.sub(r'" +', '"', line) if layout.separator != " " else line for line in lines)
    try:
        list(csv.reader(unpadded, delimiter=layout.separator, skipinitialspace=True, strict=True))
    except csv.Error:
        line = layout.lines_above + row.first_line
        message = f"A quote opens on line {line} of {content.name} and is never properly closed."
        raise FileError("open_quote", message, "close the quote, or remove it.") from None


def _ragged(content: Content, layout: Layout, row: Record) -> FileError:
    width = len(layout.names)
    is_long = row.filled > width
    cells = counted(row.filled if is_long else len(row.cells), "cell")
    line = layout.lines_above + row.first_line
    hint = (
        "put quotes around any value that holds the separator, or name the right one with --sep."
        if is_long
        else "remove the line if it is a note or was cut short, or give it its empty cells."
    )
    message = f"The row on line {line} of {content.name} has {cells}, but the header has {width}."
    return FileError("ragged_row", message, hint)
