"""The fitted curves of a single model of one predictor, for --plot."""

import numpy as np

from cvboot.arrays import Floats, Ints, Rows
from cvboot.data.categories import Categories
from cvboot.data.table import Table
from cvboot.errors import DataError
from cvboot.models.degree_path import DegreePath
from cvboot.models.fit import Fit, predict
from cvboot.splits.folds import Folds
from cvboot.validation.results import FittedCurves

_GRID_POINTS = 200
_MOST_FOLD_CURVES = 5


def fitted_curves(path: DegreePath, table: Table, folds: Folds, rows: Ints) -> FittedCurves | None:
    """Across these `rows` of the table; None unless the model reads one numeric column."""
    columns = {column for factor in path.design.formula.factors for column in factor.node.columns()}
    if len(columns) != 1 or path.design.categories:
        return None
    (column,) = columns
    x = table.column(column.head)[rows]
    if column.lag or isinstance(x, Categories):
        return None
    grid = np.linspace(x.min(), x.max(), _GRID_POINTS)
    try:
        design = path.design.extended({column.head: grid}, len(grid))
    except DataError:
        return None

    def curve(train: Rows) -> Floats:
        (fit,) = path.spec.fit(design, [design.width], train)
        return (
            predict([fit], slice(len(path.design), None))[0].mean
            if isinstance(fit, Fit)
            else grid * np.nan
        )

    drawn = range(len(folds) if 1 < len(folds) <= _MOST_FOLD_CURVES else 0)
    fold_curves = {folds.name(fold): curve(folds.train(fold)) for fold in drawn}
    return FittedCurves(column.head, x, grid, curve(np.arange(len(path.design))), fold_curves)
