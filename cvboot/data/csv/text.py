"""Decide what a column of text holds, and refuse what could be misread."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa
from pyarrow import compute

from cvboot.arrays import Floats
from cvboot.data.categories import LOGICAL_LEVELS, Categories
from cvboot.data.csv import dates, numbers
from cvboot.data.csv.layout import Layout
from cvboot.data.csv.texts import DistinctTexts
from cvboot.data.dates import Instants
from cvboot.errors import FileError
from cvboot.phrases import quote
from cvboot.settings import Reading

# Up to this many values such as "10 mg" are taken for the levels of a factor.
_MOST_DECORATED_LEVELS = 10
# Larger whole numbers can differ and still be the same float.
_EXACT = 2**53 - 1


class TextColumn(DistinctTexts):
    def __init__(
        self,
        name: str,
        cells: pa.ChunkedArray,
        layout: Layout,
        reading: Reading,
        locate: Callable[[int], str],
    ) -> None:
        super().__init__(name, cells, reading.na, locate)
        self.layout, self.reading = layout, reading
        # Preferred where several fit, and afterwards the one that was used.
        self.date_format: str | None = None

    def instants(self) -> Instants:
        times, self.date_format = dates.read_dates(self, self.reading.date_format, self.date_format)
        return times

    def typed(self) -> Floats | Instants | Categories:
        if self.missing.all() or self.is_mostly(self._spelling.fits):
            return self._numbers()[self.codes]
        if dates.looks_like_dates(self, self.reading.date_format):
            return self.instants()
        self._refuse_decorated_numbers()
        return self.labels(as_factor=False)

    def labels(self, as_factor: bool) -> Categories:
        """The column as categories, sorted as numbers if all are, and otherwise as text.

        factor() takes numbers by value and text as it is. Elsewhere every spelling is a label of
        its own, so two that could be meant as one are refused.
        """
        truths = self.among(["TRUE", "True", "true"])
        if (truths | self.among(["FALSE", "False", "false"]) | self.missing).all():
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

    @cached_property
    def _spellings(self) -> list[numbers.Spelling]:
        return numbers.spellings(self.texts, self.reading.decimal)

    @cached_property
    def _spelling(self) -> numbers.Spelling:
        return max(self._spellings, key=lambda spelling: self.counts[spelling.fits].sum())

    def _numbers(self) -> Floats:
        stray = ~self._spelling.fits & ~self.missing
        if stray.any():
            hint = (
                "correct it, declare it missing with --na, or use "
                f"factor({self.name}) if the column holds categories."
            )
            if stray[self.codes[0]] and self.counts[stray].sum() == 1:
                hint = f"remove the row if it gives units; otherwise {hint}"
            message = f"Column {quote(self.name)} holds numbers, but has {self.first(stray)}."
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
                f"Column {quote(self.name)} is ambiguous: in {self.first(marked)}, "
                "the mark could be a decimal mark or a thousands separator."
            )
            hint = "name the decimal mark with --decimal . or --decimal ,"
            raise FileError("ambiguous_number", message, hint)
        return next(each for each in fitting if each.decimal == mark)

    def _refuse_decorated_numbers(self) -> None:
        decorated = numbers.matching(self.texts, numbers.DECORATED)
        is_amount = numbers.matching(self.texts, r"[$€£¥%]|\d[.,]\d") & decorated
        few = (~self.missing).sum() <= _MOST_DECORATED_LEVELS
        # A few values that repeat are levels, whatever they look like.
        if few and not (is_amount.any() and 2 * (~self.missing).sum() > self.counts.sum()):
            return
        if self.is_mostly(decorated):
            example = self.first(decorated & ~self._spelling.fits)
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
            places = " and ".join(self.first(self.among([level])) for level in pair)
            message = (
                f"Column {quote(self.name)} has categories that differ only in case, spacing "
                f"or zeros: {places}."
            )
            hint = "spell them alike."
            if keys.type != pa.float64():
                hint = f"spell them alike; in a formula, factor({self.name}) keeps them apart."
            raise FileError("similar_categories", message, hint)
