"""Estimates and standard errors follow their definitions."""

import numpy as np
import pytest

from tests.support import answer, ar_series, cvboot, mixed_data, predictions, refusal, warnings_of

DATA = mixed_data()


def with_losses(command, data=DATA):
    found = predictions(command, data).eval("loss = (observed - predicted) ** 2")
    return found, answer(command, data)["models"]


def test_repeats_are_averaged_for_each_row_before_the_se():
    found, (model,) = with_losses('cv - "y ~ x" -k 5 --repeats 4')
    assert model["se"] == pytest.approx(found.groupby("row").loss.mean().sem())


def test_groups_make_the_se_cluster_robust():
    found, (model,) = with_losses('cv - "y ~ x" -k 4 --group site')
    assert model["se"] == pytest.approx(found.loss.groupby(DATA.site).mean().sem())


def test_uneven_folds_weigh_equally_in_the_estimate_but_not_when_pooled():
    found, (model,) = with_losses(
        'cv - "y ~ x" --fold-column fold', DATA.assign(fold=DATA.index < 10)
    )
    assert model["estimate"] == pytest.approx(found.groupby("fold").loss.mean().mean())
    assert model["pooled"] == pytest.approx(found.loss.mean())
    assert model["metrics"]["r2"] == pytest.approx(1 - found.loss.mean() / DATA.y.var(ddof=0))


def test_the_best_r2_is_the_highest_and_gaps_are_positive():
    by_mse, by_r2, by_rmse = (
        answer(f'loocv - "y ~ x" --degree 0-2 --metric {m}', DATA) for m in ("mse", "r2", "rmse")
    )
    assert by_r2["best"] == by_mse["best"] == 2
    of_mse, of_r2 = (result["models"][0]["difference"] for result in (by_mse, by_r2))
    for name in ("estimate", "se"):
        assert of_r2[name] == pytest.approx(of_mse[name] / DATA.y.var(ddof=0))
    assert of_r2["ci"]["lower"] == pytest.approx(of_mse["ci"]["lower"] / DATA.y.var(ddof=0))
    mse, rmse = by_mse["models"][0], by_rmse["models"][0]
    assert rmse["se"] == pytest.approx(mse["se"] / (2 * rmse["estimate"]))


def test_a_row_of_an_unseen_category_is_scored_for_no_model():
    result = answer('cv - "y ~ x" "y ~ x + arm"', DATA.assign(arm=["lonely", *DATA.arm[1:]]))
    assert [model["n_scored"] for model in result["models"]] == [59, 59]
    assert result["data"]["rows_unscored"] == 1
    assert "arm[lonely]" in warnings_of(result)["unseen_category"]


def test_an_unseen_combination_of_categories_is_unscored_too():
    data = DATA.assign(flag=(DATA.index % 2 == 0) & (DATA.arm != "a"))
    data.loc[data.index[data.arm == "a"][0], "flag"] = True
    assert (
        "arm[a]:flag[TRUE]"
        in warnings_of(answer('loocv - "y ~ arm * flag"', data))["unseen_category"]
    )


def test_a_group_cannot_be_predicted_from_its_own_dummy():
    assert "No held-out row" in refusal('loocv - "y ~ arm" --group arm', DATA)


def test_nested_reports_how_often_each_candidate_won():
    result = answer('cv - "y ~ 1" "y ~ x + I(x^2) + z" -k 5 --repeats 2 --nested', DATA)
    assert result["nested"]["wins"] == [0, 10]
    assert result["nested"]["estimate"] == pytest.approx(result["models"][1]["estimate"])


def test_the_se_of_forecasts_is_newey_and_wests():
    found, (model,) = with_losses('lfo - "y ~ 1" --horizon 3 --metric mse', ar_series(n=122))
    errors = found.loss[found.horizon == 3].to_numpy() - model["estimate"]
    lags = 2 + 4
    weighted = sum(2 * (1 - k / (lags + 1)) * errors[k:] @ errors[:-k] for k in range(1, lags + 1))
    assert model["se"] == pytest.approx(np.sqrt((errors @ errors + weighted) / 100 / 99))


def test_coverage_is_the_share_of_targets_inside_the_interval():
    found, (model,) = with_losses('lfo - "y ~ 1" --level 0.5', ar_series())
    assert model["coverage"] == pytest.approx(
        found.observed.between(found.lower, found.upper).mean()
    )
    # The allowance for the fit fades as the series grows.
    widths = (found.upper - found.predicted) / found.sd / 0.67448975
    assert 1 < widths.iloc[-1] < 1.05 < widths.iloc[0]


def test_a_lagged_response_takes_the_models_own_forecast():
    data = ar_series()
    found = predictions('lfo - "y ~ lag(y)" --horizon 3 --last 1', data)
    (slope, intercept), rss = np.polyfit(data.y[:76], data.y[1:77], 1, full=True)[:2]
    mean, variance = data.y[76], 0
    for each in found.itertuples():
        mean, variance = intercept + slope * mean, slope**2 * variance + rss[0] / 76
        assert (each.predicted, each.sd**2) == pytest.approx((mean, variance))
    assert "not linear" in refusal('lfo - "y ~ lag(y):x" --horizon 2', data, status=2)


@pytest.mark.parametrize("window", [None, 15])
def test_the_last_value_stands_beside_the_models(window):
    data, options = ar_series(), f"--window {window} --min-train 20" if window else ""
    naive = answer(f'lfo - "y ~ 1" --horizon 2 {options}', data)["last_value"]
    errors = data.y.diff(2)[21:].to_numpy()
    squares = data.y.diff() ** 2
    variances = 2 * (squares.rolling(window - 1) if window else squares.expanding()).mean()[19:78]
    assert naive["metrics"]["mse"] == pytest.approx(np.mean(errors**2))
    assert naive["estimate"] == pytest.approx(
        np.mean(np.log(2 * np.pi * variances) + errors**2 / variances) / 2
    )


def test_origins_that_cannot_be_fitted_are_counted_and_named():
    data = ar_series()
    data.loc[:22, "y"] = 5
    result = answer('lfo - "y ~ 1" --time t', data)
    assert (result["data"]["rows_unscored"], result["models"][0]["n_scored"]) == (4, 56)
    assert "4 origins (1919, 1920, 1921, 1922)" in warnings_of(result)["failed_origins"]


def test_a_model_that_mostly_fails_does_not_take_the_others_targets():
    result = answer('lfo - "y ~ t" --degree 1,12 --window 10', ar_series())
    assert [model["n_scored"] for model in result["models"]] == [70, 0]


def test_the_report_gives_alpha_rho_and_sigma():
    parameters = answer('lfo nile.csv "volume ~ 1"')["models"][0]["parameters"]
    # From R's arima().
    expected = {
        "Intercept": 919.564,
        "alpha": 919.564 * (1 - 0.50627),
        "rho": 0.50627,
        "sigma": 145.344,
    }
    assert parameters == pytest.approx(expected, rel=1e-4)
    assert "ρ = 0.5063" in cvboot('lfo nile.csv "volume ~ 1"').out.replace("\u00a0", " ")


@pytest.mark.parametrize("refit", ["", "--refit"])
def test_least_squares_forecasts_from_a_constant_past_unless_the_log_score_is_wanted(refit):
    y = np.append(np.zeros(30), np.arange(30) % 4 + 1)
    (model,) = answer(f'lfo - "y ~ 1" --ar 0 --metric mse {refit}', {"y": y})["models"]
    assert model["estimate"] == pytest.approx(
        np.mean([(y[n] - y[:n].mean()) ** 2 for n in range(20, 60)])
    )
    assert model["metrics"]["log_score"] is None
    assert answer(f'lfo - "y ~ 1" --ar 0 {refit}', {"y": y})["data"]["rows_unscored"] == 11


def test_the_last_value_does_not_skip_a_response_whose_predictor_is_missing():
    data = ar_series()
    data.loc[[30, 50], "x"] = np.nan
    naive = answer('lfo - "y ~ x"', data)["last_value"]
    assert naive["metrics"]["mae"] == pytest.approx(data.y.diff().abs().drop([30, 50])[20:].mean())


def test_a_lag_may_be_written_around_or_inside_a_function_over_a_hole():
    data = ar_series().drop(40)
    outer, inner = answer('lfo - "log(y) ~ lag(log(y))" "log(y) ~ log(lag(y))" --time t', data)[
        "models"
    ]
    assert (outer["estimate"], outer["n_scored"]) == (inner["estimate"], 58)


def test_a_long_lag_puts_off_the_first_forecast():
    assert "from step 35" in answer('lfo - "y ~ lag(y, 25)"', ar_series())["description"]


def test_every_folds_r2_uses_the_variance_of_all_scored_responses():
    command, data = 'cv - "y ~ x" --holdout 0.2 --repeats 4 --metric r2', mixed_data()
    found = predictions(command, data)
    errors = ((found.observed - found.predicted) ** 2).groupby(found["repeat"]).mean()
    scores = [fold["score"] for fold in answer(command, data)["models"][0]["folds"]]
    assert scores == pytest.approx((1 - errors / found.observed.var(ddof=0)).tolist())
