"""What every command does around its analysis: read, run for each group, check, and write files."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TypeGuard

from cvboot import host, options, parallel
from cvboot.data.csv.options import CsvOptions
from cvboot.data.reading import read_table
from cvboot.data.table import Table
from cvboot.diagnostics import Diagnostic
from cvboot.errors import UsageError
from cvboot.formula.model_frame import Formulas
from cvboot.formula.row_filter import RowFilter
from cvboot.job import Analysis, Job
from cvboot.options import refuse
from cvboot.phrases import quote
from cvboot.report import document, envelope
from cvboot.report.baseline import Baseline, read_baseline
from cvboot.report.checks import Checks
from cvboot.report.exports import CsvExport, as_csv
from cvboot.report.outputs import OutputFile, is_same_file, refuse_clashes
from cvboot.result import Result
from cvboot.validation.new_rows import lacking_response

_PICTURE_KINDS = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class Run:
    """The options that all commands share."""

    command: str
    degree: object
    poly: str | None
    checks: Checks
    by: str | None
    where: RowFilter | None
    weights: str | None
    seed: int
    jobs: int | None
    refit: bool
    csv_options: CsvOptions
    # Of the predictions or the replicates.
    export: OutputFile | None
    plot: OutputFile | None

    @classmethod
    def parse(
        cls,
        command: str,
        export: object,
        /,
        *,
        degree: object = None,
        poly: str | None = None,
        check: object = None,
        baseline: object = None,
        by: object = None,
        where: str | None = None,
        weights: str | None = None,
        plot: object = None,
        seed: object = 0,
        jobs: object = None,
        refit: bool = False,
        sep: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        na: object = None,
        date_format: str | None = None,
        **unknown: object,
    ) -> "Run":
        """From the options of these names."""
        if unknown:
            raise TypeError(f"{command}() got an unexpected keyword argument {min(unknown)!r}")
        return cls(
            command,
            degree,
            poly,
            Checks.parse(options.repeated(check), _baseline(baseline), command == "bootstrap"),
            options.columns(by),
            None if where is None else RowFilter.parse(str(where)),
            options.columns(weights),
            options.whole_number("--seed", seed, 0, 2**64 - 1),
            options.optional_whole_number("--jobs", jobs, 1),
            refit,
            CsvOptions(sep, decimal, encoding, options.repeated(na), date_format),
            _output(export),
            _output(plot),
        )

    def __post_init__(self) -> None:
        if self.plot is None:
            return
        options.refuse_clash("--plot", True, {"--by": self.by}, "plot one group at a time.")
        refuse(
            self.plot.path.suffix.lower() not in _PICTURE_KINDS,
            f"--plot cannot write {quote(str(self.plot.path))}.",
            "end the name in .png, .svg or .pdf.",
        )
        refuse(
            not find_spec("matplotlib"),
            "--plot needs matplotlib, which is not installed.",
            'in a clone of cvboot, run pip install ".[plot]"; or pip install matplotlib.',
        )

    @property
    def keeps_rows(self) -> bool:
        """Whether each row's prediction is wanted."""
        return bool(self.export or self.plot)

    def formulas(self, texts: object) -> Formulas:
        return Formulas.parse(
            options.repeated(texts), self.degree, self.poly, self.by, self.weights
        )

    def execute(self, analysis: Analysis, data: object, test: object = None) -> Result:
        """An output that the caller has opened is left for the caller to keep."""
        outputs = [output for output in (self.export, self.plot) if output]
        self._refuse_clashes(outputs, data, test)
        with host.as_found, parallel.working(self.jobs), ExitStack() as stack:
            own = [stack.enter_context(output) for output in outputs if not output.is_open]
            table = self._read(analysis, data, test)
            is_kept = None
            if self.where:
                has_new_rows = lacking_response(table, analysis.formulas.trees) is not None
                is_kept = self.where.keeps(table, has_new_rows)
            export = CsvExport(self.export) if self.export else None
            heading = envelope.heading(self.command, self.seed)
            job = Job(analysis, heading, self.weights, self.where.node.text if self.where else None)
            if self.by:
                from cvboot.groups import by_group

                result = Result(by_group(job, table, self.by, is_kept, self.checks, export), None)
            else:
                result = self._whole(
                    job, table if is_kept is None else table.keeping(is_kept), export
                )
            for output in own:
                output.keep(may_replace=result.is_complete)
        return result

    def _refuse_clashes(self, outputs: Sequence[OutputFile], data: object, test: object) -> None:
        baseline = self.checks.baseline.path if self.checks.baseline else None
        inputs = [Path(each) for each in (data, test, baseline) if _is_path(each)]
        refuse_clashes([output.path for output in outputs], inputs)
        if _is_path(data) and _is_path(test):
            is_twice = str(data) == str(test) == "-"
            refuse(
                is_twice, "Standard input cannot be both DATA and --test.", "save one to a file."
            )
            if Path(data).exists() and is_same_file(Path(data), Path(test)):
                hint = "test on other rows, or drop --test for folds of these."
                raise UsageError(
                    "leak", "--test is DATA itself, so no row would be held out.", hint
                )

    def _read(self, analysis: Analysis, data: object, test: object) -> Table:
        wanted = analysis.wanted.with_labels(self.by).with_names(
            self.where.names if self.where else ()
        )
        return read_table(data, test, wanted, self.csv_options)

    def _whole(self, job: Job, table: Table, export: CsvExport | None) -> Result:
        """One result for all the rows, and the files that were asked for."""
        findings = job.annotated(job.analysis(table))
        if export:
            export.write(as_csv(findings, None))
        more: Sequence[Diagnostic] = []
        if self.plot:
            from cvboot.report.figures import save_figure

            more = save_figure(findings, self.plot)
        described = job.heading | job.describe(findings, more)
        checked = self.checks.added_to(described, document.worst_rows(findings))
        document.add_lines([checked], table.sources)
        return Result([checked], findings, job.analysis.per_fold)


def _is_path(value: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(value, str | os.PathLike)


def _output(value: object) -> OutputFile | None:
    if value is None or isinstance(value, OutputFile):
        return value
    if not _is_path(value):
        raise UsageError("usage", f"An output cannot be a {type(value).__name__}.", "give a path.")
    return OutputFile(Path(value))


def _baseline(value: object) -> Baseline | None:
    if value is None:
        return None
    if _is_path(value):
        return read_baseline(Path(value))
    stored = value.to_dict() if isinstance(value, Result) else value
    return Baseline.of(None, stored if isinstance(stored, list) else [stored])
