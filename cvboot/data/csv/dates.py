"""Dates and timestamps. One format must fit a whole column."""

import re
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute

from cvboot.arrays import Bools, Instants
from cvboot.data.csv.texts import DistinctTexts
from cvboot.data.dates import IN_UTC, NO_TIME, keeps_local_clock
from cvboot.errors import FileError, UsageError
from cvboot.phrases import as_argument, as_name, quote

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_COMPACT = r"[12]\d{3}[01]\d[0-3]\d(?:T\d\d| \d\d:)"
# Three numbers, a month's name beside a number, or a year with its month, quarter or week.
DATE_LIKE = (
    rf"(?i)^(?:\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}(?:[ T].*)?|{_COMPACT}.*"
    rf"|(?:{_WEEKDAY})?(?:\d{{1,4}}[-/ ])?{_MONTH}\.?[-/ ]\d.*"
    rf"|\d\d?{_MONTH}\d\d(?:\d\d)?(?: .*)?|[12]\d{{3}}[-/ ]?{_MONTH}|{_MONTH}[12]\d{{3}}"
    r"|[12]\d{3}(?:[-/]|[- ]?M)(?:0?[1-9]|1[0-2])|\d\d?/[12]\d{3}"
    r"|\d{4}[- ]?Q[1-4]|Q[1-4][- /]?\d{4}|\d{4}-?W\d\d)$"
)
_ISO = "ISO8601"
_NUMBERED = (
    *("%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y"),
    *("%m/%Y", "%Y/%m", "%YM%m", "%Y M%m", "%Y-M%m"),
)
# Each _ is one of the separators, and %b a month's name of either length.
_NAMED = (
    *("%d_%b_%Y", "%d_%b_%y", "%b_%Y", "%Y_%b", "%Y_%b_%d", "%b-%y"),
    *("%b %d, %Y", "%b %d, %y", "%b %d %Y", "%b %d %y", "%b-%d-%Y", "%d %b, %Y"),
)
_CLOCK = re.compile(r" \d\d?:\d\d(:\d\d)?(\.\d+)?( [AP]M)?$", re.IGNORECASE)
_ZONED = (
    r"^(?P<local>.*(?:\d:\d\d|\dT\d\d|-\d\d \d\d)[\d:.]*(?: [AP]M)?) ?"
    r"(?P<zone>Z|UTC|GMT|[-+](?:[01]\d|2[0-3])(?::?[0-5]\d)?)$"
)
# In --date-format, a year of two digits and the century that it lies in.
_CENTURY = re.compile(r"(19|20)%y")


def looks_like_dates(column: DistinctTexts, date_format: str | None) -> bool:
    """Whether most of the column is written like a date, real or not."""
    if date_format:
        texts, _ = _without_zones(column, date_format)
        if column.is_mostly(~np.isnat(_readings(texts, date_format)[date_format])):
            return True
    return column.is_mostly(column.matching(DATE_LIKE))


def read_dates(
    column: DistinctTexts, date_format: str | None, preferred: str | None = None
) -> tuple[Instants, str]:
    """Each row's instant, and how it was read: as `preferred`, where there is a choice."""
    texts, offsets = _without_zones(column, date_format)
    found = _readings(texts, date_format)
    form = _only_format(column, found, preferred and preferred.removesuffix(IN_UTC))
    times = found[form]
    if "%y" in form and not _CENTURY.search(form):
        _refuse_future(column, times, form)
    if offsets is not None:
        universal = _universal(times, offsets)
        in_utc = not keeps_local_clock(times, universal)
        if in_utc or (preferred and preferred.endswith(IN_UTC)):
            _refuse_some_offsets(column, np.isnat(offsets) & ~column.missing)
        # A test file keeps the clock of its training file.
        if preferred.endswith(IN_UTC) if preferred else in_utc:
            times, form = universal, form + IN_UTC
    return times[column.codes], form


def likeliest_dates(column: DistinctTexts, date_format: str | None) -> Instants:
    """Each row's instant, or NaT. Nothing is refused, so this serves only to judge their order."""
    texts, offsets = _without_zones(column, date_format)
    found = _readings(texts, date_format)
    if not found:
        return np.full(len(column.codes), NO_TIME)

    def doubts(form: str) -> tuple[int, int]:
        times = found[form][column.codes]
        back, on = (times[1:] < times[:-1]).sum(), (times[1:] > times[:-1]).sum()
        return int(np.isnat(times).sum()), int(min(back, on))

    form = min(found, key=doubts)
    times = found[form]
    if "%y" in form and not _CENTURY.search(form) and (future := _in_future(times)).any():
        times = np.where(future | (not _spans_centuries(times)), _in_century(times, 19), times)
    if offsets is not None:
        universal = _universal(times, offsets)
        times = times if keeps_local_clock(times, universal) else universal
    return times[column.codes]


def _without_zones(column: DistinctTexts, date_format: str | None) -> tuple[Any, Instants | None]:
    """The texts on their local clock, null where missing, and their UTC offsets if any has one.

    pandas never sees an offset, as some versions lend it to the next stamp that has none.
    """
    texts = compute.if_else(pa.array(column.missing), None, column.texts)
    if date_format and not date_format.endswith("%z"):
        return texts, None
    if not date_format and _strict_iso(texts) is not None:
        return texts, None
    parts = compute.extract_regex(texts, _ZONED)
    if parts.null_count == len(parts):
        return texts, None
    local, zones = parts.flatten()
    zones = zones.dictionary_encode()
    offsets = np.array([*map(_minutes, zones.dictionary.to_pylist()), "NaT"], "timedelta64[m]")
    return compute.coalesce(local, texts), offsets[zones.indices.fill_null(-1).to_numpy()]


def _minutes(zone: str) -> int:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (int(digits[:2]) * 60 + int(digits[2:])) * (-1 if zone.startswith("-") else 1)


def _universal(local: Instants, offsets: Instants) -> Instants:
    return np.where(np.isnat(offsets), local, local - offsets)


def _strict_iso(texts: Any) -> Instants | None:
    """Arrow reads the commonest stamps, which have no zone, many times as fast as pandas."""
    with suppress(pa.ArrowInvalid):
        # Failing costs Arrow as much as succeeding, so a few stamps are tried first.
        texts[:20].cast(pa.timestamp("us"))
        return np.asarray(texts.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False))
    return None


def _readings(texts: Any, date_format: str | None) -> dict[str, Instants]:
    """The Arrow strings `texts` under each format that fits some, with NaT where it does not."""
    if not date_format and (times := _strict_iso(texts)) is not None:
        return {_ISO: times}
    # Under any format, pandas would read "today" and "now".
    texts = compute.if_else(compute.match_substring_regex(texts, r"\d"), texts, None)
    if date_format:
        try:
            return {date_format: _read(texts.to_pandas(), date_format)}
        except (ValueError, re.error) as error:
            message = f"--date-format cannot be used: {str(error).rstrip('.')}."
            raise UsageError("usage", message, "write it like %d/%m/%Y.") from None
    series = texts.to_pandas()
    probe = series.dropna()
    if probe.empty:
        return {}
    probe = probe.iloc[:: -(-len(probe) // 20)]
    if probe.str.contains(r"(?i)q[1-4]").any():
        return {"quarters": _read(_quarters_as_months(series), "%Y-%m")}
    if probe.str.contains(r"\dW|-W\d").any():
        return {"weeks": _read(series.str.replace("-", ""), "%GW%V")}
    if probe.str.match(rf"\d{{4}}-\d|{_COMPACT}").any():
        return {_ISO: _read(series, _ISO)}
    forms = list(_NUMBERED)
    if probe.str.contains(f"(?i){_MONTH}").any():
        series, probe = _plain_names(series), _plain_names(probe)
        spellings = product(_NAMED, (" ", "-", "/", ""), ("%b", "%B"))
        forms += [form.replace("_", mark).replace("%b", name) for form, mark, name in spellings]
    forms = [form + _clock_format(probe.iloc[0]) for form in dict.fromkeys(forms)]
    return {form: _read(series, form) for form in forms if not np.isnat(_read(probe, form)).all()}


def _read(series: Any, form: str) -> Instants:
    import pandas as pd

    if century := _CENTURY.search(form):
        short, long = _read(series, _CENTURY.sub("%y", form)), _CENTURY.sub("%Y", form)
        return np.where(np.isnat(short), _read(series, long), _in_century(short, int(century[1])))
    form = form.removesuffix("%z").rstrip()
    if re.search("%[VWU]", form) and not re.search("%[uwaA]", form):
        # A week alone is not a date, so it stands for its Monday.
        series, form = series + " 1", f"{form} %u"
    times = pd.to_datetime(series, format=form, errors="coerce", utc=True)
    return np.asarray(times.dt.tz_localize(None), dtype="datetime64[us]")


def _plain_names(series: Any) -> Any:
    """Without a leading weekday, and with Sept and Dec. as Sep and Dec."""
    series = series.str.replace(f"(?i)^{_WEEKDAY}", "", regex=True)
    return series.str.replace(r"(?i)(sep)t\b\.?|([a-z])\.", r"\1\2", regex=True)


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


def _only_format(column: DistinctTexts, found: dict[str, Instants], preferred: str | None) -> str:
    strays = {form: np.isnat(times) & ~column.missing for form, times in found.items()}
    forms = [form for form, stray in strays.items() if not stray.any()]
    forms = [form for form in forms if form == preferred] or forms
    if not forms:
        stray = min(strays.values(), key=np.sum, default=~column.missing)
        message = (
            f"Column {quote(column.name)} holds dates, but no one format fits them all: "
            f"see {column.first(stray)}."
        )
        factor = f"factor({as_name(column.name)})"
        hint = f"correct it, give --date-format, or use {factor} for categories."
        raise FileError("bad_date", message, hint)
    for other in forms[1:]:
        differs = (found[forms[0]] != found[other]) & ~column.missing
        if differs.any():
            message = (
                f"Column {quote(column.name)} is ambiguous: {column.first(differs)} "
                "could have the day first or the month first."
            )
            hint = f"add {_option(forms[0])} or {_option(other)}."
            raise FileError("ambiguous_date", message, hint)
    return forms[0]


def _option(form: str) -> str:
    return f"--date-format {as_argument(form)}"


def _refuse_some_offsets(column: DistinctTexts, lacks_one: Bools) -> None:
    if lacks_one.any():
        message = (
            f"Column {quote(column.name)} is ambiguous: {column.first(lacks_one)} has no UTC "
            f"offset, but {column.first(~lacks_one & ~column.missing)} has one."
        )
        raise FileError("ambiguous_date", message, "give every time an offset, or none.")


def _refuse_future(column: DistinctTexts, times: Instants, form: str) -> None:
    """Two-digit years are read as 1969 to 2068, so those of the 1950s would lie ahead."""
    future = _in_future(times)
    if not future.any():
        return
    message = f"Column {quote(column.name)} is ambiguous: {column.first(future)} has no century."
    past, ahead = (_option(form.replace("%y", f"{century}%y")) for century in (19, 20))
    hint = f"if all years are in one century, add {past} or {ahead}."
    if _spans_centuries(times):
        hint = "write the years with four digits."
    raise FileError("ambiguous_date", message, hint)


def _in_future(times: Instants) -> Bools:
    return np.asarray(times.astype("datetime64[Y]") > np.datetime64("today", "Y"))


def _spans_centuries(times: Instants) -> bool:
    """Whether two-digit years lie close to both sides of 00."""
    years = times[~np.isnat(times)].astype("datetime64[Y]").astype(np.int64) + 1970
    return bool((years % 100 >= 90).any() and (years % 100 < 10).any())


def _in_century(times: Instants, century: int) -> Instants:
    months = times.astype("datetime64[M]")
    centuries = np.where(np.isnat(times), century, (months.astype(np.int64) // 12 + 1970) // 100)
    moved = months + (century - centuries) * np.timedelta64(1200, "M")
    return np.asarray(moved.astype("datetime64[us]") + (times - months))
