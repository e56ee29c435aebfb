"""Numbers as people write them: decimal points or commas, thousands marks, missing markers."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cvboot.arrays import Bools, Floats
from cvboot.data.csv.layout import Layout
from cvboot.settings import Reading

MISSING = (
    *("", "NA", "na", "N/A", "n/a", "NaN", "nan", "NAN", "?", ".", "#N/A", "#NA", "<NA>"),
    *("NULL", "null", "None", "\\N"),
)
# A number with a currency, a unit, an accountant's minus or marks in the wrong places.
DECORATED = (
    r"^(?:[A-Z]{3} |[-+(−]?[^\pL\d]{0,3})\d[\d.,' \x{a0}\x{202f}]*(?:[^\d]{1,8}|\pL{1,3}[23])?$"
)
_SPACES = " \u00a0\u202f\u2009'’"


def _pattern(decimal: str) -> str:
    """Matches a number with this decimal mark, in a syntax that both Python and Arrow read."""
    group = f"[{',' if decimal == '.' else '.'}{_SPACES}]"
    # Pairs of digits are the Indian style, 12,34,567.
    grouped = f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    grouped = grouped if decimal == "." else grouped.split("|")[0]
    digits = f"(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return f"^[-+−]?(?:(?:{digits})(?:[eE][-+]?[0-9]+)?|[iI]nf|[iI]nfinity|INF)$"


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}
_PLAIN = {mark: re.compile(rf"[-+]?[0-9]+([{mark}][0-9]*)?([eE][-+]?[0-9]+)?") for mark in ".,"}


def is_plain(cell: str, decimal: str) -> bool:
    return _PLAIN[decimal].fullmatch(cell) is not None


def proven_mark(layout: Layout) -> str | None:
    """The decimal mark that the file's first rows settle, in any of their columns."""
    point, comma = re.compile(_PATTERNS["."]), re.compile(_PATTERNS[","])
    cells = {cell.strip() for row in layout.sample for cell in row}
    fits = {(bool(point.match(cell)), bool(comma.match(cell))) for cell in cells}
    marks = [mark for mark, only in ((".", (True, False)), (",", (False, True))) if only in fits]
    return marks[0] if len(marks) == 1 else None


def plain_mark(layout: Layout, reading: Reading) -> str | None:
    """The decimal mark under which a cell such as 1.650 can be read at sight, if any."""
    if reading.decimal or layout.separator == ",":
        return reading.decimal or "."
    # Semicolons are the habit of countries where 1.650 is a whole number.
    return proven_mark(layout) or (None if layout.separator == ";" else ".")


@dataclass(frozen=True)
class Spelling:
    """Texts read under one decimal mark."""

    decimal: str
    fits: Bools

    def values(self, texts: pa.Array) -> Floats:
        """NaN where a text does not fit."""
        from pyarrow import compute

        digits = texts.filter(self.fits)
        group = "," if self.decimal == "." else "."
        digits = compute.replace_substring_regex(digits, f"[{group}{_SPACES}]", "")
        for old, new in (("−", "-"), (",", ".")):
            digits = compute.replace_substring(digits, old, new)
        values = np.full(len(texts), np.nan)
        values[self.fits] = digits.cast(pa.float64()).to_numpy()
        return values


def matching(texts: pa.Array, pattern: str) -> Bools:
    from pyarrow import compute

    return np.asarray(compute.match_substring_regex(texts, pattern))


def spellings(texts: pa.Array, decimal: str | None) -> list[Spelling]:
    """The texts under each decimal mark that they may use, the point first."""
    if not decimal and not matching(texts, "[.,]").any():
        decimal = "."
    return [Spelling(mark, matching(texts, _PATTERNS[mark])) for mark in decimal or ".,"]
