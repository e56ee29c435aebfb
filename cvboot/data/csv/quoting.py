"""Tell the word "NA" from a missing NA, which R's write.csv does by its quotes alone."""

import re
from dataclasses import dataclass
from functools import cache

import pyarrow as pa

from cvboot.data.csv.numbers import MISSING_TEXT

# CSV parsers drop a cell's quotes, unless they are doubled inside another pair.
_KEPT = r'\1"""\2"""'


@dataclass(frozen=True)
class Quoting:
    """What a file puts between quotes."""

    # All of its words, so that a bare NA is not one.
    text: bool = False
    # Its missing values too, so that a quoted "NA" proves nothing.
    missing: bool = False


def keep_marker_quotes(line: str, separator: str) -> str:
    """Rewrite a line so that a quoted marker still has its quotes once it is parsed."""
    return re.sub(_quoted_marker(separator), _KEPT, line) if '"' in line else line


def keep_marker_quotes_in(piece: pa.Buffer, separator: str) -> pa.Buffer:
    """The same for many lines, without holding the interpreter lock."""
    from pyarrow import compute

    whole = pa.array([memoryview(piece)], pa.large_binary())
    return compute.replace_substring_regex(whole, _quoted_marker(separator), _KEPT)[0].as_buffer()


@cache
def _quoted_marker(separator: str) -> str:
    markers = "|".join(map(re.escape, MISSING_TEXT))
    return rf'(^|[\n\x{ord(separator):02x}])"({markers})"'
