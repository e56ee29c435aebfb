"""What a command gives back: one result, to be had as JSON, as a DataFrame or as the report."""

import html
import io
import pickle
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TextIO

from cvboot.report.envelope import Document, has_answer, messages_of

if TYPE_CHECKING:
    from cvboot.report.document import Findings

_REPORT_WIDTH = 80


class Result:
    """Printing it gives the report, with any warnings below."""

    def __init__(
        self, documents: Sequence[Document], findings: "Findings | None", per_fold: bool = False
    ) -> None:
        """There is a document for each group of `by`; or else one, and the `findings` behind it."""
        self._documents, self._findings, self._per_fold = documents, findings, per_fold

    @property
    def passed(self) -> bool:
        """Whether every check held, and under `by` every group gave an answer."""
        checks = (check for document in self._documents for check in document["checks"])
        return self.is_complete and all(check["passed"] for check in checks)

    @property
    def is_complete(self) -> bool:
        """Whether every group of `by` gave an answer. A single run that gives none raises."""
        # A group that only the baseline has is a failed check.
        return all(has_answer(each) or each["checks"] for each in self._documents)

    def to_dict(self) -> Any:
        """What --json prints; under `by`, a list with one for each group."""
        # A deep copy, at a tenth of the cost of copy.deepcopy.
        documents = pickle.loads(pickle.dumps(self._documents))
        if self._findings is None:
            return documents
        from cvboot.report.document import with_folds

        return with_folds(documents[0], self._findings)

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each model or statistic; under `by`, of each group."""
        from cvboot.report.frames import as_frame

        return as_frame(self._documents)

    def show(self, file: TextIO, width: int | None = None) -> None:
        """Write the report, in colour and as wide as the screen if `file` is a terminal."""
        from cvboot.report.reports import write_report
        from cvboot.report.terminal import Page

        write_report(Page(file, width), self._documents, self._findings, self._per_fold)

    def messages(self, with_checks: bool = False) -> list[tuple[str, str]]:
        """The kind and text of each warning and error; under `by` or if asked, failed check too."""
        return messages_of(self._documents, with_checks or self._findings is None)

    def __repr__(self) -> str:
        from cvboot.report.formatting import escape_controls

        text = io.StringIO()
        self.show(text, _REPORT_WIDTH)
        notes = [
            escape_controls(f"{kind}: {note}" if kind else note) for kind, note in self.messages()
        ]
        return "\n".join([text.getvalue(), *notes]).rstrip()

    def _repr_html_(self) -> str:
        return f'<pre style="line-height: 1.2">{html.escape(repr(self))}</pre>'
