"""A GLM reaches its maximum, its limit where a category has one outcome, or says why not."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from cvboot.formula.response import Response
from cvboot.models.families import FAMILIES
from cvboot.models.newton import Likelihood
from tests.support import answer, close_to, estimates, mixed_data, predictions, refusal, warnings_of

DATA = mixed_data(n=120)
RESPONSES = {"binomial": "sick", "poisson": "visits"}
THEIRS = {"binomial": sm.families.Binomial(), "poisson": sm.families.Poisson()}


@pytest.mark.parametrize("name", RESPONSES)
def test_the_log_density_is_statsmodels(name):
    y, linear = DATA[RESPONSES[name]].to_numpy(float), DATA.x.to_numpy()
    expected = THEIRS[name].loglike_obs(y, THEIRS[name].fitted(linear))
    assert FAMILIES[name].log_density(Response("y", y), linear) == pytest.approx(expected)


@pytest.mark.parametrize("name", RESPONSES)
def test_newtons_method_finds_each_weightings_maximum_from_far_away(name):
    x, y = sm.add_constant(DATA[["x", "z"]].to_numpy()), DATA[RESPONSES[name]].to_numpy(float)
    weights = np.random.default_rng(0).poisson(1, (4, 120)) * 1.0
    likelihood = Likelihood(
        FAMILIES[name], x, y, np.full(120, -6.0), lambda w: (x.T * w[:, None]) @ x
    )
    maxima = likelihood.maximise(weights)
    assert maxima.found.all()
    expected = [
        sm.GLM(y, x, THEIRS[name], freq_weights=own).fit(tol=1e-12).params for own in weights
    ]
    assert maxima.delta_beta - [6, 0, 0] == pytest.approx(np.array(expected), abs=1e-8)


@pytest.mark.parametrize("level", ["a", "c"], ids=["the baseline", "another level"])
@pytest.mark.parametrize("name", RESPONSES)
def test_a_category_with_one_outcome_is_left_out_and_unscored_for_every_model(name, level):
    data = DATA.assign(y=DATA[RESPONSES[name]] * (DATA.arm != level))
    command = f'cv - "y ~ x + arm" --family {name} --fold-column fold'
    result = answer(f'{command} "y ~ z"', data)
    assert result["data"]["rows_unscored"] == 40
    assert [model["n_scored"] for model in result["models"]] == [80, 80]
    assert f"arm[{level}]" in warnings_of(result)["pure_category"]
    without = predictions(command, data[data.arm != level])
    assert predictions(command, data).predicted.tolist() == pytest.approx(
        without.predicted.tolist()
    )


def test_a_category_can_have_one_outcome_in_just_one_training_set():
    data = DATA.assign(arm=["r", "r", "r", *DATA.arm[3:]], sick=[1, 0, 0, *DATA.sick[3:]])
    found = predictions('loocv - "sick ~ x + arm" --family binomial', data)
    assert found.row.tolist() == list(range(2, 121))


def test_leaving_out_one_category_can_leave_another_with_one_outcome():
    data = DATA.assign(g=["r", "r", *["s"] * 118], h=["u", "v", "u", "u", *["v"] * 116])
    data.loc[:3, "sick"] = [1, 1, 0, 0]
    result = answer('bootstrap - "sick ~ x + h + g" --family binomial -B 50', data)
    assert "g[r], h[u]" in warnings_of(result)["pure_category"]
    expected = smf.logit("sick ~ x", data[4:]).fit(disp=0).params["x"]
    assert result["statistics"][1]["estimate"] == pytest.approx(expected)


@pytest.mark.parametrize("scheme", ["", "--group site"])
@pytest.mark.parametrize("name", RESPONSES)
def test_a_resample_that_leaves_a_category_one_outcome_spoils_only_its_coefficient(name, scheme):
    data = DATA.assign(arm=["p", "p", "r", "r", "r", *DATA.arm[5:]], y=DATA[RESPONSES[name]])
    data.loc[:4, "y"] = [0, 0, 1, 0, 0]
    command = f'bootstrap - "y ~ x + arm" --family {name} -B 100 --level 0.5 {scheme}'
    found = {each["name"]: each for each in answer(command, data)["statistics"]}
    assert found["arm[p]"]["estimate"] is None
    assert found["x"]["failed"] == 0 < found["arm[r]"]["failed"] < 70
    refitted = answer(f"{command} --refit", data)["statistics"]
    assert list(found.values()) == close_to(refitted, rel=1e-5, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "response", "culprits"),
    [
        ("binomial", DATA.x > 0, "x can"),
        ("binomial", DATA.x + DATA.z > 0, "x, z"),
        ("binomial", DATA.arm == "a", "arm can"),
        ("binomial", DATA.sick | (DATA.w > 1.2), "flag can"),
        ("poisson", DATA.visits * (DATA.w <= 1.2), "flag can"),
    ],
)
def test_separation_gives_no_estimate_and_names_its_terms(name, response, culprits):
    data = DATA.assign(y=response * 1, flag=(DATA.w > 1.2) * 1)
    result = answer(f'cv - "y ~ site" "y ~ x + z + flag + arm" --family {name}', data)
    assert result["models"][0]["n_scored"] == 120
    assert result["models"][1]["estimate"] is None
    assert result["models"][1]["reason"].startswith(culprits)
    assert "separation" in refusal(f'bootstrap - "y ~ x + z + flag + arm" --family {name}', data)


@pytest.mark.parametrize("far", [100, 1e4])
def test_a_far_zero_count_changes_nothing(far):
    data = DATA.assign(x=-DATA.x)
    command = 'bootstrap - "visits ~ x" --family poisson -B 200'
    expected = [each["estimate"] for each in answer(command, data[1:])["statistics"]]
    data.loc[0, ["x", "visits"]] = 3 * far, 0
    found = answer(command, data)["statistics"]
    assert [each["estimate"] for each in found] == pytest.approx(expected, rel=1e-7)
    assert found[1]["failed"] == 0
    assert estimates('cv - "visits ~ x" --family poisson', data)[0] < 2


@pytest.mark.parametrize("name", RESPONSES)
def test_nearly_collinear_columns_fit_as_well_as_their_span(name):
    command = f'cv - "{RESPONSES[name]} ~ z + w" --family {name} -k 3 --refit'
    found = estimates(command, DATA.assign(w=DATA.z + 1e-7 * DATA.w))
    assert found == pytest.approx(estimates(command, DATA))
