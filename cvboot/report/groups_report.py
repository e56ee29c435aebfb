"""The report of --by: one summary table, made from each group's JSON form."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from cvboot.phrases import counted
from cvboot.report.envelope import Document
from cvboot.report.formatting import NO_VALUE, capitalised, digits_for, format_column, format_number
from cvboot.report.terminal import Page, TableColumn
from cvboot.validation.metrics import METRICS


def show_groups(page: Page, documents: Sequence[Document]) -> None:
    column = documents[0]["by_column"]
    answered = [document for document in documents if "error" not in document]
    if answered:
        descriptions = {document["description"] for document in answered}
        kind = descriptions.pop() if len(descriptions) == 1 else f"cvboot {answered[0]['command']}"
        page.say(f"{kind}, for each {column}", "bold")
        page.notes(note for d in answered for note in (*d["notes"], *d.get("test_notes", ())))
    is_bootstrap = documents[0]["command"] == "bootstrap"
    rows = [(d, each) for d in documents for each in d.get("statistics", [{}])]
    owners = [document for document, _ in rows]
    columns = [
        TableColumn(column, [document["by"] for document in owners], is_text=True),
        TableColumn(
            "Rows", [f"{d['data']['rows_used']:,}" if "data" in d else NO_VALUE for d in owners]
        ),
    ]
    if answered:
        columns += (
            _statistics([each for _, each in rows])
            if is_bootstrap
            else _models(owners, answered[0])
        )
    if any(map(_outcome, documents)):
        columns.append(TableColumn("Outcome", list(map(_outcome, owners))))
    page.table(columns)
    page.gap()
    outcomes = Counter(map(_outcome, documents))
    notes = []
    if outcomes["no answer"]:
        notes.append(f"{outcomes['no answer']:,} gave no answer")
    if outcomes["ABSENT"]:
        notes.append(f"{outcomes['ABSENT']:,} only in the baseline")
    if outcomes["FAILED"] or outcomes["passed"]:
        notes.append(f"{outcomes['FAILED']:,} failed a check")
    total = counted(len(documents), "group")
    page.say(f"{total}: {', '.join(notes)}." if notes else f"{total}.", "bold")


def _outcome(document: Document) -> str:
    if "error" in document:
        return "ABSENT" if document["checks"] else "no answer"
    if not document["checks"]:
        return ""
    return "passed" if all(check["passed"] for check in document["checks"]) else "FAILED"


def _values(items: Sequence[Document], key: str) -> list[Any]:
    return [math.nan if item.get(key) is None else item[key] for item in items]


def _models(documents: Sequence[Document], example: Document) -> Iterator[TableColumn]:
    best: list[Document] = [d["models"][d["best"]] if "models" in d else {} for d in documents]
    if len(example["models"]) > 1:
        yield TableColumn("Best", [model.get("label", NO_VALUE) for model in best], is_text=True)
    yield TableColumn(
        capitalised(METRICS[example["metric"]].label), format_column(_values(best, "estimate"))
    )
    yield TableColumn("SE", format_column(_values(best, "se"), 3))
    yield TableColumn("In-sample", format_column(_values(best, "in_sample")))
    if "nested" in example:
        yield TableColumn(
            "Nested", format_column(_values([d.get("nested", {}) for d in documents], "estimate"))
        )


def _statistics(statistics: Sequence[Document]) -> Iterator[TableColumn]:
    errors, intervals = _values(statistics, "se"), [each.get("ci", {}) for each in statistics]

    def shown(values: list[float]) -> list[str]:
        return [
            format_number(v, digits_for(v, error)) for v, error in zip(values, errors, strict=True)
        ]

    yield TableColumn(
        "Statistic", [each.get("name", NO_VALUE) for each in statistics], is_text=True
    )
    yield TableColumn("Estimate", shown(_values(statistics, "estimate")))
    yield TableColumn("SE", [format_number(error) for error in errors])
    yield TableColumn("Lower", shown(_values(intervals, "lower")))
    yield TableColumn("Upper", shown(_values(intervals, "upper")))
