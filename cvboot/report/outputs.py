"""Output files that appear whole or not at all, and never in place of an input."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Self

from cvboot.errors import FileError
from cvboot.options import refuse
from cvboot.phrases import quote


class OutputFile:
    """Written as a draft beside its path, whose place it takes only on `keep`.

    It is opened on entry, so that a bad path is found before the work, and a draft that was not
    kept is removed on exit.
    """

    def __init__(self, path: Path) -> None:
        refuse(str(path) == "-", "An output file cannot be -.", "standard output is the report's.")
        self.path = path
        self._draft: Path | None = None
        self.is_open = self._is_discarded = False

    @cached_property
    def draft_path(self) -> Path:
        """Where the draft goes, if the output needs one."""
        with self._explained():
            return Path(os.path.realpath(self.path)).parent / f".cvboot-{os.urandom(6).hex()}.part"

    def __enter__(self) -> Self:
        with self._explained():
            self._file = self._open()
        self.is_open = True
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def _open(self) -> BinaryIO:
        # A stream has nothing to keep whole, and what it leads to is not ours to replace.
        descriptor = _open_descriptor(self.path)
        if descriptor is not None:
            return os.fdopen(os.dup(descriptor), "wb")
        exists = self.path.exists()
        if exists and not self.path.is_file():
            return self.path.open("wb")
        if exists:
            self.path.open("ab").close()
        self._draft = self.draft_path
        # The file to be replaced may be private; its own mode is copied at the end.
        mode = 0o600 if exists else 0o666
        return open(self._draft, "xb", opener=lambda path, flags: os.open(path, flags, mode))

    @contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        """The open file. All that is written inside is flushed, so a full disk shows here."""
        with self._explained():
            yield self._file
            self._file.flush()

    def keep(self, may_replace: bool = True) -> bool:
        """Put the draft in place, unless it has been discarded. False if a file was in its way."""
        with self._explained():
            self._file.close()
            if self._draft is None or self._is_discarded:
                return True
            if self.path.exists():
                if not may_replace:
                    return False
                shutil.copymode(self.path, self._draft)
            self._draft.replace(self.path.resolve())
        return True

    def discard(self) -> None:
        self._is_discarded = True
        with suppress(OSError):
            self._file.close()
        if self._draft:
            with suppress(OSError):
                self._draft.unlink()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise unwritable(self.path, error) from None


def unwritable(target: Path | str, error: OSError) -> FileError:
    message = f"Cannot write {target}: {error.strerror or error}."
    return FileError("unwritable_file", message, "check that the folder exists and has room.")


def _open_descriptor(path: Path) -> int | None:
    """The descriptor behind a path such as /dev/stdout, or to which the shell has sent a stream."""
    is_numbered = path.parent.name == "fd" and path.name.isdecimal()
    for descriptor in [int(path.name)] if is_numbered else [1, 2]:
        with suppress(OSError, OverflowError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def refuse_clashes(targets: Sequence[Path], inputs: Sequence[Path]) -> None:
    for at, target in enumerate(targets):
        name = quote(str(target), 300)
        is_input = any(is_same_file(target, path) for path in inputs)
        refuse(is_input, f"The output {name} is also an input.", "write to another file.")
        is_twice = any(is_same_file(target, path) for path in targets[:at])
        refuse(is_twice, f"Two outputs are both {name}.", "give each its own file.")


def is_same_file(first: Path, second: Path) -> bool:
    """By any name or link. The path - is the file that standard input comes from."""
    try:
        return os.path.samestat(_stat(first), _stat(second))
    except (OSError, ValueError):
        return os.path.realpath(first) == os.path.realpath(second)


def _stat(path: Path) -> os.stat_result:
    return os.fstat(sys.stdin.fileno()) if str(path) == "-" and sys.stdin else path.stat()
