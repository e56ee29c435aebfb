"""A bootstrap with an absorbed factor gives what one with a dummy for each level gives."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from cvboot.resampling.estimators import Estimator
from tests.models.test_absorbed import both_ways, panel, shops
from tests.support import answer, close_to, refusal

SCHEMES = [
    "",
    "--group pair",
    "--group shop",
    "--group fold",
    "--stratify arm",
    "--stratify shop",
    "--group pair --stratify half",
    "--method residual",
    "--method residual --stratify arm",
    "--method wild",
    "--method wild --group pair",
    "--method stationary --block-length 4",
]
MODELS = [
    '"y ~ x + shop + z" --at x=100,z=1,shop=s3',
    "\"y ~ 0 + shop + x\" --degree 2 --stat \"coef('x') / coef('shop[s2]')\"",
    '"y ~ x + rare + offset(z) | shop"',
    '"y ~ x + rare + shop"',
    '"y ~ shop"',
    '"y ~ x + lump(shop, 1)"',
    '"y ~ x + lump(shop, 3)"',
]
OPTIONS = ["", "--weights weight", "--ci student --weights weight", "--ci bca", "--refit"]


def data_of(seed, n=80):
    data = shops(seed, n)
    return data.assign(half=data.pair % 2, rare=np.where(data.index.isin([20, 50]), "r", "c"))


@settings(max_examples=settings.default.max_examples // 2)
@given(
    st.sampled_from(SCHEMES), st.sampled_from(MODELS), st.sampled_from(OPTIONS), st.integers(0, 9)
)
def test_every_scheme_agrees_with_dummies(scheme, model, option, seed):
    # BCa takes no blocks, and with whole shops a shop's mean has only rounding to resample.
    assume("bca" not in option or scheme not in (SCHEMES[-1], "--group shop"))
    command = f"bootstrap - {model} {scheme} {option} -B 30"
    absorbed, dummies = both_ways(answer, command, data_of(seed))
    for statistic in (*absorbed["statistics"], *dummies["statistics"]):
        # The spread of a new observation may follow a dummy, but not an absorbed level.
        statistic.pop("prediction", None)
    assert absorbed == close_to(dummies, rel=1e-5, abs=1e-7)


@pytest.mark.parametrize(
    "options",
    [
        '"y ~ x | shop" --method residual --stratify arm',
        '"y ~ rare + shop"',
        '"y ~ rare + shop" --refit',
    ],
)
def test_strata_and_a_lost_only_column_are_as_with_dummies(options):
    absorbed, dummies = both_ways(answer, f"bootstrap - {options} -B 30", data_of(0))
    assert absorbed == close_to(dummies, rel=1e-6, abs=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        '"visits ~ x + rare + shop" --family poisson --at x=100,rare=c,shop=s3 --weights weight',
        '"visits ~ x + offset(z / 4) | shop" --family poisson --group shop',
        '"visits ~ shop" --family poisson --ci bca',
        '"visits ~ x + shop" --family poisson --ci student',
        '"cbind(visits, fold) ~ x | site:arm" --family binomial --method block --block-length 4',
        '"sick ~ x + shop" --family binomial --group pair --refit',
        '"sick ~ x + rare | shop" --family binomial --stratify arm',
    ],
)
def test_a_glm_agrees_with_dummies(options):
    absorbed, dummies = both_ways(answer, f"bootstrap - {options} -B 12", data_of(0, 200))
    assert absorbed == close_to(dummies, rel=1e-4, abs=1e-6)


def test_a_new_observation_has_the_spread_of_its_own_predictors():
    data = panel(50, each=40)
    data = data.assign(x=data.x + data.g / 5)
    data["y"] += np.random.default_rng(1).normal(size=len(data)) * np.exp(data.x / 4)
    result = answer('bootstrap - "y ~ x | g" --at x=0,g=0 --at x=9,g=45 -B 200', data)
    ends = [each["prediction"] for each in result["statistics"][1:]]
    widths = [(each["upper"] - each["lower"]) / 3.92 for each in ends]
    assert widths == pytest.approx([np.hypot(1, 1), np.hypot(1, np.exp(9 / 4))], rel=0.25)


def test_more_levels_than_a_design_has_columns_need_no_refit():
    with mock.patch.object(Estimator, "_refit", side_effect=AssertionError):
        (slope,) = answer('bootstrap - "y ~ x | g" --group g -B 200', panel(6000))["statistics"]
    assert slope["se"] == pytest.approx(slope["classical_se"], rel=0.15)
    assert slope["ci"]["lower"] < 2 < slope["ci"]["upper"]


def test_few_distinct_rows_keep_their_levels():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.integers(0, 8, 6000), "x": rng.integers(0, 2, 6000)})
    data["y"] = data.g % 3 + data.x + rng.integers(0, 3, 6000)
    absorbed, dummies = both_ways(answer, 'bootstrap - "y ~ x + factor(g)" -B 50', data)
    assert absorbed == close_to(dummies, rel=1e-6)


def test_a_point_in_a_combination_that_no_row_has_is_refused():
    data = panel(80).assign(a=lambda d: d.g // 9, b=lambda d: d.g % 9)
    assert "no row has" in refusal('bootstrap - "y ~ x | a:b" --at x=0,a=8,b=8', data)
