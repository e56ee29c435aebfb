"""Read back an earlier --json result."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cvboot.errors import FileError
from cvboot.report.envelope import SCHEMA_VERSION, Document


@dataclass(frozen=True)
class Baseline:
    path: Path
    # By the value of --by; a single result is under None, and serves every group.
    documents: Mapping[str | None, Document]

    def for_group(self, group: str | None) -> Document | None:
        if group is None and None not in self.documents:
            raise unusable(self.path, "it holds one result for each group of --by")
        document = self.documents.get(group, self.documents.get(None))
        return None if document is None or "error" in document else document


def read_baseline(path: Path) -> Baseline:
    try:
        raw = path.read_bytes()
        documents = list(_json_values(raw.decode(json.detect_encoding(raw))))
    except OSError as error:
        raise unusable(path, str(error.strerror)) from None
    except (ValueError, RecursionError):
        raise unusable(path, "it is not JSON") from None
    if not documents:
        raise unusable(path, "it is empty")
    for document in documents:
        version = document.get("schema_version") if isinstance(document, dict) else None
        if not isinstance(version, int) or not isinstance(document.get("by", ""), str):
            raise unusable(path, "it is not a result of cvboot")
        if version > SCHEMA_VERSION:
            raise unusable(path, f"its schema_version, {version}, is from a newer cvboot")
    by_group = {document.get("by"): document for document in documents}
    if len(by_group) < len(documents):
        raise unusable(path, "it holds the results of several runs")
    if all("error" in document for document in documents):
        raise unusable(path, "it records a run that failed")
    return Baseline(path, by_group)


def _json_values(text: str) -> Iterator[Any]:
    """One value, or one after another as in JSON Lines."""
    decoder, at, start = json.JSONDecoder(), 0, re.compile(r"\S")
    while found := start.search(text, at):
        value, at = decoder.raw_decode(text, found.start())
        yield value


def unusable(path: Path, why: str) -> FileError:
    hint = "save one with --json, to a file that this run does not overwrite."
    return FileError("bad_baseline", f"The baseline {path} cannot be used: {why}.", hint)
