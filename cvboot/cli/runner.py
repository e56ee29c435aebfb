"""Run a request: read, compute, write the files, print, and give the exit status."""

import gc
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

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
from cvboot.report.checks import Checks
from cvboot.report.document import Result
from cvboot.report.envelope import Document
from cvboot.report.exports import CsvFile
from cvboot.report.outputs import OutputFile, refuse_clashes
from cvboot.settings import Resampling, refuse

NO_ANSWER, CHECK_FAILED = 1, 3


def execute(request: Request) -> int:
    run = request.run
    refuse(
        run.plot and not find_spec("matplotlib"),
        "--plot needs matplotlib, which is not installed.",
        'in a clone of cvboot, run pip install ".[plot]"; or pip install matplotlib.',
    )
    checks = Checks.parse(run.check, run.baseline, request.command == "bootstrap")
    targets = [path for path in (request.csv_file, run.plot) if path]
    refuse_clashes(
        targets, [path for path in (request.data, request.test_file, run.baseline) if path]
    )
    with ExitStack() as stack:
        outputs = {path: stack.enter_context(OutputFile(path)) for path in targets}
        with progress_bar() as watcher, parallel.working(run.jobs, watcher):
            table, job = prepare(request)
            _tune_memory()
            recorder, result = _Recorder(request, checks, outputs), None
            if run.by:
                documents = _by_group(table, job, run.by, recorder)
            else:
                result = job(table)
                documents = [recorder.record(result)]
        status = _status(documents)
        try:
            _print(request, documents, result)
        except BrokenPipeError:
            # A reader such as head has seen enough, which is no failure of the run.
            _keep(outputs.values(), status)
            raise
        _keep(outputs.values(), status)
    return status


def _keep(outputs: Iterable[OutputFile], status: int) -> None:
    for output in outputs:
        if status == NO_ANSWER and output.would_replace:
            message = f"{output.path} was left as it is, because some groups gave no answer."
            streams.note("Warning", message)
        else:
            output.keep()


def _tune_memory() -> None:
    # What the imports made stays for good, so collections from here on can pass over it.
    gc.freeze()
    gc.set_threshold(2000)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise every
    # batch's arrays go back to the system, and faulting them in again costs as much as the work.
    np.empty(31 * 2**20, np.uint8)


class _Recorder:
    """Writes a result to the files that were asked for, and gives its checked JSON form."""

    def __init__(self, request: Request, checks: Checks, outputs: dict[Path, OutputFile]) -> None:
        self.request, self.checks, self.outputs = request, checks, outputs
        self.csv = CsvFile(outputs[request.csv_file]) if request.csv_file else None

    def heading(self, group: str | None) -> Document:
        heading = envelope.heading(self.request.command, self.request.run.seed)
        return (
            heading if group is None else heading | {"by": group, "by_column": self.request.run.by}
        )

    def record(
        self, result: Result, group: str | None = None, ungrouped: int = 0, absent: int = 0
    ) -> Document:
        run = self.request.run
        more = [diagnostics.ungrouped_rows(ungrouped, run.by)] if ungrouped and run.by else []
        if self.csv:
            self.csv.add(result, group)
        if run.plot:
            from cvboot.report.figures import save_figure

            more += save_figure(result, self.outputs[run.plot])
        described = self.heading(group) | document.of_result(result, more, lists_folds=run.json)
        if isinstance(self.request.plan, Resampling):
            described["family"] = self.request.plan.family
        else:
            described["predictive"] = self.request.scoring.predictive
        if run.by:
            described["data"]["rows_ungrouped"] = ungrouped
            described["groups_absent"] = absent
        described["checks"] = self.checks.judge(described)
        return described


def _by_group(table: Table, job: Job, column: str, recorder: _Recorder) -> list[Document]:
    groups = table.groups(column)
    if not groups:
        raise DataError("no_rows", f"Column {quote(column)} is empty.", "choose another for --by.")
    ungrouped = len(table) - sum(len(part) for _, part in groups)
    baseline = recorder.checks.baseline
    absent = baseline.groups_beyond(dict(groups)) if baseline else []
    documents = []
    for group, part in parallel.tracked(groups, len(groups), "Groups"):
        try:
            documents.append(recorder.record(job(part), group, ungrouped, len(absent)))
        except FileError:
            raise
        except DataError as error:
            documents.append(recorder.heading(group) | envelope.of_error(error))
    if failed := recorder.checks.judge_absent(len(absent)):
        hint = 'to allow some, add a check such as --check "groups_absent <= 2".'
        gone = DataError("absent_group", "The baseline has this group, but the data do not.", hint)
        described = envelope.of_error(gone) | {"checks": failed}
        documents += [recorder.heading(group) | described for group in absent]
    return documents


def _status(documents: Sequence[Document]) -> int:
    # A group that only the baseline has is a failed check.
    if any("error" in each and not each["checks"] for each in documents):
        return NO_ANSWER
    has_passed = all(check["passed"] for each in documents for check in each["checks"])
    return 0 if has_passed else CHECK_FAILED


def _print(request: Request, documents: Sequence[Document], result: Result | None) -> None:
    run = request.run
    with streams.writing_results():
        if run.json:
            for each in documents:
                streams.print_json(each, may_indent=not run.by)
        else:
            from cvboot.report.pages import show

            show(result, documents, run.by, request.scoring.per_fold)
    streams.note_all(documents, run.by, notes_checks=bool(run.json or run.by))
