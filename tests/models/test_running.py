"""Running sums give the exact maximum likelihood at every origin."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from statsmodels.tsa.arima.model import ARIMA

from cvboot.models.shortcuts import running
from cvboot.validation import held_out
from tests.support import answer, ar_series, predictions


def dense_fit(x, y, steps):
    """AR(1) errors from the full covariance matrix: β, ρ and σ², sharing no code with cvboot."""

    def given(theta):
        rho = np.tanh(theta)
        root = np.linalg.cholesky(rho ** np.abs(steps - steps[:, None]) / (1 - rho**2))
        beta, rss = np.linalg.lstsq(np.linalg.solve(root, x), np.linalg.solve(root, y))[:2]
        return len(y) * np.log(rss[0]) + 2 * np.log(np.diag(root)).sum(), beta, rho, rss[0] / len(y)

    grid = np.arange(-3, 6, 0.05)
    start = grid[np.argmin([given(theta)[0] for theta in grid])]
    best = minimize_scalar(
        lambda t: given(t)[0], bounds=(start - 0.05, start + 0.05), options={"xatol": 1e-10}
    )
    return given(best.x)[1:]


def assert_same(found, expected, tolerance):
    assert found.row.tolist() == expected.row.tolist()
    assert np.abs((found.predicted - expected.predicted) / expected.sd).max() < tolerance
    assert found.sd.tolist() == pytest.approx(expected.sd.tolist(), rel=tolerance)


@pytest.mark.parametrize("window", [None, 25])
def test_forecasts_over_holes_match_the_dense_likelihood(window):
    data = ar_series(n=50).drop([7, 8, 9, 33, 41, 42])
    options = f"--window {window}" if window else "--min-train 25"
    found = predictions(f'lfo - "y ~ x" --time t --horizon 2 {options}', data)
    for each in found[found.horizon == 2].itertuples():
        train = data[(data.t <= each.time - 2) & (data.t > each.time - 2 - (window or 99))]
        beta, rho, variance = dense_fit(
            np.column_stack([train.x * 0 + 1, train.x]), train.y, train.t.to_numpy()
        )
        last, target = train.iloc[-1], data[data.t == each.time].iloc[0]
        carried = rho ** (each.time - last.t)
        mean = beta @ [1, target.x] + carried * (last.y - beta @ [1, last.x])
        assert each.predicted == pytest.approx(mean, abs=1e-6)
        assert each.sd**2 == pytest.approx(variance * (1 - carried**2) / (1 - rho**2), rel=1e-6)


def test_the_higher_of_two_peaks_is_found():
    data = ar_series(12, 70, rho=0.85).assign(y=lambda d: d.y.ewm(alpha=0.8).mean())
    folds = answer('lfo - "y ~ lag(y) + x" --ar 1 --min-train 30 --per-fold', data)["models"][0][
        "folds"
    ]
    x = np.column_stack([np.ones(69), data.y[:-1], data.x[1:]])
    expected = [dense_fit(x[: n - 1], data.y[1:n], np.arange(n - 1))[1] for n in range(30, 70)]
    assert [fold["parameters"]["rho"] for fold in folds] == pytest.approx(expected, abs=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("holes", [[], [20, 55, 56, 76]])
def test_higher_orders_forecast_as_arima_does(holes):
    data = ar_series()
    data.loc[holes, "y"] = np.nan
    found = predictions('lfo - "y ~ x" --ar 2 --horizon 3 --last 1', data)
    fitted = ARIMA(data.y[:77], data.x[:77], order=(2, 0, 0)).fit(
        method_kwargs={"pgtol": 1e-9, "factr": 10}
    )
    expected = fitted.get_forecast(3, exog=data.x[77:])
    assert found.predicted.tolist() == pytest.approx(expected.predicted_mean.tolist(), abs=1e-3)
    assert found.sd.tolist() == pytest.approx(expected.se_mean.tolist(), rel=1e-3)


SHOCKS = {
    "none": lambda d: d,
    "a level shift": lambda d: d.assign(y=d.y + 1e7 * (d.index >= 30)),
    "an outlier": lambda d: d.assign(y=d.y + 1e8 * (d.index == 27)),
    "a random walk": lambda d: d.assign(y=d.y.cumsum()),
    "a steep trend": lambda d: d.assign(y=d.y + 1e4 * d.index),
    "a far mean": lambda d: d.assign(y=d.y / 1e3 + 1e5),
    "holes": lambda d: d.drop([5, 31, 32, 33, 50]),
    "a late switch": lambda d: d.assign(x=(d.index > 40) * 1.0),
}
MODELS = ['"y ~ 1"', '"y ~ x"', '"y ~ t" --degree 3', '"y ~ 0 + x"', '"y ~ lag(y) + x" --horizon 3']


@settings(max_examples=settings().max_examples * 2 // 3)
@given(
    st.sampled_from(sorted(SHOCKS)),
    st.sampled_from(MODELS),
    st.sampled_from([0, 1, 1, 2]),
    st.sampled_from(["", "--window 20"]),
    st.integers(0, 99),
)
def test_running_sums_and_refits_agree(shock, model, order, window, seed):
    # Above AR(1) each shock brings several peaks, and holes a slow filter.
    assume(order < 2 or shock in ("none", "a random walk", "a steep trend", "a late switch"))
    # Errors of mean zero around 100,000 would need a ρ nearer to 1 than a float can be.
    assume((shock, model) != ("a far mean", '"y ~ 0 + x"'))
    data, command = (
        SHOCKS[shock](ar_series(seed, 70)),
        f"lfo - {model} --time t --ar {order} {window}",
    )
    fast, slow = predictions(command, data), predictions(f"{command} --refit", data)
    size = slow.sd + np.abs(slow.predicted - data.y.median()) * 1e-2
    assert fast.row.tolist() == slow.row.tolist()
    assert np.abs((fast.predicted - slow.predicted) / size).max() < 2e-4
    assert fast.sd.tolist() == pytest.approx(slow.sd.tolist(), rel=2e-4)


def test_a_rolling_cubic_far_into_a_long_series_is_exact():
    data = ar_series(n=30_000)
    found = predictions('lfo - "y ~ t" --degree 3 --ar 0 --window 30', data)
    for each in found[::2999].itertuples():
        window = data.y[each.row - 31 : each.row - 1]
        assert each.predicted == pytest.approx(
            np.polyfit(np.arange(-30, 0), window, 3)[-1], abs=1e-8
        )


def test_a_window_that_has_left_an_outlier_behind_is_exact():
    data, command = ar_series(n=200), 'lfo - "y ~ x" --window 40'
    clean = predictions(command, data)
    data.loc[50, "y"] = 1e9
    found = predictions(command, data)
    assert_same(found[found.row > 91], clean[clean.row > 91], 1e-6)


def test_a_window_in_which_columns_coincide_is_not_trusted():
    data = ar_series(n=90).assign(
        z=lambda d: np.where(d.index.isin(range(30, 60)), 3 * d.x, d.x**2)
    )
    command = 'lfo - "y ~ x + z" --ar 0 --window 20'
    assert_same(predictions(command, data), predictions(f"{command} --refit", data), 1e-8)


@pytest.mark.parametrize("window", ["", "--window 300"])
def test_cutting_a_segment_into_tasks_changes_nothing(window):
    data, command = ar_series(n=900).drop([400, 401, 700]), f'lfo - "y ~ x" --time t {window}'
    whole = predictions(command, data)
    with mock.patch.object(running, "_TASK_VALUES", 2000):
        assert_same(predictions(command, data), whole, 1e-6)


@pytest.mark.parametrize(
    "shock", ["none", "a level shift", "a random walk", "a steep trend", "holes"]
)
@pytest.mark.parametrize("window", ["", "--window 200"])
def test_a_long_series_needs_only_a_few_refits(shock, window):
    assert refits_of(f'lfo - "y ~ t + x" --time t {window}', SHOCKS[shock](ar_series(n=2000))) < 40


@pytest.mark.parametrize("window", ["", "--window 200"])
def test_a_switch_that_comes_late_needs_only_a_few_refits(window):
    # It flips again within every window, or it would be the constant.
    data = ar_series(n=2000).assign(x=lambda d: (d.index > 300) * (d.index // 50 % 2) * 1.0)
    assert refits_of(f'lfo - "y ~ t + x" --time t {window}', data) < 40


def refits_of(command, data):
    with mock.patch.object(held_out, "refit_split", side_effect=held_out.refit_split) as refit:
        answer(command, data)
    return refit.call_count
