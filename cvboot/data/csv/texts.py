"""A column of text, held as its distinct values so that each is judged once."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
from pyarrow import compute

from cvboot.arrays import Bools, Floats, Ints
from cvboot.data.csv import encodings, numbers
from cvboot.data.source import tidy
from cvboot.errors import FileError
from cvboot.phrases import quote


class DistinctTexts:
    """`codes` gives each row's index into `texts`. Every mask is over `texts`.

    `cells` are Arrow strings or bytes, and a null is an empty cell. `locate` says where a row
    came from.
    """

    def __init__(
        self,
        name: str,
        cells: pa.ChunkedArray,
        na: Sequence[str],
        locate: Callable[[int], str],
        encoding: str | None = None,
    ) -> None:
        self.name, self.locate = name, locate
        self.codes, distinct = _encoded(cells)
        texts = self._decoded(distinct, encoding)
        texts = compute.utf8_trim(compute.utf8_trim_whitespace(texts), "\0")
        # The parser leaves the quotes on a missing marker, and on a cell after padding.
        self.is_quoted = np.asarray(compute.starts_with(texts, '"'))
        if self.is_quoted.any():
            texts = compute.replace_substring_regex(texts, r'^"\s*([^"]*?)\s*"$', r"\1")
        self.texts = texts
        # Missing whatever the column holds, and missing if it holds anything but words.
        self.blank = self.among(["", *map(tidy, na)])
        self.missing = self.blank | self.among(numbers.MISSING)

    def matching(self, pattern: str) -> Bools:
        """Which texts hold a match for a regular expression."""
        return numbers.matching(self.texts, pattern)

    def among(self, words: Sequence[str]) -> Bools:
        """Which texts are one of the words."""
        return np.asarray(compute.is_in(self.texts, pa.array(words, pa.large_string())))

    @cached_property
    def counts(self) -> Floats:
        """The rows that have each text, or 0 if it is missing."""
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

    def _decoded(self, raw: pa.Array, encoding: str | None) -> pa.Array:
        texts = raw.view(pa.large_string())
        foreign = ~np.asarray(compute.string_is_ascii(texts))
        if not foreign.any():
            return texts
        # NUL means nothing in a cell, so it can join them all for one call.
        cells = [cell.replace(b"\0", b"") for cell in raw.filter(foreign).to_pylist()]
        decoded = encodings.decode(b"\0".join(cells), encoding)
        is_utf8 = [cell.decode(errors="ignore").encode() == cell for cell in cells]
        if any(is_utf8) and not all(is_utf8):
            raise self._undecodable(np.flatnonzero(foreign)[is_utf8.index(False)])
        if decoded is None:
            culprits = (at for at, cell in enumerate(cells) if not encodings.decode(cell, encoding))
            raise self._undecodable(np.flatnonzero(foreign)[next(culprits, 0)])
        tidied = pa.array(map(tidy, decoded.split("\0")), pa.large_string())
        return compute.replace_with_mask(texts, foreign, tidied)

    def _undecodable(self, text: int) -> FileError:
        place = self.locate(int((self.codes == text).argmax()))
        message = f"Column {quote(self.name)} has bytes on {place} that do not fit its encoding."
        return FileError("encoding", message, "correct the cell, or name the right --encoding.")


def _encoded(cells: pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Each cell's index into the distinct bytes, and those. The cells are not copied."""
    is_short = cells.type == pa.binary() and cells.nbytes < 2**31
    cells = cells if is_short else cells.cast(pa.large_binary())
    chunks = (cells.fill_null(b"") if cells.null_count else cells).dictionary_encode().chunks
    if not chunks:
        return np.zeros(0, np.int32), pa.array([], pa.large_binary())
    codes = np.concatenate([np.from_dlpack(chunk.indices) for chunk in chunks], dtype=np.int32)
    return codes, chunks[-1].dictionary.cast(pa.large_binary())
