"""Refuse a totals row, which would otherwise pass for one huge observation."""

import re
from collections.abc import Sequence

import numpy as np

from cvboot.arrays import Floats
from cvboot.errors import FileError
from cvboot.table.layout import Layout, Record, records
from cvboot.table.source import Source

_LABEL = re.compile(
    r"(?i)((grand |sub-?)?totals?|totale|totaal|sum|summe|gesamt|average|mean|合計|总计):?"
)


def _last_row(source: Source, layout: Layout) -> Record | None:
    tail = source.data[max(layout.data_offset, len(source.data) - 2**16) :]
    lines = tail.decode(errors="replace").rstrip(f"{layout.separator}\r\n\t ").splitlines()
    return next(records(lines[-1:], layout.separator), None)


def has_totals_label(source: Source, layout: Layout) -> bool:
    """Whether the last row's only text is a word such as Total, which no earlier row has."""
    row = _last_row(source, layout)
    words = [cell.strip() for cell in row.cells if re.search(r"[^\W\deE]", cell)] if row else []
    if len(words) != 1 or not _LABEL.fullmatch(words[0]) or len(layout.sample) < 2:
        return False
    word = words[0].encode()
    return source.data.find(word, layout.data_offset) == source.data.rfind(word)


def ends_in_sums(source: Source, layout: Layout, columns: Sequence[Floats]) -> bool:
    """Whether every number in the last row sums its column, beyond what chance would give."""
    columns = [column for column in columns if np.isfinite(column[-1])]
    if not columns or len(columns[0]) < 4 or not all(map(_ends_in_sum, columns)):
        return False
    row = _last_row(source, layout)
    has_gap = row is not None and sum(bool(c.strip()) for c in row.cells) < len(layout.names)
    return has_gap or len(columns) > 1 or len(columns[0]) > 10


def _ends_in_sum(column: Floats) -> bool:
    last, above = column[-1], column[:-1]
    with np.errstate(all="ignore"):
        # The head alone rules out nearly every large column.
        if np.nansum(np.abs(above[:100]) >= abs(last)):
            return False
        return bool(abs(np.nansum(above) - last) <= 1e-9 * abs(last))


def totals_error(place: str) -> FileError:
    message = f"The last row, on {place}, looks like a totals row."
    return FileError("totals_row", message, "remove it, or move it up if it is an observation.")
