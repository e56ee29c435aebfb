"""The fitted curves of a single model of one predictor, for --plot."""

import numpy as np

from cvboot.arrays import Floats, Ints, Rows
from cvboot.data.table import Table
from cvboot.formula.grid import predictor_grid
from cvboot.models.degree_path import DegreePath
from cvboot.models.fit import Fit, predict
from cvboot.splits.folds import Folds
from cvboot.validation.results import FittedCurves

_GRID_POINTS = 200
_MOST_FOLD_CURVES = 5


def fitted_curves(path: DegreePath, table: Table, folds: Folds, rows: Ints) -> FittedCurves | None:
    """Across these `rows` of the table; None unless the model reads one numeric column."""
    grid = predictor_grid(path.design, table, rows, _GRID_POINTS)
    if grid is None:
        return None

    def curve(train: Rows) -> Floats:
        (fit,) = path.spec.fit(grid.design, [grid.design.width], train)
        return predict([fit], grid.rows)[0].mean if isinstance(fit, Fit) else grid.steps * np.nan

    drawn = range(len(folds) if 1 < len(folds) <= _MOST_FOLD_CURVES else 0)
    fold_curves = {folds.name(fold): curve(folds.train(fold)) for fold in drawn}
    whole = curve(np.arange(len(path.design)))
    return FittedCurves(grid.name, grid.x, grid.steps, whole, fold_curves)
