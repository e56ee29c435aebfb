"""--by: one job on each group of a table's rows, spread over the cores.

A worker analyses a group and gives back plain data. All that depends on order happens here: errors
are raised, checks judged and files written group by group, so --jobs changes nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cvboot import diagnostics, parallel
from cvboot.arrays import Bools, Ints
from cvboot.data.excerpts import LeftBehind
from cvboot.data.table import Table
from cvboot.errors import CvbootError, DataError, FileError, caught
from cvboot.job import Job
from cvboot.phrases import quote
from cvboot.report import document, envelope
from cvboot.report.checks import Checks
from cvboot.report.document import Findings
from cvboot.report.envelope import Document
from cvboot.report.exports import CsvExport, CsvPiece, as_csv
from cvboot.validation.leave_future_out import LeaveFutureOut

# With more series than this, lfo stacks them, and running sums give the reported fits too.
MOST_SERIES = 100
# Groups of so many rows, on average, are worth a worker before any has been timed.
_LARGE_ROWS = 20_000
# Of the series that lfo takes together: the most in a stack, and the stacks to leave for the cores.
_MOST_STACKED, _LEAST_STACKS = 50, 50


@dataclass(frozen=True)
class _Group:
    name: str
    table: Table

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker that does not share our memory is sent only the group's own rows."""
        return _Group, (self.name, self.table.excerpt())


@dataclass(frozen=True)
class _Answer:
    described: Document
    worst_rows: list[Document] | None
    exported: Sequence[CsvPiece]


_Batch = Sequence[_Group]
_Outcome = _Answer | CvbootError


@dataclass(frozen=True)
class _Work:
    """What a worker does with a batch of groups."""

    job: Job
    column: str
    # The number of rows that are in no group.
    ungrouped: int
    exports: bool

    def __call__(self, batch: _Batch) -> list[_Outcome]:
        analysis, tables = self.job.analysis, [group.table for group in batch]
        found: Sequence[Findings | CvbootError]
        if isinstance(analysis, LeaveFutureOut):
            found = analysis.on_each(tables)
        else:
            found = [caught(analysis, table) for table in tables]
        return [
            each if isinstance(each, CvbootError) else self._answer(each, group.name)
            for group, each in zip(batch, found, strict=True)
        ]

    def elsewhere(self, batch: _Batch) -> list[_Outcome] | None:
        """None if the batch needs more of the table than this worker was sent."""
        try:
            return self(batch)
        except LeftBehind:
            return None

    def _answer(self, findings: Findings, group: str) -> _Answer:
        findings = self.job.annotated(findings)
        more = [diagnostics.ungrouped_rows(self.ungrouped, self.column)] if self.ungrouped else []
        described = document.with_folds(self.job.describe(findings, more), findings)
        described["data"]["rows_ungrouped"] = self.ungrouped
        exported = list(as_csv(findings, group)) if self.exports else []
        return _Answer(described, document.worst_rows(findings), exported)


def by_group(
    job: Job,
    table: Table,
    column: str,
    is_kept: Bools | None,
    checks: Checks,
    export: CsvExport | None,
) -> list[Document]:
    """The checked JSON form of each group; then of any that only the baseline has."""
    groups, ungrouped = _divide(table, column, is_kept)
    absent = checks.baseline.groups_beyond({g.name for g in groups}) if checks.baseline else []
    batches: list[_Batch] = [[group] for group in groups]
    if isinstance(job.analysis, LeaveFutureOut) and len(groups) > MOST_SERIES:
        job = replace(job, analysis=replace(job.analysis, is_one_of_many=True))
        batches = list(_stacks(groups))

    def heading(group: str) -> Document:
        return job.heading | {"by": group, "by_column": column}

    work = _Work(job, column, ungrouped, export is not None)
    outcomes = parallel.tracked(_outcomes(work, batches), len(groups), "Groups")
    documents = []
    for group, outcome in zip(groups, outcomes, strict=True):
        start = heading(group.name) | {"groups_absent": len(absent)}
        if isinstance(outcome, _Answer):
            if export:
                export.write(outcome.exported)
            documents.append(checks.added_to(start | outcome.described, outcome.worst_rows))
        elif isinstance(outcome, DataError) and not isinstance(outcome, FileError):
            documents.append(start | envelope.of_error(outcome))
        else:
            raise outcome
    document.add_lines(documents, table.sources)
    if failed := checks.judge_absent(len(absent)):
        hint = 'to allow some, add a check such as --check "groups_absent <= 2".'
        gone = DataError("absent_group", "The baseline has this group, but the data do not.", hint)
        documents += [heading(g) | envelope.of_error(gone) | {"checks": failed} for g in absent]
    return documents


def _divide(table: Table, column: str, is_kept: Bools | None) -> tuple[list[_Group], int]:
    """The groups that --where leaves a row of, and how many of the kept rows are in none."""
    groups = [
        _Group(name, part if is_kept is None else part.keeping(is_kept))
        for name, part in table.groups(column)
    ]
    groups = [group for group in groups if len(group.table)]
    if not groups:
        raise DataError("no_rows", f"Column {quote(column)} is empty.", "choose another for --by.")
    kept = len(table) if is_kept is None else int(is_kept.sum())
    return groups, kept - sum(len(group.table) for group in groups)


def _stacks(groups: Sequence[_Group]) -> Iterator[_Batch]:
    """Their bounds do not depend on --jobs, as a series' neighbours can change its rounding."""
    most = min(_MOST_STACKED, len(groups) // _LEAST_STACKS)
    start = rows = 0
    for at, group in enumerate(groups):
        rows += len(group.table)
        if at > start and (at - start == most or rows > _LARGE_ROWS):
            yield groups[start:at]
            start, rows = at, len(group.table)
    yield groups[start:]


def _outcomes(work: _Work, batches: Sequence[_Batch]) -> Iterator[_Outcome]:
    """In order. Columns are typed here first, so that no worker makes a copy of its own."""
    sizes = np.array([sum(len(group.table) for group in batch) for batch in batches])
    are_large = bool(sizes.mean() >= _LARGE_ROWS) and parallel.can_fork()
    done = 0
    if are_large:
        # One row is enough for that, and the other cores need not wait for a whole group.
        work([replace(first, table=first.table.arranged(np.arange(1))) for first in batches[0]])
    else:
        for outcomes in map(work, batches):
            yield from outcomes
            done += 1
            if any(isinstance(outcome, _Answer) for outcome in outcomes):
                break
    for stretch in _stretches(sizes, done):
        found = parallel.in_processes(work.elsewhere, batches[stretch], are_long=are_large)
        for batch, answered in zip(batches[stretch], found, strict=True):
            yield from answered or work(batch)


def _stretches(sizes: Ints, start: int) -> Iterator[slice]:
    """Cut the batches from `start` on around any that would keep one core busy long after the rest.

    Alone in its stretch, such a batch stays here, and shares its own work out.
    """
    if sizes.max() >= _LARGE_ROWS:
        fair = sizes.sum() / min(len(sizes), parallel.core_count())
        for at in np.flatnonzero(sizes > 1.5 * fair).tolist():
            if at >= start:
                yield from (slice(start, at), slice(at, at + 1))
                start = at + 1
    yield slice(start, len(sizes))
