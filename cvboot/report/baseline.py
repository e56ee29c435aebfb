"""Read back an earlier --json result."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from cvboot.errors import FileError
from cvboot.report.envelope import SCHEMA_VERSION, Document, dig, has_answer


@dataclass(frozen=True)
class Baseline:
    # None for a result that was handed over in Python.
    path: Path | None
    # By the value of --by; a single result is under None, and serves every group.
    documents: Mapping[str | None, Document]

    @classmethod
    def of(cls, path: Path | None, documents: Sequence[Any]) -> "Baseline":
        if not documents:
            raise _unusable(path, "it is empty")
        for document in documents:
            version = dig(document, "schema_version")
            if not isinstance(version, int) or not isinstance(document.get("by", ""), str):
                raise _unusable(path, "it is not a result of cvboot")
            if version > SCHEMA_VERSION:
                raise _unusable(path, f"its schema_version, {version}, is from a newer cvboot")
        by_group = {document.get("by"): _with_family(document) for document in documents}
        if len(by_group) < len(documents):
            raise _unusable(path, "it holds the results of several runs")
        if not any(map(has_answer, documents)):
            raise _unusable(path, "it records a run that failed")
        return cls(path, by_group)

    def comparable_with(self, document: Document, values: Collection[str]) -> Document | None:
        """The earlier result for this one's group, if the `values` mean the same in both."""
        group = document.get("by")
        if group is None and None not in self.documents:
            raise _unusable(self.path, "it holds one result for each group of --by")
        self._require_same_meaning(self._first_answer, document, values)
        earlier = self.documents.get(group, self.documents.get(None))
        return None if earlier is None or "error" in earlier else earlier

    @cached_property
    def _first_answer(self) -> Document:
        return next(filter(has_answer, self.documents.values()))

    def groups_beyond(self, groups: Collection[str]) -> list[str]:
        """Its groups that are not among these."""
        return [group for group in self.documents if group is not None and group not in groups]

    def _require_same_meaning(
        self, earlier: Document, now: Document, values: Collection[str]
    ) -> None:
        theirs, ours = _meaning(earlier, values), _meaning(now, values)
        for aspect, old in theirs.items():
            new = ours[aspect]
            # What a result does not record cannot be held against it.
            if old is not None and new is not None and old != new:
                hint = "run with the options that made it, or save a new one with --json."
                raise _unusable(self.path, f"its {aspect} is {old}, not {new}", hint)


def _meaning(document: Document, values: Collection[str]) -> dict[str, Any]:
    """The settings on which the meaning of these values depends."""
    command, horizons = dig(document, "command"), dig(document, "last_value", "horizons")
    meaning = {
        # They estimate the same thing.
        "command": "cv or loocv" if command in ("cv", "loocv") else command,
        "response": "".join(str(dig(document, "response", "name") or "none").split()),
        "family": dig(document, "family"),
        "horizon": len(horizons) if isinstance(horizons, list) else None,
        "--by column": dig(document, "by_column"),
    }
    is_bootstrap = command == "bootstrap"
    in_metric = not {"in_sample", "test", "nested", "se", "lower", "upper"}.isdisjoint(values)
    if in_metric:
        meaning["metric"] = dig(document, "metric")
    if "log_score" in values or in_metric:
        reads_density = "log_score" in values or dig(document, "metric") == "log-score"
        meaning["--predictive"] = dig(document, "predictive") if reads_density else None
    if "coverage" in values:
        meaning["level"] = dig(document, "level")
    if not {"lower", "upper"}.isdisjoint(values):
        # In lfo, --level is that of the forecasts, and not of this interval.
        owner = ("statistics", 0) if is_bootstrap else ("models", dig(document, "best"))
        meaning["interval's level"] = dig(document, *owner, "ci", "level")
    if is_bootstrap and not {"estimate", "lower", "upper"}.isdisjoint(values):
        meaning["modelled outcome"] = dig(document, "response", "success")
    return meaning


def read_baseline(path: Path) -> Baseline:
    try:
        raw = path.read_bytes()
        documents = list(_json_values(raw.decode(json.detect_encoding(raw))))
    except OSError as error:
        raise _unusable(path, str(error.strerror)) from None
    except (ValueError, RecursionError):
        raise _unusable(path, "it is not JSON") from None
    return Baseline.of(path, documents)


def _json_values(text: str) -> Iterator[Any]:
    """One value, or one after another as in JSON Lines."""
    decoder, at, start = json.JSONDecoder(), 0, re.compile(r"\S")
    while found := start.search(text, at):
        value, at = decoder.raw_decode(text, found.start())
        yield value


def _with_family(document: Document) -> Document:
    """Release 0.1.0 gave the family of a bootstrap only in its description."""
    named = re.search(r", (\w+) GLM", str(document.get("description")))
    return {"family": named[1] if named else "gaussian"} | document


def _unusable(
    path: Path | None,
    why: str,
    hint: str = "save one with --json, to a file that this run does not overwrite.",
) -> FileError:
    name = f"The baseline {path}" if path else "The baseline"
    return FileError("bad_baseline", f"{name} cannot be used: {why}.", hint)
