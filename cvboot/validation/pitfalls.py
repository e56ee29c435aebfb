"""Notice the situations in which a cross-validation would mislead."""

import math
from collections.abc import Iterator

import numpy as np

from cvboot import diagnostics
from cvboot.arrays import Bools
from cvboot.data.categories import Categories
from cvboot.diagnostics import Diagnostic
from cvboot.errors import DataError
from cvboot.formula.model_frame import ModelFrame
from cvboot.models import tolerances
from cvboot.models.dispersion import overdispersion
from cvboot.models.families import Family
from cvboot.models.fit import Fit, leverages, predict
from cvboot.splits import independence
from cvboot.splits.k_fold import KFold
from cvboot.splits.leave_out import LeaveOut
from cvboot.validation.accumulator import LossAccumulator
from cvboot.validation.metrics import METRICS, Metric
from cvboot.validation.results import Score

_EXTREME_LEVERAGE = 0.6
_MOST_LEVERAGE_PRODUCTS = 10**8


def refuse_test_on_training_rows(both: ModelFrame, in_test: Bools) -> None:
    if 2 * in_test.sum() != len(in_test) or len(in_test) <= 10:
        return
    for column in both.frame.values.values():
        first, second = np.split(column.codes if isinstance(column, Categories) else column, 2)
        if not np.array_equal(first, second, equal_nan=True):
            return
    message = "The --test file has the very rows of DATA, so no row would be held out."
    raise DataError("leak", message, "test on other rows, or drop --test for folds of these.")


def refuse_zero_density(model_frame: ModelFrame, metric: Metric) -> None:
    """Carried back from a square root, a density is infinite at 0."""
    responses = {formula.response for formula in model_frame.formulas} - {model_frame.scored}
    has_root = any(node.is_call("sqrt") for node in responses)
    if metric.needs_spread and has_root and not model_frame.response.values.all():
        name = model_frame.scored.text
        message = f"A model of sqrt({name}) has no log score where {name} is 0."
        raise DataError("not_finite", message, "choose another --metric, such as mse.")


def of_independence(
    both: ModelFrame, fit: Fit, score: Score, plan: KFold | LeaveOut
) -> Iterator[Diagnostic]:
    """Given the best model's `fit` and `score`."""
    y = both.response.values
    responses = {both.scored, *(formula.response for formula in both.formulas)}
    predictors = [column for node, column in both.frame.values.items() if node not in responses]
    share = independence.copied_share(y, predictors, score.metrics[METRICS["rmse"]])
    if share and not plan.group:
        yield diagnostics.copied_rows(share)
    elif plan.mixes_neighbours:
        first, own = slice(min(fit.n, independence.SAMPLE_ROWS)), fit.basis.response
        residuals = np.nan_to_num(own.values[first] - predict([fit], first)[0].mean)
        correlation = independence.suspicious_autocorrelation(residuals)
        is_exact = fit.family.is_least_squares and not fit.rss
        if correlation and not is_exact and not independence.is_sorted(own.values):
            remedy = "cv --blocked or lfo"
            yield diagnostics.serial_dependence("the residual series", correlation, remedy)


def of_fit(fit: Fit) -> Iterator[Diagnostic]:
    """Of the best model, from evenly spaced rows."""
    total = len(fit.basis.design)
    rows = np.arange(0, total, math.ceil(total / independence.SAMPLE_ROWS))
    if not fit.family.is_least_squares:
        observed, means = fit.basis.response[rows], predict([fit], rows)[0].mean
        if ratio := overdispersion(fit.family, observed, means, fit.n_parameters):
            yield diagnostics.overdispersed_scores(ratio, fit.family.name)
    elif fit.r_inverse is not None and total * len(fit.columns) ** 2 < _MOST_LEVERAGE_PRODUCTS:
        own = fit.basis.response[rows].weighted(leverages(fit, fit.basis.predict_block(rows), rows))
        # A row with a category to itself has a leverage of 1, and is not scored.
        highest = float(own[own < 1 - tolerances.ONE_MINUS_H].max(initial=0))
        if highest > max(_EXTREME_LEVERAGE, 4 * fit.n_parameters / total):
            yield diagnostics.extreme_leverage(highest)


def remarks(model_frame: ModelFrame, family: Family, scored: LossAccumulator) -> Iterator[str]:
    y = model_frame.response.values
    if family.support.is_binary and scored.has_no_pairs:
        yield (
            "No yes and no were held out together, so the AUC pools all rows. That runs low, as "
            "leaving a row out moves its prediction away from its own outcome."
        )
    if family.is_least_squares and y.min() == 0 and y.max() == 1 and not (y % 1).any():
        name = model_frame.scored.text
        yield f"{name} is 0 or 1. For probabilities, AUC and calibration, add --family binomial."
