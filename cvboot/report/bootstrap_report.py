"""The report of the bootstrap: what was run, the tables, the picture, the verdict."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from cvboot.report.charts import histogram_chart, show_chart
from cvboot.report.formatting import digits_for, format_number
from cvboot.report.headings import describe_rows, show_success
from cvboot.report.terminal import Page, TableColumn
from cvboot.resampling.results import BootstrapResult, Interval, Statistic


def show_bootstrap(page: Page, result: BootstrapResult) -> None:
    statistics, level = result.statistics, f"{result.level * 100:g}%"
    page.say(result.description, "bold")
    page.say(f"{f'{result.formula}, on' if result.formula else 'On'} {describe_rows(result.rows)}")
    page.notes(result.rows.notes)
    show_success(page, result.response)
    page.table([_names(statistics), *_error_columns(statistics)])
    method = TableColumn("Method", [each.interval.method for each in statistics])
    columns = [_names(statistics), *_end_columns(statistics, lambda each: each.interval), method]
    if any(each.interval != each.percentile for each in statistics):
        spans = [" to ".join(_ends(each, each.percentile)) for each in statistics]
        columns.append(TableColumn("Percentile", spans))
    page.table(columns, f"{level} intervals")
    if points := [each for each in statistics if each.prediction]:
        ends = _end_columns(points, lambda each: each.prediction or each.interval)
        page.table([_names(points), *ends], f"{level} intervals for a new observation")
    featured = statistics[result.featured]
    show_chart(page, partial(histogram_chart, featured))
    page.gap()
    span = " to ".join(_ends(featured, featured.interval))
    summary = f"{_estimate(featured)} ± {format_number(featured.se, 3)} (SE)"
    page.say(f"{featured.name}: {summary}, {level} interval {span}.", "bold")


def _names(statistics: Sequence[Statistic]) -> TableColumn:
    return TableColumn("Statistic", [each.name for each in statistics], is_text=True)


def _estimate(statistic: Statistic) -> str:
    return format_number(statistic.estimate, digits_for(statistic.estimate, statistic.se))


def _error_columns(statistics: Sequence[Statistic]) -> Iterator[TableColumn]:
    yield TableColumn("Estimate", [_estimate(each) for each in statistics])
    yield TableColumn("SE", [format_number(each.se) for each in statistics])
    yield TableColumn("MC error", [format_number(each.se_error, 2) for each in statistics])
    if any(math.isfinite(each.classical_se) for each in statistics):
        yield TableColumn("Classical SE", [format_number(each.classical_se) for each in statistics])
    yield TableColumn("Bias", [format_number(each.bias, 2) for each in statistics])
    if any(each.failed for each in statistics):
        yield TableColumn("Failed", [f"{each.failed:,}" for each in statistics])


def _ends(statistic: Statistic, interval: Interval) -> list[str]:
    # An end that is zero but for rounding is shown as zero.
    ends = (
        0 if abs(end) < 1e-12 * statistic.se else end for end in (interval.lower, interval.upper)
    )
    return [format_number(end, digits_for(end, statistic.se)) for end in ends]


def _end_columns(
    statistics: Sequence[Statistic], interval: Callable[[Statistic], Interval]
) -> list[TableColumn]:
    ends = [_ends(each, interval(each)) for each in statistics]
    return [
        TableColumn(header, [pair[at] for pair in ends])
        for at, header in enumerate(("Lower", "Upper"))
    ]
