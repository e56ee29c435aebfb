"""Intervals for a score, and for the gap between two."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cvboot
from cvboot.models.shares import wilson_ends
from tests.support import answer, mixed_data, warnings_of


def ends(item):
    return [item["ci"]["lower"], item["ci"]["upper"]]


def test_the_interval_of_a_leave_one_out_error():
    (model,) = answer('loocv auto.csv "mpg ~ horsepower"')["models"]
    assert ends(model) == pytest.approx([20.8575, 28.5226], rel=1e-3)


def test_rmse_and_r2_transform_the_ends():
    command, data = 'cv - "y ~ x" --level 0.8 --metric', mixed_data()
    mse, rmse, r2 = (
        answer(f"{command} {name}", data)["models"][0] for name in ("mse", "rmse", "r2")
    )
    assert mse["ci"]["level"] == 0.8
    assert ends(rmse) == pytest.approx(np.sqrt(ends(mse)))
    assert ends(r2) == pytest.approx(1 - np.array(ends(mse)[::-1]) / data.y.var(ddof=0))


def test_no_errors_do_not_give_an_interval_of_no_width():
    data = pd.DataFrame({"x": np.r_[1:21, 101:121], "y": np.repeat([0, 1], 20)})
    command = 'cv - "y ~ x" --family binomial --penalty ridge --alpha 0.1 --metric error-rate'
    assert ends(answer(command, data)["models"][0]) == pytest.approx([0, 0.09], abs=0.005)


def test_wilson_ends_are_those_of_scipy():
    expected = stats.binomtest(3, 43).proportion_ci(method="wilson")
    assert wilson_ends(3 / 43, 43, stats.norm.ppf(0.975)) == pytest.approx(tuple(expected))


def test_scores_and_gaps_cover_the_error_of_the_fit_to_all_rows():
    rng, count, n = np.random.default_rng(0), 300, 40
    data = pd.DataFrame(rng.normal(size=(count * n, 7)), columns=list("yabcdef"))
    data["y"] += data.a
    data["set"] = np.arange(len(data)) // n
    hits = []
    for found in cvboot.cv(data, ["y ~ a", "y ~ ."], by="set", folds=5).to_dict():
        # With standard normal columns, it is 1 plus the squared error of the coefficients.
        risks = [
            1 + sum((value - (name == "a")) ** 2 for name, value in model["parameters"].items())
            for model in found["models"]
        ]
        worse = 1 - found["best"]
        gap = risks[worse] - risks[found["best"]]
        pairs = [(found["models"][1], risks[1]), (found["models"][worse]["difference"], gap)]
        hits.append([ends(item)[0] <= truth <= ends(item)[1] for item, truth in pairs])
    assert np.mean(hits, axis=0) == pytest.approx([0.96, 0.97], abs=0.025)


def test_overdispersion_and_extreme_leverage_are_named():
    data = mixed_data(n=200)
    command = 'cv - "visits ~ x" --family poisson'
    assert "overdispersion" not in warnings_of(answer(command, data))
    assert "overdispersion" in warnings_of(answer(command, data.assign(visits=data.visits * 4)))
    assert "extreme_leverage" not in warnings_of(answer('cv - "y ~ x"', data))
    data.loc[0, "x"] = 30
    assert "extreme_leverage" in warnings_of(answer('cv - "y ~ x"', data))


@pytest.mark.parametrize("unit", [1e-120, 1e120])
def test_intervals_follow_the_units_of_the_response(unit):
    command, data = 'loocv - "y ~ 1" "y ~ x"', mixed_data()
    plain, scaled = (answer(command, data.assign(y=data.y * k))["models"][0] for k in (1, unit))
    for ours, expected in ((scaled, plain), (scaled["difference"], plain["difference"])):
        assert np.array(ends(ours)) / unit**2 == pytest.approx(ends(expected))


def test_a_ridge_that_nearly_interpolates_is_not_credited_with_a_far_lower_error():
    """Its in-sample error is nil, but a tenth more rows make it only a little better."""
    x, noise = np.split(np.random.default_rng(0).normal(size=(601, 300)), [600])
    data = {f"x{j}": column for j, column in enumerate(x)} | {"y": x[:3].sum(axis=0) + noise[0]}
    (model,) = answer('cv - "y ~ ." --penalty ridge --alpha 0.01', data)["models"]
    slopes = np.array([model["parameters"][f"x{j}"] for j in range(600)])
    truth = 1 + model["parameters"]["Intercept"] ** 2 + np.sum((slopes - (np.arange(600) < 3)) ** 2)
    assert model["ci"]["lower"] < truth < model["ci"]["upper"]
    assert model["ci"]["lower"] + model["ci"]["upper"] > 1.7 * model["estimate"]
