"""Why a check failed, in words, from a result's JSON form. It needs no NumPy."""

from collections.abc import Iterator, Mapping
from typing import Any

from cvboot.report.formatting import format_number, format_plainly, whole

Fields = Mapping[str, Any]

# Under this, a report says what moved even where no check asks.
_CLEAR_DRIFT = 0.001
# A change is named if its own p-value is under this.
_MOVED = 0.01
_LEAST_P = 1e-300


def describe_drift(document: Fields) -> str:
    if document["drift_p"] is None:
        return f"There is no drift_p, as {document['drift']['reason']}."
    p = document["drift_p"]
    shown = whole(f"under {_LEAST_P}") if p < _LEAST_P else format_plainly(p, 3)
    return (
        f"drift_p is {shown}: the chance of so large a difference if one process made both files."
    )


def what_moved(document: Fields) -> list[str]:
    """A sentence for each change, where the drift is clear or has failed a check."""
    if document.get("drift_p") is None:
        return []
    if document["drift_p"] >= _CLEAR_DRIFT and not _has_failed_on_drift(document):
        return []
    drift = document["drift"]
    shifts = [
        ("the errors' level (mean of observed - predicted)", drift["level"]),
        ("the errors' spread (SD)", drift["spread"]),
        *((f"the coefficient of {whole(each['name'])}", each) for each in drift["coefficients"]),
    ]
    moved = [
        f"Moved: {subject}, from {_shown(shift['data'])} in DATA to {_shown(shift['test'])} in the "
        "test file."
        for subject, shift in shifts
        if shift and shift["p"] is not None and shift["p"] < _MOVED
    ]
    if moved:
        return moved
    if _or_one(drift["errors_p"]) <= _or_one(drift["coefficients_p"]):
        return ["Moved most: the shape of the errors, with no clear change of level or spread."]
    return ["Moved most: the coefficients together, with no clear change in any one."]


def causes(document: Fields) -> Iterator[str]:
    """What follows a failed check on standard error."""
    if "drift" in document and document["drift_p"] is None and _has_failed_on_drift(document):
        yield describe_drift(document)
    yield from what_moved(document)
    for row in document.get("worst_rows", ()):
        place = f"row {row['row']}" if row["line"] is None else f"line {row['line']}"
        file = "the test file" if row["file"] == "test" else "DATA"
        observed, predicted = format_plainly(row["observed"]), _shown(row["predicted"])
        yield f"Worst rows: {place} of {file}, observed {observed}, predicted {predicted}."


def _has_failed_on_drift(document: Fields) -> bool:
    return any("drift_p" in each["expression"] for each in document["checks"] if not each["passed"])


def _or_one(p: float | None) -> float:
    return 1.0 if p is None else p


def _shown(value: float | None) -> str:
    return "no value" if value is None else format_number(value)
