"""A result as a pandas DataFrame, made from its JSON form."""

from collections.abc import Iterator, Sequence

import pandas as pd

from cvboot.report.envelope import Document

# These hold a value for each fold, horizon or term, so they fit no one cell.
_NOT_SCALAR = ("folds", "horizons", "parameters", "terms", "times_chosen", "fixed_effects")
# The fields of these keep their own names; any other's get its name in front.
_BARE = ("metrics", "ci")


def as_frame(documents: Sequence[Document]) -> pd.DataFrame:
    """One row for each model or statistic, and for each group that gave no answer."""
    return pd.DataFrame([row for document in documents for row in _rows(document)])


def _rows(document: Document) -> Iterator[Document]:
    group = {"by": document["by"]} if "by" in document else {}
    if "error" in document:
        yield group | {"error": document["error"]["message"]}
    for statistic in document.get("statistics", ()):
        yield group | _flattened(statistic)
    for at, model in enumerate(document.get("models", ())):
        yield (
            group
            | _flattened(model)
            | {name: at == document[name] for name in ("best", "simplest")}
        )


def _flattened(item: Document) -> Document:
    row: Document = {}
    for name, value in item.items():
        if isinstance(value, dict) and name not in _NOT_SCALAR:
            prefix = "" if name in _BARE else f"{name}_"
            row |= {prefix + inner: each for inner, each in _flattened(value).items()}
        elif name not in _NOT_SCALAR:
            row[name] = value
    return {name: float("nan") if value is None else value for name, value in row.items()}
