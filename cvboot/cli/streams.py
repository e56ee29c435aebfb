"""JSON on standard output, and all else on standard error."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import typer

from cvboot.errors import FileError
from cvboot.phrases import listing
from cvboot.report.envelope import Document
from cvboot.report.words import describe_check, escape_controls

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


def note_all(documents: Sequence[Document], by: str | None, notes_checks: bool) -> None:
    """One line for each distinct message, with its groups unless it holds for all."""
    notes: dict[tuple[str, str], list[str]] = {}
    for each in documents:
        found = [("Warning", warning["message"]) for warning in each["warnings"]]
        if error := each.get("error"):
            found += [("Error", error["message"]), ("Hint", error["hint"])]
        failed = (check for check in each["checks"] if notes_checks and not check["passed"])
        for kind_and_message in (*found, *(("", describe_check(check)) for check in failed)):
            notes.setdefault(kind_and_message, []).append(each.get("by", ""))
    answered = sum("error" not in each for each in documents)
    for (kind, message), groups in notes.items():
        is_general = not by or (kind == "Warning" and len(groups) == answered > 1)
        note(kind, message if is_general else f"[{by} {listing(groups, 5)}] {message}")
