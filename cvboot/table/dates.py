"""Dates and timestamps. One format must fit a whole column."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

Instants = NDArray[Any]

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


def as_days(instants: Instants) -> NDArray[Any]:
    """Since 1970, as R counts them."""
    return np.asarray((instants - np.datetime64(0, "us")) / np.timedelta64(1, "D"))


def compact_dates(numbers: NDArray[Any]) -> Instants | None:
    """Numbers such as 20240131 or 202401 as dates, if all of them are."""
    known = numbers[~np.isnan(numbers)]
    for digits, days in ((100, True), (1, False)):
        if len(known) and known.min() >= 1800_01 * digits and known.max() < 2200_00 * digits:
            whole = np.nan_to_num(numbers, nan=known[0]).astype(np.int64)
            year, month = np.divmod(whole // digits, 100)
            months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
            dates = months.astype("datetime64[D]") + (whole % 100 - 1 if days else 0)
            real = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
            if real.all() and (known % 1 == 0).all():
                return np.where(np.isnan(numbers), np.datetime64("NaT", "us"), dates)
    return None
