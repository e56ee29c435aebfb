"""--where: the rows that a run keeps."""

from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Bools
from cvboot.data.table import Table
from cvboot.errors import DataError, UsageError
from cvboot.formula.evaluate import as_numbers, require_listed
from cvboot.formula.frame import values_of
from cvboot.formula.syntax import Node, parse
from cvboot.formula.variables import ROW_FUNCTIONS, bound
from cvboot.phrases import quote


@dataclass(frozen=True)
class RowFilter:
    node: Node

    @classmethod
    def parse(cls, text: str) -> "RowFilter":
        node = parse(text)
        require_listed(node, ROW_FUNCTIONS)
        return cls(node)

    @property
    def names(self) -> list[str]:
        return [column.head for column in self.node.columns()]

    def keeps(self, table: Table, has_new_rows: bool) -> Bools:
        """Where it is true, and not false or missing. It spares new rows that lack its columns."""
        node, is_kept = bound(self.node, table), np.ones(len(table), bool)
        if has_new_rows and not all(table.has_test_values(name.head) for name in node.columns()):
            table = table.first_source()
        truths = as_numbers(values_of(node, table), node)
        if not node.columns() or not np.isin(np.nan_to_num(truths), (0, 1)).all():
            message = f"--where {quote(node.text)} is not a test of each row."
            raise UsageError("usage", message, "write it like \"year > 2000 & region == 'north'\".")
        is_kept[: len(table)] = truths == 1
        if not is_kept[: table.sources[0].n_rows].any():
            message = f"--where {quote(node.text)} is true for no row of {table.source_name}."
            raise DataError("no_rows", message, "widen it.")
        return is_kept
