"""What every JSON result starts with, and the form of a failed run. It needs no NumPy."""

from collections.abc import Sequence
from typing import Any

from cvboot.errors import CvbootError
from cvboot.phrases import listing
from cvboot.report.causes import causes
from cvboot.report.formatting import NO_BREAK, describe_check
from cvboot.version import __version__

# Stored results are read back by --baseline: a change of meaning needs a new version and a
# migration in baseline.py. New fields need neither.
SCHEMA_VERSION = 1

Document = dict[str, Any]


def heading(command: str | None, seed: int | None) -> Document:
    return {
        "schema_version": SCHEMA_VERSION,
        "cvboot_version": __version__,
        "command": command,
        "seed": seed,
    }


def of_error(error: CvbootError) -> Document:
    described = {"code": error.code, "message": error.message, "hint": error.hint}
    return {"warnings": [], "checks": [], "error": described}


def dig(value: Any, *keys: Any) -> Any:
    """The value under these keys, or None. A stored result may lack any field."""
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value


def has_answer(document: Document) -> bool:
    return "error" not in document


def messages_of(documents: Sequence[Document], with_checks: bool) -> list[tuple[str, str]]:
    """The kind and text of each distinct message, with its groups unless it holds for all."""
    groups: dict[tuple[str, str], list[str]] = {}
    for document in documents:
        found = [("Warning", warning["message"]) for warning in document["warnings"]]
        if error := document.get("error"):
            found += [("Error", error["message"]), ("Hint", error["hint"])]
        failed = [describe_check(check) for check in document["checks"] if not check["passed"]]
        if with_checks and failed:
            found += [("", text.replace(NO_BREAK, " ")) for text in (*failed, *causes(document))]
        for message in found:
            groups.setdefault(message, []).append(document.get("by", ""))
    column, answered = documents[0].get("by_column"), sum(map(has_answer, documents))
    messages = []
    for (kind, text), own in groups.items():
        is_general = not column or (kind == "Warning" and len(own) == answered > 1)
        messages.append((kind, text if is_general else f"[{column} {listing(own, 5)}] {text}"))
    return messages
