"""Strata, clusters and series get the standard errors that their designs have."""

import numpy as np
import pandas as pd
import pytest

from tests.support import answer, ar_series, close_to, cvboot, mixed_data, refusal, warnings_of


def survey(strata, clusters):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(np.ndindex(strata, clusters, 3), columns=["stratum", "psu", "i"])
    effects = np.repeat(rng.normal(size=strata * clusters), 3)
    return data.assign(
        stratum=data.stratum + 101, x=rng.normal(size=len(data)), y=data.stratum + effects
    )


@pytest.mark.parametrize("clusters", [2, 3, 5])
@pytest.mark.parametrize("what", ["--stat 'mean(y)'", "'y ~ 1'"])
def test_few_clusters_in_each_stratum_give_the_designs_standard_error(what, clusters):
    data = survey(15, clusters)
    variances = data.groupby(["stratum", "psu"]).y.mean().groupby("stratum").var()
    result = answer(f"bootstrap - {what} --group stratum:psu --stratify stratum", data)
    expected = np.sqrt(variances.sum() / clusters) / 15
    assert result["statistics"][0]["se"] == pytest.approx(expected, rel=0.025)


@pytest.mark.parametrize("method", ["pairs", "residual"])
def test_two_rows_in_each_stratum_give_the_designs_standard_error(method):
    data = survey(30, 2).query("i == 0")
    result = answer(f"bootstrap - 'y ~ 1' --stratify stratum --method {method}", data)
    expected = np.sqrt(data.groupby("stratum").y.var().sum() / 2) / 30
    assert result["statistics"][0]["se"] == pytest.approx(expected, rel=0.025)


def test_rescaled_resamples_agree_with_weighted_refits():
    command = "bootstrap - 'y ~ x' --stat 'median(y)' --stat 'sd(y)' --stratify stratum -B 50"
    fast, slow = (
        answer(command + refit, survey(12, 1))["statistics"] for refit in ("", " --refit")
    )
    assert fast == close_to(slow, rel=1e-7, abs=1e-10)


def test_a_group_in_several_strata_is_refused_with_a_hint_that_works():
    command, data = "bootstrap - --stat 'mean(y)' --stratify stratum --group", survey(15, 2)
    assert "--group stratum:psu" in refusal(f"{command} psu", data)
    assert "30 clusters" in answer(f"{command} stratum:psu", data)["description"]


def test_the_report_says_when_strata_are_quartiles():
    assert (
        "by quartiles of x" in cvboot("bootstrap - --stat 'mean(y)' --stratify x", survey(4, 5)).out
    )


@pytest.mark.parametrize("rho", [0.3, 0.9])
def test_a_new_observation_under_ar_errors_has_their_stationary_spread(rho):
    result = answer("bootstrap - 'y ~ x' --ar 1 --at x=0 -B 2000", ar_series(n=2000, rho=rho))
    ends = result["statistics"][-1]["prediction"]
    assert ends["upper"] - ends["lower"] == pytest.approx(2 * 1.96 / np.sqrt(1 - rho**2), rel=0.1)


@pytest.mark.parametrize(
    "command", ["cv - 'y ~ x'", "loocv - 'y ~ x'", "bootstrap - 'y ~ x' -B 200"]
)
def test_serial_dependence_is_named_but_a_sorted_response_is_not(command):
    assert "serial_dependence" in warnings_of(answer(command, ar_series()))
    assert warnings_of(answer(command, mixed_data().sort_values("y", ascending=False))) == {}


def test_blocked_folds_need_no_warning_of_serial_dependence():
    assert warnings_of(answer("cv - 'y ~ x' --blocked", ar_series())) == {}
