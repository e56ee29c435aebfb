"""A second look at a file, for the columns that a run did not ask for."""

import re
from contextlib import suppress
from functools import cached_property

import numpy as np

from cvboot.arrays import Times
from cvboot.data.csv import parser
from cvboot.data.csv.source import CsvSource
from cvboot.data.source import Wanted
from cvboot.errors import CvbootError

# A year, perhaps decimal, or a date such as 202401 or 20240131.
_NUMBER = r"^[12]\d{3}(?:\.\d+|\d\d|\d{4})?$"
# A wider file is not worth parsing for the sake of a hint.
_MOST_COLUMNS = 200


class UnusedColumns:
    """Junk in these columns does no harm: what cannot be read is None, or missing."""

    def __init__(self, source: CsvSource) -> None:
        self._source = source

    @cached_property
    def first_times(self) -> tuple[str, Times] | None:
        """The first column's name, if any, and its values, where they look like dates or years."""
        source = self._source
        sample = [cell for row in source.layout.sample if (cell := row.cell(0).strip())]
        # This spares a file of plain numbers the imports below.
        if not any(re.search(r"[12]\d{3}|\d[-/. ]\w+[-/. ]\d|[a-zA-Z]-?\d\d", c) for c in sample):
            return None
        from cvboot.data.csv import dates
        from cvboot.data.csv.texts import DistinctTexts

        def mostly(pattern: str) -> bool:
            return 2 * sum(bool(re.match(pattern, cell)) for cell in sample) > len(sample)

        date_format, are_numbers = source.options.date_format, mostly(_NUMBER)
        if not (date_format or are_numbers or mostly(dates.DATE_LIKE)):
            return None
        with suppress(CvbootError):
            raw = parser.split(source.content, source.layout, [0], [0], source.options.na).texts[0]
            column = DistinctTexts(source.layout.names[0], raw, source.options.na, source.locate)
            times = dates.likeliest_dates(column, date_format) if date_format else None
            if times is None or np.isnat(times).all():
                if are_numbers:
                    fits = column.matching(_NUMBER) & ~column.missing
                    times = np.full(len(fits), np.nan)
                    times[fits] = column.texts.filter(fits).cast("float64").to_numpy()
                    times = times[column.codes]
                else:
                    times = dates.likeliest_dates(column, None)
            if len(times) == source.n_rows:
                return column.name, times
        return None

    @cached_property
    def all_columns(self) -> CsvSource | None:
        """The file with every column, in which a hint can look for the one that would help."""
        source = self._source
        whole = CsvSource(source.content, source.layout, source.options)
        if len(source.layout.names) > _MOST_COLUMNS:
            return None
        with suppress(CvbootError):
            whole.split(Wanted(source.names, labels=source.names))
        return whole if whole.n_rows == source.n_rows else None
