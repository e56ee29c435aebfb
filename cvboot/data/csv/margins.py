"""Rows around the data that are no data: further header rows above, and notes below.

A row that could be an observation is always left in, where at worst it is refused by its line.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from cvboot.data.csv import encodings, numbers
from cvboot.data.csv.file import Content
from cvboot.data.csv.header import Record, is_number, is_text, numeric_columns, records

_MOST_HEADER_ROWS = 10
_TAIL_BYTES = 2**16
# A value gone wrong: 8.O, <0.5, 12 kg, #DIV/0!.
_SPOILT_VALUE = re.compile(r"\W{0,2}\d|#[A-Z/0]+[!?]$")
_DATE_OR_NUMBER = re.compile(r"\W?\d")
# A word before a colon, or two words.
_WORDING = re.compile(r"[^\W\d]{2}(?::|\W*\s\W*\w)|\w\W*\s[^\W\d]{2}")
_NOTE_LABEL = re.compile(
    r"(?i)#\s|©|\W*(?:data )?(?:sources?|(?:foot)?notes?|quelle|fuente|fonte|bron)\s?:"
)


class MoreHeader(NamedTuple):
    rows: list[Record]
    # The first column's name, where pandas has put it in a row of its own.
    index_name: str | None = None


def further_header_rows(header: Record, rows: Sequence[Record], na: Collection[str]) -> MoreHeader:
    """Those of the first `rows` that hold units, questions or the like."""
    if not rows or any(is_number(cell.strip()) for cell in rows[0].cells):
        return MoreHeader([])
    numeric = numeric_columns(rows[:40])
    has_numbers = [any(is_number(row.cell(at)) for at in numeric) for row in rows]
    if not any(has_numbers):
        return MoreHeader([])
    data = rows[has_numbers.index(True) :]
    found: list[Record] = []
    for row in rows[: min(len(rows) - len(data), _MOST_HEADER_ROWS)]:
        # yfinance's row of tickers may lie above its Price row, and not below.
        has_levels = bool(found) or header.cell(0) in ("", "Price")
        if has_levels and _names_index(row, data):
            return MoreHeader([*found, row], row.cell(0))
        if not _describes_columns(row, data, numeric, na):
            break
        found.append(row)
    return MoreHeader(found)


def _names_index(row: Record, data: Sequence[Record]) -> bool:
    """Whether the row is one word above a first column of dates or numbers."""
    name = row.cell(0)
    if row.filled != 1 or not is_text(name) or _DATE_OR_NUMBER.match(name):
        return False
    return all(_DATE_OR_NUMBER.match(other.cell(0)) for other in data[:10])


def _describes_columns(
    row: Record, data: Sequence[Record], numeric: Sequence[int], na: Collection[str]
) -> bool:
    # A ticker such as 7203.T looks like a mistyped number.
    if row.cell(0) == "Ticker":
        return True
    texts = [at for at in range(row.filled) if is_text(row.cell(at)) and row.cell(at) not in na]
    over_numbers = [row.cell(at) for at in texts if at in numeric]
    elsewhere = [row.cell(at) for at in range(row.filled) if at not in numeric and row.cell(at)]
    if all(_SPOILT_VALUE.match(cell) for cell in over_numbers):
        return False
    # A date, a label beside mostly empty cells, or a word that recurs marks an observation.
    if any(_DATE_OR_NUMBER.match(cell) and not _WORDING.search(cell) for cell in elsewhere):
        return False
    if elsewhere and 2 * len(over_numbers) < len(numeric):
        return False
    return not any(other.cell(at) == row.cell(at) for at in texts for other in data)


class Foot(NamedTuple):
    # Where the last data row's line ends.
    offset: int
    # The lines below that, not counting blank ones.
    note_lines: int


def find_foot(content: Content, start: int, separator: str, sample: Sequence[Record]) -> Foot:
    """Where the data that begin at `start` give way to blank lines and notes."""
    tail_start = max(start, content.size - _TAIL_BYTES)
    lines = content.read(tail_start, content.size).splitlines(keepends=True)
    blank = re.compile(rb'(?:\s|""|%s)*' % re.escape(separator.encode()))
    is_blank = [blank.fullmatch(line) is not None for line in lines]
    end, note_lines = len(lines), 0
    while True:
        # The first line stays, as the tail may begin in its middle.
        while end > 1 and is_blank[end - 1]:
            end -= 1
        top = end
        while top and not is_blank[top - 1]:
            top -= 1
        has_data_above = not all(is_blank[:top])
        if not has_data_above or not _are_notes(lines[top:end], separator, sample):
            return Foot(tail_start + sum(map(len, lines[:end])), note_lines)
        note_lines += end - top
        end = top


def _are_notes(lines: list[bytes], separator: str, sample: Sequence[Record]) -> bool:
    """Whether a paragraph opens with wording, and has no row that could be data."""
    text = [encodings.escaped(line) for line in lines]
    # After an odd quote, the blank line above may be inside a cell.
    if "".join(text).count('"') % 2:
        return False
    first, *others = rows = list(records(text, separator))
    if not any(_WORDING.search(" ".join(row.cells)) for row in rows):
        return False
    numeric = numeric_columns(sample[:20])
    width = len(sample[0].cells) if sample else 0
    # Numbered footnotes have a number, but also wording where a number belongs.
    return _is_note(first, numeric, width) and all(
        _is_note(row, numeric, width) or any(_WORDING.search(row.cell(at)) for at in numeric)
        for row in others
    )


def _is_note(row: Record, numeric: Sequence[int], width: int) -> bool:
    if _NOTE_LABEL.match(row.cell(0)):
        return True
    over_numbers = [row.cell(at) for at in numeric if row.cell(at)]
    if over_numbers:
        return all(map(is_text, over_numbers)) and not any(map(_is_value, row.cells))
    return row.filled == 1 and width > 1 and not _is_value(row.cell(0))


def _is_value(cell: str) -> bool:
    """A date, a marker or a mistyped number."""
    cell = cell.strip()
    if cell in numbers.MISSING_TEXT:
        return True
    return bool(_SPOILT_VALUE.match(cell)) and not (is_number(cell) or _WORDING.search(cell))
