"""AUC, the Brier score and the calibration slope."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.metrics import roc_auc_score

from tests.support import answer, cvboot, mixed_data, predictions, refusal

DATA = mixed_data(1, 120)


def test_the_metrics_are_those_of_the_held_out_predictions():
    command = 'cv - "sick ~ I(x > 0) + arm" --family binomial --fold-column site --metric auc'
    (model,), rows = answer(command, DATA)["models"], predictions(command, DATA)
    folds = [fold for _, fold in rows.groupby("fold")]
    pairs = np.array([fold.observed.sum() * (1 - fold.observed).sum() for fold in folds])
    by_fold = [roc_auc_score(fold.observed, fold.predicted.round(9)) for fold in folds]
    log_odds = sm.add_constant(np.log(rows.predicted / (1 - rows.predicted)))
    assert model["estimate"] == pytest.approx(np.average(by_fold, weights=pairs))
    assert [fold["score"] for fold in model["folds"]] == pytest.approx(by_fold)
    assert model["metrics"]["brier"] == pytest.approx(
        np.mean((rows.observed - rows.predicted) ** 2)
    )
    slope = sm.Logit(rows.observed, log_odds).fit(disp=False).params.iloc[1]
    assert model["metrics"]["calibration_slope"] == pytest.approx(slope)
    assert model["in_sample_metrics"]["calibration_slope"] == pytest.approx(1)


def test_leave_one_out_pools_the_rows_with_the_standard_error_of_delong():
    command = 'loocv - "sick ~ x" --family binomial --metric auc'
    result, rows = answer(command, DATA), predictions(command, DATA)
    yes, no = (rows.predicted[rows.observed == outcome].to_numpy() for outcome in (1, 0))
    is_right = yes[:, None] > no
    variance = is_right.mean(1).var(ddof=1) / len(yes) + is_right.mean(0).var(ddof=1) / len(no)
    assert result["models"][0]["estimate"] == pytest.approx(is_right.mean())
    assert result["models"][0]["se"] == pytest.approx(variance**0.5, rel=0.02)
    assert "runs low" in result["remarks"][0]


def test_counts_out_of_a_total_score_as_their_trials_would():
    totals = DATA.groupby(["arm", "fold"]).sick.agg(yes="sum", n="size").reset_index()
    options = "--family binomial --fold-column fold"
    (by_trial,) = answer(f'cv - "sick ~ arm" {options}', DATA)["models"]
    (by_total,) = answer(f'cv - "cbind(yes, n - yes) ~ arm" {options}', totals)["models"]
    for name in ("auc", "brier", "calibration_slope", "error_rate"):
        assert by_total["metrics"][name] == pytest.approx(by_trial["metrics"][name])


def test_checks_read_them_held_out_and_in_sample():
    checks = ["auc > 0.5", "in_sample.auc - auc < 0.2", "calibration_slope > 2", "brier < 0.3"]
    options = [word for check in checks for word in ("--check", check)]
    result = answer(["cv", "-", "sick ~ x", "--family", "binomial", *options], DATA, status=3)
    assert [check["passed"] for check in result["checks"]] == [True, True, False, True]


def test_a_response_of_0_and_1_gets_a_hint():
    assert "--family binomial" in " ".join(cvboot('cv - "sick ~ x"', DATA).out.split())
    assert "--family binomial" in refusal('cv - "sick ~ x" --metric auc', DATA, 2)


def test_penalties_are_compared_on_the_same_folds():
    command = 'cv - "sick ~ x + z + w" --family binomial --penalty'
    together = answer(f"{command} none,ridge,lasso --nested", DATA)["models"]
    assert [model["penalty"] for model in together] == [None, "ridge", "lasso"]
    for model in together:
        (alone,) = answer(f"{command} {model['penalty'] or 'none'}", DATA)["models"]
        assert model["estimate"] == alone["estimate"]


def test_a_frequency_table_is_named():
    table = DATA.groupby(["arm", "fold", "sick"]).size().reset_index(name="n")
    result = answer('cv - "sick ~ arm" --family binomial --weights n', table)
    assert "weights_as_counts" in [warning["code"] for warning in result["warnings"]]


@pytest.mark.parametrize("refit", ["", "--refit"])
def test_a_probability_of_exactly_a_half_counts_as_a_no(refit):
    """Without one of its yeses a level is at a half, and without a no it is above."""
    data = {"y": [1, 1, 1, 0, 0] * 6, "g": np.repeat(list("abcdef"), 5)}
    (model,) = answer(f'loocv - "y ~ g" --family binomial {refit}', data)["models"]
    assert model["metrics"]["error_rate"] == 1
