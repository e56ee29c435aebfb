"""Split the columns in use into cells, with Arrow's parser."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import reduce

import pyarrow as pa
from pyarrow import csv

from cvboot import limits
from cvboot.errors import FileError
from cvboot.settings import Reading
from cvboot.table import numbers, rows
from cvboot.table.layout import Layout
from cvboot.table.source import Source

Cells = dict[int, pa.ChunkedArray]


def split(
    source: Source, layout: Layout, used: Collection[int], labels: Collection[int], reading: Reading
) -> Cells:
    """Columns by position: float64 where plain numbers were found, and otherwise bytes."""
    mark = numbers.plain_mark(layout, reading)
    missing = [*numbers.MISSING, *reading.na]
    floats = [at for at in used if at not in labels and _is_plain(layout, at, mark, missing)]
    parser = _Parser(layout, mark or ".", missing, floats)
    spare = range(len(layout.names), layout.width)
    cells = parser.parse(source, layout.data_offset, layout.width, [*used, *spare])
    if cells is None or not _is_even(cells, source, layout, spare):
        source = Source(source.name, rows.evened(source, layout), has_quotes=True)
        cells = parser.parse(source, 0, len(layout.names), used)
    if cells is None and source.data:
        message = f"A row of {source.name} is longer than {limits.LINE_BYTES // 2**20} MiB."
        raise FileError("limit", message, "check that it is a CSV file.")
    if not cells or not len(cells[min(used)]):
        message = f"{source.name} has a header but no rows."
        raise FileError("no_rows", message, "check the step that wrote it.")
    return {at: cells[at] for at in used}


def _is_plain(layout: Layout, at: int, mark: str | None, missing: list[str]) -> bool:
    sample = {row[at].strip() for row in layout.sample if at < len(row)}.difference(missing)
    return mark is not None and all(numbers.is_plain(cell, mark) for cell in sample or [""])


@dataclass(frozen=True)
class _Parser:
    layout: Layout
    decimal: str
    missing: list[str]
    floats: list[int]

    def parse(self, source: Source, offset: int, width: int, used: Collection[int]) -> Cells | None:
        """None where the rows are not all `width` cells wide."""
        names = [str(at) for at in range(width)]
        types = {names[at]: pa.binary() for at in used}
        try:
            table = csv.read_csv(
                source.stream(offset),
                csv.ReadOptions(column_names=names, block_size=limits.LINE_BYTES),
                csv.ParseOptions(
                    delimiter=self.layout.separator,
                    newlines_in_values=source.has_quotes,
                    ignore_empty_lines=not self.layout.is_one_column,
                ),
                csv.ConvertOptions(
                    column_types=types | {names[at]: pa.float64() for at in self.floats},
                    include_columns=list(types),
                    null_values=self.missing,
                    decimal_point=self.decimal,
                ),
            )
        except pa.ArrowInvalid as error:
            if not self.floats or "conversion error" not in str(error):
                return None
            # A later cell is not a plain number. Typing the column as text will say which.
            return replace(self, floats=[]).parse(source, offset, width, used)
        return dict(zip(used, table.columns, strict=True))


def _is_even(cells: Cells, source: Source, layout: Layout, spare: Collection[int]) -> bool:
    """Whether every parsed row is one data row, with nothing past the last column."""
    if any(cell.strip() for at in spare for cell in cells[at].unique().to_pylist()):
        return False
    count = len(next(iter(cells.values())))
    if source.has_quotes and count != source.count_lines() - layout.header_line:
        return False
    if layout.is_one_column:
        return not re.search(rb'\n[ \t\r"]*\n$|\n[ \t\r"]+$', source.data[-200:])
    return not (_has_blank_row(cells) and _has_empty_line(source, layout))


def _has_blank_row(cells: Cells) -> bool:
    if any(c.type == pa.float64() and not c.null_count for c in cells.values()):
        return False
    from pyarrow import compute

    blanks = (
        column.is_null()
        if column.type == pa.float64()
        else compute.match_substring_regex(column, r'^[ \t"]*$')
        for column in cells.values()
    )
    return bool(compute.any(reduce(compute.and_, blanks)).as_py())


def _has_empty_line(source: Source, layout: Layout) -> bool:
    mark = re.escape(layout.separator.encode())
    pattern = re.compile(rb'\n[ "]*+' + mark + rb'[ \t"' + mark + rb"]*+(?:[\r\n]|$)")
    found = pattern.search(source.data, layout.data_offset - 1) is not None
    source.release()
    return found
