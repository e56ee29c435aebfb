"""Reasons to distrust a result that is still given. All are worded here."""

from collections.abc import Sequence
from dataclasses import dataclass

from cvboot.phrases import counted, listing


@dataclass(frozen=True)
class Doubt:
    """A warning for both the terminal and JSON. `code` is stable."""

    code: str
    message: str


def response_dropped(name: str) -> Doubt:
    return Doubt("response_as_term", f"The response {name} was also a term, and was dropped.")


def ungrouped_rows(count: int, column: str) -> Doubt:
    return Doubt("ungrouped_rows", f"Left out for having no {column}: {counted(count, 'row')}.")


def aliased(columns: Sequence[str]) -> list[Doubt]:
    names = listing(dict.fromkeys(columns))
    message = f"Dropped as constant or a combination of other columns: {names}."
    return [Doubt("aliased", message)] if columns else []


def unseen_categories(rows: int, categories: Sequence[str]) -> Doubt:
    message = (
        f"{counted(rows, 'held-out row')} could not be scored, as the training rows lack the "
        f"category: {listing(categories)}. Merge rare categories to score them."
    )
    return Doubt("unseen_category", message)


def not_estimable(label: str, reason: str) -> Doubt:
    return Doubt("not_estimable", f"No estimate for {label}: {reason}.")


def sampled_subsets(used: int, size: int) -> Doubt:
    message = f"There are too many ways to leave out {size}; a seeded sample of {used:,} was used."
    return Doubt("sampled_subsets", message)


def holes(count: int, first: Sequence[str]) -> Doubt:
    more = ", ..." if count > len(first) else ""
    message = (
        f"The series has {counted(count, 'hole')} ({', '.join(first)}{more}). "
        "A hole keeps its place in time."
    )
    return Doubt("holes", message)


def irregular_time(column: str) -> Doubt:
    return Doubt("irregular_time", f"{column} has no regular calendar, so each row is one step.")


def failed_origins(label: str, count: int, first: Sequence[str], reason: str) -> Doubt:
    more = ", ..." if count > len(first) else ""
    message = (
        f"{label} gave no forecast from {counted(count, 'origin')} ({', '.join(first)}{more}): "
        f"{reason}. No model is scored there."
    )
    return Doubt("failed_origins", message)


def failed_resamples(counts: dict[str, int], resamples: int, reason: str | None) -> Doubt:
    failures = listing(f"{name} in {count:,}" for name, count in counts.items())
    cause = f" ({reason})" if reason else ""
    message = f"Of {resamples:,} resamples, some gave no value{cause} and are left out: {failures}."
    return Doubt("failed_resamples", message)


def extreme_statistic(name: str) -> Doubt:
    message = f"The bootstrap is unreliable for a minimum or maximum ({name}). Try a quantile."
    return Doubt("extreme_statistic", message)


def few_units(count: int, unit: str) -> Doubt:
    message = f"With only {counted(count, unit)}, standard errors and intervals are unreliable."
    return Doubt(f"few_{unit}s", message)


def rare_levels(levels: Sequence[str]) -> Doubt:
    return Doubt("rare_levels", f"Too few rows (under 5) to resample well: {listing(levels)}.")


def serial_dependence(name: str, correlation: float) -> Doubt:
    message = (
        f"Rows were resampled as independent, but {name} has a lag-1 autocorrelation of "
        f"{correlation:.2f}. If the rows are in time order, use --method stationary; if they "
        "come in clusters, --group."
    )
    return Doubt("serial_dependence", message)


def uneven_noise() -> Doubt:
    message = (
        "The residuals' spread changes with the fitted mean, but the interval for a new "
        "observation assumes that it does not. Use --method wild, or transform the response."
    )
    return Doubt("uneven_noise", message)


def overdispersion(ratio: float) -> Doubt:
    message = (
        f"The counts vary {ratio:.1f} times as much as Poisson counts would, so classical SEs and "
        "intervals for a new observation are too narrow."
    )
    return Doubt("overdispersion", message)


def other_interval(wanted: str, names: Sequence[str]) -> Doubt:
    message = f"No {wanted} interval is defined for {listing(names)}; see the method shown instead."
    return Doubt("other_interval", message)


def few_resamples(resamples: int, level: float) -> Doubt:
    message = f"{resamples:,} resamples are too few to place a {level * 100:g}% interval. Raise -B."
    return Doubt("few_resamples", message)
