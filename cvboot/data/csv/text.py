"""Decide what a column of text holds, and refuse what could be misread.

Nothing here knows of files, so the strings of any source can be typed alike.
"""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
from pyarrow import compute

from cvboot.arrays import Bools, Floats, Instants
from cvboot.data.categories import LOGICAL_LEVELS, Categories, sorted_levels
from cvboot.data.csv import dates, numbers
from cvboot.data.csv.numbers import DecimalEvidence, Spelling
from cvboot.data.csv.options import CsvOptions
from cvboot.data.csv.quoting import Quoting
from cvboot.data.csv.texts import DistinctTexts
from cvboot.errors import FileError
from cvboot.phrases import as_argument, as_name, quote

# Up to this many values such as "10 mg" are taken for the levels of a factor.
_MOST_DECORATED_LEVELS = 10
# Larger whole numbers can differ and still be the same float.
_EXACT = 2**53 - 1
_MOST_MARKERS_IN_HINT = 5


class TextColumn(DistinctTexts):
    """Strings, to be read as numbers, dates or categories."""

    def __init__(
        self,
        name: str,
        cells: pa.ChunkedArray,
        options: CsvOptions,
        locate: Callable[[int], str],
        *,
        decimal: DecimalEvidence | None = None,
        quoting: Quoting | None = None,
        encoding: str | None = None,
    ) -> None:
        super().__init__(name, cells, options.na, locate, encoding)
        self.options = options
        self.decimal, self.quoting = decimal or DecimalEvidence(), quoting or Quoting()
        # What hints tell the user to write.
        self.factor_term = f"factor({as_name(name)})"
        # Preferred where several fit, and afterwards the one that was used.
        self.date_format: str | None = None
        # Whether each marker is missing among words: as settled elsewhere, and afterwards here.
        self.is_missing_word: Mapping[str, bool] = {}
        # Known once it is read: the sign that its numbers share, and what it took as missing.
        self.symbol: str | None = None
        self._absent = self.missing

    def typed(self) -> Floats | Instants | Categories:
        """The column as whatever most of it is."""
        if self.missing.all() or self.is_mostly(self._spelling.fits):
            return self._numbers(self._spellings)[self.codes]
        if dates.looks_like_dates(self, self.options.date_format):
            return self.instants()
        if symbol := numbers.symbol_of(self.texts.filter(~self.missing)[:100]):
            bare = numbers.without_symbol(self.texts, symbol)
            spellings = numbers.spellings(bare, self.options.decimal)
            if self._are_amounts(self._likeliest(spellings).fits):
                self.symbol = symbol
                return self._numbers(spellings)[self.codes]
        self._refuse_decorated_numbers()
        return self.labels(as_factor=False)

    def instants(self) -> Instants:
        """The column as dates."""
        times, self.date_format = dates.read_dates(self, self.options.date_format, self.date_format)
        return times

    def labels(self, as_factor: bool) -> Categories:
        """The column as categories, sorted as numbers if all are, and otherwise as text.

        factor() takes numbers by value and text as it is. Elsewhere every spelling is a label of
        its own, so two that could be meant as one are refused.
        """
        if self.missing.all() and self.is_missing_word:
            return self.words(as_factor=as_factor)
        truths = self.among(["TRUE", "True", "true"])
        if (truths | self.among(["FALSE", "False", "false"]) | self.missing).all():
            return Categories(np.where(self.missing, -1, truths)[self.codes], LOGICAL_LEVELS)
        is_numeric = bool((self._spelling.fits | self.missing).all())
        if is_numeric and as_factor:
            values = self._numbers(self._spellings)
            if not (np.abs(values) > _EXACT).any():
                return Categories.from_numbers(values)[self.codes]
        return self.words(is_numeric, as_factor)

    def words(self, is_numeric: bool = False, as_factor: bool = False) -> Categories:
        """The column as categories, with one for each spelling."""
        self._absent = self.missing if is_numeric else self._missing_words()
        levels = self.texts.filter(~self._absent).unique()
        if is_numeric:
            keys = pa.array(numbers.spellings(levels, self._spelling.decimal)[0].values())
        else:
            keys = compute.replace_substring_regex(compute.utf8_lower(levels), r"[\s\pZ]+", "")
        if not as_factor:
            self._refuse_near_duplicates(levels, keys)
        if is_numeric:
            sorting = [("key", "ascending"), ("text", "ascending")]
            order = compute.sort_indices(pa.table({"key": keys, "text": levels}), sorting)
            ordered = levels.take(order).to_pylist()
        else:
            ordered = sorted_levels(levels.to_pylist())
        position = compute.index_in(self.texts, pa.array(ordered, pa.large_string()))
        codes = np.where(self._absent, -1, position.fill_null(-1).to_numpy()).astype(np.intp)
        return Categories(codes[self.codes], ordered)

    def missing_markers(self) -> list[str]:
        """How the cells that were taken as missing are written."""
        return sorted(set(self.texts.filter(self._absent).to_pylist()))

    def _missing_words(self) -> Bools:
        """Which texts are missing, given that the others are words."""
        markers = self.among(numbers.MISSING_TEXT)
        absent = markers & ~self.is_quoted
        is_na = self.among(["NA"])
        if self.quoting.missing and not absent.any():
            absent, quotes_tell = markers, False
        else:
            quotes_tell = self.quoting.text or bool((is_na & self.is_quoted).any())
        # Beside EU or ZA it is North America or Namibia, but NO is an answer.
        codes = self.matching("^[A-Z]{2}$") & ~self.among(["NA", "NO"]) & ~self.blank
        if codes.any() and not quotes_tell:
            absent = absent & ~is_na
        settled = dict(self.is_missing_word)
        for marker in numbers.MISSING_TEXT:
            cells = self.among([marker]) if markers.any() else markers
            if marker in settled:
                absent = np.where(cells, settled[marker], absent)
            elif len(verdicts := set(absent[cells].tolist())) == 1:
                settled[marker] = verdicts.pop()
        self.is_missing_word = settled
        return np.asarray(absent | self.blank)

    @cached_property
    def _spellings(self) -> list[Spelling]:
        return numbers.spellings(self.texts, self.options.decimal)

    @cached_property
    def _spelling(self) -> Spelling:
        return self._likeliest(self._spellings)

    def _likeliest(self, spellings: list[Spelling]) -> Spelling:
        return max(spellings, key=lambda spelling: self.counts[spelling.fits].sum())

    def _are_amounts(self, fits: Bools) -> bool:
        """A few levels such as 5%, 10% and control are categories."""
        if (fits | self.missing).all():
            return True
        return self.is_mostly(fits) and not self._has_few_levels(are_amounts=True)

    def _has_few_levels(self, are_amounts: bool) -> bool:
        """A few values are levels, whatever they look like. Amounts must also repeat."""
        distinct = int((~self.missing).sum())
        repeat = 2 * distinct <= self.counts.sum()
        return distinct <= _MOST_DECORATED_LEVELS and bool(repeat or not are_amounts)

    def _numbers(self, spellings: list[Spelling]) -> Floats:
        stray = ~self._likeliest(spellings).fits & ~self.missing
        if stray.any():
            raise self._stray_text(stray)
        fitting = [each for each in spellings if (each.fits | self.missing).all()]
        spelling = self._settled(*fitting) if len(fitting) > 1 else fitting[0]
        return np.where(self.missing, np.nan, spelling.values())

    def _stray_text(self, stray: Bools) -> FileError:
        strays = self.texts.filter(stray).unique()
        options = "--na"
        if len(strays) <= _MOST_MARKERS_IN_HINT:
            tokens = [as_argument(text) for text in strays.to_pylist()]
            if all(len(token) <= 60 for token in tokens):
                options = " ".join(f"--na {token}" for token in tokens)
        hint = (
            f"correct it, declare it missing with {options}, or use "
            f"{self.factor_term} if the column holds categories."
        )
        if stray[self.codes[0]] and self.counts[stray].sum() == 1:
            hint = f"remove the row if it gives units; otherwise {hint}"
        kind = f"numbers with {self.symbol}" if self.symbol else "numbers"
        message = f"Column {quote(self.name)} holds {kind}, but has {self.first(stray)}."
        return FileError("stray_text", message, hint)

    def _settled(self, point: Spelling, comma: Spelling) -> Spelling:
        """Choose between 1.65 and 1650 by the rest of the data."""
        has_point = numbers.matching(point.texts, r"\.") & ~self.missing
        has_comma = numbers.matching(point.texts, ",") & ~self.missing
        mark = self.decimal.proven
        if not has_comma.any():
            if not has_point.any():
                return point
            if mark or not self._has_thousands_look(point, has_point):
                mark = self.decimal.presumed
        if mark is None:
            message = (
                f"Column {quote(self.name)} is ambiguous: in {self.first(has_point | has_comma)}, "
                "the mark could be a decimal mark or a thousands separator."
            )
            hint = "name the decimal mark with --decimal . or --decimal ,"
            raise FileError("ambiguous_number", message, hint)
        return point if mark == "." else comma

    def _has_thousands_look(self, point: Spelling, has_point: Bools) -> bool:
        """Whether its whole numbers speak against reading 1.012 as a fraction."""
        sizes = np.abs(point.values())
        wholes = sizes[~has_point & ~self.missing]
        # What writes the fraction 12.500 would write 958.000 too.
        is_padded = (numbers.matching(point.texts, "0$") & has_point).any()
        if is_padded and 100 < wholes.max(initial=0) < 1000:
            return True
        return numbers.dwarfs_fractions(wholes, sizes[has_point])

    def _refuse_decorated_numbers(self) -> None:
        decorated = self.matching(numbers.DECORATED)
        are_amounts = (self.matching(r"[$€£¥%]|\d[.,]\d") & decorated).any()
        if not self._has_few_levels(bool(are_amounts)) and self.is_mostly(decorated):
            example = self.first(decorated & ~self._spelling.fits)
            message = f"Column {quote(self.name)} holds numbers mixed with text, such as {example}."
            hint = f"save plain numbers, or use {self.factor_term} if these are categories."
            raise FileError("stray_text", message, hint)

    def _refuse_near_duplicates(self, levels: pa.Array, keys: pa.Array) -> None:
        is_numeric = keys.type == pa.float64()
        if is_numeric and np.abs(keys).max(initial=0) > _EXACT:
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
            if not is_numeric:
                hint = f"spell them alike; in a formula, {self.factor_term} keeps them apart."
            raise FileError("similar_categories", message, hint)
