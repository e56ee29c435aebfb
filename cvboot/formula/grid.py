"""Even steps across a model's one numeric predictor, at which to draw its curve."""

from dataclasses import dataclass

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.data.categories import Categories
from cvboot.data.table import Table
from cvboot.errors import DataError
from cvboot.formula.design import Design


@dataclass(frozen=True)
class Grid:
    name: str
    # The predictor's own values, and the steps.
    x: Floats
    steps: Floats
    # With a row for each step after its own rows.
    design: Design

    @property
    def rows(self) -> slice:
        return slice(len(self.design) - len(self.steps), None)


def predictor_grid(design: Design, table: Table, rows: Ints, count: int) -> Grid | None:
    """Across these `rows` of the table; None unless the model reads one numeric column."""
    columns = {column for node in design.formula.predictors for column in node.columns()}
    if len(columns) != 1 or design.categories:
        return None
    (column,) = columns
    x = table.column(column.head)[rows]
    if column.lag or isinstance(x, Categories) or np.isnan(x).all():
        return None
    steps = np.linspace(np.nanmin(x), np.nanmax(x), count)
    try:
        return Grid(column.head, x, steps, design.extended({column.head: steps}, count))
    except DataError:
        return None
