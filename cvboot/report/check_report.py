"""The end of a report: any drift, the worst rows, and then each check."""

import math
from collections.abc import Sequence

from cvboot.report.causes import describe_drift, what_moved
from cvboot.report.envelope import Document
from cvboot.report.formatting import describe_check, format_column
from cvboot.report.layout import TableColumn
from cvboot.report.terminal import Page


def show_checks(page: Page, document: Document) -> None:
    """The checks come last, where the tail of a log shows them."""
    if document.get("worst_rows"):
        _show_worst_rows(page, document["worst_rows"])
    if "drift" in document:
        page.gap()
        page.say(describe_drift(document))
        for sentence in what_moved(document):
            page.say(sentence, hanging=2)
    if document["checks"]:
        page.gap()
    for check in document["checks"]:
        page.say(describe_check(check), "green" if check["passed"] else "bold red", hanging=2)


def _show_worst_rows(page: Page, rows: Sequence[Document]) -> None:
    def numbers(key: str) -> list[str]:
        return format_column([math.nan if row[key] is None else row[key] for row in rows])

    place = "row" if rows[0]["line"] is None else "line"
    columns = [
        TableColumn(place.capitalize(), [str(row[place]) for row in rows]),
        TableColumn("Observed", numbers("observed")),
        TableColumn("Predicted", numbers("predicted")),
    ]
    is_test = rows[0]["file"] == "test"
    page.table(columns, "The worst rows of the test file" if is_test else "The worst held-out rows")
