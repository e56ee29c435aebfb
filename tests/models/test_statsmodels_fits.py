"""statsmodels gets the real rows, and its answers are the ones reported."""

from unittest import mock

import numpy as np
import pytest
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.regression.linear_model import OLS
from statsmodels.tsa.arima.model import ARIMA

from cvboot.models import least_squares, statsmodels_fits
from cvboot.validation import held_out
from tests.support import answer, ar_series, close_to, mixed_data, warnings_of

DATA = mixed_data()


def given_to(model, command, data, spoil=lambda y: y):
    """The result, and the responses that the class of model was built on."""
    build, seen = model.__init__, []

    def spy(self, endog, *args, **options):
        seen.append(np.array(endog))
        build(self, spoil(endog), *args, **options)

    with mock.patch.object(model, "__init__", spy):
        return answer(command, data), seen


def reversed_rows(y):
    return y[::-1]


def test_ols_is_given_every_training_set():
    _, seen = given_to(OLS, 'cv - "y ~ x" -k 4 --refit', DATA)
    assert sorted(map(len, seen)) == [45, 45, 45, 45, 60]
    assert seen[0] - seen[0].mean() == pytest.approx((DATA.y - DATA.y.mean()).to_numpy())


@pytest.mark.parametrize("refit", ["", "--refit"])
@pytest.mark.parametrize("command", ['cv - "y ~ x"', 'loocv - "y ~ x" --degree 1-2'])
def test_spoiling_the_input_of_ols_changes_the_fit_and_the_scores(command, refit):
    (*_, sound) = answer(f"{command} {refit}", DATA)["models"]
    (*_, spoiled) = given_to(OLS, f"{command} {refit}", DATA, reversed_rows)[0]["models"]
    for name in ("estimate", "in_sample"):
        assert spoiled[name] != pytest.approx(sound[name], rel=0.01)
    assert spoiled["parameters"]["x"] != pytest.approx(sound["parameters"]["x"], rel=0.01)


@pytest.mark.parametrize(
    ("model", "command"),
    [(OLS, 'bootstrap - "y ~ x" -B 50'), (GLM, 'bootstrap - "sick ~ x" --family binomial -B 50')],
)
def test_spoiling_the_input_changes_a_bootstraps_estimates(model, command):
    sound, spoiled = answer(command, DATA), given_to(model, command, DATA, reversed_rows)[0]
    assert spoiled["statistics"][1]["estimate"] != pytest.approx(
        sound["statistics"][1]["estimate"], rel=0.01
    )


def test_arimas_answer_is_the_one_reported():
    command, data, fit = 'lfo - "y ~ x"', ar_series(), statsmodels_fits.ar_coefficients
    with mock.patch.object(statsmodels_fits, "ar_coefficients", lambda *args: fit(*args) + 1e-4):
        nudged = answer(command, data)["models"][0]["parameters"]["rho"]
    assert nudged - answer(command, data)["models"][0]["parameters"]["rho"] == pytest.approx(
        1e-4, rel=0.05
    )


@pytest.mark.parametrize("holes", [[], [30, 31]])
def test_where_arima_falls_short_our_search_stands_with_a_warning_except_under_refit(holes):
    def alternated(y):
        return y * (-1) ** np.arange(len(y))

    command, data = 'lfo - "y ~ x" --time t --last 5', ar_series().drop(holes)
    sound = answer(command, data)
    assert "ar_fell_short" not in warnings_of(sound)
    spoiled, seen = given_to(ARIMA, command, data, alternated)
    assert {len(series) for series in seen} == {80}
    assert "ar_fell_short" in warnings_of(spoiled)
    assert spoiled["models"] == close_to(sound["models"], rel=1e-5)
    (refitted,) = given_to(ARIMA, f"{command} --refit", data, alternated)[0]["models"]
    assert refitted["parameters"]["rho"] < 0 < sound["models"][0]["parameters"]["rho"]
    assert refitted["estimate"] != pytest.approx(sound["models"][0]["estimate"], rel=0.01)


@pytest.mark.parametrize("command", ['cv - "y ~ x"', 'loocv - "y ~ ns(x, 3)"', 'lfo - "y ~ x"'])
def test_refit_takes_no_shortcut(command):
    with mock.patch.object(held_out, "SHORTCUTS", [mock.Mock(side_effect=AssertionError)]):
        assert answer(f"{command} --refit", DATA)["models"][0]["estimate"] > 0


def test_large_data_are_solved_from_their_r_factor_except_under_refit():
    expected = close_to(answer('cv - "y ~ x" -k 2', DATA), rel=1e-10)
    with mock.patch.object(least_squares, "MOST_CELLS", 10):
        result, seen = given_to(OLS, 'cv - "y ~ x" -k 2', DATA)
        assert (result, seen) == (expected, [])
        assert list(map(len, given_to(OLS, 'cv - "y ~ x" -k 2 --refit', DATA)[1])) == [60, 30, 30]


def test_ols_solves_columns_too_alike_for_its_covariance():
    rng = np.random.default_rng(0)
    for _ in range(50):
        u, v, noise = rng.normal(size=(3, 30))
        _, rss = statsmodels_fits.ols(np.column_stack([u, u + 1e-9 * v]), u + noise)
        assert rss == pytest.approx(
            np.linalg.lstsq(np.column_stack([u, v]), u + noise)[1][0], rel=1e-5
        )
