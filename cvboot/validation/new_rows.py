"""Predictions, with intervals, for a --test file that has no response."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from cvboot.arrays import EVERY_ROW, Floats
from cvboot.data.categories import concatenated
from cvboot.data.table import Table
from cvboot.formula.frame import Frame, gather
from cvboot.formula.syntax import Node
from cvboot.models.dispersion import Dispersion, pearson_ratio
from cvboot.models.fit import Fit, leverages, predict
from cvboot.models.predictive import Predictive
from cvboot.validation.results import NewRows, Predictions


def lacking_response(table: Table, trees: Sequence[Node]) -> str | None:
    """A column of the response that the test file lacks, or has no value in."""
    if len(table.sources) == 1 or not trees:
        return None
    names = (table.find(column.head) for column in trees[0].args[0].columns())
    return next((name for name in filter(None, names) if not table.has_test_values(name)), None)


def usable_rows(table: Table, predictors: Sequence[Node], weights: str | None) -> Frame:
    """The new rows that have all their predictors. One without a weight of its own has 1."""
    if not len(table):
        return Frame(np.arange(0), {})
    frame = gather(table, predictors)
    if not weights or not table.has_test_values(weights):
        return frame
    own = np.asarray(table.column(weights))[frame.rows]
    return replace(frame, weights=np.where(own > 0, own, 1.0))


def predict_new_rows(
    fit: Fit, held_out: Sequence[Predictions], new: Frame, table: Table, level: float
) -> NewRows:
    """For every row of `table`, of which the `new` frame has those with all their predictors.

    `fit` is to all of DATA, and `held_out` are that model's predictions from its folds.
    """
    if not len(table):
        return NewRows(np.arange(0), np.zeros(0), np.zeros(0), np.zeros(0), level)
    own = fit.basis.design
    design = own.on(_joined(own.frame, new))
    rows = slice(len(own), len(design))
    extended = replace(fit, basis=fit.basis.extended_to(design))
    with np.errstate(all="ignore"):
        (predictive,) = predict([extended], rows)
        ends = _gaussian_ends if fit.family.is_least_squares else _glm_ends
        lower, upper = ends(fit, extended, predictive, held_out, level)
        mean = predictive.carried_back(own.response.transform).mean
    is_known = np.ones(len(new), bool)
    for labels in extended.basis.design.categories.values():
        is_known &= labels.codes[rows] >= 0
    columns = np.full((3, len(table)), np.nan)
    columns[:, new.rows[is_known]] = np.array([mean, lower, upper])[:, is_known]
    mean, lower, upper = columns
    return NewRows(table.file_rows(np.arange(len(table))), mean, lower, upper, level)


def _joined(old: Frame, new: Frame) -> Frame:
    values = {node: concatenated(old.values[node], column) for node, column in new.values.items()}
    weights = None if new.weights is None else np.append(np.ones(len(old)), new.weights)
    return Frame(np.append(old.rows, new.rows), values, weights=weights)


def _gaussian_ends(
    fit: Fit, extended: Fit, predictive: Predictive, held_out: Sequence[Predictions], level: float
) -> tuple[Floats, Floats]:
    """Least squares' exact t interval, unless the model chose or shrank its terms.

    Its residuals are then too small, so its held-out errors give the spread.
    """
    response, rows = fit.basis.response, slice(len(fit.basis.design), len(extended.basis.design))
    if fit.terms is None and fit.alpha is None:
        (spread,) = predict([extended], rows, is_student=True)
    else:
        observed = response[np.concatenate([each.repeat.rows for each in held_out])]
        errors = observed.values - np.concatenate([each.predictive.location for each in held_out])
        rss = float(observed.weighted(errors * errors).mean()) * fit.n
        variances = extended.basis.response.variances_at(rows) * np.ones(len(predictive.location))
        spread = Predictive.student(predictive.location, rss, fit.n, variances)
    return spread.carried_back(response.transform).interval(level)


def _glm_ends(
    fit: Fit, extended: Fit, predictive: Predictive, held_out: Sequence[Predictions], level: float
) -> tuple[Floats, Floats]:
    """For a count, of the count itself. For a yes or no, of its probability."""
    family, response, linear = fit.family, fit.basis.response, predictive.location
    rows, tail = slice(len(fit.basis.design), len(extended.basis.design)), (1 - level) / 2
    se = np.full(len(linear), np.nan)
    if fit.r_inverse is not None:
        se = np.sqrt(leverages(extended, extended.basis.predict_block(rows), rows))
    if family.support.is_binary:
        half = NormalDist().inv_cdf(1 - tail) * se
        return family.mean(linear - half), family.mean(linear + half)
    if fit.r_inverse is None:
        observed, means, used = response[held_out[0].repeat.rows], held_out[0].predictive.mean, 0
    else:
        means = predict([fit], EVERY_ROW)[0].mean
        observed, means, used = response[means > 0], means[means > 0], fit.n_parameters
    dispersion = Dispersion.of(observed, means, used)
    se = np.nan_to_num(se) * np.sqrt(max(1, pearson_ratio(observed, means, means, used)))
    lower, upper = (dispersion.quantile(share, predictive.mean, se) for share in (tail, 1 - tail))
    return lower, upper
