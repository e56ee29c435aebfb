"""From a request to its table, and to the procedure that answers it."""

from collections.abc import Callable, Sequence

from cvboot.bootstrap.statistics import Stat, parse_stat
from cvboot.cli.request import Request
from cvboot.data.csv.sheet import read_sheet
from cvboot.data.csv.unused import UnusedColumns
from cvboot.data.source import Wanted
from cvboot.data.table import Table
from cvboot.formula.syntax import Node
from cvboot.formula.terms import parse_formula
from cvboot.formula.variables import FACTORS
from cvboot.report.document import Result
from cvboot.settings import Forecasting, Resampling, refuse

Job = Callable[[Table], Result]


def prepare(request: Request) -> tuple[Table, Job]:
    formulas = [parse_formula(text) for text in request.formulas]
    texts = request.plan.stat if isinstance(request.plan, Resampling) else []
    stats = [parse_stat(text) for text in texts]
    hint = 'give a formula, such as "y ~ x", or a statistic of a column: --stat "mean(y)".'
    nodes = [*formulas, *(stat.node for stat in stats)]
    names = [column.head for node in nodes for column in node.columns()]
    refuse(set(names) <= {"."}, "The command names no column of the data.", hint)
    calls = (part for node in formulas for part in node.walk() if part.is_call(*FACTORS))
    factors = [column.head for call in calls for column in call.columns()]
    wanted = Wanted(
        names=[
            *(n for n in names if n != "."),
            *request.columns("fold_column", "group", "stratify", "time"),
        ],
        labels=[*request.columns("fold_column", "group"), *factors],
        all_columns="." in names,
        dates=_formatted_dates(request),
    )
    jobs: list[Job] = []
    # Importing statsmodels takes as long as parsing a large file, so the two overlap.
    sheets = [
        read_sheet(
            request.data,
            wanted,
            request.reading,
            lambda: jobs.append(_job(request, formulas, stats)),
        )
    ]
    if request.test_file:
        sheets.append(read_sheet(request.test_file, wanted, request.reading))
    return Table(tuple(sheets), unused=tuple(map(UnusedColumns, sheets))), jobs[0]


def _formatted_dates(request: Request) -> list[str]:
    """The columns that --date-format is meant for: that of --time, or the date of date,time."""
    time, date_format = getattr(request.plan, "time", None), request.reading.date_format
    if not time or not date_format:
        return []
    first, *others = time.split(",")
    return [time, first] if len(others) == 1 and "%d" in date_format else [time]


def _job(request: Request, formulas: Sequence[Node], stats: Sequence[Stat]) -> Job:
    plan, polynomial, run = request.plan, request.polynomial, request.run
    if isinstance(plan, Resampling):
        from cvboot.bootstrap.run import Bootstrap

        if formulas:
            import cvboot.bootstrap.model  # noqa: F401
        return Bootstrap(formulas[0] if formulas else None, stats, polynomial, plan, run)
    if isinstance(plan, Forecasting):
        from cvboot.validation.future import LeaveFutureOut

        return LeaveFutureOut(formulas, polynomial, plan, request.scoring, run)
    from cvboot.validation.cross import CrossValidation

    return CrossValidation(formulas, polynomial, plan, request.fitting, request.scoring, run)
