"""JSON on standard output, and all else on standard error."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import typer

from cvboot.errors import CvbootError, FileError
from cvboot.report.envelope import Document, of_error
from cvboot.report.formatting import escape_controls

_COLOURS = {"Error": "red", "Warning": "yellow", "Hint": "cyan"}


@contextmanager
def writing_results() -> Iterator[None]:
    """Flush what is printed inside, and explain a stream that cannot take it."""
    if sys.stdout is None:
        raise FileError("unwritable_file", "Standard output is closed.", "send it to /dev/null.")
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        # Python would fail again when it flushes the stream at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise
        message = f"Cannot write standard output: {error.strerror}."
        raise FileError("unwritable_file", message, "check that its disk has room.") from None


def print_json(document: Document, may_indent: bool = True) -> None:
    indent = 2 if may_indent and sys.stdout.isatty() else None
    sys.stdout.write(json.dumps(document, allow_nan=False, indent=indent) + "\n")


def note(kind: str, message: str) -> None:
    """On one line, however long, so that logs can be searched."""
    if sys.stderr is None:
        return
    prefix = f"{kind}: " if kind else ""
    if kind and sys.stderr.isatty() and not os.environ.get("NO_COLOR"):
        prefix = typer.style(prefix, fg=_COLOURS[kind], bold=True)
    try:
        print(prefix + escape_controls(message), file=sys.stderr)
    except OSError:
        # There is nowhere left to complain, and the exit status must still be the run's.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def report_error(error: CvbootError, heading: Document | None) -> int:
    """Give the exit status. With a `heading`, the error is printed as JSON too."""
    if heading is not None:
        with suppress(FileError), writing_results():
            print_json(heading | of_error(error))
    note("Error", error.message)
    if error.hint:
        note("Hint", error.hint)
    return error.exit_status
