"""A path or standard input, as UTF-8 bytes."""

import codecs
import gzip
import io
import mmap
import re
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from cvboot import limits
from cvboot.errors import FileError
from cvboot.phrases import quote

Bytes = bytes | mmap.mmap

_OTHER_FORMATS = {
    b"PK\x03\x04": "an Excel workbook (.xlsx) or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls)",
    b"PAR1\x15": "a Parquet file",
    b"%PDF-": "a PDF",
    b"BZh91AY": "a bzip2 archive",
    b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a zstd archive",
}
_SCAN_BYTES = 2**24


@dataclass(frozen=True)
class Source:
    name: str
    data: Bytes
    # Set where the file itself holds `data`, so that it can be streamed instead of kept in memory.
    path: Path | None = None

    def stream(self, offset: int = 0) -> pa.NativeFile:
        stream = pa.OSFile(str(self.path)) if self.path else pa.BufferReader(self.data)
        stream.seek(offset)
        return stream

    def read(self, span: slice) -> pa.Buffer:
        with self.stream(span.start) as stream:
            return stream.read_buffer(span.stop - span.start)

    def release(self) -> None:
        """Give back the pages of a mapped file that a scan has touched."""
        if isinstance(self.data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            self.data.madvise(mmap.MADV_DONTNEED)


def load(path: Path, encoding: str | None) -> Source:
    name = "standard input" if str(path) == "-" else str(path)
    data = raw = _read(path, name)
    if data[:2] == b"\x1f\x8b":
        data = _unpack(data, name)
    _refuse_other_formats(data, name)
    data = _as_utf8(data, encoding or _encoding_of(data, name), name)
    if re.search(rb"\r[^\n]", data[: 2**16]):
        data = re.sub(rb"\r+\n?", b"\n", data)
    on_disk = data is raw and isinstance(raw, mmap.mmap)
    return Source(name, data, path if on_disk else None)


def _read(path: Path, name: str) -> Bytes:
    try:
        if str(path) == "-":
            return sys.stdin.buffer.read() if sys.stdin else b""
        with path.open("rb") as file:
            if path.is_file() and path.stat().st_size > 2**20:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return file.read()
    except OSError as error:
        hint = "the file comes before the formula." if "~" in name[1:] else "check the path."
        message = f"Cannot read {quote(name, 300)}: {error.strerror}."
        raise FileError("unreadable_file", message, hint) from None


def _unpack(packed: Bytes, name: str) -> bytes:
    source, unpacked = io.BytesIO(packed), io.BytesIO()
    try:
        with gzip.open(source) as file:
            while unpacked.write(file.read(_SCAN_BYTES)):
                _limit_unpacking(unpacked.tell(), source.tell(), name)
    except (OSError, EOFError, zlib.error):
        message = f"The gzip data in {name} is damaged or cut short."
        raise FileError("unreadable_file", message, "export or copy the file again.") from None
    return unpacked.getvalue()


def _limit_unpacking(size: int, packed_size: int, name: str) -> None:
    most = max(limits.UNPACKED_ANY_RATIO_BYTES, limits.UNPACKED_RATIO * packed_size)
    if size > min(most, limits.UNPACKED_BYTES):
        message = (
            f"{name} unpacks to more than the limit: {limits.UNPACKED_RATIO} times its size, "
            f"or {limits.UNPACKED_BYTES // 2**30} GiB."
        )
        raise FileError("limit", message, "if it really is a table, unpack it first.")


def _refuse_other_formats(data: Bytes, name: str) -> None:
    for magic, kind in _OTHER_FORMATS.items():
        if data[: len(magic)] == magic:
            raise FileError("not_csv", f"{name} is {kind}.", "save or unpack it as CSV.")


def _encoding_of(data: Bytes, name: str) -> str:
    sample = _non_ascii_sample(data)
    if not sample:
        return "utf-8"
    from charset_normalizer import from_bytes

    # Tables look nothing like prose, so the library's limit on "mess" is lifted, and of the
    # encodings that fit the first is taken.
    order = ["utf_8", "utf_16", "cp1252"]
    matches = from_bytes(sample, cp_isolation=order, threshold=1e6, preemptive_behaviour=False)
    if not matches:
        message = f"{name} is not text in UTF-8, UTF-16 or Windows-1252."
        raise FileError("encoding", message, "if it is a CSV file, name its --encoding.")
    return min((match.encoding for match in matches), key=order.index)


def _non_ascii_sample(data: Bytes) -> bytes:
    """Some text from the first byte that is not ASCII, as only such bytes tell encodings apart."""
    view = np.frombuffer(data, np.uint8)
    for at in range(0, len(view), _SCAN_BYTES):
        piece = view[at : at + _SCAN_BYTES]
        if piece.max() > 127:
            start = at + int((piece > 127).argmax())
            # Stopping before a line end cuts no character in two.
            stop = data.find(b"\n", start + 2**14)
            return data[start : stop if stop >= 0 else len(data)]
    return b""


def _as_utf8(data: Bytes, encoding: str, name: str) -> Bytes:
    if codecs.lookup(encoding).name == "utf-8":
        return data
    try:
        return str(data, encoding).encode()
    except UnicodeError as error:
        message = f"{name} is not valid {encoding} text ({error})."
        raise FileError("encoding", message, "name the right one with --encoding.") from None
