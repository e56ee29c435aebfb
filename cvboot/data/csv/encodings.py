"""Bytes to text.

Files are split as bytes, and only the names and columns in use are decoded. So a large file is
never held as a string, and junk in one column says nothing about the encoding of another.
"""

import codecs

from charset_normalizer import from_bytes
from charset_normalizer.utils import identify_sig_or_bom

from cvboot.errors import FileError

_USUAL = ["utf_8", "cp1252"]


def decode(data: bytes, encoding: str | None) -> str | None:
    """The text of `data`, or None if it does not fit. `encoding` is None or "utf-8"."""
    allowed = [encoding] if encoding else _USUAL
    # Cells look nothing like prose, so the limit on "mess" is lifted, and UTF-8 wins if it fits.
    matches = from_bytes(data, cp_isolation=allowed, threshold=1e6, preemptive_behaviour=False)
    best = min(matches, key=lambda match: _USUAL.index(match.encoding), default=None)
    return None if best is None else str(best)


def declared(option: str | None, head: bytes) -> str | None:
    """The encoding that --encoding or a byte order mark names."""
    encoding = option or identify_sig_or_bom(head)[0]
    return codecs.lookup(encoding).name if encoding else None


def as_utf8(data: bytes, encoding: str, name: str) -> bytes:
    """A whole file, recoded. What was undecodable stays so, and harms only its own column."""
    try:
        return str(data, encoding, "replace").encode().replace("\ufffd".encode(), b"\xff")
    except UnicodeError as error:
        message = f"{name} is not valid {encoding} text ({error})."
        raise FileError("encoding", message, "name the right one with --encoding.") from None


def escaped(data: bytes) -> str:
    """Bytes as a string that Python's csv module can split, and `unescaped` can restore."""
    return data.decode(errors="surrogateescape")


def unescaped(text: str) -> bytes:
    """The inverse of `escaped`."""
    return text.encode(errors="surrogateescape")


def spellings(name: str) -> set[str]:
    """How a name may look in a line that is `escaped`, and not yet decoded."""
    return {escaped(name.encode(encoding, "backslashreplace")) for encoding in _USUAL}
