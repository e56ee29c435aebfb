"""The fitted curves of a single model of one predictor, for --plot."""

from itertools import islice

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.data.categories import Categories
from cvboot.errors import DataError
from cvboot.formula.design import Design
from cvboot.models.fit import Fit, predict
from cvboot.validation.evaluation import Evaluation
from cvboot.validation.results import Sketch

_GRID_POINTS = 200
_MOST_FOLD_CURVES = 5


def sketch(evaluation: Evaluation, train: Ints) -> Sketch | None:
    """None unless the run has one model, of one numeric column."""
    study, fitter = evaluation.study, evaluation.procedure.fitter
    formula = study.formulas[0]
    columns = {column for factor in formula.factors for column in factor.node.columns()}
    if len(study.formulas) * len(study.degrees) > 1 or len(columns) != 1:
        return None
    (column,) = columns
    if column.lag or evaluation.curves[0].design.categories:
        return None
    x = study.table.column(column.head)[study.frame.rows]
    if isinstance(x, Categories):
        return None
    grid = np.linspace(x.min(), x.max(), _GRID_POINTS)
    try:
        frame = study.frame.extended({column.head: grid}, len(grid))
    except DataError:
        return None
    design = Design.of(formula, frame, np.append(study.response.values, grid * 0), fitter.mixing)

    def curve(rows: Ints) -> Floats:
        (fit,) = fitter.fit(design, [design.width], rows)
        if not isinstance(fit, Fit):
            return grid * np.nan
        return predict([fit], slice(len(x), None), is_student=False)[0].mean

    (folds,) = islice(evaluation.scheme.rounds(), 1)
    drawn = range(len(folds) if 1 < len(folds) <= _MOST_FOLD_CURVES else 0)
    fold_curves = {folds.name(fold): curve(folds.train(fold)) for fold in drawn}
    return Sketch(column.head, x, grid, curve(train), fold_curves)
