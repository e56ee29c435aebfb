"""Dates and timestamps. One format must fit a whole column."""

import re
from typing import Any

import numpy as np

from cvboot.data.csv.texts import DistinctTexts
from cvboot.data.dates import Instants
from cvboot.errors import FileError, UsageError
from cvboot.phrases import quote

# Three numbers, a month's name beside a number, or a year with its month or quarter.
DATE_LIKE = (
    r"(?i)^(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:[ T].*)?"
    r"|(?:\d{1,4}[- ])?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]\d.*"
    r"|[12]\d{3}[-/M](?:0?[1-9]|1[0-2])|\d\d?/[12]\d{3}|\d{4}[- ]?Q[1-4]|Q[1-4][- /]?\d{4}"
    r"|\d{4}-?W\d\d)$"
)
_FORMATS = (
    *("%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y"),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
    *("%b %Y", "%B %Y", "%b-%Y", "%b-%y", "%Y %b", "%Y-%b", "%m/%Y", "%Y/%m", "%YM%m"),
)
_MIDNIGHT = r"[ T]00:00(?::00(?:\.0+)?)? ?[-+]\d\d:?\d\d$"
_CLOCK = re.compile(r" \d\d?:\d\d(:\d\d)?(\.\d+)?( [AP]M)?$", re.IGNORECASE)


def readings(texts: Any, date_format: str | None) -> dict[str, Instants]:
    """The Arrow strings `texts` under each format that fits some, with NaT where it does not."""
    import pandas as pd

    def read(values: Any, form: str) -> Instants:
        if re.search("%[VWU]", form) and not re.search("%[uwaA]", form):
            # A week alone is not a date, so it stands for its Monday.
            values, form = values + " 1", f"{form} %u"
        times = pd.to_datetime(values, format=form, errors="coerce", utc=True)
        return np.asarray(times.dt.tz_localize(None), dtype="datetime64[us]")

    series = texts.to_pandas()
    if date_format:
        return {date_format: read(series, date_format)}
    probe = series.iloc[:: -(-len(series) // 20)]
    if probe.str.contains("q", case=False).any():
        return {"quarters": read(_quarters_as_months(series), "%Y-%m")}
    if probe.str.contains(r"\dW|-W\d").any():
        return {"weeks": read(series.str.replace("-", ""), "%GW%V")}
    iso = probe.str.match(r"\d{4}-\d").any()
    if iso and probe.str.contains(_MIDNIGHT).all() and series.str.contains(_MIDNIGHT).all():
        # These are local days, and in UTC a Monday could become a Sunday.
        series = series.str.replace(_MIDNIGHT, "", regex=True)
    forms = ["ISO8601"] if iso else [form + _clock_format(probe.iloc[0]) for form in _FORMATS]
    return {form: read(series, form) for form in forms if not np.isnat(read(probe, form)).all()}


def _clock_format(text: str) -> str:
    clock = _CLOCK.search(text)
    if not clock:
        return ""
    seconds, fraction, half_day = clock.groups()
    start = " %I:%M" if half_day else " %H:%M"
    return start + ":%S" * bool(seconds) + ".%f" * bool(fraction) + " %p" * bool(half_day)


def _quarters_as_months(series: Any) -> Any:
    year = series.str.extract(r"(\d{4})", expand=False)
    quarter = series.str.extract(r"[Qq]([1-4])", expand=False)
    return year + quarter.map({"1": "-01", "2": "-04", "3": "-07", "4": "-10"})


def looks_like_dates(column: DistinctTexts, date_format: str | None) -> bool:
    if date_format and column.is_mostly(~np.isnat(_readings(column, date_format)[date_format])):
        return True
    return column.is_mostly(column.matching(DATE_LIKE))


def _readings(column: DistinctTexts, date_format: str | None) -> dict[str, Instants]:
    try:
        return readings(column.texts, date_format)
    except (ValueError, re.error) as error:
        message = f"--date-format cannot be used: {str(error).rstrip('.')}."
        raise UsageError("usage", message, "write it like %d/%m/%Y.") from None


def read_dates(
    column: DistinctTexts, date_format: str | None, preferred: str | None = None
) -> tuple[Instants, str]:
    """Each row's instant, and the format that was used: `preferred`, where several fit."""
    found = _readings(column, date_format)
    strays = {form: np.isnat(times) & ~column.missing for form, times in found.items()}
    forms = [form for form, stray in strays.items() if not stray.any()]
    forms = [form for form in forms if form == preferred] or forms
    if not forms:
        stray = min(strays.values(), key=np.sum, default=~column.missing)
        message = (
            f"Column {quote(column.name)} holds dates, but no one format fits them all: "
            f"see {column.first(stray)}."
        )
        hint = f"correct it, give --date-format, or use factor({column.name}) for categories."
        raise FileError("bad_date", message, hint)
    times = np.where(column.missing, np.datetime64("NaT", "us"), found[forms[0]])
    for other in forms[1:]:
        differs = (times != found[other]) & ~column.missing
        if differs.any():
            message = (
                f"Column {quote(column.name)} is ambiguous: {column.first(differs)} "
                "could have the day first or the month first."
            )
            hint = f"add --date-format '{forms[0]}' or --date-format '{other}'."
            raise FileError("ambiguous_date", message, hint)
    if "%y" in forms[0]:
        _refuse_split_century(column, times)
    return times[column.codes], forms[0]


def _refuse_split_century(column: DistinctTexts, times: Instants) -> None:
    """Two-digit years are read as 1969 to 2068, which tears a series that starts earlier."""
    late = times >= np.datetime64("2060")
    if late.any() and (times < np.datetime64("1980")).any():
        message = f"Column {quote(column.name)} is ambiguous: {column.first(late)} has no century."
        raise FileError("ambiguous_date", message, "write the years with four digits.")
