"""Run a request: read, compute, write the files, print, and give the exit status."""

import gc
from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np

from cvboot import diagnostics, parallel
from cvboot.cli import streams
from cvboot.cli.job import Job, prepare
from cvboot.cli.progress import progress_bar
from cvboot.cli.request import Request
from cvboot.data.table import Table
from cvboot.errors import DataError, FileError
from cvboot.phrases import quote
from cvboot.report import document, envelope
from cvboot.report.baseline import read_baseline
from cvboot.report.checks import Checks, parse_checks
from cvboot.report.document import Result
from cvboot.report.envelope import Document
from cvboot.report.exports import CsvFile
from cvboot.report.outputs import Outputs, unwritable
from cvboot.settings import refuse

NO_ANSWER, CHECK_FAILED = 1, 3


def execute(request: Request) -> int:
    run = request.run
    refuse(
        run.plot and not find_spec("matplotlib"),
        "--plot needs matplotlib, which is not installed.",
        'in a clone of cvboot, run pip install ".[plot]"; or pip install matplotlib.',
    )
    conditions = parse_checks(run.check, request.command == "bootstrap", bool(run.baseline))
    outputs = Outputs([request.csv_file, run.plot], [request.data, request.test_file, run.baseline])
    checks = Checks(conditions, read_baseline(run.baseline) if run.baseline else None)
    result = None
    with outputs, progress_bar() as watcher, parallel.working(run.jobs, watcher):
        table, job = prepare(request)
        _tune_memory()
        recorder = _Recorder(request, checks, outputs)
        try:
            if run.by:
                documents = _by_group(table, job, run.by, recorder)
            else:
                result = job(table)
                documents = [recorder.record(result)]
            status = _status(documents)
            left = outputs.keep(replaces=status != NO_ANSWER)
        except OSError as error:
            raise unwritable(" or ".join(map(str, outputs.targets)) or "a file", error) from None
    _print(request, documents, result)
    for target in left:
        streams.note("Warning", f"{target} was left as it is, because some groups gave no answer.")
    return status


def _tune_memory() -> None:
    # What the imports made stays for good, so collections from here on can pass over it.
    gc.freeze()
    gc.set_threshold(2000)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise every
    # batch's arrays go back to the system, and faulting them in again costs as much as the work.
    np.empty(31 * 2**20, np.uint8)


class _Recorder:
    """Writes a result to the files that were asked for, and gives its checked JSON form."""

    def __init__(self, request: Request, checks: Checks, outputs: Outputs) -> None:
        self.request, self.checks, self.outputs = request, checks, outputs
        self.csv = CsvFile(outputs.files[request.csv_file]) if request.csv_file else None

    def heading(self, group: str | None) -> Document:
        heading = envelope.heading(self.request.command, self.request.run.seed)
        return heading if group is None else heading | {"by": group}

    def record(self, result: Result, group: str | None = None, ungrouped: int = 0) -> Document:
        run = self.request.run
        more = [diagnostics.ungrouped_rows(ungrouped, run.by)] if ungrouped and run.by else []
        described = self.heading(group) | document.of_result(result, more, lists_folds=run.json)
        if run.by:
            described["data"]["rows_ungrouped"] = ungrouped
        described["checks"] = self.checks.results(described, group)
        if self.csv:
            self.csv.add(result, group)
        if run.plot:
            from cvboot.report.figures import save_figure

            save_figure(result, self.outputs.files[run.plot], run.plot.suffix[1:].lower())
        return described


def _by_group(table: Table, job: Job, column: str, recorder: _Recorder) -> list[Document]:
    groups = table.groups(column)
    if not groups:
        raise DataError("no_rows", f"Column {quote(column)} is empty.", "choose another for --by.")
    ungrouped = len(table) - sum(len(part) for _, part in groups)
    documents = []
    for group, part in parallel.tracked(groups, len(groups), "Groups"):
        try:
            documents.append(recorder.record(job(part), group, ungrouped))
        except FileError:
            raise
        except DataError as error:
            documents.append(recorder.heading(group) | envelope.of_error(error))
    return documents


def _status(documents: Sequence[Document]) -> int:
    if any("error" in each for each in documents):
        return NO_ANSWER
    return (
        0
        if all(check["passed"] for each in documents for check in each["checks"])
        else CHECK_FAILED
    )


def _print(request: Request, documents: Sequence[Document], result: Result | None) -> None:
    run = request.run
    if run.json:
        for each in documents:
            streams.print_json(each, may_indent=not run.by)
    else:
        from cvboot.report.pages import show

        show(result, documents, run.by, request.scoring.per_fold)
    streams.note_all(documents, run.by, notes_checks=bool(run.json or run.by))
