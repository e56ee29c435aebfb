"""Arrow's CSV parser, run over pieces of a file on all cores.

Each piece's numbers go straight into their final array, so a large file is never held twice.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from cvboot import parallel
from cvboot.arrays import Floats
from cvboot.data.csv.file import Source
from cvboot.data.csv.layout import Layout

# By position: an array of numbers, or an Arrow column of bytes that are still to be typed.
Cells = dict[int, Any]
_PIECE_BYTES = 2**22


class Uneven(Exception):
    """The rows are not all one line of the expected width."""


class _NotNumbers(Exception):
    """A column that began with plain numbers does not go on so."""


class _Piece(NamedTuple):
    span: slice
    first_row: int
    # Its line ends, and one more for a last line without: no fewer than its rows.
    lines: int


@dataclass(frozen=True)
class Parser:
    layout: Layout
    width: int
    floats: Sequence[int]
    texts: Sequence[int]
    decimal: str
    missing: Sequence[str]
    # The quotes are known to be sound, so a cell may span lines.
    is_vetted: bool = False

    def parse(self, source: Source, offset: int, meanwhile: Callable[[], object]) -> Cells:
        pieces = self._pieces(source, offset)
        numbers = np.empty((len(self.floats), sum(piece.lines for piece in pieces)))
        parsing = parallel.in_threads(lambda piece: self._parse(source, piece, numbers), pieces)
        meanwhile()
        try:
            tables = list(parsing)
        except _NotNumbers:
            # Typing the columns as text will name the cell, or read its marks.
            as_text = replace(self, floats=[], texts=[*self.floats, *self.texts])
            return as_text.parse(source, offset, lambda: None)
        end = 0
        for piece, table in zip(pieces, tables, strict=True):
            # Empty lines leave gaps to close.
            if end < piece.first_row:
                numbers[:, end : end + len(table)] = numbers[:, piece.first_row :][:, : len(table)]
            end += len(table)
        texts = pa.concat_tables(tables).columns
        return dict(zip([*self.floats, *self.texts], [*numbers[:, :end], *texts], strict=True))

    def _pieces(self, source: Source, offset: int) -> list[_Piece]:
        data, cuts = source.data, [offset]
        while cuts[-1] < len(data) or len(cuts) == 1:
            cut = -1 if self.is_vetted else data.find(b"\n", cuts[-1] + _PIECE_BYTES)
            cuts.append(cut + 1 if cut >= 0 else len(data))
        spans = [slice(*ends) for ends in pairwise(cuts)]
        view = np.frombuffer(data, np.uint8)
        lines = list(parallel.in_threads(lambda span: _count(view[span], "\n"), spans))
        lines[-1] += data[-1:] != b"\n"
        source.release()
        return list(map(_Piece, spans, np.cumsum([0, *lines]).tolist(), lines))

    def _parse(self, source: Source, piece: _Piece, numbers: Floats) -> pa.Table:
        """Write the piece's numbers in their place, and return its other columns."""
        text = source.read(piece.span)
        table = self._split(text)
        quotes = 0 if self.is_vetted else _count(np.frombuffer(text, np.uint8), '"')
        # An open quote silently swallows the lines after it.
        if len(table) > piece.lines or quotes % 2 or (quotes and len(table) < piece.lines):
            raise Uneven
        if self.floats and len(table):
            (batch,) = table.select(range(len(self.floats))).combine_chunks().to_batches()
            block = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
            numbers[:, piece.first_row : piece.first_row + len(table)] = block.T
        return table.select(range(len(self.floats), table.num_columns))

    def _split(self, text: pa.Buffer) -> pa.Table:
        names = [str(at) for at in range(self.width)]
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
                    null_values=list(self.missing),
                    decimal_point=self.decimal,
                ),
            )
        except pa.ArrowInvalid as error:
            raise (
                _NotNumbers if self.floats and "conversion error" in str(error) else Uneven
            ) from None


def _count(data: Floats, character: str) -> int:
    return int(np.count_nonzero(data == ord(character)))
