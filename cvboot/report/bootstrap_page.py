"""The report of the bootstrap: what was run, the tables, the picture, the verdict."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from cvboot.bootstrap.results import Interval, Resampled, Statistic
from cvboot.report.charts import histogram_chart, show_chart
from cvboot.report.page import Column, Page, describe_rows
from cvboot.report.words import digits_for, figure


def show_resampled(page: Page, result: Resampled) -> None:
    statistics, level = result.statistics, f"{result.level * 100:g}%"
    page.say(result.description, "bold")
    page.say(f"{f'{result.formula}, on' if result.formula else 'On'} {describe_rows(result.rows)}")
    page.notes(result.rows.notes)
    page.success(result.response)
    page.table([_names(statistics), *_error_columns(statistics)])
    method = Column("Method", [each.interval.method for each in statistics])
    columns = [_names(statistics), *_end_columns(statistics, lambda each: each.interval), method]
    if any(each.interval != each.percentile for each in statistics):
        spans = [" to ".join(_ends(each, each.percentile)) for each in statistics]
        columns.append(Column("Percentile", spans))
    page.table(columns, f"{level} intervals")
    if points := [each for each in statistics if each.prediction]:
        ends = _end_columns(points, lambda each: each.prediction or each.interval)
        page.table([_names(points), *ends], f"{level} intervals for a new observation")
    featured = statistics[result.featured]
    show_chart(page, partial(histogram_chart, featured))
    page.gap()
    span = " to ".join(_ends(featured, featured.interval))
    summary = f"{_estimate(featured)} ± {figure(featured.se, 3)} (SE)"
    page.say(f"{featured.name}: {summary}, {level} interval {span}.", "bold")


def _names(statistics: Sequence[Statistic]) -> Column:
    return Column("Statistic", [each.name for each in statistics], is_text=True)


def _estimate(statistic: Statistic) -> str:
    return figure(statistic.estimate, digits_for(statistic.estimate, statistic.se))


def _error_columns(statistics: Sequence[Statistic]) -> Iterator[Column]:
    yield Column("Estimate", [_estimate(each) for each in statistics])
    yield Column("SE", [figure(each.se) for each in statistics])
    yield Column("MC error", [figure(each.se_error, 2) for each in statistics])
    if any(math.isfinite(each.classical_se) for each in statistics):
        yield Column("Classical SE", [figure(each.classical_se) for each in statistics])
    yield Column("Bias", [figure(each.bias, 2) for each in statistics])
    if any(each.failed for each in statistics):
        yield Column("Failed", [f"{each.failed:,}" for each in statistics])


def _ends(statistic: Statistic, interval: Interval) -> list[str]:
    # An end that is zero but for rounding is shown as zero.
    ends = (
        0 if abs(end) < 1e-12 * statistic.se else end for end in (interval.lower, interval.upper)
    )
    return [figure(end, digits_for(end, statistic.se)) for end in ends]


def _end_columns(
    statistics: Sequence[Statistic], interval: Callable[[Statistic], Interval]
) -> list[Column]:
    ends = [_ends(each, interval(each)) for each in statistics]
    return [
        Column(header, [pair[at] for pair in ends]) for at, header in enumerate(("Lower", "Upper"))
    ]
