"""The bytes of a path or of standard input, unpacked and ready to be split."""

import gzip
import io
import os
import re
import sys
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import pyarrow as pa

from cvboot import limits
from cvboot.data.csv import encodings
from cvboot.errors import FileError
from cvboot.phrases import quote

# How a Parquet file starts: its mark, and then the first field of a page header.
PARQUET = b"PAR1\x15"
_OTHER_FORMATS = {
    b"PK\x03\x04": "an Excel workbook (.xlsx) or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls)",
    b"%PDF-": "a PDF",
    b"BZh91AY": "a bzip2 archive",
    b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a zstd archive",
}
_BLOCK_BYTES = 2**21
# A larger file stays on disk, and is read a piece at a time.
_IN_MEMORY_BYTES = 2**20
# More than this from a pipe or an archive goes to a temporary file.
_STREAMED_BYTES = 2**25


class Spool:
    """A temporary file. It has no name, so it is gone however the process ends."""

    size = 0

    @cached_property
    def file(self) -> IO[bytes]:
        file = TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def append(self, data: bytes) -> bool:
        """False if there is no folder for it, or no room."""
        with suppress(OSError):
            if self.file.write(data) == len(data):
                self.size += len(data)
                return True
        return False

    def read(self, start: int, stop: int) -> bytes:
        """Without moving in the file, so that threads can read at once."""
        steps = range(start, stop, 2**30)
        return b"".join(os.pread(self.file.fileno(), min(stop - at, 2**30), at) for at in steps)

    def __reduce__(self) -> tuple[type[bytes], tuple[bytes]]:
        """Another process cannot open it, and gets the bytes."""
        return bytes, (self.read(0, self.size),)


@dataclass(frozen=True)
class Content:
    """A file's bytes, in which separators, quotes and line ends are those of ASCII."""

    name: str
    size: int
    store: bytes | Path | Spool
    # Of its cells, where an option or a byte order mark has settled that.
    encoding: str | None = None

    @classmethod
    def of(cls, name: str, data: bytes, encoding: str | None = None) -> "Content":
        """Content that is held in memory."""
        return cls(name, len(data), data, encoding)

    @classmethod
    def streamed(cls, name: str, blocks: Iterable[bytes]) -> "Content":
        """Content that can be read only once. If it is large, it is put on disk where possible."""
        spool, held, has_room = Spool(), io.BytesIO(), hasattr(os, "pread")
        for block in blocks:
            held.write(block)
            if has_room and spool.size + held.tell() > _STREAMED_BYTES:
                has_room = spool.append(held.getvalue())
                held = io.BytesIO() if has_room else held
        if spool.size and has_room:
            return cls(name, spool.size, spool)
        return cls.of(name, spool.read(0, spool.size) + held.getvalue())

    def buffer(self, start: int, stop: int) -> pa.Buffer:
        """The bytes from `start` up to `stop`, or up to the end."""
        count = min(stop, self.size) - start
        if isinstance(self.store, bytes):
            return pa.py_buffer(self.store).slice(start, count)
        if isinstance(self.store, Spool):
            return pa.py_buffer(self.store.read(start, start + count))
        try:
            with pa.OSFile(os.fsencode(self.store)) as file:
                file.seek(start)
                buffer = file.read_buffer(count)
        except OSError:
            raise self.changed() from None
        if len(buffer) < count:
            raise self.changed()
        return buffer

    def read(self, start: int, stop: int) -> bytes:
        """As `buffer`, for Python to search."""
        return bytes(self.buffer(start, stop).to_pybytes())

    def spans(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Cut a stretch into pieces of whole lines, of a few megabytes each."""
        while start < stop:
            end = min(self._next_line(start + _BLOCK_BYTES), stop)
            yield start, end
            start = end

    def check_unchanged(self) -> None:
        """Refuse a file that has grown or shrunk since it was opened."""
        if isinstance(self.store, Path):
            try:
                size = self.store.stat().st_size
            except OSError:
                raise self.changed() from None
            if size != self.size:
                raise self.changed()

    def changed(self) -> FileError:
        """The error for a file that no longer holds what it did."""
        message = f"{self.name} changed while it was being read."
        return FileError("unreadable_file", message, "wait until it is written, or use a copy.")

    def _next_line(self, offset: int) -> int:
        for start in range(offset, self.size, 2**14):
            end = self.read(start, start + 2**14).find(b"\n")
            if end >= 0:
                return start + end + 1
        return self.size


def release_unused() -> None:
    """Give freed memory back to the system. glibc is slow to reuse Arrow's aligned buffers."""
    pa.default_memory_pool().release_unused()


def load(path: Path, encoding: str | None) -> Content:
    """Open a path, or standard input for "-". A large plain file is not read into memory."""
    content = _opened(path)
    name = content.name
    if content.read(0, 2) == b"\x1f\x8b":
        content = Content.streamed(name, _unpacked(_whole(content), name))
    head = content.read(0, 16)
    if head.startswith(PARQUET):
        # Arrow reads it from a path or from memory.
        return content if isinstance(content.store, Path) else Content.of(name, _whole(content))
    _refuse_other_formats(head, name)
    encoding = encodings.declared(encoding, head)
    if encoding and encoding != "utf-8":
        content = Content.of(name, encodings.as_utf8(_whole(content), encoding, name))
    if re.search(rb"\r[^\n]", content.read(0, 2**16)):
        content = Content.of(name, re.sub(rb"\r+\n?", b"\n", _whole(content)))
    return replace(content, encoding="utf-8" if encoding else None)


def _opened(path: Path) -> Content:
    name = "standard input" if str(path) == "-" else str(path)
    try:
        if str(path) == "-":
            return Content.streamed(name, _blocks(sys.stdin.buffer) if sys.stdin else [])
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if path.is_file() and size > _IN_MEMORY_BYTES:
                return Content(name, size, path)
            return Content.streamed(name, _blocks(file))
    except OSError as error:
        hint = "the file comes before the formula." if "~" in name[1:] else "check the path."
        message = f"Cannot read {quote(name, 300)}: {error.strerror}."
        raise FileError("unreadable_file", message, hint) from None


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    # A short block is the last. A terminal would wait for a second end of file.
    while len(block := file.read(_BLOCK_BYTES)) == _BLOCK_BYTES:
        yield block
    yield block


def _whole(content: Content) -> bytes:
    if isinstance(content.store, bytes):
        return content.store
    data = content.read(0, content.size)
    content.check_unchanged()
    return data


def _unpacked(packed: bytes, name: str) -> Iterator[bytes]:
    source = io.BytesIO(packed)
    try:
        with gzip.open(source) as file:
            while block := file.read(_BLOCK_BYTES):
                _limit_unpacking(file.tell(), source.tell(), name)
                yield block
    except (OSError, EOFError, zlib.error):
        message = f"The gzip data in {name} is damaged or cut short."
        raise FileError("unreadable_file", message, "export or copy the file again.") from None


def _limit_unpacking(size: int, packed_size: int, name: str) -> None:
    most = max(limits.UNPACKED_ANY_RATIO_BYTES, limits.UNPACKED_RATIO * packed_size)
    if size > min(most, limits.UNPACKED_BYTES):
        message = (
            f"{name} unpacks to more than the limit: {limits.UNPACKED_RATIO} times its size, "
            f"or {limits.UNPACKED_BYTES // 2**30} GiB."
        )
        raise FileError("limit", message, "if it really is a table, unpack it first.")


def _refuse_other_formats(head: bytes, name: str) -> None:
    for magic, kind in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise FileError("not_csv", f"{name} is {kind}.", "save or unpack it as CSV.")
