"""Weights, offsets and counts out of a total, against statsmodels' own interface."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.genmod.families import Binomial, Poisson

from tests.support import answer, estimates, mixed_data, predictions, refusal, replicates

DATA = mixed_data(5, 80)
DATA["n"] = np.random.default_rng(0).integers(1, 30, 80)
DATA["yes"] = np.random.default_rng(1).binomial(DATA.n, 1 / (1 + np.exp(-DATA.x)))
X = sm.add_constant(DATA[["x", "z"]])
# Each with its fit to some rows, and the offset.
MODELS = {
    '"y ~ x + z" --weights n': (lambda r: sm.WLS(DATA.y[r], X[r], DATA.n[r]), 0 * DATA.w),
    '"y ~ x + z + offset(w)" --weights n': (
        lambda r: sm.WLS((DATA.y - DATA.w)[r], X[r], DATA.n[r]),
        DATA.w,
    ),
    '"yes ~ x + offset(log(n)) + z" --family poisson': (
        lambda r: sm.GLM(DATA.yes[r], X[r], Poisson(), exposure=DATA.n[r]),
        np.log(DATA.n),
    ),
    '"sick ~ x + z + offset(w)" --family binomial --weights n': (
        lambda r: sm.GLM(DATA.sick[r], X[r], Binomial(), DATA.w[r], freq_weights=DATA.n[r]),
        DATA.w,
    ),
    '"cbind(yes, n - yes) ~ x + z" --family binomial': (
        lambda r: sm.GLM(np.column_stack([DATA.yes, DATA.n - DATA.yes])[r], X[r], Binomial()),
        0 * DATA.w,
    ),
}


@pytest.mark.parametrize("refit", ["", "--refit"])
@pytest.mark.parametrize(
    ("command", "folds"), [("cv --fold-column fold", DATA.fold), ("loocv", DATA.index)]
)
@pytest.mark.parametrize("model", MODELS)
def test_held_out_predictions_are_those_of_plain_refits(model, command, folds, refit):
    (make, offset), expected = MODELS[model], np.empty(80)
    for fold in np.unique(folds):
        train = np.asarray(folds != fold)
        own = make(train)
        linear = (X @ own.fit().params + offset)[~train]
        expected[~train] = own.family.link.inverse(linear) if "family" in model else linear
    found = predictions(f"{command} - {model} {refit}", DATA)
    assert found.predicted.to_numpy() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_the_bootstrap_has_the_same_fit_with_and_without_its_shortcut(model):
    command, fitted = f"bootstrap - {model} -B 30", MODELS[model][0](DATA.index >= 0).fit()
    found = answer(command, DATA)["statistics"]
    assert [each["estimate"] for each in found] == pytest.approx(list(fitted.params), rel=1e-6)
    assert [each["classical_se"] for each in found] == pytest.approx(list(fitted.bse), rel=1e-5)
    by_refits = replicates(f"{command} --refit", DATA).to_numpy()
    assert replicates(command, DATA).to_numpy() == pytest.approx(by_refits, rel=1e-6, abs=1e-9)


def test_log_scores_are_the_densities_of_whole_rows():
    found = predictions('cv - "cbind(yes, n - yes) ~ x" --family binomial', DATA)
    expected = -stats.binom.logpmf(DATA.yes, DATA.n, found.predicted)
    assert found.log_score.to_numpy() == pytest.approx(expected)
    as_share = predictions('cv - "I(yes / n) ~ x" --weights n --family binomial', DATA)
    assert as_share.log_score.to_numpy() == pytest.approx(expected)


def test_a_point_takes_its_own_offset():
    command = 'bootstrap - "yes ~ x + offset(log(n))" --family poisson --at x=1,n=1000 -B 20'
    intercept, slope, at_point = (each["estimate"] for each in answer(command, DATA)["statistics"])
    assert at_point == pytest.approx(1000 * np.exp(intercept + slope))


def test_models_with_and_without_an_offset_are_compared():
    formulas = ['"yes ~ x"', '"yes ~ x + offset(log(n))"']
    alone = [estimates(f"cv - {each} --family poisson", DATA)[0] for each in formulas]
    assert estimates(f"cv - {' '.join(formulas)} --family poisson", DATA) == pytest.approx(alone)


@pytest.mark.parametrize("refit", ["", "--refit"])
def test_summaries_are_weighted(refit):
    repeated = DATA.loc[DATA.index.repeat(DATA.n)]
    covariance = np.cov(DATA.x, DATA.y, aweights=DATA.n)
    expected = {
        "mean(y)": repeated.y.mean(),
        "sum(y[x > 0])": repeated.y[repeated.x > 0].sum(),
        "median(y)": repeated.y.median(),
        "quantile(y, 0.9)": repeated.y.quantile(0.9),
        "min(y)": DATA.y.min(),
        "var(y)": covariance[1, 1],
        "cov(x, y)": covariance[0, 1],
        "cor(x, y)": repeated.x.corr(repeated.y),
    }
    options = " ".join(f'--stat "{name}"' for name in expected)
    found = answer(f"bootstrap - {options} --weights n -B 50 {refit}", DATA)["statistics"]
    assert {each["name"]: each["estimate"] for each in found} == pytest.approx(expected)


def test_a_weighted_mean_is_a_weighted_regression_on_a_constant():
    command = 'bootstrap - "y ~ 1" --stat "mean(y)" --weights n -B 500'
    intercept, mean = answer(command, DATA)["statistics"]
    for name in ("estimate", "se", "classical_se", "ci"):
        assert mean[name] == pytest.approx(intercept[name])


@pytest.mark.parametrize(
    "model", ['"I(yes / n) ~ x" --weights n', '"cbind(yes, n - yes) ~ x" --family binomial']
)
def test_rows_without_weight_are_excluded(model):
    empty = pd.concat([DATA[:3].assign(n=0, yes=0), DATA])
    result = answer(f"loocv - {model}", empty)
    assert (result["data"]["rows_excluded"], result["data"]["rows_dropped"]) == (3, 0)
    assert [result["models"][0]["estimate"]] == pytest.approx(estimates(f"loocv - {model}", DATA))


def test_a_dot_leaves_out_the_weights():
    (model,) = answer('cv - "y ~ ." --weights n', DATA[["y", "x", "n"]])["models"]
    assert list(model["parameters"]) == ["Intercept", "x"]


@pytest.mark.parametrize(
    ("arguments", "n", "status", "says"),
    [
        ('"y ~ x" --weights n', -2, 1, "n is -2 on line 6"),
        ('"y ~ x" --weights n', np.nan, 1, "n is missing on line 6"),
        ('"y ~ x" --weights arm', 1, 1, "holds text"),
        ('"yes ~ x + offset(log(n))" --family poisson', 0, 1, "--where 'n > 0'"),
        ('"I(yes / n) ~ x" --family poisson', 50, 1, "offset(log(exposure))"),
        ('"cbind(yes, n - yes) ~ x" --family binomial', 50.5, 1, "must be a count"),
        ('"cbind(yes, -n) ~ x" --family binomial', 1, 1, "must be a count"),
        ('"cbind(yes, n - yes) ~ x"', 50, 2, "--family binomial"),
        ('"cbind(yes, visits) ~ visits" --family binomial', 50, 2, "computed from the response"),
        ('"y ~ x + offset(y)"', 1, 2, "computed from the response"),
        ('"y ~ x:offset(w)"', 1, 2, "a term of its own"),
        ('"y ~ x + offset(lag(y))"', 1, 2, "lfo"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, n, status, says):
    data = DATA.assign(n=DATA.n.astype(float).mask(DATA.index == 4, n))
    assert says in refusal(f"cv - {arguments}", data, status).replace('"', "'")
