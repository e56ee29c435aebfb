"""A column of text, held as its distinct values so that each is judged once."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
from pyarrow import compute

from cvboot.arrays import Bools, Floats, Ints
from cvboot.data.csv import numbers
from cvboot.data.source import tidy
from cvboot.errors import FileError
from cvboot.phrases import quote


class DistinctTexts:
    """`codes` gives each row's index into `texts`. Every mask is over `texts`."""

    def __init__(
        self, name: str, cells: pa.ChunkedArray, na: Sequence[str], locate: Callable[[int], str]
    ) -> None:
        self.name, self.locate = name, locate
        encoded = cells.cast(pa.large_binary()).combine_chunks().dictionary_encode()
        self.codes: Ints = np.from_dlpack(encoded.indices)
        self.texts = _tidied(self._decoded(encoded.dictionary))
        self.blank = self.among(["", *na])
        self.missing = self.blank | self.among(list(numbers.MISSING))

    def matching(self, pattern: str) -> Bools:
        return numbers.matching(self.texts, pattern)

    def _decoded(self, raw: pa.Array) -> pa.Array:
        try:
            return raw.cast(pa.large_string())
        except pa.ArrowInvalid:
            message = f"Column {quote(self.name)} holds bytes that are not UTF-8 text."
            raise FileError("encoding", message, "name the right one with --encoding.") from None

    def among(self, words: list[str]) -> Bools:
        return np.asarray(compute.is_in(self.texts, pa.array(words, pa.large_string())))

    @cached_property
    def counts(self) -> Floats:
        return np.where(self.missing, 0, np.bincount(self.codes, minlength=len(self.texts)))

    def is_mostly(self, fits: Bools) -> bool:
        """By rows, or by distinct texts, since one stray marker can fill most of the rows."""
        fits = fits & ~self.missing
        by_texts = fits.sum() > 2 and 2 * fits.sum() > (~self.missing).sum()
        return bool(by_texts or 2 * self.counts[fits].sum() > self.counts.sum())

    def first(self, which: Bools) -> str:
        """The first such text in the file, with its place."""
        row = int(which[self.codes].argmax())
        return f"{quote(self.texts[int(self.codes[row])].as_py())} on {self.locate(row)}"


def _tidied(texts: pa.Array) -> pa.Array:
    texts = compute.utf8_trim(compute.utf8_trim_whitespace(texts), "\0")
    # After padding, the parser leaves a cell's quotes in place.
    if compute.any(compute.starts_with(texts, '"')).as_py():
        texts = compute.replace_substring_regex(texts, r'^"\s*([^"]*?)\s*"$', r"\1")
    if compute.all(compute.string_is_ascii(texts)).as_py():
        return texts
    return pa.array([tidy(text) for text in texts.to_pylist()], pa.large_string())
