"""Refuse a totals row, which would otherwise pass for one huge observation."""

import re
from collections.abc import Sequence

import numpy as np

from cvboot.arrays import Floats
from cvboot.data.csv.file import Content
from cvboot.data.csv.header import records
from cvboot.data.csv.layout import Layout

_LABEL = re.compile(
    r"(?i)((grand |sub-?)?totals?|totale|totaal|sum|summe|gesamt|average|mean|合計|总计):?"
)


def find_totals(content: Content, layout: Layout, columns: Sequence[Floats]) -> int | None:
    """-1 or 0 if the last or the first row is one. `columns` are those of plain numbers."""
    for at, cells in ((-1, _last_row(content, layout)), (0, layout.sample[0].cells)):
        others = slice(None, -1) if at else slice(1, None)
        known = [(column[at], column[others]) for column in columns if np.isfinite(column[at])]
        with np.errstate(all="ignore"):
            if _is_labelled(cells, content, layout):
                # A firm called Total has ordinary values.
                if not known or not all(_is_ordinary(*each) for each in known):
                    return at
            elif known and all(_is_sum(*each) for each in known):
                # In a few small numbers, one may be the sum of the rest by chance.
                has_gap = sum(bool(cell.strip()) for cell in cells) < len(layout.names)
                if len(known[0][1]) >= (4 if has_gap or len(known) > 1 else 10):
                    return at
    return None


def _last_row(content: Content, layout: Layout) -> list[str]:
    tail = content.read(max(layout.start, layout.stop - 2**16), layout.stop)
    lines = tail.decode(errors="replace").rstrip(f"{layout.separator}\r\n\t ").splitlines()
    return [cell for row in records(lines[-1:], layout.separator) for cell in row.cells]


def _is_labelled(cells: list[str], content: Content, layout: Layout) -> bool:
    """Whether the row's only text is a word such as Total, which no other row has."""
    words = [cell.strip() for cell in cells if re.search(r"[^\W\deE]", cell)]
    if len(words) != 1 or not _LABEL.fullmatch(words[0]) or len(layout.sample) < 2:
        return False
    word = words[0].encode()
    spans = content.spans(layout.start, layout.stop)
    return sum(content.read(*span).count(word) for span in spans) == 1


def _is_sum(value: float, others: Floats) -> bool:
    # The first rows alone rule out nearly every large column.
    is_largest = not (np.abs(others[:100]) >= abs(value)).any()
    return bool(is_largest and abs(np.nansum(others) - value) <= 1e-9 * abs(value))


def _is_ordinary(value: float, others: Floats) -> bool:
    others = others[np.isfinite(others)]
    if not len(others) or not others.min() <= value <= others.max():
        return False
    return not np.isclose(value, [others.sum(), others.mean()], rtol=0.01).any()
