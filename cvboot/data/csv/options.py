"""The options that override what is detected in text."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from cvboot.errors import UsageError
from cvboot.options import refuse
from cvboot.phrases import quote


@dataclass(frozen=True)
class CsvOptions:
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    na: Sequence[str] = ()
    date_format: str | None = None

    def __post_init__(self) -> None:
        sep = self.separator
        is_usable = sep is None or (len(sep) == 1 and sep.isascii() and sep not in '"\r\n\0')
        refuse(
            not is_usable, f"--sep is {quote(sep or '')}.", "give one character, or the word tab."
        )
        refuse(self.decimal not in (None, ".", ","), "--decimal is not a mark.", "give . or ,")
        try:
            codecs.lookup(self.encoding or "utf-8")
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            message = f"--encoding {quote(self.encoding or '')} is unknown."
            raise UsageError("usage", message, "try utf-8, utf-16-le or cp1252.") from None

    @property
    def separator(self) -> str | None:
        return "\t" if self.sep in ("tab", "\\t") else self.sep
