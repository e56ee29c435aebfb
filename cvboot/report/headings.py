"""The lines under a report's title: which rows were used, and what became of the others."""

from collections.abc import Iterable

from cvboot.data.counts import Missing, RowCounts
from cvboot.formula.response import Response
from cvboot.phrases import counted, listing, quote
from cvboot.report.formatting import unbroken, whole
from cvboot.report.terminal import Page


def show_success(page: Page, response: Response | None) -> None:
    """Say which value of a binomial response counts as 1."""
    if response is not None and response.success:
        page.say(f"Modelling the probability that {whole(response.name)} is {response.success}")


def describe_models(formulas: Iterable[str], orders: Iterable[int | None]) -> str:
    """The formula or their number, and the AR order if all have the same."""
    distinct, (order, *others) = set(formulas), set(orders)
    subject = unbroken(distinct.pop()) if len(distinct) == 1 else counted(len(distinct), "formula")
    return f"{subject} with AR({order}) errors" if order and not others else subject


def describe_rows(rows: RowCounts) -> str:
    """The rows in use, and what became of the others."""
    notes = []
    if rows.excluded:
        notes.append(f"{rows.excluded:,} excluded")
    if rows.missing:
        dropped = rows.dropped - rows.without_lag
        causes = (_describe_missing(each, len(rows.missing) > 1) for each in rows.missing)
        notes.append(f"{dropped:,} dropped: {listing(causes)}")
    if rows.without_lag:
        notes.append(f"{rows.without_lag:,} {'has' if rows.without_lag == 1 else 'have'} no lag")
    if rows.unscored:
        notes.append(f"{rows.unscored:,} not scored")
    used = f"{counted(rows.used, 'row')} of {rows.source}"
    return f"{used} ({'; '.join(notes)})" if notes else used


def _describe_missing(missing: Missing, with_count: bool) -> str:
    markers = " or ".join(quote(marker) if marker else "empty" for marker in missing.markers)
    cause = f"{whole(missing.column)} is {markers or 'missing'}"
    return f"{cause} in {missing.rows:,}" if with_count else cause
