"""Choose the terminal report for a run, and end it with the checks."""

from collections.abc import Sequence

from cvboot.report.bootstrap_report import show_bootstrap
from cvboot.report.cv_report import show_comparison
from cvboot.report.document import Findings
from cvboot.report.envelope import Document
from cvboot.report.formatting import describe_check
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
    if checks := documents[0]["checks"]:
        page.gap()
    for check in checks:
        page.say(describe_check(check), "green" if check["passed"] else "bold red")
