"""An absorbed factor gives what a dummy for each of its levels gives."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvboot.models import spec
from cvboot.validation import cross_validation, held_out
from tests.support import answer, close_to, estimates, mixed_data, predictions, refusal, warnings_of

SPLITS = [
    "cv -k 5",
    "cv -k 40",
    "cv --holdout 0.3 --repeats 2",
    "cv -k 4 --group fold",
    "cv -k 5 --blocked --gap 2",
    "cv -k 4 --nested",
    "loocv",
    "loocv --group pair",
]
FORMULAS = [
    "y ~ x + shop + z + arm",
    "y ~ 0 + shop + x*z",
    "y ~ x + offset(z) | shop + arm",
    "y ~ x + z + w + I(z*w) + I(z^2) + I(w^2) | shop",
    "y ~ x | site:arm",
    "y ~ x + ns(z, 2) + shop",
    "y ~ x + lump(shop, 4)",
    "y ~ x | impute(gappy)",
]
SCORES = [
    "",
    "--metric mae --weights weight",
    "--metric log-score --predictive t --weights weight",
    "--per-fold --metric log-score --predictive t",
    "--per-fold --weights weight",
    "--refit --metric log-score --predictive t",
]


def shops(seed=0, n=80):
    """Uneven shops, of which some have one row or two."""
    data, rng = mixed_data(seed, n), np.random.default_rng(seed)
    shop = np.append([14, 15, 15], rng.integers(0, 14, n - 3))
    return data.assign(
        shop=[f"s{each}" for each in shop],
        y=data.y + 3 * np.sin(shop),
        x=100 + data.x + np.cos(shop),
        gappy=[None if at % 9 == 4 else f"g{each}" for at, each in enumerate(shop % 7)],
        pair=np.arange(n) // 2,
        weight=rng.uniform(0.2, 5, n),
    )


def both_ways(run, *arguments):
    found = []
    for most in (5, np.inf):
        with (
            mock.patch.object(spec, "_MOST_DUMMIES", most),
            mock.patch.object(cross_validation, "_MOST_GLM_DUMMIES", most),
        ):
            found.append(run(*arguments))
    return found


@settings(max_examples=settings.default.max_examples // 2)
@given(
    st.sampled_from(SPLITS), st.sampled_from(FORMULAS), st.sampled_from(SCORES), st.integers(0, 9)
)
def test_cross_validation_agrees_with_dummies(split, formula, score, seed):
    command = f'{split} - "{formula}" --degree 1-2 --poly x {score}'
    absorbed, dummies = both_ways(answer, command, shops(seed))
    assert absorbed == close_to(dummies, rel=1e-6, abs=1e-8)


@pytest.mark.parametrize("split", ["cv -k 5", "loocv"])
def test_a_factor_alone_agrees_with_dummies(split):
    command = f'{split} - "y ~ shop" "y ~ 1 | site" "y ~ x" --metric log-score --predictive t'
    absorbed, dummies = both_ways(answer, command, shops())
    assert absorbed == close_to(dummies, rel=1e-8, abs=1e-10)


@pytest.mark.parametrize(
    "model",
    [
        '"sick ~ x + shop" --family binomial --per-fold',
        '"cbind(visits, fold) ~ x + arm | shop" --family binomial --weights weight --metric auc',
        '"visits ~ x + offset(z / 4) + lump(shop, 12)" --family poisson --degree 0-2 --poly x',
        '"visits ~ shop" --family poisson --test NEW',
    ],
)
def test_a_glm_agrees_with_dummies(model, tmp_path):
    shops(1, 60).to_csv(tmp_path / "new.csv", index=False)
    command = f"cv - {model} -k 4".replace("NEW", f"{tmp_path}/new.csv")
    absorbed, dummies = both_ways(answer, command, shops(n=240))
    assert absorbed == close_to(dummies, rel=1e-6, abs=1e-8)


def test_a_glm_with_very_many_levels_is_fitted_or_found_to_be_separated():
    data = panel(5200, each=4).assign(k=lambda d: np.random.default_rng(1).poisson(np.exp(d.y / 4)))
    (model,) = answer('cv - "k ~ x | g" --family poisson --holdout 0.1', data)["models"]
    assert model["parameters"] == {"x": pytest.approx(0.5, abs=0.02)}
    separated = panel(200, each=10).assign(k=lambda d: d.x > 0)
    assert "separation" in refusal('cv - "k ~ x | g" --family binomial', separated)


@pytest.mark.parametrize(
    ("model", "columns"),
    [
        ('"y ~ x + shop"', ["y", "x", "shop"]),
        ('"y ~ x + shop"', ["x", "shop"]),
        ('"y ~ x + impute(z) | arm:shop"', ["x", "z", "arm", "shop"]),
        ('"visits ~ x + lump(shop, 3)" --family poisson', ["x", "shop"]),
        ('"sick ~ x | shop" --family binomial', ["x", "shop"]),
    ],
)
def test_a_test_file_is_predicted_as_with_dummies(model, columns, tmp_path):
    new = shops(1, 30).assign(shop=lambda d: ["unknown", *d.shop[1:]])
    new[columns].to_csv(tmp_path / "new.csv", index=False)
    command = f"cv - {model} --test {tmp_path}/new.csv"
    pd.testing.assert_frame_equal(*both_ways(predictions, command, shops()))
    if "y" in columns:
        absorbed, dummies = both_ways(answer, command, shops())
        assert absorbed == close_to(dummies, rel=1e-8, abs=1e-10)


def panel(levels, each=3):
    rng = np.random.default_rng(0)
    level, (x, noise) = np.arange(levels * each) % levels, rng.normal(size=(2, levels * each))
    effect = rng.normal(size=levels)[level]
    return pd.DataFrame({"y": 2 * x + effect + noise, "x": x, "g": level, "size": effect})


def test_levels_do_not_count_towards_the_limit_on_columns():
    data = panel(6000)
    x, y = (data[name] - data.groupby("g")[name].transform("mean") for name in "xy")
    errors = (y - x * (x @ y) / (x @ x)) / (1 - 1 / 3 - x**2 / (x @ x))
    with mock.patch.object(held_out, "refit_split", side_effect=AssertionError):
        assert estimates('loocv - "y ~ x | g"', data) == [pytest.approx(np.mean(errors**2))]
        (model,) = answer('cv - "y ~ x + factor(g)"', data)["models"]
    assert model["n_parameters"] == len(model["parameters"]) == 6001
    assert "limit of 5,000" in refusal('cv - "y ~ x | g" --penalty ridge', data)


def test_an_identifier_is_still_refused():
    assert "identifier" in refusal('cv - "y ~ x | g"', panel(6000, each=1))
    assert "only 60 training rows" in refusal('cv - "y ~ x | g"', panel(60, each=1))


def test_a_column_that_is_constant_within_levels_is_dropped_by_name():
    result = answer('cv - "y ~ x + size | g"', panel(50))
    assert "size" in warnings_of(result)["aliased"]
    assert [result["models"][0]["estimate"]] == close_to(estimates('cv - "y ~ x | g"', panel(50)))


def test_a_column_that_the_training_levels_span_still_predicts_rows_that_keep_to_them(tmp_path):
    data = panel(50, each=6)
    data[:100].assign(y=data.y + 1).to_csv(tmp_path / "new.csv", index=False)
    found, expected = (
        answer(f'cv - "y ~ {terms} | g" --test {tmp_path}/new.csv', data)["models"][0]["test"]
        for terms in ("size", "1")
    )
    assert found == pytest.approx(expected)


def test_a_response_that_the_levels_settle_is_fitted_exactly():
    data = panel(50, each=7).assign(y=lambda d: d["size"] - d["size"].mean())
    assert "exact" in refusal('cv - "y ~ x | g" --metric log-score', data)


@pytest.mark.parametrize(("slope", "level"), [(0, 0), (0.3, 0), (0, 3)])
def test_drift_compares_the_slopes_and_constants_of_very_many_levels(slope, level, tmp_path):
    data = panel(600, each=16)
    old, new = data[:4800], data[4800:]
    new = new.assign(y=new.y + slope * new.x + level * (new.g < 30))
    new.to_csv(tmp_path / "new.csv", index=False)
    drift = answer(f'cv - "y ~ x | g" --test {tmp_path}/new.csv', old)["drift"]
    assert (drift["coefficients_p"] < 0.001) == bool(slope or level)
