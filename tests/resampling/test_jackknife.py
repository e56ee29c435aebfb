"""The adjusted jackknife, against refits without each unit and full n-by-n matrices."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from cvboot.resampling import jackknife
from tests.support import answer, cvboot, mixed_data, refusal, warnings_of

RNG = np.random.default_rng(0)
GROUPS = np.repeat(np.arange(10), [1, 2, 2, 3, 5, 5, 6, 8, 8, 20])
DATA = pd.DataFrame(RNG.normal(size=(60, 3)), columns=["x", "z", "y"]).assign(
    g=GROUPS,
    s=np.minimum(GROUPS // 3, 2),
    d=GROUPS % 2,
    w=RNG.uniform(0.5, 3, 60),
    count=RNG.poisson(3, 60),
)
X, ROWS = sm.add_constant(DATA[["x", "z"]].to_numpy()), np.arange(60)


def last(options, data=DATA):
    return answer(f"bootstrap - {options} -B 200", data)["statistics"][-1]


def ends(statistic):
    return statistic["ci"]["lower"], statistic["ci"]["upper"]


def by_refits(x, y, c, units, weights=1.0, strata=None):
    """Each fall is a linear function of y, so their covariance is a product of matrices."""
    roots = np.sqrt(weights * np.ones(len(y)))
    x, y = x * roots[:, None], np.asarray(y) * roots
    whole = c @ np.linalg.pinv(x)
    falls = np.array([whole - c @ np.linalg.pinv(x * (units != g)[:, None]) for g in set(units)])
    if strata is not None:
        falls -= pd.DataFrame(falls).groupby(strata).transform("mean").to_numpy()
    covariance = falls @ falls.T
    se = np.sqrt(np.sum((falls @ y) ** 2) * (whole @ whole) / covariance.trace())
    return stats.t.interval(0.95, covariance.trace() ** 2 / np.sum(covariance**2), whole @ y, se)


@pytest.mark.parametrize(
    ("options", "design"),
    [
        ("", {"units": ROWS}),
        ("--method wild", {"units": ROWS}),
        ("--refit", {"units": ROWS}),
        ("--group g", {"units": GROUPS}),
        ("--weights w", {"units": ROWS, "weights": DATA.w.to_numpy()}),
        ("--group g --weights w", {"units": GROUPS, "weights": DATA.w.to_numpy()}),
        ("--stratify s", {"units": ROWS, "strata": DATA.s.to_numpy()}),
        ("--group g --stratify s", {"units": GROUPS, "strata": np.minimum(np.arange(10) // 3, 2)}),
    ],
)
def test_a_slope_matches_refits_without_each_unit(options, design):
    expected = by_refits(X, DATA.y, np.array([0, 0, 1]), **design)
    assert ends(last(f"'y ~ x + z' {options}")) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "c"),
    [("--at x=2,z=-1", [1, 2, -1]), ("--stat 'coef(x) - 2 * coef(z)'", [0, 1, -2])],
)
def test_any_linear_function_of_the_coefficients_has_one(options, c):
    expected = by_refits(X, DATA.y, np.array(c), GROUPS)
    assert ends(last(f"'y ~ x + z' --group g {options}")) == pytest.approx(expected)


def test_an_offset_is_taken_from_the_response():
    expected = by_refits(X, DATA.y - DATA.w, np.array([0, 0, 1]), ROWS)
    assert ends(last("'y ~ x + z + offset(w)'")) == pytest.approx(expected)


def test_fixed_effects_of_the_clusters_leave_a_slope_its_interval():
    result = answer("bootstrap - 'y ~ x | g' --group g -B 200", DATA)
    expected = by_refits(np.c_[DATA.x, np.eye(10)[GROUPS]], DATA.y, np.eye(11)[0], GROUPS)
    assert ends(result["statistics"][0]) == pytest.approx(expected)
    assert "no_interval" not in warnings_of(result)


def test_a_glm_is_the_least_squares_of_its_working_response():
    fit = sm.GLM(DATA["count"], X, sm.families.Poisson(), offset=np.log(DATA.w)).fit(tol=1e-12)
    working = X @ fit.params + fit.resid_working
    linear = by_refits(X, working, np.array([1, 2, -1]), GROUPS, np.asarray(fit.mu))
    found = last("'count ~ x + z + offset(log(w))' --family poisson --group g --at x=2,z=-1,w=5")
    assert ends(found) == pytest.approx(5 * np.exp(linear), rel=1e-5)


def test_a_difference_of_means_is_the_slope_of_a_dummy():
    design = "--group g --weights w --stratify s"
    difference = last(f"--stat 'mean(y[d == 1]) - mean(y[d == 0])' {design}")
    assert ends(difference) == pytest.approx(ends(last(f"'y ~ d' {design}")))


def test_a_plain_mean_gets_students_interval_and_p_value():
    found, test = last("--stat 'mean(y)' --ci jackknife"), stats.ttest_1samp(DATA.y, 0)
    assert (*ends(found), found["p_value"]) == pytest.approx(
        (*test.confidence_interval(), test.pvalue)
    )


@pytest.mark.parametrize(
    "options",
    [
        "'y ~ x + I(g == 0)'",
        "'y ~ x + I(g == 9)' --group g",
        "'y ~ x + I(g == 9)' --group g --stat 'exp(coef(\"I(g == 9)[TRUE]\"))'",
        "'y ~ x' --group g --stat 'mean(y[g == 9]) - mean(y[g < 9])'",
    ],
)
def test_what_one_unit_determines_has_no_interval_and_the_rest_keep_theirs(options):
    result = answer(f"bootstrap - {options} -B 200", DATA)
    slope, lacking = result["statistics"][1], result["statistics"][-1]
    assert (*ends(lacking), lacking["p_value"]) == (None, None, None)
    assert lacking["name"] in warnings_of(result)["no_interval"]
    assert slope["ci"]["lower"] < slope["estimate"] < slope["ci"]["upper"]
    assert "No interval" in "".join(
        (shown := cvboot(f"bootstrap - {options}", DATA)).out + shown.err
    )


@pytest.mark.parametrize("kind", ["jackknife", "wilson"])
def test_a_series_refuses_intervals_for_independent_units(kind):
    assert "independent" in refusal(f"bootstrap - 'y ~ x' --method block --ci {kind}", DATA, 2)


@pytest.mark.parametrize("options", ["", "--stratify arm"])
def test_a_bound_on_many_df_leaves_the_interval_as_it_was(options):
    command, data = f"bootstrap - 'y ~ x + arm' -B 2 {options}", mixed_data(n=4000)
    exact = [each["ci"] for each in answer(command, data)["statistics"]]
    with mock.patch.object(jackknife, "_MOST_EXACT_CELLS", 0):
        bounded = [each["ci"] for each in answer(command, data)["statistics"]]
    for own, other in zip(bounded, exact, strict=True):
        assert 1 < (own["upper"] - own["lower"]) / (other["upper"] - other["lower"]) < 1 + 1e-5
