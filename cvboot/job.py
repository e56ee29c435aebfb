"""A command's analysis of one table, and the JSON form of what it finds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol

from cvboot import diagnostics
from cvboot.data.source import Wanted
from cvboot.data.table import Table
from cvboot.diagnostics import Diagnostic
from cvboot.formula.model_frame import Formulas
from cvboot.report import document
from cvboot.report.document import Findings
from cvboot.report.envelope import Document


class Analysis(Protocol):
    """A command's own work."""

    @property
    def formulas(self) -> Formulas: ...

    @property
    def wanted(self) -> Wanted: ...

    @property
    def per_fold(self) -> bool: ...

    def __call__(self, table: Table) -> Findings: ...


@dataclass(frozen=True)
class Job:
    """It holds no data and no open file, so a worker process can be sent it."""

    analysis: Analysis
    # What its JSON form starts with.
    heading: Document
    # The texts of these options.
    weights: str | None
    where: str | None

    def annotated(self, findings: Findings) -> Findings:
        """With what the options that all commands share have to add."""
        if not (self.weights or self.where):
            return findings
        details = [f"weighted by {self.weights}"] if self.weights else []
        details += [f"where {self.where}"] if self.where else []
        notes = list(findings.diagnostics)
        if self.weights and findings.response and findings.response.is_frequency_table:
            notes.append(diagnostics.weights_as_counts(self.weights))
        description = ", ".join([findings.description, *details])
        return replace(findings, description=description, diagnostics=notes)

    def describe(self, findings: Findings, more: Iterable[Diagnostic]) -> Document:
        """All but the heading, the folds and the checks."""
        return document.describe(findings, more) | {"weights": self.weights, "where": self.where}
