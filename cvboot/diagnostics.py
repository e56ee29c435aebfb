"""Reasons to distrust a result that is still given. All are worded here."""

from collections.abc import Sequence
from dataclasses import dataclass

from cvboot.phrases import counted, listing


@dataclass(frozen=True)
class Diagnostic:
    """A warning for both the terminal and JSON. `code` is stable."""

    code: str
    message: str


def response_dropped(name: str) -> Diagnostic:
    return Diagnostic("response_as_term", f"The response {name} was also a term, and was dropped.")


def ungrouped_rows(count: int, column: str) -> Diagnostic:
    return Diagnostic(
        "ungrouped_rows", f"Left out for having no {column}: {counted(count, 'row')}."
    )


def no_picture(name: str, error: Exception) -> Diagnostic:
    return Diagnostic("no_picture", f"{name} could not be drawn ({type(error).__name__}: {error}).")


def aliased(columns: Sequence[str]) -> list[Diagnostic]:
    names = listing(dict.fromkeys(columns))
    message = f"Dropped as constant or a combination of other columns: {names}."
    return [Diagnostic("aliased", message)] if columns else []


def unseen_categories(rows: int, categories: Sequence[str]) -> Diagnostic:
    message = (
        f"{counted(rows, 'held-out row')} could not be scored, as the training rows lack the "
        f"category: {listing(categories)}. Merge rare categories to score them."
    )
    return Diagnostic("unseen_category", message)


def unpredicted_rows(rows: int) -> Diagnostic:
    message = (
        f"{counted(rows, 'new row')} got no prediction, for a missing predictor or a category that "
        "DATA does not determine. impute() and lump() would give one."
    )
    return Diagnostic("unpredicted_rows", message)


def pure_categories(categories: Sequence[str], unscored: int = 0) -> Diagnostic:
    message = (
        f"The training rows of {listing(categories)} all have one outcome, so no finite "
        "coefficient fits them. The others are fitted without those rows"
    )
    if unscored:
        message += f", and {counted(unscored, 'held-out row')} could not be scored"
    return Diagnostic("pure_category", f"{message}. Merge rare categories to avoid this.")


def ar_fell_short(is_reported: bool) -> Diagnostic:
    which = "Under --refit, its" if is_reported else "The latter"
    message = (
        "statsmodels' ARIMA found no likelihood as high as cvboot's own search did, as can happen "
        f"near a unit root. {which} fit is the one used."
    )
    return Diagnostic("ar_fell_short", message)


def copied_rows(share: float) -> Diagnostic:
    message = (
        f"About {share:.0%} of the distinct rows are there more than once, too many for chance. A "
        "copy is no new evidence, so errors and standard errors come out too small. Remove copies, "
        "or keep them together with --group."
    )
    return Diagnostic("duplicate_rows", message)


def overdispersed_scores(ratio: float, family: str) -> Diagnostic:
    message = (
        f"The counts vary {ratio:.1f} times as much as {family} counts would, so the log score "
        "overstates the gaps between models. Compare them with --metric mse too."
    )
    return Diagnostic("overdispersion", message)


def extreme_leverage(leverage: float) -> Diagnostic:
    message = (
        f"One row has a leverage of {leverage:.2f}, so the fit there rests on that row alone. "
        "Errors beyond the data's range can be far larger than the interval says."
    )
    return Diagnostic("extreme_leverage", message)


def weights_as_counts(name: str) -> Diagnostic:
    message = (
        f"Each row is held out or resampled whole, whatever its weight. If {name} counts separate "
        "cases, as in a frequency table, give each case a row of its own."
    )
    return Diagnostic("weights_as_counts", message)


def not_estimable(label: str, reason: str) -> Diagnostic:
    return Diagnostic("not_estimable", f"No estimate for {label}: {reason}.")


def sampled_subsets(used: int, size: int) -> Diagnostic:
    message = f"There are too many ways to leave out {size}; a seeded sample of {used:,} was used."
    return Diagnostic("sampled_subsets", message)


def holes(count: int, first: Sequence[str]) -> Diagnostic:
    more = ", ..." if count > len(first) else ""
    message = (
        f"The series has {counted(count, 'hole')} ({', '.join(first)}{more}). "
        "A hole keeps its place in time."
    )
    return Diagnostic("holes", message)


def irregular_time(column: str) -> Diagnostic:
    return Diagnostic(
        "irregular_time", f"{column} has no regular calendar, so each row is one step."
    )


def failed_origins(label: str, count: int, first: Sequence[str], reason: str) -> Diagnostic:
    more = ", ..." if count > len(first) else ""
    message = (
        f"{label} gave no forecast from {counted(count, 'origin')} ({', '.join(first)}{more}): "
        f"{reason}. No model is scored there."
    )
    return Diagnostic("failed_origins", message)


def failed_resamples(counts: dict[str, int], resamples: int, reason: str | None) -> Diagnostic:
    failures = listing(f"{name} in {count:,}" for name, count in counts.items())
    cause = f" ({reason})" if reason else ""
    message = f"Of {resamples:,} resamples, some gave no value{cause} and are left out: {failures}."
    return Diagnostic("failed_resamples", message)


def extreme_statistic(name: str) -> Diagnostic:
    message = f"The bootstrap is unreliable for a minimum or maximum ({name}). Try a quantile."
    return Diagnostic("extreme_statistic", message)


def extreme_quantile(name: str, needed: int) -> Diagnostic:
    message = (
        f"The quantile in {name} may well lie beyond every row, where no interval reaches. It "
        f"needs at least {needed:,} rows."
    )
    return Diagnostic("extreme_quantile", message)


def few_units(count: int, unit: str) -> Diagnostic:
    message = (
        f"With only {counted(count, unit)}, standard errors and percentile intervals are "
        "unreliable."
    )
    return Diagnostic(f"few_{unit}s", message)


def no_interval(names: Sequence[str], unit: str) -> Diagnostic:
    message = (
        f"No interval for {listing(names)}: without one {unit} there would be no estimate, so the "
        f"data cannot show how far another would move it. The SE lacks that {unit}'s noise."
    )
    return Diagnostic("no_interval", message)


def few_df(df: dict[str, float], unit: str) -> Diagnostic:
    names = listing(f"{name} ({count:.1f})" for name, count in df.items())
    message = (
        f"Under 3 degrees of freedom for {names}: a few {unit}s decide the estimate, so the "
        "interval is wide and its level is rough."
    )
    return Diagnostic("few_df", message)


def short_series(worth: float) -> Diagnostic:
    message = (
        f"The series is so persistent for its length that it is worth about {worth:.1f} "
        "independent values. With under 10, intervals tend to be too narrow."
    )
    return Diagnostic("short_series", message)


def rare_levels(levels: Sequence[str]) -> Diagnostic:
    return Diagnostic("rare_levels", f"Too few rows (under 5) to resample well: {listing(levels)}.")


def serial_dependence(name: str, correlation: float, remedy: str) -> Diagnostic:
    message = (
        f"Rows were treated as independent, but {name} has a lag-1 autocorrelation of "
        f"{correlation:.2f}. If the rows are in time order, use {remedy}; if they come in "
        "clusters, --group."
    )
    return Diagnostic("serial_dependence", message)


def overdispersion(ratio: float) -> Diagnostic:
    message = (
        f"The counts vary {ratio:.1f} times as much as the family allows, so classical SEs are "
        "too small. The intervals allow for it."
    )
    return Diagnostic("overdispersion", message)


def other_interval(wanted: str, names: Sequence[str]) -> Diagnostic:
    message = f"No {wanted} interval is defined for {listing(names)}; see the method shown instead."
    return Diagnostic("other_interval", message)


def few_resamples(resamples: int, level: float) -> Diagnostic:
    message = f"{resamples:,} resamples are too few to place a {level * 100:g}% interval. Raise -B."
    return Diagnostic("few_resamples", message)


def dates_out_of_order(column: str, place: str) -> Diagnostic:
    message = (
        f"The rows are taken as a series in the file's order, but the dates in {column} go back "
        f"on {place}."
    )
    return Diagnostic("dates_out_of_order", message)
