"""--by: one job on each group of a table's rows, spread over the cores.

A worker analyses a group and gives back plain data. All that depends on order happens here: errors
are raised, checks judged and files written group by group, so --jobs changes nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cvboot import diagnostics, parallel
from cvboot.arrays import Bools, Ints
from cvboot.data.excerpts import LeftBehind
from cvboot.data.table import Table
from cvboot.errors import CvbootError, DataError, FileError
from cvboot.job import Job
from cvboot.phrases import quote
from cvboot.report import document, envelope
from cvboot.report.checks import Checks
from cvboot.report.envelope import Document
from cvboot.report.exports import CsvExport, CsvPiece, as_csv
from cvboot.validation.leave_future_out import LeaveFutureOut

# With more series than this, lfo does without statsmodels, which would take over half of its time.
MOST_SERIES = 100
# Groups of so many rows, on average, are worth a worker before any has been timed.
_LARGE_ROWS = 20_000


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


# None if the group needs more than a worker was sent.
_Outcome = _Answer | CvbootError | None
_Work = Callable[[_Group], _Outcome]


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
    if isinstance(job.analysis, LeaveFutureOut) and len(groups) > MOST_SERIES:
        job = replace(job, analysis=replace(job.analysis, is_one_of_many=True))

    def heading(group: str) -> Document:
        return job.heading | {"by": group, "by_column": column}

    work = partial(_answer, job, column, ungrouped, export is not None)
    outcomes = parallel.tracked(_outcomes(work, groups), len(groups), "Groups")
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


def _answer(job: Job, column: str, ungrouped: int, exports: bool, group: _Group) -> _Outcome:
    try:
        findings = job.analyse(group.table)
    except CvbootError as error:
        # Its traceback and its causes would keep the group's arrays alive.
        error.__context__ = error.__cause__ = None
        return error.with_traceback(None)
    except LeftBehind:
        return None
    more = [diagnostics.ungrouped_rows(ungrouped, column)] if ungrouped else []
    described = document.with_folds(job.describe(findings, more), findings)
    described["data"]["rows_ungrouped"] = ungrouped
    exported = list(as_csv(findings, group.name)) if exports else []
    return _Answer(described, document.worst_rows(findings), exported)


def _outcomes(work: _Work, groups: Sequence[_Group]) -> Iterator[_Answer | CvbootError]:
    """In order. Columns are typed here first, so that no worker makes a copy of its own."""

    def here(group: _Group) -> _Answer | CvbootError:
        outcome = work(group)
        assert outcome is not None
        return outcome

    sizes = np.array([len(group.table) for group in groups])
    are_large = sizes.mean() >= _LARGE_ROWS and parallel.can_fork()
    done = 0
    if are_large:
        # One row is enough for that, and the other cores need not wait for a whole group.
        work(replace(groups[0], table=groups[0].table.arranged(np.arange(1))))
    else:
        for done, outcome in enumerate(map(here, groups), 1):  # noqa: B007
            yield outcome
            if isinstance(outcome, _Answer):
                break
    for stretch in _stretches(sizes, done):
        own = groups[stretch]
        found = parallel.in_processes(work, own, are_long=are_large)
        yield from (outcome or here(group) for group, outcome in zip(own, found, strict=True))


def _stretches(sizes: Ints, start: int) -> Iterator[slice]:
    """The groups from `start` on. One that would keep a core busy long after the others are done
    is a stretch of its own, and so is shared among them all.
    """
    if sizes.max() >= _LARGE_ROWS:
        fair = sizes.sum() / min(len(sizes), parallel.core_count())
        for at in np.flatnonzero(sizes > 1.5 * fair).tolist():
            if at >= start:
                yield from (slice(start, at), slice(at, at + 1))
                start = at + 1
    yield slice(start, len(sizes))
