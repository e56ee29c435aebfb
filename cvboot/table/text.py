"""Decide what a column of text holds, and refuse what could be misread."""

import re
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa
from pyarrow import compute

from cvboot.arrays import Bools, Floats, Ints
from cvboot.errors import FileError, UsageError
from cvboot.phrases import quote
from cvboot.settings import Reading
from cvboot.table import dates, numbers
from cvboot.table.categories import LOGICAL_LEVELS, Categories
from cvboot.table.layout import Layout, tidy

# Up to this many values such as "10 mg" are taken for the levels of a factor.
_MOST_DECORATED_LEVELS = 10
# Larger whole numbers can differ and still be the same float.
_EXACT = 2**53 - 1


class TextColumn:
    """A column's distinct texts, with each row's index into them."""

    def __init__(
        self,
        name: str,
        cells: pa.ChunkedArray,
        layout: Layout,
        reading: Reading,
        locate: Callable[[int], str],
    ) -> None:
        self.name, self.layout, self.reading, self.locate = name, layout, reading, locate
        encoded = cells.cast(pa.large_binary()).combine_chunks().dictionary_encode()
        self.codes: Ints = np.from_dlpack(encoded.indices)
        self.texts = _tidied(self._decoded(encoded.dictionary))
        # Preferred where several fit, and afterwards the one that was used.
        self.date_format: str | None = None
        self.blank = self._among(["", *reading.na])
        self.missing = self.blank | self._among(list(numbers.MISSING))

    def typed(self) -> Floats | dates.Instants | Categories:
        if self.missing.all() or self._is_mostly(self._spelling.fits):
            return self._numbers()[self.codes]
        has_format = self.reading.date_format and self._is_mostly(self._fits_date_format())
        if has_format or self._is_mostly(numbers.matching(self.texts, dates.DATE_LIKE)):
            return self.instants()
        self._refuse_decorated_numbers()
        return self.labels(as_factor=False)

    def labels(self, as_factor: bool) -> Categories:
        """The column as categories, sorted as numbers if all are, and otherwise as text.

        factor() takes numbers by value and text as it is. Elsewhere every spelling is a label of
        its own, so two that could be meant as one are refused.
        """
        truths = self._among(["TRUE", "True", "true"])
        if (truths | self._among(["FALSE", "False", "false"]) | self.missing).all():
            return Categories(np.where(self.missing, -1, truths)[self.codes], LOGICAL_LEVELS)
        is_numeric = bool((self._spelling.fits | self.missing).all())
        if is_numeric and as_factor and not (np.abs(values := self._numbers()) > _EXACT).any():
            return Categories.from_numbers(values)[self.codes]
        return self.words(is_numeric, as_factor)

    def words(self, is_numeric: bool = False, as_factor: bool = False) -> Categories:
        levels = self.texts.filter(~(self.missing if is_numeric else self.blank)).unique()
        keys = compute.utf8_lower(levels)
        if is_numeric:
            keys = pa.array(numbers.spellings(levels, self._spelling.decimal)[0].values(levels))
        sorting = [("key", "ascending"), ("text", "ascending")]
        order = compute.sort_indices(pa.table({"key": keys, "text": levels}), sorting)
        if not as_factor:
            self._refuse_near_duplicates(levels, keys)
        levels = levels.take(order)
        position = compute.index_in(self.texts, levels).fill_null(-1).to_numpy().astype(np.intp)
        return Categories(position[self.codes], levels.to_pylist())

    def _decoded(self, raw: pa.Array) -> pa.Array:
        try:
            return raw.cast(pa.large_string())
        except pa.ArrowInvalid:
            message = f"Column {quote(self.name)} holds bytes that are not UTF-8 text."
            raise FileError("encoding", message, "name the right one with --encoding.") from None

    def _among(self, words: list[str]) -> Bools:
        return np.asarray(compute.is_in(self.texts, pa.array(words, pa.large_string())))

    @cached_property
    def _counts(self) -> Floats:
        return np.where(self.missing, 0, np.bincount(self.codes, minlength=len(self.texts)))

    def _is_mostly(self, fits: Bools) -> bool:
        """By rows, or by distinct texts, since one stray marker can fill most of the rows."""
        fits = fits & ~self.missing
        by_texts = fits.sum() > 2 and 2 * fits.sum() > (~self.missing).sum()
        return bool(by_texts or 2 * self._counts[fits].sum() > self._counts.sum())

    def _first(self, which: Bools) -> str:
        """The first such text in the file, with its place."""
        row = int(which[self.codes].argmax())
        return f"{quote(self.texts[int(self.codes[row])].as_py())} on {self.locate(row)}"

    @cached_property
    def _spellings(self) -> list[numbers.Spelling]:
        return numbers.spellings(self.texts, self.reading.decimal)

    @cached_property
    def _spelling(self) -> numbers.Spelling:
        return max(self._spellings, key=lambda spelling: self._counts[spelling.fits].sum())

    def _numbers(self) -> Floats:
        stray = ~self._spelling.fits & ~self.missing
        if stray.any():
            hint = (
                "correct it, declare it missing with --na, or use "
                f"factor({self.name}) if the column holds categories."
            )
            if stray[self.codes[0]] and self._counts[stray].sum() == 1:
                hint = f"remove the row if it gives units; otherwise {hint}"
            message = f"Column {quote(self.name)} holds numbers, but has {self._first(stray)}."
            raise FileError("stray_text", message, hint)
        fitting = [each for each in self._spellings if (each.fits | self.missing).all()]
        spelling = self._settled(fitting) if len(fitting) > 1 else fitting[0]
        return np.where(self.missing, np.nan, spelling.values(self.texts))

    def _settled(self, fitting: list[numbers.Spelling]) -> numbers.Spelling:
        """Choose between 1.65 and 1650 by the rest of the file."""
        marked = numbers.matching(self.texts, "[.,]") & ~self.missing
        mark = numbers.proven_mark(self.layout)
        if not numbers.matching(self.texts.filter(marked), ",").any():
            mark = numbers.plain_mark(self.layout, self.reading) if marked.any() else "."
        if mark is None:
            message = (
                f"Column {quote(self.name)} is ambiguous: in {self._first(marked)}, "
                "the mark could be a decimal mark or a thousands separator."
            )
            hint = "name the decimal mark with --decimal . or --decimal ,"
            raise FileError("ambiguous_number", message, hint)
        return next(each for each in fitting if each.decimal == mark)

    @cached_property
    def _date_readings(self) -> dict[str, dates.Instants]:
        try:
            return dates.readings(self.texts, self.reading.date_format)
        except (ValueError, re.error) as error:
            message = f"--date-format cannot be used: {str(error).rstrip('.')}."
            raise UsageError("usage", message, "write it like %d/%m/%Y.") from None

    def _fits_date_format(self) -> Bools:
        return ~np.isnat(self._date_readings[self.reading.date_format or ""])

    def instants(self) -> dates.Instants:
        readings = self._date_readings
        strays = {form: np.isnat(times) & ~self.missing for form, times in readings.items()}
        forms = [form for form, stray in strays.items() if not stray.any()]
        forms = [form for form in forms if form == self.date_format] or forms
        if not forms:
            stray = min(strays.values(), key=np.sum, default=~self.missing)
            message = (
                f"Column {quote(self.name)} holds dates, but no one format fits them all: "
                f"see {self._first(stray)}."
            )
            hint = f"correct it, give --date-format, or use factor({self.name}) for categories."
            raise FileError("bad_date", message, hint)
        times = np.where(self.missing, np.datetime64("NaT", "us"), readings[forms[0]])
        for other in forms[1:]:
            differs = (times != readings[other]) & ~self.missing
            if differs.any():
                message = (
                    f"Column {quote(self.name)} is ambiguous: {self._first(differs)} "
                    "could have the day first or the month first."
                )
                hint = f"add --date-format '{forms[0]}' or --date-format '{other}'."
                raise FileError("ambiguous_date", message, hint)
        self.date_format = forms[0]
        if "%y" in forms[0]:
            self._refuse_split_century(times)
        return times[self.codes]

    def _refuse_split_century(self, times: dates.Instants) -> None:
        """Two-digit years are read as 1969 to 2068, which tears a series that starts earlier."""
        late = times >= np.datetime64("2060")
        if late.any() and (times < np.datetime64("1980")).any():
            message = f"Column {quote(self.name)} is ambiguous: {self._first(late)} has no century."
            raise FileError("ambiguous_date", message, "write the years with four digits.")

    def _refuse_decorated_numbers(self) -> None:
        decorated = numbers.matching(self.texts, numbers.DECORATED)
        is_amount = numbers.matching(self.texts, r"[$€£¥%]|\d[.,]\d") & decorated
        few = (~self.missing).sum() <= _MOST_DECORATED_LEVELS
        # A few values that repeat are levels, whatever they look like.
        if few and not (is_amount.any() and 2 * (~self.missing).sum() > self._counts.sum()):
            return
        if self._is_mostly(decorated):
            example = self._first(decorated & ~self._spelling.fits)
            message = f"Column {quote(self.name)} holds numbers mixed with text, such as {example}."
            hint = f"save plain numbers, or use factor({self.name}) if these are categories."
            raise FileError("stray_text", message, hint)

    def _refuse_near_duplicates(self, levels: pa.Array, keys: pa.Array) -> None:
        if keys.type != pa.float64():
            keys = compute.replace_substring_regex(keys, r"[\s\pZ]+", "")
        elif np.abs(keys).max(initial=0) > _EXACT:
            return
        groups = keys.dictionary_encode().indices.to_numpy()
        sizes = np.bincount(groups, minlength=1)
        if sizes.max() > 1:
            pair = levels.filter(groups == sizes.argmax()).to_pylist()[:2]
            places = " and ".join(self._first(self._among([level])) for level in pair)
            message = (
                f"Column {quote(self.name)} has categories that differ only in case, spacing "
                f"or zeros: {places}."
            )
            hint = "spell them alike."
            if keys.type != pa.float64():
                hint = f"spell them alike; in a formula, factor({self.name}) keeps them apart."
            raise FileError("similar_categories", message, hint)


def _tidied(texts: pa.Array) -> pa.Array:
    texts = compute.utf8_trim(compute.utf8_trim_whitespace(texts), "\0")
    # After padding, the parser leaves a cell's quotes in place.
    if compute.any(compute.starts_with(texts, '"')).as_py():
        texts = compute.replace_substring_regex(texts, r'^"\s*([^"]*?)\s*"$', r"\1")
    if compute.all(compute.string_is_ascii(texts)).as_py():
        return texts
    return pa.array([tidy(text) for text in texts.to_pylist()], pa.large_string())
