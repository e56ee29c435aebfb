"""Tell the word "NA" from a missing NA, which R's write.csv does by its quotes alone."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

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
    # Few files have any, and a regular expression takes a third as long as parsing does.
    if not _may_hold_marker(np.frombuffer(piece, np.uint8)):
        return piece
    from pyarrow import compute

    offsets = pa.py_buffer(np.array([0, len(piece)], np.int64))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, piece])
    pattern = _quoted_marker(separator)
    # A search makes no copy.
    if not compute.match_substring_regex(whole, pattern)[0].as_py():
        return piece
    return compute.replace_substring_regex(whole, pattern, _KEPT)[0].as_buffer()


def _may_hold_marker(text: NDArray[np.uint8]) -> bool:
    """Whether anything between two quotes has the first byte and the length of a marker."""
    quotes = np.flatnonzero(text == ord('"'))
    shapes = (np.diff(quotes) - 1) * 256 + text[quotes[:-1] + 1]
    return any((shapes == len(marker) * 256 + ord(marker[0])).any() for marker in MISSING_TEXT)


@cache
def _quoted_marker(separator: str) -> str:
    markers = "|".join(map(re.escape, MISSING_TEXT))
    return rf'(^|[\n\x{ord(separator):02x}])"({markers})"'
