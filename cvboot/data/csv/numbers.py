"""Numbers as people write them: decimal and thousands marks, symbols, missing markers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cvboot.arrays import Bools, Floats

# Arrow is imported late, as a command's help reaches this module.
if TYPE_CHECKING:
    import pyarrow as pa

# Missing in any column. The rest of MISSING could be a real category, such as None.
MISSING_TEXT = ("NA", "#N/A", "NULL", "\\N", "NaN", "?", ".")
MISSING = ("", *MISSING_TEXT, "na", "N/A", "n/a", "nan", "NAN", "#NA", "<NA>", "null", "None")
# A number with a currency, a unit, an accountant's minus or marks in the wrong places.
DECORATED = (
    r"^(?:[A-Z]{3} |[-+(−]?[^\pL\d]{0,3})\d[\d.,' \x{a0}\x{202f}]*(?:[^\d]{1,8}|\pL{1,3}[23])?$"
)
_SPACES = " \u00a0\u202f\u2009'’"
_GAP = "[ \u00a0\u202f\u2009]?"
_SYMBOL = re.compile("[%‰°]|[A-Z]{0,2}[$]|[¢£¥₠-₿฿]")
_ONES = str.maketrans("23456789", "11111111")
_UNDECODED = re.compile("[\udc80-\udcff]")


def _pattern(decimal: str) -> str:
    """Matches a number with this decimal mark, in a syntax that both Python and Arrow read."""
    group = f"[{',' if decimal == '.' else '.'}{_SPACES}]"
    grouped = f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+"
    if decimal == ".":
        # Pairs of digits are the Indian style, 12,34,567.
        grouped += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    digits = f"(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return f"^[-+−]?(?:(?:{digits})(?:[eE][-+]?[0-9]+)?|[iI]nf|[iI]nfinity|INF)$"


_NUMBER = {mark: re.compile(_pattern(mark)) for mark in ".,"}
_PLAIN = {mark: re.compile(rf"[-+]?[0-9]+([{mark}][0-9]*)?([eE][-+]?[0-9]+)?") for mark in ".,"}


def is_plain(cell: str, decimal: str) -> bool:
    """Whether Arrow's parser reads the cell as it stands."""
    return _PLAIN[decimal].fullmatch(cell) is not None


def fitting_marks(cell: str) -> str:
    """The decimal marks under which a cell is a number, with or without a symbol."""
    # Among digits, a byte that is not UTF-8 is a currency or a no-break space.
    digits = _SYMBOL.sub("", _UNDECODED.sub(" ", cell), count=1).strip()
    return "".join(mark for mark, number in _NUMBER.items() if number.match(digits))


@dataclass(frozen=True)
class DecimalEvidence:
    """What the rest of the data says about a number such as 1.650 or 1,650."""

    # The decimal mark that the user gave, or that other numbers prove.
    proven: str | None = None
    # The one to read 1.650 by, if there is one.
    presumed: str | None = "."

    @classmethod
    def from_cells(cls, cells: Iterable[str], separator: str) -> "DecimalEvidence":
        """The evidence of a file's first rows, in any of their columns."""
        # Which digits they are makes no difference, so thousands of cells have few shapes.
        shapes = {cell.translate(_ONES) for cell in cells}
        proofs = set(map(fitting_marks, shapes)) & {".", ","}
        proven = min(proofs) if len(proofs) == 1 else None
        if separator == "," and proven == ",":
            # Between commas, "2,5" may as well be a list.
            return cls(proven, None)
        # Semicolons are the habit of countries where 1.650 is a whole number.
        return cls(proven, proven or (None if separator == ";" else "."))


def dwarfs_fractions(wholes: Floats, fractions: Floats) -> bool:
    """Whether sizes such as 958 and 987 suggest that 1.012 and 1.046 are thousands."""
    wholes = wholes[wholes > 0]
    if not len(wholes) or not len(fractions) or not 100 < wholes.max() < 1000:
        return False
    return bool(fractions.min() >= 1 and np.median(wholes) > 10 * np.median(fractions))


@dataclass(frozen=True)
class Spelling:
    """Texts read under one decimal mark."""

    decimal: str
    texts: "pa.Array"
    fits: Bools

    def values(self) -> Floats:
        """NaN where a text does not fit."""
        from pyarrow import compute

        digits = self.texts.filter(self.fits)
        group = "," if self.decimal == "." else "."
        digits = compute.replace_substring_regex(digits, f"[{group}{_SPACES}]", "")
        for old, new in (("−", "-"), (",", ".")):
            digits = compute.replace_substring(digits, old, new)
        values = np.full(len(self.texts), np.nan)
        values[self.fits] = digits.cast("float64").to_numpy()
        return values


def matching(texts: "pa.Array", pattern: str) -> Bools:
    """Which texts hold a match for a regular expression, in Arrow's syntax."""
    from pyarrow import compute

    return np.asarray(compute.match_substring_regex(texts, pattern))


def spellings(texts: "pa.Array", decimal: str | None) -> list[Spelling]:
    """The texts under each decimal mark that they may use, the point first."""
    if not decimal and not matching(texts, "[.,]").any():
        decimal = "."
    return [
        Spelling(mark, texts, matching(texts, _NUMBER[mark].pattern)) for mark in decimal or ".,"
    ]


def symbol_of(texts: "pa.Array") -> str | None:
    """The commonest currency, percent or degree sign among some texts."""
    found = [match[0] for text in texts.to_pylist() if (match := _SYMBOL.search(text))]
    return max(dict.fromkeys(found), key=found.count, default=None)


def without_symbol(texts: "pa.Array", symbol: str) -> "pa.Array":
    """-$5 and -5 $ become -5. A text without the symbol at one end becomes empty."""
    from pyarrow import compute

    sign = re.escape(symbol)
    pattern = f"^(?:([-+−]?){sign}{_GAP}(.*)|(.*?){_GAP}{sign}|(?s:.*))$"
    return compute.replace_substring_regex(texts, pattern, r"\1\2\3", max_replacements=1)
