"""From whatever a caller gives as data to a table."""

import os
from pathlib import Path

import pyarrow as pa

from cvboot.data.csv.file import PARQUET, load, release_unused
from cvboot.data.csv.options import CsvOptions
from cvboot.data.csv.source import read_csv
from cvboot.data.csv.unused import UnusedColumns
from cvboot.data.source import ColumnSource, Wanted
from cvboot.data.table import Table, Unused
from cvboot.errors import UsageError


def read_table(data: object, test: object, wanted: Wanted, options: CsvOptions) -> Table:
    """`data`, and `test` unless it is None, are each a path, a DataFrame or an Arrow table."""
    opened = [_open(data, "the data", wanted, options)]
    if test is not None:
        opened.append(_open(test, "the test data", wanted, options))
    release_unused()
    sources, unused = zip(*opened, strict=True)
    return Table(sources, unused=unused)


def _open(
    data: object, name: str, wanted: Wanted, options: CsvOptions
) -> tuple[ColumnSource, Unused]:
    content = load(Path(data), options.encoding) if isinstance(data, str | os.PathLike) else None
    if content and content.read(0, len(PARQUET)) != PARQUET:
        csv = read_csv(content, wanted, options)
        return csv, UnusedColumns(csv)
    # Imported late, as a file of plain numbers does without Arrow's compute functions.
    from cvboot.data import arrow

    if content:
        source = arrow.from_parquet(content, options)
    elif hasattr(data, "columns") and hasattr(data, "iloc"):
        source = arrow.from_frame(data, name, options)
    elif hasattr(data, "columns") and hasattr(data, "__arrow_c_stream__"):
        source = arrow.from_table(pa.table(data), name, options)
    else:
        message = f"Cannot read a {type(data).__name__} as {name}."
        raise UsageError("usage", message, "give a pandas DataFrame, an Arrow table or a path.")
    source.prepare(wanted)
    return source, source
