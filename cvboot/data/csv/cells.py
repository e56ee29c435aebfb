"""Split the columns in use into cells: at once if the file is clean, else after evening it out."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cvboot.data.csv import numbers, rows
from cvboot.data.csv.file import Source
from cvboot.data.csv.layout import Layout
from cvboot.data.csv.parser import Cells, Parser, Uneven
from cvboot.errors import FileError
from cvboot.settings import Reading


def split(
    source: Source,
    layout: Layout,
    used: Collection[int],
    labels: Collection[int],
    reading: Reading,
    meanwhile: Callable[[], object],
) -> Cells:
    """`meanwhile` is run once, while other threads parse."""
    if not layout.sample:
        message = f"{source.name} has a header but no rows."
        raise FileError("no_rows", message, "check the step that wrote it.")
    mark, missing = numbers.plain_mark(layout, reading), [*numbers.MISSING, *reading.na]
    floats = [at for at in used if at not in labels and _is_plain(layout, at, mark, missing)]
    texts, spare = sorted(set(used) - set(floats)), range(len(layout.names), layout.width)
    parser = Parser(layout, layout.width, floats, [*texts, *spare], mark or ".", missing)
    with suppress(Uneven):
        cells = parser.parse(source, layout.data_offset, meanwhile)
        overflow = [cell for at in spare for cell in cells.pop(at).unique().to_pylist()]
        if not any(map(bytes.strip, overflow)) and not _has_empty_rows(cells, source, layout):
            return cells
    parser = replace(parser, width=len(layout.names), texts=texts, is_vetted=True)
    return parser.parse(Source(source.name, rows.evened(source, layout)), 0, lambda: None)


def _is_plain(layout: Layout, at: int, mark: str | None, missing: list[str]) -> bool:
    sample = {row[at].strip() for row in layout.sample if at < len(row)}.difference(missing)
    return mark is not None and all(numbers.is_plain(cell, mark) for cell in sample or [""])


def _has_empty_rows(cells: Cells, source: Source, layout: Layout) -> bool:
    """Whether lines that are no data rows were parsed as rows of missing values."""
    if layout.is_one_column:
        return re.search(rb'\n[ \t\r"]*\n$|\n[ \t\r"]+$', source.data[-200:]) is not None
    could_be = np.ones(1, bool)
    for column in sorted(cells.values(), key=lambda column: not isinstance(column, np.ndarray)):
        is_numbers = isinstance(column, np.ndarray)
        could_be = could_be & (
            np.isnan(column) if is_numbers else numbers.matching(column, r'^[ \t"]*$')
        )
        if not could_be.any():
            return False
    mark = re.escape(layout.separator.encode())
    pattern = re.compile(rb'\n[ "]*+' + mark + rb'[ \t"' + mark + rb"]*+(?:[\r\n]|$)")
    found = pattern.search(source.data, layout.data_offset - 1) is not None
    source.release()
    return found
