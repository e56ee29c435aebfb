"""Where the table sits in a file, and the habits of writing that its first rows show."""

import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

from cvboot import limits
from cvboot.data.csv import encodings, margins, numbers
from cvboot.data.csv.file import Content
from cvboot.data.csv.header import Record, find_header, has_bare_row_names, numeric_columns, records
from cvboot.data.csv.numbers import DecimalEvidence
from cvboot.data.csv.options import CsvOptions
from cvboot.data.csv.quoting import Quoting, keep_marker_quotes
from cvboot.data.source import tidy
from cvboot.errors import FileError
from cvboot.phrases import counted

_SAMPLE_ROWS = 100


@dataclass(frozen=True)
class Layout:
    separator: str
    # One per column that may hold values; "" where the column has no name.
    names: list[str]
    # Cells per data row, with any that trailing separators add.
    width: int
    header_line: int
    # The data rows lie between these offsets, and below this many lines.
    start: int
    stop: int
    lines_above: int
    sample: list[Record]
    decimal: DecimalEvidence
    quoting: Quoting
    # Sentences on the rows that were skipped.
    notes: list[str]

    @property
    def is_one_column(self) -> bool:
        return self.width == 1


def find_layout(content: Content, wanted: Collection[str], options: CsvOptions) -> Layout:
    """Look at the two ends of a file. The `wanted` names tell its header from its titles."""
    raw_lines = _first_lines(content)
    line_ends = [0, *accumulate(map(len, raw_lines))]
    lines = [encodings.escaped(line).removeprefix("\ufeff") for line in raw_lines]
    found = find_header(lines, wanted, options.separator)
    if found is None:
        raise FileError("no_rows", f"{content.name} is empty.", "check the step that wrote it.")
    header, separator = found.row, found.separator
    if not found.named and found.holds_values():
        message = f"{content.name} has no header: line {header.first_line} holds values, not names."
        raise FileError("unknown_column", message, "add a line above it that names the columns.")

    rows = found.below(_SAMPLE_ROWS)
    more = margins.further_header_rows(header, rows, options.na)
    rows = rows[len(more.rows) :]
    lines_above = [header, *more.rows][-1].last_line
    foot = margins.find_foot(content, line_ends[lines_above], separator, rows)
    rows = [row for row in rows if line_ends[row.first_line - 1] < foot.offset]

    names = _column_names(header, rows, lines, content.encoding)
    if more.index_name:
        names[0] = _name(more.index_name, content.encoding)
    widths = Counter(len(row.cells) for row in rows).most_common(1)
    sample = rows[: max(10, 4000 // len(names))]
    return Layout(
        separator=separator,
        names=names,
        width=max(len(names), widths[0][0] if widths else 0),
        header_line=header.last_line,
        start=line_ends[lines_above],
        stop=foot.offset,
        lines_above=lines_above,
        sample=sample,
        decimal=_decimal_evidence(sample, separator, options.decimal),
        quoting=_quoting(lines[lines_above : sample[-1].last_line if sample else 0], separator),
        notes=_skipped(more.rows, foot.note_lines),
    )


def _first_lines(content: Content) -> list[bytes]:
    head = content.read(0, limits.LINE_BYTES + 1)
    lines = list(islice(io.BytesIO(head), limits.LINES_ABOVE_HEADER + 1 + _SAMPLE_ROWS))
    if lines and len(lines[0]) > limits.LINE_BYTES:
        message = f"Line 1 of {content.name} is longer than {limits.LINE_BYTES // 2**20} MiB."
        raise FileError("limit", message, "check that it is a CSV file.")
    if lines and lines[0].count(0) * 4 > len(lines[0]):
        message = f"{content.name} is full of NUL bytes, as binary data or UTF-16 without a BOM is."
        encoding = "utf-16-be" if head[0] == 0 else "utf-16-le"
        raise FileError("encoding", message, f"if it is a CSV file, add --encoding {encoding}.")
    return b"".join(lines).splitlines(keepends=True)


def _column_names(
    header: Record, rows: Sequence[Record], lines: Sequence[str], encoding: str | None
) -> list[str]:
    names = [_name(cell, encoding) for cell in header.cells]
    if has_bare_row_names(header, rows[:20], lines):
        return ["", *names]
    # An unnamed last column that is mostly empty comes from trailing separators.
    while len(names) > header.filled:
        if 2 * sum(row.filled >= len(names) for row in rows) > len(rows):
            break
        names.pop()
    return names


def _name(cell: str, encoding: str | None) -> str:
    if not cell.isascii():
        raw = encodings.unescaped(cell)
        cell = encodings.decode(raw, encoding) or raw.decode(errors="replace")
    return re.sub(r"^Unnamed: \d+$", "", tidy(cell))


def _decimal_evidence(sample: list[Record], separator: str, given: str | None) -> DecimalEvidence:
    if given:
        return DecimalEvidence(given, given)
    return DecimalEvidence.from_cells((cell for row in sample for cell in row.cells), separator)


def _quoting(lines: Sequence[str], separator: str) -> Quoting:
    text = "".join(lines)
    if '"' not in text:
        return Quoting()
    unquoted = re.split(f"[{re.escape(separator)}\n]", re.sub(r'"[^"]*"', "", text))
    bare = {cell.strip() for cell in unquoted} - {""}
    # R leaves dates and logical values bare, as it does numbers.
    words = {cell for cell in bare if not re.match(r"[-+.]?\d|-?Inf$|TRUE$|FALSE$", cell)}
    rows = list(records((keep_marker_quotes(line, separator) for line in lines), separator))
    quoted_markers = {f'"{marker}"' for marker in numbers.MISSING_TEXT}
    columns = numeric_columns(list(records(lines[:20], separator)))
    among_numbers = any(row.cell(at) in quoted_markers for row in rows for at in columns)
    return Quoting(text=words <= set(numbers.MISSING), missing=among_numbers or not bare)


def _skipped(header_rows: Sequence[Record], note_lines: int) -> list[str]:
    notes = []
    if header_rows:
        first, last = header_rows[0].first_line, header_rows[-1].last_line
        place = f"line {first}" if first == last else f"lines {first}-{last}"
        notes.append(f"Skipped {counted(len(header_rows), 'more header row')} ({place}).")
    if note_lines:
        notes.append(f"Skipped {counted(note_lines, 'line')} of notes below the table.")
    return notes
