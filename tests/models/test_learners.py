"""Selection, penalties and other families, against plain fits by other libraries."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support import answer, cvboot, estimates, mixed_data, predictions, refusal

DATA = mixed_data(n=80)


@pytest.mark.parametrize(
    ("penalty", "model"), [("ridge", Ridge(0.1 * 60)), ("lasso", Lasso(0.1, tol=1e-13))]
)
def test_a_penalty_standardises_plain_columns_on_the_training_rows(penalty, model):
    data = DATA.assign(x=DATA.x + 2)
    x = np.column_stack(
        [data.x, data.x**2, data.z, data.x * data.z, data.arm == "b", data.arm == "c"]
    )
    expected = cross_val_predict(
        make_pipeline(StandardScaler(), model), x, data.y, cv=PredefinedSplit(data.fold)
    )
    command = f'cv - "y ~ x * z + I(x^2) + arm" --fold-column fold --penalty {penalty} --alpha 0.1'
    assert predictions(command, data).predicted.tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_a_tuned_penalty_shrinks_noise_and_spares_signal(penalty):
    on_noise = answer(f'cv noise.csv "y ~ ." --fold-column fold --penalty {penalty}')
    assert -0.2 < on_noise["models"][0]["metrics"]["r2"] < 0.05
    plain = 'cv auto_folds.csv "mpg ~ weight + year" --fold-column fold'
    tuned = answer(f"{plain} --penalty {penalty}")["models"][0]
    assert [tuned["estimate"]] == pytest.approx(estimates(plain), rel=0.01)
    assert all(fold["alpha"] < 0.2 for fold in tuned["folds"])


def test_no_penalty_is_least_squares():
    plain = 'cv - "y ~ x + z"'
    assert estimates(f"{plain} --penalty lasso --alpha 0", DATA) == pytest.approx(
        estimates(plain, DATA)
    )


def test_selection_counts_how_often_each_term_was_chosen():
    command = 'cv - "y ~ x + I(x^2) + w + arm" -k 4 --select top:1'
    data = DATA.assign(y=DATA.y + 9 * (DATA.arm == "c"))
    (model,) = answer(command, data)["models"]
    assert model["times_chosen"] == {"arm": 4, "x": 0, "I(x^2)": 0, "w": 0}
    assert [fold["terms"] for fold in model["folds"]] == [["arm"]] * 4
    assert "4 of 4" in cvboot(command, data).out


def test_forward_selection_among_more_columns_than_rows_is_a_plain_greedy_search():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(16, 30))
    y = x[:, 0] + rng.normal(size=16)

    def bic(columns):
        fit = np.column_stack([np.ones(16), x[:, columns]])
        rss = np.square(y - fit @ np.linalg.lstsq(fit, y)[0]).sum()
        return 16 * np.log(rss) + len(columns) * np.log(16)

    chosen = []
    while len(chosen) < 14:
        best = min(set(range(30)) - set(chosen), key=lambda at: bic([*chosen, at]))
        if bic([*chosen, best]) >= bic(chosen):
            break
        chosen.append(best)
    # Each column has a copy, which is never preferred to it.
    data = {"y": y} | {f"x{at}": column for at, column in enumerate(np.tile(x, 2).T)}
    (model,) = answer('cv - "y ~ ." -k 2 --select forward', data)["models"]
    assert len(chosen) > 3
    assert model["terms"] == [f"x{at}" for at in chosen]


def test_forward_selection_takes_an_interaction_only_after_its_main_effects():
    data = DATA.assign(y=3 * DATA.x * DATA.w + DATA.x + DATA.z / 10)
    for fold in answer('cv - "y ~ x * w" --select forward', data)["models"][0]["folds"]:
        assert "x:w" not in fold["terms"][:2]


@pytest.mark.parametrize("select", ["forward", "top:1"])
def test_selection_works_for_other_families(select):
    command = (
        f'cv auto.csv "I(mpg > 23) ~ acceleration + weight" --family binomial --select {select}'
    )
    assert answer(command)["models"][0]["times_chosen"]["weight"] == 10


@pytest.mark.parametrize(("response", "family"), [("sick", "binomial"), ("visits", "poisson")])
def test_forward_selection_for_other_families_agrees_with_refits(response, family):
    # `rare` is constant in one training set, and `twin` is aliased once x is chosen.
    data = DATA.assign(rare=1.0 * (DATA.index < 8), twin=2 * DATA.x, size=1 + DATA.index % 3)
    formula = f"{response} ~ x + z + arm + rare + twin + offset(w / 4)"
    command = f'cv - "{formula}" -k 2 --blocked --family {family} --weights size --select forward'
    fast, slow = (answer(f"{command} {flag}", data)["models"][0] for flag in ("", "--refit"))
    assert [fold["terms"] for fold in fast["folds"]] == [fold["terms"] for fold in slow["folds"]]
    assert fast["terms"] == slow["terms"] != []
    assert fast["estimate"] == pytest.approx(slow["estimate"])


@pytest.mark.parametrize(
    ("response", "family"), [("sick", sm.families.Binomial()), ("visits", sm.families.Poisson())]
)
def test_other_families_match_statsmodels_on_raw_columns(response, family):
    x, y, name = sm.add_constant(DATA[["x", "z"]]), DATA[response], type(family).__name__.lower()
    expected = [
        sm.GLM(y.drop(at), x.drop(at), family).fit().predict(x.loc[[at]]).item() for at in range(80)
    ]
    found = predictions(f'loocv - "{response} ~ x + z" --family {name}', DATA)
    assert found.predicted.tolist() == pytest.approx(expected, rel=1e-7)
    assert found.log_score.tolist() == pytest.approx(
        -family.loglike_obs(y, np.array(expected)), rel=1e-6
    )


def test_a_text_response_has_its_later_level_as_one():
    command = 'cv - "sick ~ x" --family binomial --metric error-rate'
    data = DATA.assign(sick=DATA.sick.map({0: "no", 1: "yes"}))
    found = predictions(command, data)
    result = answer(command, data)
    assert result["response"]["success"] == "yes"
    assert result["models"][0]["estimate"] == pytest.approx(
        np.mean((found.predicted > 0.5) != DATA.sick)
    )
    assert "sick is yes" in cvboot(command, data).out


def test_a_far_point_on_the_right_side_is_not_separation():
    data = DATA.assign(sick=(DATA.y > 1) * 1)
    data.loc[0, ["x", "sick"]] = 500, 1
    assert estimates('cv - "sick ~ x" --family binomial', data)[0] < 0.7


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--family binomial", 1, "0 or 1"),
        ("--family poisson", 1, "a count"),
        ("--metric error-rate", 2, "binomial"),
        ("--alpha 1", 2, "--penalty"),
        ("--select best", 2, "top:K"),
        ("--penalty ridge --predictive t", 2, "unpenalised"),
        ("--nested", 2, "single model"),
    ],
)
def test_a_senseless_fit_is_refused(options, status, words):
    assert words in refusal(f'cv - "y ~ x" {options}', DATA, status)


@pytest.mark.parametrize("select", ["top:1", "top:2", "top:3", "forward"])
@pytest.mark.parametrize("terms", ["x * arm + z", "x * arm * sign", "arm:sign + arm:side"])
def test_selection_does_not_depend_on_which_level_sorts_first(terms, select):
    data = DATA.assign(sign=np.where(DATA.z > 0, "up", "down"), side=DATA.w > 0)
    data["y"] += 2 * DATA.x * (DATA.arm == "a") + 2 * (DATA.arm == "a") * (DATA.w > 0)
    renamed = data.replace({"arm": {"a": "z"}, "sign": {"up": "above"}}).assign(side=~data.side)
    command = f'cv - "y ~ {terms}" -k 4 --select {select}'
    assert estimates(command, renamed) == pytest.approx(estimates(command, data), rel=1e-9)
