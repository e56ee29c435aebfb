"""lfo with differences, weights and offsets; its benchmarks; and the forecast that it ends with."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import toeplitz
from scipy.stats import t as student
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.arima_process import arma_acovf

from tests.support import answer, ar_series, close_to, predictions, refusal, warnings_of


def monthly(n=72):
    data, rng = ar_series(3, n), np.random.default_rng(1)
    data["t"] = pd.date_range("2010-01-01", periods=n, freq="MS").strftime("%Y-%m-%d")
    data["y"] += 30 + 0.2 * np.arange(n) + 4 * np.sin(np.arange(n) * np.pi / 6)
    data["w"], data["z"] = rng.uniform(0.3, 4, n), rng.normal(size=n)
    data["g"], data["gappy"] = rng.choice(list("abc"), n), data.z.mask(rng.random(n) < 0.1)
    return data


def with_future(data, count):
    return data.assign(y=data.y.mask(data.index >= len(data) - count))


def forecast_of(command, data):
    return pd.DataFrame(answer(command, data)["forecast"])


MODELS = [
    "'diff(y) ~ x' --ar 2",
    "'diff(diff(log(y)), 12) ~ 1'",
    "'diff(y, 2) ~ diff(lag(y)) + diff(x)' --weights w --ar 1",
    "'y ~ x + offset(z)' --weights w --ar 2",
    "'y ~ x + offset(lag(y))' --window 30",
    "'y ~ lag(y, 1:3) + season()' --weights w",
    "'y ~ t | g' 'log(y) ~ t' 'diff(y) ~ 1' 'diff(log(y)) ~ 1'",
    "'y ~ impute(gappy) + lump(g, 3)'",
    "'y ~ x' --weights w --ar 0 --predictive t",
    "'y ~ lag(y) + x' --ar 1 --predictive t",
    "'y ~ x' --where 'month(t) != 3' --ar 1",
    "'y ~ t' --degree 1-3",
]


@pytest.mark.parametrize("model", MODELS)
def test_the_shortcut_agrees_with_refits(model):
    command = f"lfo - {model} --time t --horizon 4 --last 6 --per-fold"
    data = with_future(monthly(), 4)
    fast, slow = answer(command, data), answer(f"{command} --refit", data)
    assert fast["forecast"]
    for key in ("models", "forecast"):
        assert fast[key] == close_to(slow[key], rel=2e-3, abs=2e-4)


@pytest.mark.parametrize("model", MODELS)
def test_later_responses_change_no_earlier_forecast(model):
    command, data = f"lfo - {model} --time t --horizon 4 --min-train 55", monthly()
    changed = data.assign(y=data.y + 50 * (data.index >= 60))
    before, after = (predictions(command, each) for each in (data, changed))
    is_earlier = before.row - before.horizon <= 60
    assert (before.row[is_earlier] > 60).any()
    columns = ["predicted", "lower", "upper"]
    np.testing.assert_allclose(after[is_earlier][columns], before[is_earlier][columns], rtol=1e-9)
    assert not np.allclose(after.predicted, before.predicted)


@pytest.mark.parametrize("model", [each for each in MODELS if "' '" not in each][:-1])
def test_the_forecast_is_that_of_one_more_origin(model):
    command, data = f"lfo - {model} --time t --horizon 4 --last 1", monthly()
    expected = predictions(command, data).sort_values("horizon")
    ahead = forecast_of(command, with_future(data, 4))
    assert list(ahead.time) == list(expected.time)
    np.testing.assert_allclose(ahead["mean"], expected.predicted, rtol=1e-4)


@pytest.mark.parametrize(
    ("response", "order", "seasonal"),
    [("diff(y)", (2, 1, 0), (0, 0, 0, 0)), ("diff(diff(y, 12))", (1, 1, 0), (0, 1, 0, 12))],
)
def test_differences_are_undone_as_in_an_arima(response, order, seasonal):
    command, data = f"lfo - '{response} ~ 0' --ar {order[0]} --horizon 15", monthly(87)
    result = answer(command, data[:72])
    *ar, sigma = result["models"][0]["parameters"].values()
    model = ARIMA(data.y[:72], order=order, seasonal_order=seasonal)
    expected = model.filter([*ar, sigma**2]).get_forecast(15)
    ahead = pd.DataFrame(result["forecast"])
    np.testing.assert_allclose(ahead["mean"], expected.predicted_mean, rtol=1e-5)
    sd = predictions(f"{command} --last 1", data).sd
    np.testing.assert_allclose(sd, expected.se_mean, rtol=1e-4)


@pytest.mark.parametrize("response", ["y", "diff(y)"])
@pytest.mark.parametrize("order", [1, 2])
def test_weights_and_offsets_give_the_conditional_normal(response, order):
    data, n = monthly(), 68
    command = f"lfo - '{response} ~ x + offset(z)' --weights w --ar {order} --horizon 4"
    result = answer(command, with_future(data, 4))
    intercept, slope, *ar, sigma = result["models"][0]["parameters"].values()
    spread = 1 / np.sqrt(data.w.to_numpy())
    covariance = toeplitz(arma_acovf([1, *-np.array(ar)], [1], 72, sigma**2))
    covariance *= np.outer(spread, spread)
    line = (intercept + slope * data.x + data.z).to_numpy()
    errors = (data.y if response == "y" else data.y.diff()).to_numpy() - line
    gain = np.linalg.solve(covariance[1:n, 1:n], covariance[1:n, n:]).T
    mean, left = line[n:] + gain @ errors[1:n], covariance[n:, n:] - gain @ covariance[1:n, n:]
    if response != "y":
        mean, left = data.y[n - 1] + mean.cumsum(), left.cumsum(0).cumsum(1)
    ahead = pd.DataFrame(result["forecast"])
    np.testing.assert_allclose(ahead["mean"], mean)
    sd = predictions(f"{command} --last 1", data).sd
    np.testing.assert_allclose(sd, np.sqrt(np.diag(left)), rtol=1e-4)


def test_a_forecast_interval_allows_for_the_fit():
    data, n = monthly(24), 21
    result = answer("lfo - 'y ~ x' --horizon 3 --min-train 10", with_future(data, 3))
    *_, rho, sigma = result["models"][0]["parameters"].values()
    x, steps = np.column_stack([np.ones(24), data.x]), np.arange(1, 4)
    gram = x[:n].T @ np.linalg.solve(toeplitz(rho ** np.arange(n)) / (1 - rho**2), x[:n])
    slopes = x[n:] - rho ** steps[:, None] * x[n - 1]
    squares = np.cumsum(min(0.995, rho + (2 + 4 * rho) / n) ** (2 * (steps - 1)))
    inflation = (1 + 1 / n) * squares + np.diag(slopes @ np.linalg.solve(gram, slopes.T))
    half = student.ppf(0.95, n - 3) * np.sqrt(sigma**2 * n / (n - 3) * inflation)
    ahead = pd.DataFrame(result["forecast"])
    np.testing.assert_allclose(ahead.upper - ahead["mean"], half)


def test_the_intervals_of_many_origins_are_as_exact_as_those_of_few():
    command, data = "lfo - 'y ~ x' --ar 0", ar_series(0, 1500)
    many, few = predictions(command, data), predictions(f"{command} --last 50", data)
    np.testing.assert_allclose(many.upper[-50:], few.upper, rtol=1e-8)


def test_a_logged_model_beside_a_plain_one_is_carried_back():
    options = "--ar 0 --horizon 2 --min-train 60"
    alone = predictions(f"lfo - 'diff(log(y)) ~ 1' {options}", monthly())
    both = predictions(f"lfo - 'diff(log(y)) ~ 1' 'y ~ 1' {options}", monthly())
    carried = both[both.model == "diff(log(y)) ~ 1"]
    np.testing.assert_allclose(carried.predicted, np.exp(alone.predicted + alone.sd**2 / 2))
    np.testing.assert_allclose(carried.upper, np.exp(alone.upper))


def test_a_row_of_weight_zero_is_a_hole():
    data, command = monthly(), "lfo - 'y ~ x' --time t --weights w --horizon 2"
    weightless = answer(command, data.assign(w=data.w.mask(data.index == 40, 0)))
    absent = answer(command, data.drop(40))
    for key in ("models", "last_value", "last_season"):
        assert weightless[key] == close_to(absent[key])


@pytest.mark.parametrize("weights", ["", "--weights w"])
def test_last_season_is_the_seasonal_random_walk(weights):
    horizon = 12 if weights else 14
    command = f"lfo - 'diff(y, 12) ~ 0' --ar 0 --horizon {horizon} --min-train 30 {weights}"
    result = answer(command, monthly())
    season, model = result["last_season"], result["models"][0]
    assert season["metrics"] == close_to(model["metrics"])
    for key in ("estimate", "se"):
        assert [h[key] for h in season["horizons"]] == close_to([h[key] for h in model["horizons"]])


def test_last_season_follows_the_weekday_across_holidays():
    days = pd.bdate_range("2024-01-01", periods=90).delete([31, 57])
    data = {"d": days.strftime("%Y-%m-%d"), "y": days.day_of_week**2}
    result = answer("lfo - 'y ~ 1' --time d --metric mae --ar 0", data)
    assert result["last_season"]["estimate"] == 0


def test_checks_read_the_benchmarks():
    command = "lfo - 'y ~ 1' --time t --ar 0 --check 'mae < last_season.mae'"
    result = answer(f"{command} --check 'last_value.coverage > 0.5'", monthly(), status=3)
    assert [check["passed"] for check in result["checks"]] == [False, True]
    assert answer("lfo - 'y ~ 1' --time t", ar_series())["last_season"] is None


def trading_hours():
    hours = pd.date_range("2024-01-01", periods=24 * 60, freq="h")
    return hours[(hours.day_of_week < 5) & (hours.hour >= 9) & (hours.hour < 16)]


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2000-03-31", periods=50, freq="QE"),
        pd.date_range("2000-01-15", periods=60, freq=pd.DateOffset(months=1)),
        pd.bdate_range("2024-01-01", periods=83),
        pd.bdate_range("2024-01-01", periods=27),
        pd.date_range("2024-01-01", periods=130, freq="h"),
        pd.date_range("2024-01-01", periods=400, freq="30min"),
        trading_hours(),
    ],
)
def test_the_calendar_extends_itself(times):
    y = np.random.default_rng(0).normal(size=len(times))
    data = pd.DataFrame({"d": times, "y": y})
    command = "lfo - 'y ~ d + season()' --time d --horizon 9 --last 1 --ar 0"
    # Newest first, and with a hole.
    ahead = forecast_of(command, data[:-9].drop(5)[::-1])
    assert list(pd.to_datetime(ahead.time)) == list(times[-9:])
    expected = predictions(command, data.drop(5)).sort_values("horizon")
    np.testing.assert_allclose(ahead["mean"], expected.predicted)


def test_the_columns_of_a_joined_time_extend_themselves():
    data = monthly()
    dates = pd.to_datetime(data.t)
    data = data.assign(year=dates.dt.year, month=dates.dt.strftime("%b"))
    joined = forecast_of("lfo - 'y ~ year + month' --time year,month --horizon 3", data)
    dated = forecast_of("lfo - 'y ~ year(t) + month(t)' --time t --horizon 3", data)
    assert list(joined.time) == ["2016-01-01", "2016-02-01", "2016-03-01"]
    np.testing.assert_allclose(joined["mean"], dated["mean"], rtol=1e-5)


def test_final_rows_without_a_response_are_the_future():
    command = "lfo - 'y ~ x' --time t --horizon 3"
    result, cut = answer(command, with_future(monthly(), 2)), answer(command, monthly()[:-2])
    assert [step["time"] for step in result["forecast"]] == ["2015-11-01", "2015-12-01"]
    assert result["models"] == cut["models"]
    assert not warnings_of(result)
    assert (result["data"]["rows_read"], result["data"]["rows_dropped"]) == (72, 0)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("'y ~ x' --time t", "x has no value for the next step"),
        ("'y ~ impute(gappy)' --time t", "gappy has no value"),
        ("'y ~ month(t)'", "add --time t"),
        ("'y ~ 1' --weights w", "w has no value"),
        ("'y ~ factor(year(t))' --time t --last 5", "category of factor(year(t))"),
    ],
)
def test_no_forecast_costs_no_result(arguments, words):
    result = answer(f"lfo - {arguments}", monthly())
    assert result["models"][0]["estimate"]
    assert result["forecast"] is None
    assert words in result["forecast_reason"]


def test_what_cannot_be_fed_back_or_undone_is_refused():
    data = monthly()
    assert "--horizon 1" in refusal("lfo - 'y ~ offset(log(lag(y)))' --horizon 2", data, 2)
    assert "I(diff(y))" in refusal("cv - 'diff(y) ~ x'", data, 2)
    assert "from the response" in refusal("lfo - 'diff(y) ~ y'", data, 2)


@pytest.mark.parametrize("options", ['"y ~ 1" --window 8', '"y ~ ns(x, 2)" --window 10 --ar 0'])
def test_a_window_that_lies_in_a_hole_gives_no_forecast(options):
    data = ar_series().drop(range(30, 43))
    assert "no rows" in warnings_of(answer(f"lfo - {options} --time t", data))["failed_origins"]
