"""Choose the terminal report for a run, and end it with the checks."""

from collections.abc import Sequence

from cvboot.report.bootstrap_report import show_bootstrap
from cvboot.report.check_report import show_checks
from cvboot.report.cv_report import show_comparison
from cvboot.report.document import Findings
from cvboot.report.envelope import Document
from cvboot.report.groups_report import show_groups
from cvboot.report.terminal import Page
from cvboot.resampling.results import BootstrapResult


def write_report(
    page: Page, documents: Sequence[Document], findings: Findings | None, per_fold: bool
) -> None:
    """`findings` is None under --by, which keeps only each group's document."""
    if findings is None:
        show_groups(page, documents)
        return
    if isinstance(findings, BootstrapResult):
        show_bootstrap(page, findings)
    else:
        show_comparison(page, findings, per_fold)
    show_checks(page, documents[0])
