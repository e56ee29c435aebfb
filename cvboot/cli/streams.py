"""JSON on standard output, and all else on standard error."""

import json
import os
import sys
from typing import Any

import typer

from cvboot.report.words import harmless

_COLOURS = {"Error": "red", "Warning": "yellow", "Hint": "cyan"}


def print_json(document: dict[str, Any], may_indent: bool = True) -> None:
    indent = 2 if may_indent and sys.stdout.isatty() else None
    sys.stdout.write(json.dumps(document, allow_nan=False, indent=indent) + "\n")


def note(kind: str, message: str) -> None:
    """On one line, however long, so that logs can be searched."""
    sys.stdout.flush()
    prefix = f"{kind}: " if kind else ""
    if kind and sys.stderr.isatty() and not os.environ.get("NO_COLOR"):
        prefix = typer.style(prefix, fg=_COLOURS[kind], bold=True)
    print(prefix + harmless(message), file=sys.stderr)
