"""Choose the terminal report for a run."""

from collections.abc import Sequence

from cvboot.bootstrap.results import Resampled
from cvboot.report.bootstrap_page import show_resampled
from cvboot.report.comparison_page import show_comparison
from cvboot.report.document import Result
from cvboot.report.envelope import Document
from cvboot.report.groups_page import show_groups
from cvboot.report.page import Page


def show(
    result: Result | None, documents: Sequence[Document], by: str | None, per_fold: bool
) -> None:
    """`result` is None under --by, which keeps only each group's document."""
    page = Page()
    if result is None:
        show_groups(page, documents, by or "")
        return
    if isinstance(result, Resampled):
        show_resampled(page, result)
    else:
        show_comparison(page, result, per_fold)
    page.checks(documents[0]["checks"])
