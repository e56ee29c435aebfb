"""Split the columns in use with Arrow's CSV parser, over pieces of a file on all cores.

Each piece's numbers go straight into their final array, so a large file is never held twice.
"""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from cvboot import parallel
from cvboot.arrays import Floats
from cvboot.data.csv import encodings, numbers, rows
from cvboot.data.csv.file import Content, release_unused
from cvboot.data.csv.layout import Layout
from cvboot.data.csv.quoting import keep_marker_quotes_in
from cvboot.errors import FileError

# Dropping incomplete rows copies the columns of one array before it can free that.
_ARRAYS = 6
# Memory that is given back must be cleared again when it is next used, so this is done seldom.
_PIECES_PER_RELEASE = 64


@dataclass(frozen=True)
class Cells:
    """The columns in use, by their position in the file."""

    n_rows: int
    floats: dict[int, Floats]
    # Bytes that are still to be typed.
    texts: dict[int, pa.ChunkedArray]
    # How the NaNs of `floats` were written.
    markers: dict[int, list[str]]
    # The cells that the shortest row had.
    shortest: int


def split(
    content: Content,
    layout: Layout,
    used: Collection[int],
    as_text: Collection[int],
    na: Sequence[str],
) -> Cells:
    """Parse the `used` columns: as numbers where they are plainly so and not `as_text`."""
    if not layout.sample:
        message = f"{content.name} has a header but no rows."
        raise FileError("no_rows", message, "check the step that wrote it.")
    missing = [*numbers.MISSING, *(f'"{marker}"' for marker in numbers.MISSING_TEXT), *na]
    floats = [at for at in used if at not in as_text and _starts_plain(layout, at, missing)]
    texts = [at for at in used if at not in floats]
    spare = range(len(layout.names), layout.width)
    parser = _Parser(content, layout, floats, [*texts, *spare], missing)
    with suppress(_Uneven):
        cells = parser.parse()
        overflow = [cell for at in spare for cell in cells.texts.pop(at).unique().to_pylist()]
        if not any(map(bytes.strip, overflow)):
            return cells
    text, shortest = rows.evened(content, layout)
    layout = replace(layout, width=len(layout.names), start=0, stop=len(text))
    parser = _Parser(Content.of(content.name, text), layout, floats, texts, missing, is_vetted=True)
    return replace(parser.parse(), shortest=shortest)


def _starts_plain(layout: Layout, at: int, missing: list[str]) -> bool:
    mark = layout.decimal.presumed
    sample = {row.cell(at) for row in layout.sample}.difference(missing)
    if not sample or not mark or not all(numbers.is_plain(cell, mark) for cell in sample):
        return False
    # Only the text can tell what 1.000 means beside 958.
    return bool(layout.decimal.proven) or len({"." in cell for cell in sample}) == 1


def _may_be_thousands(values: Floats) -> bool:
    if not 100 < max(np.fmax.reduce(values), -np.fmin.reduce(values)) < 1000:
        return False
    sizes = np.abs(values[~np.isnan(values)])
    is_whole = sizes == np.floor(sizes)
    return numbers.dwarfs_fractions(sizes[is_whole], sizes[~is_whole])


class _Uneven(Exception):
    """The rows are not all one line of the expected width."""


class _NotNumbers(Exception):
    """A column that began with plain numbers does not go on so."""


class _Piece(NamedTuple):
    span: tuple[int, int]
    first_row: int
    # No fewer than its rows.
    lines: int


class _Parsed(NamedTuple):
    texts: pa.Table
    # The float columns in which it has missing values.
    gappy: list[int]
    # The cells that its shortest row had, if it had to be evened out.
    shortest: int | None


class _Numbers:
    """Columns in a few arrays: few enough to fill at speed, and each freed with its own columns."""

    def __init__(self, count: int, length: int) -> None:
        self._spans = parallel.spans(count, math.ceil(count / _ARRAYS))
        self._arrays = [np.empty((span.stop - span.start, length)) for span in self._spans]

    def write(self, first_row: int, block: Floats) -> None:
        """`block` is (columns, rows)."""
        for span, array in zip(self._spans, self._arrays, strict=True):
            array[:, first_row : first_row + block.shape[1]] = block[span]

    def move(self, first_row: int, count: int, to: int) -> None:
        for array in self._arrays:
            array[:, to : to + count] = array[:, first_row : first_row + count]

    def columns(self, length: int | None = None) -> list[Floats]:
        return [column for array in self._arrays for column in array[:, :length]]


@dataclass(frozen=True)
class _Parser:
    content: Content
    layout: Layout
    floats: Sequence[int]
    texts: Sequence[int]
    missing: Sequence[str]
    # The rows are known to be even and their quotes sound, so a cell may span lines.
    is_vetted: bool = False

    def parse(self) -> Cells:
        pieces = self._pieces()
        values = _Numbers(len(self.floats), sum(piece.lines for piece in pieces))
        try:
            parts = self._parse_all(pieces, values)
        except _NotNumbers:
            # Typing the columns as text will name the cell, or read its marks.
            return self._with_text(self.floats).parse()
        markers = self._markers(pieces, parts, values.columns())
        end = 0
        for piece, part in zip(pieces, parts, strict=True):
            count = len(part.texts)
            # Empty lines leave gaps to close.
            if end < piece.first_row:
                values.move(piece.first_row, count, to=end)
            end += count
        floats = dict(zip(self.floats, values.columns(end), strict=True))
        if not self.layout.decimal.proven:
            doubtful = [at for at, column in floats.items() if _may_be_thousands(column)]
            if doubtful:
                return self._with_text(doubtful).parse()
        columns = pa.concat_tables(part.texts for part in parts).columns
        shortest = min(part.shortest or self.layout.width for part in parts)
        return Cells(end, floats, dict(zip(self.texts, columns, strict=True)), markers, shortest)

    def _with_text(self, columns: Sequence[int]) -> "_Parser":
        floats = [at for at in self.floats if at not in columns]
        return replace(self, floats=floats, texts=[*columns, *self.texts])

    def _pieces(self) -> list[_Piece]:
        whole = self.layout.start, self.layout.stop
        spans = [whole] if self.is_vetted else list(self.content.spans(*whole))
        lines = list(parallel.in_threads(lambda span: _lines(self.content.buffer(*span)), spans))
        return list(map(_Piece, spans, np.cumsum([0, *lines]).tolist(), lines))

    def _parse_all(self, pieces: Sequence[_Piece], values: _Numbers) -> list[_Parsed]:
        parts = []
        for part in parallel.in_threads(lambda piece: self._parse(piece, values), pieces):
            parts.append(part)
            if len(parts) % _PIECES_PER_RELEASE == 0:
                release_unused()
        return parts

    def _parse(self, piece: _Piece, values: _Numbers) -> _Parsed:
        """Write the piece's numbers in their place, and return its other columns."""
        text, shortest = self.content.buffer(*piece.span), None
        try:
            table = self._split_lines(text, piece.lines)
            if self._has_empty_rows(table, text):
                raise _Uneven
        except _Uneven:
            if not self._can_pad:
                raise
            text, shortest = self._padded(text)
            table = self._split_lines(text, min(_lines(text), piece.lines))
        count = len(self.floats)
        if count and len(table):
            (batch,) = table.select(range(count)).combine_chunks().to_batches()
            block = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
            values.write(piece.first_row, block.T)
        gappy = [at for at in self.floats if table[str(at)].null_count]
        return _Parsed(table.select(range(count, table.num_columns)), gappy, shortest)

    @property
    def _can_pad(self) -> bool:
        return not (self.is_vetted or self.layout.is_one_column or self.layout.separator == " ")

    def _padded(self, text: pa.Buffer) -> tuple[pa.Buffer, int]:
        evened = rows.padded(text.to_pybytes(), self.layout)
        # Arrow refuses no bytes at all, but takes one empty line.
        return pa.py_buffer(evened.text or b"\n"), evened.shortest

    def _has_empty_rows(self, table: pa.Table, text: pa.Buffer) -> bool:
        """Whether lines such as ",," may have been parsed as rows of missing values."""
        if self.is_vetted or self.layout.is_one_column:
            return False
        if not all(table[str(at)].null_count for at in self.floats):
            return False
        found = rows.empty_rows(self.layout).findall(b"\n" + text.to_pybytes())
        return any(self.layout.separator.encode() in line for line in found)

    def _markers(
        self, pieces: Sequence[_Piece], parts: Sequence[_Parsed], values: Sequence[Floats]
    ) -> dict[int, list[str]]:
        """How missing numbers were written, in the first and last piece where a column has any."""
        columns_of: dict[int, list[int]] = {}
        for at in self.floats:
            holding = [index for index, part in enumerate(parts) if at in part.gappy]
            for index in {*holding[:1], *holding[-1:]}:
                columns_of.setdefault(index, []).append(at)
        found: dict[int, set[bytes]] = {}
        for index, columns in columns_of.items():
            text = self.content.buffer(*pieces[index].span)
            if parts[index].shortest:
                text, _ = self._padded(text)
            table = replace(self, floats=[], texts=columns)._split(text)
            for at, cells in zip(columns, table.columns, strict=True):
                column = values[self.floats.index(at)][pieces[index].first_row :][: len(table)]
                gaps = compress(cells.to_pylist(), np.isnan(column).tolist())
                found.setdefault(at, set()).update(gaps)
        return {
            at: sorted({encodings.escaped(cell).strip('" ') for cell in cells})
            for at, cells in found.items()
        }

    def _split_lines(self, text: pa.Buffer, lines: int) -> pa.Table:
        """Split text that should have a row on each line."""
        quotes = 0 if self.is_vetted else _count(text, '"')
        if quotes and self.texts:
            text = keep_marker_quotes_in(text, self.layout.separator)
        table = self._split(text)
        # An open quote silently swallows the lines after it.
        if len(table) > lines or quotes % 2 or (quotes and len(table) < lines):
            raise _Uneven
        return table

    def _split(self, text: pa.Buffer) -> pa.Table:
        names = [str(at) for at in range(self.layout.width)]
        types = {names[at]: pa.float64() for at in self.floats}
        types |= {names[at]: pa.binary() for at in self.texts}
        try:
            return csv.read_csv(
                pa.BufferReader(text),
                csv.ReadOptions(
                    column_names=names,
                    use_threads=False,
                    block_size=min(len(text) + 1, 2**30),
                ),
                csv.ParseOptions(
                    delimiter=self.layout.separator,
                    newlines_in_values=self.is_vetted,
                    ignore_empty_lines=not self.layout.is_one_column,
                ),
                csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=[encodings.unescaped(marker) for marker in self.missing],
                    decimal_point=self.layout.decimal.presumed or ".",
                ),
            )
        except pa.ArrowInvalid as error:
            if self.floats and "conversion error" in str(error):
                raise _NotNumbers from None
            raise _Uneven from None


def _count(text: pa.Buffer, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(character)))


def _lines(text: pa.Buffer) -> int:
    is_ended = text[len(text) - 1] == ord("\n")
    return _count(text, "\n") + (0 if is_ended else 1)
