"""What every JSON result starts with, and the form of a failed run. It needs no NumPy."""

from typing import Any

from cvboot import __version__
from cvboot.errors import CvbootError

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
