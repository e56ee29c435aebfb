"""Output files that appear whole or not at all, and never in place of an input."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self

from cvboot.errors import FileError
from cvboot.phrases import quote
from cvboot.settings import refuse


class Outputs:
    """Each file is written beside its target, and takes its place only on `keep`."""

    def __init__(self, targets: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
        self.targets = [target for target in targets if target]
        self.files: dict[Path, BinaryIO] = {}
        self._drafts: dict[Path, Path] = {}
        _refuse_clashes(self.targets, [path for path in inputs if path])

    def __enter__(self) -> Self:
        """Opens every file at once, so that a bad path is found before the work."""
        for target in self.targets:
            try:
                self.files[target] = self._open(target)
            except OSError as error:
                self.__exit__()
                raise unwritable(target, error) from None
        return self

    def _open(self, target: Path) -> BinaryIO:
        # A pipe or a device has nothing to keep whole, and must not be replaced by a file.
        if target.exists() and not target.is_file():
            return target.open("wb")
        if target.exists():
            target.open("ab").close()
        self._drafts[target] = target.resolve().with_name(f".cvboot-{secrets.token_hex(6)}.part")
        return self._drafts[target].open("xb")

    def keep(self, replaces: bool = True) -> list[Path]:
        """Put the files in place, and return those that were left alone as they already exist."""
        for file in self.files.values():
            file.close()
        left = [target for target in self._drafts if target.exists() and not replaces]
        for target, draft in self._drafts.items():
            if target not in left:
                with suppress(FileNotFoundError):
                    shutil.copymode(target, draft)
                draft.replace(target.resolve())
        return left

    def __exit__(self, *_: object) -> None:
        for file in self.files.values():
            with suppress(OSError):
                file.close()
        for draft in self._drafts.values():
            with suppress(OSError):
                draft.unlink()


def unwritable(target: Path | str, error: OSError) -> FileError:
    message = f"Cannot write {target}: {error.strerror or error}."
    return FileError("unwritable_file", message, "check that the folder exists and has room.")


def _refuse_clashes(targets: Sequence[Path], inputs: Sequence[Path]) -> None:
    for at, target in enumerate(targets):
        name = quote(str(target), 300)
        refuse(
            str(target) == "-", "An output file cannot be -.", "standard output is the report's."
        )
        is_input = any(_is_same(target, path) for path in inputs)
        refuse(is_input, f"The output {name} is also an input.", "write to another file.")
        is_twice = any(_is_same(target, path) for path in targets[:at])
        refuse(is_twice, f"Two outputs are both {name}.", "give each its own file.")


def _is_same(target: Path, other: Path) -> bool:
    try:
        is_stdin = str(other) == "-" and sys.stdin
        return os.path.samestat(
            target.stat(), os.fstat(sys.stdin.fileno()) if is_stdin else other.stat()
        )
    except (OSError, ValueError):
        return os.path.realpath(target) == os.path.realpath(other)
