"""The report of the bootstrap: what was run, the table, the picture, the verdict."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from cvboot.phrases import listing
from cvboot.report.charts import histogram_chart, show_chart
from cvboot.report.estimates import Estimate, headline, interval_column, is_slope, listed
from cvboot.report.formatting import capitalised, format_number, level_name, unbroken, whole
from cvboot.report.headings import describe_rows, show_success
from cvboot.report.layout import TableColumn
from cvboot.report.names import count_levels
from cvboot.report.terminal import Page
from cvboot.resampling.results import BootstrapResult, Statistic

# Efron and Tibshirani's rule: a bias under a quarter of the SE can be ignored.
_NOTABLE_BIAS = 0.25
_MOST_NAMED = 5
_METHODS = {
    "student": "from each resample's own t statistic",
    "jackknife": "from leaving out each row or group",
    "wilson": "for a proportion",
    "bca": "percentiles, corrected for bias and skew",
    "percentile": "the middle of the replicates",
    "normal": "a multiple of the SE on either side",
}


def show_bootstrap(page: Page, result: BootstrapResult) -> None:
    page.say(result.description, "bold")
    subject = f"{unbroken(result.formula)}, on" if result.formula else "On"
    page.say(f"{subject} {describe_rows(result.rows)}")
    page.notes(result.rows.notes)
    show_success(page, result.response)
    statistics, rest = listed(result)
    page.table(_columns(statistics, result.level))
    if rest:
        page.say(f"And {rest}, which --json lists.")
    if result.fixed_effects:
        page.say(f"Fixed effects, not listed: {count_levels(result.fixed_effects)}.")
    page.explain(_explanations(statistics))
    _show_ratios(page, result, [each for each in statistics if is_slope(each)])
    featured = headline(result)
    if featured:
        show_chart(page, partial(histogram_chart, featured))
    page.gap()
    page.say(_verdict_on(featured, result) if featured else _verdict_on_slopes(result), "bold")


def _columns(statistics: Sequence[Statistic], level: float) -> Iterator[TableColumn]:
    """A point's interval for a new observation is a row under it, with nothing else."""

    def cells(own: Sequence[str], under: str = "") -> list[str]:
        pairs = zip(statistics, own, strict=True)
        return [cell for each, text in pairs for cell in (text, under)[: 1 + bool(each.prediction)]]

    names = cells([whole(each.name) for each in statistics], whole("  new observation"))
    yield TableColumn("Statistic", names, is_text=True)
    yield TableColumn("Estimate", cells([Estimate.of(each).shown for each in statistics]))
    estimates = [
        Estimate(each.estimate, interval.lower, interval.upper, each.se)
        for each in statistics
        for interval in (each.interval, each.prediction)
        if interval
    ]
    yield interval_column(estimates, level)
    if any(each.is_effect for each in statistics):
        yield TableColumn("p", cells([_p_value(each) for each in statistics]))
    yield TableColumn("SE", cells([format_number(each.se) for each in statistics]))
    if _has_classical_se(statistics):
        yield TableColumn(
            "Classical SE", cells([format_number(each.classical_se) for each in statistics])
        )
    if _largest_share(statistics, "bias") > _NOTABLE_BIAS:
        yield TableColumn("Bias", cells([format_number(each.bias, 2) for each in statistics]))
    if any(each.failed for each in statistics):
        yield TableColumn("Failed", cells([f"{each.failed:,}" for each in statistics]))


def _p_value(statistic: Statistic) -> str:
    if not statistic.is_effect:
        return ""
    return "<0.001" if statistic.p_value < 0.001 else format_number(statistic.p_value, 2)


def _has_classical_se(statistics: Sequence[Statistic]) -> bool:
    return any(math.isfinite(each.classical_se) for each in statistics)


def _largest_share(statistics: Sequence[Statistic], field: str) -> float:
    """Of its statistic's SE."""
    shares = (abs(getattr(each, field)) / each.se for each in statistics if each.se > 0)
    return float(max(filter(math.isfinite, shares), default=0))


def _explanations(statistics: Sequence[Statistic]) -> Iterator[str]:
    methods: dict[str, list[str]] = {}
    for each in statistics:
        methods.setdefault(each.interval.method.value, []).append(whole(each.name))
    described: list[str] = []
    for method, names in sorted(methods.items(), key=lambda item: -len(item[1])):
        meaning = f" ({_METHODS[method]})" if method in _METHODS else ""
        scope = f"for {listing(names, _MOST_NAMED)}, " if described else ""
        described.append(f"{scope}{method}{meaning}")
    yield f"Intervals: {'; '.join(described)}."
    if any(each.is_effect for each in statistics):
        yield "p: against zero, from the same interval."
    if _has_classical_se(statistics):
        yield "Classical SE: by the textbook formula."
    if any(each.failed for each in statistics):
        yield "Failed: resamples that gave no value."
    if (bias := _largest_share(statistics, "bias")) > _NOTABLE_BIAS:
        yield "Bias: the replicates' mean less the estimate."
    elif bias:
        yield f"Bias is at most {math.ceil(bias * 100)}% of an SE."
    if noise := _largest_share(statistics, "se_error"):
        yield f"Another seed would move an SE by about {format_number(noise * 100, 1)}%."


def _show_ratios(page: Page, result: BootstrapResult, slopes: Sequence[Statistic]) -> None:
    if not (result.family.ratio_name and slopes):
        return
    ratios = [Estimate.of(each).as_ratio() for each in slopes]
    header = capitalised(result.family.ratio_name)
    page.table(
        [
            TableColumn("Term", [whole(each.name) for each in slopes], is_text=True),
            TableColumn(header, [each.shown for each in ratios]),
            interval_column(ratios, result.level),
        ]
    )
    page.explain([f"{header}: exp(estimate), for one unit more or against the baseline level."])


def _verdict_on(statistic: Statistic, result: BootstrapResult) -> str:
    estimate = Estimate.of(statistic)
    summary = whole(f"{estimate.shown} ± {format_number(statistic.se, 3)} (SE)")
    if result.family.ratio_name and is_slope(statistic):
        estimate = estimate.as_ratio()
        summary = f"{result.family.ratio_name} {estimate.shown}"
    interval = f"{level_name(result.level)} interval {estimate.span}"
    return f"{whole(statistic.name)}: {summary}, {interval}."


def _verdict_on_slopes(result: BootstrapResult) -> str:
    slopes = [each for each in result.statistics if is_slope(each)]
    clear = [whole(s.name) for s in slopes if s.interval.lower > 0 or s.interval.upper < 0]
    null = "a ratio of 1" if result.family.ratio_name else "0"
    start = f"The {level_name(result.level)} interval excludes {null} for"
    if not clear:
        return f"{start} none of the {len(slopes):,} slopes."
    if len(clear) == len(slopes):
        return f"{start} each of the {len(slopes):,} slopes."
    names = f": {', '.join(clear)}" if len(clear) <= _MOST_NAMED else ""
    return f"{start} {len(clear):,} of the {len(slopes):,} slopes{names}."
